# `make up` stores examples/operators/catalog in this ConfigMap. A published catalog is named by its image:
#   source: {image: {ref: registry.example.com/catalog:latest}}
#   pollInterval: 10m
apiVersion: pawl.dev/v1alpha1
kind: Catalog
metadata:
  name: examples
spec:
  source:
    configMap:
      name: example-catalog
