//! Reads from git servers. Every call here blocks.

mod auth;
mod files;
mod remote;
mod tree;

pub use auth::Auth;
pub use files::files;
pub use remote::{Mirror, resolve, set_timeouts};
pub use tree::Commit;
