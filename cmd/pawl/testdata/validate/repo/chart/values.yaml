name: acme
kind: small
