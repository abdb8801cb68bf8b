dependencies:
  - type: olm.package
    value:
      packageName: greeter
      version: ">=1.0.0"
