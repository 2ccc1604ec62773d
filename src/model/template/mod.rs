//! Fills in the `${ }` templates of Helm values and patches for one cluster.
//!
//! Fleet templates the text of a whole YAML document. Here each key and each string is a template of its own, so
//! what a cluster's data yields cannot reach past it.

mod budget;
mod compile;
mod context;
mod data;
mod engine;
mod functions;
#[cfg(test)]
mod tests;
mod typing;
mod walk;

pub use budget::is_past_budget;
use compile::OPEN;
pub use context::Context;
use serde_json::{Map, Value};
use tidegate_api::HelmOptions;
use walk::{LABEL_PREFIX, Path, Walk};

use crate::diagnostic::Diagnostic;

const VALUES: Path = Path::Field("helm.values");
const TEMPLATE_VALUES: Path = Path::Field("helm.templateValues");

/// The values that Helm is given on `cluster`: `helm.values`, with `helm.templateValues` replacing top-level keys.
pub fn values(helm: &HelmOptions, cluster: &Context) -> Result<Map<String, Value>, Diagnostic> {
    let templates = helm.disable_pre_process != Some(true);
    let walk = Walk::start(cluster, templates);
    let mut values = walk.map(&helm.values.0, &VALUES, true)?;
    if templates {
        for (key, source) in &helm.template_values {
            values.insert(key.clone(), walk.document(source, &Path::Key(&TEMPLATE_VALUES, key))?);
        }
    }
    Ok(values)
}

/// `value` as it is on `cluster`. `field` starts the key path in errors.
pub fn value(value: &Value, field: &str, cluster: &Context) -> Result<Value, Diagnostic> {
    Walk::start(cluster, true).value(value, &Path::Field(field), true)
}

/// Whether the result for `value` could depend on the cluster.
pub fn is_templated(value: &Value) -> bool {
    match value {
        Value::String(text) => text.contains(OPEN) || text.starts_with(LABEL_PREFIX),
        Value::Array(items) => items.iter().any(is_templated),
        Value::Object(map) => map.iter().any(|(key, item)| key.contains(OPEN) || is_templated(item)),
        _ => false,
    }
}

/// Finds the mistakes in the Helm values that do not depend on the cluster, in branches taken or not.
pub fn check_values(helm: &HelmOptions) -> Result<(), Diagnostic> {
    if helm.disable_pre_process == Some(true) {
        return Ok(());
    }
    check_map(&helm.values.0, &VALUES)?;
    helm.template_values.iter().try_for_each(|(key, source)| {
        let path = Path::Key(&TEMPLATE_VALUES, key);
        if !source.contains(OPEN) {
            typing::document(source).map_err(|problem| path.error(problem))?;
        }
        check_text(source, &path)
    })
}

/// Like [`check_values`], for what is given to [`value`].
pub fn check(value: &Value, field: &str) -> Result<(), Diagnostic> {
    check_value(value, &Path::Field(field))
}

fn check_value(value: &Value, path: &Path) -> Result<(), Diagnostic> {
    match value {
        Value::String(text) => check_text(text, path),
        Value::Array(items) => {
            items.iter().enumerate().try_for_each(|(index, item)| check_value(item, &Path::Index(path, index)))
        }
        Value::Object(map) => check_map(map, path),
        _ => Ok(()),
    }
}

fn check_map(map: &Map<String, Value>, path: &Path) -> Result<(), Diagnostic> {
    map.iter().try_for_each(|(key, item)| {
        let path = Path::Key(path, key);
        check_text(key, &path)?;
        check_value(item, &path)
    })
}

fn check_text(text: &str, path: &Path) -> Result<(), Diagnostic> {
    if text.contains(OPEN) {
        compile::compile(text).and_then(|_| context::check_names(text)).map_err(|problem| path.error(problem))?;
    }
    Ok(())
}
