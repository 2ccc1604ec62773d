//! Prepares and runs `helm` commands in a temporary folder, without any of the user's own Helm settings.

use std::path::Path;
use std::process::Command;

use serde_json::{Map, Value, json};
use tidegate_api::Options;
use tidegate_model::Diagnostic;
use tidegate_model::base::resources::Files;
use tidegate_model::manifest::chart::{Chart, objects_in, release_name};

use crate::program::{self, Scratch};

const VALUES_FILE: &str = "values.yaml";

/// The commands for one release.
pub struct Helm {
    pub scratch: Scratch,
    pub release: String,
    pub namespace: String,
}

impl Helm {
    pub fn new(bundle: &str, options: &Options) -> Result<Self, Diagnostic> {
        Self::of_release(&release_name(bundle, options), options.target_namespace())
    }

    pub fn of_release(release: &str, namespace: &str) -> Result<Self, Diagnostic> {
        Ok(Self { scratch: Scratch::new()?, release: release.into(), namespace: namespace.into() })
    }

    /// `helm <verb> <release>`, for the release's namespace.
    pub fn command(&self, verb: &str) -> Result<Command, Diagnostic> {
        let mut command = Command::new(program::find_helm()?);
        for (name, _) in std::env::vars_os().filter(|(name, _)| name.as_encoded_bytes().starts_with(b"HELM_")) {
            command.env_remove(name);
        }
        let home = self.scratch.path();
        command.envs(
            ["HELM_CACHE_HOME", "HELM_CONFIG_HOME", "HELM_DATA_HOME", "KUBECACHEDIR"]
                .map(|name| (name, home.join("home"))),
        );
        command.env("HELM_PLUGINS", home.join("plugins")).env("KUBECONFIG", home.join("kubeconfig")).current_dir(home);
        command.args([verb, &self.release, "--namespace", &self.namespace]);
        Ok(command)
    }

    /// `helm <verb> <release> <chart>`, with the values.
    pub fn with_chart(
        &self,
        verb: &str,
        folder: &str,
        files: &Files,
        values: &Map<String, Value>,
        options: &Options,
    ) -> Result<Command, Diagnostic> {
        self.scratch.write_all(folder, files)?;
        self.scratch.write(VALUES_FILE, tidegate_model::base::yaml::write(&values.clone().into())?.as_bytes())?;
        let mut command = self.command(verb)?;
        command.args([&format!("./{folder}"), "--values", VALUES_FILE]);
        if options.helm.skip_schema_validation == Some(true) {
            command.arg("--skip-schema-validation");
        }
        Ok(command)
    }

    /// Defines a post-renderer plugin, and gives the flag that uses it.
    pub fn post_renderer(&self, program: &Path, arguments: &[&Path]) -> Result<&'static str, Diagnostic> {
        let plugin = json!({
            "apiVersion": "v1",
            "type": "postrenderer/v1",
            "name": "tidegate",
            "version": "1.0.0",
            "runtime": "subprocess",
            "runtimeConfig": {"platformCommand": [{"command": program, "args": arguments}]},
        });
        self.scratch.write("plugins/tidegate/plugin.yaml", plugin.to_string().as_bytes())?;
        Ok("--post-renderer=tidegate")
    }

    /// The objects and hooks of a first install, rendered with no cluster unless `flags` say otherwise. It blocks.
    pub fn template(
        &self,
        chart: &Chart,
        values: &Map<String, Value>,
        options: &Options,
        flags: &[String],
    ) -> Result<Vec<Value>, Diagnostic> {
        let mut command = self.with_chart("template", "chart", &chart.files, values, options)?;
        crate::kustomize::post_render(chart, objects_in(&self.scratch.run(command.args(flags))?)?)
    }

    /// The objects in `crds/` of the chart and of those dependencies that the values turn on. It blocks.
    pub fn crds(
        &self,
        chart: &Chart,
        values: &Map<String, Value>,
        options: &Options,
        kube_version: Option<&str>,
    ) -> Result<Vec<Value>, Diagnostic> {
        let has_part =
            |name: &str, part: &str| name.starts_with(&format!("{part}/")) || name.contains(&format!("/{part}/"));
        if !chart.files.keys().any(|name| has_part(name, "crds") || name.ends_with(".tgz")) {
            return Ok(Vec::new());
        }
        // Without its templates, a chart cannot fail because these CRDs are not installed yet.
        let is_template = |name: &str| {
            has_part(name, "templates") && !name.rsplit('/').next().is_some_and(|file| file.starts_with('_'))
        };
        let mut bare = chart.files.clone();
        bare.retain(|name, _| !is_template(name));
        let mut command = self.with_chart("template", "bare", &bare, values, options)?;
        command.args(["--include-crds", "--output-dir=out"]);
        command.args(kube_version.map(|version| format!("--kube-version={version}")));
        self.scratch.run(&mut command)?;
        let mut objects = Vec::new();
        collect_crds(&self.scratch.path().join("out"), false, &mut objects)?;
        Ok(objects)
    }
}

fn collect_crds(folder: &Path, in_crds: bool, objects: &mut Vec<Value>) -> Result<(), Diagnostic> {
    let unreadable = |error: std::io::Error| Diagnostic::new(format!("cannot read the chart's CRDs: {error}"));
    if !folder.exists() {
        return Ok(());
    }
    for entry in std::fs::read_dir(folder).map_err(unreadable)? {
        let path = entry.map_err(unreadable)?.path();
        match path.is_dir() {
            true if path.ends_with("templates") => {}
            true => collect_crds(&path, in_crds || path.ends_with("crds"), objects)?,
            // Some charts keep this file beside their CRDs, and leave it out of their package.
            false if path.ends_with("kustomization.yaml") => {}
            false if in_crds => objects.extend(objects_in(&std::fs::read(&path).map_err(unreadable)?)?),
            false => {}
        }
    }
    Ok(())
}
