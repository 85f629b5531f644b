{{- define "sakuin.image" -}}
{{ .Values.image.repository }}:{{ .Values.image.tag | default .Chart.AppVersion }}
{{- end }}

{{- define "sakuin.operator" -}}
{{ .Release.Name }}-operator
{{- end }}

{{- define "sakuin.operatorSelector" -}}
app.kubernetes.io/name: sakuin
app.kubernetes.io/instance: {{ .Release.Name | quote }}
app.kubernetes.io/component: operator
{{- end }}

{{- define "sakuin.labels" -}}
app.kubernetes.io/name: sakuin
app.kubernetes.io/instance: {{ .Release.Name | quote }}
app.kubernetes.io/version: {{ .Chart.AppVersion | quote }}
app.kubernetes.io/managed-by: {{ .Release.Service | quote }}
{{- end }}

{{- define "sakuin.operatorPod" -}}
enableServiceLinks: false
{{- with .Values.image.pullSecrets }}
imagePullSecrets:
  {{- range . }}
  - name: {{ . | quote }}
  {{- end }}
{{- end }}
nodeSelector: {{ toJson .Values.operator.nodeSelector }}
tolerations: {{ toJson .Values.operator.tolerations }}
securityContext:
  runAsNonRoot: true
  {{- /* OpenShift assigns the IDs, and refuses any others. */}}
  {{- if not (.Capabilities.APIVersions.Has "security.openshift.io/v1") }}
  runAsUser: 65532
  runAsGroup: 65532
  {{- end }}
  seccompProfile: {type: RuntimeDefault}
{{- end }}

{{- define "sakuin.operatorContainer" -}}
image: {{ include "sakuin.image" . | quote }}
imagePullPolicy: {{ .Values.image.pullPolicy }}
resources: {{ include "sakuin.resources" (dict "given" .Values.operator.resources "default" "512Mi") }}
securityContext:
  allowPrivilegeEscalation: false
  readOnlyRootFilesystem: true
  capabilities: {drop: [ALL]}
{{- end }}

{{/* A role and its binding to the operator's account: in .namespace, or else cluster-wide. */}}
{{- define "sakuin.grant" -}}
{{- $kind := ternary "ClusterRole" "Role" (empty .namespace) }}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: {{ $kind }}
metadata:
  {{- include "sakuin.grantMetadata" . | nindent 2 }}
rules:
  {{- .rules | nindent 2 }}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: {{ $kind }}Binding
metadata:
  {{- include "sakuin.grantMetadata" . | nindent 2 }}
roleRef:
  apiGroup: rbac.authorization.k8s.io
  kind: {{ $kind }}
  name: {{ .name | quote }}
subjects:
  - kind: ServiceAccount
    name: {{ include "sakuin.operator" .root }}
    namespace: {{ .root.Release.Namespace | quote }}
{{- end }}

{{- define "sakuin.grantMetadata" -}}
name: {{ .name | quote }}
{{- with .namespace }}
namespace: {{ . | quote }}
{{- end }}
labels:
  {{- include "sakuin.labels" .root | nindent 2 }}
{{- end }}
