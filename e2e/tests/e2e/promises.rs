//! What programs may be written against only ever grows. `promised.txt` lists it, a line for each thing.

use std::collections::BTreeSet;
use std::path::Path;
use std::process::Command;

use anyhow::Result;
use serde_json::{Value, json};
use tidegate::object::items;
use tidegate::yaml;
use tidegate_e2e::{program, run};

/// Types, the choices of an enumeration, and that a field may be left out.
fn fields(path: &str, schema: &Value, lines: &mut BTreeSet<String>) {
    for (name, field) in schema["properties"].as_object().into_iter().flatten() {
        let is_required = items(schema, "/required").contains(&name.as_str().into());
        let type_ = field["type"].as_str().unwrap_or("any");
        lines.insert(format!("{path}.{name}: {type_}{}", if is_required { ", required" } else { "" }));
        fields(&format!("{path}.{name}"), field, lines);
    }
    lines.extend(items(schema, "/enum").iter().map(|choice| format!("{path} = {choice}")));
    for inner in [&schema["items"], &schema["additionalProperties"]].into_iter().filter(|inner| inner.is_object()) {
        fields(&format!("{path}[]"), inner, lines);
    }
}

fn flags(words: &[&str], lines: &mut BTreeSet<String>) -> Result<()> {
    let help = run(Command::new(program(words[0])?).args(&words[1..]).arg("-h"), "")?;
    lines.insert(words.join(" "));
    for line in help.lines().filter(|line| line.starts_with("  -") || line.starts_with("      --")) {
        let names = line.split([' ', ',']).filter(|word| !word.is_empty()).take_while(|word| word.starts_with('-'));
        lines.extend(names.map(|flag| format!("{} {flag}", words.join(" "))));
    }
    let commands = help.lines().skip_while(|line| *line != "Commands:").skip(1).take_while(|line| !line.is_empty());
    let mut commands = commands.filter_map(|line| line.split_whitespace().next()).filter(|name| *name != "help");
    commands.try_for_each(|name| flags(&[words, &[name]].concat(), lines))
}

fn values(path: &str, value: &Value, lines: &mut BTreeSet<String>) {
    for (name, inner) in value.as_object().into_iter().flatten() {
        lines.insert(format!("{path}.{name}"));
        values(&format!("{path}.{name}"), inner, lines);
    }
}

#[test]
fn no_field_flag_or_chart_value_is_withdrawn() -> Result<()> {
    let (root, mut lines) = (Path::new(env!("CARGO_MANIFEST_DIR")), BTreeSet::new());
    for crd in tidegate::api::crds() {
        fields(&crd.spec.names.kind, &json!(crd.spec.versions[0].schema)["openAPIV3Schema"], &mut lines);
    }
    ["tidegate", "tidegate-agent", "tidegate-controller"].iter().try_for_each(|name| flags(&[name], &mut lines))?;
    for chart in ["tidegate", "tidegate-agent"] {
        let defaults = yaml::read(&std::fs::read(root.join(format!("../charts/{chart}/values.yaml")))?)?;
        values(&format!("charts/{chart} "), &defaults[0].value, &mut lines);
    }
    let file = root.join("tests/e2e/promised.txt");
    let promised: BTreeSet<String> = std::fs::read_to_string(&file)?.lines().map(String::from).collect();
    let withdrawn: Vec<_> = promised.difference(&lines).collect();
    assert!(withdrawn.is_empty(), "programs count on these: {withdrawn:#?}");
    if std::env::var_os("PROMISE").is_some() {
        return Ok(std::fs::write(file, lines.iter().map(|line| format!("{line}\n")).collect::<String>())?);
    }
    let new: Vec<_> = lines.difference(&promised).collect();
    assert!(new.is_empty(), "to promise these for good, run `PROMISE=1 make test ONLY=promises`: {new:#?}");
    Ok(())
}
