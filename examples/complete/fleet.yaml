# The release of database.yaml, through many clusters. Apply it to the hub. Each member has the policy of
# database.yaml and the labelled Composition, and the hub has a Secret for it with the label env.
apiVersion: revroll.dev/v1alpha1
kind: FleetRollout
metadata:
  name: postgres-longer-backups
spec:
  template:
    composition: postgres
    target: {matchLabels: {revroll.dev/release: longer-backups}}
    requirePolicy: true
  waves:
    - {name: staging, selector: {matchLabels: {env: staging}}, soak: 4h}
    - {name: production, selector: {matchLabels: {env: production}}, maxInFlight: 2, approval: Required}
  timeout: 7d # for each cluster, whose own cohorts soak and await approvals
