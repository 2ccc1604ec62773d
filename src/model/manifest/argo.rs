//! `argoAnnotations`: gives an object the annotations of Helm and Tidegate that mean what its Argo CD annotations mean.

use serde_json::Value;
use tidegate_api::labels;

use super::order::{self, Event};
use super::protection::RESOURCE_POLICY;
use crate::diagnostic::Diagnostic;

const WAVE: &str = "argocd.argoproj.io/sync-wave";
const HOOK: &str = "argocd.argoproj.io/hook";
const DELETE_POLICY: &str = "argocd.argoproj.io/hook-delete-policy";
const OPTIONS: &str = "argocd.argoproj.io/sync-options";

/// Whether Argo CD would not apply it along with all other objects.
pub fn is_ordered(object: &Value) -> bool {
    is_hook(object) || order::number(object, WAVE) != Ok(0)
}

pub fn is_hook(object: &Value) -> bool {
    !words(object, HOOK).is_empty()
}

/// Whether it is not to be deployed at all.
pub fn is_skipped(object: &Value) -> bool {
    words(object, HOOK).iter().any(|word| word == "Skip")
}

/// An annotation of Helm's or Tidegate's that the object has already stays as it is.
pub fn translate(object: &mut Value, is_in_chart: bool) -> Result<(), Diagnostic> {
    let mut added = Vec::new();
    let wave = order::number(object, WAVE)?;
    let mut events = Vec::new();
    for word in words(object, HOOK) {
        events.extend(events_of(&word, is_in_chart)?.iter().map(|event| event.name()));
    }
    if wave != 0 {
        added.push((labels::WAVE, wave.to_string()));
    }
    if !events.is_empty() {
        added.push((order::HOOK, events.join(",")));
        added.push((order::HOOK_WEIGHT, wave.to_string()));
    }
    let policies = words(object, DELETE_POLICY).iter().map(|word| policy_of(word)).collect::<Result<Vec<_>, _>>()?;
    if !policies.is_empty() {
        added.push((order::HOOK_DELETE_POLICY, policies.join(",")));
    }
    let options = words(object, OPTIONS);
    let has = |option: &str| options.iter().any(|word| word == option);
    if ["Prune=false", "Prune=confirm", "Delete=false", "Delete=confirm"].into_iter().any(has) {
        added.push((RESOURCE_POLICY, "keep".into()));
    }
    if has("Replace=true") && has("Force=true") {
        added.push((labels::REPLACE, "true".into()));
    }
    for (key, value) in added {
        let own = &mut object["metadata"]["annotations"][key];
        if own.is_null() {
            *own = value.into();
        }
    }
    Ok(())
}

fn events_of(word: &str, is_in_chart: bool) -> Result<&'static [Event], Diagnostic> {
    Ok(match word {
        "PreSync" => &[Event::PreInstall, Event::PreUpgrade],
        "PostSync" if is_in_chart => &[Event::PostInstall, Event::PostUpgrade],
        "Sync" | "SyncFail" if is_in_chart => {
            return Err(format!("Helm has no hook like {word}; use PreSync or PostSync, or a Job in a wave").into());
        }
        "PostSync" => &[Event::PostSync],
        "Sync" => &[Event::Sync],
        "SyncFail" => &[Event::SyncFail],
        "PreDelete" => &[Event::PreDelete],
        "PostDelete" => &[Event::PostDelete],
        "Skip" => &[],
        _ => {
            let known = "PreSync, Sync, PostSync, SyncFail, PreDelete, PostDelete or Skip";
            return Err(format!("the annotation {HOOK} has the unknown word {word:?}; use {known}").into());
        }
    })
}

fn policy_of(word: &str) -> Result<&'static str, Diagnostic> {
    match word {
        "BeforeHookCreation" => Ok("before-hook-creation"),
        "HookSucceeded" => Ok("hook-succeeded"),
        "HookFailed" => Ok("hook-failed"),
        _ => Err(Diagnostic::new(format!(
            "the annotation {DELETE_POLICY} has the unknown word {word:?}; use BeforeHookCreation, HookSucceeded or \
             HookFailed"
        ))),
    }
}

fn words(object: &Value, key: &str) -> Vec<String> {
    let text = object["metadata"]["annotations"][key].as_str().unwrap_or_default();
    text.split(',').map(str::trim).filter(|word| !word.is_empty()).map(String::from).collect()
}

#[cfg(test)]
mod tests {
    use serde_json::json;
    use tidegate_testing::parse;

    use super::*;

    #[test]
    fn each_annotation_gets_its_counterpart() {
        for (argo, is_in_chart, want) in [
            ("sync-wave: '-2'", false, Some("tidegate.io/wave: '-2'")),
            ("sync-wave: soon", false, None),
            ("hook: PreSync", false, Some("helm.sh/hook: 'pre-install,pre-upgrade', helm.sh/hook-weight: '0'")),
            ("hook: PostSync", false, Some("helm.sh/hook: post-sync, helm.sh/hook-weight: '0'")),
            ("hook: PostSync", true, Some("helm.sh/hook: 'post-install,post-upgrade', helm.sh/hook-weight: '0'")),
            ("hook: SyncFail", true, None),
            ("hook: Presync", false, None),
            ("hook-delete-policy: HookSucceeded", false, Some("helm.sh/hook-delete-policy: hook-succeeded")),
            ("sync-options: 'Validate=false, Prune=false'", false, Some("helm.sh/resource-policy: keep")),
            ("sync-options: Replace=true", false, Some("")),
            ("sync-options: 'Force=true,Replace=true'", false, Some("tidegate.io/replace: 'true'")),
        ] {
            let mut object: Value = parse(&format!("metadata: {{annotations: {{argocd.argoproj.io/{argo}}}}}"));
            let result = translate(&mut object, is_in_chart);
            let mut added = object["metadata"]["annotations"].as_object().cloned().unwrap();
            added.retain(|key, _| !key.starts_with("argocd"));
            let want = want.map(|want| parse::<Value>(&format!("{{{want}}}")));
            assert_eq!(result.ok().map(|()| json!(added)), want, "{argo}");
        }
    }
}
