//! Finds the charts whose version is not pinned.
//!
//! Fleet stores a chart as it was when the commit was read. A new hub fetches what is newest today.

use serde_json::Value;
use tidegate_api::HelmOptions;
use tidegate_fetch::charts;
use tidegate_model::base::object::{items, text};
use tidegate_model::base::resources::Files;
use tidegate_model::base::{paths, secrets, syntax, version_range, yaml};
use tidegate_model::manifest::chart::{CHART_FILE, stored_folder};

use super::report::{Report, Section};

/// A message for each chart that could change its version.
pub fn unpinned(helm: &HelmOptions, files: &Files) -> Vec<String> {
    if charts::is_remote(helm) { Vec::from_iter(remote_chart(helm, files)) } else { dependencies(helm, files) }
}

/// Fleet resolves a range that it does not poll only once. So the manifest gets the version that is `running`.
pub fn pin_helmop(helmop: &mut Value, running: &str, report: &mut Report) {
    let has_range = |helm: &Value| !is_exact(text(helm, "/version"));
    let spec = &helmop["spec"];
    let is_polled = syntax::duration(text(spec, "/pollingInterval")).is_ok_and(|interval| !interval.is_zero());
    if is_polled || text(spec, "/helm/repo").is_empty() {
        return;
    }
    let names_chart = |helm: &&Value| ["/repo", "/chart", "/version"].iter().any(|field| !text(helm, field).is_empty());
    if items(spec, "/targets").iter().map(|target| &target["helm"]).filter(names_chart).any(has_range) {
        report.add(
            Section::Unpinned,
            helmop,
            "a target's chart may jump to its newest version unless its helm.version pins it",
        );
    }
    if !has_range(&spec["helm"]) {
        return;
    }
    if is_exact(running) {
        let range = text(spec, "/helm/version");
        report.add(Section::Differs, helmop, format!("the range {range:?} could jump, so `version: {running}` is set"));
        helmop["spec"]["helm"]["version"] = running.into();
    } else {
        report.add(Section::Unpinned, helmop, "its chart will jump to its newest version unless helm.version pins it");
    }
}

/// The remote dependencies of a chart in the repository that have a range, unless a Chart.lock pins them.
fn dependencies(helm: &HelmOptions, files: &Files) -> Vec<String> {
    let folder = paths::clean(&helm.chart).unwrap_or_default();
    if files.contains_key(&paths::join(&folder, "Chart.lock")) {
        return Vec::new();
    }
    let chart = read(files, &paths::join(&folder, CHART_FILE)).unwrap_or_default();
    let is_remote = |repository: &str| repository.contains("://") && !repository.starts_with("file:");
    items(&chart, "/dependencies")
        .iter()
        .filter(|one| is_remote(text(one, "/repository")) && !is_exact(text(one, "/version")))
        .map(|one| format!("the dependency {} has a range and no Chart.lock; commit one", text(one, "/name")))
        .collect()
}

fn remote_chart(helm: &HelmOptions, files: &Files) -> Option<String> {
    let address = format!("{}{}", helm.repo, helm.chart);
    let (is_pinned, field) = if let Some(reference) = address.strip_prefix("oci://") {
        let has_tag = reference.rsplit('/').next().is_some_and(|name| name.contains(':'));
        (has_tag || is_exact(&helm.version), "helm.version")
    } else if helm.repo.is_empty() {
        // A git address, or the URL of an archive.
        (["ref=", ".tgz", ".tar"].iter().any(|sign| address.contains(sign)), "a ?ref=")
    } else {
        (is_exact(&helm.version), "helm.version")
    };
    if is_pinned {
        return None;
    }
    let stored = files.keys().filter(|name| name.starts_with(&stored_folder(helm)) && name.ends_with(CHART_FILE));
    let stored = stored.min_by_key(|name| name.len()).and_then(|name| read(files, name));
    let current = stored.map_or(String::new(), |chart| format!("; Fleet has {}", text(&chart, "/version")));
    let chart = secrets::mask_url(if helm.chart.is_empty() { &helm.repo } else { &helm.chart });
    Some(format!("the chart {chart} will jump to its newest version unless {field} pins it{current}"))
}

fn is_exact(version: &str) -> bool {
    version.split('.').count() >= 3 && version_range::version(version.trim_start_matches('=')).is_some()
}

fn read(files: &Files, name: &str) -> Option<Value> {
    Some(yaml::read(files.get(name)?).ok()?.pop()?.value)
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
