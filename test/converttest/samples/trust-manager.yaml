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
