apiVersion: sakuin.dev/v1alpha1
kind: SearchIndexTemplate
metadata:
  name: logs
spec:
  patterns: [logs-*]
  dataStream: {}
  rollover: {every: Day, timeZone: Asia/Tokyo, maxShardSize: 20gb}
  retention:
    mergeAfter: 1h
    reduceReplicas: {after: 7d, to: 0}
    deleteAfter: 30d
  index:
    mappings:
      properties:
        level: {type: keyword}
        message: {type: text}
        # Flattened, so that the keys `app` and `app.kubernetes.io/name` can stand side by side.
        kubernetes.labels: {type: flattened}
