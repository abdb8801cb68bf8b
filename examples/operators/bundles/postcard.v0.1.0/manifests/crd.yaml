apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
  name: postcards.postcard.example.com
spec:
  group: postcard.example.com
  names:
    kind: Postcard
    plural: postcards
  scope: Namespaced
  versions:
    - name: v1
      served: true
      storage: true
      schema:
        openAPIV3Schema:
          type: object
          properties:
            spec:
              type: object
              properties:
                greeting:
                  type: string
                to:
                  type: string
