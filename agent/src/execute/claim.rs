//! Makes objects this deployment's before they are written, by storing them in its inventory.

use serde_json::Value;
use tidegate_model::manifest::chart::is_test;
use tidegate_model::manifest::placement::Scopes;
use tidegate_plan::member::DeployError;
use tidegate_plan::member::desired::{DesiredObject, HOOK_OF};
use tidegate_plan::member::ownership::{Claim, Purpose, ownership};
use tidegate_plan::member::plan::{self, ApplyAction, MemberState, Writer};

use crate::context::DeployContext;
use crate::observe::claims;
use crate::render::place;

/// Fails if some object is someone else's, and marks those that have moved to another bundle. It stores nothing.
pub async fn check(
    cx: &DeployContext<'_>,
    all: &mut [DesiredObject],
    live: &[Option<Value>],
) -> Result<(), DeployError> {
    let claims = claims::of_desired(cx, all, live).await;
    for index in plan::moved(all, &member_state(cx, live, &claims))? {
        all[index].has_moved = true;
    }
    Ok(())
}

/// Plans the apply, and stores the plan's inventory. Returns the actions that remain.
///
/// The claims are observed again under the lock, since another deployment may have claimed an object since [`check`].
pub async fn plan_and_record(
    cx: &mut DeployContext<'_>,
    all: &mut [DesiredObject],
    live: &[Option<Value>],
    writer: &Writer<'_>,
) -> Result<Vec<ApplyAction>, DeployError> {
    let _claiming = cx.agent.records.claiming.lock().await;
    let claims = claims::of_desired(cx, all, live).await;
    let plan = plan::apply(all, &member_state(cx, live, &claims), writer)?;
    for index in plan.moved {
        all[index].has_moved = true;
    }
    cx.record.inventory = plan.inventory;
    cx.record.unfinished = true;
    cx.save().await?;
    Ok(plan.actions)
}

fn member_state<'a>(cx: &'a DeployContext<'_>, live: &'a [Option<Value>], claims: &'a [Claim]) -> MemberState<'a> {
    MemberState { deployment: cx.name, options: cx.options, inventory: &cx.record.inventory, live, claims }
}

/// Fails if a hook has the name of someone else's object, and labels the hooks as this deployment's.
pub async fn check_hooks(cx: &DeployContext<'_>, hooks: &mut [Value], own_kinds: &Scopes) -> Result<(), DeployError> {
    for hook in hooks.iter_mut().filter(|hook| !is_test(hook)) {
        match place::one(cx, &mut hook.clone(), cx.options, own_kinds).await {
            Ok(key) => {
                let live = cx.objects.find(&key).await?.map(|(_, live)| live);
                ownership(Purpose::Hook, &key, &claims::of_object(cx, &key, live.as_ref()), cx.options)?;
            }
            Err(error) if error.is_transient() => return Err(error),
            // A hook of a kind that the cluster lacks so far can replace nothing.
            Err(_) => {}
        }
        hook["metadata"]["labels"][HOOK_OF] = cx.name.into();
    }
    Ok(())
}
