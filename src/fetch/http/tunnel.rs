//! Opens a TCP connection through an HTTP proxy, for SSH.

use std::io::{self, Read, Write};
use std::net::{TcpStream, ToSocketAddrs};
use std::time::Duration;

use ureq::{Proxy, ProxyProtocol};
use url::Url;

use super::{Login, percent_decode, proxy};

const HEADER_BYTES: usize = 16 << 10;

/// A connection to the host and port of `target`. `None` if `HTTPS_PROXY` names no `http://` proxy for that.
pub fn open(target: &Url, timeout: Duration) -> Option<io::Result<TcpStream>> {
    let proxy = proxy::for_url(target).ok()??;
    (proxy.protocol() == ProxyProtocol::Http).then(|| through(&proxy, target, timeout))
}

fn through(proxy: &Proxy, target: &Url, timeout: Duration) -> io::Result<TcpStream> {
    let mut addresses = (proxy.host().trim_matches(['[', ']']), proxy.port()).to_socket_addrs()?;
    let stream = addresses.find_map(|address| TcpStream::connect_timeout(&address, timeout).ok());
    let mut stream = stream.ok_or_else(|| io::Error::other("the proxy cannot be reached"))?;
    stream.set_read_timeout(Some(timeout))?;
    let authority =
        format!("{}:{}", target.host_str().unwrap_or_default(), target.port_or_known_default().unwrap_or_default());
    let login = proxy.username().map(|username| {
        let login = Login {
            username: percent_decode(username),
            password: percent_decode(proxy.password().unwrap_or_default()),
        };
        format!("Proxy-Authorization: {}\r\n", login.header())
    });
    write!(stream, "CONNECT {authority} HTTP/1.1\r\nHost: {authority}\r\n{}\r\n", login.unwrap_or_default())?;
    // Byte by byte, since the server's own greeting follows at once.
    let mut answer = Vec::new();
    while !answer.ends_with(b"\r\n\r\n") && answer.len() < HEADER_BYTES {
        let mut byte = [0];
        stream.read_exact(&mut byte)?;
        answer.extend(byte);
    }
    match String::from_utf8_lossy(&answer).split_whitespace().nth(1).and_then(|code| code.parse::<u16>().ok()) {
        Some(200) => stream.set_read_timeout(None).map(|()| stream),
        code => Err(io::Error::other(format!("the proxy answers {}", code.unwrap_or_default()))),
    }
}
