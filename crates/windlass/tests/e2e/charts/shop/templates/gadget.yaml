{{- if .Values.gadget }}
apiVersion: GROUP/v1
kind: Gadget
metadata:
  name: {{ .Release.Name }}-gadget
{{- end }}
