//! The HTTP set-up that git and charts share: TLS, the proxy and time-outs.
//!
//! Nothing here follows a redirect or adds credentials by itself, as git and charts have different rules for both.

mod agent;
mod login;
mod proxy;
mod tls;

pub use agent::{Agent, Settings, tls_error};
pub use login::{Login, percent_decode};
pub use tls::{certificates, has_authority};
