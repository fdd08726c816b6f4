# Generated from deploy/chart by `UPDATE_DEPLOY=1 cargo test --test e2e kustomize`.
---
apiVersion: networking.k8s.io/v1
kind: NetworkPolicy
metadata:
  name: revroll
  namespace: "revroll-system"
  labels:
    app.kubernetes.io/name: revroll
    app.kubernetes.io/version: 0.1.0
spec:
  podSelector:
    matchLabels:
      app.kubernetes.io/name: revroll
      app.kubernetes.io/component: controller
  policyTypes: [Ingress, Egress]
  ingress:
    - ports: [{port: http}]
  egress:
    - ports:
        - {port: 53, protocol: UDP}
        - {port: 53, protocol: TCP}
        # Where OpenShift's DNS Pods listen.
        - {port: 5353, protocol: UDP}
        - {port: 5353, protocol: TCP}
        - {port: 443, protocol: TCP}
        - {port: 6443, protocol: TCP}
        - {port: 8443, protocol: TCP}
        - {port: 9443, protocol: TCP}
        - {port: 9090, protocol: TCP}
        - {port: 4318, protocol: TCP}
        - {port: 4317, protocol: TCP}
        - {port: 9091, protocol: TCP}
        - {port: 10902, protocol: TCP}
        - {port: 8080, protocol: TCP}
---
apiVersion: policy/v1
kind: PodDisruptionBudget
metadata:
  name: revroll
  namespace: "revroll-system"
  labels:
    app.kubernetes.io/name: revroll
    app.kubernetes.io/version: 0.1.0
spec:
  maxUnavailable: 1
  unhealthyPodEvictionPolicy: AlwaysAllow
  selector:
    matchLabels:
      app.kubernetes.io/name: revroll
      app.kubernetes.io/component: controller
---
apiVersion: v1
kind: ServiceAccount
metadata:
  name: revroll
  namespace: "revroll-system"
  labels:
    app.kubernetes.io/name: revroll
    app.kubernetes.io/version: 0.1.0
---
# Crossplane adds a role for each XRD and provider. `view` reads them all. `ns-edit` is the narrowest that can patch
# a claim; the admission policy takes back the rest of what it grants.
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: revroll-crossplane
  labels:
    app.kubernetes.io/name: revroll
    app.kubernetes.io/version: 0.1.0
aggregationRule:
  clusterRoleSelectors:
    - matchLabels: {rbac.crossplane.io/aggregate-to-view: "true"}
    - matchLabels: {rbac.crossplane.io/aggregate-to-ns-edit: "true"}
    - matchLabels: {rbac.revroll.dev/aggregate-to-controller: "true"}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: revroll-controller
  labels:
    app.kubernetes.io/name: revroll
    app.kubernetes.io/version: 0.1.0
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
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: revroll-leases
  labels:
    app.kubernetes.io/name: revroll
    app.kubernetes.io/version: 0.1.0
rules:
  - apiGroups: [coordination.k8s.io]
    resources: [leases]
    verbs: [get, list, watch, create, update, patch, delete]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: revroll-secret-by-name
  labels:
    app.kubernetes.io/name: revroll
    app.kubernetes.io/version: 0.1.0
rules:
  - {apiGroups: [""], resources: [secrets], verbs: [get]}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: revroll-fleet-members
  labels:
    app.kubernetes.io/name: revroll
    app.kubernetes.io/version: 0.1.0
rules:
  - {apiGroups: [""], resources: [secrets], verbs: [get, list]}
  - {apiGroups: [cluster.x-k8s.io], resources: [clusters], verbs: [list]}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: revroll:aggregate-to-viewer
  labels:
    app.kubernetes.io/name: revroll
    app.kubernetes.io/version: 0.1.0
    rbac.revroll.dev/aggregate-to-viewer: "true"
rules:
  - apiGroups: [revroll.dev]
    resources: ["*"]
    verbs: [get, list, watch]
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
  - apiGroups: [admissionregistration.k8s.io]
    resources: [validatingadmissionpolicies, validatingadmissionpolicybindings]
    verbs: [get, list]
  - apiGroups: [coordination.k8s.io]
    resources: [leases]
    verbs: [get, list]
---
# Whoever may view a namespace may read its notices.
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: revroll:aggregate-to-view
  labels:
    app.kubernetes.io/name: revroll
    app.kubernetes.io/version: 0.1.0
    rbac.authorization.k8s.io/aggregate-to-view: "true"
rules:
  - apiGroups: [revroll.dev]
    resources: [claimnotices]
    verbs: [get, list, watch]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: revroll:aggregate-to-operator
  labels:
    app.kubernetes.io/name: revroll
    app.kubernetes.io/version: 0.1.0
    rbac.revroll.dev/aggregate-to-operator: "true"
rules:
  - apiGroups: [revroll.dev]
    resources: [revisionrollouts, rolloutpolicies, fleetrollouts]
    verbs: [create, update, patch, delete]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: revroll:aggregate-to-approver
  labels:
    app.kubernetes.io/name: revroll
    app.kubernetes.io/version: 0.1.0
    rbac.revroll.dev/aggregate-to-approver: "true"
rules:
  - apiGroups: [revroll.dev]
    resources: [rolloutapprovals]
    verbs: [create]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: revroll-viewer
  labels:
    app.kubernetes.io/name: revroll
    app.kubernetes.io/version: 0.1.0
aggregationRule:
  clusterRoleSelectors:
    - matchLabels: {rbac.crossplane.io/aggregate-to-view: "true"}
    - matchLabels: {rbac.revroll.dev/aggregate-to-viewer: "true"}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: revroll-operator
  labels:
    app.kubernetes.io/name: revroll
    app.kubernetes.io/version: 0.1.0
aggregationRule:
  clusterRoleSelectors:
    - matchLabels: {rbac.crossplane.io/aggregate-to-view: "true"}
    - matchLabels: {rbac.revroll.dev/aggregate-to-viewer: "true"}
    - matchLabels: {rbac.revroll.dev/aggregate-to-operator: "true"}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: revroll-approver
  labels:
    app.kubernetes.io/name: revroll
    app.kubernetes.io/version: 0.1.0
aggregationRule:
  clusterRoleSelectors:
    - matchLabels: {rbac.crossplane.io/aggregate-to-view: "true"}
    - matchLabels: {rbac.revroll.dev/aggregate-to-viewer: "true"}
    - matchLabels: {rbac.revroll.dev/aggregate-to-approver: "true"}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
metadata:
  name: revroll-crossplane
  labels:
    app.kubernetes.io/name: revroll
    app.kubernetes.io/version: 0.1.0
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: ClusterRole, name: revroll-crossplane}
subjects:
  - kind: ServiceAccount
    name: revroll
    namespace: revroll-system
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
metadata:
  name: revroll-controller
  labels:
    app.kubernetes.io/name: revroll
    app.kubernetes.io/version: 0.1.0
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: ClusterRole, name: revroll-controller}
subjects:
  - kind: ServiceAccount
    name: revroll
    namespace: revroll-system
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
metadata:
  name: revroll-secret-by-name
  labels:
    app.kubernetes.io/name: revroll
    app.kubernetes.io/version: 0.1.0
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: ClusterRole, name: revroll-secret-by-name}
subjects:
  - kind: ServiceAccount
    name: revroll
    namespace: revroll-system
---
apiVersion: rbac.authorization.k8s.io/v1
kind: RoleBinding
metadata:
  name: revroll-leases
  namespace: "revroll-system"
  labels:
    app.kubernetes.io/name: revroll
    app.kubernetes.io/version: 0.1.0
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: ClusterRole, name: revroll-leases}
subjects:
  - kind: ServiceAccount
    name: revroll
    namespace: revroll-system
---
apiVersion: rbac.authorization.k8s.io/v1
kind: RoleBinding
metadata:
  name: revroll-fleet-members
  namespace: "revroll-system"
  labels:
    app.kubernetes.io/name: revroll
    app.kubernetes.io/version: 0.1.0
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: ClusterRole, name: revroll-fleet-members}
subjects:
  - kind: ServiceAccount
    name: revroll
    namespace: revroll-system
---
apiVersion: v1
kind: Service
metadata:
  name: revroll
  namespace: "revroll-system"
  labels:
    app.kubernetes.io/name: revroll
    app.kubernetes.io/version: 0.1.0
spec:
  selector:
    app.kubernetes.io/name: revroll
    app.kubernetes.io/component: controller
  ports:
    - {name: http, port: 8080, targetPort: http}
---
apiVersion: apps/v1
kind: Deployment
metadata:
  name: revroll
  namespace: "revroll-system"
  labels:
    app.kubernetes.io/name: revroll
    app.kubernetes.io/version: 0.1.0
spec:
  replicas: 2
  selector:
    matchLabels:
      app.kubernetes.io/name: revroll
      app.kubernetes.io/component: controller
  template:
    metadata:
      labels:
        app.kubernetes.io/component: controller
        app.kubernetes.io/name: revroll
    spec:
      serviceAccountName: revroll
      # Otherwise the Service would add REVROLL_* variables, which the controller could take for settings.
      enableServiceLinks: false
      securityContext:
        runAsGroup: 65532
        runAsNonRoot: true
        runAsUser: 65532
        seccompProfile:
          type: RuntimeDefault
      topologySpreadConstraints:
        - maxSkew: 1
          topologyKey: kubernetes.io/hostname
          whenUnsatisfiable: ScheduleAnyway
          labelSelector:
            matchLabels:
              app.kubernetes.io/name: revroll
              app.kubernetes.io/component: controller
      containers:
        - name: controller
          image: "revroll:0.1.0"
          imagePullPolicy: IfNotPresent
          args:
            - controller
            - --namespace=revroll-system
            - --listen=0.0.0.0:8080
          env:
            - {name: REVROLL_CROSSPLANE_NAMESPACE, value: "crossplane-system"}
            - {name: REVROLL_LOG, value: "info"}
            - {name: REVROLL_LOG_FORMAT, value: "json"}
            - {name: REVROLL_PROBE_IMAGE, value: "revroll:0.1.0"}
          ports:
            - {name: http, containerPort: 8080}
          livenessProbe:
            httpGet: {path: /healthz, port: http}
            timeoutSeconds: 5
          readinessProbe:
            httpGet: {path: /readyz, port: http}
            periodSeconds: 5
            timeoutSeconds: 5
          resources:
            limits:
              memory: 512Mi
            requests:
              cpu: 50m
              memory: 128Mi
          securityContext:
            allowPrivilegeEscalation: false
            readOnlyRootFilesystem: true
            capabilities: {drop: [ALL]}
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
# RBAC cannot limit a write to some fields, to labelled objects or to dry runs. This does.
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicy
metadata:
  name: revroll-controller-writes
  labels:
    app.kubernetes.io/name: revroll
    app.kubernetes.io/version: 0.1.0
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
        request.userInfo.username == 'system:serviceaccount:revroll-system:revroll' && !request.dryRun
  variables:
    - name: pin
      expression: "['compositionUpdatePolicy', 'compositionRevisionRef']"
    - name: createsJob
      expression: request.operation == 'CREATE' && request.resource.group == 'batch'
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
          && p[0].metadata.?labels.orValue({}).all(k, p[0].metadata.labels[?k] == p[1].metadata.?labels[?k])
          && p[0].metadata.?annotations.orValue({}).all(k,
            k.startsWith('revroll.dev/') || p[0].metadata.annotations[?k] == p[1].metadata.?annotations[?k])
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
metadata:
  name: revroll-publish-deny
  labels: {app.kubernetes.io/name: revroll}
spec:
  policyName: revroll-publish-deny
  validationActions: [Deny]
  paramRef: {selector: {}, parameterNotFoundAction: Allow}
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
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicyBinding
metadata:
  name: revroll-approver
  labels: {app.kubernetes.io/name: revroll}
spec:
  policyName: revroll-approver
  validationActions: [Deny]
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
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicyBinding
metadata:
  name: revroll-rekeying
  labels: {app.kubernetes.io/name: revroll}
spec:
  policyName: revroll-rekeying
  validationActions: [Deny]
---
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicyBinding
metadata:
  name: revroll-controller-writes
  labels:
    app.kubernetes.io/name: revroll
    app.kubernetes.io/version: 0.1.0
spec:
  policyName: revroll-controller-writes
  validationActions: [Deny]
