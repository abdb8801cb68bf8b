# Pawl with all that it works with, for a trial on one machine: see docs/how-to/install.md.
# The passwords here are public, so every port is published on loopback only.
name: pawl

x-pawl: &pawl
  build: .
  environment:
    KUBECONFIG: /k3s/kubeconfig
    TEMPORAL_ADDRESS: temporal:7233
    VAULT_ADDR: http://vault:8200
    VAULT_TOKEN: pawl-trial
    PAWL_VAULT_MOUNT: secret
    # Not matrix: from outside k3s, a worker cannot reach a homeserver's Service.
    PAWL_GROUPS: onboarding,replication,trust,automations,operators
  volumes: [kubeconfig:/k3s:ro]
  networks: [default, cluster]

x-gitea: &gitea
  image: gitea/gitea:1.25.5-rootless
  environment:
    GITEA__database__DB_TYPE: sqlite3
    GITEA__security__INSTALL_LOCK: "true"
    GITEA__server__ROOT_URL: http://localhost:3000/
    GITEA__server__SSH_DOMAIN: localhost
    GITEA__service__DISABLE_REGISTRATION: "true"
  volumes: [gitea:/var/lib/gitea, gitea-config:/etc/gitea]

x-k3s-image: &k3s-image rancher/k3s:v1.34.3-k3s1

x-patience: &patience {interval: 3s, timeout: 5s, retries: 60}

services:
  pawl:
    <<: *pawl
    command: [run, --server=https://k3s:6443, --listen=:8080]
    ports: [127.0.0.1:8080:8080]
    read_only: true
    tmpfs: [/tmp]
    cap_drop: [ALL]
    restart: unless-stopped
    depends_on:
      gitea-secret: {condition: service_completed_successfully}
      vault: {condition: service_healthy}

  pawl-install:
    <<: *pawl
    command: [install, --server=https://k3s:6443, --wait]
    depends_on:
      k3s: {condition: service_healthy}
      temporal: {condition: service_started}

  k3s:
    image: *k3s-image
    command: [server, --tls-san=k3s, --disable=traefik, --write-kubeconfig=/k3s/kubeconfig, --write-kubeconfig-mode=644]
    # The node is named after its host, and must keep that name when the container is made again.
    hostname: k3s
    privileged: true
    tmpfs: [/run, /var/run]
    ports: [127.0.0.1:6443:6443]
    networks: [cluster]
    volumes: [k3s:/var/lib/rancher/k3s, k3s-node:/etc/rancher/node, kubeconfig:/k3s]
    restart: unless-stopped
    healthcheck:
      <<: *patience
      test: [CMD, kubectl, --kubeconfig=/k3s/kubeconfig, get, --raw=/readyz]

  postgres:
    image: postgres:16
    environment: {POSTGRES_USER: temporal, POSTGRES_PASSWORD: pawl-trial}
    volumes: [postgres:/var/lib/postgresql/data]
    restart: unless-stopped
    healthcheck:
      <<: *patience
      # While it sets itself up, it answers only on its socket.
      test: [CMD, pg_isready, --host=127.0.0.1, --username=temporal]

  temporal-schema:
    image: temporalio/admin-tools:1.31.0
    environment: {SQL_PASSWORD: pawl-trial}
    entrypoint: [sh, -euc]
    command:
      - |
        migrate() {
          tool="temporal-sql-tool --plugin postgres12 --ep postgres -p 5432 -u temporal --db $$1"
          $$tool create
          $$tool setup-schema -v 0.0
          $$tool update-schema -d /etc/temporal/schema/postgresql/v12/$$2/versioned
        }
        migrate temporal temporal
        migrate temporal_visibility visibility
    depends_on:
      postgres: {condition: service_healthy}

  temporal:
    image: temporalio/server:1.31.0
    environment:
      DB: postgres12
      DB_PORT: "5432"
      POSTGRES_SEEDS: postgres
      POSTGRES_USER: temporal
      POSTGRES_PWD: pawl-trial
      BIND_ON_IP: 0.0.0.0
      DYNAMIC_CONFIG_FILE_PATH: /etc/temporal/pawl.yaml
    configs: [{source: temporal, target: /etc/temporal/pawl.yaml}]
    ports: [127.0.0.1:7233:7233]
    restart: unless-stopped
    depends_on:
      temporal-schema: {condition: service_completed_successfully}

  temporal-ui:
    image: temporalio/ui:2.49.1
    environment: {TEMPORAL_ADDRESS: "temporal:7233"}
    ports: [127.0.0.1:8233:8080]
    restart: unless-stopped
    depends_on: [temporal]

  # Not in dev mode, which would forget at a restart the secrets that k3s and Gitea still use.
  vault:
    image: hashicorp/vault:2.0.3
    environment: {VAULT_ADDR: "http://127.0.0.1:8200", VAULT_TOKEN: pawl-trial}
    entrypoint: [sh, -euc]
    command:
      - |
        keys=/vault/file/keys
        as_root() { VAULT_TOKEN=$$(sed -n 's/^Initial Root Token: //p' $$keys) vault "$$@"; }
        prepare() {
          [ -s $$keys ] || vault operator init -key-shares=1 -key-threshold=1 > $$keys || return
          vault operator unseal "$$(sed -n 's/^Unseal Key 1: //p' $$keys)" || return
          vault token lookup || as_root token create -orphan -id=$$VAULT_TOKEN || return
          vault read secret/config || vault secrets enable -path=secret kv-v2
        }
        until prepare > /dev/null; do sleep 1; done &
        exec vault server -config=/vault/config/pawl.hcl
    configs: [{source: vault, target: /vault/config/pawl.hcl}]
    cap_add: [IPC_LOCK]
    ports: [127.0.0.1:8200:8200]
    volumes: [vault:/vault/file]
    restart: unless-stopped
    healthcheck:
      <<: *patience
      test: [CMD, vault, read, secret/config]

  gitea:
    <<: *gitea
    ports: [127.0.0.1:3000:3000, 127.0.0.1:2222:2222]
    restart: unless-stopped
    healthcheck:
      <<: *patience
      test: [CMD, curl, --fail, --silent, "http://127.0.0.1:3000/api/healthz"]

  # The user platform, the organisation catalogs, and a token for Pawl.
  gitea-setup:
    <<: *gitea
    entrypoint: [sh, -euc]
    command:
      - |
        token=/var/lib/gitea/pawl-token
        [ -s $$token ] && exit
        gitea admin user list | grep -q platform ||
          gitea admin user create --admin --username platform --password pawl-trial --email platform@example.invalid --must-change-password=false
        curl --silent --user platform:pawl-trial --header 'Content-Type: application/json' --data '{"username": "catalogs"}' http://gitea:3000/api/v1/orgs
        gitea admin user generate-access-token --username platform --token-name pawl-$$(date +%s) --scopes all --raw > $$token.new
        tail -n 1 $$token.new > $$token
    depends_on:
      gitea: {condition: service_healthy}

  # The Secret that the examples name.
  gitea-secret:
    image: *k3s-image
    entrypoint: [sh, -euc]
    command:
      - |
        kubectl="kubectl --kubeconfig=/k3s/kubeconfig --server=https://k3s:6443 --namespace=pawl-system"
        $$kubectl get secret gitea ||
          $$kubectl create secret generic gitea --from-literal=type=gitea --from-literal=endpoint=http://gitea:3000 --from-file=token=/gitea/pawl-token
    volumes: [kubeconfig:/k3s:ro, gitea:/gitea:ro]
    networks: [cluster]
    depends_on:
      gitea-setup: {condition: service_completed_successfully}
      pawl-install: {condition: service_completed_successfully}

configs:
  temporal:
    content: |
      system.enableActivityEagerExecution: [{value: true}]
  vault:
    content: |
      ui                 = true
      disable_mlock      = true
      disable_clustering = true
      storage "file" { path = "/vault/file/data" }
      listener "tcp" {
        address     = "0.0.0.0:8200"
        tls_disable = true
      }

networks:
  # k3s is on this network alone. A pod that reached Temporal or its database could act with Pawl's rights.
  cluster:

volumes:
  gitea:
  gitea-config:
  k3s:
  k3s-node:
  kubeconfig:
  postgres:
  vault:
