//! What Fleet's Bundles tell of the repositories, and its deployments of the members.

use kube::CustomResourceExt;
use serde_json::Value;
use tidegate_api::{Bundle, BundleSpec, HelmOptions, Options, labels};
use tidegate_fetch::charts;
use tidegate_model::base::object::{items, text};
use tidegate_model::base::resources::Files;
use tidegate_model::base::{resources, secrets, support, version_range, yaml};
use tidegate_model::manifest::chart::{CHART_FILE, stored_folder};
use tidegate_model::targeting::merge;

use super::report::Report;
use super::report::Section::{Differs, Unpinned, Unsupported};
use super::source::Source;
use super::{manifests, settings};

pub const DELETES_NAMESPACE: &str = "deleteNamespace acts on the member, and only on a namespace that Tidegate creates";

/// Gives the Bundles that were written by hand.
pub async fn review(
    source: &Source,
    files: &[(String, Vec<Value>)],
    report: &mut Report,
) -> anyhow::Result<Vec<Value>> {
    let (crd, mut by_hand) = (Bundle::crd(), Vec::new());
    let has_gitrepo = |bundle: &Value| {
        let name = &bundle["metadata"]["labels"][labels::REPO_NAME];
        let mut repos = files.iter().flat_map(|(_, objects)| objects).filter(|object| object["kind"] == "GitRepo");
        repos.any(|repo| {
            repo["metadata"]["name"] == *name && repo["metadata"]["namespace"] == bundle["metadata"]["namespace"]
        })
    };
    let take = |live: Value| {
        if text(&live, "/metadata/name").starts_with("fleet-agent") || !live["spec"]["helmOpOptions"].is_null() {
            return;
        }
        let Some(manifest) = manifests::of(&crd, live, report) else { return };
        let Some(Bundle { spec, .. }) = settings::parse(&manifest, report) else { return };
        check(&manifest, &spec, report);
        let is_whole = spec.contents_id.is_empty() && spec.values_hash.is_empty();
        match (has_gitrepo(&manifest), manifest["metadata"]["labels"][labels::REPO_NAME].is_null() && is_whole) {
            (true, _) => {}
            (false, true) => by_hand.push(manifest),
            (false, false) => report.add(
                Unsupported,
                &manifest,
                "no GitRepo makes it, and it is left out; make it with `tidegate apply`",
            ),
        }
    };
    source.each("bundles", take).await?;
    let note_account = |deployment: Value| {
        let label = |key: &str| deployment["metadata"]["labels"][key].as_str().unwrap_or_default();
        let cluster = format!("{}/{}", label(labels::CLUSTER_NAMESPACE), label(labels::CLUSTER));
        let account = text(&deployment, "/spec/stagedOptions/serviceAccount");
        if !text(&deployment, "/metadata/name").starts_with("fleet-agent") {
            report.accounts.entry(account.into()).or_default().insert(cluster);
        }
    };
    source.each("bundledeployments", note_account).await.map(|()| by_hand)
}

fn check(bundle: &Value, spec: &BundleSpec, report: &mut Report) {
    let files = resources::decode(&spec.resources).unwrap_or_default();
    let mut all: Vec<Options> = Vec::new();
    for target in spec.targets.iter().filter(|target| !target.do_not_deploy) {
        let options = merge::options(&spec.options, [&target.options]);
        all.extend((!all.contains(&options)).then_some(options));
    }
    if !manifests::is_unset(&bundle["spec"]["rolloutStrategy"]) {
        report.add(
            Differs,
            bundle,
            "the adoption follows its rolloutStrategy, as first installs do; move clusters in that order",
        );
    }
    for options in &all {
        let is_chart =
            charts::is_remote(&options.helm) || !options.helm.chart.is_empty() || files.contains_key(CHART_FILE);
        support::options(options, is_chart).iter().for_each(|warning| report.add(Unsupported, bundle, warning));
        differences(options).for_each(|message| report.add(Differs, bundle, message));
        unpinned(&options.helm, &files).into_iter().for_each(|message| report.add(Unpinned, bundle, message));
        for copy in &options.downstream_resources {
            report.copy(text(bundle, "/metadata/namespace"), &copy.kind.to_lowercase(), &copy.name);
        }
        if files.is_empty() {
            report.add(Differs, bundle, "its files are not on the hub; run `tidegate check` in its repository");
        } else if !charts::is_remote(&options.helm) {
            match tidegate_render::render(&files, options, tidegate_render::Settings::default()) {
                Ok(rendered) => rendered.warnings.iter().for_each(|warning| report.add(Differs, bundle, warning)),
                Err(error) => report.add(Unsupported, bundle, format!("it will not render: {error}")),
            }
        }
    }
}

fn differences(options: &Options) -> impl Iterator<Item = &'static str> {
    let patches = &options.diff.compare_patches;
    let is_pattern = |name: &str| name.contains(|c: char| "^$*+?([|".contains(c));
    [
        (options.delete_namespace == Some(true), DELETES_NAMESPACE),
        (options.helm.force == Some(true), "helm.force deletes and creates an object whose immutable field changes"),
        (
            options.correct_drift.as_ref().is_some_and(|correction| correction.force),
            "correctDrift.force deletes and creates an object whose immutable field has drifted",
        ),
        (
            patches.iter().flat_map(|patch| &patch.operations).any(|operation| operation.op == "ignore"),
            "a comparePatch with `op: ignore` exempts all drift of the object, not only its absence",
        ),
        (patches.iter().any(|patch| is_pattern(&patch.name)), "a comparePatch's pattern must match the whole name"),
    ]
    .into_iter()
    .filter_map(|(holds, message)| holds.then_some(message))
}

/// Fleet stores a chart as it was when the commit was read. A new hub fetches what is newest today.
fn unpinned(helm: &HelmOptions, files: &Files) -> Vec<String> {
    let is_exact = |version: &str| {
        version.split('.').count() >= 3 && version_range::version(version.trim_start_matches('=')).is_some()
    };
    let read = |name: &str| Some(yaml::read(files.get(name)?).ok()?.pop()?.value);
    if !charts::is_remote(helm) {
        let folder = tidegate_model::base::paths::clean(&helm.chart)
            .filter(|folder| !folder.is_empty())
            .map(|folder| folder + "/");
        let file = |name: &str| format!("{}{name}", folder.as_deref().unwrap_or_default());
        let chart = read(&file(CHART_FILE)).filter(|_| !files.contains_key(&file("Chart.lock"))).unwrap_or_default();
        let loose = items(&chart, "/dependencies").iter();
        let loose = loose
            .filter(|one| text(one, "/repository").contains("://") && !text(one, "/repository").starts_with("file:"));
        let loose = loose.filter(|one| !is_exact(text(one, "/version")));
        return loose
            .map(|one| format!("the dependency {} has a range and no Chart.lock; commit one", text(one, "/name")))
            .collect();
    }
    let address = if helm.repo.is_empty() || helm.repo.starts_with("oci://") {
        [&*helm.repo, &helm.chart].concat()
    } else {
        String::new()
    };
    let (is_pinned, field) = match address.split_once("://") {
        _ if address.is_empty() => (is_exact(&helm.version), "helm.version"),
        Some(("oci", rest)) => {
            (is_exact(&helm.version) || rest.rsplit('/').next().is_some_and(|name| name.contains(':')), "helm.version")
        }
        _ => (["ref=", ".tgz", ".tar"].iter().any(|sign| address.contains(sign)), "a ?ref="),
    };
    let stored = files.keys().filter(|name| name.starts_with(&stored_folder(helm)) && name.ends_with(CHART_FILE));
    let stored = stored.min_by_key(|name| name.len()).and_then(|name| read(name));
    let has = stored.map_or(String::new(), |chart| format!("; Fleet has {}", text(&chart, "/version")));
    let chart = secrets::mask_url(if helm.chart.is_empty() { &helm.repo } else { &helm.chart });
    Vec::from_iter(
        (!is_pinned).then(|| format!("the chart {chart} will jump to its newest version unless {field} pins it{has}")),
    )
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_chart_that_could_jump_is_found() {
        for (helm, jumps) in [
            (r#"{"repo": "https://a.example", "chart": "web"}"#, true),
            (r#"{"repo": "https://a.example", "chart": "web", "version": "1.2"}"#, true),
            (r#"{"repo": "https://a.example", "chart": "web", "version": "1.2.x"}"#, true),
            (r#"{"repo": "https://a.example", "chart": "web", "version": "v1.2.3-rc.1"}"#, false),
            (r#"{"chart": "oci://a.example:5000/web"}"#, true),
            (r#"{"chart": "oci://a.example/web:1.2.3"}"#, false),
            (r#"{"repo": "oci://a.example/web", "version": "1.2.3"}"#, false),
            (r#"{"chart": "git::https://a.example/web.git"}"#, true),
            (r#"{"chart": "git::https://a.example/web.git?ref=v1"}"#, false),
            (r#"{"chart": "https://a.example/web-1.2.3.tgz"}"#, false),
            (r#"{"chart": "./loose"}"#, true),
            (r#"{"chart": "locked"}"#, false),
        ] {
            let chart = b"dependencies: [{name: a, version: ^1.0.0, repository: 'https://a.example'}]";
            let files =
                ["loose/Chart.yaml", "locked/Chart.yaml", "locked/Chart.lock"].map(|name| (name.into(), chart.into()));
            assert_eq!(
                unpinned(&serde_json::from_str(helm).unwrap(), &files.into()).len(),
                usize::from(jumps),
                "{helm}"
            );
        }
    }
}
