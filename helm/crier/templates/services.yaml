{{- range $name, $role := include "crier.roles" . | fromYaml }}
{{- if $role.door }}
---
apiVersion: v1
kind: Service
metadata:
  {{- include "crier.metadata" (list $ $name $name) | nindent 2 }}
spec:
  selector:
    {{- include "crier.selector" (list $ $name) | nindent 4 }}
  ports:
    - name: {{ $name }}
      port: {{ $role.door }}
      appProtocol: {{ eq $name "grpc" | ternary "kubernetes.io/h2c" "http" }}
{{- $ingress := get $.Values.ingress $name }}
{{- if $ingress.host }}
---
apiVersion: networking.k8s.io/v1
kind: Ingress
metadata:
  {{- include "crier.metadata" (list $ $name $name) | nindent 2 }}
  annotations: {{ toJson $ingress.annotations }}
spec:
  {{- with $.Values.ingress.className }}
  ingressClassName: {{ quote . }}
  {{- end }}
  tls:
    - hosts: [{{ quote $ingress.host }}]
      {{- with $ingress.tlsSecret }}
      secretName: {{ quote . }}
      {{- end }}
  rules:
    - host: {{ quote $ingress.host }}
      http:
        paths:
          - path: /
            pathType: Prefix
            backend:
              service:
                name: {{ include "crier.name" $ }}-{{ $name }}
                port: { name: {{ $name }} }
{{- end }}
{{- end }}
{{- end }}
