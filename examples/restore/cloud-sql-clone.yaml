# Clones each canary's Cloud SQL instance, and compares a count of old rows with the source's.
#
# Written for provider-upjet-gcp 2.x and a namespaced composite resource that reports its instance's name,
# database version, tier and edition in its status, and composes a Secret NAME-app with the application's address and
# login. Change those, the region and the query to your own.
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
      backupRestore:
        steps:
          - object:
              apiVersion: sql.gcp.m.upbound.io/v1beta1
              kind: DatabaseInstance
              metadata: {name: "{{ scratch }}"}
              spec:
                forProvider:
                  region: europe-west1
                  databaseVersion: "{{ composite.status.databaseVersion }}"
                  clone:
                    sourceInstanceName: "{{ composite.status.instanceName }}"
                  # Without both the clone cannot be deleted. The first is the provider's own guard. The second is
                  # Cloud SQL's, which a clone inherits from its source.
                  deletionProtection: false
                  settings:
                    deletionProtectionEnabled: false
                    tier: "{{ composite.status.tier }}"
                    edition: "{{ composite.status.edition }}"
                writeConnectionSecretToRef: {name: "{{ scratch }}"}
        verify:
          # The clone's Secret has its address and its CA. The users come with the data.
          secret: "{{ scratch }}"
          keys: {host: privateIP}
          # The source's instance writes a Secret too, which lacks the application's login.
          sourceSecret: "{{ claim.metadata.name }}-app"
          sourceKeys: {}
          sourceLogin: true
          postgres: {query: "select count(*) from orders where created < current_date"}
          expect: restored == source
