defaultNamespace: shop

# A commit that breaks the canary reaches no other cluster, and is rolled back.
rolloutStrategy:
  maxUnavailable: 1
  progressDeadline: 20s
  onFailure: Rollback
  partitions:
    - name: canary
      clusterSelector:
        matchLabels:
          env: dev
      gate:
        soak: 2s
    - name: rest
      clusterSelector:
        matchExpressions:
          - {key: env, operator: NotIn, values: [dev]}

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
