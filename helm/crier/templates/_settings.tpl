{{/* Takes (list $ name role), and gives the role's variables as a map. */}}
{{- define "crier.settings" -}}
{{- $root := first . }}{{ $name := index . 1 }}{{ $role := last . }}{{ $values := $root.Values -}}
CRIER_LISTEN: 0.0.0.0:8080
CRIER_METRICS_LISTEN: 0.0.0.0:9464
CRIER_DRAIN_LIMIT: {{ $role.drainSeconds }}s
CRIER_PUBLIC_URL: {{ $values.publicUrl | default (include "crier.url" $values.ingress.api) | default "http://localhost:8080" | quote }}
CRIER_TRUSTED_PROXIES: {{ join "," $values.trustedProxies | default "none" | quote }}
CRIER_ADAPTER_DIR: /var/lib/crier/adapters
{{- if eq $name "relay" }}
CRIER_RELAY_LISTEN: 0.0.0.0:{{ $role.door }}
{{- else if eq $name "grpc" }}
CRIER_GRPC_LISTEN: 0.0.0.0:{{ $role.door }}
{{- end }}
{{- with include "crier.url" $values.ingress.relay }}
CRIER_RELAY_PUBLIC_URL: {{ quote . }}
{{- end }}
CRIER_MASTER_KEYS_FILE: /run/secrets/crier/master-keys
{{- if $values.settings.CRIER_TRANSIT_ROLE }}
CRIER_TRANSIT_JWT_PATH: /run/secrets/crier/transit-jwt
{{- end }}
CRIER_DATABASE_URL_FILE: /run/secrets/crier/database-url
{{- if $values.postgres.tls.existingSecret }}
PGSSLMODE: verify-full
PGSSLROOTCERT: /run/secrets/crier/postgres-ca.crt
{{- end }}
CRIER_NATS_URL_FILE: /run/secrets/crier/nats-url
{{- with $values.nats }}
CRIER_NATS_REPLICAS: {{ .replicas }}
{{- if not .existingSecret }}
CRIER_NATS_MONITOR_URL: {{ include "crier.natsServers" (list $root "http://%s:8222") | quote }}
{{- else if .monitorUrl }}
CRIER_NATS_MONITOR_URL: {{ quote .monitorUrl }}
{{- end }}
{{- if .credsKey }}
CRIER_NATS_CREDS_FILE: /run/secrets/crier/nats.creds
{{- end }}
{{- if .tls.existingSecret }}
CRIER_NATS_TLS_CA: /run/secrets/crier/nats-ca.crt
{{- end }}
{{- if .tls.clientCertificate }}
CRIER_NATS_TLS_CERT: /run/secrets/crier/nats.crt
CRIER_NATS_TLS_KEY: /run/secrets/crier/nats.key
{{- end }}
{{- end }}
{{- end }}

{{/* The sources of /run/secrets/crier. */}}
{{- define "crier.secretFiles" -}}
{{- $name := include "crier.name" . -}}
{{- with .Values.masterKeys -}}
- secret:
    name: {{ .existingSecret | default (printf "%s-master-keys" $name) | quote }}
    items: [{ key: {{ .existingSecret | empty | ternary "master-keys" .key | quote }}, path: master-keys }]
{{- end }}
{{- if .Values.settings.CRIER_TRANSIT_ROLE }}
- serviceAccountToken: { path: transit-jwt, expirationSeconds: 3600 }
{{- end }}
{{- with .Values.postgres }}
{{- if and .tls.existingSecret (not .existingSecret) }}
  {{- fail "postgres.tls is for your own Postgres: set postgres.existingSecret too" }}
{{- end }}
- secret:
    name: {{ .existingSecret | default (printf "%s-postgres" $name) | quote }}
    items: [{ key: {{ .existingSecret | empty | ternary "url" .urlKey | quote }}, path: database-url }]
{{- with .tls.existingSecret }}
- secret:
    name: {{ quote . }}
    items: [{ key: ca.crt, path: postgres-ca.crt }]
{{- end }}
{{- end }}
{{- with .Values.nats }}
{{- if and (or .tls.existingSecret .credsKey .monitorUrl (gt (int .replicas) 3)) (not .existingSecret) }}
  {{- fail "nats.tls, nats.credsKey, nats.monitorUrl and over 3 nats.replicas are for your own NATS: set nats.existingSecret too" }}
{{- end }}
- secret:
    name: {{ .existingSecret | default (printf "%s-nats" $name) | quote }}
    items:
      - { key: {{ .existingSecret | empty | ternary "url" .urlKey | quote }}, path: nats-url }
      {{- with .credsKey }}
      - { key: {{ quote . }}, path: nats.creds }
      {{- end }}
{{- if or .tls.existingSecret .tls.clientCertificate }}
- secret:
    name: {{ required "nats.tls.clientCertificate needs nats.tls.existingSecret" .tls.existingSecret | quote }}
    items:
      - { key: ca.crt, path: nats-ca.crt }
      {{- if .tls.clientCertificate }}
      - { key: tls.crt, path: nats.crt }
      - { key: tls.key, path: nats.key }
      {{- end }}
{{- end }}
{{- end }}
{{- end }}
