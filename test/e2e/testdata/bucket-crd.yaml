# A fake of the Bucket of Crossplane's provider for AWS, with only the fields that the example uses.
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata: {name: buckets.s3.aws.upbound.io}
spec:
  group: s3.aws.upbound.io
  names: {kind: Bucket, plural: buckets}
  scope: Cluster
  versions:
    - name: v1beta1
      served: true
      storage: true
      subresources: {status: {}}
      schema:
        openAPIV3Schema:
          type: object
          properties:
            spec:
              type: object
              properties:
                forProvider: {type: object, required: [region], properties: {region: {type: string}}}
            status:
              type: object
              properties:
                conditions:
                  type: array
                  items: {type: object, properties: {type: {type: string}, status: {type: string}}}
