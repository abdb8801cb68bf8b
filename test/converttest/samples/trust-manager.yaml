apiVersion: trust.cert-manager.io/v1alpha1
kind: Bundle
metadata: {name: roots}
spec:
  sources:
    - useDefaultCAs: true
    - secret: {name: internal-ca, key: ca.crt}
    - configMap: {selector: {}, includeAllKeys: true}
  target:
    configMap: {key: roots.pem, metadata: {labels: {trust: company}}}
    additionalFormats:
      jks: {key: roots.jks, password: changeit}
      pkcs12: {key: roots.p12, password: ""}
    namespaceSelector: {matchExpressions: [{key: trust, operator: Exists}]}
status:
  conditions: [{type: Synced, status: "True", reason: Synced}]
---
apiVersion: trust.cert-manager.io/v1alpha1
kind: Bundle
metadata: {name: locked}
spec:
  sources: [{useDefaultCAs: true}]
  target:
    secret: {key: roots.pem}
    additionalFormats:
      pkcs12: {key: roots.p12, password: hush-store, profile: Modern2023}
---
apiVersion: trust-manager.io/v1alpha2
kind: ClusterBundle
metadata: {name: next}
spec:
  defaultCAs: {provider: System}
  sourceRefs:
    - {kind: Secret, name: internal-ca, key: ca.crt}
    - {kind: ConfigMap, selector: {matchLabels: {trust: company}}, key: "*"}
  target:
    namespaceSelector: {}
    configMap:
      metadata: {labels: {trust: company}}
      data: [{key: roots.pem}, {key: roots.p12, format: PKCS12, password: changeit}]
    secret:
      data: [{key: roots.p12, format: PKCS12, password: changeit}]
