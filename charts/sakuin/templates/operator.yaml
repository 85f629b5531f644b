{{- include "sakuin.values" . }}
{{- if .Values.operator.enabled }}
apiVersion: apps/v1
kind: Deployment
metadata:
  name: {{ include "sakuin.operator" . }}
  namespace: {{ .Release.Namespace | quote }}
  labels:
    {{- include "sakuin.labels" . | nindent 4 }}
spec:
  replicas: {{ .Values.operator.replicas }}
  selector:
    matchLabels:
      {{- include "sakuin.operatorSelector" . | nindent 6 }}
  template:
    metadata:
      labels:
        {{- include "sakuin.operatorSelector" . | nindent 8 }}
    spec:
      serviceAccountName: {{ include "sakuin.operator" . }}
      {{- include "sakuin.operatorPod" . | nindent 6 }}
      containers:
        - name: operator
          command:
            - /usr/local/bin/sakuin-operator
            - {{ print "--image=" (include "sakuin.image" .) | quote }}
            - --lease={{ include "sakuin.operator" . }}
            {{- range .Values.operator.watchNamespaces }}
            - {{ print "--watch-namespace=" . | quote }}
            {{- end }}
          {{- if .Values.operator.webhook }}
          env:
            - {name: SAKUIN_WEBHOOK, value: {{ include "sakuin.webhookConfiguration" . | quote }}}
          {{- end }}
          ports:
            - {name: probe, containerPort: 8081}
            {{- if .Values.operator.webhook }}
            - {name: webhook, containerPort: 9443}
            {{- end }}
          readinessProbe:
            tcpSocket: {port: probe}
            periodSeconds: 2
          livenessProbe:
            tcpSocket: {port: probe}
            failureThreshold: 6
          {{- include "sakuin.operatorContainer" . | nindent 10 }}
{{- end }}
