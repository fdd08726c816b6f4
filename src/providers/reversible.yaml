
  # This file continues the rules of irreversible.yaml with what can be set back. A rollback is automatic only where a
  # rule says so of every change. A replacement in the tables outweighs these.
  - kinds: ["*"]
    fields: [metadata.labels, metadata.annotations, tags, tagsAll, labels, userLabels, settings.userLabels, resourceLabels]
    effect: Reversible
    because: it only describes the resource
  - kinds: ["*"]
    fields: [spec.deletionPolicy, spec.managementPolicies, spec.readiness, spec.watch, spec.initProvider]
    effect: Reversible
    because: it only tells the provider what to do later
  - kinds: [Deployment.apps, StatefulSet.apps, DaemonSet.apps, ReplicaSet.apps, CronJob.batch, Service.core, ResourceQuota.core,
      LimitRange.core, "*.networking.k8s.io", "*.autoscaling", PodDisruptionBudget.policy, "*.monitoring.coreos.com"]
    fields: [spec]
    effect: Reversible
    because: its controller makes it so again
  - kinds: [ConfigMap.core, Secret.core, EnvironmentConfig.apiextensions.crossplane.io, ServiceAccount.core, "*.rbac.authorization.k8s.io"]
    fields: [data, binaryData, stringData, rules, subjects, imagePullSecrets, automountServiceAccountToken]
    effect: Reversible
    because: the API server only holds it
  - kinds: [Cluster.postgresql.cnpg.io]
    fields: [spec.imageName, spec.instances, spec.resources, spec.postgresql.parameters, spec.postgresql.pg_hba, spec.affinity,
      spec.monitoring, spec.logLevel, spec.primaryUpdateStrategy, spec.primaryUpdateMethod, spec.priorityClassName]
    effect: Reversible
    because: CloudNativePG restarts the instances with it, on the same data
  - kinds: [Role.postgresql.sql.*, Database.postgresql.sql.*, User.mysql.sql.*, Grant.*.sql.*]
    fields: [privileges, connectionLimit, configurationParameters, resourceOptions, allowConnections, owner]
    effect: Reversible
    because: provider-sql alters it in place, either way
  - kinds: ["*"]
    fields: [deletionProtection, deletionProtectionEnabled, skipFinalSnapshot, finalSnapshotIdentifier, applyImmediately, forceDestroy,
      copyTagsToSnapshot, autoMinorVersionUpgrade, allowMajorVersionUpgrade, maintenanceWindow, backupWindow,
      preferredMaintenanceWindow, preferredBackupWindow, monitoringInterval, enabledCloudwatchLogsExports]
    effect: Reversible
    because: it only says what may happen later
  - kinds: ["*"]
    fields: [backupRetentionPeriod, backupRetentionDays, retentionInDays, snapshotRetentionLimit]
    when: Grows
    effect: Reversible
    because: going back drops only what was not kept before
  - kinds: ["*.rds.aws.*", "*.elasticache.aws.*", "*.eks.aws.*", DatabaseInstance.sql.gcp.*]
    fields: [instanceClass, multiAz, publiclyAccessible, vpcSecurityGroupIds, securityGroupIds, parameterGroupName, parameter,
      performanceInsightsEnabled, iamDatabaseAuthenticationEnabled, scalingConfig, updateConfig, taint, settings.tier,
      settings.availabilityType, settings.databaseFlags, settings.insightsConfig, settings.maintenanceWindow,
      settings.ipConfiguration.authorizedNetworks]
    effect: Reversible
    because: the cloud modifies it in place, either way
  - kinds: ["*Rule.*", "*Firewall.*", "SecurityGroup*"]
    fields: [cidrs, cidrIpv4, cidrIpv6, sourceRanges, destinationRanges, ingress, egress, startIpAddress, endIpAddress]
    effect: Reversible
    because: a network rule holds nothing but itself
  - kinds: [Role.iam.aws.*, "*Policy.*.aws.*"]
    fields: [policy, assumeRolePolicy, maxSessionDuration]
    effect: Reversible
    because: a policy holds nothing but itself
  - kinds: ["*"]
    fields: [minTlsVersion, minimumTlsVersion, minimumProtocolVersion, launchTemplate.version]
    effect: Reversible
    because: it picks among versions that all stay on offer

  # Any other version.
  - kinds: ["*"]
    fields: ["*version", "*Version"]
    when: VersionGoesDown
    effect: Uncertain
    because: an earlier version may be refused, or may not read what the later one wrote
  - kinds: ["*"]
    fields: ["*version", "*Version"]
    when: MajorVersionChanges
    effect: Uncertain
    because: there may be no way back to the earlier version

holdsNoData:
  - Deployment.apps
  - DaemonSet.apps
  - CronJob.batch
  - ConfigMap.core
  - Service.core
  - ServiceAccount.core
  - ResourceQuota.core
  - LimitRange.core
  - PodDisruptionBudget.policy
  - EnvironmentConfig.apiextensions.crossplane.io
  - "*.autoscaling"
  - "*.networking.k8s.io"
  - "*.rbac.authorization.k8s.io"
  - "*.monitoring.coreos.com"
  - Grant.*.sql.*
  - "SecurityGroup*.ec2.*"
  - NetworkRule.*
  - "*FirewallRule.*"
  - "*ParameterGroup.*"
  - "*PolicyAttachment.iam.*"
  - MetricAlarm.cloudwatch.*

holdsData:
  - "*Instance.*"
  - "*Database.*"
  - "*Bucket.*"
  - "*Disk.*"
  - "*Volume.*"
  - "*Cluster.*"
  - "*Server.*"
  - Table.*
  - Schema.*
  - ReplicationGroup.*
  - RedisCache.*
  - FileSystem.*
  - PersistentVolumeClaim
  - PersistentVolume
  - StatefulSet.apps
  - Namespace
  - "*Queue.*"
  - "*Repository.*"
  - "*Dataset.*"
  - "*Domain.*"
  - "*Vault.*"
  - "*Key.kms.*"
  - Secret.secretsmanager.*
  - Secret.secretmanager.*
  - Key.keyvault.*
  - Account.storage.*
  - Account.cosmosdb.*
  - Container.storage.*
  - Share.storage.*
  - Topic.*
  - Stream.*
  - Broker.*
  - Group.cloudwatchlogs.*
  - UserPool.*
  - ServerlessCache.*
  - Release.helm.*
  - CustomResourceDefinition
