---
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
  name: claimnotices.revroll.dev
spec:
  group: revroll.dev
  names:
    categories:
    - revroll
    kind: ClaimNotice
    plural: claimnotices
    singular: claimnotice
  scope: Namespaced
  versions:
  - additionalPrinterColumns:
    - jsonPath: .spec.claim.name
      name: Claim
      type: string
    - jsonPath: .spec.revision
      name: Revision
      type: integer
    - jsonPath: .spec.target
      name: Target
      type: integer
    - jsonPath: .spec.state
      name: State
      type: string
    - jsonPath: .spec.reason
      name: Reason
      type: string
    name: v1alpha1
    schema:
      openAPIV3Schema:
        description: >-
          Tells a claim's owner what is coming, roughly when, and how it went. It goes
          with the claim.
        properties:
          spec:
            description: What the latest run means for one claim. Only the controller writes it.
            properties:
              changes:
                default: []
                description: The first changes to the claim's own resources.
                items:
                  type: string
                type: array
              claim:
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
              message:
                description: The same in words, or for a planned move what comes before it.
                type: string
              moreChanges:
                description: How many more there are.
                format: uint32
                minimum: 0.0
                type: integer
              notBefore:
                description: The earliest start that the windows and the soaks of earlier cohorts allow.
                format: date-time
                nullable: true
                type: string
              plan:
                description: Changes with the plan.
                type: string
              reason:
                description: Why it is held, or has failed.
                type: string
              revision:
                description: The number of the revision that the claim is on, or was last sent to.
                format: uint32
                minimum: 0.0
                nullable: true
                type: integer
              rollback:
                description: Whether the move can be undone.
                enum:
                - Safe
                - Unknown
                - Unsafe
                - null
                nullable: true
                type: string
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
              state:
                enum:
                - Planned
                - Moving
                - Verified
                - Failed
                - Held
                type: string
              target:
                description: The number of the revision that the run moves to.
                format: uint32
                minimum: 0.0
                type: integer
              targetName:
                description: Its name, which `revroll accept` takes.
                type: string
              updatedAt:
                format: date-time
                type: string
              writes:
                description: "How often it was written in this run: at most three times."
                format: uint8
                maximum: 255.0
                minimum: 0.0
                type: integer
            required:
            - claim
            - plan
            - rollout
            - state
            - target
            - targetName
            - updatedAt
            - writes
            type: object
        required:
        - spec
        title: ClaimNotice
        type: object
    served: true
    storage: true
