//! The agent's connection to the hub.
//!
//! The agent registers with a short-lived bootstrap kubeconfig (`bootstrap`), which it may first have to get with a
//! ClusterRegistrationToken (`enrol`). It exchanges that for two tokens of its own (`tokens`), stores them on the
//! member (`credential`), and keeps them valid (`renewal`). `connection` is the client that uses them. Its
//! heartbeat says which credential is stored (`claims`), and the hub then ends the earlier ones.

pub mod bootstrap;
mod claims;
mod connection;
mod credential;
mod enrol;
mod error;
mod renewal;
mod tokens;

pub use connection::HubConnection;
pub use renewal::CredentialManager;
