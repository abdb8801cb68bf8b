schema: olm.channel
package: shop
name: stable
entries:
  - name: shop.v1.0.0
---
schema: olm.bundle
package: shop
name: shop.v1.0.0
image: example.invalid/shop:1.0.0
properties:
  - {type: olm.package, value: {packageName: shop, version: 1.0.0}}
  - {type: olm.package.required, value: {packageName: queue, versionRange: <2.0.0}}
  - {type: olm.gvk.required, value: {group: example.com, version: v1, kind: Cache}}
---
schema: olm.channel
package: cache
name: stable
entries:
  - name: cache.v1.0.0
---
schema: olm.bundle
package: cache
name: cache.v1.0.0
image: example.invalid/cache:1.0.0
properties:
  - {type: olm.package, value: {packageName: cache, version: 1.0.0}}
  - {type: olm.gvk, value: {group: example.com, version: v1, kind: Cache}}
  - {type: olm.package.required, value: {packageName: queue, versionRange: ">=1.0.0"}}
---
schema: olm.deprecations
package: cache
entries:
  - reference: {schema: olm.package}
    message: Use queue alone.
---
schema: olm.channel
package: queue
name: stable
entries:
  - name: queue.v1.0.0
  - name: queue.v2.0.0
    replaces: queue.v1.0.0
---
schema: olm.bundle
package: queue
name: queue.v1.0.0
image: example.invalid/queue:1.0.0
properties:
  - {type: olm.package, value: {packageName: queue, version: 1.0.0}}
---
schema: olm.bundle
package: queue
name: queue.v2.0.0
image: example.invalid/queue:2.0.0
properties:
  - {type: olm.package, value: {packageName: queue, version: 2.0.0}}
