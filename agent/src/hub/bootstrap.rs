//! Gets a bootstrap kubeconfig: from a file, by enrolling with a token, or from the hub that this member is.

use std::path::PathBuf;

use kube::Config;
use serde_json::json;
use tidegate_model::base::names::sha256_hex;
use tidegate_model::base::{names, syntax};
use tidegate_model::{Diagnostic, Key};
use tidegate_runtime::connect;
use tidegate_runtime::hub::join;
use tidegate_runtime::kubeconfig::Access;

use super::enrol;
use super::error::HubError;

#[derive(Clone, clap::Args)]
#[command(next_help_heading = "Joining")]
#[group(id = "joining")]
pub struct Settings {
    /// What `tidegate cluster add` printed, or a ClusterRegistrationToken's kubeconfig. Needed until the agent has registered
    #[arg(long, value_name = "FILE")]
    bootstrap_kubeconfig: Option<PathBuf>,
    /// This member is the hub, and joins as the Cluster fleet-local/local
    #[arg(long, conflicts_with = "cluster_name")]
    local: bool,
    /// With a token: the name to ask for [default: one that the hub picks]
    #[arg(long, value_name = "NAME")]
    cluster_name: Option<String>,
    /// With a token or --local: a label to ask for; can be repeated
    #[arg(long = "label", value_name = "KEY=VALUE", value_parser = syntax::label_pair)]
    labels: Vec<(String, String)>,
}

/// Finds out how the agent is to register, and gets the bootstrap kubeconfig for that.
#[derive(Clone)]
pub struct Bootstrapper {
    pub settings: Settings,
    pub member: Config,
    /// The agent's own namespace on the member.
    pub system_namespace: String,
}

/// The ways to register.
pub enum JoinMethod {
    /// What `tidegate cluster add` printed, which is a bootstrap kubeconfig already.
    Bootstrap(Access),
    /// The kubeconfig of a ClusterRegistrationToken.
    Token(Access),
    /// `--local`. Holds the address, the certificate authority and the labels, so that a change registers again.
    Local(String),
}

impl JoinMethod {
    /// It is stored with the credential, so that the same kubeconfig is not used twice.
    pub fn hash(&self) -> String {
        match self {
            Self::Bootstrap(access) | Self::Token(access) => sha256_hex(&access.token),
            Self::Local(settings) => sha256_hex(settings),
        }
    }

    pub fn access(&self) -> Option<&Access> {
        if let Self::Bootstrap(access) | Self::Token(access) = self { Some(access) } else { None }
    }
}

impl Bootstrapper {
    /// Reads the file each time, as the Secret that is mounted there can change.
    pub fn join_method(&self) -> Result<Option<JoinMethod>, Diagnostic> {
        if self.settings.local {
            let own = Access::new(&self.member, None, String::new(), String::new()).to_json();
            return Ok(Some(JoinMethod::Local(json!([own, self.settings.labels]).to_string())));
        }
        let Some(path) = &self.settings.bootstrap_kubeconfig else { return Ok(None) };
        let unreadable = |error: Diagnostic| error.prefixed(format!("cannot read {}", path.display()));
        let bytes = std::fs::read(path).map_err(|error| unreadable(Diagnostic::new(error.to_string())))?;
        let access = Access::parse(&bytes).map_err(unreadable)?;
        let is_token = access.namespace.starts_with(names::TOKEN_PREFIX);
        Ok(Some(if is_token { JoinMethod::Token(access) } else { JoinMethod::Bootstrap(access) }))
    }

    pub async fn kubeconfig(&self, method: &JoinMethod) -> Result<Access, HubError> {
        let member = connect::client(self.member.clone())?;
        let cluster_name = self.settings.cluster_name.clone();
        let labels = self.settings.labels.iter().cloned().collect();
        match method {
            JoinMethod::Bootstrap(access) => {
                if cluster_name.is_some() || !self.settings.labels.is_empty() {
                    tracing::warn!(
                        "--cluster-name and --label have no effect with what `tidegate cluster add` printed"
                    );
                }
                Ok(access.clone())
            }
            JoinMethod::Token(token) => {
                enrol::send(token, enrol::request(&member, &self.system_namespace, cluster_name, labels).await?).await
            }
            JoinMethod::Local(_) => {
                let cluster = Key::new(names::LOCAL_WORKSPACE, join::LOCAL);
                let added = join::add(&member, &cluster, labels, Default::default(), join::BOOTSTRAP_LIFETIME).await;
                let added = added.map_err(HubError::LocalJoin)?;
                Ok(Access::new(&self.member, None, added.namespace, added.token))
            }
        }
    }
}
