# Prometheus rules for one cluster, whose pods are scraped as the job `sakuin`.
groups:
  - name: sakuin-cluster
    rules:
      - alert: SakuinShardsUnavailable
        # The minimum over pods, because a partitioned pod sees every other pod as down.
        expr: min by (namespace, job) (sakuin_cluster_shards{job="sakuin", health="red"}) > 0
        for: 2m
        labels: {severity: critical}
        annotations:
          summary: "{{ $value }} shards of {{ $labels.job }} have no primary."
          description: The console at /_ui and `kubectl describe searchindices` say why.
      - alert: SakuinShardsShortOfCopies
        expr: min by (namespace, job) (sakuin_cluster_shards{job="sakuin", health="yellow"}) > 0
        for: 30m
        labels: {severity: warning}
        annotations:
          summary: "{{ $value }} shards of {{ $labels.job }} have fewer copies than they should."
          description: The console at /_ui and `kubectl describe searchindices` say why.
      - alert: SakuinClusterDown
        expr: absent(up{job="sakuin"} == 1)
        for: 5m
        labels: {severity: critical}
        annotations:
          summary: No pod of the search cluster can be scraped.
          description: Either none is running, or Prometheus has the wrong credentials or authority.
      - alert: SakuinPodDown
        expr: up{job="sakuin"} == 0
        for: 10m
        labels: {severity: warning}
        annotations:
          summary: "{{ $labels.pod }} cannot be scraped."
          description: Its copies are rebuilt on other pods after rebuildAfterSeconds, if any has room.
      - alert: SakuinCopyFailed
        expr: sakuin_copies{job="sakuin", state="failed"} > 0
        for: 10m
        labels: {severity: warning}
        annotations:
          summary: "{{ $value }} copies on {{ $labels.pod }} have failed."
          description: "`GET /_cat/shards?h=index,shard,node,ud` says how."
      - alert: SakuinVolumeFilling
        expr: sakuin_volume_available_bytes{job="sakuin"} / sakuin_volume_size_bytes{job="sakuin"} < 0.15
        for: 10m
        labels: {severity: warning}
        annotations:
          summary: "The volume of {{ $labels.pod }} has {{ $value | humanizePercentage }} left."
          description: Raise storage.size, add pods or delete indices. A full volume refuses writes.
      - alert: SakuinRequestsFailing
        expr: >-
          sum by (namespace, job) (rate(sakuin_requests_total{job="sakuin", kind!="monitoring", outcome="server_error"}[5m]))
          / sum by (namespace, job) (rate(sakuin_requests_total{job="sakuin", kind!="monitoring"}[5m])) > 0.01
        for: 10m
        labels: {severity: critical}
        annotations:
          summary: "{{ $value | humanizePercentage }} of the requests to {{ $labels.job }} get a 5xx."
          description: A 503 means that a shard is unavailable. Each 500 is in its pod's log.
      - alert: SakuinOverloaded
        expr: >-
          sum by (namespace, job) (rate(sakuin_requests_total{job="sakuin", kind!="monitoring", outcome="rejected"}[5m]))
          / sum by (namespace, job) (rate(sakuin_requests_total{job="sakuin", kind!="monitoring"}[5m])) > 0.05
        for: 15m
        labels: {severity: warning}
        annotations:
          summary: "{{ $value | humanizePercentage }} of the requests to {{ $labels.job }} get a 429."
          description: Add replicas or pods, or give the pods more CPU and memory.
      - alert: SakuinSearchesSlow
        expr: >-
          histogram_quantile(0.99, sum by (namespace, job, le)
          (rate(sakuin_request_duration_seconds_bucket{job="sakuin", kind="search"}[5m]))) > 2.5
        for: 15m
        labels: {severity: warning}
        annotations:
          summary: "One search in a hundred on {{ $labels.job }} takes over {{ $value | humanizeDuration }}."
          description: Set index.search.slowlog.threshold.query.warn to have them logged.
