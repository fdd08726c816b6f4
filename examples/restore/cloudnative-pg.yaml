# Takes a CloudNativePG backup of each canary, recovers a one-instance cluster from it, and looks for the marker row.
#
# Written for a composite resource that composes a Cluster of its own name with volume snapshots configured, and
# that has the sizes of its data and WAL volumes in its parameters. The Cluster needs
# spec.backup.volumeSnapshot.snapshotOwnerReference: backup, or the VolumeSnapshots outlive the scratch Backup.
apiVersion: revroll.dev/v1alpha1
kind: RevisionRollout
metadata:
  name: postgres-r9
spec:
  composition: postgres
  target: {revision: 9}
  cohorts:
    - {name: canary, size: 1, selector: {matchLabels: {env: sandbox}}}
    - {name: remaining, maxInFlight: 25%}
  gates:
    - name: restore
      cohorts: [canary]
      backupRestore:
        steps:
          - name: backup
            object:
              apiVersion: postgresql.cnpg.io/v1
              kind: Backup
              metadata: {name: "{{ scratch }}"}
              spec:
                cluster: {name: "{{ claim.metadata.name }}"}
                method: volumeSnapshot
                target: primary # a standby may not have the marker yet
                online: true # whatever the Cluster says, since an offline backup would stop that primary
            waitFor: {when: object.status.phase == "completed"}
            failWhen: object.status.phase == "failed"
          - object:
              apiVersion: postgresql.cnpg.io/v1
              kind: Cluster
              metadata: {name: "{{ scratch }}"}
              spec:
                instances: 1
                imageName: ghcr.io/cloudnative-pg/postgresql:17 # the source's major version
                storage: {size: "{{ claim.spec.parameters.storage }}"}
                # A source with a WAL volume needs one on the copy. Leave this out if yours has none.
                walStorage: {size: "{{ claim.spec.parameters.walStorage }}"}
                bootstrap:
                  recovery:
                    backup: {name: "{{ steps.backup.metadata.name }}"}
                    database: app
                    owner: app
        verify:
          secret: "{{ scratch }}-app"
          sourceSecret: "{{ claim.metadata.name }}-app"
          postgres: {}
          marker: true
        backupTime: steps.backup.status.stoppedAt
        maxBackupAge: 1h
