//! Shows the value of a field that has drifted, and finds who has set it.
//!
//! The live value leaves the member, and whoever typed it there did not expect that. So all that may be secret is masked.

use std::sync::LazyLock;

use regex::Regex;
use serde_json::Value;

use super::fields;
use crate::base::object::{items, text};
use crate::base::{limits, pointer, secrets};

const VALUE_BYTES: usize = 200;

/// The name of a field or a variable that suggests a secret.
static SECRET_NAME: LazyLock<Regex> = LazyLock::new(|| {
    Regex::new(concat!(
        "(?i-u)passw|passphrase|pwd|secret$|secret[-_.]|token|credential|authorization|(api|access|private|secret)[-_.]?key",
        "|(^|[-_.])(pass|pw|pin|salt|dsn|auth|creds?)$|[-_.]key$|(?-i:[a-z]Pass$)",
    ))
    .expect("the pattern is valid")
});
/// Text that has a secret in it: a setting with such a name, a login in a URL, or a private key.
static SECRET_TEXT: LazyLock<Regex> = LazyLock::new(|| {
    Regex::new(
        r#"(?i-u)(passw\w*|[-_.]pass|pwd|secret|token|api[-_]?key)["']?\s*[=:]|://[\w.%-]*:[!-.0-?A-~]*@|PRIVATE KEY|bearer "#,
    )
    .expect("the pattern is valid")
});

/// The value at a pointer as JSON, masked and cut. Empty if there is none.
pub fn shown(object: &Value, path: &str, is_hidden: bool) -> String {
    let Some(mut value) = object.pointer(path).filter(|value| !value.is_null()).cloned() else { return String::new() };
    let (parent, name) = path.rsplit_once('/').unwrap_or_default();
    let variable = object.pointer(parent).filter(|_| name == "value").map_or("", |parent| text(parent, "/name"));
    let before = name.parse::<usize>().ok().and_then(|index| object.pointer(parent)?.get(index.checked_sub(1)?));
    let has_secret_name = path.split('/').chain([variable]).any(|name| SECRET_NAME.is_match(name));
    if is_hidden || has_secret_name || before.is_some_and(is_secret_flag) {
        secrets::mask_leaves(&mut value);
    } else {
        mask_within(&mut value, true);
    }
    limits::cut(&value.to_string(), VALUE_BYTES)
}

/// As `--password`, whose value is the next argument.
fn is_secret_flag(item: &Value) -> bool {
    item.as_str().is_some_and(|flag| flag.starts_with('-') && !flag.contains('=') && SECRET_NAME.is_match(flag))
}

/// The same rules for a patch. It has only git's values, which a viewer of the hub may not read either.
pub fn mask_patch(patch: &mut Value) {
    mask_within(patch, false);
}

/// A whole list or map is shown when something was added to it by hand. Its variables may then have any name, so
/// `hides_variables` masks them all.
fn mask_within(value: &mut Value, hides_variables: bool) {
    match value {
        Value::String(text) if SECRET_TEXT.is_match(text) => secrets::mask_leaves(value),
        Value::Array(items) => {
            let mut follows_flag = false;
            for item in items {
                let is_secret = std::mem::replace(&mut follows_flag, is_secret_flag(item));
                if is_secret { secrets::mask_leaves(item) } else { mask_within(item, hides_variables) }
            }
        }
        Value::Object(map) => {
            let variable = map.get("name").and_then(Value::as_str).unwrap_or_default();
            let hides_value = hides_variables || SECRET_NAME.is_match(variable);
            for (name, value) in map {
                let is_secret = (name == "value" && hides_value) || SECRET_NAME.is_match(name);
                if is_secret { secrets::mask_leaves(value) } else { mask_within(value, hides_variables) }
            }
        }
        _ => {}
    }
}

/// Of the managers other than `own` that hold the field or a part of it: the one that wrote last, and when.
pub fn last_writer(live: &Value, path: &str, own: &str) -> Option<(String, String)> {
    let holds_it = |entry: &&Value| {
        let mut held = fields::leaves(&entry["fieldsV1"]).into_iter().filter_map(|leaf| fields::locate(live, &leaf));
        held.any(|(held, _)| pointer::is_within(&held, path) || pointer::is_within(path, &held))
    };
    let others = items(live, "/metadata/managedFields").iter().filter(|entry| entry["manager"] != own);
    let last =
        others.filter(|entry| entry["subresource"] != "status").filter(holds_it).max_by_key(|it| text(it, "/time"))?;
    Some((limits::cut(text(last, "/manager"), VALUE_BYTES), text(last, "/time").into()))
}

#[cfg(test)]
mod tests {
    use tidegate_testing::parse;

    use super::*;

    #[test]
    fn what_may_be_secret_is_masked() {
        let object = parse(
            "{replicas: 5, data: {mode: fast, DB_PASSWORD: x, url: 'pg://app:x@db/a', ini: 'a=1\\npassword = x', home: 'https://a:8/b@c'},
              env: [{name: LEVEL, value: debug}, {name: API_KEY, value: x}], args: [--token=x, -v], secretName: tls,
              credentials: {key: x}, flags: [--password, x, -v], headers: [{name: Authorization, value: x}]}",
        );
        for (path, want) in [
            ("/replicas", "5"),
            ("/absent", ""),
            ("/data/mode", r#""fast""#),
            ("/data/home", r#""https://a:8/b@c""#),
            ("/data/DB_PASSWORD", r#""***""#),
            ("/data/url", r#""***""#),
            ("/data/ini", r#""***""#),
            ("/env/0/value", r#""debug""#),
            ("/env/1/value", r#""***""#),
            ("/env", r#"[{"name":"LEVEL","value":"***"},{"name":"API_KEY","value":"***"}]"#),
            ("/args", r#"["***","-v"]"#),
            ("/credentials/key", r#""***""#),
            ("/flags", r#"["--password","***","-v"]"#),
            ("/flags/1", r#""***""#),
            ("/flags/2", r#""-v""#),
            ("/headers/0/value", r#""***""#),
            ("/secretName", r#""tls""#),
        ] {
            assert_eq!(shown(&object, path, false), want, "{path}");
        }
        assert_eq!(shown(&object, "/replicas", true), r#""***""#);
        for (name, is_secret) in [
            ("DB_PASS", true),
            ("dbPass", true),
            ("tls.key", true),
            ("SENTRY_DSN", true),
            ("bypass", false),
            ("topologyKey", false),
        ] {
            assert_eq!(SECRET_NAME.is_match(name), is_secret, "{name}");
        }
    }

    #[test]
    fn a_patch_is_masked_by_the_same_names() {
        let mut patch =
            parse("{data: {api_token: x, mode: fast}, env: [{name: DB_PASSWORD, value: x}, {name: A, value: b}]}");
        mask_patch(&mut patch);
        let want =
            "{data: {api_token: '***', mode: fast}, env: [{name: DB_PASSWORD, value: '***'}, {name: A, value: b}]}";
        assert_eq!(patch, parse::<Value>(want));
    }

    #[test]
    fn each_field_has_its_own_writer() {
        let live = parse(
            "{data: {a: x, b: y, c: z}, metadata: {managedFields: [
              {manager: ours, time: '3', fieldsV1: {'f:data': {'f:c': {}}}},
              {manager: early, time: '1', fieldsV1: {'f:data': {'f:a': {}}}},
              {manager: late, time: '2', fieldsV1: {'f:data': {'f:b': {}}}}]}}",
        );
        let writer = |path| last_writer(&live, path, "ours").map(|(manager, time)| format!("{manager} {time}"));
        let want = [Some("early 1".into()), Some("late 2".into()), None, Some("late 2".into())];
        assert_eq!(["/data/a", "/data/b", "/data/c", "/data"].map(writer), want);
    }
}
