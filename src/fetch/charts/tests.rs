//! Tables for the parts of chart fetching that need no server.

use base64::prelude::{BASE64_STANDARD, Engine};
use tar::EntryType;
use tidegate_api::HelmOptions;
use tidegate_model::base::resources::Files;
use tidegate_model::base::{gzip, limits};
use url::Url;

use super::dependencies::ChartReaders;
use super::index::IndexError;
use super::location::{Location, RepositoryChart};
use super::registry::Challenge;
use super::scope::AllowedUrls;
use super::*;

fn url(text: &str) -> Url {
    text.parse().unwrap()
}

fn files(entries: &[(&str, &str)]) -> Files {
    entries.iter().map(|(path, content)| (path.to_string(), content.as_bytes().to_vec())).collect()
}

/// A tar file whose names are written unchecked. The content of a link is its target.
fn tar_of(entries: &[(EntryType, &str, &[u8])]) -> Vec<u8> {
    let mut builder = tar::Builder::new(Vec::new());
    for (kind, path, content) in entries {
        let mut header = tar::Header::new_gnu();
        header.as_old_mut().name[..path.len()].copy_from_slice(path.as_bytes());
        header.set_entry_type(*kind);
        let target: &[u8] = if kind.is_file() { &[] } else { content };
        let content: &[u8] = if kind.is_file() { content } else { &[] };
        header.as_old_mut().linkname[..target.len()].copy_from_slice(target);
        header.set_size(content.len() as u64);
        header.set_cksum();
        builder.append(&header, content).unwrap();
    }
    builder.into_inner().unwrap()
}

fn package(chart: &Files) -> Vec<u8> {
    let paths: Vec<String> = chart.keys().map(|path| format!("chart/{path}")).collect();
    let entries = paths.iter().zip(chart.values()).map(|(path, content)| (EntryType::Regular, &**path, &**content));
    gzip::pack(&tar_of(&entries.collect::<Vec<_>>()))
}

fn describe(location: &Location) -> String {
    match location {
        Location::Repository(RepositoryChart { url, name, version }) => format!("repository {url} {name} {version}"),
        Location::Oci(it) => format!("{} {}", it.url, it.version),
        Location::Archive(it) => format!("archive {} {}", it.url, it.subdir),
        Location::Git(it) => format!("git {} {} {}", it.url.spelling, it.subdir, it.reference),
    }
}

#[test]
fn each_form_of_a_chart_is_recognised() {
    for (repo, chart, want) in [
        ("https://h.test/c", "web", "repository https://h.test/c web 1.0.0"),
        ("oci://h.test:5000/a/web/", "ignored", "oci://h.test:5000/a/web 1.0.0"),
        ("", "oci://h.test/web:1.0.0", "oci://h.test/web 1.0.0"),
        ("", "https://h.test/a.zip//x/y?archive=zip&sig=a%2Fb", "archive https://h.test/a.zip?sig=a%2Fb x/y"),
        ("", "git::https://h.test/r//c?ref=a%2Fb&depth=1", "git https://h.test/r c a/b"),
        ("", "ssh://git@h.test:2222/r.git//c", "git ssh://git@h.test:2222/r.git c "),
        ("", "git@h.test:o/r.git//c?ref=v1+x", "git git@h.test:o/r.git c v1+x"),
        ("", "github.com/o/r/charts/c?ref=v1", "git https://github.com/o/r.git charts/c v1"),
        ("", "gitlab.com/o/group/r.git//c", "git https://gitlab.com/o/group/r.git c "),
        ("", "https://me:1/secret@h.test/r.git", "is ambiguous"),
        ("", "file:///charts/c", "not fetched from this kind of URL"),
        ("", "git::/srv/r.git", "is not valid"),
        ("", "git::file://h.test/r.git", "not fetched from this kind of URL"),
        ("", "s3::https://h.test/c", "not fetched from this kind of URL"),
        ("", "https://h.test/a.tgz//../x", "leads out"),
        ("", "https://h.test/a.tgz?checksum=md5:00", "?checksum= must be"),
        ("", "oci://h.test/web:2.0.0", "differs from the version"),
        ("oci://h.test", "web", "does not name a repository"),
        ("https://me:secret/x@h.test", "web", "is not valid"),
        ("https://h.test", "", "name the chart"),
    ] {
        let helm =
            HelmOptions { repo: repo.into(), chart: chart.into(), version: "1.0.0".into(), ..Default::default() };
        assert!(is_remote(&helm), "{chart}");
        match Location::of(&helm) {
            Ok(location) => assert_eq!(describe(&location), want),
            Err(error) => assert!(error.message.contains(want) && !error.message.contains("secret"), "{error}"),
        }
    }
    for chart in ["", ".", "./chart", "../charts/web", "web@2", "charts/a@b:c", "a:b", "a b@c:d"] {
        assert!(!is_remote(&HelmOptions { chart: chart.into(), ..Default::default() }), "{chart}");
    }
}

#[test]
fn credentials_go_only_where_the_pattern_means() {
    for (pattern, target, want) in [
        ("", "https://a.test", false),
        (".*", "https://a.test/x", true),
        ("https://", "https://a.test/x", true),
        (r"a\.test", "https://a.test", false),
        (r"https://a\.test", "https://A.test:8443/x", true),
        (r"^https://a\.test$", "https://a.test/", true),
        (r"https://a\.test:443/x/", "https://a.test/x", true),
        (r"https://a\.test", "http://a.test", false),
        (r"https://a\.test", "https://a.test.evil.test", false),
        (r"https://a\.test", "https://a.testing", false),
        (r"https://a\.test.*", "https://a.test@evil.test", false),
        (r"https://a\.test:80", "https://a.test:8080", false),
        (r"https://10\.0\.0\.1", "https://10.0.0.12", false),
        (r"https://a\.test|https://a\.test\.org", "https://a.test.org/x", true),
        (r"https://.*\.a\.test", "https://charts.a.test/x", true),
        (r"https://.*\.a\.test", "https://evil.test/.a.test", false),
        (r"https://.*\.a\.test", "https://evil.test/?.a.test", false),
        (r"https://a\.test/team/", "https://a.test/team/../other", false),
        (r"oci://a\.test/team/", "oci://a.test/team/web", true),
    ] {
        assert_eq!(AllowedUrls::new(pattern).unwrap().allows(&url(target)), want, "{pattern} on {target}");
    }
    assert!(AllowedUrls::new("a)|(b").is_err());
}

#[test]
fn a_folder_gets_its_own_entry_then_a_glob_then_the_common_secret() {
    let paths = "apps/*: {username: glob}\n./apps/web/: {userName: exact, password: 1234}\n.: {username: root}";
    let common = files(&[("username", "common")]);
    let paths = files(&[("secrets-path.yaml", paths)]);
    let access = Access::from_secrets(Some(&common), Some(&paths), ".*", false).unwrap();
    for (folder, want) in [("apps/web", "exact"), ("apps/db", "glob"), ("", "root"), ("apps/a/b", "common")] {
        assert_eq!(access.identity(folder).credentials.auth.username, want);
    }
    assert_ne!(access.identity("apps/web").key(&["x"]), access.identity("apps/db").key(&["x"]));
}

#[test]
fn a_faulty_secret_is_named_and_not_quoted() {
    for (key, content, want) in [
        ("other", "", "has no key secrets-path.yaml"),
        ("secrets-path.yaml", "a: {password: *hunter2}", "not valid YAML at line 1"),
        ("secrets-path.yaml", "a: hunter2", "must map each bundle folder"),
        ("secrets-path.yaml", "a: {sshPrivateKey: hunter2!}", "sshPrivateKey is not base64"),
        ("secrets-path.yaml", "a: {caBundle: aHVudGVyMg==}", "caBundle holds no certificate"),
        ("secrets-path.yaml", "a: {basicHTTP: hunter2}", "must be true or false"),
    ] {
        let error = Access::from_secrets(None, Some(&files(&[(key, content)])), "", false).err().unwrap();
        assert!(error.message.contains(want) && !error.message.contains("hunter2"), "{error}");
    }
}

#[test]
fn versions_are_picked_as_helm_picks_them() {
    let offered = ["1.2", "1.2.5", "v1.10.0", "latest", "2.0.0+up1", "2.0.0+up2", "3.0.0-rc.1"];
    for (wanted, want) in [
        ("", Some("2.0.0+up2")),
        ("1.2", Some("1.2")),
        ("~1.2", Some("1.2.5")),
        ("1.10.0", Some("v1.10.0")),
        ("v1", Some("v1.10.0")),
        ("v2.0.0+up1", Some("2.0.0+up1")),
        ("2.0.0+up3", None),
        ("*-0", Some("3.0.0-rc.1")),
        ("latest", Some("latest")),
        (">2", None),
    ] {
        assert_eq!(versions::pick(&offered, wanted).ok().map(|at| offered[at]), want, "{wanted}");
    }
}

#[test]
fn an_index_gives_each_release_its_own_fields() {
    let yaml = "apiVersion: v1\nentries:\n  none:\n  web:\n  - appVersion: &v 1.10\n    urls: [a.tgz, b.tgz]\n    \
        version: *v\n    dependencies: [{version: 9, urls: [x]}]\n    digest: d\n  - version: 2\n  -\n";
    let json = r#"{"entries": {"web": [{"version": "1.10", "digest": "d", "urls": ["a.tgz"]}]}}"#;
    let want = [index::Release { version: "1.10".into(), url: "a.tgz".into(), digest: "d".into() }];
    for text in [yaml, json] {
        assert_eq!(index::read(text.as_bytes()).unwrap().0["web"], want);
    }
    for text in ["", "<html></html>"] {
        assert_eq!(index::read(text.as_bytes()).err(), Some(IndexError::NoEntries), "{text}");
    }
    assert!(matches!(index::read(b"entries: {web: ["), Err(IndexError::Syntax(_))));
}

#[test]
fn a_large_index_is_read_whole() {
    let release = serde_json::json!({"version": "1.0.0", "urls": ["a.tgz"], "description": "Wordy. ".repeat(100)});
    let index = serde_json::json!({"entries": {"web": vec![release; 5_000]}});
    for text in [index.to_string(), tidegate_model::base::yaml::write(&index).unwrap()] {
        assert_eq!(index::read(text.as_bytes()).unwrap().0["web"].len(), 5_000);
    }
}

#[test]
fn urls_in_an_index_start_from_the_repository() {
    for (reference, want) in [
        ("a.tgz", "https://h.test/c/a.tgz?t=1"),
        ("../a.tgz", "https://h.test/a.tgz?t=1"),
        ("//other.test/a.tgz", "https://other.test/a.tgz"),
        ("https://other.test/a.tgz", "https://other.test/a.tgz"),
    ] {
        assert_eq!(repository::resolve(&url("https://h.test/c?t=1"), reference).unwrap().as_str(), want);
    }
}

#[test]
fn the_headers_of_a_registry_are_understood() {
    let bearer = Challenge::Bearer { realm: "https://h.test/t?a=1,b".into(), service: Some("s".into()) };
    assert_eq!(
        Challenge::parse(r#"bearer scope="a:pull,push",Realm="https://h.test/t?a=1,b", service=s"#),
        Some(bearer)
    );
    assert_eq!(Challenge::parse("Basic"), Some(Challenge::Basic));
    assert_eq!(Challenge::parse("Negotiate"), None);
    assert_eq!(manifests::next_page(r#"</a>; rel="prev", </b?last=1>; rel="next""#), Some("/b?last=1"));
}

#[test]
fn every_format_of_archive_is_unpacked() {
    // `c/Chart.yaml`, as packed by the programs xz, bzip2, zstd and zip.
    for packed in [
        "/Td6WFoAAATm1rRGAgAhARYAAAB0L+Wj4Af/AEldADGLxGaDQ4FuRG8CnolviZNfWxcBB8BlD+tpDf7HGNirZhyvRKpraRE0QKjN\
        chARmebHcD2DRzgOQQyV2CxnZ8G9+8/cQkSgTAAAAAAAUVBuOuY6yycAAWWAEAAAADmtk3qxxGf7AgAAAAAEWVo=",
        "QlpoOTFBWSZTWYpGJ1MAAC/fgMqQQAHtEAgABABqRx4gBCggAFRE0TIMIDI2pk/VBkpp6nojQaNANBrBviHqCBG94a1FICAThzXL\
        tVkxJmwDkdkkQfOHfSyS8UiLIdiBkKADVSvxdyRThQkIpGJ1MA==",
        "KLUv/QRoPQIAEkMLEaDtYPhOu+UftQ8VJBgqYmIKBkmPauus+jZC6atJ+cfHf5dibtZ2hvh2IZECCSBQNw70/YcOxUHpDdxnDAgM\
        GmBpWl/DpJ8I",
        "UEsDBAoAAAAAAAdlmV1XQeRhCAAAAAgAAAAMAAAAYy9DaGFydC55YW1sbmFtZTogYwpQSwECHgMKAAAAAAAHZZldV0HkYQgAAAAI\
        AAAADAAAAAAAAAABAAAApIEAAAAAYy9DaGFydC55YW1sUEsFBgAAAAABAAEAOgAAADIAAAAAAA==",
    ] {
        let bytes = BASE64_STANDARD.decode(packed).unwrap();
        assert_eq!(archive::chart(&bytes, "").unwrap(), files(&[("Chart.yaml", "name: c\n")]));
        assert!(archive::chart(&bytes[..bytes.len() / 2], "").is_err());
    }
}

#[test]
fn no_entry_leaves_the_archive() {
    let with = |entry| archive::chart(&tar_of(&[(EntryType::Regular, "c/Chart.yaml", b"x"), entry]), "");
    for entry in [
        (EntryType::Regular, "c/../../a", &b""[..]),
        (EntryType::Regular, r"c\..\..\a", b""),
        (EntryType::Regular, "/a", b""),
        (EntryType::Symlink, "c/a", b"/c/Chart.yaml"),
        (EntryType::Symlink, "c/a", b"../../c/Chart.yaml"),
        (EntryType::Link, "c/a", b"../a"),
    ] {
        assert!(!with(entry).unwrap_err().transient, "{entry:?}");
    }
    assert_eq!(with((EntryType::Symlink, "c/d/a", b"../Chart.yaml")).unwrap()["d/a"], b"x");
    assert_eq!(with((EntryType::Link, "c/a", b"c/Chart.yaml")).unwrap()["a"], b"x");
}

#[test]
fn unpacking_stops_at_the_limits() {
    let mib = vec![0; 1 << 20];
    let names: Vec<_> = (0..=limits::BUNDLE_FILES).map(|it| it.to_string()).collect();
    let many: Vec<_> = names.iter().map(|name| (EntryType::Regular, &**name, &b""[..])).collect();
    let mut large = vec![(EntryType::Regular, "big", &*mib)];
    large.extend(names.iter().take(limits::BUNDLE_BYTES >> 20).map(|name| (EntryType::Link, &**name, &b"big"[..])));
    for entries in [many, large] {
        assert!(archive::chart(&tar_of(&entries), "").unwrap_err().message.contains("past the limit"));
    }
}

/// Completes `chart`. Gives its paths, and what was asked for. Whatever is asked of a repository exists.
fn completed(chart: &[(&str, &str)], local: &[(&str, &str)]) -> Result<(Vec<String>, Vec<String>), Error> {
    let asked = std::cell::RefCell::new(Vec::new());
    let remote = |location: &Location| {
        asked.borrow_mut().push(describe(location));
        let Location::Repository(RepositoryChart { name, version, .. }) = location else {
            return Err(Error::transient("down"));
        };
        Ok(files(&[("Chart.yaml", &format!("{{name: {name}, version: '{}'}}", version.trim_start_matches('^')))]))
    };
    let local = |path: &str| {
        asked.borrow_mut().push(path.to_owned());
        Ok(files(&[("Chart.yaml", local.iter().find(|(known, _)| *known == path).unwrap().1)]))
    };
    let chart = dependencies::complete(files(chart), Some(&ChartReaders { local: &local, remote: &remote }))?;
    Ok((chart.into_keys().filter(|path| path.contains('/')).collect(), asked.take()))
}

#[test]
fn a_lock_counts_while_it_agrees_with_the_declaration() {
    let list = |version: &str, repository: &str| {
        format!("dependencies: [{{name: db, version: '{version}', repository: '{repository}'}}]")
    };
    for (file, lock_file) in [("Chart.yaml", "Chart.lock"), ("requirements.yaml", "requirements.lock")] {
        for (repository, lock, want) in [
            ("https://h.test", list("1.4.0", "https://h.test/"), "1.4.0"),
            ("@nickname", list("1.4.0", "https://h.test"), "1.4.0"),
            ("https://h.test", list("0.9.0", "https://h.test"), "^1.0.0"),
            ("https://h.test", list("1.4.0", "https://old.test"), "^1.0.0"),
        ] {
            let (_, asked) = completed(&[(file, &list("^1.0.0", repository)), (lock_file, &lock)], &[]).unwrap();
            assert_eq!(asked, [format!("repository https://h.test/ db {want}")]);
        }
    }
}

#[test]
fn local_dependencies_bring_their_own() {
    let root = "dependencies: [{name: a, repository: 'file://../lib/a'}, {name: a, alias: again, repository: \
        'file://../lib/a/'}, {name: there, repository: 'https://h.test'}]";
    let there = "{name: there, dependencies: [{name: b, repository: 'file://../../../lib/b'}]}";
    let local =
        [("../lib/a", "{name: a, dependencies: [{name: b, repository: 'file://../b'}]}"), ("../lib/b", "name: b")];
    let (paths, _) = completed(&[("Chart.yaml", root), ("charts/x/Chart.yaml", there)], &local).unwrap();
    assert_eq!(paths, ["a", "a/charts/b", "x", "x/charts/b"].map(|folder| format!("charts/{folder}/Chart.yaml")));
}

#[test]
fn a_dependency_that_cannot_be_had_says_why() {
    let local = [("../b", "name: b"), ("../a", "{name: a, dependencies: [{name: a, repository: 'file://.'}]}")];
    for (repository, want) in [
        ("", "has no URL"),
        ("@stable", "has no URL"),
        ("file:///srv/a", "absolute path"),
        ("file://../a", "break the cycle"),
        ("file://../b", "the chart there is b"),
        ("oci://h.test", "dependency a: down"),
    ] {
        let root = format!("dependencies: [{{name: a, repository: '{repository}'}}]");
        let error = completed(&[("Chart.yaml", &root)], &local).unwrap_err();
        assert!(error.message.contains(want), "{error}");
    }
}

#[test]
fn packages_become_folders_at_every_depth() {
    let mut outer = files(&[("Chart.yaml", "name: db"), (".helmignore", "*")]);
    outer.insert("charts/inner.tgz".into(), package(&files(&[("Chart.yaml", "name: ../up")])));
    let mut chart = files(&[("charts/db/Chart.yaml", "name: other"), ("charts/_off.tgz", ""), ("files/a.tgz", "")]);
    chart.insert("charts/db-1.0.0.tgz".into(), package(&outer));
    let paths: Vec<String> = dependencies::complete(chart, None).unwrap().into_keys().collect();
    let inner = "charts/db-2/charts/---up/Chart.yaml";
    assert_eq!(paths, ["charts/_off.tgz", "charts/db-2/Chart.yaml", inner, "charts/db/Chart.yaml", "files/a.tgz"]);

    let nest =
        |inner: Files, _| Files::from_iter(inner.clone().into_iter().chain([("charts/a.tgz".into(), package(&inner))]));
    let deep = (0..20).fold(files(&[("Chart.yaml", "name: a")]), nest);
    assert!(dependencies::complete(deep, None).unwrap_err().message.contains("nest deeper"));
}

#[test]
fn fuzzed_answers_of_servers_never_panic() {
    use tidegate_testing::fuzz;
    let index = "apiVersion: v1\nentries:\n  web:\n  - {version: 1.2.3, digest: ab12, urls: [a/web-1.2.3.tgz]}\n";
    fuzz(&[index], |text| index::read(text.as_bytes()).is_ok());
    let challenge = r#"Bearer realm="https://a.example/token",service="a",scope="repository:b:pull,push""#;
    fuzz(&[challenge], |text| Challenge::parse(text).is_some());
    let sources = ["oci://a.example/b/c:1.2", "git::ssh://git@a.example/b//c?ref=v1", "https://a.example/b.tgz//c"];
    fuzz(&sources, |text| Location::of(&HelmOptions { chart: text.into(), ..Default::default() }).is_ok());
    let packed =
        tar_of(&[(EntryType::Regular, "a/Chart.yaml", b"name: a"), (EntryType::Symlink, "a/b", b"Chart.yaml")]);
    fuzz(&[str::from_utf8(&packed).unwrap()], |text| archive::chart(text.as_bytes(), "").is_ok());
}
