# Changes that providers refuse or cannot undo, where the tables of replacements do not say. docs/replacements.md
# describes the format. The first rule that applies to a change decides, and reversible.yaml continues the list.
rules:
  # AWS. The sources are the create-only properties in AWS's resource schemas, and the RDS API reference.
  - kinds: [Instance.rds.aws.*, RDSInstance.database.aws.*, DBInstance.rds.aws.*]
    fields: [storageEncrypted, kmsKeyId, kmsKeyID]
    effect: Refused
    because: RDS fixes an instance's encryption when it is created
    source: AWS::RDS::DBInstance
  - kinds: [Instance.rds.aws.*, RDSInstance.database.aws.*, DBInstance.rds.aws.*]
    fields: [dbName, username, masterUsername, characterSetName, ncharCharacterSetName, timezone, customIamInstanceProfile]
    effect: Refused
    because: RDS fixes this when the instance is created
    source: AWS::RDS::DBInstance
  - kinds: [Instance.rds.aws.*, Cluster.rds.aws.*]
    fields: [replicateSourceDb, replicationSourceIdentifier]
    when: Dropped
    effect: OneWay
    because: this promotes the replica, which never follows its source again
    source: aws_db_instance, aws_rds_cluster
  - kinds: [Instance.rds.aws.*]
    fields: [performanceInsightsKmsKeyId]
    effect: OneWay
    because: RDS keeps the first key that Performance Insights was given
    source: aws_db_instance
  - &aurora-storage
    kinds: [Cluster.rds.aws.*]
    fields: [storageType]
    where: {spec.forProvider.engine: aurora-postgresql}
    effect: Uncertain
    because: Aurora limits how often a cluster may switch its storage type
    source: aws_rds_cluster
  - {<<: *aurora-storage, where: {spec.forProvider.engine: aurora-mysql}}
  - kinds: [Instance.rds.aws.*]
    fields: [replicateSourceDb]
    effect: Refused
    because: an instance cannot begin to follow another source
    source: aws_db_instance
  - kinds: [Instance.rds.aws.*, ReplicationGroup.elasticache.aws.*]
    fields: [backupRetentionPeriod, snapshotRetentionLimit]
    when: TurnsOff
    effect: OneWay
    because: this deletes every automated backup
    source: AWS::RDS::DBInstance
  - kinds: [Group.cloudwatchlogs.aws.*]
    fields: [retentionInDays]
    when: TurnsOn
    effect: OneWay
    because: logs that were kept for ever are deleted
    source: aws_cloudwatch_log_group
  - kinds: ["*.upbound.io"]
    fields: [backupRetentionPeriod, backupRetentionDays, retentionInDays, snapshotRetentionLimit]
    when: Shrinks
    effect: Uncertain
    because: what is older than the new period is deleted
  - kinds: [Cluster.eks.aws.*, ReplicationGroup.elasticache.aws.*]
    fields: [accessConfig.authenticationMode, clusterMode]
    effect: OneWay
    because: AWS lets this move in one direction only
    source: AWS::EKS::Cluster, AWS::ElastiCache::ReplicationGroup
  - kinds: [Table.dynamodb.aws.*]
    fields: [hashKey, rangeKey, localSecondaryIndex]
    effect: Refused
    because: a table's keys and local indexes are fixed when it is created
    source: AWS::DynamoDB::Table
  - kinds: [Cluster.eks.aws.*, NodeGroup.eks.aws.*]
    fields: [version]
    when: VersionGoesUp
    effect: OneWay
    because: Kubernetes cannot return to an earlier version
    source: AWS::EKS::Cluster
  - kinds: [Volume.ec2.aws.*, EBSVolume.ec2.aws.*, Disk.compute.gcp.*, RegionDisk.compute.gcp.*]
    fields: [size]
    when: Grows
    effect: OneWay
    because: a disk cannot be made smaller again
    source: aws_ebs_volume, google_compute_disk
  - kinds: [Volume.ec2.aws.*, EBSVolume.ec2.aws.*, Disk.compute.gcp.*, RegionDisk.compute.gcp.*]
    fields: [size]
    when: Shrinks
    effect: Refused
    because: a disk cannot be made smaller
    source: aws_ebs_volume, google_compute_disk
  - kinds: [Instance.rds.aws.*, RDSInstance.database.aws.*, DBInstance.rds.aws.*, Cluster.rds.aws.*, DBCluster.rds.aws.*]
    fields: [engine, identifier, dbSubnetGroupName, snapshotIdentifier]
    effect: OneWay
    because: this renames, moves or replaces the database, which may lose its address or its data
    source: AWS::RDS::DBInstance, AWS::RDS::DBCluster
  - kinds: [Cluster.rds.aws.*, DBCluster.rds.aws.*]
    fields: [storageEncrypted, kmsKeyId, kmsKeyID, databaseName, masterUsername, engineMode, availabilityZones]
    effect: Refused
    because: RDS fixes this when the cluster is created
    source: AWS::RDS::DBCluster
  - kinds: [ParameterGroup.rds.aws.*, DBParameterGroup.rds.aws.*]
    fields: [family, dbParameterGroupFamily, name, description]
    effect: Refused
    because: RDS fixes this when the parameter group is created
    source: AWS::RDS::DBParameterGroup
  - kinds: [ReplicationGroup.elasticache.aws.*]
    fields: [atRestEncryptionEnabled, kmsKeyId, port, subnetGroupName, networkType, dataTieringEnabled]
    effect: Refused
    because: ElastiCache fixes this when the replication group is created
    source: AWS::ElastiCache::ReplicationGroup
  - kinds: [VPC.ec2.aws.*, Subnet.ec2.aws.*]
    fields: [cidrBlock, ipv4IpamPoolId, ipv4NetmaskLength]
    effect: Refused
    because: the address range of a VPC or subnet is fixed when it is created
    source: AWS::EC2::VPC, AWS::EC2::Subnet
  - kinds: [Subnet.ec2.aws.*, RouteTable.ec2.aws.*, SecurityGroup.ec2.aws.*]
    fields: [vpcId, availabilityZone, availabilityZoneId, outpostArn, ipv6Native]
    effect: Refused
    because: it cannot move to another VPC or zone
    source: AWS::EC2::Subnet, AWS::EC2::RouteTable, AWS::EC2::SecurityGroup
  - kinds: [SecurityGroup.ec2.aws.*]
    fields: [name, groupName, description]
    effect: Refused
    because: a security group's name and description are fixed when it is created
    source: AWS::EC2::SecurityGroup
  - kinds: [NATGateway.ec2.aws.*]
    fields: [subnetId, connectivityType, allocationId, privateIp]
    effect: Refused
    because: this is fixed when the NAT gateway is created
    source: AWS::EC2::NatGateway
  - kinds: [Route.ec2.aws.*]
    fields: [routeTableId, destinationCidrBlock, destinationIpv6CidrBlock, destinationPrefixListId]
    effect: Refused
    because: a route's table and destination are its identity
    source: AWS::EC2::Route

  # GCP. The sources are resources of terraform-provider-google, from which provider-upjet-gcp is generated.
  - kinds: [DatabaseInstance.sql.gcp.*]
    fields: [region, project, encryptionKeyName]
    effect: Refused
    because: Cloud SQL fixes this when the instance is created
    source: google_sql_database_instance
  - kinds: [DatabaseInstance.sql.gcp.*]
    fields: [settings.diskSize]
    when: Grows
    effect: OneWay
    because: a Cloud SQL disk cannot be made smaller again
    source: google_sql_database_instance
  - kinds: [DatabaseInstance.sql.gcp.*]
    fields: [settings.diskSize]
    when: Shrinks
    effect: Refused
    because: a Cloud SQL disk cannot be made smaller
    source: google_sql_database_instance
  - kinds: [DatabaseInstance.sql.gcp.*]
    fields: [settings.ipConfiguration.privateNetwork]
    when: TurnsOn
    effect: OneWay
    because: a private network cannot be removed once it is set
    source: google_sql_database_instance
  - kinds: [Database.sql.gcp.*, User.sql.gcp.*]
    fields: [instance, project, host, type]
    effect: Refused
    because: it cannot move to another instance, host or type
    source: google_sql_database, google_sql_user
  - kinds: [Network.compute.gcp.*]
    fields: [autoCreateSubnetworks, description, internalIpv6Range, networkProfile, project]
    effect: Refused
    because: this is fixed when the network is created
    source: google_compute_network
  - kinds: [Subnetwork.compute.gcp.*]
    fields: [ipCidrRange]
    effect: OneWay
    because: a subnetwork's range can be widened, but never narrowed or moved
    source: google_compute_subnetwork
  - kinds: [Subnetwork.compute.gcp.*, GlobalAddress.compute.gcp.*]
    fields: [network, description, project, address, addressType, ipVersion, prefixLength]
    effect: Refused
    because: this is fixed when the resource is created
    source: google_compute_subnetwork, google_compute_global_address
  - kinds: [Instance.redis.gcp.*]
    fields: [tier, authorizedNetwork, connectMode, customerManagedKey, locationId, reservedIpRange, transitEncryptionMode]
    effect: Refused
    because: Memorystore fixes this when the instance is created
    source: google_redis_instance
  - kinds: [Instance.redis.gcp.*]
    fields: [redisVersion]
    effect: OneWay
    because: a lower Redis version takes a new instance
    source: google_redis_instance

  # Azure. The sources are resources of terraform-provider-azurerm, from which provider-upjet-azure is generated.
  - kinds: ["*.azure.upbound.io", "*.azure.m.upbound.io"]
    fields: [location, resourceGroupName]
    effect: Refused
    because: another location or resource group takes a new resource
    source: azurerm_postgresql_flexible_server, azurerm_virtual_network and others
  - kinds: [FlexibleServer.dbforpostgresql.azure.*]
    fields: [version]
    effect: OneWay
    because: an upgrade in place is final, and a downgrade takes a new server
    source: azurerm_postgresql_flexible_server
  - kinds: [FlexibleServer.dbforpostgresql.azure.*, FlexibleServer.dbformysql.azure.*]
    fields: [storageMb, storage.sizeGb]
    when: Grows
    effect: OneWay
    because: less storage takes a new server
    source: azurerm_postgresql_flexible_server, azurerm_mysql_flexible_server
  - kinds: [FlexibleServer.dbforpostgresql.azure.*, FlexibleServer.dbformysql.azure.*]
    fields: [storageMb, storage.sizeGb]
    when: Shrinks
    effect: Refused
    because: less storage takes a new server
    source: azurerm_postgresql_flexible_server, azurerm_mysql_flexible_server
  - kinds: [FlexibleServer.dbforpostgresql.azure.*, FlexibleServer.dbformysql.azure.*]
    fields: [geoRedundantBackupEnabled, delegatedSubnetId, sourceServerId, pointInTimeRestoreTimeInUtc]
    effect: Refused
    because: Azure fixes this when the server is created
    source: azurerm_postgresql_flexible_server, azurerm_mysql_flexible_server
  - kinds: [FlexibleServer.dbforpostgresql.azure.*]
    fields: [customerManagedKey]
    when: TurnsOn
    effect: Refused
    because: Azure fixes a server's encryption when it is created
    source: azurerm_postgresql_flexible_server
  - kinds: [FlexibleServer.dbformysql.azure.*]
    fields: [administratorLogin, privateDnsZoneId, createMode]
    effect: Refused
    because: Azure fixes this when the server is created
    source: azurerm_mysql_flexible_server
  - kinds: [MSSQLServer.sql.azure.*]
    fields: [administratorLogin, version]
    effect: Refused
    because: Azure fixes this when the server is created
    source: azurerm_mssql_server
  - kinds: [FlexibleServerDatabase.dbforpostgresql.azure.*, FlexibleDatabase.dbformysql.azure.*, MSSQLDatabase.sql.azure.*]
    fields: [charset, collation, serverId, serverName, ledgerEnabled]
    effect: Refused
    because: Azure fixes this when the database is created
    source: azurerm_postgresql_flexible_server_database, azurerm_mysql_flexible_database, azurerm_mssql_database
  - kinds: [Subnet.network.azure.*, VirtualNetwork.network.azure.*, RedisCache.cache.azure.*]
    fields: [virtualNetworkName, edgeZone, subnetId, zones, privateStaticIpAddress]
    effect: Refused
    because: it cannot move to another network or zone
    source: azurerm_subnet, azurerm_virtual_network, azurerm_redis_cache
  - kinds: [KubernetesCluster.containerservice.azure.*, KubernetesClusterNodePool.containerservice.azure.*]
    fields: [vmSize, osDiskSizeGb, osDiskType, zones, maxPods, vnetSubnetId, defaultNodePool.vmSize, defaultNodePool.osDiskSizeGb,
      defaultNodePool.osDiskType, defaultNodePool.zones, defaultNodePool.maxPods, defaultNodePool.vnetSubnetId]
    effect: OneWay
    because: the provider deletes the node pool and makes another, and refuses without temporaryNameForRotation
    source: azurerm_kubernetes_cluster, azurerm_kubernetes_cluster_node_pool

  # provider-sql. The sources are its API types and reconcilers.
  - kinds: [Database.postgresql.sql.*]
    fields: [encoding, lcCollate, lcCType, strategy]
    effect: Refused
    because: provider-sql sets this only in CREATE DATABASE
    source: provider-sql, postgresql Database
  - kinds: [Schema.postgresql.sql.*]
    fields: [database]
    effect: Refused
    because: a schema cannot move to another database
    source: provider-sql, postgresql Schema
  - kinds: [Grant.*.sql.*, Extension.postgresql.sql.*]
    fields: [role, user, database, memberOf, extension]
    effect: Uncertain
    because: the provider makes a new one, and leaves the old one in place
    source: provider-sql, Grant and Extension

  # Helm values, by the names that most charts give them.
  - kinds: &release [Release.helm.*]
    fields: &helm-sizes [values.persistence.size, values.*.persistence.size, values.*.*.persistence.size]
    when: Grows
    effect: OneWay
    because: a volume cannot be made smaller again
  - kinds: *release
    fields: *helm-sizes
    when: Shrinks
    effect: Refused
    because: a volume cannot be made smaller
  - kinds: *release
    fields: [values.persistence.enabled, values.*.persistence.enabled, values.*.*.persistence.enabled]
    when: TurnsOff
    effect: OneWay
    because: the release lets go of its volume
  - kinds: *release
    fields: [values.fullnameOverride, values.nameOverride, values.*.fullnameOverride, values.global.storageClass,
      values.persistence.storageClass, values.*.persistence.storageClass, values.*.*.persistence.storageClass]
    effect: OneWay
    because: this takes new objects or volumes in place of the old
  - kinds: *release
    fields: [values.image.tag, values.*.image.tag]
    when: MajorVersionChanges
    effect: Uncertain
    because: one version may not read what the other writes

  # Kubernetes, directly or inside an Object. The source is the API server's validation of an update.
  - kinds: [PersistentVolumeClaim.core]
    fields: [spec.resources.requests.storage]
    when: Grows
    effect: OneWay
    because: a volume cannot be made smaller again
  - kinds: [PersistentVolumeClaim.core]
    fields: [spec.resources.requests.storage]
    when: Shrinks
    effect: Refused
    because: a volume cannot be made smaller
  - kinds: [PersistentVolumeClaim.core]
    fields: [spec.accessModes, spec.storageClassName, spec.volumeMode, spec.volumeName, spec.selector, spec.dataSource, spec.dataSourceRef]
    effect: Refused
    because: this is fixed when the claim is created
  - kinds: [PersistentVolume.core]
    fields: [spec.csi, spec.nfs, spec.hostPath, spec.local, spec.volumeMode, spec.nodeAffinity]
    effect: Refused
    because: a volume's source is fixed when it is created
  - kinds: [Deployment.apps, StatefulSet.apps, DaemonSet.apps, ReplicaSet.apps, Job.batch]
    fields: [spec.selector]
    effect: Refused
    because: a workload's selector is fixed when it is created
  - kinds: [StatefulSet.apps]
    fields: [spec.volumeClaimTemplates, spec.serviceName, spec.podManagementPolicy]
    effect: Refused
    because: this is fixed when the StatefulSet is created
  - kinds: [StatefulSet.apps]
    fields: [spec.replicas]
    when: Shrinks
    where: {spec.persistentVolumeClaimRetentionPolicy.whenScaled: Delete}
    effect: OneWay
    because: the volumes of the replicas that go are deleted
  - kinds: [StatefulSet.apps]
    fields: [spec.persistentVolumeClaimRetentionPolicy]
    effect: Uncertain
    because: this decides whether volumes are deleted with their Pods
  - kinds: [Job.batch]
    fields: [spec.template, spec.completions, spec.completionMode, spec.podFailurePolicy, spec.backoffLimitPerIndex, spec.successPolicy, spec.managedBy]
    effect: Refused
    because: this is fixed when the Job is created
  - kinds: [Service.core]
    fields: [spec.clusterIP, spec.clusterIPs]
    effect: Refused
    because: this is fixed once the Service has it
  - kinds: [Service.core]
    fields: [spec.loadBalancerClass]
    where: {spec.type: LoadBalancer}
    effect: Refused
    because: this is fixed once the Service has a load balancer
  - kinds: [Service.core]
    fields:
      - spec.type
      - metadata.annotations[service.beta.kubernetes.io/aws-load-balancer-scheme]
      - metadata.annotations[service.beta.kubernetes.io/aws-load-balancer-type]
      - metadata.annotations[service.beta.kubernetes.io/aws-load-balancer-internal]
      - metadata.annotations[service.beta.kubernetes.io/azure-load-balancer-internal]
      - metadata.annotations[networking.gke.io/load-balancer-type]
    where: {spec.type: LoadBalancer}
    effect: Uncertain
    because: the load balancer goes, and a new one has another address
  - kinds: [ConfigMap.core, Secret.core]
    fields: [data, binaryData, stringData, immutable]
    where: {immutable: true}
    effect: Refused
    because: it is immutable
  - kinds: [ConfigMap.core, Secret.core]
    fields: [immutable]
    when: TurnsOn
    effect: OneWay
    because: it stays immutable for good
  - kinds: [Secret.core]
    fields: [type]
    effect: Refused
    because: a Secret's type is fixed when it is created
  - kinds: [RoleBinding.rbac.authorization.k8s.io, ClusterRoleBinding.rbac.authorization.k8s.io]
    fields: [roleRef]
    effect: Refused
    because: a binding's role is fixed when it is created
  - kinds: [StorageClass.storage.k8s.io]
    fields: [provisioner, parameters, reclaimPolicy, volumeBindingMode]
    effect: Refused
    because: this is fixed when the class is created
  - kinds: [PriorityClass.scheduling.k8s.io]
    fields: [value, preemptionPolicy]
    effect: Refused
    because: this is fixed when the class is created
  - kinds: [IngressClass.networking.k8s.io]
    fields: [spec.controller]
    effect: Refused
    because: this is fixed when the class is created

  # CloudNativePG. The source is its webhook for a Cluster.
  - kinds: [Cluster.postgresql.cnpg.io]
    fields: [spec.imageName, spec.imageCatalogRef.major]
    when: MajorVersionChanges
    effect: OneWay
    because: the data is upgraded in place, and CloudNativePG refuses an earlier major version
  - kinds: [Cluster.postgresql.cnpg.io]
    fields: [spec.imageName, spec.imageCatalogRef.major]
    when: Dropped
    effect: Uncertain
    because: what then applies may be another major version
  - kinds: [Cluster.postgresql.cnpg.io]
    fields: &cnpg-sizes [spec.storage.size, spec.walStorage.size, spec.tablespaces.storage.size,
      spec.storage.pvcTemplate.resources.requests.storage, spec.walStorage.pvcTemplate.resources.requests.storage]
    when: Grows
    effect: OneWay
    because: CloudNativePG refuses to make a volume smaller again
  - kinds: [Cluster.postgresql.cnpg.io]
    fields: *cnpg-sizes
    when: Shrinks
    effect: Refused
    because: a volume cannot be made smaller
  - kinds: [Cluster.postgresql.cnpg.io]
    fields: [spec.walStorage.size, spec.tablespaces.name]
    when: TurnsOn
    effect: OneWay
    because: a volume for WAL or a tablespace cannot be removed again
  - kinds: [Cluster.postgresql.cnpg.io]
    fields: [spec.walStorage.size, spec.tablespaces.name]
    when: Dropped
    effect: Refused
    because: a volume for WAL or a tablespace cannot be removed
  - kinds: [Cluster.postgresql.cnpg.io]
    fields: [spec.postgresUID, spec.postgresGID]
    effect: Refused
    because: the owner of the data is fixed when the cluster is created
  - kinds: [Cluster.postgresql.cnpg.io]
    fields: [spec.replica.enabled]
    when: TurnsOff
    effect: OneWay
    because: this promotes the replica, which may then no longer follow its source

  # Any provider. These carry what the sources above say over to every kind that uses the same field names.
  - kinds: ["*"]
    fields: [engineVersion, databaseVersion]
    when: MajorVersionChanges
    effect: OneWay
    because: a database cannot return to an earlier major version
  - kinds: ["*"]
    fields: [engineVersion, databaseVersion]
    when: VersionGoesDown
    effect: Refused
    because: a database cannot go to an earlier version
  - kinds: ["*"]
    fields: &kubernetes [kubernetesVersion, minMasterVersion, nodeVersion, orchestratorVersion, defaultNodePool.orchestratorVersion, kafkaVersion]
    when: VersionGoesUp
    effect: OneWay
    because: a cluster cannot return to an earlier version
  - kinds: ["*"]
    fields: *kubernetes
    when: VersionGoesDown
    effect: Refused
    because: a cluster cannot go to an earlier version
  - kinds: &versioned ["*Instance.*", "*Cluster.*", "*Server.*", "*Database.*", "*Domain.*", "*Broker.*", "*Cache.*", NodeGroup.*, NodePool.*]
    fields: &own-version [version, redisVersion, majorEngineVersion, elasticsearchVersion, postgresVersion, serverVersion]
    when: VersionGoesDown
    effect: Refused
    because: a server cannot go to an earlier version
  - kinds: *versioned
    fields: *own-version
    when: MajorVersionChanges
    effect: OneWay
    because: a server cannot return to an earlier major version
  - kinds: ["*"]
    fields: [retentionPolicy.isLocked, purgeProtectionEnabled, objectLockEnabled]
    when: TurnsOn
    effect: OneWay
    because: this lock can never be lifted
  - kinds: ["*"]
    fields: [engineVersion, databaseVersion]
    effect: Uncertain
    because: a provider may not offer a way back to an earlier minor version
  - kinds: ["*"]
    fields: [allocatedStorage, storageGB, storageGb, diskSize, diskSizeGb, dataDiskSizeGb, settings.dataDiskSizeGb, storageCapacity,
      ebsOptions.volumeSize, rootBlockDevice.volumeSize, osDisk.diskSizeGb, brokerNodeGroupInfo.storageInfo.ebsStorageInfo.volumeSize]
    when: Grows
    effect: OneWay
    because: storage cannot be made smaller again
  - kinds: ["*"]
    fields: [allocatedStorage, storageGB, storageGb, diskSize, diskSizeGb, dataDiskSizeGb, settings.dataDiskSizeGb, storageCapacity,
      ebsOptions.volumeSize, rootBlockDevice.volumeSize, osDisk.diskSizeGb, brokerNodeGroupInfo.storageInfo.ebsStorageInfo.volumeSize]
    when: Shrinks
    effect: Refused
    because: storage cannot be made smaller
  - kinds: ["*"]
    fields: [region, location]
    effect: Refused
    because: a resource cannot move to another region
  - kinds: ["*"]
    fields: [storageEncrypted]
    effect: Refused
    because: storage is encrypted, or not, when it is created
  - kinds: [VPC, Subnet]
    fields: [cidrBlock]
    effect: Refused
    because: the address range of a network is fixed when it is created

  # Crossplane itself.
  - kinds: ["*"]
    fields: ["metadata.annotations[crossplane.io/external-name]"]
    when: Dropped
    effect: OneWay
    because: the provider lets go of the external resource, and creates one under the object's name
  - kinds: ["*"]
    fields: ["metadata.annotations[crossplane.io/external-name]"]
    effect: OneWay
    because: the provider lets go of the external resource, and adopts or creates one under the new name
  - kinds: ["*"]
    fields: [spec.providerConfigRef]
    effect: Uncertain
    because: another ProviderConfig may be another account, in which the provider creates a second resource
