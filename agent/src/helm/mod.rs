//! Runs the `helm` program against the member, as a deployment's identity.

mod history;
pub mod post_renderer;

use std::pin::pin;
use std::process::{Command, Stdio};
use std::time::Duration;

use anyhow::{Context, bail};
use kube::Config;
use serde_json::{Map, Value, json};
use tidegate::api::Options;
use tidegate::helm::Helm;
use tidegate::object::text;
use tidegate::render::chart::Chart;
use tidegate::runtime::kubeconfig::Access;
use tokio::sync::{Semaphore, SemaphorePermit};

pub use history::History;

/// Marks the releases that an agent made.
const RELEASE_LABEL: &str = "tidegate.io/managed";
const DEFAULT_HISTORY: i64 = 2;
/// How long a hook may take when `timeoutSeconds` is not set.
const DEFAULT_TIMEOUT_SECONDS: i64 = 300;
/// The longest `timeoutSeconds`. Helm applies it to each hook and each wait on its own.
const LONGEST_TIMEOUT_SECONDS: i64 = 3600;
/// After this long Helm is only waiting, and must not keep other charts from their turn.
const BUSY_FOR: Duration = Duration::from_secs(15);

/// Each `helm` takes about 70 MB, so two work at once.
pub struct Turn(#[expect(dead_code, reason = "it is held, not read")] Option<SemaphorePermit<'static>>);

impl Turn {
    pub async fn take() -> Self {
        static TURNS: Semaphore = Semaphore::const_new(2);
        Self(TURNS.acquire().await.ok())
    }
}

fn timeout_flag(options: &Options) -> String {
    let seconds = Some(options.helm.timeout_seconds).filter(|seconds| *seconds > 0).unwrap_or(DEFAULT_TIMEOUT_SECONDS);
    format!("--timeout={}s", seconds.min(LONGEST_TIMEOUT_SECONDS))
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
    command.arg(format!("--post-renderer={}", post_renderer::PLUGIN));
    command.args(if is_on(settings.force) {
        ["--server-side=false", "--force-replace"]
    } else {
        ["--server-side=true", "--force-conflicts"]
    });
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
    command.args(["--ignore-not-found", &timeout_flag(options)]);
    Ok(command)
}

/// Adds what Helm adds when it writes an object. A dry run without it would look like drift.
pub fn mark(object: &mut Value, release: &str, namespace: &str) {
    let metadata = &mut object["metadata"];
    metadata["labels"]["app.kubernetes.io/managed-by"] = "Helm".into();
    metadata["annotations"]["meta.helm.sh/release-name"] = release.into();
    metadata["annotations"]["meta.helm.sh/release-namespace"] = namespace.into();
}

/// Whether a hook is only for `helm test`.
pub fn is_test(hook: &Value) -> bool {
    text(hook, "/metadata/annotations/helm.sh~1hook").split(',').all(|event| event.trim().starts_with("test"))
}

/// Runs `command` to its end. `post_render` turns what Helm rendered into what it is to write.
pub async fn run(
    helm: &Helm,
    command: Command,
    identity: &Config,
    turn: Turn,
    post_render: impl AsyncFnOnce(Vec<u8>) -> anyhow::Result<Vec<Value>>,
) -> anyhow::Result<()> {
    // Helm ignores its impersonation flags in a pod, so the identity goes into a kubeconfig.
    let mut kubeconfig = Access::new(identity, None, helm.namespace.clone(), String::new()).to_json();
    kubeconfig["users"][0]["user"] = json!(identity.auth_info);
    kubeconfig["clusters"][0]["cluster"]["proxy-url"] = json!(identity.proxy_url.as_ref().map(ToString::to_string));
    helm.scratch.write("kubeconfig", kubeconfig.to_string().as_bytes())?;
    let socket = post_renderer::Socket::open(&helm.scratch)?;

    let mut command = tokio::process::Command::from(command);
    end_with_this_process(command.stdin(Stdio::null()).stdout(Stdio::null()).stderr(Stdio::piped()).kill_on_drop(true));
    let mut output = pin!(command.spawn().context("cannot start helm")?.wait_with_output());
    let serve = async {
        socket.serve(post_render).await?;
        tokio::time::sleep(BUSY_FOR).await;
        drop(turn);
        std::future::pending().await
    };
    let output = tokio::select! {
        output = &mut output => output?,
        failure = serve => return failure,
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
