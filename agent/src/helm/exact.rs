//! Gets a chart's objects as `helm install` would write them.
//!
//! For a post-renderer, Helm parses what it has rendered and writes it again. That drops the last newline of a block,
//! changes folded text, and tears apart a List whose items share an anchor. So unless the output is too simple for any
//! of that, it comes from a dry run that has no post-renderer.

use std::process::Command;

use serde::Deserialize;
use serde_json::Value;
use tidegate_model::Diagnostic;
use tidegate_model::base::yaml;
use tidegate_model::manifest::chart::objects_in;
use tidegate_render::helm::Helm;

use super::post_renderer::with_filename;

const SOURCE: &str = "---\n# Source: ";

/// What `helm upgrade --output json` prints.
#[derive(Deserialize)]
struct Release {
    #[serde(default)]
    manifest: String,
    #[serde(default)]
    hooks: Vec<Hook>,
}

#[derive(Deserialize)]
struct Hook {
    path: String,
    manifest: String,
}

/// `rewritten` is what the post-renderer got, and `upgrade` makes the same command without it. It blocks.
pub fn objects(
    helm: &Helm,
    rewritten: &[u8],
    upgrade: impl FnOnce() -> Result<Command, Diagnostic>,
) -> Result<Vec<Value>, Diagnostic> {
    if yaml::is_simple(rewritten) {
        return objects_in(rewritten);
    }
    let mut dry_run = upgrade()?;
    dry_run.args(["--dry-run=server", "--disable-openapi-validation", "--output=json"]);
    // Helm looks up each object as the chart has it. That fails for one that a kustomization or a patch is yet to take
    // out, or to move into a namespace that the account may read.
    let Ok(printed) = helm.scratch.run(&mut dry_run) else { return objects_in(rewritten) };
    let release: Release = serde_json::from_slice(&printed).map_err(|_| "cannot read the result of Helm's dry run")?;
    let manifest = format!("\n{}", release.manifest);
    let mut documents: Vec<(String, String)> = Vec::new();
    for part in manifest.split(&format!("\n{SOURCE}")).skip(1) {
        let (path, text) = part.split_once('\n').unwrap_or((part, ""));
        documents.push((path.into(), text.into()));
    }
    // Each but the last has lost its final newline to the separator.
    documents.iter_mut().rev().skip(1).for_each(|(_, text)| text.push('\n'));
    documents.extend(release.hooks.into_iter().map(|hook| (hook.path, hook.manifest)));
    let mut all = Vec::new();
    for (path, text) in documents {
        all.extend(
            objects_in(text.as_bytes())?.into_iter().map(|found| with_filename(found, Some(path.clone().into()))),
        );
    }
    Ok(all)
}
