//! Makes objects this deployment's before they are written, by storing them in its inventory.

use serde_json::Value;
use tidegate_model::manifest::chart::is_test;
use tidegate_model::manifest::placement::Scopes;
use tidegate_plan::member::{ApplyAction, Claim, HOOK_OF, MemberState, Purpose, Result, Writer, ownership, plan};

use crate::context::DeployContext;
use crate::observe::claims;
use crate::observe::live::Batch;
use crate::render::place;

/// Fails if some object is someone else's, and marks those that have moved to another bundle. It stores nothing.
pub async fn check(cx: &DeployContext<'_>, batch: &mut Batch) -> Result<()> {
    let claims = claims::of_desired(cx, batch).await;
    for index in plan::moved(&batch.desired, &member_state(cx, &batch.live, &claims))? {
        batch.desired[index].has_moved = true;
    }
    Ok(())
}

/// Plans the apply, and stores the plan's inventory. Returns the actions that remain.
///
/// The claims are observed again under the lock, since another deployment may have claimed an object since [`check`].
pub async fn plan_and_record(
    cx: &mut DeployContext<'_>,
    batch: &mut Batch,
    writer: &Writer<'_>,
) -> Result<Vec<ApplyAction>> {
    let _claiming = cx.agent.records.claiming.lock().await;
    let claims = claims::of_desired(cx, batch).await;
    let plan = plan::apply(&batch.desired, &member_state(cx, &batch.live, &claims), writer)?;
    for index in plan.moved {
        batch.desired[index].has_moved = true;
    }
    cx.record.inventory = plan.inventory;
    cx.record.unfinished = true;
    cx.save().await?;
    Ok(plan.actions)
}

fn member_state<'a>(cx: &'a DeployContext<'_>, live: &'a [Option<Value>], claims: &'a [Claim]) -> MemberState<'a> {
    MemberState { options: cx.options, inventory: &cx.record.inventory, live, claims }
}

/// Fails if a hook has the name of someone else's object, and labels the hooks as this deployment's.
pub async fn check_hooks(cx: &DeployContext<'_>, hooks: &mut [Value], own_kinds: &Scopes) -> Result<()> {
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
