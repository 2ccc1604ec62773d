//! `tidegate check`: reads and renders a repository with no cluster, and lists its errors and warnings.

use std::collections::BTreeSet;

use anyhow::ensure;
use kube::ResourceExt;
use serde_json::json;
use tidegate_api::Bundle;
use tidegate_model::Diagnostic;
use tidegate_model::base::resources;
use tidegate_model::source::{Scan, dependencies};
use tidegate_model::stored::Parts;
use tidegate_model::targeting::Choice;
use tidegate_model::variant::Checked;
use tidegate_render::preview;

use crate::cli::offline::Repository;
use crate::cli::output::{self, ReportFormat};

#[derive(clap::Args)]
pub struct Arguments {
    /// Fail on warnings too
    #[arg(long)]
    strict: bool,
    /// The format
    #[arg(short, long, default_value = "text")]
    output: ReportFormat,
    #[command(flatten)]
    repository: Repository,
}

const ERROR: &str = "error";
const WARNING: &str = "warning";
/// It never fails the command.
const NOTE: &str = "note";

/// Each message with its severity, sorted by file and line.
type Findings = BTreeSet<(Diagnostic, &'static str)>;

pub fn run(arguments: &Arguments) -> anyhow::Result<()> {
    let scan = arguments.repository.scan()?;
    let warnings = scan.warnings.iter().map(|warning| (warning.clone(), WARNING));
    let mut findings: Findings = scan.errors().map(|error| (error.clone(), ERROR)).chain(warnings).collect();
    findings.extend(scan.differences.iter().map(|note| (note.clone(), NOTE)));
    for bundle in &scan.bundles {
        let misspelt = dependencies::misspelt(bundle, &scan.bundles, &arguments.repository.name);
        findings.extend(misspelt.into_iter().map(|warning| (scan.locate(bundle, warning, None), WARNING)));
        if let Err(error) = check(&arguments.repository, &scan, bundle, &mut findings) {
            findings.insert((scan.locate(bundle, error, None), ERROR));
        }
    }
    output::result(&match arguments.output {
        ReportFormat::Text => findings
            .iter()
            .map(|(finding, severity)| tidegate_view::text::plain(&format!("{severity}: {finding}")) + "\n")
            .collect(),
        ReportFormat::Json => {
            let items = findings.iter().map(|(Diagnostic { file, line, message, .. }, severity)| {
                json!({"severity": severity, "file": file, "line": line, "message": message})
            });
            output::json(&json!({"bundles": scan.bundles.len(), "findings": items.collect::<Vec<_>>()}))
        }
    })?;
    let [errors, warnings] = [ERROR, WARNING].map(|wanted| findings.iter().filter(|(_, it)| *it == wanted).count());
    let summary =
        format!("bundles: {}, errors: {errors}, warnings: {warnings}", scan.bundles.len() + scan.failures.len());
    ensure!(errors == 0 && (warnings == 0 || !arguments.strict), summary);
    output::note(summary);
    Ok(())
}

/// Renders the bundle as it is, and with each customization.
fn check(repository: &Repository, scan: &Scan, bundle: &Bundle, findings: &mut Findings) -> Result<(), Diagnostic> {
    let checked = Checked::new(&bundle.spec)?;
    Parts::of(bundle.clone())?;
    let files = resources::decode(&bundle.spec.resources)?;
    let attempt = |entry: Option<usize>| {
        let mut variant =
            tidegate_render::variant(&checked, &files, &Choice(entry.into_iter().collect()), repository.settings)?;
        variant.templates.check_window(k8s_openapi::jiff::Timestamp::now())?;
        variant.templates.check_limits()?;
        let mut warnings = std::mem::take(&mut variant.rendered.warnings);
        // With no cluster, templates and values that come from one can only be checked for their syntax.
        if !variant.templates.varies && variant.options.helm.values_from.is_empty() {
            let kube_version = repository.kube_version.as_deref();
            let preview = preview::of(&bundle.name_any(), &variant, &Default::default(), kube_version)?;
            // Those of a chart say why it could not be rendered.
            if preview.has_unknown_objects && variant.rendered.chart.is_some() {
                warnings.extend(preview.caveats);
            }
        }
        Ok::<_, Diagnostic>(warnings)
    };
    let customizations =
        bundle.spec.targets.iter().enumerate().filter(|(_, target)| target.customization && !target.do_not_deploy);
    let results: Vec<_> =
        customizations.map(|(entry, _)| Some(entry)).chain([None]).map(|entry| (entry, attempt(entry))).collect();
    let all_customizations_render =
        results.len() > 1 && results.iter().all(|(entry, result)| entry.is_none() || result.is_ok());
    for (entry, result) in results {
        match result.map_err(|error| scan.locate(bundle, error, entry)) {
            Ok(warnings) => {
                findings.extend(warnings.into_iter().map(|warning| (scan.locate(bundle, warning, entry), WARNING)))
            }
            // The GitRepo may well target only clusters that a customization matches.
            Err(error) if all_customizations_render => {
                let message = format!("for a cluster that no customization matches: {}", error.message);
                findings.insert((Diagnostic { message, ..error }, WARNING));
            }
            Err(error) => {
                findings.insert((error, ERROR));
            }
        }
    }
    Ok(())
}
