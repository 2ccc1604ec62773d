//! The lab: real Kubernetes control planes and a git server on this machine, with Tidegate running against them.
//!
//! Everything listens on loopback, on free ports, and ends with the process that started it.

pub mod admission;
pub mod chaos;
mod charts;
mod cluster;
pub mod dashboard;
mod etcd;
mod git;
pub mod git_https;
pub mod git_ssh;
pub mod gitea;
pub mod github;
mod gremlin;
pub mod help;
pub mod keys;
mod kubelet;
mod lab;
pub mod oidc;
mod processes;
pub mod receivers;
mod relay;
mod server;

use std::path::PathBuf;
use std::process::{Command, Stdio};
use std::sync::LazyLock;
use std::time::{Duration, Instant};

use anyhow::{Context, bail, ensure};
pub use charts::{ChartGit, ChartRepository, Guard, PASSWORD, Registry, USERNAME};
pub use cluster::Cluster;
pub use git::{GitServer, Repository};
use hmac::{Hmac, KeyInit, Mac};
pub use lab::Lab;
pub use processes::{Process, free_port};
pub use relay::{Link, Relay};
use serde_json::json;
pub use server::{Certificate, endpoint};
use sha2::Sha256;

/// How long the lab waits for anything. Generous, as it only matters when something is wrong.
const PATIENCE: Duration = Duration::from_secs(90);
const SHORTEST_PAUSE: Duration = Duration::from_millis(100);
const LONGEST_PAUSE: Duration = Duration::from_millis(600);

pub static RUNTIME: LazyLock<tokio::runtime::Runtime> =
    LazyLock::new(|| tokio::runtime::Runtime::new().expect("a runtime starts"));

/// One of the programs that `make` installs for the lab.
pub fn tool(name: &str) -> anyhow::Result<PathBuf> {
    let folder = std::env::var_os("LAB_BIN")
        .context("LAB_BIN is not set; run this through make, which installs the lab's programs")?;
    let path = PathBuf::from(folder).join(name);
    ensure!(path.exists(), "{} is missing; unset LAB_BIN to have make install it", path.display());
    Ok(path)
}

/// One of Tidegate's programs, from the same build as this one.
pub fn program(name: &str) -> anyhow::Result<PathBuf> {
    let own = std::env::current_exe()?;
    let found = own.ancestors().skip(1).take(2).map(|folder| folder.join(name)).find(|path| path.is_file());
    found.with_context(|| format!("{name} has not been built; run this through make"))
}

/// Keeps the user's variables that start with `prefix` from a command.
fn forget_variables(command: &mut Command, prefix: &str) {
    for (name, _) in std::env::vars_os().filter(|(name, _)| name.to_string_lossy().starts_with(prefix)) {
        command.env_remove(name);
    }
}

/// Runs a command to its end. Gives its standard output, or fails with its standard error.
pub fn run(command: &mut Command, input: &str) -> anyhow::Result<String> {
    let name = command.get_program().to_string_lossy().into_owned();
    let mut stdin = tempfile::tempfile()?;
    std::io::Write::write_all(&mut stdin, input.as_bytes())?;
    std::io::Seek::rewind(&mut stdin)?;
    let output = command.stdin(Stdio::from(stdin)).output().with_context(|| format!("cannot run {name}"))?;
    ensure!(output.status.success(), "{name} failed: {}", String::from_utf8_lossy(&output.stderr).trim());
    Ok(String::from_utf8(output.stdout)?)
}

/// The status and the body of a GET on loopback.
pub fn http_get(port: u16, host: &str, path: &str) -> anyhow::Result<(u16, String)> {
    http(port, &format!("GET {path} HTTP/1.0\r\nHost: {host}\r\n\r\n"))
}

/// Calls a controller's webhook as GitHub does after a push.
pub fn announce(port: u16, url: &str, commit: &str, key: &str) -> anyhow::Result<(u16, String)> {
    let body = json!({"ref": "refs/heads/main", "after": commit, "repository": {"clone_url": url}}).to_string();
    let mac = Hmac::<Sha256>::new_from_slice(key.as_bytes())?.chain_update(&body).finalize().into_bytes();
    let headers = format!("X-Hub-Signature-256: sha256={}\r\nContent-Length: {}", hex::encode(mac), body.len());
    http(port, &format!("POST / HTTP/1.1\r\nHost: hub\r\nX-GitHub-Event: push\r\n{headers}\r\n\r\n{body}"))
}

/// Sends a request as it is to a server on loopback, which must close after its answer.
pub fn http(port: u16, request: &str) -> anyhow::Result<(u16, String)> {
    let mut stream = std::net::TcpStream::connect(("127.0.0.1", port))?;
    let mut answer = String::new();
    std::io::Write::write_all(&mut stream, request.as_bytes())?;
    std::io::Read::read_to_string(&mut stream, &mut answer)?;
    let (head, body) = answer.split_once("\r\n\r\n").context("the answer has no body")?;
    Ok((head.split(' ').nth(1).unwrap_or_default().parse()?, body.into()))
}

/// As `ensure!`, for the last expression of a function or a closure.
pub fn require(holds: bool, otherwise: impl std::fmt::Display) -> anyhow::Result<()> {
    ensure!(holds, "{otherwise}");
    Ok(())
}

/// Tries until `attempt` succeeds. Fails with its last error.
pub fn eventually<T>(attempt: impl FnMut() -> anyhow::Result<T>) -> anyhow::Result<T> {
    within(PATIENCE, attempt)
}

/// The same, for work whose time depends on how much of the CPU it gets.
pub fn within<T>(patience: Duration, mut attempt: impl FnMut() -> anyhow::Result<T>) -> anyhow::Result<T> {
    let start = Instant::now();
    loop {
        let began = Instant::now();
        match attempt() {
            Ok(value) => return Ok(value),
            Err(error) if start.elapsed() > patience => bail!("gave up after {patience:?}: {error:#}"),
            // A slow attempt is a costly one, or a sign that the machine is busy with what is awaited.
            Err(_) => std::thread::sleep((began.elapsed() * 8).clamp(SHORTEST_PAUSE, LONGEST_PAUSE)),
        }
    }
}
