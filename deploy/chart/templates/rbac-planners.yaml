{{- with .Values.rbac.planners }}
# A pull request's template can print whatever it is given, so this adds to the viewer's rights only what calls a function.
{{ include "revroll.binding" (dict "root" $ "name" "revroll-planner" "role" "revroll-viewer" "subjects" .) }}
---
{{ include "revroll.role" (dict "root" $ "name" "revroll-call-functions") }}
rules:
  - {apiGroups: [""], resources: [secrets], resourceNames: [crossplane-tls-client], verbs: [get]}
  - {apiGroups: [""], resources: [pods], verbs: [list]}
  - {apiGroups: [""], resources: [pods/portforward], verbs: [get, create]}
---
{{ include "revroll.binding" (dict "root" $ "name" "revroll-call-functions" "namespace" $.Values.crossplane.namespace "subjects" .) }}
{{- with $.Values.rbac.composedResources }}
---
{{ include "revroll.role" (dict "root" $ "name" "revroll-read-composed") }}
rules:
  {{- range . }}
  - apiGroups: {{ toJson .apiGroups }}
    resources: {{ toJson .resources }}
    verbs: [get, list]
  {{- end }}
---
{{ include "revroll.binding" (dict "root" $ "name" "revroll-read-composed" "subjects" $.Values.rbac.planners) }}
{{- end }}
{{- end }}
