{{- if .Values.networkPolicy.enabled }}
{{- range $name, $role := include "crier.roles" . | fromYaml }}
---
apiVersion: networking.k8s.io/v1
kind: NetworkPolicy
metadata:
  {{- include "crier.metadata" (list $ $name $name) | nindent 2 }}
spec:
  podSelector:
    matchLabels:
      {{- include "crier.selector" (list $ $name) | nindent 6 }}
  policyTypes: [Ingress, Egress]
  ingress:
    - from: {{ toJson $.Values.networkPolicy.metricsFrom }}
      ports: [{ port: 9464 }]
    {{- with $role.door }}
    - from: {{ toJson $.Values.networkPolicy.clientsFrom }}
      ports: [{ port: {{ . }} }]
    {{- end }}
  egress: {{ toJson $.Values.networkPolicy.egress }}
{{- end }}

{{- $roles := dict "matchLabels" (include "crier.selector" (list . "any") | fromYaml) | toJson }}
{{- if not .Values.nats.existingSecret }}
{{- $servers := dict "matchLabels" (include "crier.selector" (list . "nats") | fromYaml) | toJson }}
---
apiVersion: networking.k8s.io/v1
kind: NetworkPolicy
metadata:
  {{- include "crier.metadata" (list . "nats" "nats") | nindent 2 }}
spec:
  podSelector: {{ $servers }}
  policyTypes: [Ingress, Egress]
  ingress:
    - from: [{ podSelector: {{ $roles }} }]
      ports: [{ port: 4222 }, { port: 8222 }]
    - from: [{ podSelector: {{ $servers }} }]
      ports: [{ port: 6222 }]
  egress:
    - ports: [{ port: 53, protocol: UDP }, { port: 53, protocol: TCP }]
    - to: [{ podSelector: {{ $servers }} }]
      ports: [{ port: 6222 }]
{{- end }}
{{- if not .Values.postgres.existingSecret }}
---
apiVersion: networking.k8s.io/v1
kind: NetworkPolicy
metadata:
  {{- include "crier.metadata" (list . "postgres" "postgres") | nindent 2 }}
spec:
  podSelector:
    matchLabels:
      {{- include "crier.selector" (list . "postgres") | nindent 6 }}
  policyTypes: [Ingress, Egress]
  ingress:
    - from: [{ podSelector: {{ $roles }} }]
      ports: [{ port: 5432 }]
{{- end }}
{{- end }}
