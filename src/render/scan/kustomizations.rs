//! Adds to a bundle what its kustomizations need: files from outside its folder, `helmCharts`, and remote bases.
//!
//! All of it is fetched here, under the tenant's rules, so that kustomize needs no network. A remote base is stored
//! beside the kustomization that names it, and the reference is changed to that path.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;

use serde_json::Value;
use tidegate_api::HelmOptions;
use tidegate_model::Diagnostic;
use tidegate_model::base::names::sha256_hex;
use tidegate_model::base::paths::join;
use tidegate_model::base::resources::Files;
use tidegate_model::base::{limits, yaml};
use tidegate_model::manifest::helm_charts::HelmChart;
use tidegate_model::manifest::references::{self, Followed, Remote, stored_name};

use super::charts::{ChartError, RemoteFiles};
use super::reader::{Notes, Reader};
use super::tree;

/// `folders` are the values of `kustomize.dir`.
pub fn attach(
    reader: &Reader,
    own: &mut Files,
    folders: &BTreeSet<String>,
    notes: &mut Notes,
) -> Result<(), Diagnostic> {
    let mut fetched = Fetched::default();
    for folder in folders {
        let mut located = |error: ChartError, file: &str| {
            notes.has_transient_failure |= error.transient;
            Diagnostic::new(error.message).in_file(file)
        };
        let followed = loop {
            // The bundle's own files have those whose extension was in capitals.
            let read = |path: &str| Ok(fetched.read(reader, path)?.or_else(|| own.get(path).cloned()));
            let followed = references::follow(folder, &read)?;
            let is_new = |remote: &&Remote| !fetched.mounts.contains_key(&join(&remote.folder, &mount_of(remote)));
            match followed.remote.iter().find(is_new).filter(|_| reader.allows_remote_bases) {
                Some(remote) => fetched.add(reader, remote).map_err(|error| located(error, &remote.file))?,
                None => break followed,
            }
        };
        let Followed { root, files, charts, .. } = followed;
        for chart in charts.iter().take(limits::CHARTS) {
            let prefix = stored_name(&chart.folder) + "/";
            let Some(found) = fetched.chart(reader, chart).map_err(|error| located(error, &chart.file))? else {
                continue;
            };
            own.retain(|path, _| !path.starts_with(&prefix));
            own.extend(found.into_iter().map(|(path, bytes)| (format!("{prefix}{path}"), bytes)));
        }
        own.extend(files);
        if let Some(root) = root.filter(|root| !root.ends_with("kustomization.yaml")) {
            notes.differences.push(Diagnostic::new("is used, and Fleet uses only kustomization.yaml").in_file(&root));
        }
    }
    Ok(())
}

/// Paths are from the bundle's folder.
#[derive(Default)]
struct Fetched {
    /// Each remote repository or file, by the folder that stands for it.
    mounts: BTreeMap<String, Arc<Files>>,
    /// The files whose references to URLs have been replaced.
    rewritten: Files,
}

fn mount_of(remote: &Remote) -> String {
    format!(".remote/{:.16}", sha256_hex(&remote.url))
}

impl Fetched {
    /// The innermost mount that `path` is in, and the path from there.
    fn mounted<'a>(&self, path: &'a str) -> Option<(&Files, &'a str)> {
        self.mounts
            .iter()
            .rev()
            .find_map(|(folder, files)| Some((&**files, path.strip_prefix(folder)?.strip_prefix('/')?)))
    }

    fn read(&self, reader: &Reader, path: &str) -> Result<Option<Vec<u8>>, Diagnostic> {
        if let Some(bytes) = self.rewritten.get(path) {
            return Ok(Some(bytes.clone()));
        }
        match self.mounted(path) {
            Some((files, path)) => Ok(files.get(path).cloned()),
            None => tree::read(reader.tree, &reader.found.real, path),
        }
    }

    fn add(&mut self, reader: &Reader, remote: &Remote) -> Result<(), ChartError> {
        if self.mounts.len() >= limits::REMOTE_BASES {
            let limit = limits::REMOTE_BASES;
            return Err(ChartError::permanent(format!("there are more than {limit} remote bases; look for a cycle")));
        }
        let RemoteFiles { files, path } = reader.charts.base(&remote.url, remote.may_be_base, reader.found.shown())?;
        let mount = mount_of(remote);
        let bytes = self.read(reader, &remote.file).map_err(ChartError::permanent)?.unwrap_or_default();
        let documents = yaml::read(&bytes).map_err(ChartError::permanent)?;
        let mut values: Vec<Value> = documents.into_iter().map(|document| document.value).collect();
        values.iter_mut().for_each(|value| replace(value, "", &remote.url, &join(&mount, &path)));
        self.rewritten.insert(remote.file.clone(), yaml::write_all(&values).map_err(ChartError::permanent)?.into());
        self.mounts.insert(join(&remote.folder, &mount), files);
        Ok(())
    }

    /// The chart with its dependencies. As in kustomize, a copy in its folder wins. `None` if it has no source.
    fn chart(&self, reader: &Reader, chart: &HelmChart) -> Result<Option<Files>, ChartError> {
        let HelmChart { name, repo, version, folder, .. } = chart;
        let is_there = self.read(reader, &format!("{folder}/Chart.yaml")).map_err(ChartError::permanent)?.is_some();
        let (mut files, real) = match self.mounted(folder) {
            Some((files, path)) if is_there => {
                let within = |(name, bytes): (&String, &Vec<u8>)| {
                    Some((name.strip_prefix(path)?.strip_prefix('/')?.to_owned(), bytes.clone()))
                };
                (
                    super::chart_files::loaded(files.iter().filter_map(within).collect())
                        .map_err(ChartError::permanent)?,
                    None,
                )
            }
            None if is_there => {
                reader.local_chart(&reader.found.real, folder).map(|(files, real)| (files, Some(real)))?
            }
            _ if repo.is_empty() => return Ok(None),
            _ => {
                let repo =
                    if repo.starts_with("oci://") { join(repo.trim_end_matches('/'), name) } else { repo.clone() };
                let helm =
                    HelmOptions { chart: name.clone(), repo, version: version.clone(), ..HelmOptions::default() };
                let Some(files) = reader.charts.remote(&helm, reader.found.shown()) else { return Ok(None) };
                (files?, None)
            }
        };
        reader.complete(&mut files, real.as_deref(), true)?;
        // kustomize fails on a chart that has no default values, and Helm does not.
        let values = files.entry("values.yaml".into()).or_default();
        if yaml::read(values).is_ok_and(|documents| documents.is_empty()) {
            *values = "{}".into();
        }
        Ok(Some(files))
    }
}

/// Replaces the references to `url` in `value`, which stands under `key`. A generator's file can be written `key=url`.
fn replace(value: &mut Value, key: &str, url: &str, path: &str) {
    match value {
        Value::Array(items) => items.iter_mut().for_each(|item| replace(item, key, url, path)),
        Value::Object(map) => map.iter_mut().for_each(|(key, item)| replace(item, key, url, path)),
        Value::String(text) if references::is_reference_key(key) => {
            if let Some(start) = text.strip_suffix(url).filter(|start| start.is_empty() || start.ends_with('=')) {
                *text = format!("{start}{path}");
            }
        }
        _ => {}
    }
}
