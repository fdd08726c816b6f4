# A PostgreSQL service: the policy, which you apply once, and one release.
#
# Change the labels, the query, the Prometheus address and the recording rule to your own. To prove restores too, add a
# gate from ../restore.
apiVersion: revroll.dev/v1alpha1
kind: RolloutPolicy
metadata:
  name: postgres # the Composition's name
spec:
  guardFunctions: Deny
  notices: true
  recheck: 1h
  supported: {last: 2}
  template:
    cohorts:
      - {name: canary, selector: {matchLabels: {env: sandbox}}, size: 1, soak: 30m}
      - {name: staging, selector: {matchLabels: {env: staging}}, maxInFlight: 50%, soak: 2h}
      - {name: production, maxInFlight: 10%, approval: Required}
    windows:
      - {kind: Allow, schedule: "0 9 * * MON-THU", duration: 8h, timeZone: Europe/Berlin}
    conflicts:
      - name: custom-network-policy
        when: has(claim.spec.parameters.networkPolicy)
        message: a custom network policy needs its owner's review
    rules:
      - name: no-public-databases
        when: change.path.endsWith("publiclyAccessible") && change.to == true
        effect: Deny
        message: "{{ claim.metadata.name }} would be public"
    gates:
      - name: app-login
        connectivity:
          postgres: {query: select count(*) from orders}
          expect: result >= before
      - name: error-budget
        burnRate:
          address: http://prometheus.monitoring:9090
          objective: 99.9
          errorRatio: slo:errors:ratio_rate{{ window }}{namespace="{{ claim.metadata.namespace }}"}
---
# Commit this with the Composition, which gets the label below. The cohorts and gates are the policy's.
apiVersion: revroll.dev/v1alpha1
kind: RevisionRollout
metadata:
  name: postgres-longer-backups
spec:
  composition: postgres
  target: {matchLabels: {revroll.dev/release: longer-backups}}
  requirePolicy: true
  timeout: 1h
