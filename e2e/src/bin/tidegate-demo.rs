//! `make demo`: a hub, three members and a repository, taken through a rollout, drift, two bad commits and their fix;
//! then a second repository, with stages.

use std::io::IsTerminal;
use std::path::Path;

use anyhow::{Context, ensure};
use clap::Parser;
use serde_json::Value;
use tidegate_e2e::{Lab, Repository, eventually, free_port, program, tool};
use tidegate_model::base::object::{items, text};

const MEMBERS: [&str; 3] = ["dev", "test", "prod"];
const API: &str = "/apis/fleet.cattle.io/v1alpha1/namespaces/fleet-default";
const WEB: &str = "web/deployment.yaml";

/// Starts a hub and three members on this machine, and takes two repositories through them. Run it with `make demo`.
#[derive(Parser)]
#[command(name = "tidegate-demo")]
struct Arguments {}

fn main() -> anyhow::Result<()> {
    Arguments::parse();
    heading("Starting a hub and three members: real API servers, with a stand-in for the kubelet");
    let lab = Lab::start(&MEMBERS)?;
    let mut running = vec![lab.controller()?];
    for member in &lab.members {
        println!("$ tidegate cluster add {0} --label env={0}", member.name);
        let bootstrap = lab.add_cluster("fleet-default", &member.name, &[&format!("env={}", member.name)])?;
        running.push(lab.agent(member, &bootstrap, &[])?);
    }
    lab.hub.kubectl("-n fleet-default wait --for=condition=Ready clusters --all --timeout=60s")?;
    let address = format!("127.0.0.1:{}", free_port()?);
    running.push(lab.spawn("ui", lab.hub.command(program("tidegate")?).args(["ui", "--listen", &address]))?);
    heading(&format!("The dashboard follows all of this at http://{address}/"));
    let repository = lab.git.create("shop")?;
    tour(&lab, &repository)?;
    tour_of_stages(&lab, &lab.git.create("till")?)?;

    if !std::io::stdin().is_terminal() || !std::io::stdout().is_terminal() {
        heading("Done. In a terminal, the clusters stay up for you to look around");
        return Ok(());
    }
    invite(&lab, &repository, &address)?;
    tokio::runtime::Runtime::new()?.block_on(tokio::signal::ctrl_c())?;
    println!("\nStopping.");
    Ok(())
}

fn tour(lab: &Lab, repository: &Repository) -> anyhow::Result<()> {
    heading("1. A push rolls out, the canary first and then one cluster at a time (examples/shop)");
    repository.copy_from(&Path::new(env!("CARGO_MANIFEST_DIR")).join("../examples/shop"))?;
    let commit = repository.push("Open the shop")?;
    lab.hub.apply(&format!(
        "{{apiVersion: fleet.cattle.io/v1alpha1, kind: GitRepo, metadata: {{name: shop, namespace: fleet-default}},
          spec: {{repo: '{}', pollingInterval: 1s, targets: [{{clusterSelector: {{}}}}]}}}}",
        repository.url
    ))?;
    follow(lab, &commit, "Ready", ["Ready"; 3])?;

    heading("2. Someone edits prod by hand, and it shows as Modified");
    let prod = lab.members.last().context("there is no member")?;
    let scale = |replicas: u8| {
        let arguments = format!("-n shop scale deployment web --replicas={replicas}");
        println!("$ kubectl {arguments}");
        prod.kubectl(&arguments)
    };
    scale(9)?;
    follow(lab, &commit, "Modified", ["Ready", "Modified", "Ready"])?;
    show(lab, repository, "diff")?;
    println!();
    scale(3)?;
    settle(lab, &commit, "Ready", ["Ready"; 3])?;

    heading("3. A bad commit (containerPort: 80800) is ErrApplied on the canary, and reaches no other");
    let good = std::fs::read_to_string(repository.folder.join(WEB))?.replace("nginx:1.28", "nginx:1.29");
    repository.write(WEB, &good.replace("containerPort: 80", "containerPort: 80800"))?;
    follow(lab, &repository.push("Upgrade the web server")?, "ErrApplied", ["ErrApplied", "OutOfSync", "OutOfSync"])?;

    heading("4. A commit that never becomes ready reaches the canary only, and is rolled back after 20 seconds");
    repository.write(WEB, &good.replace("nginx:1.29", "nginx:missing"))?;
    let commit = repository.push("Mend the port, and misspell the image")?;
    settle(lab, &commit, "Stalled", ["OutOfSync"; 3])?;
    ["status", "why shop-web prod", "history shop-web"]
        .iter()
        .try_for_each(|command| show(lab, repository, command))?;

    heading("5. The fix rolls out everywhere");
    repository.write(WEB, &good)?;
    show(lab, repository, "plan --base origin/main")?;
    println!();
    follow(lab, &repository.push("Mend the image")?, "Ready", ["Ready"; 3])
}

fn tour_of_stages(lab: &Lab, repository: &Repository) -> anyhow::Result<()> {
    heading("6. With stages, a whole commit goes from dev to test, and to prod when someone promotes it");
    let release = |version: u8| {
        for name in ["prices", "receipts"] {
            let map = format!(
                "{{apiVersion: v1, kind: ConfigMap, metadata: {{name: {name}}}, data: {{version: '{version}'}}}}"
            );
            repository.write(&format!("{name}/configmap.yaml"), &map)?;
            repository.write(&format!("{name}/fleet.yaml"), "defaultNamespace: till")?;
        }
        repository.push(&format!("Release version {version}"))
    };
    let tidegate = |arguments: &str| show(lab, repository, arguments);
    let wait = |commit: &str, stage: &str| tidegate(&format!("wait till --commit {commit:.12} --stage {stage}"));
    let first = release(1)?;
    let stage = |name: &str| format!("name: {name}, clusterSelector: {{matchLabels: {{env: {name}}}}}");
    let [dev, test, prod] = MEMBERS.map(stage);
    lab.hub.apply(&format!(
        "{{apiVersion: fleet.cattle.io/v1alpha1, kind: GitRepo, metadata: {{name: till, namespace: fleet-default}},
          spec: {{repo: '{}', pollingInterval: 1s, targets: [{{clusterSelector: {{}}}}],
                 stages: [{{{dev}}}, {{{test}, gate: {{soak: 3s}}}}, {{{prod}, requireApproval: true}}]}}}}",
        repository.url
    ))?;
    wait(&first, "test")?;
    lab.tidegate("promote till --to prod")?;
    wait(&first, "prod")?;
    let second = release(2)?;
    wait(&second, "test")?;
    tidegate("stages till")?;
    tidegate("promote till --to prod --yes --reason tested")?;
    wait(&second, "prod")?;

    heading("7. A stage can go back to an earlier commit, and stays there until the next promotion");
    tidegate(&format!("rollback till --gitrepo --stage prod --to {first:.12} --yes --reason complaints"))?;
    wait(&first, "prod")?;
    tidegate("stages till")
}

fn heading(text: &str) {
    println!("\n== {text}\n");
}

/// Prints a command and its output. `plan` and `diff` exit with 2 when they find something.
fn show(lab: &Lab, repository: &Repository, arguments: &str) -> anyhow::Result<()> {
    println!("\n$ tidegate {arguments}");
    let mut command = lab.hub.command(program("tidegate")?);
    let status = command.current_dir(&repository.folder).args(arguments.split(' ')).status()?;
    ensure!(matches!(status.code(), Some(0 | 2)), "tidegate {arguments} failed");
    Ok(())
}

fn follow(lab: &Lab, commit: &str, state: &str, members: [&str; 3]) -> anyhow::Result<()> {
    settle(lab, commit, state, members)?;
    print!("\n$ tidegate status\n{}", lab.tidegate("status")?);
    Ok(())
}

/// Prints each change of the bundle's clusters until the GitRepo is `state` at `commit`, and they are as `members` says.
fn settle(lab: &Lab, commit: &str, state: &str, members: [&str; 3]) -> anyhow::Result<()> {
    let mut shown = String::new();
    eventually(|| {
        let repo = lab.hub.get(&format!("{API}/gitrepos/shop"))?;
        let bundle = lab.hub.get(&format!("{API}/bundles/shop-web"))?;
        ensure!(repo["status"]["commit"] == commit, "the commit has not been read: {}", repo["status"]);
        ensure!(
            bundle["status"]["observedGeneration"] == bundle["metadata"]["generation"],
            "the Bundle has no status yet"
        );
        let line: String = states(&bundle).map(|(member, state)| format!("  {member}: {state:<12}")).collect();
        if line != shown {
            println!("{}", line.trim_end());
            shown = line;
        }
        ensure!(
            repo["status"]["display"]["state"] == state,
            "the GitRepo is not {state}: {}",
            repo["status"]["display"]
        );
        for (member, state) in states(&bundle) {
            let cluster = lab.hub.get(&format!("{API}/clusters/{member}"))?;
            ensure!(cluster["status"]["display"]["state"] == state, "the Cluster {member} is not {state}");
        }
        ensure!(states(&bundle).map(|(_, found)| found).eq(members), "the clusters are not {members:?}");
        Ok(())
    })
}

/// The state of each member, in the order of the rollout.
fn states(bundle: &Value) -> impl Iterator<Item = (&str, &str)> {
    let mut members = MEMBERS;
    members.sort_unstable();
    members.into_iter().map(|member| {
        let mut examples = items(bundle, "/status/summary/nonReadyResources").iter();
        let example = examples.find(|example| example["name"] == format!("fleet-default/{member}"));
        (member, example.map_or("Ready", |example| text(example, "/bundleState")))
    })
}

fn invite(lab: &Lab, repository: &Repository, dashboard: &str) -> anyhow::Result<()> {
    let [ours, tools] =
        [program("tidegate")?, tool("kubectl")?].map(|path| path.parent().unwrap_or(&path).display().to_string());
    let folder = lab.folder().display();
    heading(&format!("Your turn. Open http://{dashboard}/, and in another terminal"));
    println!(
        "export PATH=\"{ours}:{tools}:$PATH\" KUBECONFIG={folder}/hub.kubeconfig\n\
         tidegate status\n\
         kubectl -n fleet-default get gitrepos,bundles,clusters,events\n\
         kubectl --kubeconfig {folder}/prod.kubeconfig -n shop get deployments,pods\n\n\
         Push a commit of your own:\n\n\
         cd {}\n\
         $EDITOR settings/configmap.yaml\n\
         tidegate plan --base origin/main --gitrepo shop\n\
         git commit -am 'Change the greeting' && git push\n\n\
         The logs are in {folder}. Ctrl-C stops everything and deletes that folder.",
        repository.folder.display()
    );
    Ok(())
}
