//! Tidegate rolls what is in git out to a fleet of Kubernetes clusters.
//!
//! Only [`api`] is a public interface. The other modules are shared by Tidegate's own programs, and may change in
//! any release.

pub mod api;

#[cfg(feature = "fetch")]
#[doc(hidden)]
pub mod charts;
#[doc(hidden)]
pub mod compare;
#[doc(hidden)]
pub mod diagnostic;
#[doc(hidden)]
pub mod fleet;
#[cfg(feature = "fetch")]
#[doc(hidden)]
pub mod git;
#[doc(hidden)]
pub mod gzip;
#[doc(hidden)]
pub mod helm;
#[doc(hidden)]
pub mod limits;
#[doc(hidden)]
pub mod names;
#[doc(hidden)]
pub mod object;
#[doc(hidden)]
pub mod policy;
#[doc(hidden)]
pub mod preview;
#[doc(hidden)]
pub mod program;
#[cfg(feature = "fetch")]
mod proxy;
#[doc(hidden)]
pub mod readback;
#[doc(hidden)]
pub mod render;
#[doc(hidden)]
pub mod rollout;
#[doc(hidden)]
pub mod runtime;
#[doc(hidden)]
pub mod secrets;
#[doc(hidden)]
pub mod source;
#[doc(hidden)]
pub mod status;
#[doc(hidden)]
pub mod stored;
#[doc(hidden)]
pub mod support;
#[doc(hidden)]
pub mod syntax;
#[doc(hidden)]
pub mod targeting;
#[doc(hidden)]
pub mod template;
#[doc(hidden)]
pub mod variant;
#[doc(hidden)]
pub mod version_range;
#[doc(hidden)]
pub mod window;
#[doc(hidden)]
pub mod yaml;

#[cfg(test)]
mod fuzz;
#[cfg(test)]
mod testing;
