//! Moving over from Fleet, and back. The tests make Fleet's objects and release records themselves.

use anyhow::{Context, Result, ensure};
use base64::prelude::{BASE64_STANDARD, Engine};
use serde_json::{Value, json};
use tidegate_e2e::{Lab, eventually, program, run, tool};
use tidegate_model::base::object::{items, text};
use tidegate_model::base::{gzip, yaml};

use crate::world::*;

const FLEET_HOME: &str = "cattle-fleet-system";
const FLEET_AGENT: &str = "---\n{apiVersion: apps/v1, kind: Deployment, metadata: {name: fleet-agent, namespace: cattle-fleet-system},
    spec: {selector: {matchLabels: {app: fleet-agent}}, template: {metadata: {labels: {app: fleet-agent}}, spec: {containers: [{name: a, image: a}]}}}}";

fn parse(text: &str) -> Value {
    yaml::read(format!("---\n{text}").as_bytes()).unwrap().remove(0).value
}

fn workload(name: &str, more: &str) -> String {
    format!(
        "{{apiVersion: apps/v1, kind: Deployment, metadata: {{name: {name} }}, spec: {{selector: {{matchLabels: {{app: {name} }} }},
          template: {{metadata: {{labels: {{app: {name} }} }}, spec: {{containers: [{{name: a, image: 'a:1', {more} }}]}} }} }} }}"
    )
}

fn hook(name: &str, event: &str) -> String {
    format!(
        "{{apiVersion: v1, kind: ConfigMap, metadata: {{name: {name}, annotations: {{helm.sh/hook: {event} }} }} }}"
    )
}

/// Does what Fleet's agent does to deploy a folder as revision 3. `more` is merged into the release's record.
fn as_fleet(world: &World, folder: &str, is_server_side: bool, manifests: &[&str], more: Value) -> Result<()> {
    let (member, namespace, name) = (world.member("a"), world.name, format!("{}-{folder}", world.name));
    let (mut documents, mut hooks) = (String::new(), Vec::new());
    for manifest in manifests {
        let mut object = parse(manifest);
        let marks = json!({"labels": {"objectset.rio.cattle.io/hash": "6c14a088"}, "annotations": {"objectset.rio.cattle.io/id": format!("default-{name}")}});
        json_patch::merge(&mut object["metadata"], &marks);
        if manifest.contains("helm.sh/hook") {
            hooks.push(
                json!({"name": object["metadata"]["name"], "kind": object["kind"], "manifest": yaml::write(&object)?}),
            );
        } else {
            documents += &format!("---\n{}", yaml::write(&object)?);
            let annotations = json!({"meta.helm.sh/release-name": name, "meta.helm.sh/release-namespace": namespace});
            let marks = json!({"labels": {"app.kubernetes.io/managed-by": "Helm"}, "annotations": annotations});
            json_patch::merge(&mut object["metadata"], &marks);
        }
        let verb: &[&str] = if is_server_side { &["apply", "--server-side"] } else { &["create"] };
        let mut kubectl = member.command(tool("kubectl")?);
        run(kubectl.args(verb).args(["-n", namespace, "--field-manager=fleetagent", "-f-"]), &object.to_string())?;
    }
    let mut release = json!({
        "name": name, "namespace": namespace, "version": 3, "info": {"status": "deployed"}, "manifest": documents, "hooks": hooks,
        "apply_method": if is_server_side { "ssa" } else { "csa" },
        "chart": {"metadata": {"apiVersion": "v2", "name": "app", "version": "1.0.0", "annotations": {
            "fleet.cattle.io/bundle-id": name, "fleet.cattle.io/agent-namespace": FLEET_HOME, "fleet.cattle.io/service-account": "",
        }}},
    });
    json_patch::merge(&mut release, &more);
    let secret = json!({
        "apiVersion": "v1", "kind": "Secret", "type": "helm.sh/release.v1",
        "metadata": {"name": format!("sh.helm.release.v1.{name}.v3"), "namespace": namespace,
            "labels": {"owner": "helm", "name": name, "status": release["info"]["status"], "version": "3"}},
        "stringData": {"release": BASE64_STANDARD.encode(gzip::pack(release.to_string().as_bytes()))},
    });
    member.apply(&secret.to_string()).map(drop)
}

fn write(world: &World, folder: &str, is_chart: bool, manifests: &[&str]) -> Result<()> {
    world.repo.write(&format!("{folder}/fleet.yaml"), &format!("defaultNamespace: {}", world.name))?;
    if is_chart {
        world.repo.write(&format!("{folder}/Chart.yaml"), CHART)?;
    }
    let file = if is_chart { "templates/all.yaml" } else { "all.yaml" };
    world.repo.write(&format!("{folder}/{file}"), &format!("---\n{}", manifests.join("\n---\n")))
}

/// The UID and the generation of each object, as the given fields.
fn census(world: &World, fields: &str) -> Result<String> {
    world.on("a", &format!("get deployments,configmaps --no-headers -o custom-columns=N:.metadata.name,{fields}"))
}

fn until_report(world: &World, words: &[&str]) -> Result<()> {
    eventually(|| {
        let (_, out, errors) = world.cli("adoption a")?;
        ensure!(words.iter().all(|word| out.contains(word)), "no {words:?} in:\n{out}{errors}");
        Ok(())
    })
}

fn restart_agent(world: &mut World, flags: &[&str]) -> Result<()> {
    world.agents.clear();
    let home = format!("--system-namespace={}-agent", world.name);
    let agent = world.lab.agent(world.member("a"), &world.bootstrap("a"), &[flags, &[&home]].concat())?;
    world.agents.insert("a", agent);
    Ok(())
}

/// Fleet's agent holds up every agent on its member, so these share a lab of their own.
#[test]
fn fleets_deployments_are_adopted_in_place() -> Result<()> {
    let lab = Lab::start(&["a"])?;
    let _controller = lab.controller()?;
    for namespace in [FLEET_HOME, "move", "guard"] {
        lab.members[0].kubectl(&format!("create namespace {namespace}"))?;
    }
    there_and_back(World::in_lab(&lab, "move", &["a"])?)?;
    nothing_is_gained_or_seized(World::in_lab(&lab, "guard", &["a"])?)
}

fn there_and_back(mut world: World) -> Result<()> {
    let (member, env) = (world.member("a"), "env: [{name: OLD, value: a}], livenessProbe: {tcpSocket: {port: 80}}");
    let raw = [workload("raw", env), config_map("dropped", "1")];
    let client_side = workload("client", env);
    let rolled = |value: &str| workload("chart", &format!("env: [{{name: ROLL, value: '{value}'}}]"));
    let hooks = [hook("install", "post-install"), hook("upgrade", "pre-upgrade")];
    let chart = [&*rolled("{{ randAlpha 8 }}-{{ .Release.Revision }}"), &hooks[0], &hooks[1]].join("\n---\n");
    write(&world, "raw", false, &[&raw[0], &raw[1]])?;
    write(&world, "client", false, &[&client_side])?;
    world.repo.write("client/kustomization.yaml", "resources: [all.yaml]")?;
    write(&world, "chart", true, &[&chart])?;
    write(&world, "ahead", true, &[&config_map("ahead", "2"), &hook("ahead-install", "pre-install")])?;
    let templates = json!([{"name": "templates/all.yaml", "data": BASE64_STANDARD.encode(format!("---\n{chart}"))}]);
    as_fleet(&world, "raw", true, &[&raw[0], &raw[1], &config_map("left", "1")], json!({}))?;
    as_fleet(&world, "client", false, &[&client_side], json!({}))?;
    as_fleet(
        &world,
        "chart",
        false,
        &[&rolled("abc-3"), &hooks[0], &hooks[1]],
        json!({"chart": {"templates": templates}}),
    )?;
    as_fleet(&world, "ahead", true, &[&config_map("ahead", "1"), &config_map("ahead-left", "1")], json!({}))?;
    as_fleet(&world, "gone", true, &[&config_map("gone", "1")], json!({}))?;
    // Were Fleet's defaults worked out anew, this one would change.
    world.on("a", r#"patch deployment client --field-manager=fleetagent -p {"spec":{"revisionHistoryLimit":3}}"#)?;
    // A release that never succeeded, a CRD that Fleet keeps, and a variable that Fleet does not see.
    write(&world, "failed", true, &[&config_map("failed", "1"), &hook("failed-install", "pre-install")])?;
    as_fleet(&world, "failed", true, &[&config_map("failed", "1")], json!({"info": {"status": "failed"}}))?;
    let sites = crd("move.example.com");
    write(&world, "kinds", false, &[&sites, &workload("edited", "")])?;
    let kept = sites.replace("metadata: {", "metadata: {annotations: {helm.sh/resource-policy: keep}, ");
    as_fleet(&world, "kinds", true, &[&kept, &workload("edited", "")], json!({}))?;
    world.on("a", "set env deployment/edited HOTFIX=1")?;
    write(&world, "clash", true, &[&config_map("clash", "1"), &hook("theirs", "pre-install")])?;
    world.on("a", "create configmap theirs")?;
    member.apply(FLEET_AGENT)?;
    member.apply(&FLEET_AGENT.replace(FLEET_HOME, "default"))?;
    world.on("a", "wait --for=condition=Available deployments --all --timeout=80s")?;
    world.on("a", "rollout status deployment/edited --timeout=80s")?;
    let (identity, versions) = ("U:.metadata.uid,G:.metadata.generation", "V:.metadata.resourceVersion");
    let (before, untouched) = (census(&world, identity)?, census(&world, versions)?);

    world.push(&[])?;
    world.gitrepo(EVERYWHERE)?;
    until_report(&world, &["blocked    move-clash: the hook configmap.v1 move/theirs would replace"])?;
    std::fs::remove_dir_all(world.repo.folder.join("clash"))?;
    let commit = world.push(&[])?;
    until_null(|| world.get("bundles", "move-clash"))?;
    until_report(
        &world,
        &[
            "a: Fleet's agent runs",
            "unchanged  move-raw: 2 objects",
            "move/left is not in the bundle",
            "unchanged  move-client: 1 object",
            "unchanged  move-chart: 1 object",
            "changes    move-ahead: 1 of 1 object; Helm upgrades",
            "move/ahead would change at /data/value",
            "changes    move-kinds: 1 of 2 objects",
            "move/edited differs; it would be Modified by what was added at /spec/template/spec/containers/0/env",
            "unclaimed  the Helm release move/move-gone",
        ],
    )?;
    world.says("adoption", 2, &[]);
    world.until(
        "bundles",
        "move-raw",
        "Pending",
        "Fleet's agent runs on the member (Deployment cattle-fleet-system/fleet-agent)",
    )?;
    assert_eq!(world.get("bundles", "move-raw")?["status"]["unavailable"], 0);
    assert_eq!(census(&world, versions)?, untouched);

    member.kubectl("-n cattle-fleet-system scale deployment fleet-agent --replicas=0")?;
    world.until_commit(&commit, "Modified", "move/edited")?;
    until_report(&world, &["raw: Ready", "client: Ready", "chart: Ready", "ahead: Ready", "failed: Ready"])?;
    assert_eq!(census(&world, identity)?, before, "no object is replaced, rolled, deleted or made by a hook");
    assert!(member.kubectl("get crd sites.move.example.com -o jsonpath={.metadata.annotations}")?.contains("keep"));
    world.on("a", "set env deployment/edited HOTFIX-")?;
    assert_eq!(world.value("a", "ahead")?, "2");
    until_report(&world, &["deployed   move-raw: Ready", "move/left is not in the bundle", "move/move-gone"])?;
    let revisions = |release: &str| {
        let history: Value = serde_json::from_str(&world.helm("a", &format!("history {release} -o json"))?)?;
        anyhow::Ok(items(&history, "").iter().map(|one| one["revision"].to_string()).collect::<Vec<_>>().join(" "))
    };
    assert_eq!([revisions("move-chart")?, revisions("move-ahead")?], ["3", "3 4"]);
    assert!(!world.helm("a", "get metadata move-chart")?.contains("agent-namespace"), "Fleet would uninstall it");
    assert!(world.helm("a", "uninstall move-raw").unwrap_err().to_string().contains("not found"));

    // What Fleet set goes when git drops it.
    let old_hook = world.uid("configmaps/upgrade")?;
    write(&world, "raw", false, &[&workload("raw", ""), &config_map("added", "1")])?;
    write(&world, "client", false, &[&workload("client", "")])?;
    write(&world, "chart", true, &[&workload("chart", ""), &hooks[0], &hooks[1]])?;
    world.settle(world.push(&[])?)?;
    for name in ["raw", "client", "chart"] {
        let container = &world.live("a", &format!("deployments/{name}"))?["spec"]["template"]["spec"]["containers"][0];
        assert!(container["env"].is_null() && container["livenessProbe"].is_null(), "{container}");
    }
    assert_eq!(
        ["dropped", "left", "ahead-left", "gone"].map(|name| world.value("a", name).unwrap()),
        ["-", "1", "1", "1"]
    );
    assert_ne!(world.uid("configmaps/upgrade")?, old_hook);

    // An object has moved, and its giver is held.
    world.lab.tidegate("-n move pause bundle move-ahead")?;
    write(&world, "ahead", true, &[&config_map("ahead-stays", "1")])?;
    write(&world, "failed", true, &[&config_map("failed", "1"), &config_map("ahead", "3")])?;
    world.push(&[])?;
    world.until_values("ahead", "3")?;
    eventually(|| {
        world.helm("a", "get manifest move-failed")?.contains("name: ahead").then_some(()).context("not yet")
    })?;
    world.until("bundles", "move-failed", "Ready", "")?;

    world.agents.clear();
    let before = census(&world, identity)?;
    run(member.command(program("tidegate-agent")?).args(["--hand-back", "--system-namespace=move-agent"]), "")?;
    assert_eq!(census(&world, identity)?, before);
    let history = |release: &str| {
        member.kubectl(&format!("-n move get secrets -l name={release} -o jsonpath={{..labels.version}}"))
    };
    assert_eq!([history("move-raw")?, history("move-chart")?], ["4", "5"], "Fleet must miss its revision 3");
    assert!(world.helm("a", "get manifest move-raw")?.contains("name: added"));
    assert!(!world.helm("a", "get manifest move-ahead")?.contains("name: ahead"), "Fleet would delete it");
    let live = world.live("a", "deployments/raw")?;
    let managers = items(&live, "/metadata/managedFields").iter().filter(|entry| entry["operation"] == "Apply");
    assert_eq!(managers.map(|entry| text(entry, "/manager")).collect::<Vec<_>>(), ["fleetagent"]);
    assert_eq!(member.kubectl("-n move-agent get secrets -l tidegate.io/record-of -o name")?, "");

    // Fleet's agent is not started after all.
    write(&world, "raw", false, &[&workload("raw", "")])?;
    world.lab.tidegate("-n move resume bundle move-ahead")?;
    world.start_agent("a")?;
    world.settle(world.push(&[])?)?;
    assert_eq!(history("move-raw")?, "");
    Ok(())
}

fn nothing_is_gained_or_seized(mut world: World) -> Result<()> {
    let member = world.member("a");
    member.kubectl("-n cattle-fleet-system create serviceaccount fleet-default")?;
    world.on("a", "create rolebinding fleet --clusterrole=admin --serviceaccount=cattle-fleet-system:fleet-default")?;
    as_fleet(&world, "app", true, &[&config_map("app", "1")], json!({}))?;
    as_fleet(&world, "other", true, &[&config_map("other", "1")], json!({}))?;
    as_fleet(&world, "hooked", true, &[&hook("hook", "pre-delete")], json!({}))?;
    write(&world, "app", false, &[&config_map("app", "1"), &config_map("other", "2")])?;
    write(&world, "hooked", false, &[&hook("hook", "pre-delete")])?;
    world.push(&[])?;
    world.gitrepo(EVERYWHERE)?;
    world.until("bundles", "guard-app", "ErrApplied", "fleet-default, and it would gain the agent's rights")?;

    let account = ["--service-account-namespace=cattle-fleet-system", "--default-service-account=fleet-default"];
    restart_agent(&mut world, &account)?;
    world.until("bundles", "guard-app", "ErrApplied", "guard/other exists and was not deployed by Tidegate")?;
    world.until("bundles", "guard-hooked", "Ready", "")?;

    // Giving up halfway deletes nothing of Fleet's.
    world.kubectl("delete gitrepo guard")?;
    until_null(|| world.deployment("a", "guard-app"))?;
    assert!(world.helm("a", "get metadata guard-app")?.contains("agent-namespace"));
    write(&world, "app", false, &[&config_map("app", "1")])?;
    write(&world, "hooked", false, &[&config_map("hooked", "1")])?;
    let uid = world.uid("configmaps/app")?;
    world.settle(world.push(&[])?)?;
    assert_eq!([world.uid("configmaps/app")?, world.value("a", "other")?], [&*uid, "1"]);

    // The setting is lost in an upgrade; and Fleet's agent comes back, beside which only what is not its own may go.
    restart_agent(&mut world, &[])?;
    world.until("bundles", "guard-app", "ErrApplied", "would gain the agent's rights")?;
    member.kubectl("-n cattle-fleet-system scale deployment fleet-agent --replicas=1")?;
    restart_agent(&mut world, &[account[0], account[1], "--beside-fleet"])?;
    write(&world, "app", false, &[&config_map("app", "2")])?;
    write(&world, "other", false, &[&config_map("other", "2")])?;
    write(&world, "new", false, &[&config_map("new", "1")])?;
    world.push(&[])?;
    world.until_values("new", "1")?;
    world.until_values("app", "2")?;
    world.until("bundles", "guard-other", "Pending", "Fleet's agent runs")?;
    assert_eq!(world.value("a", "other")?, "1");
    Ok(())
}

#[test]
fn import_reads_a_fleet_hub_and_writes_what_ours_accepts() -> Result<()> {
    let (old, new) = (Lab::bare(&[], &[])?, shared_lab());
    let kinds = ["GitRepo", "Bundle", "BundleDeployment", "Cluster", "GitRepoRestriction", "Schedule", "HelmOp"];
    let loose = |kind: &str| {
        let plural = format!("{}s", kind.to_lowercase());
        let names = crd("fleet.cattle.io").replace("sites", &plural).replace("Site", kind);
        format!("---\n{}\n", names.replace("name: v1,", "name: v1alpha1,"))
    };
    old.install_crds(&kinds.map(loose).concat())?;
    old.hub.apply("---\n{apiVersion: v1, kind: Namespace, metadata: {name: from-fleet, labels: {team: shop}}}")?;
    let chart =
        format!(".chart/{}/web/Chart.yaml", tidegate_model::base::names::sha256_hex("web:https://charts.example.com:"));
    let of_shop = "labels: {fleet.cattle.io/repo-name: shop}";
    for (kind, metadata, fields) in [
        ("GitRepoRestriction", "name: rule", "allowedRepoPatterns: [example.com/shop]".into()),
        ("GitRepo", "name: shop", "spec: {repo: 'https://example.com/shop', clientSecretName: login, later: 1}, status: {commit: a}".into()),
        ("Cluster", "name: edge, labels: {env: prod}", "spec: {clientID: a, templateValues: {site: {id: 7}}}".into()),
        ("Schedule", "name: night", "spec: {schedule: '0 0 2 * * *', duration: 1h, targets: {clusters: [{clusterName: edge}]}}".into()),
        ("HelmOp", "name: op", "spec: {helm: {repo: 'https://charts.example.com', chart: op, version: 1.x}, helmSecretName: op}, status: {version: 1.2.0}".into()),
        ("Bundle", &format!("name: shop-web, {of_shop}"), format!("spec: {{helm: {{chart: web, repo: 'https://charts.example.com'}}, targets: [{{clusterName: edge}}], resources: [{{name: {chart}, content: 'version: 1.4.2'}}]}}")),
        ("Bundle", &format!("name: shop-raw, {of_shop}"), "spec: {targets: [{clusterName: edge}], resources: [{name: templates/a.yaml, content: 'a: {{ .Values.a }} {'}]}".into()),
        ("Bundle", &format!("name: shop-odd, {of_shop}"), "spec: {helm: {valuesFiles: [a.yaml]}, resources: [{name: B.YAML}, {name: kustomization.yml}]}".into()),
        ("Bundle", "name: fleet-agent-edge", "spec: {}".into()),
        ("Bundle", "name: by-hand", "spec: {targets: [{clusterName: nowhere}], downstreamResources: [{kind: Secret, name: pull}]}".into()),
        ("BundleDeployment", "name: shop-web, labels: {fleet.cattle.io/cluster: edge, fleet.cattle.io/cluster-namespace: from-fleet}", "spec: {stagedOptions: {serviceAccount: deployer}}".into()),
    ] {
        old.hub.apply(&format!("---\n{{apiVersion: fleet.cattle.io/v1alpha1, kind: {kind}, metadata: {{namespace: from-fleet, {metadata}}}, {fields}}}"))?;
    }
    let versions =
        || old.hub.kubectl(&format!("get -A {} -o jsonpath={{.items[*].metadata.resourceVersion}}", kinds.join(",")));
    let (before, folder) = (versions()?, old.folder().join("from-fleet"));
    let report = old.tidegate(&format!("import -A {}", folder.display()))?;
    assert_eq!(versions()?, before);
    for words in [
        "so `version: 1.2.0` is set\n      HelmOp from-fleet/op",
        "spec.later is not supported",
        "it will not render: templates/a.yaml",
        "the chart web will jump to its newest version unless helm.version pins it; Fleet has 1.4.2\n      Bundle from-fleet/shop-web",
        "it will be refused: spec.repo is not allowed",
        "it runs in UTC",
        "B.YAML is read here",
        "kustomization.yml is read here",
        "helm.valuesFiles is read",
        "deployer\n      from-fleet/edge",
    ] {
        assert!(report.contains(words), "no {words} in:\n{report}");
    }
    assert_eq!(
        std::fs::read_to_string(folder.join("copy.txt"))?,
        "from-fleet secret/login\nfrom-fleet secret/op\nfrom-fleet secret/pull\n"
    );
    assert!(
        old.tidegate(&format!("import -A {}", folder.display()))
            .unwrap_err()
            .to_string()
            .contains("not an empty folder")
    );

    new.hub
        .kubectl(&format!("apply --server-side --validate=strict -f {}", folder.join("0-namespaces.yaml").display()))?;
    new.hub.kubectl(&format!("apply --server-side --validate=strict --dry-run=server -f {}", folder.display()))?;
    let read = |name: &str| {
        anyhow::Ok(yaml::read(&std::fs::read(folder.join(name))?)?.into_iter().map(|one| one.value).collect::<Value>())
    };
    assert_eq!(read("0-namespaces.yaml")?[0]["metadata"]["labels"]["team"], "shop");
    let head = "apiVersion: fleet.cattle.io/v1alpha1";
    let cluster = format!(
        "[{{{head}, kind: Cluster, metadata: {{name: edge, namespace: from-fleet, labels: {{env: prod}}}}, spec: {{templateValues: {{site: {{id: 7}}}}}}}}]"
    );
    assert_eq!(read("5-clusters.yaml")?, parse(&cluster));
    assert_eq!(
        read("7-gitrepos.yaml")?[0]["spec"],
        parse("{repo: 'https://example.com/shop', clientSecretName: login, branch: master}")
    );
    assert_eq!(
        items(&read("9-bundles.yaml")?, "").iter().map(|one| text(one, "/metadata/name")).collect::<Vec<_>>(),
        ["by-hand"]
    );
    Ok(())
}
