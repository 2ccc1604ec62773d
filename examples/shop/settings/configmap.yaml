apiVersion: v1
kind: ConfigMap
metadata:
  name: settings
data:
  greeting: Welcome to the shop
