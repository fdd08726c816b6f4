{{- range .Values.admission.toleratedPrefixes }}
{{- if or (hasPrefix . "crossplane.io/") (hasPrefix "crossplane.io/" .) (hasPrefix . "revroll.dev/") (hasPrefix "revroll.dev/" .) }}
{{- fail (printf "admission.toleratedPrefixes cannot hold %q, which covers keys that steer Crossplane or revroll" .) }}
{{- end }}
{{- end }}
{{- $tolerated := "" }}
{{- with .Values.admission.toleratedPrefixes }}
{{- $tolerated = printf "%s.exists(prefix, k.startsWith(prefix)) || " (toJson .) }}
{{- end }}
{{- if .Values.admission.limitController -}}
# RBAC cannot limit a write to some fields, to labelled objects or to dry runs. This does.
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicy
{{ include "revroll.metadata" (dict "root" . "name" "revroll-controller-writes") }}
spec:
  failurePolicy: Fail
  matchConstraints:
    resourceRules:
      - {apiGroups: ["*"], apiVersions: ["*"], operations: [CREATE, UPDATE, DELETE], resources: ["*/*"]}
    excludeResourceRules:
      - {apiGroups: [revroll.dev, coordination.k8s.io], apiVersions: ["*"], operations: ["*"], resources: ["*/*"]}
      - {apiGroups: ["", events.k8s.io], apiVersions: ["*"], operations: ["*"], resources: [events]}
  matchConditions:
    - name: real-write-by-the-controller
      expression: >-
        request.userInfo.username == 'system:serviceaccount:{{ .Release.Namespace }}:revroll' && !request.dryRun
  variables:
    - name: pin
      expression: "['compositionUpdatePolicy', 'compositionRevisionRef'{{ if .Values.rbac.changeComposition }}, 'compositionRef'{{ end }}]"
    {{- if .Values.rbac.movedResources }}
    # That nothing but annotations changes is checked below, as for a claim.
    - name: rewritesKey
      expression: >-
        object.?spec == oldObject.?spec && [[object, oldObject], [oldObject, object]].all(p,
          'crossplane.io/composition-resource-name' in p[0].metadata.?annotations.orValue({})
          && p[0].metadata.annotations.all(k, k in ['crossplane.io/composition-resource-name', 'revroll.dev/called-off']
            || {{ $tolerated }}p[0].metadata.annotations[?k] == p[1].metadata.?annotations[?k]))
    # A pause comes and goes with its journal.
    - name: pausesForKeys
      expression: >-
        'revroll.dev/rekeying' in object.metadata.?annotations.orValue({})
        ? object.metadata.annotations[?'crossplane.io/paused'].orValue('') == 'true'
        : 'revroll.dev/rekeying' in oldObject.metadata.?annotations.orValue({})
    {{- end }}
    - name: createsJob
      expression: request.operation == 'CREATE' && request.resource.group == 'batch'
    {{- if .Values.rbac.refreshProviders }}
    # That nothing but annotations changes is checked below, as for a claim.
    - name: asksToLookAgain
      expression: >-
        request.resource.group.matches('^(helm|kubernetes)(\\.m)?\\.crossplane\\.io$')
        && object.?spec == oldObject.?spec
        && [[object, oldObject], [oldObject, object]].all(p, p[0].metadata.?annotations.orValue({}).all(k,
          k == 'revroll.dev/look-again' || {{ $tolerated }}p[0].metadata.annotations[?k] == p[1].metadata.?annotations[?k]))
    {{- end }}
  validations:
    - message: revroll may create and delete only objects labelled revroll.dev/scratch
      reason: Forbidden
      expression: >-
        request.operation == 'UPDATE'
        || 'revroll.dev/scratch' in (request.operation == 'CREATE' ? object : oldObject).metadata.?labels.orValue({})
    - message: revroll may change only claims and composites; on anything else it may only ask for a dry run
      reason: Forbidden
      expression: >-
        request.operation != 'UPDATE' || object.?spec.orValue({}).exists(k,
          k in variables.pin || k in ['compositionRef', 'resourceRef', 'crossplane'])
        {{- if .Values.rbac.refreshProviders }} || variables.asksToLookAgain{{ end }}
        {{- if .Values.rbac.movedResources }} || variables.rewritesKey{{ end }}
    - message: >-
        revroll may change only the update policy, the revision ref and its own annotations; rbac.movedResources and
        rbac.changeComposition in its chart grant more. If a mutating webhook adds a label or annotation, list its
        prefix in admission.toleratedPrefixes
      reason: Forbidden
      # Comparing in both directions catches added and removed fields alike.
      expression: >-
        request.operation != 'UPDATE' || [[object, oldObject], [oldObject, object]].all(p,
          p[0].all(k, k in ['metadata', 'spec'] || p[0][?k] == p[1][?k])
          && p[0].metadata.all(k,
            k in ['annotations', 'labels', 'managedFields', 'generation'] || p[0].metadata[?k] == p[1].metadata[?k])
          && p[0].metadata.?labels.orValue({}).all(k, {{ $tolerated }}p[0].metadata.labels[?k] == p[1].metadata.?labels[?k])
          && p[0].metadata.?annotations.orValue({}).all(k,
            k.startsWith('revroll.dev/') || {{ $tolerated }}p[0].metadata.annotations[?k] == p[1].metadata.?annotations[?k]
            {{- if .Values.rbac.movedResources }}
            || (k == 'crossplane.io/composition-resource-name' && variables.rewritesKey)
            || (k == 'crossplane.io/paused' && variables.pausesForKeys)
            {{- end }})
          && p[0].?spec.orValue({}).all(k, k in variables.pin || k == 'crossplane' || p[0].spec[?k] == p[1].?spec[?k])
          && p[0].?spec.crossplane.orValue({}).all(k,
            k in variables.pin || p[0].spec.crossplane[?k] == p[1].?spec.crossplane[?k]))
    - message: revroll may not change what an owner says in the hold, hold-until, accept and window annotations
      reason: Forbidden
      expression: >-
        request.operation != 'UPDATE' || ['hold', 'hold-until', 'accept', 'window'].all(k,
          object.metadata.?annotations[?('revroll.dev/' + k)] == oldObject.metadata.?annotations[?('revroll.dev/' + k)])
    - message: revroll may not take over a pause that is someone else's
      reason: Forbidden
      expression: >-
        request.operation != 'UPDATE' || !('revroll.dev/rekeying' in object.metadata.?annotations.orValue({}))
        || 'revroll.dev/rekeying' in oldObject.metadata.?annotations.orValue({})
        || !('crossplane.io/paused' in oldObject.metadata.?annotations.orValue({}))
    - message: revroll's Jobs get no token, no privilege and nothing of the node
      reason: Forbidden
      expression: >-
        !variables.createsJob || [object.spec.template.spec].all(pod,
          !pod.?automountServiceAccountToken.orValue(true)
          && ['hostNetwork', 'hostPID', 'hostIPC'].all(k, !pod[?k].orValue(false))
          && pod.?volumes.orValue([]).all(volume, has(volume.secret) || has(volume.emptyDir))
          && (pod.containers + pod.?initContainers.orValue([])).all(container,
            !container.?securityContext.allowPrivilegeEscalation.orValue(true)
            && !container.?securityContext.privileged.orValue(false)
            && container.?securityContext.capabilities.add.orValue([]) == []))
---
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicyBinding
{{ include "revroll.metadata" (dict "root" . "name" "revroll-controller-writes") }}
spec:
  policyName: revroll-controller-writes
  validationActions: [Deny]
{{- end }}
