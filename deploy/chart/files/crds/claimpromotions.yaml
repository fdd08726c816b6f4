---
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
  name: claimpromotions.revroll.dev
spec:
  group: revroll.dev
  names:
    categories:
    - revroll
    kind: ClaimPromotion
    plural: claimpromotions
    shortNames:
    - cpr
    singular: claimpromotion
  scope: Cluster
  versions:
  - additionalPrinterColumns:
    - jsonPath: .spec.rollout.name
      name: Rollout
      type: string
    - jsonPath: .spec.cohort
      name: Cohort
      type: string
    - jsonPath: .spec.claim.namespace
      name: Namespace
      type: string
    - jsonPath: .spec.claim.name
      name: Claim
      type: string
    - jsonPath: .status.phase
      name: Phase
      type: string
    - jsonPath: .status.reason
      name: Reason
      type: string
    - jsonPath: .metadata.creationTimestamp
      name: Age
      type: date
    - jsonPath: .status.message
      name: Message
      priority: 1
      type: string
    name: v1alpha1
    schema:
      openAPIV3Schema:
        description: "One claim in one run: its previous revision, its plan, the evidence of its gates, or why it stayed."
        properties:
          spec:
            description: Which claim, in which run. The controller writes it.
            properties:
              attempt:
                description: How often the run has planned the claim anew after holding it.
                format: uint32
                minimum: 0.0
                type: integer
              claim:
                description: A Crossplane claim, or a composite resource without one.
                properties:
                  apiVersion:
                    type: string
                  kind:
                    type: string
                  name:
                    type: string
                  namespace:
                    nullable: true
                    type: string
                  uid:
                    description: Tells the object from a later one of the same name.
                    type: string
                required:
                - apiVersion
                - kind
                - name
                type: object
              claimGeneration:
                description: >-
                  The claim's generation when it was planned. A later one tells a policy that a
                  holdout was edited.
                format: int64
                type: integer
              cohort:
                default: ""
                description: Empty for a claim that no cohort selects.
                type: string
              composition:
                type: string
              first:
                description: >-
                  The claim failed in an earlier run and is still broken, so it goes before every
                  cohort.
                type: boolean
              lastRun:
                description: |-
                  Set where an earlier run moved the claim to its present revision and verified it. If the claim has broken since,
                  this run may be the fix.
                enum:
                - Completed
                - Stopped
                - null
                nullable: true
                type: string
              lineage:
                description: >-
                  The start of the UID of the claim's composite, then of each of its ancestors.
                  Relatives never move at once.
                items:
                  type: string
                type: array
              needsApproval:
                description: "The claim needs an approval whatever its cohort: a rule says so, or it comes from a cohort that needs one."
                type: boolean
              newborn:
                description: The claim was created on the target, so it has never been seen to work.
                type: boolean
              order:
                default: 0
                description: The claim's place in its cohort; lower goes first.
                format: uint32
                minimum: 0.0
                type: integer
              repair:
                description: The claim failed in an earlier run, so being unhealthy does not hold it back.
                type: boolean
              rollout:
                description: One run, told from a later one of the same name.
                properties:
                  name:
                    type: string
                  uid:
                    type: string
                required:
                - name
                - uid
                type: object
              target:
                description: The revision that the claim moves to.
                properties:
                  digest:
                    description: A hash of what the revision does, equal across clusters and Crossplane versions.
                    type: string
                  name:
                    type: string
                  revision:
                    description: Its number then. A revert renumbers a revision, so this is for people only.
                    format: uint32
                    minimum: 0.0
                    type: integer
                required:
                - digest
                - name
                - revision
                type: object
              targetComposition:
                description: The run's `target.composition`.
                nullable: true
                type: string
              undoes:
                description: "In a rollback: the promotion whose move this one undoes."
                nullable: true
                type: string
            required:
            - claim
            - composition
            - rollout
            - target
            type: object
            x-kubernetes-map-type: atomic
          status:
            description: How far the claim has come, with the evidence.
            nullable: true
            properties:
              beforeEdit:
                description: >-
                  How far it had come when its owner edited it. Cleared once it has passed its
                  gates again.
                enum:
                - Converged
                - PassedGates
                - null
                nullable: true
                type: string
              brokenBefore:
                description: A gate failed before the move too, and the move was taken for the fix.
                type: boolean
              claimVersion:
                description: "While it is moving: the resource version of the claim that may be patched."
                type: string
              conditions:
                description: Ready, and Reconciling or Stalled where one is true, as kstatus defines them.
                items:
                  description: >-
                    Condition contains details for one aspect of the current state of this API
                    Resource.
                  properties:
                    lastTransitionTime:
                      description: >-
                        lastTransitionTime is the last time the condition transitioned from one status
                        to another. This should be when the underlying condition changed.  If that is not
                        known, then using the time when the API field changed is acceptable.
                      format: date-time
                      type: string
                    message:
                      description: >-
                        message is a human readable message indicating details about the transition.
                        This may be an empty string.
                      type: string
                    observedGeneration:
                      description: >-
                        observedGeneration represents the .metadata.generation that the condition was
                        set based upon. For instance, if .metadata.generation is currently 12, but the
                        .status.conditions[x].observedGeneration is 9, the condition is out of date with
                        respect to the current state of the instance.
                      format: int64
                      type: integer
                    reason:
                      description: >-
                        reason contains a programmatic identifier indicating the reason for the
                        condition's last transition. Producers of specific condition types may define expected
                        values and meanings for this field, and whether the values are considered a
                        guaranteed API. The value should be a CamelCase string. This field may not be empty.
                      type: string
                    status:
                      description: status of the condition, one of True, False, Unknown.
                      type: string
                    type:
                      description: type of condition in CamelCase or in foo.example.com/CamelCase.
                      type: string
                  required:
                  - lastTransitionTime
                  - message
                  - reason
                  - status
                  - type
                  type: object
                type: array
              convergedAt:
                format: date-time
                nullable: true
                type: string
              deadline:
                description: When the claim must have converged.
                format: date-time
                nullable: true
                type: string
              editedTo:
                description: "After an owner's edit: a hash of the claim's settings, as in `plan.settings`."
                type: string
              errorSince:
                description: Since when an error has been seen without a break.
                format: date-time
                nullable: true
                type: string
              finishedAt:
                format: date-time
                nullable: true
                type: string
              from:
                description: The revision that the claim was on when it was planned.
                type: string
              gate:
                description: The gate that failed the claim, held it or blocked its plan.
                type: string
              gates:
                description: What each gate ran and saw.
                items:
                  description: What one gate ran and saw for one claim.
                  properties:
                    backup:
                      description: The ClaimBackup that the gate keeps.
                      nullable: true
                      type: string
                    backupAge:
                      description: How old the restored backup was.
                      maxLength: 32
                      nullable: true
                      pattern: ^(0|([0-9]+(\.[0-9]+)?(ms|s|m|h|d))+)$
                      type: string
                    baseline:
                      description: How the probe connected before the move.
                      nullable: true
                      properties:
                        credentials:
                          description: Changes with the credentials. It is a short hash, salted with the Secret's UID.
                          type: string
                        keys:
                          description: The keys of the Secret that the probe used, separated by commas.
                          type: string
                        secret:
                          description: The Secret that the probe found, where neither the gate nor the claim names one.
                          nullable: true
                          type: string
                      type: object
                    before:
                      description: The probe's result from before the move.
                      x-kubernetes-preserve-unknown-fields: true
                    message:
                      description: What ran, and what it saw.
                      type: string
                    name:
                      type: string
                    outcome:
                      description: "Absent until the gate has looked after the move, or with `when: Before` ahead of it."
                      enum:
                      - Passed
                      - Failed
                      - Inconclusive
                      - null
                      nullable: true
                      type: string
                    passingSince:
                      description: Since when every answer has passed, or when the source of a restore was read.
                      format: date-time
                      nullable: true
                      type: string
                    reason:
                      description: One word for why the gate did not pass.
                      type: string
                    restoreTime:
                      description: How long the steps of a restore took.
                      maxLength: 32
                      nullable: true
                      pattern: ^(0|([0-9]+(\.[0-9]+)?(ms|s|m|h|d))+)$
                      type: string
                    source:
                      description: What the source gave just before the backup.
                      x-kubernetes-preserve-unknown-fields: true
                    startedAt:
                      description: When the gate first looked after the move.
                      format: date-time
                      nullable: true
                      type: string
                    took:
                      description: The time from then to the verdict.
                      maxLength: 32
                      nullable: true
                      pattern: ^(0|([0-9]+(\.[0-9]+)?(ms|s|m|h|d))+)$
                      type: string
                    troubleSince:
                      description: Since when the gate has been retrying.
                      format: date-time
                      nullable: true
                      type: string
                  required:
                  - name
                  type: object
                type: array
              heldBy:
                description: The parent or child whose owner's hold or window keeps the claim where it is.
                nullable: true
                properties:
                  apiVersion:
                    type: string
                  kind:
                    type: string
                  name:
                    type: string
                  namespace:
                    nullable: true
                    type: string
                  uid:
                    description: Tells the object from a later one of the same name.
                    type: string
                required:
                - apiVersion
                - kind
                - name
                type: object
              inPlace:
                description: The claim was on the target at its turn, so the run only verifies it.
                type: boolean
              message:
                type: string
              misgiving:
                description: Why its trouble is not laid on the revision.
                nullable: true
                properties:
                  cause:
                    enum:
                    - Paused
                    - Edit
                    - Outage
                    - BrokenBefore
                    - Unconfirmed
                    type: string
                  gate:
                    description: The gate that is in trouble. Empty where the claim's resources are.
                    type: string
                  since:
                    format: date-time
                    type: string
                required:
                - cause
                - since
                type: object
              movedGeneration:
                description: The composite resource's generation when it first showed the target.
                format: int64
                nullable: true
                type: integer
              needsCleanup:
                description: Objects that gates created may still exist.
                type: boolean
              phase:
                default: Planned
                description: Verified, Failed and Held are final.
                enum:
                - Planned
                - Moving
                - Verifying
                - Verified
                - Failed
                - Held
                type: string
              plan:
                description: What the move changes, and whether it can be undone.
                nullable: true
                properties:
                  changes:
                    items:
                      properties:
                        action:
                          enum:
                          - Create
                          - Update
                          - Replace
                          - Delete
                          - Move
                          type: string
                        basis:
                          description: What a verdict on undoing a change rests on, the weakest first.
                          enum:
                          - Nothing
                          - DryRun
                          - Table
                          - Validation
                          - Rule
                          nullable: true
                          type: string
                        evidence:
                          description: How far the provider has confirmed a change.
                          enum:
                          - Observed
                          - Acknowledged
                          - Stored
                          nullable: true
                          type: string
                        expect:
                          description: What will count as the evidence for a change.
                          enum:
                          - Observed
                          - RolledOut
                          - Acknowledged
                          - Settled
                          - Stored
                          - Deferred
                          - Never
                          nullable: true
                          type: string
                        expectNote:
                          description: The same as a sentence. A promotion does not store it.
                          type: string
                        fate:
                          description: What becomes of a resource that is deleted or replaced.
                          enum:
                          - Deleted
                          - Orphaned
                          - Abandoned
                          nullable: true
                          type: string
                        from:
                          x-kubernetes-preserve-unknown-fields: true
                        group:
                          description: The kind's API group.
                          type: string
                        kind:
                          type: string
                        note:
                          description: What the change means, where its values do not say.
                          type: string
                        path:
                          description: The field that an Update changes.
                          type: string
                        providerHad:
                          description: What the provider reported for a field that the spec did not set.
                          x-kubernetes-preserve-unknown-fields: true
                        providerRevision:
                          description: >-
                            A Helm release's revision before the move, where only a higher one shows that
                            it was upgraded.
                          format: int64
                          nullable: true
                          type: integer
                        resource:
                          description: The resource's key in the Composition; under a nested composite, `parent/child`.
                          type: string
                        reversible:
                          type: boolean
                        to:
                          description: >-
                            The new value, or the content of a new resource. A Move has the old key in
                            `from`.
                          x-kubernetes-preserve-unknown-fields: true
                      required:
                      - action
                      - kind
                      - resource
                      - reversible
                      type: object
                    type: array
                  count:
                    description: How many changes there are, including any that `changes` has no room for.
                    format: uint32
                    minimum: 0.0
                    type: integer
                  digest:
                    description: A hash of all the changes. Planning the same move again gives the same digest.
                    type: string
                  fingerprints:
                    additionalProperties:
                      type: string
                    description: >-
                      Short hashes of each resource's fields before the move, by which an unplanned
                      change is noticed.
                    type: object
                  fingerprintsDropped:
                    description: There was no room for `fingerprints`.
                    type: boolean
                  leaving:
                    additionalProperties:
                      items:
                        type: string
                      type: array
                    description: "The objects that must go, as `namespace/name` by `Kind apiVersion`. No names: any of that kind."
                    type: object
                  measures:
                    description: The team's measures, summed over the claim's resources.
                    items:
                      description: >-
                        A measure's sum over one claim's resources. A sum is absent where some resource
                        gives no value.
                      properties:
                        before:
                          description: When the claim was planned.
                          format: double
                          nullable: true
                          type: number
                        name:
                          type: string
                        observed:
                          description: Once the move has converged, with the values that providers report.
                          format: double
                          nullable: true
                          type: number
                        planned:
                          description: On the target, by the plan.
                          format: double
                          nullable: true
                          type: number
                      required:
                      - name
                      type: object
                    type: array
                  method:
                    default: Predicted
                    description: Who said what the changed objects will hold.
                    enum:
                    - Predicted
                    - ServerDryRun
                    type: string
                  moved:
                    description: The entries of `moved` that a rollback reverses.
                    items:
                      description: A key that the target spells differently.
                      properties:
                        from:
                          description: The key in the claim's present revision. One `*` stands for any text.
                          maxLength: 253
                          minLength: 1
                          type: string
                        to:
                          description: The key in the target. Its `*` is the text that the one in `from` matched.
                          maxLength: 253
                          minLength: 1
                          type: string
                      required:
                      - from
                      - to
                      type: object
                    type: array
                  notRestored:
                    description: "After a rollback: what is not as it was before the move."
                    items:
                      description: Something that a rollback did not bring back.
                      properties:
                        message:
                          type: string
                        patch:
                          description: The command that would restore it, where there is one.
                          type: string
                        resource:
                          type: string
                      required:
                      - message
                      - resource
                      type: object
                    type: array
                  openEnded:
                    description: >-
                      Later stages of the pipeline could not be foreseen, so it may create more than
                      `changes` lists.
                    type: boolean
                  rekeys:
                    description: The resources whose keys are rewritten in the claim's slot.
                    items:
                      description: One live resource whose key a move rewrites.
                      properties:
                        from:
                          type: string
                        object:
                          description: >-
                            One Kubernetes object. It prints as `namespace/name`, or `name` where there is
                            no namespace.
                          properties:
                            apiVersion:
                              type: string
                            kind:
                              type: string
                            name:
                              type: string
                            namespace:
                              nullable: true
                              type: string
                            uid:
                              description: Tells the object from a later one of the same name.
                              type: string
                          required:
                          - apiVersion
                          - kind
                          - name
                          type: object
                        to:
                          type: string
                      required:
                      - from
                      - object
                      - to
                      type: object
                    type: array
                  rollback:
                    description: Whether returning to the previous revision undoes the move.
                    properties:
                      backup:
                        description: The ClaimBackup that was taken before the move.
                        nullable: true
                        type: string
                      basis:
                        description: What a verdict on undoing a change rests on, the weakest first.
                        enum:
                        - Nothing
                        - DryRun
                        - Table
                        - Validation
                        - Rule
                        nullable: true
                        type: string
                      because:
                        description: >-
                          The changes that decide a verdict other than Safe, or that keep a Safe one from
                          an automatic rollback.
                        items:
                          type: string
                        type: array
                      verdict:
                        enum:
                        - Safe
                        - Unknown
                        - Unsafe
                        type: string
                    required:
                    - verdict
                    type: object
                  rules:
                    description: The team's rules that warn of the move, or want it approved.
                    items:
                      description: A rule that one of a claim's changes matches.
                      properties:
                        effect:
                          enum:
                          - Deny
                          - Warn
                          - RequireApproval
                          type: string
                        message:
                          description: The rule's message, and the first change that matches.
                          type: string
                        name:
                          type: string
                      required:
                      - effect
                      - message
                      - name
                      type: object
                    type: array
                  settings:
                    description: >-
                      A hash of the claim's settings when it was planned, by which an owner's edit is
                      noticed.
                    type: string
                  settles:
                    description: Some change has no evidence but `settle` passing with no error.
                    type: boolean
                  storedIn:
                    description: |-
                      Where the plan is too large for its promotion: what the names of the PromotionPlans that hold it start with.
                      The other fields here are then only a summary.
                    nullable: true
                    type: string
                  surroundings:
                    description: "A hash of all else that the render rested on: required resources, annotations and nested composite resources."
                    type: string
                required:
                - count
                - digest
                - rollback
                type: object
              previous:
                description: >-
                  The revision that a rollback returns to. After a failed run, the one from
                  before that failure.
                nullable: true
                properties:
                  digest:
                    description: A hash of what the revision does, equal across clusters and Crossplane versions.
                    type: string
                  name:
                    type: string
                  revision:
                    description: Its number then. A revert renumbers a revision, so this is for people only.
                    format: uint32
                    minimum: 0.0
                    type: integer
                required:
                - digest
                - name
                - revision
                type: object
              probed:
                description: >-
                  How many of the cohort's gates are through their look before the move, or else
                  the one after it.
                format: uint32
                minimum: 0.0
                type: integer
              probedOthers:
                description: Probes of other claims may have left Jobs in their namespaces.
                type: boolean
              reason:
                description: For a held claim, its holdout reason. For a failed one, the cause.
                type: string
              retriedAt:
                description: What a gate began before this no longer counts.
                format: date-time
                nullable: true
                type: string
              settlingSince:
                description: Since when nothing but `settle` has been left to wait for.
                format: date-time
                nullable: true
                type: string
              startedAt:
                description: >-
                  When the move began, or the verification of a claim that was on the target
                  already.
                format: date-time
                nullable: true
                type: string
              unhealthyChildren:
                description: >-
                  Children that were unhealthy before the move, and so say nothing about it, by
                  the start of their UID.
                items:
                  type: string
                type: array
              waitingFor:
                description: What the claim waits for, where that is not its own progress.
                nullable: true
                properties:
                  command:
                    description: A kubectl command with which the claim's owner ends the wait.
                    type: string
                  message:
                    type: string
                  overdue:
                    description: The wait has outlasted its deadline, and needs a person.
                    type: boolean
                  reason:
                    enum:
                    - Target
                    - Lock
                    - Planning
                    - Pinning
                    - Approval
                    - Window
                    - Resume
                    - Health
                    - ErrorBudget
                    - Pace
                    - Throttling
                    - CircuitBreaker
                    - Relative
                    - Cleanup
                    - Soak
                    - Cluster
                    - Settling
                    - MaintenanceWindow
                    - Policy
                    - Owner
                    - Outage
                    - Candidate
                    type: string
                  subject:
                    description: The claim, cohort or run that is waited for.
                    type: string
                  until:
                    description: When the wait ends by itself, if that is known.
                    format: date-time
                    nullable: true
                    type: string
                required:
                - message
                - reason
                type: object
              writes:
                description: How often revroll has written to the claim for this move.
                format: uint32
                minimum: 0.0
                type: integer
            type: object
            x-kubernetes-map-type: atomic
        required:
        - spec
        title: ClaimPromotion
        type: object
    served: true
    storage: true
