//! The manual's links lead somewhere, and its YAML examples are accepted.

use std::path::{Path, PathBuf};

use anyhow::{Context, Result};
use tidegate_e2e::{run, tool};
use tidegate_model::base::yaml;
use tidegate_model::manifest::helm_charts;
use tidegate_render::scan::{FleetYaml, conform};

use crate::world::shared_lab;

fn pages() -> Result<Vec<(PathBuf, String)>> {
    let root = Path::new(env!("CARGO_MANIFEST_DIR")).join("..");
    let mut files = Vec::new();
    for folder in [".", "docs", "docs/how-to", "docs/reference"] {
        for entry in root.join(folder).read_dir()? {
            files.push(entry?.path());
        }
    }
    let files = files.into_iter().filter(|path| path.extension() == Some("md".as_ref()));
    files.map(|path| Ok((path.clone(), std::fs::read_to_string(path)?))).collect()
}

/// As GitHub makes them from headings.
fn anchors(page: &str) -> Vec<String> {
    let prose = page.split("```").step_by(2).flat_map(str::lines);
    let headings = prose.filter(|line| line.starts_with('#')).map(|line| line.trim_start_matches('#').trim());
    let is_kept = |c: &char| c.is_alphanumeric() || "-_".contains(*c);
    headings.map(|heading| heading.to_lowercase().replace(' ', "-").chars().filter(is_kept).collect()).collect()
}

#[test]
fn every_link_leads_somewhere() -> Result<()> {
    let (mut broken, mut count) = (Vec::new(), 0);
    for (path, page) in pages()? {
        let prose = page.split("```").step_by(2).flat_map(|part| part.split("](").skip(1));
        for link in prose.filter_map(|rest| rest.split(')').next()).filter(|link| !link.contains("://")) {
            let (file, anchor) = link.split_once('#').unwrap_or((link, ""));
            let target = if file.is_empty() { path.clone() } else { path.with_file_name(file) };
            let has_anchor = || anchors(&std::fs::read_to_string(&target).unwrap_or_default()).contains(&anchor.into());
            broken.extend(
                (!target.exists() || !(anchor.is_empty() || has_anchor())).then(|| format!("{path:?}: {link}")),
            );
            count += 1;
        }
    }
    assert!(broken.is_empty() && count > 50, "of {count} links, these are broken: {broken:#?}");
    Ok(())
}

/// An example with a `kind` is for the hub or for kustomize, and any other is a `fleet.yaml`.
#[test]
fn every_yaml_example_is_accepted() -> Result<()> {
    let (hub, mut count) = (&shared_lab().hub, 0);
    for (path, page) in pages()? {
        for example in page.split("```").skip(1).step_by(2).filter_map(|block| block.strip_prefix("yaml\n")) {
            let place = || format!("{}:\n{example}", path.display());
            for mut object in yaml::read(example.as_bytes()).with_context(place)?.into_iter().map(|found| found.value) {
                count += 1;
                if object["kind"].is_null() {
                    let mut warnings = Vec::new();
                    conform::read::<FleetYaml>(example.as_bytes(), &conform::schema_of::<FleetYaml>(), &mut warnings)
                        .with_context(place)?;
                    assert_eq!(warnings, [], "{}", place());
                } else if object["kind"] == "Kustomization" {
                    assert!(!helm_charts::of(&object, "").with_context(place)?.is_empty(), "{}", place());
                } else {
                    object["metadata"]["namespace"] = "default".into();
                    let mut kubectl = hub.command(tool("kubectl")?);
                    kubectl.args(["create", "--dry-run=server", "--validate=strict", "-f-"]);
                    run(&mut kubectl, &object.to_string()).with_context(place)?;
                }
            }
        }
    }
    assert!(count > 15, "found only {count} examples");
    Ok(())
}
