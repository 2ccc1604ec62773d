//! Builds a kustomization with the `kustomize` program.

use std::collections::BTreeSet;
use std::process::Command;

use serde_json::{Value, json};
use tidegate_api::Options;
use tidegate_model::base::object::{self, ObjectId};
use tidegate_model::base::resources::Files;
use tidegate_model::base::yaml;
use tidegate_model::manifest::chart::{CHART_FILE, Chart, check_self_contained, objects_in};
use tidegate_model::manifest::helm_charts::HelmChart;
use tidegate_model::manifest::order::is_hook;
use tidegate_model::manifest::references::{CHART_OUTPUT, Remote, UP};
use tidegate_model::manifest::{Kustomization, Manifest, references};
use tidegate_model::{Diagnostic, suggestion};

use crate::program::{self, Scratch};

/// Added to the name of a hook while kustomize runs, if something else has that name.
const NAMESAKE: &str = "-tidegate-namesake";

/// What the operator, and not a repository, decides about rendering.
#[derive(Clone, Copy, Debug, Default, clap::Args)]
pub struct Settings {
    /// Let kustomizations fetch bases and files from URLs
    #[arg(long)]
    pub allow_remote_bases: bool,
}

/// The kustomization that the options select, with the files that it refers to.
///
/// `None` if the options name no folder and the bundle's own has no kustomization.
pub fn find(files: &Files, options: &Options, settings: Settings) -> Result<Option<Kustomization>, Diagnostic> {
    let folder = &options.kustomize.dir;
    let mut followed = references::follow(folder, &|path| Ok(files.get(&references::stored_name(path)).cloned()))?;
    let Some(root) = followed.root.take() else {
        if folder.is_empty() {
            return Ok(None);
        }
        let folders = files
            .keys()
            .filter_map(|path| path.rsplit_once('/'))
            .filter(|(_, name)| name.to_lowercase().starts_with("kustomization"));
        let hint = suggestion(folder, folders.map(|(folder, _)| folder));
        return Err(Diagnostic::new(format!("kustomize.dir: there is no kustomization in {folder:?}{hint}"))
            .about("/kustomize/dir"));
    };
    let forbidden = followed.remote.first().filter(|_| !settings.allow_remote_bases || !followed.charts.is_empty());
    if let Some(error) = followed.broken.first().cloned().or(forbidden.map(Remote::refusal)) {
        return Err(error);
    }
    for chart in &followed.charts {
        if let Some(file) = &followed.with_generators {
            return Err(
                Diagnostic::new("`generators` cannot be used beside helmCharts; split the bundle").in_file(file)
            );
        }
        followed.files.extend(files_of(chart, files)?);
    }
    Ok(Some(Kustomization { root, files: followed.files, remote: !followed.remote.is_empty() }))
}

/// They must be there, or kustomize would have Helm pull the chart, past the tenant's rules.
fn files_of(chart: &HelmChart, files: &Files) -> Result<Files, Diagnostic> {
    let prefix = references::stored_name(&chart.folder) + "/";
    let own = files.iter().filter(|(path, _)| path.starts_with(&prefix));
    let own: Files = own.map(|(path, bytes)| (path.clone(), bytes.clone())).collect();
    if !own.contains_key(&format!("{prefix}{CHART_FILE}")) {
        let message = format!("the chart {} is not in {}; put it there, or give its repo", chart.name, chart.folder);
        return Err(Diagnostic::new(message).in_file(&chart.file));
    }
    check_self_contained(&own)?;
    Ok(own)
}

fn has_charts(kustomization: &Kustomization) -> Result<bool, Diagnostic> {
    let folder = kustomization.root.rsplit_once('/').unwrap_or_default().0.replace(UP, "..");
    let read = |path: &str| Ok(kustomization.files.get(&references::stored_name(path)).cloned());
    Ok(!references::follow(&folder, &read)?.charts.is_empty())
}

/// Runs kustomize, with a chart's output as one more resource. It blocks.
pub fn build(kustomization: &Kustomization, chart_output: Option<&[u8]>) -> Result<Vec<u8>, Diagnostic> {
    // A reference may start with `../`, so the bundle's folder is nested deeply enough for each to stay in `scratch`.
    let levels_up = |name: &str| name.split('/').take_while(|part| *part == UP).count();
    let depth = kustomization.files.keys().map(|name| levels_up(name)).max().unwrap_or_default();
    let scratch_path = |name: &str| {
        let below = name.get(levels_up(name) * (UP.len() + 1)..).unwrap_or_default();
        format!("{}{below}", "_/".repeat(depth + 1 - levels_up(name)))
    };
    let scratch = Scratch::new()?;
    kustomization.files.iter().try_for_each(|(name, bytes)| scratch.write(&scratch_path(name), bytes).map(drop))?;
    let root = scratch_path(&kustomization.root);
    let folder = root.rsplit_once('/').map_or("", |(folder, _)| folder);
    if let Some(output) = chart_output {
        scratch.write(&format!("{folder}/{CHART_OUTPUT}"), output)?;
        scratch.write(&root, with_chart_output(kustomization)?.as_bytes())?;
    }
    let mut command = Command::new(program::find("kustomize")?);
    if !kustomization.remote {
        // With no PATH it cannot run git.
        command.env_clear();
    }
    command.arg("build").current_dir(scratch.path().join(folder));
    let has_charts = has_charts(kustomization)?;
    if has_charts {
        command.env("TMPDIR", scratch.path()).env("HOME", scratch.path());
        command.args(["--enable-helm", "--helm-command"]).arg(program::find("helm")?);
    }
    let shown = kustomization.root.replace(&format!("{UP}/"), "../");
    let mut run = || {
        let located =
            |error: Diagnostic| Diagnostic::new(error.message.replace(&"_/".repeat(depth + 1), "")).in_file(&shown);
        scratch.run(&mut command).map_err(located)
    };
    let output = run()?;
    // A generated password would otherwise change at each restart of the controller, with no commit.
    if has_charts && run()? != output {
        let advice = "set the values that it generates, or name the chart in helm.chart";
        return Err(
            Diagnostic::new(format!("a chart in helmCharts gives other objects each time; {advice}")).in_file(&shown)
        );
    }
    Ok(output)
}

/// The objects of a kustomization that is not on top of a chart. It blocks.
pub fn manifests(kustomization: &Kustomization, warnings: &mut Vec<Diagnostic>) -> Result<Vec<Manifest>, Diagnostic> {
    Manifest::all_in(&build(kustomization, None)?, "the output of kustomize", warnings)
}

fn with_chart_output(of: &Kustomization) -> Result<String, Diagnostic> {
    let documents = yaml::read(of.files.get(&of.root).map_or(&[], Vec::as_slice))?;
    let mut kustomization =
        documents.into_iter().map(|document| document.value).find(Value::is_object).unwrap_or(json!({}));
    let mut resources = tidegate_model::base::object::items(&kustomization, "/resources").to_vec();
    if !resources.iter().filter_map(Value::as_str).any(|name| name.trim_start_matches("./") == CHART_OUTPUT) {
        resources.insert(0, CHART_OUTPUT.into());
    }
    kustomization["resources"] = resources.into();
    yaml::write(&kustomization)
}

/// A chart's objects and hooks after its kustomization. It blocks.
pub fn post_render(chart: &Chart, mut objects: Vec<Value>) -> Result<Vec<Value>, Diagnostic> {
    let Some(kustomization) = &chart.kustomization else { return Ok(objects) };
    // Helm lets a hook have the name of an object or of another hook, and kustomize does not.
    let mut ids: BTreeSet<ObjectId> =
        objects.iter().filter(|it| !is_hook(it)).map(|it| (&object::key(it)).into()).collect();
    for hook in objects.iter_mut().filter(|object| is_hook(object)) {
        while !ids.insert((&object::key(hook)).into()) {
            hook["metadata"]["name"] = format!("{}{NAMESAKE}", object::key(hook).name).into();
        }
    }
    let mut objects = objects_in(&build(kustomization, Some(yaml::write_all_quoted(&objects)?.as_bytes()))?)?;
    for hook in objects.iter_mut().filter(|object| is_hook(object)) {
        hook["metadata"]["name"] = object::key(hook).name.replace(NAMESAKE, "").into();
    }
    Ok(objects)
}
