//! The labels, annotations and finalizers that Tidegate sets or reads.

/// On a Bundle and its deployments: the GitRepo that made it.
pub const REPO_NAME: &str = "fleet.cattle.io/repo-name";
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

/// On a Bundle: the NAME given to `tidegate apply`.
pub const APPLIED_AS: &str = "tidegate.io/applied-as";
/// A Bundle's annotation: the folder it was read from.
pub const FOLDER: &str = "tidegate.io/folder";
/// A Bundle's annotation: the folder in which `tidegate apply` ran.
pub const APPLIED_IN: &str = "tidegate.io/applied-in";
/// A Bundle's annotation: what `tidegate approve` and `tidegate rollback` have asked, as JSON.
pub const REQUESTS: &str = "tidegate.io/requests";
/// `"true"` on the Secrets that hold values. The controller deletes them once nothing refers to them.
pub const VALUES: &str = "tidegate.io/values";
/// On every object that an agent applies: the deployment that owns it. Empty on a Namespace, which has no owner.
pub const DEPLOYMENT: &str = "tidegate.io/deployment";

/// Keeps a GitRepo until its Bundles are gone.
pub const GITREPO_FINALIZER: &str = "fleet.cattle.io/gitrepo-finalizer";
/// Keeps a Bundle until each of its deployments has an order to remove.
pub const BUNDLE_FINALIZER: &str = "fleet.cattle.io/bundle-finalizer";
/// Keeps a Cluster until its agent's access is revoked.
pub const CLUSTER_FINALIZER: &str = "fleet.cattle.io/cluster-finalizer";
