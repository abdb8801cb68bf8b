# The kind that the Crossplane example assumes, in the shape that Crossplane 2 gives a namespaced composite resource.
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata: {name: postgresqlinstances.database.example.com}
spec:
  group: database.example.com
  names: {kind: PostgreSQLInstance, plural: postgresqlinstances}
  scope: Namespaced
  versions:
    - name: v1alpha1
      served: true
      storage: true
      subresources: {status: {}}
      schema:
        openAPIV3Schema:
          type: object
          properties:
            spec:
              type: object
              required: [storageGB, connectionSecretName]
              properties:
                storageGB: {type: integer}
                connectionSecretName: {type: string}
                crossplane: {type: object, x-kubernetes-preserve-unknown-fields: true}
            status: {type: object, x-kubernetes-preserve-unknown-fields: true}
