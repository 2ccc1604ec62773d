apiVersion: v2
name: tidegate-crd
description: The CRDs of Tidegate. Uninstalling this chart keeps them.
type: application
version: 0.2.0
appVersion: 0.2.0
