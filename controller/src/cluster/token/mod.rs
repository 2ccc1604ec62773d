//! Gives each ClusterRegistrationToken a service account in a namespace of its own, and deletes both when it expires.
//!
//! The namespace that a request is in thus proves which token made it.

pub(super) mod admissions;
pub(super) mod decide;

use std::sync::Arc;
use std::time::Duration;

use admissions::Admissions;
use base64::prelude::{BASE64_STANDARD, Engine};
pub use decide::of_namespace;
use k8s_openapi::api::core::v1::{Namespace, Secret};
use k8s_openapi::jiff::Timestamp;
use kube::api::{DeleteParams, ObjectMeta};
use kube::core::PartialObjectMetaExt;
use kube::{Api, Resource, ResourceExt};
use tidegate_api::{ClusterRegistrationToken, ClusterRegistrationTokenStatus, labels};
use tidegate_model::base::names::ENROLMENT;
use tidegate_model::relations::is_deleted;
use tidegate_model::status::conditions::{self, READY, Verdict};
use tidegate_model::{BoxError, Diagnostic, Key, describe};
use tidegate_runtime::connect::found;
use tidegate_runtime::kubeconfig::request_token;
use tidegate_runtime::write;

use super::rbac;
use crate::hub::{Hub, time_until};

pub const SECRET_TYPE: &str = "fleet.cattle.io/cluster-registration-values";
/// Kubernetes issues no token for less. A shorter `ttl` still holds, as the account is deleted on time.
const SHORTEST_TOKEN: Duration = Duration::from_secs(600);
const RESYNC: Duration = Duration::from_secs(600);

pub async fn reconcile(hub: Arc<Hub>, key: Key) -> Result<(), BoxError> {
    hub.until_current().await;
    let token = hub.caches.tokens.get(&key).filter(|token| !is_deleted(&**token));
    if hub.shard.is_empty() {
        delete_old_namespaces(&hub, &key, token.as_deref().map(decide::namespace_for)).await?;
    }
    let Some(token) = token.filter(|token| hub.owns(&**token)) else { return Ok(()) };

    let issued = match decide::issued_until(&token, hub.caches.secrets.get(&key).as_deref()) {
        Some(expires) => Ok(expires),
        None => issue(&hub, &token).await,
    };
    let expires = issued.as_ref().ok().copied();
    if decide::has_expired(&token, expires, Timestamp::now()) {
        // With the version, a token whose `ttl` has just been extended stays.
        let params = write::delete_params(token.uid(), token.resource_version());
        found(write::api_of(&hub.client, &*token).delete(&key.name, &params).await)?;
        return Ok(());
    }
    let namespace = hub.caches.namespaces.get(&Key::new("", &decide::namespace_for(&token)));
    let admissions = namespace.map(|namespace| Admissions::of_namespace(&namespace.metadata)).transpose();
    let error = issued.as_ref().err().map(|error| describe(&**error));
    let error = error.or(admissions.as_ref().err().map(ToString::to_string));
    let old = token.status.clone().unwrap_or_default();
    let new = ClusterRegistrationTokenStatus {
        conditions: conditions::settle(&old.conditions, [Verdict::unless(READY, error.as_deref())], Timestamp::now()),
        enrolled_clusters: admissions.ok().flatten().map_or(old.enrolled_clusters, |admissions| admissions.count),
        expires: expires.map(conditions::time).unwrap_or_default(),
        secret_name: if issued.is_ok() { key.name.clone() } else { String::new() },
        observed_generation: token.metadata.generation.unwrap_or_default(),
    };
    if new != old {
        hub.caches.tokens.catch_up(write::replace_status(&hub.client, &*token, &new).await?.as_ref()).await;
    }
    hub.queues.tokens.wake_after(key, time_until(issued?).min(RESYNC));
    Ok(())
}

/// Deletes the namespaces of deleted tokens that had this name. `current` is that of the token which has it now.
async fn delete_old_namespaces(hub: &Hub, token: &Key, current: Option<String>) -> kube::Result<()> {
    for namespace in hub.caches.namespaces.all() {
        let name = namespace.name_any();
        let is_old = of_namespace(&*namespace).as_ref() == Some(token) && Some(&name) != current.as_ref();
        if is_old && !is_deleted(&*namespace) {
            rbac::revoke(&hub.client, &name, ENROLMENT).await?;
            found(Api::<Namespace>::all(hub.client.clone()).delete(&name, &DeleteParams::default()).await)?;
        }
    }
    Ok(())
}

/// One that exists keeps its count. One that was deleted by hand goes on from the count in the token's status.
async fn create_namespace(hub: &Hub, token: &ClusterRegistrationToken, name: &str) -> kube::Result<()> {
    let admissions = Admissions::starting_at(token.status.as_ref().map_or(0, |status| status.enrolled_clusters));
    let mut namespace = Namespace::default();
    namespace.metadata.name = Some(name.into());
    namespace.labels_mut().insert(labels::MANAGED.into(), "true".into());
    namespace.annotations_mut().insert(labels::TOKEN.into(), Key::of(token).to_string());
    namespace.annotations_mut().insert(labels::ADMISSIONS.into(), admissions.to_annotation());
    write::create_if_absent(&Api::all(hub.client.clone()), &namespace).await.map(drop)
}

/// Writes the token's namespace, account and Secret. Returns its expiry, which the API server may have shortened.
async fn issue(hub: &Hub, token: &ClusterRegistrationToken) -> Result<Timestamp, BoxError> {
    let key = Key::of(token);
    let expires = decide::expiry(token)?;
    decide::validate(token)?;
    let address = hub.address.get(None, None)?;
    let secrets = Api::<Secret>::namespaced(hub.client.clone(), &key.namespace);
    if let Some(old) = secrets.get_opt(&key.name).await? {
        if old.type_.as_deref() != Some(SECRET_TYPE) {
            return Err(Diagnostic::new(format!("there is a Secret {} already; rename the token", key.name)).into());
        }
        found(secrets.delete(&key.name, &write::delete_params(old.uid(), None)).await)?;
    }

    let namespace = decide::namespace_for(token);
    create_namespace(hub, token, &namespace).await?;
    rbac::grant(&hub.client, &namespace, ENROLMENT).await?;
    let requested = (time_until(expires) + Duration::from_secs(1)).max(SHORTEST_TOKEN);
    let (bearer, lifetime) = request_token(&hub.client, &namespace, ENROLMENT, requested).await?;

    let kubeconfig = address.into_namespace(&namespace, bearer).to_yaml();
    let chart_values = format!("bootstrapBase64: {}\n", BASE64_STANDARD.encode(&kubeconfig));
    let owner_references = token.owner_ref(&()).map(|owner| vec![owner]);
    let secret = Secret {
        metadata: ObjectMeta { name: Some(key.name), owner_references, ..ObjectMeta::default() },
        type_: Some(SECRET_TYPE.into()),
        string_data: Some([("values".into(), chart_values), ("kubeconfig".into(), kubeconfig)].into()),
        ..Secret::default()
    };
    let stored = secrets.create(&write::post_params(), &secret).await?;
    hub.caches.secrets.until_seen(&stored.metadata.into_response_partial()).await;
    Ok(expires.min(Timestamp::now() + lifetime + Duration::from_secs(1)))
}
