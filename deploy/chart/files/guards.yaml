---
# Refuses an edit that would publish a revision while claims would jump to it. An apply that changes nothing passes.
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicy
metadata:
  name: revroll-publish-deny
  labels: {app.kubernetes.io/name: revroll}
spec:
  failurePolicy: Fail
  paramKind: {apiVersion: revroll.dev/v1alpha1, kind: RolloutPolicy}
  matchConstraints:
    resourceRules:
      - {apiGroups: [apiextensions.crossplane.io], apiVersions: ["*"], operations: [UPDATE], resources: [compositions]}
  matchConditions:
    - name: guarded
      expression: params.metadata.name == object.metadata.name && params.spec.guard == 'Deny'
    - name: publishes
      expression: >-
        object.spec != oldObject.spec || object.metadata.?labels != oldObject.metadata.?labels
        || object.metadata.?annotations != oldObject.metadata.?annotations
  validations:
    - expression: has(params.status)
      message: >-
        revroll has not counted this Composition's claims yet. Try again in a moment; if its controller is down, set
        guard to None in the RolloutPolicy to publish anyway
    - expression: params.?status.unpinned.orValue(0) == 0
      messageExpression: >-
        string(params.status.unpinned) + ' of its claims would jump to the new revision with no gate. ' +
        '`revroll inventory ' + object.metadata.name + '` names them, and `revroll pin ' + object.metadata.name +
        '` holds them where they are'
    - expression: "!request.dryRun || !object.metadata.?annotations['revroll.dev/probe'].hasValue()"
      message: this dry run asked whether the guard is in force, and it is
---
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicyBinding
metadata:
  name: revroll-publish-deny
  labels: {app.kubernetes.io/name: revroll}
spec:
  policyName: revroll-publish-deny
  validationActions: [Deny]
  paramRef: {selector: {}, parameterNotFoundAction: Allow}
---
# The same for `guard: Warn`. A policy cannot see its binding's action, so it takes a second one.
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicy
metadata:
  name: revroll-publish-warn
  labels: {app.kubernetes.io/name: revroll}
spec:
  failurePolicy: Ignore
  paramKind: {apiVersion: revroll.dev/v1alpha1, kind: RolloutPolicy}
  matchConstraints:
    resourceRules:
      - {apiGroups: [apiextensions.crossplane.io], apiVersions: ["*"], operations: [UPDATE], resources: [compositions]}
  matchConditions:
    - name: guarded
      expression: params.metadata.name == object.metadata.name && params.spec.guard == 'Warn'
    - name: publishes
      expression: >-
        object.spec != oldObject.spec || object.metadata.?labels != oldObject.metadata.?labels
        || object.metadata.?annotations != oldObject.metadata.?annotations
  validations:
    - expression: params.?status.unpinned.orValue(0) == 0
      messageExpression: >-
        string(params.status.unpinned) + ' of its claims would jump to the new revision with no gate. ' +
        '`revroll inventory ' + object.metadata.name + '` names them'
---
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicyBinding
metadata:
  name: revroll-publish-warn
  labels: {app.kubernetes.io/name: revroll}
spec:
  policyName: revroll-publish-warn
  validationActions: [Warn]
  paramRef: {selector: {}, parameterNotFoundAction: Allow}
---
# Crossplane stores the revision that it chose on a composite before it composes. Refusing that write keeps new and
# Automatic composites off an unproven revision; they wait, with Synced=False, until they are pinned.
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicy
metadata:
  name: revroll-proven-only
  labels: {app.kubernetes.io/name: revroll}
spec:
  # Composites can be of any kind, and a fault here must not stop writes to all of them.
  failurePolicy: Ignore
  paramKind: {apiVersion: revroll.dev/v1alpha1, kind: RolloutPolicy}
  matchConstraints:
    resourceRules:
      - {apiGroups: ["*"], apiVersions: ["*"], operations: [UPDATE], resources: ["*"]}
    excludeResourceRules:
      - apiGroups: ["", apps, autoscaling, batch, policy, apiextensions.k8s.io, coordination.k8s.io, discovery.k8s.io,
          events.k8s.io, networking.k8s.io, rbac.authorization.k8s.io, storage.k8s.io, apiextensions.crossplane.io,
          pkg.crossplane.io, revroll.dev]
        apiVersions: ["*"]
        operations: [UPDATE]
        resources: ["*"]
  matchConditions:
    # A namespaced object with these fields directly under spec is a claim, whose ref only echoes its composite's.
    - name: composite-under-policy
      expression: >-
        (has(object.metadata.namespace) || object.?spec.crossplane.hasValue() ? object.?spec.crossplane : object.?spec)
        .?compositionRef.name.orValue('') == params.metadata.name
        && params.spec.pin && params.?status.proven.hasValue()
  variables:
    - {name: now, expression: "object.spec.?crossplane.orValue(object.spec)"}
    - {name: was, expression: "oldObject.?spec.crossplane.orValue(oldObject.?spec.orValue({}))"}
    - {name: to, expression: "variables.now.?compositionRevisionRef.name.orValue('')"}
    - {name: from, expression: "variables.was.?compositionRevisionRef.name.orValue('')"}
    # Under Manual, Crossplane chooses only a first revision, and names no field manager when it does.
    - name: deliberate
      expression: >-
        variables.now.?compositionUpdatePolicy.orValue('') == 'Manual'
        && (variables.from != '' || request.?options.fieldManager.orValue('') != '')
  validations:
    - expression: >-
        variables.to == '' || variables.to == variables.from || variables.to == params.status.proven
        || variables.deliberate
      messageExpression: >-
        'no rollout has proven ' + variables.to + ' yet, so this resource waits to be pinned. If its manifest ' +
        'says compositionUpdatePolicy: Automatic, remove that line'
---
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicyBinding
metadata:
  name: revroll-proven-only
  labels: {app.kubernetes.io/name: revroll}
spec:
  policyName: revroll-proven-only
  validationActions: [Deny]
  paramRef: {selector: {}, parameterNotFoundAction: Allow}
---
# Every revision calls a Function's one active package, so new code reaches pinned claims with no run. Crossplane's own
# upgrade of a Configuration's dependency is such an update too.
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicy
metadata:
  name: revroll-functions-deny
  labels: {app.kubernetes.io/name: revroll}
spec:
  failurePolicy: Fail
  paramKind: {apiVersion: revroll.dev/v1alpha1, kind: RolloutPolicy}
  matchConstraints:
    resourceRules:
      - {apiGroups: [pkg.crossplane.io], apiVersions: ["*"], operations: [UPDATE, DELETE], resources: [functions]}
  matchConditions:
    - name: guarded
      expression: >-
        params.spec.?guardFunctions.orValue('Warn') == 'Deny'
        && (oldObject.metadata.name in params.?status.functions.orValue([]) || !params.?status.functionsKnown.orValue(false))
  variables:
    - name: callers
      expression: >-
        'pinned claims of ' + params.metadata.name + (oldObject.metadata.name in params.?status.functions.orValue([])
        ? ' call this Function' : ', which revroll has not listed in full yet, may call this Function')
    - {name: was, expression: "oldObject.spec.package.split('@sha256:')"}
    - {name: now, expression: "object.spec.package.split('@sha256:')"}
    # Crossplane names a Function's revision after the first twelve digits of its package's digest.
    - name: isSameDigest
      expression: >-
        size(variables.now) == 2 && size(variables.now[1]) == 64
        && (size(variables.was) == 2 ? variables.was[1] == variables.now[1]
        : oldObject.?status.currentIdentifier.orValue('') == oldObject.spec.package
        && oldObject.?status.currentRevision.orValue('').endsWith('-' + variables.now[1].substring(0, 12)))
    - name: beginsToFollowTag
      expression: >-
        size(variables.now) == 1 && object.spec.?packagePullPolicy.orValue('') == 'Always'
        && oldObject.spec.?packagePullPolicy.orValue('') != 'Always'
  validations:
    - expression: >-
        request.operation == 'DELETE' || variables.isSameDigest
        || (object.spec.package == oldObject.spec.package && !variables.beginsToFollowTag)
        || object.metadata.?annotations['revroll.dev/allow-package'].orValue('') == object.spec.package
      messageExpression: >-
        variables.callers + ', and would all run its new code at once. ' +
        '`revroll stamp` installs that beside the old code, for a run to roll out. For an urgent fix, check it with ' +
        '`revroll plan -f FILE --candidate-function ' + object.metadata.name + '=ADDRESS`, and add the annotation ' +
        'revroll.dev/allow-package: ' + object.spec.package
    - expression: >-
        request.operation != 'DELETE' || oldObject.metadata.?annotations['revroll.dev/allow-deletion'].orValue('') == 'true'
      messageExpression: >-
        variables.callers + ', and could no longer be composed. Move them ' +
        'off it; `revroll revisions ' + params.metadata.name + ' -o wide` names them. To delete it anyway, first add ' +
        'the annotation revroll.dev/allow-deletion: "true"'
---
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicyBinding
metadata:
  name: revroll-functions-deny
  labels: {app.kubernetes.io/name: revroll}
spec:
  policyName: revroll-functions-deny
  validationActions: [Deny]
  paramRef: {selector: {}, parameterNotFoundAction: Allow}
---
# The same for `guardFunctions: Warn`.
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicy
metadata:
  name: revroll-functions-warn
  labels: {app.kubernetes.io/name: revroll}
spec:
  failurePolicy: Ignore
  paramKind: {apiVersion: revroll.dev/v1alpha1, kind: RolloutPolicy}
  matchConstraints:
    resourceRules:
      - {apiGroups: [pkg.crossplane.io], apiVersions: ["*"], operations: [UPDATE, DELETE], resources: [functions]}
  matchConditions:
    - name: guarded
      expression: >-
        params.spec.?guardFunctions.orValue('Warn') == 'Warn'
        && (oldObject.metadata.name in params.?status.functions.orValue([]) || !params.?status.functionsKnown.orValue(false))
  variables:
    - name: callers
      expression: >-
        'pinned claims of ' + params.metadata.name + (oldObject.metadata.name in params.?status.functions.orValue([])
        ? ' call this Function' : ', which revroll has not listed in full yet, may call this Function')
    - {name: was, expression: "oldObject.spec.package.split('@sha256:')"}
    - {name: now, expression: "object.spec.package.split('@sha256:')"}
    # Crossplane names a Function's revision after the first twelve digits of its package's digest.
    - name: isSameDigest
      expression: >-
        size(variables.now) == 2 && size(variables.now[1]) == 64
        && (size(variables.was) == 2 ? variables.was[1] == variables.now[1]
        : oldObject.?status.currentIdentifier.orValue('') == oldObject.spec.package
        && oldObject.?status.currentRevision.orValue('').endsWith('-' + variables.now[1].substring(0, 12)))
    - name: beginsToFollowTag
      expression: >-
        size(variables.now) == 1 && object.spec.?packagePullPolicy.orValue('') == 'Always'
        && oldObject.spec.?packagePullPolicy.orValue('') != 'Always'
  validations:
    - expression: >-
        request.operation == 'DELETE' || variables.isSameDigest
        || (object.spec.package == oldObject.spec.package && !variables.beginsToFollowTag)
        || object.metadata.?annotations['revroll.dev/allow-package'].orValue('') == object.spec.package
      messageExpression: >-
        variables.callers + ', and would all run its new code at once. ' +
        '`revroll stamp` installs that beside the old code, for a run to roll out. For an urgent fix, check it with ' +
        '`revroll plan -f FILE --candidate-function ' + object.metadata.name + '=ADDRESS`, and add the annotation ' +
        'revroll.dev/allow-package: ' + object.spec.package
    - expression: >-
        request.operation != 'DELETE' || oldObject.metadata.?annotations['revroll.dev/allow-deletion'].orValue('') == 'true'
      messageExpression: >-
        variables.callers + ', and could no longer be composed. Move them ' +
        'off it; `revroll revisions ' + params.metadata.name + ' -o wide` names them. To delete it anyway, first add ' +
        'the annotation revroll.dev/allow-deletion: "true"'
---
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicyBinding
metadata:
  name: revroll-functions-warn
  labels: {app.kubernetes.io/name: revroll}
spec:
  policyName: revroll-functions-warn
  validationActions: [Warn]
  paramRef: {selector: {}, parameterNotFoundAction: Allow}
---
# An approval names whoever created it, cluster administrators included. The CRD keeps it from being edited.
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicy
metadata:
  name: revroll-approver
  labels: {app.kubernetes.io/name: revroll}
spec:
  failurePolicy: Fail
  matchConstraints:
    resourceRules:
      - {apiGroups: [revroll.dev], apiVersions: ["*"], operations: [CREATE], resources: [rolloutapprovals]}
  validations:
    - expression: object.spec.approver == request.userInfo.username
      messageExpression: "'spec.approver must be the requester, who is ' + request.userInfo.username"
---
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicyBinding
metadata:
  name: revroll-approver
  labels: {app.kubernetes.io/name: revroll}
spec:
  policyName: revroll-approver
  validationActions: [Deny]
---
# Crossplane deletes a resource whose key its revision lacks. So while a run with `moved` exists, a claim crosses between
# the old keys and the new only with the word that its keys fit.
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicy
metadata:
  name: revroll-moved-keys
  labels: {app.kubernetes.io/name: revroll}
spec:
  # Claims can be of any kind, and a fault here must not stop writes to all of them.
  failurePolicy: Ignore
  paramKind: {apiVersion: revroll.dev/v1alpha1, kind: RevisionRollout}
  matchConstraints:
    resourceRules:
      - {apiGroups: ["*"], apiVersions: ["*"], operations: [UPDATE], resources: ["*"]}
    excludeResourceRules:
      - apiGroups: ["", apps, autoscaling, batch, policy, apiextensions.k8s.io, coordination.k8s.io, discovery.k8s.io,
          events.k8s.io, networking.k8s.io, rbac.authorization.k8s.io, storage.k8s.io, apiextensions.crossplane.io,
          pkg.crossplane.io, revroll.dev]
        apiVersions: ["*"]
        operations: [UPDATE]
        resources: ["*"]
  matchConditions:
    - name: has-a-revision
      expression: >-
        params.?status.target.hasValue()
        && (oldObject.?spec.crossplane.compositionRevisionRef.hasValue() || oldObject.?spec.compositionRevisionRef.hasValue())
  variables:
    - {name: now, expression: "object.spec.?crossplane.orValue(object.spec)"}
    - {name: from, expression: "oldObject.spec.?crossplane.orValue(oldObject.spec).compositionRevisionRef.name"}
    - {name: to, expression: "variables.now.?compositionRevisionRef.name.orValue('')"}
    - {name: old, expression: "params.status.?oldKeys.orValue([])"}
    # Until the claims are planned, any revision may have the old keys.
    - name: forward
      expression: >-
        variables.to != '' && (params.status.phase == 'Pending'
        ? variables.to == params.status.target.name : variables.from in variables.old && !(variables.to in variables.old))
    # A new claim's composite starts on the newest revision, and must be able to follow its claim from there.
    - name: back
      expression: variables.from == params.status.target.name && variables.to in variables.old && !has(variables.now.claimRef)
  validations:
    - expression: >-
        variables.to == variables.from || !(variables.forward || variables.back)
        || object.metadata.?annotations['revroll.dev/keys-fit'].orValue('') == variables.to
      messageExpression: >-
        'the run ' + params.metadata.name + ' renames keys, so going from ' + variables.from + ' to ' + variables.to +
        ' may delete resources and their data. Let a run or `revroll rollback` move it. If its keys do fit, add the ' +
        'annotation revroll.dev/keys-fit: ' + variables.to
---
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicyBinding
metadata:
  name: revroll-moved-keys
  labels: {app.kubernetes.io/name: revroll}
spec:
  policyName: revroll-moved-keys
  validationActions: [Deny]
  paramRef:
    selector: {matchLabels: {revroll.dev/moves-keys: "true"}}
    parameterNotFoundAction: Allow
---
# The controller acts on the journal of a composite that is paused for its keys, so only it may write one.
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicy
metadata:
  name: revroll-rekeying
  labels: {app.kubernetes.io/name: revroll}
spec:
  failurePolicy: Ignore
  matchConstraints:
    resourceRules:
      - {apiGroups: ["*"], apiVersions: ["*"], operations: [CREATE, UPDATE], resources: ["*"]}
    excludeResourceRules:
      - apiGroups: ["", apps, autoscaling, batch, policy, apiextensions.k8s.io, coordination.k8s.io, discovery.k8s.io,
          events.k8s.io, networking.k8s.io, rbac.authorization.k8s.io, storage.k8s.io, apiextensions.crossplane.io,
          pkg.crossplane.io, revroll.dev]
        apiVersions: ["*"]
        operations: [CREATE, UPDATE]
        resources: ["*"]
  matchConditions:
    - name: has-a-journal
      expression: "'revroll.dev/rekeying' in object.metadata.?annotations.orValue({})"
  variables:
    - name: isUnchanged
      expression: >-
        oldObject != null
        && oldObject.metadata.?annotations[?'revroll.dev/rekeying'] == object.metadata.annotations[?'revroll.dev/rekeying']
  validations:
    - expression: variables.isUnchanged || authorizer.group('revroll.dev').resource('claimpromotions').check('update').allowed()
      message: only revroll may write the annotation revroll.dev/rekeying
    - expression: object.metadata.annotations[?'crossplane.io/paused'].orValue('') == 'true'
      message: >-
        revroll has paused this to rewrite its resources' keys, and resuming it now may delete them. See
        playbooks/composite-left-paused.md
---
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicyBinding
metadata:
  name: revroll-rekeying
  labels: {app.kubernetes.io/name: revroll}
spec:
  policyName: revroll-rekeying
  validationActions: [Deny]
