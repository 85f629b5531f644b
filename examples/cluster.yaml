# A team's own cluster, for a namespace other than the one that the chart was installed in.
apiVersion: sakuin.dev/v1alpha1
kind: SearchCluster
metadata:
  name: search
spec:
  pods: {min: 2, max: 5}
  storage: {size: 20Gi}
  resources:
    requests: {cpu: 250m, memory: 2Gi}
    limits: {memory: 2Gi}
