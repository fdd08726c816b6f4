---
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
  name: fleetmemberships.revroll.dev
spec:
  group: revroll.dev
  names:
    kind: FleetMembership
    plural: fleetmemberships
    singular: fleetmembership
  scope: Cluster
  versions:
  - additionalPrinterColumns:
    - jsonPath: .metadata.ownerReferences[0].name
      name: Fleet
      type: string
    - jsonPath: .metadata.creationTimestamp
      name: Age
      type: date
    name: v1alpha1
    schema:
      openAPIV3Schema:
        description: >-
          The clusters of one FleetRollout, in the order in which they start. It goes
          when the fleet does.
        properties:
          spec:
            description: >-
              The clusters that a FleetRollout found when it started. The controller writes
              it once.
            properties:
              undoes:
                description: "For a rollback: the run that it undoes in each cluster."
                nullable: true
                type: string
              unmatched:
                description: Clusters that were there at the start, and take no part.
                items:
                  description: One cluster, and the Secret that reaches it.
                  properties:
                    name:
                      description: Unique within the fleet.
                      type: string
                    secret:
                      description: Where its credentials are.
                      properties:
                        name:
                          type: string
                        namespace:
                          type: string
                      required:
                      - name
                      - namespace
                      type: object
                  required:
                  - name
                  - secret
                  type: object
                type: array
              waves:
                description: In the order in which they open.
                items:
                  properties:
                    clusters:
                      default: []
                      description: In the order in which they start.
                      items:
                        description: One cluster, and the Secret that reaches it.
                        properties:
                          name:
                            description: Unique within the fleet.
                            type: string
                          secret:
                            description: Where its credentials are.
                            properties:
                              name:
                                type: string
                              namespace:
                                type: string
                            required:
                            - name
                            - namespace
                            type: object
                        required:
                        - name
                        - secret
                        type: object
                      type: array
                    name:
                      description: The wave's name.
                      type: string
                  required:
                  - name
                  type: object
                maxItems: 32
                type: array
            required:
            - waves
            type: object
        required:
        - spec
        title: FleetMembership
        type: object
    served: true
    storage: true
