//! Where submodules, charts and redirects may lead the hub. Every address here is that of a listener of the test's own.

use std::fs;
use std::net::TcpListener;

use anyhow::Result;
use tidegate_e2e::git_https::{HttpsServer, Proxy};
use tidegate_e2e::git_ssh::SshServer;
use tidegate_e2e::{Certificate, ChartGit, ChartRepository, Guard, Lab, Registry};
use tidegate_fetch::charts::{Access, Error, Fetcher};
use tidegate_fetch::git::{Auth, Commit, GitError, GitRef, Mirrors, Origin, resolve};
use tidegate_fetch::{Reach, Refusal};
use tidegate_model::base::resources::Files;
use tidegate_model::targeting::repo_patterns::RepoPatterns;
use tidegate_render::scan::Tree;

use crate::private_git::{add_submodule, until_read};
use crate::remote_charts::{PLAIN, access, chart, helm};
use crate::world::*;

/// A listener that nothing may connect to.
struct Unvisited(TcpListener);

impl Unvisited {
    fn on(loopback: &str) -> Result<Self> {
        let listener = TcpListener::bind((loopback, 0))?;
        listener.set_nonblocking(true)?;
        Ok(Self(listener))
    }

    fn port(&self) -> u16 {
        self.0.local_addr().unwrap().port()
    }

    #[track_caller]
    fn check(&self) {
        assert!(self.0.accept().is_err(), "it was connected to");
    }
}

/// That of a repository on another machine.
fn remote(listed: &[&str]) -> Reach {
    Reach { is_remote: true, listed: listed.iter().map(|it| it.parse().unwrap()).collect(), ..Reach::default() }
}

fn matching(patterns: &[&str]) -> Reach {
    Reach { patterns: RepoPatterns(patterns.iter().map(ToString::to_string).collect()), ..Reach::default() }
}

/// Errors cross a scan as text, so a refusal is told by the setting that it names.
const BY_ADDRESS: &str = "--allow-local-address";
const BY_PATTERN: &str = "allowedRepoPatterns";

#[track_caller]
fn refused<T>(outcome: Result<T, Error>, by: &str) {
    let error = outcome.err().expect(by);
    assert!(error.message.contains(by), "{error}");
}

#[test]
fn no_index_redirect_realm_or_dependency_leads_out_of_reach() -> Result<()> {
    let unvisited = Unvisited::on("127.0.0.2")?;
    let elsewhere = format!("http://127.0.0.2:{}", unvisited.port());
    let repository = ChartRepository::start()?;
    for version in ["1.0.0", "2.0.0", "3.0.0"] {
        repository.add(chart("web", version)?.path())?;
    }
    let index = repository.folder().join("index.yaml");
    fs::write(&index, fs::read_to_string(&index)?.replace("- web-2", &format!("- {elsewhere}/web-2")))?;
    repository.redirect("web-3.0.0.tgz", &format!("{elsewhere}/web-3.0.0.tgz"));
    let mut issuer = ChartRepository::start()?;
    issuer.url.clone_from(&elsewhere);
    let registry = Registry::start_with(Guard::Token(&issuer))?;
    let in_registry = format!("{}/web", registry.url);
    let dependent = format!("{CHART}\ndependencies: [{{name: web, version: 1.0.0, repository: '{elsewhere}'}}]");

    for (reach, by) in [(remote(&["127.0.0.1"]), BY_ADDRESS), (matching(&[&repository.url, &in_registry]), BY_PATTERN)]
    {
        let (fetcher, access) = (Fetcher::default(), access(&[PLAIN], "").within(reach));
        let get = |repo: &str, name: &str, version: &str| fetcher.chart(&helm(repo, name, version), "app", &access);
        get(&repository.url, "web", "1.0.0")?;
        refused(get(&repository.url, "web", "2.0.0"), by);
        refused(get(&repository.url, "web", "3.0.0"), by);
        refused(get(&elsewhere, "web", "1.0.0"), by);
        refused(get(&in_registry, "", "1.0.0"), by);
        refused(get(&format!("{}/web", elsewhere.replace("http", "oci")), "", "1.0.0"), by);
        refused(get("", &format!("{elsewhere}/web.tgz"), ""), by);
        refused(get("", &format!("git::{elsewhere}/web"), ""), by);
        let mut files = Files::from([("Chart.yaml".into(), dependent.clone().into())]);
        refused(fetcher.complete(&mut files, "app", &access, true, &|path| panic!("{path} was read")), by);
    }
    unvisited.check();
    Ok(())
}

#[test]
fn a_cached_chart_is_not_served_to_one_who_could_not_fetch_it() -> Result<()> {
    let (repository, git, fetcher) = (ChartRepository::start()?, ChartGit::start()?, Fetcher::default());
    repository.add(chart("web", "1.0.0")?.path())?;
    git.repository.write("Chart.yaml", CHART)?;
    let in_git = format!("git::{}?ref={}", git.repository.url, git.repository.push("First")?);
    let by_name = repository.url.replace("127.0.0.1", "localhost");
    for options in [helm(&repository.url, "web", "1.0.0"), helm(&by_name, "web", "1.x"), helm("", &in_git, "")] {
        let get = |reach| fetcher.chart(&options, "app", &Access::default().within(reach));
        get(Reach::default())?;
        refused(get(remote(&[])), BY_ADDRESS);
        refused(get(matching(&["https://charts.example.com/.*"])), BY_PATTERN);
    }
    Ok(())
}

#[test]
fn no_submodule_or_redirect_of_a_remote_repository_leads_to_loopback() -> Result<()> {
    let lab = shared_lab();
    let (https, ssh) = (HttpsServer::start(lab, Certificate::Issued, "")?, SshServer::start(lab)?);
    let auth = Auth {
        ca_bundle: https.authority.clone().into(),
        ssh_private_key: ssh.private_key("ed25519")?,
        known_hosts: ssh.known_as("host-ed25519")?,
        ..Auth::default()
    };
    let (outer, inner) = (lab.git.create("reach-outer")?, lab.git.create("reach-inner")?);
    inner.write("a", "1")?;
    let pinned = inner.push("First")?;
    let served = [https.url("reach-inner"), ssh.url(&inner), inner.url.clone(), "../reach-inner.git".into()];
    let unvisited = Unvisited::on("127.0.0.1")?;
    let port = unvisited.port();
    let unserved = ["http://127.0.0.1", "http://localhost", "ssh://127.0.0.1", "git://localhost"];
    let urls: Vec<String> = served.iter().cloned().chain(unserved.map(|host| format!("{host}:{port}/a"))).collect();
    for (index, url) in urls.iter().enumerate() {
        add_submodule(&outer, &index.to_string(), url, &pinned)?;
    }
    outer.push("Submodules")?;

    let read = |reach: Reach, count: usize| {
        let origin = Origin::new(&outer.url, &auth, &reach)?;
        let mut mirrors = Mirrors::new(&lab.folder().join("reach"));
        let commit = Commit::fetch(&mut mirrors, &origin, &resolve(&origin, GitRef::DefaultBranch)?)?;
        anyhow::Ok((0..count).map(|index| commit.read(&format!("{index}/a"))).collect::<Vec<_>>())
    };
    for (reach, by) in [(remote(&[]), BY_ADDRESS), (matching(&[&outer.url]), BY_PATTERN)] {
        for (url, outcome) in urls.iter().zip(read(reach, urls.len())?) {
            let error = outcome.unwrap_err().to_string();
            assert!(error.contains(by), "{url}: {error}");
        }
    }
    for reach in [remote(&["127.0.0.1"]), matching(&[".*/reach-inner(.git)?"])] {
        for outcome in read(reach, served.len())? {
            assert_eq!(outcome?, b"1");
        }
    }

    let moved = format!("https://127.0.0.1:{}/moved/{port}/a.git", https.port);
    let follow = |reach| resolve(&Origin::new(&moved, &auth, &reach)?, GitRef::DefaultBranch).map(drop);
    assert_eq!(follow(remote(&[])), Err(Refusal::Loopback([127, 0, 0, 1].into()).into()));
    assert!(matches!(follow(matching(&[&moved])), Err(GitError::Forbidden(_))));
    unvisited.check();
    Ok(())
}

#[test]
fn the_controller_holds_a_repository_to_the_operators_list_and_its_tenants_patterns() -> Result<()> {
    let lab = Lab::start(&[])?;
    let controller = lab.controller()?;
    let mut world = World::in_lab(&lab, "reach", &[])?;
    let charts = ChartRepository::start()?;
    charts.add(chart("web", "1.0.0")?.path())?;
    let commit = world.push(&[("fleet.yaml", &format!("helm: {{repo: '{}', chart: web}}", charts.url))])?;
    let on_loopback = world.repo.url.clone();
    let until_fetched = |world: &World| {
        until_read(world, "reach", &commit)?;
        tidegate_e2e::eventually(|| {
            let repo = world.get("gitrepos", "reach")?;
            anyhow::ensure!(condition(&repo, "Stalled")["status"] != "True", "{}", repo["status"]);
            Ok(())
        })
    };

    // This is the lab's server too, under a name that does not say so.
    world.repo.url = on_loopback.replace("127.0.0.1", "127.1");
    world.gitrepo("")?;
    world.until("gitrepos", "reach", "Stalled", BY_ADDRESS)?;
    assert_eq!(charts.take_requests(), []);
    drop(controller);
    let _controller = lab.controller_with(&["--allow-local-address=127.0.0.1"], &[])?;
    until_fetched(&world)?;
    let bundle = world.get("bundles", "reach")?;
    assert!(!bundle.is_null());

    let restrict = |more: &str| {
        world.put("GitRepoRestriction", "rules", &format!("allowedRepoPatterns: ['{}', {more}]", world.repo.url))
    };
    restrict("")?;
    world.until("gitrepos", "reach", "Stalled", BY_PATTERN)?;
    assert_eq!(world.get("bundles", "reach")?["spec"], bundle["spec"]);
    restrict(&format!("'{}'", charts.url))?;
    until_fetched(&world)
}

#[test]
fn a_proxy_may_be_on_loopback_and_is_asked_for_nothing_out_of_reach() -> Result<()> {
    let lab = Lab::start(&[])?;
    let charts = ChartRepository::start()?;
    charts.add(chart("web", "1.0.0")?.path())?;
    let port: u16 = charts.url.rsplit(':').next().unwrap_or_default().parse()?;
    // Whichever host it is asked for, it tunnels to the charts.
    let proxy = Proxy::start(port)?;
    let environment = [("HTTP_PROXY", proxy.url.as_str()), ("NO_PROXY", "127.0.0.1")];
    let _controller = lab.controller_with(&["--allow-local-address=127.0.0.2"], &environment)?;
    let mut world = World::in_lab(&lab, "tunnelled", &[])?;
    world.repo.url = world.repo.url.replace("127.0.0.1", "127.1");
    let push =
        |host: &str| world.push(&[("fleet.yaml", &format!("helm: {{repo: 'http://{host}:{port}', chart: web}}"))]);

    let commit = push("127.0.0.3")?;
    world.gitrepo("")?;
    world.until_commit(&commit, "Stalled", BY_ADDRESS)?;
    assert_eq!(proxy.tunnels(), 0);
    until_read(&world, "tunnelled", &push("127.0.0.2")?)?;
    assert!(proxy.tunnels() > 0 && !world.get("bundles", "tunnelled")?.is_null());
    Ok(())
}
