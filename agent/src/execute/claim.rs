//! Makes objects this deployment's before they are written, by storing them in its inventory.

use serde_json::Value;
use tidegate_plan::member::{ApplyAction, Claim, MemberState, Result, Writer, plan};

use crate::context::DeployContext;
use crate::observe::claims;
use crate::observe::live::Batch;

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
    MemberState { options: cx.options, inventory: &cx.record.inventory, live, claims, occasion: cx.occasion }
}
