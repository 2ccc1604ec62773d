//! An object that moves between bundles keeps its UID, and nothing is removed in bulk without approval.

use anyhow::{Context, Result, ensure};
use tidegate_e2e::eventually;

use crate::world::*;

/// Writes a folder with these settings and ConfigMaps, as raw YAML or as a chart.
pub fn folder(world: &World, name: &str, settings: &str, is_chart: bool, maps: &[&str]) -> Result<()> {
    let objects: Vec<String> = maps.iter().map(|map| config_map(map, name)).collect();
    world.repo.write(&format!("{name}/fleet.yaml"), &format!("defaultNamespace: {}\n{settings}", world.name))?;
    if is_chart {
        world.repo.write(&format!("{name}/Chart.yaml"), CHART)?;
    }
    world.repo.write(&format!("{name}/templates/all.yaml"), &format!("---\n{}", objects.join("\n---\n")))
}

fn until_warning(world: &World, words: &str) -> Result<()> {
    eventually(|| {
        let repo = world.get("gitrepos", world.name)?;
        ensure!(message(&repo, "Warning").contains(words), "{}", repo["status"]);
        Ok(())
    })
}

fn moves_in_every_order(name: &'static str, [one_is_chart, two_is_chart]: [bool; 2]) -> Result<()> {
    let world = World::new(name, &["a"])?;
    let push = |[one, two]: [(&str, &[&str]); 2]| {
        folder(&world, "one", one.0, one_is_chart, one.1)?;
        folder(&world, "two", two.0, two_is_chart, two.1)?;
        world.push(&[])
    };
    let uids = || anyhow::Ok([world.uid("configmaps/x")?, world.uid("configmaps/z")?]);
    world.settle(push([("", &["a", "x", "old"]), ("", &["b", "z"])])?)?;
    let before = uids()?;

    // The receiver is held. The giver prunes what nobody wants, and says what it keeps.
    push([("", &["a"]), ("paused: true", &["b", "z", "x"])])?;
    until_warning(&world, &format!("{name}/x stays until the bundle {name}-two has taken it over"))?;
    assert_eq!(world.values("x")? + &world.values("old")?, "one-");

    // The move is taken back, and that change to the giver is held.
    push([("dependsOn: [{name: absent}]", &["a", "x"]), ("", &["b", "z"])])?;
    until_warning(&world, &format!("{name}/x stays until the bundle {name}-one has taken it over"))?;
    world.settle(push([("", &["a"]), ("", &["b", "z", "x"])])?)?;
    assert_eq!(world.values("x")?, "two");

    // The giver is held, and then its change is taken back.
    push([("", &["a", "x"]), ("paused: true", &["b", "z"])])?;
    world.until_values("x", "one")?;
    world.settle(push([("", &["a"]), ("", &["b", "z", "x"])])?)?;
    world.until_values("x", "two")?;

    // The giver waits for the receiver; and two swap.
    world.settle(push([("", &["a", "x"]), (&format!("dependsOn: [{{name: {name}-one}}]"), &["b", "z"])])?)?;
    world.settle(push([("", &["a", "z"]), ("", &["b", "x"])])?)?;
    assert_eq!(world.values("z")? + &world.values("x")?, "onetwo");

    // The receiver cannot be read.
    let commit = push([("", &["a"]), ("paused: maybe", &["b", "x", "z"])])?;
    world.until_commit(&commit, "Stalled", "paused must be true or false")?;
    world.until(
        "bundles",
        &format!("{name}-one"),
        "WaitApplied",
        r#"stays until the hub has staged the folder "two""#,
    )?;
    world.settle(push([("", &["a"]), ("", &["b", "x", "z"])])?)?;
    assert_eq!(uids()?, before);
    Ok(())
}

#[test]
fn an_object_moves_between_raw_bundles() -> Result<()> {
    moves_in_every_order("moved-raw", [false, false])
}

#[test]
fn an_object_moves_between_charts() -> Result<()> {
    moves_in_every_order("moved-charts", [true, true])
}

#[test]
fn an_object_moves_between_a_chart_and_a_raw_bundle() -> Result<()> {
    moves_in_every_order("moved-mixed", [true, false])
}

#[test]
fn a_renamed_folder_keeps_its_objects_and_a_renamed_release_waits_for_approval() -> Result<()> {
    let world = World::new("renamed", &["a"])?;
    let rename = |from: &str, to: &str| world.repo.git(&["mv", from, to]);
    let named = config_map("'{{ .Release.Name }}'", "1");
    let on_delete =
        "{apiVersion: v1, kind: ConfigMap, metadata: {name: hook, annotations: {helm.sh/hook: pre-delete} } }";
    folder(&world, "raw", "", false, &["x"])?;
    folder(&world, "chart", "", true, &["z"])?;
    world.settle(world.push(&[("chart/templates/named.yaml", &named), ("chart/templates/hook.yaml", on_delete)])?)?;
    let uids = || ["x", "z", "renamed-chart"].map(|name| world.uid(&format!("configmaps/{name}")).unwrap());
    let before = uids();

    rename("raw", "plain")?;
    world.push(&[("plain/fleet.yaml", "defaultNamespace: renamed\npaused: true")])?;
    until_warning(&world, "stays until the bundle renamed-plain has taken it over")?;
    world.settle(world.push(&[("plain/fleet.yaml", "defaultNamespace: renamed")])?)?;
    until_null(|| world.deployment("a", "renamed-raw"))?;

    rename("chart", "app")?;
    world.until_commit(&world.push(&[])?, "Stalled", "its chart has moved to the bundle renamed-app")?;
    world.until("bundles", "renamed-app", "Pending", "another release name in the bundle renamed-chart")?;
    world
        .settle(world.push(&[("app/fleet.yaml", "defaultNamespace: renamed\nhelm: {releaseName: renamed-chart}")])?)?;
    until_null(|| world.deployment("a", "renamed-chart"))?;
    assert_eq!(uids(), before);
    assert_eq!(world.deployment("a", "renamed-app")?["status"]["release"], "renamed/renamed-chart:2");

    rename("app", "last")?;
    world.until_commit(
        &world.push(&[("last/fleet.yaml", "defaultNamespace: renamed")])?,
        "Stalled",
        "its chart has moved",
    )?;
    eventually(|| world.lab.tidegate("-n renamed approve renamed-last"))?;
    until_null(|| world.deployment("a", "renamed-app"))?;
    world.until("bundles", "renamed-last", "Ready", "")?;
    assert_eq!(uids(), [&before[0], &before[1], ""].map(String::from));
    assert_eq!(
        world.values("renamed-last")? + &world.helm("a", "list -q")? + &world.uid("configmaps/hook")?,
        "1renamed-last\n"
    );
    Ok(())
}

#[test]
fn a_change_that_would_remove_too_much_waits_for_approval() -> Result<()> {
    let world = World::new("brake", &["a ring=1", "b ring=1", "c ring=1"])?;
    let gitrepo = |targets: &str| world.gitrepo(&format!("rolloutStrategy: {{removalLimit: 2}}, targets: [{targets}]"));
    let (ring, waits) =
        ("{clusterSelector: {matchLabels: {ring: '1'}}}", "more than the removalLimit of 2 deployments");
    let names = ["p", "q", "r", "s"];
    names.iter().try_for_each(|name| folder(&world, name, "", false, &[name]))?;
    gitrepo(ring)?;
    let commit = world.settle(world.push(&[])?)?;
    let all = || names.iter().map(|name| world.values(name)).collect::<Result<String>>();
    let until_held = |bundle: &str, count: i64| {
        eventually(|| {
            let status = world.get("bundles", &format!("brake-{bundle}"))?["status"].clone();
            ensure!(status["heldRemovals"]["count"].as_i64().unwrap_or(0) == count, "{status}");
            Ok(())
        })
    };

    // A selector takes each bundle from three clusters. What is left of the mistake while it is mended stays held.
    gitrepo("{clusterName: nobody}")?;
    names.iter().try_for_each(|name| until_held(name, 3))?;
    gitrepo("{clusterName: a}, {clusterName: b}")?;
    names.iter().try_for_each(|name| until_held(name, 1))?;
    gitrepo(ring)?;
    world.until_commit(&commit, "Ready", "")?;
    names.iter().try_for_each(|name| until_held(name, 0))?;

    // A label takes four bundles from one cluster. An approval does not hold for the next time.
    world.kubectl("label cluster c ring-")?;
    names.iter().try_for_each(|name| until_held(name, 1))?;
    world.until_commit(&commit, "Stalled", waits)?;
    assert_eq!(all()?, "pppqqqrrrsss");
    world.lab.tidegate("-n brake approve brake-p")?;
    world.until_values("p", "pp-")?;
    world.kubectl("label cluster c ring=1")?;
    world.until_values("p", "ppp")?;
    world.until_commit(&commit, "Ready", "")?;
    names.iter().try_for_each(|name| until_held(name, 0))?;
    world.kubectl("label cluster c ring-")?;
    names.iter().try_for_each(|name| until_held(name, 1))?;
    assert_eq!(all()?, "pppqqqrrrsss");
    world.kubectl("label cluster c ring=1")?;

    // A folder takes one bundle from three clusters.
    world.repo.git(&["rm", "-r", "p"])?;
    world.until_commit(&world.push(&[])?, "Stalled", "tidegate approve brake-p")?;
    world.repo.git(&["revert", "--no-commit", "HEAD"])?;
    world.settle(world.push(&[])?)?;
    names.iter().try_for_each(|name| until_held(name, 0))?;
    assert_eq!(all()?, "pppqqqrrrsss");
    world.repo.git(&["rm", "-r", "p"])?;
    world.push(&[])?;
    until_held("p", 3)?;
    world.lab.tidegate("-n brake approve brake --gitrepo")?;
    world.until_values("p", "---")?;
    until_null(|| world.get("bundles", "brake-p"))?;

    // Three folders take three bundles from one cluster. Deleting the GitRepo needs no approval.
    names[1..].iter().try_for_each(|name| folder(&world, name, "", false, &[name]))?;
    world.gitrepo("rolloutStrategy: {removalLimit: 3}, targets: [{clusterName: a}]")?;
    names[1..].iter().try_for_each(|name| world.until_values(name, &format!("{name}--")))?;
    gitrepo("{clusterName: a}")?;
    world.until("gitrepos", "brake", "Ready", "")?;
    world.repo.git(&["rm", "-r", "q", "r", "s"])?;
    folder(&world, "t", "", false, &["t"])?;
    world.push(&[])?;
    names[1..].iter().try_for_each(|name| until_held(name, 1))?;
    assert_eq!(all()?, "---q--r--s--");
    world.kubectl("delete gitrepo brake --timeout=60s")?;
    names.iter().try_for_each(|name| world.until_values(name, "---"))
}

#[test]
fn no_rename_or_typing_error_costs_a_volume() -> Result<()> {
    let world = World::new("volumes", &["a"])?;
    let claim = "{apiVersion: v1, kind: PersistentVolumeClaim, metadata: {name: '{{ .Release.Name }}'},
        spec: {accessModes: [ReadWriteOnce], resources: {requests: {storage: 1Gi}}}}";
    let settings = |more: &str| format!("defaultNamespace: volumes\n{more}");
    for name in ["old/one", "old/two"] {
        folder(&world, name, "", true, &[])?;
        world.repo.write(&format!("{name}/templates/all.yaml"), claim)?;
    }
    folder(&world, "other", "", false, &["other"])?;
    world.gitrepo(EVERYWHERE)?;
    world.until_commit(&world.push(&[])?, "NotReady", "NotReady(2)")?;
    let uids = || ["one", "two"].map(|name| world.uid(&format!("persistentvolumeclaims/volumes-old-{name}")).unwrap());
    let before = uids();

    // Both instances move at once, one with a mistake and another name for its chart.
    world.repo.git(&["mv", "old", "new"])?;
    let renamed = CHART.replace("app", "other");
    let commit = world.push(&[("new/two/fleet.yaml", "paused: maybe"), ("new/two/Chart.yaml", &renamed)])?;
    world.until_commit(&commit, "Stalled", "paused must be")?;
    world.push(&[("new/two/fleet.yaml", &settings(""))])?;
    for name in ["one", "two"] {
        world.until("bundles", &format!("volumes-old-{name}"), "Stalled", "its chart has moved")?;
    }
    for name in ["one", "two"] {
        world.push(&[(
            &format!("new/{name}/fleet.yaml"),
            &settings(&format!("helm: {{releaseName: volumes-old-{name}}}")),
        )])?;
        until_null(|| world.deployment("a", &format!("volumes-old-{name}")))?;
    }
    world.push(&[("new/two/fleet.yaml", &settings("# helm: {releaseName: volumes-old-two}"))])?;
    world.until("bundles", "volumes-new-two", "NotReady", "volumes-old-two extra (is kept")?;
    assert_eq!(uids(), before);
    Ok(())
}

#[test]
fn a_volume_outlives_a_typing_error_even_if_no_deploy_has_succeeded() -> Result<()> {
    let world = World::new("unproven", &["a"])?;
    let claim = |name| {
        format!(
            "---\n{{apiVersion: v1, kind: PersistentVolumeClaim, metadata: {{name: '{name}'}},
              spec: {{accessModes: [ReadWriteOnce], resources: {{requests: {{storage: 1Gi}} }} }} }}"
        )
    };
    // Both fail only after the claim is written.
    let hook =
        job("h", "failing", "").replace("name: h", "name: h, annotations: {helm.sh/hook: 'post-install,post-upgrade'}");
    let site = "{apiVersion: unproven.example.com/v1, kind: Site, metadata: {name: Not_Valid}}";
    folder(&world, "chart", "", true, &[])?;
    folder(&world, "raw", "", false, &[])?;
    world.push(&[
        ("chart/templates/all.yaml", &claim("{{ .Release.Name }}")),
        ("chart/templates/bad.yaml", &format!("---\n{hook}")),
        ("raw/templates/all.yaml", &claim("unproven-raw")),
        ("raw/bad.yaml", &format!("---\n{}\n---\n{site}", crd("unproven.example.com"))),
    ])?;
    world.gitrepo(EVERYWHERE)?;
    let names = ["unproven-chart", "unproven-raw"];
    names.iter().try_for_each(|name| world.until("bundles", name, "ErrApplied", "").map(drop))?;
    let uids = || names.map(|name| world.uid(&format!("persistentvolumeclaims/{name}")).unwrap());
    let before = eventually(|| Some(uids()).filter(|uids| !uids.contains(&String::new())).context("no claim"))?;

    world.repo.git(&["rm", "chart/templates/bad.yaml", "raw/bad.yaml"])?;
    world.push(&[
        ("chart/fleet.yaml", "defaultNamespace: unproven\nhelm: {releaseName: typo}"),
        ("raw/fleet.yaml", "defaultNamespace: unproven-typo"),
    ])?;
    for name in names {
        world.until("bundles", name, "NotReady", &format!("unproven/{name} extra (is kept"))?;
    }
    assert_eq!(uids(), before);
    Ok(())
}

#[test]
fn a_move_waits_for_a_suspension_and_brings_its_change_to_an_exempt_field() -> Result<()> {
    let world = World::new("carried", &["a"])?;
    let settings = "diff: {comparePatches: [{jsonPointers: [/data/value]}]}\nrolloutStrategy: {removalLimit: 0}";
    folder(&world, "one", settings, false, &["x", "z"])?;
    world.settle(world.push(&[])?)?;
    world.on("a", "annotate configmap z tidegate.io/suspend=true")?;
    until_warning(&world, "suspended")?;
    world.repo.git(&["rm", "-r", "one"])?;
    folder(&world, "two", settings, false, &["x", "z"])?;
    world.until_commit(&world.push(&[])?, "ErrApplied", "while the bundle carried-one is suspended")?;
    world.on("a", "annotate configmap z tidegate.io/suspend-")?;
    world.until_values("x", "two")?;
    // With nothing left to delete, the old one needs no approval.
    until_null(|| world.deployment("a", "carried-one"))
}

#[test]
fn a_change_that_was_cut_short_stays_marked_until_its_last_bundle_is_written() -> Result<()> {
    let world = World::new("resumed", &[])?;
    folder(&world, "one", "", false, &["a"])?;
    folder(&world, "two", "paused: maybe", false, &["b"])?;
    world.says("apply shop one two", 1, &["paused must be"]);
    let mut watch = world.lab.hub.command(tidegate_e2e::tool("kubectl")?);
    let shown = r"jsonpath={.metadata.name}{.metadata.annotations}{'\n'}";
    watch.args(["-n", "resumed", "get", "bundles", "--watch", "-o", shown]);
    let watch = world.lab.spawn("resumed-watch", &mut watch)?;
    let until_seen = |name: &str| eventually(|| watch.whole_log().find(name).context("the watch has not shown it"));
    until_seen("shop-one")?;
    folder(&world, "two", "", false, &["b"])?;
    world.says("apply shop one two", 0, &[]);
    until_seen("shop-two")?;
    let events = watch.whole_log();
    assert!(
        events.lines().take_while(|line| line.starts_with("shop-one")).all(|line| line.contains("unpublished")),
        "{events}"
    );
    Ok(())
}

#[test]
fn an_object_stays_while_the_values_of_its_receiver_cannot_be_read() -> Result<()> {
    let world = World::new("unreadable", &["a"])?;
    let member = world.member("a");
    member.kubectl("create namespace unreadable")?;
    member.kubectl("-n unreadable-agent create serviceaccount tenant")?;
    let allow_in = |namespace: &str| {
        member.kubectl(&format!("-n {namespace} create role edit --verb=* --resource=configmaps,secrets"))?;
        member.kubectl(&format!(
            "-n {namespace} create rolebinding edit --role=edit --serviceaccount=unreadable-agent:tenant"
        ))
    };
    allow_in("unreadable")?;
    member.apply(
        "---\n{apiVersion: v1, kind: ConfigMap, metadata: {name: values, namespace: unreadable-agent},
          data: {values.yaml: 'takes: true'}}",
    )?;
    folder(&world, "one", "", false, &["a", "x"])?;
    folder(&world, "two", "serviceAccount: tenant", true, &["b"])?;
    world.settle(world.push(&[])?)?;
    let before = world.uid("configmaps/x")?;

    let settings =
        "serviceAccount: tenant\nhelm: {valuesFrom: [{configMapKeyRef: {name: values, namespace: unreadable-agent}}]}";
    folder(&world, "one", "", false, &["a"])?;
    folder(&world, "two", &format!("{settings}\npaused: true"), true, &["b"])?;
    let template = format!("{{{{ if .Values.takes }}}}\n---\n{}\n{{{{ end }}}}", config_map("x", "two"));
    world.push(&[("two/templates/x.yaml", &template)])?;
    until_warning(&world, "unreadable/x stays until the bundle unreadable-two can be rendered")?;
    assert_eq!(world.uid("configmaps/x")?, before);

    // The render that lacked the values is not cached.
    allow_in("unreadable-agent")?;
    until_warning(&world, "unreadable/x stays until the bundle unreadable-two has taken it over")?;
    folder(&world, "two", settings, true, &["b"])?;
    world.settle(world.push(&[])?)?;
    assert_eq!(world.values("x")?, "two");
    assert_eq!(world.uid("configmaps/x")?, before);
    Ok(())
}
