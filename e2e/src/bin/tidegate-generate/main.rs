//! Writes the files that are made from the types and the flags. With `--check`, fails if one is stale.

mod commands;
mod fields;

use std::path::Path;
use std::process::Command;

use anyhow::{Context, ensure};
use tidegate_e2e::{program, run};

const MARK: &str = "<!-- Generated from here on by `make generate`. -->\n";

fn main() -> anyhow::Result<()> {
    let root = Path::new(env!("CARGO_MANIFEST_DIR")).join("..");
    let only_checks = std::env::args().any(|flag| flag == "--check");
    let printed = |command: &str| run(Command::new(program("tidegate")?).arg(command), "");
    for (file, made) in [
        ("charts/tidegate-crd/templates/crds.yaml", printed("crds")?),
        ("docs/fleet.schema.json", printed("schema")?),
        ("docs/reference/fleet-yaml.md", fields::of_fleet_yaml()),
        ("docs/reference/objects.md", fields::of_crds()),
        ("docs/reference/commands.md", commands::all()?),
    ] {
        let old = std::fs::read_to_string(root.join(file)).with_context(|| format!("cannot read {file}"))?;
        let new = old.split_once(MARK).map_or(String::new(), |(prose, _)| format!("{prose}{MARK}\n")) + &made;
        ensure!(new == old || !only_checks, "{file} is stale; run: make generate");
        if new != old {
            std::fs::write(root.join(file), new)?;
        }
    }
    Ok(())
}

/// Text for one cell of a table.
fn cell(text: &str) -> String {
    text.replace('\n', " ").replace('|', "\\|")
}
