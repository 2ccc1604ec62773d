//! Sends one JSON patch request again and again, in a tenth of the bytes of an ordinary call.
//!
//! The token and the answer's body make up nearly all of such a call. HTTP/2 can send a header once for each connection,
//! and can decline a body. The crate `h2` never does the first for `Authorization`, so these few frames are written here
//! (RFC 9113 and RFC 7541). Anything but a plain success is an error, after which the caller uses its ordinary client.

use std::io;
use std::sync::Arc;
use std::time::Duration;

use kube::Config;
use kube::client::ConfigExt;
use rustls::pki_types::ServerName;
use tokio::io::{AsyncRead, AsyncReadExt, AsyncWrite, AsyncWriteExt};
use tokio::net::TcpStream;
use tokio_rustls::TlsConnector;
use tokio_rustls::client::TlsStream;

const PROTOCOL: &[u8] = b"h2";
const PREFACE: &[u8] = b"PRI * HTTP/2.0\r\n\r\nSM\r\n\r\n";
/// No server push, and a window of zero for each answer, so that no body is ever sent.
const OUR_SETTINGS: [u8; 12] = [0, 2, 0, 0, 0, 0, 0, 4, 0, 0, 0, 0];
/// What every server takes on a connection before it must grant more. A new connection is cheaper than counting grants.
const SEND_WINDOW: usize = 65_535;
const LONGEST_FRAME: usize = 16_384;

const DATA: u8 = 0;
const HEADERS: u8 = 1;
const RST_STREAM: u8 = 3;
const SETTINGS: u8 = 4;
const PING: u8 = 6;
const GOAWAY: u8 = 7;
const END_STREAM: u8 = 1;
const ACK: u8 = 1;
const END_HEADERS: u8 = 4;
const CANCEL: u32 = 8;

/// HPACK's codes for `:scheme: https` and `:status: 200`, and the index of the newest entry of a connection's table.
const SCHEME_HTTPS: u8 = 0x87;
const STATUS_OK: u8 = 0x88;
const NEWEST_ENTRY: u8 = 62;

pub struct RepeatedPatch {
    tls: TlsConnector,
    host: String,
    port: u16,
    server_name: ServerName<'static>,
    authority: String,
    path: String,
    open: Option<Connection<TlsStream<TcpStream>>>,
}

impl RepeatedPatch {
    /// `None` if the server is behind a proxy, or speaks no TLS.
    pub fn new(config: &Config, path: &str) -> Option<Self> {
        let url = &config.cluster_url;
        if config.proxy_url.is_some() || url.scheme() != Some(&http::uri::Scheme::HTTPS) {
            return None;
        }
        let mut tls = config.rustls_client_config().ok()?;
        tls.alpn_protocols = vec![PROTOCOL.into()];
        let host = url.host()?.trim_matches(['[', ']']).to_owned();
        Some(Self {
            tls: Arc::new(tls).into(),
            server_name: config.tls_server_name.clone().unwrap_or(host.clone()).try_into().ok()?,
            host,
            port: url.port_u16().unwrap_or(443),
            authority: url.authority()?.to_string(),
            path: format!("{}{path}", url.path().trim_end_matches('/')),
            open: None,
        })
    }

    /// Succeeds only if the server answers 200.
    pub async fn send(&mut self, token: &str, patch: &[u8], patience: Duration) -> io::Result<()> {
        let headers = [
            (":method", "PATCH".to_owned()),
            (":authority", self.authority.clone()),
            (":path", self.path.clone()),
            ("content-type", "application/json-patch+json".into()),
            ("authorization", format!("Bearer {token}")),
        ];
        let attempt = async {
            // An API server closes a connection that has been idle for 90 seconds.
            if let Some(mut open) = self.open.take().filter(|open| open.can_send(&headers, patch))
                && let Ok(is_ok) = open.request(patch).await
            {
                return Ok((open, is_ok));
            }
            let mut open = Connection::new(self.connect().await?, &headers);
            open.request(patch).await.map(|is_ok| (open, is_ok))
        };
        let answered: io::Result<_> = tokio::time::timeout(patience, attempt).await?;
        let (open, is_ok) = answered?;
        self.open = Some(open);
        if is_ok { Ok(()) } else { Err(io::Error::other("the server has not answered 200")) }
    }

    async fn connect(&self) -> io::Result<TlsStream<TcpStream>> {
        let tcp = TcpStream::connect((self.host.as_str(), self.port)).await?;
        tcp.set_nodelay(true)?;
        let stream = self.tls.connect(self.server_name.clone(), tcp).await?;
        match stream.get_ref().1.alpn_protocol() {
            Some(PROTOCOL) => Ok(stream),
            _ => Err(io::Error::other("the server does not speak HTTP/2")),
        }
    }
}

type Header = (&'static str, String);

/// A connection whose requests all have the same headers.
struct Connection<S> {
    stream: S,
    headers: Vec<Header>,
    requests: u32,
    sent_bytes: usize,
}

impl<S: AsyncRead + AsyncWrite + Unpin> Connection<S> {
    fn new(stream: S, headers: &[Header]) -> Self {
        Self { stream, headers: headers.into(), requests: 0, sent_bytes: 0 }
    }

    fn can_send(&self, headers: &[Header], body: &[u8]) -> bool {
        self.headers == headers && self.sent_bytes + body.len() <= SEND_WINDOW
    }

    /// Returns whether the status is 200.
    async fn request(&mut self, body: &[u8]) -> io::Result<bool> {
        let id = self.requests * 2 + 1;
        let is_first = self.requests == 0;
        self.requests += 1;
        self.sent_bytes += body.len();
        let start = if is_first { [PREFACE, &frame(SETTINGS, 0, 0, &OUR_SETTINGS)].concat() } else { Vec::new() };
        let headers = frame(HEADERS, END_HEADERS, id, &header_block(&self.headers, is_first));
        self.write(&[start, headers, frame(DATA, END_STREAM, id, body)].concat()).await?;
        loop {
            let (kind, flags, stream, payload) = self.read_frame().await?;
            match kind {
                HEADERS if stream == id => {
                    self.write(&frame(RST_STREAM, 0, id, &CANCEL.to_be_bytes())).await?;
                    // With padding or a priority, the status would not come first.
                    return Ok(flags & !(END_HEADERS | END_STREAM) == 0 && payload.first() == Some(&STATUS_OK));
                }
                RST_STREAM if stream == id => return Err(io::ErrorKind::ConnectionReset.into()),
                GOAWAY => return Err(io::ErrorKind::ConnectionAborted.into()),
                SETTINGS if flags & ACK == 0 => self.write(&frame(SETTINGS, ACK, 0, &[])).await?,
                PING if flags & ACK == 0 => self.write(&frame(PING, ACK, 0, &payload)).await?,
                _ => {}
            }
        }
    }

    async fn write(&mut self, bytes: &[u8]) -> io::Result<()> {
        self.stream.write_all(bytes).await?;
        self.stream.flush().await
    }

    /// Its type, its flags, its stream and its payload.
    async fn read_frame(&mut self) -> io::Result<(u8, u8, u32, Vec<u8>)> {
        let length_and_type = self.stream.read_u32().await?;
        let flags = self.stream.read_u8().await?;
        let stream = self.stream.read_u32().await?;
        let length = (length_and_type >> 8) as usize;
        if length > LONGEST_FRAME {
            return Err(io::ErrorKind::InvalidData.into());
        }
        let mut payload = vec![0; length];
        self.stream.read_exact(&mut payload).await?;
        Ok((length_and_type as u8, flags, stream, payload))
    }
}

fn frame(kind: u8, flags: u8, stream: u32, payload: &[u8]) -> Vec<u8> {
    [&(payload.len() as u32).to_be_bytes()[1..], &[kind, flags], &stream.to_be_bytes(), payload].concat()
}

/// The first request has the server store each header in its table. The later ones name each by its index there.
fn header_block(headers: &[Header], is_first: bool) -> Vec<u8> {
    let mut block = vec![SCHEME_HTTPS];
    for ((name, value), newer) in headers.iter().zip((0..headers.len() as u8).rev()) {
        if is_first {
            block.push(0x40);
            block.extend([name.as_bytes(), value.as_bytes()].into_iter().flat_map(literal));
        } else {
            block.push(0x80 | (NEWEST_ENTRY + newer));
        }
    }
    block
}

/// A text after its length, which has seven bits in each byte.
fn literal(text: &[u8]) -> Vec<u8> {
    let mut bytes = vec![text.len().min(127) as u8];
    if let Some(mut rest) = text.len().checked_sub(127) {
        while rest >= 128 {
            bytes.push(0x80 | (rest % 128) as u8);
            rest /= 128;
        }
        bytes.push(rest as u8);
    }
    [&bytes, text].concat()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_length_takes_as_many_bytes_as_it_needs() {
        for (length, want) in [(10, &[10][..]), (126, &[126]), (127, &[127, 0]), (1_337, &[127, 186, 9])] {
            assert_eq!(literal(&vec![b'a'; length])[..want.len()], *want, "{length}");
        }
    }

    #[tokio::test]
    async fn only_a_200_on_its_own_stream_is_a_success() {
        let ok = frame(HEADERS, END_HEADERS, 1, &[STATUS_OK]);
        let not_found = frame(HEADERS, END_HEADERS, 1, &[0x8d]);
        for (answer, want) in [
            ([frame(SETTINGS, 0, 0, &[]), frame(PING, 0, 0, &[0; 8]), ok.clone()].concat(), Some(true)),
            ([frame(HEADERS, END_HEADERS, 3, &[STATUS_OK]), not_found].concat(), Some(false)),
            (frame(HEADERS, END_HEADERS | 8, 1, &[STATUS_OK, 0x8d]), Some(false)),
            ([frame(GOAWAY, 0, 0, &[0; 8]), ok.clone()].concat(), None),
            ([frame(RST_STREAM, 0, 1, &[0; 4]), ok.clone()].concat(), None),
            (ok[..9].to_vec(), None),
            (b"HTTP/1.1 400 Bad Request".to_vec(), None),
        ] {
            let mut connection = Connection::new(tokio::io::join(&answer[..], Vec::new()), &[]);
            assert_eq!(connection.request(b"[]").await.ok(), want, "{answer:?}");
        }
    }
}
