//! Gets a bootstrap kubeconfig: from a file, by enrolling with a token, or from the hub that this member is.

use std::path::PathBuf;
use std::time::Duration;

use anyhow::{Context, bail};
use k8s_openapi::api::core::v1::{Namespace, Secret, ServiceAccount};
use kube::api::DeleteParams;
use kube::{Api, Client, Config, ResourceExt};
use serde_json::json;
use tidegate_api::{ClusterRegistration, ClusterRegistrationSpec};
use tidegate_model::base::names::{AGENT, RENEWAL, sha256_hex};
use tidegate_model::base::{names, syntax};
use tidegate_runtime::connect::{code, found};
use tidegate_runtime::hub::join;
use tidegate_runtime::kubeconfig::Access;
use tidegate_runtime::{connect, write};

/// On the member. With what it holds, the agent can enrol into its own Cluster again.
const PROOF_SECRET: &str = "tidegate-agent-enrolment";
const ANSWER_TIMEOUT: Duration = Duration::from_secs(300);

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

#[derive(Clone)]
pub struct Source {
    pub settings: Settings,
    pub member: Config,
    pub home: String,
}

/// What there is to register with.
pub enum Offer {
    Bootstrap(Access),
    Token(Access),
    /// With the address, authority and labels, so that a change of any of them registers again.
    Local(String),
}

impl Offer {
    /// Tells whether it is the one that was last registered with.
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

impl Source {
    pub fn offer(&self) -> anyhow::Result<Option<Offer>> {
        let Some(path) = self.settings.bootstrap_kubeconfig.as_ref().filter(|_| !self.settings.local) else {
            let own = Access::new(&self.member, None, String::new(), String::new()).to_json();
            return Ok(self.settings.local.then(|| Offer::Local(json!([own, self.settings.labels]).to_string())));
        };
        let read = || Access::parse(&std::fs::read(path)?);
        let access = read().with_context(|| format!("cannot read {}", path.display()))?;
        Ok(Some(if access.namespace.starts_with(names::TOKEN_PREFIX) {
            Offer::Token(access)
        } else {
            Offer::Bootstrap(access)
        }))
    }

    pub async fn redeem(&self, offer: &Offer) -> anyhow::Result<Access> {
        let (member, Settings { cluster_name, labels, .. }) = (connect::client(self.member.clone())?, &self.settings);
        match offer {
            Offer::Bootstrap(access) => {
                if cluster_name.is_some() || !labels.is_empty() {
                    tracing::warn!(
                        "--cluster-name and --label have no effect with what `tidegate cluster add` printed"
                    );
                }
                Ok(access.clone())
            }
            Offer::Token(access) => self.enrol(&member, access).await,
            Offer::Local(_) => {
                let (cluster, labels) = ((names::LOCAL_WORKSPACE, join::LOCAL), labels.iter().cloned().collect());
                let added = join::add(&member, cluster, labels, join::BOOTSTRAP_LIFETIME).await;
                let (namespace, token, _) =
                    added.context("cannot join this cluster to itself; it must run tidegate-controller")?;
                Ok(Access::new(&self.member, None, namespace, token))
            }
        }
    }

    async fn enrol(&self, member: &Client, token: &Access) -> anyhow::Result<Access> {
        let hub = connect::client(token.config().await?)?;
        let system = Api::<Namespace>::all(member.clone()).get_metadata("kube-system").await?;
        let spec = ClusterRegistrationSpec {
            client_id: system.uid().unwrap_or_default(),
            client_random: self.proof(member).await?,
            cluster_name: self.settings.cluster_name.clone().unwrap_or_default(),
            cluster_labels: self.settings.labels.iter().cloned().collect(),
        };
        // No holder of the token may list, so only who knows this name can read the answer.
        let (name, requests) = (format!("request-{}", random()), Api::namespaced(hub.clone(), &token.namespace));
        requests.create(&write::post_params(), &ClusterRegistration::new(&name, spec)).await?;
        let answer = async {
            let status = loop {
                match requests.get(&name).await?.status {
                    Some(status) => break status,
                    None => tokio::time::sleep(Duration::from_secs(1)).await,
                }
            };
            anyhow::ensure!(status.granted, "the hub refuses to enrol this cluster: {}", status.refusal);
            let data = Api::<Secret>::namespaced(hub, &token.namespace).get(&name).await?.data.unwrap_or_default();
            let text = |key: &str| {
                data.get(key).map(|bytes| String::from_utf8_lossy(&bytes.0).into_owned()).unwrap_or_default()
            };
            tracing::info!("enrolled as {}", status.cluster_name);
            Ok(token.clone().into_namespace(&text("namespace"), text("token")))
        };
        let answer = tokio::time::timeout(ANSWER_TIMEOUT, answer).await;
        let _ = requests.delete(&name, &DeleteParams::default()).await;
        let Ok(answer) = answer else {
            bail!("the hub has not answered the request to enrol; check that tidegate-controller runs")
        };
        answer
    }

    /// Stored before it is used, so that an agent which is killed halfway gets the same Cluster.
    async fn proof(&self, member: &Client) -> anyhow::Result<String> {
        let secrets = Api::<Secret>::namespaced(member.clone(), &self.home);
        let fresh =
            json!({"metadata": {"name": PROOF_SECRET}, "stringData": {"version": "1", "clientRandom": random()}});
        write::create_if_absent(&secrets, &serde_json::from_value(fresh)?).await?;
        let data = secrets.get(PROOF_SECRET).await?.data.unwrap_or_default();
        let text = |key: &str| {
            let text = data.get(key).and_then(|bytes| String::from_utf8(bytes.0.clone()).ok());
            text.with_context(|| format!("the Secret {PROOF_SECRET} is damaged; delete it"))
        };
        anyhow::ensure!(
            text("version")? == "1",
            "the Secret {PROOF_SECRET} is from a newer release; upgrade the agent"
        );
        text("clientRandom")
    }
}

fn random() -> String {
    format!("{:032x}", rand::random::<u128>())
}

/// Ends every earlier token of this Cluster's agent, by making their accounts anew.
pub async fn supersede(bootstrap: &Access) -> anyhow::Result<()> {
    let accounts = Api::<ServiceAccount>::namespaced(connect::client(bootstrap.config().await?)?, &bootstrap.namespace);
    for account in [AGENT, RENEWAL] {
        match found(accounts.delete(account, &DeleteParams::default()).await) {
            // A hub of an earlier release does not allow this. Any other refusal shows in the next step.
            Err(error) if code(&error) == Some(403) => return Ok(()),
            deleted => deleted?,
        };
        write::apply(&accounts, account, json!({})).await?;
    }
    Ok(())
}
