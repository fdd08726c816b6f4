{{- $rbac := .Values.rbac -}}
{{- if and (or $rbac.dryRunGroups $rbac.scratchGroups $rbac.refreshProviders $rbac.movedResources) (not .Values.admission.limitController) }}
{{- fail "rbac.dryRunGroups, rbac.scratchGroups, rbac.movedResources and rbac.refreshProviders need admission.limitController, since RBAC alone cannot limit a write to dry runs, scratch objects or one annotation" }}
{{- end -}}
# Crossplane adds a role for each XRD and provider. `view` reads them all. `ns-edit` is the narrowest that can patch
# a claim; the admission policy takes back the rest of what it grants.
{{ include "revroll.role" (dict "root" . "name" "revroll-crossplane") }}
aggregationRule:
  clusterRoleSelectors:
    - matchLabels: {rbac.crossplane.io/aggregate-to-view: "true"}
    - matchLabels: {rbac.crossplane.io/aggregate-to-ns-edit: "true"}
    - matchLabels: {rbac.revroll.dev/aggregate-to-controller: "true"}
---
{{ include "revroll.binding" (dict "root" . "name" "revroll-crossplane") }}
---
{{ include "revroll.role" (dict "root" . "name" "revroll-controller") }}
rules:
  - apiGroups: [revroll.dev]
    resources: [revisionrollouts, claimpromotions]
    verbs: [get, list, watch, create, update, patch, delete]
  - apiGroups: [revroll.dev]
    resources: [rolloutpolicies, fleetrollouts]
    verbs: [get, list, watch, update, patch]
  - apiGroups: [revroll.dev]
    resources: [revisionrollouts/status, revisionrollouts/finalizers, rolloutpolicies/status, fleetrollouts/status]
    verbs: [update, patch]
  - apiGroups: [revroll.dev]
    resources: [rolloutapprovals]
    verbs: [get, list, watch]
  - apiGroups: [revroll.dev]
    resources: [promotionplans]
    # To change an object's owner, some API servers ask for the right to delete it.
    verbs: [get, create, patch, delete]
  - apiGroups: [revroll.dev]
    resources: [fleetmemberships]
    verbs: [get, create]
  - apiGroups: [revroll.dev]
    resources: [claimbackups]
    verbs: [get, list, create, update, delete]
  - apiGroups: [revroll.dev]
    resources: [claimnotices]
    verbs: [get, list, create, update]
  {{- include "revroll.readCrossplane" . | nindent 2 }}
  - apiGroups: ["", events.k8s.io]
    resources: [events]
    verbs: [create, patch]
  - apiGroups: [batch]
    resources: [jobs]
    verbs: [get, list, watch, create, delete]
  # A probe answers in its Pod's termination message.
  - apiGroups: [""]
    resources: [pods]
    verbs: [list]
  {{- with $rbac.dryRunGroups }}
  - apiGroups: {{ toJson . }}
    resources: ["*"]
    verbs: [get, create, patch]
  {{- end }}
  {{- with $rbac.scratchGroups }}
  - apiGroups: {{ toJson . }}
    resources: ["*"]
    verbs: [get, list, watch, create, delete]
  {{- end }}
  {{- if $rbac.refreshProviders }}
  - apiGroups: [helm.crossplane.io, helm.m.crossplane.io]
    resources: [releases]
    verbs: [patch]
  - apiGroups: [kubernetes.crossplane.io, kubernetes.m.crossplane.io]
    resources: [objects]
    verbs: [patch]
  {{- end }}
  {{- range $rbac.composedResources }}
  - apiGroups: {{ toJson .apiGroups }}
    resources: {{ toJson .resources }}
    verbs: [get, list, watch]
  {{- end }}
  {{- range $rbac.movedResources }}
  - apiGroups: {{ toJson .apiGroups }}
    resources: {{ toJson .resources }}
    verbs: [get, patch]
  {{- end }}
  {{- with $rbac.extraRules }}
  {{- toYaml . | nindent 2 }}
  {{- end }}
---
{{ include "revroll.binding" (dict "root" . "name" "revroll-controller") }}
---
{{ include "revroll.role" (dict "root" . "name" "revroll-leases") }}
rules:
  - apiGroups: [coordination.k8s.io]
    resources: [leases]
    verbs: [get, list, watch, create, update, patch, delete]
---
{{ include "revroll.binding" (dict "root" . "name" "revroll-leases" "namespace" .Release.Namespace) }}
---
{{ include "revroll.role" (dict "root" . "name" "revroll-secret-by-name") }}
rules:
  - {apiGroups: [""], resources: [secrets], verbs: [get]}
{{- $named := concat $rbac.secretNamespaces (list .Values.crossplane.namespace) | uniq }}
{{- range empty $rbac.secretNamespaces | ternary (list "") $named }}
---
{{ include "revroll.binding" (dict "root" $ "name" "revroll-secret-by-name" "namespace" .) }}
{{- end }}
---
{{ include "revroll.role" (dict "root" . "name" "revroll-fleet-members") }}
rules:
  - {apiGroups: [""], resources: [secrets], verbs: [get, list]}
  - {apiGroups: [cluster.x-k8s.io], resources: [clusters], verbs: [list]}
{{- range prepend $rbac.fleetNamespaces .Release.Namespace | uniq }}
---
{{ include "revroll.binding" (dict "root" $ "name" "revroll-fleet-members" "namespace" .) }}
{{- end }}
