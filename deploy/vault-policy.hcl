# The least that Pawl's token needs, for the default mount kv.

# Store the Clusters' tokens, and spec.secrets.
path "kv/data/*" {
  capabilities = ["create", "read", "update"]
}

# Find what a deleted Cluster or Tenant leaves, and remove it under deletionPolicy Delete.
path "kv/metadata/*" {
  capabilities = ["read", "list", "delete"]
}

# Hide it under deletionPolicy Archive.
path "kv/delete/*" {
  capabilities = ["update"]
}

# Bring it back when the object is restored, or applied again.
path "kv/undelete/*" {
  capabilities = ["update"]
}

# Keep the token alive. Vault's policy "default" allows these two as well.
path "auth/token/lookup-self" {
  capabilities = ["read"]
}

path "auth/token/renew-self" {
  capabilities = ["update"]
}
