{{- define "crier.natsConfig" -}}
server_name: $POD_NAME
listen: "0.0.0.0:4222"
http: "0.0.0.0:8222"
authorization { token: $NATS_TOKEN }
jetstream {
  store_dir: "/data"
  sync_interval: always
  # A tenth of the volume is left for what NATS does not count.
  max_file_store: {{ mul .storageGi 920 }}MB
  max_memory_store: 256MB
}
cluster {
  name: crier
  listen: "0.0.0.0:6222"
  no_advertise: true
  authorization { user: route, password: $NATS_TOKEN }
  routes: $NATS_ROUTES
}
{{- end }}

{{- if not .Values.nats.existingSecret }}
{{- $this := list . "nats" }}
{{- $name := printf "%s-nats" (include "crier.name" .) }}
{{- $trial := .Values.nats.trial }}
apiVersion: v1
kind: ConfigMap
metadata:
  {{- include "crier.metadata" (list . "nats" "nats") | nindent 2 }}
data:
  nats.conf: |
    {{- include "crier.natsConfig" $trial | nindent 4 }}
---
apiVersion: v1
kind: Service
metadata:
  {{- include "crier.metadata" (list . "nats" "nats") | nindent 2 }}
spec:
  clusterIP: None
  # The servers must find each other to become ready.
  publishNotReadyAddresses: true
  selector:
    {{- include "crier.selector" $this | nindent 4 }}
  ports: [{ name: client, port: 4222 }, { name: cluster, port: 6222 }, { name: monitor, port: 8222 }]
---
apiVersion: apps/v1
kind: StatefulSet
metadata:
  {{- include "crier.metadata" (list . "nats" "nats") | nindent 2 }}
spec:
  serviceName: {{ $name }}
  replicas: 3
  podManagementPolicy: Parallel
  selector:
    matchLabels:
      {{- include "crier.selector" $this | nindent 6 }}
  template:
    metadata:
      labels:
        {{- include "crier.selector" $this | nindent 8 }}
      annotations:
        checksum/config: {{ include "crier.natsConfig" $trial | sha256sum }}
    spec:
      terminationGracePeriodSeconds: 60
      {{- include "crier.podSecurity" 10001 | nindent 6 }}
      {{- include "crier.spread" $this | nindent 6 }}
      containers:
        - name: nats
          image: {{ quote $trial.image }}
          command: [nats-server]
          args: [--config, /etc/nats/nats.conf]
          env:
            - name: POD_NAME
              valueFrom:
                fieldRef: { fieldPath: metadata.name }
            - name: NATS_TOKEN
              valueFrom:
                secretKeyRef: { name: {{ $name }}, key: token }
            - name: NATS_ROUTES
              value: '[{{ include "crier.natsServers" (list . "\"nats://route:$(NATS_TOKEN)@%s:6222\"") }}]'
          ports:
            - { name: client, containerPort: 4222 }
            - { name: cluster, containerPort: 6222 }
            - { name: monitor, containerPort: 8222 }
          # This passes only once the server's streams are up to date, so a rollout never has two behind.
          startupProbe:
            httpGet: { path: /healthz, port: monitor }
            timeoutSeconds: 5
            failureThreshold: 360
          livenessProbe:
            httpGet: { path: "/healthz?js-enabled-only=true", port: monitor }
            timeoutSeconds: 5
            failureThreshold: 6
          readinessProbe:
            httpGet: { path: "/healthz?js-server-only=true", port: monitor }
            timeoutSeconds: 5
          resources: {{ toJson $trial.resources }}
          {{- include "crier.containerSecurity" . | nindent 10 }}
          volumeMounts:
            - { name: config, mountPath: /etc/nats, readOnly: true }
            - { name: data, mountPath: /data }
      volumes:
        - name: config
          configMap: { name: {{ $name }} }
  {{- include "crier.dataClaim" $trial | nindent 2 }}
---
{{ include "crier.disruptionBudget" $this }}
{{- end }}
