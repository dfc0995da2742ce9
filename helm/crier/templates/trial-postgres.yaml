{{- if not .Values.postgres.existingSecret }}
{{- $this := list . "postgres" }}
{{- $name := printf "%s-postgres" (include "crier.name" .) }}
{{- $trial := .Values.postgres.trial }}
apiVersion: v1
kind: Service
metadata:
  {{- include "crier.metadata" (list . "postgres" "postgres") | nindent 2 }}
spec:
  clusterIP: None
  selector:
    {{- include "crier.selector" $this | nindent 4 }}
  ports: [{ name: postgres, port: 5432 }]
---
apiVersion: apps/v1
kind: StatefulSet
metadata:
  {{- include "crier.metadata" (list . "postgres" "postgres") | nindent 2 }}
spec:
  serviceName: {{ $name }}
  replicas: 1
  selector:
    matchLabels:
      {{- include "crier.selector" $this | nindent 6 }}
  template:
    metadata:
      labels:
        {{- include "crier.selector" $this | nindent 8 }}
    spec:
      {{- /* The user `postgres` of the Alpine image. */}}
      {{- include "crier.podSecurity" 70 | nindent 6 }}
      containers:
        - name: postgres
          image: {{ quote $trial.image }}
          env:
            - { name: POSTGRES_USER, value: crier }
            - { name: POSTGRES_DB, value: crier }
            - name: POSTGRES_PASSWORD
              valueFrom:
                secretKeyRef: { name: {{ $name }}, key: password }
            # Postgres must own its folder, and the volume's root belongs to root.
            - { name: PGDATA, value: /var/lib/postgresql/data/crier }
          ports: [{ name: postgres, containerPort: 5432 }]
          readinessProbe:
            exec:
              command: [pg_isready, --host, 127.0.0.1, --username, crier]
            timeoutSeconds: 5
          resources: {{ toJson $trial.resources }}
          {{- include "crier.containerSecurity" . | nindent 10 }}
          volumeMounts:
            - { name: data, mountPath: /var/lib/postgresql/data }
            - { name: run, mountPath: /var/run/postgresql }
            - { name: tmp, mountPath: /tmp }
      volumes:
        - { name: run, emptyDir: {} }
        - { name: tmp, emptyDir: {} }
  {{- include "crier.dataClaim" $trial | nindent 2 }}
{{- end }}
