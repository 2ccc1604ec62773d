//! What restarts, proxies and unusual certificates must not change.

use std::process::Command;

use anyhow::{Result, ensure};
use serde_json::{Value, json};
use tidegate_e2e::git_https::Proxy;
use tidegate_e2e::git_ssh::SshServer;
use tidegate_e2e::{ChartRepository, Lab, eventually, program, run};

use crate::private_git::{secret, until_read};
use crate::remote_charts::chart;
use crate::world::*;

#[test]
fn a_restart_resolves_no_range_anew_and_ssh_goes_through_the_proxy() -> Result<()> {
    let lab = Lab::start(&[])?;
    let (charts, ssh) = (ChartRepository::start()?, SshServer::start(&lab)?);
    let proxy = Proxy::start(ssh.port)?;
    let mut controller = lab.controller_with(&[], &[("HTTPS_PROXY", &proxy.url), ("NO_PROXY", "127.0.0.1")])?;
    let mut world = World::in_lab(&lab, "ranged", &[])?;
    let login = json!({"ssh-privatekey": ssh.private_key("ed25519")?, "known_hosts": ssh.known_as("host-ed25519")?.replace("127.0.0.1", "localhost")});
    secret(&lab, "ranged", "gitcredential", "kubernetes.io/ssh-auth", login)?;
    charts.add(chart("web", "1.0.0")?.path())?;
    let settings = format!("helm: {{repo: '{}', chart: web, version: ^1}}", charts.url);
    let commit = world.push(&[("fleet.yaml", &settings)])?;
    world.repo.url = ssh.url(&world.repo).replace("127.0.0.1", "localhost");
    world.gitrepo("")?;
    until_read(&world, "ranged", &commit)?;
    assert!(proxy.tunnels() > 0);
    let has =
        |version: &str| Ok::<_, anyhow::Error>(world.get("bundles", "ranged")?["spec"].to_string().contains(version));

    charts.add(chart("web", "1.1.0")?.path())?;
    charts.take_requests();
    controller.restart()?;
    controller.until(|| {
        ensure!(charts.take_requests().iter().any(|(file, _)| file == "web-1.1.0.tgz"));
        Ok(())
    })?;
    world.gitrepo("keepResources: true")?;
    until_read(&world, "ranged", &commit)?;
    assert!(has("1.0.0")? && !has("1.1.0")?);

    world.says("sync ranged --force", 0, &[]);
    eventually(|| {
        ensure!(has("1.1.0")?);
        Ok(())
    })
}

#[test]
fn cluster_add_prints_no_kubeconfig_that_cannot_log_in() -> Result<()> {
    let lab = Lab::start(&[])?;
    let _controller = lab.controller()?;
    let world = World::in_lab(&lab, "proxied", &[])?;
    world.says("cluster add a", 0, &["token"]);
    // Like Rancher's proxy, the hub now answers its administrator and no service account.
    lab.hub.kubectl("delete clusterrolebinding system:discovery")?;
    eventually(|| {
        let (code, _, errors) = world.cli("cluster add a")?;
        ensure!(code == 1 && errors.contains("--hub-url"), "{errors}");
        Ok(())
    })
}

#[test]
fn the_cli_reads_no_proxy_as_kubectl_does_and_names_an_old_certificate() -> Result<()> {
    let lab = shared_lab();
    let folder = tempfile::tempdir()?;
    let original = tidegate_model::base::yaml::read(&std::fs::read(&lab.hub.kubeconfig)?)?.remove(0).value;
    let status = |kubeconfig: &Value, no_proxy: &str| {
        let path = folder.path().join("kubeconfig");
        std::fs::write(&path, kubeconfig.to_string())?;
        let mut command = Command::new(program("tidegate")?);
        command.args(["status", "--kubeconfig"]).arg(path);
        let output = command.env("HTTPS_PROXY", "http://127.0.0.1:1").env("NO_PROXY", no_proxy).output()?;
        anyhow::Ok((output.status.success(), String::from_utf8(output.stderr)?))
    };
    assert!(status(&original, "corp.example,,127.0.0.0/8,")?.0);
    assert!(!status(&original, "corp.example")?.0);

    let openssl = |arguments: &str| run(Command::new("openssl").current_dir(&folder).args(arguments.split(' ')), "");
    openssl("req -new -newkey rsa:2048 -nodes -subj /CN=admin -keyout key.pem -out request.pem")?;
    // Later versions of OpenSSL need a flag for what earlier ones do by default.
    openssl("req -x509v1 -key key.pem -subj /CN=admin -config /dev/null -out old.pem")
        .or_else(|_| openssl("x509 -req -in request.pem -signkey key.pem -out old.pem"))?;
    let mut old = original.clone();
    old["users"][0]["user"] = json!({"client-certificate": "old.pem", "client-key": "key.pem"});
    let (succeeded, errors) = status(&old, "*")?;
    assert!(!succeeded && errors.contains("X.509 version 1"), "{errors}");
    Ok(())
}
