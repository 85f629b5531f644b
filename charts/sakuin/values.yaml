# One image holds the operator and the shard server.
image:
  # Where the cluster pulls it from.
  repository: sakuin
  # By default, the chart's appVersion.
  tag: ""
  # Always, IfNotPresent or Never.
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
  # Refuses manifests with mistakes when they are applied. See docs/guides/checking.md.
  webhook: true
  # Of each replica. Memory is completed as in `cluster.resources`, with 512Mi as the default.
  resources:
    requests: {cpu: 20m}
  serviceAccount:
    # Of the operator's own ServiceAccount. Backups use `cluster.serviceAccount`.
    annotations: {}
  # The labels of the nodes that it may run on.
  nodeSelector: {}
  # The taints that it tolerates.
  tolerations: []

# For the Prometheus operator and Grafana. See docs/guides/monitoring.md.
monitoring:
  serviceMonitor:
    # Has Prometheus scrape the cluster's pods and the operator.
    enabled: false
    # The time between scrapes.
    interval: 30s
    # For a Prometheus that selects its ServiceMonitors by label.
    labels: {}
    # Whom Prometheus logs in as. It needs only the right to monitor every index.
    user: admin
    # The Secret whose key `password` has that user's password. By default, RELEASE-admin.
    passwordSecret: ""
    # A name in the pods' certificate. By default, RELEASE.NAMESPACE.svc.
    serverName: ""
  alerts:
    # Adds PrometheusRules. They expect the ServiceMonitors' labels on the metrics.
    enabled: false
    # For a Prometheus that selects its rules by label.
    labels: {}
  dashboard:
    # Adds a ConfigMap with a dashboard, which serves for every cluster.
    enabled: false
    # What Grafana's sidecar looks for.
    labels: {grafana_dashboard: "1"}

# A SearchCluster with the release's name. Its Service has that name too, and port 9200.
cluster:
  # Turn this off to install only the operator.
  enabled: true
  pods: {}
    # The pool has at least this many pods, and grows to one more than any index has replicas.
    # Each pod needs a node of its own. By default 1. Leave it unset to use kubectl scale or an autoscaler.
    # min: 3
    # The pool does not grow past this. By default there is no limit.
    # max: 10
  # Of each pod. By default its memory request and limit are both 1Gi. A limit alone is the request too.
  # A request alone is the limit too, if it is above 1Gi.
  resources:
    requests: {cpu: 100m}
  # The volume of each pod. It outlives the release, and its size can be raised later.
  storage:
    size: 10Gi
    # By default, the Kubernetes cluster's default class.
    # className: fast
  # What repositories of snapshots may use, as in {s3: {region: eu-west-1, secretName: s3-keys}}
  # or {claimName: shared-nfs}. docs/guides/backups.md has the rest.
  backups: {}
  service:
    # ClusterIP, NodePort or LoadBalancer. By default ClusterIP. Add its address to `security.extraNames`.
    # type: LoadBalancer
    # Such as those that configure a load balancer.
    annotations: {}
  serviceAccount:
    # Of the pods' ServiceAccount, RELEASE-shard-server, for a workload identity. A change restarts them.
    annotations: {}
  # How long a pod may stay away before its copies are rebuilt on other pods.
  rebuildAfterSeconds: 300
  # How fast each pod may receive copies that are rebuilt, moved or resharded. 0 means no limit.
  copyMiBPerSecond: 100
  # The size of shard that advice and `shards: auto` aim for: by default 20480, and never more than a fifth of the volume.
  # shardSizeMiB: 1024
  # Stops moves, reshards, restarts, scale-in and retention. Failover goes on.
  # paused: true
  # The cluster version is not raised past this, so that an upgrade can be rolled back.
  # maxClusterVersion: 1
  # Pods to move every copy off.
  # excludePods: [sakuin-2]
  # Merged over the operator's pod template, as in {spec: {nodeSelector: {pool: search}}}.
  podTemplate: {}
  # Each pod's limits by their settings, as in {search.max_buckets: 100000}. See docs/reference/limits.md.
  limits: {}
  # Cluster settings, as in {action.destructive_requires_name: false}. See docs/reference/indices.md.
  settings: {}
  # See docs/guides/security.md.
  security:
    # TLS for clients and between pods. The authority is in the Secret RELEASE-ca.
    tls: true
    # Whether requests need credentials. The password of `admin` is in the Secret RELEASE-admin.
    authentication: true
    # Secrets besides RELEASE-users in which each key is a user or an API key.
    userSecrets: []
    # Your own certificate for clients. By default the operator issues one.
    # tlsSecret: search-tls
    # The same, between pods.
    # peerTlsSecret: search-tls
    # More DNS names and IP addresses for the operator's certificate.
    extraNames: []
    # How long a certificate lasts: 90 days. It is renewed after two thirds of that.
    certificateSeconds: 7776000
    # Raise this to replace the authority.
    caGeneration: 0
    # How long the old authority is then trusted too: 30 days.
    caOverlapSeconds: 2592000

# Lets only the cluster's own pods reach port 9300, and only `clients` reach port 9200.
networkPolicy:
  enabled: false
  # The `from` of an ingress rule. By default, the pods of the release's namespace.
  clients:
    - podSelector: {}
