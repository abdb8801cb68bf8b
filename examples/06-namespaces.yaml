# The label puts a namespace in a Tenant. Setting it takes the verb "join" on that Tenant, which its owners have.
apiVersion: v1
kind: Namespace
metadata:
  name: acme-web
  labels:
    pawl.dev/tenant: t-acme
---
apiVersion: v1
kind: Namespace
metadata:
  name: acme-db
  labels:
    pawl.dev/tenant: t-acme
    tier: one
