{{/* What every object's name starts with. It leaves room for a role and a StatefulSet's suffix. */}}
{{- define "crier.name" -}}
{{- ternary .Release.Name (printf "%s-crier" .Release.Name) (contains "crier" .Release.Name) | trunc 40 | trimSuffix "-" -}}
{{- end }}

{{/* Takes (list $ component). The component `any` is every role's pods. */}}
{{- define "crier.selector" -}}
{{- $component := index . 1 -}}
app.kubernetes.io/instance: {{ (first .).Release.Name | quote }}
app.kubernetes.io/name: {{ has $component (list "nats" "postgres") | ternary $component "crier" }}
{{- if ne $component "any" }}
app.kubernetes.io/component: {{ $component }}
{{- end }}
{{- end }}

{{/* Takes (list $ component). */}}
{{- define "crier.labels" -}}
{{- $root := first . -}}
{{ include "crier.selector" . }}
app.kubernetes.io/part-of: crier
app.kubernetes.io/managed-by: {{ $root.Release.Service }}
helm.sh/chart: {{ $root.Chart.Name }}-{{ $root.Chart.Version | replace "+" "_" }}
{{- end }}

{{/* Takes (list $ component suffix). */}}
{{- define "crier.metadata" -}}
name: {{ include "crier.name" (first .) }}-{{ last . }}
namespace: {{ (first .).Release.Namespace }}
labels:
  {{- include "crier.labels" . | nindent 2 }}
{{- end }}

{{/* The enabled roles, each with its defaults filled in, and with its `door` if clients reach it. */}}
{{- define "crier.roles" -}}
{{- $doors := dict "api" 8080 "relay" 16000 "grpc" 6000 -}}
{{- $roles := dict -}}
{{- range $name, $own := .Values.roles -}}
  {{- $role := mergeOverwrite (deepCopy $.Values.defaults) $own (dict "door" (get $doors $name)) -}}
  {{- if $role.enabled }}{{ $_ := set $roles $name $role }}{{ end -}}
{{- end -}}
{{- toYaml $roles -}}
{{- end }}

{{/* Takes an entry of `ingress`. */}}
{{- define "crier.url" -}}
{{- if .host }}https://{{ .host }}{{ end -}}
{{- end }}

{{/* Takes (list $ pattern), and gives the pattern filled in with each trial server's host, with commas between. */}}
{{- define "crier.natsServers" -}}
{{- $name := printf "%s-nats" (include "crier.name" (first .)) -}}
{{- range $index := until 3 -}}
  {{- if $index }},{{ end }}{{ printf (last $) (printf "%s-%d.%s" $name $index $name) -}}
{{- end -}}
{{- end }}

{{/* Takes a user id. With the next, it meets the restricted Pod Security Standard. */}}
{{- define "crier.podSecurity" -}}
automountServiceAccountToken: false
# Their variables would look like Crier's own.
enableServiceLinks: false
securityContext:
  runAsNonRoot: true
  runAsUser: {{ . }}
  runAsGroup: {{ . }}
  fsGroup: {{ . }}
  fsGroupChangePolicy: OnRootMismatch
  seccompProfile: { type: RuntimeDefault }
{{- end }}

{{- define "crier.containerSecurity" -}}
securityContext:
  allowPrivilegeEscalation: false
  readOnlyRootFilesystem: true
  capabilities: { drop: [ALL] }
{{- end }}

{{/* Takes (list $ component). */}}
{{- define "crier.spread" -}}
topologySpreadConstraints:
  - maxSkew: 1
    topologyKey: kubernetes.io/hostname
    whenUnsatisfiable: ScheduleAnyway
    labelSelector:
      matchLabels:
        {{- include "crier.selector" . | nindent 8 }}
{{- end }}

{{/* Takes (list $ component). */}}
{{- define "crier.disruptionBudget" -}}
apiVersion: policy/v1
kind: PodDisruptionBudget
metadata:
  {{- include "crier.metadata" (append . (last .)) | nindent 2 }}
spec:
  maxUnavailable: 1
  unhealthyPodEvictionPolicy: AlwaysAllow
  selector:
    matchLabels:
      {{- include "crier.selector" . | nindent 6 }}
{{- end }}

{{/* Takes a `trial`. */}}
{{- define "crier.dataClaim" -}}
volumeClaimTemplates:
  - metadata: { name: data }
    spec:
      accessModes: [ReadWriteOnce]
      {{- with .storageClass }}
      storageClassName: {{ . | quote }}
      {{- end }}
      resources:
        requests: { storage: {{ .storageGi }}Gi }
{{- end }}
