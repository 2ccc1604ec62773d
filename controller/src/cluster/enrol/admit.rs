//! Creates the Cluster of a request, and counts it against its token's `maxClusters`.

use k8s_openapi::api::core::v1::Namespace;
use kube::api::{ObjectMeta, Patch};
use kube::{Api, ResourceExt};
use serde_json::json;
use tidegate_api::{Cluster, ClusterRegistrationToken, labels};
use tidegate_model::ApiError;
use tidegate_runtime::write;

use super::decide::{self, Refusal};
use crate::cluster::token::admissions::Admissions;
use crate::cluster::token::decide::namespace_for;
use crate::hub::Hub;

/// A Cluster that exists keeps its labels, and is not counted again. The outer error is one to try again after.
pub async fn get_or_create(
    hub: &Hub,
    token: &ClusterRegistrationToken,
    desired: &Cluster,
) -> kube::Result<Result<Cluster, Refusal>> {
    let _admitting = hub.state.admitting.lock().await;
    let namespaces = Api::<Namespace>::all(hub.client.clone());
    let mut namespace = namespaces.get_metadata(&namespace_for(token)).await?.metadata;
    let mut admissions = match Admissions::of_namespace(&namespace) {
        Ok(admissions) => admissions,
        Err(error) => return Ok(Err(error.into())),
    };
    let place = decide::place(desired);
    let clusters = write::api_of(&hub.client, desired);
    let cluster = if let Some(existing) = clusters.get_opt(&desired.name_any()).await? {
        existing
    } else {
        admissions = match admissions.reserve(&token.spec, &place) {
            Ok(reserved) => reserved,
            Err(limit) => return Ok(Err(Refusal::UsedUp(limit))),
        };
        store(&namespaces, &mut namespace, &admissions).await?;
        match clusters.create(&write::post_params(), desired).await {
            Ok(created) => created,
            Err(error) => {
                // With no answer, or with a conflict, the Cluster may be there. The next attempt sees whose it is.
                let cause = ApiError::from(&error);
                if !cause.is_transient() && cause.code() != Some(409) {
                    store(&namespaces, &mut namespace, &admissions.release(&place)).await?;
                }
                return Err(error);
            }
        }
    };
    let owned = decide::check_owner(&cluster, desired);
    let is_own = decide::place(&cluster) == place;
    let settled = if is_own { admissions.confirm(&place) } else { admissions.release(&place) };
    store(&namespaces, &mut namespace, &settled).await?;
    Ok(owned.map(|()| cluster))
}

/// Writes only to the version that was read, so a leader that has just been replaced cannot count beside its successor.
async fn store(api: &Api<Namespace>, namespace: &mut ObjectMeta, admissions: &Admissions) -> kube::Result<()> {
    if Admissions::of_namespace(namespace).as_ref() != Ok(admissions) {
        let annotations = json!({labels::ADMISSIONS: admissions.to_annotation()});
        let patch = json!({"metadata": {"resourceVersion": namespace.resource_version, "annotations": annotations}});
        let name = namespace.name.clone().unwrap_or_default();
        *namespace = api.patch_metadata(&name, &write::patch_params(), &Patch::Merge(patch)).await?.metadata;
    }
    Ok(())
}
