//! `tidegate diff`: shows the drift that agents have reported, grouped across the clusters that have the same.

use std::collections::{BTreeMap, BTreeSet};
use std::process::ExitCode;

use anyhow::ensure;
use kube::ResourceExt;
use serde_json::{Value, json};
use tidegate_api::{ComparePatch, ModifiedStatus, Operation, ResourceKey, labels};
use tidegate_model::Key;
use tidegate_model::base::{syntax, yaml};
use tidegate_model::status::conditions::{self, MONITORED};
use tidegate_view::drift::{Drift, field_text};
use tidegate_view::load;
use tidegate_view::text::plain;

use crate::cli::output::ReportFormat;
use crate::cli::style::{BAD, BUSY, STRONG};
use crate::cli::{CHANGES, Hub, output, style};

#[derive(clap::Args)]
pub struct Arguments {
    /// Only this Bundle
    #[arg(value_parser = syntax::short_name_flag)]
    bundle: Option<String>,
    /// Only this cluster, as NAME or NAMESPACE/NAME; can be repeated
    #[arg(long = "cluster", value_name = "NAME")]
    clusters: Vec<String>,
    /// Print the comparePatches that would accept the drift, for each bundle's fleet.yaml
    #[arg(long)]
    compare_patches: bool,
    /// The format
    #[arg(short, long, default_value = "text")]
    output: ReportFormat,
}

/// The clusters on which one object of one bundle has drifted in the same way. The times are the latest.
struct Group {
    bundle: String,
    status: ModifiedStatus,
    clusters: Vec<String>,
}

impl Group {
    /// Groups with the same key are merged.
    fn key(&self) -> impl Ord + use<> {
        let ModifiedStatus { key, missing, delete, patch, paths, manager, mut fields, .. } = self.status.clone();
        fields.iter_mut().for_each(|field| field.time.clear());
        (self.bundle.clone(), key, missing, delete, patch, paths, manager, fields)
    }
}

pub async fn run(arguments: &Arguments, hub: &Hub) -> anyhow::Result<ExitCode> {
    let mut selector = format!("{}={}", labels::BUNDLE_NAMESPACE, hub.namespace);
    if let Some(name) = &arguments.bundle {
        selector += &format!(",{}={name}", labels::BUNDLE_NAME);
    }
    let caches = load::snapshot(&hub.connection.client().await?, &hub.namespace, Some(&selector)).await?;
    let wanted: BTreeSet<Key> = arguments.clusters.iter().map(|name| hub.cluster(name)).collect();
    if let Some(name) = &arguments.bundle {
        ensure!(
            caches.bundles.get(&Key::new(&hub.namespace, name)).is_some(),
            "{} has no Bundle {name}; `tidegate status` lists them",
            hub.namespace
        );
    }
    for cluster in &wanted {
        ensure!(caches.clusters.get(cluster).is_some(), "there is no Cluster {cluster}; `tidegate status` lists them");
    }
    let mut groups = BTreeMap::<_, Group>::new();
    let mut warnings = BTreeMap::<&str, BTreeSet<String>>::new();
    for deployment in caches.deployments.all() {
        let cluster = deployment.cluster().filter(|cluster| wanted.is_empty() || wanted.contains(cluster));
        let (Some(cluster), Some(status)) = (cluster, &deployment.status) else { continue };
        let is_offline = caches.clusters.get(&cluster).and_then(|found| Some(found.status.as_ref()?.agent.offline));
        for (warning, holds) in [
            ("are offline, so this is the last that is known of them", is_offline == Some(true)),
            ("have more drift than a status lists", status.incomplete_state),
            (
                "could not check some object",
                conditions::find(&status.conditions, MONITORED).is_some_and(|found| !found.is_true()),
            ),
        ] {
            if holds {
                warnings.entry(warning).or_default().insert(hub.shown(&cluster));
            }
        }
        for one in &status.modified_status {
            let group = Group { bundle: deployment.name_any(), status: one.clone(), clusters: Vec::new() };
            let group = groups.entry(group.key()).or_insert(group);
            group.clusters.push(hub.shown(&cluster));
            for (shown, own) in group.status.fields.iter_mut().zip(&one.fields) {
                shown.time = shown.time.clone().max(own.time.clone());
            }
        }
    }
    for (warning, clusters) in &warnings {
        output::note(format_args!("warning: these {warning}: {}", output::some_of(clusters)));
    }
    let groups: Vec<Group> = groups.into_values().collect();
    output::result(&match arguments.output {
        ReportFormat::Json => output::json(&json(&groups)),
        ReportFormat::Text if arguments.compare_patches => compare_patches_yaml(&groups)?,
        ReportFormat::Text => groups.iter().map(text).collect::<Vec<_>>().join("\n"),
    })?;
    if groups.is_empty() {
        output::note("No drift.");
    }
    Ok(if groups.is_empty() { ExitCode::SUCCESS } else { CHANGES.into() })
}

fn json(groups: &[Group]) -> Value {
    let mut items = Vec::new();
    for Group { bundle, status, clusters } in groups {
        items.push(json!({"bundle": bundle, "clusters": clusters, "paths": status.paths, "drift": Drift::of(status)}));
    }
    json!({"groups": items, "comparePatches": compare_patches(groups)})
}

/// One document for each bundle, to paste into its fleet.yaml.
fn compare_patches_yaml(groups: &[Group]) -> anyhow::Result<String> {
    let mut documents = Vec::new();
    for (bundle, patches) in compare_patches(groups) {
        documents.push(format!("# {bundle}\n{}", yaml::write(&json!({"diff": {"comparePatches": patches}}))?));
    }
    Ok(documents.join("---\n"))
}

fn text(Group { bundle, status, clusters }: &Group) -> String {
    let Drift { object, change, manager, note, patch, fields, changes, .. } = Drift::of(status);
    let by = if manager.is_empty() { manager } else { format!(" by {manager}") };
    let colour = if change == "modified" { BUSY } else { BAD };
    let mut lines = vec![
        style::paint(STRONG, &format!("{bundle} on {}", output::some_of(clusters))),
        format!("  {} {}", plain(&object), style::paint(colour, &plain(&format!("{change}{by}")))),
    ];
    let in_git =
        |value: &Value| if value.is_null() { "git has nothing there".into() } else { format!("git has {value}") };
    let mut details: Vec<String> = changes.iter().map(field_text).collect();
    if details.is_empty() {
        details.extend(fields.iter().map(|field| format!("{}: {}", field.path, in_git(&field.value))));
    } else if status.paths.is_empty() {
        details.push("more fields may differ".into());
    }
    let rest =
        [if details.is_empty() { patch } else { String::new() }, note].into_iter().filter(|line| !line.is_empty());
    lines.extend(details.into_iter().chain(rest).map(|line| format!("    {}", plain(&line))));
    lines.join("\n") + "\n"
}

/// The comparePatches that would accept the drift, by bundle. None accepts an extra object. Drift with no known fields,
/// such as a missing object, can only be ignored as a whole; the empty pointer stands for that.
fn compare_patches(groups: &[Group]) -> BTreeMap<&str, Vec<ComparePatch>> {
    let mut pointers = BTreeMap::<(&str, &ResourceKey), BTreeSet<String>>::new();
    for Group { bundle, status, .. } in groups.iter().filter(|group| !group.status.delete) {
        let mut paths = status.paths.clone();
        if paths.is_empty() {
            paths.extend(Drift::of(status).fields.into_iter().map(|field| field.path));
        }
        if paths.is_empty() {
            paths.push(String::new());
        }
        pointers.entry((bundle, &status.key)).or_default().extend(paths);
    }
    let mut all = BTreeMap::<_, Vec<_>>::new();
    for ((bundle, key), pointers) in pointers {
        let ResourceKey { api_version, kind, namespace, name } = key.clone();
        let mut patch = ComparePatch { api_version, kind, namespace, name, ..ComparePatch::default() };
        if pointers.contains("") {
            patch.operations.push(Operation { op: "ignore".into(), ..Operation::default() });
        } else {
            patch.json_pointers.extend(pointers);
        }
        all.entry(bundle).or_default().push(patch);
    }
    all
}
