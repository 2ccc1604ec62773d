//! Merges a target's options over a bundle's.
//!
//! The merge works on the JSON form, where an unset option is absent, so no option can be forgotten: maps merge, and
//! any other value replaces. The exceptions are listed here.

use serde_json::{Map, Value};
use tidegate_api::Options;

use crate::base::yaml;
use crate::diagnostic::Diagnostic;
use crate::health_rule;

/// How an option merges, where it does not follow the general rule.
enum Rule {
    Append,
    /// An item replaces the one that agrees with it at all these pointers, and is appended otherwise.
    Keyed(&'static [&'static str]),
    Replace,
}

fn rule(path: &str) -> Option<Rule> {
    Some(match path {
        "/yaml/overlays" | "/patches" | "/helm/valuesFiles" => Rule::Append,
        "/diff/comparePatches" | "/readBack" => Rule::Keyed(&["/apiVersion", "/kind", "/namespace", "/name"]),
        "/helm/valuesFrom" => Rule::Keyed(&["/configMapKeyRef", "/secretKeyRef"]),
        "/downstreamResources" => Rule::Keyed(&["/kind", "/name"]),
        "/correctDrift" => Rule::Replace,
        _ => return None,
    })
}

/// `base` with each of `overlays` merged over it. As in Fleet, `-` clears a namespace or a service account.
pub fn options<'a>(base: &Options, overlays: impl IntoIterator<Item = &'a Options>) -> Options {
    let json = |options: &Options| {
        let mut options = options.clone();
        options.downstream_resources.iter_mut().for_each(|resource| resource.kind.make_ascii_lowercase());
        serde_json::to_value(options).expect("options are JSON")
    };
    let mut merged = json(base);
    let mut health_rules = base.health_check_exprs.clone();
    for overlay in overlays {
        merge(&mut merged, json(overlay), "");
        health_rules = health_rule::with_defaults(&overlay.health_check_exprs, &health_rules);
    }
    let mut options: Options = serde_json::from_value(merged).expect("merging keeps every type");
    for name in [&mut options.default_namespace, &mut options.namespace, &mut options.service_account] {
        if name == "-" {
            name.clear();
        }
    }
    options.health_check_exprs = health_rules;
    options.helm.timeout_seconds = options.helm.timeout_seconds.max(0);
    options
}

/// Merges Helm values: maps merge, and anything else replaces, null included.
pub fn values(base: &mut Map<String, Value>, overlay: Map<String, Value>) {
    for (key, value) in overlay {
        merge(base.entry(key).or_insert(Value::Null), value, "/helm/values");
    }
}

fn merge(base: &mut Value, overlay: Value, path: &str) {
    match (rule(path), base, overlay) {
        (Some(Rule::Append), Value::Array(base), Value::Array(overlay)) => base.extend(overlay),
        (Some(Rule::Keyed(keys)), Value::Array(base), Value::Array(overlay)) => {
            let mut replaceable: Vec<usize> = (0..base.len()).collect();
            for item in overlay {
                let same = |index: &usize| keys.iter().all(|key| base[*index].pointer(key) == item.pointer(key));
                match replaceable.iter().position(same) {
                    Some(at) => base[replaceable.remove(at)] = item,
                    None => base.push(item),
                }
            }
        }
        (None, Value::Object(base), Value::Object(overlay)) => {
            for (key, value) in overlay {
                let path = format!("{path}/{key}");
                merge(base.entry(key).or_insert(Value::Null), value, &path);
            }
        }
        (_, base, overlay) => *base = overlay,
    }
}

/// The values in a values file. Its documents are merged in order.
pub fn values_in(bytes: &[u8]) -> Result<Map<String, Value>, Diagnostic> {
    let mut values = Map::new();
    for document in yaml::read(bytes)? {
        let Value::Object(more) = document.value else {
            return Err(Diagnostic::new("values must be a map").at_line(document.line));
        };
        self::values(&mut values, more);
    }
    Ok(values)
}
