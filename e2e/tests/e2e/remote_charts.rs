//! Fetching charts from real servers. No cluster is involved.

use std::collections::BTreeMap;
use std::fs;
use std::process::Command;

use anyhow::Result;
use serde_json::json;
use tempfile::TempDir;
use tidegate_api::HelmOptions;
use tidegate_e2e::{ChartGit, ChartRepository, Guard, PASSWORD, Registry, USERNAME, http, run, tool};
use tidegate_fetch::charts::{Access, Error, Fetcher};
use tidegate_model::base::resources::Files;

const LOGIN: [(&str, &str); 2] = [("username", USERNAME), ("password", PASSWORD)];
pub const PLAIN: (&str, &str) = ("basicHTTP", "true");

pub fn chart(name: &str, version: &str) -> Result<TempDir> {
    let folder = tempfile::tempdir()?;
    fs::write(folder.path().join("Chart.yaml"), format!("apiVersion: v2\nname: {name}\nversion: {version}\n"))?;
    fs::create_dir(folder.path().join("templates"))?;
    let template = "apiVersion: v1\nkind: ConfigMap\nmetadata:\n  name: {{ .Chart.Name }}-{{ .Chart.Version }}\n";
    fs::write(folder.path().join("templates/map.yaml"), template)?;
    Ok(folder)
}

pub fn helm(repo: &str, chart: &str, version: &str) -> HelmOptions {
    HelmOptions { repo: repo.into(), chart: chart.into(), version: version.into(), ..HelmOptions::default() }
}

pub fn access(keys: &[(&str, &str)], regex: &str) -> Access {
    let secret: BTreeMap<_, _> = keys.iter().map(|(key, value)| (key.to_string(), value.as_bytes().to_vec())).collect();
    Access::from_secrets(Some(&secret), None, regex, false).expect("the Secret is valid")
}

/// The version that was fetched.
fn version(fetcher: &Fetcher, helm: &HelmOptions, access: &Access) -> Result<String, Error> {
    let files = fetcher.chart(helm, "app", access)?;
    assert!(files.contains_key("templates/map.yaml"), "{:?}", files.keys());
    let metadata = String::from_utf8_lossy(&files["Chart.yaml"]);
    Ok(metadata.lines().find_map(|line| line.strip_prefix("version: ")).unwrap_or_default().to_owned())
}

#[track_caller]
fn refused(outcome: Result<String, Error>, words: &str) -> Error {
    let error = outcome.expect_err(words);
    assert!(error.message.contains(words) && !error.message.contains("sesame"), "{error}");
    error
}

#[test]
fn a_repository_serves_versions_and_ranges() -> Result<()> {
    let repository = ChartRepository::start()?;
    for version in ["1.0.0", "1.1.0+up2", "2.0.0", "3.0.0-rc.1"] {
        repository.add(chart("web", version)?.path())?;
    }
    let (fetcher, none) = (Fetcher::default(), Access::default());
    let get = |name, wanted| version(&fetcher, &helm(&repository.url, name, wanted), &none);
    std::thread::scope(|scope| (0..4).for_each(|_| drop(scope.spawn(|| get("web", "1.0.0").unwrap()))));
    assert_eq!(repository.take_requests(), [("index.yaml".into(), false), ("web-1.0.0.tgz".into(), false)]);

    for (wanted, found) in [("", "2.0.0"), ("^1", "1.1.0+up2"), ("v1.0.0", "1.0.0"), ("*-0", "3.0.0-rc.1")] {
        assert_eq!(get("web", wanted)?, found, "{wanted}");
    }
    refused(get("wbe", ""), "did you mean \"web\"");
    assert!(refused(get("web", "4.0.0"), "such as 3.0.0-rc.1, 2.0.0").transient);
    assert!(!refused(get("web", "newest"), "is not a version or a range").transient);

    let package = repository.add(chart("web", "4.0.0")?.path())?;
    let good = fs::read(&package)?;
    fs::copy(repository.folder().join("web-1.0.0.tgz"), &package)?;
    refused(get("web", "4.0.0"), "but the index says");
    fs::write(package, good)?;
    assert_eq!(get("web", "4.0.0")?, "4.0.0");
    Ok(())
}

#[test]
fn a_private_chart_goes_only_to_those_who_have_the_login() -> Result<()> {
    let repository = ChartRepository::start_private()?;
    repository.add(chart("web", "1.0.0")?.path())?;
    let (fetcher, url) = (Fetcher::default(), &repository.url);
    let get = |access: Access| version(&fetcher, &helm(url, "web", "1.0.0"), &access);
    assert_eq!(get(access(&LOGIN, &format!("^{url}$")))?, "1.0.0");
    repository.take_requests();

    refused(get(Access::default()), "set helmSecretName");
    refused(get(access(&LOGIN, "")), "helmRepoURLRegex is empty");
    refused(get(access(&LOGIN, &url[..url.len() - 1])), "helmRepoURLRegex does not allow");
    assert!(repository.take_requests().iter().all(|(_, had_login)| !had_login));
    refused(get(access(&[LOGIN[0], ("password", "shut sesame")], url)), "credentials were refused");

    let paths = format!("'a*': {{username: {USERNAME}, password: {PASSWORD}}}");
    let paths = BTreeMap::from([("secrets-path.yaml".to_owned(), paths.into_bytes())]);
    let by_path = Access::from_secrets(None, Some(&paths), url, false).unwrap();
    assert!(fetcher.chart(&helm(url, "web", "1.0.0"), "other", &by_path).is_err());
    assert_eq!(get(by_path)?, "1.0.0");

    let inline = url.replace("//", "//reader:open%20sesame@");
    assert_eq!(version(&fetcher, &helm(&inline, "web", ""), &Access::default())?, "1.0.0");
    refused(version(&fetcher, &helm(&format!("{inline}/no?t=sesame"), "web", ""), &Access::default()), "404");
    Ok(())
}

#[test]
fn credentials_follow_neither_a_redirect_nor_an_index_to_another_server() -> Result<()> {
    let (private, other) = (ChartRepository::start_private()?, ChartRepository::start()?);
    for version in ["1.0.0", "2.0.0", "3.0.0"] {
        other.add(chart("web", version)?.path())?;
    }
    let index = fs::read_to_string(other.folder().join("index.yaml"))?;
    let index = index.replace("- web-2", &format!("- {}/web-2", other.url)).replace("- web-3", "- file:///web-3");
    fs::write(private.folder().join("index.yaml"), index)?;
    private.redirect("web-1.0.0.tgz", &format!("{}/web-1.0.0.tgz", other.url));

    let get = |wanted, regex| version(&Fetcher::default(), &helm(&private.url, "web", wanted), &access(&LOGIN, regex));
    get("1.0.0", &private.url)?;
    get("2.0.0", &private.url)?;
    assert_eq!(other.take_requests(), [("web-1.0.0.tgz".into(), false), ("web-2.0.0.tgz".into(), false)]);
    refused(get("3.0.0", &private.url), "refers to a file: URL");
    let both = format!("{}|{}", private.url, other.url);
    get("2.0.0", &both)?;
    get("1.0.0", ".*")?;
    assert_eq!(other.take_requests(), [("web-2.0.0.tgz".into(), true), ("web-1.0.0.tgz".into(), false)]);
    let asking = ChartRepository::start_private()?;
    asking.add(chart("web", "1.0.0")?.path())?;
    private.redirect("web-1.0.0.tgz", &format!("{}/web-1.0.0.tgz", asking.url));
    fs::copy(other.folder().join("web-1.0.0.tgz"), asking.folder().join("web-1.0.0.tgz"))?;
    get("1.0.0", ".*")?;

    private.redirect("index.yaml", "/index.yaml");
    refused(get("1.0.0", &private.url), "redirects more than");
    Ok(())
}

#[test]
fn a_chart_comes_from_a_folder_of_an_archive() -> Result<()> {
    let (server, source) = (ChartRepository::start()?, tempfile::tempdir()?);
    fs::create_dir(source.path().join("all"))?;
    fs::rename(chart("web", "1.0.0")?.keep(), source.path().join("all/web"))?;
    let get =
        |rest: &str| version(&Fetcher::default(), &helm("", &format!("{}/{rest}", server.url), ""), &Access::default());
    for (file, flags) in [("a.tar", "-cf"), ("a.tgz", "-czf")] {
        run(Command::new("tar").current_dir(source.path()).arg(flags).arg(server.folder().join(file)).arg("."), "")?;
        assert_eq!(get(&format!("{file}//all/web?archive=tar"))?, "1.0.0");
        assert_eq!(get(&format!("{file}//all"))?, "1.0.0");
        refused(get(file), "as in //all/web");
    }
    let wrong = refused(get(&format!("a.tgz//all?checksum=sha256:{}", "0".repeat(64))), "its checksum is sha256:");
    let actual = wrong.message.split([' ', ';']).find(|word| word.starts_with("sha256:")).unwrap();
    assert_eq!(get(&format!("a.tgz//all?checksum={actual}"))?, "1.0.0");
    fs::write(server.folder().join("page"), "<html></html>")?;
    assert!(!refused(get("page"), "not a tar or zip archive").transient);
    Ok(())
}

#[test]
fn a_registry_serves_tags_and_ranges() -> Result<()> {
    let registry = Registry::start()?;
    for version in ["1.0.0", "1.1.0+up2", "2.0.0-rc.1"] {
        registry.add(chart("web", version)?.path())?;
    }
    let (fetcher, plain, url) = (Fetcher::default(), access(&[PLAIN], ""), format!("{}/web", registry.url));
    for (wanted, found) in [("", "1.1.0+up2"), ("1.1.0+up2", "1.1.0+up2"), ("~1.0", "1.0.0"), ("*-0", "2.0.0-rc.1")] {
        assert_eq!(version(&fetcher, &helm(&url, "", wanted), &plain)?, found);
        assert_eq!(version(&fetcher, &helm("", &url, wanted), &plain)?, found);
    }
    assert_eq!(version(&fetcher, &helm("", &format!("{url}:1.1.0_up2"), ""), &plain)?, "1.1.0+up2");
    refused(version(&fetcher, &helm(&url, "", "9.0.0"), &plain), "has no version 9.0.0");
    refused(version(&fetcher, &helm(&registry.url, "web", ""), &plain), "must end in the chart's name");
    refused(version(&fetcher, &helm(&url, "", "1.0.0"), &Access::default()), "set basicHTTP");

    let storage = registry.storage().join("docker/registry/v2");
    let digest = fs::read_to_string(storage.join("repositories/charts/web/_manifests/tags/1.0.0/current/link"))?;
    assert_eq!(version(&fetcher, &helm("", &format!("{url}@{digest}"), ""), &plain)?, "1.0.0");
    let tag = |name: &str, digest: &str| {
        let folder = storage.join(format!("repositories/charts/web/_manifests/tags/{name}/current"));
        fs::create_dir_all(&folder).and_then(|()| fs::write(folder.join("link"), digest))
    };
    tag("20240105", &digest)?;
    assert_eq!(version(&Fetcher::default(), &helm(&url, "", ""), &plain)?, "1.1.0+up2");

    let size = fs::metadata(storage.join(format!("blobs/sha256/{}/{}/data", &digest[7..9], &digest[7..])))?.len();
    let kind = "application/vnd.oci.image.index.v1+json";
    let entry = json!({"mediaType": "application/vnd.oci.image.manifest.v1+json", "digest": digest, "size": size});
    let index = json!({"schemaVersion": 2, "mediaType": kind, "manifests": [entry]}).to_string();
    let port = url.split([':', '/']).nth(4).unwrap().parse()?;
    let head =
        format!("Host: registry\r\nConnection: close\r\nContent-Type: {kind}\r\nContent-Length: {}", index.len());
    assert_eq!(http(port, &format!("PUT /v2/charts/web/manifests/indexed HTTP/1.1\r\n{head}\r\n\r\n{index}"))?.0, 201);
    assert_eq!(version(&fetcher, &helm("", &format!("{url}:indexed"), ""), &plain)?, "1.0.0");

    let listing = ChartRepository::start()?;
    fs::write(
        listing.folder().join("index.yaml"),
        format!("entries: {{web: [{{version: 1.0.0, urls: ['{url}:1.0.0']}}]}}"),
    )?;
    assert_eq!(version(&fetcher, &helm(&listing.url, "web", "^1"), &plain)?, "1.0.0");

    let blob = |digest: &str| storage.join(format!("blobs/sha256/{}/{}/data", &digest[7..9], &digest[7..]));
    let manifest: serde_json::Value = serde_json::from_slice(&fs::read(blob(&digest))?)?;
    fs::write(blob(manifest["layers"][0]["digest"].as_str().unwrap()), "rotten")?;
    refused(version(&Fetcher::default(), &helm(&url, "", "1.0.0"), &plain), "does not match its digest");

    drop(registry);
    assert_eq!(version(&fetcher, &helm(&url, "", "1.0.0"), &plain)?, "1.0.0");
    Ok(())
}

#[test]
fn a_registry_may_have_a_password_and_a_ca_of_its_own() -> Result<()> {
    let registry = Registry::start_with(Guard::TlsAndPassword)?;
    registry.add(chart("web", "1.0.0")?.path())?;
    let (fetcher, ca) = (Fetcher::default(), ("cacerts", registry.ca.as_deref().unwrap()));
    let get =
        |keys: &[_], regex| version(&fetcher, &helm(&format!("{}/web", registry.url), "", ""), &access(keys, regex));
    assert_eq!(get(&[LOGIN[0], LOGIN[1], ca], &registry.url)?, "1.0.0");
    assert_eq!(get(&[LOGIN[0], LOGIN[1], ("insecureSkipVerify", "true")], &registry.url)?, "1.0.0");
    refused(get(&LOGIN, &registry.url), "cacerts");
    refused(get(&[LOGIN[0], LOGIN[1], ca], ""), "helmRepoURLRegex is empty");
    refused(get(&[LOGIN[0], ("password", "shut sesame"), ca], &registry.url), "credentials were refused");
    Ok(())
}

#[test]
fn a_token_realm_gets_the_login_if_its_registry_may_have_that() -> Result<()> {
    for (issuer, is_private) in [(ChartRepository::start()?, false), (ChartRepository::start_private()?, true)] {
        let registry = Registry::start_with(Guard::Token(&issuer))?;
        registry.add(chart("web", "1.0.0")?.path())?;
        issuer.take_requests();
        let options = helm(&format!("{}/web", registry.url), "", "1.x");
        let get = |regex: &str| version(&Fetcher::default(), &options, &access(&[LOGIN[0], LOGIN[1], PLAIN], regex));
        if is_private {
            refused(get(&issuer.url), &format!("does not allow {}/web", registry.url));
        } else {
            get(&issuer.url)?;
        }
        assert_eq!(get(&registry.url)?, "1.0.0");
        assert_eq!(issuer.take_requests(), [("token".into(), false), ("token".into(), true)]);
    }
    Ok(())
}

#[test]
fn a_chart_comes_from_a_folder_of_a_git_repository() -> Result<()> {
    let git = ChartGit::start()?;
    let repository = &git.repository;
    repository.write("charts/web/templates/map.yaml", "")?;
    repository.write("charts/web/Chart.yaml", "name: web\nversion: 1.0.0\n")?;
    let first = repository.push("First")?;
    repository.git(&["push", "origin", "HEAD:refs/tags/v1"])?;
    repository.write("charts/web/Chart.yaml", "name: web\nversion: 2.0.0\n")?;
    repository.push("Second")?;

    let fetcher = Fetcher::default();
    let get =
        |rest: &str| version(&fetcher, &helm("", &format!("git::{}{rest}", repository.url), ""), &Access::default());
    for (query, found) in [("", "2.0.0"), ("?ref=main&depth=1", "2.0.0"), ("?ref=v1", "1.0.0")] {
        assert_eq!(get(&format!("//charts/web{query}"))?, found);
    }
    assert_eq!(get(&format!("//charts/web?ref={first}"))?, "1.0.0");
    refused(get(""), "as in //charts/web");
    refused(get("//charts/web?ref=nope"), "nope");
    Ok(())
}

#[test]
fn helm_renders_a_completed_chart_with_its_locked_dependencies() -> Result<()> {
    let (repository, registry) = (ChartRepository::start_private()?, Registry::start()?);
    for version in ["1.0.0", "1.1.0", "2.0.0"] {
        repository.add(chart("db", version)?.path())?;
    }
    registry.add(chart("queue", "3.0.0")?.path())?;
    let packed = fs::read(repository.add(chart("packed", "5.0.0")?.path())?)?;
    let (http, oci) = (&repository.url, &registry.url);
    let declared = format!(
        "apiVersion: v2\nname: app\nversion: 1.0.0\ndependencies:
        - {{name: db, alias: old, version: ^1, repository: '{http}'}}
        - {{name: db, alias: new, version: ^2, repository: '{http}'}}
        - {{name: queue, version: 3.x, repository: '{oci}'}}
        - {{name: packed, version: 5.0.0}}"
    );
    let lock = format!("dependencies: [{{name: db, version: 1.0.0, repository: '{http}'}}]");
    let mut files = Files::from([
        ("Chart.yaml".into(), declared.into()),
        ("Chart.lock".into(), lock.into()),
        ("charts/packed-5.0.0.tgz".into(), packed),
    ]);
    let mut complete = |regex: &str| {
        let access = access(&[LOGIN[0], LOGIN[1], PLAIN], regex);
        Fetcher::default().complete(&mut files, "app", &access, true, &|path| panic!("{path} was read"))
    };
    refused(complete(oci).map(|()| String::new()), "dependency db: ");
    complete(http)?;

    let folder = tempfile::tempdir()?;
    for (path, content) in &files {
        let path = folder.path().join(path);
        path.parent().map(fs::create_dir_all).transpose()?;
        fs::write(path, content)?;
    }
    let mut template = Command::new(tool("helm")?);
    let rendered = run(template.env("KUBECONFIG", "/dev/null").args(["template", "app"]).arg(folder.path()), "")?;
    let mut names: Vec<&str> = rendered.lines().filter_map(|line| line.strip_prefix("  name: ")).collect();
    names.sort();
    assert_eq!(names, ["new-2.0.0", "old-1.0.0", "packed-5.0.0", "queue-3.0.0"]);
    Ok(())
}

#[test]
fn a_server_at_its_rate_limit_is_left_alone() -> Result<()> {
    let server = ChartRepository::start()?;
    for _ in 0..3 {
        let options = helm(&format!("{}/limited", server.url), "web", "");
        assert!(refused(version(&Fetcher::default(), &options, &Access::default()), "rate limit").transient);
    }
    assert_eq!(server.take_requests().len(), 1);
    Ok(())
}
