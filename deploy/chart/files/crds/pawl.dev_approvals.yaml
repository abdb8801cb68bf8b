---
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
  annotations:
    controller-gen.kubebuilder.io/version: v0.23.0
  name: approvals.pawl.dev
spec:
  group: pawl.dev
  names:
    categories:
    - pawl
    kind: Approval
    listKind: ApprovalList
    plural: approvals
    singular: approval
  scope: Cluster
  versions:
  - additionalPrinterColumns:
    - jsonPath: .spec.decision
      name: Decision
      type: string
    - jsonPath: .spec.by
      name: By
      type: string
    - jsonPath: .metadata.creationTimestamp
      name: Age
      type: date
    - jsonPath: .spec.comment
      name: Comment
      type: string
    name: v1alpha1
    schema:
      openAPIV3Schema:
        description: Approval answers one request of an AutomationRun. It is a separate
          kind, so approvers need no right to edit runs.
        properties:
          apiVersion:
            description: |-
              APIVersion defines the versioned schema of this representation of an object.
              Servers should convert recognized schemas to the latest internal value, and
              may reject unrecognized values.
              More info: https://git.k8s.io/community/contributors/devel/sig-architecture/api-conventions.md#resources
            type: string
          kind:
            description: |-
              Kind is a string value representing the REST resource this object represents.
              Servers may infer this from the endpoint the client submits requests to.
              Cannot be updated.
              In CamelCase.
              More info: https://git.k8s.io/community/contributors/devel/sig-architecture/api-conventions.md#types-kinds
            type: string
          metadata:
            type: object
          spec:
            description: Spec is the answer.
            properties:
              automation:
                description: Automation is the name of the run's Automation.
                maxLength: 63
                type: string
              by:
                description: By is the name of the user who creates the Approval.
                  The API server refuses any other name.
                maxLength: 512
                type: string
              comment:
                description: Comment explains the decision.
                maxLength: 1000
                type: string
              decision:
                description: Decision is Approved or Rejected.
                enum:
                - Approved
                - Rejected
                type: string
              plan:
                description: Plan identifies the plan that is answered. Take it from
                  the run's status.approvals.
                maxLength: 63
                type: string
              run:
                description: Run is the name of the AutomationRun.
                maxLength: 63
                type: string
            required:
            - automation
            - by
            - decision
            - plan
            - run
            type: object
            x-kubernetes-validations:
            - message: 'cannot change: `pawl replay` on the run asks again'
              rule: self == oldSelf
        required:
        - spec
        type: object
        x-kubernetes-validations:
        - message: metadata.name must be <spec.run>.<spec.plan>
          rule: self.metadata.name == self.spec.run + '.' + self.spec.plan
    served: true
    storage: true
    subresources: {}
