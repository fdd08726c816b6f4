{{/* A cluster has one revroll, so names are fixed, and the playbooks can use them. */}}

{{- define "revroll.selector" -}}
app.kubernetes.io/name: revroll
app.kubernetes.io/component: controller
{{- end }}

{{- define "revroll.labels" -}}
app.kubernetes.io/name: revroll
app.kubernetes.io/version: {{ .Chart.AppVersion | quote }}
{{- end }}

{{/* Takes the root, a name, and optionally a namespace and more labels. */}}
{{- define "revroll.metadata" -}}
metadata:
  name: {{ .name }}
  {{- with .namespace }}
  namespace: {{ . | quote }}
  {{- end }}
  labels:
    {{- merge (dict) (.labels | default dict) (include "revroll.labels" .root | fromYaml) | toYaml | nindent 4 }}
{{- end }}

{{/* Takes the root and a pattern. A chart that lost a file must not install without its CRDs or guards. */}}
{{- define "revroll.require" -}}
{{- if not (.root.Files.Glob .files) }}
{{- fail (printf "this copy of the chart lacks %s; copy deploy/chart whole" .files) }}
{{- end }}
{{- end }}

{{- define "revroll.image" -}}
{{- with .Values.image -}}
{{ .repository }}{{ if .digest }}@{{ .digest }}{{ else }}:{{ .tag | default $.Chart.AppVersion }}{{ end }}
{{- end -}}
{{- end }}

{{/* Binds the ClusterRole `role`, or else `name`. Without subjects, to the controller; without a namespace, everywhere. */}}
{{- define "revroll.binding" -}}
apiVersion: rbac.authorization.k8s.io/v1
kind: {{ if .namespace }}RoleBinding{{ else }}ClusterRoleBinding{{ end }}
{{ include "revroll.metadata" . }}
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: ClusterRole, name: {{ .role | default .name }}}
subjects:
  {{- $controller := dict "kind" "ServiceAccount" "name" "revroll" "namespace" .root.Release.Namespace }}
  {{- .subjects | default (list $controller) | toYaml | nindent 2 }}
{{- end }}

{{/* Takes the root, a name, and optionally more labels. Its rules follow. */}}
{{- define "revroll.role" -}}
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
{{ include "revroll.metadata" . }}
{{- end }}

{{/* What planning reads, besides claims and their resources. */}}
{{- define "revroll.readCrossplane" -}}
- apiGroups: [apiextensions.crossplane.io]
  resources: [compositeresourcedefinitions, compositions, compositionrevisions, environmentconfigs, usages]
  verbs: [get, list, watch]
- apiGroups: [pkg.crossplane.io]
  resources: [functions, functionrevisions, locks]
  verbs: [get, list, watch]
- apiGroups: [apiextensions.k8s.io]
  resources: [customresourcedefinitions]
  verbs: [get, list, watch]
- apiGroups: [""]
  resources: [namespaces]
  verbs: [get, list, watch]
{{- end }}
