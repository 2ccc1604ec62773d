//! The lab's repositories over HTTPS with a password, and a proxy to put in front of them.

use std::io::{self, BufRead, BufReader, Read, Seek, Write};
use std::net::{Shutdown, TcpListener, TcpStream};
use std::path::PathBuf;
use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering};
use std::thread;

use anyhow::ensure;
use base64::prelude::{BASE64_STANDARD, Engine};
use parking_lot::{Mutex, MutexGuard};
use rustls::{ServerConnection, StreamOwned};

use crate::Lab;
use crate::git::git;
use crate::github::App;
use crate::server::{Certificate, Head, serve, tls};

/// `git http-backend` as `localhost` and `127.0.0.1`. `/moved/PORT/…` redirects to the same path on that port.
pub struct HttpsServer {
    pub port: u16,
    /// In PEM.
    pub authority: String,
    root: PathBuf,
    /// The `user:password` that it takes; with none, anyone may read.
    login: Mutex<String>,
    logins_seen: AtomicUsize,
    /// With one, it is GitHub, and only the App's tokens may read.
    pub app: Mutex<Option<App>>,
}

impl HttpsServer {
    pub fn start(lab: &Lab, certificate: Certificate, login: &str) -> anyhow::Result<Arc<Self>> {
        let (tls, authority) = tls(certificate)?;
        let listener = TcpListener::bind("127.0.0.1:0")?;
        let server = Arc::new(Self {
            port: listener.local_addr()?.port(),
            authority,
            root: lab.git.root.clone(),
            login: Mutex::new(login.into()),
            logins_seen: AtomicUsize::new(0),
            app: Mutex::default(),
        });
        let serving = server.clone();
        serve(listener, move |socket| {
            let mut stream = StreamOwned::new(ServerConnection::new(tls.clone())?, socket);
            let answer = serving.answer(&mut BufReader::new(&mut stream))?;
            stream.write_all(&answer)?;
            stream.conn.send_close_notify();
            Ok(stream.flush()?)
        });
        Ok(server)
    }

    pub fn url(&self, repository: &str) -> String {
        format!("https://127.0.0.1:{}/{repository}.git", self.port)
    }

    pub fn login(&self) -> MutexGuard<'_, String> {
        self.login.lock()
    }

    /// How many requests came with credentials, right or wrong.
    pub fn logins_seen(&self) -> usize {
        self.logins_seen.load(Ordering::SeqCst)
    }

    fn answer(&self, stream: &mut impl BufRead) -> anyhow::Result<Vec<u8>> {
        let Head { method, target, headers } = Head::read(stream)?;
        let header = |name: &str| headers.get(name).map_or("", String::as_str);
        let mut body = tempfile::tempfile()?;
        io::copy(&mut stream.take(header("content-length").parse().unwrap_or(0)), &mut body)?;
        body.rewind()?;

        let start = |status: &str| format!("HTTP/1.1 {status}\r\nConnection: close\r\n");
        self.logins_seen.fetch_add(usize::from(headers.contains_key("authorization")), Ordering::SeqCst);
        let given = header("authorization").strip_prefix("Basic ").and_then(|it| BASE64_STANDARD.decode(it).ok());
        let given = String::from_utf8(given.unwrap_or_default())?;
        let is_allowed = match (self.app.lock().as_mut(), target.strip_prefix("/api/v3")) {
            (Some(app), Some(route)) => {
                let asked = serde_json::from_reader(body).unwrap_or_default();
                let (code, answer) = app.answer(&format!("{method} {route}"), header("authorization"), &asked);
                return Ok(format!("{}\r\n{answer}", start(&format!("{code} "))).into());
            }
            (Some(app), None) => app.allows(&given, &target),
            (None, _) => ["", &given].contains(&self.login().as_str()),
        };
        if !is_allowed {
            return Ok((start("401 Unauthorized") + "WWW-Authenticate: Basic\r\n\r\n").into());
        }
        if let Some((port, rest)) = target.strip_prefix("/moved/").and_then(|rest| rest.split_once('/')) {
            let port: u16 = port.parse()?;
            return Ok(format!("{}Location: https://127.0.0.1:{port}/{rest}\r\n\r\n", start("302 Found")).into());
        }
        let (path, query) = target.split_once('?').unwrap_or((&target, ""));
        let output = git()
            .arg("http-backend")
            .env("GIT_PROJECT_ROOT", &self.root)
            .envs([("GIT_HTTP_EXPORT_ALL", "1"), ("REQUEST_METHOD", &method), ("PATH_INFO", path)])
            .envs([("QUERY_STRING", query), ("CONTENT_TYPE", header("content-type"))])
            .stdin(body)
            .output()?;
        let status = output.stdout.lines().next().transpose()?.unwrap_or_default();
        Ok([start(status.strip_prefix("Status: ").unwrap_or("200 OK")).into(), output.stdout].concat())
    }
}

/// An HTTP proxy that tunnels to one port of this machine, and nowhere else.
pub struct Proxy {
    pub url: String,
    tunnels: Arc<AtomicUsize>,
}

impl Proxy {
    pub fn start(port: u16) -> anyhow::Result<Self> {
        let listener = TcpListener::bind("127.0.0.1:0")?;
        let tunnels = Arc::new(AtomicUsize::new(0));
        let proxy = Self { url: format!("http://{}", listener.local_addr()?), tunnels: tunnels.clone() };
        serve(listener, move |client| {
            let mut from_client = BufReader::new(&client);
            let head = Head::read(&mut from_client)?;
            ensure!(head.method == "CONNECT" && head.target.ends_with(&format!(":{port}")), "not allowed");
            tunnels.fetch_add(1, Ordering::SeqCst);
            let server = TcpStream::connect(("127.0.0.1", port))?;
            (&client).write_all(b"HTTP/1.1 200 OK\r\n\r\n")?;
            thread::scope(|scope| {
                scope.spawn(|| io::copy(&mut from_client, &mut &server).and(server.shutdown(Shutdown::Write)));
                Ok(io::copy(&mut &server, &mut &client).and(client.shutdown(Shutdown::Write))?)
            })
        });
        Ok(proxy)
    }

    pub fn tunnels(&self) -> usize {
        self.tunnels.load(Ordering::SeqCst)
    }
}
