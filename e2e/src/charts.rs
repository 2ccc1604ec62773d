//! Servers that charts are fetched from.

use std::collections::BTreeMap;
use std::fs;
use std::net::TcpStream;
use std::path::{Path, PathBuf};
use std::process::Command;
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};

use anyhow::Context;
use axum::extract::State;
use axum::response::{IntoResponse, Redirect, Response};
use base64::prelude::{BASE64_STANDARD, Engine};
use http::{HeaderMap, StatusCode, Uri};
use serde_json::json;
use tempfile::TempDir;

use crate::processes::{Process, Processes, free_port};
use crate::{GitServer, RUNTIME, Repository, run, tool};

/// The login of every private server here.
pub const USERNAME: &str = "reader";
pub const PASSWORD: &str = "open sesame";
const PASSWORD_BCRYPT: &str = "$2b$04$tidegatelabtidegatelaeaoRbVFfe3XzRvOsE6gUwFDadn10uFpW";

/// helm without the user's own settings and logins.
fn helm(home: &Path) -> anyhow::Result<Command> {
    let mut command = Command::new(tool("helm")?);
    command.env_clear().env("HOME", home).env("KUBECONFIG", "/dev/null");
    Ok(command)
}

/// Packs the chart in `folder` into `destination`. Gives the package.
fn package(folder: &Path, destination: &Path) -> anyhow::Result<PathBuf> {
    let home = tempfile::tempdir()?;
    let output = run(helm(home.path())?.arg("package").arg(folder).arg("--destination").arg(destination), "")?;
    Ok(output.trim().rsplit_once(": ").context("helm did not name the package")?.1.into())
}

/// An HTTP chart repository: a served folder. Below `limited/`, it has reached its rate limit.
pub struct ChartRepository {
    /// For `helm.repo`.
    pub url: String,
    site: Arc<Site>,
    server: tokio::task::JoinHandle<()>,
}

struct Site {
    folder: TempDir,
    is_private: bool,
    redirects: Mutex<BTreeMap<String, String>>,
    requests: Mutex<Vec<(String, bool)>>,
}

fn lock<T>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(PoisonError::into_inner)
}

impl ChartRepository {
    pub fn start() -> anyhow::Result<Self> {
        Self::serve(false)
    }

    /// One that asks for [`USERNAME`] and [`PASSWORD`].
    pub fn start_private() -> anyhow::Result<Self> {
        Self::serve(true)
    }

    fn serve(is_private: bool) -> anyhow::Result<Self> {
        let folder = tempfile::tempdir()?;
        let site = Arc::new(Site { folder, is_private, redirects: Mutex::default(), requests: Mutex::default() });
        let listener = RUNTIME.block_on(tokio::net::TcpListener::bind("127.0.0.1:0"))?;
        let url = format!("http://{}", listener.local_addr()?);
        let router = axum::Router::new().fallback(answer).with_state(site.clone());
        let server = RUNTIME.spawn(async { drop(axum::serve(listener, router).await) });
        Ok(Self { url, site, server })
    }

    /// Packs the chart in `folder`, and lists it in the index. Gives the package.
    pub fn add(&self, folder: &Path) -> anyhow::Result<PathBuf> {
        let package = package(folder, self.folder())?;
        let home = tempfile::tempdir()?;
        run(helm(home.path())?.args(["repo", "index"]).arg(self.folder()), "")?;
        Ok(package)
    }

    /// What is served.
    pub fn folder(&self) -> &Path {
        self.site.folder.path()
    }

    pub fn redirect(&self, file: &str, to: &str) {
        lock(&self.site.redirects).insert(file.into(), to.into());
    }

    /// The files asked for since the last call, each with whether credentials came along.
    pub fn take_requests(&self) -> Vec<(String, bool)> {
        std::mem::take(&mut lock(&self.site.requests))
    }
}

impl Drop for ChartRepository {
    fn drop(&mut self) {
        self.server.abort();
    }
}

async fn answer(State(site): State<Arc<Site>>, uri: Uri, headers: HeaderMap) -> Response {
    let file = uri.path().trim_start_matches('/');
    let login = headers.get("authorization");
    lock(&site.requests).push((file.into(), login.is_some()));
    let expected = format!("Basic {}", BASE64_STANDARD.encode(format!("{USERNAME}:{PASSWORD}")));
    if site.is_private && login.is_none_or(|login| *login != *expected) {
        return (StatusCode::UNAUTHORIZED, [("www-authenticate", "Basic realm=\"lab\"")]).into_response();
    }
    if file.starts_with("limited/") {
        return (StatusCode::TOO_MANY_REQUESTS, [("retry-after", "120")]).into_response();
    }
    // As GitHub's API does for a release's asset.
    let accepted = headers.get("accept").and_then(|value| value.to_str().ok()).unwrap_or_default();
    if file.ends_with(".tgz") && !accepted.contains("application/octet-stream") {
        return "{}".into_response();
    }
    if let Some(target) = lock(&site.redirects).get(file) {
        return Redirect::temporary(target).into_response();
    }
    let content = (!file.contains("..")).then(|| fs::read(site.folder.path().join(file)).ok()).flatten();
    content.ok_or(StatusCode::NOT_FOUND).into_response()
}

/// How a [`Registry`] is protected.
pub enum Guard<'a> {
    /// Not at all. It speaks plain HTTP, as it does under `Token`.
    Open,
    /// By TLS with a certificate of its own, and by [`USERNAME`] and [`PASSWORD`].
    TlsAndPassword,
    /// By bearer tokens, which are to be had from this repository.
    Token(&'a ChartRepository),
}

/// An OCI registry.
pub struct Registry {
    /// A chart is at `<url>/<its name>`.
    pub url: String,
    /// The CA's certificate in PEM form, if there is TLS.
    pub ca: Option<String>,
    _process: Process,
    // Last, so that it is dropped last.
    processes: Processes,
}

impl Registry {
    /// An open one. Its clients need `basicHTTP`.
    pub fn start() -> anyhow::Result<Self> {
        Self::start_with(Guard::Open)
    }

    pub fn start_with(guard: Guard) -> anyhow::Result<Self> {
        let processes = Processes::new()?;
        let port = free_port()?;
        let write = |name: &str, content: &str| {
            let path = processes.folder.join(name);
            fs::write(&path, content).map(|()| path)
        };
        let mut config = json!({
            "version": "0.1",
            "storage": {"filesystem": {"rootdirectory": processes.folder.join("storage")}},
            "http": {"addr": format!("127.0.0.1:{port}")},
        });
        let mut ca = None;
        match guard {
            Guard::Open => {}
            Guard::TlsAndPassword => {
                // `openssl req -x509` marks its certificate as a CA, which webpki refuses in a server's own.
                let mut own = rcgen::CertificateParams::new(["127.0.0.1".to_owned()])?;
                own.is_ca = rcgen::IsCa::Ca(rcgen::BasicConstraints::Unconstrained);
                let key = rcgen::KeyPair::generate()?;
                let certificate = write("ca.pem", ca.insert(own.self_signed(&key)?.pem()))?;
                let key = write("key.pem", &key.serialize_pem())?;
                let users = write("htpasswd", &format!("{USERNAME}:{PASSWORD_BCRYPT}\n"))?;
                config["http"]["tls"] = json!({"certificate": certificate, "key": key});
                config["auth"] = json!({"htpasswd": {"realm": "lab", "path": users}});
            }
            Guard::Token(issuer) => {
                fs::write(issuer.folder().join("token"), r#"{"token": "lab-token"}"#)?;
                // This mode challenges as a real token service does, and then takes any token.
                config["auth"] = json!({"silly": {"realm": format!("{}/token", issuer.url), "service": "lab"}});
            }
        }
        let mut command = Command::new(std::env::var_os("LAB_REGISTRY").unwrap_or("docker-registry".into()));
        command.arg("serve").arg(write("config.yaml", &config.to_string())?).env("OTEL_TRACES_EXPORTER", "none");
        let mut process = processes.spawn("registry", &mut command).context("run this through make")?;
        process.until(|| Ok(TcpStream::connect(("127.0.0.1", port))?))?;
        Ok(Self { url: format!("oci://127.0.0.1:{port}/charts"), ca, _process: process, processes })
    }

    /// Packs the chart in `folder`, and pushes it.
    pub fn add(&self, folder: &Path) -> anyhow::Result<()> {
        let home = &self.processes.folder;
        let mut push = helm(home)?;
        push.arg("push").arg(package(folder, home)?).args([&self.url, "--username", USERNAME, "--password", PASSWORD]);
        match self.ca {
            Some(_) => push.arg("--ca-file").arg(home.join("ca.pem")),
            None => push.arg("--plain-http"),
        };
        run(&mut push, "").map(drop)
    }

    /// Runs `oras`, `cosign` or `cosign2` in a folder. It can reach nothing but loopback.
    pub fn run(&self, program: &str, folder: &Path, arguments: &str) -> anyhow::Result<String> {
        let mut command = Command::new(tool(program)?);
        command.env_clear().env("HOME", &self.processes.folder).env("COSIGN_PASSWORD", "");
        command.env("HTTPS_PROXY", format!("http://127.0.0.1:{}", free_port()?));
        run(command.current_dir(folder).args(arguments.split(' ')), "")
    }

    /// Ends the login of one with [`Guard::TlsAndPassword`]. [`PASSWORD`] then goes with this name.
    pub fn rename_user(&self, name: &str) -> anyhow::Result<()> {
        Ok(fs::write(self.processes.folder.join("htpasswd"), format!("{name}:{PASSWORD_BCRYPT}\n"))?)
    }

    /// Where the blobs are stored.
    pub fn storage(&self) -> PathBuf {
        self.processes.folder.join("storage")
    }
}

/// A git repository on a server of its own, for tests that need no cluster.
pub struct ChartGit {
    pub repository: Repository,
    _server: GitServer,
    _processes: Processes,
}

impl ChartGit {
    pub fn start() -> anyhow::Result<Self> {
        let processes = Processes::new()?;
        let server = GitServer::start(&processes)?;
        Ok(Self { repository: server.create("charts")?, _server: server, _processes: processes })
    }
}
