//! `dependsOn`.

use anyhow::Result;

use crate::world::*;

fn push(world: &World, settings: [&str; 2], image: &str, value: &str) -> Result<String> {
    let [app, db] = settings.map(|settings| format!("namespace: {}\n{settings}", world.name));
    world.push(&[
        ("app/fleet.yaml", &app),
        ("app/a.yaml", &config_map("app", value)),
        ("db/fleet.yaml", &db),
        ("db/a.yaml", &web(image)),
    ])
}

#[test]
fn a_dependant_waits_for_the_new_revision_of_its_dependency() -> Result<()> {
    let world = World::new("needs", &["a"])?;
    let named = ["dependsOn: [{name: needs-db}]", ""];
    push(&world, named, "db:missing", "1")?;
    world.gitrepo(EVERYWHERE)?;
    let bundle =
        world.until("bundles", "needs-app", "Pending", "waiting for the dependency needs-db, which is NotReady")?;
    assert_eq!((condition(&bundle, "Stalled")["status"].as_str(), world.values("app")?.as_str()), (Some("False"), "-"));
    world.settle(push(&world, named, "db:1", "1")?)?;

    // One commit changes both, while the old revision of the dependency is Ready.
    push(&world, named, "db:missing", "2")?;
    world.until("bundles", "needs-app", "OutOfSync", "which is NotReady")?;
    assert_eq!(world.values("app")?, "1");

    push(&world, ["dependsOn: [{name: needs-db, acceptedStates: [Ready, NotReady]}]", ""], "db:missing", "2")?;
    world.until_values("app", "2")
}

#[test]
fn a_running_job_holds_its_dependant() -> Result<()> {
    let world = World::new("migration", &["a"])?;
    let job = "{apiVersion: batch/v1, kind: Job, metadata: {name: migrate},
                spec: {template: {spec: {restartPolicy: Never, containers: [{name: a, image: missing}]}}}}";
    world.push(&[("db/fleet.yaml", "namespace: migration"), ("db/a.yaml", job)])?;
    let commit =
        world.push_bundle("dependsOn: [{name: migration-db}]", &[&config_map("v", "{{ braces }} ${ stay }")])?;
    world.gitrepo(EVERYWHERE)?;
    world.until("bundles", "migration", "Pending", "which is NotReady")?;
    let member = world.member("a");
    member.kubectl("-n migration wait --for=jsonpath={.status.active}=1 job/migrate --timeout=60s")?;
    let pod = member.kubectl("-n migration get pods -o name")?;
    member.kubectl(&format!(
        "-n migration wait --for=jsonpath={{.status.containerStatuses}} {} --timeout=60s",
        pod.trim()
    ))?;
    assert_eq!(world.values("v")?, "-");
    member.kubectl(&format!(
        r#"-n migration patch {} --subresource=status -p {{"status":{{"phase":"Succeeded"}}}}"#,
        pod.trim()
    ))?;
    world.settle(commit)?;
    assert_eq!(world.values("v")?, "{{ braces }} ${ stay }");
    Ok(())
}

#[test]
fn a_selector_can_match_later_and_a_cycle_is_named() -> Result<()> {
    let world = World::new("cycle", &["a"])?;
    let selected = "dependsOn: [{selector: {matchLabels: {tier: data}}}]";
    push(&world, [selected, ""], "db:1", "1")?;
    world.gitrepo(EVERYWHERE)?;
    world.until("bundles", "cycle-db", "Ready", "")?;
    world.until("bundles", "cycle-app", "Pending", "no bundle for this cluster matches")?;
    world.settle(push(&world, [selected, "labels: {tier: data}"], "db:1", "1")?)?;

    push(&world, [selected, "labels: {tier: data}\ndependsOn: [{name: cycle-app}]"], "db:2", "2")?;
    world.until("bundles", "cycle-app", "ErrApplied", "cycle-app -> cycle-db -> cycle-app")?;
    assert_eq!(world.values("app")?, "1");
    Ok(())
}
