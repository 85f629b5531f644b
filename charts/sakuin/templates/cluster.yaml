{{- if .Values.cluster.enabled }}
{{- $watched := .Values.operator.watchNamespaces }}
{{- if and .Values.operator.enabled $watched (not (has .Release.Namespace $watched)) }}
{{- fail "operator.watchNamespaces must include the release's namespace, which the cluster is in" }}
{{- end }}
apiVersion: sakuin.dev/v1alpha1
kind: SearchCluster
metadata:
  name: {{ .Release.Name | quote }}
  namespace: {{ .Release.Namespace | quote }}
  labels:
    {{- include "sakuin.labels" . | nindent 4 }}
spec:
  image: {{ include "sakuin.image" . | quote }}
  imagePullPolicy: {{ .Values.image.pullPolicy }}
  imagePullSecrets: {{ toJson .Values.image.pullSecrets }}
  {{- omit .Values.cluster "enabled" | toYaml | nindent 2 }}
{{- end }}
