//! Rewrites the lists in which two items have one key. The API accepts those, and server-side apply does not.

use std::collections::{BTreeMap, HashSet};

use serde_json::{Map, Value, json};

use crate::diagnostic::Diagnostic;

/// Drops all but the last variable of each name, as only that one counts. Returns a warning for each.
///
/// One that a `$(NAME)` reads before the next of its name stays, under another name.
pub fn dedupe_env(fields: &mut Map<String, Value>) -> Vec<String> {
    let Some(Value::Array(variables)) = fields.get_mut("env") else { return Vec::new() };
    let mut notes = Vec::new();
    let mut dropped = HashSet::new();
    for at in 0..variables.len() {
        let Some(name) = variables[at]["name"].as_str().map(String::from) else { continue };
        let Some(next) = (at + 1..variables.len()).find(|later| variables[*later]["name"] == name) else { continue };
        let renamed = format!("{name}_OVERRIDDEN_{at}");
        let mut is_read = false;
        for reader in &mut variables[at + 1..=next] {
            let Some(Value::String(text)) = reader.get_mut("value") else { continue };
            // `$$` is a plain dollar sign.
            let parts = text.split("$$").map(|part| part.replace(&format!("$({name})"), &format!("$({renamed})")));
            let rewritten = Vec::from_iter(parts).join("$$");
            is_read |= rewritten != *text;
            *text = rewritten;
        }
        if is_read {
            variables[at]["name"] = renamed.into();
        } else {
            dropped.insert(at);
        }
        notes.push(format!("the variable {name} is set twice in env; the last one wins"));
    }
    let kept = std::mem::take(variables).into_iter().enumerate().filter(|(at, _)| !dropped.contains(at));
    variables.extend(kept.map(|(_, variable)| variable));
    notes
}

/// Rewrites the other such lists among the fields of one map. What the pod does stays the same.
pub fn resolve(fields: &mut Map<String, Value>) -> Result<(), Diagnostic> {
    for (name, value) in fields {
        match (name.as_str(), value) {
            ("ports", Value::Array(ports)) => {
                drop_equal_items(ports);
                give_ports_own_keys(ports)?;
            }
            ("imagePullSecrets" | "secrets" | "finalizers", Value::Array(items)) => drop_equal_items(items),
            ("hostAliases", Value::Array(aliases)) => merge_aliases(aliases),
            _ => {}
        }
    }
    Ok(())
}

fn drop_equal_items(items: &mut Vec<Value>) {
    let mut seen = HashSet::new();
    items.retain(|item| seen.insert(item.to_string()));
}

/// A container port's key is its number and its protocol. Server-side apply compares keys before the server fills in
/// TCP for an empty or null protocol, so those two spellings let one port keep up to three names.
fn give_ports_own_keys(ports: &mut [Value]) -> Result<(), Diagnostic> {
    let mut seen = BTreeMap::<(i64, String), usize>::new();
    for port in ports {
        let Some(number) = port["containerPort"].as_i64() else { continue };
        let protocol = port["protocol"].as_str().filter(|text| !text.is_empty()).unwrap_or("TCP").to_owned();
        let count = seen.entry((number, protocol.clone())).or_default();
        *count += 1;
        match (protocol.as_str(), *count) {
            (_, 1) => {}
            ("TCP", 2) => port["protocol"] = json!(""),
            ("TCP", 3) => port["protocol"] = Value::Null,
            (_, count) => {
                return Err(Diagnostic::new(format!(
                    "a container lists the port {number}/{protocol} {count} times, which server-side apply cannot \
                     store; list it once, and refer to it by its number"
                )));
            }
        }
    }
    Ok(())
}

fn merge_aliases(aliases: &mut Vec<Value>) {
    for alias in std::mem::take(aliases) {
        let earlier = aliases.iter_mut().find(|earlier| earlier["ip"] == alias["ip"]);
        match (earlier.and_then(|earlier| earlier.get_mut("hostnames")), &alias["hostnames"]) {
            (Some(Value::Array(names)), Value::Array(more)) => names.extend_from_slice(more),
            _ => aliases.push(alias),
        }
    }
}

#[cfg(test)]
mod tests {
    use tidegate_testing::parse;

    use super::*;

    #[test]
    fn no_two_items_keep_one_key() {
        let port = |more: &str| format!("{{containerPort: 80, {more}}}");
        let ports = |all: &[&str]| format!("ports: [{}]", all.iter().map(|it| port(it)).collect::<Vec<_>>().join(","));
        for (fields, want) in [
            (ports(&["name: a", "name: a"]), Some(ports(&["name: a"]))),
            (ports(&["name: a", "protocol: UDP"]), Some(ports(&["name: a", "protocol: UDP"]))),
            (
                ports(&["name: a", "name: b, protocol: TCP", "name: c"]),
                Some(ports(&["name: a", "name: b, protocol: ''", "name: c, protocol: null"])),
            ),
            (ports(&["name: a, protocol: UDP", "name: b, protocol: UDP"]), None),
            ("imagePullSecrets: [{name: a}, {name: a}]".into(), Some("imagePullSecrets: [{name: a}]".into())),
            (
                "hostAliases: [{ip: a, hostnames: [x]}, {ip: b, hostnames: [z]}, {ip: a, hostnames: [w]}]".into(),
                Some("hostAliases: [{ip: a, hostnames: [x, w]}, {ip: b, hostnames: [z]}]".into()),
            ),
        ] {
            let mut map: Map<String, Value> = parse(&fields);
            assert_eq!(resolve(&mut map).ok().map(|()| map), want.as_deref().map(parse), "{fields}");
        }
    }

    #[test]
    fn a_variable_that_is_set_twice_gives_each_reader_the_value_before_it() {
        let env = |pairs: &str| {
            let variable = |(name, value)| json!({"name": name, "value": value});
            Map::from_iter([(
                "env".into(),
                pairs.split(' ').filter_map(|it| it.split_once('=')).map(variable).collect(),
            )])
        };
        for (written, want) in [
            ("A=1 B=$$(A) A=2 C=$(A)", "B=$$(A) A=2 C=$(A)"),
            ("A=1 B=$(A) A=2", "A_OVERRIDDEN_0=1 B=$(A_OVERRIDDEN_0) A=2"),
            ("A=1 A=$(A):2 A=$(A):3", "A_OVERRIDDEN_0=1 A_OVERRIDDEN_1=$(A_OVERRIDDEN_0):2 A=$(A_OVERRIDDEN_1):3"),
        ] {
            let mut fields = env(written);
            dedupe_env(&mut fields);
            assert_eq!(fields, env(want));
        }
    }
}
