# Required: image.name, existingSecret, publicUrl, and one of imageCache.url and .existingClaim.

image:
  # Built from the Dockerfile and pushed to your registry.
  name: ""
  pullPolicy: IfNotPresent
  pullSecrets: []

# A Secret with LIMNER_API_TOKEN, LIMNER_DATABASE_URL and LIMNER_REDIS_URL.
# Its other keys, such as LIMNER_SEARCH_URL and AWS_ACCESS_KEY_ID, become variables too.
existingSecret: ""

# Where the world reaches Limner. It is part of every annotation's id.
publicUrl: ""

# Fetch workers write here and analysis workers read, so all must share it.
imageCache:
  url: ""            # s3://bucket/prefix
  existingClaim: ""  # ReadWriteMany
  size: 100GB

# Without a claim, every pod downloads the models when it starts.
modelCache:
  existingClaim: ""  # ReadWriteMany

# The text of limner.toml, and further variables, for every pod.
config: ""
env: {}

serviceAccountName: ""

web:
  replicas: 2
  workers: 2
  host: 0.0.0.0
  port: 8000
  resources:
    requests: {cpu: 500m, memory: 2Gi}
    limits: {memory: 3Gi}

fetch:
  replicas: 1
  resources:
    requests: {cpu: 500m, memory: 512Mi}
    limits: {memory: 3Gi}
  autoscaling: {enabled: false, maxReplicas: 4, canvasesPerWorker: 5000}

# Pools of analysis workers. A pool may also have `image`, `nodeSelector`, `affinity` and `env`.
pools:
  main:
    plugins: [embedding, medium, scene, object-category, subject]
    replicas: 1
    gpus: 1
    tolerations:
      - {key: nvidia.com/gpu, operator: Exists, effect: NoSchedule}
    resources:
      requests: {cpu: "4", memory: 6Gi}
      limits: {memory: 12Gi}
    autoscaling: {enabled: false, maxReplicas: 4, canvasesPerWorker: 20000}

ingress:
  enabled: false
  className: ""
  annotations: {}
  tlsSecretName: ""

networkPolicy:
  enabled: true
  # Who may reach the web pods. Empty allows all. Nothing may reach a worker.
  webFrom: []
  # If not empty, pods may reach only DNS, public addresses, and what these rules allow.
  egress: []
