//! The annotations that order the objects of one bundle: waves, and Helm's hooks.

use serde_json::Value;
use tidegate_api::labels;

use crate::base::object;
use crate::diagnostic::{Diagnostic, suggestion};

pub const HOOK: &str = "helm.sh/hook";
pub const HOOK_WEIGHT: &str = "helm.sh/hook-weight";
pub const HOOK_DELETE_POLICY: &str = "helm.sh/hook-delete-policy";
/// Ends the name of a hook that has only a `generateName`, until the hook runs.
pub const PLACEHOLDER: &str = "xxxxx";

/// When a hook runs. Helm lacks the last three, which stand for Argo CD's `Sync`, `PostSync` and `SyncFail`.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Event {
    PreInstall,
    PostInstall,
    PreUpgrade,
    PostUpgrade,
    PreRollback,
    PostRollback,
    PreDelete,
    PostDelete,
    Test,
    Sync,
    PostSync,
    SyncFail,
}

const EVENTS: [(&str, Event); 14] = [
    ("pre-install", Event::PreInstall),
    ("post-install", Event::PostInstall),
    ("pre-upgrade", Event::PreUpgrade),
    ("post-upgrade", Event::PostUpgrade),
    ("pre-rollback", Event::PreRollback),
    ("post-rollback", Event::PostRollback),
    ("pre-delete", Event::PreDelete),
    ("post-delete", Event::PostDelete),
    ("test", Event::Test),
    ("test-success", Event::Test),
    ("test-failure", Event::Test),
    ("sync", Event::Sync),
    ("post-sync", Event::PostSync),
    ("sync-fail", Event::SyncFail),
];
const DELETE_POLICIES: [&str; 3] = ["before-hook-creation", "hook-succeeded", "hook-failed"];

impl Event {
    pub fn name(self) -> &'static str {
        EVENTS.iter().find(|(_, event)| *event == self).map_or("", |(name, _)| name)
    }
}

#[derive(Clone, Debug, Default, PartialEq)]
pub struct Hook {
    pub events: Vec<Event>,
    pub weight: i32,
    pub is_deleted_on_success: bool,
    pub is_deleted_on_failure: bool,
}

impl Hook {
    /// `None` for an ordinary object. Like Helm, it passes over what it does not know; [`check`] reports that.
    pub fn of(object: &Value) -> Option<Self> {
        let has_policy = |policy: &str| words(object, HOOK_DELETE_POLICY).any(|word| word == policy);
        is_hook(object).then(|| Self {
            events: words(object, HOOK).filter_map(|word| event(&word)).collect(),
            weight: number(object, HOOK_WEIGHT).unwrap_or_default(),
            is_deleted_on_success: has_policy("hook-succeeded"),
            is_deleted_on_failure: has_policy("hook-failed"),
        })
    }
}

pub fn is_hook(object: &Value) -> bool {
    object["metadata"]["annotations"].get(HOOK).is_some()
}

/// Whether a hook is only for `helm test`.
pub fn is_test(hook: &Value) -> bool {
    words(hook, HOOK).all(|word| word.starts_with("test"))
}

pub fn set_events(hook: &mut Value, events: &[Event]) {
    let names: Vec<&str> = events.iter().map(|event| event.name()).collect();
    hook["metadata"]["annotations"][HOOK] = names.join(",").into();
}

/// A hook with a `generateName` gets a name that ends in `suffix`.
pub fn name_for_run(hook: &mut Value, suffix: &str) {
    let metadata = &mut hook["metadata"];
    let stem = object::text(metadata, "/name").strip_suffix(PLACEHOLDER);
    if let Some(stem) = stem.filter(|_| metadata["generateName"].is_string()) {
        metadata["name"] = format!("{stem}{suffix:.5}").into();
    }
}

/// 0 unless it has the annotation.
pub fn wave(object: &Value) -> i32 {
    number(object, labels::WAVE).unwrap_or_default()
}

/// Whether it has a wave or is a hook.
pub fn is_ordered(object: &Value) -> bool {
    is_hook(object) || wave(object) != 0
}

/// Finds the annotations that would be passed over, so that an object would run at the wrong time or never. Helm has
/// the last word on the hooks of a chart.
pub fn check(object: &Value, is_in_chart: bool) -> Result<(), Diagnostic> {
    number(object, labels::WAVE)?;
    if is_in_chart || !is_hook(object) {
        return Ok(());
    }
    number(object, HOOK_WEIGHT)?;
    let unknown = |key: &str, word: String, known: &[&str]| {
        let hint = suggestion(&word, known.iter().copied());
        let hint = if hint.is_empty() { format!("; use {}", known.join(", ")) } else { hint };
        Err(Diagnostic::new(format!("the annotation {key} has the unknown word {word:?}{hint}")))
    };
    if let Some(word) = words(object, HOOK).find(|word| event(word).is_none()) {
        return unknown(HOOK, word, &EVENTS.map(|(name, _)| name)[..9]);
    }
    match words(object, HOOK_DELETE_POLICY).find(|word| !word.is_empty() && !DELETE_POLICIES.contains(&&**word)) {
        Some(word) => unknown(HOOK_DELETE_POLICY, word, &DELETE_POLICIES),
        None => Ok(()),
    }
}

fn event(word: &str) -> Option<Event> {
    EVENTS.iter().find(|(name, _)| *name == word).map(|(_, event)| *event)
}

fn words<'a>(object: &'a Value, key: &str) -> impl Iterator<Item = String> + 'a {
    let text = object["metadata"]["annotations"][key].as_str().unwrap_or_default();
    text.split(',').map(|word| word.trim().to_lowercase())
}

pub(super) fn number(object: &Value, key: &str) -> Result<i32, Diagnostic> {
    let value = &object["metadata"]["annotations"][key];
    let parsed = if value.is_null() { Some(0) } else { value.as_str().and_then(|text| text.trim().parse().ok()) };
    parsed.ok_or_else(|| format!("the annotation {key} must be a whole number in quotes, such as \"-1\"").into())
}

#[cfg(test)]
mod tests {
    use tidegate_testing::parse;

    use super::*;

    fn annotated(annotations: &str) -> Value {
        parse(&format!("metadata: {{annotations: {{{annotations}}}}}"))
    }

    #[test]
    fn a_hook_is_read_as_helm_reads_it() {
        let object = annotated(
            "helm.sh/hook: 'Pre-Install, post-upgrade', helm.sh/hook-weight: '-5', \
             helm.sh/hook-delete-policy: 'before-hook-creation,hook-failed'",
        );
        let events = vec![Event::PreInstall, Event::PostUpgrade];
        let want = Hook { events, weight: -5, is_deleted_on_success: false, is_deleted_on_failure: true };
        assert_eq!(Hook::of(&object), Some(want));
        assert_eq!(Hook::of(&annotated("")), None);
    }

    #[test]
    fn an_annotation_that_would_be_passed_over_is_an_error() {
        for (annotations, want) in [
            ("tidegate.io/wave: '-1'", None),
            ("tidegate.io/wave: first", Some("whole number")),
            ("tidegate.io/wave: 1", Some("in quotes")),
            ("helm.sh/hook: pre-upgarde", Some("\"pre-upgrade\"")),
            ("helm.sh/hook: ''", Some("pre-install")),
            ("helm.sh/hook: test, helm.sh/hook-weight: '1.5'", Some("hook-weight")),
            ("helm.sh/hook: test, helm.sh/hook-delete-policy: hook-succeded", Some("\"hook-succeeded\"")),
        ] {
            let error = check(&annotated(annotations), false).err().map(|error| error.message);
            assert_eq!(error.is_some(), want.is_some(), "{annotations}");
            assert!(error.unwrap_or_default().contains(want.unwrap_or_default()), "{annotations}");
        }
    }
}
