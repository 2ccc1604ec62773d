//! Reads a chart's name, version and dependencies from `Chart.yaml` and its lock file.

use serde_json::Value;
use tidegate_model::base::resources::Files;
use tidegate_model::base::yaml;

use super::layout::CHART_FILE;
use super::{Error, versions};

/// A chart's own name and version, or those of one that it depends on.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct ChartRef {
    pub name: String,
    pub version: String,
    /// Empty for the chart itself.
    pub repository: String,
}

pub fn identify(chart: &Files) -> Result<ChartRef, Error> {
    let missing = || Error::permanent(format!("has no {CHART_FILE} with a name; point at a chart's folder"));
    Some(named(&document(chart, CHART_FILE)?)).filter(|own| !own.name.is_empty()).ok_or_else(missing)
}

/// The declared dependencies, at the versions of the lock file where that still agrees with them.
pub fn dependencies(chart: &Files) -> Result<Vec<ChartRef>, Error> {
    let list = |file: &str| -> Result<Vec<ChartRef>, Error> {
        Ok(document(chart, file)?["dependencies"].as_array().into_iter().flatten().map(named).collect())
    };
    let (declared, locked) = match list("requirements.yaml")? {
        old if old.is_empty() => (list(CHART_FILE)?, list("Chart.lock")?),
        old => (old, list("requirements.lock")?),
    };
    let pin = |(position, wanted): (usize, ChartRef)| {
        // `@name` stands for a repository on the author's machine, whose URL only the lock has.
        let is_alias = wanted.repository.starts_with('@') || wanted.repository.starts_with("alias:");
        let agrees = |lock: &&ChartRef| {
            lock.name == wanted.name
                && (is_alias || lock.repository.trim_end_matches('/') == wanted.repository.trim_end_matches('/'))
                && versions::satisfies(&lock.version, &wanted.version)
        };
        // The lock has no aliases, so only its order tells two uses of one chart apart.
        let lock = locked.get(position).into_iter().chain(&locked).find(agrees);
        lock.filter(|_| !wanted.repository.starts_with("file://")).cloned().unwrap_or(wanted)
    };
    Ok(declared.into_iter().enumerate().map(pin).collect())
}

/// A scalar as text: `version: 2` is a number to YAML.
pub fn text(value: &Value) -> String {
    match value {
        Value::String(text) => text.clone(),
        Value::Number(_) | Value::Bool(_) => value.to_string(),
        _ => String::new(),
    }
}

fn named(value: &Value) -> ChartRef {
    let field = |key: &str| text(&value[key]).trim().to_owned();
    ChartRef { name: field("name"), version: field("version"), repository: field("repository") }
}

fn document(chart: &Files, file: &str) -> Result<Value, Error> {
    let Some(bytes) = chart.get(file) else { return Ok(Value::Null) };
    let documents = yaml::read(bytes).map_err(|error| Error::permanent(error.in_file(file).to_string()))?;
    Ok(documents.into_iter().next().map(|document| document.value).unwrap_or_default())
}
