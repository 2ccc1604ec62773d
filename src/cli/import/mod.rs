//! `tidegate import`: reads a Fleet hub, and writes the manifests that a Tidegate hub needs to replace it.

mod bundles;
mod fleet_hub;
mod manifests;
mod options;
mod pinning;
mod report;
mod settings;

use std::collections::BTreeSet;
use std::fs::File;
use std::io::Write;
use std::os::unix::fs::OpenOptionsExt;
use std::path::{Path, PathBuf};

use anyhow::{Context, ensure};
use fleet_hub::FleetHub;
use manifests::ManifestFile;
use report::Report;
use serde_json::Value;
use tidegate_model::base::object::text;

use crate::cli::output::{Format, ReportFormat};
use crate::cli::{Hub, output};

#[derive(clap::Args)]
pub struct Arguments {
    /// The folder to write to, which must be new or empty
    folder: PathBuf,
    /// Read every namespace
    #[arg(short = 'A', long)]
    all_namespaces: bool,
    /// The format of the report
    #[arg(short, long, default_value = "text")]
    output: ReportFormat,
}

pub async fn run(Arguments { folder, all_namespaces, output }: &Arguments, hub: &Hub) -> anyhow::Result<()> {
    let is_empty = folder.read_dir().map_or(!folder.exists(), |mut entries| entries.next().is_none());
    ensure!(is_empty, "{} is not an empty folder; name a new one", folder.display());
    let namespace = (!all_namespaces).then(|| hub.namespace.clone());
    let fleet = FleetHub { client: hub.connection.client().await?, namespace };
    let mut report = Report::default();
    for (index, file) in read(&fleet, &mut report).await?.iter().enumerate() {
        if !file.objects.is_empty() {
            let name = format!("{index}-{}.yaml", file.plural);
            write_private(folder, &name, &output::objects(&file.objects, Format::Yaml)?)?;
            report.files.insert(name, file.objects.len());
        }
    }
    write_private(folder, "copy.txt", &report.copy_list())?;
    write_private(folder, "report.txt", &report.text())?;
    output::result(&match output {
        ReportFormat::Text => report.text(),
        ReportFormat::Json => output::json(&report.json()),
    })?;
    let shown = tidegate_view::text::quoted(&folder.display().to_string());
    output::note(format_args!(
        "\nCopy what copy.txt lists to the new hub, and run there: kubectl apply --server-side -f {shown}"
    ));
    Ok(())
}

/// The manifests, in the order to apply them.
async fn read(fleet: &FleetHub, report: &mut Report) -> anyhow::Result<Vec<ManifestFile>> {
    let mut files = Vec::new();
    for crd in manifests::kinds() {
        let mut objects = Vec::new();
        let add = |live: Value| {
            let running = text(&live, "/status/version").to_owned();
            let mut manifest = manifests::of(&crd, live, report);
            manifest
                .iter_mut()
                .filter(|it| it["kind"] == "HelmOp")
                .for_each(|it| pinning::pin_helmop(it, &running, report));
            objects.extend(manifest);
        };
        fleet.each(&crd.spec.names.plural, add).await?;
        files.push(ManifestFile { plural: crd.spec.names.plural, objects });
    }
    ensure!(
        files.iter().any(|file| !file.objects.is_empty()),
        "found nothing of Fleet's; point --kubeconfig at Fleet's hub, and pass -A or -n"
    );
    settings::review(fleet, &mut files, report).await?;
    files.push(ManifestFile { plural: "bundles".into(), objects: bundles::review(fleet, &files, report).await? });
    let used = files.iter().flat_map(|file| &file.objects).map(|object| text(object, "/metadata/namespace"));
    let mut objects = Vec::new();
    for name in used.chain(report.copied_from()).collect::<BTreeSet<_>>() {
        objects.push(manifests::namespace(name, fleet.namespace(name).await?));
    }
    files.insert(0, ManifestFile { plural: "namespaces".into(), objects });
    Ok(files)
}

/// Only the user may read the file, as hand-written Bundles and templateValues may hold secrets.
fn write_private(folder: &Path, name: &str, content: &str) -> anyhow::Result<()> {
    let path = folder.join(name);
    let write = || {
        std::fs::create_dir_all(folder)?;
        File::options().write(true).create_new(true).mode(0o600).open(&path)?.write_all(content.as_bytes())
    };
    write().with_context(|| format!("cannot write {}", path.display()))
}
