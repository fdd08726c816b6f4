---
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
  name: rolloutapprovals.revroll.dev
spec:
  group: revroll.dev
  names:
    categories:
    - revroll
    kind: RolloutApproval
    plural: rolloutapprovals
    shortNames:
    - rra
    singular: rolloutapproval
  scope: Cluster
  versions:
  - additionalPrinterColumns:
    - jsonPath: .spec.rollout.name
      name: Rollout
      type: string
    - jsonPath: .spec.cohort
      name: Cohort
      type: string
    - jsonPath: .spec.approver
      name: Approver
      type: string
    - jsonPath: .metadata.creationTimestamp
      name: Age
      type: date
    name: v1alpha1
    schema:
      openAPIV3Schema:
        description: Opens one cohort of one run, for one plan digest.
        properties:
          spec:
            description: What is approved, and by whom. It cannot be edited.
            properties:
              approver:
                description: >-
                  The Kubernetes user who approves. The shipped admission policy requires that
                  this is the requester.
                maxLength: 256
                minLength: 1
                type: string
              cohort:
                description: The cohort, or a FleetRollout's wave.
                maxLength: 63
                minLength: 1
                type: string
              planDigest:
                description: The `planDigest` that the run's status shows for that cohort.
                pattern: ^sha256:[0-9a-f]{64}$
                type: string
              rollout:
                description: The run. Its UID keeps the approval from opening a later run of the same name.
                properties:
                  kind:
                    default: RevisionRollout
                    enum:
                    - RevisionRollout
                    - FleetRollout
                    type: string
                  name:
                    maxLength: 63
                    minLength: 1
                    type: string
                  uid:
                    maxLength: 64
                    minLength: 1
                    type: string
                required:
                - name
                - uid
                type: object
            required:
            - approver
            - cohort
            - planDigest
            - rollout
            type: object
        required:
        - spec
        title: RolloutApproval
        type: object
        x-kubernetes-validations:
        - message: an approval cannot be edited; create another
          rule: self.spec == oldSelf.spec
    served: true
    storage: true
