# Takes an RDS snapshot of each claim before a major version, and keeps it for two weeks.
#
# Written for provider-upjet-aws 2.x and a namespaced composite resource that reports its instance's identifier in its
# status. Change that and the region to your own.
apiVersion: revroll.dev/v1alpha1
kind: RevisionRollout
metadata:
  name: postgres-r10
spec:
  composition: postgres
  target: {revision: 10}
  timeout: 2h
  cohorts:
    - {name: canary, size: 1, selector: {matchLabels: {env: sandbox}}}
    - {name: remaining, maxInFlight: 2, approval: Required}
  gates:
    - name: diff
      providerDiff:
        allow: [{kind: Instance, path: spec.forProvider.engineVersion, action: Update}]
    - name: snapshot
      when: Before
      timeout: 90m
      backup:
        keep: 14d
        steps:
          - name: snapshot
            object:
              apiVersion: rds.aws.m.upbound.io/v1beta1
              kind: Snapshot
              metadata: {name: "{{ scratch }}"}
              spec:
                forProvider:
                  region: eu-central-1
                  dbInstanceIdentifier: "{{ composite.status.instanceIdentifier }}"
            waitFor: {when: object.status.atProvider.status == "available"}
            failWhen: object.status.atProvider.status == "failed"
        restore: |
          A snapshot restores into a new instance. Create an Instance with the old engine version and
          spec.forProvider.snapshotIdentifier: {{ steps.snapshot.status.atProvider.id }}
          Then point the application at it.
