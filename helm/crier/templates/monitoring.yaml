apiVersion: v1
kind: Service
metadata:
  {{- include "crier.metadata" (list . "metrics" "metrics") | nindent 2 }}
spec:
  clusterIP: None
  # A pod that is not ready has the most to say.
  publishNotReadyAddresses: true
  selector:
    {{- include "crier.selector" (list . "any") | nindent 4 }}
  ports: [{ name: metrics, port: 9464 }]
{{- $metadata := include "crier.metadata" (list . "metrics" "metrics") | fromYaml }}
{{- with .Values.metrics.serviceMonitor }}
{{- if .enabled }}
---
apiVersion: monitoring.coreos.com/v1
kind: ServiceMonitor
metadata:
  {{- merge (deepCopy $metadata) (dict "labels" .labels) | toYaml | nindent 2 }}
spec:
  selector:
    matchLabels:
      {{- include "crier.selector" (list $ "metrics") | nindent 6 }}
  podTargetLabels: [app.kubernetes.io/component]
  endpoints: [{ port: metrics, interval: {{ quote .interval }} }]
{{- end }}
{{- end }}
{{- with .Values.metrics.prometheusRule }}
{{- if .enabled }}
---
apiVersion: monitoring.coreos.com/v1
kind: PrometheusRule
metadata:
  {{- merge (deepCopy $metadata) (dict "labels" .labels) | toYaml | nindent 2 }}
spec:
  {{- $scoped := printf "absent(crier_open_targets{namespace=%q})" $.Release.Namespace }}
  {{- $.Files.Get "monitoring/alerts.yml" | replace "absent(crier_open_targets)" $scoped | nindent 2 }}
{{- end }}
{{- end }}
{{- with .Values.metrics.dashboard }}
{{- if .enabled }}
---
apiVersion: v1
kind: ConfigMap
metadata:
  {{- merge (deepCopy $metadata) (dict "labels" .labels) | toYaml | nindent 2 }}
data:
  crier.json: {{ $.Files.Get "monitoring/dashboard.json" | toJson }}
{{- end }}
{{- end }}
