apiVersion: v1
kind: ServiceAccount
metadata:
  {{- include "crier.metadata" (list . "any" "roles") | nindent 2 }}
  annotations: {{ toJson .Values.serviceAccount.annotations }}
{{- range $name, $role := include "crier.roles" . | fromYaml }}
{{- $this := list $ $name }}
{{- $settings := include "crier.settings" (list $ $name $role) | fromYaml }}
---
apiVersion: apps/v1
kind: Deployment
metadata:
  {{- include "crier.metadata" (list $ $name $name) | nindent 2 }}
spec:
  {{- if not $role.autoscaling.enabled }}
  replicas: {{ $role.replicas }}
  {{- end }}
  strategy:
    rollingUpdate: { maxUnavailable: 0, maxSurge: 25% }
  selector:
    matchLabels:
      {{- include "crier.selector" $this | nindent 6 }}
  template:
    metadata:
      labels:
        {{- include "crier.labels" $this | fromYaml | mergeOverwrite (deepCopy $role.podLabels) | toYaml | nindent 8 }}
      annotations: {{ toJson $role.podAnnotations }}
    spec:
      serviceAccountName: {{ include "crier.name" $ }}-roles
      terminationGracePeriodSeconds: {{ add $role.drainSeconds 20 }}
      {{- include "crier.podSecurity" 10001 | nindent 6 }}
      {{- include "crier.spread" $this | nindent 6 }}
      nodeSelector: {{ toJson $role.nodeSelector }}
      tolerations: {{ toJson $role.tolerations }}
      affinity: {{ toJson $role.affinity }}
      imagePullSecrets: [{{ range $.Values.image.pullSecrets }}{ name: {{ quote . }} },{{ end }}]
      containers:
        - name: crier
          image: "{{ $.Values.image.repository }}:{{ $.Values.image.tag | default $.Chart.AppVersion }}"
          imagePullPolicy: {{ $.Values.image.pullPolicy }}
          args: [serve, --roles, {{ $name }}]
          envFrom: {{ toJson $.Values.envFrom }}
          env:
            {{- range $variable, $value := mergeOverwrite $settings $.Values.settings $role.settings }}
            {{- /* JSON keeps a large number whole, where `quote` would write 1e+06. */}}
            - { name: {{ quote $variable }}, value: {{ kindIs "string" $value | ternary $value (toJson $value) | toJson }} }
            {{- end }}
          ports:
            - { name: http, containerPort: 8080 }
            - { name: metrics, containerPort: 9464 }
            {{- if and $role.door (ne $name "api") }}
            - { name: {{ $name }}, containerPort: {{ $role.door }} }
            {{- end }}
          startupProbe:
            httpGet: { path: /healthz, port: http }
            periodSeconds: 2
            failureThreshold: 150
          livenessProbe:
            httpGet: { path: /healthz, port: http }
            timeoutSeconds: 5
            failureThreshold: 6
          readinessProbe:
            httpGet: { path: /readyz, port: http }
            periodSeconds: 5
            timeoutSeconds: 5
          {{- if $role.door }}
          lifecycle:
            preStop:
              sleep: { seconds: 5 }
          {{- end }}
          resources: {{ toJson $role.resources }}
          {{- include "crier.containerSecurity" $ | nindent 10 }}
          volumeMounts:
            - { name: secrets, mountPath: /run/secrets/crier, readOnly: true }
            - { name: home, mountPath: /var/lib/crier }
            - { name: tmp, mountPath: /tmp }
      volumes:
        - { name: home, emptyDir: {} }
        - { name: tmp, emptyDir: {} }
        - name: secrets
          projected:
            defaultMode: 288 # 0440
            sources:
              {{- include "crier.secretFiles" $ | nindent 14 }}
---
{{ include "crier.disruptionBudget" $this }}
{{- if $role.autoscaling.enabled }}
---
apiVersion: autoscaling/v2
kind: HorizontalPodAutoscaler
metadata:
  {{- include "crier.metadata" (list $ $name $name) | nindent 2 }}
spec:
  scaleTargetRef: { apiVersion: apps/v1, kind: Deployment, name: {{ include "crier.name" $ }}-{{ $name }} }
  minReplicas: {{ $role.autoscaling.minReplicas }}
  maxReplicas: {{ $role.autoscaling.maxReplicas }}
  metrics:
    - type: Resource
      resource:
        name: cpu
        target: { type: Utilization, averageUtilization: {{ $role.autoscaling.cpuPercent }} }
{{- end }}
{{- end }}
