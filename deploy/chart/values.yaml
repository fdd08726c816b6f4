image:
  # Build the Dockerfile and push it where your cluster can pull. A released chart names the released image.
  repository: revroll
  # Empty: the chart's appVersion.
  tag: ""
  # sha256:..., which wins over the tag.
  digest: ""
  pullPolicy: IfNotPresent
imagePullSecrets: []

# One leads; the others wait for its Lease.
replicas: 2
resources:
  requests: {cpu: 50m, memory: 128Mi}
  limits: {memory: 512Mi}
# Set runAsUser and runAsGroup to null where the platform assigns them.
podSecurityContext:
  runAsNonRoot: true
  runAsUser: 65532
  runAsGroup: 65532
  seccompProfile: {type: RuntimeDefault}
podLabels: {}
podAnnotations: {}
# For a cloud's workload identity.
serviceAccountAnnotations: {}
nodeSelector: {}
tolerations: []
affinity: {}
priorityClassName: ""
extraArgs: []
extraEnv: []
extraVolumes: []
extraVolumeMounts: []
# Such as a proxy that signs requests to Amazon's managed Prometheus.
extraContainers: []

crds:
  # Install and upgrade the CRDs. Uninstalling never removes them.
  install: true

crossplane:
  # Where Crossplane keeps the client certificate that functions accept.
  namespace: crossplane-system

probes:
  # The image of probe Jobs, which run in the claims' namespaces. Empty: the controller's.
  image: ""
  # Names of Secrets, in each claim's namespace, with which that image is pulled. They replace the service account's.
  imagePullSecrets: []
  # The addresses that `runIn: Controller` may dial. Empty: none.
  cidrs: []

fleet:
  # Programs that a member cluster's kubeconfig may run for its credentials. They must be in the image.
  allowExec: []

# What `--knowledge FILE` would hold: `health`, `habits`, `rules` and `holdsData`. Give `revroll plan` the same.
knowledge: {}

rbac:
  # The namespaces in which the controller may read a Secret by name, besides its own and Crossplane's. Empty: all.
  secretNamespaces: []
  # The namespaces, besides the controller's own, that hold the credentials of a fleet's members.
  fleetNamespaces: []
  # API groups of composed resources on which plans may ask the API server for a dry run.
  dryRunGroups: []
  # API groups in which the steps of backupRestore and backup gates create objects other than claims and composites.
  scratchGroups: []
  # Kinds that Compositions create or require, other than managed resources. The controller may get, list and watch
  # them in every namespace. `revroll doctor` prints the entries that are missing. Secrets cannot be listed here.
  #   - {apiGroups: [apps], resources: [deployments]}
  #   - {apiGroups: [postgresql.cnpg.io], resources: ["*"]}
  composedResources: []
  # Let the controller set one annotation on Helm Releases and Objects, so that their providers report news at once
  # and not at their next poll.
  refreshProviders: false
  # Kinds whose keys a run's `moved` may rewrite. With any entry, the controller may also pause a composite resource
  # while it does so. Secrets cannot be listed here.
  #   - {apiGroups: [rds.aws.m.upbound.io], resources: [instances]}
  movedResources: []
  # Let a run with `target.composition` change a claim's compositionRef.
  changeComposition: false
  # More RBAC rules for the controller, taken as they are.
  extraRules: []
  # Who gets each of the three roles, as RBAC subjects: [{kind: Group, name: platform}].
  viewers: []
  operators: []
  approvers: []
  # Who may plan pull requests. They read no Secret but Crossplane's client certificate.
  planners: []

admission:
  # Limit what the controller may write. Without it, RBAC alone lets it edit and delete any claim.
  limitController: true
  # The policies of `revroll guards`, which protect publishing, pins and approvals.
  guards: true
  # Labels and annotations that a mutating webhook or policy adds to the controller's writes, such as audit.example.org/.
  toleratedPrefixes: []

networkPolicy:
  enabled: true
  # Who may read /metrics, as NetworkPolicy peers. Empty: anyone.
  metricsFrom: []
  # TCP ports that the controller may dial: HTTPS, the API server, functions, Prometheus, Thanos, Mimir and OTLP.
  # DNS and probes.cidrs are always allowed. Add 80 for Pod identity on GKE or EKS, and 15012 for istiod.
  egressPorts: [443, 6443, 8443, 9443, 9090, 4318, 4317, 9091, 10902, 8080]
  extraEgress: []

log:
  format: json
  level: info

# What notifications and traces call this cluster.
clusterName: ""
# Where your copy of playbooks/ is served. Alerts and notifications link to it.
playbooksUrl: ""

notifications:
  # A Secret in this namespace with any of the keys slack, teams and webhook, each holding a URL.
  secretName: ""

archive:
  # Where each finished run is kept: s3://, gs://, az:// or file://. History is then pruned only once it is stored.
  url: ""
  # A Secret in this namespace whose keys become variables, such as AWS_ACCESS_KEY_ID.
  secretName: ""

tracing:
  # An OTLP/HTTP collector, such as http://collector.monitoring:4318.
  endpoint: ""
  # A Secret in this namespace whose key `headers` holds name=value,name=value.
  secretName: ""

monitoring:
  serviceMonitor:
    enabled: false
    interval: 30s
    labels: {}
  rules:
    enabled: false
    # PrometheusRule for the Prometheus Operator, or ConfigMap to mount in a plain Prometheus.
    kind: PrometheusRule
    labels: {}
    # In percent, over 30 days.
    objectives:
      claimAvailability: 99.5
      promotionSuccess: 95
  dashboards:
    enabled: false
    labels: {grafana_dashboard: "1"}
    annotations: {}
