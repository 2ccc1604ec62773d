# Rules for widely used operators whose status the conventions would misread. They have the form of `healthCheckExprs`.
# With no `current`, the conventions decide all that the other two expressions leave open.

# Argo: `Running` means that these have yet to end.
- apiVersion: argoproj.io/v1alpha1
  kind: AnalysisRun
  failed: &argo-failed status.?phase.orValue('') in ['Failed', 'Error']
  current: status.?phase.orValue('') == 'Successful'
- apiVersion: argoproj.io/v1alpha1
  kind: Experiment
  failed: *argo-failed
  current: status.?phase.orValue('') == 'Successful'
- apiVersion: argoproj.io/v1alpha1
  kind: Workflow
  failed: *argo-failed
  current: status.?phase.orValue('') == 'Succeeded'

# Cilium: the other conditions of a pool hold counts, and are always Unknown.
- apiVersion: cilium.io/v2
  kind: CiliumLoadBalancerIPPool
  current: status.?conditions.orValue([]).exists(c, c.type.endsWith('Conflict') && c.status != 'True')

# Flux: an OCI repository gets no status, since nothing is fetched for it.
- apiVersion: source.toolkit.fluxcd.io/v1
  kind: HelmRepository
  failed: status.?conditions.orValue([]).exists(c, c.type == 'Stalled' && c.status == 'True')
  current: >-
    spec.?type.orValue('') == 'oci' || status.?conditions.orValue([]).exists(c, c.type == 'Ready' && c.status != 'False'
    && c.status != 'Unknown')

# Gloo Edge: older versions write the state as a number. 1 is accepted, 2 rejected, and 3 a warning.
- apiVersion: gateway.solo.io/v1
  inProgress: &gloo-pending status.?state.orValue('') in [0, 3]
  failed: &gloo-rejected status.?state.orValue('') == 2
- apiVersion: gloo.solo.io/v1
  inProgress: *gloo-pending
  failed: *gloo-rejected

# KServe: the last model goes on serving, and stays Ready, when the new one cannot be loaded.
- apiVersion: serving.kserve.io/v1beta1
  kind: InferenceService
  inProgress: status.?modelStatus.?transitionStatus.orValue('') == 'InProgress'
  failed: status.?modelStatus.?transitionStatus.orValue('') in ['BlockedByFailedLoad', 'InvalidSpec']

# KubeVirt: a machine that is meant to be off is not Ready.
- apiVersion: kubevirt.io/v1
  kind: VirtualMachine
  current: status.?ready.orValue(false) || status.?printableStatus.orValue('') == 'Stopped' && !spec.?running.orValue(false)
    && spec.?runStrategy.orValue('') != 'Always'

# MinIO: the state is a sentence, and only one of them means that all is well.
- apiVersion: minio.min.io/v2
  kind: Tenant
  current: status.?currentState.orValue('') == 'Initialized' && status.?healthStatus.orValue('') != 'red'

# Operator Lifecycle Manager: an upgrade that waits for a person leaves the installed version running.
- apiVersion: operators.coreos.com/v1alpha1
  kind: Subscription
  current: >-
    has(status.installedCSV) && status.?conditions.orValue([]).all(c, c.status != 'True'
    || c.type == 'InstallPlanMissing' || c.type.endsWith('Deprecated') || c.?reason.orValue('') == 'RequiresApproval')

# Rook: a Ceph cluster stays Ready whatever its health is.
- apiVersion: ceph.rook.io/v1
  kind: CephCluster
  inProgress: status.?ceph.?health.orValue('') == 'HEALTH_ERR'
