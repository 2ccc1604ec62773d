//! `tidegate render`: prints the objects that a repository would deploy to a cluster which the flags describe.

use std::collections::BTreeSet;
use std::path::PathBuf;

use anyhow::ensure;
use kube::ResourceExt;
use serde_json::Value;
use tidegate_api::Bundle;
use tidegate_model::base::{resources, syntax};
use tidegate_model::source::folder_of;
use tidegate_model::targeting::merge::values_in;
use tidegate_model::targeting::{ClusterFacts, Group};
use tidegate_model::variant::Checked;
use tidegate_model::{Diagnostic, sops, template};
use tidegate_render::preview;

use crate::cli::hub::Hub;
use crate::cli::offline::Repository;
use crate::cli::output::{self, Format};
use crate::cli::workdir::read_file;

#[derive(clap::Args)]
pub struct Arguments {
    /// The cluster's name
    #[arg(long, value_name = "NAME", default_value = "example")]
    cluster: String,
    /// A label of the cluster; can be repeated
    #[arg(short, long = "label", value_name = "KEY=VALUE", value_parser = syntax::label_pair)]
    labels: Vec<(String, String)>,
    /// An annotation of the cluster; can be repeated
    #[arg(long = "annotation", value_name = "KEY=VALUE", value_parser = annotation)]
    annotations: Vec<(String, String)>,
    /// A YAML file with the cluster's templateValues
    #[arg(long, value_name = "FILE")]
    template_values: Option<PathBuf>,
    /// A ClusterGroup that the cluster is in; can be repeated
    #[arg(short, long = "group", value_name = "NAME")]
    groups: Vec<String>,
    /// A label of those groups; can be repeated
    #[arg(long = "group-label", value_name = "KEY=VALUE", value_parser = syntax::label_pair, requires = "groups")]
    group_labels: Vec<(String, String)>,
    /// The format: YAML documents, or one v1 List in JSON
    #[arg(short, long, default_value = "yaml")]
    output: Format,
    #[command(flatten)]
    repository: Repository,
}

fn annotation(text: &str) -> Result<(String, String), Diagnostic> {
    text.split_once('=').map(|(key, value)| (key.into(), value.into())).ok_or_else(|| "write it as key=value".into())
}

pub fn run(arguments: &Arguments, hub: &Hub) -> anyhow::Result<()> {
    let scan = arguments.repository.scan()?;
    let cluster = context(arguments, hub)?;
    if arguments.cluster != "example" && arguments.labels.is_empty() && arguments.groups.is_empty() {
        output::note(
            "note: this command reads no hub, so the cluster has no labels, groups or values; give them as flags, or use `tidegate plan`",
        );
    }
    let mut objects = Vec::new();
    let mut warnings: BTreeSet<_> = scan.warnings.iter().cloned().collect();
    let mut errors: Vec<Diagnostic> = scan.errors().cloned().collect();
    for bundle in &scan.bundles {
        let mut bundle_warnings = Vec::new();
        match objects_of(arguments, bundle, &cluster, &mut bundle_warnings) {
            Ok(more) => objects.extend(more),
            Err(error) => errors.push(scan.locate(bundle, error, None)),
        }
        warnings.extend(bundle_warnings.into_iter().map(|warning| scan.locate(bundle, warning, None)));
    }
    warnings.iter().for_each(|warning| output::note(format_args!("warning: {warning}")));
    errors.iter().for_each(|error| output::note(format_args!("error: {error}")));
    // Half a result could be piped into something that prunes.
    ensure!(errors.is_empty(), "nothing is printed, as not every bundle could be rendered");
    Ok(output::result(&output::objects(&objects, arguments.output)?)?)
}

fn context(arguments: &Arguments, hub: &Hub) -> anyhow::Result<template::Context> {
    let read = |path: &PathBuf| {
        let bytes = read_file(path)?;
        anyhow::Ok(values_in(&bytes).map_err(|error| error.in_file(&path.to_string_lossy()))?)
    };
    Ok(template::Context {
        name: arguments.cluster.clone(),
        namespace: hub.namespace.clone(),
        labels: arguments.labels.iter().cloned().collect(),
        annotations: arguments.annotations.iter().cloned().collect(),
        values: arguments.template_values.as_ref().map(read).transpose()?.unwrap_or_default(),
        ..template::Context::default()
    })
}

fn objects_of(
    arguments: &Arguments,
    bundle: &Bundle,
    cluster: &template::Context,
    warnings: &mut Vec<Diagnostic>,
) -> Result<Vec<Value>, Diagnostic> {
    let group = |name: &String| Group { name: name.clone(), labels: arguments.group_labels.iter().cloned().collect() };
    let groups = arguments.groups.iter().map(group).collect();
    let facts =
        ClusterFacts { name: cluster.name.clone(), labels: cluster.labels.clone(), groups, ..ClusterFacts::default() };
    let checked = Checked::new(&bundle.spec)?;
    let Some(choice) = checked.targeting.choose(&facts)? else {
        output::note(format_args!("note: the bundle in {} is not for this cluster", folder_of(bundle)));
        return Ok(Vec::new());
    };
    if !checked.partitions.is_empty() && !checked.partitions.iter().any(|partition| partition.matches(&facts)) {
        output::note(format_args!(
            "note: the cluster is in no partition of the bundle in {}, and gets nothing of it",
            folder_of(bundle)
        ));
        return Ok(Vec::new());
    }
    let mut variant = tidegate_render::variant(
        &checked,
        &resources::decode(&bundle.spec.resources)?,
        &choice,
        arguments.repository.settings,
    )?;
    warnings.append(&mut variant.rendered.warnings);
    let preview = preview::of(&bundle.name_any(), &variant, cluster, arguments.repository.kube_version.as_deref())?;
    warnings.extend_from_slice(&preview.caveats);
    let mut objects = preview.objects;
    if variant.rendered.encrypted.is_some() {
        let unknown = "some of its objects cannot be shown with no key; decrypt its files in a copy, and render that";
        if preview.has_unknown_objects {
            return Err(unknown.into());
        }
        // An API server refuses the unknown field, so a stand-in cannot replace a real value by way of `kubectl apply`.
        for object in objects.iter_mut().filter(|object| sops::objects::may_have_stand_in(object)) {
            object["notDecrypted"] = true.into();
        }
    }
    Ok(objects)
}
