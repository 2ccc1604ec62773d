# What `tidegate cluster add` printed, for --set-file. It is stored in the Secret tidegate-agent-bootstrap, under the key
# `kubeconfig`; you may also make that Secret yourself. It ends once the agent has registered. A new one registers anew.
bootstrap: ""
# The same in base64, for a one-line --set. It counts only if `bootstrap` is empty.
bootstrapBase64: ""
# This cluster is the hub, and manages itself. It needs no bootstrap kubeconfig.
local: false
# The name of the Cluster, for an agent that registers itself.
clusterName: ""
# The labels of that Cluster. Values are strings, so a number needs --set-string.
labels: {}
# The time between heartbeats.
checkinInterval: 60s
# The namespace in which bundles' service accounts are looked up. Empty means the release's. Fleet has cattle-fleet-system.
serviceAccountNamespace: ""
# The service account of bundles that name none. Empty means the agent's own rights.
defaultServiceAccount: ""
# Deploy the bundles that Fleet has not deployed, although Fleet's agent runs on this cluster.
besideFleet: false
# For GitRepos whose keys are on the member.
sops:
  # Run the sops program for files that need OpenPGP, Vault or a cloud's key service. It must be added to the image.
  allowProgram: false
  # The servers that it may ask for a key, as in [vault.example.com:8200].
  servers: []

# Make a PriorityClass for the agent, such as {value: 1000000, preemptionPolicy: Never}. The policy defaults to
# PreemptLowerPriority. Kubernetes lets neither change: first delete the class, tidegate-member-NAMESPACE.
priorityClass: {}
# Make a PodDisruptionBudget, with either minAvailable or maxUnavailable, as a number or a percentage. With one replica,
# {minAvailable: 1} keeps its node from being drained.
podDisruptionBudget: {}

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

# The proxy for reaching the hub. Put one with a password in `env`, from a Secret.
proxy:
  # HTTP_PROXY, such as http://proxy.example.com:3128.
  http: ""
  # HTTPS_PROXY.
  https: ""
  # Hosts, .domains and address ranges to reach directly, with commas between. This cluster's API server, localhost,
  # .svc and .cluster.local are always added.
  noProxy: ""
# Authorities to trust beside the image's, as PEM, for --set-file.
# They hold for the hub only if the bootstrap kubeconfig names no authority of its own.
extraCACertificates: ""
# More variables, as in a container, such as [{name: RUST_LOG, value: debug}]. One replaces the chart's of its name.
env: []

# The address that the pod listens on. "[::]" takes both IPv4 and IPv6.
listenAddress: "[::]"
probes:
  # The port of /healthz and /readyz.
  port: 9472
metrics:
  # The port of /metrics, which asks for no credentials.
  port: 9473
  # Make the headless Service tidegate-agent-metrics.
  service: false
  serviceMonitor:
    # Make that Service and a ServiceMonitor. The Prometheus operator's CRDs must be installed.
    enabled: false
    # The time between scrapes. Empty means Prometheus's own.
    interval: ""
    # The labels by which your Prometheus selects ServiceMonitors.
    labels: {}

# As in a container. Up to eight `helm` processes run at once, and each takes about 70 MB.
resources:
  requests: {cpu: 50m, memory: 64Mi}
  limits: {memory: 1Gi}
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
