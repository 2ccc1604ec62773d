//! The HTTP set-up that git and charts share: TLS, the proxy, time-outs and the check of addresses.
//!
//! Nothing here follows a redirect or adds credentials by itself, as git and charts have different rules for both.

mod agent;
mod login;
mod proxy;
pub mod rate_limits;
mod resolver;
mod tls;
pub mod tunnel;

pub use agent::{Agent, Settings, check_proxied, tls_error};
pub use login::{Login, percent_decode};
pub use resolver::refusal;
pub use tls::{certificates, has_authority};
