# Changes that providers refuse or cannot undo. docs/plan.md describes the format; `--irreversible FILE` puts a file
# of your own before this one. The first rule that applies to a change decides.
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

  # Any provider. These carry what the sources above say over to every kind that uses the same field names.
  - kinds: ["*"]
    fields: [engineVersion, databaseVersion]
    when: MajorVersionChanges
    effect: OneWay
    because: a database cannot return to an earlier major version
  - kinds: ["*"]
    fields: [engineVersion, databaseVersion]
    effect: Uncertain
    because: a provider may not offer a way back to an earlier minor version
  - kinds: ["*"]
    fields: [allocatedStorage, storageGB, storageGb, diskSize, diskSizeGb, dataDiskSizeGb, settings.dataDiskSizeGb]
    when: Grows
    effect: OneWay
    because: storage cannot be made smaller again
  - kinds: ["*"]
    fields: [allocatedStorage, storageGB, storageGb, diskSize, diskSizeGb, dataDiskSizeGb, settings.dataDiskSizeGb]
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
    effect: OneWay
    because: the provider lets go of the external resource, and adopts or creates one under the new name
  - kinds: ["*"]
    fields: [spec.providerConfigRef]
    effect: Uncertain
    because: another ProviderConfig may be another account, in which the provider creates a second resource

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
