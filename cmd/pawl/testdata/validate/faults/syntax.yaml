apiVersion: pawl.dev/v1alpha1
kind: Tenant
metadata: {name: a}
---
apiVersion: pawl.dev/v1alpha1
kind: Tenant
metadata:
	name: b
---
apiVersion: pawl.dev/v1alpha1
metadata: {name: c}
