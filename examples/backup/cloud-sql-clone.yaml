# Clones each claim's Cloud SQL instance before a major version, and keeps the clone for three days. The provider has no
# kind for an on-demand backup. A clone is an instance, and costs as much as one.
#
# Written for provider-upjet-gcp 2.x and a namespaced composite resource that reports its instance's name, database
# version, tier and edition in its status. Change those and the region to your own.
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
        allow: [{kind: DatabaseInstance, path: spec.forProvider.databaseVersion, action: Update}]
    - name: clone
      when: Before
      backup:
        keep: 3d
        steps:
          - name: clone
            object:
              apiVersion: sql.gcp.m.upbound.io/v1beta1
              kind: DatabaseInstance
              metadata: {name: "{{ scratch }}"}
              spec:
                forProvider:
                  region: europe-west1
                  databaseVersion: "{{ composite.status.databaseVersion }}"
                  clone:
                    sourceInstanceName: "{{ composite.status.instanceName }}"
                  # With either guard on, the clone cannot be deleted when its time is up.
                  deletionProtection: false
                  settings:
                    deletionProtectionEnabled: false
                    tier: "{{ composite.status.tier }}"
                    edition: "{{ composite.status.edition }}"
        restore: |
          The clone is the database as it was, with its users: {{ steps.clone.status.atProvider.connectionName }}
          Before you point the application at it, keep it for good: kubectl delete claimbackup {{ scratch }}
