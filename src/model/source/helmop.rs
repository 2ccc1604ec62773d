//! Makes the Bundle of a HelmOp from its spec and its charts.

use std::collections::BTreeMap;

use kube::ResourceExt;
use serde::{Deserialize, Serialize};
use serde_json::json;
use tidegate_api::{Bundle, BundleSpec, HelmOp, HelmOptions, Target, labels};

use super::kind::Source;
use super::scan::Scan;
use crate::base::names::sha256_hex;
use crate::base::resources::{self, Files};
use crate::base::{support, syntax};
use crate::manifest::chart;
use crate::stored::versioned::{self, Format};
use crate::targeting::default_group;
use crate::{Diagnostic, Key};

/// What a chart's version range was resolved to.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Resolved {
    /// A hash of `helm.repo` and `helm.chart`, which may hold a login.
    pub source: String,
    /// `helm.version` as it is written.
    pub wanted: String,
    pub version: String,
    pub digest: String,
}

impl Resolved {
    pub fn source_of(helm: &HelmOptions) -> String {
        sha256_hex(json!([helm.repo, helm.chart]).to_string())[..16].into()
    }
}

#[derive(Serialize, Deserialize)]
struct Stored {
    charts: Vec<Resolved>,
}

impl Format for Stored {
    const NEWEST: u32 = 1;

    fn lowest_version(&self) -> u32 {
        1
    }
}

/// The charts of a Bundle that [`scan`] has made.
pub fn resolved_in(bundle: &Bundle) -> Result<Vec<Resolved>, Diagnostic> {
    let text = bundle.annotations().get(labels::RESOLVED_CHARTS).map_or("", String::as_str);
    let stored = versioned::read::<Stored>(text.as_bytes());
    Ok(stored.map_err(|error| format!("the annotation {} {error}", labels::RESOLVED_CHARTS))?.charts)
}

fn names_chart(helm: &HelmOptions) -> bool {
    !(helm.repo.is_empty() && helm.chart.is_empty() && helm.version.is_empty())
}

/// The three options that name a chart, merged one by one, as a Bundle's target gets them.
fn merged(own: &HelmOptions, top: &HelmOptions) -> HelmOptions {
    let pick = |own: &str, top: &str| if own.trim().is_empty() { top } else { own }.trim().to_owned();
    HelmOptions {
        repo: pick(&own.repo, &top.repo),
        chart: pick(&own.chart, &top.chart),
        version: pick(&own.version, &top.version),
        ..HelmOptions::default()
    }
}

/// The chart that a target means. One that it names by a URL takes no part of its address from `top`.
fn inherited(own: &HelmOptions, top: &HelmOptions) -> HelmOptions {
    let is_url = |text: &str| text.contains("://");
    let mut top = top.clone();
    if own.repo.trim().starts_with("oci://") || (!own.repo.is_empty() && is_url(&top.chart)) {
        top.chart.clear();
    }
    if is_url(&own.chart) {
        top.repo.clear();
        if !own.chart.trim().starts_with("oci://") {
            top.version.clear();
        }
    }
    merged(own, &top)
}

/// Each chart that the spec names, with the field that names it. That of `spec.helm` is first.
pub fn charts(spec: &BundleSpec) -> Vec<(String, HelmOptions)> {
    let top = &spec.options.helm;
    let mut all = vec![("spec.helm".to_owned(), merged(top, top))];
    for (index, target) in spec.targets.iter().enumerate() {
        let helm = inherited(&target.options.helm, top);
        if all.iter().all(|(_, known)| *known != helm) {
            all.push((format!("spec.targets[{index}].helm"), helm));
        }
    }
    all
}

/// One of [`charts`], as it was fetched.
pub struct Chart {
    pub named: HelmOptions,
    pub resolved: Resolved,
    pub files: Files,
}

/// The options with which a Bundle names one version of a chart. An archive's URL has none.
pub fn pinned(named: &HelmOptions, version: &str) -> HelmOptions {
    let has_version = !named.repo.is_empty() || named.chart.starts_with("oci://");
    HelmOptions { version: if has_version { version.into() } else { String::new() }, ..named.clone() }
}

/// The files of one version of a chart, out of a Bundle that [`scan`] has made. There are none if it lacks that.
pub fn files_in(spec: &BundleSpec, named: &HelmOptions, version: &str) -> Files {
    let files = resources::decode(&spec.resources).unwrap_or_default();
    chart::stored_files(&files, &merged(&pinned(named, version), &spec.options.helm))
}

/// A hash that stands for all that a HelmOp deploys, as a commit does for a GitRepo. So stages and rollbacks can tell
/// two sets of values apart, although they have one version.
pub fn commit(helmop: &HelmOp, charts: &[&Resolved]) -> String {
    let spec = BundleSpec { paused: false, ..helmop.spec.bundle.clone() };
    let charts: Vec<_> = charts.iter().map(|chart| [&chart.version, &chart.digest]).collect();
    syntax::commit_of_digest(&sha256_hex(json!([spec, helmop.spec.labels, charts]).to_string()))
}

/// `charts` has one entry for each of [`charts`], in that order.
pub fn scan(helmop: &HelmOp, charts: &[Chart]) -> Scan {
    let resolved: Vec<&Resolved> = charts.iter().map(|chart| &chart.resolved).collect();
    let mut warnings = support::helmop(&helmop.spec.bundle);
    let mut bundle = Bundle::new(&helmop.name_any(), bundle_spec(helmop.spec.bundle.clone(), charts));
    bundle.metadata.namespace = helmop.namespace();

    let is_reserved = |key: &String| Source::is_reserved(key) || key == labels::SHARD;
    let (reserved, mut own): (BTreeMap<_, _>, _) =
        helmop.spec.labels.clone().into_iter().partition(|it| is_reserved(&it.0));
    warnings.extend(reserved.keys().map(|key| format!("spec.labels: {key} is set by Tidegate, and is ignored").into()));
    own.extend(helmop.labels().get(labels::SHARD).map(|shard| (labels::SHARD.into(), shard.clone())));
    let source = Source::HelmOp(Key::of(helmop));
    let (label, name) = source.label();
    own.extend([(label.into(), name.into()), (labels::COMMIT.into(), commit(helmop, &resolved))]);
    bundle.metadata.labels = Some(own);

    let stored = versioned::write(&Stored { charts: resolved.iter().copied().cloned().collect() });
    bundle.annotations_mut().insert(labels::RESOLVED_CHARTS.into(), String::from_utf8_lossy(&stored).into());
    bundle.annotations_mut().insert(labels::FOLDER.into(), ".".into());
    let Resolved { version, digest, .. } = resolved.first().copied().cloned().unwrap_or_default();
    Scan { bundles: vec![bundle], warnings, version, digest, ..Scan::default() }
}

fn bundle_spec(written: BundleSpec, charts: &[Chart]) -> BundleSpec {
    let mut spec = BundleSpec { contents_id: String::new(), values_hash: String::new(), ..written };
    let top = spec.options.helm.clone();
    for helm in spec.all_options().map(|options| &mut options.helm) {
        helm.values_files.clear();
        let named = inherited(helm, &top);
        if let Some(chart) = charts.iter().find(|chart| chart.named == named).filter(|_| names_chart(helm)) {
            let HelmOptions { repo, chart, version, .. } = pinned(&named, &chart.resolved.version);
            helm.repo = repo;
            helm.chart = chart;
            helm.version = version;
        }
    }
    let mut files = Files::new();
    for Chart { named, resolved, files: own } in charts {
        let folder = chart::stored_folder(&merged(&pinned(named, &resolved.version), &spec.options.helm));
        files.extend(own.iter().map(|(name, bytes)| (format!("{folder}/{}", chart::stored_name(name)), bytes.clone())));
    }
    spec.resources = resources::encode(&files, false);

    // A HelmOp's target both picks clusters and changes their options. A Bundle has an entry for each of the two.
    for (index, target) in spec.targets.iter_mut().enumerate() {
        target.customization = true;
        if target.matcher.name.is_empty() {
            target.matcher.name = format!("target{index:03}");
        }
    }
    let mut matchers: Vec<_> = spec.targets.iter().map(|target| target.matcher.clone()).collect();
    if matchers.is_empty() {
        matchers.push(default_group());
    }
    spec.targets.extend(matchers.into_iter().map(|matcher| Target { matcher, ..Target::default() }));
    spec
}

#[cfg(test)]
mod tests {
    use tidegate_testing::parse;

    use super::*;
    use crate::targeting::{ClusterFacts, Targeting, merge};

    fn helmop(spec: &str) -> HelmOp {
        let mut helmop = HelmOp::new("web", parse(&format!("{{helm: {{repo: r, chart: c, version: 1.x}}, {spec}}}")));
        helmop.metadata.namespace = Some("fleet".into());
        helmop
    }

    /// Each range is resolved to its lowest version.
    fn bundle(helmop: &HelmOp) -> Bundle {
        let fetched = |(_, named): (String, HelmOptions)| {
            let version = named.version.replace('x', "0.0");
            let files = [(chart::CHART_FILE.into(), format!("{} {} {version}", named.repo, named.chart).into())].into();
            Chart { resolved: Resolved { version, ..Resolved::default() }, named, files }
        };
        scan(helmop, &Vec::from_iter(charts(&helmop.spec.bundle).into_iter().map(fetched))).bundles.remove(0)
    }

    #[test]
    fn each_cluster_gets_the_resolved_chart_of_its_first_target() {
        let targets = "[{clusterName: a, helm: {version: 2.x}}, {clusterName: b, helm: {chart: d}},
            {clusterName: c, helm: {values: {a: 1}}}, {clusterName: d, doNotDeploy: true},
            {clusterName: f, helm: {repo: 'oci://r/f'}}, {clusterName: g, helm: {chart: 'https://r/g.tgz'}},
            {clusterSelector: {}}]";
        let restrictions = ["a", "b", "c", "d", "f", "g"].map(|name| format!("{{clusterName: {name}}}")).join(", ");
        let spec = bundle(&helmop(&format!("targets: {targets}, targetRestrictions: [{restrictions}]"))).spec;
        let files = resources::decode(&spec.resources).unwrap();
        let by_name = [("a", "r c 2.0.0"), ("b", "r d 1.0.0"), ("c", "r c 1.0.0"), ("d", ""), ("e", "")];
        for (cluster, want) in by_name.into_iter().chain([("f", "oci://r/f  1.0.0"), ("g", " https://r/g.tgz ")]) {
            let facts = ClusterFacts::new(cluster, &BTreeMap::new(), []);
            let found = Targeting::new(&spec).unwrap().choose(&facts).unwrap().map(|choice| {
                let options = merge::options(&spec.options, choice.0.iter().map(|at| &spec.targets[*at].options));
                chart::files_of(&files, &options.helm).unwrap().unwrap()[chart::CHART_FILE].clone()
            });
            assert_eq!(found.unwrap_or_default(), want.as_bytes(), "{cluster}");
        }
    }

    #[test]
    fn only_what_is_deployed_changes_the_commit() {
        let commit = |spec: &str| bundle(&helmop(spec)).labels()[labels::COMMIT].clone();
        assert_eq!(commit("paused: true, pollingInterval: 1m, helmSecretName: s, stages: [{name: a}]"), commit(""));
        for changed in ["namespace: a", "labels: {a: b}", "forceSyncGeneration: 1"] {
            assert_ne!(commit(changed), commit(""), "{changed}");
        }
    }

    #[test]
    fn the_labels_cannot_name_another_source_and_the_stored_record_stays_readable() {
        let bundle = bundle(&helmop("labels: {fleet.cattle.io/repo-name: shop, team: a}"));
        assert_eq!(Source::of_bundle(&bundle), Some(Source::HelmOp(Key::new("fleet", "web"))));
        assert_eq!(bundle.labels()["team"], "a");
        let stored = r#"{"version":1,"charts":[{"source":"","wanted":"","version":"1.0.0","digest":""}]}"#;
        assert_eq!(bundle.annotations()[labels::RESOLVED_CHARTS], stored);
        assert_eq!(resolved_in(&bundle).unwrap()[0].version, "1.0.0");
    }
}
