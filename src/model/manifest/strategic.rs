//! Kubernetes' strategic merge patch, without a server.

use serde_json::{Map, Value};

use crate::base::object::text;
use crate::diagnostic::Diagnostic;

type Fields = Map<String, Value>;

/// How the items of a list are told apart.
#[derive(Clone, Copy)]
enum Identity {
    Key(&'static str),
    Itself,
}

impl Identity {
    fn of(self, item: &Value) -> &Value {
        match self {
            Self::Key(key) => &item[key],
            Self::Itself => item,
        }
    }

    fn position(self, items: &[Value], item: &Value) -> Option<usize> {
        items.iter().position(|other| self.of(other) == self.of(item))
    }
}

/// How the items of the list `parent.field` are matched, if it merges. A patch replaces any other list whole.
fn identity(kind: &str, parent: &str, field: &str) -> Option<Identity> {
    Some(Identity::Key(match (kind, parent, field) {
        (_, "metadata", "finalizers") | ("Node", "spec", "podCIDRs") => return Some(Identity::Itself),
        (_, "metadata", "ownerReferences") => "uid",
        (_, "spec", "containers" | "initContainers" | "ephemeralContainers" | "volumes" | "imagePullSecrets")
        | (_, "spec", "resourceClaims" | "schedulingGates")
        | (_, "containers" | "initContainers" | "ephemeralContainers", "env")
        | (_, "", "webhooks")
        | (_, "webhooks" | "spec", "matchConditions")
        | ("ValidatingAdmissionPolicy", "spec", "variables")
        | ("ServiceAccount", "", "secrets")
        | ("CSINode", "spec", "drivers") => "name",
        (_, "containers" | "initContainers" | "ephemeralContainers", "ports") => "containerPort",
        (_, _, "volumeMounts") => "mountPath",
        (_, _, "volumeDevices") => "devicePath",
        (_, "spec", "hostAliases") => "ip",
        (_, "spec", "topologySpreadConstraints") => "topologyKey",
        ("Service", "spec", "ports") => "port",
        _ => return None,
    }))
}

pub fn patch(object: &mut Value, patch: Fields) -> Result<(), Diagnostic> {
    let kind = text(object, "/kind").to_owned();
    *object = Merge { kind: &kind }.map(object.take(), patch, "")?.into();
    Ok(())
}

struct Merge<'a> {
    kind: &'a str,
}

impl Merge<'_> {
    /// Merges into the map that is the value, or an item, of the field `name`.
    fn map(&self, base: Value, mut patch: Fields, name: &str) -> Result<Fields, Diagnostic> {
        let mut merged = if let Value::Object(base) = base { base } else { Fields::new() };
        match patch.remove("$patch") {
            None => {}
            Some(directive) if directive == "replace" => merged.clear(),
            Some(directive) if directive == "delete" => return Ok(Fields::new()),
            Some(directive) => return Err(Diagnostic::new(format!("$patch is {directive}; use replace or delete"))),
        }
        if let Some(Value::Array(retained)) = patch.remove("$retainKeys") {
            merged.retain(|key, _| retained.iter().any(|kept| kept == key));
        }
        let mut orders = Vec::new();
        for (key, value) in patch {
            if let Some(field) = key.strip_prefix("$setElementOrder/") {
                orders.push((field.to_owned(), value));
            } else if let Some(field) = key.strip_prefix("$deleteFromPrimitiveList/") {
                if let (Some(Value::Array(items)), Value::Array(unwanted)) = (merged.get_mut(field), value) {
                    items.retain(|item| !unwanted.contains(item));
                }
            } else if let Some(value) = self.field(merged.remove(&key), value, name, &key)? {
                merged.insert(key, value);
            }
        }
        for (field, order) in orders {
            if let (Some(Value::Array(items)), Value::Array(order)) = (merged.get_mut(&field), order) {
                let identity = identity(self.kind, name, &field).unwrap_or(Identity::Itself);
                *items = interleave(items.clone(), &order, items, identity);
            }
        }
        Ok(merged)
    }

    fn field(&self, base: Option<Value>, patch: Value, parent: &str, name: &str) -> Result<Option<Value>, Diagnostic> {
        Ok(match patch {
            Value::Null => None,
            Value::Object(patch) => {
                let base = base.filter(|_| (self.kind, name) != ("PodDisruptionBudget", "selector"));
                Some(self.map(base.unwrap_or_default(), patch, name)?.into())
            }
            Value::Array(items) => Some(match identity(self.kind, parent, name) {
                Some(identity) => self.list(base, items, identity, name)?.into(),
                None => items.into_iter().filter(|item| item["$patch"].is_null()).collect(),
            }),
            scalar => Some(scalar),
        })
    }

    fn list(
        &self,
        base: Option<Value>,
        patch: Vec<Value>,
        identity: Identity,
        name: &str,
    ) -> Result<Vec<Value>, Diagnostic> {
        let mut merged = if let Some(Value::Array(base)) = base { base } else { Vec::new() };
        let (directives, patch): (Vec<_>, Vec<_>) = patch.into_iter().partition(|item| !item["$patch"].is_null());
        let deletions = directives.iter().filter(|item| item["$patch"] == "delete");
        if let Identity::Key(key) = identity
            && patch.iter().chain(deletions).any(|item| item[key].is_null())
        {
            return Err(Diagnostic::new(format!("each item of {name} needs the key {key}, by which it is merged")));
        }
        for directive in &directives {
            match text(directive, "/$patch") {
                "delete" => merged.retain(|item| identity.of(item) != identity.of(directive)),
                "replace" => merged.clear(),
                other => return Err(Diagnostic::new(format!("$patch is {other:?} in {name}; use replace or delete"))),
            }
        }
        let before = merged.clone();
        for item in &patch {
            let at = identity.position(&merged, item).unwrap_or_else(|| {
                merged.push(Value::Null);
                merged.len() - 1
            });
            merged[at] = match item {
                Value::Object(fields) => self.map(merged[at].take(), fields.clone(), name)?.into(),
                scalar => scalar.clone(),
            };
        }
        Ok(interleave(merged, &patch, &before, identity))
    }
}

/// Sorts the items that `order` names into that order. Each other item goes as late as it can while staying ahead of
/// the named items that followed it in `before`. New items thus come first, as they do with kubectl.
fn interleave(items: Vec<Value>, order: &[Value], before: &[Value], identity: Identity) -> Vec<Value> {
    let (mut named, others): (Vec<_>, Vec<_>) =
        items.into_iter().partition(|item| identity.position(order, item).is_some());
    named.sort_by_key(|item| identity.position(order, item));
    let mut result = Vec::new();
    let mut others = others.into_iter().peekable();
    for item in named {
        let was_at = identity.position(before, &item);
        while let Some(other) = others.next_if(|other| identity.position(before, other) < was_at) {
            result.push(other);
        }
        result.push(item);
    }
    result.extend(others);
    result
}
