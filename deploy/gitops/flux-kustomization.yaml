# Health checks for a Flux Kustomization that applies runs (Flux 2.5 or later). Copy `healthCheckExprs` into your own.
# A RolloutPolicy needs none: its conditions follow kstatus, which Flux reads by itself.
apiVersion: kustomize.toolkit.fluxcd.io/v1
kind: Kustomization
metadata:
  name: compositions
  namespace: flux-system
spec:
  interval: 1m  # how soon a halt shows
  path: ./compositions
  prune: true
  sourceRef: {kind: GitRepository, name: flux-system}
  wait: true
  timeout: 1m
  healthCheckExprs:
    - apiVersion: revroll.dev/v1alpha1
      kind: RevisionRollout
      # Flux applies no commit while it waits, not even a rollback. So it does not wait for a run to end.
      current: status.phase != 'Pending' || has(status.waitingFor)
      # A run that another took over from no longer fails the Kustomization.
      failed: >-
        !has(status.supersededBy) && (status.phase in ['Halted', 'Aborted']
        || has(status.conditions) && status.conditions.exists(c, c.type == 'Stalled' && c.status == 'True'))
