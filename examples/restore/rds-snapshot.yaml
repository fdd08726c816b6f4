# Takes an RDS snapshot of each canary, restores it into a small instance, and looks for the marker row there.
#
# Written for provider-upjet-aws 2.x and a namespaced composite resource that reports its instance's identifier,
# subnet group and security groups in its status, and whose Instance writes its connection Secret to NAME-instance.
# Change those and the region to your own.
apiVersion: revroll.dev/v1alpha1
kind: RevisionRollout
metadata:
  name: postgres-r9
spec:
  composition: postgres
  target: {revision: 9}
  errorGrace: 5m
  cohorts:
    - {name: canary, size: 1, selector: {matchLabels: {env: sandbox}}}
    - {name: remaining, maxInFlight: 25%}
  gates:
    - name: restore
      cohorts: [canary]
      timeout: 90m
      backupRestore:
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
          - object:
              apiVersion: rds.aws.m.upbound.io/v1beta1
              kind: Instance
              metadata: {name: "{{ scratch }}"}
              spec:
                forProvider:
                  region: eu-central-1
                  identifier: "{{ scratch }}"
                  snapshotIdentifier: "{{ steps.snapshot.status.atProvider.id }}"
                  instanceClass: db.t4g.medium
                  dbSubnetGroupName: "{{ composite.status.subnetGroup }}"
                  vpcSecurityGroupIds: "{{ composite.status.securityGroupIds }}"
                  # Without these the copy cannot be deleted, or leaves a snapshot of its own.
                  skipFinalSnapshot: true
                  deletionProtection: false
                writeConnectionSecretToRef: {name: "{{ scratch }}"}
        verify:
          secret: "{{ scratch }}"
          # Such a composite often has a second Secret, with only the password.
          sourceSecret: "{{ claim.metadata.name }}-instance"
          sourceLogin: true # a snapshot keeps the source's users and passwords
          sslMode: require
          postgres: {}
          marker: true
        maxRestoreTime: 1h
