# Takes a CloudNativePG backup of each claim before a major version, and keeps it for two weeks.
#
# Written for a composite resource that composes a Cluster of its own name with volume snapshots configured. The Cluster
# needs spec.backup.volumeSnapshot.snapshotOwnerReference: backup, or the VolumeSnapshots outlive the Backup.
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
        allow: [{kind: Cluster, path: spec.imageName, action: Update}]
    - name: backup
      when: Before
      backup:
        keep: 14d
        steps:
          - name: backup
            object:
              apiVersion: postgresql.cnpg.io/v1
              kind: Backup
              metadata: {name: "{{ scratch }}"}
              spec:
                cluster: {name: "{{ claim.metadata.name }}"}
                method: volumeSnapshot
                online: true # whatever the Cluster says, since an offline backup stops the instance that it reads
            waitFor: {when: object.status.phase == "completed"}
            failWhen: object.status.phase == "failed"
        restore: |
          Create a Cluster in {{ claim.metadata.namespace }} with the old image and
          spec.bootstrap.recovery.backup.name: {{ steps.backup.metadata.name }}
          Then point the application at it.
