//! What the user docs show keeps working, or has its upgrade step in the changelog. The files in `promises` list it, a
//! line for each thing.

use std::collections::BTreeSet;
use std::path::Path;

use anyhow::{Context, Result};
use base64::prelude::{BASE64_STANDARD, Engine};
use serde_json::{Value, json};
use tidegate_e2e::{Lab, eventually, free_port, help, http_get, program};
use tidegate_model::base::object::{items, text};
use tidegate_model::base::{gzip, names, yaml};
use tidegate_model::stored::versioned;
use tidegate_plan::member::{AppliedObjects, Record};

use crate::world::*;

pub const PROMISES: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/promises");

/// Of each field that has one of these keys: its type, the choices of an enumeration, and whether it may be left out.
fn fields(path: &str, schema: &Value, keys: &BTreeSet<String>, lines: &mut BTreeSet<String>) {
    for (name, field) in schema["properties"].as_object().into_iter().flatten().filter(|(name, _)| keys.contains(*name))
    {
        let is_required = items(schema, "/required").contains(&name.as_str().into());
        let type_ = field["type"].as_str().unwrap_or("any");
        lines.insert(format!("{path}.{name}: {type_}{}", if is_required { ", required" } else { "" }));
        fields(&format!("{path}.{name}"), field, keys, lines);
    }
    lines.extend(items(schema, "/enum").iter().map(|choice| format!("{path} = {choice}")));
    for inner in [&schema["items"], &schema["additionalProperties"]].into_iter().filter(|inner| inner.is_object()) {
        fields(&format!("{path}[]"), inner, keys, lines);
    }
}

fn flags(program: &str, lines: &mut BTreeSet<String>) -> Result<()> {
    for page in help::pages(program)? {
        for entry in &page.entries {
            let flags = entry.name.split([' ', ',']).filter(|word| word.starts_with('-'));
            let variable = entry.text.split("[env: ").skip(1).filter_map(|rest| rest.split('=').next());
            lines.extend(flags.chain(variable).map(|name| format!("{} {name}", page.command)));
            let noted = |mark| entry.text.split_once(mark).and_then(|(_, rest)| rest.split(']').next());
            // A default of several words is a description.
            let default =
                noted("[default: ").filter(|value| !value.contains(' ')).map(|value| format!("defaults to {value}"));
            let choices = noted("[possible values: ").into_iter().flat_map(|all| all.split(", "));
            let long = entry.name.split([' ', ',']).find(|word| word.starts_with("--")).unwrap_or("ARGUMENT");
            let facts = choices.map(|choice| format!("= {choice}")).chain(default);
            lines.extend(facts.map(|fact| format!("{} {long} {fact}", page.command)));
        }
        lines.insert(page.command);
    }
    Ok(())
}

fn values(path: &str, value: &Value, lines: &mut BTreeSet<String>) {
    for (name, inner) in value.as_object().into_iter().flatten() {
        lines.insert(format!("{path}.{name}"));
        values(&format!("{path}.{name}"), inner, lines);
    }
}

/// The words that the references set as code, among which are the keys of the JSON that they describe.
fn documented_keys() -> Result<BTreeSet<String>> {
    let names =
        ["cli", "dashboard", "crds", "fleet-yaml", "reference/commands", "reference/objects", "reference/fleet-yaml"];
    let pages = names.map(|name| read(&format!("docs/{name}.md"))).into_iter().collect::<Result<String>>()?;
    let code = pages.split('`').skip(1).step_by(2);
    Ok(code.flat_map(|code| code.split(|c: char| !c.is_alphanumeric())).map(String::from).collect())
}

/// The path and the type of each part that has one of these keys. Manifests and labels are the user's.
fn shape(path: &str, value: &Value, keys: &BTreeSet<String>, lines: &mut BTreeSet<String>) {
    let type_ = match value {
        Value::Null => return,
        Value::Bool(_) => "boolean",
        Value::Number(_) => "number",
        Value::String(_) => "string",
        Value::Array(items) => {
            items.iter().for_each(|item| shape(&format!("{path}[]"), item, keys, lines));
            "array"
        }
        Value::Object(map) if map.contains_key("metadata") || path.ends_with(".labels") => "object",
        Value::Object(map) => {
            let fields = map.iter().filter(|(key, _)| keys.contains(*key));
            fields.for_each(|(key, inner)| shape(&format!("{path}.{key}"), inner, keys, lines));
            "object"
        }
    };
    lines.insert(format!("{path}: {type_}"));
}

fn read(path: &str) -> Result<String> {
    std::fs::read_to_string(Path::new(env!("CARGO_MANIFEST_DIR")).join("..").join(path)).context(path.to_owned())
}

/// Whether the changelog has an entry such as ``- **Removed `GitRepo.spec.old`.** Set `new` instead.`` for this line.
/// An entry covers all that is below what it names, and counts only with a step after it.
fn has_upgrade_step(changelog: &str, line: &str) -> bool {
    let entries = changelog.lines().filter_map(|entry| entry.strip_prefix("- **Removed `")?.split_once("`.**"));
    let mut removed = entries.filter(|(_, step)| !step.trim().is_empty()).map(|(name, _)| name);
    removed.any(|name| {
        line.strip_prefix(name).is_some_and(|rest| rest.is_empty() || rest.starts_with([' ', '.', ':', '[']))
    })
}

#[test]
fn a_line_may_go_only_with_its_upgrade_step() {
    let changelog =
        "- **Removed `GitRepo.spec.old`.** Set `new`.\n- **Removed `tidegate sync --force`.**\n`tidegate ui`";
    for (line, may_go) in [
        ("GitRepo.spec.old: object", true),
        ("GitRepo.spec.old[].name: string", true),
        ("GitRepo.spec.older: string", false),
        ("tidegate sync --force", false),
        ("tidegate ui", false),
    ] {
        assert_eq!(has_upgrade_step(changelog, line), may_go, "{line}");
    }
}

/// Fails if a line of the file is not among `lines` and has no upgrade step. Gives the lines that the file lacks.
fn hold(name: &str, lines: &BTreeSet<String>) -> Result<Vec<String>> {
    let file = Path::new(PROMISES).join(name);
    let promised: BTreeSet<String> = std::fs::read_to_string(&file)?.lines().map(String::from).collect();
    let changelog = read("CHANGELOG.md")?;
    let withdrawn: Vec<_> = promised.difference(lines).filter(|line| !has_upgrade_step(&changelog, line)).collect();
    assert!(withdrawn.is_empty(), "keep these, or give their upgrade step in CHANGELOG.md: {withdrawn:#?}");
    for line in lines.difference(&promised).filter(|line| line.ends_with(", required")) {
        let parent = format!("{}.", line.rsplit_once('.').unwrap_or_default().0);
        assert!(!promised.iter().any(|old| old.starts_with(&parent)), "no earlier program writes {line}");
    }
    if std::env::var_os("PROMISE").is_some() {
        std::fs::write(file, lines.iter().map(|line| format!("{line}\n")).collect::<String>())?;
        return Ok(Vec::new());
    }
    Ok(lines.difference(&promised).cloned().collect())
}

#[test]
fn no_field_flag_or_chart_value_is_withdrawn() -> Result<()> {
    let mut lines = BTreeSet::new();
    let keys = documented_keys()?;
    for crd in tidegate_api::crds() {
        fields(&crd.spec.names.kind, &json!(crd.spec.versions[0].schema)["openAPIV3Schema"], &keys, &mut lines);
    }
    help::PROGRAMS.iter().try_for_each(|program| flags(program, &mut lines))?;
    for chart in ["tidegate", "tidegate-agent"] {
        let defaults = yaml::read(read(&format!("charts/{chart}/values.yaml"))?.as_bytes())?;
        values(&format!("charts/{chart} "), &defaults[0].value, &mut lines);
    }
    let new = hold("interface.txt", &lines)?;
    assert!(new.is_empty(), "to promise these, run `PROMISE=1 make test ONLY=promises`: {new:#?}");
    Ok(())
}

/// A gate that waits, drift, a workload that does not start and a cluster that is offline, so that little is left out.
fn troubled(lab: &Lab) -> Result<World<'_>> {
    let world = World::in_lab(lab, "told", &["a ring=canary", "b"])?;
    let gated = "defaultNamespace: told\nrolloutStrategy: {partitions: [{name: canary, clusterName: a, gate: {approval: true}}, \
                 {name: rest, clusterName: b}]}";
    let sick = "defaultNamespace: told\nunknown: 1\nreadBack: [{apiVersion: v1, kind: ConfigMap, name: v}]";
    let version = |value| format!("---\n{}", config_map("v", value));
    world.settle(world.push(&[("gated/fleet.yaml", "defaultNamespace: told"), ("gated/v.yaml", &version("1"))])?)?;
    let stuck = format!("---\n{}", web("missing"));
    let files = [("gated/fleet.yaml", gated), ("gated/v.yaml", &version("2"))];
    world.push(&[&files[..], &[("sick/fleet.yaml", sick), ("sick/web.yaml", &stuck)]].concat())?;
    world.until("bundles", "told-gated", "OutOfSync", "waits for approval")?;
    world.on("a", r#"patch configmap v -p {"data":{"value":"edited"}}"#)?;
    world.put("ClusterGroup", "all", "spec: {selector: {}}")?;
    world.until("bundles", "told-sick", "NotReady", "NotReady(2)")?;
    world.until("clusters", "a", "Modified", "NotReady(1)")?;
    world.until("clusters", "b", "OutOfSync", "NotReady(1)")?;
    for (plural, name) in [("bundles", "told-gated"), ("gitrepos", "told"), ("clustergroups", "all")] {
        world.until(plural, name, "Modified", "OutOfSync(1)")?;
    }
    world.repo.write("gated/v.yaml", &format!("{}\n---\n{}", version("3"), config_map("new", "1")))?;
    Ok(world)
}

#[test]
fn no_part_of_the_json_the_routes_or_the_metrics_is_withdrawn() -> Result<()> {
    let lab = Lab::start(&["a", "b"])?;
    let metrics = free_port()?;
    let port = free_port()?;
    let mut lines = BTreeSet::new();
    let listen = format!("--metrics-listen=127.0.0.1:{metrics}");
    let _controller = lab.controller_with(&[&listen, "--deployment-metrics"], &[])?;
    let world = troubled(&lab)?;

    for series in http_get(metrics, "localhost", "/metrics")?.1.lines().filter(|line| !line.starts_with('#')) {
        let (name, labels) = series.split_once(['{', ' ']).unwrap_or_default();
        let labels = labels.split("\",").filter_map(|label| Some(label.split_once("=\"")?.0));
        lines.extend(labels.map(|label| format!("metric {name} {label}")).chain([format!("metric {name}")]));
    }

    let keys = documented_keys()?;
    let mut ui = lab.hub.command(program("tidegate")?);
    let ui = lab.spawn("ui", ui.args(["-n", "told", "ui", "-o", "json", &format!("--listen=127.0.0.1:{port}")]))?;
    shape("tidegate ui ", &eventually(|| Ok(serde_json::from_str(&ui.whole_log())?))?, &BTreeSet::new(), &mut lines);
    let deployment = "bundles/NAMESPACE/NAME/clusters/NAMESPACE/NAME";
    for (route, example) in [
        ("gitrepos", "gitrepos"),
        ("bundles", "bundles"),
        ("clusters", "clusters"),
        ("clustergroups", "clustergroups"),
        ("map", "map"),
        ("failures", "failures"),
        ("commits", "commits"),
        ("windows", "windows"),
        ("gitrepos/NAMESPACE/NAME", "gitrepos/told/told"),
        ("bundles/NAMESPACE/NAME", "bundles/told/told-gated"),
        ("clusters/NAMESPACE/NAME", "clusters/told/a"),
        ("clusters/NAMESPACE/NAME", "clusters/told/absent"),
        (deployment, "bundles/told/told-gated/clusters/told/a"),
        (deployment, "bundles/told/told-sick/clusters/told/a"),
    ] {
        let (status, body) = http_get(port, "localhost", &format!("/api/v1/{example}"))?;
        shape(&format!("GET /api/v1/{route} {status} "), &serde_json::from_str(&body)?, &keys, &mut lines);
    }

    // Those that change something come last.
    let import = format!("import {}", lab.folder().join("imported").display());
    let looks = ["status", "why told-gated a", "why told-gated b", "why told-sick a", "diff", "history told-gated"];
    let more = ["wait --timeout 0s", "plan --base HEAD", "check", "render", "crds", "adoption", &import];
    let changes = ["approve told-gated", "rollback told-gated", "wait --timeout 60s", "history told-gated"];
    let more_changes = ["retry told-gated", "sync", "pause cluster b", "resume cluster b"];
    let rest = ["apply byhand gated --paused", "cluster add dark", "cluster remove-orphan dark old"];
    let steering = ["pin told --cluster a", "stages told", "unpin told --cluster a", "audit"];
    for command in [&looks[..], &more, &changes, &more_changes, &steering, &rest].concat() {
        if command.contains("orphan") {
            let place = format!("metadata: {{name: old, namespace: {}}}", names::cluster_namespace("told", "dark"));
            let head = "apiVersion: fleet.cattle.io/v1alpha1, kind: BundleDeployment";
            lab.hub.apply(&format!("---\n{{{head}, {place}, spec: {{remove: true}}}}"))?;
        }
        let (code, out, errors) = world.cli(&format!("{command} -o json"))?;
        let name: Vec<_> = command.split(' ').take(1 + usize::from(command.starts_with("cluster"))).collect();
        let json = serde_json::from_str(&out).with_context(|| format!("{command}: {errors}"))?;
        // Of the other commands, the docs give only the exit code, and that they print JSON.
        let keys = if ["status", "why", "plan", "stages", "pin", "audit"].contains(&name[0]) {
            &keys
        } else {
            &BTreeSet::new()
        };
        shape(&format!("tidegate {} exits {code} ", name.join(" ")), &json, keys, &mut lines);
    }
    // A counter that is zero is left out, so a line more may be chance.
    hold("output.txt", &lines).map(drop)
}

/// A field that is renamed in Rust, and that has a default, would be dropped with no error.
#[test]
fn what_a_released_agent_stored_is_read_and_written_whole() -> Result<()> {
    let mut checked = 0;
    for file in std::fs::read_dir(Path::new(PROMISES).join("releases"))? {
        let release: Value = serde_json::from_slice(&std::fs::read(file?.path())?)?;
        for secret in items(&release, "/member").iter().filter(|object| object["type"] == "tidegate.io/state") {
            let name = text(secret, "/metadata/name");
            let rewrite: fn(&[u8]) -> Result<Vec<u8>> = match name.split_once('.') {
                Some(("record", _)) => |json| Ok(versioned::write(&versioned::read::<Record>(json)?)),
                Some(("content", _)) => |json| Ok(versioned::write(&versioned::read::<AppliedObjects>(json)?)),
                _ => continue,
            };
            let packed = BASE64_STANDARD.decode(text(secret, "/data/json.gz"))?;
            let stored = gzip::unpack(&packed, 1 << 20)?;
            let rewritten = rewrite(&stored)?;
            assert_eq!(
                serde_json::from_slice::<Value>(&rewritten)?,
                serde_json::from_slice::<Value>(&stored)?,
                "{name}"
            );
            checked += 1;
        }
    }
    assert!(checked >= 8);
    Ok(())
}
