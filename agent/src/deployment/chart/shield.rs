//! Keeps Helm from deleting an object, so that the agent can decide.

use serde_json::{Value, json};
use tidegate_api::ResourceKey;
use tidegate_model::compare::fields;
use tidegate_model::error::describe;
use tidegate_model::manifest::protection::{RESOURCE_POLICY, SHIELDED};
use tidegate_runtime::connect::code;

use crate::deployment::Job;
use crate::member::Served;

const MANAGERS: &str = "tidegate.io/shield-";

/// Each deployment's shield has its own field manager, so that it outlasts what a bundle does that takes the object.
pub fn manager(deployment: &str) -> String {
    format!("{MANAGERS}{deployment}")
}

/// Puts Helm's `keep` on a live object, or takes it off again unless someone else has set it too.
/// What the account may not read or patch, Helm cannot have applied as that account, and is reported by the prune.
pub async fn shield(job: &Job<'_>, key: &ResourceKey, on: bool) -> kube::Result<()> {
    let tried = async {
        let Some((served, live)) = job.objects.find(key).await? else { return Ok(()) };
        let object = Object { job, served, key, live };
        if on { object.raise().await } else { object.lower().await }
    };
    match tried.await {
        Err(error) if code(&error) == Some(403) || job.objects.find(key).await?.is_none() => Ok(()),
        other => other,
    }
}

/// Takes off the shields of an upgrade that was cut short. One that stays can only spare an object, so it stops nothing.
pub async fn lower_leftovers(job: &Job<'_>) {
    if !job.record.unfinished || job.record.releases.is_empty() {
        return;
    }
    for item in &job.record.inventory {
        if let Err(error) = shield(job, &item.key, false).await {
            tracing::warn!("cannot check {} for a leftover {RESOURCE_POLICY}: {}", item.key, describe(&error));
        }
    }
}

/// The server refuses every apply to a custom resource that holds a version or a type which its CRD has dropped.
fn is_unappliable(error: &kube::Error) -> bool {
    let said = describe(error);
    ["request to convert CR to an invalid group/version", "failed to create typed live object"]
        .iter()
        .any(|words| said.contains(words))
}

struct Object<'a> {
    job: &'a Job<'a>,
    served: Served,
    key: &'a ResourceKey,
    live: Value,
}

impl Object<'_> {
    async fn raise(self) -> kube::Result<()> {
        let policy = self.annotation(RESOURCE_POLICY).unwrap_or_default();
        // No apply removes what nobody holds, such as a webhook's addition. Lowering the shield would.
        if policy == "keep" && self.holders().next().is_none() {
            return Ok(());
        }
        let mut annotations = json!({RESOURCE_POLICY: "keep"});
        // The mark holds what the policy was before, so that it can be put back.
        if let Some(earlier) = if policy == "keep" { self.annotation(SHIELDED) } else { Some(policy) } {
            annotations[SHIELDED] = earlier.into();
        }
        match self.apply(Some(&annotations)).await {
            // Its own policy keeps it, and a bundle that takes it would be refused as well.
            Err(error) if policy == "keep" && (is_unappliable(&error) || matches!(code(&error), Some(400 | 422))) => {
                Ok(())
            }
            Err(error) if is_unappliable(&error) => self.merge(annotations).await,
            // An error that may pass must stop the upgrade: a bundle that takes the object would undo a patch.
            other => other.map(drop),
        }
    }

    async fn lower(mut self) -> kube::Result<()> {
        let ours = manager(self.job.name);
        let is_shared = |object: &Self| object.holders().any(|holder| holder.starts_with(MANAGERS) && holder != ours);
        let has_earlier = self.annotation(SHIELDED).is_some_and(|earlier| !earlier.is_empty());
        if !fields::applied(&self.live, &ours).is_null() && (is_shared(&self) || !has_earlier) {
            self.live = self.apply(None).await?;
        }
        // A mark is left if there is a policy to put back, or if the shield came by a patch.
        let Some(earlier) = self.annotation(SHIELDED).filter(|_| !is_shared(&self)) else { return Ok(()) };
        self.merge(json!({RESOURCE_POLICY: Some(earlier).filter(|policy| !policy.is_empty()), SHIELDED: null})).await
    }

    fn annotation(&self, name: &str) -> Option<&str> {
        self.live["metadata"]["annotations"][name].as_str()
    }

    /// The field managers that hold the policy.
    fn holders(&self) -> impl Iterator<Item = &str> {
        let holds = |set: &Value| !set["f:metadata"]["f:annotations"][format!("f:{RESOURCE_POLICY}")].is_null();
        fields::sets(&self.live).filter_map(move |(manager, set)| holds(set).then_some(manager))
    }

    /// The UID keeps the apply from creating an object that has gone.
    async fn apply(&self, annotations: Option<&Value>) -> kube::Result<Value> {
        let Self { job, served, key, live } = self;
        let mut metadata = json!({"name": key.name, "uid": live["metadata"]["uid"]});
        if let Some(annotations) = annotations {
            metadata["annotations"] = annotations.clone();
        }
        let object = json!({"apiVersion": live["apiVersion"], "kind": live["kind"], "metadata": metadata});
        job.objects.apply(served, key, &object, &manager(job.name), false).await
    }

    async fn merge(&self, annotations: Value) -> kube::Result<()> {
        self.job.objects.merge(&self.served, self.key, &json!({"metadata": {"annotations": annotations}})).await
    }
}
