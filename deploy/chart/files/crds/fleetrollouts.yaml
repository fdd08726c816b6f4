---
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
  name: fleetrollouts.revroll.dev
spec:
  group: revroll.dev
  names:
    categories:
    - revroll
    kind: FleetRollout
    plural: fleetrollouts
    shortNames:
    - fr
    singular: fleetrollout
  scope: Cluster
  versions:
  - additionalPrinterColumns:
    - jsonPath: .spec.template.composition
      name: Composition
      type: string
    - jsonPath: .status.phase
      name: Phase
      type: string
    - jsonPath: .status.counts.verified
      name: Verified
      type: integer
    - jsonPath: .status.counts.failed
      name: Failed
      type: integer
    - jsonPath: .status.unreachable
      name: Unreachable
      type: integer
    - jsonPath: .status.counts.total
      name: Clusters
      type: integer
    - jsonPath: .status.waitingFor.reason
      name: Waiting
      type: string
    - jsonPath: .metadata.creationTimestamp
      name: Age
      type: date
    - jsonPath: .status.conditions[?(@.type=="Ready")].message
      name: Message
      priority: 1
      type: string
    name: v1alpha1
    schema:
      openAPIV3Schema:
        description: >-
          The same run over many clusters, in waves. Each cluster's own controller runs
          its part.
        properties:
          spec:
            description: >-
              What to roll out, and to which clusters. Only `suspend` and `abort` can be
              edited; anything else is a new fleet.
            properties:
              abort:
                description: >-
                  End the fleet and abort its runs. Nothing is rolled back, and it cannot be
                  undone.
                type: boolean
              supersedes:
                description: The halted fleet that this one takes over from.
                maxLength: 63
                minLength: 1
                nullable: true
                type: string
              suspend:
                description: >-
                  Start no further cluster, and suspend the running ones, until this is false
                  again.
                type: boolean
              template:
                description: The run that each cluster gets.
                properties:
                  adopt:
                    description: >-
                      Verify claims where they are even if they jumped to the target by themselves,
                      under Automatic.
                    type: boolean
                  allowUnsafe:
                    description: "For a rollback: claims, as `namespace/name`, that go back in every cluster although that is not Safe."
                    items:
                      maxLength: 317
                      type: string
                    maxItems: 1000
                    type: array
                  cohorts:
                    description: |-
                      Groups of claims, opened in order. A claim joins the first that matches and has room.
                      Omitted: the policy's, or else one cohort that moves every claim, one at a time.
                    items:
                      properties:
                        approval:
                          default: None
                          description: "Required: the cohort opens only with a RolloutApproval for its plan."
                          enum:
                          - None
                          - Required
                          type: string
                        maxFailures:
                          default: 0
                          description: How many claims may fail without halting the run.
                          format: uint32
                          minimum: 0.0
                          type: integer
                        maxInFlight:
                          default: 1
                          description: >-
                            How many claims may be moved and undecided at once, as a count or a percentage
                            of the cohort. At most 500.
                          minimum: 1.0
                          nullable: true
                          pattern: ^([1-9][0-9]{0,8}|([1-9][0-9]?|100)%)$
                          x-kubernetes-int-or-string: true
                        maxPerMinute:
                          description: "The most claims that start in any minute. Omitted: no limit."
                          format: uint32
                          minimum: 1.0
                          nullable: true
                          type: integer
                        name:
                          description: Unique within the run.
                          maxLength: 63
                          pattern: ^[a-z0-9]([-a-z0-9]*[a-z0-9])?$
                          type: string
                        namespaceSelector:
                          description: >-
                            Matches the labels of the claim's namespace. It never matches a claim without
                            one.
                          nullable: true
                          properties:
                            matchExpressions:
                              description: Requirements that must all hold.
                              items:
                                properties:
                                  key:
                                    description: The label.
                                    type: string
                                  operator:
                                    description: How the label relates to `values`.
                                    enum:
                                    - In
                                    - NotIn
                                    - Exists
                                    - DoesNotExist
                                    type: string
                                  values:
                                    description: Required for In and NotIn, and not allowed otherwise.
                                    items:
                                      type: string
                                    type: array
                                required:
                                - key
                                - operator
                                type: object
                              maxItems: 32
                              type: array
                            matchLabels:
                              additionalProperties:
                                type: string
                              description: Labels that must all be present with these values.
                              type: object
                          type: object
                        optional:
                          description: Lets the run go on when no claim of this cohort is verified.
                          type: boolean
                        selector:
                          description: Matches the claim's labels.
                          nullable: true
                          properties:
                            matchExpressions:
                              description: Requirements that must all hold.
                              items:
                                properties:
                                  key:
                                    description: The label.
                                    type: string
                                  operator:
                                    description: How the label relates to `values`.
                                    enum:
                                    - In
                                    - NotIn
                                    - Exists
                                    - DoesNotExist
                                    type: string
                                  values:
                                    description: Required for In and NotIn, and not allowed otherwise.
                                    items:
                                      type: string
                                    type: array
                                required:
                                - key
                                - operator
                                type: object
                              maxItems: 32
                              type: array
                            matchLabels:
                              additionalProperties:
                                type: string
                              description: Labels that must all be present with these values.
                              type: object
                          type: object
                        size:
                          description: "How many of the matching claims join, as a count or a percentage. Omitted: all of them."
                          minimum: 1.0
                          nullable: true
                          pattern: ^([1-9][0-9]{0,8}|([1-9][0-9]?|100)%)$
                          x-kubernetes-int-or-string: true
                        soak:
                          default: 0s
                          description: How long each claim is watched and probed after it converges.
                          maxLength: 32
                          pattern: ^(0|([0-9]+(\.[0-9]+)?(ms|s|m|h|d))+)$
                          type: string
                        when:
                          description: A CEL expression over `claim`, `composite`, `rollout`, `target` and `changes`.
                          maxLength: 4096
                          nullable: true
                          type: string
                      required:
                      - name
                      type: object
                    maxItems: 32
                    nullable: true
                    type: array
                    x-kubernetes-list-map-keys:
                    - name
                    x-kubernetes-list-type: map
                  composition:
                    description: The Composition whose claims move.
                    maxLength: 253
                    minLength: 1
                    type: string
                  conflicts:
                    description: "Rules that hold a claim back until its owner accepts the revision. Omitted: the policy's."
                    items:
                      properties:
                        message:
                          description: What to tell the claim's owner. May contain `{{ CEL }}`.
                          maxLength: 1024
                          nullable: true
                          type: string
                        name:
                          description: Unique within the run.
                          maxLength: 63
                          pattern: ^[a-z0-9]([-a-z0-9]*[a-z0-9])?$
                          type: string
                        when:
                          description: A CEL expression. The claim is held when it is true, or cannot be evaluated.
                          maxLength: 4096
                          type: string
                      required:
                      - name
                      - when
                      type: object
                    maxItems: 32
                    nullable: true
                    type: array
                    x-kubernetes-list-map-keys:
                    - name
                    x-kubernetes-list-type: map
                  errorGrace:
                    default: 2m
                    description: How long an error must last before it fails a claim.
                    maxLength: 32
                    pattern: ^(0|([0-9]+(\.[0-9]+)?(ms|s|m|h|d))+)$
                    type: string
                  gates:
                    description: "Checks that each moved claim must pass, in order. Omitted: the policy's."
                    items:
                      description: One check. It sets exactly one of the gate types.
                      properties:
                        advisory:
                          description: Record the verdict without acting on it.
                          type: boolean
                        backup:
                          description: Takes a backup, waits until it is usable, and keeps it.
                          nullable: true
                          properties:
                            keep:
                              description: >-
                                The least time for which they are kept once they are ready. They also stay
                                while the claim is failed or unverified.
                              maxLength: 32
                              pattern: ^(0|([0-9]+(\.[0-9]+)?(ms|s|m|h|d))+)$
                              type: string
                            restore:
                              description: >-
                                How to restore it, for `revroll backups` to show. May contain `{{ CEL }}` over
                                the claim and `steps`.
                              maxLength: 4096
                              nullable: true
                              type: string
                            steps:
                              description: Objects that are created in order, awaited, and kept.
                              items:
                                properties:
                                  failWhen:
                                    description: A CEL expression over `object`. When it is true, the gate fails at once.
                                    maxLength: 4096
                                    nullable: true
                                    type: string
                                  name:
                                    description: Later steps, `verify` and `restore` see the object as `steps.<name>`.
                                    maxLength: 63
                                    nullable: true
                                    pattern: ^[a-zA-Z][a-zA-Z0-9_]*$
                                    type: string
                                  object:
                                    description: >-
                                      The object. Its name must be made from `{{ scratch }}`, and its string values
                                      may contain `{{ CEL }}`.
                                    type: object
                                    x-kubernetes-preserve-unknown-fields: true
                                  waitFor:
                                    description: "Omitted: the Ready condition; Complete for a Job; nothing for a ConfigMap or Secret."
                                    nullable: true
                                    properties:
                                      condition:
                                        description: The type of a condition that must be True.
                                        maxLength: 316
                                        minLength: 1
                                        nullable: true
                                        type: string
                                      when:
                                        description: >-
                                          A CEL expression over `object` that must be true. Until it can be evaluated, it
                                          counts as false.
                                        maxLength: 4096
                                        nullable: true
                                        type: string
                                    type: object
                                    x-kubernetes-validations:
                                    - message: give exactly one of condition, when
                                      rule: "[has(self.condition), has(self.when)].exists_one(given, given)"
                                required:
                                - object
                                type: object
                              maxItems: 8
                              minItems: 1
                              type: array
                          required:
                          - keep
                          - steps
                          type: object
                        backupRestore:
                          description: Restores a backup into scratch objects and reads from the copy.
                          nullable: true
                          properties:
                            backupTime:
                              description: >-
                                A CEL expression over `steps` that gives the time of the restored backup, so
                                that its age is recorded.
                              maxLength: 4096
                              nullable: true
                              type: string
                            maxBackupAge:
                              description: Fails a backup that is older. Needs `backupTime`.
                              maxLength: 32
                              nullable: true
                              pattern: ^(0|([0-9]+(\.[0-9]+)?(ms|s|m|h|d))+)$
                              type: string
                            maxRestoreTime:
                              description: Fails when the steps together take longer.
                              maxLength: 32
                              nullable: true
                              pattern: ^(0|([0-9]+(\.[0-9]+)?(ms|s|m|h|d))+)$
                              type: string
                            steps:
                              description: Objects that are created in order, awaited, and always deleted.
                              items:
                                properties:
                                  failWhen:
                                    description: A CEL expression over `object`. When it is true, the gate fails at once.
                                    maxLength: 4096
                                    nullable: true
                                    type: string
                                  name:
                                    description: Later steps, `verify` and `restore` see the object as `steps.<name>`.
                                    maxLength: 63
                                    nullable: true
                                    pattern: ^[a-zA-Z][a-zA-Z0-9_]*$
                                    type: string
                                  object:
                                    description: >-
                                      The object. Its name must be made from `{{ scratch }}`, and its string values
                                      may contain `{{ CEL }}`.
                                    type: object
                                    x-kubernetes-preserve-unknown-fields: true
                                  waitFor:
                                    description: "Omitted: the Ready condition; Complete for a Job; nothing for a ConfigMap or Secret."
                                    nullable: true
                                    properties:
                                      condition:
                                        description: The type of a condition that must be True.
                                        maxLength: 316
                                        minLength: 1
                                        nullable: true
                                        type: string
                                      when:
                                        description: >-
                                          A CEL expression over `object` that must be true. Until it can be evaluated, it
                                          counts as false.
                                        maxLength: 4096
                                        nullable: true
                                        type: string
                                    type: object
                                    x-kubernetes-validations:
                                    - message: give exactly one of condition, when
                                      rule: "[has(self.condition), has(self.when)].exists_one(given, given)"
                                required:
                                - object
                                type: object
                              maxItems: 8
                              minItems: 1
                              type: array
                            verify:
                              description: Reads from the restored copy.
                              properties:
                                caSecret:
                                  description: >-
                                    A Secret in the controller's namespace whose key `ca.crt` is trusted instead of
                                    the CA in the claim's Secret.
                                  maxLength: 253
                                  minLength: 1
                                  nullable: true
                                  type: string
                                database:
                                  description: Overrides the Secret's database. May contain `{{ CEL }}`.
                                  maxLength: 1024
                                  minLength: 1
                                  nullable: true
                                  type: string
                                expect:
                                  description: "A CEL expression over `restored`, `source` and `before`. Omitted: `restored == source`, unless `marker` is set."
                                  maxLength: 4096
                                  nullable: true
                                  type: string
                                http:
                                  description: Sends a GET request, which must answer 2xx.
                                  nullable: true
                                  properties:
                                    url:
                                      description: >-
                                        A URL, or a path on the Secret's host and port. Path and query may contain `{{
                                        CEL }}`.
                                      maxLength: 2048
                                      minLength: 1
                                      type: string
                                  required:
                                  - url
                                  type: object
                                keys:
                                  description: The Secret's keys, where they are not the usual ones.
                                  properties:
                                    ca:
                                      description: "PEM certificates that the server's must chain to. Omitted: ca.crt, sslrootcert or serverCACertificateCert."
                                      maxLength: 253
                                      minLength: 1
                                      nullable: true
                                      type: string
                                    clientCert:
                                      description: "A PEM certificate to present to the server. Omitted: none."
                                      maxLength: 253
                                      minLength: 1
                                      nullable: true
                                      type: string
                                    clientKey:
                                      description: Its PEM key.
                                      maxLength: 253
                                      minLength: 1
                                      nullable: true
                                      type: string
                                    database:
                                      description: "Omitted: database or dbname."
                                      maxLength: 253
                                      minLength: 1
                                      nullable: true
                                      type: string
                                    host:
                                      description: "Omitted: endpoint, host or address."
                                      maxLength: 253
                                      minLength: 1
                                      nullable: true
                                      type: string
                                    password:
                                      description: "Omitted: password or attribute.password."
                                      maxLength: 253
                                      minLength: 1
                                      nullable: true
                                      type: string
                                    port:
                                      description: "Omitted: port."
                                      maxLength: 253
                                      minLength: 1
                                      nullable: true
                                      type: string
                                    uri:
                                      description: "A connection URI, which supplies whatever the other keys do not. Omitted: uri."
                                      maxLength: 253
                                      minLength: 1
                                      nullable: true
                                      type: string
                                    username:
                                      description: "Omitted: username or user."
                                      maxLength: 253
                                      minLength: 1
                                      nullable: true
                                      type: string
                                  type: object
                                marker:
                                  description: >-
                                    Write a row to the table revroll_marker before the first step, and require it
                                    in the copy.
                                  type: boolean
                                mysql:
                                  description: Logs in to MySQL or MariaDB and runs a read-only query.
                                  nullable: true
                                  properties:
                                    allowOwnerQuery:
                                      description: Run the claim's revroll.dev/query annotation instead, where it has one.
                                      type: boolean
                                    params:
                                      description: Bound as text to $1, $2 (PostgreSQL) or ? (MySQL). May contain `{{ CEL }}`.
                                      items:
                                        maxLength: 1024
                                        type: string
                                      maxItems: 16
                                      type: array
                                    query:
                                      description: "One statement, whose rows are the result. It is never interpolated; use `params`. Omitted: select 1."
                                      maxLength: 4096
                                      minLength: 1
                                      nullable: true
                                      type: string
                                  type: object
                                postgres:
                                  description: Logs in to PostgreSQL and runs a read-only query.
                                  nullable: true
                                  properties:
                                    allowOwnerQuery:
                                      description: Run the claim's revroll.dev/query annotation instead, where it has one.
                                      type: boolean
                                    params:
                                      description: Bound as text to $1, $2 (PostgreSQL) or ? (MySQL). May contain `{{ CEL }}`.
                                      items:
                                        maxLength: 1024
                                        type: string
                                      maxItems: 16
                                      type: array
                                    query:
                                      description: "One statement, whose rows are the result. It is never interpolated; use `params`. Omitted: select 1."
                                      maxLength: 4096
                                      minLength: 1
                                      nullable: true
                                      type: string
                                  type: object
                                redis:
                                  description: Logs in to Redis or Valkey and runs a command.
                                  nullable: true
                                  properties:
                                    command:
                                      description: "A command and its arguments, whose reply is the result. Arguments may contain `{{ CEL }}`. Omitted: PING."
                                      items:
                                        maxLength: 1024
                                        type: string
                                      maxItems: 16
                                      type: array
                                  type: object
                                secret:
                                  description: "The Secret to connect with, in the claim's namespace. May contain `{{ CEL }}`. Omitted: the claim's own."
                                  maxLength: 1024
                                  minLength: 1
                                  nullable: true
                                  type: string
                                sourceKeys:
                                  description: "The keys of the source's Secret. Omitted: as in `keys`."
                                  nullable: true
                                  properties:
                                    ca:
                                      description: "PEM certificates that the server's must chain to. Omitted: ca.crt, sslrootcert or serverCACertificateCert."
                                      maxLength: 253
                                      minLength: 1
                                      nullable: true
                                      type: string
                                    clientCert:
                                      description: "A PEM certificate to present to the server. Omitted: none."
                                      maxLength: 253
                                      minLength: 1
                                      nullable: true
                                      type: string
                                    clientKey:
                                      description: Its PEM key.
                                      maxLength: 253
                                      minLength: 1
                                      nullable: true
                                      type: string
                                    database:
                                      description: "Omitted: database or dbname."
                                      maxLength: 253
                                      minLength: 1
                                      nullable: true
                                      type: string
                                    host:
                                      description: "Omitted: endpoint, host or address."
                                      maxLength: 253
                                      minLength: 1
                                      nullable: true
                                      type: string
                                    password:
                                      description: "Omitted: password or attribute.password."
                                      maxLength: 253
                                      minLength: 1
                                      nullable: true
                                      type: string
                                    port:
                                      description: "Omitted: port."
                                      maxLength: 253
                                      minLength: 1
                                      nullable: true
                                      type: string
                                    uri:
                                      description: "A connection URI, which supplies whatever the other keys do not. Omitted: uri."
                                      maxLength: 253
                                      minLength: 1
                                      nullable: true
                                      type: string
                                    username:
                                      description: "Omitted: username or user."
                                      maxLength: 253
                                      minLength: 1
                                      nullable: true
                                      type: string
                                  type: object
                                sourceLogin:
                                  description: >-
                                    Log in to the copy with the source's user, password and database, which
                                    snapshots and clones keep.
                                  type: boolean
                                sourceSecret:
                                  description: "The Secret of the database that is backed up. May contain `{{ CEL }}`. Omitted: the claim's own."
                                  maxLength: 1024
                                  minLength: 1
                                  nullable: true
                                  type: string
                                sslMode:
                                  description: "Overrides the Secret's sslmode. Without either: verify-ca if the Secret has a CA, else prefer."
                                  enum:
                                  - disable
                                  - prefer
                                  - require
                                  - verify-ca
                                  - verify-full
                                  - null
                                  nullable: true
                                  type: string
                                tcp:
                                  description: Opens a TCP connection.
                                  nullable: true
                                  type: object
                              type: object
                              x-kubernetes-validations:
                              - message: give exactly one of postgres, mysql, redis, tcp, http
                                rule: "[has(self.postgres), has(self.mysql), has(self.redis), has(self.tcp), has(self.http)].exists_one(given, given)"
                          required:
                          - steps
                          - verify
                          type: object
                        burnRate:
                          description: >-
                            Fails a claim whose error budget burns after the move, and keeps a cohort
                            closed while it already burns.
                          nullable: true
                          properties:
                            address:
                              description: The base URL of Prometheus, or of anything with its query API.
                              maxLength: 2048
                              minLength: 1
                              type: string
                            basicAuthSecret:
                              description: A Secret with the keys `username` and `password`.
                              maxLength: 253
                              minLength: 1
                              nullable: true
                              type: string
                            caSecret:
                              description: A Secret whose key `ca.crt` replaces the system's trusted certificates.
                              maxLength: 253
                              minLength: 1
                              nullable: true
                              type: string
                            errorRatio:
                              description: A query for the share of bad events, from 0 to 1, over `{{ window }}`.
                              maxLength: 4096
                              minLength: 1
                              type: string
                            headers:
                              additionalProperties:
                                type: string
                              description: Further headers, such as X-Scope-OrgID. Values may contain `{{ CEL }}`.
                              maxProperties: 16
                              type: object
                            oauthSecret:
                              description: >-
                                A Secret with `tokenUrl`, `clientId`, `clientSecret` and optionally `scope`,
                                for OAuth 2's client credentials.
                              maxLength: 253
                              minLength: 1
                              nullable: true
                              type: string
                            objective:
                              description: >-
                                The percentage of events that should be good, such as 99.9. Above 0 and below
                                100.
                              format: double
                              maximum: 100.0
                              minimum: 0.0
                              type: number
                            tokenSecret:
                              description: A Secret whose key `token` is sent as a bearer token.
                              maxLength: 253
                              minLength: 1
                              nullable: true
                              type: string
                            windows:
                              description: "Omitted: 14.4 times over 1h and 5m, and 6 times over 6h and 30m."
                              items:
                                description: The budget burns when it goes faster than `factor` over both windows.
                                properties:
                                  factor:
                                    description: A multiple of the rate that would use up the budget exactly.
                                    format: double
                                    minimum: 0.0
                                    type: number
                                  long:
                                    description: Shows that the loss matters.
                                    maxLength: 32
                                    pattern: ^(0|([0-9]+(\.[0-9]+)?(ms|s|m|h|d))+)$
                                    type: string
                                  short:
                                    description: Shows that it goes on. A claim is watched for at least the shortest of these.
                                    maxLength: 32
                                    pattern: ^(0|([0-9]+(\.[0-9]+)?(ms|s|m|h|d))+)$
                                    type: string
                                required:
                                - factor
                                - long
                                - short
                                type: object
                              maxItems: 4
                              minItems: 1
                              nullable: true
                              type: array
                          required:
                          - address
                          - errorRatio
                          - objective
                          type: object
                        cohorts:
                          description: "The cohorts that the gate applies to. Omitted: all."
                          items:
                            maxLength: 63
                            type: string
                          maxItems: 32
                          minItems: 1
                          nullable: true
                          type: array
                        connectivity:
                          description: >-
                            Connects with the claim's own Secret before the move, after it and through the
                            soak.
                          nullable: true
                          properties:
                            allowSecretChange:
                              description: >-
                                Pass although the revision renames a key of the Secret or changes the
                                credentials in it.
                              type: boolean
                            caSecret:
                              description: >-
                                A Secret in the controller's namespace whose key `ca.crt` is trusted instead of
                                the CA in the claim's Secret.
                              maxLength: 253
                              minLength: 1
                              nullable: true
                              type: string
                            database:
                              description: Overrides the Secret's database. May contain `{{ CEL }}`.
                              maxLength: 1024
                              minLength: 1
                              nullable: true
                              type: string
                            expect:
                              description: A CEL expression over `result` and `before`, the result from before the move.
                              maxLength: 4096
                              nullable: true
                              type: string
                            http:
                              description: Sends a GET request, which must answer 2xx.
                              nullable: true
                              properties:
                                url:
                                  description: >-
                                    A URL, or a path on the Secret's host and port. Path and query may contain `{{
                                    CEL }}`.
                                  maxLength: 2048
                                  minLength: 1
                                  type: string
                              required:
                              - url
                              type: object
                            keys:
                              description: The Secret's keys, where they are not the usual ones.
                              properties:
                                ca:
                                  description: "PEM certificates that the server's must chain to. Omitted: ca.crt, sslrootcert or serverCACertificateCert."
                                  maxLength: 253
                                  minLength: 1
                                  nullable: true
                                  type: string
                                clientCert:
                                  description: "A PEM certificate to present to the server. Omitted: none."
                                  maxLength: 253
                                  minLength: 1
                                  nullable: true
                                  type: string
                                clientKey:
                                  description: Its PEM key.
                                  maxLength: 253
                                  minLength: 1
                                  nullable: true
                                  type: string
                                database:
                                  description: "Omitted: database or dbname."
                                  maxLength: 253
                                  minLength: 1
                                  nullable: true
                                  type: string
                                host:
                                  description: "Omitted: endpoint, host or address."
                                  maxLength: 253
                                  minLength: 1
                                  nullable: true
                                  type: string
                                password:
                                  description: "Omitted: password or attribute.password."
                                  maxLength: 253
                                  minLength: 1
                                  nullable: true
                                  type: string
                                port:
                                  description: "Omitted: port."
                                  maxLength: 253
                                  minLength: 1
                                  nullable: true
                                  type: string
                                uri:
                                  description: "A connection URI, which supplies whatever the other keys do not. Omitted: uri."
                                  maxLength: 253
                                  minLength: 1
                                  nullable: true
                                  type: string
                                username:
                                  description: "Omitted: username or user."
                                  maxLength: 253
                                  minLength: 1
                                  nullable: true
                                  type: string
                              type: object
                            mysql:
                              description: Logs in to MySQL or MariaDB and runs a read-only query.
                              nullable: true
                              properties:
                                allowOwnerQuery:
                                  description: Run the claim's revroll.dev/query annotation instead, where it has one.
                                  type: boolean
                                params:
                                  description: Bound as text to $1, $2 (PostgreSQL) or ? (MySQL). May contain `{{ CEL }}`.
                                  items:
                                    maxLength: 1024
                                    type: string
                                  maxItems: 16
                                  type: array
                                query:
                                  description: "One statement, whose rows are the result. It is never interpolated; use `params`. Omitted: select 1."
                                  maxLength: 4096
                                  minLength: 1
                                  nullable: true
                                  type: string
                              type: object
                            postgres:
                              description: Logs in to PostgreSQL and runs a read-only query.
                              nullable: true
                              properties:
                                allowOwnerQuery:
                                  description: Run the claim's revroll.dev/query annotation instead, where it has one.
                                  type: boolean
                                params:
                                  description: Bound as text to $1, $2 (PostgreSQL) or ? (MySQL). May contain `{{ CEL }}`.
                                  items:
                                    maxLength: 1024
                                    type: string
                                  maxItems: 16
                                  type: array
                                query:
                                  description: "One statement, whose rows are the result. It is never interpolated; use `params`. Omitted: select 1."
                                  maxLength: 4096
                                  minLength: 1
                                  nullable: true
                                  type: string
                              type: object
                            redis:
                              description: Logs in to Redis or Valkey and runs a command.
                              nullable: true
                              properties:
                                command:
                                  description: "A command and its arguments, whose reply is the result. Arguments may contain `{{ CEL }}`. Omitted: PING."
                                  items:
                                    maxLength: 1024
                                    type: string
                                  maxItems: 16
                                  type: array
                              type: object
                            secret:
                              description: "The Secret to connect with, in the claim's namespace. May contain `{{ CEL }}`. Omitted: the claim's own."
                              maxLength: 1024
                              minLength: 1
                              nullable: true
                              type: string
                            sslMode:
                              description: "Overrides the Secret's sslmode. Without either: verify-ca if the Secret has a CA, else prefer."
                              enum:
                              - disable
                              - prefer
                              - require
                              - verify-ca
                              - verify-full
                              - null
                              nullable: true
                              type: string
                            tcp:
                              description: Opens a TCP connection.
                              nullable: true
                              type: object
                          type: object
                          x-kubernetes-validations:
                          - message: give exactly one of postgres, mysql, redis, tcp, http
                            rule: "[has(self.postgres), has(self.mysql), has(self.redis), has(self.tcp), has(self.http)].exists_one(given, given)"
                        job:
                          description: >-
                            Runs a container in the claim's namespace. Exit 0 passes, 1 fails, and anything
                            else is inconclusive.
                          nullable: true
                          properties:
                            args:
                              description: May contain `{{ CEL }}`.
                              items:
                                maxLength: 8192
                                type: string
                              maxItems: 64
                              type: array
                            command:
                              description: Replaces the image's entrypoint. Never interpolated.
                              items:
                                maxLength: 8192
                                type: string
                              maxItems: 64
                              type: array
                            env:
                              additionalProperties:
                                properties:
                                  connectionKey:
                                    description: A key of the claim's Secret. The Job refers to it, and never holds its value.
                                    maxLength: 253
                                    minLength: 1
                                    nullable: true
                                    type: string
                                  value:
                                    description: May contain `{{ CEL }}`.
                                    maxLength: 4096
                                    nullable: true
                                    type: string
                                type: object
                                x-kubernetes-validations:
                                - message: give exactly one of value, connectionKey
                                  rule: "[has(self.value), has(self.connectionKey)].exists_one(given, given)"
                              description: Environment variables by name.
                              maxProperties: 64
                              type: object
                            image:
                              description: Never interpolated.
                              maxLength: 512
                              minLength: 1
                              type: string
                            memory:
                              description: "The container's memory, such as 1Gi. Omitted: 256Mi."
                              maxLength: 16
                              nullable: true
                              pattern: ^[1-9][0-9]*(Mi|Gi)$
                              type: string
                            runAsUser:
                              description: "Omitted: 65532, or on OpenShift one of the namespace's range. Never root."
                              format: uint32
                              minimum: 1.0
                              nullable: true
                              type: integer
                            secret:
                              description: "The Secret that `connectionKey` reads. May contain `{{ CEL }}`. Omitted: the claim's own."
                              maxLength: 1024
                              minLength: 1
                              nullable: true
                              type: string
                          required:
                          - image
                          type: object
                        name:
                          description: Unique within the run.
                          maxLength: 63
                          pattern: ^[a-z0-9]([-a-z0-9]*[a-z0-9])?$
                          type: string
                        prometheus:
                          description: Repeats a Prometheus query, and judges every answer.
                          nullable: true
                          properties:
                            address:
                              description: The base URL of Prometheus, or of anything with its query API.
                              maxLength: 2048
                              minLength: 1
                              type: string
                            basicAuthSecret:
                              description: A Secret with the keys `username` and `password`.
                              maxLength: 253
                              minLength: 1
                              nullable: true
                              type: string
                            caSecret:
                              description: A Secret whose key `ca.crt` replaces the system's trusted certificates.
                              maxLength: 253
                              minLength: 1
                              nullable: true
                              type: string
                            delay:
                              description: "How long after the move the first query waits, so that it reads no earlier scrape. Omitted: 1m, or none with a window."
                              maxLength: 32
                              nullable: true
                              pattern: ^(0|([0-9]+(\.[0-9]+)?(ms|s|m|h|d))+)$
                              type: string
                            expect:
                              description: A CEL expression over `value`.
                              maxLength: 4096
                              minLength: 1
                              type: string
                            headers:
                              additionalProperties:
                                type: string
                              description: Further headers, such as X-Scope-OrgID. Values may contain `{{ CEL }}`.
                              maxProperties: 16
                              type: object
                            interval:
                              description: "The time between queries. Omitted: a tenth of the window, from 1s to 30s."
                              maxLength: 32
                              nullable: true
                              pattern: ^(0|([0-9]+(\.[0-9]+)?(ms|s|m|h|d))+)$
                              type: string
                            oauthSecret:
                              description: >-
                                A Secret with `tokenUrl`, `clientId`, `clientSecret` and optionally `scope`,
                                for OAuth 2's client credentials.
                              maxLength: 253
                              minLength: 1
                              nullable: true
                              type: string
                            query:
                              description: An instant query that gives one number. May contain `{{ CEL }}`.
                              maxLength: 4096
                              minLength: 1
                              type: string
                            tokenSecret:
                              description: A Secret whose key `token` is sent as a bearer token.
                              maxLength: 253
                              minLength: 1
                              nullable: true
                              type: string
                            window:
                              description: "How long the query is repeated after the move. Omitted: it is asked once."
                              maxLength: 32
                              pattern: ^(0|([0-9]+(\.[0-9]+)?(ms|s|m|h|d))+)$
                              type: string
                          required:
                          - address
                          - expect
                          - query
                          type: object
                        providerDiff:
                          description: >-
                            Compares the target's resources with the live ones before the move, and checks
                            what happened after it.
                          nullable: true
                          properties:
                            allow:
                              description: The changes that are expected. With a list, any other change is unexpected.
                              items:
                                description: Matches the changes that agree with every field given.
                                properties:
                                  action:
                                    description: >-
                                      Deletions, replacements and irreversible changes pass only where their action
                                      is named.
                                    enum:
                                    - Create
                                    - Update
                                    - Replace
                                    - Delete
                                    - Move
                                    - null
                                    nullable: true
                                    type: string
                                  claims:
                                    description: "The claims, as `namespace/name`, that the entry is for. Omitted: all."
                                    items:
                                      type: string
                                    nullable: true
                                    type: array
                                  fate:
                                    description: What becomes of a resource that is deleted or replaced.
                                    enum:
                                    - Deleted
                                    - Orphaned
                                    - Abandoned
                                    nullable: true
                                    type: string
                                  kind:
                                    description: "A kind, with or without its group: `Instance` or `Instance.rds.aws.upbound.io`."
                                    nullable: true
                                    type: string
                                  path:
                                    description: A field, with everything below it. `[*]` stands for any key or index.
                                    nullable: true
                                    type: string
                                  resource:
                                    description: The resource's key in the Composition. `*` stands for any text.
                                    nullable: true
                                    type: string
                                  to:
                                    description: The new value.
                                    x-kubernetes-preserve-unknown-fields: true
                                  unapplied:
                                    description: >-
                                      Also accepts a change that its provider will never apply. Its evidence is then
                                      `Stored`.
                                    type: boolean
                                type: object
                              maxItems: 128
                              nullable: true
                              type: array
                          type: object
                        timeout:
                          description: "How long an inconclusive gate is retried before it fails. Omitted: 1h for backupRestore and backup, 15m for job, else 5m."
                          maxLength: 32
                          nullable: true
                          pattern: ^(0|([0-9]+(\.[0-9]+)?(ms|s|m|h|d))+)$
                          type: string
                        webhook:
                          description: Asks an HTTP service.
                          nullable: true
                          properties:
                            basicAuthSecret:
                              description: A Secret with the keys `username` and `password`.
                              maxLength: 253
                              minLength: 1
                              nullable: true
                              type: string
                            caSecret:
                              description: A Secret whose key `ca.crt` replaces the system's trusted certificates.
                              maxLength: 253
                              minLength: 1
                              nullable: true
                              type: string
                            data:
                              description: Sent as `data`. Its string values may contain `{{ CEL }}`.
                              type: object
                              x-kubernetes-preserve-unknown-fields: true
                            expect:
                              description: "A CEL expression over `response`, the JSON reply. Omitted: any 2xx but 202 passes."
                              maxLength: 4096
                              nullable: true
                              type: string
                            headers:
                              additionalProperties:
                                type: string
                              description: Further headers, such as X-Scope-OrgID. Values may contain `{{ CEL }}`.
                              maxProperties: 16
                              type: object
                            oauthSecret:
                              description: >-
                                A Secret with `tokenUrl`, `clientId`, `clientSecret` and optionally `scope`,
                                for OAuth 2's client credentials.
                              maxLength: 253
                              minLength: 1
                              nullable: true
                              type: string
                            tokenSecret:
                              description: A Secret whose key `token` is sent as a bearer token.
                              maxLength: 253
                              minLength: 1
                              nullable: true
                              type: string
                            url:
                              description: Receives a POST. Path and query may contain `{{ CEL }}`.
                              maxLength: 2048
                              minLength: 1
                              type: string
                          required:
                          - url
                          type: object
                        when:
                          description: "For job, webhook and backup: whether it runs before the move or after it. Omitted: After."
                          enum:
                          - Before
                          - After
                          nullable: true
                          type: string
                      required:
                      - name
                      type: object
                      x-kubernetes-validations:
                      - message: >-
                          give exactly one of providerDiff, connectivity, backupRestore, burnRate,
                          prometheus, job, webhook, backup
                        rule: "[has(self.providerDiff), has(self.connectivity), has(self.backupRestore), has(self.burnRate), has(self.prometheus), has(self.job), has(self.webhook), has(self.backup)].exists_one(given, given)"
                    maxItems: 12
                    nullable: true
                    type: array
                    x-kubernetes-list-map-keys:
                    - name
                    x-kubernetes-list-type: map
                  measures:
                    description: "Sums over all resources before and after the run, for a cost or a quota. Omitted: the policy's."
                    items:
                      properties:
                        kinds:
                          description: >-
                            The resources that count, as `Kind`, or as `Kind.group` in which `*` stands for
                            any text.
                          items:
                            maxLength: 253
                            type: string
                          maxItems: 16
                          minItems: 1
                          type: array
                        max:
                          description: A run that raises the sum over all its claims past this halts.
                          format: double
                          nullable: true
                          type: number
                        maxIncrease:
                          description: The same for the rise of that sum, as a whole number or a percentage.
                          minimum: 0.0
                          nullable: true
                          pattern: ^[0-9]{1,9}%?$
                          x-kubernetes-int-or-string: true
                        name:
                          description: Unique within the run.
                          maxLength: 32
                          pattern: ^[a-z0-9]([-a-z0-9]*[a-z0-9])?$
                          type: string
                        value:
                          description: >-
                            A CEL expression over `resource`, which gives a number or a quantity such as
                            `20Gi`.
                          maxLength: 4096
                          type: string
                      required:
                      - kinds
                      - name
                      - value
                      type: object
                    maxItems: 8
                    nullable: true
                    type: array
                    x-kubernetes-list-map-keys:
                    - name
                    x-kubernetes-list-type: map
                  moved:
                    description: Resources whose key the target renames.
                    items:
                      description: A key that the target spells differently.
                      properties:
                        from:
                          description: The key in the claim's present revision. One `*` stands for any text.
                          maxLength: 253
                          minLength: 1
                          type: string
                        to:
                          description: The key in the target. Its `*` is the text that the one in `from` matched.
                          maxLength: 253
                          minLength: 1
                          type: string
                      required:
                      - from
                      - to
                      type: object
                    maxItems: 64
                    type: array
                  onBlocked:
                    default: Halt
                    description: "What a plan that fails its gate does: Halt the run before anything moves, or Hold that claim alone."
                    enum:
                    - Halt
                    - Hold
                    type: string
                  onDeferred:
                    description: |-
                      What a change does that waits for a maintenance window beyond `timeout`: Block the plan, or Wait, with the
                      deadline starting after the window. Omitted: the policy's, or else Block.
                    enum:
                    - Block
                    - Wait
                    - null
                    nullable: true
                    type: string
                  onFailure:
                    default: Halt
                    description: "What a failed claim does: Halt the run, or also RollBack the claims that can safely go back."
                    enum:
                    - Halt
                    - RollBack
                    type: string
                  overrideWindows:
                    description: >-
                      Why the fleet and its runs ignore all windows. The reason is recorded in an
                      event.
                    maxLength: 256
                    minLength: 1
                    nullable: true
                    type: string
                  probes:
                    description: "Where and how probes run. Omitted: the policy's, or else as Jobs."
                    nullable: true
                    properties:
                      cpu:
                        description: "The container's request and limit, such as 200m. Omitted: 50m to 200m for a probe, 100m to 1 for a `job` gate."
                        maxLength: 16
                        nullable: true
                        pattern: ^[1-9][0-9]*m?$
                        type: string
                      image:
                        description: "An image whose entrypoint is revroll. Omitted: the controller's --probe-image."
                        maxLength: 512
                        minLength: 1
                        nullable: true
                        type: string
                      imagePullSecrets:
                        description: Secrets in the Pod's namespace.
                        items:
                          maxLength: 253
                          minLength: 1
                          type: string
                        maxItems: 8
                        type: array
                      memory:
                        description: "The container's memory, unless a `job` gate has its own. Omitted: 64Mi for a probe, 256Mi for a `job` gate."
                        maxLength: 16
                        nullable: true
                        pattern: ^[1-9][0-9]*(Mi|Gi)$
                        type: string
                      namespace:
                        description: "Where the Secrets and Jobs of cluster-scoped composite resources are. Omitted: where each writes its Secret."
                        maxLength: 63
                        minLength: 1
                        nullable: true
                        type: string
                      nodeSelector:
                        additionalProperties:
                          type: string
                        description: The labels of the nodes that the Pod may run on.
                        maxProperties: 32
                        type: object
                      podAnnotations:
                        additionalProperties:
                          type: string
                        description: Values may contain `{{ CEL }}`.
                        maxProperties: 32
                        type: object
                      podLabels:
                        additionalProperties:
                          type: string
                        description: >-
                          Labels that make NetworkPolicies and meshes treat the Pod like the application.
                          Values may contain `{{ CEL }}`.
                        maxProperties: 32
                        type: object
                      priorityClassName:
                        description: The Pod's PriorityClass.
                        maxLength: 253
                        minLength: 1
                        nullable: true
                        type: string
                      runIn:
                        default: Job
                        description: "Job: in the claim's namespace, where its application is. Controller: in the controller's own process."
                        enum:
                        - Job
                        - Controller
                        type: string
                      serviceAccountName:
                        description: The Pod's identity, for meshes. Its token is never mounted.
                        maxLength: 253
                        minLength: 1
                        nullable: true
                        type: string
                      startDelay:
                        description: >-
                          How long a probe waits in its Pod before it dials, for networks whose policies
                          reach a new Pod late.
                        maxLength: 32
                        pattern: ^(0|([0-9]+(\.[0-9]+)?(ms|s|m|h|d))+)$
                        type: string
                      timeout:
                        description: "How long one probe, webhook call or Prometheus query may take. Omitted: 10s."
                        maxLength: 32
                        nullable: true
                        pattern: ^(0|([0-9]+(\.[0-9]+)?(ms|s|m|h|d))+)$
                        type: string
                      tolerations:
                        description: The taints that the Pod tolerates.
                        items:
                          description: As in a Pod.
                          properties:
                            effect:
                              description: "NoSchedule, PreferNoSchedule or NoExecute. Omitted: any."
                              maxLength: 16
                              nullable: true
                              pattern: ^(NoSchedule|PreferNoSchedule|NoExecute)$
                              type: string
                            key:
                              description: "The taint's key. Omitted: any."
                              maxLength: 317
                              nullable: true
                              type: string
                            operator:
                              description: Equal or Exists.
                              maxLength: 6
                              nullable: true
                              pattern: ^(Equal|Exists)$
                              type: string
                            value:
                              description: The taint's value, for Equal.
                              maxLength: 63
                              nullable: true
                              type: string
                          type: object
                        maxItems: 16
                        type: array
                    type: object
                  requirePolicy:
                    description: In each cluster, wait until the Composition has a RolloutPolicy.
                    type: boolean
                  rules:
                    description: "The team's own rules, tried on each planned change. Omitted: the policy's."
                    items:
                      properties:
                        effect:
                          description: |-
                            What a change that matches does: Deny blocks the claim's plan, Warn says so, and RequireApproval has its cohort
                            wait for an approval.
                          enum:
                          - Deny
                          - Warn
                          - RequireApproval
                          type: string
                        message:
                          description: What to tell the reader. May contain `{{ CEL }}`.
                          maxLength: 1024
                          nullable: true
                          type: string
                        name:
                          description: Unique within the run.
                          maxLength: 63
                          pattern: ^[a-z0-9]([-a-z0-9]*[a-z0-9])?$
                          type: string
                        when:
                          description: |-
                            A CEL expression over `change`, and over what a cohort's `when` can use. One that cannot be evaluated blocks the
                            plan.
                          maxLength: 4096
                          type: string
                      required:
                      - effect
                      - name
                      - when
                      type: object
                    maxItems: 32
                    nullable: true
                    type: array
                    x-kubernetes-list-map-keys:
                    - name
                    x-kubernetes-list-type: map
                  settle:
                    description: |-
                      How long a change that nothing can confirm must go without an error. It does not count against `timeout`.
                      Omitted: the policy's, or else 2m.
                    maxLength: 32
                    nullable: true
                    pattern: ^(0|([0-9]+(\.[0-9]+)?(ms|s|m|h|d))+)$
                    type: string
                  target:
                    description: >-
                      The revision. A number or name is the first cluster's, and `before` names a
                      FleetRollout.
                    properties:
                      before:
                        description: "Makes this run a rollback: each claim that the named run moved goes to the revision that it had before."
                        maxLength: 63
                        minLength: 1
                        nullable: true
                        type: string
                      composition:
                        description: |-
                          Another Composition of the same XRD, which the claims move to and whose revision is meant. A rollback repeats that of
                          the run that it undoes.
                        maxLength: 63
                        minLength: 1
                        nullable: true
                        type: string
                      digest:
                        description: >-
                          The newest revision with this digest. The run waits for one, without taking the
                          lock.
                        nullable: true
                        pattern: ^sha256:[0-9a-f]{64}$
                        type: string
                      matchLabels:
                        additionalProperties:
                          type: string
                        description: >-
                          The newest revision with these labels. The run waits for one, without taking
                          the lock.
                        minProperties: 1
                        nullable: true
                        type: object
                      name:
                        description: The CompositionRevision's name.
                        maxLength: 253
                        minLength: 1
                        nullable: true
                        type: string
                      revision:
                        description: The revision's number when the run starts.
                        minimum: 1.0
                        nullable: true
                        pattern: ^[1-9][0-9]{0,8}$
                        x-kubernetes-int-or-string: true
                    type: object
                    x-kubernetes-validations:
                    - message: give exactly one of revision, name, matchLabels, digest and before
                      rule: "[has(self.revision), has(self.name), has(self.matchLabels), has(self.digest), has(self.before)].exists_one(given, given)"
                  timeout:
                    default: 30m
                    description: How long one claim may take to converge after its move.
                    maxLength: 32
                    pattern: ^(0|([0-9]+(\.[0-9]+)?(ms|s|m|h|d))+)$
                    type: string
                  windows:
                    description: "When claims may start. Started work always finishes. Omitted: the policy's."
                    items:
                      properties:
                        duration:
                          description: How long it stays open, in elapsed time.
                          maxLength: 32
                          pattern: ^(0|([0-9]+(\.[0-9]+)?(ms|s|m|h|d))+)$
                          type: string
                        kind:
                          default: Allow
                          description: With any Allow window, claims start only inside one. A Deny window always wins.
                          enum:
                          - Allow
                          - Deny
                          type: string
                        schedule:
                          description: When the window opens, as five cron fields.
                          maxLength: 128
                          type: string
                        timeZone:
                          default: UTC
                          description: An IANA zone name, such as Europe/Berlin.
                          maxLength: 64
                          type: string
                      required:
                      - duration
                      - schedule
                      type: object
                    maxItems: 32
                    nullable: true
                    type: array
                required:
                - composition
                - target
                type: object
              timeout:
                default: 1d
                description: >-
                  How long one cluster may take. An unreachable one keeps its slot until then.
                  Resuming starts the time again.
                maxLength: 32
                pattern: ^(0|([0-9]+(\.[0-9]+)?(ms|s|m|h|d))+)$
                type: string
              waves:
                description: Groups of clusters, opened in order. A cluster joins the first that matches.
                items:
                  properties:
                    approval:
                      default: None
                      description: "Required: the wave opens only with a RolloutApproval for its clusters and revision."
                      enum:
                      - None
                      - Required
                      type: string
                    maxInFlight:
                      default: 1
                      description: >-
                        How many clusters may be started and undecided at once, as a count or a
                        percentage of the wave. At most 100.
                      minimum: 1.0
                      nullable: true
                      pattern: ^([1-9][0-9]{0,8}|([1-9][0-9]?|100)%)$
                      x-kubernetes-int-or-string: true
                    name:
                      description: Unique within the fleet.
                      maxLength: 63
                      pattern: ^[a-z0-9]([-a-z0-9]*[a-z0-9])?$
                      type: string
                    optional:
                      description: Lets the fleet go on when this wave has no cluster, or verifies no claim.
                      type: boolean
                    selector:
                      description: "Matches the labels of a cluster's Secret, and of its Cluster API Cluster. Omitted: every cluster that is left."
                      nullable: true
                      properties:
                        matchExpressions:
                          description: Requirements that must all hold.
                          items:
                            properties:
                              key:
                                description: The label.
                                type: string
                              operator:
                                description: How the label relates to `values`.
                                enum:
                                - In
                                - NotIn
                                - Exists
                                - DoesNotExist
                                type: string
                              values:
                                description: Required for In and NotIn, and not allowed otherwise.
                                items:
                                  type: string
                                type: array
                            required:
                            - key
                            - operator
                            type: object
                          maxItems: 32
                          type: array
                        matchLabels:
                          additionalProperties:
                            type: string
                          description: Labels that must all be present with these values.
                          type: object
                      type: object
                    soak:
                      default: 0s
                      description: >-
                        How long the fleet waits after the wave's last cluster completes. A cluster
                        that is rolled back by then halts it.
                      maxLength: 32
                      pattern: ^(0|([0-9]+(\.[0-9]+)?(ms|s|m|h|d))+)$
                      type: string
                    windows:
                      description: When this wave's clusters may start, within the fleet's own windows.
                      items:
                        properties:
                          duration:
                            description: How long it stays open, in elapsed time.
                            maxLength: 32
                            pattern: ^(0|([0-9]+(\.[0-9]+)?(ms|s|m|h|d))+)$
                            type: string
                          kind:
                            default: Allow
                            description: With any Allow window, claims start only inside one. A Deny window always wins.
                            enum:
                            - Allow
                            - Deny
                            type: string
                          schedule:
                            description: When the window opens, as five cron fields.
                            maxLength: 128
                            type: string
                          timeZone:
                            default: UTC
                            description: An IANA zone name, such as Europe/Berlin.
                            maxLength: 64
                            type: string
                        required:
                        - duration
                        - schedule
                        type: object
                      maxItems: 32
                      type: array
                  required:
                  - name
                  type: object
                maxItems: 32
                minItems: 1
                type: array
                x-kubernetes-list-map-keys:
                - name
                x-kubernetes-list-type: map
              windows:
                description: >-
                  When clusters may start, in any wave. A started cluster goes on; the template's
                  windows limit its claims.
                items:
                  properties:
                    duration:
                      description: How long it stays open, in elapsed time.
                      maxLength: 32
                      pattern: ^(0|([0-9]+(\.[0-9]+)?(ms|s|m|h|d))+)$
                      type: string
                    kind:
                      default: Allow
                      description: With any Allow window, claims start only inside one. A Deny window always wins.
                      enum:
                      - Allow
                      - Deny
                      type: string
                    schedule:
                      description: When the window opens, as five cron fields.
                      maxLength: 128
                      type: string
                    timeZone:
                      default: UTC
                      description: An IANA zone name, such as Europe/Berlin.
                      maxLength: 64
                      type: string
                  required:
                  - duration
                  - schedule
                  type: object
                maxItems: 32
                type: array
            required:
            - template
            - waves
            type: object
            x-kubernetes-validations:
            - message: template cannot be edited. Create a new run instead
              rule: "has(self.template) ? has(oldSelf.template) && self.template == oldSelf.template : !has(oldSelf.template)"
            - message: waves cannot be edited. Create a new run instead
              rule: "has(self.waves) ? has(oldSelf.waves) && self.waves == oldSelf.waves : !has(oldSelf.waves)"
            - message: windows cannot be edited. Create a new run instead
              rule: "has(self.windows) ? has(oldSelf.windows) && self.windows == oldSelf.windows : !has(oldSelf.windows)"
            - message: timeout cannot be edited. Create a new run instead
              rule: "has(self.timeout) ? has(oldSelf.timeout) && self.timeout == oldSelf.timeout : !has(oldSelf.timeout)"
            - message: supersedes cannot be edited. Create a new run instead
              rule: "has(self.supersedes) ? has(oldSelf.supersedes) && self.supersedes == oldSelf.supersedes : !has(oldSelf.supersedes)"
            - message: abort cannot be taken back; `revroll retry` creates a new run
              rule: "!has(oldSelf.abort) || !oldSelf.abort || (has(self.abort) && self.abort)"
          status:
            description: What the hub has observed and decided.
            nullable: true
            properties:
              claims:
                default:
                  failed: 0
                  held: 0
                  inFlight: 0
                  pending: 0
                  total: 0
                  verified: 0
                description: The claims of all clusters that have started.
                properties:
                  failed:
                    default: 0
                    format: uint32
                    minimum: 0.0
                    type: integer
                  held:
                    default: 0
                    format: uint32
                    minimum: 0.0
                    type: integer
                  inFlight:
                    default: 0
                    format: uint32
                    minimum: 0.0
                    type: integer
                  pending:
                    default: 0
                    format: uint32
                    minimum: 0.0
                    type: integer
                  total:
                    default: 0
                    format: uint32
                    minimum: 0.0
                    type: integer
                  verified:
                    default: 0
                    format: uint32
                    minimum: 0.0
                    type: integer
                type: object
              conditions:
                description: "Ready, Reconciling and Stalled as kstatus defines them, and Converged: no cluster or claim is left behind."
                items:
                  description: >-
                    Condition contains details for one aspect of the current state of this API
                    Resource.
                  properties:
                    lastTransitionTime:
                      description: >-
                        lastTransitionTime is the last time the condition transitioned from one status
                        to another. This should be when the underlying condition changed.  If that is not
                        known, then using the time when the API field changed is acceptable.
                      format: date-time
                      type: string
                    message:
                      description: >-
                        message is a human readable message indicating details about the transition.
                        This may be an empty string.
                      type: string
                    observedGeneration:
                      description: >-
                        observedGeneration represents the .metadata.generation that the condition was
                        set based upon. For instance, if .metadata.generation is currently 12, but the
                        .status.conditions[x].observedGeneration is 9, the condition is out of date with
                        respect to the current state of the instance.
                      format: int64
                      type: integer
                    reason:
                      description: >-
                        reason contains a programmatic identifier indicating the reason for the
                        condition's last transition. Producers of specific condition types may define expected
                        values and meanings for this field, and whether the values are considered a
                        guaranteed API. The value should be a CamelCase string. This field may not be empty.
                      type: string
                    status:
                      description: status of the condition, one of True, False, Unknown.
                      type: string
                    type:
                      description: type of condition in CamelCase or in foo.example.com/CamelCase.
                      type: string
                  required:
                  - lastTransitionTime
                  - message
                  - reason
                  - status
                  - type
                  type: object
                type: array
              counts:
                default:
                  failed: 0
                  held: 0
                  inFlight: 0
                  pending: 0
                  total: 0
                  verified: 0
                description: Clusters. In a stopped fleet, `held` counts those that were not finished.
                properties:
                  failed:
                    default: 0
                    format: uint32
                    minimum: 0.0
                    type: integer
                  held:
                    default: 0
                    format: uint32
                    minimum: 0.0
                    type: integer
                  inFlight:
                    default: 0
                    format: uint32
                    minimum: 0.0
                    type: integer
                  pending:
                    default: 0
                    format: uint32
                    minimum: 0.0
                    type: integer
                  total:
                    default: 0
                    format: uint32
                    minimum: 0.0
                    type: integer
                  verified:
                    default: 0
                    format: uint32
                    minimum: 0.0
                    type: integer
                type: object
              digest:
                description: What the revision must do in every cluster. The first cluster fixes it.
                nullable: true
                type: string
              finishedAt:
                description: When the fleet halted, completed or was aborted.
                format: date-time
                nullable: true
                type: string
              functions:
                additionalProperties:
                  type: string
                description: The package that each Function must have in every cluster.
                type: object
              halt:
                description: Why the fleet halted. One that is aborted or superseded afterwards keeps it.
                nullable: true
                properties:
                  claim:
                    default: ""
                    description: Empty where no one claim is the cause.
                    type: string
                  cluster:
                    default: ""
                    description: Empty where no one cluster is the cause.
                    type: string
                  gate:
                    default: ""
                    description: Empty where no gate is the cause.
                    type: string
                  message:
                    default: ""
                    type: string
                  reason:
                    default: ""
                    description: One word for the cause.
                    type: string
                  wave:
                    default: ""
                    type: string
                type: object
              joinedLater:
                description: Clusters that appeared after the start. A retry takes them in.
                properties:
                  count:
                    default: 0
                    format: uint32
                    minimum: 0.0
                    type: integer
                  examples:
                    default: []
                    description: The first few clusters.
                    items:
                      type: string
                    type: array
                type: object
              observedGeneration:
                default: 0
                description: The generation of the spec that this status answers.
                format: int64
                type: integer
              phase:
                default: Pending
                description: Halted, Completed and Aborted fleets start no further cluster.
                enum:
                - Pending
                - Progressing
                - Halted
                - Completed
                - Aborted
                type: string
              run:
                description: >-
                  The name of the fleet's RevisionRollout in each cluster, and of its
                  FleetMembership.
                nullable: true
                type: string
              slots:
                description: The clusters that have started and not completed.
                items:
                  description: One cluster that has started and not completed.
                  properties:
                    claims:
                      default:
                        failed: 0
                        held: 0
                        inFlight: 0
                        pending: 0
                        total: 0
                        verified: 0
                      description: Its claims, as last seen.
                      properties:
                        failed:
                          default: 0
                          format: uint32
                          minimum: 0.0
                          type: integer
                        held:
                          default: 0
                          format: uint32
                          minimum: 0.0
                          type: integer
                        inFlight:
                          default: 0
                          format: uint32
                          minimum: 0.0
                          type: integer
                        pending:
                          default: 0
                          format: uint32
                          minimum: 0.0
                          type: integer
                        total:
                          default: 0
                          format: uint32
                          minimum: 0.0
                          type: integer
                        verified:
                          default: 0
                          format: uint32
                          minimum: 0.0
                          type: integer
                      type: object
                    cluster:
                      default:
                        name: ""
                        secret:
                          name: ""
                          namespace: ""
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
                    deadline:
                      description: Absent while the fleet is suspended.
                      format: date-time
                      nullable: true
                      type: string
                    message:
                      type: string
                    phase:
                      default: Pending
                      enum:
                      - Pending
                      - Starting
                      - AwaitingRevision
                      - Running
                      - Suspended
                      - Unreachable
                      - Completed
                      - Failed
                      - Stopped
                      type: string
                    released:
                      description: Its run was seen to plan the right revision, and may have moved claims since.
                      type: boolean
                    runUid:
                      description: The UID of its run, once that has been seen.
                      nullable: true
                      type: string
                    wave:
                      default: ""
                      type: string
                  type: object
                type: array
              startedAt:
                description: When the clusters were fixed.
                format: date-time
                nullable: true
                type: string
              supersededBy:
                description: The fleet that took this one's place.
                nullable: true
                type: string
              unmatched:
                description: Clusters that were there at the start, and match no wave.
                properties:
                  count:
                    default: 0
                    format: uint32
                    minimum: 0.0
                    type: integer
                  examples:
                    default: []
                    description: The first few clusters.
                    items:
                      type: string
                    type: array
                type: object
              unreachable:
                default: 0
                description: Clusters that hold a slot and do not answer.
                format: uint32
                minimum: 0.0
                type: integer
              waitingFor:
                description: Present only while the fleet waits.
                nullable: true
                properties:
                  command:
                    description: A kubectl command with which the claim's owner ends the wait.
                    type: string
                  message:
                    type: string
                  overdue:
                    description: The wait has outlasted its deadline, and needs a person.
                    type: boolean
                  reason:
                    enum:
                    - Target
                    - Lock
                    - Planning
                    - Pinning
                    - Approval
                    - Window
                    - Resume
                    - Health
                    - ErrorBudget
                    - Pace
                    - Throttling
                    - CircuitBreaker
                    - Relative
                    - Cleanup
                    - Soak
                    - Cluster
                    - Settling
                    - MaintenanceWindow
                    - Policy
                    - Owner
                    - Outage
                    - Candidate
                    type: string
                  subject:
                    description: The claim, cohort or run that is waited for.
                    type: string
                  until:
                    description: When the wait ends by itself, if that is known.
                    format: date-time
                    nullable: true
                    type: string
                required:
                - message
                - reason
                type: object
              waves:
                description: Present once the clusters are fixed.
                items:
                  properties:
                    approvedBy:
                      description: Who approved the wave, where that was required.
                      nullable: true
                      type: string
                    claims:
                      default:
                        failed: 0
                        held: 0
                        inFlight: 0
                        pending: 0
                        total: 0
                        verified: 0
                      description: The claims of its completed clusters.
                      properties:
                        failed:
                          default: 0
                          format: uint32
                          minimum: 0.0
                          type: integer
                        held:
                          default: 0
                          format: uint32
                          minimum: 0.0
                          type: integer
                        inFlight:
                          default: 0
                          format: uint32
                          minimum: 0.0
                          type: integer
                        pending:
                          default: 0
                          format: uint32
                          minimum: 0.0
                          type: integer
                        total:
                          default: 0
                          format: uint32
                          minimum: 0.0
                          type: integer
                        verified:
                          default: 0
                          format: uint32
                          minimum: 0.0
                          type: integer
                      type: object
                    counts:
                      default:
                        failed: 0
                        held: 0
                        inFlight: 0
                        pending: 0
                        total: 0
                        verified: 0
                      description: Its clusters.
                      properties:
                        failed:
                          default: 0
                          format: uint32
                          minimum: 0.0
                          type: integer
                        held:
                          default: 0
                          format: uint32
                          minimum: 0.0
                          type: integer
                        inFlight:
                          default: 0
                          format: uint32
                          minimum: 0.0
                          type: integer
                        pending:
                          default: 0
                          format: uint32
                          minimum: 0.0
                          type: integer
                        total:
                          default: 0
                          format: uint32
                          minimum: 0.0
                          type: integer
                        verified:
                          default: 0
                          format: uint32
                          minimum: 0.0
                          type: integer
                      type: object
                    name:
                      default: ""
                      type: string
                    openedAt:
                      format: date-time
                      nullable: true
                      type: string
                    phase:
                      default: Pending
                      enum:
                      - Pending
                      - Progressing
                      - Halted
                      - Completed
                      - Aborted
                      type: string
                    planDigest:
                      default: ""
                      description: A hash of the revision and the wave's clusters. An approval names it.
                      type: string
                    soakingSince:
                      description: When its last cluster completed.
                      format: date-time
                      nullable: true
                      type: string
                    started:
                      default: 0
                      description: >-
                        How many of its clusters have taken a slot. They do so in order, and those that
                        no longer hold one completed.
                      format: uint32
                      minimum: 0.0
                      type: integer
                  type: object
                type: array
            type: object
        required:
        - spec
        title: FleetRollout
        type: object
        x-kubernetes-validations:
        - message: metadata.name must be at most 63 characters, since it becomes a label
          rule: size(self.metadata.name) <= 63
    served: true
    storage: true
    subresources:
      status: {}
