{{- include "sakuin.values" . }}
{{- if and .Values.cluster.enabled .Values.networkPolicy.enabled }}
apiVersion: networking.k8s.io/v1
kind: NetworkPolicy
metadata:
  name: {{ .Release.Name | quote }}
  namespace: {{ .Release.Namespace | quote }}
  labels:
    {{- include "sakuin.labels" . | nindent 4 }}
spec:
  podSelector:
    matchLabels: {sakuin.dev/cluster: {{ .Release.Name | quote }}}
  policyTypes: [Ingress]
  ingress:
    - ports: [{port: 9300}]
      from:
        - podSelector:
            matchLabels: {sakuin.dev/cluster: {{ .Release.Name | quote }}}
    {{- /* A rule with no sources would let everyone in. */}}
    {{- with .Values.networkPolicy.clients }}
    - ports: [{port: 9200}]
      from: {{ toJson . }}
    {{- end }}
{{- end }}
