//! Decides the namespace of an object.

use std::collections::BTreeMap;

use serde_json::Value;
use tidegate_api::{Options, ResourceKey};

use super::kinds;
use crate::base::object::{self, text};
use crate::diagnostic::Diagnostic;

/// Which kinds are namespaced, as far as that is known without a cluster: the built-in kinds, and those of a bundle's
/// own CRDs, which this holds by group and kind.
pub struct Scopes(BTreeMap<(String, String), bool>);

impl Scopes {
    pub fn defined_by<'a>(objects: impl IntoIterator<Item = &'a Value>) -> Self {
        let crds = objects.into_iter().filter(|object| object::is_crd(&object::key(object)));
        let mut scopes = BTreeMap::new();
        for crd in crds {
            let group = text(crd, "/spec/group").into();
            let kind = text(crd, "/spec/names/kind").into();
            scopes.insert((group, kind), text(crd, "/spec/scope") != "Cluster");
        }
        Self(scopes)
    }

    /// Whether a kind that the bundle itself defines is namespaced.
    pub fn of_own_crd(&self, key: &ResourceKey) -> Option<bool> {
        self.0.get(&(key.group().into(), key.kind.clone())).copied()
    }

    pub fn is_namespaced(&self, key: &ResourceKey) -> Option<bool> {
        self.of_own_crd(key).or_else(|| kinds::is_namespaced(key))
    }
}

/// The key that an object written as `key` has on the cluster.
pub fn place(key: &ResourceKey, options: &Options, namespaced: bool) -> Result<ResourceKey, Diagnostic> {
    let forced = !options.namespace.is_empty();
    let namespace = match namespaced {
        false if forced => {
            return Err(Diagnostic::new(format!(
                "{key} is cluster-scoped, which `namespace` and a GitRepo's `targetNamespace` forbid; use `defaultNamespace`"
            )));
        }
        false => "",
        true if forced || key.namespace.is_empty() => options.target_namespace(),
        true => {
            crate::base::syntax::dns_label(&key.namespace)
                .map_err(|error| Diagnostic::new(format!("{key}: the namespace {error}")))?;
            &key.namespace
        }
    };
    Ok(ResourceKey { namespace: namespace.into(), ..key.clone() })
}

/// Writes the namespace of `key` into the object.
pub fn fill(object: &mut Value, key: &ResourceKey) {
    let Some(Value::Object(metadata)) = object.get_mut("metadata") else { return };
    match key.namespace.as_str() {
        "" => metadata.remove("namespace"),
        namespace => metadata.insert("namespace".into(), namespace.into()),
    };
}
