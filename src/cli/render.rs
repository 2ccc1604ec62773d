//! `tidegate render`

use std::collections::BTreeSet;

use anyhow::ensure;
use serde_json::Value;
use tidegate::api::{Bundle, GitRepoSpec, Matcher};
use tidegate::diagnostic::Diagnostic;
use tidegate::render::placement::{self, Scopes};
use tidegate::source::{self, Request, folder_of};
use tidegate::targeting::{ClusterFacts, Group};
use tidegate::variant::Checked;

use super::output::{self, Format};
use super::workdir::Workdir;

#[derive(clap::Args)]
pub struct Arguments {
    /// The folder to search for bundles
    #[arg(default_value = ".")]
    path: String,
    /// The cluster's name
    #[arg(long, value_name = "NAME", default_value = "example")]
    cluster: String,
    /// A label of the cluster; can be repeated
    #[arg(short, long = "label", value_name = "KEY=VALUE", value_parser = super::label)]
    labels: Vec<(String, String)>,
    /// A ClusterGroup that the cluster is in; can be repeated
    #[arg(short, long = "group", value_name = "NAME")]
    groups: Vec<String>,
    /// A label of those groups; can be repeated
    #[arg(long = "group-label", value_name = "KEY=VALUE", value_parser = super::label, requires = "groups")]
    group_labels: Vec<(String, String)>,
    /// The format: YAML documents, or one v1 List in JSON
    #[arg(short, long, default_value = "yaml")]
    output: Format,
}

pub fn run(arguments: &Arguments) -> anyhow::Result<()> {
    let Workdir { tree, base, paths } = Workdir::new(std::slice::from_ref(&arguments.path))?;
    let everyone = Matcher { cluster_selector: Some(Default::default()), ..Matcher::default() };
    let spec = GitRepoSpec { paths, targets: vec![everyone], ..GitRepoSpec::default() };
    let scan = source::scan(&tree, &Request { name: "repo".into(), base, spec, ..Request::default() });
    let group = |name: &String| Group { name: name.clone(), labels: arguments.group_labels.iter().cloned().collect() };
    let cluster = ClusterFacts {
        name: arguments.cluster.clone(),
        labels: arguments.labels.iter().cloned().collect(),
        groups: arguments.groups.iter().map(group).collect(),
        ..ClusterFacts::default()
    };

    let (mut objects, mut warnings) = (Vec::new(), scan.warnings.clone());
    let mut errors: Vec<Diagnostic> = scan.errors().cloned().collect();
    for bundle in &scan.bundles {
        let mut noticed = Vec::new();
        match objects_of(bundle, &cluster, &mut noticed) {
            Ok(more) => objects.extend(more),
            Err(error) => errors.push(error.under(folder_of(bundle))),
        }
        warnings.extend(noticed.into_iter().map(|warning| warning.under(folder_of(bundle))));
    }
    warnings.iter().for_each(|warning| output::note(format_args!("warning: {warning}")));
    errors.iter().for_each(|error| output::note(format_args!("error: {error}")));
    // Half a result could be piped into something that prunes.
    ensure!(errors.is_empty(), "nothing is printed, as not every bundle could be rendered");
    Ok(output::result(&output::objects(&objects, arguments.output)?)?)
}

fn objects_of(
    bundle: &Bundle,
    cluster: &ClusterFacts,
    warnings: &mut Vec<Diagnostic>,
) -> Result<Vec<Value>, Diagnostic> {
    let checked = Checked::new(&bundle.spec)?;
    let Some(choice) = checked.targeting.choose(cluster)? else {
        output::note(format_args!("note: the bundle in {} is not for this cluster", folder_of(bundle)));
        return Ok(Vec::new());
    };
    let mut rendered = checked.variant(&choice)?.rendered;
    warnings.extend(checked.warnings.into_iter().chain(rendered.warnings));
    let scopes = Scopes::defined_by(&rendered.objects);
    let guessed = rendered.keys.iter().filter(|key| scopes.is_namespaced(key).is_none());
    for kind in guessed.map(|key| &key.kind).collect::<BTreeSet<_>>() {
        warnings.push(Diagnostic::new(format!("{kind} is shown as namespaced; only a cluster can tell whether it is")));
    }
    rendered.objects.iter_mut().zip(&rendered.keys).for_each(|(object, key)| placement::fill(object, key));
    Ok(rendered.objects)
}
