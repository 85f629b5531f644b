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
  # Has `helm upgrade` apply the new CRDs first, with a Job.
  upgradeCRDs: true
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
  # The volume of each pod. It outlives the release, and its size can be raised later.
  storage:
    size: 10Gi
    # By default, the Kubernetes cluster's default class.
    # className: fast
  # How long a pod may stay away before its copies are rebuilt on other pods.
  rebuildAfterSeconds: 300
  # How fast each pod may receive copies that are rebuilt, moved or resharded. 0 means no limit.
  copyMiBPerSecond: 100
  # The size of shard that advice and `shards: auto` aim for.
  shardSizeMiB: 20480
  # Stops moves, reshards, restarts, scale-in and retention. Failover goes on.
  # paused: true
  # Pods to move every copy off.
  # excludePods: [sakuin-2]
  # Merged over the operator's pod template, as in {spec: {nodeSelector: {pool: search}}}.
  podTemplate: {}
  # Each pod's limits by their settings, as in {search.max_buckets: 100000}. See docs/limits.md.
  limits: {}
  # See docs/security.md.
  security:
    # TLS for clients and between pods. The authority is in the Secret RELEASE-ca.
    tls: true
    # Whether requests need credentials. The password of `admin` is in the Secret RELEASE-admin.
    authentication: true
    # Secrets besides RELEASE-users in which each key is a user or an API key.
    userSecrets: []
    # Your own certificates, for clients and between pods. By default the operator issues one.
    # tlsSecret: search-tls
    # peerTlsSecret: search-tls
    # More DNS names and IP addresses for the operator's certificate.
    extraNames: []
    # How long a certificate lasts: 90 days. It is renewed after two thirds of that.
    certificateSeconds: 7776000
    # Raise this to replace the authority. The old one is trusted too for the overlap: 30 days.
    caGeneration: 0
    caOverlapSeconds: 2592000

# Lets only the cluster's own pods reach port 9300, and only `clients` reach port 9200.
networkPolicy:
  enabled: false
  # The `from` of an ingress rule. By default, the pods of the release's namespace.
  clients:
    - podSelector: {}
