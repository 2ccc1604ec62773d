//! The labels, annotations and finalizers that Tidegate sets or reads.

/// On a Bundle and its deployments: the GitRepo that made it.
pub const REPO_NAME: &str = "fleet.cattle.io/repo-name";
/// On a Bundle and its deployments: the HelmOp that made it.
pub const HELMOP_NAME: &str = "fleet.cattle.io/fleet-helm-name";
/// On a HelmOp, until its Bundle is gone.
pub const HELMOP_FINALIZER: &str = "fleet.cattle.io/helmop-finalizer";
/// An annotation on a HelmOp's Bundle: the version and the digest that each of its charts was resolved to, as JSON.
pub const RESOLVED_CHARTS: &str = "tidegate.io/resolved-charts";
/// On a Bundle: the commit it was read from. On a deployment: the commit that last changed it.
pub const COMMIT: &str = "fleet.cattle.io/commit";
/// On a deployment: the name of its Bundle.
pub const BUNDLE_NAME: &str = "fleet.cattle.io/bundle-name";
/// On a deployment: the namespace of its Bundle.
pub const BUNDLE_NAMESPACE: &str = "fleet.cattle.io/bundle-namespace";
/// A deployment's label and a cluster namespace's annotation: the name of the Cluster.
pub const CLUSTER: &str = "fleet.cattle.io/cluster";
/// A deployment's label and a cluster namespace's annotation: the namespace of the Cluster.
pub const CLUSTER_NAMESPACE: &str = "fleet.cattle.io/cluster-namespace";
/// `"true"` on the hub objects that the controller makes for a cluster.
pub const MANAGED: &str = "fleet.cattle.io/managed";
/// On a deployment: the Content of its staged revision.
pub const CONTENT_NAME: &str = "fleet.cattle.io/content-name";
/// On a Cluster: a second name that `clusterName` matches.
pub const CLUSTER_DISPLAY_NAME: &str = "management.cattle.io/cluster-display-name";
/// On a GitRepo, Bundle, Cluster, ClusterGroup, Schedule or token: the shard that reconciles it.
pub const SHARD: &str = "fleet.cattle.io/shard-ref";

/// An annotation on a token's own namespace: that token, as `namespace/name`.
pub const TOKEN: &str = "tidegate.io/token";
/// An annotation on a token's own namespace: how many Clusters the token has admitted, as JSON.
pub const ADMISSIONS: &str = "tidegate.io/admissions";
/// An annotation on an agent's Lease: which credential it has stored.
pub const RECEIPT: &str = "tidegate.io/credential-receipt";
/// An annotation on a cluster's hub namespace: the UID of the account `agent` for which the bootstrap was last ended.
pub const REGISTERED: &str = "tidegate.io/registered";
/// An annotation on the account `agent-renewal`: the Secret with the lasting token that the agent is to take next.
pub const NEXT_TOKEN: &str = "tidegate.io/next-token";
/// A GitRepo's annotation: the earlier GitRepo whose default release names it keeps, as JSON.
pub const LINEAGE: &str = "tidegate.io/lineage";
/// A Bundle's annotation: the name of that earlier GitRepo.
pub const RELEASES_OF: &str = "tidegate.io/releases-of";
/// An annotation on a hub namespace: the GitRepos with charts that were deleted from it lately, as JSON.
pub const DELETED_GITREPOS: &str = "tidegate.io/deleted-gitrepos";
/// A Cluster's annotation: the hash of the `clientRandom` that enrolled it.
pub const ENROLLED_BY: &str = "tidegate.io/enrolled-by";
/// An annotation on a kubeconfig's Secret: the other namespaces whose Clusters may use it, with commas between.
pub const SHARED_WITH: &str = "tidegate.io/shared-with";
/// An annotation on an agent's Lease: its version.
pub const AGENT_VERSION: &str = "tidegate.io/agent-version";
/// An annotation on an agent's Lease: its version, a space, and what that version can read, with commas between.
pub const AGENT_FEATURES: &str = "tidegate.io/agent-features";
/// An annotation on an agent's Lease: the public half of its own age key.
pub const AGE_RECIPIENT: &str = "tidegate.io/age-recipient";
/// An annotation on a member's Secret with keys: more hub namespaces whose bundles may use it, with commas between.
pub const KEY_NAMESPACES: &str = "tidegate.io/namespaces";
/// `"false"` as an annotation on an encrypted object, which is then applied as it is, for an operator to decrypt.
pub const DECRYPT: &str = "tidegate.io/decrypt";
/// An annotation on a SourceRevision: why its GitRepo's `verify` refuses it.
pub const UNVERIFIED: &str = "tidegate.io/unverified";
/// An annotation on an agent's Lease: its member's version.
pub const KUBERNETES_VERSION: &str = "tidegate.io/kubernetes-version";
/// The start of an annotation that says who has steered an object. The controller moves it to the AuditTrail.
pub const AUDIT_PREFIX: &str = "tidegate.io/audit.";
/// The start of one that an account writes for another user. That takes the verb `vouch` on `audittrails`.
pub const VOUCHED_AUDIT_PREFIX: &str = "tidegate.io/audit.for-";
/// A Notifier's annotation. Any change to it has a test sent.
pub const TEST: &str = "tidegate.io/test";
/// A GitRepo's annotation. Any change to it has the repository polled now.
pub const POLL: &str = "tidegate.io/poll";
/// On a Bundle: the NAME given to `tidegate apply`.
pub const APPLIED_AS: &str = "tidegate.io/applied-as";
/// A Bundle's annotation: the folder it was read from.
pub const FOLDER: &str = "tidegate.io/folder";
/// A Bundle's annotation: the folder in which `tidegate apply` ran.
pub const APPLIED_IN: &str = "tidegate.io/applied-in";
/// A Bundle's annotation: what `tidegate approve` and `tidegate rollback` have asked, as JSON.
pub const REQUESTS: &str = "tidegate.io/requests";
/// A Bundle's annotation: when it was last read with another content, and a hash of that content.
pub const READ: &str = "tidegate.io/read";
/// A Bundle's annotation: hashes of its chart's name and templates.
pub const CHART: &str = "tidegate.io/chart";
/// An annotation on one Bundle of a source: a folder that could not be read, or empty while Bundles are written.
pub const UNPUBLISHED: &str = "tidegate.io/unpublished";
/// A Bundle's annotation: its source's latest commit could not be published for it, so it is from an earlier one.
pub const BEHIND: &str = "tidegate.io/behind";
/// A Bundle's annotation: when its folder was found gone. It is deleted once its removals have begun.
pub const RETIRED: &str = "tidegate.io/retired";
/// A Bundle's annotation: the commit in which its folder was found gone.
pub const RETIRED_BY: &str = "tidegate.io/retired-by";
/// A Bundle's annotation: the retired Bundles whose objects it has, as after a rename, with commas between.
pub const REPLACES: &str = "tidegate.io/replaces";
/// A Bundle's annotation: a hash of the kinds and names in its files.
pub const OBJECTS: &str = "tidegate.io/objects";
/// A Bundle's annotation: the objects that a commit has moved into it, as `bundle/Kind/name` with commas between.
pub const MOVED_IN: &str = "tidegate.io/moved-in";
/// A Bundle's annotation: the Bundles that had its chart before, under other release names, with commas between.
pub const RENAMED_FROM: &str = "tidegate.io/renamed-from";
/// A Bundle's annotation: its GitRepo has stages, so no cluster gets it while that GitRepo is missing.
pub const STAGED: &str = "tidegate.io/staged";
/// A Bundle's annotation: its deletion removes nothing, and leaves its deployments as orphans.
pub const ABANDONED: &str = "tidegate.io/abandoned";
/// A Bundle's annotation: it was paused by hand, which also holds its removal once its folder is gone.
pub const PAUSED: &str = "tidegate.io/paused";
/// A Bundle's annotation: the removals that began to wait up to this time are approved.
pub const REMOVALS_APPROVED: &str = "tidegate.io/removals-approved";
/// A Bundle's annotation: the kept volumes whose deletion is approved, as hashes with commas between.
pub const VOLUMES_APPROVED: &str = "tidegate.io/volumes-approved";
/// An annotation on a cluster's hub namespace: the removals that began there lately with no approval, as JSON.
pub const RECENT_REMOVALS: &str = "tidegate.io/recent-removals";
/// An annotation on an agent's Lease: the deployments that it has a record of, and the hub has not.
pub const ORPHANS: &str = "tidegate.io/orphans";
/// An annotation on an agent's Lease: the volumes of its orphans, as JSON.
pub const KEPT_VOLUMES: &str = "tidegate.io/kept-volumes";
/// An annotation on an agent's Lease: the releases of Fleet's that no deployment claims.
pub const UNCLAIMED: &str = "tidegate.io/unclaimed";
/// An annotation on any object of a deployment on a member: the agent changes nothing of that deployment.
pub const SUSPEND: &str = "tidegate.io/suspend";
/// `"true"` as an annotation in a manifest: the object may be deleted and created anew to change an immutable field.
pub const REPLACE: &str = "tidegate.io/replace";
/// An annotation in a manifest: a whole number. Each wave is applied once the one before it is healthy.
pub const WAVE: &str = "tidegate.io/wave";
/// An annotation on a hook outside a chart: the run that created it.
pub const HOOK_RUN: &str = "tidegate.io/hook-run";
/// An annotation on a copy with `restart`, and on the pod templates that read it: a keyed hash of its data.
pub const COPY_HASH: &str = "tidegate.io/copy-hash";
/// An annotation on a copy: the name of its original on the hub, if that is another.
pub const COPY_OF: &str = "tidegate.io/copy-of";
/// A Bundle's annotation: when `tidegate sync --bundle` was last run for each cluster, as JSON.
pub const REAPPLY: &str = "tidegate.io/reapply";
/// A Bundle's annotation: a hash of its files and values, and that of another reading of the folder that they stand for.
pub const FILES: &str = "tidegate.io/files";
/// `"true"` as an annotation on the objects of the agent's own chart, which are never deleted.
pub const PART_OF_AGENT: &str = "tidegate.io/part-of-agent";
/// `"true"` on the Secrets that hold values. The controller deletes them once nothing refers to them.
pub const VALUES: &str = "tidegate.io/values";
/// On every object that an agent applies: the deployment that owns it. Empty on a Namespace, which has no owner.
pub const DEPLOYMENT: &str = "tidegate.io/deployment";

/// Keeps a GitRepo until its Bundles are gone.
pub const GITREPO_FINALIZER: &str = "fleet.cattle.io/gitrepo-finalizer";
/// Keeps a Bundle until each of its deployments has `spec.remove` set.
pub const BUNDLE_FINALIZER: &str = "fleet.cattle.io/bundle-finalizer";
/// Keeps a Cluster until its agent's access is revoked.
pub const CLUSTER_FINALIZER: &str = "fleet.cattle.io/cluster-finalizer";
