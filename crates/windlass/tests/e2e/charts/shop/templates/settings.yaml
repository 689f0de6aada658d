apiVersion: v1
kind: ConfigMap
metadata:
  name: {{ .Release.Name }}-settings
data:
  greeting: {{ .Values.greeting | quote }}
  namespace: {{ .Release.Namespace | quote }}
  chart: {{ .Chart.Version | quote }}
  {{- if .Values.lookup }}
  found: {{ dig "data" "word" "nothing" (lookup "v1" "ConfigMap" .Release.Namespace .Values.lookup) | quote }}
  kubernetes: {{ .Capabilities.KubeVersion.Minor | quote }}
  {{- end }}
