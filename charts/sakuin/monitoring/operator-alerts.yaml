# Prometheus rules for the operator, whose pods are scraped as the job `sakuin-operator`.
groups:
  - name: sakuin-operator
    rules:
      - alert: SakuinOperatorAbsent
        expr: absent(sakuin_operator_leader{job="sakuin-operator"} == 1)
        for: 10m
        labels: {severity: warning}
        annotations:
          summary: No replica of the sakuin operator is working.
          description: Searches, writes and failover go on. New indices, placement and renewals wait.
      - alert: SakuinOperatorFailing
        expr: >-
          rate(sakuin_operator_failed_applies_total{job="sakuin-operator"}[5m]) > 0
          or rate(sakuin_operator_writes_total{job="sakuin-operator", result="failed"}[5m]) > 0
        for: 15m
        labels: {severity: warning}
        annotations:
          summary: The sakuin operator cannot write to Kubernetes.
          description: Its log, and the events of the SearchCluster, say why.
      - alert: SakuinIndexRefused
        expr: sakuin_operator_indices_lacking{job="sakuin-operator", condition="Accepted"} > 0
        for: 15m
        labels: {severity: warning}
        annotations:
          summary: "The specs of {{ $value }} SearchIndex objects are not in force."
          description: "`kubectl get searchindices --all-namespaces` says which, and why."
