//! What templates can see of a cluster.

use std::collections::BTreeMap;
use std::sync::LazyLock;

use regex::Regex;
use serde_json::{Map, Value};

use super::compile::OPEN;
use super::data;
use crate::diagnostic::{Diagnostic, suggestion};

/// A cluster, with all its labels and annotations. Templates do not see those that Fleet hides from them.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Context {
    pub name: String,
    /// The namespace of the Cluster object.
    pub namespace: String,
    pub labels: BTreeMap<String, String>,
    pub annotations: BTreeMap<String, String>,
    /// The Cluster's `spec.templateValues`.
    pub values: Map<String, Value>,
    /// Read a result such as `0010` as YAML does. A deployment that was made so stays so until its next change.
    pub respells: bool,
}

pub const VARIABLES: [&str; 5] =
    ["ClusterName", "ClusterNamespace", "ClusterLabels", "ClusterAnnotations", "ClusterValues"];

impl Context {
    /// The value of a visible label, or empty.
    pub(crate) fn label(&self, key: &str) -> &str {
        self.labels.get(key).filter(|_| is_visible_label(key)).map_or("", String::as_str)
    }

    /// What `.` is at the top of a template.
    pub(crate) fn variables(&self) -> gotmpl::Value {
        let visible = |map: &BTreeMap<String, String>, keep: fn(&str) -> bool| {
            data::dict(map.iter().filter(|(key, _)| keep(key)).map(|(key, text)| (key.as_str(), text.as_str().into())))
        };
        data::dict(VARIABLES.into_iter().zip([
            self.name.as_str().into(),
            self.namespace.as_str().into(),
            visible(&self.labels, is_visible_label),
            visible(&self.annotations, is_visible),
            data::from_json_map(&self.values),
        ]))
    }
}

/// Finds a misspelling of one of the [`VARIABLES`] in a template.
pub fn check_names(template: &str) -> Result<(), Diagnostic> {
    static FIELD: LazyLock<Regex> = LazyLock::new(|| Regex::new(r"[\s({|$]\.(\w+)").expect("the pattern is valid"));
    // Within these blocks, a dot may stand for any value.
    let top = ["range ", "with "].iter().fold(template, |text, word| text.split(word).next().unwrap_or(text));
    let actions =
        top.split(OPEN).skip(1).map(|rest| format!(" {}", rest.split(['}', '"', '`']).next().unwrap_or(rest)));
    for action in actions {
        for found in FIELD.captures_iter(&action).filter(|found| !VARIABLES.contains(&&found[1])) {
            let hint = suggestion(&found[1], VARIABLES);
            if !hint.is_empty() {
                return Err(format!("there is no .{}{hint}", &found[1]).into());
            }
        }
    }
    Ok(())
}

fn is_visible(key: &str) -> bool {
    !key.starts_with("kubectl.kubernetes.io/")
        && !key.contains("cattle.io/")
        && !key.starts_with(tidegate_api::labels::AUDIT_PREFIX)
}

fn is_visible_label(key: &str) -> bool {
    is_visible(key) || key.starts_with("fleet.cattle.io/") || key.starts_with("management.cattle.io/")
}
