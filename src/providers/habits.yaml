# What providers do with fields, where a CRD does not say. docs/evidence.md describes the format.
habits:
  # RDS's "Settings for DB instances" and the ModifyDBInstance, ModifyDBCluster and ModifyReplicationGroup references
  # say which changes wait unless they are applied immediately.
  - kinds: [Instance.rds.aws.*, ClusterInstance.rds.aws.*, RDSInstance.database.aws.*, DBInstance.rds.aws.*]
    deferred:
      fields: [allocatedStorage, caCertIdentifier, dbInstanceClass, dbSubnetGroupName, dedicatedLogVolume, engineVersion,
        iamDatabaseAuthenticationEnabled, identifier, instanceClass, iops, licenseModel, multiAz, multiAZ, networkType,
        optionGroupName, storageThroughput, storageType]
      atZero: [backupRetentionPeriod]
      unless: applyImmediately
      window: [maintenanceWindow, preferredMaintenanceWindow]
  - kinds: [RDSInstance.database.aws.*]
    deferred:
      fields: [allocatedStorage, dbInstanceClass, engineVersion, iops, multiAZ, storageType]
      unless: applyModificationsImmediately
      window: [preferredMaintenanceWindow]
  - kinds: [Cluster.rds.aws.*, DBCluster.rds.aws.*, "*.docdb.aws.*", "*.neptune.aws.*"]
    deferred:
      fields: [allocatedStorage, dbClusterInstanceClass, engineVersion, iamDatabaseAuthenticationEnabled, instanceClass,
        iops, storageType]
      unless: applyImmediately
      window: [preferredMaintenanceWindow]
  - kinds: ["*.elasticache.aws.*", Broker.mq.aws.*]
    deferred:
      fields: [engineVersion, hostInstanceType, nodeType, numCacheNodes]
      unless: applyImmediately
      window: [maintenanceWindow]

  # provider-upjet-aws drops a diff that would lower an RDS engine's version, and Terraform's provider one that would
  # shrink autoscaled storage.
  - kinds: [Instance.rds.aws.*, Cluster.rds.aws.*]
    atLeast:
      - {field: engineVersion}
      - {field: allocatedStorage, while: maxAllocatedStorage}
  - kinds: [DatabaseInstance.sql.gcp.*]
    atLeast:
      - {field: settings.diskSize, while: settings.diskAutoresize}
    selfMoving: [maintenanceVersion]
  - kinds: [Cluster.container.gcp.*]
    actual: {minMasterVersion: masterVersion}
    atLeast:
      - {field: minMasterVersion}
    selfMoving: [nodeVersion, nodePool]

  # Autoscalers and automatic upgrades.
  - kinds: [NodeGroup.eks.aws.*]
    selfMoving: [scalingConfig.desiredSize]
  - kinds: [AutoscalingGroup.autoscaling.aws.*, Service.ecs.aws.*]
    selfMoving: [desiredCapacity, desiredCount]
  - kinds: [Table.dynamodb.aws.*]
    selfMoving: [readCapacity, writeCapacity]
  - kinds: [NodePool.container.gcp.*]
    selfMoving: [nodeCount, version]
  - kinds: [KubernetesCluster.containerservice.azure.*, KubernetesClusterNodePool.containerservice.azure.*]
    selfMoving: [nodeCount, defaultNodePool.nodeCount]

  # Terraform keeps only a hash of these.
  - kinds: [Instance.ec2.aws.*, LaunchConfiguration.autoscaling.aws.*]
    unreported: [userData]
