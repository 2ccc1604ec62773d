//! Waves, hooks and Jobs within one bundle.

use anyhow::{Result, ensure};
use serde_json::Value;
use tidegate_e2e::eventually;

use crate::world::*;

/// The manifest with these annotations. A comment first keeps Helm from taking it for JSON.
fn with(annotations: &str, manifest: &str) -> String {
    format!(
        "# Ordered\n{}",
        manifest.replacen("metadata: {", &format!("metadata: {{ annotations: {{ {annotations} }}, "), 1)
    )
}

fn in_wave(wave: i32, manifest: &str) -> String {
    with(&format!("tidegate.io/wave: '{wave}'"), manifest)
}

fn hook(events: &str, manifest: &str) -> String {
    with(&format!("helm.sh/hook: '{events}'"), manifest)
}

/// How many Jobs of this name have run, by the Events for their pods.
fn runs(world: &World, job: &str) -> Result<usize> {
    let events = world.live("a", "events")?;
    let is_start = |event: &&Value| event["reason"] == "SuccessfulCreate" && event["involvedObject"]["name"] == job;
    Ok(events["items"].as_array().into_iter().flatten().filter(is_start).count())
}

fn until_runs(world: &World, job: &str, want: usize) -> Result<()> {
    eventually(|| {
        runs(world, job).and_then(|runs| {
            ensure!(runs == want, "{job} ran {runs} times, not {want}");
            Ok(())
        })
    })
}

/// Makes every pod of a Job in this world fail, or no longer, as a database that is down would.
fn set_outage(world: &World, is_on: bool) -> Result<()> {
    let mark = if is_on { "lab/jobs=failing" } else { "lab/jobs-" };
    world.member("a").kubectl(&format!("label --overwrite namespace {} {mark}", world.name)).map(drop)
}

#[test]
fn a_wave_waits_for_the_one_before_it_across_a_restart_and_is_pruned_first() -> Result<()> {
    let mut world = World::new("waves", &["a"])?;
    let migrate = in_wave(-1, &job("migrate", "one", "ttlSecondsAfterFinished: 0"));
    let late = in_wave(1, &config_map("late", "1")).replace("name: late", "name: late, finalizers: [example.com/hold]");
    let commit = world.push_bundle("", &[&migrate, &web("missing"), &late])?;
    world.gitrepo(EVERYWHERE)?;
    world.until_commit(&commit, "WaitApplied", "cannot pull the image")?;
    until_null(|| world.live("a", "jobs/migrate"))?;
    world.start_agent("a")?;
    assert_eq!(world.values("late")?, "-");

    world.on("a", "set image deployment/web web=mended")?;
    eventually(|| {
        ensure!(world.live("a", "deployments/web")?["metadata"]["generation"] == 3);
        Ok(())
    })?;
    assert_eq!((runs(&world, "migrate")?, world.values("late")?), (1, "-".into()));

    world.deploy("", &[&web("web:1"), &late, &config_map("stays", "1")])?;
    let commit = world.push_bundle("", &[&config_map("stays", "1")])?;
    world.until_commit(&commit, "Modified", "example.com/hold")?;
    assert!(!world.live("a", "deployments/web")?.is_null());
    world.on("a", r#"patch configmap late --type=merge -p {"metadata":{"finalizers":null}}"#)?;
    until_null(|| world.live("a", "deployments/web"))
}

#[test]
fn a_hook_runs_at_its_event_anew_each_time() -> Result<()> {
    let world = World::new("raw-hooks", &["a"])?;
    let push = |version: &str| {
        let generated = hook("pre-upgrade", &job("x", version, "")).replace("name: x", "generateName: check-");
        let once =
            with("helm.sh/hook: pre-install, helm.sh/hook-delete-policy: hook-succeeded", &job("seed", "one", ""));
        let manifests = [
            config_map("v", version),
            hook("post-upgrade", &job("after", version, "")),
            hook("pre-install", &config_map("kept", version)),
            hook("test", &job("test", "one", "")),
            hook("pre-delete", &job("drain", "one", "")),
            hook("post-delete", &job("sweep", "one", "")),
            generated,
            once,
        ];
        world.deploy("", &Vec::from_iter(manifests.iter().map(String::as_str)))
    };
    let jobs = || world.on("a", "get jobs -o name");
    push("one")?;
    assert_eq!(jobs()?, "");
    for (version, count) in [("two", 1), ("three", 2)] {
        push(version)?;
        until_runs(&world, "after", count)?;
        assert_eq!((world.values("v")?, world.values("kept")?), (version.into(), "one".into()));
        assert_eq!(jobs()?.matches("/check-").count(), 1);
    }
    world.kubectl("delete gitrepo raw-hooks --timeout=60s")?;
    until_null(|| world.deployment("a", "raw-hooks"))?;
    for (job, count) in [("seed", 1), ("drain", 1), ("sweep", 1), ("test", 0)] {
        until_runs(&world, job, count)?;
    }
    assert_eq!((jobs()?, world.values("kept")?), (String::new(), "-".into()));
    Ok(())
}

#[test]
fn a_failed_job_holds_its_app_until_a_retry_runs_it_again() -> Result<()> {
    let world = World::new("job-retry", &["a"])?;
    world.deploy("", &[&config_map("v", "0")])?;
    let gated = "rolloutStrategy: {progressDeadline: 20s, partitions: [{name: all, clusterSelector: {}, gate: {}}]}";
    for (name, settings, manifest, state) in [
        ("plain", "", job("plain", "one", ""), "NotReady"),
        ("hook", "", hook("pre-upgrade", &job("hook", "one", "")), "ErrApplied"),
        ("wave", gated, in_wave(-1, &job("wave", "one", "")), "ErrApplied"),
    ] {
        let before = world.values("v")?;
        set_outage(&world, true)?;
        let commit = world.push_bundle(settings, &[&manifest, &config_map("v", name)])?;
        eventually(|| {
            let status = world.deployment("a", "job-retry")?["status"].clone();
            ensure!(status["hasFailedJob"] == true && status["display"]["state"] == state, "{status}");
            Ok(())
        })?;
        eventually(|| {
            let status = world.get("bundles", "job-retry")?["status"].clone();
            let has_halted = status["rollout"]["halted"].is_string();
            ensure!(has_halted != settings.is_empty() && status["display"]["state"] == state, "{status}");
            Ok(())
        })?;
        set_outage(&world, false)?;
        assert_eq!((world.values("v")? == before, runs(&world, name)?), (name != "plain", 1), "{name}");
        world.says("retry job-retry", 0, &[]);
        world.until_commit(&commit, "Ready", "")?;
        until_runs(&world, name, 2)?;
        assert_eq!(world.values("v")?, name);
    }
    Ok(())
}

#[test]
fn a_rollback_runs_no_old_job_until_someone_asks() -> Result<()> {
    for (name, is_chart) in [("job-rollback", false), ("job-rollback-chart", true)] {
        let world = World::new(name, &["a"])?;
        let push = |version: &str| {
            let manifests = [
                config_map("v", version),
                job(&format!("migrate-{version}"), "one", ""),
                hook("pre-install,pre-upgrade", &job("hook", version, "")),
                hook("pre-rollback", &job("undo", version, "")),
            ];
            let manifests = Vec::from_iter(manifests.iter().map(String::as_str));
            world.settle(if is_chart { world.push_chart("", &manifests) } else { world.push_bundle("", &manifests) }?)
        };
        push("one")?;
        push("two")?;
        world.says(&format!("rollback {name}"), 0, &[]);
        world.until_values("v", "one")?;
        until_runs(&world, "undo", 1)?;
        eventually(|| {
            ensure!(condition(&world.deployment("a", name)?, "Ready")["status"] == "True");
            Ok(())
        })?;
        assert_eq!((runs(&world, "migrate-one")?, runs(&world, "hook")?), (1, 2), "{name}");

        world.says(&format!("sync {name} --bundle --cluster a"), 0, &[]);
        until_runs(&world, "migrate-one", 2)?;
        until_runs(&world, "hook", 3)?;
    }
    Ok(())
}

#[test]
fn a_rollback_stops_a_hook_that_has_yet_to_run() -> Result<()> {
    for (name, is_chart) in [("stale-hook", false), ("stale-hook-chart", true)] {
        let world = World::new(name, &["a"])?;
        let push = |image: &str| {
            let manifests = [config_map("v", image), hook("pre-install,pre-upgrade", &job("migrate", image, ""))];
            let manifests = Vec::from_iter(manifests.iter().map(String::as_str));
            if is_chart { world.push_chart("", &manifests) } else { world.push_bundle("", &manifests) }
        };
        world.settle(push("one")?)?;
        push("missing")?;
        until_runs(&world, "migrate", 2)?;
        world.says(&format!("rollback {name}"), 0, &[]);
        until_null(|| world.live("a", "jobs/migrate"))?;
        eventually(|| {
            ensure!(condition(&world.deployment("a", name)?, "Ready")["status"] == "True");
            Ok(())
        })?;
        assert_eq!((runs(&world, "migrate")?, world.values("v")?), (2, "one".into()), "{name}");
    }
    Ok(())
}

#[test]
fn a_charts_waves_come_after_its_early_hooks() -> Result<()> {
    let world = World::new("chart-waves", &["a"])?;
    let push = |hook_image: &str, job_image: &str| {
        let first = in_wave(-1, &job(&format!("first-{job_image}"), job_image, ""));
        world.push_chart(
            "",
            &[&hook("pre-install,pre-upgrade", &job("early", hook_image, "")), &first, &config_map("v", job_image)],
        )
    };
    let commit = push("failing", "one")?;
    world.gitrepo(EVERYWHERE)?;
    world.until_commit(&commit, "ErrApplied", "early has failed")?;
    assert!(world.live("a", "jobs/first-one")?.is_null());
    world.settle(push("one", "one")?)?;
    until_runs(&world, "early", 2)?;
    world.until_commit(&push("one", "failing")?, "ErrApplied", "wave -1 has failed")?;
    assert_eq!(world.values("v")?, "one");
    world.settle(push("one", "two")?)?;
    assert!(world.helm("a", "get manifest chart-waves")?.contains("first-two"));
    until_null(|| world.live("a", "jobs/first-one"))
}

#[test]
fn argo_cds_annotations_count_on_request() -> Result<()> {
    let world = World::new("argo", &["a"])?;
    let argo = |annotation: &str, manifest: &str| with(&format!("argocd.argoproj.io/{annotation}"), manifest);
    let push = |first: &str| {
        let manifests = [
            argo("hook: PreSync", &job("before", "one", "")),
            argo("sync-wave: '-1'", &job(&format!("first-{first}"), first, "")),
            config_map("v", first),
            argo("hook: Skip", &config_map("skipped", "1")),
            argo("hook: PostSync", &job("smoke", "one", "")),
            argo("hook: SyncFail", &job("alarm", "one", "")),
        ];
        world.push_bundle("argoAnnotations: true", &Vec::from_iter(manifests.iter().map(String::as_str)))
    };
    world.settle(push("one")?)?;
    world.until_commit(&push("failing")?, "ErrApplied", "wave -1 has failed")?;
    for (job, count) in [("before", 2), ("smoke", 1), ("alarm", 1)] {
        until_runs(&world, job, count)?;
    }
    assert_eq!(world.values("v")? + &world.values("skipped")?, "one-");
    Ok(())
}

#[test]
fn a_copied_secret_comes_before_the_hooks_and_a_new_version_runs_none() -> Result<()> {
    for (name, is_chart) in [("early-copy", false), ("early-copy-chart", true)] {
        let world = World::new(name, &["a"])?;
        world.kubectl("create secret generic db --from-literal=password=a")?;
        let rotate = |password: &str, encoded: &str| {
            world.kubectl(&format!(r#"patch secret db -p {{"stringData":{{"password":"{password}"}}}}"#))?;
            eventually(|| {
                let deployment = world.deployment("a", name)?;
                ensure!(world.live("a", "secrets/db")?["data"]["password"] == encoded);
                let status = &deployment["status"];
                ensure!(
                    status["appliedDeploymentID"] == deployment["spec"]["deploymentID"]
                        || status["hasFailedJob"] == true
                );
                Ok(())
            })
        };
        let push = |image: &str| {
            let settings = "downstreamResources: [{kind: Secret, name: db}]";
            let manifests = [&*hook("pre-install,pre-upgrade", &job("migrate", image, "")), &config_map("v", image)];
            if is_chart { world.push_chart(settings, &manifests) } else { world.push_bundle(settings, &manifests) }
        };
        world.settle(push("one")?)?;
        rotate("b", "Yg==")?;
        assert_eq!(runs(&world, "migrate")?, 1);
        world.until_commit(&push("failing")?, "ErrApplied", "migrate")?;
        rotate("c", "Yw==")?;
        assert!(is_chart || runs(&world, "migrate")? == 2);
    }
    Ok(())
}

#[test]
fn a_new_secret_deletes_no_job_whose_template_it_changes() -> Result<()> {
    let world = World::new("kept-job", &["a"])?;
    world.kubectl(r#"create secret generic db --from-literal=values.yaml={"word":"one"}"#)?;
    let settings = "downstreamResources: [{kind: Secret, name: db}]\nhelm: {valuesFrom: [{secretKeyRef: {name: db}}]}";
    let job = format!("# Job\n{}", job("once", "'{{ .Values.word }}'", ""));
    let commit = world.settle(world.push_chart(settings, &[&job, &config_map("v", "{{ .Values.word }}")])?)?;
    let uid = world.uid("jobs/once")?;
    world.kubectl(r#"patch secret db -p {"stringData":{"values.yaml":"{\"word\":\"two\"}"}}"#)?;
    world.until_values("v", "two")?;
    world.until_commit(&commit, "Ready", "")?;
    assert_eq!(world.uid("jobs/once")?, uid);
    Ok(())
}
