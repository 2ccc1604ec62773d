//! Lets members join the hub.
//!
//! - `provision` gives each Cluster a namespace and service accounts, with the roles in `rbac`.
//! - `credentials` ends those that an agent has replaced.
//! - `token` issues ClusterRegistrationTokens, and `enrol` answers the requests that agents make with them.
//! - `install` installs the agent on a Cluster that has a kubeconfig.
//!
//! All but the first keep their rules in a `decide.rs`, as pure functions.

pub mod credentials;
pub mod enrol;
pub mod install;
mod provision;
mod rbac;
pub mod token;

pub use provision::reconcile;
pub use rbac::ensure_roles;
