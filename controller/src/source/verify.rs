//! Reads the keys that a GitRepo's `verify` lists, and holds its kept commits to them.

use k8s_openapi::api::core::v1::Secret;
use k8s_openapi::jiff::Timestamp;
use kube::api::Patch;
use kube::{Api, ResourceExt};
use serde_json::json;
use tidegate_api::{GitRepo, Signature, labels};
use tidegate_model::base::limits;
use tidegate_model::{Diagnostic, Key};
use tidegate_runtime::connect::found;
use tidegate_runtime::write;
use tidegate_signature::{Refusal, Signers};

use crate::hub::Hub;

/// With a Secret that is missing or damaged, it refuses everything.
pub struct Verifier(Result<Signers, Refusal>);

impl Verifier {
    /// `None` if the GitRepo has no `verify`. Each poll reads the Secret, so a revocation counts at the next one.
    pub async fn of(hub: &Hub, repo: &GitRepo) -> kube::Result<Option<Self>> {
        let Some(name) = repo.spec.verify.as_ref().map(|verify| &verify.secret_name) else { return Ok(None) };
        let api = Api::<Secret>::namespaced(hub.client.clone(), &repo.namespace().unwrap_or_default());
        let signers = match api.get_opt(name).await? {
            Some(secret) => Signers::new(&secret.data.unwrap_or_default()),
            None => Err(Diagnostic::new("it does not exist; create it beside the GitRepo")),
        };
        Ok(Some(Self(signers.map_err(|error| Refusal::NoKeys(format!("the Secret {name}: {error}"))))))
    }

    /// Gives the signer.
    pub fn check(&self, signature: Option<&Signature>) -> Result<String, Refusal> {
        self.0.as_ref().map_err(Clone::clone)?.verify(signature, Timestamp::now())
    }
}

/// Marks each kept commit that is refused now, so that no stage takes it, and unmarks each that is not.
pub async fn review_kept(hub: &Hub, repo: &Key, verifier: Option<&Verifier>) -> kube::Result<()> {
    for revision in hub.caches.revisions_of(repo).iter() {
        let check = |it: &Verifier| tokio::task::block_in_place(|| it.check(revision.spec.signature.as_ref())).err();
        let cause = verifier.and_then(check).map(|refusal| limits::cut(&refusal.to_string(), limits::DETAIL_BYTES));
        if cause.as_deref() != revision.unverified() {
            let patch = Patch::Merge(json!({"metadata": {"annotations": {labels::UNVERIFIED: cause}}}));
            let api = write::api_of(&hub.client, revision);
            let stored = found(api.patch(&revision.name_any(), &write::patch_params(), &patch).await)?;
            hub.caches.revisions.catch_up(stored.as_ref()).await;
        }
    }
    Ok(())
}
