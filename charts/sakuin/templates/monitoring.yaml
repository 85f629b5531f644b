{{- include "sakuin.values" . }}
{{- define "sakuin.monitoringMetadata" -}}
metadata:
  name: {{ .name | quote }}
  namespace: {{ .root.Release.Namespace | quote }}
  labels:
    {{- merge (dict) (.labels | default dict) (include "sakuin.labels" .root | fromYaml) | toYaml | nindent 4 }}
{{- end }}

{{- $name := .Release.Name }}
{{- $operator := include "sakuin.operator" . }}
{{- $monitor := .Values.monitoring.serviceMonitor }}
{{- $security := .Values.cluster.security }}

{{- if and $monitor.enabled .Values.cluster.enabled }}
---
apiVersion: monitoring.coreos.com/v1
kind: ServiceMonitor
{{ include "sakuin.monitoringMetadata" (dict "root" . "name" $name "labels" $monitor.labels) }}
spec:
  selector:
    matchLabels: {sakuin.dev/cluster: {{ $name | quote }}}
  endpoints:
    - port: http
      path: /_metrics
      interval: {{ $monitor.interval | quote }}
      {{- if $security.tls }}
      scheme: https
      tlsConfig:
        serverName: {{ $monitor.serverName | default (printf "%s.%s.svc" $name .Release.Namespace) | quote }}
        ca:
          secret: {name: {{ $security.tlsSecret | default (print $name "-ca") | quote }}, key: ca.crt}
      {{- end }}
      {{- if $security.authentication }}
      basicAuth:
        username: {name: {{ print $name "-scraper" | quote }}, key: username}
        password: {name: {{ $monitor.passwordSecret | default (print $name "-admin") | quote }}, key: password}
---
# A ServiceMonitor takes even the user's name from a Secret.
apiVersion: v1
kind: Secret
{{ include "sakuin.monitoringMetadata" (dict "root" . "name" (print $name "-scraper")) }}
stringData:
  username: {{ $monitor.user | quote }}
      {{- end }}
{{- end }}

{{- if and $monitor.enabled .Values.operator.enabled }}
---
apiVersion: v1
kind: Service
{{ include "sakuin.monitoringMetadata" (dict "root" . "name" $operator "labels" (include "sakuin.operatorSelector" . | fromYaml)) }}
spec:
  clusterIP: None
  selector:
    {{- include "sakuin.operatorSelector" . | nindent 4 }}
  ports:
    - {name: metrics, port: 8081, targetPort: probe}
---
apiVersion: monitoring.coreos.com/v1
kind: ServiceMonitor
{{ include "sakuin.monitoringMetadata" (dict "root" . "name" $operator "labels" $monitor.labels) }}
spec:
  selector:
    matchLabels:
      {{- include "sakuin.operatorSelector" . | nindent 6 }}
  endpoints:
    - {port: metrics, path: /metrics, interval: {{ $monitor.interval | quote }}}
{{- end }}

{{- range $part := list "cluster" "operator" }}
{{- if and $.Values.monitoring.alerts.enabled (get $.Values $part).enabled }}
---
apiVersion: monitoring.coreos.com/v1
kind: PrometheusRule
{{ include "sakuin.monitoringMetadata" (dict "root" $ "name" (print $name "-" $part) "labels" $.Values.monitoring.alerts.labels) }}
spec:
  {{- /* A ServiceMonitor's job has the name of the Service. */}}
  {{- $job := printf `namespace="%s", job="%s` $.Release.Namespace $name }}
  {{- $.Files.Get (printf "monitoring/%s-alerts.yaml" $part) | replace `job="sakuin` $job | nindent 2 }}
{{- end }}
{{- end }}

{{- if .Values.monitoring.dashboard.enabled }}
---
apiVersion: v1
kind: ConfigMap
{{ include "sakuin.monitoringMetadata" (dict "root" . "name" (print $name "-dashboard") "labels" .Values.monitoring.dashboard.labels) }}
data:
  sakuin.json: {{ .Files.Get "monitoring/dashboard.json" | quote }}
{{- end }}
