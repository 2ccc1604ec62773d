//! Reads from git servers. Every call here blocks.
//!
//! An [`Origin`] is asked for a [`Head`], which is fetched into a mirror and read as a [`Commit`]. libgit2 speaks the
//! protocol, over HTTP and SSH connections of our own: its own take their trust from the process and the user's home.

mod address;
mod checkout;
mod files;
mod gitmodules;
mod http;
mod known_hosts;
mod mirror;
mod origin;
mod remote;
mod revision;
mod ssh;
mod tls;
mod transport;
mod tree;

pub use address::{Address, Scheme};
pub use checkout::Checkout;
pub use files::files;
pub use mirror::Mirrors;
pub use origin::{Auth, Origin};
pub use remote::{GitRef, Head, resolve};
pub use revision::Revision;
pub use transport::set_timeouts;
pub use tree::Commit;
