defaultNamespace: shop

# A commit that breaks the first cluster reaches no other.
rolloutStrategy:
  maxUnavailable: 1

targetCustomizations:
  - name: prod
    clusterSelector:
      matchLabels:
        env: prod
    yaml:
      overlays: [prod]

# Each site may change this label without the Service showing as Modified.
diff:
  comparePatches:
    - kind: Service
      name: web
      jsonPointers: [/metadata/labels/exposure]
