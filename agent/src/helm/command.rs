//! Builds the command lines of `helm upgrade` and `helm uninstall` from a bundle's options.

use std::process::Command;
use std::time::Duration;

use kube::Config;
use serde_json::json;
use tidegate_api::Options;
use tidegate_model::base::limits;
use tidegate_plan::member::Result;
use tidegate_render::helm::Helm;
use tidegate_runtime::kubeconfig::Access;

use super::history::RELEASE_LABEL;

const DEFAULT_HISTORY: i64 = 2;
/// How long a hook may take when `timeoutSeconds` is not set.
const DEFAULT_TIMEOUT: Duration = Duration::from_secs(300);

pub fn timeout(options: &Options) -> Duration {
    let seconds = u64::try_from(options.helm.timeout_seconds).ok().filter(|seconds| *seconds > 0);
    seconds.map_or(DEFAULT_TIMEOUT, Duration::from_secs).min(limits::HELM_TIMEOUT)
}

fn timeout_flag(options: &Options) -> String {
    format!("--timeout={}s", timeout(options).as_secs())
}

pub fn add_upgrade_flags(command: &mut Command, options: &Options, is_install: bool) {
    let settings = &options.helm;
    let is_atomic = settings.atomic == Some(true);
    let history = if settings.max_history > 0 { settings.max_history } else { DEFAULT_HISTORY };

    // The post-renderer checks who owns each object, and the agent applies the CRDs.
    command.args(["--install", "--reset-values", "--take-ownership", "--skip-crds", "--hide-notes"]);
    command.args([timeout_flag(options), format!("--history-max={history}"), format!("--labels={RELEASE_LABEL}=true")]);
    command.args(["--server-side=true", "--force-conflicts"]);
    if settings.timeout_seconds > 0 || is_atomic {
        command.arg("--wait=watcher");
        if settings.wait_for_jobs == Some(true) {
            command.arg("--wait-for-jobs");
        }
    }
    if is_atomic && !is_install {
        command.arg("--rollback-on-failure");
    }
    if settings.disable_dns != Some(true) {
        command.arg("--enable-dns");
    }
}

pub fn uninstall(helm: &Helm, options: &Options) -> Result<Command> {
    let mut command = helm.command("uninstall")?;
    command.arg(timeout_flag(options));
    Ok(command)
}

/// Helm ignores its impersonation flags in a pod, so the identity goes into a kubeconfig.
pub fn write_kubeconfig(helm: &Helm, identity: &Config) -> Result<()> {
    let mut kubeconfig = Access::new(identity, None, helm.namespace.clone(), String::new()).to_json();
    kubeconfig["users"][0]["user"] = json!(identity.auth_info);
    kubeconfig["clusters"][0]["cluster"]["proxy-url"] = json!(identity.proxy_url.as_ref().map(ToString::to_string));
    helm.scratch.write("kubeconfig", kubeconfig.to_string().as_bytes())?;
    Ok(())
}
