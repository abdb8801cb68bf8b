# The least that Pawl's token needs, for the default mount kv.

# Store the Clusters' tokens.
path "kv/data/*" {
  capabilities = ["create", "read", "update"]
}

# Find what a deleted Cluster leaves, and remove it under deletionPolicy Delete.
path "kv/metadata/*" {
  capabilities = ["read", "list", "delete"]
}

# Hide it under deletionPolicy Archive.
path "kv/delete/*" {
  capabilities = ["update"]
}
