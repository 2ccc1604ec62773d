//! Picks a bundle's chart from its files, and reads the objects in Helm's output.

use std::sync::LazyLock;

use regex::Regex;
use serde::{Deserialize, Serialize};
use serde_json::{Map, Value};
use tidegate_api::{HelmOptions, Options};

use super::kustomization::Kustomization;
use crate::base::names::sha256_hex;
use crate::base::object::text;
use crate::base::paths::clean;
use crate::base::resources::{Files, as_list};
use crate::base::{gzip, limits, names, secrets};
use crate::diagnostic::Diagnostic;
use crate::manifest::document::Manifest;
use crate::sops;

pub const CHART_FILE: &str = "Chart.yaml";

/// Holds the hidden files at the top of a chart. Other hidden names there are the Bundle's own, such as `.chart`.
const HIDDEN: &str = ".hidden/";

/// What Helm reads of a chart whose templates do not use `.Files`.
const READ_BY_HELM: [&str; 8] =
    [CHART_FILE, "Chart.lock", "requirements.", "values.yaml", "values.schema.json", "templates/", "charts/", "crds/"];

/// A chart as it is sent to an agent.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Chart {
    #[serde(with = "as_list")]
    pub files: Files,
    /// What to run on the chart's output.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub kustomization: Option<Kustomization>,
}

/// The name of the Helm release of a bundle.
pub fn release_name(bundle: &str, options: &Options) -> String {
    if options.helm.release_name.is_empty() { names::release(bundle) } else { options.helm.release_name.clone() }
}

/// Where in a Bundle a chart from elsewhere is stored, as in Fleet.
pub fn stored_folder(helm: &HelmOptions) -> String {
    format!(".chart/{}", sha256_hex(format!("{}:{}:{}", helm.chart, helm.repo, helm.version)))
}

/// The name of a chart's file in a Bundle.
pub fn stored_name(name: &str) -> String {
    if name.starts_with('.') { format!("{HIDDEN}{name}") } else { name.into() }
}

/// The files of the chart that the options name, or else of the one at the root; `None` if there is neither.
pub fn files_of(files: &Files, helm: &HelmOptions) -> Result<Option<Files>, Diagnostic> {
    let Some(folder) = folder_of(files, helm) else {
        if helm.chart.is_empty() && helm.repo.is_empty() {
            return Ok(None);
        }
        let source = secrets::mask_url(format!("{} {} {}", helm.repo, helm.chart, helm.version).trim());
        let advice = "a Bundle holds its charts, so make it with a GitRepo or `tidegate apply`";
        let message = format!("the chart {source} is not among the bundle's files; {advice}");
        return Err(Diagnostic::new(message).about("/helm/chart"));
    };
    let mut chart = files_in(files, &folder);
    for (name, bytes) in &chart {
        if name.ends_with("values.schema.json") && helm.skip_schema_validation != Some(true) {
            check_schema(bytes).map_err(|error| error.in_file(&format!("{folder}{name}")))?;
        }
    }
    drop_unread_files(&mut chart);
    Ok(Some(chart))
}

/// All the files of a chart that was fetched. There are none if the Bundle lacks it.
pub fn stored_files(files: &Files, helm: &HelmOptions) -> Files {
    files_in(files, &format!("{}/", stored_folder(helm)))
}

/// The reverse of [`stored_name`], for the files that start with `prefix`.
fn files_in(files: &Files, prefix: &str) -> Files {
    let mut chart: Files =
        files.iter().filter_map(|(path, bytes)| Some((path.strip_prefix(prefix)?.to_owned(), bytes.clone()))).collect();
    let hidden: Files = chart.extract_if(.., |name, _| name.starts_with('.')).collect();
    chart.extend(hidden.into_iter().filter_map(|(name, bytes)| Some((name.strip_prefix(HIDDEN)?.to_owned(), bytes))));
    chart
}

/// The prefix of the chart's files: that of a fetched chart, or else `helm.chart` as a folder of the bundle.
fn folder_of(files: &Files, helm: &HelmOptions) -> Option<String> {
    let local = clean(&helm.chart).filter(|_| helm.repo.is_empty());
    let folders = [Some(stored_folder(helm)), local].into_iter().flatten();
    let mut prefixes = folders.map(|folder| if folder.is_empty() { folder } else { folder + "/" });
    prefixes.find(|prefix| files.contains_key(&format!("{prefix}{CHART_FILE}")))
}

fn has(bytes: &[u8], word: &str) -> bool {
    String::from_utf8_lossy(bytes).contains(word)
}

/// A template can read any file through `.Files`, and a packed subchart may do so unseen.
pub fn may_read_any_file(chart: &Files) -> bool {
    chart.iter().any(|(name, bytes)| !name.ends_with(".md") && (name.ends_with(".tgz") || has(bytes, "Files")))
}

/// The encrypted files that a chart reads. Its folder may also hold those of other tools and environments, so a file
/// that Helm does not read by itself counts only if a template names it, or may make its name.
pub fn encrypted_files(chart: &Files) -> Vec<(&String, &Vec<u8>)> {
    static FILES: LazyLock<Regex> =
        LazyLock::new(|| Regex::new(r#"\.Files\b(\.(?:Get|GetBytes|Lines)\s+")?"#).expect("the pattern is valid"));
    let makes_names = |bytes: &[u8]| FILES.captures_iter(&String::from_utf8_lossy(bytes)).any(|it| it.get(1).is_none());
    let is_read = |name: &str| {
        let within = name.rsplit_once("charts/").and_then(|(_, rest)| rest.split_once('/')).map_or(name, |it| it.1);
        let folder = &name[..name.len() - within.len()];
        let mut templates = chart.iter().filter(|(other, _)| other.starts_with(&format!("{folder}templates/")));
        READ_BY_HELM.iter().any(|start| within.starts_with(start))
            || templates.any(|(_, bytes)| has(bytes, within) || makes_names(bytes))
    };
    chart.iter().filter(|(name, bytes)| sops::File::is_encrypted(bytes) && is_read(name)).collect()
}

/// Drops the files that Helm cannot read, so that a README or another cluster's kustomization changes no deployment.
fn drop_unread_files(chart: &mut Files) {
    if may_read_any_file(chart) {
        return;
    }
    // `tpl` can run a template that comes from the values.
    let uses_tpl = chart.iter().any(|(name, bytes)| name.contains("templates/") && has(bytes, "tpl "));
    chart.retain(|name, _| {
        (uses_tpl && name != "README.md") || READ_BY_HELM.iter().any(|start| name.starts_with(start))
    });
}

/// Refuses a values schema that has Helm read a file or a URL. It is for the charts that the hub renders.
pub fn check_self_contained(chart: &Files) -> Result<(), Diagnostic> {
    fn web_reference(schema: &Value) -> Option<&str> {
        let is_fetched = |key: &str, target: &str| match key {
            "$schema" => !target.contains("://json-schema.org/"),
            "$ref" | "$dynamicRef" | "$recursiveRef" => !target.starts_with('#'),
            _ => false,
        };
        match schema {
            Value::Array(items) => items.iter().find_map(web_reference),
            Value::Object(map) => map.iter().find_map(|(key, value)| {
                value.as_str().filter(|target| is_fetched(key, target)).or_else(|| web_reference(value))
            }),
            _ => None,
        }
    }
    for (name, bytes) in chart {
        if name.contains("charts/") && name.ends_with(".tgz") {
            return Err(
                Diagnostic::new("is a packed subchart; make the Bundle with a GitRepo, which unpacks it").in_file(name)
            );
        }
        if name.ends_with("values.schema.json") {
            let schema: Value =
                serde_json::from_slice(bytes).map_err(|error| Diagnostic::new(error.to_string()).in_file(name))?;
            if let Some(target) = web_reference(&schema) {
                let message =
                    format!("{target:?} has Helm read outside the chart; inline it, or name the chart in helm.chart");
                return Err(Diagnostic::new(message).in_file(name));
            }
        }
    }
    Ok(())
}

fn check_schema(bytes: &[u8]) -> Result<(), Diagnostic> {
    let schema: Value = serde_json::from_slice(bytes).unwrap_or_default();
    let Some(target) = file_reference(&schema, text(&schema, "/$id").starts_with("http")) else { return Ok(()) };
    Err(format!("{target:?} makes Helm read a file outside the chart; inline it, or set helm.skipSchemaValidation")
        .into())
}

/// A reference in a JSON Schema that Helm would look for on disk. A relative one is that unless `$id` is a web address.
fn file_reference(schema: &Value, has_web_id: bool) -> Option<&str> {
    let is_file = |key: &str, target: &str| {
        let is_elsewhere = ["#", "http:", "https:", "urn:"].iter().any(|start| target.starts_with(start));
        let is_followed = matches!(key, "$ref" | "$dynamicRef" | "$recursiveRef" | "$schema");
        (is_followed || matches!(key, "$id" | "id")) && target.to_lowercase().starts_with("file:")
            || (is_followed && !is_elsewhere && !has_web_id)
    };
    match schema {
        Value::Array(items) => items.iter().find_map(|item| file_reference(item, has_web_id)),
        Value::Object(map) => map.iter().find_map(|(key, value)| {
            value.as_str().filter(|target| is_file(key, target)).or_else(|| file_reference(value, has_web_id))
        }),
        _ => None,
    }
}

impl Chart {
    /// Whether a template may read a Secret on the cluster, and so put its data into any object.
    pub fn may_look_up_secrets(&self) -> bool {
        self.mentions(&["lookup ", "Secret"])
    }

    /// Whether any `lookup` is not plainly for another kind than Secret. `tpl` can run one from any file or value.
    pub fn may_look_up_secrets_with(&self, values: &Map<String, Value>) -> bool {
        static CALL: LazyLock<Regex> = LazyLock::new(|| {
            Regex::new(r#"\blookup(?:\s+"[^"]*"\s+"(\w+)"|\s+["`$.(]|\s*\\)"#).expect("the pattern is valid")
        });
        let has_one =
            |text: &str| CALL.captures_iter(text).any(|call| call.get(1).is_none_or(|kind| kind.as_str() == "Secret"));
        let in_file = |(name, bytes): (&String, &Vec<u8>)| {
            let packed = name.ends_with(".tgz").then(|| gzip::unpack(bytes, limits::BUNDLE_BYTES).unwrap_or_default());
            !name.ends_with(".md") && has_one(&String::from_utf8_lossy(packed.as_ref().unwrap_or(bytes)))
        };
        self.files.iter().any(in_file) || has_one(&Value::from(values.clone()).to_string())
    }

    /// Whether some template has all of these words.
    pub fn mentions(&self, words: &[&str]) -> bool {
        self.files.iter().any(|(name, bytes)| {
            let packed = name.ends_with(".tgz").then(|| gzip::unpack(bytes, limits::BUNDLE_BYTES).unwrap_or_default());
            let text = String::from_utf8_lossy(packed.as_ref().unwrap_or(bytes));
            (packed.is_some() || name.contains("templates/")) && words.iter().all(|word| text.contains(word))
        })
    }
}

/// The objects in what Helm printed.
pub fn objects_in(output: &[u8]) -> Result<Vec<Value>, Diagnostic> {
    let found = Manifest::all_in(output, "the chart's output", &mut Vec::new())?;
    Ok(found.into_iter().map(|manifest| manifest.value).collect())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_lookup_may_read_a_secret_unless_it_names_another_kind() {
        for (template, value, want) in [
            (r#"{{ lookup "v1" "Secret" "a" "b" }}"#, "", true),
            ("{{ lookup\n`v1` `Secret` `a` `b` }}", "", true),
            (r#"{{ lookup "v1" .Values.kind "a" "b" }}"#, "", true),
            (r#"{{ lookup "v1" "Service" "a" "b" }}{{ lookup $version $kind "a" "b" }}"#, "", true),
            ("{{ tpl .Values.text . }}", r#"{{ lookup "v1" "Secret" "a" "b" }}"#, true),
            (r#"kind: Secret {{ lookup "v1" "Service" "a" "b" }}"#, "", false),
            ("kind: Secret # a DNS lookup may fail", "nslookup .", false),
        ] {
            let chart = Chart { files: [("templates/a.yaml".into(), template.into())].into(), kustomization: None };
            let values = Map::from_iter([("text".into(), value.into())]);
            assert_eq!(chart.may_look_up_secrets_with(&values), want, "{template}");
        }
    }
}
