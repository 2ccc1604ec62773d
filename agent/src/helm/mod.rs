//! Runs the `helm` program against the member, as a deployment's identity.

pub mod history;
pub mod post_renderer;

use std::process::{Command, Stdio};
use std::time::Duration;

use anyhow::{Context, bail};
pub use history::History;
use kube::Config;
use serde_json::{Map, Value, json};
use tidegate_api::Options;
use tidegate_model::base::limits;
use tidegate_model::manifest::chart::Chart;
use tidegate_render::helm::Helm;
use tidegate_runtime::kubeconfig::Access;
use tokio::sync::{Semaphore, SemaphorePermit};

/// Marks the releases that an agent made.
const RELEASE_LABEL: &str = "tidegate.io/managed";
const DEFAULT_HISTORY: i64 = 2;
/// How long a hook may take when `timeoutSeconds` is not set.
const DEFAULT_TIMEOUT: Duration = Duration::from_secs(300);
/// Helm applies its timeout to each hook and each wait on its own. A whole run may take this many.
const TIMEOUTS_PER_RUN: u32 = 6;
/// After this long Helm is only waiting, and must not keep other charts from their turn.
const BUSY_FOR: Duration = Duration::from_secs(15);

/// Each `helm` takes about 70 MB, so two work at once, and eight may run if the others only wait.
pub struct Turn {
    working: Option<SemaphorePermit<'static>>,
    _running: Option<SemaphorePermit<'static>>,
}

impl Turn {
    pub async fn take() -> Self {
        static RUNNING: Semaphore = Semaphore::const_new(8);
        static WORKING: Semaphore = Semaphore::const_new(2);
        Self { _running: RUNNING.acquire().await.ok(), working: WORKING.acquire().await.ok() }
    }
}

fn timeout(options: &Options) -> Duration {
    let seconds = u64::try_from(options.helm.timeout_seconds).ok().filter(|seconds| *seconds > 0);
    seconds.map_or(DEFAULT_TIMEOUT, Duration::from_secs).min(limits::HELM_TIMEOUT)
}

fn timeout_flag(options: &Options) -> String {
    format!("--timeout={}s", timeout(options).as_secs())
}

pub fn upgrade(
    helm: &Helm,
    chart: &Chart,
    values: &Map<String, Value>,
    options: &Options,
    is_install: bool,
) -> anyhow::Result<Command> {
    let settings = &options.helm;
    let is_on = |option: Option<bool>| option == Some(true);
    let history = Some(settings.max_history).filter(|most| *most > 0).unwrap_or(DEFAULT_HISTORY);
    let mut command = helm.with_chart("upgrade", "chart", &chart.files, values, options)?;
    // The post-renderer has checked who owns each object, and the agent applies the CRDs.
    command.args(["--install", "--reset-values", "--take-ownership", "--skip-crds", "--hide-notes"]);
    command.args([timeout_flag(options), format!("--history-max={history}"), format!("--labels={RELEASE_LABEL}=true")]);
    command.arg(post_renderer::flag(helm)?);
    command.args(["--server-side=true", "--force-conflicts"]);
    let waits = settings.timeout_seconds > 0 || is_on(settings.atomic);
    let flags = [
        (waits, "--wait=watcher"),
        (waits && is_on(settings.wait_for_jobs), "--wait-for-jobs"),
        (is_on(settings.atomic) && !is_install, "--rollback-on-failure"),
        (!is_on(settings.disable_dns), "--enable-dns"),
    ];
    command.args(flags.into_iter().filter_map(|(wanted, flag)| wanted.then_some(flag)));
    Ok(command)
}

pub fn uninstall(helm: &Helm, options: &Options) -> anyhow::Result<Command> {
    let mut command = helm.command("uninstall")?;
    command.arg(timeout_flag(options));
    Ok(command)
}

/// Adds what Helm adds when it writes an object. A dry run without it would look like drift.
pub fn mark(object: &mut Value, release: &str, namespace: &str) {
    let metadata = &mut object["metadata"];
    metadata["labels"]["app.kubernetes.io/managed-by"] = "Helm".into();
    metadata["annotations"]["meta.helm.sh/release-name"] = release.into();
    metadata["annotations"]["meta.helm.sh/release-namespace"] = namespace.into();
}

/// Helm ignores its impersonation flags in a pod, so the identity goes into a kubeconfig.
pub fn connect(helm: &Helm, identity: &Config) -> anyhow::Result<()> {
    let mut kubeconfig = Access::new(identity, None, helm.namespace.clone(), String::new()).to_json();
    kubeconfig["users"][0]["user"] = json!(identity.auth_info);
    kubeconfig["clusters"][0]["cluster"]["proxy-url"] = json!(identity.proxy_url.as_ref().map(ToString::to_string));
    Ok(helm.scratch.write("kubeconfig", kubeconfig.to_string().as_bytes()).map(drop)?)
}

/// Runs `command` to its end. `post_render` turns what Helm rendered into what it is to write.
pub async fn run(
    helm: &Helm,
    command: Command,
    options: &Options,
    identity: &Config,
    mut turn: Turn,
    post_render: impl AsyncFnOnce(Vec<u8>) -> anyhow::Result<Vec<Value>>,
) -> anyhow::Result<()> {
    connect(helm, identity)?;
    let socket = post_renderer::Socket::open(&helm.scratch)?;

    let mut command = tokio::process::Command::from(command);
    command.stdin(Stdio::null()).stdout(Stdio::null()).stderr(Stdio::piped()).kill_on_drop(true);
    let (child, _parent) = spawn(command).await.context("cannot start helm")?;
    let serve = async {
        socket.serve(post_render).await?;
        std::future::pending().await
    };
    let limit = limits::RENDER_TIME + timeout(options) * TIMEOUTS_PER_RUN;
    let pace = async {
        tokio::time::sleep(BUSY_FOR).await;
        turn.working = None;
        tokio::time::sleep(limit).await;
    };
    let output = tokio::select! {
        output = child.wait_with_output() => output?,
        failure = serve => return failure,
        () = pace => bail!("helm ran for longer than the limit of {limit:?}; raise helm.timeoutSeconds"),
    };
    match helm.scratch.complaint(&output.stderr) {
        _ if output.status.success() => Ok(()),
        complaint if is_about_size(&complaint) => bail!(
            "the chart is too large for a Helm release, which must fit a Secret of 1 MiB, compressed, with its manifests and values; \
             split it, move large files out of it, or deploy it as raw YAML"
        ),
        complaint if complaint.is_empty() => bail!("helm ended with {}", output.status),
        complaint => bail!("helm: {complaint}"),
    }
}

fn is_about_size(complaint: &str) -> bool {
    let is_too_large = ["Too long", "too large", "larger than max"].iter().any(|words| complaint.contains(words));
    let is_the_release = ["sh.helm.release", "create: failed to create", "maximum file size"]
        .iter()
        .any(|words| complaint.contains(words));
    is_too_large && is_the_release || complaint.contains("larger than the maximum")
}

/// The kernel ends the child with the thread that started it, and the runtime's threads come and go. So it gets a
/// thread of its own, which lasts until the sender is dropped.
async fn spawn(
    mut command: tokio::process::Command,
) -> anyhow::Result<(tokio::process::Child, std::sync::mpsc::Sender<()>)> {
    let ((alive, until_dropped), (send, started)) = (std::sync::mpsc::channel(), tokio::sync::oneshot::channel());
    let runtime = tokio::runtime::Handle::current();
    end_with_this_process(&mut command);
    std::thread::Builder::new().spawn(move || {
        let _context = runtime.enter();
        let _ = send.send(command.spawn());
        let _ = until_dropped.recv();
    })?;
    Ok((started.await??, alive))
}

/// A `helm` that outlived a killed agent would race with the next one's recovery.
#[cfg_attr(target_os = "linux", expect(unsafe_code, reason = "only the child can ask for this, between fork and exec"))]
fn end_with_this_process(command: &mut tokio::process::Command) {
    #[cfg(target_os = "linux")]
    // SAFETY: prctl is a plain system call, which neither allocates nor takes a lock.
    unsafe {
        command.pre_exec(|| match libc::prctl(libc::PR_SET_PDEATHSIG, libc::SIGKILL) {
            0 => Ok(()),
            _ => Err(std::io::Error::last_os_error()),
        });
    }
}
