# A part of four kinds of crossplane-contrib/provider-upjet-aws. schema.rs explains the keys.
- kind: Instance
  service: rds
  clusterVersion: v1beta3
  idPrefix: db-
  arguments:
    allocatedStorage: {shape: number, computed: 20, deferred: true}
    allowMajorVersionUpgrade: {shape: boolean}
    applyImmediately: {shape: boolean}
    autoMinorVersionUpgrade: {shape: boolean, computed: true}
    availabilityZone: {computed: eu-west-1a, forceNew: true, lateInit: never}
    backupRetentionPeriod: {shape: number, computed: 1}
    backupWindow: {computed: "02:10-02:40"}
    dbName: {computed: "", forceNew: true, lateInit: never}
    deletionProtection: {shape: boolean}
    enabledCloudwatchLogsExports: {shape: set}
    engine: {computed: postgres, forceNew: true}
    engineVersion: {computed: "15.4", deferred: true}
    instanceClass: {deferred: true}
    iops: {shape: number, computed: 0, deferred: true}
    maintenanceWindow: {computed: ""}
    maxAllocatedStorage: {shape: number}
    multiAz: {shape: boolean, computed: false, deferred: true}
    parameterGroupName:
      computed: default.postgres15
      reference: {kind: ParameterGroup, field: parameterGroupNameRef, selector: parameterGroupNameSelector}
    password: {shape: secret}
    performanceInsightsEnabled: {shape: boolean}
    performanceInsightsKmsKeyId: {computed: ""}
    performanceInsightsRetentionPeriod: {shape: number, computed: 0}
    port: {shape: number, computed: 5432}
    publiclyAccessible: {shape: boolean}
    region: {forceNew: true}
    skipFinalSnapshot: {shape: boolean}
    storageEncrypted: {shape: boolean, forceNew: true}
    storageThroughput: {shape: number, computed: 0, deferred: true}
    storageType: {computed: gp2, deferred: true}
    tags: {shape: map}
    username: {computed: postgres, forceNew: true}
    vpcSecurityGroupIds:
      shape: set
      computed: [sg-default]
      reference: {kind: SecurityGroup, field: vpcSecurityGroupIdRefs, selector: vpcSecurityGroupIdSelector}
  attributes: [address, endpoint, engineVersionActual, latestRestorableTime, resourceId, status]
- kind: ParameterGroup
  service: rds
  clusterVersion: v1beta1
  arguments:
    description: {computed: Managed by Terraform, forceNew: true}
    family: {forceNew: true}
    parameter: {shape: parameters}
    region: {forceNew: true}
    tags: {shape: map}
- kind: SecurityGroup
  service: ec2
  clusterVersion: v1beta1
  idPrefix: sg-
  arguments:
    description: {computed: Managed by Terraform, forceNew: true}
    region: {forceNew: true}
    tags: {shape: map}
- kind: NodeGroup
  service: eks
  clusterVersion: v1beta2
  arguments:
    clusterName: {forceNew: true}
    diskSize: {shape: number, computed: 20, forceNew: true}
    labels: {shape: map}
    region: {forceNew: true}
    scalingConfig: {shape: scaling, lateInit: unlessInitProvider}
    tags: {shape: map}
  attributes: [status]
