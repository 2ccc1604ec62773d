apiVersion: v2
name: tidegate
description: Tidegate's controller, for the hub. Install tidegate-crd first.
type: application
version: 0.3.0
appVersion: 0.3.0
