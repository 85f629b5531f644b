{{/*
Gives each null or absent value its default. Every template includes this first.
Helm drops the default of a value that is set to null, and `--reuse-values` takes an older
chart's defaults, which lack the newer keys. A template cannot read values.yaml, so the defaults
that the templates need are repeated here. The CRD has the rest of the cluster's.
*/}}
{{- define "sakuin.values" -}}
{{- $defaults := `
image: {repository: sakuin, pullPolicy: IfNotPresent, pullSecrets: []}
operator:
  enabled: true
  replicas: 1
  upgradeCRDs: true
  webhook: true
  resources: {}
  nodeSelector: {}
  tolerations: []
  serviceAccount: {}
monitoring:
  serviceMonitor: {interval: 30s, user: admin}
  alerts: {}
  dashboard: {}
cluster:
  enabled: true
  pods: {}
  resources: {}
  security: {tls: true, authentication: true}
networkPolicy: {}
` | fromYaml }}
{{- include "sakuin.dropNulls" .Values }}
{{- include "sakuin.fillIn" (list .Values $defaults) }}
{{- end }}

{{/* A null in a pod template stays, since it removes one of the operator's own values. */}}
{{- define "sakuin.dropNulls" -}}
{{- range $key, $value := . }}
{{- if kindIs "invalid" $value }}
{{- $_ := unset $ $key }}
{{- else if and (kindIs "map" $value) (ne $key "podTemplate") }}
{{- include "sakuin.dropNulls" $value }}
{{- end }}
{{- end }}
{{- end }}

{{/* Sprig's `merge` would overwrite a false or a zero. */}}
{{- define "sakuin.fillIn" -}}
{{- $values := first . }}
{{- range $key, $default := last . }}
{{- if not (hasKey $values $key) }}
{{- $_ := set $values $key $default }}
{{- else if kindIs "map" $default }}
{{- include "sakuin.fillIn" (list (get $values $key) $default) }}
{{- end }}
{{- end }}
{{- end }}

{{/*
Adds a memory request and limit to `.given`. Both are `.default` if it has neither.
The defaults are not in values.yaml, where Helm would merge the limit with a larger request.
*/}}
{{- define "sakuin.resources" -}}
{{- $request := dig "requests" "memory" "" .given }}
{{- $limit := dig "limits" "memory" "" .given }}
{{- if not $limit }}
{{- $isLarger := gt (include "sakuin.bytes" $request | float64) (include "sakuin.bytes" .default | float64) }}
{{- $limit = ternary $request .default $isLarger }}
{{- end }}
{{- $memory := dict "requests" (dict "memory" ($request | default $limit)) "limits" (dict "memory" $limit) }}
{{- merge $memory .given | toJson }}
{{- end }}

{{- define "sakuin.bytes" -}}
{{- $units := dict "m" 1e-3 "k" 1e3 "M" 1e6 "G" 1e9 "T" 1e12 "Ki" 1024 "Mi" 1048576 "Gi" 1073741824 "Ti" 1099511627776 }}
{{- $unit := regexFind "[A-Za-z]*$" (toString .) }}
{{- mulf (trimSuffix $unit (toString .)) (get $units $unit | default 1) }}
{{- end }}
