//! The Notifier reconciler. It has workers of its own, so a receiver that is down slows no rollout.
//!
//! `observe` reads the caches, `tidegate_plan::notify::plan` decides, and `deliver` sends. A message is stored in the
//! status before it is sent, and leaves it only afterwards.

mod deliver;
mod observe;

use std::collections::BTreeMap;
use std::sync::Arc;
use std::time::Duration;

use deliver::{Delivery, Problem};
use k8s_openapi::api::core::v1::Secret;
use k8s_openapi::jiff::Timestamp;
use kube::core::Selector;
use kube::{Api, ResourceExt};
use parking_lot::Mutex;
use tidegate_api::{Notifier, NotifierSpec, NotifierStatus, labels};
use tidegate_fetch::AllowedHosts;
use tidegate_fetch::notify::{Receiver, Sender};
use tidegate_model::base::names::sha256_hex;
use tidegate_model::base::syntax;
use tidegate_model::status::conditions::{self, READY, Verdict};
use tidegate_model::targeting::selector;
use tidegate_model::{BoxError, Diagnostic, Key};
use tidegate_plan::notify::{self, Gathering};
use tidegate_runtime::write;
use url::Url;

use crate::hub::{Hub, LONGEST_SLEEP, time_until};

/// Each may wait for a receiver.
pub const WORKERS: usize = 32;
/// etcd takes 1.5 MiB.
const STATUS_BYTES: usize = 1_200_000;

pub struct Notifiers {
    allowed: AllowedHosts,
    dashboard: Option<Url>,
    states: Mutex<BTreeMap<Key, Arc<tokio::sync::Mutex<State>>>>,
}

/// What is known of a Notifier in memory only. It is forgotten when its spec or its Secret changes.
#[derive(Default)]
struct State {
    /// The UID and generation of the Notifier, and the `resourceVersion` of its Secret.
    inputs: (Option<String>, Option<i64>, Option<String>),
    receiver: Option<Arc<Receiver>>,
    gathering: Gathering,
    delivery: Delivery,
}

impl Notifiers {
    pub fn new(allowed: AllowedHosts, dashboard: Option<Url>) -> Self {
        Self { allowed, dashboard, states: Mutex::default() }
    }

    async fn receiver(&self, hub: &Hub, notifier: &Notifier) -> kube::Result<Result<Receiver, Problem>> {
        let key = Key::of(notifier);
        let name = &notifier.spec.secret_name;
        let invalid = |message: String| Problem { reason: "InvalidSecret", message };
        let Some(secret) = Api::<Secret>::namespaced(hub.client.clone(), &key.namespace).get_opt(name).await? else {
            return Ok(Err(invalid(format!(
                "{} has no Secret {name}; create it, with the key `address`",
                key.namespace
            ))));
        };
        let data = secret.data.into_iter().flatten().map(|(key, value)| (key, value.0)).collect();
        let sender = Sender { notifier: key, dashboard: self.dashboard.clone() };
        let type_ = notifier.spec.type_.unwrap_or_default();
        let receiver = tokio::task::block_in_place(|| Receiver::new(type_, &data, &self.allowed, sender));
        Ok(receiver.map_err(|error| invalid(format!("the Secret {name}: {error}"))))
    }
}

pub async fn reconcile(hub: Arc<Hub>, notifiers: Arc<Notifiers>, key: Key) -> Result<Option<Duration>, BoxError> {
    hub.until_current().await;
    let Some(mut notifier) = hub.caches.notifiers.get(&key).filter(|it| hub.owns(&**it)).map(Arc::unwrap_or_clone)
    else {
        notifiers.states.lock().remove(&key);
        return Ok(None);
    };
    if !hub.caches.has_deployments_of(&key.namespace) {
        hub.await_watch(&hub.queues.notifiers, key);
        return Ok(None);
    }
    let selector = match check(&notifier.spec) {
        Ok(selector) => selector,
        Err(error) => {
            return refuse(&hub, &mut notifier, Problem { reason: "InvalidSpec", message: error.to_string() }).await;
        }
    };
    let state = notifiers.states.lock().entry(key.clone()).or_default().clone();
    let state = &mut *state.lock().await;
    let secret = hub.caches.secrets.get(&Key::new(&key.namespace, &notifier.spec.secret_name));
    let inputs = (notifier.uid(), notifier.metadata.generation, secret.and_then(|it| it.resource_version()));
    if state.inputs != inputs {
        *state = State { inputs, ..State::default() };
    }
    let receiver = match &state.receiver {
        Some(receiver) => Ok(receiver.clone()),
        None => notifiers.receiver(&hub, &notifier).await?.map(Arc::new),
    };
    state.receiver = receiver.clone().ok();
    let is_git_host = notifier.spec.type_.unwrap_or_default().is_git_host();
    // Messages wait for their Secret. But only its address says which repositories get statuses.
    if let (Err(problem), true) = (&receiver, is_git_host) {
        return refuse(&hub, &mut notifier, problem.clone()).await;
    }

    let mut observed = notifier.clone();
    let status = observed.status.get_or_insert_default();
    let secret_version = state.inputs.2.clone().unwrap_or_default();
    if std::mem::replace(&mut status.observed_secret_version, secret_version) != status.observed_secret_version {
        status.retry_after.clear();
    }
    if let Some(receiver) = state.receiver.as_deref().filter(|_| is_git_host) {
        let server = sha256_hex(format!("{:?} {}", notifier.uid(), receiver.origin()))[..16].to_owned();
        if std::mem::replace(&mut status.observed_server, server) != status.observed_server {
            (status.queue, status.reported) = Default::default();
        }
    }
    let snapshot =
        observe::snapshot(&hub, &key.namespace, &selector, state.receiver.as_deref().filter(|_| is_git_host));
    let plan = notify::plan(&observed, &snapshot, &mut state.gathering, Timestamp::now());
    if serde_json::to_vec(&plan.status)?.len() > STATUS_BYTES {
        let message = "it selects more than it can remember; split it into several, each with a selector".into();
        return refuse(&hub, &mut notifier, Problem { reason: "TooLarge", message }).await;
    }
    store(&hub, &mut notifier, plan.status).await?;
    let receiver = match receiver {
        Ok(receiver) => receiver,
        Err(problem) => {
            refuse(&hub, &mut notifier, problem).await?;
            return Ok(plan.wake_at.map(time_until));
        }
    };

    let mut status = notifier.status.clone().unwrap_or_default();
    let next_attempt = state.delivery.run(&receiver, &notifier, &mut status).await?;
    let has_no_repo = is_git_host && snapshot.sources.iter().all(|source| source.repository.is_none());
    let none =
        has_no_repo.then(|| Problem { reason: "NoGitRepo", message: "it selects no GitRepo that is in git".into() });
    let status = with_verdict(&notifier, status, state.delivery.problem().or(none));
    store(&hub, &mut notifier, status).await?;
    Ok(plan.wake_at.into_iter().chain(next_attempt).min().map(|at| time_until(at).min(LONGEST_SLEEP)))
}

fn check(spec: &NotifierSpec) -> Result<Selector, Diagnostic> {
    if spec.secret_name.is_empty() {
        return Err("spec.secretName is not set; name a Secret that has the key `address`".into());
    }
    syntax::secret_name(&spec.secret_name).map_err(|error| error.prefixed("spec.secretName"))?;
    if spec.type_.unwrap_or_default().is_git_host() && !spec.events.is_empty() {
        return Err("spec.events: a commit status follows the whole rollout, and takes no events; drop them".into());
    }
    selector::parse(&spec.selector.clone().unwrap_or_default()).map_err(|error| error.prefixed("spec.selector"))
}

/// Reports why nothing can be sent. That answers a test too.
async fn refuse(hub: &Hub, notifier: &mut Notifier, problem: Problem) -> Result<Option<Duration>, BoxError> {
    let mut status = notifier.status.clone().unwrap_or_default();
    if let Some(test) = notifier.annotations().get(labels::TEST).filter(|test| **test != status.tested) {
        status.tested = test.clone();
        status.test_error = problem.message.clone();
    }
    let status = with_verdict(notifier, status, Some(problem));
    store(hub, notifier, status).await?;
    Ok(None)
}

fn with_verdict(notifier: &Notifier, status: NotifierStatus, problem: Option<Problem>) -> NotifierStatus {
    let verdict = match problem {
        Some(Problem { reason, message }) => Verdict::because(READY, false, reason, &message),
        None => Verdict::plain(READY, true),
    };
    NotifierStatus {
        conditions: conditions::settle(&status.conditions, [verdict], Timestamp::now()),
        observed_generation: notifier.metadata.generation.unwrap_or_default(),
        ..status
    }
}

async fn store(hub: &Hub, notifier: &mut Notifier, status: NotifierStatus) -> kube::Result<()> {
    if notifier.status.as_ref() != Some(&status) {
        if let Some(stored) = write::replace_status(&hub.client, notifier, &status).await? {
            hub.caches.notifiers.remember(stored);
        }
        notifier.status = Some(status);
    }
    Ok(())
}
