//! What a person may see and do. Kubernetes decides that, by SubjectAccessReviews; the dashboard has no rights of its own to give.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;
use std::time::{Duration, Instant};

use futures::{StreamExt, TryStreamExt};
use k8s_openapi::api::authorization::v1::{ResourceAttributes, SubjectAccessReview, SubjectAccessReviewSpec};
use kube::{Api, Client};
use parking_lot::Mutex;
use tidegate_model::describe;
use tidegate_runtime::write;
use tokio::sync::OnceCell;

use super::error::Failure;
use super::signin::Person;

/// How long a right to read is remembered. A right to write is asked for each time.
const REMEMBERED_FOR: Duration = Duration::from_secs(10);
const TIMEOUT: Duration = Duration::from_secs(10);
const CONCURRENT_REVIEWS: usize = 16;

/// The resources that the dashboard lists.
const LISTED: [&str; 9] = [
    "gitrepos",
    "helmops",
    "bundles",
    "clusters",
    "clustergroups",
    "schedules",
    "sourcerevisions",
    "assignments",
    "audittrails",
];

/// An empty namespace or name stands for all.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct Right {
    pub verb: &'static str,
    pub resource: String,
    pub namespace: String,
    pub name: String,
}

impl Right {
    pub fn new(verb: &'static str, resource: &str, namespace: &str, name: &str) -> Self {
        Self { verb, resource: resource.into(), namespace: namespace.into(), name: name.into() }
    }

    fn group(&self) -> &str {
        match self.resource.as_str() {
            "secrets" => "",
            "sourcerevisions" | "assignments" | "promotions" | "audittrails" => "tidegate.io",
            _ => "fleet.cattle.io",
        }
    }
}

/// Where a person may list each resource. By default, that is everywhere.
#[derive(Debug, Default, PartialEq, Eq, PartialOrd, Ord)]
pub struct Scope {
    /// The resources that they may list only in some namespaces, or in none.
    limited: BTreeMap<&'static str, BTreeSet<String>>,
}

impl Scope {
    pub fn lists(&self, resource: &str, namespace: &str) -> bool {
        self.limited.get(resource).is_none_or(|namespaces| namespaces.contains(namespace))
    }

    pub fn lists_anything(&self, namespace: &str) -> bool {
        LISTED.iter().any(|resource| self.lists(resource, namespace))
    }
}

/// Each with when it was asked for. Requests that come together wait for one review.
type Remembered = BTreeMap<Right, (Instant, Arc<OnceCell<bool>>)>;

#[derive(Default)]
pub struct Reviews(Mutex<BTreeMap<Arc<Person>, Remembered>>);

impl Reviews {
    pub async fn allows(&self, client: &Client, person: &Arc<Person>, right: Right) -> Result<bool, Failure> {
        let cell = {
            let mut all = self.0.lock();
            if !all.contains_key(person) {
                all.retain(|_, own| own.values().any(|(at, _)| at.elapsed() < REMEMBERED_FOR));
            }
            let own = all.entry(person.clone()).or_default();
            if own.get(&right).is_none_or(|(at, _)| at.elapsed() > REMEMBERED_FOR) {
                own.retain(|_, (at, _)| at.elapsed() < REMEMBERED_FOR);
            }
            own.entry(right.clone()).or_insert_with(|| (Instant::now(), Arc::default())).1.clone()
        };
        cell.get_or_try_init(|| review(client, person, &right)).await.copied()
    }

    /// Those of the namespaces in which the person may do this. `None` if they may in all that there could be.
    pub async fn where_allowed(
        &self,
        client: &Client,
        person: &Arc<Person>,
        (verb, resource): (&'static str, &str),
        namespaces: Vec<String>,
    ) -> Result<Option<BTreeSet<String>>, Failure> {
        if self.allows(client, person, Right::new(verb, resource, "", "")).await? {
            return Ok(None);
        }
        let ask = |namespace: String| async move {
            let is_allowed = self.allows(client, person, Right::new(verb, resource, &namespace, "")).await?;
            Ok::<_, Failure>(is_allowed.then_some(namespace))
        };
        let found: Vec<_> =
            futures::stream::iter(namespaces).map(ask).buffer_unordered(CONCURRENT_REVIEWS).try_collect().await?;
        Ok(Some(found.into_iter().flatten().collect()))
    }

    pub async fn scope(&self, client: &Client, person: &Arc<Person>, namespaces: &[String]) -> Result<Scope, Failure> {
        let each = LISTED.map(|resource| self.where_allowed(client, person, ("list", resource), namespaces.to_vec()));
        let found = futures::future::try_join_all(each).await?;
        Ok(Scope {
            limited: LISTED.into_iter().zip(found).filter_map(|(resource, found)| Some((resource, found?))).collect(),
        })
    }
}

/// With no answer, nothing is allowed.
pub async fn review(client: &Client, person: &Person, right: &Right) -> Result<bool, Failure> {
    let attributes = ResourceAttributes {
        verb: Some(right.verb.into()),
        group: Some(right.group().into()),
        resource: Some(right.resource.clone()),
        namespace: Some(right.namespace.clone()),
        name: Some(right.name.clone()),
        ..ResourceAttributes::default()
    };
    // The API server adds this group to everyone whom it knows.
    let groups = person.groups.iter().cloned().chain(["system:authenticated".into()]).collect();
    let spec = SubjectAccessReviewSpec {
        user: Some(person.name.clone()),
        groups: Some(groups),
        resource_attributes: Some(attributes),
        ..SubjectAccessReviewSpec::default()
    };
    let api = Api::<SubjectAccessReview>::all(client.clone());
    let params = write::post_params();
    let asked = SubjectAccessReview { spec, ..SubjectAccessReview::default() };
    match tokio::time::timeout(TIMEOUT, api.create(&params, &asked)).await {
        Ok(Ok(answer)) => Ok(answer.status.is_some_and(|status| status.allowed)),
        Ok(Err(error)) => {
            Err(Failure::unavailable(format!("cannot ask the hub for your rights: {}", describe(&error))))
        }
        Err(_) => Err(Failure::unavailable("cannot ask the hub for your rights, as it does not answer")),
    }
}
