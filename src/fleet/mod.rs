//! What a Bundle comes to on each cluster of a fleet, with no I/O. The controller writes what this decides, and the
//! CLI explains it.

mod account;
mod caches;
mod candidate;
pub mod decide;
mod depends;
mod deployment;
mod pass;
pub mod places;
pub mod shadow;
mod siblings;
mod stamp;
pub mod targets;
#[cfg(test)]
mod tests;
pub mod windows;
mod withdraw;

pub use account::{Account, Accounts, Version};
pub use caches::{Caches, bundle_of, cluster_of, is_deleted, repo_of};
pub use deployment::Deployment;
pub use pass::Pass;

/// The namespace of a deployment's Bundle, and the GitRepo or the `tidegate apply` that made it.
pub fn source_of(deployment: &impl kube::ResourceExt) -> [Option<&String>; 3] {
    use crate::api::labels::{APPLIED_AS, BUNDLE_NAMESPACE, REPO_NAME};
    [BUNDLE_NAMESPACE, REPO_NAME, APPLIED_AS].map(|label| deployment.labels().get(label))
}
