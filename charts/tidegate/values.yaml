# How members reach the hub's API server.
hub:
  # Its address, such as https://hub.example.com:6443.
  url: ""
  # The authority that signed its certificate, as PEM, for --set-file.
  ca: ""
# The agents' image, with its tag. Empty means the controller's own.
agentImage: ""
# Shard IDs, such as [a, b]. Each gets a Deployment of its own, beside the unsharded one.
shards: []

# How long a git server may stay silent. A whole fetch may take ten times as long.
gitTimeout: 30s
# Let kustomizations fetch from URLs. The image has no `git`, so files work and bases in git repositories do not.
allowRemoteBases: false
# The loopback and link-local addresses or ranges to which submodules, charts and redirects may lead, as in [127.0.0.1].
allowedLocalAddresses: []
# The hosts that the address in the Secret of a check or a Notifier may name, as in ["*.example.com"]. With none, any host is allowed.
allowedHosts: []
# Docker's credential helpers that the Secrets of a namespace may use, as in [fleet-default/ecr-login]. They must be added
# to the image.
allowedCredentialHelpers: []
# For GitRepos with `decryption.location: Hub`.
sops:
  # Run the sops program for files that need OpenPGP, Vault or a cloud's key service. It must be added to the image.
  allowProgram: false
  # The servers that it may ask for a key, as in [vault.example.com:8200].
  servers: []

webhook:
  # Take webhooks, in plain HTTP, behind the Service tidegate-webhook. A shard's is tidegate-webhook-shard-ID.
  enabled: false
  # The pod's port.
  port: 8080
  service:
    # ClusterIP, NodePort or LoadBalancer.
    type: ClusterIP
    # The Service's port.
    port: 80
    # The Service's annotations, such as those of a load balancer.
    annotations: {}

dashboard:
  # Serve the dashboard, in plain HTTP, behind the Service tidegate-dashboard. It needs `oidc`.
  enabled: false
  # The address at which people open it. Notifications and commit statuses link to it, even if it is not enabled.
  url: ""
  oidc:
    # The provider's URL, such as https://login.example.com.
    issuer: ""
    # The client there. Its redirect URI is the address above, with /auth/callback.
    clientID: ""
    # A Secret in the release's namespace with the key `clientSecret`. A public client needs none.
    secretName: ""
    # Scopes besides openid, email, profile and groups, as in [offline_access].
    scopes: []
    # These four must be as the hub's API server has them, or else as your bindings name people.
    usernameClaim: email
    usernamePrefix: ""
    groupsClaim: groups
    groupsPrefix: ""
  # The longest that a session lasts.
  sessionLifetime: 8h
  # Let it get Secrets and Contents, so that a preview shows the objects that change to people who may get those too.
  previewObjects: false
  # The pod's port.
  port: 9480
  service:
    # ClusterIP, NodePort or LoadBalancer.
    type: ClusterIP
    # The Service's port.
    port: 80
    # The Service's annotations.
    annotations: {}
  # As in a container. Memory grows with the number of deployments.
  resources:
    requests: {cpu: 50m, memory: 64Mi}
    limits: {memory: 2Gi}

image:
  # No image is published. Push the result of `make image` or of the Dockerfile, and name it here.
  repository: tidegate
  # Empty means the chart's appVersion. To pin a digest, write TAG@sha256:DIGEST.
  tag: ""
  # Always, IfNotPresent or Never.
  pullPolicy: IfNotPresent
# Secrets in the release's namespace to pull the image with, such as [{name: registry}].
imagePullSecrets: []

# One pod works, and the others stand by to take over.
replicas: 1
# text or json.
logFormat: text

# The proxy for git servers and chart repositories. Put one with a password in `env`, from a Secret.
proxy:
  # HTTP_PROXY, such as http://proxy.example.com:3128.
  http: ""
  # HTTPS_PROXY.
  https: ""
  # Hosts, .domains and address ranges to reach directly, with commas between. This cluster's API server, localhost,
  # .svc and .cluster.local are always added.
  noProxy: ""
# Authorities to trust beside the image's, as PEM, for --set-file.
# They hold for every git server and chart repository.
extraCACertificates: ""
# More variables, as in a container, such as [{name: RUST_LOG, value: debug}]. One replaces the chart's of its name.
env: []

# The address that the pod listens on. "[::]" takes both IPv4 and IPv6.
listenAddress: "[::]"
probes:
  # The port of /healthz and /readyz.
  port: 9470
monitoring:
  # Also serve fleet_bundledeployment_state, which has seven series for each deployment.
  deploymentMetrics: false
  alerts:
    # Make a PrometheusRule of monitoring/alerts.yaml. The Prometheus operator's CRDs must be installed.
    enabled: false
    # The labels by which your Prometheus selects rules.
    labels: {}
  dashboard:
    # Make a ConfigMap of monitoring/dashboard.json, for Grafana's sidecar.
    enabled: false
    labels: {grafana_dashboard: "1"}

metrics:
  # The port of /metrics, which asks for no credentials.
  port: 9471
  # Make the headless Service tidegate-controller-metrics.
  service: false
  serviceMonitor:
    # Make that Service and a ServiceMonitor. The Prometheus operator's CRDs must be installed.
    enabled: false
    # The time between scrapes. Empty means Prometheus's own.
    interval: ""
    # The labels by which your Prometheus selects ServiceMonitors.
    labels: {}

# As in a container. Memory grows with the number of deployments and the size of bundles.
resources:
  requests: {cpu: 100m, memory: 128Mi}
  limits: {memory: 2Gi}
# The user and group of the pod. Set null where the platform picks them, as OpenShift does.
runAsUser: 65532
# Use the node's network. Probes and metrics then listen on a loopback address that differs for each version of the pod,
# so an upgrade can overlap on one node. A port behind a Service is the node's own, though, and the new pod then waits
# for another node. So does one from `kubectl rollout restart`: on a single node, delete the pod instead.
hostNetwork: false
# As in a pod. With hostNetwork, empty means the node's DNS, and ClusterFirstWithHostNet the cluster's.
dnsPolicy: ""
# The labels that a node must have.
nodeSelector:
  kubernetes.io/os: linux
# As in a pod.
tolerations: []
# As in a pod.
affinity: {}
# The name of a PriorityClass that exists.
priorityClassName: ""
# More labels for the pod.
podLabels: {}
# More annotations for the pod.
podAnnotations: {}
