//! Runs a `helm` command as a child process, within limits on time and on how many run at once.

use std::io;
use std::process::Stdio;
use std::sync::mpsc;
use std::time::Duration;

use serde_json::Value;
use tidegate_api::Options;
use tidegate_model::base::limits;
use tidegate_plan::member::{DeployError, Result};
use tidegate_render::helm::Helm;
use tokio::process::{Child, Command};
use tokio::sync::{Semaphore, SemaphorePermit, oneshot};

use super::command;
use super::post_renderer::Socket;

/// Helm applies its timeout to each hook and each wait separately. A whole run may take this many.
const TIMEOUTS_PER_RUN: u32 = 6;
/// After this long Helm is only waiting, and must not keep other charts from running.
const BUSY_FOR: Duration = Duration::from_secs(15);

/// Permission to run `helm`. Each takes about 70 MB, so two may be busy at once, and eight may run if the rest only wait.
pub struct Permit {
    busy: Option<SemaphorePermit<'static>>,
    _running: Option<SemaphorePermit<'static>>,
}

impl Permit {
    pub async fn acquire() -> Self {
        static RUNNING: Semaphore = Semaphore::const_new(8);
        static BUSY: Semaphore = Semaphore::const_new(2);
        Self { _running: RUNNING.acquire().await.ok(), busy: BUSY.acquire().await.ok() }
    }
}

/// Runs `command` to its end, with the kubeconfig that `helm` has been given. `post_render` turns what Helm rendered into
/// what it is to write.
pub async fn run(
    helm: &Helm,
    command: std::process::Command,
    options: &Options,
    mut permit: Permit,
    post_render: impl AsyncFnOnce(Vec<u8>) -> Result<Vec<Value>>,
) -> Result<()> {
    let socket = Socket::open(&helm.scratch)?;

    let mut command = Command::from(command);
    command.stdin(Stdio::null()).stdout(Stdio::null()).stderr(Stdio::piped()).kill_on_drop(true);
    let (child, _parent_thread) =
        spawn(command).await.map_err(|error| DeployError::Member(format!("cannot start helm: {error}")))?;
    let serve = async {
        socket.serve(post_render).await?;
        std::future::pending().await
    };
    let limit = limits::RENDER_TIME + command::timeout(options) * TIMEOUTS_PER_RUN;
    let time_out = async {
        tokio::time::sleep(BUSY_FOR).await;
        permit.busy = None;
        tokio::time::sleep(limit).await;
        format!("helm ran for longer than the limit of {limit:?}; raise helm.timeoutSeconds")
    };
    let output = tokio::select! {
        output = child.wait_with_output() => output.map_err(|error| DeployError::Helm(error.to_string()))?,
        failure = serve => return failure,
        message = time_out => return Err(DeployError::Helm(message)),
    };
    if output.status.success() {
        return Ok(());
    }
    let stderr = helm.scratch.error_text(&output.stderr);
    Err(if is_too_large(&stderr) {
        DeployError::Bundle(
            "the chart is too large for a Helm release, which must fit a Secret of 1 MiB, compressed, with its manifests \
             and values; split it, move large files out of it, or deploy it as raw YAML".into(),
        )
    } else if stderr.is_empty() {
        DeployError::Helm(format!("helm ended with {}", output.status))
    } else if is_about_hook(&stderr) {
        DeployError::HelmHook(format!("helm: {stderr}"))
    } else {
        DeployError::Helm(format!("helm: {stderr}"))
    })
}

fn is_about_hook(stderr: &str) -> bool {
    ["-upgrade hooks failed", "failed pre-install", "failed post-install"].iter().any(|words| stderr.contains(words))
}

/// Helm has no exit code for this, so its text is all that tells.
fn is_too_large(stderr: &str) -> bool {
    let has_any = |phrases: &[&str]| phrases.iter().any(|phrase| stderr.contains(phrase));
    let is_about_size = has_any(&["Too long", "too large", "larger than max"]);
    let is_about_release = has_any(&["sh.helm.release", "create: failed to create", "maximum file size"]);
    (is_about_size && is_about_release) || stderr.contains("larger than the maximum")
}

/// The kernel ends the child with the thread that started it, and the runtime's threads come and go. So it gets a
/// thread of its own, which lasts until the returned sender is dropped.
async fn spawn(mut command: Command) -> io::Result<(Child, mpsc::Sender<()>)> {
    let (keep_alive, until_dropped) = mpsc::channel();
    let (send_child, child) = oneshot::channel();
    let runtime = tokio::runtime::Handle::current();
    end_with_this_process(&mut command);
    std::thread::Builder::new().spawn(move || {
        let _context = runtime.enter();
        let _ = send_child.send(command.spawn());
        let _ = until_dropped.recv();
    })?;
    Ok((child.await.map_err(io::Error::other)??, keep_alive))
}

/// A `helm` that outlived a killed agent would race with the next agent's recovery.
#[cfg_attr(target_os = "linux", expect(unsafe_code, reason = "only the child can ask for this, between fork and exec"))]
fn end_with_this_process(command: &mut Command) {
    #[cfg(target_os = "linux")]
    // SAFETY: prctl is a plain system call, which neither allocates nor takes a lock.
    unsafe {
        command.pre_exec(|| match libc::prctl(libc::PR_SET_PDEATHSIG, libc::SIGKILL) {
            0 => Ok(()),
            _ => Err(io::Error::last_os_error()),
        });
    }
}
