# One image holds the operator and the shard server.
image:
  repository: sakuin
  # By default, the chart's appVersion.
  tag: ""
  pullPolicy: IfNotPresent
  # The names of Secrets to pull it with.
  pullSecrets: []

operator:
  # Turn this off to add a cluster where an operator is already running.
  enabled: true
  # One replica is elected to work, and the others stand by.
  replicas: 1
  # The namespaces to manage, with rights in those alone. By default, all of them.
  watchNamespaces: []
  resources:
    requests: {cpu: 20m, memory: 64Mi}
  nodeSelector: {}
  tolerations: []

# A SearchCluster with the release's name. Its Service has that name too, and port 9200.
cluster:
  # Turn this off to install only the operator.
  enabled: true
  pods:
    # The pool has at least this many pods, and grows to one more than any index has replicas.
    # Each pod needs a node of its own.
    min: 1
    # The pool does not grow past this. By default there is no limit.
    # max: 10
  # Of each pod.
  resources:
    requests: {cpu: 100m, memory: 256Mi}
  # The volume of each pod. It outlives the release, and cannot be changed later.
  storage:
    size: 10Gi
    # By default, the Kubernetes cluster's default class.
    # className: fast
  # How long a pod may stay away before its copies are rebuilt on other pods.
  rebuildAfterSeconds: 300
  # Merged over the operator's pod template, as in {spec: {nodeSelector: {pool: search}}}.
  podTemplate: {}
