# The cluster needs spec.backups.s3 for the endpoint and the credentials: see docs/guides/backups.md.
apiVersion: sakuin.dev/v1alpha1
kind: SearchRepository
metadata: {name: vault}
spec: {type: s3, bucket: search-backups, basePath: production}
---
apiVersion: sakuin.dev/v1alpha1
kind: SearchSnapshotSchedule
metadata: {name: nightly}
spec:
  repository: vault
  schedule: 30 2 * * *
  retention: {deleteAfter: 30d, minCount: 7}
