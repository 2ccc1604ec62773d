//! What is needed to reach a private server.

/// The credentials for a server, and what to trust it by. Empty fields are unset.
#[derive(Clone, Default)]
pub struct Auth {
    pub username: String,
    pub password: String,
    pub ssh_private_key: String,
    pub known_hosts: String,
    pub ca_bundle: Vec<u8>,
    pub insecure_skip_tls_verify: bool,
}
