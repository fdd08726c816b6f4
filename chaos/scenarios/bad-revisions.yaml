name: invalid-resource
about: The API server rejects a composed resource
revision: InvalidResource
expect: {phase: Halted, movedAtMost: 1}
---
name: failing-function
about: The pipeline ends with a fatal result
revision: FailingFunction
expect: {phase: Halted, movedAtMost: 0, says: backup vault}
---
name: renamed-key
about: A renamed key would delete every database
quick: true
revision: RenamedKey
expect: {phase: Halted, movedAtMost: 0, gate: provider-state}
---
name: immutable-field
about: The revision changes a region, which a provider would refuse
revision: ImmutableField
expect: {phase: Halted, movedAtMost: 0, gate: provider-state, says: region}
---
name: immutable-field-allowed
about: The run allows that change; the provider refuses it, and the claim stays Ready
revision: ImmutableField
run:
  gates:
    - name: provider-state
      providerDiff:
        allow:
          - {resource: instance, path: spec.forProvider.region, action: Update}
          - {resource: instance, path: spec.forProvider.backupRetentionDays}
          - {resource: network, path: spec.forProvider.cidrs}
expect: {phase: Halted, movedAtMost: 1, says: ImmutableField}
---
name: broken-network
about: A network rule refuses logins, and everything stays Ready
revision: BrokenNetwork
expect: {phase: Halted, movedAtMost: 1, gate: app-login}
---
name: broken-backups
about: Backups restore without their rows
revision: EmptyBackups
expect: {phase: Halted, movedAtMost: 1, gate: restore}
---
name: partial-create
about: Of two new resources, the provider creates one and refuses the other
edits:
  - replace: "resources:\n"
    with: |
      resources:
        archive: {apiVersion: {{ provider }}, kind: Bucket, spec: {forProvider: {versioned: true} } }
        office: {apiVersion: {{ provider }}, kind: NetworkRule, spec: {forProvider: {instance: none, cidrs: [10.0.0.0/99]} } }
expect: {phase: Halted, movedAtMost: 1, says: not a CIDR block}
---
name: circular-dependency
about: Two new resources each need the other to exist first
edits:
  - replace: "resources:\n"
    with: |
      resources:
      {% for own, other in [["east", "west"], ["west", "east"]] %}
        {{ own }}:
          apiVersion: {{ provider }}
          kind: Instance
          spec: {forProvider: {identifier: {{ identifier }}-{{ own }}, restoreFrom: {{ identifier }}-{{ other }} } }
      {% endfor %}
expect: {phase: Halted, movedAtMost: 1, says: InstanceNotFound}
---
name: orphaned-resource
about: A key changes its kind, which would leave the old resource alive and unmanaged
edits:
  - {replace: "kind: NetworkRule", with: "kind: Bucket"}
expect: {phase: Halted, movedAtMost: 0, gate: provider-state}
---
name: admission-denial
about: An admission policy denies the changed resource
objects:
  - apiVersion: admissionregistration.k8s.io/v1
    kind: ValidatingAdmissionPolicy
    metadata: {name: short-retention}
    spec:
      matchConstraints:
        resourceRules: [{apiGroups: [db.lab.example.org], apiVersions: [v1], operations: [CREATE, UPDATE], resources: [instances]}]
      validations:
        - expression: object.spec.forProvider.backupRetentionDays != 21
          message: three weeks of backups are against policy
          reason: Forbidden
  - apiVersion: admissionregistration.k8s.io/v1
    kind: ValidatingAdmissionPolicyBinding
    metadata: {name: short-retention}
    spec: {policyName: short-retention, validationActions: [Deny]}
edits:
  - {replace: "backupRetentionDays: 14", with: "backupRetentionDays: 21"}
expect: {phase: Halted, movedAtMost: 1, says: against policy}
---
name: failure-in-the-soak
about: The revision passes every gate, and locks applications out once load rises
edits:
  - replace: 127.0.0.0/8,
    with: '{% if xr.metadata.annotations.load != "peak" %}127.0.0.0/8,{% endif %}'
run:
  cohorts:
    - {name: canary, selector: {matchLabels: {env: sandbox}}, soak: 45s}
    - {name: rest}
steps:
  - awaitSoak
  - annotate: {load: peak}
expect: {phase: Halted, movedAtMost: 1}
