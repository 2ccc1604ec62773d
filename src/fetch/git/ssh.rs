//! Runs `git-upload-pack` over SSH, with no key or setting of the user that runs us.

use std::io::{self, Read, Write};
use std::net::{TcpStream, ToSocketAddrs};

use anyhow::{Context, anyhow, ensure};
use ssh2::{Channel, ErrorCode, MethodType, Session};

use super::known_hosts::KnownHost;
use super::{Address, Origin, transport};

/// libssh2's codes for a server that was offered the key and did not take it.
const REFUSED: ErrorCode = ErrorCode::Session(-18);
const UNVERIFIED: ErrorCode = ErrorCode::Session(-19);
const TIMEOUT: ErrorCode = ErrorCode::Session(-9);
const COMPLAINT_BYTES: u64 = 4_096;

pub fn open(Origin { address, auth }: &Origin) -> anyhow::Result<UploadPack> {
    ensure!(!auth.ssh_private_key.is_empty(), "it needs an SSH key, and there is none for it");
    ensure!(!address.path.starts_with('-'), "its path would be taken for an option");
    let plain = |error: ssh2::Error| anyhow!("SSH: {}", error.message());
    let known = KnownHost::find(&auth.known_hosts, address.bare_host(), address.port);

    let mut session = Session::new().map_err(plain)?;
    session.set_timeout(transport::longest_silence().as_millis().try_into()?);
    // The unlisted kinds come last, so that a server with none of the listed ones fails the check and not the handshake.
    let mut algorithms = session.supported_algs(MethodType::HostKey).map_err(plain)?;
    algorithms.retain(|name| !name.contains("-cert-"));
    let listed = known.algorithms();
    algorithms.sort_by_key(|name| !listed.contains(name));
    session.method_pref(MethodType::HostKey, &algorithms.join(",")).map_err(plain)?;
    session.set_tcp_stream(connect(address).context("cannot connect")?);
    session.handshake().map_err(plain)?;
    known.check(session.host_key().context("it shows no host key")?.0)?;

    let user = if address.user.is_empty() { "git" } else { &address.user };
    let key = format!("{}\n", auth.ssh_private_key.trim().replace('\r', ""));
    session.userauth_pubkey_memory(user, None, &key, Some("")).map_err(|error| match error.code() {
        REFUSED | UNVERIFIED => anyhow!("it refuses the SSH key for the user {user}"),
        TIMEOUT => plain(error),
        _ => plain(error).context("cannot use the SSH key, which must be a private key with no passphrase"),
    })?;
    let mut channel = session.channel_session().map_err(plain)?;
    channel.exec(&format!("git-upload-pack '{}'", address.path.replace('\'', r"'\''"))).map_err(plain)?;
    Ok(UploadPack(channel))
}

fn connect(address: &Address) -> io::Result<TcpStream> {
    let mut last = io::Error::other("the host has no address");
    for candidate in (address.bare_host(), address.port).to_socket_addrs()? {
        match TcpStream::connect_timeout(&candidate, transport::longest_silence()) {
            Ok(stream) => return stream.set_nodelay(true).map(|()| stream),
            Err(error) => last = error,
        }
    }
    Err(last)
}

pub struct UploadPack(Channel);

impl Read for UploadPack {
    /// The protocol marks its own end, so the stream's end is a failure, which the server explains on standard error.
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        let bytes = self.0.read(buffer)?;
        let mut complaint = Vec::new();
        if bytes == 0 {
            self.0.stderr().take(COMPLAINT_BYTES).read_to_end(&mut complaint)?;
        }
        if complaint.is_empty() { Ok(bytes) } else { Err(io::Error::other(String::from_utf8_lossy(&complaint).trim())) }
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
