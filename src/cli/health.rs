//! `tidegate health`: judges the objects in a file as an agent would, with no cluster.

use std::io::Read;
use std::path::{Path, PathBuf};

use anyhow::Context;
use serde::Serialize;
use serde_json::{Value, json};
use tidegate_api::{Options, ResourceKey};
use tidegate_model::base::object;
use tidegate_model::manifest::Manifest;
use tidegate_plan::member::health::{Judge, KindFacts, Severity, Verdict};
use tidegate_render::scan::FleetYaml;

use crate::cli::output::{self, ReportFormat};

#[derive(clap::Args)]
pub struct Arguments {
    /// Objects with their status, as `kubectl get -o yaml` prints them; - is the standard input. CRDs and
    /// StorageClasses among them count for the others
    file: PathBuf,
    /// A fleet.yaml whose healthCheckExprs and ignore.conditions apply
    #[arg(long, value_name = "FILE")]
    rules: Option<PathBuf>,
    /// The format
    #[arg(short, long, default_value = "text")]
    output: ReportFormat,
}

#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
struct Judged {
    api_version: String,
    kind: String,
    namespace: String,
    name: String,
    status: &'static str,
    message: String,
    guess: bool,
}

pub fn run(arguments: &Arguments) -> anyhow::Result<()> {
    let mut warnings = Vec::new();
    let options = match &arguments.rules {
        Some(path) => FleetYaml::read(&read(path)?, &path.to_string_lossy(), &mut warnings)?.0.options,
        None => Options::default(),
    };
    let judge = Judge::new(&options, None)?;
    let documents = Manifest::all_in(&read(&arguments.file)?, &arguments.file.to_string_lossy(), &mut warnings)?;
    warnings.iter().for_each(|warning| output::note(format_args!("warning: {warning}")));
    anyhow::ensure!(!documents.is_empty(), "{} has no object", arguments.file.display());
    let objects: Vec<&Value> = documents.iter().map(|document| &document.value).collect();
    let all: Vec<Judged> = objects.iter().map(|live| judged(&judge, live, &objects)).collect();
    let row = |it: &Judged| {
        let guess = if it.guess { " (a guess)" } else { "" };
        [it.kind.clone(), it.name.clone(), format!("{}{guess}", it.status), it.message.clone()]
    };
    Ok(output::result(&match arguments.output {
        ReportFormat::Json => output::json(&json!(all)),
        ReportFormat::Text => output::table(["KIND", "NAME", "STATUS", "MESSAGE"], all.iter().map(row)),
    })?)
}

fn read(path: &Path) -> anyhow::Result<Vec<u8>> {
    let mut bytes = Vec::new();
    let read = if path == "-" { std::io::stdin().read_to_end(&mut bytes).map(|_| bytes) } else { std::fs::read(path) };
    read.with_context(|| format!("cannot read {}", path.display()))
}

fn judged(judge: &Judge, live: &Value, all: &[&Value]) -> Judged {
    let key = object::key(live);
    let (status, message, guess) = match judge.verdict(&key, live, facts(&key, live, all)) {
        Verdict::Healthy => ("Current", String::new(), false),
        Verdict::GuessedHealthy => ("Current", "nothing in its status speaks against it".into(), true),
        Verdict::Unhealthy(problem) => {
            let status = if problem.severity == Severity::InProgress { "InProgress" } else { "Failed" };
            (status, problem.to_string(), problem.is_guess)
        }
    };
    let ResourceKey { api_version, kind, namespace, name } = key;
    Judged { api_version, kind, namespace, name, status, message, guess }
}

fn facts(key: &ResourceKey, live: &Value, all: &[&Value]) -> KindFacts {
    if let Some(name) = KindFacts::storage_class_of(live) {
        let class = all.iter().find(|other| other["kind"] == "StorageClass" && other["metadata"]["name"] == name);
        return class.map(|class| KindFacts::of_storage_class(class)).unwrap_or_default();
    }
    let defines_it = |crd: &&&Value| crd["spec"]["group"] == key.group() && crd["spec"]["names"]["kind"] == key.kind;
    let crd = all.iter().find(defines_it).and_then(|crd| serde_json::from_value((*crd).clone()).ok());
    let version = key.api_version.rsplit('/').next().unwrap_or_default();
    // With no CRD at hand, an operator may have yet to write a status.
    crd.map_or(KindFacts { has_status: true, ..KindFacts::default() }, |crd| KindFacts::of_crd(&crd, version))
}
