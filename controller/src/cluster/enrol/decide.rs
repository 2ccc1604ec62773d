//! The rules of enrolment: which Cluster an agent may have, and when its request is refused.

use std::time::Duration;

use k8s_openapi::jiff::Timestamp;
use kube::ResourceExt;
use tidegate_api::{
    Cluster, ClusterRegistration, ClusterRegistrationSpec, ClusterRegistrationToken, ClusterRegistrationTokenSpec,
    labels,
};
use tidegate_model::Diagnostic;
use tidegate_model::base::names::sha256_hex;
use tidegate_model::base::syntax;
use tidegate_model::relations::is_deleted;

use crate::cluster::token::decide::is_valid;

/// How long a request is kept. An agent deletes its own once it has the answer, unless it never comes back.
pub const REQUEST_LIFETIME: Duration = Duration::from_secs(600);

/// Why a request is refused. Each is final, and the agent logs the message.
#[derive(Debug, PartialEq, thiserror::Error)]
pub enum Refusal {
    #[error("it was not made with a token that is still valid")]
    NoValidToken,
    #[error("it needs a clientID, and a clientRandom of at least 32 characters")]
    NoIdentity,
    #[error("the token's allowedNamePattern does not allow the name {0:?}")]
    NameNotAllowed(String),
    #[error("the token's allowedLabels do not allow the label {0}")]
    LabelNotAllowed(String),
    #[error("there is a Cluster {0} already; ask for another name, or join as that one with `tidegate cluster add`")]
    NameTaken(String),
    #[error("the token has admitted all that its spec.maxClusters of {0} allows; raise that, or make another token")]
    UsedUp(i64),
    #[error("{0}")]
    Invalid(#[from] Diagnostic),
}

pub fn expiry(request: &ClusterRegistration) -> Timestamp {
    request.creation_timestamp().map(|time| time.0).unwrap_or_default() + REQUEST_LIFETIME
}

/// The Cluster to create for a request. `token` is the one that the request's namespace belongs to.
pub fn desired_cluster(
    token: Option<&ClusterRegistrationToken>,
    request: &ClusterRegistrationSpec,
    now: Timestamp,
) -> Result<Cluster, Refusal> {
    let token = token.filter(|token| is_valid(token, now)).ok_or(Refusal::NoValidToken)?;
    if request.client_id.is_empty() || request.client_random.len() < 32 {
        return Err(Refusal::NoIdentity);
    }
    let mut cluster = Cluster::new(&cluster_name(&token.spec, request)?, Default::default());
    for (key, value) in &request.cluster_labels {
        check_label(&token.spec, key, value)?;
    }
    cluster.metadata.namespace = token.namespace();
    cluster.labels_mut().extend(request.cluster_labels.clone());
    cluster.labels_mut().extend(token.spec.cluster_labels.clone());
    cluster.annotations_mut().insert(labels::ENROLLED_BY.into(), sha256_hex(&request.client_random));
    Ok(cluster)
}

fn cluster_name(token: &ClusterRegistrationTokenSpec, request: &ClusterRegistrationSpec) -> Result<String, Refusal> {
    let name = &request.cluster_name;
    if name.is_empty() {
        return Ok(format!("cluster-{}", &sha256_hex(&request.client_id)[..12]));
    }
    if !syntax::matches_whole(&token.allowed_name_pattern, name)? {
        return Err(Refusal::NameNotAllowed(name.clone()));
    }
    syntax::dns_label(name)?;
    Ok(name.clone())
}

/// An agent may repeat a label that the token sets, but not change it. Any other must match `allowedLabels`.
fn check_label(token: &ClusterRegistrationTokenSpec, key: &str, value: &str) -> Result<(), Refusal> {
    match (token.cluster_labels.get(key), token.allowed_labels.get(key)) {
        (Some(fixed), _) if fixed == value => Ok(()),
        (None, Some(pattern)) if syntax::matches_whole(pattern, value)? => Ok(syntax::label(key, value)?),
        _ => Err(Refusal::LabelNotAllowed(format!("{key}={value}"))),
    }
}

/// Names this agent's request for this Cluster in the token's count.
pub fn place(desired: &Cluster) -> String {
    let agent = desired.annotations().get(labels::ENROLLED_BY).map_or("", String::as_str);
    format!("{}/{agent:.16}", desired.name_any())
}

/// A Cluster that exists is only ever given to the agent that enrolled it.
pub fn check_owner(existing: &Cluster, desired: &Cluster) -> Result<(), Refusal> {
    let enrolled_by = |cluster: &Cluster| cluster.annotations().get(labels::ENROLLED_BY).cloned();
    if enrolled_by(existing) != enrolled_by(desired) || is_deleted(existing) {
        return Err(Refusal::NameTaken(existing.name_any()));
    }
    Ok(())
}

#[cfg(test)]
mod tests {
    use tidegate_testing::parse;

    use super::*;

    const NOON: &str = "2027-01-01T12:00:00Z";

    fn token() -> ClusterRegistrationToken {
        parse(
            "{metadata: {name: t, namespace: shops, creationTimestamp: '2027-01-01T00:00:00Z'}, spec: {
               allowedNamePattern: 'store-.*', clusterLabels: {ring: store}, allowedLabels: {site: '[0-9]+', ring: '.*'}}}",
        )
    }

    fn request(fields: &str) -> ClusterRegistrationSpec {
        parse(&format!("{{clientID: id, clientRandom: {}, {fields}}}", "x".repeat(32)))
    }

    fn decide(fields: &str) -> Result<Cluster, Refusal> {
        desired_cluster(Some(&token()), &request(fields), NOON.parse().unwrap())
    }

    #[test]
    fn a_request_stays_within_the_bounds_of_its_token() {
        let label = |pair: &str| Some(Refusal::LabelNotAllowed(pair.into()));
        for (fields, want) in [
            ("", None),
            ("clusterName: store-1, clusterLabels: {site: '1', ring: store}", None),
            ("clusterName: bank", Some(Refusal::NameNotAllowed("bank".into()))),
            ("clusterName: store-A", syntax::dns_label("store-A").err().map(Refusal::Invalid)),
            ("clusterLabels: {env: prod}", label("env=prod")),
            ("clusterLabels: {site: 1x}", label("site=1x")),
            ("clusterLabels: {ring: canary}", label("ring=canary")),
            ("clientRandom: short", Some(Refusal::NoIdentity)),
            ("clientID: ''", Some(Refusal::NoIdentity)),
        ] {
            assert_eq!(decide(fields).err(), want, "{fields}");
        }
    }

    #[test]
    fn the_cluster_gets_the_namespace_and_the_labels_of_the_token() {
        let cluster = decide("clusterLabels: {site: '1'}").unwrap();
        assert_eq!(cluster.namespace().unwrap(), "shops");
        assert_eq!(cluster.name_any(), format!("cluster-{:.12}", sha256_hex("id")));
        assert_eq!(*cluster.labels(), parse("{ring: store, site: '1'}"));
    }

    #[test]
    fn a_token_that_is_absent_or_has_expired_enrols_nothing() {
        for (token, now) in [(None, NOON), (Some(token()), "2027-01-02T00:00:00Z")] {
            assert_eq!(desired_cluster(token.as_ref(), &request(""), now.parse().unwrap()), Err(Refusal::NoValidToken));
        }
    }

    #[test]
    fn only_the_agent_that_enrolled_a_cluster_gets_it_again() {
        let desired = decide("").unwrap();
        assert_eq!(check_owner(&desired, &desired), Ok(()));
        let of_another_agent = decide(&format!("clientRandom: {}", "z".repeat(32))).unwrap();
        let added_by_hand = Cluster::new(&desired.name_any(), Default::default());
        let mut terminating = desired.clone();
        terminating.metadata.deletion_timestamp = Some(parse(NOON));
        for existing in [of_another_agent, added_by_hand, terminating] {
            assert_eq!(check_owner(&existing, &desired), Err(Refusal::NameTaken(desired.name_any())));
        }
    }
}
