//! `tidegate import`: reads a Fleet hub, and writes what a hub of ours needs to take its place.

mod bundles;
mod manifests;
mod report;
mod settings;
mod source;

use std::fs::File;
use std::io::Write;
use std::os::unix::fs::OpenOptionsExt;
use std::path::PathBuf;

use anyhow::{Context, ensure};
use report::Report;
use serde_json::Value;
use source::Source;
use tidegate_model::base::object::text;

use crate::cli::output::{Format, Shape};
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
    output: Shape,
}

pub async fn run(Arguments { folder, all_namespaces, output }: &Arguments, hub: &Hub) -> anyhow::Result<()> {
    let is_empty = folder.read_dir().map_or(!folder.exists(), |mut entries| entries.next().is_none());
    ensure!(is_empty, "{} is not an empty folder; name a new one", folder.display());
    let namespace = (!all_namespaces).then(|| hub.namespace.clone());
    let (source, mut report) = (Source { client: hub.connection.client().await?, namespace }, Report::default());

    // In the order to apply them: no GitRepo may run before the rules for it and the clusters' labels are there.
    let mut files: Vec<(String, Vec<Value>)> = Vec::new();
    for crd in manifests::kinds() {
        let mut objects = Vec::new();
        source.each(&crd.spec.names.plural, |object| objects.extend(manifests::of(&crd, object, &mut report))).await?;
        files.push((crd.spec.names.plural, objects));
    }
    ensure!(
        files.iter().any(|(_, objects)| !objects.is_empty()),
        "found nothing of Fleet's; point --kubeconfig at Fleet's hub, and pass -A or -n"
    );
    settings::review(&source, &mut files, &mut report).await?;
    files.push(("bundles".into(), bundles::review(&source, &files, &mut report).await?));
    let homes = files.iter().flat_map(|(_, objects)| objects).map(|object| text(object, "/metadata/namespace"));
    let mut namespaces = Vec::new();
    for name in homes.chain(report.copied_from()).collect::<std::collections::BTreeSet<_>>() {
        namespaces.push(manifests::namespace(name, source.namespace(name).await?));
    }
    files.insert(0, ("namespaces".into(), namespaces));

    let write = |name: &str, content: &str| {
        // Hand-written Bundles and templateValues may hold secrets.
        let create = |()| File::options().write(true).create_new(true).mode(0o600).open(folder.join(name));
        let written =
            std::fs::create_dir_all(folder).and_then(create).and_then(|mut file| file.write_all(content.as_bytes()));
        written.with_context(|| format!("cannot write {}", folder.join(name).display()))
    };
    for (index, (plural, objects)) in files.iter().enumerate().filter(|(_, (_, objects))| !objects.is_empty()) {
        let name = format!("{index}-{plural}.yaml");
        write(&name, &output::objects(objects, Format::Yaml)?)?;
        report.files.insert(name, objects.len());
    }
    write("copy.txt", &report.copy_list())?;
    write("report.txt", &report.text())?;
    output::result(&match output {
        Shape::Text => report.text(),
        Shape::Json => output::json(&report.json()),
    })?;
    let shown = tidegate_view::text::quoted(&folder.display().to_string());
    output::note(format_args!(
        "\nCopy what copy.txt lists to the new hub, and run there: kubectl apply --server-side -f {shown}"
    ));
    Ok(())
}
