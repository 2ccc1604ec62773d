apiVersion: v2
name: tidegate-agent
description: Tidegate's agent, for each member. Uninstalling this chart keeps what the agent deployed.
type: application
version: 0.3.0
appVersion: 0.3.0
