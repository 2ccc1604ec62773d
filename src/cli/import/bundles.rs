//! Finds what will behave differently for Fleet's Bundles, and which service accounts their deployments use.

use kube::CustomResourceExt;
use serde_json::Value;
use tidegate_api::{Bundle, BundleSpec, Options, labels};
use tidegate_fetch::charts;
use tidegate_model::Key;
use tidegate_model::base::object::text;
use tidegate_model::base::paths::with_lower_extension;
use tidegate_model::base::{resources, support};
use tidegate_model::manifest::chart::CHART_FILE;
use tidegate_model::source::Source;
use tidegate_model::targeting::merge;

use super::fleet_hub::FleetHub;
use super::manifests::ManifestFile;
use super::options::differences;
use super::pinning::unpinned;
use super::report::Report;
use super::report::Section::{Differs, Unpinned, Unsupported};
use super::{manifests, settings};

/// Returns the Bundles that were written by hand. The others are made again by their GitRepos, which are in `files`.
pub async fn review(fleet: &FleetHub, files: &[ManifestFile], report: &mut Report) -> anyhow::Result<Vec<Value>> {
    let crd = Bundle::crd();
    let gitrepos: Vec<Key> = files
        .iter()
        .flat_map(|file| &file.objects)
        .filter(|object| object["kind"] == "GitRepo")
        .map(|repo| Key::new(text(repo, "/metadata/namespace"), text(repo, "/metadata/name")))
        .collect();
    let mut by_hand = Vec::new();
    let review_bundle = |live: Value| {
        if text(&live, "/metadata/name").starts_with("fleet-agent") || !live["spec"]["helmOpOptions"].is_null() {
            return;
        }
        let Some(manifest) = manifests::of(&crd, live, report) else { return };
        let Some(bundle) = settings::parse::<Bundle>(&manifest, report) else { return };
        check(&manifest, &bundle.spec, report);
        let is_self_contained = bundle.spec.contents_id.is_empty() && bundle.spec.values_hash.is_empty();
        match Source::of_bundle(&bundle).and_then(|source| source.repo()) {
            Some(gitrepo) if gitrepos.contains(&gitrepo) => {}
            None if is_self_contained => by_hand.push(manifest),
            _ => report.add(
                Unsupported,
                &manifest,
                "no GitRepo makes it, and it is left out; make it with `tidegate apply`",
            ),
        }
    };
    fleet.each("bundles", review_bundle).await?;
    let note_account = |deployment: Value| {
        let label = |key: &str| deployment["metadata"]["labels"][key].as_str().unwrap_or_default();
        let cluster = format!("{}/{}", label(labels::CLUSTER_NAMESPACE), label(labels::CLUSTER));
        let account = text(&deployment, "/spec/stagedOptions/serviceAccount");
        if !text(&deployment, "/metadata/name").starts_with("fleet-agent") {
            report.accounts.entry(account.into()).or_default().insert(cluster);
        }
    };
    fleet.each("bundledeployments", note_account).await?;
    Ok(by_hand)
}

/// Reviews each distinct set of options that the Bundle's targets come to.
fn check(bundle: &Value, spec: &BundleSpec, report: &mut Report) {
    let files = resources::decode(&spec.resources).unwrap_or_default();
    let mut all: Vec<Options> = Vec::new();
    for target in spec.targets.iter().filter(|target| !target.do_not_deploy) {
        let options = merge::options(&spec.options, [&target.options]);
        if !all.contains(&options) {
            all.push(options);
        }
    }
    if !manifests::is_unset(&bundle["spec"]["rolloutStrategy"]) {
        report.add(
            Differs,
            bundle,
            "the adoption follows its rolloutStrategy, as first installs do; move clusters in that order",
        );
    }
    // Fleet's Bundle has only what Fleet read, so these are all that can be seen of the other files.
    for name in files.keys().filter(|name| !name.starts_with('.')) {
        if name.ends_with("kustomization.yml") || (*name != with_lower_extension(name) && !name.contains("templates/"))
        {
            report.add(Differs, bundle, format!("{name} is read here, and not in Fleet"));
        }
    }
    if !spec.options.helm.values_files.is_empty() {
        let message = "helm.valuesFiles is read for any chart, beside its values.yaml, and its files are never deployed; `tidegate check` names the files";
        report.add(Differs, bundle, message);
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
