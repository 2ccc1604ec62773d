apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
  annotations:
    helm.sh/resource-policy: keep
  name: gitrepos.fleet.cattle.io
spec:
  group: fleet.cattle.io
  names:
    categories:
    - fleet
    kind: GitRepo
    plural: gitrepos
    singular: gitrepo
  scope: Namespaced
  versions:
  - additionalPrinterColumns:
    - jsonPath: .spec.repo
      name: Repo
      type: string
    - jsonPath: .status.commit
      name: Commit
      type: string
    - jsonPath: .status.display.readyBundleDeployments
      name: Ready
      type: string
    - jsonPath: .status.display.state
      name: State
      type: string
    - jsonPath: .status.conditions[?(@.type=="Ready")].message
      name: Status
      type: string
    - jsonPath: .metadata.creationTimestamp
      name: Age
      type: date
    name: v1alpha1
    schema:
      openAPIV3Schema:
        description: A git repository whose folders become Bundles.
        properties:
          spec:
            description: What to read from a repository, and where to deploy it.
            properties:
              branch:
                description: The branch to follow. Defaults to the remote's default branch.
                type: string
              bundles:
                description: The bundles, listed one by one. Wins over `paths`.
                items:
                  description: One bundle of a repository.
                  properties:
                    base:
                      description: The bundle's folder.
                      type: string
                    options:
                      description: A file within it to read in place of `fleet.yaml`.
                      type: string
                  type: object
                type: array
              caBundle:
                description: PEM certificates to trust for the server.
                format: byte
                type: string
              clientSecretName:
                description: >-
                  The Secret with the credentials. For git, it defaults to `gitcredential`, if
                  that exists.
                type: string
              correctDrift:
                description: Whether and how drift is undone. When enabled, wins over the repository.
                nullable: true
                properties:
                  enabled:
                    description: Undo drift.
                    type: boolean
                  force:
                    description: >-
                      Where an immutable field has drifted, delete the object and create it anew,
                      unless it holds data.
                    type: boolean
                  keepFailHistory:
                    description: Has no effect, as a correction makes no Helm revision.
                    type: boolean
                type: object
              decryption:
                description: >-
                  Decrypt the files that SOPS has encrypted. Unset, a bundle that needs such a
                  file is an error.
                nullable: true
                properties:
                  location:
                    description: >-
                      Where the keys are. Defaults to `Member`, where each agent also has a key of
                      its own.
                    enum:
                    - Member
                    - Hub
                    type: string
                  provider:
                    description: The files' format. `sops` is the default, and the only one.
                    enum:
                    - sops
                    type: string
                  secretName:
                    description: "The Secret with the keys. It is in the agent's namespace on each member or, with `location: Hub`, beside the GitRepo."
                    type: string
                type: object
              deleteNamespace:
                description: Delete a bundle's namespace when the bundle is removed.
                type: boolean
              disablePolling:
                description: >-
                  Look for a new commit only on a webhook, on `tidegate sync`, when this object
                  changes or the controller starts.
                type: boolean
              forceSyncGeneration:
                description: Change this number to deploy again with nothing else changed.
                format: int64
                type: integer
              healthCheckExprs:
                description: Health rules for every bundle. A bundle's own rule for the same kind wins.
                items:
                  description: >-
                    Judges the objects of one kind, in CEL. The variables are an object's top-level
                    fields, such as `status`.
                  properties:
                    apiVersion:
                      description: The objects' API version. Only its group is compared.
                      type: string
                    current:
                      description: True once it is healthy. It is required.
                      type: string
                    failed:
                      description: True if it has failed for good. It is evaluated second.
                      type: string
                    inProgress:
                      description: True while an object is on its way. It is evaluated first.
                      type: string
                    kind:
                      description: >-
                        The objects' kind. With none, the rule is for each kind of the group that has
                        no rule of its own.
                      type: string
                  type: object
                type: array
              helmRepoURLRegex:
                description: >-
                  A regular expression for the chart repositories that may be sent those
                  credentials. Unset, none is.
                type: string
              helmSecretName:
                description: The Secret with the credentials for chart repositories.
                type: string
              helmSecretNameForPaths:
                description: The Secret with chart credentials for each path.
                type: string
              imageScanCommit:
                description: Has no effect, as images are not scanned.
                properties:
                  authorEmail:
                    description: The author's address.
                    type: string
                  authorName:
                    description: The author's name.
                    type: string
                  messageTemplate:
                    description: The template of the message.
                    type: string
                type: object
              imageScanInterval:
                description: Has no effect, as images are not scanned.
                type: string
              insecureSkipTLSVerify:
                description: Do not verify the server's certificate.
                type: boolean
              keepResources:
                description: Leave the objects on the member when a bundle is removed from it.
                type: boolean
              ociRegistrySecret:
                description: Has no effect, as bundles are not stored in OCI registries.
                type: string
              paths:
                description: >-
                  The folders to search for bundles; globs are allowed. Defaults to the whole
                  repository.
                items:
                  type: string
                type: array
              paused:
                description: Pause every Bundle. Polling goes on.
                type: boolean
              pollingInterval:
                description: The time between polls, such as `90s` or `5m`. Defaults to `15s`.
                type: string
              repo:
                description: >-
                  The URL of a git repository, or `oci://HOST/PATH` for one that was pushed as an
                  OCI artifact.
                type: string
              revision:
                description: "A tag or a full commit ID. Wins over `branch`. For an artifact: a tag, a digest or a range of versions, and by default `latest`."
                type: string
              rolloutStrategy:
                description: The default for each field of a Bundle's `rolloutStrategy`.
                properties:
                  autoPartitionSize:
                    description: "The size of automatic partitions: a number or a percentage. Defaults to 25%; 0 turns them off."
                    maximum: 2147483647.0
                    minimum: 0.0
                    nullable: true
                    x-kubernetes-int-or-string: true
                  autoPartitionThreshold:
                    description: >-
                      The number of clusters from which they are partitioned automatically. Defaults
                      to 200.
                    format: int64
                    nullable: true
                    type: integer
                  maxNew:
                    description: >-
                      How many deployments one reconcile may create. Defaults to 50, or a tenth of
                      the clusters if that is more.
                    format: int64
                    nullable: true
                    type: integer
                  maxUnavailable:
                    description: "How many clusters may be unavailable at once: a number or a percentage. Defaults to 100%."
                    maximum: 2147483647.0
                    minimum: 0.0
                    nullable: true
                    x-kubernetes-int-or-string: true
                  maxUnavailablePartitions:
                    description: "How many partitions may be unavailable before the later ones wait: a number or a percentage. Defaults to 0."
                    maximum: 2147483647.0
                    minimum: 0.0
                    nullable: true
                    x-kubernetes-int-or-string: true
                  offline:
                    description: What becomes of a cluster that is offline when its turn comes.
                    enum:
                    - Skip
                    - Wait
                    nullable: true
                    type: string
                  onFailure:
                    description: What a failed cluster leads to.
                    enum:
                    - Halt
                    - Rollback
                    nullable: true
                    type: string
                  partitions:
                    description: >-
                      Sets of clusters that get a change one after another. A cluster in none of them
                      gets nothing.
                    items:
                      description: A set of clusters that get a change together.
                      properties:
                        clusterGroup:
                          description: The name of a ClusterGroup that the cluster is in.
                          type: string
                        clusterGroupSelector:
                          description: Selects by the labels of a ClusterGroup that the cluster is in.
                          nullable: true
                          properties:
                            matchExpressions:
                              description: >-
                                matchExpressions is a list of label selector requirements. The requirements are
                                ANDed.
                              items:
                                description: >-
                                  A label selector requirement is a selector that contains values, a key, and an
                                  operator that relates the key and values.
                                properties:
                                  key:
                                    description: key is the label key that the selector applies to.
                                    type: string
                                  operator:
                                    description: >-
                                      operator represents a key's relationship to a set of values. Valid operators
                                      are In, NotIn, Exists and DoesNotExist.
                                    type: string
                                  values:
                                    description: >-
                                      values is an array of string values. If the operator is In or NotIn, the values
                                      array must be non-empty. If the operator is Exists or DoesNotExist, the values
                                      array must be empty. This array is replaced during a strategic merge patch.
                                    items:
                                      type: string
                                    type: array
                                required:
                                - key
                                - operator
                                type: object
                              type: array
                            matchLabels:
                              additionalProperties:
                                type: string
                              description: >-
                                matchLabels is a map of {key,value} pairs. A single {key,value} in the
                                matchLabels map is equivalent to an element of matchExpressions, whose key field is
                                "key", the operator is "In", and the values array contains only "value". The
                                requirements are ANDed.
                              type: object
                          type: object
                          x-kubernetes-map-type: atomic
                        clusterName:
                          description: The Cluster's name, or its `management.cattle.io/cluster-display-name` label.
                          type: string
                        clusterSelector:
                          description: Selects by the Cluster's labels. `{}` matches every cluster.
                          nullable: true
                          properties:
                            matchExpressions:
                              description: >-
                                matchExpressions is a list of label selector requirements. The requirements are
                                ANDed.
                              items:
                                description: >-
                                  A label selector requirement is a selector that contains values, a key, and an
                                  operator that relates the key and values.
                                properties:
                                  key:
                                    description: key is the label key that the selector applies to.
                                    type: string
                                  operator:
                                    description: >-
                                      operator represents a key's relationship to a set of values. Valid operators
                                      are In, NotIn, Exists and DoesNotExist.
                                    type: string
                                  values:
                                    description: >-
                                      values is an array of string values. If the operator is In or NotIn, the values
                                      array must be non-empty. If the operator is Exists or DoesNotExist, the values
                                      array must be empty. This array is replaced during a strategic merge patch.
                                    items:
                                      type: string
                                    type: array
                                required:
                                - key
                                - operator
                                type: object
                              type: array
                            matchLabels:
                              additionalProperties:
                                type: string
                              description: >-
                                matchLabels is a map of {key,value} pairs. A single {key,value} in the
                                matchLabels map is equivalent to an element of matchExpressions, whose key field is
                                "key", the operator is "In", and the values array contains only "value". The
                                requirements are ANDed.
                              type: object
                          type: object
                          x-kubernetes-map-type: atomic
                        gate:
                          description: >-
                            What must hold before any later partition starts. `{}` waits for all its
                            clusters to be Ready.
                          nullable: true
                          properties:
                            approval:
                              description: >-
                                Someone must run `tidegate approve` before the next partition starts. The last
                                partition cannot have it.
                              type: boolean
                            checks:
                              description: Prometheus queries and HTTP calls that must pass for each cluster.
                              items:
                                description: >-
                                  A question that is asked for each cluster of a gate, from when it is Ready
                                  until the soak has ended.
                                properties:
                                  failureLimit:
                                    description: How many measurements may fail before the cluster does. Defaults to 0.
                                    format: uint32
                                    maximum: 4294967295.0
                                    minimum: 0.0
                                    type: integer
                                  http:
                                    description: A GET request. `result` is the body, as JSON if it is that.
                                    nullable: true
                                    properties:
                                      path:
                                        description: >-
                                          What follows the server's address, such as `/check?full=1`. It may be a `${ }`
                                          template.
                                        type: string
                                      secretName:
                                        description: A Secret beside the Bundle, with the key `address`. The hub asks that server.
                                        type: string
                                      service:
                                        description: A Service of the member, as `namespace/name:port`. The agent asks it.
                                        type: string
                                    type: object
                                  initialDelay:
                                    description: The time before the first, so that a query's range holds only the new revision.
                                    type: string
                                  interval:
                                    description: The time between two measurements. Defaults to `1m`.
                                    type: string
                                  name:
                                    description: Its name, which is unique within the gate.
                                    type: string
                                  prometheus:
                                    description: A query. `result` is the value of one series, and every series must pass.
                                    nullable: true
                                    properties:
                                      query:
                                        description: PromQL. It may be a `${ }` template.
                                        type: string
                                      secretName:
                                        description: A Secret beside the Bundle, with the key `address`. The hub asks that server.
                                        type: string
                                      service:
                                        description: A Service of the member, as `namespace/name:port`. The agent asks it.
                                        type: string
                                    type: object
                                  successCondition:
                                    description: >-
                                      CEL, with the variable `result`. For `http` it also has `statusCode`, and
                                      defaults to any 2xx.
                                    type: string
                                type: object
                              type: array
                            maxFailures:
                              description: How many of the clusters need not be Ready, or pass the checks.
                              format: uint32
                              maximum: 4294967295.0
                              minimum: 0.0
                              type: integer
                            soak:
                              description: How long the clusters must have stayed Ready, such as `30m`.
                              type: string
                          type: object
                          x-kubernetes-map-type: atomic
                        maxUnavailable:
                          description: |-
                            How many of them may be unavailable at once, and unfinished when the next partition starts: a number or a
                            percentage. 0 means one at a time. Unset here and in the strategy, all go at once, and all must finish.
                          maximum: 2147483647.0
                          minimum: 0.0
                          nullable: true
                          x-kubernetes-int-or-string: true
                        name:
                          description: A name for this entry, used in messages.
                          type: string
                        requireApproval:
                          description: Someone must run `tidegate approve` before a revision starts on this partition.
                          type: boolean
                      type: object
                    type: array
                  progressDeadline:
                    description: >-
                      How long a cluster may take to be Ready. Defaults to 10m, or to the Helm
                      timeout if that is longer.
                    type: string
                  removalLimit:
                    description: |-
                      How many deployments may be removed within 10 minutes without `tidegate approve`: this bundle from that many
                      clusters, or that many bundles from one cluster. Defaults to 10.
                    format: uint16
                    maximum: 65535.0
                    minimum: 0.0
                    nullable: true
                    type: integer
                type: object
              serviceAccount:
                description: The service account on the member to deploy as, whatever the repository says.
                type: string
              stages:
                description: |-
                  Sets of clusters that each run one whole commit, and take it from the one before. A cluster is in the first that
                  matches it, and one in none keeps what it has.
                items:
                  description: The clusters that run one commit together, such as dev or production.
                  properties:
                    clusterGroup:
                      description: The name of a ClusterGroup that the cluster is in.
                      type: string
                    clusterGroupSelector:
                      description: Selects by the labels of a ClusterGroup that the cluster is in.
                      nullable: true
                      properties:
                        matchExpressions:
                          description: >-
                            matchExpressions is a list of label selector requirements. The requirements are
                            ANDed.
                          items:
                            description: >-
                              A label selector requirement is a selector that contains values, a key, and an
                              operator that relates the key and values.
                            properties:
                              key:
                                description: key is the label key that the selector applies to.
                                type: string
                              operator:
                                description: >-
                                  operator represents a key's relationship to a set of values. Valid operators
                                  are In, NotIn, Exists and DoesNotExist.
                                type: string
                              values:
                                description: >-
                                  values is an array of string values. If the operator is In or NotIn, the values
                                  array must be non-empty. If the operator is Exists or DoesNotExist, the values
                                  array must be empty. This array is replaced during a strategic merge patch.
                                items:
                                  type: string
                                type: array
                            required:
                            - key
                            - operator
                            type: object
                          type: array
                        matchLabels:
                          additionalProperties:
                            type: string
                          description: >-
                            matchLabels is a map of {key,value} pairs. A single {key,value} in the
                            matchLabels map is equivalent to an element of matchExpressions, whose key field is
                            "key", the operator is "In", and the values array contains only "value". The
                            requirements are ANDed.
                          type: object
                      type: object
                      x-kubernetes-map-type: atomic
                    clusterName:
                      description: The Cluster's name, or its `management.cattle.io/cluster-display-name` label.
                      type: string
                    clusterSelector:
                      description: Selects by the Cluster's labels. `{}` matches every cluster.
                      nullable: true
                      properties:
                        matchExpressions:
                          description: >-
                            matchExpressions is a list of label selector requirements. The requirements are
                            ANDed.
                          items:
                            description: >-
                              A label selector requirement is a selector that contains values, a key, and an
                              operator that relates the key and values.
                            properties:
                              key:
                                description: key is the label key that the selector applies to.
                                type: string
                              operator:
                                description: >-
                                  operator represents a key's relationship to a set of values. Valid operators
                                  are In, NotIn, Exists and DoesNotExist.
                                type: string
                              values:
                                description: >-
                                  values is an array of string values. If the operator is In or NotIn, the values
                                  array must be non-empty. If the operator is Exists or DoesNotExist, the values
                                  array must be empty. This array is replaced during a strategic merge patch.
                                items:
                                  type: string
                                type: array
                            required:
                            - key
                            - operator
                            type: object
                          type: array
                        matchLabels:
                          additionalProperties:
                            type: string
                          description: >-
                            matchLabels is a map of {key,value} pairs. A single {key,value} in the
                            matchLabels map is equivalent to an element of matchExpressions, whose key field is
                            "key", the operator is "In", and the values array contains only "value". The
                            requirements are ANDed.
                          type: object
                      type: object
                      x-kubernetes-map-type: atomic
                    gate:
                      description: "What a commit must pass here before the next stage may have it. Defaults to `{}`: all clusters are Ready."
                      nullable: true
                      properties:
                        approval:
                          description: >-
                            Someone must run `tidegate approve` before the next partition starts. The last
                            partition cannot have it.
                          type: boolean
                        checks:
                          description: Prometheus queries and HTTP calls that must pass for each cluster.
                          items:
                            description: >-
                              A question that is asked for each cluster of a gate, from when it is Ready
                              until the soak has ended.
                            properties:
                              failureLimit:
                                description: How many measurements may fail before the cluster does. Defaults to 0.
                                format: uint32
                                maximum: 4294967295.0
                                minimum: 0.0
                                type: integer
                              http:
                                description: A GET request. `result` is the body, as JSON if it is that.
                                nullable: true
                                properties:
                                  path:
                                    description: >-
                                      What follows the server's address, such as `/check?full=1`. It may be a `${ }`
                                      template.
                                    type: string
                                  secretName:
                                    description: A Secret beside the Bundle, with the key `address`. The hub asks that server.
                                    type: string
                                  service:
                                    description: A Service of the member, as `namespace/name:port`. The agent asks it.
                                    type: string
                                type: object
                              initialDelay:
                                description: The time before the first, so that a query's range holds only the new revision.
                                type: string
                              interval:
                                description: The time between two measurements. Defaults to `1m`.
                                type: string
                              name:
                                description: Its name, which is unique within the gate.
                                type: string
                              prometheus:
                                description: A query. `result` is the value of one series, and every series must pass.
                                nullable: true
                                properties:
                                  query:
                                    description: PromQL. It may be a `${ }` template.
                                    type: string
                                  secretName:
                                    description: A Secret beside the Bundle, with the key `address`. The hub asks that server.
                                    type: string
                                  service:
                                    description: A Service of the member, as `namespace/name:port`. The agent asks it.
                                    type: string
                                type: object
                              successCondition:
                                description: >-
                                  CEL, with the variable `result`. For `http` it also has `statusCode`, and
                                  defaults to any 2xx.
                                type: string
                            type: object
                          type: array
                        maxFailures:
                          description: How many of the clusters need not be Ready, or pass the checks.
                          format: uint32
                          maximum: 4294967295.0
                          minimum: 0.0
                          type: integer
                        soak:
                          description: How long the clusters must have stayed Ready, such as `30m`.
                          type: string
                      type: object
                      x-kubernetes-map-type: atomic
                    name:
                      description: A name for this entry, used in messages.
                      type: string
                    requireApproval:
                      description: It takes a commit only after `tidegate promote`.
                      type: boolean
                  type: object
                type: array
              targetNamespace:
                description: The namespace for all objects, whatever the repository says.
                type: string
              targets:
                description: The clusters to deploy to. Defaults to the ClusterGroup `default`.
                items:
                  description: >-
                    Picks clusters. Every criterion that is set must hold; with none set, no
                    cluster matches.
                  properties:
                    clusterGroup:
                      description: The name of a ClusterGroup that the cluster is in.
                      type: string
                    clusterGroupSelector:
                      description: Selects by the labels of a ClusterGroup that the cluster is in.
                      nullable: true
                      properties:
                        matchExpressions:
                          description: >-
                            matchExpressions is a list of label selector requirements. The requirements are
                            ANDed.
                          items:
                            description: >-
                              A label selector requirement is a selector that contains values, a key, and an
                              operator that relates the key and values.
                            properties:
                              key:
                                description: key is the label key that the selector applies to.
                                type: string
                              operator:
                                description: >-
                                  operator represents a key's relationship to a set of values. Valid operators
                                  are In, NotIn, Exists and DoesNotExist.
                                type: string
                              values:
                                description: >-
                                  values is an array of string values. If the operator is In or NotIn, the values
                                  array must be non-empty. If the operator is Exists or DoesNotExist, the values
                                  array must be empty. This array is replaced during a strategic merge patch.
                                items:
                                  type: string
                                type: array
                            required:
                            - key
                            - operator
                            type: object
                          type: array
                        matchLabels:
                          additionalProperties:
                            type: string
                          description: >-
                            matchLabels is a map of {key,value} pairs. A single {key,value} in the
                            matchLabels map is equivalent to an element of matchExpressions, whose key field is
                            "key", the operator is "In", and the values array contains only "value". The
                            requirements are ANDed.
                          type: object
                      type: object
                      x-kubernetes-map-type: atomic
                    clusterName:
                      description: The Cluster's name, or its `management.cattle.io/cluster-display-name` label.
                      type: string
                    clusterSelector:
                      description: Selects by the Cluster's labels. `{}` matches every cluster.
                      nullable: true
                      properties:
                        matchExpressions:
                          description: >-
                            matchExpressions is a list of label selector requirements. The requirements are
                            ANDed.
                          items:
                            description: >-
                              A label selector requirement is a selector that contains values, a key, and an
                              operator that relates the key and values.
                            properties:
                              key:
                                description: key is the label key that the selector applies to.
                                type: string
                              operator:
                                description: >-
                                  operator represents a key's relationship to a set of values. Valid operators
                                  are In, NotIn, Exists and DoesNotExist.
                                type: string
                              values:
                                description: >-
                                  values is an array of string values. If the operator is In or NotIn, the values
                                  array must be non-empty. If the operator is Exists or DoesNotExist, the values
                                  array must be empty. This array is replaced during a strategic merge patch.
                                items:
                                  type: string
                                type: array
                            required:
                            - key
                            - operator
                            type: object
                          type: array
                        matchLabels:
                          additionalProperties:
                            type: string
                          description: >-
                            matchLabels is a map of {key,value} pairs. A single {key,value} in the
                            matchLabels map is equivalent to an element of matchExpressions, whose key field is
                            "key", the operator is "In", and the values array contains only "value". The
                            requirements are ANDed.
                          type: object
                      type: object
                      x-kubernetes-map-type: atomic
                    name:
                      description: A name for this entry, used in messages.
                      type: string
                  type: object
                type: array
              verify:
                description: Deploy only a commit, a tag or an artifact that a listed key has signed.
                nullable: true
                properties:
                  secretName:
                    description: >-
                      The Secret beside the GitRepo that lists their public keys, in
                      `allowed_signers` or in keys that end in `.asc` or, for cosign, in `.pub`.
                    type: string
                type: object
              webhookSecret:
                description: >-
                  The Secret that authenticates webhooks. Defaults to `gitjob-webhook` in
                  `tidegate-system`.
                type: string
            required:
            - repo
            type: object
          status:
            description: What was read from the source, and how far it has come.
            nullable: true
            properties:
              ancestors:
                description: Up to 20 commits before `commit`, nearest first.
                items:
                  type: string
                type: array
              brokenCommits:
                description: >-
                  Those of `commit` and `ancestors` in which a folder could not be read, or
                  rendered for no cluster.
                items:
                  type: string
                type: array
              commit:
                description: >-
                  The latest commit that was read into Bundles. `Synced` names the folders that
                  could not be read.
                type: string
              conditions:
                description: "`Ready`, `Reconciling`, `Stalled`, `Warning`, `Accepted`, `GitPolling` (`Polled` on a HelmOp), `Synced` and, with `spec.verify`, `Verified`."
                items:
                  description: One aspect of an object's state.
                  properties:
                    causes:
                      description: "For `Stalled`, `Warning` and `Expedited`: one word for each thing that the message reports, up to 20."
                      items:
                        type: string
                      type: array
                    lastTransitionTime:
                      description: When the status last changed.
                      type: string
                    lastUpdateTime:
                      description: When the status, reason or message last changed.
                      type: string
                    message:
                      description: The cause, for a person.
                      type: string
                    reason:
                      description: The cause, as one word.
                      type: string
                    status:
                      description: "`True`, `False` or `Unknown`."
                      type: string
                    type:
                      description: Which aspect.
                      type: string
                  type: object
                type: array
              desiredReadyClusters:
                default: 0
                description: The clusters that any of them is for.
                format: int64
                type: integer
              digest:
                description: The digest of the chart's archive, or of the manifest in a registry.
                type: string
              display:
                description: Short texts for tables.
                properties:
                  error:
                    description: The message is about an error.
                    type: boolean
                  message:
                    description: Why it is not Ready.
                    type: string
                  readyBundleDeployments:
                    description: Ready and wanted deployments, as `2/3`.
                    type: string
                  state:
                    description: "`GitUpdating`, `Stalled`, `NoTargets`, or the worst state of any deployment."
                    type: string
                type: object
              gitJobStatus:
                description: Reading the repository is `InProgress`, `Current` or `Failed`.
                type: string
              lastPollingTriggered:
                description: When a poll last found something new. Polls that find nothing write nothing.
                type: string
              observedGeneration:
                default: 0
                description: The generation that this status describes.
                format: int64
                type: integer
              perClusterResourceCounts:
                additionalProperties:
                  description: Objects on members, counted by state.
                  properties:
                    desiredReady:
                      default: 0
                      description: All objects that are wanted.
                      format: int64
                      type: integer
                    missing:
                      default: 0
                      description: Objects that are wanted but absent.
                      format: int64
                      type: integer
                    modified:
                      default: 0
                      description: Objects that someone changed.
                      format: int64
                      type: integer
                    notReady:
                      default: 0
                      description: Objects that are not healthy.
                      format: int64
                      type: integer
                    orphaned:
                      default: 0
                      description: Objects that are no longer wanted and still present.
                      format: int64
                      type: integer
                    ready:
                      default: 0
                      description: Objects that are healthy and unchanged.
                      format: int64
                      type: integer
                    unknown:
                      default: 0
                      description: Objects that could not be checked.
                      format: int64
                      type: integer
                    waitApplied:
                      default: 0
                      description: Objects of deployments whose revision is not applied.
                      format: int64
                      type: integer
                  type: object
                description: >-
                  The same for each of up to 200 clusters, by `namespace/name`. Those that are
                  not Ready come first.
                type: object
              pins:
                description: The pinned clusters.
                items:
                  description: A cluster that `tidegate pin` holds at one commit.
                  properties:
                    cluster:
                      description: The cluster, as `namespace/name`.
                      type: string
                    commit:
                      description: The commit.
                      type: string
                  type: object
                type: array
              pollingCommit:
                description: The latest commit that was seen on the remote.
                type: string
              readyClusters:
                default: 0
                description: The clusters on which all of them are Ready.
                format: int64
                type: integer
              resourceCounts:
                description: Their objects, counted by state.
                properties:
                  desiredReady:
                    default: 0
                    description: All objects that are wanted.
                    format: int64
                    type: integer
                  missing:
                    default: 0
                    description: Objects that are wanted but absent.
                    format: int64
                    type: integer
                  modified:
                    default: 0
                    description: Objects that someone changed.
                    format: int64
                    type: integer
                  notReady:
                    default: 0
                    description: Objects that are not healthy.
                    format: int64
                    type: integer
                  orphaned:
                    default: 0
                    description: Objects that are no longer wanted and still present.
                    format: int64
                    type: integer
                  ready:
                    default: 0
                    description: Objects that are healthy and unchanged.
                    format: int64
                    type: integer
                  unknown:
                    default: 0
                    description: Objects that could not be checked.
                    format: int64
                    type: integer
                  waitApplied:
                    default: 0
                    description: Objects of deployments whose revision is not applied.
                    format: int64
                    type: integer
                type: object
              resources:
                description: Up to 300 of those objects. Those that are not Ready come first.
                items:
                  description: One object of a source, on all its clusters.
                  properties:
                    apiVersion:
                      description: The object's API version.
                      type: string
                    id:
                      description: Its namespace and name, as `shop/web`.
                      type: string
                    incompleteState:
                      description: "`perClusterState` was cut, or some cluster has more that is wrong than its report names."
                      type: boolean
                    kind:
                      description: The object's kind.
                      type: string
                    name:
                      description: The object's name.
                      type: string
                    namespace:
                      description: The object's namespace, if it has one.
                      type: string
                    perClusterState:
                      default: {}
                      description: The clusters, by its state there.
                      properties:
                        missing:
                          description: It is wanted and absent.
                          items:
                            type: string
                          type: array
                        modified:
                          description: Someone changed it.
                          items:
                            type: string
                          type: array
                        notReady:
                          description: It is not healthy.
                          items:
                            type: string
                          type: array
                        orphaned:
                          description: It is no longer wanted, and still there.
                          items:
                            type: string
                          type: array
                        pending:
                          description: The cluster has nothing yet.
                          items:
                            type: string
                          type: array
                        ready:
                          description: It is healthy and unchanged.
                          items:
                            type: string
                          type: array
                        unknown:
                          description: The cluster is offline, or its report does not say.
                          items:
                            type: string
                          type: array
                        waitApplied:
                          description: The cluster lacks the newest revision.
                          items:
                            type: string
                          type: array
                      type: object
                    state:
                      description: Its worst state on any cluster.
                      type: string
                    type:
                      description: Its group and its kind in lower case, as `apps.deployment`.
                      type: string
                  type: object
                type: array
              stages:
                description: >-
                  Which commit each stage has. With no `spec.stages`, it lists the stage `all`
                  while a rollback holds that.
                items:
                  description: Which commit one stage has, and what it waits for.
                  properties:
                    checks:
                      description: Up to five results of the gate's checks, worst first.
                      items:
                        description: The latest result of one check for one cluster.
                        properties:
                          cluster:
                            description: The cluster, as `namespace/name`. An agent leaves it out.
                            type: string
                          failures:
                            description: How many measurements have failed.
                            format: uint32
                            maximum: 4294967295.0
                            minimum: 0.0
                            type: integer
                          message:
                            description: The value that was measured, or why there is none.
                            type: string
                          name:
                            description: The check's name.
                            type: string
                          outcome:
                            default: Pending
                            description: What the measurement showed.
                            enum:
                            - Failed
                            - Error
                            - NoData
                            - Pending
                            - Passed
                            type: string
                          query:
                            description: The query or the path, as it was sent.
                            type: string
                          run:
                            description: The `run` of its request.
                            type: string
                          soakEndedAt:
                            description: The `soakEndedAt` of its request at that time.
                            type: string
                          time:
                            description: When it was measured. Later measurements with the same outcome are not recorded.
                            type: string
                        type: object
                      type: array
                    commit:
                      description: The commit that its clusters are to run. Empty until the first one reaches it.
                      type: string
                    desiredReadyClusters:
                      default: 0
                      description: The clusters that any bundle is for, without those that are pinned.
                      format: int64
                      type: integer
                    held:
                      description: It was rolled back, and takes no commit until `tidegate promote`.
                      type: boolean
                    message:
                      description: Why it is in that state.
                      type: string
                    name:
                      description: The stage's name.
                      type: string
                    nextCommit:
                      description: The commit that it is to take next.
                      type: string
                    readyClusters:
                      default: 0
                      description: The clusters on which all bundles are Ready on the commit.
                      format: int64
                      type: integer
                    soakUntil:
                      description: When a running soak ends.
                      type: string
                    state:
                      default: Pending
                      description: How far that commit has come here.
                      enum:
                      - Pending
                      - Progressing
                      - Soaking
                      - Passed
                      - Failed
                      type: string
                    waitsFor:
                      description: What keeps a commit out of a stage.
                      enum:
                      - PreviousStage
                      - Approval
                      - PresentCommit
                      nullable: true
                      type: string
                  type: object
                type: array
              summary:
                default:
                  desiredReady: 0
                  ready: 0
                description: The deployments of all its Bundles, counted by state.
                properties:
                  desiredReady:
                    default: 0
                    description: All deployments that are wanted.
                    format: int64
                    type: integer
                  drifted:
                    description: >-
                      Deployments with an object that someone has changed or deleted. Overlaps the
                      other counters.
                    format: int64
                    type: integer
                  errApplied:
                    description: Deployments that are ErrApplied.
                    format: int64
                    type: integer
                  modified:
                    description: Deployments that are Modified.
                    format: int64
                    type: integer
                  nonReadyResources:
                    description: Up to ten deployments that are not Ready, worst first.
                    items:
                      description: A deployment that is not Ready.
                      properties:
                        bundleState:
                          default: Pending
                          description: Its state.
                          enum:
                          - Ready
                          - NotReady
                          - Pending
                          - OutOfSync
                          - Modified
                          - WaitApplied
                          - ErrApplied
                          type: string
                        message:
                          description: The cause.
                          type: string
                        modifiedStatus:
                          description: Some of its objects that have drifted.
                          items:
                            description: An object that has drifted.
                            properties:
                              added:
                                description: >-
                                  JSON Pointers to up to ten fields that someone added. The patch does not take
                                  those out.
                                items:
                                  type: string
                                type: array
                              apiVersion:
                                description: The object's API version.
                                type: string
                              delete:
                                description: The object is present but no longer wanted.
                                type: boolean
                              fields:
                                description: Up to ten fields that differ, with both values. A summary has up to three.
                                items:
                                  description: One field that has drifted.
                                  properties:
                                    desired:
                                      description: >-
                                        What git wants, as JSON. Empty if git has nothing there. What may be secret is
                                        masked, and a long value is cut.
                                      type: string
                                    live:
                                      description: What is on the cluster, in the same way.
                                      type: string
                                    manager:
                                      description: The field manager that set it. A deletion leaves no trace of one.
                                      type: string
                                    path:
                                      description: Its JSON Pointer.
                                      type: string
                                    time:
                                      description: When that manager last wrote to the object, if the server has recorded that.
                                      type: string
                                  type: object
                                type: array
                              kind:
                                description: The object's kind.
                                type: string
                              manager:
                                description: >-
                                  The field managers that made the change. Deleting a field or an object leaves
                                  no trace of one.
                                type: string
                              missing:
                                description: The object is wanted but absent.
                                type: boolean
                              name:
                                description: The object's name.
                                type: string
                              namespace:
                                description: The object's namespace, if it has one.
                                type: string
                              note:
                                description: What else there is to know, such as why the drift is not corrected.
                                type: string
                              patch:
                                description: >-
                                  The merge patch that would repair the object. Secret data is masked, and a long
                                  patch is cut.
                                type: string
                              paths:
                                description: >-
                                  JSON Pointers to what differs, as `comparePatches` would name it. Empty if
                                  there are more than ten.
                                items:
                                  type: string
                                type: array
                            type: object
                          type: array
                        name:
                          description: The cluster on a Bundle, the bundle elsewhere.
                          type: string
                        nonReadyStatus:
                          description: Some of its objects that are not healthy.
                          items:
                            description: An object that is not healthy.
                            properties:
                              apiVersion:
                                description: The object's API version.
                                type: string
                              kind:
                                description: The object's kind.
                                type: string
                              name:
                                description: The object's name.
                                type: string
                              namespace:
                                description: The object's namespace, if it has one.
                                type: string
                              summary:
                                description: What is wrong with it.
                                properties:
                                  error:
                                    description: The object has failed.
                                    type: boolean
                                  guess:
                                    description: >-
                                      No rule and no standard condition says so. It was read from the wording of the
                                      object's status.
                                    type: boolean
                                  message:
                                    description: The causes.
                                    items:
                                      type: string
                                    type: array
                                  state:
                                    description: "`in-progress`, `failed` or `unknown`."
                                    type: string
                                  transitioning:
                                    description: The object is on its way.
                                    type: boolean
                                type: object
                              uid:
                                description: The object's UID.
                                type: string
                            type: object
                          type: array
                      type: object
                    type: array
                  notReady:
                    description: Deployments that are NotReady.
                    format: int64
                    type: integer
                  offline:
                    description: Deployments on clusters that are offline. Overlaps the other counters.
                    format: int64
                    type: integer
                  outOfSync:
                    description: Deployments that are OutOfSync.
                    format: int64
                    type: integer
                  pending:
                    description: Deployments that are Pending.
                    format: int64
                    type: integer
                  ready:
                    default: 0
                    description: Deployments that are Ready.
                    format: int64
                    type: integer
                  removing:
                    description: >-
                      Deployments that are no longer wanted and that their agent has yet to remove.
                      Not in `desiredReady`.
                    format: int64
                    type: integer
                  waitApplied:
                    description: Deployments that are WaitApplied.
                    format: int64
                    type: integer
                type: object
              updateGeneration:
                description: The `forceSyncGeneration` that the Bundles were last given.
                format: int64
                type: integer
              version:
                description: >-
                  The chart's version, or the artifact's tag. `commit` is then a hash that stands
                  for it.
                type: string
            type: object
        required:
        - spec
        title: GitRepo
        type: object
    served: true
    storage: true
    subresources:
      status: {}
---
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
  annotations:
    helm.sh/resource-policy: keep
  name: helmops.fleet.cattle.io
spec:
  group: fleet.cattle.io
  names:
    categories:
    - fleet
    kind: HelmOp
    plural: helmops
    singular: helmop
  scope: Namespaced
  versions:
  - additionalPrinterColumns:
    - jsonPath: .spec.helm.repo
      name: Repo
      type: string
    - jsonPath: .spec.helm.chart
      name: Chart
      type: string
    - jsonPath: .status.version
      name: Version
      type: string
    - jsonPath: .status.display.readyBundleDeployments
      name: Ready
      type: string
    - jsonPath: .status.display.state
      name: State
      type: string
    - jsonPath: .status.conditions[?(@.type=="Ready")].message
      name: Status
      type: string
    - jsonPath: .metadata.creationTimestamp
      name: Age
      type: date
    name: v1alpha1
    schema:
      openAPIV3Schema:
        description: A Helm chart that becomes a Bundle, with no git repository.
        properties:
          spec:
            description: Which chart to deploy, and where.
            properties:
              allowEmpty:
                description: Let a render with no objects prune everything that is deployed.
                nullable: true
                type: boolean
              allowedTargetNamespaceSelector:
                description: >-
                  The labels that the bundle's namespace must have on the member. A
                  GitRepoRestriction sets it.
                nullable: true
                properties:
                  matchExpressions:
                    description: >-
                      matchExpressions is a list of label selector requirements. The requirements are
                      ANDed.
                    items:
                      description: >-
                        A label selector requirement is a selector that contains values, a key, and an
                        operator that relates the key and values.
                      properties:
                        key:
                          description: key is the label key that the selector applies to.
                          type: string
                        operator:
                          description: >-
                            operator represents a key's relationship to a set of values. Valid operators
                            are In, NotIn, Exists and DoesNotExist.
                          type: string
                        values:
                          description: >-
                            values is an array of string values. If the operator is In or NotIn, the values
                            array must be non-empty. If the operator is Exists or DoesNotExist, the values
                            array must be empty. This array is replaced during a strategic merge patch.
                          items:
                            type: string
                          type: array
                      required:
                      - key
                      - operator
                      type: object
                    type: array
                  matchLabels:
                    additionalProperties:
                      type: string
                    description: >-
                      matchLabels is a map of {key,value} pairs. A single {key,value} in the
                      matchLabels map is equivalent to an element of matchExpressions, whose key field is
                      "key", the operator is "In", and the values array contains only "value". The
                      requirements are ANDed.
                    type: object
                type: object
                x-kubernetes-map-type: atomic
              allowedTargetNamespaces:
                description: >-
                  The namespaces outside which a chart may read and write nothing. Only a
                  GitRepoRestriction sets it.
                items:
                  type: string
                type: array
              argoAnnotations:
                description: "Let Argo CD's annotations count: its waves, its hooks, and the sync options that forbid or force a deletion."
                nullable: true
                type: boolean
              contentsId:
                description: >-
                  The Content that holds the files in place of `resources`, when they are too
                  large for a Secret.
                type: string
              correctDrift:
                description: Whether and how drift is undone.
                nullable: true
                properties:
                  enabled:
                    description: Undo drift.
                    type: boolean
                  force:
                    description: >-
                      Where an immutable field has drifted, delete the object and create it anew,
                      unless it holds data.
                    type: boolean
                  keepFailHistory:
                    description: Has no effect, as a correction makes no Helm revision.
                    type: boolean
                type: object
              createNamespace:
                description: Whether the agent creates the bundle's namespace. Defaults to true.
                nullable: true
                type: boolean
              decryption:
                description: >-
                  How its encrypted files are decrypted. A GitRepo sets it on the Bundles that
                  have any.
                nullable: true
                properties:
                  location:
                    description: >-
                      Where the keys are. Defaults to `Member`, where each agent also has a key of
                      its own.
                    enum:
                    - Member
                    - Hub
                    type: string
                  provider:
                    description: The files' format. `sops` is the default, and the only one.
                    enum:
                    - sops
                    type: string
                  secretName:
                    description: "The Secret with the keys. It is in the agent's namespace on each member or, with `location: Hub`, beside the GitRepo."
                    type: string
                type: object
              defaultNamespace:
                description: The namespace for objects that name none. Defaults to `default`.
                type: string
              deleteCRDResources:
                description: Let pruning and removal delete CRDs, and with them all their objects.
                nullable: true
                type: boolean
              deleteNamespace:
                description: >-
                  Delete the bundle's namespace with it, if an agent created it and no other
                  bundle uses it.
                nullable: true
                type: boolean
              deleteVolumes:
                description: >-
                  Let pruning and removal delete bound claims and volumes with no approval, as
                  for a cache or a test cluster.
                nullable: true
                type: boolean
              dependsOn:
                description: Bundles that must be deployed to a cluster before this one.
                items:
                  description: Bundles that must be deployed first.
                  properties:
                    acceptedStates:
                      description: The states in which they count as deployed. Defaults to Ready alone.
                      items:
                        description: The state of one deployment, ordered from best to worst.
                        enum:
                        - Ready
                        - NotReady
                        - Pending
                        - OutOfSync
                        - Modified
                        - WaitApplied
                        - ErrApplied
                        type: string
                      type: array
                    name:
                      description: A Bundle's name.
                      type: string
                    selector:
                      description: Selects Bundles by their labels.
                      nullable: true
                      properties:
                        matchExpressions:
                          description: >-
                            matchExpressions is a list of label selector requirements. The requirements are
                            ANDed.
                          items:
                            description: >-
                              A label selector requirement is a selector that contains values, a key, and an
                              operator that relates the key and values.
                            properties:
                              key:
                                description: key is the label key that the selector applies to.
                                type: string
                              operator:
                                description: >-
                                  operator represents a key's relationship to a set of values. Valid operators
                                  are In, NotIn, Exists and DoesNotExist.
                                type: string
                              values:
                                description: >-
                                  values is an array of string values. If the operator is In or NotIn, the values
                                  array must be non-empty. If the operator is Exists or DoesNotExist, the values
                                  array must be empty. This array is replaced during a strategic merge patch.
                                items:
                                  type: string
                                type: array
                            required:
                            - key
                            - operator
                            type: object
                          type: array
                        matchLabels:
                          additionalProperties:
                            type: string
                          description: >-
                            matchLabels is a map of {key,value} pairs. A single {key,value} in the
                            matchLabels map is equivalent to an element of matchExpressions, whose key field is
                            "key", the operator is "In", and the values array contains only "value". The
                            requirements are ANDed.
                          type: object
                      type: object
                      x-kubernetes-map-type: atomic
                  type: object
                type: array
              diff:
                description: What does not count as drift.
                properties:
                  comparePatches:
                    description: Changes made to both the wanted and the live object before they are compared.
                    items:
                      description: >-
                        Exempts parts of some objects from drift. A criterion that is absent matches
                        any object.
                      properties:
                        apiVersion:
                          description: The objects' API version. Only its group is compared.
                          type: string
                        jsonPointers:
                          description: JSON Pointers to fields that are not compared.
                          items:
                            type: string
                          type: array
                        kind:
                          description: The objects' kind.
                          type: string
                        name:
                          description: The objects' name, or a regular expression for the whole name.
                          type: string
                        namespace:
                          description: The objects' namespace.
                          type: string
                        operations:
                          description: JSON Patch operations. One that does not apply is skipped.
                          items:
                            description: One operation of a comparePatch.
                            properties:
                              op:
                                description: "`remove`, `replace` or `add`; or `ignore`, which exempts the whole object."
                                type: string
                              path:
                                description: A JSON Pointer.
                                type: string
                              value:
                                description: The value for `replace` and `add`.
                                x-kubernetes-preserve-unknown-fields: true
                            type: object
                          type: array
                      type: object
                    type: array
                type: object
              downstreamResources:
                description: Secrets and ConfigMaps to copy from the Bundle's namespace to the member.
                items:
                  description: An object to copy from the Bundle's namespace to the member.
                  properties:
                    from:
                      description: >-
                        The name of the original on the hub, if it is another. With a `${ }` template,
                        each cluster gets its own.
                      type: string
                    kind:
                      description: "`Secret` or `ConfigMap`."
                      type: string
                    name:
                      description: The object's name. It may be a `${ }` template.
                      type: string
                    restart:
                      description: When the data changes, restart the bundle's workloads that read the copy.
                      type: boolean
                  type: object
                type: array
              forceSyncGeneration:
                description: >-
                  Change this number to deploy again with nothing else changed. In `fleet.yaml`
                  it counts only in a customization.
                format: int64
                type: integer
              healthCheckExprs:
                description: >-
                  When the objects of some kinds are healthy, in place of what Tidegate would go
                  by.
                items:
                  description: >-
                    Judges the objects of one kind, in CEL. The variables are an object's top-level
                    fields, such as `status`.
                  properties:
                    apiVersion:
                      description: The objects' API version. Only its group is compared.
                      type: string
                    current:
                      description: True once it is healthy. It is required.
                      type: string
                    failed:
                      description: True if it has failed for good. It is evaluated second.
                      type: string
                    inProgress:
                      description: True while an object is on its way. It is evaluated first.
                      type: string
                    kind:
                      description: >-
                        The objects' kind. With none, the rule is for each kind of the group that has
                        no rule of its own.
                      type: string
                  type: object
                type: array
              helm:
                description: Options for a Helm chart.
                properties:
                  atomic:
                    description: Undo a failed install or upgrade.
                    nullable: true
                    type: boolean
                  chart:
                    description: A folder, a URL, or the name of a chart in `repo`.
                    type: string
                  disableDNS:
                    description: Do not let the chart's templates look up host names.
                    nullable: true
                    type: boolean
                  disableDependencyUpdate:
                    description: Do not download the chart's dependencies.
                    nullable: true
                    type: boolean
                  disablePreProcess:
                    description: Do not evaluate `${ }` in the values, and ignore `templateValues`.
                    nullable: true
                    type: boolean
                  force:
                    description: >-
                      Delete and create anew an object whose immutable field changes, unless it holds
                      data. For every style of bundle.
                    nullable: true
                    type: boolean
                  maxHistory:
                    description: How many revisions of the release are kept. Defaults to 2.
                    format: int64
                    type: integer
                  redeployOnValuesChange:
                    description: >-
                      Deploy again when a source in `valuesFrom` changes. That bypasses the rollout,
                      so it is only reported otherwise.
                    nullable: true
                    type: boolean
                  releaseName:
                    description: The name of the release. Defaults to one made from the Bundle's name.
                    type: string
                  repo:
                    description: The URL of a chart repository.
                    type: string
                  skipSchemaValidation:
                    description: Do not check the values against the chart's schema.
                    nullable: true
                    type: boolean
                  takeOwnership:
                    description: >-
                      Adopt objects that exist already and that no bundle owns. For every style of
                      bundle.
                    nullable: true
                    type: boolean
                  templateValues:
                    additionalProperties:
                      type: string
                    description: Top-level values given as templates that yield YAML.
                    type: object
                  timeoutSeconds:
                    description: >-
                      How long Helm waits for the release to be ready, at most 3600. Unset, it waits
                      only for hooks, 300 for each.
                    format: int64
                    type: integer
                  values:
                    description: Values for the chart.
                    nullable: true
                    type: object
                    x-kubernetes-preserve-unknown-fields: true
                  valuesFiles:
                    description: Files whose values are merged over `values`, in this order.
                    items:
                      type: string
                    type: array
                  valuesFrom:
                    description: ConfigMaps and Secrets on the member whose values are merged over all others.
                    items:
                      description: A source of Helm values on the member.
                      properties:
                        configMapKeyRef:
                          description: A key of a ConfigMap.
                          nullable: true
                          properties:
                            key:
                              description: The key. Defaults to `values.yaml`.
                              type: string
                            name:
                              description: The object's name.
                              type: string
                            namespace:
                              description: The object's namespace. Defaults to the release's.
                              type: string
                          type: object
                        secretKeyRef:
                          description: A key of a Secret.
                          nullable: true
                          properties:
                            key:
                              description: The key. Defaults to `values.yaml`.
                              type: string
                            name:
                              description: The object's name.
                              type: string
                            namespace:
                              description: The object's namespace. Defaults to the release's.
                              type: string
                          type: object
                      type: object
                    type: array
                  version:
                    description: The chart's version, or a range.
                    type: string
                  waitForJobs:
                    description: Also wait for Jobs to finish, within `timeoutSeconds`.
                    nullable: true
                    type: boolean
                type: object
              helmSecretName:
                description: The Secret with the credentials for the chart's server.
                type: string
              ignore:
                description: What does not count for readiness.
                properties:
                  conditions:
                    description: >-
                      A status condition is left out when it has every key and value of one of these
                      maps.
                    items:
                      additionalProperties:
                        type: string
                      type: object
                    type: array
                type: object
              insecureSkipTLSVerify:
                description: Do not verify that server's certificate.
                type: boolean
              keepResources:
                description: Leave the objects on the member when the bundle is removed from it.
                nullable: true
                type: boolean
              kustomize:
                description: Options for a kustomization.
                properties:
                  dir:
                    description: The folder that holds the kustomization. Defaults to the bundle's own.
                    type: string
                type: object
              labels:
                additionalProperties:
                  type: string
                description: The labels of its Bundle.
                type: object
              namespace:
                description: The namespace for all objects. Cluster-scoped objects are then refused.
                type: string
              namespaceAnnotations:
                additionalProperties:
                  type: string
                description: Annotations to put on the bundle's namespace.
                type: object
              namespaceLabels:
                additionalProperties:
                  type: string
                description: Labels to put on the bundle's namespace.
                type: object
              patches:
                description: >-
                  JSON patches on the rendered objects, for every style of bundle. Their values
                  may be templates.
                items:
                  description: Changes some of the rendered objects.
                  properties:
                    operations:
                      description: JSON Patch operations.
                      items:
                        description: One operation of a patch.
                        properties:
                          from:
                            description: The JSON Pointer to the source of `move` and `copy`.
                            type: string
                          op:
                            description: "`add`, `remove`, `replace`, `move`, `copy` or `test`. Defaults to `replace`."
                            type: string
                          path:
                            description: A JSON Pointer.
                            type: string
                          value:
                            description: The value, which may be a `${ }` template.
                            x-kubernetes-preserve-unknown-fields: true
                        type: object
                      type: array
                    target:
                      description: >-
                        The objects. A criterion that is absent matches any, and at least one object
                        must match.
                      properties:
                        apiVersion:
                          description: The object's API version.
                          type: string
                        kind:
                          description: The object's kind.
                          type: string
                        name:
                          description: The object's name.
                          type: string
                        namespace:
                          description: The object's namespace, if it has one.
                          type: string
                      type: object
                  type: object
                type: array
              paused:
                description: Stage changes, but let no cluster apply or remove anything.
                type: boolean
              pollingInterval:
                description: >-
                  The time between looks for a newer version in the range, such as `5m`. Unset,
                  only `tidegate sync` looks.
                type: string
              readBack:
                description: Objects on the member to mirror into the status of the deployment.
                items:
                  description: An object on the member to mirror into the deployment's status.
                  properties:
                    apiVersion:
                      description: The object's API version.
                      type: string
                    jsonPointers:
                      description: JSON Pointers to the parts that are mirrored. Defaults to the whole object.
                      items:
                        type: string
                      type: array
                    kind:
                      description: The object's kind.
                      type: string
                    name:
                      description: The object's name.
                      type: string
                    namespace:
                      description: The object's namespace, if it has one.
                      type: string
                  type: object
                type: array
              resources:
                description: >-
                  The bundle's files. If they are large or may hold a Secret, they are behind
                  `valuesHash` or `contentsId` instead.
                items:
                  description: One file of a bundle.
                  properties:
                    content:
                      description: The file's content.
                      type: string
                    encoding:
                      description: Empty for plain text, `base64` or `base64+gz`.
                      type: string
                    name:
                      description: The path within the bundle.
                      type: string
                  type: object
                type: array
              rolloutStrategy:
                description: How fast a change spreads.
                properties:
                  autoPartitionSize:
                    description: "The size of automatic partitions: a number or a percentage. Defaults to 25%; 0 turns them off."
                    maximum: 2147483647.0
                    minimum: 0.0
                    nullable: true
                    x-kubernetes-int-or-string: true
                  autoPartitionThreshold:
                    description: >-
                      The number of clusters from which they are partitioned automatically. Defaults
                      to 200.
                    format: int64
                    nullable: true
                    type: integer
                  maxNew:
                    description: >-
                      How many deployments one reconcile may create. Defaults to 50, or a tenth of
                      the clusters if that is more.
                    format: int64
                    nullable: true
                    type: integer
                  maxUnavailable:
                    description: "How many clusters may be unavailable at once: a number or a percentage. Defaults to 100%."
                    maximum: 2147483647.0
                    minimum: 0.0
                    nullable: true
                    x-kubernetes-int-or-string: true
                  maxUnavailablePartitions:
                    description: "How many partitions may be unavailable before the later ones wait: a number or a percentage. Defaults to 0."
                    maximum: 2147483647.0
                    minimum: 0.0
                    nullable: true
                    x-kubernetes-int-or-string: true
                  offline:
                    description: What becomes of a cluster that is offline when its turn comes.
                    enum:
                    - Skip
                    - Wait
                    nullable: true
                    type: string
                  onFailure:
                    description: What a failed cluster leads to.
                    enum:
                    - Halt
                    - Rollback
                    nullable: true
                    type: string
                  partitions:
                    description: >-
                      Sets of clusters that get a change one after another. A cluster in none of them
                      gets nothing.
                    items:
                      description: A set of clusters that get a change together.
                      properties:
                        clusterGroup:
                          description: The name of a ClusterGroup that the cluster is in.
                          type: string
                        clusterGroupSelector:
                          description: Selects by the labels of a ClusterGroup that the cluster is in.
                          nullable: true
                          properties:
                            matchExpressions:
                              description: >-
                                matchExpressions is a list of label selector requirements. The requirements are
                                ANDed.
                              items:
                                description: >-
                                  A label selector requirement is a selector that contains values, a key, and an
                                  operator that relates the key and values.
                                properties:
                                  key:
                                    description: key is the label key that the selector applies to.
                                    type: string
                                  operator:
                                    description: >-
                                      operator represents a key's relationship to a set of values. Valid operators
                                      are In, NotIn, Exists and DoesNotExist.
                                    type: string
                                  values:
                                    description: >-
                                      values is an array of string values. If the operator is In or NotIn, the values
                                      array must be non-empty. If the operator is Exists or DoesNotExist, the values
                                      array must be empty. This array is replaced during a strategic merge patch.
                                    items:
                                      type: string
                                    type: array
                                required:
                                - key
                                - operator
                                type: object
                              type: array
                            matchLabels:
                              additionalProperties:
                                type: string
                              description: >-
                                matchLabels is a map of {key,value} pairs. A single {key,value} in the
                                matchLabels map is equivalent to an element of matchExpressions, whose key field is
                                "key", the operator is "In", and the values array contains only "value". The
                                requirements are ANDed.
                              type: object
                          type: object
                          x-kubernetes-map-type: atomic
                        clusterName:
                          description: The Cluster's name, or its `management.cattle.io/cluster-display-name` label.
                          type: string
                        clusterSelector:
                          description: Selects by the Cluster's labels. `{}` matches every cluster.
                          nullable: true
                          properties:
                            matchExpressions:
                              description: >-
                                matchExpressions is a list of label selector requirements. The requirements are
                                ANDed.
                              items:
                                description: >-
                                  A label selector requirement is a selector that contains values, a key, and an
                                  operator that relates the key and values.
                                properties:
                                  key:
                                    description: key is the label key that the selector applies to.
                                    type: string
                                  operator:
                                    description: >-
                                      operator represents a key's relationship to a set of values. Valid operators
                                      are In, NotIn, Exists and DoesNotExist.
                                    type: string
                                  values:
                                    description: >-
                                      values is an array of string values. If the operator is In or NotIn, the values
                                      array must be non-empty. If the operator is Exists or DoesNotExist, the values
                                      array must be empty. This array is replaced during a strategic merge patch.
                                    items:
                                      type: string
                                    type: array
                                required:
                                - key
                                - operator
                                type: object
                              type: array
                            matchLabels:
                              additionalProperties:
                                type: string
                              description: >-
                                matchLabels is a map of {key,value} pairs. A single {key,value} in the
                                matchLabels map is equivalent to an element of matchExpressions, whose key field is
                                "key", the operator is "In", and the values array contains only "value". The
                                requirements are ANDed.
                              type: object
                          type: object
                          x-kubernetes-map-type: atomic
                        gate:
                          description: >-
                            What must hold before any later partition starts. `{}` waits for all its
                            clusters to be Ready.
                          nullable: true
                          properties:
                            approval:
                              description: >-
                                Someone must run `tidegate approve` before the next partition starts. The last
                                partition cannot have it.
                              type: boolean
                            checks:
                              description: Prometheus queries and HTTP calls that must pass for each cluster.
                              items:
                                description: >-
                                  A question that is asked for each cluster of a gate, from when it is Ready
                                  until the soak has ended.
                                properties:
                                  failureLimit:
                                    description: How many measurements may fail before the cluster does. Defaults to 0.
                                    format: uint32
                                    maximum: 4294967295.0
                                    minimum: 0.0
                                    type: integer
                                  http:
                                    description: A GET request. `result` is the body, as JSON if it is that.
                                    nullable: true
                                    properties:
                                      path:
                                        description: >-
                                          What follows the server's address, such as `/check?full=1`. It may be a `${ }`
                                          template.
                                        type: string
                                      secretName:
                                        description: A Secret beside the Bundle, with the key `address`. The hub asks that server.
                                        type: string
                                      service:
                                        description: A Service of the member, as `namespace/name:port`. The agent asks it.
                                        type: string
                                    type: object
                                  initialDelay:
                                    description: The time before the first, so that a query's range holds only the new revision.
                                    type: string
                                  interval:
                                    description: The time between two measurements. Defaults to `1m`.
                                    type: string
                                  name:
                                    description: Its name, which is unique within the gate.
                                    type: string
                                  prometheus:
                                    description: A query. `result` is the value of one series, and every series must pass.
                                    nullable: true
                                    properties:
                                      query:
                                        description: PromQL. It may be a `${ }` template.
                                        type: string
                                      secretName:
                                        description: A Secret beside the Bundle, with the key `address`. The hub asks that server.
                                        type: string
                                      service:
                                        description: A Service of the member, as `namespace/name:port`. The agent asks it.
                                        type: string
                                    type: object
                                  successCondition:
                                    description: >-
                                      CEL, with the variable `result`. For `http` it also has `statusCode`, and
                                      defaults to any 2xx.
                                    type: string
                                type: object
                              type: array
                            maxFailures:
                              description: How many of the clusters need not be Ready, or pass the checks.
                              format: uint32
                              maximum: 4294967295.0
                              minimum: 0.0
                              type: integer
                            soak:
                              description: How long the clusters must have stayed Ready, such as `30m`.
                              type: string
                          type: object
                          x-kubernetes-map-type: atomic
                        maxUnavailable:
                          description: |-
                            How many of them may be unavailable at once, and unfinished when the next partition starts: a number or a
                            percentage. 0 means one at a time. Unset here and in the strategy, all go at once, and all must finish.
                          maximum: 2147483647.0
                          minimum: 0.0
                          nullable: true
                          x-kubernetes-int-or-string: true
                        name:
                          description: A name for this entry, used in messages.
                          type: string
                        requireApproval:
                          description: Someone must run `tidegate approve` before a revision starts on this partition.
                          type: boolean
                      type: object
                    type: array
                  progressDeadline:
                    description: >-
                      How long a cluster may take to be Ready. Defaults to 10m, or to the Helm
                      timeout if that is longer.
                    type: string
                  removalLimit:
                    description: |-
                      How many deployments may be removed within 10 minutes without `tidegate approve`: this bundle from that many
                      clusters, or that many bundles from one cluster. Defaults to 10.
                    format: uint16
                    maximum: 65535.0
                    minimum: 0.0
                    nullable: true
                    type: integer
                type: object
              schedule:
                description: "A cron line: five fields are crontab, six or seven are Quartz. A window for deploying opens at each tick."
                type: string
              scheduleTimeZone:
                description: >-
                  The time zone of `schedule`, such as `Europe/Berlin`. It may be a template.
                  Defaults to UTC.
                type: string
              scheduleWindow:
                description: How long each window of `schedule` stays open. Defaults to `1h`.
                type: string
              serviceAccount:
                description: The service account on the member to deploy as.
                type: string
              stages:
                description: >-
                  Sets of clusters that each run one version with its values, and take it from
                  the one before.
                items:
                  description: The clusters that run one commit together, such as dev or production.
                  properties:
                    clusterGroup:
                      description: The name of a ClusterGroup that the cluster is in.
                      type: string
                    clusterGroupSelector:
                      description: Selects by the labels of a ClusterGroup that the cluster is in.
                      nullable: true
                      properties:
                        matchExpressions:
                          description: >-
                            matchExpressions is a list of label selector requirements. The requirements are
                            ANDed.
                          items:
                            description: >-
                              A label selector requirement is a selector that contains values, a key, and an
                              operator that relates the key and values.
                            properties:
                              key:
                                description: key is the label key that the selector applies to.
                                type: string
                              operator:
                                description: >-
                                  operator represents a key's relationship to a set of values. Valid operators
                                  are In, NotIn, Exists and DoesNotExist.
                                type: string
                              values:
                                description: >-
                                  values is an array of string values. If the operator is In or NotIn, the values
                                  array must be non-empty. If the operator is Exists or DoesNotExist, the values
                                  array must be empty. This array is replaced during a strategic merge patch.
                                items:
                                  type: string
                                type: array
                            required:
                            - key
                            - operator
                            type: object
                          type: array
                        matchLabels:
                          additionalProperties:
                            type: string
                          description: >-
                            matchLabels is a map of {key,value} pairs. A single {key,value} in the
                            matchLabels map is equivalent to an element of matchExpressions, whose key field is
                            "key", the operator is "In", and the values array contains only "value". The
                            requirements are ANDed.
                          type: object
                      type: object
                      x-kubernetes-map-type: atomic
                    clusterName:
                      description: The Cluster's name, or its `management.cattle.io/cluster-display-name` label.
                      type: string
                    clusterSelector:
                      description: Selects by the Cluster's labels. `{}` matches every cluster.
                      nullable: true
                      properties:
                        matchExpressions:
                          description: >-
                            matchExpressions is a list of label selector requirements. The requirements are
                            ANDed.
                          items:
                            description: >-
                              A label selector requirement is a selector that contains values, a key, and an
                              operator that relates the key and values.
                            properties:
                              key:
                                description: key is the label key that the selector applies to.
                                type: string
                              operator:
                                description: >-
                                  operator represents a key's relationship to a set of values. Valid operators
                                  are In, NotIn, Exists and DoesNotExist.
                                type: string
                              values:
                                description: >-
                                  values is an array of string values. If the operator is In or NotIn, the values
                                  array must be non-empty. If the operator is Exists or DoesNotExist, the values
                                  array must be empty. This array is replaced during a strategic merge patch.
                                items:
                                  type: string
                                type: array
                            required:
                            - key
                            - operator
                            type: object
                          type: array
                        matchLabels:
                          additionalProperties:
                            type: string
                          description: >-
                            matchLabels is a map of {key,value} pairs. A single {key,value} in the
                            matchLabels map is equivalent to an element of matchExpressions, whose key field is
                            "key", the operator is "In", and the values array contains only "value". The
                            requirements are ANDed.
                          type: object
                      type: object
                      x-kubernetes-map-type: atomic
                    gate:
                      description: "What a commit must pass here before the next stage may have it. Defaults to `{}`: all clusters are Ready."
                      nullable: true
                      properties:
                        approval:
                          description: >-
                            Someone must run `tidegate approve` before the next partition starts. The last
                            partition cannot have it.
                          type: boolean
                        checks:
                          description: Prometheus queries and HTTP calls that must pass for each cluster.
                          items:
                            description: >-
                              A question that is asked for each cluster of a gate, from when it is Ready
                              until the soak has ended.
                            properties:
                              failureLimit:
                                description: How many measurements may fail before the cluster does. Defaults to 0.
                                format: uint32
                                maximum: 4294967295.0
                                minimum: 0.0
                                type: integer
                              http:
                                description: A GET request. `result` is the body, as JSON if it is that.
                                nullable: true
                                properties:
                                  path:
                                    description: >-
                                      What follows the server's address, such as `/check?full=1`. It may be a `${ }`
                                      template.
                                    type: string
                                  secretName:
                                    description: A Secret beside the Bundle, with the key `address`. The hub asks that server.
                                    type: string
                                  service:
                                    description: A Service of the member, as `namespace/name:port`. The agent asks it.
                                    type: string
                                type: object
                              initialDelay:
                                description: The time before the first, so that a query's range holds only the new revision.
                                type: string
                              interval:
                                description: The time between two measurements. Defaults to `1m`.
                                type: string
                              name:
                                description: Its name, which is unique within the gate.
                                type: string
                              prometheus:
                                description: A query. `result` is the value of one series, and every series must pass.
                                nullable: true
                                properties:
                                  query:
                                    description: PromQL. It may be a `${ }` template.
                                    type: string
                                  secretName:
                                    description: A Secret beside the Bundle, with the key `address`. The hub asks that server.
                                    type: string
                                  service:
                                    description: A Service of the member, as `namespace/name:port`. The agent asks it.
                                    type: string
                                type: object
                              successCondition:
                                description: >-
                                  CEL, with the variable `result`. For `http` it also has `statusCode`, and
                                  defaults to any 2xx.
                                type: string
                            type: object
                          type: array
                        maxFailures:
                          description: How many of the clusters need not be Ready, or pass the checks.
                          format: uint32
                          maximum: 4294967295.0
                          minimum: 0.0
                          type: integer
                        soak:
                          description: How long the clusters must have stayed Ready, such as `30m`.
                          type: string
                      type: object
                      x-kubernetes-map-type: atomic
                    name:
                      description: A name for this entry, used in messages.
                      type: string
                    requireApproval:
                      description: It takes a commit only after `tidegate promote`.
                      type: boolean
                  type: object
                type: array
              targetCustomizationMode:
                description: Whether the first matching customization applies, or all of them.
                enum:
                - FirstMatch
                - AllMatches
                type: string
              targetRestrictions:
                description: When there are any, a cluster must also match one of these.
                items:
                  description: >-
                    Picks clusters. Every criterion that is set must hold; with none set, no
                    cluster matches.
                  properties:
                    clusterGroup:
                      description: The name of a ClusterGroup that the cluster is in.
                      type: string
                    clusterGroupSelector:
                      description: Selects by the labels of a ClusterGroup that the cluster is in.
                      nullable: true
                      properties:
                        matchExpressions:
                          description: >-
                            matchExpressions is a list of label selector requirements. The requirements are
                            ANDed.
                          items:
                            description: >-
                              A label selector requirement is a selector that contains values, a key, and an
                              operator that relates the key and values.
                            properties:
                              key:
                                description: key is the label key that the selector applies to.
                                type: string
                              operator:
                                description: >-
                                  operator represents a key's relationship to a set of values. Valid operators
                                  are In, NotIn, Exists and DoesNotExist.
                                type: string
                              values:
                                description: >-
                                  values is an array of string values. If the operator is In or NotIn, the values
                                  array must be non-empty. If the operator is Exists or DoesNotExist, the values
                                  array must be empty. This array is replaced during a strategic merge patch.
                                items:
                                  type: string
                                type: array
                            required:
                            - key
                            - operator
                            type: object
                          type: array
                        matchLabels:
                          additionalProperties:
                            type: string
                          description: >-
                            matchLabels is a map of {key,value} pairs. A single {key,value} in the
                            matchLabels map is equivalent to an element of matchExpressions, whose key field is
                            "key", the operator is "In", and the values array contains only "value". The
                            requirements are ANDed.
                          type: object
                      type: object
                      x-kubernetes-map-type: atomic
                    clusterName:
                      description: The Cluster's name, or its `management.cattle.io/cluster-display-name` label.
                      type: string
                    clusterSelector:
                      description: Selects by the Cluster's labels. `{}` matches every cluster.
                      nullable: true
                      properties:
                        matchExpressions:
                          description: >-
                            matchExpressions is a list of label selector requirements. The requirements are
                            ANDed.
                          items:
                            description: >-
                              A label selector requirement is a selector that contains values, a key, and an
                              operator that relates the key and values.
                            properties:
                              key:
                                description: key is the label key that the selector applies to.
                                type: string
                              operator:
                                description: >-
                                  operator represents a key's relationship to a set of values. Valid operators
                                  are In, NotIn, Exists and DoesNotExist.
                                type: string
                              values:
                                description: >-
                                  values is an array of string values. If the operator is In or NotIn, the values
                                  array must be non-empty. If the operator is Exists or DoesNotExist, the values
                                  array must be empty. This array is replaced during a strategic merge patch.
                                items:
                                  type: string
                                type: array
                            required:
                            - key
                            - operator
                            type: object
                          type: array
                        matchLabels:
                          additionalProperties:
                            type: string
                          description: >-
                            matchLabels is a map of {key,value} pairs. A single {key,value} in the
                            matchLabels map is equivalent to an element of matchExpressions, whose key field is
                            "key", the operator is "In", and the values array contains only "value". The
                            requirements are ANDed.
                          type: object
                      type: object
                      x-kubernetes-map-type: atomic
                    name:
                      description: A name for this entry, used in messages.
                      type: string
                  type: object
                type: array
              targets:
                description: The clusters to deploy to. The first entry that matches a cluster counts.
                items:
                  description: Clusters, with the options that differ for them.
                  properties:
                    allowEmpty:
                      description: Let a render with no objects prune everything that is deployed.
                      nullable: true
                      type: boolean
                    allowedTargetNamespaceSelector:
                      description: >-
                        The labels that the bundle's namespace must have on the member. A
                        GitRepoRestriction sets it.
                      nullable: true
                      properties:
                        matchExpressions:
                          description: >-
                            matchExpressions is a list of label selector requirements. The requirements are
                            ANDed.
                          items:
                            description: >-
                              A label selector requirement is a selector that contains values, a key, and an
                              operator that relates the key and values.
                            properties:
                              key:
                                description: key is the label key that the selector applies to.
                                type: string
                              operator:
                                description: >-
                                  operator represents a key's relationship to a set of values. Valid operators
                                  are In, NotIn, Exists and DoesNotExist.
                                type: string
                              values:
                                description: >-
                                  values is an array of string values. If the operator is In or NotIn, the values
                                  array must be non-empty. If the operator is Exists or DoesNotExist, the values
                                  array must be empty. This array is replaced during a strategic merge patch.
                                items:
                                  type: string
                                type: array
                            required:
                            - key
                            - operator
                            type: object
                          type: array
                        matchLabels:
                          additionalProperties:
                            type: string
                          description: >-
                            matchLabels is a map of {key,value} pairs. A single {key,value} in the
                            matchLabels map is equivalent to an element of matchExpressions, whose key field is
                            "key", the operator is "In", and the values array contains only "value". The
                            requirements are ANDed.
                          type: object
                      type: object
                      x-kubernetes-map-type: atomic
                    allowedTargetNamespaces:
                      description: >-
                        The namespaces outside which a chart may read and write nothing. Only a
                        GitRepoRestriction sets it.
                      items:
                        type: string
                      type: array
                    argoAnnotations:
                      description: "Let Argo CD's annotations count: its waves, its hooks, and the sync options that forbid or force a deletion."
                      nullable: true
                      type: boolean
                    clusterGroup:
                      description: The name of a ClusterGroup that the cluster is in.
                      type: string
                    clusterGroupSelector:
                      description: Selects by the labels of a ClusterGroup that the cluster is in.
                      nullable: true
                      properties:
                        matchExpressions:
                          description: >-
                            matchExpressions is a list of label selector requirements. The requirements are
                            ANDed.
                          items:
                            description: >-
                              A label selector requirement is a selector that contains values, a key, and an
                              operator that relates the key and values.
                            properties:
                              key:
                                description: key is the label key that the selector applies to.
                                type: string
                              operator:
                                description: >-
                                  operator represents a key's relationship to a set of values. Valid operators
                                  are In, NotIn, Exists and DoesNotExist.
                                type: string
                              values:
                                description: >-
                                  values is an array of string values. If the operator is In or NotIn, the values
                                  array must be non-empty. If the operator is Exists or DoesNotExist, the values
                                  array must be empty. This array is replaced during a strategic merge patch.
                                items:
                                  type: string
                                type: array
                            required:
                            - key
                            - operator
                            type: object
                          type: array
                        matchLabels:
                          additionalProperties:
                            type: string
                          description: >-
                            matchLabels is a map of {key,value} pairs. A single {key,value} in the
                            matchLabels map is equivalent to an element of matchExpressions, whose key field is
                            "key", the operator is "In", and the values array contains only "value". The
                            requirements are ANDed.
                          type: object
                      type: object
                      x-kubernetes-map-type: atomic
                    clusterName:
                      description: The Cluster's name, or its `management.cattle.io/cluster-display-name` label.
                      type: string
                    clusterSelector:
                      description: Selects by the Cluster's labels. `{}` matches every cluster.
                      nullable: true
                      properties:
                        matchExpressions:
                          description: >-
                            matchExpressions is a list of label selector requirements. The requirements are
                            ANDed.
                          items:
                            description: >-
                              A label selector requirement is a selector that contains values, a key, and an
                              operator that relates the key and values.
                            properties:
                              key:
                                description: key is the label key that the selector applies to.
                                type: string
                              operator:
                                description: >-
                                  operator represents a key's relationship to a set of values. Valid operators
                                  are In, NotIn, Exists and DoesNotExist.
                                type: string
                              values:
                                description: >-
                                  values is an array of string values. If the operator is In or NotIn, the values
                                  array must be non-empty. If the operator is Exists or DoesNotExist, the values
                                  array must be empty. This array is replaced during a strategic merge patch.
                                items:
                                  type: string
                                type: array
                            required:
                            - key
                            - operator
                            type: object
                          type: array
                        matchLabels:
                          additionalProperties:
                            type: string
                          description: >-
                            matchLabels is a map of {key,value} pairs. A single {key,value} in the
                            matchLabels map is equivalent to an element of matchExpressions, whose key field is
                            "key", the operator is "In", and the values array contains only "value". The
                            requirements are ANDed.
                          type: object
                      type: object
                      x-kubernetes-map-type: atomic
                    correctDrift:
                      description: Whether and how drift is undone.
                      nullable: true
                      properties:
                        enabled:
                          description: Undo drift.
                          type: boolean
                        force:
                          description: >-
                            Where an immutable field has drifted, delete the object and create it anew,
                            unless it holds data.
                          type: boolean
                        keepFailHistory:
                          description: Has no effect, as a correction makes no Helm revision.
                          type: boolean
                      type: object
                    createNamespace:
                      description: Whether the agent creates the bundle's namespace. Defaults to true.
                      nullable: true
                      type: boolean
                    customization:
                      description: |-
                        Marks an entry that comes from `targetCustomizations`. Where no entry is marked and there are
                        restrictions, the last entries are the targets, one for each restriction, and those before them are
                        customizations. With five entries and two restrictions, the first three are customizations.
                      type: boolean
                    defaultNamespace:
                      description: The namespace for objects that name none. Defaults to `default`.
                      type: string
                    deleteCRDResources:
                      description: Let pruning and removal delete CRDs, and with them all their objects.
                      nullable: true
                      type: boolean
                    deleteNamespace:
                      description: >-
                        Delete the bundle's namespace with it, if an agent created it and no other
                        bundle uses it.
                      nullable: true
                      type: boolean
                    deleteVolumes:
                      description: >-
                        Let pruning and removal delete bound claims and volumes with no approval, as
                        for a cache or a test cluster.
                      nullable: true
                      type: boolean
                    diff:
                      description: What does not count as drift.
                      properties:
                        comparePatches:
                          description: Changes made to both the wanted and the live object before they are compared.
                          items:
                            description: >-
                              Exempts parts of some objects from drift. A criterion that is absent matches
                              any object.
                            properties:
                              apiVersion:
                                description: The objects' API version. Only its group is compared.
                                type: string
                              jsonPointers:
                                description: JSON Pointers to fields that are not compared.
                                items:
                                  type: string
                                type: array
                              kind:
                                description: The objects' kind.
                                type: string
                              name:
                                description: The objects' name, or a regular expression for the whole name.
                                type: string
                              namespace:
                                description: The objects' namespace.
                                type: string
                              operations:
                                description: JSON Patch operations. One that does not apply is skipped.
                                items:
                                  description: One operation of a comparePatch.
                                  properties:
                                    op:
                                      description: "`remove`, `replace` or `add`; or `ignore`, which exempts the whole object."
                                      type: string
                                    path:
                                      description: A JSON Pointer.
                                      type: string
                                    value:
                                      description: The value for `replace` and `add`.
                                      x-kubernetes-preserve-unknown-fields: true
                                  type: object
                                type: array
                            type: object
                          type: array
                      type: object
                    doNotDeploy:
                      description: Leave these clusters out.
                      type: boolean
                    downstreamResources:
                      description: Secrets and ConfigMaps to copy from the Bundle's namespace to the member.
                      items:
                        description: An object to copy from the Bundle's namespace to the member.
                        properties:
                          from:
                            description: >-
                              The name of the original on the hub, if it is another. With a `${ }` template,
                              each cluster gets its own.
                            type: string
                          kind:
                            description: "`Secret` or `ConfigMap`."
                            type: string
                          name:
                            description: The object's name. It may be a `${ }` template.
                            type: string
                          restart:
                            description: When the data changes, restart the bundle's workloads that read the copy.
                            type: boolean
                        type: object
                      type: array
                    forceSyncGeneration:
                      description: >-
                        Change this number to deploy again with nothing else changed. In `fleet.yaml`
                        it counts only in a customization.
                      format: int64
                      type: integer
                    healthCheckExprs:
                      description: >-
                        When the objects of some kinds are healthy, in place of what Tidegate would go
                        by.
                      items:
                        description: >-
                          Judges the objects of one kind, in CEL. The variables are an object's top-level
                          fields, such as `status`.
                        properties:
                          apiVersion:
                            description: The objects' API version. Only its group is compared.
                            type: string
                          current:
                            description: True once it is healthy. It is required.
                            type: string
                          failed:
                            description: True if it has failed for good. It is evaluated second.
                            type: string
                          inProgress:
                            description: True while an object is on its way. It is evaluated first.
                            type: string
                          kind:
                            description: >-
                              The objects' kind. With none, the rule is for each kind of the group that has
                              no rule of its own.
                            type: string
                        type: object
                      type: array
                    helm:
                      description: Options for a Helm chart.
                      properties:
                        atomic:
                          description: Undo a failed install or upgrade.
                          nullable: true
                          type: boolean
                        chart:
                          description: A folder, a URL, or the name of a chart in `repo`.
                          type: string
                        disableDNS:
                          description: Do not let the chart's templates look up host names.
                          nullable: true
                          type: boolean
                        disableDependencyUpdate:
                          description: Do not download the chart's dependencies.
                          nullable: true
                          type: boolean
                        disablePreProcess:
                          description: Do not evaluate `${ }` in the values, and ignore `templateValues`.
                          nullable: true
                          type: boolean
                        force:
                          description: >-
                            Delete and create anew an object whose immutable field changes, unless it holds
                            data. For every style of bundle.
                          nullable: true
                          type: boolean
                        maxHistory:
                          description: How many revisions of the release are kept. Defaults to 2.
                          format: int64
                          type: integer
                        redeployOnValuesChange:
                          description: >-
                            Deploy again when a source in `valuesFrom` changes. That bypasses the rollout,
                            so it is only reported otherwise.
                          nullable: true
                          type: boolean
                        releaseName:
                          description: The name of the release. Defaults to one made from the Bundle's name.
                          type: string
                        repo:
                          description: The URL of a chart repository.
                          type: string
                        skipSchemaValidation:
                          description: Do not check the values against the chart's schema.
                          nullable: true
                          type: boolean
                        takeOwnership:
                          description: >-
                            Adopt objects that exist already and that no bundle owns. For every style of
                            bundle.
                          nullable: true
                          type: boolean
                        templateValues:
                          additionalProperties:
                            type: string
                          description: Top-level values given as templates that yield YAML.
                          type: object
                        timeoutSeconds:
                          description: >-
                            How long Helm waits for the release to be ready, at most 3600. Unset, it waits
                            only for hooks, 300 for each.
                          format: int64
                          type: integer
                        values:
                          description: Values for the chart.
                          nullable: true
                          type: object
                          x-kubernetes-preserve-unknown-fields: true
                        valuesFiles:
                          description: Files whose values are merged over `values`, in this order.
                          items:
                            type: string
                          type: array
                        valuesFrom:
                          description: ConfigMaps and Secrets on the member whose values are merged over all others.
                          items:
                            description: A source of Helm values on the member.
                            properties:
                              configMapKeyRef:
                                description: A key of a ConfigMap.
                                nullable: true
                                properties:
                                  key:
                                    description: The key. Defaults to `values.yaml`.
                                    type: string
                                  name:
                                    description: The object's name.
                                    type: string
                                  namespace:
                                    description: The object's namespace. Defaults to the release's.
                                    type: string
                                type: object
                              secretKeyRef:
                                description: A key of a Secret.
                                nullable: true
                                properties:
                                  key:
                                    description: The key. Defaults to `values.yaml`.
                                    type: string
                                  name:
                                    description: The object's name.
                                    type: string
                                  namespace:
                                    description: The object's namespace. Defaults to the release's.
                                    type: string
                                type: object
                            type: object
                          type: array
                        version:
                          description: The chart's version, or a range.
                          type: string
                        waitForJobs:
                          description: Also wait for Jobs to finish, within `timeoutSeconds`.
                          nullable: true
                          type: boolean
                      type: object
                    ignore:
                      description: What does not count for readiness.
                      properties:
                        conditions:
                          description: >-
                            A status condition is left out when it has every key and value of one of these
                            maps.
                          items:
                            additionalProperties:
                              type: string
                            type: object
                          type: array
                      type: object
                    keepResources:
                      description: Leave the objects on the member when the bundle is removed from it.
                      nullable: true
                      type: boolean
                    kustomize:
                      description: Options for a kustomization.
                      properties:
                        dir:
                          description: The folder that holds the kustomization. Defaults to the bundle's own.
                          type: string
                      type: object
                    name:
                      description: A name for this entry, used in messages.
                      type: string
                    namespace:
                      description: The namespace for all objects. Cluster-scoped objects are then refused.
                      type: string
                    namespaceAnnotations:
                      additionalProperties:
                        type: string
                      description: Annotations to put on the bundle's namespace.
                      type: object
                    namespaceLabels:
                      additionalProperties:
                        type: string
                      description: Labels to put on the bundle's namespace.
                      type: object
                    patches:
                      description: >-
                        JSON patches on the rendered objects, for every style of bundle. Their values
                        may be templates.
                      items:
                        description: Changes some of the rendered objects.
                        properties:
                          operations:
                            description: JSON Patch operations.
                            items:
                              description: One operation of a patch.
                              properties:
                                from:
                                  description: The JSON Pointer to the source of `move` and `copy`.
                                  type: string
                                op:
                                  description: "`add`, `remove`, `replace`, `move`, `copy` or `test`. Defaults to `replace`."
                                  type: string
                                path:
                                  description: A JSON Pointer.
                                  type: string
                                value:
                                  description: The value, which may be a `${ }` template.
                                  x-kubernetes-preserve-unknown-fields: true
                              type: object
                            type: array
                          target:
                            description: >-
                              The objects. A criterion that is absent matches any, and at least one object
                              must match.
                            properties:
                              apiVersion:
                                description: The object's API version.
                                type: string
                              kind:
                                description: The object's kind.
                                type: string
                              name:
                                description: The object's name.
                                type: string
                              namespace:
                                description: The object's namespace, if it has one.
                                type: string
                            type: object
                        type: object
                      type: array
                    readBack:
                      description: Objects on the member to mirror into the status of the deployment.
                      items:
                        description: An object on the member to mirror into the deployment's status.
                        properties:
                          apiVersion:
                            description: The object's API version.
                            type: string
                          jsonPointers:
                            description: JSON Pointers to the parts that are mirrored. Defaults to the whole object.
                            items:
                              type: string
                            type: array
                          kind:
                            description: The object's kind.
                            type: string
                          name:
                            description: The object's name.
                            type: string
                          namespace:
                            description: The object's namespace, if it has one.
                            type: string
                        type: object
                      type: array
                    schedule:
                      description: "A cron line: five fields are crontab, six or seven are Quartz. A window for deploying opens at each tick."
                      type: string
                    scheduleTimeZone:
                      description: >-
                        The time zone of `schedule`, such as `Europe/Berlin`. It may be a template.
                        Defaults to UTC.
                      type: string
                    scheduleWindow:
                      description: How long each window of `schedule` stays open. Defaults to `1h`.
                      type: string
                    serviceAccount:
                      description: The service account on the member to deploy as.
                      type: string
                    yaml:
                      description: Options for raw YAML.
                      properties:
                        overlays:
                          description: >-
                            Folders under `overlays/` that replace or patch the bundle's files, in this
                            order.
                          items:
                            type: string
                          type: array
                      type: object
                  type: object
                type: array
              valuesHash:
                description: >-
                  Names the Secret that holds the files, Helm values and patches which were read
                  from a repository.
                type: string
              yaml:
                description: Options for raw YAML.
                properties:
                  overlays:
                    description: >-
                      Folders under `overlays/` that replace or patch the bundle's files, in this
                      order.
                    items:
                      type: string
                    type: array
                type: object
            type: object
          status:
            description: What was read from the source, and how far it has come.
            nullable: true
            properties:
              ancestors:
                description: Up to 20 commits before `commit`, nearest first.
                items:
                  type: string
                type: array
              brokenCommits:
                description: >-
                  Those of `commit` and `ancestors` in which a folder could not be read, or
                  rendered for no cluster.
                items:
                  type: string
                type: array
              commit:
                description: >-
                  The latest commit that was read into Bundles. `Synced` names the folders that
                  could not be read.
                type: string
              conditions:
                description: "`Ready`, `Reconciling`, `Stalled`, `Warning`, `Accepted`, `GitPolling` (`Polled` on a HelmOp), `Synced` and, with `spec.verify`, `Verified`."
                items:
                  description: One aspect of an object's state.
                  properties:
                    causes:
                      description: "For `Stalled`, `Warning` and `Expedited`: one word for each thing that the message reports, up to 20."
                      items:
                        type: string
                      type: array
                    lastTransitionTime:
                      description: When the status last changed.
                      type: string
                    lastUpdateTime:
                      description: When the status, reason or message last changed.
                      type: string
                    message:
                      description: The cause, for a person.
                      type: string
                    reason:
                      description: The cause, as one word.
                      type: string
                    status:
                      description: "`True`, `False` or `Unknown`."
                      type: string
                    type:
                      description: Which aspect.
                      type: string
                  type: object
                type: array
              desiredReadyClusters:
                default: 0
                description: The clusters that any of them is for.
                format: int64
                type: integer
              digest:
                description: The digest of the chart's archive, or of the manifest in a registry.
                type: string
              display:
                description: Short texts for tables.
                properties:
                  error:
                    description: The message is about an error.
                    type: boolean
                  message:
                    description: Why it is not Ready.
                    type: string
                  readyBundleDeployments:
                    description: Ready and wanted deployments, as `2/3`.
                    type: string
                  state:
                    description: "`GitUpdating`, `Stalled`, `NoTargets`, or the worst state of any deployment."
                    type: string
                type: object
              gitJobStatus:
                description: Reading the repository is `InProgress`, `Current` or `Failed`.
                type: string
              lastPollingTriggered:
                description: When a poll last found something new. Polls that find nothing write nothing.
                type: string
              observedGeneration:
                default: 0
                description: The generation that this status describes.
                format: int64
                type: integer
              perClusterResourceCounts:
                additionalProperties:
                  description: Objects on members, counted by state.
                  properties:
                    desiredReady:
                      default: 0
                      description: All objects that are wanted.
                      format: int64
                      type: integer
                    missing:
                      default: 0
                      description: Objects that are wanted but absent.
                      format: int64
                      type: integer
                    modified:
                      default: 0
                      description: Objects that someone changed.
                      format: int64
                      type: integer
                    notReady:
                      default: 0
                      description: Objects that are not healthy.
                      format: int64
                      type: integer
                    orphaned:
                      default: 0
                      description: Objects that are no longer wanted and still present.
                      format: int64
                      type: integer
                    ready:
                      default: 0
                      description: Objects that are healthy and unchanged.
                      format: int64
                      type: integer
                    unknown:
                      default: 0
                      description: Objects that could not be checked.
                      format: int64
                      type: integer
                    waitApplied:
                      default: 0
                      description: Objects of deployments whose revision is not applied.
                      format: int64
                      type: integer
                  type: object
                description: >-
                  The same for each of up to 200 clusters, by `namespace/name`. Those that are
                  not Ready come first.
                type: object
              pins:
                description: The pinned clusters.
                items:
                  description: A cluster that `tidegate pin` holds at one commit.
                  properties:
                    cluster:
                      description: The cluster, as `namespace/name`.
                      type: string
                    commit:
                      description: The commit.
                      type: string
                  type: object
                type: array
              pollingCommit:
                description: The latest commit that was seen on the remote.
                type: string
              readyClusters:
                default: 0
                description: The clusters on which all of them are Ready.
                format: int64
                type: integer
              resourceCounts:
                description: Their objects, counted by state.
                properties:
                  desiredReady:
                    default: 0
                    description: All objects that are wanted.
                    format: int64
                    type: integer
                  missing:
                    default: 0
                    description: Objects that are wanted but absent.
                    format: int64
                    type: integer
                  modified:
                    default: 0
                    description: Objects that someone changed.
                    format: int64
                    type: integer
                  notReady:
                    default: 0
                    description: Objects that are not healthy.
                    format: int64
                    type: integer
                  orphaned:
                    default: 0
                    description: Objects that are no longer wanted and still present.
                    format: int64
                    type: integer
                  ready:
                    default: 0
                    description: Objects that are healthy and unchanged.
                    format: int64
                    type: integer
                  unknown:
                    default: 0
                    description: Objects that could not be checked.
                    format: int64
                    type: integer
                  waitApplied:
                    default: 0
                    description: Objects of deployments whose revision is not applied.
                    format: int64
                    type: integer
                type: object
              resources:
                description: Up to 300 of those objects. Those that are not Ready come first.
                items:
                  description: One object of a source, on all its clusters.
                  properties:
                    apiVersion:
                      description: The object's API version.
                      type: string
                    id:
                      description: Its namespace and name, as `shop/web`.
                      type: string
                    incompleteState:
                      description: "`perClusterState` was cut, or some cluster has more that is wrong than its report names."
                      type: boolean
                    kind:
                      description: The object's kind.
                      type: string
                    name:
                      description: The object's name.
                      type: string
                    namespace:
                      description: The object's namespace, if it has one.
                      type: string
                    perClusterState:
                      default: {}
                      description: The clusters, by its state there.
                      properties:
                        missing:
                          description: It is wanted and absent.
                          items:
                            type: string
                          type: array
                        modified:
                          description: Someone changed it.
                          items:
                            type: string
                          type: array
                        notReady:
                          description: It is not healthy.
                          items:
                            type: string
                          type: array
                        orphaned:
                          description: It is no longer wanted, and still there.
                          items:
                            type: string
                          type: array
                        pending:
                          description: The cluster has nothing yet.
                          items:
                            type: string
                          type: array
                        ready:
                          description: It is healthy and unchanged.
                          items:
                            type: string
                          type: array
                        unknown:
                          description: The cluster is offline, or its report does not say.
                          items:
                            type: string
                          type: array
                        waitApplied:
                          description: The cluster lacks the newest revision.
                          items:
                            type: string
                          type: array
                      type: object
                    state:
                      description: Its worst state on any cluster.
                      type: string
                    type:
                      description: Its group and its kind in lower case, as `apps.deployment`.
                      type: string
                  type: object
                type: array
              stages:
                description: >-
                  Which commit each stage has. With no `spec.stages`, it lists the stage `all`
                  while a rollback holds that.
                items:
                  description: Which commit one stage has, and what it waits for.
                  properties:
                    checks:
                      description: Up to five results of the gate's checks, worst first.
                      items:
                        description: The latest result of one check for one cluster.
                        properties:
                          cluster:
                            description: The cluster, as `namespace/name`. An agent leaves it out.
                            type: string
                          failures:
                            description: How many measurements have failed.
                            format: uint32
                            maximum: 4294967295.0
                            minimum: 0.0
                            type: integer
                          message:
                            description: The value that was measured, or why there is none.
                            type: string
                          name:
                            description: The check's name.
                            type: string
                          outcome:
                            default: Pending
                            description: What the measurement showed.
                            enum:
                            - Failed
                            - Error
                            - NoData
                            - Pending
                            - Passed
                            type: string
                          query:
                            description: The query or the path, as it was sent.
                            type: string
                          run:
                            description: The `run` of its request.
                            type: string
                          soakEndedAt:
                            description: The `soakEndedAt` of its request at that time.
                            type: string
                          time:
                            description: When it was measured. Later measurements with the same outcome are not recorded.
                            type: string
                        type: object
                      type: array
                    commit:
                      description: The commit that its clusters are to run. Empty until the first one reaches it.
                      type: string
                    desiredReadyClusters:
                      default: 0
                      description: The clusters that any bundle is for, without those that are pinned.
                      format: int64
                      type: integer
                    held:
                      description: It was rolled back, and takes no commit until `tidegate promote`.
                      type: boolean
                    message:
                      description: Why it is in that state.
                      type: string
                    name:
                      description: The stage's name.
                      type: string
                    nextCommit:
                      description: The commit that it is to take next.
                      type: string
                    readyClusters:
                      default: 0
                      description: The clusters on which all bundles are Ready on the commit.
                      format: int64
                      type: integer
                    soakUntil:
                      description: When a running soak ends.
                      type: string
                    state:
                      default: Pending
                      description: How far that commit has come here.
                      enum:
                      - Pending
                      - Progressing
                      - Soaking
                      - Passed
                      - Failed
                      type: string
                    waitsFor:
                      description: What keeps a commit out of a stage.
                      enum:
                      - PreviousStage
                      - Approval
                      - PresentCommit
                      nullable: true
                      type: string
                  type: object
                type: array
              summary:
                default:
                  desiredReady: 0
                  ready: 0
                description: The deployments of all its Bundles, counted by state.
                properties:
                  desiredReady:
                    default: 0
                    description: All deployments that are wanted.
                    format: int64
                    type: integer
                  drifted:
                    description: >-
                      Deployments with an object that someone has changed or deleted. Overlaps the
                      other counters.
                    format: int64
                    type: integer
                  errApplied:
                    description: Deployments that are ErrApplied.
                    format: int64
                    type: integer
                  modified:
                    description: Deployments that are Modified.
                    format: int64
                    type: integer
                  nonReadyResources:
                    description: Up to ten deployments that are not Ready, worst first.
                    items:
                      description: A deployment that is not Ready.
                      properties:
                        bundleState:
                          default: Pending
                          description: Its state.
                          enum:
                          - Ready
                          - NotReady
                          - Pending
                          - OutOfSync
                          - Modified
                          - WaitApplied
                          - ErrApplied
                          type: string
                        message:
                          description: The cause.
                          type: string
                        modifiedStatus:
                          description: Some of its objects that have drifted.
                          items:
                            description: An object that has drifted.
                            properties:
                              added:
                                description: >-
                                  JSON Pointers to up to ten fields that someone added. The patch does not take
                                  those out.
                                items:
                                  type: string
                                type: array
                              apiVersion:
                                description: The object's API version.
                                type: string
                              delete:
                                description: The object is present but no longer wanted.
                                type: boolean
                              fields:
                                description: Up to ten fields that differ, with both values. A summary has up to three.
                                items:
                                  description: One field that has drifted.
                                  properties:
                                    desired:
                                      description: >-
                                        What git wants, as JSON. Empty if git has nothing there. What may be secret is
                                        masked, and a long value is cut.
                                      type: string
                                    live:
                                      description: What is on the cluster, in the same way.
                                      type: string
                                    manager:
                                      description: The field manager that set it. A deletion leaves no trace of one.
                                      type: string
                                    path:
                                      description: Its JSON Pointer.
                                      type: string
                                    time:
                                      description: When that manager last wrote to the object, if the server has recorded that.
                                      type: string
                                  type: object
                                type: array
                              kind:
                                description: The object's kind.
                                type: string
                              manager:
                                description: >-
                                  The field managers that made the change. Deleting a field or an object leaves
                                  no trace of one.
                                type: string
                              missing:
                                description: The object is wanted but absent.
                                type: boolean
                              name:
                                description: The object's name.
                                type: string
                              namespace:
                                description: The object's namespace, if it has one.
                                type: string
                              note:
                                description: What else there is to know, such as why the drift is not corrected.
                                type: string
                              patch:
                                description: >-
                                  The merge patch that would repair the object. Secret data is masked, and a long
                                  patch is cut.
                                type: string
                              paths:
                                description: >-
                                  JSON Pointers to what differs, as `comparePatches` would name it. Empty if
                                  there are more than ten.
                                items:
                                  type: string
                                type: array
                            type: object
                          type: array
                        name:
                          description: The cluster on a Bundle, the bundle elsewhere.
                          type: string
                        nonReadyStatus:
                          description: Some of its objects that are not healthy.
                          items:
                            description: An object that is not healthy.
                            properties:
                              apiVersion:
                                description: The object's API version.
                                type: string
                              kind:
                                description: The object's kind.
                                type: string
                              name:
                                description: The object's name.
                                type: string
                              namespace:
                                description: The object's namespace, if it has one.
                                type: string
                              summary:
                                description: What is wrong with it.
                                properties:
                                  error:
                                    description: The object has failed.
                                    type: boolean
                                  guess:
                                    description: >-
                                      No rule and no standard condition says so. It was read from the wording of the
                                      object's status.
                                    type: boolean
                                  message:
                                    description: The causes.
                                    items:
                                      type: string
                                    type: array
                                  state:
                                    description: "`in-progress`, `failed` or `unknown`."
                                    type: string
                                  transitioning:
                                    description: The object is on its way.
                                    type: boolean
                                type: object
                              uid:
                                description: The object's UID.
                                type: string
                            type: object
                          type: array
                      type: object
                    type: array
                  notReady:
                    description: Deployments that are NotReady.
                    format: int64
                    type: integer
                  offline:
                    description: Deployments on clusters that are offline. Overlaps the other counters.
                    format: int64
                    type: integer
                  outOfSync:
                    description: Deployments that are OutOfSync.
                    format: int64
                    type: integer
                  pending:
                    description: Deployments that are Pending.
                    format: int64
                    type: integer
                  ready:
                    default: 0
                    description: Deployments that are Ready.
                    format: int64
                    type: integer
                  removing:
                    description: >-
                      Deployments that are no longer wanted and that their agent has yet to remove.
                      Not in `desiredReady`.
                    format: int64
                    type: integer
                  waitApplied:
                    description: Deployments that are WaitApplied.
                    format: int64
                    type: integer
                type: object
              updateGeneration:
                description: The `forceSyncGeneration` that the Bundles were last given.
                format: int64
                type: integer
              version:
                description: >-
                  The chart's version, or the artifact's tag. `commit` is then a hash that stands
                  for it.
                type: string
            type: object
        required:
        - spec
        title: HelmOp
        type: object
    served: true
    storage: true
    subresources:
      status: {}
---
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
  annotations:
    helm.sh/resource-policy: keep
  name: bundles.fleet.cattle.io
spec:
  group: fleet.cattle.io
  names:
    categories:
    - fleet
    kind: Bundle
    plural: bundles
    singular: bundle
  scope: Namespaced
  versions:
  - additionalPrinterColumns:
    - jsonPath: .status.display.readyClusters
      name: Ready
      type: string
    - jsonPath: .status.display.state
      name: State
      type: string
    - jsonPath: .status.conditions[?(@.type=="Ready")].message
      name: Status
      type: string
    - jsonPath: .metadata.creationTimestamp
      name: Age
      type: date
    name: v1alpha1
    schema:
      openAPIV3Schema:
        description: Files to deploy, and the clusters to deploy them to.
        properties:
          spec:
            description: What to deploy, and where.
            properties:
              allowEmpty:
                description: Let a render with no objects prune everything that is deployed.
                nullable: true
                type: boolean
              allowedTargetNamespaceSelector:
                description: >-
                  The labels that the bundle's namespace must have on the member. A
                  GitRepoRestriction sets it.
                nullable: true
                properties:
                  matchExpressions:
                    description: >-
                      matchExpressions is a list of label selector requirements. The requirements are
                      ANDed.
                    items:
                      description: >-
                        A label selector requirement is a selector that contains values, a key, and an
                        operator that relates the key and values.
                      properties:
                        key:
                          description: key is the label key that the selector applies to.
                          type: string
                        operator:
                          description: >-
                            operator represents a key's relationship to a set of values. Valid operators
                            are In, NotIn, Exists and DoesNotExist.
                          type: string
                        values:
                          description: >-
                            values is an array of string values. If the operator is In or NotIn, the values
                            array must be non-empty. If the operator is Exists or DoesNotExist, the values
                            array must be empty. This array is replaced during a strategic merge patch.
                          items:
                            type: string
                          type: array
                      required:
                      - key
                      - operator
                      type: object
                    type: array
                  matchLabels:
                    additionalProperties:
                      type: string
                    description: >-
                      matchLabels is a map of {key,value} pairs. A single {key,value} in the
                      matchLabels map is equivalent to an element of matchExpressions, whose key field is
                      "key", the operator is "In", and the values array contains only "value". The
                      requirements are ANDed.
                    type: object
                type: object
                x-kubernetes-map-type: atomic
              allowedTargetNamespaces:
                description: >-
                  The namespaces outside which a chart may read and write nothing. Only a
                  GitRepoRestriction sets it.
                items:
                  type: string
                type: array
              argoAnnotations:
                description: "Let Argo CD's annotations count: its waves, its hooks, and the sync options that forbid or force a deletion."
                nullable: true
                type: boolean
              contentsId:
                description: >-
                  The Content that holds the files in place of `resources`, when they are too
                  large for a Secret.
                type: string
              correctDrift:
                description: Whether and how drift is undone.
                nullable: true
                properties:
                  enabled:
                    description: Undo drift.
                    type: boolean
                  force:
                    description: >-
                      Where an immutable field has drifted, delete the object and create it anew,
                      unless it holds data.
                    type: boolean
                  keepFailHistory:
                    description: Has no effect, as a correction makes no Helm revision.
                    type: boolean
                type: object
              createNamespace:
                description: Whether the agent creates the bundle's namespace. Defaults to true.
                nullable: true
                type: boolean
              decryption:
                description: >-
                  How its encrypted files are decrypted. A GitRepo sets it on the Bundles that
                  have any.
                nullable: true
                properties:
                  location:
                    description: >-
                      Where the keys are. Defaults to `Member`, where each agent also has a key of
                      its own.
                    enum:
                    - Member
                    - Hub
                    type: string
                  provider:
                    description: The files' format. `sops` is the default, and the only one.
                    enum:
                    - sops
                    type: string
                  secretName:
                    description: "The Secret with the keys. It is in the agent's namespace on each member or, with `location: Hub`, beside the GitRepo."
                    type: string
                type: object
              defaultNamespace:
                description: The namespace for objects that name none. Defaults to `default`.
                type: string
              deleteCRDResources:
                description: Let pruning and removal delete CRDs, and with them all their objects.
                nullable: true
                type: boolean
              deleteNamespace:
                description: >-
                  Delete the bundle's namespace with it, if an agent created it and no other
                  bundle uses it.
                nullable: true
                type: boolean
              deleteVolumes:
                description: >-
                  Let pruning and removal delete bound claims and volumes with no approval, as
                  for a cache or a test cluster.
                nullable: true
                type: boolean
              dependsOn:
                description: Bundles that must be deployed to a cluster before this one.
                items:
                  description: Bundles that must be deployed first.
                  properties:
                    acceptedStates:
                      description: The states in which they count as deployed. Defaults to Ready alone.
                      items:
                        description: The state of one deployment, ordered from best to worst.
                        enum:
                        - Ready
                        - NotReady
                        - Pending
                        - OutOfSync
                        - Modified
                        - WaitApplied
                        - ErrApplied
                        type: string
                      type: array
                    name:
                      description: A Bundle's name.
                      type: string
                    selector:
                      description: Selects Bundles by their labels.
                      nullable: true
                      properties:
                        matchExpressions:
                          description: >-
                            matchExpressions is a list of label selector requirements. The requirements are
                            ANDed.
                          items:
                            description: >-
                              A label selector requirement is a selector that contains values, a key, and an
                              operator that relates the key and values.
                            properties:
                              key:
                                description: key is the label key that the selector applies to.
                                type: string
                              operator:
                                description: >-
                                  operator represents a key's relationship to a set of values. Valid operators
                                  are In, NotIn, Exists and DoesNotExist.
                                type: string
                              values:
                                description: >-
                                  values is an array of string values. If the operator is In or NotIn, the values
                                  array must be non-empty. If the operator is Exists or DoesNotExist, the values
                                  array must be empty. This array is replaced during a strategic merge patch.
                                items:
                                  type: string
                                type: array
                            required:
                            - key
                            - operator
                            type: object
                          type: array
                        matchLabels:
                          additionalProperties:
                            type: string
                          description: >-
                            matchLabels is a map of {key,value} pairs. A single {key,value} in the
                            matchLabels map is equivalent to an element of matchExpressions, whose key field is
                            "key", the operator is "In", and the values array contains only "value". The
                            requirements are ANDed.
                          type: object
                      type: object
                      x-kubernetes-map-type: atomic
                  type: object
                type: array
              diff:
                description: What does not count as drift.
                properties:
                  comparePatches:
                    description: Changes made to both the wanted and the live object before they are compared.
                    items:
                      description: >-
                        Exempts parts of some objects from drift. A criterion that is absent matches
                        any object.
                      properties:
                        apiVersion:
                          description: The objects' API version. Only its group is compared.
                          type: string
                        jsonPointers:
                          description: JSON Pointers to fields that are not compared.
                          items:
                            type: string
                          type: array
                        kind:
                          description: The objects' kind.
                          type: string
                        name:
                          description: The objects' name, or a regular expression for the whole name.
                          type: string
                        namespace:
                          description: The objects' namespace.
                          type: string
                        operations:
                          description: JSON Patch operations. One that does not apply is skipped.
                          items:
                            description: One operation of a comparePatch.
                            properties:
                              op:
                                description: "`remove`, `replace` or `add`; or `ignore`, which exempts the whole object."
                                type: string
                              path:
                                description: A JSON Pointer.
                                type: string
                              value:
                                description: The value for `replace` and `add`.
                                x-kubernetes-preserve-unknown-fields: true
                            type: object
                          type: array
                      type: object
                    type: array
                type: object
              downstreamResources:
                description: Secrets and ConfigMaps to copy from the Bundle's namespace to the member.
                items:
                  description: An object to copy from the Bundle's namespace to the member.
                  properties:
                    from:
                      description: >-
                        The name of the original on the hub, if it is another. With a `${ }` template,
                        each cluster gets its own.
                      type: string
                    kind:
                      description: "`Secret` or `ConfigMap`."
                      type: string
                    name:
                      description: The object's name. It may be a `${ }` template.
                      type: string
                    restart:
                      description: When the data changes, restart the bundle's workloads that read the copy.
                      type: boolean
                  type: object
                type: array
              forceSyncGeneration:
                description: >-
                  Change this number to deploy again with nothing else changed. In `fleet.yaml`
                  it counts only in a customization.
                format: int64
                type: integer
              healthCheckExprs:
                description: >-
                  When the objects of some kinds are healthy, in place of what Tidegate would go
                  by.
                items:
                  description: >-
                    Judges the objects of one kind, in CEL. The variables are an object's top-level
                    fields, such as `status`.
                  properties:
                    apiVersion:
                      description: The objects' API version. Only its group is compared.
                      type: string
                    current:
                      description: True once it is healthy. It is required.
                      type: string
                    failed:
                      description: True if it has failed for good. It is evaluated second.
                      type: string
                    inProgress:
                      description: True while an object is on its way. It is evaluated first.
                      type: string
                    kind:
                      description: >-
                        The objects' kind. With none, the rule is for each kind of the group that has
                        no rule of its own.
                      type: string
                  type: object
                type: array
              helm:
                description: Options for a Helm chart.
                properties:
                  atomic:
                    description: Undo a failed install or upgrade.
                    nullable: true
                    type: boolean
                  chart:
                    description: A folder, a URL, or the name of a chart in `repo`.
                    type: string
                  disableDNS:
                    description: Do not let the chart's templates look up host names.
                    nullable: true
                    type: boolean
                  disableDependencyUpdate:
                    description: Do not download the chart's dependencies.
                    nullable: true
                    type: boolean
                  disablePreProcess:
                    description: Do not evaluate `${ }` in the values, and ignore `templateValues`.
                    nullable: true
                    type: boolean
                  force:
                    description: >-
                      Delete and create anew an object whose immutable field changes, unless it holds
                      data. For every style of bundle.
                    nullable: true
                    type: boolean
                  maxHistory:
                    description: How many revisions of the release are kept. Defaults to 2.
                    format: int64
                    type: integer
                  redeployOnValuesChange:
                    description: >-
                      Deploy again when a source in `valuesFrom` changes. That bypasses the rollout,
                      so it is only reported otherwise.
                    nullable: true
                    type: boolean
                  releaseName:
                    description: The name of the release. Defaults to one made from the Bundle's name.
                    type: string
                  repo:
                    description: The URL of a chart repository.
                    type: string
                  skipSchemaValidation:
                    description: Do not check the values against the chart's schema.
                    nullable: true
                    type: boolean
                  takeOwnership:
                    description: >-
                      Adopt objects that exist already and that no bundle owns. For every style of
                      bundle.
                    nullable: true
                    type: boolean
                  templateValues:
                    additionalProperties:
                      type: string
                    description: Top-level values given as templates that yield YAML.
                    type: object
                  timeoutSeconds:
                    description: >-
                      How long Helm waits for the release to be ready, at most 3600. Unset, it waits
                      only for hooks, 300 for each.
                    format: int64
                    type: integer
                  values:
                    description: Values for the chart.
                    nullable: true
                    type: object
                    x-kubernetes-preserve-unknown-fields: true
                  valuesFiles:
                    description: Files whose values are merged over `values`, in this order.
                    items:
                      type: string
                    type: array
                  valuesFrom:
                    description: ConfigMaps and Secrets on the member whose values are merged over all others.
                    items:
                      description: A source of Helm values on the member.
                      properties:
                        configMapKeyRef:
                          description: A key of a ConfigMap.
                          nullable: true
                          properties:
                            key:
                              description: The key. Defaults to `values.yaml`.
                              type: string
                            name:
                              description: The object's name.
                              type: string
                            namespace:
                              description: The object's namespace. Defaults to the release's.
                              type: string
                          type: object
                        secretKeyRef:
                          description: A key of a Secret.
                          nullable: true
                          properties:
                            key:
                              description: The key. Defaults to `values.yaml`.
                              type: string
                            name:
                              description: The object's name.
                              type: string
                            namespace:
                              description: The object's namespace. Defaults to the release's.
                              type: string
                          type: object
                      type: object
                    type: array
                  version:
                    description: The chart's version, or a range.
                    type: string
                  waitForJobs:
                    description: Also wait for Jobs to finish, within `timeoutSeconds`.
                    nullable: true
                    type: boolean
                type: object
              ignore:
                description: What does not count for readiness.
                properties:
                  conditions:
                    description: >-
                      A status condition is left out when it has every key and value of one of these
                      maps.
                    items:
                      additionalProperties:
                        type: string
                      type: object
                    type: array
                type: object
              keepResources:
                description: Leave the objects on the member when the bundle is removed from it.
                nullable: true
                type: boolean
              kustomize:
                description: Options for a kustomization.
                properties:
                  dir:
                    description: The folder that holds the kustomization. Defaults to the bundle's own.
                    type: string
                type: object
              namespace:
                description: The namespace for all objects. Cluster-scoped objects are then refused.
                type: string
              namespaceAnnotations:
                additionalProperties:
                  type: string
                description: Annotations to put on the bundle's namespace.
                type: object
              namespaceLabels:
                additionalProperties:
                  type: string
                description: Labels to put on the bundle's namespace.
                type: object
              patches:
                description: >-
                  JSON patches on the rendered objects, for every style of bundle. Their values
                  may be templates.
                items:
                  description: Changes some of the rendered objects.
                  properties:
                    operations:
                      description: JSON Patch operations.
                      items:
                        description: One operation of a patch.
                        properties:
                          from:
                            description: The JSON Pointer to the source of `move` and `copy`.
                            type: string
                          op:
                            description: "`add`, `remove`, `replace`, `move`, `copy` or `test`. Defaults to `replace`."
                            type: string
                          path:
                            description: A JSON Pointer.
                            type: string
                          value:
                            description: The value, which may be a `${ }` template.
                            x-kubernetes-preserve-unknown-fields: true
                        type: object
                      type: array
                    target:
                      description: >-
                        The objects. A criterion that is absent matches any, and at least one object
                        must match.
                      properties:
                        apiVersion:
                          description: The object's API version.
                          type: string
                        kind:
                          description: The object's kind.
                          type: string
                        name:
                          description: The object's name.
                          type: string
                        namespace:
                          description: The object's namespace, if it has one.
                          type: string
                      type: object
                  type: object
                type: array
              paused:
                description: Stage changes, but let no cluster apply or remove anything.
                type: boolean
              readBack:
                description: Objects on the member to mirror into the status of the deployment.
                items:
                  description: An object on the member to mirror into the deployment's status.
                  properties:
                    apiVersion:
                      description: The object's API version.
                      type: string
                    jsonPointers:
                      description: JSON Pointers to the parts that are mirrored. Defaults to the whole object.
                      items:
                        type: string
                      type: array
                    kind:
                      description: The object's kind.
                      type: string
                    name:
                      description: The object's name.
                      type: string
                    namespace:
                      description: The object's namespace, if it has one.
                      type: string
                  type: object
                type: array
              resources:
                description: >-
                  The bundle's files. If they are large or may hold a Secret, they are behind
                  `valuesHash` or `contentsId` instead.
                items:
                  description: One file of a bundle.
                  properties:
                    content:
                      description: The file's content.
                      type: string
                    encoding:
                      description: Empty for plain text, `base64` or `base64+gz`.
                      type: string
                    name:
                      description: The path within the bundle.
                      type: string
                  type: object
                type: array
              rolloutStrategy:
                description: How fast a change spreads.
                properties:
                  autoPartitionSize:
                    description: "The size of automatic partitions: a number or a percentage. Defaults to 25%; 0 turns them off."
                    maximum: 2147483647.0
                    minimum: 0.0
                    nullable: true
                    x-kubernetes-int-or-string: true
                  autoPartitionThreshold:
                    description: >-
                      The number of clusters from which they are partitioned automatically. Defaults
                      to 200.
                    format: int64
                    nullable: true
                    type: integer
                  maxNew:
                    description: >-
                      How many deployments one reconcile may create. Defaults to 50, or a tenth of
                      the clusters if that is more.
                    format: int64
                    nullable: true
                    type: integer
                  maxUnavailable:
                    description: "How many clusters may be unavailable at once: a number or a percentage. Defaults to 100%."
                    maximum: 2147483647.0
                    minimum: 0.0
                    nullable: true
                    x-kubernetes-int-or-string: true
                  maxUnavailablePartitions:
                    description: "How many partitions may be unavailable before the later ones wait: a number or a percentage. Defaults to 0."
                    maximum: 2147483647.0
                    minimum: 0.0
                    nullable: true
                    x-kubernetes-int-or-string: true
                  offline:
                    description: What becomes of a cluster that is offline when its turn comes.
                    enum:
                    - Skip
                    - Wait
                    nullable: true
                    type: string
                  onFailure:
                    description: What a failed cluster leads to.
                    enum:
                    - Halt
                    - Rollback
                    nullable: true
                    type: string
                  partitions:
                    description: >-
                      Sets of clusters that get a change one after another. A cluster in none of them
                      gets nothing.
                    items:
                      description: A set of clusters that get a change together.
                      properties:
                        clusterGroup:
                          description: The name of a ClusterGroup that the cluster is in.
                          type: string
                        clusterGroupSelector:
                          description: Selects by the labels of a ClusterGroup that the cluster is in.
                          nullable: true
                          properties:
                            matchExpressions:
                              description: >-
                                matchExpressions is a list of label selector requirements. The requirements are
                                ANDed.
                              items:
                                description: >-
                                  A label selector requirement is a selector that contains values, a key, and an
                                  operator that relates the key and values.
                                properties:
                                  key:
                                    description: key is the label key that the selector applies to.
                                    type: string
                                  operator:
                                    description: >-
                                      operator represents a key's relationship to a set of values. Valid operators
                                      are In, NotIn, Exists and DoesNotExist.
                                    type: string
                                  values:
                                    description: >-
                                      values is an array of string values. If the operator is In or NotIn, the values
                                      array must be non-empty. If the operator is Exists or DoesNotExist, the values
                                      array must be empty. This array is replaced during a strategic merge patch.
                                    items:
                                      type: string
                                    type: array
                                required:
                                - key
                                - operator
                                type: object
                              type: array
                            matchLabels:
                              additionalProperties:
                                type: string
                              description: >-
                                matchLabels is a map of {key,value} pairs. A single {key,value} in the
                                matchLabels map is equivalent to an element of matchExpressions, whose key field is
                                "key", the operator is "In", and the values array contains only "value". The
                                requirements are ANDed.
                              type: object
                          type: object
                          x-kubernetes-map-type: atomic
                        clusterName:
                          description: The Cluster's name, or its `management.cattle.io/cluster-display-name` label.
                          type: string
                        clusterSelector:
                          description: Selects by the Cluster's labels. `{}` matches every cluster.
                          nullable: true
                          properties:
                            matchExpressions:
                              description: >-
                                matchExpressions is a list of label selector requirements. The requirements are
                                ANDed.
                              items:
                                description: >-
                                  A label selector requirement is a selector that contains values, a key, and an
                                  operator that relates the key and values.
                                properties:
                                  key:
                                    description: key is the label key that the selector applies to.
                                    type: string
                                  operator:
                                    description: >-
                                      operator represents a key's relationship to a set of values. Valid operators
                                      are In, NotIn, Exists and DoesNotExist.
                                    type: string
                                  values:
                                    description: >-
                                      values is an array of string values. If the operator is In or NotIn, the values
                                      array must be non-empty. If the operator is Exists or DoesNotExist, the values
                                      array must be empty. This array is replaced during a strategic merge patch.
                                    items:
                                      type: string
                                    type: array
                                required:
                                - key
                                - operator
                                type: object
                              type: array
                            matchLabels:
                              additionalProperties:
                                type: string
                              description: >-
                                matchLabels is a map of {key,value} pairs. A single {key,value} in the
                                matchLabels map is equivalent to an element of matchExpressions, whose key field is
                                "key", the operator is "In", and the values array contains only "value". The
                                requirements are ANDed.
                              type: object
                          type: object
                          x-kubernetes-map-type: atomic
                        gate:
                          description: >-
                            What must hold before any later partition starts. `{}` waits for all its
                            clusters to be Ready.
                          nullable: true
                          properties:
                            approval:
                              description: >-
                                Someone must run `tidegate approve` before the next partition starts. The last
                                partition cannot have it.
                              type: boolean
                            checks:
                              description: Prometheus queries and HTTP calls that must pass for each cluster.
                              items:
                                description: >-
                                  A question that is asked for each cluster of a gate, from when it is Ready
                                  until the soak has ended.
                                properties:
                                  failureLimit:
                                    description: How many measurements may fail before the cluster does. Defaults to 0.
                                    format: uint32
                                    maximum: 4294967295.0
                                    minimum: 0.0
                                    type: integer
                                  http:
                                    description: A GET request. `result` is the body, as JSON if it is that.
                                    nullable: true
                                    properties:
                                      path:
                                        description: >-
                                          What follows the server's address, such as `/check?full=1`. It may be a `${ }`
                                          template.
                                        type: string
                                      secretName:
                                        description: A Secret beside the Bundle, with the key `address`. The hub asks that server.
                                        type: string
                                      service:
                                        description: A Service of the member, as `namespace/name:port`. The agent asks it.
                                        type: string
                                    type: object
                                  initialDelay:
                                    description: The time before the first, so that a query's range holds only the new revision.
                                    type: string
                                  interval:
                                    description: The time between two measurements. Defaults to `1m`.
                                    type: string
                                  name:
                                    description: Its name, which is unique within the gate.
                                    type: string
                                  prometheus:
                                    description: A query. `result` is the value of one series, and every series must pass.
                                    nullable: true
                                    properties:
                                      query:
                                        description: PromQL. It may be a `${ }` template.
                                        type: string
                                      secretName:
                                        description: A Secret beside the Bundle, with the key `address`. The hub asks that server.
                                        type: string
                                      service:
                                        description: A Service of the member, as `namespace/name:port`. The agent asks it.
                                        type: string
                                    type: object
                                  successCondition:
                                    description: >-
                                      CEL, with the variable `result`. For `http` it also has `statusCode`, and
                                      defaults to any 2xx.
                                    type: string
                                type: object
                              type: array
                            maxFailures:
                              description: How many of the clusters need not be Ready, or pass the checks.
                              format: uint32
                              maximum: 4294967295.0
                              minimum: 0.0
                              type: integer
                            soak:
                              description: How long the clusters must have stayed Ready, such as `30m`.
                              type: string
                          type: object
                          x-kubernetes-map-type: atomic
                        maxUnavailable:
                          description: |-
                            How many of them may be unavailable at once, and unfinished when the next partition starts: a number or a
                            percentage. 0 means one at a time. Unset here and in the strategy, all go at once, and all must finish.
                          maximum: 2147483647.0
                          minimum: 0.0
                          nullable: true
                          x-kubernetes-int-or-string: true
                        name:
                          description: A name for this entry, used in messages.
                          type: string
                        requireApproval:
                          description: Someone must run `tidegate approve` before a revision starts on this partition.
                          type: boolean
                      type: object
                    type: array
                  progressDeadline:
                    description: >-
                      How long a cluster may take to be Ready. Defaults to 10m, or to the Helm
                      timeout if that is longer.
                    type: string
                  removalLimit:
                    description: |-
                      How many deployments may be removed within 10 minutes without `tidegate approve`: this bundle from that many
                      clusters, or that many bundles from one cluster. Defaults to 10.
                    format: uint16
                    maximum: 65535.0
                    minimum: 0.0
                    nullable: true
                    type: integer
                type: object
              schedule:
                description: "A cron line: five fields are crontab, six or seven are Quartz. A window for deploying opens at each tick."
                type: string
              scheduleTimeZone:
                description: >-
                  The time zone of `schedule`, such as `Europe/Berlin`. It may be a template.
                  Defaults to UTC.
                type: string
              scheduleWindow:
                description: How long each window of `schedule` stays open. Defaults to `1h`.
                type: string
              serviceAccount:
                description: The service account on the member to deploy as.
                type: string
              targetCustomizationMode:
                description: Whether the first matching customization applies, or all of them.
                enum:
                - FirstMatch
                - AllMatches
                type: string
              targetRestrictions:
                description: When there are any, a cluster must also match one of these.
                items:
                  description: >-
                    Picks clusters. Every criterion that is set must hold; with none set, no
                    cluster matches.
                  properties:
                    clusterGroup:
                      description: The name of a ClusterGroup that the cluster is in.
                      type: string
                    clusterGroupSelector:
                      description: Selects by the labels of a ClusterGroup that the cluster is in.
                      nullable: true
                      properties:
                        matchExpressions:
                          description: >-
                            matchExpressions is a list of label selector requirements. The requirements are
                            ANDed.
                          items:
                            description: >-
                              A label selector requirement is a selector that contains values, a key, and an
                              operator that relates the key and values.
                            properties:
                              key:
                                description: key is the label key that the selector applies to.
                                type: string
                              operator:
                                description: >-
                                  operator represents a key's relationship to a set of values. Valid operators
                                  are In, NotIn, Exists and DoesNotExist.
                                type: string
                              values:
                                description: >-
                                  values is an array of string values. If the operator is In or NotIn, the values
                                  array must be non-empty. If the operator is Exists or DoesNotExist, the values
                                  array must be empty. This array is replaced during a strategic merge patch.
                                items:
                                  type: string
                                type: array
                            required:
                            - key
                            - operator
                            type: object
                          type: array
                        matchLabels:
                          additionalProperties:
                            type: string
                          description: >-
                            matchLabels is a map of {key,value} pairs. A single {key,value} in the
                            matchLabels map is equivalent to an element of matchExpressions, whose key field is
                            "key", the operator is "In", and the values array contains only "value". The
                            requirements are ANDed.
                          type: object
                      type: object
                      x-kubernetes-map-type: atomic
                    clusterName:
                      description: The Cluster's name, or its `management.cattle.io/cluster-display-name` label.
                      type: string
                    clusterSelector:
                      description: Selects by the Cluster's labels. `{}` matches every cluster.
                      nullable: true
                      properties:
                        matchExpressions:
                          description: >-
                            matchExpressions is a list of label selector requirements. The requirements are
                            ANDed.
                          items:
                            description: >-
                              A label selector requirement is a selector that contains values, a key, and an
                              operator that relates the key and values.
                            properties:
                              key:
                                description: key is the label key that the selector applies to.
                                type: string
                              operator:
                                description: >-
                                  operator represents a key's relationship to a set of values. Valid operators
                                  are In, NotIn, Exists and DoesNotExist.
                                type: string
                              values:
                                description: >-
                                  values is an array of string values. If the operator is In or NotIn, the values
                                  array must be non-empty. If the operator is Exists or DoesNotExist, the values
                                  array must be empty. This array is replaced during a strategic merge patch.
                                items:
                                  type: string
                                type: array
                            required:
                            - key
                            - operator
                            type: object
                          type: array
                        matchLabels:
                          additionalProperties:
                            type: string
                          description: >-
                            matchLabels is a map of {key,value} pairs. A single {key,value} in the
                            matchLabels map is equivalent to an element of matchExpressions, whose key field is
                            "key", the operator is "In", and the values array contains only "value". The
                            requirements are ANDed.
                          type: object
                      type: object
                      x-kubernetes-map-type: atomic
                    name:
                      description: A name for this entry, used in messages.
                      type: string
                  type: object
                type: array
              targets:
                description: The clusters to deploy to. The first entry that matches a cluster counts.
                items:
                  description: Clusters, with the options that differ for them.
                  properties:
                    allowEmpty:
                      description: Let a render with no objects prune everything that is deployed.
                      nullable: true
                      type: boolean
                    allowedTargetNamespaceSelector:
                      description: >-
                        The labels that the bundle's namespace must have on the member. A
                        GitRepoRestriction sets it.
                      nullable: true
                      properties:
                        matchExpressions:
                          description: >-
                            matchExpressions is a list of label selector requirements. The requirements are
                            ANDed.
                          items:
                            description: >-
                              A label selector requirement is a selector that contains values, a key, and an
                              operator that relates the key and values.
                            properties:
                              key:
                                description: key is the label key that the selector applies to.
                                type: string
                              operator:
                                description: >-
                                  operator represents a key's relationship to a set of values. Valid operators
                                  are In, NotIn, Exists and DoesNotExist.
                                type: string
                              values:
                                description: >-
                                  values is an array of string values. If the operator is In or NotIn, the values
                                  array must be non-empty. If the operator is Exists or DoesNotExist, the values
                                  array must be empty. This array is replaced during a strategic merge patch.
                                items:
                                  type: string
                                type: array
                            required:
                            - key
                            - operator
                            type: object
                          type: array
                        matchLabels:
                          additionalProperties:
                            type: string
                          description: >-
                            matchLabels is a map of {key,value} pairs. A single {key,value} in the
                            matchLabels map is equivalent to an element of matchExpressions, whose key field is
                            "key", the operator is "In", and the values array contains only "value". The
                            requirements are ANDed.
                          type: object
                      type: object
                      x-kubernetes-map-type: atomic
                    allowedTargetNamespaces:
                      description: >-
                        The namespaces outside which a chart may read and write nothing. Only a
                        GitRepoRestriction sets it.
                      items:
                        type: string
                      type: array
                    argoAnnotations:
                      description: "Let Argo CD's annotations count: its waves, its hooks, and the sync options that forbid or force a deletion."
                      nullable: true
                      type: boolean
                    clusterGroup:
                      description: The name of a ClusterGroup that the cluster is in.
                      type: string
                    clusterGroupSelector:
                      description: Selects by the labels of a ClusterGroup that the cluster is in.
                      nullable: true
                      properties:
                        matchExpressions:
                          description: >-
                            matchExpressions is a list of label selector requirements. The requirements are
                            ANDed.
                          items:
                            description: >-
                              A label selector requirement is a selector that contains values, a key, and an
                              operator that relates the key and values.
                            properties:
                              key:
                                description: key is the label key that the selector applies to.
                                type: string
                              operator:
                                description: >-
                                  operator represents a key's relationship to a set of values. Valid operators
                                  are In, NotIn, Exists and DoesNotExist.
                                type: string
                              values:
                                description: >-
                                  values is an array of string values. If the operator is In or NotIn, the values
                                  array must be non-empty. If the operator is Exists or DoesNotExist, the values
                                  array must be empty. This array is replaced during a strategic merge patch.
                                items:
                                  type: string
                                type: array
                            required:
                            - key
                            - operator
                            type: object
                          type: array
                        matchLabels:
                          additionalProperties:
                            type: string
                          description: >-
                            matchLabels is a map of {key,value} pairs. A single {key,value} in the
                            matchLabels map is equivalent to an element of matchExpressions, whose key field is
                            "key", the operator is "In", and the values array contains only "value". The
                            requirements are ANDed.
                          type: object
                      type: object
                      x-kubernetes-map-type: atomic
                    clusterName:
                      description: The Cluster's name, or its `management.cattle.io/cluster-display-name` label.
                      type: string
                    clusterSelector:
                      description: Selects by the Cluster's labels. `{}` matches every cluster.
                      nullable: true
                      properties:
                        matchExpressions:
                          description: >-
                            matchExpressions is a list of label selector requirements. The requirements are
                            ANDed.
                          items:
                            description: >-
                              A label selector requirement is a selector that contains values, a key, and an
                              operator that relates the key and values.
                            properties:
                              key:
                                description: key is the label key that the selector applies to.
                                type: string
                              operator:
                                description: >-
                                  operator represents a key's relationship to a set of values. Valid operators
                                  are In, NotIn, Exists and DoesNotExist.
                                type: string
                              values:
                                description: >-
                                  values is an array of string values. If the operator is In or NotIn, the values
                                  array must be non-empty. If the operator is Exists or DoesNotExist, the values
                                  array must be empty. This array is replaced during a strategic merge patch.
                                items:
                                  type: string
                                type: array
                            required:
                            - key
                            - operator
                            type: object
                          type: array
                        matchLabels:
                          additionalProperties:
                            type: string
                          description: >-
                            matchLabels is a map of {key,value} pairs. A single {key,value} in the
                            matchLabels map is equivalent to an element of matchExpressions, whose key field is
                            "key", the operator is "In", and the values array contains only "value". The
                            requirements are ANDed.
                          type: object
                      type: object
                      x-kubernetes-map-type: atomic
                    correctDrift:
                      description: Whether and how drift is undone.
                      nullable: true
                      properties:
                        enabled:
                          description: Undo drift.
                          type: boolean
                        force:
                          description: >-
                            Where an immutable field has drifted, delete the object and create it anew,
                            unless it holds data.
                          type: boolean
                        keepFailHistory:
                          description: Has no effect, as a correction makes no Helm revision.
                          type: boolean
                      type: object
                    createNamespace:
                      description: Whether the agent creates the bundle's namespace. Defaults to true.
                      nullable: true
                      type: boolean
                    customization:
                      description: |-
                        Marks an entry that comes from `targetCustomizations`. Where no entry is marked and there are
                        restrictions, the last entries are the targets, one for each restriction, and those before them are
                        customizations. With five entries and two restrictions, the first three are customizations.
                      type: boolean
                    defaultNamespace:
                      description: The namespace for objects that name none. Defaults to `default`.
                      type: string
                    deleteCRDResources:
                      description: Let pruning and removal delete CRDs, and with them all their objects.
                      nullable: true
                      type: boolean
                    deleteNamespace:
                      description: >-
                        Delete the bundle's namespace with it, if an agent created it and no other
                        bundle uses it.
                      nullable: true
                      type: boolean
                    deleteVolumes:
                      description: >-
                        Let pruning and removal delete bound claims and volumes with no approval, as
                        for a cache or a test cluster.
                      nullable: true
                      type: boolean
                    diff:
                      description: What does not count as drift.
                      properties:
                        comparePatches:
                          description: Changes made to both the wanted and the live object before they are compared.
                          items:
                            description: >-
                              Exempts parts of some objects from drift. A criterion that is absent matches
                              any object.
                            properties:
                              apiVersion:
                                description: The objects' API version. Only its group is compared.
                                type: string
                              jsonPointers:
                                description: JSON Pointers to fields that are not compared.
                                items:
                                  type: string
                                type: array
                              kind:
                                description: The objects' kind.
                                type: string
                              name:
                                description: The objects' name, or a regular expression for the whole name.
                                type: string
                              namespace:
                                description: The objects' namespace.
                                type: string
                              operations:
                                description: JSON Patch operations. One that does not apply is skipped.
                                items:
                                  description: One operation of a comparePatch.
                                  properties:
                                    op:
                                      description: "`remove`, `replace` or `add`; or `ignore`, which exempts the whole object."
                                      type: string
                                    path:
                                      description: A JSON Pointer.
                                      type: string
                                    value:
                                      description: The value for `replace` and `add`.
                                      x-kubernetes-preserve-unknown-fields: true
                                  type: object
                                type: array
                            type: object
                          type: array
                      type: object
                    doNotDeploy:
                      description: Leave these clusters out.
                      type: boolean
                    downstreamResources:
                      description: Secrets and ConfigMaps to copy from the Bundle's namespace to the member.
                      items:
                        description: An object to copy from the Bundle's namespace to the member.
                        properties:
                          from:
                            description: >-
                              The name of the original on the hub, if it is another. With a `${ }` template,
                              each cluster gets its own.
                            type: string
                          kind:
                            description: "`Secret` or `ConfigMap`."
                            type: string
                          name:
                            description: The object's name. It may be a `${ }` template.
                            type: string
                          restart:
                            description: When the data changes, restart the bundle's workloads that read the copy.
                            type: boolean
                        type: object
                      type: array
                    forceSyncGeneration:
                      description: >-
                        Change this number to deploy again with nothing else changed. In `fleet.yaml`
                        it counts only in a customization.
                      format: int64
                      type: integer
                    healthCheckExprs:
                      description: >-
                        When the objects of some kinds are healthy, in place of what Tidegate would go
                        by.
                      items:
                        description: >-
                          Judges the objects of one kind, in CEL. The variables are an object's top-level
                          fields, such as `status`.
                        properties:
                          apiVersion:
                            description: The objects' API version. Only its group is compared.
                            type: string
                          current:
                            description: True once it is healthy. It is required.
                            type: string
                          failed:
                            description: True if it has failed for good. It is evaluated second.
                            type: string
                          inProgress:
                            description: True while an object is on its way. It is evaluated first.
                            type: string
                          kind:
                            description: >-
                              The objects' kind. With none, the rule is for each kind of the group that has
                              no rule of its own.
                            type: string
                        type: object
                      type: array
                    helm:
                      description: Options for a Helm chart.
                      properties:
                        atomic:
                          description: Undo a failed install or upgrade.
                          nullable: true
                          type: boolean
                        chart:
                          description: A folder, a URL, or the name of a chart in `repo`.
                          type: string
                        disableDNS:
                          description: Do not let the chart's templates look up host names.
                          nullable: true
                          type: boolean
                        disableDependencyUpdate:
                          description: Do not download the chart's dependencies.
                          nullable: true
                          type: boolean
                        disablePreProcess:
                          description: Do not evaluate `${ }` in the values, and ignore `templateValues`.
                          nullable: true
                          type: boolean
                        force:
                          description: >-
                            Delete and create anew an object whose immutable field changes, unless it holds
                            data. For every style of bundle.
                          nullable: true
                          type: boolean
                        maxHistory:
                          description: How many revisions of the release are kept. Defaults to 2.
                          format: int64
                          type: integer
                        redeployOnValuesChange:
                          description: >-
                            Deploy again when a source in `valuesFrom` changes. That bypasses the rollout,
                            so it is only reported otherwise.
                          nullable: true
                          type: boolean
                        releaseName:
                          description: The name of the release. Defaults to one made from the Bundle's name.
                          type: string
                        repo:
                          description: The URL of a chart repository.
                          type: string
                        skipSchemaValidation:
                          description: Do not check the values against the chart's schema.
                          nullable: true
                          type: boolean
                        takeOwnership:
                          description: >-
                            Adopt objects that exist already and that no bundle owns. For every style of
                            bundle.
                          nullable: true
                          type: boolean
                        templateValues:
                          additionalProperties:
                            type: string
                          description: Top-level values given as templates that yield YAML.
                          type: object
                        timeoutSeconds:
                          description: >-
                            How long Helm waits for the release to be ready, at most 3600. Unset, it waits
                            only for hooks, 300 for each.
                          format: int64
                          type: integer
                        values:
                          description: Values for the chart.
                          nullable: true
                          type: object
                          x-kubernetes-preserve-unknown-fields: true
                        valuesFiles:
                          description: Files whose values are merged over `values`, in this order.
                          items:
                            type: string
                          type: array
                        valuesFrom:
                          description: ConfigMaps and Secrets on the member whose values are merged over all others.
                          items:
                            description: A source of Helm values on the member.
                            properties:
                              configMapKeyRef:
                                description: A key of a ConfigMap.
                                nullable: true
                                properties:
                                  key:
                                    description: The key. Defaults to `values.yaml`.
                                    type: string
                                  name:
                                    description: The object's name.
                                    type: string
                                  namespace:
                                    description: The object's namespace. Defaults to the release's.
                                    type: string
                                type: object
                              secretKeyRef:
                                description: A key of a Secret.
                                nullable: true
                                properties:
                                  key:
                                    description: The key. Defaults to `values.yaml`.
                                    type: string
                                  name:
                                    description: The object's name.
                                    type: string
                                  namespace:
                                    description: The object's namespace. Defaults to the release's.
                                    type: string
                                type: object
                            type: object
                          type: array
                        version:
                          description: The chart's version, or a range.
                          type: string
                        waitForJobs:
                          description: Also wait for Jobs to finish, within `timeoutSeconds`.
                          nullable: true
                          type: boolean
                      type: object
                    ignore:
                      description: What does not count for readiness.
                      properties:
                        conditions:
                          description: >-
                            A status condition is left out when it has every key and value of one of these
                            maps.
                          items:
                            additionalProperties:
                              type: string
                            type: object
                          type: array
                      type: object
                    keepResources:
                      description: Leave the objects on the member when the bundle is removed from it.
                      nullable: true
                      type: boolean
                    kustomize:
                      description: Options for a kustomization.
                      properties:
                        dir:
                          description: The folder that holds the kustomization. Defaults to the bundle's own.
                          type: string
                      type: object
                    name:
                      description: A name for this entry, used in messages.
                      type: string
                    namespace:
                      description: The namespace for all objects. Cluster-scoped objects are then refused.
                      type: string
                    namespaceAnnotations:
                      additionalProperties:
                        type: string
                      description: Annotations to put on the bundle's namespace.
                      type: object
                    namespaceLabels:
                      additionalProperties:
                        type: string
                      description: Labels to put on the bundle's namespace.
                      type: object
                    patches:
                      description: >-
                        JSON patches on the rendered objects, for every style of bundle. Their values
                        may be templates.
                      items:
                        description: Changes some of the rendered objects.
                        properties:
                          operations:
                            description: JSON Patch operations.
                            items:
                              description: One operation of a patch.
                              properties:
                                from:
                                  description: The JSON Pointer to the source of `move` and `copy`.
                                  type: string
                                op:
                                  description: "`add`, `remove`, `replace`, `move`, `copy` or `test`. Defaults to `replace`."
                                  type: string
                                path:
                                  description: A JSON Pointer.
                                  type: string
                                value:
                                  description: The value, which may be a `${ }` template.
                                  x-kubernetes-preserve-unknown-fields: true
                              type: object
                            type: array
                          target:
                            description: >-
                              The objects. A criterion that is absent matches any, and at least one object
                              must match.
                            properties:
                              apiVersion:
                                description: The object's API version.
                                type: string
                              kind:
                                description: The object's kind.
                                type: string
                              name:
                                description: The object's name.
                                type: string
                              namespace:
                                description: The object's namespace, if it has one.
                                type: string
                            type: object
                        type: object
                      type: array
                    readBack:
                      description: Objects on the member to mirror into the status of the deployment.
                      items:
                        description: An object on the member to mirror into the deployment's status.
                        properties:
                          apiVersion:
                            description: The object's API version.
                            type: string
                          jsonPointers:
                            description: JSON Pointers to the parts that are mirrored. Defaults to the whole object.
                            items:
                              type: string
                            type: array
                          kind:
                            description: The object's kind.
                            type: string
                          name:
                            description: The object's name.
                            type: string
                          namespace:
                            description: The object's namespace, if it has one.
                            type: string
                        type: object
                      type: array
                    schedule:
                      description: "A cron line: five fields are crontab, six or seven are Quartz. A window for deploying opens at each tick."
                      type: string
                    scheduleTimeZone:
                      description: >-
                        The time zone of `schedule`, such as `Europe/Berlin`. It may be a template.
                        Defaults to UTC.
                      type: string
                    scheduleWindow:
                      description: How long each window of `schedule` stays open. Defaults to `1h`.
                      type: string
                    serviceAccount:
                      description: The service account on the member to deploy as.
                      type: string
                    yaml:
                      description: Options for raw YAML.
                      properties:
                        overlays:
                          description: >-
                            Folders under `overlays/` that replace or patch the bundle's files, in this
                            order.
                          items:
                            type: string
                          type: array
                      type: object
                  type: object
                type: array
              valuesHash:
                description: >-
                  Names the Secret that holds the files, Helm values and patches which were read
                  from a repository.
                type: string
              yaml:
                description: Options for raw YAML.
                properties:
                  overlays:
                    description: >-
                      Folders under `overlays/` that replace or patch the bundle's files, in this
                      order.
                    items:
                      type: string
                    type: array
                type: object
            type: object
          status:
            description: How far a Bundle has come on its clusters.
            nullable: true
            properties:
              conditions:
                description: "`Ready`, `Reconciling`, `Stalled`, `Scheduled`, `Expedited` and `Warning`."
                items:
                  description: One aspect of an object's state.
                  properties:
                    causes:
                      description: "For `Stalled`, `Warning` and `Expedited`: one word for each thing that the message reports, up to 20."
                      items:
                        type: string
                      type: array
                    lastTransitionTime:
                      description: When the status last changed.
                      type: string
                    lastUpdateTime:
                      description: When the status, reason or message last changed.
                      type: string
                    message:
                      description: The cause, for a person.
                      type: string
                    reason:
                      description: The cause, as one word.
                      type: string
                    status:
                      description: "`True`, `False` or `Unknown`."
                      type: string
                    type:
                      description: Which aspect.
                      type: string
                  type: object
                type: array
              display:
                description: Short texts for tables.
                properties:
                  readyClusters:
                    description: Ready and targeted clusters, as `2/3`.
                    type: string
                  state:
                    description: The worst state of any cluster.
                    type: string
                type: object
              heldRemovals:
                description: The deletions that wait for `tidegate approve`.
                properties:
                  count:
                    description: How many clusters have one.
                    format: int64
                    type: integer
                  ignoredApproval:
                    description: >-
                      A value of that annotation that lay in the future when it was first read. It
                      never approves anything.
                    type: string
                  latest:
                    description: |-
                      When the latest began to wait. The annotation `tidegate.io/removals-approved` approves all up to its value,
                      which must be a time that has passed.
                    type: string
                type: object
              maxNew:
                description: How many deployments one reconcile may create.
                format: int64
                type: integer
              maxUnavailable:
                default: 0
                description: How many clusters may be unavailable.
                format: int64
                type: integer
              maxUnavailablePartitions:
                default: 0
                description: How many partitions may be unavailable.
                format: int64
                type: integer
              newlyCreated:
                description: The deployments that the latest reconcile created.
                format: int64
                type: integer
              observedGeneration:
                default: 0
                description: The generation that this status describes.
                format: int64
                type: integer
              outdatedAgents:
                description: >-
                  The clusters that are held back because their agents cannot read the newest
                  revision.
                properties:
                  clusters:
                    description: The clusters.
                    properties:
                      allBut:
                        description: The set is all but `clusters`.
                        type: boolean
                      clusters:
                        description: Up to 1,000, as `namespace/name`, sorted.
                        items:
                          type: string
                        type: array
                    type: object
                  missingFeatures:
                    description: >-
                      The features that any of their agents lacks, such as `content/v2`, with commas
                      between.
                    type: string
                type: object
              partitions:
                description: The state of each partition, up to 100.
                items:
                  description: The state of one partition.
                  properties:
                    count:
                      description: The clusters in it.
                      format: int64
                      type: integer
                    maxUnavailable:
                      description: How many of them may be unavailable.
                      format: int64
                      type: integer
                    name:
                      description: The partition's name.
                      type: string
                    summary:
                      description: Its clusters, counted by state.
                      properties:
                        desiredReady:
                          default: 0
                          description: All deployments that are wanted.
                          format: int64
                          type: integer
                        drifted:
                          description: >-
                            Deployments with an object that someone has changed or deleted. Overlaps the
                            other counters.
                          format: int64
                          type: integer
                        errApplied:
                          description: Deployments that are ErrApplied.
                          format: int64
                          type: integer
                        modified:
                          description: Deployments that are Modified.
                          format: int64
                          type: integer
                        nonReadyResources:
                          description: Up to ten deployments that are not Ready, worst first.
                          items:
                            description: A deployment that is not Ready.
                            properties:
                              bundleState:
                                default: Pending
                                description: Its state.
                                enum:
                                - Ready
                                - NotReady
                                - Pending
                                - OutOfSync
                                - Modified
                                - WaitApplied
                                - ErrApplied
                                type: string
                              message:
                                description: The cause.
                                type: string
                              modifiedStatus:
                                description: Some of its objects that have drifted.
                                items:
                                  description: An object that has drifted.
                                  properties:
                                    added:
                                      description: >-
                                        JSON Pointers to up to ten fields that someone added. The patch does not take
                                        those out.
                                      items:
                                        type: string
                                      type: array
                                    apiVersion:
                                      description: The object's API version.
                                      type: string
                                    delete:
                                      description: The object is present but no longer wanted.
                                      type: boolean
                                    fields:
                                      description: Up to ten fields that differ, with both values. A summary has up to three.
                                      items:
                                        description: One field that has drifted.
                                        properties:
                                          desired:
                                            description: >-
                                              What git wants, as JSON. Empty if git has nothing there. What may be secret is
                                              masked, and a long value is cut.
                                            type: string
                                          live:
                                            description: What is on the cluster, in the same way.
                                            type: string
                                          manager:
                                            description: The field manager that set it. A deletion leaves no trace of one.
                                            type: string
                                          path:
                                            description: Its JSON Pointer.
                                            type: string
                                          time:
                                            description: When that manager last wrote to the object, if the server has recorded that.
                                            type: string
                                        type: object
                                      type: array
                                    kind:
                                      description: The object's kind.
                                      type: string
                                    manager:
                                      description: >-
                                        The field managers that made the change. Deleting a field or an object leaves
                                        no trace of one.
                                      type: string
                                    missing:
                                      description: The object is wanted but absent.
                                      type: boolean
                                    name:
                                      description: The object's name.
                                      type: string
                                    namespace:
                                      description: The object's namespace, if it has one.
                                      type: string
                                    note:
                                      description: What else there is to know, such as why the drift is not corrected.
                                      type: string
                                    patch:
                                      description: >-
                                        The merge patch that would repair the object. Secret data is masked, and a long
                                        patch is cut.
                                      type: string
                                    paths:
                                      description: >-
                                        JSON Pointers to what differs, as `comparePatches` would name it. Empty if
                                        there are more than ten.
                                      items:
                                        type: string
                                      type: array
                                  type: object
                                type: array
                              name:
                                description: The cluster on a Bundle, the bundle elsewhere.
                                type: string
                              nonReadyStatus:
                                description: Some of its objects that are not healthy.
                                items:
                                  description: An object that is not healthy.
                                  properties:
                                    apiVersion:
                                      description: The object's API version.
                                      type: string
                                    kind:
                                      description: The object's kind.
                                      type: string
                                    name:
                                      description: The object's name.
                                      type: string
                                    namespace:
                                      description: The object's namespace, if it has one.
                                      type: string
                                    summary:
                                      description: What is wrong with it.
                                      properties:
                                        error:
                                          description: The object has failed.
                                          type: boolean
                                        guess:
                                          description: >-
                                            No rule and no standard condition says so. It was read from the wording of the
                                            object's status.
                                          type: boolean
                                        message:
                                          description: The causes.
                                          items:
                                            type: string
                                          type: array
                                        state:
                                          description: "`in-progress`, `failed` or `unknown`."
                                          type: string
                                        transitioning:
                                          description: The object is on its way.
                                          type: boolean
                                      type: object
                                    uid:
                                      description: The object's UID.
                                      type: string
                                  type: object
                                type: array
                            type: object
                          type: array
                        notReady:
                          description: Deployments that are NotReady.
                          format: int64
                          type: integer
                        offline:
                          description: Deployments on clusters that are offline. Overlaps the other counters.
                          format: int64
                          type: integer
                        outOfSync:
                          description: Deployments that are OutOfSync.
                          format: int64
                          type: integer
                        pending:
                          description: Deployments that are Pending.
                          format: int64
                          type: integer
                        ready:
                          default: 0
                          description: Deployments that are Ready.
                          format: int64
                          type: integer
                        removing:
                          description: >-
                            Deployments that are no longer wanted and that their agent has yet to remove.
                            Not in `desiredReady`.
                          format: int64
                          type: integer
                        waitApplied:
                          description: Deployments that are WaitApplied.
                          format: int64
                          type: integer
                      type: object
                    unavailable:
                      description: How many of them are unfinished.
                      format: int64
                      type: integer
                  type: object
                type: array
              resourceKey:
                description: The objects that the bundle deploys to any cluster, up to 1,000.
                items:
                  description: Names an object on a member.
                  properties:
                    apiVersion:
                      description: The object's API version.
                      type: string
                    kind:
                      description: The object's kind.
                      type: string
                    name:
                      description: The object's name.
                      type: string
                    namespace:
                      description: The object's namespace, if it has one.
                      type: string
                  type: object
                type: array
              rollout:
                description: >-
                  The state of the current revision's rollout, and the history of revisions.
                  Empty if the GitRepo has stages.
                properties:
                  attempt:
                    description: How often `tidegate retry` has run, for any revision.
                    format: uint32
                    maximum: 4294967295.0
                    minimum: 0.0
                    type: integer
                  complete:
                    description: >-
                      Every cluster that could be reached has been Ready on it. Later failures do not
                      count against the revision.
                    type: boolean
                  earlierGates:
                    description: The state of the gates in `rules`, while the Bundle has weaker ones.
                    items:
                      description: The state of one gate.
                      properties:
                        checks:
                          description: Up to 100 results of its checks, worst first.
                          items:
                            description: The latest result of one check for one cluster.
                            properties:
                              cluster:
                                description: The cluster, as `namespace/name`. An agent leaves it out.
                                type: string
                              failures:
                                description: How many measurements have failed.
                                format: uint32
                                maximum: 4294967295.0
                                minimum: 0.0
                                type: integer
                              message:
                                description: The value that was measured, or why there is none.
                                type: string
                              name:
                                description: The check's name.
                                type: string
                              outcome:
                                default: Pending
                                description: What the measurement showed.
                                enum:
                                - Failed
                                - Error
                                - NoData
                                - Pending
                                - Passed
                                type: string
                              query:
                                description: The query or the path, as it was sent.
                                type: string
                              run:
                                description: The `run` of its request.
                                type: string
                              soakEndedAt:
                                description: The `soakEndedAt` of its request at that time.
                                type: string
                              time:
                                description: When it was measured. Later measurements with the same outcome are not recorded.
                                type: string
                            type: object
                          type: array
                        checksSince:
                          description: When its checks began.
                          type: string
                        cluster:
                          description: >-
                            The cluster that stands in for the partition, as the revision changes none of
                            its own.
                          type: string
                        name:
                          description: The partition's name.
                          type: string
                        passed:
                          description: The gate has opened, and stays open for this revision.
                          type: boolean
                        passedChecks:
                          description: A hash of the checks that have passed.
                          type: string
                        readySince:
                          description: Since when enough of its clusters have been Ready.
                          type: string
                        soakEndedAt:
                          description: When the soak ended, while its checks have yet to pass after that.
                          type: string
                        soaked:
                          description: >-
                            Their agents have confirmed that they were Ready for the whole soak, and its
                            checks have passed.
                          type: boolean
                        unchecked:
                          description: The clusters for which its checks do not run now, as they are not Ready.
                          items:
                            type: string
                          type: array
                      type: object
                    type: array
                  failed:
                    description: The clusters that have failed, up to 100.
                    items:
                      type: string
                    type: array
                  gates:
                    description: The gates that the rollout has reached.
                    items:
                      description: The state of one gate.
                      properties:
                        checks:
                          description: Up to 100 results of its checks, worst first.
                          items:
                            description: The latest result of one check for one cluster.
                            properties:
                              cluster:
                                description: The cluster, as `namespace/name`. An agent leaves it out.
                                type: string
                              failures:
                                description: How many measurements have failed.
                                format: uint32
                                maximum: 4294967295.0
                                minimum: 0.0
                                type: integer
                              message:
                                description: The value that was measured, or why there is none.
                                type: string
                              name:
                                description: The check's name.
                                type: string
                              outcome:
                                default: Pending
                                description: What the measurement showed.
                                enum:
                                - Failed
                                - Error
                                - NoData
                                - Pending
                                - Passed
                                type: string
                              query:
                                description: The query or the path, as it was sent.
                                type: string
                              run:
                                description: The `run` of its request.
                                type: string
                              soakEndedAt:
                                description: The `soakEndedAt` of its request at that time.
                                type: string
                              time:
                                description: When it was measured. Later measurements with the same outcome are not recorded.
                                type: string
                            type: object
                          type: array
                        checksSince:
                          description: When its checks began.
                          type: string
                        cluster:
                          description: >-
                            The cluster that stands in for the partition, as the revision changes none of
                            its own.
                          type: string
                        name:
                          description: The partition's name.
                          type: string
                        passed:
                          description: The gate has opened, and stays open for this revision.
                          type: boolean
                        passedChecks:
                          description: A hash of the checks that have passed.
                          type: string
                        readySince:
                          description: Since when enough of its clusters have been Ready.
                          type: string
                        soakEndedAt:
                          description: When the soak ended, while its checks have yet to pass after that.
                          type: string
                        soaked:
                          description: >-
                            Their agents have confirmed that they were Ready for the whole soak, and its
                            checks have passed.
                          type: boolean
                        unchecked:
                          description: The clusters for which its checks do not run now, as they are not Ready.
                          items:
                            type: string
                          type: array
                      type: object
                    type: array
                  halted:
                    description: Why no further cluster gets this revision.
                    type: string
                  hasHiddenInputs:
                    description: >-
                      They came after the revision, and an error or an old agent hides what they
                      change for some cluster.
                    type: boolean
                  history:
                    description: The latest ten revisions, newest first.
                    items:
                      description: One revision of a Bundle.
                      properties:
                        awaitsApproval:
                          description: It came from Clusters, and one of them waits for `requireApproval`.
                          type: boolean
                        cause:
                          description: Why it last halted or was rolled back.
                          type: string
                        checks:
                          description: Up to five results of its gates' checks, worst first.
                          items:
                            description: The latest result of one check for one cluster.
                            properties:
                              cluster:
                                description: The cluster, as `namespace/name`. An agent leaves it out.
                                type: string
                              failures:
                                description: How many measurements have failed.
                                format: uint32
                                maximum: 4294967295.0
                                minimum: 0.0
                                type: integer
                              message:
                                description: The value that was measured, or why there is none.
                                type: string
                              name:
                                description: The check's name.
                                type: string
                              outcome:
                                default: Pending
                                description: What the measurement showed.
                                enum:
                                - Failed
                                - Error
                                - NoData
                                - Pending
                                - Passed
                                type: string
                              query:
                                description: The query or the path, as it was sent.
                                type: string
                              run:
                                description: The `run` of its request.
                                type: string
                              soakEndedAt:
                                description: The `soakEndedAt` of its request at that time.
                                type: string
                              time:
                                description: When it was measured. Later measurements with the same outcome are not recorded.
                                type: string
                            type: object
                          type: array
                        closedGates:
                          description: >-
                            The partitions whose gates it has not passed. Their clusters are never rolled
                            back to it.
                          items:
                            type: string
                          type: array
                        clusters:
                          description: "If it came from the labels or values of Clusters: up to ten of those."
                          items:
                            type: string
                          type: array
                        commit:
                          description: The commit that brought it.
                          type: string
                        desiredReady:
                          description: How many clusters it is for.
                          format: int64
                          type: integer
                        inputs:
                          description: The hash of the latest inputs that it stands for.
                          type: string
                        outcome:
                          description: "`Progressing`, `Complete`, `Halted`, `RolledBack` or `Superseded`."
                          type: string
                        ready:
                          description: How many clusters have been Ready on it.
                          format: int64
                          type: integer
                        revision:
                          description: The revision.
                          type: string
                        startedAt:
                          description: When its rollout began.
                          type: string
                      type: object
                    type: array
                  inputs:
                    description: The hash of the latest inputs, which may have changed nothing.
                    type: string
                  irreversible:
                    description: >-
                      It is complete, has halted or is the first, and no cluster that got it has a
                      Ready deployment to return to.
                    type: boolean
                  loosened:
                    description: "While the Bundle has weaker rules, or a waiting cluster has moved ahead of a gate: a hash of that change."
                    type: string
                  missingApprovals:
                    description: The approvals that the revision lacks, in the order in which it needs them.
                    items:
                      description: An approval that `tidegate approve` can give.
                      properties:
                        name:
                          description: The name of the partition or gate.
                          type: string
                        toStart:
                          description: It is for `requireApproval`, and not for `gate.approval`.
                          type: boolean
                      type: object
                    type: array
                  refused:
                    description: >-
                      How many clusters do not get their newest deployment, because a rollback has
                      refused it.
                    format: int64
                    type: integer
                  removed:
                    description: >-
                      The clusters that a rollout has removed the bundle from, and what a rollback
                      gives back to them.
                    items:
                      description: Clusters from which the same deployment was removed.
                      properties:
                        clusters:
                          description: The clusters, as `namespace/name`.
                          items:
                            type: string
                          type: array
                        lastReady:
                          description: What they ran. Unset if another Bundle has replaced this one there.
                          nullable: true
                          properties:
                            commit:
                              description: The commit that brought it.
                              type: string
                            deploymentID:
                              description: Its ID.
                              type: string
                            objects:
                              description: How many objects it had.
                              format: int64
                              type: integer
                            options:
                              description: Its options.
                              properties:
                                allowEmpty:
                                  description: Let a render with no objects prune everything that is deployed.
                                  nullable: true
                                  type: boolean
                                allowedTargetNamespaceSelector:
                                  description: >-
                                    The labels that the bundle's namespace must have on the member. A
                                    GitRepoRestriction sets it.
                                  nullable: true
                                  properties:
                                    matchExpressions:
                                      description: >-
                                        matchExpressions is a list of label selector requirements. The requirements are
                                        ANDed.
                                      items:
                                        description: >-
                                          A label selector requirement is a selector that contains values, a key, and an
                                          operator that relates the key and values.
                                        properties:
                                          key:
                                            description: key is the label key that the selector applies to.
                                            type: string
                                          operator:
                                            description: >-
                                              operator represents a key's relationship to a set of values. Valid operators
                                              are In, NotIn, Exists and DoesNotExist.
                                            type: string
                                          values:
                                            description: >-
                                              values is an array of string values. If the operator is In or NotIn, the values
                                              array must be non-empty. If the operator is Exists or DoesNotExist, the values
                                              array must be empty. This array is replaced during a strategic merge patch.
                                            items:
                                              type: string
                                            type: array
                                        required:
                                        - key
                                        - operator
                                        type: object
                                      type: array
                                    matchLabels:
                                      additionalProperties:
                                        type: string
                                      description: >-
                                        matchLabels is a map of {key,value} pairs. A single {key,value} in the
                                        matchLabels map is equivalent to an element of matchExpressions, whose key field is
                                        "key", the operator is "In", and the values array contains only "value". The
                                        requirements are ANDed.
                                      type: object
                                  type: object
                                  x-kubernetes-map-type: atomic
                                allowedTargetNamespaces:
                                  description: >-
                                    The namespaces outside which a chart may read and write nothing. Only a
                                    GitRepoRestriction sets it.
                                  items:
                                    type: string
                                  type: array
                                argoAnnotations:
                                  description: "Let Argo CD's annotations count: its waves, its hooks, and the sync options that forbid or force a deletion."
                                  nullable: true
                                  type: boolean
                                correctDrift:
                                  description: Whether and how drift is undone.
                                  nullable: true
                                  properties:
                                    enabled:
                                      description: Undo drift.
                                      type: boolean
                                    force:
                                      description: >-
                                        Where an immutable field has drifted, delete the object and create it anew,
                                        unless it holds data.
                                      type: boolean
                                    keepFailHistory:
                                      description: Has no effect, as a correction makes no Helm revision.
                                      type: boolean
                                  type: object
                                createNamespace:
                                  description: Whether the agent creates the bundle's namespace. Defaults to true.
                                  nullable: true
                                  type: boolean
                                defaultNamespace:
                                  description: The namespace for objects that name none. Defaults to `default`.
                                  type: string
                                deleteCRDResources:
                                  description: Let pruning and removal delete CRDs, and with them all their objects.
                                  nullable: true
                                  type: boolean
                                deleteNamespace:
                                  description: >-
                                    Delete the bundle's namespace with it, if an agent created it and no other
                                    bundle uses it.
                                  nullable: true
                                  type: boolean
                                deleteVolumes:
                                  description: >-
                                    Let pruning and removal delete bound claims and volumes with no approval, as
                                    for a cache or a test cluster.
                                  nullable: true
                                  type: boolean
                                diff:
                                  description: What does not count as drift.
                                  properties:
                                    comparePatches:
                                      description: Changes made to both the wanted and the live object before they are compared.
                                      items:
                                        description: >-
                                          Exempts parts of some objects from drift. A criterion that is absent matches
                                          any object.
                                        properties:
                                          apiVersion:
                                            description: The objects' API version. Only its group is compared.
                                            type: string
                                          jsonPointers:
                                            description: JSON Pointers to fields that are not compared.
                                            items:
                                              type: string
                                            type: array
                                          kind:
                                            description: The objects' kind.
                                            type: string
                                          name:
                                            description: The objects' name, or a regular expression for the whole name.
                                            type: string
                                          namespace:
                                            description: The objects' namespace.
                                            type: string
                                          operations:
                                            description: JSON Patch operations. One that does not apply is skipped.
                                            items:
                                              description: One operation of a comparePatch.
                                              properties:
                                                op:
                                                  description: "`remove`, `replace` or `add`; or `ignore`, which exempts the whole object."
                                                  type: string
                                                path:
                                                  description: A JSON Pointer.
                                                  type: string
                                                value:
                                                  description: The value for `replace` and `add`.
                                                  x-kubernetes-preserve-unknown-fields: true
                                              type: object
                                            type: array
                                        type: object
                                      type: array
                                  type: object
                                downstreamResources:
                                  description: Secrets and ConfigMaps to copy from the Bundle's namespace to the member.
                                  items:
                                    description: An object to copy from the Bundle's namespace to the member.
                                    properties:
                                      from:
                                        description: >-
                                          The name of the original on the hub, if it is another. With a `${ }` template,
                                          each cluster gets its own.
                                        type: string
                                      kind:
                                        description: "`Secret` or `ConfigMap`."
                                        type: string
                                      name:
                                        description: The object's name. It may be a `${ }` template.
                                        type: string
                                      restart:
                                        description: When the data changes, restart the bundle's workloads that read the copy.
                                        type: boolean
                                    type: object
                                  type: array
                                forceSyncGeneration:
                                  description: >-
                                    Change this number to deploy again with nothing else changed. In `fleet.yaml`
                                    it counts only in a customization.
                                  format: int64
                                  type: integer
                                healthCheckExprs:
                                  description: >-
                                    When the objects of some kinds are healthy, in place of what Tidegate would go
                                    by.
                                  items:
                                    description: >-
                                      Judges the objects of one kind, in CEL. The variables are an object's top-level
                                      fields, such as `status`.
                                    properties:
                                      apiVersion:
                                        description: The objects' API version. Only its group is compared.
                                        type: string
                                      current:
                                        description: True once it is healthy. It is required.
                                        type: string
                                      failed:
                                        description: True if it has failed for good. It is evaluated second.
                                        type: string
                                      inProgress:
                                        description: True while an object is on its way. It is evaluated first.
                                        type: string
                                      kind:
                                        description: >-
                                          The objects' kind. With none, the rule is for each kind of the group that has
                                          no rule of its own.
                                        type: string
                                    type: object
                                  type: array
                                helm:
                                  description: Options for a Helm chart.
                                  properties:
                                    atomic:
                                      description: Undo a failed install or upgrade.
                                      nullable: true
                                      type: boolean
                                    chart:
                                      description: A folder, a URL, or the name of a chart in `repo`.
                                      type: string
                                    disableDNS:
                                      description: Do not let the chart's templates look up host names.
                                      nullable: true
                                      type: boolean
                                    disableDependencyUpdate:
                                      description: Do not download the chart's dependencies.
                                      nullable: true
                                      type: boolean
                                    disablePreProcess:
                                      description: Do not evaluate `${ }` in the values, and ignore `templateValues`.
                                      nullable: true
                                      type: boolean
                                    force:
                                      description: >-
                                        Delete and create anew an object whose immutable field changes, unless it holds
                                        data. For every style of bundle.
                                      nullable: true
                                      type: boolean
                                    maxHistory:
                                      description: How many revisions of the release are kept. Defaults to 2.
                                      format: int64
                                      type: integer
                                    redeployOnValuesChange:
                                      description: >-
                                        Deploy again when a source in `valuesFrom` changes. That bypasses the rollout,
                                        so it is only reported otherwise.
                                      nullable: true
                                      type: boolean
                                    releaseName:
                                      description: The name of the release. Defaults to one made from the Bundle's name.
                                      type: string
                                    repo:
                                      description: The URL of a chart repository.
                                      type: string
                                    skipSchemaValidation:
                                      description: Do not check the values against the chart's schema.
                                      nullable: true
                                      type: boolean
                                    takeOwnership:
                                      description: >-
                                        Adopt objects that exist already and that no bundle owns. For every style of
                                        bundle.
                                      nullable: true
                                      type: boolean
                                    templateValues:
                                      additionalProperties:
                                        type: string
                                      description: Top-level values given as templates that yield YAML.
                                      type: object
                                    timeoutSeconds:
                                      description: >-
                                        How long Helm waits for the release to be ready, at most 3600. Unset, it waits
                                        only for hooks, 300 for each.
                                      format: int64
                                      type: integer
                                    values:
                                      description: Values for the chart.
                                      nullable: true
                                      type: object
                                      x-kubernetes-preserve-unknown-fields: true
                                    valuesFiles:
                                      description: Files whose values are merged over `values`, in this order.
                                      items:
                                        type: string
                                      type: array
                                    valuesFrom:
                                      description: ConfigMaps and Secrets on the member whose values are merged over all others.
                                      items:
                                        description: A source of Helm values on the member.
                                        properties:
                                          configMapKeyRef:
                                            description: A key of a ConfigMap.
                                            nullable: true
                                            properties:
                                              key:
                                                description: The key. Defaults to `values.yaml`.
                                                type: string
                                              name:
                                                description: The object's name.
                                                type: string
                                              namespace:
                                                description: The object's namespace. Defaults to the release's.
                                                type: string
                                            type: object
                                          secretKeyRef:
                                            description: A key of a Secret.
                                            nullable: true
                                            properties:
                                              key:
                                                description: The key. Defaults to `values.yaml`.
                                                type: string
                                              name:
                                                description: The object's name.
                                                type: string
                                              namespace:
                                                description: The object's namespace. Defaults to the release's.
                                                type: string
                                            type: object
                                        type: object
                                      type: array
                                    version:
                                      description: The chart's version, or a range.
                                      type: string
                                    waitForJobs:
                                      description: Also wait for Jobs to finish, within `timeoutSeconds`.
                                      nullable: true
                                      type: boolean
                                  type: object
                                ignore:
                                  description: What does not count for readiness.
                                  properties:
                                    conditions:
                                      description: >-
                                        A status condition is left out when it has every key and value of one of these
                                        maps.
                                      items:
                                        additionalProperties:
                                          type: string
                                        type: object
                                      type: array
                                  type: object
                                keepResources:
                                  description: Leave the objects on the member when the bundle is removed from it.
                                  nullable: true
                                  type: boolean
                                kustomize:
                                  description: Options for a kustomization.
                                  properties:
                                    dir:
                                      description: The folder that holds the kustomization. Defaults to the bundle's own.
                                      type: string
                                  type: object
                                namespace:
                                  description: The namespace for all objects. Cluster-scoped objects are then refused.
                                  type: string
                                namespaceAnnotations:
                                  additionalProperties:
                                    type: string
                                  description: Annotations to put on the bundle's namespace.
                                  type: object
                                namespaceLabels:
                                  additionalProperties:
                                    type: string
                                  description: Labels to put on the bundle's namespace.
                                  type: object
                                patches:
                                  description: >-
                                    JSON patches on the rendered objects, for every style of bundle. Their values
                                    may be templates.
                                  items:
                                    description: Changes some of the rendered objects.
                                    properties:
                                      operations:
                                        description: JSON Patch operations.
                                        items:
                                          description: One operation of a patch.
                                          properties:
                                            from:
                                              description: The JSON Pointer to the source of `move` and `copy`.
                                              type: string
                                            op:
                                              description: "`add`, `remove`, `replace`, `move`, `copy` or `test`. Defaults to `replace`."
                                              type: string
                                            path:
                                              description: A JSON Pointer.
                                              type: string
                                            value:
                                              description: The value, which may be a `${ }` template.
                                              x-kubernetes-preserve-unknown-fields: true
                                          type: object
                                        type: array
                                      target:
                                        description: >-
                                          The objects. A criterion that is absent matches any, and at least one object
                                          must match.
                                        properties:
                                          apiVersion:
                                            description: The object's API version.
                                            type: string
                                          kind:
                                            description: The object's kind.
                                            type: string
                                          name:
                                            description: The object's name.
                                            type: string
                                          namespace:
                                            description: The object's namespace, if it has one.
                                            type: string
                                        type: object
                                    type: object
                                  type: array
                                readBack:
                                  description: Objects on the member to mirror into the status of the deployment.
                                  items:
                                    description: An object on the member to mirror into the deployment's status.
                                    properties:
                                      apiVersion:
                                        description: The object's API version.
                                        type: string
                                      jsonPointers:
                                        description: JSON Pointers to the parts that are mirrored. Defaults to the whole object.
                                        items:
                                          type: string
                                        type: array
                                      kind:
                                        description: The object's kind.
                                        type: string
                                      name:
                                        description: The object's name.
                                        type: string
                                      namespace:
                                        description: The object's namespace, if it has one.
                                        type: string
                                    type: object
                                  type: array
                                schedule:
                                  description: "A cron line: five fields are crontab, six or seven are Quartz. A window for deploying opens at each tick."
                                  type: string
                                scheduleTimeZone:
                                  description: >-
                                    The time zone of `schedule`, such as `Europe/Berlin`. It may be a template.
                                    Defaults to UTC.
                                  type: string
                                scheduleWindow:
                                  description: How long each window of `schedule` stays open. Defaults to `1h`.
                                  type: string
                                serviceAccount:
                                  description: The service account on the member to deploy as.
                                  type: string
                                yaml:
                                  description: Options for raw YAML.
                                  properties:
                                    overlays:
                                      description: >-
                                        Folders under `overlays/` that replace or patch the bundle's files, in this
                                        order.
                                      items:
                                        type: string
                                      type: array
                                  type: object
                              type: object
                            templates:
                              description: See the deployment's `spec.templates`.
                              type: string
                          type: object
                        revision:
                          description: The revision that removed it.
                          type: string
                      type: object
                    type: array
                  retries:
                    description: How often `tidegate retry` has started it again.
                    format: uint32
                    maximum: 4294967295.0
                    minimum: 0.0
                    type: integer
                  revision:
                    description: Names the inputs that last changed what some cluster should run.
                    type: string
                  rolledBack:
                    description: The clusters that got it return to their last Ready deployment.
                    type: boolean
                  rules:
                    description: >-
                      The gates and health rules that are in force. Weaker ones replace them only
                      once a revision has passed them.
                    properties:
                      healthRules:
                        description: >-
                          A hash of all `healthCheckExprs`, with the targets that they are for. Empty if
                          there are none.
                        type: string
                      ignoredConditions:
                        description: A hash of each entry of `ignore.conditions`, with the target that it is for.
                        items:
                          type: string
                        type: array
                      inStage:
                        description: A stage's gate judges the revision too.
                        type: boolean
                      partitions:
                        description: The partitions, if any has a gate or needs approval.
                        items:
                          description: A set of clusters that get a change together.
                          properties:
                            clusterGroup:
                              description: The name of a ClusterGroup that the cluster is in.
                              type: string
                            clusterGroupSelector:
                              description: Selects by the labels of a ClusterGroup that the cluster is in.
                              nullable: true
                              properties:
                                matchExpressions:
                                  description: >-
                                    matchExpressions is a list of label selector requirements. The requirements are
                                    ANDed.
                                  items:
                                    description: >-
                                      A label selector requirement is a selector that contains values, a key, and an
                                      operator that relates the key and values.
                                    properties:
                                      key:
                                        description: key is the label key that the selector applies to.
                                        type: string
                                      operator:
                                        description: >-
                                          operator represents a key's relationship to a set of values. Valid operators
                                          are In, NotIn, Exists and DoesNotExist.
                                        type: string
                                      values:
                                        description: >-
                                          values is an array of string values. If the operator is In or NotIn, the values
                                          array must be non-empty. If the operator is Exists or DoesNotExist, the values
                                          array must be empty. This array is replaced during a strategic merge patch.
                                        items:
                                          type: string
                                        type: array
                                    required:
                                    - key
                                    - operator
                                    type: object
                                  type: array
                                matchLabels:
                                  additionalProperties:
                                    type: string
                                  description: >-
                                    matchLabels is a map of {key,value} pairs. A single {key,value} in the
                                    matchLabels map is equivalent to an element of matchExpressions, whose key field is
                                    "key", the operator is "In", and the values array contains only "value". The
                                    requirements are ANDed.
                                  type: object
                              type: object
                              x-kubernetes-map-type: atomic
                            clusterName:
                              description: The Cluster's name, or its `management.cattle.io/cluster-display-name` label.
                              type: string
                            clusterSelector:
                              description: Selects by the Cluster's labels. `{}` matches every cluster.
                              nullable: true
                              properties:
                                matchExpressions:
                                  description: >-
                                    matchExpressions is a list of label selector requirements. The requirements are
                                    ANDed.
                                  items:
                                    description: >-
                                      A label selector requirement is a selector that contains values, a key, and an
                                      operator that relates the key and values.
                                    properties:
                                      key:
                                        description: key is the label key that the selector applies to.
                                        type: string
                                      operator:
                                        description: >-
                                          operator represents a key's relationship to a set of values. Valid operators
                                          are In, NotIn, Exists and DoesNotExist.
                                        type: string
                                      values:
                                        description: >-
                                          values is an array of string values. If the operator is In or NotIn, the values
                                          array must be non-empty. If the operator is Exists or DoesNotExist, the values
                                          array must be empty. This array is replaced during a strategic merge patch.
                                        items:
                                          type: string
                                        type: array
                                    required:
                                    - key
                                    - operator
                                    type: object
                                  type: array
                                matchLabels:
                                  additionalProperties:
                                    type: string
                                  description: >-
                                    matchLabels is a map of {key,value} pairs. A single {key,value} in the
                                    matchLabels map is equivalent to an element of matchExpressions, whose key field is
                                    "key", the operator is "In", and the values array contains only "value". The
                                    requirements are ANDed.
                                  type: object
                              type: object
                              x-kubernetes-map-type: atomic
                            gate:
                              description: >-
                                What must hold before any later partition starts. `{}` waits for all its
                                clusters to be Ready.
                              nullable: true
                              properties:
                                approval:
                                  description: >-
                                    Someone must run `tidegate approve` before the next partition starts. The last
                                    partition cannot have it.
                                  type: boolean
                                checks:
                                  description: Prometheus queries and HTTP calls that must pass for each cluster.
                                  items:
                                    description: >-
                                      A question that is asked for each cluster of a gate, from when it is Ready
                                      until the soak has ended.
                                    properties:
                                      failureLimit:
                                        description: How many measurements may fail before the cluster does. Defaults to 0.
                                        format: uint32
                                        maximum: 4294967295.0
                                        minimum: 0.0
                                        type: integer
                                      http:
                                        description: A GET request. `result` is the body, as JSON if it is that.
                                        nullable: true
                                        properties:
                                          path:
                                            description: >-
                                              What follows the server's address, such as `/check?full=1`. It may be a `${ }`
                                              template.
                                            type: string
                                          secretName:
                                            description: A Secret beside the Bundle, with the key `address`. The hub asks that server.
                                            type: string
                                          service:
                                            description: A Service of the member, as `namespace/name:port`. The agent asks it.
                                            type: string
                                        type: object
                                      initialDelay:
                                        description: The time before the first, so that a query's range holds only the new revision.
                                        type: string
                                      interval:
                                        description: The time between two measurements. Defaults to `1m`.
                                        type: string
                                      name:
                                        description: Its name, which is unique within the gate.
                                        type: string
                                      prometheus:
                                        description: A query. `result` is the value of one series, and every series must pass.
                                        nullable: true
                                        properties:
                                          query:
                                            description: PromQL. It may be a `${ }` template.
                                            type: string
                                          secretName:
                                            description: A Secret beside the Bundle, with the key `address`. The hub asks that server.
                                            type: string
                                          service:
                                            description: A Service of the member, as `namespace/name:port`. The agent asks it.
                                            type: string
                                        type: object
                                      successCondition:
                                        description: >-
                                          CEL, with the variable `result`. For `http` it also has `statusCode`, and
                                          defaults to any 2xx.
                                        type: string
                                    type: object
                                  type: array
                                maxFailures:
                                  description: How many of the clusters need not be Ready, or pass the checks.
                                  format: uint32
                                  maximum: 4294967295.0
                                  minimum: 0.0
                                  type: integer
                                soak:
                                  description: How long the clusters must have stayed Ready, such as `30m`.
                                  type: string
                              type: object
                              x-kubernetes-map-type: atomic
                            maxUnavailable:
                              description: |-
                                How many of them may be unavailable at once, and unfinished when the next partition starts: a number or a
                                percentage. 0 means one at a time. Unset here and in the strategy, all go at once, and all must finish.
                              maximum: 2147483647.0
                              minimum: 0.0
                              nullable: true
                              x-kubernetes-int-or-string: true
                            name:
                              description: A name for this entry, used in messages.
                              type: string
                            requireApproval:
                              description: Someone must run `tidegate approve` before a revision starts on this partition.
                              type: boolean
                          type: object
                        type: array
                    type: object
                  staging:
                    description: What started a revision.
                    enum:
                    - Bundle
                    - Hub
                    nullable: true
                    type: string
                type: object
              stages:
                description: The rollout in each stage, and on each pinned cluster.
                items:
                  description: >-
                    A Bundle's rollout within one stage, or on one pinned cluster. The fields mean
                    what they do in the Bundle's status.
                  properties:
                    heldRemovals:
                      description: The deletions that wait for `tidegate approve`.
                      properties:
                        count:
                          description: How many clusters have one.
                          format: int64
                          type: integer
                        ignoredApproval:
                          description: >-
                            A value of that annotation that lay in the future when it was first read. It
                            never approves anything.
                          type: string
                        latest:
                          description: |-
                            When the latest began to wait. The annotation `tidegate.io/removals-approved` approves all up to its value,
                            which must be a time that has passed.
                          type: string
                      type: object
                    name:
                      description: The stage's name. For a pin, `pin.` and a hash of the cluster's name.
                      type: string
                    observedSpec:
                      description: A hash of the Bundle's spec in the commit that this describes.
                      format: int64
                      type: integer
                    outdatedAgents:
                      description: >-
                        The clusters that are held back because their agents cannot read the newest
                        revision.
                      properties:
                        clusters:
                          description: The clusters.
                          properties:
                            allBut:
                              description: The set is all but `clusters`.
                              type: boolean
                            clusters:
                              description: Up to 1,000, as `namespace/name`, sorted.
                              items:
                                type: string
                              type: array
                          type: object
                        missingFeatures:
                          description: >-
                            The features that any of their agents lacks, such as `content/v2`, with commas
                            between.
                          type: string
                      type: object
                    rollout:
                      description: >-
                        The state of the current revision's rollout, and the history of revisions, with
                        the fields of `status.rollout`.
                      type: object
                      x-kubernetes-preserve-unknown-fields: true
                    stageRetries:
                      description: How many of the stage's retries have been carried out.
                      format: int64
                      type: integer
                    unrendered:
                      description: The clusters for which the hub cannot work out the newest revision.
                      properties:
                        allBut:
                          description: The set is all but `clusters`.
                          type: boolean
                        clusters:
                          description: Up to 1,000, as `namespace/name`, sorted.
                          items:
                            type: string
                          type: array
                      type: object
                  type: object
                type: array
              summary:
                default:
                  desiredReady: 0
                  ready: 0
                description: The targeted clusters, counted by state.
                properties:
                  desiredReady:
                    default: 0
                    description: All deployments that are wanted.
                    format: int64
                    type: integer
                  drifted:
                    description: >-
                      Deployments with an object that someone has changed or deleted. Overlaps the
                      other counters.
                    format: int64
                    type: integer
                  errApplied:
                    description: Deployments that are ErrApplied.
                    format: int64
                    type: integer
                  modified:
                    description: Deployments that are Modified.
                    format: int64
                    type: integer
                  nonReadyResources:
                    description: Up to ten deployments that are not Ready, worst first.
                    items:
                      description: A deployment that is not Ready.
                      properties:
                        bundleState:
                          default: Pending
                          description: Its state.
                          enum:
                          - Ready
                          - NotReady
                          - Pending
                          - OutOfSync
                          - Modified
                          - WaitApplied
                          - ErrApplied
                          type: string
                        message:
                          description: The cause.
                          type: string
                        modifiedStatus:
                          description: Some of its objects that have drifted.
                          items:
                            description: An object that has drifted.
                            properties:
                              added:
                                description: >-
                                  JSON Pointers to up to ten fields that someone added. The patch does not take
                                  those out.
                                items:
                                  type: string
                                type: array
                              apiVersion:
                                description: The object's API version.
                                type: string
                              delete:
                                description: The object is present but no longer wanted.
                                type: boolean
                              fields:
                                description: Up to ten fields that differ, with both values. A summary has up to three.
                                items:
                                  description: One field that has drifted.
                                  properties:
                                    desired:
                                      description: >-
                                        What git wants, as JSON. Empty if git has nothing there. What may be secret is
                                        masked, and a long value is cut.
                                      type: string
                                    live:
                                      description: What is on the cluster, in the same way.
                                      type: string
                                    manager:
                                      description: The field manager that set it. A deletion leaves no trace of one.
                                      type: string
                                    path:
                                      description: Its JSON Pointer.
                                      type: string
                                    time:
                                      description: When that manager last wrote to the object, if the server has recorded that.
                                      type: string
                                  type: object
                                type: array
                              kind:
                                description: The object's kind.
                                type: string
                              manager:
                                description: >-
                                  The field managers that made the change. Deleting a field or an object leaves
                                  no trace of one.
                                type: string
                              missing:
                                description: The object is wanted but absent.
                                type: boolean
                              name:
                                description: The object's name.
                                type: string
                              namespace:
                                description: The object's namespace, if it has one.
                                type: string
                              note:
                                description: What else there is to know, such as why the drift is not corrected.
                                type: string
                              patch:
                                description: >-
                                  The merge patch that would repair the object. Secret data is masked, and a long
                                  patch is cut.
                                type: string
                              paths:
                                description: >-
                                  JSON Pointers to what differs, as `comparePatches` would name it. Empty if
                                  there are more than ten.
                                items:
                                  type: string
                                type: array
                            type: object
                          type: array
                        name:
                          description: The cluster on a Bundle, the bundle elsewhere.
                          type: string
                        nonReadyStatus:
                          description: Some of its objects that are not healthy.
                          items:
                            description: An object that is not healthy.
                            properties:
                              apiVersion:
                                description: The object's API version.
                                type: string
                              kind:
                                description: The object's kind.
                                type: string
                              name:
                                description: The object's name.
                                type: string
                              namespace:
                                description: The object's namespace, if it has one.
                                type: string
                              summary:
                                description: What is wrong with it.
                                properties:
                                  error:
                                    description: The object has failed.
                                    type: boolean
                                  guess:
                                    description: >-
                                      No rule and no standard condition says so. It was read from the wording of the
                                      object's status.
                                    type: boolean
                                  message:
                                    description: The causes.
                                    items:
                                      type: string
                                    type: array
                                  state:
                                    description: "`in-progress`, `failed` or `unknown`."
                                    type: string
                                  transitioning:
                                    description: The object is on its way.
                                    type: boolean
                                type: object
                              uid:
                                description: The object's UID.
                                type: string
                            type: object
                          type: array
                      type: object
                    type: array
                  notReady:
                    description: Deployments that are NotReady.
                    format: int64
                    type: integer
                  offline:
                    description: Deployments on clusters that are offline. Overlaps the other counters.
                    format: int64
                    type: integer
                  outOfSync:
                    description: Deployments that are OutOfSync.
                    format: int64
                    type: integer
                  pending:
                    description: Deployments that are Pending.
                    format: int64
                    type: integer
                  ready:
                    default: 0
                    description: Deployments that are Ready.
                    format: int64
                    type: integer
                  removing:
                    description: >-
                      Deployments that are no longer wanted and that their agent has yet to remove.
                      Not in `desiredReady`.
                    format: int64
                    type: integer
                  waitApplied:
                    description: Deployments that are WaitApplied.
                    format: int64
                    type: integer
                type: object
              unavailable:
                default: 0
                description: >-
                  The clusters that were promoted to a revision and do not have it applied and
                  healthy.
                format: int64
                type: integer
              unavailablePartitions:
                default: 0
                description: The partitions with more unfinished clusters than they may have.
                format: int64
                type: integer
              unrendered:
                description: The clusters for which the hub cannot work out the newest revision.
                properties:
                  allBut:
                    description: The set is all but `clusters`.
                    type: boolean
                  clusters:
                    description: Up to 1,000, as `namespace/name`, sorted.
                    items:
                      type: string
                    type: array
                type: object
            type: object
        required:
        - spec
        title: Bundle
        type: object
    served: true
    storage: true
    subresources:
      status: {}
---
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
  annotations:
    helm.sh/resource-policy: keep
  name: bundledeployments.fleet.cattle.io
spec:
  group: fleet.cattle.io
  names:
    categories:
    - fleet
    kind: BundleDeployment
    plural: bundledeployments
    singular: bundledeployment
  scope: Namespaced
  versions:
  - additionalPrinterColumns:
    - jsonPath: .status.conditions[?(@.type=="Ready")].status
      name: Ready
      type: string
    - jsonPath: .status.display.state
      name: State
      type: string
    - jsonPath: .status.conditions[?(@.type=="Ready")].message
      name: Status
      type: string
    - jsonPath: .metadata.creationTimestamp
      name: Age
      type: date
    name: v1alpha1
    schema:
      openAPIV3Schema:
        description: One Bundle on one cluster.
        properties:
          spec:
            description: What one cluster should run of one bundle. The controller writes it.
            properties:
              amended:
                description: >-
                  The cluster has been Ready on `revision`, and has since got other values of its
                  own or a new copy of a Secret.
                type: boolean
              approvedVolumes:
                description: >-
                  The UIDs of the kept volumes that someone has approved the deletion of. The
                  next revision clears the list.
                items:
                  type: string
                type: array
              attempt:
                description: >-
                  Counts `tidegate retry`. When it changes, the agent runs the Jobs and hooks
                  again that have failed.
                format: uint32
                minimum: 0.0
                type: integer
              checks:
                description: The checks that the agent is to run. It answers in `status.checks`.
                items:
                  description: One check for one cluster, as the hub or the agent is to run it.
                  properties:
                    check:
                      description: The check, with its templates filled in.
                      properties:
                        failureLimit:
                          description: How many measurements may fail before the cluster does. Defaults to 0.
                          format: uint32
                          maximum: 4294967295.0
                          minimum: 0.0
                          type: integer
                        http:
                          description: A GET request. `result` is the body, as JSON if it is that.
                          nullable: true
                          properties:
                            path:
                              description: >-
                                What follows the server's address, such as `/check?full=1`. It may be a `${ }`
                                template.
                              type: string
                            secretName:
                              description: A Secret beside the Bundle, with the key `address`. The hub asks that server.
                              type: string
                            service:
                              description: A Service of the member, as `namespace/name:port`. The agent asks it.
                              type: string
                          type: object
                        initialDelay:
                          description: The time before the first, so that a query's range holds only the new revision.
                          type: string
                        interval:
                          description: The time between two measurements. Defaults to `1m`.
                          type: string
                        name:
                          description: Its name, which is unique within the gate.
                          type: string
                        prometheus:
                          description: A query. `result` is the value of one series, and every series must pass.
                          nullable: true
                          properties:
                            query:
                              description: PromQL. It may be a `${ }` template.
                              type: string
                            secretName:
                              description: A Secret beside the Bundle, with the key `address`. The hub asks that server.
                              type: string
                            service:
                              description: A Service of the member, as `namespace/name:port`. The agent asks it.
                              type: string
                          type: object
                        successCondition:
                          description: >-
                            CEL, with the variable `result`. For `http` it also has `statusCode`, and
                            defaults to any 2xx.
                          type: string
                      type: object
                    failures:
                      description: How many measurements are known to have failed.
                      format: uint32
                      maximum: 4294967295.0
                      minimum: 0.0
                      type: integer
                    run:
                      description: Names this check in this rollout.
                      type: string
                    soakEndedAt:
                      description: When the soak ended. Each new value asks for a measurement at once.
                      type: string
                  type: object
                type: array
              clusterChange:
                description: Set if the newest revision came from the Cluster's labels or values.
                nullable: true
                properties:
                  previous:
                    description: What a rollback of this change returns to.
                    nullable: true
                    properties:
                      commit:
                        description: The commit that brought it.
                        type: string
                      deploymentID:
                        description: Its ID.
                        type: string
                      objects:
                        description: How many objects it had.
                        format: int64
                        type: integer
                      options:
                        description: Its options.
                        properties:
                          allowEmpty:
                            description: Let a render with no objects prune everything that is deployed.
                            nullable: true
                            type: boolean
                          allowedTargetNamespaceSelector:
                            description: >-
                              The labels that the bundle's namespace must have on the member. A
                              GitRepoRestriction sets it.
                            nullable: true
                            properties:
                              matchExpressions:
                                description: >-
                                  matchExpressions is a list of label selector requirements. The requirements are
                                  ANDed.
                                items:
                                  description: >-
                                    A label selector requirement is a selector that contains values, a key, and an
                                    operator that relates the key and values.
                                  properties:
                                    key:
                                      description: key is the label key that the selector applies to.
                                      type: string
                                    operator:
                                      description: >-
                                        operator represents a key's relationship to a set of values. Valid operators
                                        are In, NotIn, Exists and DoesNotExist.
                                      type: string
                                    values:
                                      description: >-
                                        values is an array of string values. If the operator is In or NotIn, the values
                                        array must be non-empty. If the operator is Exists or DoesNotExist, the values
                                        array must be empty. This array is replaced during a strategic merge patch.
                                      items:
                                        type: string
                                      type: array
                                  required:
                                  - key
                                  - operator
                                  type: object
                                type: array
                              matchLabels:
                                additionalProperties:
                                  type: string
                                description: >-
                                  matchLabels is a map of {key,value} pairs. A single {key,value} in the
                                  matchLabels map is equivalent to an element of matchExpressions, whose key field is
                                  "key", the operator is "In", and the values array contains only "value". The
                                  requirements are ANDed.
                                type: object
                            type: object
                            x-kubernetes-map-type: atomic
                          allowedTargetNamespaces:
                            description: >-
                              The namespaces outside which a chart may read and write nothing. Only a
                              GitRepoRestriction sets it.
                            items:
                              type: string
                            type: array
                          argoAnnotations:
                            description: "Let Argo CD's annotations count: its waves, its hooks, and the sync options that forbid or force a deletion."
                            nullable: true
                            type: boolean
                          correctDrift:
                            description: Whether and how drift is undone.
                            nullable: true
                            properties:
                              enabled:
                                description: Undo drift.
                                type: boolean
                              force:
                                description: >-
                                  Where an immutable field has drifted, delete the object and create it anew,
                                  unless it holds data.
                                type: boolean
                              keepFailHistory:
                                description: Has no effect, as a correction makes no Helm revision.
                                type: boolean
                            type: object
                          createNamespace:
                            description: Whether the agent creates the bundle's namespace. Defaults to true.
                            nullable: true
                            type: boolean
                          defaultNamespace:
                            description: The namespace for objects that name none. Defaults to `default`.
                            type: string
                          deleteCRDResources:
                            description: Let pruning and removal delete CRDs, and with them all their objects.
                            nullable: true
                            type: boolean
                          deleteNamespace:
                            description: >-
                              Delete the bundle's namespace with it, if an agent created it and no other
                              bundle uses it.
                            nullable: true
                            type: boolean
                          deleteVolumes:
                            description: >-
                              Let pruning and removal delete bound claims and volumes with no approval, as
                              for a cache or a test cluster.
                            nullable: true
                            type: boolean
                          diff:
                            description: What does not count as drift.
                            properties:
                              comparePatches:
                                description: Changes made to both the wanted and the live object before they are compared.
                                items:
                                  description: >-
                                    Exempts parts of some objects from drift. A criterion that is absent matches
                                    any object.
                                  properties:
                                    apiVersion:
                                      description: The objects' API version. Only its group is compared.
                                      type: string
                                    jsonPointers:
                                      description: JSON Pointers to fields that are not compared.
                                      items:
                                        type: string
                                      type: array
                                    kind:
                                      description: The objects' kind.
                                      type: string
                                    name:
                                      description: The objects' name, or a regular expression for the whole name.
                                      type: string
                                    namespace:
                                      description: The objects' namespace.
                                      type: string
                                    operations:
                                      description: JSON Patch operations. One that does not apply is skipped.
                                      items:
                                        description: One operation of a comparePatch.
                                        properties:
                                          op:
                                            description: "`remove`, `replace` or `add`; or `ignore`, which exempts the whole object."
                                            type: string
                                          path:
                                            description: A JSON Pointer.
                                            type: string
                                          value:
                                            description: The value for `replace` and `add`.
                                            x-kubernetes-preserve-unknown-fields: true
                                        type: object
                                      type: array
                                  type: object
                                type: array
                            type: object
                          downstreamResources:
                            description: Secrets and ConfigMaps to copy from the Bundle's namespace to the member.
                            items:
                              description: An object to copy from the Bundle's namespace to the member.
                              properties:
                                from:
                                  description: >-
                                    The name of the original on the hub, if it is another. With a `${ }` template,
                                    each cluster gets its own.
                                  type: string
                                kind:
                                  description: "`Secret` or `ConfigMap`."
                                  type: string
                                name:
                                  description: The object's name. It may be a `${ }` template.
                                  type: string
                                restart:
                                  description: When the data changes, restart the bundle's workloads that read the copy.
                                  type: boolean
                              type: object
                            type: array
                          forceSyncGeneration:
                            description: >-
                              Change this number to deploy again with nothing else changed. In `fleet.yaml`
                              it counts only in a customization.
                            format: int64
                            type: integer
                          healthCheckExprs:
                            description: >-
                              When the objects of some kinds are healthy, in place of what Tidegate would go
                              by.
                            items:
                              description: >-
                                Judges the objects of one kind, in CEL. The variables are an object's top-level
                                fields, such as `status`.
                              properties:
                                apiVersion:
                                  description: The objects' API version. Only its group is compared.
                                  type: string
                                current:
                                  description: True once it is healthy. It is required.
                                  type: string
                                failed:
                                  description: True if it has failed for good. It is evaluated second.
                                  type: string
                                inProgress:
                                  description: True while an object is on its way. It is evaluated first.
                                  type: string
                                kind:
                                  description: >-
                                    The objects' kind. With none, the rule is for each kind of the group that has
                                    no rule of its own.
                                  type: string
                              type: object
                            type: array
                          helm:
                            description: Options for a Helm chart.
                            properties:
                              atomic:
                                description: Undo a failed install or upgrade.
                                nullable: true
                                type: boolean
                              chart:
                                description: A folder, a URL, or the name of a chart in `repo`.
                                type: string
                              disableDNS:
                                description: Do not let the chart's templates look up host names.
                                nullable: true
                                type: boolean
                              disableDependencyUpdate:
                                description: Do not download the chart's dependencies.
                                nullable: true
                                type: boolean
                              disablePreProcess:
                                description: Do not evaluate `${ }` in the values, and ignore `templateValues`.
                                nullable: true
                                type: boolean
                              force:
                                description: >-
                                  Delete and create anew an object whose immutable field changes, unless it holds
                                  data. For every style of bundle.
                                nullable: true
                                type: boolean
                              maxHistory:
                                description: How many revisions of the release are kept. Defaults to 2.
                                format: int64
                                type: integer
                              redeployOnValuesChange:
                                description: >-
                                  Deploy again when a source in `valuesFrom` changes. That bypasses the rollout,
                                  so it is only reported otherwise.
                                nullable: true
                                type: boolean
                              releaseName:
                                description: The name of the release. Defaults to one made from the Bundle's name.
                                type: string
                              repo:
                                description: The URL of a chart repository.
                                type: string
                              skipSchemaValidation:
                                description: Do not check the values against the chart's schema.
                                nullable: true
                                type: boolean
                              takeOwnership:
                                description: >-
                                  Adopt objects that exist already and that no bundle owns. For every style of
                                  bundle.
                                nullable: true
                                type: boolean
                              templateValues:
                                additionalProperties:
                                  type: string
                                description: Top-level values given as templates that yield YAML.
                                type: object
                              timeoutSeconds:
                                description: >-
                                  How long Helm waits for the release to be ready, at most 3600. Unset, it waits
                                  only for hooks, 300 for each.
                                format: int64
                                type: integer
                              values:
                                description: Values for the chart.
                                nullable: true
                                type: object
                                x-kubernetes-preserve-unknown-fields: true
                              valuesFiles:
                                description: Files whose values are merged over `values`, in this order.
                                items:
                                  type: string
                                type: array
                              valuesFrom:
                                description: ConfigMaps and Secrets on the member whose values are merged over all others.
                                items:
                                  description: A source of Helm values on the member.
                                  properties:
                                    configMapKeyRef:
                                      description: A key of a ConfigMap.
                                      nullable: true
                                      properties:
                                        key:
                                          description: The key. Defaults to `values.yaml`.
                                          type: string
                                        name:
                                          description: The object's name.
                                          type: string
                                        namespace:
                                          description: The object's namespace. Defaults to the release's.
                                          type: string
                                      type: object
                                    secretKeyRef:
                                      description: A key of a Secret.
                                      nullable: true
                                      properties:
                                        key:
                                          description: The key. Defaults to `values.yaml`.
                                          type: string
                                        name:
                                          description: The object's name.
                                          type: string
                                        namespace:
                                          description: The object's namespace. Defaults to the release's.
                                          type: string
                                      type: object
                                  type: object
                                type: array
                              version:
                                description: The chart's version, or a range.
                                type: string
                              waitForJobs:
                                description: Also wait for Jobs to finish, within `timeoutSeconds`.
                                nullable: true
                                type: boolean
                            type: object
                          ignore:
                            description: What does not count for readiness.
                            properties:
                              conditions:
                                description: >-
                                  A status condition is left out when it has every key and value of one of these
                                  maps.
                                items:
                                  additionalProperties:
                                    type: string
                                  type: object
                                type: array
                            type: object
                          keepResources:
                            description: Leave the objects on the member when the bundle is removed from it.
                            nullable: true
                            type: boolean
                          kustomize:
                            description: Options for a kustomization.
                            properties:
                              dir:
                                description: The folder that holds the kustomization. Defaults to the bundle's own.
                                type: string
                            type: object
                          namespace:
                            description: The namespace for all objects. Cluster-scoped objects are then refused.
                            type: string
                          namespaceAnnotations:
                            additionalProperties:
                              type: string
                            description: Annotations to put on the bundle's namespace.
                            type: object
                          namespaceLabels:
                            additionalProperties:
                              type: string
                            description: Labels to put on the bundle's namespace.
                            type: object
                          patches:
                            description: >-
                              JSON patches on the rendered objects, for every style of bundle. Their values
                              may be templates.
                            items:
                              description: Changes some of the rendered objects.
                              properties:
                                operations:
                                  description: JSON Patch operations.
                                  items:
                                    description: One operation of a patch.
                                    properties:
                                      from:
                                        description: The JSON Pointer to the source of `move` and `copy`.
                                        type: string
                                      op:
                                        description: "`add`, `remove`, `replace`, `move`, `copy` or `test`. Defaults to `replace`."
                                        type: string
                                      path:
                                        description: A JSON Pointer.
                                        type: string
                                      value:
                                        description: The value, which may be a `${ }` template.
                                        x-kubernetes-preserve-unknown-fields: true
                                    type: object
                                  type: array
                                target:
                                  description: >-
                                    The objects. A criterion that is absent matches any, and at least one object
                                    must match.
                                  properties:
                                    apiVersion:
                                      description: The object's API version.
                                      type: string
                                    kind:
                                      description: The object's kind.
                                      type: string
                                    name:
                                      description: The object's name.
                                      type: string
                                    namespace:
                                      description: The object's namespace, if it has one.
                                      type: string
                                  type: object
                              type: object
                            type: array
                          readBack:
                            description: Objects on the member to mirror into the status of the deployment.
                            items:
                              description: An object on the member to mirror into the deployment's status.
                              properties:
                                apiVersion:
                                  description: The object's API version.
                                  type: string
                                jsonPointers:
                                  description: JSON Pointers to the parts that are mirrored. Defaults to the whole object.
                                  items:
                                    type: string
                                  type: array
                                kind:
                                  description: The object's kind.
                                  type: string
                                name:
                                  description: The object's name.
                                  type: string
                                namespace:
                                  description: The object's namespace, if it has one.
                                  type: string
                              type: object
                            type: array
                          schedule:
                            description: "A cron line: five fields are crontab, six or seven are Quartz. A window for deploying opens at each tick."
                            type: string
                          scheduleTimeZone:
                            description: >-
                              The time zone of `schedule`, such as `Europe/Berlin`. It may be a template.
                              Defaults to UTC.
                            type: string
                          scheduleWindow:
                            description: How long each window of `schedule` stays open. Defaults to `1h`.
                            type: string
                          serviceAccount:
                            description: The service account on the member to deploy as.
                            type: string
                          yaml:
                            description: Options for raw YAML.
                            properties:
                              overlays:
                                description: >-
                                  Folders under `overlays/` that replace or patch the bundle's files, in this
                                  order.
                                items:
                                  type: string
                                type: array
                            type: object
                        type: object
                      templates:
                        description: See the deployment's `spec.templates`.
                        type: string
                    type: object
                  revision:
                    description: Its entry in the Bundle's history.
                    type: string
                type: object
              commit:
                description: >-
                  The commit that brought `deploymentID`. The commit label has that of
                  `stagedDeploymentID`.
                type: string
              confirmationRequest:
                description: When a soak ended. The agent answers in `status.confirmation`.
                type: string
              dependsOn:
                description: Bundles that must be deployed to the cluster first.
                items:
                  description: Bundles that must be deployed first.
                  properties:
                    acceptedStates:
                      description: The states in which they count as deployed. Defaults to Ready alone.
                      items:
                        description: The state of one deployment, ordered from best to worst.
                        enum:
                        - Ready
                        - NotReady
                        - Pending
                        - OutOfSync
                        - Modified
                        - WaitApplied
                        - ErrApplied
                        type: string
                      type: array
                    name:
                      description: A Bundle's name.
                      type: string
                    selector:
                      description: Selects Bundles by their labels.
                      nullable: true
                      properties:
                        matchExpressions:
                          description: >-
                            matchExpressions is a list of label selector requirements. The requirements are
                            ANDed.
                          items:
                            description: >-
                              A label selector requirement is a selector that contains values, a key, and an
                              operator that relates the key and values.
                            properties:
                              key:
                                description: key is the label key that the selector applies to.
                                type: string
                              operator:
                                description: >-
                                  operator represents a key's relationship to a set of values. Valid operators
                                  are In, NotIn, Exists and DoesNotExist.
                                type: string
                              values:
                                description: >-
                                  values is an array of string values. If the operator is In or NotIn, the values
                                  array must be non-empty. If the operator is Exists or DoesNotExist, the values
                                  array must be empty. This array is replaced during a strategic merge patch.
                                items:
                                  type: string
                                type: array
                            required:
                            - key
                            - operator
                            type: object
                          type: array
                        matchLabels:
                          additionalProperties:
                            type: string
                          description: >-
                            matchLabels is a map of {key,value} pairs. A single {key,value} in the
                            matchLabels map is equivalent to an element of matchExpressions, whose key field is
                            "key", the operator is "In", and the values array contains only "value". The
                            requirements are ANDed.
                          type: object
                      type: object
                      x-kubernetes-map-type: atomic
                  type: object
                type: array
              deploymentID:
                description: |-
                  The revision to apply: the name of a Content, a hash of the options and, if there are any, a hash of
                  the values, joined by colons.
                type: string
              earlierHealthRules:
                description: "Set while the gates are loosened: the `healthCheckExprs` from before. An object must be healthy by these too."
                items:
                  description: >-
                    Judges the objects of one kind, in CEL. The variables are an object's top-level
                    fields, such as `status`.
                  properties:
                    apiVersion:
                      description: The objects' API version. Only its group is compared.
                      type: string
                    current:
                      description: True once it is healthy. It is required.
                      type: string
                    failed:
                      description: True if it has failed for good. It is evaluated second.
                      type: string
                    inProgress:
                      description: True while an object is on its way. It is evaluated first.
                      type: string
                    kind:
                      description: >-
                        The objects' kind. With none, the rule is for each kind of the group that has
                        no rule of its own.
                      type: string
                  type: object
                nullable: true
                type: array
              heirs:
                description: |-
                  The pending receivers: up to three bundles or folders that may take over objects from this one, and that
                  the hub could not stage on the cluster yet. The agent deletes nothing while there are any.
                items:
                  type: string
                type: array
              heldAt:
                description: >-
                  Since when a removal has waited, or a spec that the agent refuses has waited
                  for `tidegate approve`.
                type: string
              joinedDuring:
                description: >-
                  The revision that was current when the cluster joined. The gates of that
                  revision do not wait for it.
                type: string
              lastReady:
                description: What a rollback returns to.
                nullable: true
                properties:
                  commit:
                    description: The commit that brought it.
                    type: string
                  deploymentID:
                    description: Its ID.
                    type: string
                  objects:
                    description: How many objects it had.
                    format: int64
                    type: integer
                  options:
                    description: Its options.
                    properties:
                      allowEmpty:
                        description: Let a render with no objects prune everything that is deployed.
                        nullable: true
                        type: boolean
                      allowedTargetNamespaceSelector:
                        description: >-
                          The labels that the bundle's namespace must have on the member. A
                          GitRepoRestriction sets it.
                        nullable: true
                        properties:
                          matchExpressions:
                            description: >-
                              matchExpressions is a list of label selector requirements. The requirements are
                              ANDed.
                            items:
                              description: >-
                                A label selector requirement is a selector that contains values, a key, and an
                                operator that relates the key and values.
                              properties:
                                key:
                                  description: key is the label key that the selector applies to.
                                  type: string
                                operator:
                                  description: >-
                                    operator represents a key's relationship to a set of values. Valid operators
                                    are In, NotIn, Exists and DoesNotExist.
                                  type: string
                                values:
                                  description: >-
                                    values is an array of string values. If the operator is In or NotIn, the values
                                    array must be non-empty. If the operator is Exists or DoesNotExist, the values
                                    array must be empty. This array is replaced during a strategic merge patch.
                                  items:
                                    type: string
                                  type: array
                              required:
                              - key
                              - operator
                              type: object
                            type: array
                          matchLabels:
                            additionalProperties:
                              type: string
                            description: >-
                              matchLabels is a map of {key,value} pairs. A single {key,value} in the
                              matchLabels map is equivalent to an element of matchExpressions, whose key field is
                              "key", the operator is "In", and the values array contains only "value". The
                              requirements are ANDed.
                            type: object
                        type: object
                        x-kubernetes-map-type: atomic
                      allowedTargetNamespaces:
                        description: >-
                          The namespaces outside which a chart may read and write nothing. Only a
                          GitRepoRestriction sets it.
                        items:
                          type: string
                        type: array
                      argoAnnotations:
                        description: "Let Argo CD's annotations count: its waves, its hooks, and the sync options that forbid or force a deletion."
                        nullable: true
                        type: boolean
                      correctDrift:
                        description: Whether and how drift is undone.
                        nullable: true
                        properties:
                          enabled:
                            description: Undo drift.
                            type: boolean
                          force:
                            description: >-
                              Where an immutable field has drifted, delete the object and create it anew,
                              unless it holds data.
                            type: boolean
                          keepFailHistory:
                            description: Has no effect, as a correction makes no Helm revision.
                            type: boolean
                        type: object
                      createNamespace:
                        description: Whether the agent creates the bundle's namespace. Defaults to true.
                        nullable: true
                        type: boolean
                      defaultNamespace:
                        description: The namespace for objects that name none. Defaults to `default`.
                        type: string
                      deleteCRDResources:
                        description: Let pruning and removal delete CRDs, and with them all their objects.
                        nullable: true
                        type: boolean
                      deleteNamespace:
                        description: >-
                          Delete the bundle's namespace with it, if an agent created it and no other
                          bundle uses it.
                        nullable: true
                        type: boolean
                      deleteVolumes:
                        description: >-
                          Let pruning and removal delete bound claims and volumes with no approval, as
                          for a cache or a test cluster.
                        nullable: true
                        type: boolean
                      diff:
                        description: What does not count as drift.
                        properties:
                          comparePatches:
                            description: Changes made to both the wanted and the live object before they are compared.
                            items:
                              description: >-
                                Exempts parts of some objects from drift. A criterion that is absent matches
                                any object.
                              properties:
                                apiVersion:
                                  description: The objects' API version. Only its group is compared.
                                  type: string
                                jsonPointers:
                                  description: JSON Pointers to fields that are not compared.
                                  items:
                                    type: string
                                  type: array
                                kind:
                                  description: The objects' kind.
                                  type: string
                                name:
                                  description: The objects' name, or a regular expression for the whole name.
                                  type: string
                                namespace:
                                  description: The objects' namespace.
                                  type: string
                                operations:
                                  description: JSON Patch operations. One that does not apply is skipped.
                                  items:
                                    description: One operation of a comparePatch.
                                    properties:
                                      op:
                                        description: "`remove`, `replace` or `add`; or `ignore`, which exempts the whole object."
                                        type: string
                                      path:
                                        description: A JSON Pointer.
                                        type: string
                                      value:
                                        description: The value for `replace` and `add`.
                                        x-kubernetes-preserve-unknown-fields: true
                                    type: object
                                  type: array
                              type: object
                            type: array
                        type: object
                      downstreamResources:
                        description: Secrets and ConfigMaps to copy from the Bundle's namespace to the member.
                        items:
                          description: An object to copy from the Bundle's namespace to the member.
                          properties:
                            from:
                              description: >-
                                The name of the original on the hub, if it is another. With a `${ }` template,
                                each cluster gets its own.
                              type: string
                            kind:
                              description: "`Secret` or `ConfigMap`."
                              type: string
                            name:
                              description: The object's name. It may be a `${ }` template.
                              type: string
                            restart:
                              description: When the data changes, restart the bundle's workloads that read the copy.
                              type: boolean
                          type: object
                        type: array
                      forceSyncGeneration:
                        description: >-
                          Change this number to deploy again with nothing else changed. In `fleet.yaml`
                          it counts only in a customization.
                        format: int64
                        type: integer
                      healthCheckExprs:
                        description: >-
                          When the objects of some kinds are healthy, in place of what Tidegate would go
                          by.
                        items:
                          description: >-
                            Judges the objects of one kind, in CEL. The variables are an object's top-level
                            fields, such as `status`.
                          properties:
                            apiVersion:
                              description: The objects' API version. Only its group is compared.
                              type: string
                            current:
                              description: True once it is healthy. It is required.
                              type: string
                            failed:
                              description: True if it has failed for good. It is evaluated second.
                              type: string
                            inProgress:
                              description: True while an object is on its way. It is evaluated first.
                              type: string
                            kind:
                              description: >-
                                The objects' kind. With none, the rule is for each kind of the group that has
                                no rule of its own.
                              type: string
                          type: object
                        type: array
                      helm:
                        description: Options for a Helm chart.
                        properties:
                          atomic:
                            description: Undo a failed install or upgrade.
                            nullable: true
                            type: boolean
                          chart:
                            description: A folder, a URL, or the name of a chart in `repo`.
                            type: string
                          disableDNS:
                            description: Do not let the chart's templates look up host names.
                            nullable: true
                            type: boolean
                          disableDependencyUpdate:
                            description: Do not download the chart's dependencies.
                            nullable: true
                            type: boolean
                          disablePreProcess:
                            description: Do not evaluate `${ }` in the values, and ignore `templateValues`.
                            nullable: true
                            type: boolean
                          force:
                            description: >-
                              Delete and create anew an object whose immutable field changes, unless it holds
                              data. For every style of bundle.
                            nullable: true
                            type: boolean
                          maxHistory:
                            description: How many revisions of the release are kept. Defaults to 2.
                            format: int64
                            type: integer
                          redeployOnValuesChange:
                            description: >-
                              Deploy again when a source in `valuesFrom` changes. That bypasses the rollout,
                              so it is only reported otherwise.
                            nullable: true
                            type: boolean
                          releaseName:
                            description: The name of the release. Defaults to one made from the Bundle's name.
                            type: string
                          repo:
                            description: The URL of a chart repository.
                            type: string
                          skipSchemaValidation:
                            description: Do not check the values against the chart's schema.
                            nullable: true
                            type: boolean
                          takeOwnership:
                            description: >-
                              Adopt objects that exist already and that no bundle owns. For every style of
                              bundle.
                            nullable: true
                            type: boolean
                          templateValues:
                            additionalProperties:
                              type: string
                            description: Top-level values given as templates that yield YAML.
                            type: object
                          timeoutSeconds:
                            description: >-
                              How long Helm waits for the release to be ready, at most 3600. Unset, it waits
                              only for hooks, 300 for each.
                            format: int64
                            type: integer
                          values:
                            description: Values for the chart.
                            nullable: true
                            type: object
                            x-kubernetes-preserve-unknown-fields: true
                          valuesFiles:
                            description: Files whose values are merged over `values`, in this order.
                            items:
                              type: string
                            type: array
                          valuesFrom:
                            description: ConfigMaps and Secrets on the member whose values are merged over all others.
                            items:
                              description: A source of Helm values on the member.
                              properties:
                                configMapKeyRef:
                                  description: A key of a ConfigMap.
                                  nullable: true
                                  properties:
                                    key:
                                      description: The key. Defaults to `values.yaml`.
                                      type: string
                                    name:
                                      description: The object's name.
                                      type: string
                                    namespace:
                                      description: The object's namespace. Defaults to the release's.
                                      type: string
                                  type: object
                                secretKeyRef:
                                  description: A key of a Secret.
                                  nullable: true
                                  properties:
                                    key:
                                      description: The key. Defaults to `values.yaml`.
                                      type: string
                                    name:
                                      description: The object's name.
                                      type: string
                                    namespace:
                                      description: The object's namespace. Defaults to the release's.
                                      type: string
                                  type: object
                              type: object
                            type: array
                          version:
                            description: The chart's version, or a range.
                            type: string
                          waitForJobs:
                            description: Also wait for Jobs to finish, within `timeoutSeconds`.
                            nullable: true
                            type: boolean
                        type: object
                      ignore:
                        description: What does not count for readiness.
                        properties:
                          conditions:
                            description: >-
                              A status condition is left out when it has every key and value of one of these
                              maps.
                            items:
                              additionalProperties:
                                type: string
                              type: object
                            type: array
                        type: object
                      keepResources:
                        description: Leave the objects on the member when the bundle is removed from it.
                        nullable: true
                        type: boolean
                      kustomize:
                        description: Options for a kustomization.
                        properties:
                          dir:
                            description: The folder that holds the kustomization. Defaults to the bundle's own.
                            type: string
                        type: object
                      namespace:
                        description: The namespace for all objects. Cluster-scoped objects are then refused.
                        type: string
                      namespaceAnnotations:
                        additionalProperties:
                          type: string
                        description: Annotations to put on the bundle's namespace.
                        type: object
                      namespaceLabels:
                        additionalProperties:
                          type: string
                        description: Labels to put on the bundle's namespace.
                        type: object
                      patches:
                        description: >-
                          JSON patches on the rendered objects, for every style of bundle. Their values
                          may be templates.
                        items:
                          description: Changes some of the rendered objects.
                          properties:
                            operations:
                              description: JSON Patch operations.
                              items:
                                description: One operation of a patch.
                                properties:
                                  from:
                                    description: The JSON Pointer to the source of `move` and `copy`.
                                    type: string
                                  op:
                                    description: "`add`, `remove`, `replace`, `move`, `copy` or `test`. Defaults to `replace`."
                                    type: string
                                  path:
                                    description: A JSON Pointer.
                                    type: string
                                  value:
                                    description: The value, which may be a `${ }` template.
                                    x-kubernetes-preserve-unknown-fields: true
                                type: object
                              type: array
                            target:
                              description: >-
                                The objects. A criterion that is absent matches any, and at least one object
                                must match.
                              properties:
                                apiVersion:
                                  description: The object's API version.
                                  type: string
                                kind:
                                  description: The object's kind.
                                  type: string
                                name:
                                  description: The object's name.
                                  type: string
                                namespace:
                                  description: The object's namespace, if it has one.
                                  type: string
                              type: object
                          type: object
                        type: array
                      readBack:
                        description: Objects on the member to mirror into the status of the deployment.
                        items:
                          description: An object on the member to mirror into the deployment's status.
                          properties:
                            apiVersion:
                              description: The object's API version.
                              type: string
                            jsonPointers:
                              description: JSON Pointers to the parts that are mirrored. Defaults to the whole object.
                              items:
                                type: string
                              type: array
                            kind:
                              description: The object's kind.
                              type: string
                            name:
                              description: The object's name.
                              type: string
                            namespace:
                              description: The object's namespace, if it has one.
                              type: string
                          type: object
                        type: array
                      schedule:
                        description: "A cron line: five fields are crontab, six or seven are Quartz. A window for deploying opens at each tick."
                        type: string
                      scheduleTimeZone:
                        description: >-
                          The time zone of `schedule`, such as `Europe/Berlin`. It may be a template.
                          Defaults to UTC.
                        type: string
                      scheduleWindow:
                        description: How long each window of `schedule` stays open. Defaults to `1h`.
                        type: string
                      serviceAccount:
                        description: The service account on the member to deploy as.
                        type: string
                      yaml:
                        description: Options for raw YAML.
                        properties:
                          overlays:
                            description: >-
                              Folders under `overlays/` that replace or patch the bundle's files, in this
                              order.
                            items:
                              type: string
                            type: array
                        type: object
                    type: object
                  templates:
                    description: See the deployment's `spec.templates`.
                    type: string
                type: object
              movedIn:
                description: |-
                  The objects of other bundles, as `bundle/Kind/name`, that the newest revision replaces, perhaps under another name
                  or namespace. The agent deletes none of them until it has applied that revision.
                items:
                  type: string
                type: array
              notAfter:
                description: The end of the window. The agent starts no change after it.
                type: string
              options:
                description: The options of the revision to apply.
                properties:
                  allowEmpty:
                    description: Let a render with no objects prune everything that is deployed.
                    nullable: true
                    type: boolean
                  allowedTargetNamespaceSelector:
                    description: >-
                      The labels that the bundle's namespace must have on the member. A
                      GitRepoRestriction sets it.
                    nullable: true
                    properties:
                      matchExpressions:
                        description: >-
                          matchExpressions is a list of label selector requirements. The requirements are
                          ANDed.
                        items:
                          description: >-
                            A label selector requirement is a selector that contains values, a key, and an
                            operator that relates the key and values.
                          properties:
                            key:
                              description: key is the label key that the selector applies to.
                              type: string
                            operator:
                              description: >-
                                operator represents a key's relationship to a set of values. Valid operators
                                are In, NotIn, Exists and DoesNotExist.
                              type: string
                            values:
                              description: >-
                                values is an array of string values. If the operator is In or NotIn, the values
                                array must be non-empty. If the operator is Exists or DoesNotExist, the values
                                array must be empty. This array is replaced during a strategic merge patch.
                              items:
                                type: string
                              type: array
                          required:
                          - key
                          - operator
                          type: object
                        type: array
                      matchLabels:
                        additionalProperties:
                          type: string
                        description: >-
                          matchLabels is a map of {key,value} pairs. A single {key,value} in the
                          matchLabels map is equivalent to an element of matchExpressions, whose key field is
                          "key", the operator is "In", and the values array contains only "value". The
                          requirements are ANDed.
                        type: object
                    type: object
                    x-kubernetes-map-type: atomic
                  allowedTargetNamespaces:
                    description: >-
                      The namespaces outside which a chart may read and write nothing. Only a
                      GitRepoRestriction sets it.
                    items:
                      type: string
                    type: array
                  argoAnnotations:
                    description: "Let Argo CD's annotations count: its waves, its hooks, and the sync options that forbid or force a deletion."
                    nullable: true
                    type: boolean
                  correctDrift:
                    description: Whether and how drift is undone.
                    nullable: true
                    properties:
                      enabled:
                        description: Undo drift.
                        type: boolean
                      force:
                        description: >-
                          Where an immutable field has drifted, delete the object and create it anew,
                          unless it holds data.
                        type: boolean
                      keepFailHistory:
                        description: Has no effect, as a correction makes no Helm revision.
                        type: boolean
                    type: object
                  createNamespace:
                    description: Whether the agent creates the bundle's namespace. Defaults to true.
                    nullable: true
                    type: boolean
                  defaultNamespace:
                    description: The namespace for objects that name none. Defaults to `default`.
                    type: string
                  deleteCRDResources:
                    description: Let pruning and removal delete CRDs, and with them all their objects.
                    nullable: true
                    type: boolean
                  deleteNamespace:
                    description: >-
                      Delete the bundle's namespace with it, if an agent created it and no other
                      bundle uses it.
                    nullable: true
                    type: boolean
                  deleteVolumes:
                    description: >-
                      Let pruning and removal delete bound claims and volumes with no approval, as
                      for a cache or a test cluster.
                    nullable: true
                    type: boolean
                  diff:
                    description: What does not count as drift.
                    properties:
                      comparePatches:
                        description: Changes made to both the wanted and the live object before they are compared.
                        items:
                          description: >-
                            Exempts parts of some objects from drift. A criterion that is absent matches
                            any object.
                          properties:
                            apiVersion:
                              description: The objects' API version. Only its group is compared.
                              type: string
                            jsonPointers:
                              description: JSON Pointers to fields that are not compared.
                              items:
                                type: string
                              type: array
                            kind:
                              description: The objects' kind.
                              type: string
                            name:
                              description: The objects' name, or a regular expression for the whole name.
                              type: string
                            namespace:
                              description: The objects' namespace.
                              type: string
                            operations:
                              description: JSON Patch operations. One that does not apply is skipped.
                              items:
                                description: One operation of a comparePatch.
                                properties:
                                  op:
                                    description: "`remove`, `replace` or `add`; or `ignore`, which exempts the whole object."
                                    type: string
                                  path:
                                    description: A JSON Pointer.
                                    type: string
                                  value:
                                    description: The value for `replace` and `add`.
                                    x-kubernetes-preserve-unknown-fields: true
                                type: object
                              type: array
                          type: object
                        type: array
                    type: object
                  downstreamResources:
                    description: Secrets and ConfigMaps to copy from the Bundle's namespace to the member.
                    items:
                      description: An object to copy from the Bundle's namespace to the member.
                      properties:
                        from:
                          description: >-
                            The name of the original on the hub, if it is another. With a `${ }` template,
                            each cluster gets its own.
                          type: string
                        kind:
                          description: "`Secret` or `ConfigMap`."
                          type: string
                        name:
                          description: The object's name. It may be a `${ }` template.
                          type: string
                        restart:
                          description: When the data changes, restart the bundle's workloads that read the copy.
                          type: boolean
                      type: object
                    type: array
                  forceSyncGeneration:
                    description: >-
                      Change this number to deploy again with nothing else changed. In `fleet.yaml`
                      it counts only in a customization.
                    format: int64
                    type: integer
                  healthCheckExprs:
                    description: >-
                      When the objects of some kinds are healthy, in place of what Tidegate would go
                      by.
                    items:
                      description: >-
                        Judges the objects of one kind, in CEL. The variables are an object's top-level
                        fields, such as `status`.
                      properties:
                        apiVersion:
                          description: The objects' API version. Only its group is compared.
                          type: string
                        current:
                          description: True once it is healthy. It is required.
                          type: string
                        failed:
                          description: True if it has failed for good. It is evaluated second.
                          type: string
                        inProgress:
                          description: True while an object is on its way. It is evaluated first.
                          type: string
                        kind:
                          description: >-
                            The objects' kind. With none, the rule is for each kind of the group that has
                            no rule of its own.
                          type: string
                      type: object
                    type: array
                  helm:
                    description: Options for a Helm chart.
                    properties:
                      atomic:
                        description: Undo a failed install or upgrade.
                        nullable: true
                        type: boolean
                      chart:
                        description: A folder, a URL, or the name of a chart in `repo`.
                        type: string
                      disableDNS:
                        description: Do not let the chart's templates look up host names.
                        nullable: true
                        type: boolean
                      disableDependencyUpdate:
                        description: Do not download the chart's dependencies.
                        nullable: true
                        type: boolean
                      disablePreProcess:
                        description: Do not evaluate `${ }` in the values, and ignore `templateValues`.
                        nullable: true
                        type: boolean
                      force:
                        description: >-
                          Delete and create anew an object whose immutable field changes, unless it holds
                          data. For every style of bundle.
                        nullable: true
                        type: boolean
                      maxHistory:
                        description: How many revisions of the release are kept. Defaults to 2.
                        format: int64
                        type: integer
                      redeployOnValuesChange:
                        description: >-
                          Deploy again when a source in `valuesFrom` changes. That bypasses the rollout,
                          so it is only reported otherwise.
                        nullable: true
                        type: boolean
                      releaseName:
                        description: The name of the release. Defaults to one made from the Bundle's name.
                        type: string
                      repo:
                        description: The URL of a chart repository.
                        type: string
                      skipSchemaValidation:
                        description: Do not check the values against the chart's schema.
                        nullable: true
                        type: boolean
                      takeOwnership:
                        description: >-
                          Adopt objects that exist already and that no bundle owns. For every style of
                          bundle.
                        nullable: true
                        type: boolean
                      templateValues:
                        additionalProperties:
                          type: string
                        description: Top-level values given as templates that yield YAML.
                        type: object
                      timeoutSeconds:
                        description: >-
                          How long Helm waits for the release to be ready, at most 3600. Unset, it waits
                          only for hooks, 300 for each.
                        format: int64
                        type: integer
                      values:
                        description: Values for the chart.
                        nullable: true
                        type: object
                        x-kubernetes-preserve-unknown-fields: true
                      valuesFiles:
                        description: Files whose values are merged over `values`, in this order.
                        items:
                          type: string
                        type: array
                      valuesFrom:
                        description: ConfigMaps and Secrets on the member whose values are merged over all others.
                        items:
                          description: A source of Helm values on the member.
                          properties:
                            configMapKeyRef:
                              description: A key of a ConfigMap.
                              nullable: true
                              properties:
                                key:
                                  description: The key. Defaults to `values.yaml`.
                                  type: string
                                name:
                                  description: The object's name.
                                  type: string
                                namespace:
                                  description: The object's namespace. Defaults to the release's.
                                  type: string
                              type: object
                            secretKeyRef:
                              description: A key of a Secret.
                              nullable: true
                              properties:
                                key:
                                  description: The key. Defaults to `values.yaml`.
                                  type: string
                                name:
                                  description: The object's name.
                                  type: string
                                namespace:
                                  description: The object's namespace. Defaults to the release's.
                                  type: string
                              type: object
                          type: object
                        type: array
                      version:
                        description: The chart's version, or a range.
                        type: string
                      waitForJobs:
                        description: Also wait for Jobs to finish, within `timeoutSeconds`.
                        nullable: true
                        type: boolean
                    type: object
                  ignore:
                    description: What does not count for readiness.
                    properties:
                      conditions:
                        description: >-
                          A status condition is left out when it has every key and value of one of these
                          maps.
                        items:
                          additionalProperties:
                            type: string
                          type: object
                        type: array
                    type: object
                  keepResources:
                    description: Leave the objects on the member when the bundle is removed from it.
                    nullable: true
                    type: boolean
                  kustomize:
                    description: Options for a kustomization.
                    properties:
                      dir:
                        description: The folder that holds the kustomization. Defaults to the bundle's own.
                        type: string
                    type: object
                  namespace:
                    description: The namespace for all objects. Cluster-scoped objects are then refused.
                    type: string
                  namespaceAnnotations:
                    additionalProperties:
                      type: string
                    description: Annotations to put on the bundle's namespace.
                    type: object
                  namespaceLabels:
                    additionalProperties:
                      type: string
                    description: Labels to put on the bundle's namespace.
                    type: object
                  patches:
                    description: >-
                      JSON patches on the rendered objects, for every style of bundle. Their values
                      may be templates.
                    items:
                      description: Changes some of the rendered objects.
                      properties:
                        operations:
                          description: JSON Patch operations.
                          items:
                            description: One operation of a patch.
                            properties:
                              from:
                                description: The JSON Pointer to the source of `move` and `copy`.
                                type: string
                              op:
                                description: "`add`, `remove`, `replace`, `move`, `copy` or `test`. Defaults to `replace`."
                                type: string
                              path:
                                description: A JSON Pointer.
                                type: string
                              value:
                                description: The value, which may be a `${ }` template.
                                x-kubernetes-preserve-unknown-fields: true
                            type: object
                          type: array
                        target:
                          description: >-
                            The objects. A criterion that is absent matches any, and at least one object
                            must match.
                          properties:
                            apiVersion:
                              description: The object's API version.
                              type: string
                            kind:
                              description: The object's kind.
                              type: string
                            name:
                              description: The object's name.
                              type: string
                            namespace:
                              description: The object's namespace, if it has one.
                              type: string
                          type: object
                      type: object
                    type: array
                  readBack:
                    description: Objects on the member to mirror into the status of the deployment.
                    items:
                      description: An object on the member to mirror into the deployment's status.
                      properties:
                        apiVersion:
                          description: The object's API version.
                          type: string
                        jsonPointers:
                          description: JSON Pointers to the parts that are mirrored. Defaults to the whole object.
                          items:
                            type: string
                          type: array
                        kind:
                          description: The object's kind.
                          type: string
                        name:
                          description: The object's name.
                          type: string
                        namespace:
                          description: The object's namespace, if it has one.
                          type: string
                      type: object
                    type: array
                  schedule:
                    description: "A cron line: five fields are crontab, six or seven are Quartz. A window for deploying opens at each tick."
                    type: string
                  scheduleTimeZone:
                    description: >-
                      The time zone of `schedule`, such as `Europe/Berlin`. It may be a template.
                      Defaults to UTC.
                    type: string
                  scheduleWindow:
                    description: How long each window of `schedule` stays open. Defaults to `1h`.
                    type: string
                  serviceAccount:
                    description: The service account on the member to deploy as.
                    type: string
                  yaml:
                    description: Options for raw YAML.
                    properties:
                      overlays:
                        description: >-
                          Folders under `overlays/` that replace or patch the bundle's files, in this
                          order.
                        items:
                          type: string
                        type: array
                    type: object
                type: object
              partition:
                description: "If the bundle has gates: the partition that the cluster was in when its newest change was staged."
                type: string
              paused:
                description: "The Bundle or the Cluster is paused: the agent reports, but changes nothing."
                type: boolean
              promotedAt:
                description: When the agent was first free to apply it.
                type: string
              reapply:
                description: >-
                  When `tidegate sync --bundle` was run. When it changes, the agent applies
                  `deploymentID` again.
                type: string
              refused:
                description: What a rollback keeps from the cluster.
                nullable: true
                properties:
                  attempt:
                    description: >-
                      The Bundle's `status.rollout.attempt` at that time. A later attempt ends the
                      refusal.
                    format: uint32
                    maximum: 4294967295.0
                    minimum: 0.0
                    type: integer
                  deploymentIDs:
                    description: Up to five deployment IDs, newest first.
                    items:
                      type: string
                    type: array
                  removal:
                    description: The bundle's removal.
                    type: boolean
                type: object
              removalStagedAt:
                description: "Set while a removal waits for its turn in a rollout: when the hub learnt of it."
                type: string
              remove:
                description: >-
                  Asks the agent to remove the deployed objects. Deleting a BundleDeployment
                  removes nothing.
                type: boolean
              revisedAt:
                description: >-
                  When the hub read the Bundle's latest change for this cluster. A change from
                  the Cluster does not count.
                type: string
              revision:
                description: The Bundle's revision that promoted `deploymentID`.
                type: string
              rollback:
                description: "`deploymentID` is a return to `lastReady`. The agent then prunes no volume claim and no CRD."
                type: boolean
              scheduledAt:
                description: When the window opens that a change is waiting for.
                type: string
              skipHooks:
                description: The removal runs none of a chart's delete hooks.
                type: boolean
              stagedAt:
                description: |-
                  When the hub read the state of the source that is staged here. While another deployment of that source has a
                  later time, the agent deletes nothing, as an object may be on its way back.
                type: string
              stagedDeploymentID:
                description: The newest revision, which the rollout may still be holding back.
                type: string
              stagedOptions:
                description: The options of the newest revision.
                properties:
                  allowEmpty:
                    description: Let a render with no objects prune everything that is deployed.
                    nullable: true
                    type: boolean
                  allowedTargetNamespaceSelector:
                    description: >-
                      The labels that the bundle's namespace must have on the member. A
                      GitRepoRestriction sets it.
                    nullable: true
                    properties:
                      matchExpressions:
                        description: >-
                          matchExpressions is a list of label selector requirements. The requirements are
                          ANDed.
                        items:
                          description: >-
                            A label selector requirement is a selector that contains values, a key, and an
                            operator that relates the key and values.
                          properties:
                            key:
                              description: key is the label key that the selector applies to.
                              type: string
                            operator:
                              description: >-
                                operator represents a key's relationship to a set of values. Valid operators
                                are In, NotIn, Exists and DoesNotExist.
                              type: string
                            values:
                              description: >-
                                values is an array of string values. If the operator is In or NotIn, the values
                                array must be non-empty. If the operator is Exists or DoesNotExist, the values
                                array must be empty. This array is replaced during a strategic merge patch.
                              items:
                                type: string
                              type: array
                          required:
                          - key
                          - operator
                          type: object
                        type: array
                      matchLabels:
                        additionalProperties:
                          type: string
                        description: >-
                          matchLabels is a map of {key,value} pairs. A single {key,value} in the
                          matchLabels map is equivalent to an element of matchExpressions, whose key field is
                          "key", the operator is "In", and the values array contains only "value". The
                          requirements are ANDed.
                        type: object
                    type: object
                    x-kubernetes-map-type: atomic
                  allowedTargetNamespaces:
                    description: >-
                      The namespaces outside which a chart may read and write nothing. Only a
                      GitRepoRestriction sets it.
                    items:
                      type: string
                    type: array
                  argoAnnotations:
                    description: "Let Argo CD's annotations count: its waves, its hooks, and the sync options that forbid or force a deletion."
                    nullable: true
                    type: boolean
                  correctDrift:
                    description: Whether and how drift is undone.
                    nullable: true
                    properties:
                      enabled:
                        description: Undo drift.
                        type: boolean
                      force:
                        description: >-
                          Where an immutable field has drifted, delete the object and create it anew,
                          unless it holds data.
                        type: boolean
                      keepFailHistory:
                        description: Has no effect, as a correction makes no Helm revision.
                        type: boolean
                    type: object
                  createNamespace:
                    description: Whether the agent creates the bundle's namespace. Defaults to true.
                    nullable: true
                    type: boolean
                  defaultNamespace:
                    description: The namespace for objects that name none. Defaults to `default`.
                    type: string
                  deleteCRDResources:
                    description: Let pruning and removal delete CRDs, and with them all their objects.
                    nullable: true
                    type: boolean
                  deleteNamespace:
                    description: >-
                      Delete the bundle's namespace with it, if an agent created it and no other
                      bundle uses it.
                    nullable: true
                    type: boolean
                  deleteVolumes:
                    description: >-
                      Let pruning and removal delete bound claims and volumes with no approval, as
                      for a cache or a test cluster.
                    nullable: true
                    type: boolean
                  diff:
                    description: What does not count as drift.
                    properties:
                      comparePatches:
                        description: Changes made to both the wanted and the live object before they are compared.
                        items:
                          description: >-
                            Exempts parts of some objects from drift. A criterion that is absent matches
                            any object.
                          properties:
                            apiVersion:
                              description: The objects' API version. Only its group is compared.
                              type: string
                            jsonPointers:
                              description: JSON Pointers to fields that are not compared.
                              items:
                                type: string
                              type: array
                            kind:
                              description: The objects' kind.
                              type: string
                            name:
                              description: The objects' name, or a regular expression for the whole name.
                              type: string
                            namespace:
                              description: The objects' namespace.
                              type: string
                            operations:
                              description: JSON Patch operations. One that does not apply is skipped.
                              items:
                                description: One operation of a comparePatch.
                                properties:
                                  op:
                                    description: "`remove`, `replace` or `add`; or `ignore`, which exempts the whole object."
                                    type: string
                                  path:
                                    description: A JSON Pointer.
                                    type: string
                                  value:
                                    description: The value for `replace` and `add`.
                                    x-kubernetes-preserve-unknown-fields: true
                                type: object
                              type: array
                          type: object
                        type: array
                    type: object
                  downstreamResources:
                    description: Secrets and ConfigMaps to copy from the Bundle's namespace to the member.
                    items:
                      description: An object to copy from the Bundle's namespace to the member.
                      properties:
                        from:
                          description: >-
                            The name of the original on the hub, if it is another. With a `${ }` template,
                            each cluster gets its own.
                          type: string
                        kind:
                          description: "`Secret` or `ConfigMap`."
                          type: string
                        name:
                          description: The object's name. It may be a `${ }` template.
                          type: string
                        restart:
                          description: When the data changes, restart the bundle's workloads that read the copy.
                          type: boolean
                      type: object
                    type: array
                  forceSyncGeneration:
                    description: >-
                      Change this number to deploy again with nothing else changed. In `fleet.yaml`
                      it counts only in a customization.
                    format: int64
                    type: integer
                  healthCheckExprs:
                    description: >-
                      When the objects of some kinds are healthy, in place of what Tidegate would go
                      by.
                    items:
                      description: >-
                        Judges the objects of one kind, in CEL. The variables are an object's top-level
                        fields, such as `status`.
                      properties:
                        apiVersion:
                          description: The objects' API version. Only its group is compared.
                          type: string
                        current:
                          description: True once it is healthy. It is required.
                          type: string
                        failed:
                          description: True if it has failed for good. It is evaluated second.
                          type: string
                        inProgress:
                          description: True while an object is on its way. It is evaluated first.
                          type: string
                        kind:
                          description: >-
                            The objects' kind. With none, the rule is for each kind of the group that has
                            no rule of its own.
                          type: string
                      type: object
                    type: array
                  helm:
                    description: Options for a Helm chart.
                    properties:
                      atomic:
                        description: Undo a failed install or upgrade.
                        nullable: true
                        type: boolean
                      chart:
                        description: A folder, a URL, or the name of a chart in `repo`.
                        type: string
                      disableDNS:
                        description: Do not let the chart's templates look up host names.
                        nullable: true
                        type: boolean
                      disableDependencyUpdate:
                        description: Do not download the chart's dependencies.
                        nullable: true
                        type: boolean
                      disablePreProcess:
                        description: Do not evaluate `${ }` in the values, and ignore `templateValues`.
                        nullable: true
                        type: boolean
                      force:
                        description: >-
                          Delete and create anew an object whose immutable field changes, unless it holds
                          data. For every style of bundle.
                        nullable: true
                        type: boolean
                      maxHistory:
                        description: How many revisions of the release are kept. Defaults to 2.
                        format: int64
                        type: integer
                      redeployOnValuesChange:
                        description: >-
                          Deploy again when a source in `valuesFrom` changes. That bypasses the rollout,
                          so it is only reported otherwise.
                        nullable: true
                        type: boolean
                      releaseName:
                        description: The name of the release. Defaults to one made from the Bundle's name.
                        type: string
                      repo:
                        description: The URL of a chart repository.
                        type: string
                      skipSchemaValidation:
                        description: Do not check the values against the chart's schema.
                        nullable: true
                        type: boolean
                      takeOwnership:
                        description: >-
                          Adopt objects that exist already and that no bundle owns. For every style of
                          bundle.
                        nullable: true
                        type: boolean
                      templateValues:
                        additionalProperties:
                          type: string
                        description: Top-level values given as templates that yield YAML.
                        type: object
                      timeoutSeconds:
                        description: >-
                          How long Helm waits for the release to be ready, at most 3600. Unset, it waits
                          only for hooks, 300 for each.
                        format: int64
                        type: integer
                      values:
                        description: Values for the chart.
                        nullable: true
                        type: object
                        x-kubernetes-preserve-unknown-fields: true
                      valuesFiles:
                        description: Files whose values are merged over `values`, in this order.
                        items:
                          type: string
                        type: array
                      valuesFrom:
                        description: ConfigMaps and Secrets on the member whose values are merged over all others.
                        items:
                          description: A source of Helm values on the member.
                          properties:
                            configMapKeyRef:
                              description: A key of a ConfigMap.
                              nullable: true
                              properties:
                                key:
                                  description: The key. Defaults to `values.yaml`.
                                  type: string
                                name:
                                  description: The object's name.
                                  type: string
                                namespace:
                                  description: The object's namespace. Defaults to the release's.
                                  type: string
                              type: object
                            secretKeyRef:
                              description: A key of a Secret.
                              nullable: true
                              properties:
                                key:
                                  description: The key. Defaults to `values.yaml`.
                                  type: string
                                name:
                                  description: The object's name.
                                  type: string
                                namespace:
                                  description: The object's namespace. Defaults to the release's.
                                  type: string
                              type: object
                          type: object
                        type: array
                      version:
                        description: The chart's version, or a range.
                        type: string
                      waitForJobs:
                        description: Also wait for Jobs to finish, within `timeoutSeconds`.
                        nullable: true
                        type: boolean
                    type: object
                  ignore:
                    description: What does not count for readiness.
                    properties:
                      conditions:
                        description: >-
                          A status condition is left out when it has every key and value of one of these
                          maps.
                        items:
                          additionalProperties:
                            type: string
                          type: object
                        type: array
                    type: object
                  keepResources:
                    description: Leave the objects on the member when the bundle is removed from it.
                    nullable: true
                    type: boolean
                  kustomize:
                    description: Options for a kustomization.
                    properties:
                      dir:
                        description: The folder that holds the kustomization. Defaults to the bundle's own.
                        type: string
                    type: object
                  namespace:
                    description: The namespace for all objects. Cluster-scoped objects are then refused.
                    type: string
                  namespaceAnnotations:
                    additionalProperties:
                      type: string
                    description: Annotations to put on the bundle's namespace.
                    type: object
                  namespaceLabels:
                    additionalProperties:
                      type: string
                    description: Labels to put on the bundle's namespace.
                    type: object
                  patches:
                    description: >-
                      JSON patches on the rendered objects, for every style of bundle. Their values
                      may be templates.
                    items:
                      description: Changes some of the rendered objects.
                      properties:
                        operations:
                          description: JSON Patch operations.
                          items:
                            description: One operation of a patch.
                            properties:
                              from:
                                description: The JSON Pointer to the source of `move` and `copy`.
                                type: string
                              op:
                                description: "`add`, `remove`, `replace`, `move`, `copy` or `test`. Defaults to `replace`."
                                type: string
                              path:
                                description: A JSON Pointer.
                                type: string
                              value:
                                description: The value, which may be a `${ }` template.
                                x-kubernetes-preserve-unknown-fields: true
                            type: object
                          type: array
                        target:
                          description: >-
                            The objects. A criterion that is absent matches any, and at least one object
                            must match.
                          properties:
                            apiVersion:
                              description: The object's API version.
                              type: string
                            kind:
                              description: The object's kind.
                              type: string
                            name:
                              description: The object's name.
                              type: string
                            namespace:
                              description: The object's namespace, if it has one.
                              type: string
                          type: object
                      type: object
                    type: array
                  readBack:
                    description: Objects on the member to mirror into the status of the deployment.
                    items:
                      description: An object on the member to mirror into the deployment's status.
                      properties:
                        apiVersion:
                          description: The object's API version.
                          type: string
                        jsonPointers:
                          description: JSON Pointers to the parts that are mirrored. Defaults to the whole object.
                          items:
                            type: string
                          type: array
                        kind:
                          description: The object's kind.
                          type: string
                        name:
                          description: The object's name.
                          type: string
                        namespace:
                          description: The object's namespace, if it has one.
                          type: string
                      type: object
                    type: array
                  schedule:
                    description: "A cron line: five fields are crontab, six or seven are Quartz. A window for deploying opens at each tick."
                    type: string
                  scheduleTimeZone:
                    description: >-
                      The time zone of `schedule`, such as `Europe/Berlin`. It may be a template.
                      Defaults to UTC.
                    type: string
                  scheduleWindow:
                    description: How long each window of `schedule` stays open. Defaults to `1h`.
                    type: string
                  serviceAccount:
                    description: The service account on the member to deploy as.
                    type: string
                  yaml:
                    description: Options for raw YAML.
                    properties:
                      overlays:
                        description: >-
                          Folders under `overlays/` that replace or patch the bundle's files, in this
                          order.
                        items:
                          type: string
                        type: array
                    type: object
                type: object
              stamp:
                description: >-
                  Dates `deploymentID` and `remove`. The agent refuses a spec that is older than
                  the last one it accepted.
                properties:
                  sequence:
                    description: Counts the specs that have the same time, as after a rollback.
                    format: int64
                    type: integer
                  time:
                    description: When the hub learnt of the change that led to it, in UTC with milliseconds.
                    type: string
                type: object
              templates:
                description: >-
                  Names the Secret with the templates from which the values of `deploymentID`
                  were made, for a cluster that joins.
                type: string
              untried:
                description: >-
                  Its newest change includes one that no cluster of an earlier gate has got, so
                  one cluster must go first.
                type: boolean
            type: object
          status:
            description: What the cluster runs. Its agent writes it.
            nullable: true
            properties:
              adoption:
                description: What taking over from Fleet would do, or has left.
                nullable: true
                properties:
                  changed:
                    description: How many would be changed or created.
                    format: int64
                    type: integer
                  changes:
                    description: Up to ten of those, with `paths` and no values.
                    items:
                      description: An object that has drifted.
                      properties:
                        added:
                          description: >-
                            JSON Pointers to up to ten fields that someone added. The patch does not take
                            those out.
                          items:
                            type: string
                          type: array
                        apiVersion:
                          description: The object's API version.
                          type: string
                        delete:
                          description: The object is present but no longer wanted.
                          type: boolean
                        fields:
                          description: Up to ten fields that differ, with both values. A summary has up to three.
                          items:
                            description: One field that has drifted.
                            properties:
                              desired:
                                description: >-
                                  What git wants, as JSON. Empty if git has nothing there. What may be secret is
                                  masked, and a long value is cut.
                                type: string
                              live:
                                description: What is on the cluster, in the same way.
                                type: string
                              manager:
                                description: The field manager that set it. A deletion leaves no trace of one.
                                type: string
                              path:
                                description: Its JSON Pointer.
                                type: string
                              time:
                                description: When that manager last wrote to the object, if the server has recorded that.
                                type: string
                            type: object
                          type: array
                        kind:
                          description: The object's kind.
                          type: string
                        manager:
                          description: >-
                            The field managers that made the change. Deleting a field or an object leaves
                            no trace of one.
                          type: string
                        missing:
                          description: The object is wanted but absent.
                          type: boolean
                        name:
                          description: The object's name.
                          type: string
                        namespace:
                          description: The object's namespace, if it has one.
                          type: string
                        note:
                          description: What else there is to know, such as why the drift is not corrected.
                          type: string
                        patch:
                          description: >-
                            The merge patch that would repair the object. Secret data is masked, and a long
                            patch is cut.
                          type: string
                        paths:
                          description: >-
                            JSON Pointers to what differs, as `comparePatches` would name it. Empty if
                            there are more than ten.
                          items:
                            type: string
                          type: array
                      type: object
                    type: array
                  deploymentID:
                    description: The revision that was compared.
                    type: string
                  obstacle:
                    description: Why the revision cannot be deployed.
                    type: string
                  release:
                    description: >-
                      Fleet's release, as `namespace/name:revision`. Empty if Fleet has not deployed
                      the bundle here.
                    type: string
                  unchanged:
                    description: How many objects would stay as they are.
                    format: int64
                    type: integer
                  unclaimed:
                    description: >-
                      Up to 20 objects of Fleet's release that the revision lacks. They are left
                      alone.
                    items:
                      description: Names an object on a member.
                      properties:
                        apiVersion:
                          description: The object's API version.
                          type: string
                        kind:
                          description: The object's kind.
                          type: string
                        name:
                          description: The object's name.
                          type: string
                        namespace:
                          description: The object's namespace, if it has one.
                          type: string
                      type: object
                    type: array
                  upgrades:
                    description: Helm would upgrade the release, and run the chart's upgrade hooks.
                    type: boolean
                  waiting:
                    description: >-
                      Fleet's agent still runs. The rollout skips the cluster, as it does one that is
                      offline.
                    type: boolean
                type: object
              appliedCommit:
                description: The commit that brought it.
                type: string
              appliedDeploymentID:
                description: The revision that was last applied in full.
                type: string
              appliedObjects:
                description: >-
                  Up to 200 of the applied objects, with their generations.
                  `resourceCounts.desiredReady` counts them all.
                items:
                  description: An object that the agent applied.
                  properties:
                    apiVersion:
                      description: The object's API version.
                      type: string
                    generation:
                      description: Its generation after the agent's latest write. Absent for a kind that has none.
                      format: int64
                      type: integer
                    kind:
                      description: The object's kind.
                      type: string
                    name:
                      description: The object's name.
                      type: string
                    namespace:
                      description: The object's namespace, if it has one.
                      type: string
                  type: object
                type: array
              checks:
                description: The results of `spec.checks`.
                items:
                  description: The latest result of one check for one cluster.
                  properties:
                    cluster:
                      description: The cluster, as `namespace/name`. An agent leaves it out.
                      type: string
                    failures:
                      description: How many measurements have failed.
                      format: uint32
                      maximum: 4294967295.0
                      minimum: 0.0
                      type: integer
                    message:
                      description: The value that was measured, or why there is none.
                      type: string
                    name:
                      description: The check's name.
                      type: string
                    outcome:
                      default: Pending
                      description: What the measurement showed.
                      enum:
                      - Failed
                      - Error
                      - NoData
                      - Pending
                      - Passed
                      type: string
                    query:
                      description: The query or the path, as it was sent.
                      type: string
                    run:
                      description: The `run` of its request.
                      type: string
                    soakEndedAt:
                      description: The `soakEndedAt` of its request at that time.
                      type: string
                    time:
                      description: When it was measured. Later measurements with the same outcome are not recorded.
                      type: string
                  type: object
                type: array
              conditions:
                description: "`Ready`, `Deployed`, `Monitored`, `Scheduled` and, while volumes are kept, `Warning`."
                items:
                  description: One aspect of an object's state.
                  properties:
                    causes:
                      description: "For `Stalled`, `Warning` and `Expedited`: one word for each thing that the message reports, up to 20."
                      items:
                        type: string
                      type: array
                    lastTransitionTime:
                      description: When the status last changed.
                      type: string
                    lastUpdateTime:
                      description: When the status, reason or message last changed.
                      type: string
                    message:
                      description: The cause, for a person.
                      type: string
                    reason:
                      description: The cause, as one word.
                      type: string
                    status:
                      description: "`True`, `False` or `Unknown`."
                      type: string
                    type:
                      description: Which aspect.
                      type: string
                  type: object
                type: array
              confirmation:
                description: The answer to `spec.confirmationRequest`.
                nullable: true
                properties:
                  readyMilliseconds:
                    description: >-
                      For how long the agent had seen the revision applied and healthy, with no break
                      and no restart of its own.
                    format: int64
                    type: integer
                  request:
                    description: The request that it answers.
                    type: string
                type: object
              display:
                description: Short texts for tables.
                properties:
                  deployed:
                    description: "`True`, or the error that stopped the revision from being applied."
                    type: string
                  monitored:
                    description: "`True`, or the error that stopped an object from being checked."
                    type: string
                  state:
                    description: The state at the agent's last report.
                    type: string
                type: object
              finalFailure:
                description: >-
                  Set if an object has failed for good under this revision, so that no deadline
                  need be waited out.
                nullable: true
                properties:
                  attempt:
                    description: The `spec.attempt`.
                    format: uint32
                    maximum: 4294967295.0
                    minimum: 0.0
                    type: integer
                  deploymentID:
                    description: The revision.
                    type: string
                type: object
              guessedHealthy:
                description: >-
                  Up to ten objects that count as healthy only by a guess. `healthCheckExprs` can
                  say when they are.
                items:
                  description: Names an object on a member.
                  properties:
                    apiVersion:
                      description: The object's API version.
                      type: string
                    kind:
                      description: The object's kind.
                      type: string
                    name:
                      description: The object's name.
                      type: string
                    namespace:
                      description: The object's namespace, if it has one.
                      type: string
                  type: object
                type: array
              hasFailedJob:
                description: A Job or a hook has failed, which `tidegate retry` would run again.
                type: boolean
              incompleteState:
                description: One of those two lists was cut.
                type: boolean
              keptVolumes:
                description: >-
                  Up to 50 objects that have left the bundle, and that stay until `tidegate
                  approve --volumes`.
                items:
                  description: |-
                    An object that is no longer wanted, and that stays because deleting it would lose data: a bound claim, a volume, or
                    a Namespace or an owner that would take a bound claim with it.
                  properties:
                    apiVersion:
                      description: The object's API version.
                      type: string
                    kind:
                      description: The object's kind.
                      type: string
                    name:
                      description: The object's name.
                      type: string
                    namespace:
                      description: The object's namespace, if it has one.
                      type: string
                    orphan:
                      description: In a Cluster's status, the orphan that it belongs to.
                      type: string
                    uid:
                      description: Its UID, which an approval names.
                      type: string
                  type: object
                type: array
              laterStamp:
                description: >-
                  The stamp of the last spec that the agent accepted, if it refuses the current
                  one as older.
                nullable: true
                properties:
                  sequence:
                    description: Counts the specs that have the same time, as after a rollback.
                    format: int64
                    type: integer
                  time:
                    description: When the hub learnt of the change that led to it, in UTC with milliseconds.
                    type: string
                type: object
              leavingObjects:
                description: >-
                  Up to 200 objects that the applied revision lacks, and that stay because
                  another bundle may take them over.
                items:
                  description: Names an object on a member.
                  properties:
                    apiVersion:
                      description: The object's API version.
                      type: string
                    kind:
                      description: The object's kind.
                      type: string
                    name:
                      description: The object's name.
                      type: string
                    namespace:
                      description: The object's namespace, if it has one.
                      type: string
                  type: object
                type: array
              modifiedStatus:
                description: Up to ten objects that have drifted.
                items:
                  description: An object that has drifted.
                  properties:
                    added:
                      description: >-
                        JSON Pointers to up to ten fields that someone added. The patch does not take
                        those out.
                      items:
                        type: string
                      type: array
                    apiVersion:
                      description: The object's API version.
                      type: string
                    delete:
                      description: The object is present but no longer wanted.
                      type: boolean
                    fields:
                      description: Up to ten fields that differ, with both values. A summary has up to three.
                      items:
                        description: One field that has drifted.
                        properties:
                          desired:
                            description: >-
                              What git wants, as JSON. Empty if git has nothing there. What may be secret is
                              masked, and a long value is cut.
                            type: string
                          live:
                            description: What is on the cluster, in the same way.
                            type: string
                          manager:
                            description: The field manager that set it. A deletion leaves no trace of one.
                            type: string
                          path:
                            description: Its JSON Pointer.
                            type: string
                          time:
                            description: When that manager last wrote to the object, if the server has recorded that.
                            type: string
                        type: object
                      type: array
                    kind:
                      description: The object's kind.
                      type: string
                    manager:
                      description: >-
                        The field managers that made the change. Deleting a field or an object leaves
                        no trace of one.
                      type: string
                    missing:
                      description: The object is wanted but absent.
                      type: boolean
                    name:
                      description: The object's name.
                      type: string
                    namespace:
                      description: The object's namespace, if it has one.
                      type: string
                    note:
                      description: What else there is to know, such as why the drift is not corrected.
                      type: string
                    patch:
                      description: >-
                        The merge patch that would repair the object. Secret data is masked, and a long
                        patch is cut.
                      type: string
                    paths:
                      description: >-
                        JSON Pointers to what differs, as `comparePatches` would name it. Empty if
                        there are more than ten.
                      items:
                        type: string
                      type: array
                  type: object
                type: array
              nonModified:
                description: No object has drifted.
                type: boolean
              nonReadyStatus:
                description: Up to ten objects that are not healthy.
                items:
                  description: An object that is not healthy.
                  properties:
                    apiVersion:
                      description: The object's API version.
                      type: string
                    kind:
                      description: The object's kind.
                      type: string
                    name:
                      description: The object's name.
                      type: string
                    namespace:
                      description: The object's namespace, if it has one.
                      type: string
                    summary:
                      description: What is wrong with it.
                      properties:
                        error:
                          description: The object has failed.
                          type: boolean
                        guess:
                          description: >-
                            No rule and no standard condition says so. It was read from the wording of the
                            object's status.
                          type: boolean
                        message:
                          description: The causes.
                          items:
                            type: string
                          type: array
                        state:
                          description: "`in-progress`, `failed` or `unknown`."
                          type: string
                        transitioning:
                          description: The object is on its way.
                          type: boolean
                      type: object
                    uid:
                      description: The object's UID.
                      type: string
                  type: object
                type: array
              overridden:
                description: |-
                  Names a workload whose pods are not those of the revision: someone has deleted it, scaled it to zero or replaced
                  its pod template. Or a Job that was deleted before it had succeeded. The cluster then passes no gate.
                type: string
              readBack:
                description: One entry for each of `readBack`. An object that has none has not been seen yet.
                items:
                  description: What the agent saw of an object in `readBack`.
                  properties:
                    apiVersion:
                      description: The object's API version.
                      type: string
                    kind:
                      description: The object's kind.
                      type: string
                    message:
                      description: Why it is not known, or why `object` is left out.
                      type: string
                    name:
                      description: The object's name.
                      type: string
                    namespace:
                      description: The object's namespace, if it has one.
                      type: string
                    object:
                      description: The parts that were asked for.
                      nullable: true
                      type: object
                      x-kubernetes-preserve-unknown-fields: true
                    state:
                      default: Unknown
                      description: Whether it exists.
                      enum:
                      - Unknown
                      - Present
                      - Absent
                      type: string
                  type: object
                type: array
              ready:
                description: Every object is healthy.
                type: boolean
              readyDeploymentID:
                description: The latest revision that has been applied and healthy.
                type: string
              release:
                description: >-
                  The Helm release, as `namespace/name:revision`. Empty for a bundle that is not
                  a chart.
                type: string
              removedGeneration:
                description: The generation for which `remove` has been carried out.
                format: int64
                nullable: true
                type: integer
              resourceCounts:
                description: The objects, counted by state.
                properties:
                  desiredReady:
                    default: 0
                    description: All objects that are wanted.
                    format: int64
                    type: integer
                  missing:
                    default: 0
                    description: Objects that are wanted but absent.
                    format: int64
                    type: integer
                  modified:
                    default: 0
                    description: Objects that someone changed.
                    format: int64
                    type: integer
                  notReady:
                    default: 0
                    description: Objects that are not healthy.
                    format: int64
                    type: integer
                  orphaned:
                    default: 0
                    description: Objects that are no longer wanted and still present.
                    format: int64
                    type: integer
                  ready:
                    default: 0
                    description: Objects that are healthy and unchanged.
                    format: int64
                    type: integer
                  unknown:
                    default: 0
                    description: Objects that could not be checked.
                    format: int64
                    type: integer
                  waitApplied:
                    default: 0
                    description: Objects of deployments whose revision is not applied.
                    format: int64
                    type: integer
                type: object
              resources:
                description: Up to 200 of the objects of a chart, which only the agent renders.
                items:
                  description: Names an object on a member.
                  properties:
                    apiVersion:
                      description: The object's API version.
                      type: string
                    kind:
                      description: The object's kind.
                      type: string
                    name:
                      description: The object's name.
                      type: string
                    namespace:
                      description: The object's namespace, if it has one.
                      type: string
                  type: object
                type: array
              scheduled:
                description: A revision is waiting for its window.
                type: boolean
              scheduledAt:
                description: When that window opens.
                type: string
              suspended:
                description: >-
                  Where on the member, and why, someone has suspended the deployment; or that
                  Fleet's agent runs there.
                type: string
              syncGeneration:
                description: The `forceSyncGeneration` of the applied revision.
                format: int64
                nullable: true
                type: integer
            type: object
        required:
        - spec
        title: BundleDeployment
        type: object
    served: true
    storage: true
    subresources:
      status: {}
---
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
  annotations:
    helm.sh/resource-policy: keep
  name: bundlenamespacemappings.fleet.cattle.io
spec:
  group: fleet.cattle.io
  names:
    categories:
    - fleet
    kind: BundleNamespaceMapping
    plural: bundlenamespacemappings
    singular: bundlenamespacemapping
  scope: Namespaced
  versions:
  - name: v1alpha1
    schema:
      openAPIV3Schema:
        description: Lets Bundles of this namespace target the Clusters of other namespaces.
        properties:
          bundleSelector:
            description: Selects Bundles in this namespace. Absent selects none, `{}` all.
            nullable: true
            properties:
              matchExpressions:
                description: >-
                  matchExpressions is a list of label selector requirements. The requirements are
                  ANDed.
                items:
                  description: >-
                    A label selector requirement is a selector that contains values, a key, and an
                    operator that relates the key and values.
                  properties:
                    key:
                      description: key is the label key that the selector applies to.
                      type: string
                    operator:
                      description: >-
                        operator represents a key's relationship to a set of values. Valid operators
                        are In, NotIn, Exists and DoesNotExist.
                      type: string
                    values:
                      description: >-
                        values is an array of string values. If the operator is In or NotIn, the values
                        array must be non-empty. If the operator is Exists or DoesNotExist, the values
                        array must be empty. This array is replaced during a strategic merge patch.
                      items:
                        type: string
                      type: array
                  required:
                  - key
                  - operator
                  type: object
                type: array
              matchLabels:
                additionalProperties:
                  type: string
                description: >-
                  matchLabels is a map of {key,value} pairs. A single {key,value} in the
                  matchLabels map is equivalent to an element of matchExpressions, whose key field is
                  "key", the operator is "In", and the values array contains only "value". The
                  requirements are ANDed.
                type: object
            type: object
            x-kubernetes-map-type: atomic
          namespaceSelector:
            description: >-
              Selects the namespaces whose Clusters they may target. Absent selects none,
              `{}` all.
            nullable: true
            properties:
              matchExpressions:
                description: >-
                  matchExpressions is a list of label selector requirements. The requirements are
                  ANDed.
                items:
                  description: >-
                    A label selector requirement is a selector that contains values, a key, and an
                    operator that relates the key and values.
                  properties:
                    key:
                      description: key is the label key that the selector applies to.
                      type: string
                    operator:
                      description: >-
                        operator represents a key's relationship to a set of values. Valid operators
                        are In, NotIn, Exists and DoesNotExist.
                      type: string
                    values:
                      description: >-
                        values is an array of string values. If the operator is In or NotIn, the values
                        array must be non-empty. If the operator is Exists or DoesNotExist, the values
                        array must be empty. This array is replaced during a strategic merge patch.
                      items:
                        type: string
                      type: array
                  required:
                  - key
                  - operator
                  type: object
                type: array
              matchLabels:
                additionalProperties:
                  type: string
                description: >-
                  matchLabels is a map of {key,value} pairs. A single {key,value} in the
                  matchLabels map is equivalent to an element of matchExpressions, whose key field is
                  "key", the operator is "In", and the values array contains only "value". The
                  requirements are ANDed.
                type: object
            type: object
            x-kubernetes-map-type: atomic
        title: BundleNamespaceMapping
        type: object
    served: true
    storage: true
---
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
  annotations:
    helm.sh/resource-policy: keep
  name: contents.fleet.cattle.io
spec:
  group: fleet.cattle.io
  names:
    categories:
    - fleet
    kind: Content
    plural: contents
    singular: content
  scope: Cluster
  versions:
  - name: v1alpha1
    schema:
      openAPIV3Schema:
        description: Rendered objects, shared by all the deployments that apply them.
        properties:
          chunks:
            description: >-
              How many more chunks there are. They are the Contents of this name with `-1`,
              `-2` and so on after it.
            format: int64
            type: integer
          content:
            description: Gzipped JSON, or the first chunk of it.
            format: byte
            type: string
          sha256sum:
            description: The SHA-256 of the JSON, in hex.
            type: string
        title: Content
        type: object
    served: true
    storage: true
---
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
  annotations:
    helm.sh/resource-policy: keep
  name: clusters.fleet.cattle.io
spec:
  group: fleet.cattle.io
  names:
    categories:
    - fleet
    kind: Cluster
    plural: clusters
    singular: cluster
  scope: Namespaced
  versions:
  - additionalPrinterColumns:
    - jsonPath: .status.display.readyBundles
      name: Ready
      type: string
    - jsonPath: .status.display.state
      name: State
      type: string
    - jsonPath: .status.agent.lastSeen
      name: Last-Seen
      type: string
    - jsonPath: .status.conditions[?(@.type=="Ready")].message
      name: Status
      type: string
    - jsonPath: .metadata.creationTimestamp
      name: Age
      type: date
    - jsonPath: .status.agent.version
      name: Agent
      priority: 1
      type: string
    - jsonPath: .status.agent.kubernetesVersion
      name: Kubernetes
      priority: 1
      type: string
    name: v1alpha1
    schema:
      openAPIV3Schema:
        description: A member cluster. Bundles target it by its name and labels.
        properties:
          spec:
            default: {}
            description: The settings of one member.
            properties:
              agentAffinity:
                description: The affinity of the agent's pod.
                nullable: true
                properties:
                  nodeAffinity:
                    description: Describes node affinity scheduling rules for the pod.
                    properties:
                      preferredDuringSchedulingIgnoredDuringExecution:
                        description: >-
                          The scheduler will prefer to schedule pods to nodes that satisfy the affinity
                          expressions specified by this field, but it may choose a node that violates one or
                          more of the expressions. The node that is most preferred is the one with the
                          greatest sum of weights, i.e. for each node that meets all of the scheduling
                          requirements (resource request, requiredDuringScheduling affinity expressions, etc.),
                          compute a sum by iterating through the elements of this field and adding "weight"
                          to the sum if the node matches the corresponding matchExpressions; the node(s)
                          with the highest sum are the most preferred.
                        items:
                          description: >-
                            An empty preferred scheduling term matches all objects with implicit weight 0
                            (i.e. it's a no-op). A null preferred scheduling term matches no objects (i.e. is
                            also a no-op).
                          properties:
                            preference:
                              description: A node selector term, associated with the corresponding weight.
                              properties:
                                matchExpressions:
                                  description: A list of node selector requirements by node's labels.
                                  items:
                                    description: >-
                                      A node selector requirement is a selector that contains values, a key, and an
                                      operator that relates the key and values.
                                    properties:
                                      key:
                                        description: The label key that the selector applies to.
                                        type: string
                                      operator:
                                        description: >-
                                          Represents a key's relationship to a set of values. Valid operators are In,
                                          NotIn, Exists, DoesNotExist. Gt, and Lt.
                                        type: string
                                      values:
                                        description: >-
                                          An array of string values. If the operator is In or NotIn, the values array
                                          must be non-empty. If the operator is Exists or DoesNotExist, the values array must
                                          be empty. If the operator is Gt or Lt, the values array must have a single
                                          element, which will be interpreted as an integer. This array is replaced during a
                                          strategic merge patch.
                                        items:
                                          type: string
                                        type: array
                                    required:
                                    - key
                                    - operator
                                    type: object
                                  type: array
                                matchFields:
                                  description: A list of node selector requirements by node's fields.
                                  items:
                                    description: >-
                                      A node selector requirement is a selector that contains values, a key, and an
                                      operator that relates the key and values.
                                    properties:
                                      key:
                                        description: The label key that the selector applies to.
                                        type: string
                                      operator:
                                        description: >-
                                          Represents a key's relationship to a set of values. Valid operators are In,
                                          NotIn, Exists, DoesNotExist. Gt, and Lt.
                                        type: string
                                      values:
                                        description: >-
                                          An array of string values. If the operator is In or NotIn, the values array
                                          must be non-empty. If the operator is Exists or DoesNotExist, the values array must
                                          be empty. If the operator is Gt or Lt, the values array must have a single
                                          element, which will be interpreted as an integer. This array is replaced during a
                                          strategic merge patch.
                                        items:
                                          type: string
                                        type: array
                                    required:
                                    - key
                                    - operator
                                    type: object
                                  type: array
                              type: object
                            weight:
                              description: >-
                                Weight associated with matching the corresponding nodeSelectorTerm, in the
                                range 1-100.
                              format: int32
                              type: integer
                          required:
                          - preference
                          - weight
                          type: object
                        type: array
                      requiredDuringSchedulingIgnoredDuringExecution:
                        description: >-
                          If the affinity requirements specified by this field are not met at scheduling
                          time, the pod will not be scheduled onto the node. If the affinity requirements
                          specified by this field cease to be met at some point during pod execution (e.g.
                          due to an update), the system may or may not try to eventually evict the pod from
                          its node.
                        properties:
                          nodeSelectorTerms:
                            description: Required. A list of node selector terms. The terms are ORed.
                            items:
                              description: >-
                                A null or empty node selector term matches no objects. The requirements of them
                                are ANDed. The TopologySelectorTerm type implements a subset of the
                                NodeSelectorTerm.
                              properties:
                                matchExpressions:
                                  description: A list of node selector requirements by node's labels.
                                  items:
                                    description: >-
                                      A node selector requirement is a selector that contains values, a key, and an
                                      operator that relates the key and values.
                                    properties:
                                      key:
                                        description: The label key that the selector applies to.
                                        type: string
                                      operator:
                                        description: >-
                                          Represents a key's relationship to a set of values. Valid operators are In,
                                          NotIn, Exists, DoesNotExist. Gt, and Lt.
                                        type: string
                                      values:
                                        description: >-
                                          An array of string values. If the operator is In or NotIn, the values array
                                          must be non-empty. If the operator is Exists or DoesNotExist, the values array must
                                          be empty. If the operator is Gt or Lt, the values array must have a single
                                          element, which will be interpreted as an integer. This array is replaced during a
                                          strategic merge patch.
                                        items:
                                          type: string
                                        type: array
                                    required:
                                    - key
                                    - operator
                                    type: object
                                  type: array
                                matchFields:
                                  description: A list of node selector requirements by node's fields.
                                  items:
                                    description: >-
                                      A node selector requirement is a selector that contains values, a key, and an
                                      operator that relates the key and values.
                                    properties:
                                      key:
                                        description: The label key that the selector applies to.
                                        type: string
                                      operator:
                                        description: >-
                                          Represents a key's relationship to a set of values. Valid operators are In,
                                          NotIn, Exists, DoesNotExist. Gt, and Lt.
                                        type: string
                                      values:
                                        description: >-
                                          An array of string values. If the operator is In or NotIn, the values array
                                          must be non-empty. If the operator is Exists or DoesNotExist, the values array must
                                          be empty. If the operator is Gt or Lt, the values array must have a single
                                          element, which will be interpreted as an integer. This array is replaced during a
                                          strategic merge patch.
                                        items:
                                          type: string
                                        type: array
                                    required:
                                    - key
                                    - operator
                                    type: object
                                  type: array
                              type: object
                            type: array
                        required:
                        - nodeSelectorTerms
                        type: object
                    type: object
                  podAffinity:
                    description: >-
                      Describes pod affinity scheduling rules (e.g. co-locate this pod in the same
                      node, zone, etc. as some other pod(s)).
                    properties:
                      preferredDuringSchedulingIgnoredDuringExecution:
                        description: >-
                          The scheduler will prefer to schedule pods to nodes that satisfy the affinity
                          expressions specified by this field, but it may choose a node that violates one or
                          more of the expressions. The node that is most preferred is the one with the
                          greatest sum of weights, i.e. for each node that meets all of the scheduling
                          requirements (resource request, requiredDuringScheduling affinity expressions, etc.),
                          compute a sum by iterating through the elements of this field and adding "weight"
                          to the sum if the node has pods which matches the corresponding podAffinityTerm;
                          the node(s) with the highest sum are the most preferred.
                        items:
                          description: >-
                            The weights of all of the matched WeightedPodAffinityTerm fields are added
                            per-node to find the most preferred node(s)
                          properties:
                            podAffinityTerm:
                              description: Required. A pod affinity term, associated with the corresponding weight.
                              properties:
                                labelSelector:
                                  description: >-
                                    A label query over a set of resources, in this case pods. If it's null, this
                                    PodAffinityTerm matches with no Pods.
                                  properties:
                                    matchExpressions:
                                      description: >-
                                        matchExpressions is a list of label selector requirements. The requirements are
                                        ANDed.
                                      items:
                                        description: >-
                                          A label selector requirement is a selector that contains values, a key, and an
                                          operator that relates the key and values.
                                        properties:
                                          key:
                                            description: key is the label key that the selector applies to.
                                            type: string
                                          operator:
                                            description: >-
                                              operator represents a key's relationship to a set of values. Valid operators
                                              are In, NotIn, Exists and DoesNotExist.
                                            type: string
                                          values:
                                            description: >-
                                              values is an array of string values. If the operator is In or NotIn, the values
                                              array must be non-empty. If the operator is Exists or DoesNotExist, the values
                                              array must be empty. This array is replaced during a strategic merge patch.
                                            items:
                                              type: string
                                            type: array
                                        required:
                                        - key
                                        - operator
                                        type: object
                                      type: array
                                    matchLabels:
                                      additionalProperties:
                                        type: string
                                      description: >-
                                        matchLabels is a map of {key,value} pairs. A single {key,value} in the
                                        matchLabels map is equivalent to an element of matchExpressions, whose key field is
                                        "key", the operator is "In", and the values array contains only "value". The
                                        requirements are ANDed.
                                      type: object
                                  type: object
                                matchLabelKeys:
                                  description: >-
                                    MatchLabelKeys is a set of pod label keys to select which pods will be taken
                                    into consideration. The keys are used to lookup values from the incoming pod
                                    labels, those key-value labels are merged with `labelSelector` as `key in (value)` to
                                    select the group of existing pods which pods will be taken into consideration for
                                    the incoming pod's pod (anti) affinity. Keys that don't exist in the incoming pod
                                    labels will be ignored. The default value is empty. The same key is forbidden to
                                    exist in both matchLabelKeys and labelSelector. Also, matchLabelKeys cannot be
                                    set when labelSelector isn't set.
                                  items:
                                    type: string
                                  type: array
                                mismatchLabelKeys:
                                  description: >-
                                    MismatchLabelKeys is a set of pod label keys to select which pods will be taken
                                    into consideration. The keys are used to lookup values from the incoming pod
                                    labels, those key-value labels are merged with `labelSelector` as `key notin
                                    (value)` to select the group of existing pods which pods will be taken into
                                    consideration for the incoming pod's pod (anti) affinity. Keys that don't exist in the
                                    incoming pod labels will be ignored. The default value is empty. The same key is
                                    forbidden to exist in both mismatchLabelKeys and labelSelector. Also, mismatchLabelKeys
                                    cannot be set when labelSelector isn't set.
                                  items:
                                    type: string
                                  type: array
                                namespaceSelector:
                                  description: >-
                                    A label query over the set of namespaces that the term applies to. The term is
                                    applied to the union of the namespaces selected by this field and the ones listed
                                    in the namespaces field. null selector and null or empty namespaces list means
                                    "this pod's namespace". An empty selector ({}) matches all namespaces.
                                  properties:
                                    matchExpressions:
                                      description: >-
                                        matchExpressions is a list of label selector requirements. The requirements are
                                        ANDed.
                                      items:
                                        description: >-
                                          A label selector requirement is a selector that contains values, a key, and an
                                          operator that relates the key and values.
                                        properties:
                                          key:
                                            description: key is the label key that the selector applies to.
                                            type: string
                                          operator:
                                            description: >-
                                              operator represents a key's relationship to a set of values. Valid operators
                                              are In, NotIn, Exists and DoesNotExist.
                                            type: string
                                          values:
                                            description: >-
                                              values is an array of string values. If the operator is In or NotIn, the values
                                              array must be non-empty. If the operator is Exists or DoesNotExist, the values
                                              array must be empty. This array is replaced during a strategic merge patch.
                                            items:
                                              type: string
                                            type: array
                                        required:
                                        - key
                                        - operator
                                        type: object
                                      type: array
                                    matchLabels:
                                      additionalProperties:
                                        type: string
                                      description: >-
                                        matchLabels is a map of {key,value} pairs. A single {key,value} in the
                                        matchLabels map is equivalent to an element of matchExpressions, whose key field is
                                        "key", the operator is "In", and the values array contains only "value". The
                                        requirements are ANDed.
                                      type: object
                                  type: object
                                namespaces:
                                  description: >-
                                    namespaces specifies a static list of namespace names that the term applies to.
                                    The term is applied to the union of the namespaces listed in this field and the
                                    ones selected by namespaceSelector. null or empty namespaces list and null
                                    namespaceSelector means "this pod's namespace".
                                  items:
                                    type: string
                                  type: array
                                topologyKey:
                                  description: >-
                                    This pod should be co-located (affinity) or not co-located (anti-affinity) with
                                    the pods matching the labelSelector in the specified namespaces, where
                                    co-located is defined as running on a node whose value of the label with key topologyKey
                                    matches that of any node on which any of the selected pods is running. Empty
                                    topologyKey is not allowed.
                                  type: string
                              required:
                              - topologyKey
                              type: object
                            weight:
                              description: >-
                                weight associated with matching the corresponding podAffinityTerm, in the range
                                1-100.
                              format: int32
                              type: integer
                          required:
                          - podAffinityTerm
                          - weight
                          type: object
                        type: array
                      requiredDuringSchedulingIgnoredDuringExecution:
                        description: >-
                          If the affinity requirements specified by this field are not met at scheduling
                          time, the pod will not be scheduled onto the node. If the affinity requirements
                          specified by this field cease to be met at some point during pod execution (e.g.
                          due to a pod label update), the system may or may not try to eventually evict the
                          pod from its node. When there are multiple elements, the lists of nodes
                          corresponding to each podAffinityTerm are intersected, i.e. all terms must be satisfied.
                        items:
                          description: >-
                            Defines a set of pods (namely those matching the labelSelector relative to the
                            given namespace(s)) that this pod should be co-located (affinity) or not
                            co-located (anti-affinity) with, where co-located is defined as running on a node whose
                            value of the label with key <topologyKey> matches that of any node on which a pod
                            of the set of pods is running
                          properties:
                            labelSelector:
                              description: >-
                                A label query over a set of resources, in this case pods. If it's null, this
                                PodAffinityTerm matches with no Pods.
                              properties:
                                matchExpressions:
                                  description: >-
                                    matchExpressions is a list of label selector requirements. The requirements are
                                    ANDed.
                                  items:
                                    description: >-
                                      A label selector requirement is a selector that contains values, a key, and an
                                      operator that relates the key and values.
                                    properties:
                                      key:
                                        description: key is the label key that the selector applies to.
                                        type: string
                                      operator:
                                        description: >-
                                          operator represents a key's relationship to a set of values. Valid operators
                                          are In, NotIn, Exists and DoesNotExist.
                                        type: string
                                      values:
                                        description: >-
                                          values is an array of string values. If the operator is In or NotIn, the values
                                          array must be non-empty. If the operator is Exists or DoesNotExist, the values
                                          array must be empty. This array is replaced during a strategic merge patch.
                                        items:
                                          type: string
                                        type: array
                                    required:
                                    - key
                                    - operator
                                    type: object
                                  type: array
                                matchLabels:
                                  additionalProperties:
                                    type: string
                                  description: >-
                                    matchLabels is a map of {key,value} pairs. A single {key,value} in the
                                    matchLabels map is equivalent to an element of matchExpressions, whose key field is
                                    "key", the operator is "In", and the values array contains only "value". The
                                    requirements are ANDed.
                                  type: object
                              type: object
                            matchLabelKeys:
                              description: >-
                                MatchLabelKeys is a set of pod label keys to select which pods will be taken
                                into consideration. The keys are used to lookup values from the incoming pod
                                labels, those key-value labels are merged with `labelSelector` as `key in (value)` to
                                select the group of existing pods which pods will be taken into consideration for
                                the incoming pod's pod (anti) affinity. Keys that don't exist in the incoming pod
                                labels will be ignored. The default value is empty. The same key is forbidden to
                                exist in both matchLabelKeys and labelSelector. Also, matchLabelKeys cannot be
                                set when labelSelector isn't set.
                              items:
                                type: string
                              type: array
                            mismatchLabelKeys:
                              description: >-
                                MismatchLabelKeys is a set of pod label keys to select which pods will be taken
                                into consideration. The keys are used to lookup values from the incoming pod
                                labels, those key-value labels are merged with `labelSelector` as `key notin
                                (value)` to select the group of existing pods which pods will be taken into
                                consideration for the incoming pod's pod (anti) affinity. Keys that don't exist in the
                                incoming pod labels will be ignored. The default value is empty. The same key is
                                forbidden to exist in both mismatchLabelKeys and labelSelector. Also, mismatchLabelKeys
                                cannot be set when labelSelector isn't set.
                              items:
                                type: string
                              type: array
                            namespaceSelector:
                              description: >-
                                A label query over the set of namespaces that the term applies to. The term is
                                applied to the union of the namespaces selected by this field and the ones listed
                                in the namespaces field. null selector and null or empty namespaces list means
                                "this pod's namespace". An empty selector ({}) matches all namespaces.
                              properties:
                                matchExpressions:
                                  description: >-
                                    matchExpressions is a list of label selector requirements. The requirements are
                                    ANDed.
                                  items:
                                    description: >-
                                      A label selector requirement is a selector that contains values, a key, and an
                                      operator that relates the key and values.
                                    properties:
                                      key:
                                        description: key is the label key that the selector applies to.
                                        type: string
                                      operator:
                                        description: >-
                                          operator represents a key's relationship to a set of values. Valid operators
                                          are In, NotIn, Exists and DoesNotExist.
                                        type: string
                                      values:
                                        description: >-
                                          values is an array of string values. If the operator is In or NotIn, the values
                                          array must be non-empty. If the operator is Exists or DoesNotExist, the values
                                          array must be empty. This array is replaced during a strategic merge patch.
                                        items:
                                          type: string
                                        type: array
                                    required:
                                    - key
                                    - operator
                                    type: object
                                  type: array
                                matchLabels:
                                  additionalProperties:
                                    type: string
                                  description: >-
                                    matchLabels is a map of {key,value} pairs. A single {key,value} in the
                                    matchLabels map is equivalent to an element of matchExpressions, whose key field is
                                    "key", the operator is "In", and the values array contains only "value". The
                                    requirements are ANDed.
                                  type: object
                              type: object
                            namespaces:
                              description: >-
                                namespaces specifies a static list of namespace names that the term applies to.
                                The term is applied to the union of the namespaces listed in this field and the
                                ones selected by namespaceSelector. null or empty namespaces list and null
                                namespaceSelector means "this pod's namespace".
                              items:
                                type: string
                              type: array
                            topologyKey:
                              description: >-
                                This pod should be co-located (affinity) or not co-located (anti-affinity) with
                                the pods matching the labelSelector in the specified namespaces, where
                                co-located is defined as running on a node whose value of the label with key topologyKey
                                matches that of any node on which any of the selected pods is running. Empty
                                topologyKey is not allowed.
                              type: string
                          required:
                          - topologyKey
                          type: object
                        type: array
                    type: object
                  podAntiAffinity:
                    description: >-
                      Describes pod anti-affinity scheduling rules (e.g. avoid putting this pod in
                      the same node, zone, etc. as some other pod(s)).
                    properties:
                      preferredDuringSchedulingIgnoredDuringExecution:
                        description: >-
                          The scheduler will prefer to schedule pods to nodes that satisfy the
                          anti-affinity expressions specified by this field, but it may choose a node that violates
                          one or more of the expressions. The node that is most preferred is the one with
                          the greatest sum of weights, i.e. for each node that meets all of the scheduling
                          requirements (resource request, requiredDuringScheduling anti-affinity expressions,
                          etc.), compute a sum by iterating through the elements of this field and adding
                          "weight" to the sum if the node has pods which matches the corresponding
                          podAffinityTerm; the node(s) with the highest sum are the most preferred.
                        items:
                          description: >-
                            The weights of all of the matched WeightedPodAffinityTerm fields are added
                            per-node to find the most preferred node(s)
                          properties:
                            podAffinityTerm:
                              description: Required. A pod affinity term, associated with the corresponding weight.
                              properties:
                                labelSelector:
                                  description: >-
                                    A label query over a set of resources, in this case pods. If it's null, this
                                    PodAffinityTerm matches with no Pods.
                                  properties:
                                    matchExpressions:
                                      description: >-
                                        matchExpressions is a list of label selector requirements. The requirements are
                                        ANDed.
                                      items:
                                        description: >-
                                          A label selector requirement is a selector that contains values, a key, and an
                                          operator that relates the key and values.
                                        properties:
                                          key:
                                            description: key is the label key that the selector applies to.
                                            type: string
                                          operator:
                                            description: >-
                                              operator represents a key's relationship to a set of values. Valid operators
                                              are In, NotIn, Exists and DoesNotExist.
                                            type: string
                                          values:
                                            description: >-
                                              values is an array of string values. If the operator is In or NotIn, the values
                                              array must be non-empty. If the operator is Exists or DoesNotExist, the values
                                              array must be empty. This array is replaced during a strategic merge patch.
                                            items:
                                              type: string
                                            type: array
                                        required:
                                        - key
                                        - operator
                                        type: object
                                      type: array
                                    matchLabels:
                                      additionalProperties:
                                        type: string
                                      description: >-
                                        matchLabels is a map of {key,value} pairs. A single {key,value} in the
                                        matchLabels map is equivalent to an element of matchExpressions, whose key field is
                                        "key", the operator is "In", and the values array contains only "value". The
                                        requirements are ANDed.
                                      type: object
                                  type: object
                                matchLabelKeys:
                                  description: >-
                                    MatchLabelKeys is a set of pod label keys to select which pods will be taken
                                    into consideration. The keys are used to lookup values from the incoming pod
                                    labels, those key-value labels are merged with `labelSelector` as `key in (value)` to
                                    select the group of existing pods which pods will be taken into consideration for
                                    the incoming pod's pod (anti) affinity. Keys that don't exist in the incoming pod
                                    labels will be ignored. The default value is empty. The same key is forbidden to
                                    exist in both matchLabelKeys and labelSelector. Also, matchLabelKeys cannot be
                                    set when labelSelector isn't set.
                                  items:
                                    type: string
                                  type: array
                                mismatchLabelKeys:
                                  description: >-
                                    MismatchLabelKeys is a set of pod label keys to select which pods will be taken
                                    into consideration. The keys are used to lookup values from the incoming pod
                                    labels, those key-value labels are merged with `labelSelector` as `key notin
                                    (value)` to select the group of existing pods which pods will be taken into
                                    consideration for the incoming pod's pod (anti) affinity. Keys that don't exist in the
                                    incoming pod labels will be ignored. The default value is empty. The same key is
                                    forbidden to exist in both mismatchLabelKeys and labelSelector. Also, mismatchLabelKeys
                                    cannot be set when labelSelector isn't set.
                                  items:
                                    type: string
                                  type: array
                                namespaceSelector:
                                  description: >-
                                    A label query over the set of namespaces that the term applies to. The term is
                                    applied to the union of the namespaces selected by this field and the ones listed
                                    in the namespaces field. null selector and null or empty namespaces list means
                                    "this pod's namespace". An empty selector ({}) matches all namespaces.
                                  properties:
                                    matchExpressions:
                                      description: >-
                                        matchExpressions is a list of label selector requirements. The requirements are
                                        ANDed.
                                      items:
                                        description: >-
                                          A label selector requirement is a selector that contains values, a key, and an
                                          operator that relates the key and values.
                                        properties:
                                          key:
                                            description: key is the label key that the selector applies to.
                                            type: string
                                          operator:
                                            description: >-
                                              operator represents a key's relationship to a set of values. Valid operators
                                              are In, NotIn, Exists and DoesNotExist.
                                            type: string
                                          values:
                                            description: >-
                                              values is an array of string values. If the operator is In or NotIn, the values
                                              array must be non-empty. If the operator is Exists or DoesNotExist, the values
                                              array must be empty. This array is replaced during a strategic merge patch.
                                            items:
                                              type: string
                                            type: array
                                        required:
                                        - key
                                        - operator
                                        type: object
                                      type: array
                                    matchLabels:
                                      additionalProperties:
                                        type: string
                                      description: >-
                                        matchLabels is a map of {key,value} pairs. A single {key,value} in the
                                        matchLabels map is equivalent to an element of matchExpressions, whose key field is
                                        "key", the operator is "In", and the values array contains only "value". The
                                        requirements are ANDed.
                                      type: object
                                  type: object
                                namespaces:
                                  description: >-
                                    namespaces specifies a static list of namespace names that the term applies to.
                                    The term is applied to the union of the namespaces listed in this field and the
                                    ones selected by namespaceSelector. null or empty namespaces list and null
                                    namespaceSelector means "this pod's namespace".
                                  items:
                                    type: string
                                  type: array
                                topologyKey:
                                  description: >-
                                    This pod should be co-located (affinity) or not co-located (anti-affinity) with
                                    the pods matching the labelSelector in the specified namespaces, where
                                    co-located is defined as running on a node whose value of the label with key topologyKey
                                    matches that of any node on which any of the selected pods is running. Empty
                                    topologyKey is not allowed.
                                  type: string
                              required:
                              - topologyKey
                              type: object
                            weight:
                              description: >-
                                weight associated with matching the corresponding podAffinityTerm, in the range
                                1-100.
                              format: int32
                              type: integer
                          required:
                          - podAffinityTerm
                          - weight
                          type: object
                        type: array
                      requiredDuringSchedulingIgnoredDuringExecution:
                        description: >-
                          If the anti-affinity requirements specified by this field are not met at
                          scheduling time, the pod will not be scheduled onto the node. If the anti-affinity
                          requirements specified by this field cease to be met at some point during pod
                          execution (e.g. due to a pod label update), the system may or may not try to eventually
                          evict the pod from its node. When there are multiple elements, the lists of nodes
                          corresponding to each podAffinityTerm are intersected, i.e. all terms must be
                          satisfied.
                        items:
                          description: >-
                            Defines a set of pods (namely those matching the labelSelector relative to the
                            given namespace(s)) that this pod should be co-located (affinity) or not
                            co-located (anti-affinity) with, where co-located is defined as running on a node whose
                            value of the label with key <topologyKey> matches that of any node on which a pod
                            of the set of pods is running
                          properties:
                            labelSelector:
                              description: >-
                                A label query over a set of resources, in this case pods. If it's null, this
                                PodAffinityTerm matches with no Pods.
                              properties:
                                matchExpressions:
                                  description: >-
                                    matchExpressions is a list of label selector requirements. The requirements are
                                    ANDed.
                                  items:
                                    description: >-
                                      A label selector requirement is a selector that contains values, a key, and an
                                      operator that relates the key and values.
                                    properties:
                                      key:
                                        description: key is the label key that the selector applies to.
                                        type: string
                                      operator:
                                        description: >-
                                          operator represents a key's relationship to a set of values. Valid operators
                                          are In, NotIn, Exists and DoesNotExist.
                                        type: string
                                      values:
                                        description: >-
                                          values is an array of string values. If the operator is In or NotIn, the values
                                          array must be non-empty. If the operator is Exists or DoesNotExist, the values
                                          array must be empty. This array is replaced during a strategic merge patch.
                                        items:
                                          type: string
                                        type: array
                                    required:
                                    - key
                                    - operator
                                    type: object
                                  type: array
                                matchLabels:
                                  additionalProperties:
                                    type: string
                                  description: >-
                                    matchLabels is a map of {key,value} pairs. A single {key,value} in the
                                    matchLabels map is equivalent to an element of matchExpressions, whose key field is
                                    "key", the operator is "In", and the values array contains only "value". The
                                    requirements are ANDed.
                                  type: object
                              type: object
                            matchLabelKeys:
                              description: >-
                                MatchLabelKeys is a set of pod label keys to select which pods will be taken
                                into consideration. The keys are used to lookup values from the incoming pod
                                labels, those key-value labels are merged with `labelSelector` as `key in (value)` to
                                select the group of existing pods which pods will be taken into consideration for
                                the incoming pod's pod (anti) affinity. Keys that don't exist in the incoming pod
                                labels will be ignored. The default value is empty. The same key is forbidden to
                                exist in both matchLabelKeys and labelSelector. Also, matchLabelKeys cannot be
                                set when labelSelector isn't set.
                              items:
                                type: string
                              type: array
                            mismatchLabelKeys:
                              description: >-
                                MismatchLabelKeys is a set of pod label keys to select which pods will be taken
                                into consideration. The keys are used to lookup values from the incoming pod
                                labels, those key-value labels are merged with `labelSelector` as `key notin
                                (value)` to select the group of existing pods which pods will be taken into
                                consideration for the incoming pod's pod (anti) affinity. Keys that don't exist in the
                                incoming pod labels will be ignored. The default value is empty. The same key is
                                forbidden to exist in both mismatchLabelKeys and labelSelector. Also, mismatchLabelKeys
                                cannot be set when labelSelector isn't set.
                              items:
                                type: string
                              type: array
                            namespaceSelector:
                              description: >-
                                A label query over the set of namespaces that the term applies to. The term is
                                applied to the union of the namespaces selected by this field and the ones listed
                                in the namespaces field. null selector and null or empty namespaces list means
                                "this pod's namespace". An empty selector ({}) matches all namespaces.
                              properties:
                                matchExpressions:
                                  description: >-
                                    matchExpressions is a list of label selector requirements. The requirements are
                                    ANDed.
                                  items:
                                    description: >-
                                      A label selector requirement is a selector that contains values, a key, and an
                                      operator that relates the key and values.
                                    properties:
                                      key:
                                        description: key is the label key that the selector applies to.
                                        type: string
                                      operator:
                                        description: >-
                                          operator represents a key's relationship to a set of values. Valid operators
                                          are In, NotIn, Exists and DoesNotExist.
                                        type: string
                                      values:
                                        description: >-
                                          values is an array of string values. If the operator is In or NotIn, the values
                                          array must be non-empty. If the operator is Exists or DoesNotExist, the values
                                          array must be empty. This array is replaced during a strategic merge patch.
                                        items:
                                          type: string
                                        type: array
                                    required:
                                    - key
                                    - operator
                                    type: object
                                  type: array
                                matchLabels:
                                  additionalProperties:
                                    type: string
                                  description: >-
                                    matchLabels is a map of {key,value} pairs. A single {key,value} in the
                                    matchLabels map is equivalent to an element of matchExpressions, whose key field is
                                    "key", the operator is "In", and the values array contains only "value". The
                                    requirements are ANDed.
                                  type: object
                              type: object
                            namespaces:
                              description: >-
                                namespaces specifies a static list of namespace names that the term applies to.
                                The term is applied to the union of the namespaces listed in this field and the
                                ones selected by namespaceSelector. null or empty namespaces list and null
                                namespaceSelector means "this pod's namespace".
                              items:
                                type: string
                              type: array
                            topologyKey:
                              description: >-
                                This pod should be co-located (affinity) or not co-located (anti-affinity) with
                                the pods matching the labelSelector in the specified namespaces, where
                                co-located is defined as running on a node whose value of the label with key topologyKey
                                matches that of any node on which any of the selected pods is running. Empty
                                topologyKey is not allowed.
                              type: string
                          required:
                          - topologyKey
                          type: object
                        type: array
                    type: object
                type: object
              agentEnvVars:
                description: Environment variables for the agent's pod.
                items:
                  description: EnvVar represents an environment variable present in a Container.
                  properties:
                    name:
                      description: Name of the environment variable. Must be a C_IDENTIFIER.
                      type: string
                    value:
                      description: "Variable references $(VAR_NAME) are expanded using the previously defined environment variables in the container and any service environment variables. If a variable cannot be resolved, the reference in the input string will be unchanged. Double $$ are reduced to a single $, which allows for escaping the $(VAR_NAME) syntax: i.e. \"$$(VAR_NAME)\" will produce the string literal \"$(VAR_NAME)\". Escaped references will never be expanded, regardless of whether the variable exists or not. Defaults to \"\"."
                      type: string
                    valueFrom:
                      description: >-
                        Source for the environment variable's value. Cannot be used if value is not
                        empty.
                      properties:
                        configMapKeyRef:
                          description: Selects a key of a ConfigMap.
                          properties:
                            key:
                              description: The key to select.
                              type: string
                            name:
                              description: "Name of the referent. This field is effectively required, but due to backwards compatibility is allowed to be empty. Instances of this type with an empty value here are almost certainly wrong. More info: https://kubernetes.io/docs/concepts/overview/working-with-objects/names/#names"
                              type: string
                            optional:
                              description: Specify whether the ConfigMap or its key must be defined
                              type: boolean
                          required:
                          - key
                          - name
                          type: object
                        fieldRef:
                          description: "Selects a field of the pod: supports metadata.name, metadata.namespace, `metadata.labels['<KEY>']`, `metadata.annotations['<KEY>']`, spec.nodeName, spec.serviceAccountName, status.hostIP, status.podIP, status.podIPs."
                          properties:
                            apiVersion:
                              description: Version of the schema the FieldPath is written in terms of, defaults to "v1".
                              type: string
                            fieldPath:
                              description: Path of the field to select in the specified API version.
                              type: string
                          required:
                          - fieldPath
                          type: object
                        resourceFieldRef:
                          description: "Selects a resource of the container: only resources limits and requests (limits.cpu, limits.memory, limits.ephemeral-storage, requests.cpu, requests.memory and requests.ephemeral-storage) are currently supported."
                          properties:
                            containerName:
                              description: "Container name: required for volumes, optional for env vars"
                              type: string
                            divisor:
                              description: Specifies the output format of the exposed resources, defaults to "1"
                              nullable: true
                              x-kubernetes-int-or-string: true
                            resource:
                              description: "Required: resource to select"
                              type: string
                          required:
                          - resource
                          type: object
                        secretKeyRef:
                          description: Selects a key of a secret in the pod's namespace
                          properties:
                            key:
                              description: The key of the secret to select from.  Must be a valid secret key.
                              type: string
                            name:
                              description: "Name of the referent. This field is effectively required, but due to backwards compatibility is allowed to be empty. Instances of this type with an empty value here are almost certainly wrong. More info: https://kubernetes.io/docs/concepts/overview/working-with-objects/names/#names"
                              type: string
                            optional:
                              description: Specify whether the Secret or its key must be defined
                              type: boolean
                          required:
                          - key
                          - name
                          type: object
                      type: object
                  required:
                  - name
                  type: object
                type: array
              agentNamespace:
                description: The namespace to install the agent in.
                type: string
              agentPullSecrets:
                description: Secrets for pulling the agent's image.
                items:
                  description: >-
                    LocalObjectReference contains enough information to let you locate the
                    referenced object inside the same namespace.
                  properties:
                    name:
                      description: "Name of the referent. This field is effectively required, but due to backwards compatibility is allowed to be empty. Instances of this type with an empty value here are almost certainly wrong. More info: https://kubernetes.io/docs/concepts/overview/working-with-objects/names/#names"
                      type: string
                  required:
                  - name
                  type: object
                type: array
              agentResources:
                description: Requests and limits for the agent's pod.
                nullable: true
                properties:
                  claims:
                    description: |-
                      Claims lists the names of resources, defined in spec.resourceClaims, that are used by this container.

                      This is an alpha field and requires enabling the DynamicResourceAllocation feature gate.

                      This field is immutable. It can only be set for containers.
                    items:
                      description: ResourceClaim references one entry in PodSpec.ResourceClaims.
                      properties:
                        name:
                          description: >-
                            Name must match the name of one entry in pod.spec.resourceClaims of the Pod
                            where this field is used. It makes that resource available inside a container.
                          type: string
                        request:
                          description: >-
                            Request is the name chosen for a request in the referenced claim. If empty,
                            everything from the claim is made available, otherwise only the result of this
                            request.
                          type: string
                      required:
                      - name
                      type: object
                    type: array
                  limits:
                    additionalProperties:
                      description: |-
                        Quantity is a fixed-point representation of a number. It provides convenient marshaling/unmarshaling in JSON and YAML, in addition to String() and AsInt64() accessors.

                        The serialization format is:

                        ``` <quantity>        ::= <signedNumber><suffix>

                        	(Note that <suffix> may be empty, from the "" case in <decimalSI>.)

                        <digit>           ::= 0 | 1 | ... | 9 <digits>          ::= <digit> | <digit><digits> <number>          ::= <digits> | <digits>.<digits> | <digits>. | .<digits> <sign>            ::= "+" | "-" <signedNumber>    ::= <number> | <sign><number> <suffix>          ::= <binarySI> | <decimalExponent> | <decimalSI> <binarySI>        ::= Ki | Mi | Gi | Ti | Pi | Ei

                        	(International System of units; See: http://physics.nist.gov/cuu/Units/binary.html)

                        <decimalSI>       ::= m | "" | k | M | G | T | P | E

                        	(Note that 1024 = 1Ki but 1000 = 1k; I didn't choose the capitalization.)

                        <decimalExponent> ::= "e" <signedNumber> | "E" <signedNumber> ```

                        No matter which of the three exponent forms is used, no quantity may represent a number greater than 2^63-1 in magnitude, nor may it have more than 3 decimal places. Numbers larger or more precise will be capped or rounded up. (E.g.: 0.1m will rounded up to 1m.) This may be extended in the future if we require larger or smaller quantities.

                        When a Quantity is parsed from a string, it will remember the type of suffix it had, and will use the same type again when it is serialized.

                        Before serializing, Quantity will be put in "canonical form". This means that Exponent/suffix will be adjusted up or down (with a corresponding increase or decrease in Mantissa) such that:

                        - No precision is lost - No fractional digits will be emitted - The exponent (or suffix) is as large as possible.

                        The sign will be omitted unless the number is negative.

                        Examples:

                        - 1.5 will be serialized as "1500m" - 1.5Gi will be serialized as "1536Mi"

                        Note that the quantity will NEVER be internally represented by a floating point number. That is the whole point of this exercise.

                        Non-canonical values will still parse as long as they are well formed, but will be re-emitted in their canonical form. (So always use canonical form, or don't diff.)

                        This format is intended to make it difficult to use these numbers without writing some sort of special handling code in the hopes that that will cause implementors to also use a fixed point implementation.
                      x-kubernetes-int-or-string: true
                    description: "Limits describes the maximum amount of compute resources allowed. More info: https://kubernetes.io/docs/concepts/configuration/manage-resources-containers/"
                    type: object
                  requests:
                    additionalProperties:
                      description: |-
                        Quantity is a fixed-point representation of a number. It provides convenient marshaling/unmarshaling in JSON and YAML, in addition to String() and AsInt64() accessors.

                        The serialization format is:

                        ``` <quantity>        ::= <signedNumber><suffix>

                        	(Note that <suffix> may be empty, from the "" case in <decimalSI>.)

                        <digit>           ::= 0 | 1 | ... | 9 <digits>          ::= <digit> | <digit><digits> <number>          ::= <digits> | <digits>.<digits> | <digits>. | .<digits> <sign>            ::= "+" | "-" <signedNumber>    ::= <number> | <sign><number> <suffix>          ::= <binarySI> | <decimalExponent> | <decimalSI> <binarySI>        ::= Ki | Mi | Gi | Ti | Pi | Ei

                        	(International System of units; See: http://physics.nist.gov/cuu/Units/binary.html)

                        <decimalSI>       ::= m | "" | k | M | G | T | P | E

                        	(Note that 1024 = 1Ki but 1000 = 1k; I didn't choose the capitalization.)

                        <decimalExponent> ::= "e" <signedNumber> | "E" <signedNumber> ```

                        No matter which of the three exponent forms is used, no quantity may represent a number greater than 2^63-1 in magnitude, nor may it have more than 3 decimal places. Numbers larger or more precise will be capped or rounded up. (E.g.: 0.1m will rounded up to 1m.) This may be extended in the future if we require larger or smaller quantities.

                        When a Quantity is parsed from a string, it will remember the type of suffix it had, and will use the same type again when it is serialized.

                        Before serializing, Quantity will be put in "canonical form". This means that Exponent/suffix will be adjusted up or down (with a corresponding increase or decrease in Mantissa) such that:

                        - No precision is lost - No fractional digits will be emitted - The exponent (or suffix) is as large as possible.

                        The sign will be omitted unless the number is negative.

                        Examples:

                        - 1.5 will be serialized as "1500m" - 1.5Gi will be serialized as "1536Mi"

                        Note that the quantity will NEVER be internally represented by a floating point number. That is the whole point of this exercise.

                        Non-canonical values will still parse as long as they are well formed, but will be re-emitted in their canonical form. (So always use canonical form, or don't diff.)

                        This format is intended to make it difficult to use these numbers without writing some sort of special handling code in the hopes that that will cause implementors to also use a fixed point implementation.
                      x-kubernetes-int-or-string: true
                    description: "Requests describes the minimum amount of compute resources required. If Requests is omitted for a container, it defaults to Limits if that is explicitly specified, otherwise to an implementation-defined value. Requests cannot exceed Limits. More info: https://kubernetes.io/docs/concepts/configuration/manage-resources-containers/"
                    type: object
                type: object
              agentSchedulingCustomization:
                description: A priority class and a disruption budget for the agent's pod.
                properties:
                  podDisruptionBudget:
                    description: The disruption budget to create.
                    nullable: true
                    properties:
                      maxUnavailable:
                        description: How many pods may go.
                        type: string
                      minAvailable:
                        description: How many pods must stay.
                        type: string
                    type: object
                  priorityClass:
                    description: The priority class to create.
                    nullable: true
                    properties:
                      preemptionPolicy:
                        description: "`PreemptLowerPriority` or `Never`."
                        type: string
                      value:
                        description: The priority.
                        format: int64
                        type: integer
                    type: object
                type: object
              agentTolerations:
                description: Tolerations for the agent's pod.
                items:
                  description: >-
                    The pod this Toleration is attached to tolerates any taint that matches the
                    triple <key,value,effect> using the matching operator <operator>.
                  properties:
                    effect:
                      description: >-
                        Effect indicates the taint effect to match. Empty means match all taint
                        effects. When specified, allowed values are NoSchedule, PreferNoSchedule and NoExecute.
                      type: string
                    key:
                      description: >-
                        Key is the taint key that the toleration applies to. Empty means match all
                        taint keys. If the key is empty, operator must be Exists; this combination means to
                        match all values and all keys.
                      type: string
                    operator:
                      description: >-
                        Operator represents a key's relationship to the value. Valid operators are
                        Exists and Equal. Defaults to Equal. Exists is equivalent to wildcard for value, so
                        that a pod can tolerate all taints of a particular category.
                      type: string
                    tolerationSeconds:
                      description: >-
                        TolerationSeconds represents the period of time the toleration (which must be
                        of effect NoExecute, otherwise this field is ignored) tolerates the taint. By
                        default, it is not set, which means tolerate the taint forever (do not evict). Zero
                        and negative values will be treated as 0 (evict immediately) by the system.
                      format: int64
                      type: integer
                    value:
                      description: >-
                        Value is the taint value the toleration matches to. If the operator is Exists,
                        the value should be empty, otherwise just a regular string.
                      type: string
                  type: object
                type: array
              clientID:
                description: "Has no effect: an identity that an agent claims would let a token take this Cluster over."
                type: string
              hostNetwork:
                description: Run the agent's pod on the host's network.
                nullable: true
                type: boolean
              kubeConfigSecret:
                description: A Secret with a kubeconfig through which the hub installs the agent.
                type: string
              kubeConfigSecretNamespace:
                description: The namespace of that Secret.
                type: string
              paused:
                description: Let this cluster apply or remove nothing.
                type: boolean
              privateRepoURL:
                description: The registry to pull the agent's image from.
                type: string
              redeployAgentGeneration:
                description: Change this number to install the agent again.
                format: int64
                type: integer
              schedule:
                description: A cron line at whose ticks this cluster's windows open. It wins over a bundle's.
                type: string
              scheduleTimeZone:
                description: The time zone of the windows. It wins over a bundle's.
                type: string
              scheduleWindow:
                description: How long each window stays open. It wins over a bundle's.
                type: string
              templateValues:
                description: Values that templates see as `.ClusterValues`.
                nullable: true
                type: object
                x-kubernetes-preserve-unknown-fields: true
            type: object
          status:
            description: What runs on one member.
            nullable: true
            properties:
              activeSchedule:
                description: Those windows allow changes now.
                type: boolean
              agent:
                description: The agent's check-ins.
                properties:
                  ageRecipient:
                    description: >-
                      The public half of the agent's own age key. A file that is encrypted for it
                      alone opens on no other cluster.
                    type: string
                  features:
                    description: The formats that the agent reads, with commas between.
                    type: string
                  kubernetesVersion:
                    description: The member's version of Kubernetes.
                    type: string
                  lastSeen:
                    description: >-
                      When the agent checked in, by the hub's clock. It may trail the latest check-in
                      by five intervals.
                    type: string
                  namespace:
                    description: The namespace on the member in which the agent keeps its state.
                    type: string
                  offline:
                    description: It has missed three check-ins, or has never made one.
                    type: boolean
                  version:
                    description: The agent's version.
                    type: string
                type: object
              agentInstall:
                description: A hash of the settings with which the hub last installed the agent.
                type: string
              conditions:
                description: "`Ready`, `Reconciling`, `Stalled`, `Warning`, `Processed` and `Imported`."
                items:
                  description: One aspect of an object's state.
                  properties:
                    causes:
                      description: "For `Stalled`, `Warning` and `Expedited`: one word for each thing that the message reports, up to 20."
                      items:
                        type: string
                      type: array
                    lastTransitionTime:
                      description: When the status last changed.
                      type: string
                    lastUpdateTime:
                      description: When the status, reason or message last changed.
                      type: string
                    message:
                      description: The cause, for a person.
                      type: string
                    reason:
                      description: The cause, as one word.
                      type: string
                    status:
                      description: "`True`, `False` or `Unknown`."
                      type: string
                    type:
                      description: Which aspect.
                      type: string
                  type: object
                type: array
              desiredReadyGitRepos:
                default: 0
                description: The GitRepos with a deployment here.
                format: int64
                type: integer
              display:
                description: Short texts for tables.
                properties:
                  readyBundles:
                    description: Ready and wanted deployments, as `2/3`.
                    type: string
                  state:
                    description: "`WaitCheckIn`, `Offline`, `Stalled`, or the worst state of any deployment."
                    type: string
                type: object
              keptVolumes:
                description: >-
                  Up to 50 objects of those orphans that only `tidegate cluster remove-orphan
                  --volumes` deletes.
                items:
                  description: |-
                    An object that is no longer wanted, and that stays because deleting it would lose data: a bound claim, a volume, or
                    a Namespace or an owner that would take a bound claim with it.
                  properties:
                    apiVersion:
                      description: The object's API version.
                      type: string
                    kind:
                      description: The object's kind.
                      type: string
                    name:
                      description: The object's name.
                      type: string
                    namespace:
                      description: The object's namespace, if it has one.
                      type: string
                    orphan:
                      description: In a Cluster's status, the orphan that it belongs to.
                      type: string
                    uid:
                      description: Its UID, which an approval names.
                      type: string
                  type: object
                type: array
              namespace:
                description: The namespace on the hub that holds this cluster's deployments.
                type: string
              observedGeneration:
                description: The generation that this status describes.
                format: int64
                type: integer
              orphans:
                description: >-
                  Up to 20 deployments that the member still runs, and that no Bundle on the hub
                  accounts for.
                items:
                  type: string
                type: array
              readyGitRepos:
                default: 0
                description: The GitRepos whose deployments here are all Ready.
                format: int64
                type: integer
              resourceCounts:
                description: Their objects, counted by state.
                properties:
                  desiredReady:
                    default: 0
                    description: All objects that are wanted.
                    format: int64
                    type: integer
                  missing:
                    default: 0
                    description: Objects that are wanted but absent.
                    format: int64
                    type: integer
                  modified:
                    default: 0
                    description: Objects that someone changed.
                    format: int64
                    type: integer
                  notReady:
                    default: 0
                    description: Objects that are not healthy.
                    format: int64
                    type: integer
                  orphaned:
                    default: 0
                    description: Objects that are no longer wanted and still present.
                    format: int64
                    type: integer
                  ready:
                    default: 0
                    description: Objects that are healthy and unchanged.
                    format: int64
                    type: integer
                  unknown:
                    default: 0
                    description: Objects that could not be checked.
                    format: int64
                    type: integer
                  waitApplied:
                    default: 0
                    description: Objects of deployments whose revision is not applied.
                    format: int64
                    type: integer
                type: object
              scheduled:
                description: It has windows, of its own or from a Schedule.
                type: boolean
              summary:
                default:
                  desiredReady: 0
                  ready: 0
                description: Its deployments, counted by state.
                properties:
                  desiredReady:
                    default: 0
                    description: All deployments that are wanted.
                    format: int64
                    type: integer
                  drifted:
                    description: >-
                      Deployments with an object that someone has changed or deleted. Overlaps the
                      other counters.
                    format: int64
                    type: integer
                  errApplied:
                    description: Deployments that are ErrApplied.
                    format: int64
                    type: integer
                  modified:
                    description: Deployments that are Modified.
                    format: int64
                    type: integer
                  nonReadyResources:
                    description: Up to ten deployments that are not Ready, worst first.
                    items:
                      description: A deployment that is not Ready.
                      properties:
                        bundleState:
                          default: Pending
                          description: Its state.
                          enum:
                          - Ready
                          - NotReady
                          - Pending
                          - OutOfSync
                          - Modified
                          - WaitApplied
                          - ErrApplied
                          type: string
                        message:
                          description: The cause.
                          type: string
                        modifiedStatus:
                          description: Some of its objects that have drifted.
                          items:
                            description: An object that has drifted.
                            properties:
                              added:
                                description: >-
                                  JSON Pointers to up to ten fields that someone added. The patch does not take
                                  those out.
                                items:
                                  type: string
                                type: array
                              apiVersion:
                                description: The object's API version.
                                type: string
                              delete:
                                description: The object is present but no longer wanted.
                                type: boolean
                              fields:
                                description: Up to ten fields that differ, with both values. A summary has up to three.
                                items:
                                  description: One field that has drifted.
                                  properties:
                                    desired:
                                      description: >-
                                        What git wants, as JSON. Empty if git has nothing there. What may be secret is
                                        masked, and a long value is cut.
                                      type: string
                                    live:
                                      description: What is on the cluster, in the same way.
                                      type: string
                                    manager:
                                      description: The field manager that set it. A deletion leaves no trace of one.
                                      type: string
                                    path:
                                      description: Its JSON Pointer.
                                      type: string
                                    time:
                                      description: When that manager last wrote to the object, if the server has recorded that.
                                      type: string
                                  type: object
                                type: array
                              kind:
                                description: The object's kind.
                                type: string
                              manager:
                                description: >-
                                  The field managers that made the change. Deleting a field or an object leaves
                                  no trace of one.
                                type: string
                              missing:
                                description: The object is wanted but absent.
                                type: boolean
                              name:
                                description: The object's name.
                                type: string
                              namespace:
                                description: The object's namespace, if it has one.
                                type: string
                              note:
                                description: What else there is to know, such as why the drift is not corrected.
                                type: string
                              patch:
                                description: >-
                                  The merge patch that would repair the object. Secret data is masked, and a long
                                  patch is cut.
                                type: string
                              paths:
                                description: >-
                                  JSON Pointers to what differs, as `comparePatches` would name it. Empty if
                                  there are more than ten.
                                items:
                                  type: string
                                type: array
                            type: object
                          type: array
                        name:
                          description: The cluster on a Bundle, the bundle elsewhere.
                          type: string
                        nonReadyStatus:
                          description: Some of its objects that are not healthy.
                          items:
                            description: An object that is not healthy.
                            properties:
                              apiVersion:
                                description: The object's API version.
                                type: string
                              kind:
                                description: The object's kind.
                                type: string
                              name:
                                description: The object's name.
                                type: string
                              namespace:
                                description: The object's namespace, if it has one.
                                type: string
                              summary:
                                description: What is wrong with it.
                                properties:
                                  error:
                                    description: The object has failed.
                                    type: boolean
                                  guess:
                                    description: >-
                                      No rule and no standard condition says so. It was read from the wording of the
                                      object's status.
                                    type: boolean
                                  message:
                                    description: The causes.
                                    items:
                                      type: string
                                    type: array
                                  state:
                                    description: "`in-progress`, `failed` or `unknown`."
                                    type: string
                                  transitioning:
                                    description: The object is on its way.
                                    type: boolean
                                type: object
                              uid:
                                description: The object's UID.
                                type: string
                            type: object
                          type: array
                      type: object
                    type: array
                  notReady:
                    description: Deployments that are NotReady.
                    format: int64
                    type: integer
                  offline:
                    description: Deployments on clusters that are offline. Overlaps the other counters.
                    format: int64
                    type: integer
                  outOfSync:
                    description: Deployments that are OutOfSync.
                    format: int64
                    type: integer
                  pending:
                    description: Deployments that are Pending.
                    format: int64
                    type: integer
                  ready:
                    default: 0
                    description: Deployments that are Ready.
                    format: int64
                    type: integer
                  removing:
                    description: >-
                      Deployments that are no longer wanted and that their agent has yet to remove.
                      Not in `desiredReady`.
                    format: int64
                    type: integer
                  waitApplied:
                    description: Deployments that are WaitApplied.
                    format: int64
                    type: integer
                type: object
              unclaimed:
                description: >-
                  Up to 20 Helm releases that Fleet made on the member and that no bundle claims,
                  as `namespace/name`.
                items:
                  type: string
                type: array
            type: object
        title: Cluster
        type: object
    served: true
    storage: true
    subresources:
      status: {}
---
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
  annotations:
    helm.sh/resource-policy: keep
  name: clustergroups.fleet.cattle.io
spec:
  group: fleet.cattle.io
  names:
    categories:
    - fleet
    kind: ClusterGroup
    plural: clustergroups
    singular: clustergroup
  scope: Namespaced
  versions:
  - additionalPrinterColumns:
    - jsonPath: .status.display.readyClusters
      name: Ready
      type: string
    - jsonPath: .status.display.readyBundles
      name: Bundles
      type: string
    - jsonPath: .status.display.state
      name: State
      type: string
    - jsonPath: .status.conditions[?(@.type=="Ready")].message
      name: Status
      type: string
    - jsonPath: .metadata.creationTimestamp
      name: Age
      type: date
    name: v1alpha1
    schema:
      openAPIV3Schema:
        description: A named set of the Clusters of its namespace.
        properties:
          spec:
            default: {}
            description: Which clusters are in a group.
            properties:
              maxDisrupted:
                description: "How many of its clusters may be changing or down at once, across all bundles: a number or a percentage."
                maximum: 2147483647.0
                minimum: 0.0
                nullable: true
                x-kubernetes-int-or-string: true
              selector:
                description: Selects Clusters by their labels. Absent selects none, `{}` all.
                nullable: true
                properties:
                  matchExpressions:
                    description: >-
                      matchExpressions is a list of label selector requirements. The requirements are
                      ANDed.
                    items:
                      description: >-
                        A label selector requirement is a selector that contains values, a key, and an
                        operator that relates the key and values.
                      properties:
                        key:
                          description: key is the label key that the selector applies to.
                          type: string
                        operator:
                          description: >-
                            operator represents a key's relationship to a set of values. Valid operators
                            are In, NotIn, Exists and DoesNotExist.
                          type: string
                        values:
                          description: >-
                            values is an array of string values. If the operator is In or NotIn, the values
                            array must be non-empty. If the operator is Exists or DoesNotExist, the values
                            array must be empty. This array is replaced during a strategic merge patch.
                          items:
                            type: string
                          type: array
                      required:
                      - key
                      - operator
                      type: object
                    type: array
                  matchLabels:
                    additionalProperties:
                      type: string
                    description: >-
                      matchLabels is a map of {key,value} pairs. A single {key,value} in the
                      matchLabels map is equivalent to an element of matchExpressions, whose key field is
                      "key", the operator is "In", and the values array contains only "value". The
                      requirements are ANDed.
                    type: object
                type: object
                x-kubernetes-map-type: atomic
            type: object
          status:
            description: What runs on the clusters of a group.
            nullable: true
            properties:
              clusterCount:
                default: 0
                description: The clusters in the group.
                format: int64
                type: integer
              conditions:
                description: "`Ready`, `Reconciling`, `Stalled` and `Processed`."
                items:
                  description: One aspect of an object's state.
                  properties:
                    causes:
                      description: "For `Stalled`, `Warning` and `Expedited`: one word for each thing that the message reports, up to 20."
                      items:
                        type: string
                      type: array
                    lastTransitionTime:
                      description: When the status last changed.
                      type: string
                    lastUpdateTime:
                      description: When the status, reason or message last changed.
                      type: string
                    message:
                      description: The cause, for a person.
                      type: string
                    reason:
                      description: The cause, as one word.
                      type: string
                    status:
                      description: "`True`, `False` or `Unknown`."
                      type: string
                    type:
                      description: Which aspect.
                      type: string
                  type: object
                type: array
              display:
                description: Short texts for tables.
                properties:
                  readyBundles:
                    description: Ready and wanted deployments, as `2/3`.
                    type: string
                  readyClusters:
                    description: Ready and all clusters, then the names of those not Ready, as `3/5 (a,b)`.
                    type: string
                  state:
                    description: "`WaitCheckIn`, `Offline`, `Stalled`, `NoClusters`, or the worst state of any deployment."
                    type: string
                type: object
              nonReadyClusterCount:
                default: 0
                description: Those that are not Ready.
                format: int64
                type: integer
              nonReadyClusters:
                description: The names of the first ten of those.
                items:
                  type: string
                type: array
              observedGeneration:
                description: The generation that this status describes.
                format: int64
                type: integer
              resourceCounts:
                description: Their objects, counted by state.
                properties:
                  desiredReady:
                    default: 0
                    description: All objects that are wanted.
                    format: int64
                    type: integer
                  missing:
                    default: 0
                    description: Objects that are wanted but absent.
                    format: int64
                    type: integer
                  modified:
                    default: 0
                    description: Objects that someone changed.
                    format: int64
                    type: integer
                  notReady:
                    default: 0
                    description: Objects that are not healthy.
                    format: int64
                    type: integer
                  orphaned:
                    default: 0
                    description: Objects that are no longer wanted and still present.
                    format: int64
                    type: integer
                  ready:
                    default: 0
                    description: Objects that are healthy and unchanged.
                    format: int64
                    type: integer
                  unknown:
                    default: 0
                    description: Objects that could not be checked.
                    format: int64
                    type: integer
                  waitApplied:
                    default: 0
                    description: Objects of deployments whose revision is not applied.
                    format: int64
                    type: integer
                type: object
              summary:
                default:
                  desiredReady: 0
                  ready: 0
                description: The deployments of all its clusters, counted by state.
                properties:
                  desiredReady:
                    default: 0
                    description: All deployments that are wanted.
                    format: int64
                    type: integer
                  drifted:
                    description: >-
                      Deployments with an object that someone has changed or deleted. Overlaps the
                      other counters.
                    format: int64
                    type: integer
                  errApplied:
                    description: Deployments that are ErrApplied.
                    format: int64
                    type: integer
                  modified:
                    description: Deployments that are Modified.
                    format: int64
                    type: integer
                  nonReadyResources:
                    description: Up to ten deployments that are not Ready, worst first.
                    items:
                      description: A deployment that is not Ready.
                      properties:
                        bundleState:
                          default: Pending
                          description: Its state.
                          enum:
                          - Ready
                          - NotReady
                          - Pending
                          - OutOfSync
                          - Modified
                          - WaitApplied
                          - ErrApplied
                          type: string
                        message:
                          description: The cause.
                          type: string
                        modifiedStatus:
                          description: Some of its objects that have drifted.
                          items:
                            description: An object that has drifted.
                            properties:
                              added:
                                description: >-
                                  JSON Pointers to up to ten fields that someone added. The patch does not take
                                  those out.
                                items:
                                  type: string
                                type: array
                              apiVersion:
                                description: The object's API version.
                                type: string
                              delete:
                                description: The object is present but no longer wanted.
                                type: boolean
                              fields:
                                description: Up to ten fields that differ, with both values. A summary has up to three.
                                items:
                                  description: One field that has drifted.
                                  properties:
                                    desired:
                                      description: >-
                                        What git wants, as JSON. Empty if git has nothing there. What may be secret is
                                        masked, and a long value is cut.
                                      type: string
                                    live:
                                      description: What is on the cluster, in the same way.
                                      type: string
                                    manager:
                                      description: The field manager that set it. A deletion leaves no trace of one.
                                      type: string
                                    path:
                                      description: Its JSON Pointer.
                                      type: string
                                    time:
                                      description: When that manager last wrote to the object, if the server has recorded that.
                                      type: string
                                  type: object
                                type: array
                              kind:
                                description: The object's kind.
                                type: string
                              manager:
                                description: >-
                                  The field managers that made the change. Deleting a field or an object leaves
                                  no trace of one.
                                type: string
                              missing:
                                description: The object is wanted but absent.
                                type: boolean
                              name:
                                description: The object's name.
                                type: string
                              namespace:
                                description: The object's namespace, if it has one.
                                type: string
                              note:
                                description: What else there is to know, such as why the drift is not corrected.
                                type: string
                              patch:
                                description: >-
                                  The merge patch that would repair the object. Secret data is masked, and a long
                                  patch is cut.
                                type: string
                              paths:
                                description: >-
                                  JSON Pointers to what differs, as `comparePatches` would name it. Empty if
                                  there are more than ten.
                                items:
                                  type: string
                                type: array
                            type: object
                          type: array
                        name:
                          description: The cluster on a Bundle, the bundle elsewhere.
                          type: string
                        nonReadyStatus:
                          description: Some of its objects that are not healthy.
                          items:
                            description: An object that is not healthy.
                            properties:
                              apiVersion:
                                description: The object's API version.
                                type: string
                              kind:
                                description: The object's kind.
                                type: string
                              name:
                                description: The object's name.
                                type: string
                              namespace:
                                description: The object's namespace, if it has one.
                                type: string
                              summary:
                                description: What is wrong with it.
                                properties:
                                  error:
                                    description: The object has failed.
                                    type: boolean
                                  guess:
                                    description: >-
                                      No rule and no standard condition says so. It was read from the wording of the
                                      object's status.
                                    type: boolean
                                  message:
                                    description: The causes.
                                    items:
                                      type: string
                                    type: array
                                  state:
                                    description: "`in-progress`, `failed` or `unknown`."
                                    type: string
                                  transitioning:
                                    description: The object is on its way.
                                    type: boolean
                                type: object
                              uid:
                                description: The object's UID.
                                type: string
                            type: object
                          type: array
                      type: object
                    type: array
                  notReady:
                    description: Deployments that are NotReady.
                    format: int64
                    type: integer
                  offline:
                    description: Deployments on clusters that are offline. Overlaps the other counters.
                    format: int64
                    type: integer
                  outOfSync:
                    description: Deployments that are OutOfSync.
                    format: int64
                    type: integer
                  pending:
                    description: Deployments that are Pending.
                    format: int64
                    type: integer
                  ready:
                    default: 0
                    description: Deployments that are Ready.
                    format: int64
                    type: integer
                  removing:
                    description: >-
                      Deployments that are no longer wanted and that their agent has yet to remove.
                      Not in `desiredReady`.
                    format: int64
                    type: integer
                  waitApplied:
                    description: Deployments that are WaitApplied.
                    format: int64
                    type: integer
                type: object
            type: object
        title: ClusterGroup
        type: object
    served: true
    storage: true
    subresources:
      status: {}
---
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
  annotations:
    helm.sh/resource-policy: keep
  name: schedules.fleet.cattle.io
spec:
  group: fleet.cattle.io
  names:
    categories:
    - fleet
    kind: Schedule
    plural: schedules
    singular: schedule
  scope: Namespaced
  versions:
  - additionalPrinterColumns:
    - jsonPath: .spec.schedule
      name: Schedule
      type: string
    - jsonPath: .status.nextStartTime
      name: Next
      type: string
    - jsonPath: .status.conditions[?(@.type=="Ready")].status
      name: Ready
      type: string
    - jsonPath: .status.conditions[?(@.type=="Ready")].message
      name: Status
      type: string
    - jsonPath: .metadata.creationTimestamp
      name: Age
      type: date
    name: v1alpha1
    schema:
      openAPIV3Schema:
        description: A recurring window for changes to some Clusters, or a freeze.
        properties:
          spec:
            description: A recurring window, and the clusters that it is for.
            properties:
              deny:
                description: "The window is a freeze: nothing changes in it, whatever other windows allow."
                type: boolean
              duration:
                description: How long each window stays open. Defaults to `1h`.
                type: string
              location:
                description: The time zone, such as `Europe/Berlin`. Defaults to UTC.
                type: string
              schedule:
                description: "A cron line: five fields are crontab, six or seven are Quartz. A window opens at each tick."
                type: string
              targets:
                description: The Clusters of this namespace that it is for.
                properties:
                  clusters:
                    description: A cluster must match one of these.
                    items:
                      description: >-
                        Picks clusters. Every criterion that is set must hold; with none set, no
                        cluster matches.
                      properties:
                        clusterGroup:
                          description: The name of a ClusterGroup that the cluster is in.
                          type: string
                        clusterGroupSelector:
                          description: Selects by the labels of a ClusterGroup that the cluster is in.
                          nullable: true
                          properties:
                            matchExpressions:
                              description: >-
                                matchExpressions is a list of label selector requirements. The requirements are
                                ANDed.
                              items:
                                description: >-
                                  A label selector requirement is a selector that contains values, a key, and an
                                  operator that relates the key and values.
                                properties:
                                  key:
                                    description: key is the label key that the selector applies to.
                                    type: string
                                  operator:
                                    description: >-
                                      operator represents a key's relationship to a set of values. Valid operators
                                      are In, NotIn, Exists and DoesNotExist.
                                    type: string
                                  values:
                                    description: >-
                                      values is an array of string values. If the operator is In or NotIn, the values
                                      array must be non-empty. If the operator is Exists or DoesNotExist, the values
                                      array must be empty. This array is replaced during a strategic merge patch.
                                    items:
                                      type: string
                                    type: array
                                required:
                                - key
                                - operator
                                type: object
                              type: array
                            matchLabels:
                              additionalProperties:
                                type: string
                              description: >-
                                matchLabels is a map of {key,value} pairs. A single {key,value} in the
                                matchLabels map is equivalent to an element of matchExpressions, whose key field is
                                "key", the operator is "In", and the values array contains only "value". The
                                requirements are ANDed.
                              type: object
                          type: object
                          x-kubernetes-map-type: atomic
                        clusterName:
                          description: The Cluster's name, or its `management.cattle.io/cluster-display-name` label.
                          type: string
                        clusterSelector:
                          description: Selects by the Cluster's labels. `{}` matches every cluster.
                          nullable: true
                          properties:
                            matchExpressions:
                              description: >-
                                matchExpressions is a list of label selector requirements. The requirements are
                                ANDed.
                              items:
                                description: >-
                                  A label selector requirement is a selector that contains values, a key, and an
                                  operator that relates the key and values.
                                properties:
                                  key:
                                    description: key is the label key that the selector applies to.
                                    type: string
                                  operator:
                                    description: >-
                                      operator represents a key's relationship to a set of values. Valid operators
                                      are In, NotIn, Exists and DoesNotExist.
                                    type: string
                                  values:
                                    description: >-
                                      values is an array of string values. If the operator is In or NotIn, the values
                                      array must be non-empty. If the operator is Exists or DoesNotExist, the values
                                      array must be empty. This array is replaced during a strategic merge patch.
                                    items:
                                      type: string
                                    type: array
                                required:
                                - key
                                - operator
                                type: object
                              type: array
                            matchLabels:
                              additionalProperties:
                                type: string
                              description: >-
                                matchLabels is a map of {key,value} pairs. A single {key,value} in the
                                matchLabels map is equivalent to an element of matchExpressions, whose key field is
                                "key", the operator is "In", and the values array contains only "value". The
                                requirements are ANDed.
                              type: object
                          type: object
                          x-kubernetes-map-type: atomic
                        name:
                          description: A name for this entry, used in messages.
                          type: string
                      type: object
                    type: array
                type: object
            type: object
          status:
            description: The state of a Schedule.
            nullable: true
            properties:
              active:
                default: false
                description: A window is open now.
                type: boolean
              conditions:
                description: "`Ready`, which is False for an invalid spec."
                items:
                  description: One aspect of an object's state.
                  properties:
                    causes:
                      description: "For `Stalled`, `Warning` and `Expedited`: one word for each thing that the message reports, up to 20."
                      items:
                        type: string
                      type: array
                    lastTransitionTime:
                      description: When the status last changed.
                      type: string
                    lastUpdateTime:
                      description: When the status, reason or message last changed.
                      type: string
                    message:
                      description: The cause, for a person.
                      type: string
                    reason:
                      description: The cause, as one word.
                      type: string
                    status:
                      description: "`True`, `False` or `Unknown`."
                      type: string
                    type:
                      description: Which aspect.
                      type: string
                  type: object
                type: array
              matchingClusters:
                description: Up to 1,000 of the clusters that it is for.
                items:
                  type: string
                type: array
              nextStartTime:
                description: When the next one opens.
                type: string
              observedGeneration:
                description: The generation that this status describes.
                format: int64
                type: integer
            type: object
        required:
        - spec
        title: Schedule
        type: object
    served: true
    storage: true
    subresources:
      status: {}
---
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
  annotations:
    helm.sh/resource-policy: keep
  name: clusterregistrationtokens.fleet.cattle.io
spec:
  group: fleet.cattle.io
  names:
    categories:
    - fleet
    kind: ClusterRegistrationToken
    plural: clusterregistrationtokens
    singular: clusterregistrationtoken
  scope: Namespaced
  versions:
  - additionalPrinterColumns:
    - jsonPath: .status.secretName
      name: Secret
      type: string
    - jsonPath: .status.enrolledClusters
      name: Enrolled
      type: integer
    - jsonPath: .status.expires
      name: Expires
      type: string
    - jsonPath: .status.conditions[?(@.type=="Ready")].message
      name: Status
      type: string
    name: v1alpha1
    schema:
      openAPIV3Schema:
        description: Lets clusters enrol themselves in its namespace.
        properties:
          spec:
            default: {}
            description: How long a token lasts, and which Clusters it may create.
            properties:
              allowedLabels:
                additionalProperties:
                  type: string
                description: >-
                  The labels that an agent may ask for, each with a regular expression for its
                  whole value.
                type: object
              allowedNamePattern:
                description: >-
                  A regular expression for the whole of the names that an agent may ask for.
                  Unset, the hub picks the name.
                type: string
              clusterLabels:
                additionalProperties:
                  type: string
                description: Labels that every Cluster gets.
                type: object
              maxClusters:
                description: >-
                  How many Clusters it may create in all, even if some are deleted again.
                  Defaults to 1.
                format: int64
                minimum: 0.0
                nullable: true
                type: integer
              ttl:
                description: >-
                  How long after its creation the token is deleted, such as `240h`. Defaults to
                  `24h`.
                type: string
            type: object
          status:
            description: Where a token is, until when, and how much of it is used.
            nullable: true
            properties:
              conditions:
                description: "`Ready`."
                items:
                  description: One aspect of an object's state.
                  properties:
                    causes:
                      description: "For `Stalled`, `Warning` and `Expedited`: one word for each thing that the message reports, up to 20."
                      items:
                        type: string
                      type: array
                    lastTransitionTime:
                      description: When the status last changed.
                      type: string
                    lastUpdateTime:
                      description: When the status, reason or message last changed.
                      type: string
                    message:
                      description: The cause, for a person.
                      type: string
                    reason:
                      description: The cause, as one word.
                      type: string
                    status:
                      description: "`True`, `False` or `Unknown`."
                      type: string
                    type:
                      description: Which aspect.
                      type: string
                  type: object
                type: array
              enrolledClusters:
                default: 0
                description: How many Clusters it has admitted, which `maxClusters` limits.
                format: int64
                type: integer
              expires:
                description: When the token ends.
                type: string
              observedGeneration:
                description: The generation that this status describes.
                format: int64
                type: integer
              secretName:
                description: >-
                  The Secret beside it. `values` is for the agent's chart, and `kubeconfig` for
                  `--bootstrap-kubeconfig`.
                type: string
            type: object
        title: ClusterRegistrationToken
        type: object
    served: true
    storage: true
    subresources:
      status: {}
---
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
  annotations:
    helm.sh/resource-policy: keep
  name: clusterregistrations.fleet.cattle.io
spec:
  group: fleet.cattle.io
  names:
    categories:
    - fleet
    kind: ClusterRegistration
    plural: clusterregistrations
    singular: clusterregistration
  scope: Namespaced
  versions:
  - additionalPrinterColumns:
    - jsonPath: .status.clusterName
      name: Cluster
      type: string
    - jsonPath: .status.refusal
      name: Status
      type: string
    name: v1alpha1
    schema:
      openAPIV3Schema:
        description: An agent's request to enrol with a token.
        properties:
          spec:
            description: What an agent asks for. Only agents write it.
            properties:
              clientID:
                description: Names the member. The Cluster's name is made from it, unless one is asked for.
                type: string
              clientRandom:
                description: >-
                  A secret of the agent's. Only a request with the same one gets into the same
                  Cluster again.
                type: string
              clusterLabels:
                additionalProperties:
                  type: string
                description: The labels that are asked for.
                type: object
              clusterName:
                description: The name that is asked for.
                type: string
            type: object
          status:
            description: The hub's answer.
            nullable: true
            properties:
              clusterName:
                description: The Cluster.
                type: string
              granted:
                description: The Secret of the request's name holds a bootstrap kubeconfig for it.
                type: boolean
              refusal:
                description: Why the request is refused.
                type: string
            type: object
        required:
        - spec
        title: ClusterRegistration
        type: object
    served: true
    storage: true
    subresources:
      status: {}
---
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
  annotations:
    helm.sh/resource-policy: keep
  name: gitreporestrictions.fleet.cattle.io
spec:
  group: fleet.cattle.io
  names:
    categories:
    - fleet
    kind: GitRepoRestriction
    plural: gitreporestrictions
    singular: gitreporestriction
  scope: Namespaced
  versions:
  - name: v1alpha1
    schema:
      openAPIV3Schema:
        description: Restricts the GitRepos, HelmOps and Bundles of its namespace.
        properties:
          allowedClientSecretNames:
            description: The git credentials that a GitRepo may name.
            items:
              type: string
            type: array
          allowedRepoPatterns:
            description: >-
              Regular expressions, one of which must match the whole URL of each repository,
              submodule, chart and redirect.
            items:
              type: string
            type: array
          allowedServiceAccounts:
            description: The service accounts of which one must be used.
            items:
              type: string
            type: array
          allowedTargetNamespaceSelector:
            description: The labels that this namespace must have on the member.
            nullable: true
            properties:
              matchExpressions:
                description: >-
                  matchExpressions is a list of label selector requirements. The requirements are
                  ANDed.
                items:
                  description: >-
                    A label selector requirement is a selector that contains values, a key, and an
                    operator that relates the key and values.
                  properties:
                    key:
                      description: key is the label key that the selector applies to.
                      type: string
                    operator:
                      description: >-
                        operator represents a key's relationship to a set of values. Valid operators
                        are In, NotIn, Exists and DoesNotExist.
                      type: string
                    values:
                      description: >-
                        values is an array of string values. If the operator is In or NotIn, the values
                        array must be non-empty. If the operator is Exists or DoesNotExist, the values
                        array must be empty. This array is replaced during a strategic merge patch.
                      items:
                        type: string
                      type: array
                  required:
                  - key
                  - operator
                  type: object
                type: array
              matchLabels:
                additionalProperties:
                  type: string
                description: >-
                  matchLabels is a map of {key,value} pairs. A single {key,value} in the
                  matchLabels map is equivalent to an element of matchExpressions, whose key field is
                  "key", the operator is "In", and the values array contains only "value". The
                  requirements are ANDed.
                type: object
            type: object
            x-kubernetes-map-type: atomic
          allowedTargetNamespaces:
            description: The namespaces to one of which a GitRepo or Bundle must be confined.
            items:
              type: string
            type: array
          defaultClientSecretName:
            description: The git credentials of a GitRepo that names none.
            type: string
          defaultServiceAccount:
            description: The service account of a GitRepo or Bundle that names none.
            type: string
        title: GitRepoRestriction
        type: object
    served: true
    storage: true
---
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
  annotations:
    helm.sh/resource-policy: keep
  name: policies.fleet.cattle.io
spec:
  group: fleet.cattle.io
  names:
    categories:
    - fleet
    kind: Policy
    plural: policies
    singular: policy
  scope: Namespaced
  versions:
  - name: v1alpha1
    schema:
      openAPIV3Schema:
        description: Restricts the GitRepos, HelmOps and Bundles of its namespace.
        properties:
          allowNamespaceCreation:
            description: >-
              With `requireServiceAccount`, a bundle's namespace is created only if this is
              set.
            type: boolean
          allowedServiceAccounts:
            description: The service accounts of which one must be used.
            items:
              type: string
            type: array
          gitRepo:
            description: The rules for GitRepos.
            properties:
              allowedClientSecretNames:
                description: The git credentials that a GitRepo may name.
                items:
                  type: string
                type: array
              allowedRepoPatterns:
                description: >-
                  Regular expressions, one of which must match the whole URL of each repository,
                  submodule, chart and redirect.
                items:
                  type: string
                type: array
              defaultClientSecretName:
                description: The git credentials of a GitRepo that names none.
                type: string
              defaultServiceAccount:
                description: The service account of a GitRepo or Bundle that names none.
                type: string
              forbidOverrideTargets:
                description: A repository may not choose its own clusters with `overrideTargets`.
                type: boolean
              requireVerify:
                description: Every GitRepo must set `verify`, and so deploy only signed commits.
                type: boolean
            type: object
          helmOp:
            description: The rules for HelmOps.
            properties:
              allowedChartPatterns:
                description: Regular expressions, one of which must match the whole name of each chart.
                items:
                  type: string
                type: array
              allowedHelmRepoPatterns:
                description: As `allowedRepoPatterns`, which holds for HelmOps if this is unset.
                items:
                  type: string
                type: array
              allowedHelmSecretNames:
                description: The credentials that a HelmOp may name.
                items:
                  type: string
                type: array
              defaultHelmSecretName:
                description: The credentials of a HelmOp that names none.
                type: string
              defaultServiceAccount:
                description: The service account of a HelmOp that names none. Defaults to that for GitRepos.
                type: string
            type: object
          requireServiceAccount:
            description: >-
              Every bundle must be deployed as a service account. With no
              `allowedServiceAccounts`, only the default is allowed.
            type: boolean
        title: Policy
        type: object
    served: true
    storage: true
---
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
  annotations:
    helm.sh/resource-policy: keep
  name: sourcerevisions.tidegate.io
spec:
  group: tidegate.io
  names:
    categories:
    - fleet
    kind: SourceRevision
    plural: sourcerevisions
    singular: sourcerevision
  scope: Namespaced
  versions:
  - additionalPrinterColumns:
    - jsonPath: .spec.gitRepo
      name: GitRepo
      type: string
    - jsonPath: .spec.commit
      name: Commit
      type: string
    - jsonPath: .metadata.creationTimestamp
      name: Age
      type: date
    name: v1alpha1
    schema:
      openAPIV3Schema:
        description: One commit of a GitRepo, kept so that stages can run it with no git server.
        properties:
          spec:
            description: All the Bundles of one commit, as they were read. The controller writes it once.
            properties:
              ancestors:
                description: Up to 20 commits before it, nearest first.
                items:
                  type: string
                type: array
              author:
                description: The name of the commit's author.
                type: string
              bundles:
                description: "Gzipped JSON: the Bundles, whose files and values are in Secrets and Contents."
                format: byte
                type: string
              commit:
                description: The commit.
                type: string
              digest:
                description: A hash of that JSON.
                type: string
              error:
                description: >-
                  Why a part of the commit could not be read. It then goes no further than the
                  first stage.
                type: string
              gitRepo:
                description: The GitRepo, or `helmop.` and the name of a HelmOp.
                type: string
              hotfix:
                description: >-
                  Someone asked for this commit by name, and it was not the head of the GitRepo's
                  branch.
                type: boolean
              readAt:
                description: When it was read. That orders the revisions of a GitRepo.
                type: string
              settings:
                description: >-
                  The fields of the GitRepo that have shaped its Bundles. A hotfix is read with
                  those of its stage.
                nullable: true
                type: object
                x-kubernetes-preserve-unknown-fields: true
              signature:
                description: >-
                  The signature of the commit or of its tag. It is checked again when the listed
                  keys change or expire.
                nullable: true
                properties:
                  armored:
                    description: The signature, as git stores it. One from cosign is in base64.
                    type: string
                  artifact:
                    description: For one from cosign, the digest of the artifact that it must be for.
                    type: string
                  payload:
                    description: What was signed.
                    format: byte
                    type: string
                type: object
              subject:
                description: The first line of the commit's message.
                type: string
              unreadBundles:
                description: The Bundles that are neither in it nor known to be gone, because of that error.
                items:
                  type: string
                type: array
              version:
                description: The chart's version, or the artifact's tag.
                type: string
              withoutStages:
                description: The GitRepo had no stages, so every cluster got it.
                type: boolean
            type: object
        required:
        - spec
        title: SourceRevision
        type: object
    served: true
    storage: true
---
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
  annotations:
    helm.sh/resource-policy: keep
  name: assignments.tidegate.io
spec:
  group: tidegate.io
  names:
    categories:
    - fleet
    kind: Assignment
    plural: assignments
    singular: assignment
  scope: Namespaced
  versions:
  - name: v1alpha1
    schema:
      openAPIV3Schema:
        description: Which commit runs where, for the GitRepo of the same name.
        properties:
          spec:
            description: >-
              Which SourceRevision each stage and each pinned cluster runs. Only the
              controller writes it.
            properties:
              pins:
                description: The pinned clusters.
                items:
                  description: A cluster that runs one revision, whatever its stage does.
                  properties:
                    assigned:
                      description: What it runs.
                      properties:
                        commit:
                          description: Its commit.
                          type: string
                        renames:
                          description: How its Bundles relate to those of the revision before.
                          items:
                            description: What one Bundle takes over from others.
                            properties:
                              bundle:
                                description: The Bundle.
                                type: string
                              movedIn:
                                description: The objects that have moved into it, as `bundle/Kind/name`.
                                items:
                                  type: string
                                type: array
                              renamedFrom:
                                description: Those that had its chart under other release names.
                                items:
                                  type: string
                                type: array
                              replaces:
                                description: The Bundles that are gone, and whose objects it has.
                                items:
                                  type: string
                                type: array
                            type: object
                          type: array
                        revision:
                          description: Its name.
                          type: string
                        rollback:
                          description: It came by a rollback, so it waits for no gate, budget or window.
                          type: boolean
                        since:
                          description: "The time for the deployments' stamps: when the commit was read, or when someone asked for it."
                          type: string
                      type: object
                    cluster:
                      description: The cluster, as `namespace/name`.
                      type: string
                  type: object
                type: array
              requests:
                description: The latest 20 requests of each stage, newest first.
                items:
                  description: A request that the controller has carried out or refused.
                  properties:
                    commit:
                      description: The commit that it turned out to mean.
                      type: string
                    refusal:
                      description: Why it was refused.
                      type: string
                    request:
                      description: The request, as it was written.
                      properties:
                        action:
                          description: What a Promotion asks for.
                          enum:
                          - Promote
                          - Rollback
                          - Retry
                          - Pin
                          - Unpin
                          - Fetch
                          nullable: true
                          type: string
                        cluster:
                          description: "With `Pin` and `Unpin`: the cluster, as `namespace/name`."
                          maxLength: 317
                          type: string
                        commit:
                          description: >-
                            The commit, or at least 7 of its digits, or a version. It defaults as the
                            command of the same name does, except for `Pin`.
                          maxLength: 128
                          type: string
                        id:
                          description: Any text. Change it to make the same request again.
                          maxLength: 64
                          type: string
                        now:
                          description: "With `Promote`: do not wait for the stage before, and take any commit of the remote. With `Rollback` it only records `--now`."
                          type: boolean
                        reason:
                          description: Why.
                          maxLength: 500
                          type: string
                        requestedBy:
                          description: >-
                            The user who writes this, as `kubectl auth whoami` shows it. Without `via`, the
                            API server refuses any other name.
                          maxLength: 500
                          type: string
                        revision:
                          description: >-
                            Which SourceRevision of that commit. There are several after an edit of the
                            GitRepo.
                          maxLength: 253
                          type: string
                        via:
                          description: >-
                            The account that writes this for that user, as the dashboard does. It needs the
                            verb `vouch` on `audittrails`.
                          maxLength: 500
                          type: string
                      type: object
                    stage:
                      description: The stage whose Promotion had it.
                      type: string
                    time:
                      description: When it was made.
                      type: string
                    verified:
                      default: false
                      description: The API server has checked `requestedBy`.
                      type: boolean
                  type: object
                type: array
              stages:
                description: >-
                  The stages. A GitRepo with none has the stage `all` here from a rollback until
                  it follows its branch again.
                items:
                  description: One stage's revision, and how far it has come.
                  properties:
                    approvedAt:
                      description: When they did.
                      type: string
                    approvedCommit:
                      description: A commit that someone has promoted, and that the stage has yet to take.
                      type: string
                    approvedRevision:
                      description: The SourceRevision of that commit which they were shown.
                      type: string
                    assigned:
                      description: What it runs.
                      nullable: true
                      properties:
                        commit:
                          description: Its commit.
                          type: string
                        renames:
                          description: How its Bundles relate to those of the revision before.
                          items:
                            description: What one Bundle takes over from others.
                            properties:
                              bundle:
                                description: The Bundle.
                                type: string
                              movedIn:
                                description: The objects that have moved into it, as `bundle/Kind/name`.
                                items:
                                  type: string
                                type: array
                              renamedFrom:
                                description: Those that had its chart under other release names.
                                items:
                                  type: string
                                type: array
                              replaces:
                                description: The Bundles that are gone, and whose objects it has.
                                items:
                                  type: string
                                type: array
                            type: object
                          type: array
                        revision:
                          description: Its name.
                          type: string
                        rollback:
                          description: It came by a rollback, so it waits for no gate, budget or window.
                          type: boolean
                        since:
                          description: "The time for the deployments' stamps: when the commit was read, or when someone asked for it."
                          type: string
                      type: object
                    confirmationRequest:
                      description: >-
                        When its soak ended. The agents confirm that for each deployment that has
                        changed.
                      type: string
                    criteria:
                      description: >-
                        A hash of how it picks its clusters. This entry stays with those if stages
                        exchange their names.
                      type: string
                    gate:
                      description: The state of its gate.
                      properties:
                        checks:
                          description: Up to 100 results of its checks, worst first.
                          items:
                            description: The latest result of one check for one cluster.
                            properties:
                              cluster:
                                description: The cluster, as `namespace/name`. An agent leaves it out.
                                type: string
                              failures:
                                description: How many measurements have failed.
                                format: uint32
                                maximum: 4294967295.0
                                minimum: 0.0
                                type: integer
                              message:
                                description: The value that was measured, or why there is none.
                                type: string
                              name:
                                description: The check's name.
                                type: string
                              outcome:
                                default: Pending
                                description: What the measurement showed.
                                enum:
                                - Failed
                                - Error
                                - NoData
                                - Pending
                                - Passed
                                type: string
                              query:
                                description: The query or the path, as it was sent.
                                type: string
                              run:
                                description: The `run` of its request.
                                type: string
                              soakEndedAt:
                                description: The `soakEndedAt` of its request at that time.
                                type: string
                              time:
                                description: When it was measured. Later measurements with the same outcome are not recorded.
                                type: string
                            type: object
                          type: array
                        checksSince:
                          description: When its checks began.
                          type: string
                        cluster:
                          description: >-
                            The cluster that stands in for the partition, as the revision changes none of
                            its own.
                          type: string
                        name:
                          description: The partition's name.
                          type: string
                        passed:
                          description: The gate has opened, and stays open for this revision.
                          type: boolean
                        passedChecks:
                          description: A hash of the checks that have passed.
                          type: string
                        readySince:
                          description: Since when enough of its clusters have been Ready.
                          type: string
                        soakEndedAt:
                          description: When the soak ended, while its checks have yet to pass after that.
                          type: string
                        soaked:
                          description: >-
                            Their agents have confirmed that they were Ready for the whole soak, and its
                            checks have passed.
                          type: boolean
                        unchecked:
                          description: The clusters for which its checks do not run now, as they are not Ready.
                          items:
                            type: string
                          type: array
                      type: object
                    held:
                      description: >-
                        Someone has rolled it back, so it takes no commit until the next promotion by
                        hand.
                      type: boolean
                    history:
                      description: What it runs and the 20 revisions before, newest first.
                      items:
                        description: One revision that a stage has had.
                        properties:
                          cause:
                            description: Why it failed.
                            type: string
                          checks:
                            description: Up to five results of the gate's checks, worst first.
                            items:
                              description: The latest result of one check for one cluster.
                              properties:
                                cluster:
                                  description: The cluster, as `namespace/name`. An agent leaves it out.
                                  type: string
                                failures:
                                  description: How many measurements have failed.
                                  format: uint32
                                  maximum: 4294967295.0
                                  minimum: 0.0
                                  type: integer
                                message:
                                  description: The value that was measured, or why there is none.
                                  type: string
                                name:
                                  description: The check's name.
                                  type: string
                                outcome:
                                  default: Pending
                                  description: What the measurement showed.
                                  enum:
                                  - Failed
                                  - Error
                                  - NoData
                                  - Pending
                                  - Passed
                                  type: string
                                query:
                                  description: The query or the path, as it was sent.
                                  type: string
                                run:
                                  description: The `run` of its request.
                                  type: string
                                soakEndedAt:
                                  description: The `soakEndedAt` of its request at that time.
                                  type: string
                                time:
                                  description: When it was measured. Later measurements with the same outcome are not recorded.
                                  type: string
                              type: object
                            type: array
                          commit:
                            description: Its commit.
                            type: string
                          failedClusters:
                            description: >-
                              Up to 100 clusters that were not Ready on it, or had failed a check, when it
                              failed.
                            items:
                              type: string
                            type: array
                          outcome:
                            default: Progressing
                            description: What became of it.
                            enum:
                            - Progressing
                            - Passed
                            - Failed
                            - Superseded
                            - RolledBack
                            type: string
                          revision:
                            description: The SourceRevision.
                            type: string
                          startedAt:
                            description: When the stage took it.
                            type: string
                        type: object
                      type: array
                    idleSince:
                      description: Since when a newer commit has waited, while nothing moved in the stage.
                      type: string
                    name:
                      description: The stage's name.
                      type: string
                    passedSince:
                      description: >-
                        The `since` of the latest revision that passed. A deployment with a later stamp
                        has changed.
                      type: string
                    retries:
                      description: How often someone has run `tidegate retry`.
                      format: int64
                      type: integer
                    superseded:
                      description: How many commits in a row gave way to a possible fix before they were Ready.
                      format: int64
                      type: integer
                  type: object
                type: array
            type: object
        required:
        - spec
        title: Assignment
        type: object
    served: true
    storage: true
---
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
  annotations:
    helm.sh/resource-policy: keep
  name: promotions.tidegate.io
spec:
  group: tidegate.io
  names:
    categories:
    - fleet
    kind: Promotion
    plural: promotions
    singular: promotion
  scope: Namespaced
  versions:
  - additionalPrinterColumns:
    - jsonPath: .spec.action
      name: Action
      type: string
    - jsonPath: .spec.commit
      name: Commit
      type: string
    - jsonPath: .spec.requestedBy
      name: By
      type: string
    name: v1alpha1
    schema:
      openAPIV3Schema:
        description: >-
          Asks for a change to one stage. The right to patch it is the right to promote
          to that stage.
        properties:
          spec:
            default: {}
            description: >-
              The latest request for one stage. The controller creates it empty, as
              `GITREPO.STAGE`.
            properties:
              action:
                description: What a Promotion asks for.
                enum:
                - Promote
                - Rollback
                - Retry
                - Pin
                - Unpin
                - Fetch
                nullable: true
                type: string
              cluster:
                description: "With `Pin` and `Unpin`: the cluster, as `namespace/name`."
                maxLength: 317
                type: string
              commit:
                description: >-
                  The commit, or at least 7 of its digits, or a version. It defaults as the
                  command of the same name does, except for `Pin`.
                maxLength: 128
                type: string
              id:
                description: Any text. Change it to make the same request again.
                maxLength: 64
                type: string
              now:
                description: "With `Promote`: do not wait for the stage before, and take any commit of the remote. With `Rollback` it only records `--now`."
                type: boolean
              reason:
                description: Why.
                maxLength: 500
                type: string
              requestedBy:
                description: >-
                  The user who writes this, as `kubectl auth whoami` shows it. Without `via`, the
                  API server refuses any other name.
                maxLength: 500
                type: string
              revision:
                description: >-
                  Which SourceRevision of that commit. There are several after an edit of the
                  GitRepo.
                maxLength: 253
                type: string
              via:
                description: >-
                  The account that writes this for that user, as the dashboard does. It needs the
                  verb `vouch` on `audittrails`.
                maxLength: 500
                type: string
            type: object
        title: Promotion
        type: object
    served: true
    storage: true
---
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
  annotations:
    helm.sh/resource-policy: keep
  name: notifiers.tidegate.io
spec:
  group: tidegate.io
  names:
    categories:
    - fleet
    kind: Notifier
    plural: notifiers
    singular: notifier
  scope: Namespaced
  versions:
  - additionalPrinterColumns:
    - jsonPath: .spec.type
      name: Type
      type: string
    - jsonPath: .status.conditions[?(@.type=="Ready")].status
      name: Ready
      type: string
    - jsonPath: .status.conditions[?(@.type=="Ready")].message
      name: Status
      type: string
    - jsonPath: .metadata.creationTimestamp
      name: Age
      type: date
    name: v1alpha1
    schema:
      openAPIV3Schema:
        description: Sends messages or commit statuses about its namespace.
        properties:
          spec:
            description: A receiver, and what it is told.
            properties:
              events:
                description: The events to send. Defaults to all. A commit status takes none.
                items:
                  description: What has happened.
                  enum:
                  - RolloutStarted
                  - RolloutSucceeded
                  - RolloutFailed
                  - RolledBack
                  - ApprovalNeeded
                  - RemovalHeld
                  - SourceFailed
                  - Drifted
                  - ClusterOffline
                  - ClusterOnline
                  - Recovered
                  - Audit
                  - Test
                  type: string
                type: array
              secretName:
                description: >-
                  A Secret of this namespace with the key `address`, and optionally `token`,
                  `ca.crt`, `username` and `password`, or `channel`.
                type: string
              selector:
                description: >-
                  Only the GitRepos, HelmOps and Clusters that have these labels. A Bundle with
                  neither source goes by its own.
                nullable: true
                properties:
                  matchExpressions:
                    description: >-
                      matchExpressions is a list of label selector requirements. The requirements are
                      ANDed.
                    items:
                      description: >-
                        A label selector requirement is a selector that contains values, a key, and an
                        operator that relates the key and values.
                      properties:
                        key:
                          description: key is the label key that the selector applies to.
                          type: string
                        operator:
                          description: >-
                            operator represents a key's relationship to a set of values. Valid operators
                            are In, NotIn, Exists and DoesNotExist.
                          type: string
                        values:
                          description: >-
                            values is an array of string values. If the operator is In or NotIn, the values
                            array must be non-empty. If the operator is Exists or DoesNotExist, the values
                            array must be empty. This array is replaced during a strategic merge patch.
                          items:
                            type: string
                          type: array
                      required:
                      - key
                      - operator
                      type: object
                    type: array
                  matchLabels:
                    additionalProperties:
                      type: string
                    description: >-
                      matchLabels is a map of {key,value} pairs. A single {key,value} in the
                      matchLabels map is equivalent to an element of matchExpressions, whose key field is
                      "key", the operator is "In", and the values array contains only "value". The
                      requirements are ANDed.
                    type: object
                type: object
              type:
                description: A kind of receiver.
                enum:
                - webhook
                - slack
                - teams
                - alertmanager
                - github
                - gitlab
                - gitea
                - bitbucket
                - azuredevops
                nullable: true
                type: string
            type: object
          status:
            description: >-
              The state of a Notifier. It is also its memory, so a restart neither loses nor
              repeats a message.
            nullable: true
            properties:
              auditSequence:
                description: The `sequence` of the last entry of the audit trail that was looked at.
                format: int64
                type: integer
              conditions:
                description: "`Ready`, which is False while the spec or the Secret is invalid, or the receiver fails."
                items:
                  description: One aspect of an object's state.
                  properties:
                    causes:
                      description: "For `Stalled`, `Warning` and `Expedited`: one word for each thing that the message reports, up to 20."
                      items:
                        type: string
                      type: array
                    lastTransitionTime:
                      description: When the status last changed.
                      type: string
                    lastUpdateTime:
                      description: When the status, reason or message last changed.
                      type: string
                    message:
                      description: The cause, for a person.
                      type: string
                    reason:
                      description: The cause, as one word.
                      type: string
                    status:
                      description: "`True`, `False` or `Unknown`."
                      type: string
                    type:
                      description: Which aspect.
                      type: string
                  type: object
                type: array
              delivered:
                description: How many messages the receiver has taken.
                format: int64
                type: integer
              dropped:
                description: >-
                  How many were given up, as the queue was full or the receiver refused them for
                  a day.
                format: int64
                type: integer
              firing:
                description: "For Alertmanager: the alerts that fire, with the fields of `queue`."
                items:
                  type: object
                  x-kubernetes-preserve-unknown-fields: true
                type: array
              lastDelivery:
                description: When it last took one.
                type: string
              observedGeneration:
                description: The generation that this status describes.
                format: int64
                type: integer
              observedSecretVersion:
                description: The `resourceVersion` of the Secret that `retryAfter` is for.
                type: string
              observedServer:
                description: "For a git host: a hash of the server that has the statuses in `reported`."
                type: string
              observedType:
                description: A kind of receiver.
                enum:
                - webhook
                - slack
                - teams
                - alertmanager
                - github
                - gitlab
                - gitea
                - bitbucket
                - azuredevops
                nullable: true
                type: string
              queue:
                description: The messages that wait, oldest first.
                items:
                  description: One message, or one commit status.
                  properties:
                    audit:
                      description: "For the event `Audit`: the entry."
                      nullable: true
                      properties:
                        action:
                          description: What a person has asked for.
                          enum:
                          - Approve
                          - Promote
                          - Pause
                          - Resume
                          - Pin
                          - Unpin
                          - Retry
                          - Rollback
                          - Edit
                          nullable: true
                          type: string
                        commit:
                          description: The commit.
                          type: string
                        detail:
                          description: What it does.
                          type: string
                        gitRepo:
                          description: Their GitRepo, or `helmop.` and the name of their HelmOp.
                          type: string
                        id:
                          description: Names the request.
                          type: string
                        kind:
                          description: The kind that it was asked of.
                          type: string
                        names:
                          description: Up to 50 objects of that kind.
                          items:
                            type: string
                          type: array
                        reason:
                          description: Why, from `--reason`.
                          type: string
                        refusal:
                          description: Why the controller refused it.
                          type: string
                        sequence:
                          description: Counts the entries of its namespace from 1.
                          format: int64
                          type: integer
                        stage:
                          description: The stage.
                          type: string
                        time:
                          description: When it was made.
                          type: string
                        user:
                          description: Who made it. Empty for an edit that was made without `tidegate`.
                          type: string
                        verified:
                          default: false
                          description: The API server has checked that name, or that the account may vouch for it.
                          type: boolean
                        via:
                          description: The account that made it for that user, as the dashboard does.
                          type: string
                      type: object
                    bundles:
                      description: Up to 100 Bundles.
                      items:
                        type: string
                      type: array
                    clusterCount:
                      description: How many clusters it is about.
                      format: int64
                      type: integer
                    clusters:
                      description: Up to 500 clusters.
                      items:
                        type: string
                      type: array
                    command:
                      description: What to run next.
                      type: string
                    commit:
                      description: The commit.
                      type: string
                    commitMessage:
                      description: The first line of its message, or the version of a chart or an artifact.
                      type: string
                    event:
                      description: What has happened.
                      enum:
                      - RolloutStarted
                      - RolloutSucceeded
                      - RolloutFailed
                      - RolledBack
                      - ApprovalNeeded
                      - RemovalHeld
                      - SourceFailed
                      - Drifted
                      - ClusterOffline
                      - ClusterOnline
                      - Recovered
                      - Audit
                      - Test
                      nullable: true
                      type: string
                    gitRepos:
                      description: The GitRepos that it is about. A HelmOp has `helmop.` before its name.
                      items:
                        type: string
                      type: array
                    id:
                      description: The same in each attempt to deliver it.
                      type: string
                    message:
                      description: For a person.
                      type: string
                    refusedAt:
                      description: >-
                        When the receiver first refused this very message. Later ones do not wait for
                        it.
                      type: string
                    repository:
                      description: "For a commit status: the repository's path on its host."
                      type: string
                    resolved:
                      description: "For Alertmanager: the alert has ended."
                      type: boolean
                    stage:
                      description: The stage.
                      type: string
                    state:
                      description: How far a commit has come in one stage.
                      enum:
                      - Pending
                      - Succeeded
                      - Failed
                      - Superseded
                      nullable: true
                      type: string
                    time:
                      description: When it was made.
                      type: string
                    totalClusters:
                      description: Out of how many.
                      format: int64
                      type: integer
                  type: object
                type: array
              reported:
                description: What was reported last on each topic.
                items:
                  description: What was reported last on one topic.
                  properties:
                    level:
                      description: A higher one is reported again.
                      format: int64
                      type: integer
                    open:
                      description: "For a problem that has not ended: the ID of its message."
                      type: string
                    repeats:
                      description: How often this value was reported again.
                      format: int64
                      type: integer
                    repository:
                      description: "For a commit status: the repository's path on its host."
                      type: string
                    source:
                      description: The source, or empty for a Cluster.
                      type: string
                    topic:
                      description: Such as the rollout in one stage.
                      type: string
                    value:
                      description: Another value is another occurrence.
                      type: string
                  type: object
                type: array
              retryAfter:
                description: The end of the pause that the receiver has asked for.
                type: string
              sequence:
                description: How many messages were made.
                format: int64
                type: integer
              testError:
                description: Why that test failed.
                type: string
              tested:
                description: The annotation `tidegate.io/test` that was answered last.
                type: string
            type: object
        required:
        - spec
        title: Notifier
        type: object
    served: true
    storage: true
    subresources:
      status: {}
---
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
  annotations:
    helm.sh/resource-policy: keep
  name: audittrails.tidegate.io
spec:
  group: tidegate.io
  names:
    categories:
    - fleet
    kind: AuditTrail
    plural: audittrails
    singular: audittrail
  scope: Namespaced
  versions:
  - name: v1alpha1
    schema:
      openAPIV3Schema:
        description: Who has approved, promoted, paused, pinned, retried or rolled back what.
        properties:
          spec:
            description: >-
              The latest actions of people in one namespace. Only the controller writes it,
              under the name `tidegate`.
            properties:
              droppedUntil:
                description: The time of the newest entry that had to go.
                type: string
              entries:
                description: Oldest first. Up to 1,000, within 500,000 bytes.
                items:
                  description: One action of one person.
                  properties:
                    action:
                      description: What a person has asked for.
                      enum:
                      - Approve
                      - Promote
                      - Pause
                      - Resume
                      - Pin
                      - Unpin
                      - Retry
                      - Rollback
                      - Edit
                      nullable: true
                      type: string
                    commit:
                      description: The commit.
                      type: string
                    detail:
                      description: What it does.
                      type: string
                    gitRepo:
                      description: Their GitRepo, or `helmop.` and the name of their HelmOp.
                      type: string
                    id:
                      description: Names the request.
                      type: string
                    kind:
                      description: The kind that it was asked of.
                      type: string
                    names:
                      description: Up to 50 objects of that kind.
                      items:
                        type: string
                      type: array
                    reason:
                      description: Why, from `--reason`.
                      type: string
                    refusal:
                      description: Why the controller refused it.
                      type: string
                    sequence:
                      description: Counts the entries of its namespace from 1.
                      format: int64
                      type: integer
                    stage:
                      description: The stage.
                      type: string
                    time:
                      description: When it was made.
                      type: string
                    user:
                      description: Who made it. Empty for an edit that was made without `tidegate`.
                      type: string
                    verified:
                      default: false
                      description: The API server has checked that name, or that the account may vouch for it.
                      type: boolean
                    via:
                      description: The account that made it for that user, as the dashboard does.
                      type: string
                  type: object
                type: array
            type: object
        required:
        - spec
        title: AuditTrail
        type: object
    served: true
    storage: true
