//! `tidegate apply`: scans a folder on this machine, and publishes its Bundles to the hub or writes them as YAML.

use std::path::{Path, PathBuf};

use anyhow::{Context, ensure};
use kube::ResourceExt;
use serde_json::json;
use tidegate_api::{Bundle, BundlePath, CorrectDrift, GitRepoSpec, Matcher, labels};
use tidegate_fetch::charts::Fetcher;
use tidegate_model::base::{paths, resources, syntax};
use tidegate_model::source::{Scan, Source, folder_of};
use tidegate_model::targeting::Choice;
use tidegate_model::variant::Checked;
use tidegate_model::{Diagnostic, Key};
use tidegate_render::scan::{self, Request, conform};
use tidegate_runtime::hub::publish;

use crate::cli::hub::Hub;
use crate::cli::offline::ChartAccess;
use crate::cli::output::{self, Format, ReportFormat};
use crate::cli::workdir::{Workdir, read_file};

#[derive(clap::Args)]
pub struct Arguments {
    /// The start of the Bundles' names, like a GitRepo's name
    #[arg(value_parser = syntax::short_name_flag)]
    name: String,
    /// The folders to search for bundles; globs are allowed [default: .]
    #[arg(value_name = "PATH")]
    paths: Vec<String>,
    /// `-` or a file: write the Bundles there as YAML, and leave the hub alone. `json`: apply, and report in JSON
    #[arg(short, long, value_name = "FILE|-|json")]
    output: Option<String>,
    /// A label for the Bundles; can be repeated
    #[arg(short, long = "label", value_name = "KEY=VALUE", value_parser = syntax::label_pair)]
    labels: Vec<(String, String)>,
    /// A YAML file with `targets`, as in a GitRepo [default: what the customizations match, or the group `default`]
    #[arg(long, value_name = "FILE")]
    targets_file: Option<PathBuf>,
    /// The namespace for all objects
    #[arg(long, value_name = "NAME", value_parser = syntax::dns_label_flag)]
    target_namespace: Option<String>,
    /// The service account on the member to deploy as
    #[arg(short = 'a', long, value_name = "NAME")]
    service_account: Option<String>,
    /// Stage the change, but let no cluster apply it
    #[arg(long)]
    paused: bool,
    /// Change this number to deploy again with nothing else changed
    #[arg(long, value_name = "N", default_value_t = 0)]
    sync_generation: i64,
    /// The commit to label the Bundles with [default: the checkout's HEAD]
    #[arg(long, env = "COMMIT")]
    commit: Option<String>,
    /// Leave the objects on the member when a bundle is removed from it
    #[arg(long)]
    keep_resources: bool,
    /// Set `deleteNamespace` on the Bundles
    #[arg(long)]
    delete_namespace: bool,
    /// Set `correctDrift.enabled` on the Bundles
    #[arg(long)]
    correct_drift: bool,
    /// Set `correctDrift.force` too
    #[arg(long, requires = "correct_drift")]
    correct_drift_force: bool,
    /// Set `correctDrift.keepFailHistory` too
    #[arg(long, requires = "correct_drift")]
    correct_drift_keep_fail_history: bool,
    /// Compress the files even where a Bundle is small
    #[arg(short, long)]
    compress: bool,
    /// Make exactly one Bundle of each PATH, which may be FOLDER:OPTIONS-FILE
    #[arg(long)]
    driven_scan: bool,
    /// What separates the folder from the options file
    #[arg(long, value_name = "TEXT", default_value = ":")]
    driven_scan_sep: String,
    /// Make exactly one Bundle of each PATH, reading this file in it in place of fleet.yaml
    #[arg(short, long, value_name = "FILE", conflicts_with = "driven_scan")]
    bundle_file: Option<String>,
    #[command(flatten)]
    charts: ChartAccess,
}

/// Fleet's file repeats the targets as restrictions, which are made from the targets here.
#[derive(Default, serde::Deserialize, schemars::JsonSchema)]
#[serde(default, rename_all = "camelCase")]
struct TargetsFile {
    targets: Vec<Matcher>,
    target_restrictions: Vec<Matcher>,
}

pub async fn run(arguments: Arguments, hub: &Hub) -> anyhow::Result<()> {
    let workdir = Workdir::new(&arguments.paths)?;
    let request = request(&arguments, hub, &workdir)?;
    let mut scan = scan::scan(&workdir.tree, &Fetcher::default().reader(arguments.charts.access()?), &request);
    for bundle in &mut scan.bundles {
        bundle.annotations_mut().insert(labels::APPLIED_IN.into(), workdir.identity());
    }
    scan.reject(check_renders);
    scan.warnings.iter().for_each(|warning| output::note(format_args!("warning: {warning}")));
    scan.errors().for_each(|error| output::note(format_args!("error: {error}")));
    match arguments.output.as_deref() {
        None => apply(&scan, &request, &workdir, hub, ReportFormat::Text).await,
        Some("json") => apply(&scan, &request, &workdir, hub, ReportFormat::Json).await,
        Some(file) => {
            ensure!(scan.errors().next().is_none(), "nothing is written, as not every folder could be read");
            let text =
                output::objects(&scan.bundles.iter().map(|bundle| json!(bundle)).collect::<Vec<_>>(), Format::Yaml)?;
            match file {
                "-" | "yaml" => Ok(output::result(&text)?),
                file => std::fs::write(file, text).with_context(|| format!("cannot write {file}")),
            }
        }
    }
}

fn request(arguments: &Arguments, hub: &Hub, workdir: &Workdir) -> anyhow::Result<Request> {
    let listed = |path: &String| {
        let whole = (path.as_str(), arguments.bundle_file.as_deref().unwrap_or_default());
        let (base, options) =
            path.split_once(&arguments.driven_scan_sep).filter(|_| arguments.driven_scan).unwrap_or(whole);
        BundlePath { base: base.into(), options: options.into() }
    };
    let paths = if workdir.paths.is_empty() { vec![".".to_owned()] } else { workdir.paths.clone() };
    let is_driven = arguments.driven_scan || arguments.bundle_file.is_some();
    let spec = GitRepoSpec {
        bundles: paths.iter().filter(|_| is_driven).map(listed).collect(),
        paths,
        targets: arguments.targets_file.as_deref().map(targets).transpose()?.unwrap_or_default(),
        target_namespace: arguments.target_namespace.clone().unwrap_or_default(),
        service_account: arguments.service_account.clone().unwrap_or_default(),
        paused: arguments.paused,
        force_sync_generation: arguments.sync_generation,
        keep_resources: arguments.keep_resources,
        delete_namespace: arguments.delete_namespace,
        correct_drift: Some(CorrectDrift {
            enabled: arguments.correct_drift,
            force: arguments.correct_drift_force,
            keep_fail_history: arguments.correct_drift_keep_fail_history,
        }),
        ..GitRepoSpec::default()
    };
    let commit =
        arguments.commit.clone().or_else(|| workdir.commit()).map(|commit| (labels::COMMIT.to_owned(), commit));
    Ok(Request {
        name: arguments.name.clone(),
        namespace: hub.namespace.clone(),
        labels: arguments.labels.iter().cloned().chain(commit).collect(),
        base: workdir.base.clone(),
        spec,
        compress: arguments.compress,
        ..Request::default()
    })
}

fn targets(path: &Path) -> anyhow::Result<Vec<Matcher>> {
    let name = path.to_string_lossy();
    let mut warnings = Vec::new();
    let bytes = read_file(path)?;
    let (file, _): (TargetsFile, _) = conform::read(&bytes, &conform::schema_of::<TargetsFile>(), &mut warnings)
        .map_err(|error| error.in_file(&name))?;
    warnings.into_iter().for_each(|warning| output::note(format_args!("warning: {}", warning.in_file(&name))));
    ensure!(
        !file.targets.is_empty(),
        "{name} has no `targets`; for every cluster, write `targets: [{{clusterSelector: {{}}}}]`"
    );
    let nameless = |matchers: &[Matcher]| {
        matchers.iter().map(|matcher| Matcher { name: String::new(), ..matcher.clone() }).collect::<Vec<_>>()
    };
    ensure!(
        file.target_restrictions.is_empty() || nameless(&file.target_restrictions) == nameless(&file.targets),
        "{name}: `targetRestrictions` differs from `targets`; take it out, and narrow `targets`"
    );
    Ok(file.targets)
}

/// Refuses a bundle that renders with none of its targets, while its author is still at the terminal.
fn check_renders(bundle: &Bundle) -> Result<(), Diagnostic> {
    let checked = Checked::new(&bundle.spec)?;
    let files = resources::decode(&bundle.spec.resources)?;
    // Only the hub's operator can say whether a remote base is allowed, and only the hub must have kustomize.
    if files.keys().any(|name| name.to_lowercase().contains("kustomization")) {
        return Ok(());
    }
    let renders = |entries: Vec<usize>| {
        tidegate_render::variant(&checked, &files, &Choice(entries), Default::default()).map(drop)
    };
    match renders(Vec::new()) {
        Err(_) if (0..bundle.spec.targets.len()).any(|entry| renders(vec![entry]).is_ok()) => Ok(()),
        result => result,
    }
}

async fn apply(
    scan: &Scan,
    request: &Request,
    workdir: &Workdir,
    hub: &Hub,
    format: ReportFormat,
) -> anyhow::Result<()> {
    let client = hub.connection.client().await?;
    let source = Source::Applied(Key::new(&hub.namespace, &request.name));
    let identity = workdir.identity();
    // Applying one folder must not delete the Bundles of another.
    let was_searched = |bundle: &Bundle| {
        let mut roots = request.spec.paths.iter().filter_map(|path| paths::clean(path));
        bundle.annotations().get(labels::APPLIED_IN) == Some(&identity)
            && request.spec.bundles.is_empty()
            && roots.any(|root| Path::new(folder_of(bundle)).starts_with(root))
    };
    let mut state = publish::read_state(&client, &source).await?;
    let protected = state.bundles.values().filter(|bundle| request.spec.paused || !was_searched(bundle));
    state.protected = protected.map(|bundle| bundle.name_any()).collect();
    let published = publish::publish(&client, state, scan).await?;
    published.errors.iter().for_each(|error| output::note(format_args!("error: {error}")));
    let written = published.written.iter().map(|(bundle, result)| (bundle.name_any(), result.as_str()));
    let results = written.chain(published.retired.into_iter().map(|name| (name, "deleted")));
    output::result(&match format {
        ReportFormat::Text => {
            results.map(|(name, result)| format!("bundle {}/{name} {result}\n", hub.namespace)).collect()
        }
        ReportFormat::Json => {
            let bundles: Vec<_> = results.map(|(name, result)| json!({"name": name, "result": result})).collect();
            output::json(&json!({"bundles": bundles}))
        }
    })?;
    ensure!(
        published.errors.is_empty() && scan.errors().next().is_none(),
        "some folders were not applied; their Bundles stay as they were"
    );
    Ok(())
}
