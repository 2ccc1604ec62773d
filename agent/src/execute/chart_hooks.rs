//! Prepares a chart's hooks for Helm, which deletes whatever has a hook's name and then creates the hook.

use std::collections::BTreeSet;

use serde_json::Value;
use tidegate_api::ResourceKey;
use tidegate_model::base::object::{self, ObjectId};
use tidegate_model::manifest::normalize;
use tidegate_model::manifest::order::{self, Event, is_test};
use tidegate_model::manifest::placement::Scopes;
use tidegate_model::manifest::protection::{PRUNE_PROTECTED, RESOURCE_POLICY};
use tidegate_model::volumes;
use tidegate_plan::member::{DesiredObject, HOOK_OF, Purpose, Result, WithContext, is_bound, ownership};

use crate::context::{DeployContext, random_run};
use crate::observe::claims;
use crate::render::place;

/// Fails if a hook has the name of someone else's object. Gives each hook its name and our label.
///
/// A bound claim is left out, so that Helm does not delete it. The key of a hook has the namespace that it will get.
pub async fn prepare(cx: &DeployContext<'_>, hooks: Vec<Value>, own_kinds: &Scopes) -> Result<Vec<DesiredObject>> {
    let run = cx.record.progress.as_ref().map_or_else(random_run, |progress| progress.run.clone());
    let mut prepared = Vec::new();
    for mut hook in hooks {
        order::name_for_run(&mut hook, &run);
        let mut key = object::key(&hook);
        if is_test(&hook) {
            prepared.push(DesiredObject { key, object: hook, by_helm: true, ..DesiredObject::default() });
            continue;
        }
        normalize::for_apply(&mut hook).context(&key)?;
        let mut is_kept = false;
        match place::one(cx, &mut hook, cx.options, own_kinds).await {
            Ok(placed) => {
                key = placed;
                let live = cx.objects.find(&key).await?.map(|(_, live)| live);
                ownership(Purpose::Hook, &key, &claims::of_object(cx, &key, live.as_ref()), cx.options)?;
                let holds_data = object::is_volume(&key) && live.is_some_and(|live| is_bound(&key, &live));
                is_kept = holds_data && !volumes::may_delete(cx.options);
            }
            Err(error) if error.is_transient() || !cx.options.namespace.is_empty() => return Err(error),
            // A hook of a kind that the cluster lacks so far can replace nothing.
            Err(_) => {}
        }
        hook["metadata"]["labels"][HOOK_OF] = cx.name.into();
        let events = if is_kept { Vec::new() } else { cx.occasion.events_for_helm(&hook) };
        if is_kept || cx.occasion.hides_upgrade_hooks() {
            order::set_events(&mut hook, &events);
        }
        prepared.push(DesiredObject { key, object: hook, by_helm: true, ..DesiredObject::default() });
    }
    Ok(prepared)
}

/// An object that has become a hook has left Helm's manifest, so Helm would delete it once it has created it as a hook.
/// It gets prune protection from the start, and leaves the inventory.
pub fn protect_former_objects(
    cx: &mut DeployContext<'_>,
    hooks: &mut [DesiredObject],
    objects: &[DesiredObject],
    released: &BTreeSet<ResourceKey>,
) {
    for hook in hooks.iter_mut().filter(|hook| !is_test(&hook.object)) {
        let id = hook.id();
        if objects.iter().any(|object| object.id() == id) {
            continue;
        }
        cx.record.inventory.retain(|item| ObjectId::from(&item.key) != id);
        let annotations = &mut hook.object["metadata"]["annotations"];
        if released.iter().any(|key| ObjectId::from(key) == id) && annotations.get(RESOURCE_POLICY).is_none() {
            annotations[RESOURCE_POLICY] = "keep".into();
            annotations[PRUNE_PROTECTED] = "".into();
        }
    }
}

/// Takes off the events for which the agent has run the hook.
pub fn drop_early_events(hook: &mut Value) {
    let mut events = order::Hook::of(hook).unwrap_or_default().events;
    if events.extract_if(.., |event| matches!(event, Event::PreInstall | Event::PreUpgrade)).count() > 0 {
        order::set_events(hook, &events);
    }
}

/// Whether it is left with no event, so that Helm need not see it.
pub fn is_spent(hook: &Value) -> bool {
    hook["metadata"]["annotations"][order::HOOK] == ""
}
