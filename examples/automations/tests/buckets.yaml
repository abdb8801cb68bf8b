apiVersion: pawl.dev/v1alpha1
kind: AutomationTest
metadata: {name: a bucket for each region}
automation: buckets
passes:
  - object:
      metadata: {name: c-prod}
      spec: {tenantRef: {name: t-acme}, facts: {regions: "eu-west-1, us-east-2"}}
    found:
      buckets: {status: {conditions: [{type: Ready, status: "True"}]}}
    made:
      buckets:
        - {metadata: {name: c-prod-backup-eu-west-1}, spec: {forProvider: {region: eu-west-1}}}
        - {metadata: {name: c-prod-backup-us-east-2}}
      list:
        - data: {buckets: c-prod-backup-eu-west-1 c-prod-backup-us-east-2}
  - object: {spec: {facts: {regions: "ap-south-1, eu-west-1"}}}
    made:
      buckets:
        - metadata: {name: c-prod-backup-ap-south-1}
      list:
        - data: {buckets: c-prod-backup-ap-south-1 c-prod-backup-eu-west-1}
    held: [Bucket.s3.aws.upbound.io c-prod-backup-us-east-2]
undo:
  deleted: [ConfigMap default/c-prod-buckets]
  held:
    - Bucket.s3.aws.upbound.io c-prod-backup-ap-south-1
    - Bucket.s3.aws.upbound.io c-prod-backup-eu-west-1
    - Bucket.s3.aws.upbound.io c-prod-backup-us-east-2
---
apiVersion: pawl.dev/v1alpha1
kind: AutomationTest
metadata: {name: no regions}
automation: buckets
passes:
  - object: {metadata: {name: c-dev}, spec: {tenantRef: {name: t-acme}}}
    matches: false
