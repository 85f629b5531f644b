# Which alerts fire, and when, for `promtool test rules`.
rule_files:
  - ../../charts/sakuin/monitoring/cluster-alerts.yaml
  - ../../charts/sakuin/monitoring/operator-alerts.yaml
tests:
  - name: a failover, a pod that is cut off and failing probes raise nothing
    interval: 1m
    input_series:
      - {series: 'up{job="sakuin", pod="a"}', values: 1x40}
      - {series: 'sakuin_operator_leader{job="sakuin-operator", pod="a"}', values: 1x40}
      - {series: 'sakuin_operator_leader{job="sakuin-operator", pod="b"}', values: 0x40}
      - {series: 'sakuin_cluster_shards{job="sakuin", pod="a", health="red"}', values: 0x38 2 2}
      - {series: 'sakuin_cluster_shards{job="sakuin", pod="b", health="red"}', values: 5x40}
      - series: 'sakuin_requests_total{job="sakuin", kind="monitoring", outcome="server_error"}'
        values: 0+30x40
      - {series: 'sakuin_requests_total{job="sakuin", kind="search", outcome="ok"}', values: 0+9x40}
    promql_expr_test:
      - {expr: 'ALERTS{alertstate="firing"}', eval_time: 40m, exp_samples: []}

  - name: each lasting fault raises its alert
    interval: 1m
    input_series:
      - {series: 'up{job="sakuin", pod="a"}', values: 0x40}
      - {series: 'sakuin_cluster_shards{job="sakuin", health="red"}', values: 1x40}
      - {series: 'sakuin_cluster_shards{job="sakuin", health="yellow"}', values: 1x40}
      - {series: 'sakuin_copies{job="sakuin", state="failed"}', values: 1x40}
      - {series: 'sakuin_volume_available_bytes{job="sakuin"}', values: 14x40}
      - {series: 'sakuin_volume_size_bytes{job="sakuin"}', values: 100x40}
      - {series: 'sakuin_requests_total{job="sakuin", kind="bulk", outcome="ok"}', values: 0+90x40}
      - {series: 'sakuin_requests_total{job="sakuin", kind="bulk", outcome="rejected"}', values: 0+8x40}
      - {series: 'sakuin_requests_total{job="sakuin", kind="get", outcome="server_error"}', values: 0+2x40}
      - {series: 'sakuin_request_duration_seconds_bucket{job="sakuin", kind="search", le="2.5"}', values: 0+9x40}
      - {series: 'sakuin_request_duration_seconds_bucket{job="sakuin", kind="search", le="5"}', values: 0+10x40}
      - {series: 'sakuin_request_duration_seconds_bucket{job="sakuin", kind="search", le="+Inf"}', values: 0+10x40}
      - {series: 'sakuin_operator_leader{job="sakuin-operator"}', values: 0x40}
      - {series: 'sakuin_operator_writes_total{job="sakuin-operator", result="failed"}', values: 0+1x40}
      - {series: 'sakuin_operator_indices_lacking{job="sakuin-operator", condition="Accepted"}', values: 1x40}
    promql_expr_test:
      - expr: count by (alertname) (ALERTS{alertstate="firing"})
        eval_time: 40m
        exp_samples:
          - {labels: '{alertname="SakuinShardsUnavailable"}', value: 1}
          - {labels: '{alertname="SakuinShardsShortOfCopies"}', value: 1}
          - {labels: '{alertname="SakuinClusterDown"}', value: 1}
          - {labels: '{alertname="SakuinPodDown"}', value: 1}
          - {labels: '{alertname="SakuinCopyFailed"}', value: 1}
          - {labels: '{alertname="SakuinVolumeFilling"}', value: 1}
          - {labels: '{alertname="SakuinRequestsFailing"}', value: 1}
          - {labels: '{alertname="SakuinOverloaded"}', value: 1}
          - {labels: '{alertname="SakuinSearchesSlow"}', value: 1}
          - {labels: '{alertname="SakuinOperatorAbsent"}', value: 1}
          - {labels: '{alertname="SakuinOperatorFailing"}', value: 1}
          - {labels: '{alertname="SakuinIndexRefused"}', value: 1}
