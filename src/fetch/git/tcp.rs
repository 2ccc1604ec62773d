//! Opens the connections for SSH and the git protocol, to only those addresses that an origin may resolve to.

use std::io::{self, Write};
use std::net::{SocketAddr, TcpStream, ToSocketAddrs};

use url::Url;

use super::error::GitError;
use super::origin::Origin;
use super::timeouts;
use crate::http;

const GIT_PORT: u16 = 9418;
/// The longest packet of the git protocol.
const PACKET_BYTES: usize = 65_520;

/// Through `HTTPS_PROXY` if that applies, and else directly, since many proxies pass only port 443.
pub fn connect_ssh(origin: &Origin) -> Result<TcpStream, GitError> {
    let Ok(target) = Url::parse(&format!("https://{}:{}", origin.address.host, origin.address.port)) else {
        return connect(origin);
    };
    origin.guard().map(|reach| http::check_proxied(&target, reach)).transpose()?;
    match http::tunnel::open(&target, timeouts::idle()) {
        Some(Ok(stream)) => Ok(stream),
        Some(Err(refusal)) => connect(origin).map_err(|error| error.about(format!("{refusal}; without it"))),
        None => connect(origin),
    }
}

fn connect(origin: &Origin) -> Result<TcpStream, GitError> {
    let failed = |error: io::Error| GitError::from(error).about("cannot connect");
    let resolved = (origin.address.bare_host(), origin.address.port).to_socket_addrs().map_err(failed)?;
    let allowed: Vec<SocketAddr> = match origin.guard() {
        Some(reach) => reach.filter(resolved)?,
        None => resolved.collect(),
    };
    let mut last = io::Error::other("the host has no address");
    for candidate in allowed {
        match TcpStream::connect_timeout(&candidate, timeouts::idle()) {
            Ok(stream) => return stream.set_nodelay(true).map(|()| stream).map_err(failed),
            Err(error) => last = error,
        }
    }
    Err(failed(last))
}

/// Asks a `git://` server for `git-upload-pack`.
pub fn upload_pack(origin: &Origin) -> Result<TcpStream, GitError> {
    let address = &origin.address;
    let path = address.path.strip_prefix('/').filter(|rest| rest.starts_with('~')).unwrap_or(&address.path);
    let port = if address.port == GIT_PORT { String::new() } else { format!(":{}", address.port) };
    let request = format!("git-upload-pack {path}\0host={}{port}\0", address.host);
    let length = request.len() + 4;
    if length > PACKET_BYTES || path.contains(char::is_control) {
        return Err(GitError::Invalid("its path is too long, or has a control character".into()));
    }
    let mut stream = connect(origin)?;
    stream.set_read_timeout(Some(timeouts::idle()))?;
    stream.set_write_timeout(Some(timeouts::idle()))?;
    stream.write_all(format!("{length:04x}{request}").as_bytes())?;
    Ok(stream)
}
