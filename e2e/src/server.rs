//! What the lab's own small HTTP servers are made of.

use std::collections::BTreeMap;
use std::io::{self, BufRead, Write};
use std::net::{TcpListener, TcpStream};
use std::sync::Arc;
use std::thread;

use anyhow::Context;
use rcgen::{BasicConstraints, CertificateParams, DnType, IsCa, Issuer, KeyPair};
use rustls::ServerConfig;
use rustls::pki_types::PrivateKeyDer;

#[derive(Clone, Copy, PartialEq)]
pub enum Certificate {
    Issued,
    /// Marked as a CA too, as `openssl req -x509` does.
    SelfSigned,
}

/// Gives each connection a thread, for as long as this process lasts.
pub(crate) fn serve(listener: TcpListener, attend: impl Fn(TcpStream) -> anyhow::Result<()> + Clone + Send + 'static) {
    thread::spawn(move || {
        for socket in listener.incoming().flatten() {
            let attend = attend.clone();
            thread::spawn(move || attend(socket));
        }
    });
}

pub(crate) struct Head {
    pub method: String,
    pub target: String,
    pub headers: BTreeMap<String, String>,
}

impl Head {
    pub fn read(stream: &mut impl BufRead) -> anyhow::Result<Self> {
        let mut lines = stream.lines();
        let first = lines.next().context("no request")??;
        let [method, target, _] = first.split(' ').collect::<Vec<_>>()[..] else { anyhow::bail!("not HTTP") };
        let header = |line: io::Result<String>| {
            line.ok()?.split_once(": ").map(|(name, value)| (name.to_lowercase(), value.to_owned()))
        };
        Ok(Self { method: method.into(), target: target.into(), headers: lines.map_while(header).collect() })
    }
}

/// The settings of a server on loopback, and its authority in PEM.
pub(crate) fn tls(certificate: Certificate) -> anyhow::Result<(Arc<ServerConfig>, String)> {
    let mut names = CertificateParams::new(["localhost".into(), "127.0.0.1".into()])?;
    let mut ca = names.clone();
    let ca_key = KeyPair::generate()?;
    ca.is_ca = IsCa::Ca(BasicConstraints::Unconstrained);
    names.distinguished_name.push(DnType::CommonName, "git");
    let authority = ca.self_signed(&ca_key)?;
    let (shown, key) = if certificate == Certificate::SelfSigned {
        (authority.clone(), ca_key)
    } else {
        let key = KeyPair::generate()?;
        (names.signed_by(&key, &Issuer::new(ca, ca_key))?, key)
    };
    let key = PrivateKeyDer::Pkcs8(key.serialize_der().into());
    #[expect(deprecated, reason = "kube and ureq use ring, and with a second provider built in kube would panic")]
    let provider = rustls::crypto::ring::default_provider();
    let tls = ServerConfig::builder_with_provider(provider.into()).with_safe_default_protocol_versions()?;
    let tls = Arc::new(tls.with_no_client_auth().with_single_cert(vec![shown.into()], key)?);
    Ok((tls, authority.pem()))
}

/// Starts a server at an address on loopback. `answer` gives the code and the body for a request's target and its
/// `Authorization`. Returns the port.
pub fn endpoint(
    ip: &str,
    answer: impl Fn(&str, &str) -> (u16, String) + Clone + Send + 'static,
) -> anyhow::Result<u16> {
    let listener = TcpListener::bind((ip, 0))?;
    let port = listener.local_addr()?.port();
    serve(listener, move |mut socket| {
        let head = Head::read(&mut io::BufReader::new(&socket))?;
        let (code, body) = answer(&head.target, head.headers.get("authorization").map_or("", String::as_str));
        let headers = format!("Content-Type: text/plain; version=0.0.4\r\nContent-Length: {}", body.len());
        Ok(write!(socket, "HTTP/1.1 {code} \r\nConnection: close\r\n{headers}\r\n\r\n{body}")?)
    });
    Ok(port)
}
