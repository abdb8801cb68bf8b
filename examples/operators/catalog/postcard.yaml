schema: olm.package
name: postcard
defaultChannel: stable
---
schema: olm.channel
package: postcard
name: stable
entries:
  - name: postcard.v0.1.0
---
schema: olm.bundle
package: postcard
name: postcard.v0.1.0
image: bundles.invalid/postcard:v0.1.0
properties:
  - type: olm.package
    value: {packageName: postcard, version: 0.1.0}
  - type: olm.gvk
    value: {group: postcard.example.com, version: v1, kind: Postcard}
  - type: olm.package.required
    value: {packageName: greeter, versionRange: ">=1.0.0"}
  - type: olm.gvk.required
    value: {group: greeter.example.com, version: v1, kind: Greeting}
