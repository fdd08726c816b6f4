{{- /* As templates, since Helm never upgrades a chart's crds/ folder. Deleting a CRD would delete the history. */}}
{{- if .Values.crds.install }}
{{- include "revroll.require" (dict "root" . "files" "files/crds/*.yaml") }}
{{- range $path, $_ := .Files.Glob "files/crds/*.yaml" }}
{{- $crd := $.Files.Get $path | fromYaml }}
{{- $keep := dict "helm.sh/resource-policy" "keep" "argocd.argoproj.io/sync-options" "Delete=false" }}
---
{{ merge $crd (dict "metadata" (dict "annotations" $keep)) | toYaml }}
{{- end }}
{{- end }}
