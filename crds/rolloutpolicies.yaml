---
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
  name: rolloutpolicies.revroll.dev
spec:
  group: revroll.dev
  names:
    categories:
    - revroll
    kind: RolloutPolicy
    plural: rolloutpolicies
    shortNames:
    - rrp
    singular: rolloutpolicy
  scope: Cluster
  versions:
  - additionalPrinterColumns:
    - jsonPath: .status.proven
      name: Proven
      type: string
    - jsonPath: .status.unpinned
      name: Unpinned
      type: integer
    - jsonPath: .spec.guard
      name: Guard
      type: string
    - jsonPath: .status.lastRollout
      name: Last-Rollout
      type: string
    - jsonPath: .status.conditions[?(@.type=="Ready")].status
      name: Ready
      type: string
    - jsonPath: .metadata.creationTimestamp
      name: Age
      type: date
    name: v1alpha1
    schema:
      openAPIV3Schema:
        description: >-
          Keeps the claims of the Composition of the same name pinned, guards its
          publishing, and starts its runs.
        properties:
          spec:
            description: Standing rules for the Composition that has this object's name.
            properties:
              guard:
                default: Deny
                description: What happens to an edit of the Composition while some claim would jump to it.
                enum:
                - Deny
                - Warn
                - None
                type: string
              guardFunctions:
                default: Warn
                description: >-
                  What happens to a change or deletion of the package of a Function that a pinned
                  claim's revision calls.
                enum:
                - Deny
                - Warn
                - None
                type: string
              notices:
                description: >-
                  Keep a ClaimNotice in each claim's namespace, which tells its owner what is
                  coming and how it went.
                type: boolean
              pin:
                default: true
                description: >-
                  Keep every claim off Automatic without moving it, and start new claims on the
                  proven revision.
                type: boolean
              recheck:
                description: "How often each claim is planned against its own revision, to report drift and changed inputs. Omitted: never."
                maxLength: 32
                nullable: true
                pattern: ^(0|([0-9]+(\.[0-9]+)?(ms|s|m|h|d))+)$
                type: string
              start:
                default: Never
                description: |-
                  OnPublish creates a run from the template for each new revision, and a follow-up when a holdout's reason
                  clears. It never supersedes a halt.
                enum:
                - Never
                - OnPublish
                type: string
              supported:
                description: "Which revisions count as supported in the inventory and the metrics. Omitted: all."
                nullable: true
                properties:
                  last:
                    description: How many of the newest revisions are supported.
                    format: uint32
                    minimum: 1.0
                    type: integer
                required:
                - last
                type: object
              template:
                description: >-
                  The strategy of the runs that the policy starts. Other runs take from it the
                  lists that they omit.
                nullable: true
                properties:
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
                type: object
            type: object
          status:
            description: What the controller has observed. The admission policies read it.
            nullable: true
            properties:
              conditions:
                description: >-
                  Ready, Reconciling and Stalled, as kstatus defines them. With `recheck`, also
                  Drifted.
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
              functions:
                description: >-
                  The Functions that the revisions of pinned claims call, and those of the proven
                  and the targeted revisions.
                items:
                  type: string
                type: array
              functionsKnown:
                description: >-
                  Every claim could be listed, so `functions` is whole. Until then
                  `guardFunctions` covers every Function.
                type: boolean
              lastRollout:
                description: The Composition's most recent run.
                nullable: true
                type: string
              observedGeneration:
                default: 0
                description: The generation of the spec that this status answers.
                format: int64
                type: integer
              proven:
                description: The revision that new claims start on.
                nullable: true
                type: string
              provenAfter:
                description: The last completed run that `proven` takes into account.
                nullable: true
                properties:
                  finishedAt:
                    format: date-time
                    type: string
                  name:
                    type: string
                required:
                - finishedAt
                - name
                type: object
              published:
                description: >-
                  The newest revision, as `name@number`, that has had its run. OnPublish starts
                  no second one for it.
                nullable: true
                type: string
              recheck:
                description: What the latest recheck found.
                nullable: true
                properties:
                  changedInputs:
                    additionalProperties:
                      format: date-time
                      type: string
                    description: The inputs that have changed within the last day, each with when that was seen.
                    type: object
                  checkedAt:
                    format: date-time
                    type: string
                  claims:
                    default: 0
                    description: How many claims were looked at.
                    format: uint32
                    minimum: 0.0
                    type: integer
                  drifted:
                    default: 0
                    description: >-
                      Those whose resources are not what their own revision renders now, or for which
                      it no longer renders.
                    format: uint32
                    minimum: 0.0
                    type: integer
                  findings:
                    description: What was found for the first few of either.
                    items:
                      type: string
                    type: array
                  inputs:
                    additionalProperties:
                      type: string
                    description: The version of each unpinned input, to compare the next recheck with.
                    type: object
                  unchecked:
                    default: 0
                    description: Those that could not be planned.
                    format: uint32
                    minimum: 0.0
                    type: integer
                  untrackedInputs:
                    default: 0
                    description: How many further inputs there are, whose changes show only as drift.
                    format: uint32
                    minimum: 0.0
                    type: integer
                required:
                - checkedAt
                type: object
              unpinned:
                default: 0
                description: Claims that would jump to a new revision.
                format: uint32
                minimum: 0.0
                type: integer
            type: object
        required:
        - spec
        title: RolloutPolicy
        type: object
    served: true
    storage: true
    subresources:
      status: {}
