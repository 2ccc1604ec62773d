//! Tidegate rolls what is in git out to a fleet of Kubernetes clusters.
//!
//! Only [`api`] is a public interface. The other modules are shared by Tidegate's own programs, and may change in
//! any release.

// A module imports only from those above it, which a test checks.
pub mod api;

#[doc(hidden)]
pub mod base;

#[doc(hidden)]
pub mod targeting;

#[doc(hidden)]
pub mod template;

#[doc(hidden)]
pub mod render;

#[doc(hidden)]
pub mod source;

#[cfg(feature = "fetch")]
#[doc(hidden)]
pub mod fetch;

#[doc(hidden)]
pub mod compare;

#[doc(hidden)]
pub mod status;

#[doc(hidden)]
pub mod rollout;

#[doc(hidden)]
pub mod variant;

#[doc(hidden)]
pub mod stored;

#[doc(hidden)]
pub mod runtime;

#[doc(hidden)]
pub mod hub;

#[doc(hidden)]
pub mod dispatch;

#[cfg(test)]
mod fuzz;
#[cfg(test)]
mod testing;
