{{- if .Values.admission.guards }}
{{- include "revroll.require" (dict "root" . "files" "files/guards.yaml") }}
{{- .Files.Get "files/guards.yaml" }}
{{- end }}
