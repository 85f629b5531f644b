# For the daily indices that rsyslog.conf writes.
apiVersion: sakuin.dev/v1alpha1
kind: SearchIndexTemplate
metadata:
  name: syslog
spec:
  patterns: [syslog-*]
  retention: {mergeAfter: 2d, deleteAfter: 30d}
  index:
    mappings:
      properties:
        "@timestamp": {type: date}
        host: {type: keyword}
        program: {type: keyword}
        facility: {type: keyword}
        severity: {type: keyword}
        message: {type: text}
