//! Keeps Helm from deleting an object, so that the agent can decide.

use serde_json::{Value, json};
use tidegate::api::ResourceKey;
use tidegate::compare::fields;
use tidegate::render::protection::{RESOURCE_POLICY, SHIELDED};
use tidegate::runtime::connect::code;

use crate::deployment::Job;
use crate::member::Served;

/// A manager of its own, so that the shield outlasts the apply of a bundle that takes the object meanwhile.
const MANAGER: &str = "tidegate.io/shield";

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

struct Object<'a> {
    job: &'a Job<'a>,
    served: Served,
    key: &'a ResourceKey,
    live: Value,
}

impl Object<'_> {
    async fn raise(self) -> kube::Result<()> {
        let mut annotations = json!({RESOURCE_POLICY: "keep"});
        // The mark holds what the policy was before, so that it can be put back.
        let policy = Some(self.annotation(RESOURCE_POLICY).unwrap_or_default()).filter(|policy| *policy != "keep");
        if let Some(earlier) = policy.or(self.annotation(SHIELDED)) {
            annotations[SHIELDED] = earlier.into();
        }
        self.apply(Some(annotations)).await.map(drop)
    }

    async fn lower(mut self) -> kube::Result<()> {
        if self.annotation(SHIELDED).is_none_or(str::is_empty) && !fields::applied(&self.live, MANAGER).is_null() {
            self.live = self.apply(None).await?;
        }
        // There is a policy to put back, or the shield is a patch by an agent of 0.1.
        let Some(earlier) = self.annotation(SHIELDED) else { return Ok(()) };
        let annotations = json!({RESOURCE_POLICY: Some(earlier).filter(|policy| !policy.is_empty()), SHIELDED: null});
        self.job.objects.merge(&self.served, self.key, &json!({"metadata": {"annotations": annotations}})).await
    }

    fn annotation(&self, name: &str) -> Option<&str> {
        self.live["metadata"]["annotations"][name].as_str()
    }

    /// The UID keeps the apply from creating an object that has gone.
    async fn apply(&self, annotations: Option<Value>) -> kube::Result<Value> {
        let Self { job, served, key, live } = self;
        let mut metadata = json!({"name": key.name, "uid": live["metadata"]["uid"]});
        if let Some(annotations) = annotations {
            metadata["annotations"] = annotations;
        }
        let object = json!({"apiVersion": live["apiVersion"], "kind": live["kind"], "metadata": metadata});
        job.objects.apply(served, key, &object, MANAGER, false).await
    }
}
