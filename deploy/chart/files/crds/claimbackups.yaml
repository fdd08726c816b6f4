---
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
  name: claimbackups.revroll.dev
spec:
  group: revroll.dev
  names:
    categories:
    - revroll
    kind: ClaimBackup
    plural: claimbackups
    singular: claimbackup
  scope: Cluster
  versions:
  - additionalPrinterColumns:
    - jsonPath: .spec.claim.namespace
      name: Namespace
      type: string
    - jsonPath: .spec.claim.name
      name: Claim
      type: string
    - jsonPath: .spec.rollout
      name: Rollout
      type: string
    - jsonPath: .spec.usableAt
      name: Usable
      type: date
    - jsonPath: .spec.keep
      name: Keep
      type: string
    name: v1alpha1
    schema:
      openAPIV3Schema:
        description: >-
          What a backup gate keeps for one claim. It outlives its run. If it is deleted
          by hand, its objects stay for good.
        properties:
          spec:
            description: One backup of one claim. The controller writes it before it creates the objects.
            properties:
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
              composition:
                type: string
              gate:
                type: string
              keep:
                description: The least time for which it is kept, from `usableAt` or else from `startedAt`.
                maxLength: 32
                pattern: ^(0|([0-9]+(\.[0-9]+)?(ms|s|m|h|d))+)$
                type: string
              objects:
                description: In the order of the gate's steps.
                items:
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
                type: array
              promotion:
                description: The name of the ClaimPromotion.
                type: string
              restore:
                description: How to restore it.
                type: string
              revision:
                description: The revision that the claim was on.
                type: string
              rollout:
                description: The name of the run.
                type: string
              startedAt:
                format: date-time
                type: string
              usableAt:
                description: When the last step was ready. Absent if it has not been seen to be.
                format: date-time
                nullable: true
                type: string
            required:
            - claim
            - composition
            - gate
            - keep
            - objects
            - promotion
            - revision
            - rollout
            - startedAt
            type: object
        required:
        - spec
        title: ClaimBackup
        type: object
    served: true
    storage: true
