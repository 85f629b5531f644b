# Chart values for production: see docs/guides/kubernetes.md. It needs three nodes, best in three zones.
operator:
  # The second takes over when the first one's node fails.
  replicas: 2

cluster:
  # With one replica of each index, a third pod is where a lost pod's copies are rebuilt.
  # `max` keeps an index's replicas from growing the pool without bound.
  pods: {min: 3, max: 6}
  resources:
    requests: {cpu: "2", memory: 8Gi}
    limits: {memory: 8Gi}
  storage:
    # `shards: auto` targets shards of a fifth of this. The size can be raised later, but not lowered.
    size: 100Gi
    # Choose a class with allowVolumeExpansion. It cannot be changed later.
    # className: fast

  # Snapshots to S3 with no keys in the cluster. Apply examples/backups.yaml too.
  # backups:
  #   s3: {region: eu-west-1, ambientCredentials: true}
  # serviceAccount:
  #   annotations: {eks.amazonaws.com/role-arn: "arn:aws:iam::111122223333:role/search-backups"}

  # For clients outside Kubernetes. They need to be in networkPolicy.clients too.
  # service:
  #   type: LoadBalancer
  #   annotations: {service.beta.kubernetes.io/aws-load-balancer-scheme: internal}
  # security:
  #   extraNames: [search.example.com]

networkPolicy:
  enabled: true
  clients:
    - podSelector: {}
    - namespaceSelector:
        matchLabels: {kubernetes.io/metadata.name: monitoring}

# These need the Prometheus operator.
monitoring:
  serviceMonitor: {enabled: true}
  alerts: {enabled: true}
  dashboard: {enabled: true}
