{{- include "sakuin.values" . }}
{{- if .Values.cluster.enabled }}
{{- $watched := .Values.operator.watchNamespaces }}
{{- if and .Values.operator.enabled $watched (not (has .Release.Namespace $watched)) }}
{{- fail "operator.watchNamespaces must include the release's namespace, which the cluster is in" }}
{{- end }}
{{- $spec := omit .Values.cluster "enabled" }}
{{- /* A pod template that sets memory could contradict the default memory, so the operator fills it in instead. */}}
{{- if not (contains `"memory":` (toJson $spec.podTemplate)) }}
{{- $_ := set $spec "resources" (include "sakuin.resources" (dict "given" $spec.resources "default" "1Gi") | fromJson) }}
{{- end }}
apiVersion: sakuin.dev/v1alpha1
kind: SearchCluster
metadata:
  name: {{ .Release.Name | quote }}
  namespace: {{ .Release.Namespace | quote }}
  labels:
    {{- include "sakuin.labels" . | nindent 4 }}
  annotations:
    {{- /* Lets the webhook recognise a Helm rollback, which it never refuses. */}}
    sakuin.dev/release-revision: {{ .Release.Revision | quote }}
spec:
  image: {{ include "sakuin.image" . | quote }}
  imagePullPolicy: {{ .Values.image.pullPolicy }}
  imagePullSecrets: {{ toJson .Values.image.pullSecrets }}
  {{- toYaml $spec | nindent 2 }}
{{- end }}
