apiVersion: v2
name: pawl
description: An event-driven workflow orchestrator for Kubernetes platform teams
type: application
version: 0.1.0
appVersion: 0.1.0
kubeVersion: ">=1.31.0-0"
annotations:
  artifacthub.io/license: Apache-2.0
