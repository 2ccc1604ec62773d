//! Runs `git-upload-pack` over SSH, without the keys and settings in this machine's `~/.ssh`.

use std::io::{self, Read, Write};

use ssh2::{Channel, ErrorCode, MethodType, Session};

use super::error::GitError;
use super::known_hosts::KnownHost;
use super::origin::Origin;
use super::{tcp, timeouts};

/// libssh2's codes for a server that was offered the key and did not take it.
const REFUSED: ErrorCode = ErrorCode::Session(-18);
const UNVERIFIED: ErrorCode = ErrorCode::Session(-19);
const TIMEOUT: ErrorCode = ErrorCode::Session(-9);
const STDERR_BYTES: u64 = 4_096;

pub fn open(origin: &Origin) -> Result<UploadPack, GitError> {
    let Origin { address, auth, .. } = origin;
    if auth.ssh_private_key.is_empty() {
        return Err(GitError::Failed("it needs an SSH key, and there is none for it".into()));
    }
    if address.path.starts_with('-') {
        return Err(GitError::Invalid("its path would be taken for an option".into()));
    }
    let known = KnownHost::find(&auth.known_hosts, address.bare_host(), address.port);

    let mut session = Session::new()?;
    session.set_timeout(timeouts::idle().as_millis().try_into().unwrap_or(u32::MAX));
    // The unlisted kinds come last, so that a server with only those fails the check and not the handshake.
    let mut algorithms = session.supported_algs(MethodType::HostKey)?;
    algorithms.retain(|name| !name.contains("-cert-"));
    let listed = known.algorithms();
    algorithms.sort_by_key(|name| !listed.contains(name));
    session.method_pref(MethodType::HostKey, &algorithms.join(","))?;
    session.set_tcp_stream(tcp::connect_ssh(origin)?);
    session.handshake()?;
    let (host_key, _) = session.host_key().ok_or_else(|| GitError::Failed("it shows no host key".into()))?;
    known.check(host_key)?;

    let user = address.user.as_deref().unwrap_or("git");
    let key = format!("{}\n", auth.ssh_private_key.trim().replace('\r', ""));
    session.userauth_pubkey_memory(user, None, &key, Some(&auth.ssh_passphrase)).map_err(|error| {
        match error.code() {
            REFUSED | UNVERIFIED => GitError::Failed(format!("it refuses the SSH key for the user {user}")),
            TIMEOUT => error.into(),
            _ if auth.ssh_passphrase.is_empty() => GitError::from(error)
                .about("cannot use the SSH key; give a private key, and its `passphrase` if it has one"),
            _ => GitError::from(error)
                .about("cannot use the SSH key; check that it is a private key, and its passphrase"),
        }
    })?;
    let mut channel = session.channel_session()?;
    channel.exec(&format!("git-upload-pack '{}'", address.path.replace('\'', r"'\''")))?;
    Ok(UploadPack(channel))
}

pub struct UploadPack(Channel);

impl Read for UploadPack {
    /// The protocol marks its own end, so the stream's end is a failure, which the server explains on standard error.
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        let bytes = self.0.read(buffer)?;
        let mut stderr = Vec::new();
        if bytes == 0 {
            self.0.stderr().take(STDERR_BYTES).read_to_end(&mut stderr)?;
        }
        if stderr.is_empty() { Ok(bytes) } else { Err(io::Error::other(String::from_utf8_lossy(&stderr).trim())) }
    }
}

impl Write for UploadPack {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        self.0.write(bytes)
    }

    /// libssh2 buffers no writes, and its flush would throw away what is still to be read.
    fn flush(&mut self) -> io::Result<()> {
        Ok(())
    }
}
