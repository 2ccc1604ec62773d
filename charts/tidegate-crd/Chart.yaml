apiVersion: v2
name: tidegate-crd
description: The CRDs of Tidegate. Uninstalling this chart keeps them.
type: application
version: 0.3.0
appVersion: 0.3.0
