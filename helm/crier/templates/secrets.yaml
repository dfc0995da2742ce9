{{- /*
Each secret is made once. If it exists, it is rendered as it is; being immutable, it also outlasts a tool that
renders without a cluster. An upgrade that cannot see the master key leaves it out, and never makes another.
*/}}
{{- $name := include "crier.name" . }}
{{- $new := dict }}
{{- if not .Values.masterKeys.existingSecret }}
  {{- $key := dict "master-keys" (printf "k%s:%s" (randAlphaNum 8 | lower) (randBytes 32)) }}
  {{- $_ := set $new "master-keys" (ternary $key dict .Release.IsInstall) }}
{{- end }}
{{- if not .Values.nats.existingSecret }}
  {{- /* NATS would read a token that starts with a digit as a number. */}}
  {{- $token := printf "n%s" (randAlphaNum 40) }}
  {{- $url := include "crier.natsServers" (list . (printf "nats://%s@%%s:4222" $token)) }}
  {{- $_ := set $new "nats" (dict "token" $token "url" $url) }}
{{- end }}
{{- if not .Values.postgres.existingSecret }}
  {{- $password := randAlphaNum 40 }}
  {{- $url := printf "postgres://crier:%s@%s-postgres:5432/crier" $password $name }}
  {{- $_ := set $new "postgres" (dict "password" $password "url" $url) }}
{{- end }}

{{- range $suffix, $values := $new }}
{{- $found := lookup "v1" "Secret" $.Release.Namespace (printf "%s-%s" $name $suffix) }}
{{- if or $found $values }}
---
apiVersion: v1
kind: Secret
metadata:
  {{- include "crier.metadata" (list $ "any" $suffix) | nindent 2 }}
  annotations: { helm.sh/resource-policy: keep }
immutable: true
data:
  {{- if $found }}
  {{- toYaml $found.data | nindent 2 }}
  {{- else }}
  {{- range $key, $value := $values }}
  {{ $key }}: {{ b64enc $value }}
  {{- end }}
  {{- end }}
{{- end }}
{{- end }}
