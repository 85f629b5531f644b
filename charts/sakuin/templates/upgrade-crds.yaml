{{- include "sakuin.values" . }}
{{- /* Helm never upgrades what is in crds/, so the new image applies its own first. */}}
{{- define "sakuin.hookMetadata" -}}
labels:
  {{- include "sakuin.labels" .root | nindent 2 }}
annotations:
  helm.sh/hook: pre-upgrade
  helm.sh/hook-weight: {{ .weight | quote }}
  helm.sh/hook-delete-policy: before-hook-creation,hook-succeeded
{{- end }}

{{- if and .Values.operator.enabled .Values.operator.upgradeCRDs }}
{{- $name := print .Release.Name "-upgrade-crds" }}
{{- $unique := printf "%s-%s" .Release.Namespace $name }}
{{- $first := include "sakuin.hookMetadata" (dict "root" . "weight" -1) }}
apiVersion: v1
kind: ServiceAccount
metadata:
  name: {{ $name }}
  namespace: {{ .Release.Namespace | quote }}
  {{- $first | nindent 2 }}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: {{ $unique }}
  {{- $first | nindent 2 }}
rules:
  - apiGroups: [apiextensions.k8s.io]
    resources: [customresourcedefinitions]
    verbs: [create, patch]
    resourceNames:
      {{- range $path, $_ := .Files.Glob "crds/*.yaml" }}
      - {{ base $path | trimSuffix ".yaml" }}.sakuin.dev
      {{- end }}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
metadata:
  name: {{ $unique }}
  {{- $first | nindent 2 }}
roleRef:
  apiGroup: rbac.authorization.k8s.io
  kind: ClusterRole
  name: {{ $unique }}
subjects:
  - kind: ServiceAccount
    name: {{ $name }}
    namespace: {{ .Release.Namespace | quote }}
---
apiVersion: batch/v1
kind: Job
metadata:
  name: {{ $name }}
  namespace: {{ .Release.Namespace | quote }}
  {{- include "sakuin.hookMetadata" (dict "root" . "weight" 0) | nindent 2 }}
spec:
  backoffLimit: 2
  activeDeadlineSeconds: 240
  template:
    spec:
      serviceAccountName: {{ $name }}
      restartPolicy: Never
      {{- include "sakuin.operatorPod" . | nindent 6 }}
      containers:
        - name: upgrade-crds
          command:
            - /usr/local/bin/sakuin-operator
            - {{ print "--image=" (include "sakuin.image" .) | quote }}
            - --apply-crds
          {{- include "sakuin.operatorContainer" . | nindent 10 }}
{{- end }}
