{{- $toViewer := dict "rbac.revroll.dev/aggregate-to-viewer" "true" -}}
{{ include "revroll.role" (dict "root" . "name" "revroll:aggregate-to-viewer" "labels" $toViewer) }}
rules:
  - apiGroups: [revroll.dev]
    resources: ["*"]
    verbs: [get, list, watch]
  {{- include "revroll.readCrossplane" . | nindent 2 }}
  - apiGroups: [admissionregistration.k8s.io]
    resources: [validatingadmissionpolicies, validatingadmissionpolicybindings]
    verbs: [get, list]
  - apiGroups: [coordination.k8s.io]
    resources: [leases]
    verbs: [get, list]
---
# Whoever may view a namespace may read its notices.
{{ include "revroll.role" (dict "root" . "name" "revroll:aggregate-to-view" "labels" (dict "rbac.authorization.k8s.io/aggregate-to-view" "true")) }}
rules:
  - apiGroups: [revroll.dev]
    resources: [claimnotices]
    verbs: [get, list, watch]
---
{{- $toOperator := dict "rbac.revroll.dev/aggregate-to-operator" "true" }}
{{ include "revroll.role" (dict "root" . "name" "revroll:aggregate-to-operator" "labels" $toOperator) }}
rules:
  - apiGroups: [revroll.dev]
    resources: [revisionrollouts, rolloutpolicies, fleetrollouts]
    verbs: [create, update, patch, delete]
---
{{- $toApprover := dict "rbac.revroll.dev/aggregate-to-approver" "true" }}
{{ include "revroll.role" (dict "root" . "name" "revroll:aggregate-to-approver" "labels" $toApprover) }}
rules:
  - apiGroups: [revroll.dev]
    resources: [rolloutapprovals]
    verbs: [create]
{{- range $role := list "viewer" "operator" "approver" }}
---
{{ include "revroll.role" (dict "root" $ "name" (print "revroll-" $role)) }}
aggregationRule:
  clusterRoleSelectors:
    - matchLabels: {rbac.crossplane.io/aggregate-to-view: "true"}
    {{- range list "viewer" $role | uniq }}
    - matchLabels: {rbac.revroll.dev/aggregate-to-{{ . }}: "true"}
    {{- end }}
{{- with get $.Values.rbac (print $role "s") }}
---
{{ include "revroll.binding" (dict "root" $ "name" (print "revroll-" $role) "subjects" .) }}
{{- end }}
{{- end }}
