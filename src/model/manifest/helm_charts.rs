//! Reads the `helmCharts` of a kustomization, and refuses what would let kustomize or Helm reach outside the bundle.

use std::collections::BTreeMap;

use serde_json::Value;

use crate::diagnostic::Diagnostic;

/// One entry of `helmCharts`.
#[derive(Clone, Debug, PartialEq)]
pub struct HelmChart {
    pub name: String,
    pub repo: String,
    pub version: String,
    /// Where kustomize looks for it before it would pull it.
    pub folder: String,
    /// The kustomization that names it.
    pub file: String,
}

/// The charts of a kustomization in the file `file`, with their folders from there.
pub fn of(kustomization: &Value, file: &str) -> Result<Vec<HelmChart>, Diagnostic> {
    let top = fields(Some(kustomization))?;
    if top.contains_key("helmchartinflationgenerator") {
        return Err("helmChartInflationGenerator is not supported; use helmCharts".into());
    }
    let globals = fields(top.get("helmglobals").copied())?;
    if !text(&globals, "confighome").is_empty() {
        return Err("helmGlobals.configHome is not supported; take it out, and put logins in helmSecretName".into());
    }
    let home = Some(text(&globals, "charthome")).filter(|home| !home.is_empty()).unwrap_or("charts".into());
    let chart = |entry: &Value| {
        let entry = fields(Some(entry))?;
        let [name, repo, version, release] = ["name", "repo", "version", "releasename"].map(|key| text(&entry, key));
        if name.is_empty() || [&name, &release].iter().any(|text| text.starts_with('-')) || home.starts_with('/') {
            return Err(
                "each of helmCharts needs a name, no name may start with \"-\", and chartHome must be relative".into(),
            );
        }
        let is_versioned = !repo.is_empty() && !version.is_empty();
        let folder = if is_versioned { format!("{home}/{name}-{version}/{name}") } else { format!("{home}/{name}") };
        Ok(HelmChart { name, repo, version, folder, file: file.into() })
    };
    top.get("helmcharts").and_then(|charts| charts.as_array()).into_iter().flatten().map(chart).collect()
}

/// kustomize reads keys in any letter case.
fn fields(map: Option<&Value>) -> Result<BTreeMap<String, &Value>, Diagnostic> {
    let mut fields = BTreeMap::new();
    for (key, value) in map.and_then(Value::as_object).into_iter().flatten() {
        // Upper case first, as Go takes the long s and the Kelvin sign for their ASCII letters.
        if fields.insert(key.to_uppercase().to_lowercase(), value).is_some() {
            return Err(format!("the key {key} is given twice; delete one").into());
        }
    }
    Ok(fields)
}

fn text(fields: &BTreeMap<String, &Value>, key: &str) -> String {
    match fields.get(key) {
        None | Some(Value::Null) => String::new(),
        Some(Value::String(text)) => text.clone(),
        Some(other) => other.to_string(),
    }
}
