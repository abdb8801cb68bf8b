# Temporal's four services in one process. There is no dynamic config, so every setting has its default.
# Each variable is the port of that name.
log: {stdout: true, level: warn}

persistence:
  defaultStore: temporal
  visibilityStore: visibility
  numHistoryShards: 4
  datastores:
    temporal:
      sql:
        <<: &postgres {pluginName: postgres12, connectProtocol: tcp, connectAddr: "127.0.0.1:${postgres}", user: postgres}
        databaseName: temporal
        maxConns: 20
        maxIdleConns: 20
    visibility:
      sql: {<<: *postgres, databaseName: visibility, maxConns: 10, maxIdleConns: 10}

global:
  membership: {maxJoinDuration: 30s, broadcastAddress: 127.0.0.1}

services:
  frontend:
    rpc: {bindOnIP: 127.0.0.1, grpcPort: ${temporal}, membershipPort: ${temporal-membership}}
  history:
    rpc: {bindOnIP: 127.0.0.1, grpcPort: ${history}, membershipPort: ${history-membership}}
  matching:
    rpc: {bindOnIP: 127.0.0.1, grpcPort: ${matching}, membershipPort: ${matching-membership}}
  worker:
    rpc: {bindOnIP: 127.0.0.1, grpcPort: ${system-worker}, membershipPort: ${system-worker-membership}}

clusterMetadata:
  failoverVersionIncrement: 10
  masterClusterName: active
  currentClusterName: active
  clusterInformation:
    active: {enabled: true, initialFailoverVersion: 1, rpcAddress: "127.0.0.1:${temporal}"}
