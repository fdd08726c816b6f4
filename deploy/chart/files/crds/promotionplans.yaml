---
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
  name: promotionplans.revroll.dev
spec:
  group: revroll.dev
  names:
    kind: PromotionPlan
    plural: promotionplans
    singular: promotionplan
  scope: Cluster
  versions:
  - additionalPrinterColumns:
    - jsonPath: .spec.promotion
      name: Promotion
      type: string
    - jsonPath: .spec.parts
      name: Parts
      type: integer
    - jsonPath: .metadata.creationTimestamp
      name: Age
      type: date
    name: v1alpha1
    schema:
      openAPIV3Schema:
        description: >-
          One part of a claim's plan that is too large for its ClaimPromotion, which owns
          it.
        properties:
          spec:
            description: >-
              A part of the plan that a promotion names in `status.plan.storedIn`. The
              controller writes it.
            properties:
              data:
                description: >-
                  Joined in order, the parts are the plan as JSON, compressed with gzip and
                  encoded in base64.
                type: string
              parts:
                description: How many parts the plan has. Their names end in `-0`, `-1` and so on.
                format: uint32
                minimum: 0.0
                type: integer
              promotion:
                description: The name of the ClaimPromotion.
                type: string
            required:
            - data
            - parts
            - promotion
            type: object
        required:
        - spec
        title: PromotionPlan
        type: object
    served: true
    storage: true
