# With no values, the chart brings a three-node NATS and a Postgres for a trial. docs/deploying.md has more.

image:
  # Build it from the Dockerfile, and push it where your cluster can pull it.
  repository: crier
  # The chart's appVersion, unless set.
  tag: ""
  pullPolicy: IfNotPresent
  pullSecrets: []

# How others reach the API. Unless set, it comes from ingress.api.
publicUrl: ""
# The ranges of your ingress controller's pods. Without them, all clients share its rate limits.
trustedProxies: []

# More variables for every role, such as CRIER_RATE_LIMIT or OTEL_EXPORTER_OTLP_ENDPOINT.
settings: {}
# Variables from your own Secrets and ConfigMaps, as a container's `envFrom`.
envFrom: []

masterKeys:
  # Your Secret, with the value of CRIER_MASTER_KEYS. Without one, the first install makes a key, which the
  # chart never changes or deletes. Set it wherever the chart is rendered without a cluster, as in Argo CD.
  existingSecret: ""
  key: master-keys

nats:
  # Your Secret, with the value of CRIER_NATS_URL. Without one, the chart brings a NATS.
  existingSecret: ""
  urlKey: url
  # The key of a `.creds` file in that Secret, if NATS wants one.
  credsKey: ""
  # Your servers' monitoring endpoints, through which Crier checks that they fsync and how full they are.
  monitorUrl: ""
  # Copies of each stream.
  replicas: 3
  tls:
    # Your Secret with ca.crt, and with tls.crt and tls.key if NATS verifies its clients.
    existingSecret: ""
    clientCertificate: false
  trial:
    image: nats:2.15-alpine
    storageGi: 10
    storageClass: ""
    resources:
      requests: { cpu: 250m, memory: 512Mi }
      limits: { memory: 2Gi }

postgres:
  # Your Secret, with the value of CRIER_DATABASE_URL. Without one, the chart brings a Postgres.
  existingSecret: ""
  urlKey: url
  tls:
    # Your Secret with ca.crt. Crier then insists on TLS with a certificate from that authority.
    existingSecret: ""
  trial:
    image: postgres:17-alpine
    storageGi: 10
    storageClass: ""
    resources:
      requests: { cpu: 100m, memory: 256Mi }
      limits: { memory: 1Gi }

# What a role has unless it says otherwise.
defaults:
  enabled: true
  replicas: 2
  # How long a pod that is stopping waits for its open calls. Its grace period is 20 s longer.
  drainSeconds: 90
  resources:
    requests: { cpu: 100m, memory: 128Mi }
    limits: { memory: 1Gi }
  autoscaling: { enabled: false, minReplicas: 2, maxReplicas: 10, cpuPercent: 70 }
  settings: {}
  podAnnotations: {}
  podLabels: {}
  nodeSelector: {}
  tolerations: []
  affinity: {}

# One Deployment each.
roles:
  # `api` and `publisher` decode pictures, of which the largest takes 750 MB.
  api: { resources: { limits: { memory: 2Gi } } }
  # One scheduler and one projector work at a time, and the others stand by.
  scheduler: {}
  projector: {}
  # A call with a video may take almost 22 minutes. A pod still ends as soon as its calls have.
  publisher: { drainSeconds: 1320, resources: { limits: { memory: 2Gi } } }
  webhooks: {}
  relay: {}
  grpc: {}
  relay-worker: {}
  # It needs its CRIER_MAILBOX_* settings.
  mailbox: { enabled: false, replicas: 1 }

# Each gets an Ingress once it has a host.
ingress:
  className: ""
  api: { host: "", tlsSecret: "", annotations: {} }
  relay: { host: "", tlsSecret: "", annotations: {} }
  grpc:
    host: ""
    tlsSecret: ""
    annotations:
      nginx.ingress.kubernetes.io/backend-protocol: GRPC
      # A call may wait for its turn, and then for an adapter's full minute.
      nginx.ingress.kubernetes.io/proxy-read-timeout: "160"

networkPolicy:
  enabled: true
  # Who may reach the API, the relay and gRPC, as a policy's `from`. Empty is anyone.
  clientsFrom: []
  # Who may scrape.
  metricsFrom:
    - namespaceSelector: {}
  # Anywhere but link-local addresses, where clouds hand out a node's credentials. Adapters are other people's
  # code, and Crier's own address checks do not bind them.
  egress:
    - ports: [{ port: 53, protocol: UDP }, { port: 53, protocol: TCP }]
    - to:
        - namespaceSelector: {}
        - ipBlock: { cidr: 0.0.0.0/0, except: [169.254.0.0/16] }
        - ipBlock: { cidr: "::/0", except: ["fe80::/10", "fd00:ec2::254/128"] }

metrics:
  # These two need the Prometheus Operator.
  serviceMonitor: { enabled: false, interval: 30s, labels: {} }
  prometheusRule: { enabled: false, labels: {} }
  # A ConfigMap for Grafana's sidecar.
  dashboard:
    enabled: false
    labels: { grafana_dashboard: "1" }

serviceAccount:
  annotations: {}
