//! Reads from git servers. Every call here blocks.
//!
//! An [`Origin`] is asked for a [`Head`], which is fetched into a mirror and read as a [`Commit`]. libgit2 speaks the
//! protocol, over HTTP and SSH connections of our own, since its transports take certificates and host keys
//! from the whole process and the user's home, and each repository needs its own.

mod address;
mod ancestry;
mod checkout;
mod error;
mod files;
mod github_app;
mod gitmodules;
mod known_hosts;
mod mirror;
mod origin;
mod remote;
mod revision;
mod signature;
mod smart_http;
mod ssh;
mod tcp;
mod timeouts;
mod transport;
mod tree;

pub use address::{Address, Scheme};
pub(crate) use address::{GitUrl, Spelling};
pub use checkout::Checkout;
pub use error::GitError;
pub use files::files;
pub use github_app::{GitHubApp, KEYS as GITHUB_APP_KEYS};
pub use mirror::Mirrors;
pub use origin::{Auth, Origin};
pub use remote::{GitRef, Head, resolve};
pub use revision::Revision;
pub use signature::{Signed, signed};
pub use timeouts::set_timeouts;
pub use tree::Commit;
