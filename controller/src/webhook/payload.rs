//! Parses the body of a push webhook, in the format of each git host.

use std::borrow::Cow;

use axum::http::HeaderMap;
use serde::Deserialize;
use serde_json::Value;
use tidegate_api::GitRepoSpec;
use tidegate_fetch::git::GitRef;
use tidegate_model::base::object::{items, text};

use super::provider::{Provider, header};

const MAX_URLS: usize = 8;

/// The fields in which any of the hosts names the repository.
#[derive(Deserialize)]
struct Envelope {
    repository: Option<Names>,
    project: Option<Names>,
    resource: Option<Box<Envelope>>,
}

#[derive(Deserialize)]
struct Names {
    #[serde(alias = "web_url")]
    html_url: Option<String>,
    #[serde(alias = "git_http_url", alias = "remoteUrl")]
    clone_url: Option<String>,
    ssh_url: Option<String>,
    git_ssh_url: Option<String>,
    links: Option<Links>,
}

#[derive(Deserialize)]
struct Links {
    html: Option<Link>,
    clone: Option<Vec<Link>>,
}

#[derive(Deserialize)]
struct Link {
    href: String,
}

/// The URLs of the repository. This runs before the caller is authenticated, so it keeps nothing else of the body.
pub fn urls(body: &[u8]) -> Vec<String> {
    let Ok(envelope) = serde_json::from_slice::<Envelope>(&json(body)) else { return Vec::new() };
    let all = [envelope.repository, envelope.project, envelope.resource.and_then(|resource| resource.repository)];
    let urls = all.into_iter().flatten().flat_map(|names| {
        let links =
            names.links.into_iter().flat_map(|links| links.html.into_iter().chain(links.clone.unwrap_or_default()));
        let plain = [names.html_url, names.clone_url, names.ssh_url, names.git_ssh_url];
        plain.into_iter().flatten().chain(links.map(|link| link.href))
    });
    urls.take(MAX_URLS).collect()
}

/// A ref, by its full name, and where it points now.
#[derive(Debug, PartialEq)]
pub struct Update {
    reference: String,
    pub commit: String,
}

impl Update {
    /// Whether a GitRepo with this spec may follow the ref.
    pub fn concerns(&self, spec: &GitRepoSpec) -> bool {
        let is = |prefix: &str, name: &str| self.reference == name || self.reference.strip_prefix(prefix) == Some(name);
        match GitRef::of(spec) {
            _ if self.reference.is_empty() => true,
            GitRef::Branch(branch) => is("refs/heads/", branch),
            GitRef::Revision(tag) => is("refs/tags/", tag),
            GitRef::DefaultBranch | GitRef::Any(_) => !self.reference.starts_with("refs/tags/"),
        }
    }
}

/// What a push changed, or `None` for any other event.
pub fn push(provider: Provider, headers: &HeaderMap, body: &[u8]) -> Option<Vec<Update>> {
    let body: Value = serde_json::from_slice(&json(body)).ok()?;
    let update = |of: &Value, reference, commit| Update {
        reference: text(of, reference).into(),
        commit: text(of, commit).into(),
    };
    let each = |list, reference, commit| items(&body, list).iter().map(|of| update(of, reference, commit)).collect();
    let event = header(headers, &["x-gogs-event", "x-gitea-event", "x-github-event", "x-gitlab-event", "x-event-key"]);
    Some(match (provider, event) {
        (Provider::Gogs | Provider::GitHub, "push") | (Provider::GitLab, "Push Hook" | "Tag Push Hook") => {
            vec![update(&body, "/ref", "/after")]
        }
        (Provider::BitbucketCloud, "repo:push") => {
            let changed = |change: &Value| {
                let side = if change["new"].is_null() { &change["old"] } else { &change["new"] };
                let kind = if side["type"] == "tag" { "tags" } else { "heads" };
                let commit = text(change, "/new/target/hash").into();
                Update { reference: format!("refs/{kind}/{}", text(side, "/name")), commit }
            };
            items(&body, "/push/changes").iter().map(changed).collect()
        }
        (Provider::BitbucketServer, "repo:refs_changed") => each("/changes", "/ref/id", "/toHash"),
        (Provider::AzureDevOps, _) if body["eventType"] == "git.push" => {
            each("/resource/refUpdates", "/name", "/newObjectId")
        }
        _ => return None,
    })
}

/// GitHub and Gogs can be set to send their JSON as a field of a form.
fn json(body: &[u8]) -> Cow<'_, [u8]> {
    match body.starts_with(b"payload=").then(|| url::form_urlencoded::parse(body).next()).flatten() {
        Some((_, payload)) => payload.into_owned().into_bytes().into(),
        None => body.into(),
    }
}

#[cfg(test)]
mod tests {
    use super::super::provider::tests::headers;
    use super::*;

    #[test]
    fn each_providers_push_is_read_and_fuzzed() {
        for (event, body) in [
            ("X-GitHub-Event: push", r#"{"ref":"refs/heads/main","after":"c1","repository":{"html_url":"U"}}"#),
            (
                "X-Gogs-Event: push",
                r#"payload=%7B"ref":"refs%2Fheads/main","after":"c1","repository":{"ssh_url":"U"}}"#,
            ),
            ("X-Gitlab-Event: Push Hook", r#"{"ref":"refs/heads/main","after":"c1","project":{"web_url":"U"}}"#),
            (
                "X-Hook-UUID: 1\nX-Event-Key: repo:push",
                r#"{"push":{"changes":[{"new":{"type":"branch","name":"main","target":{"hash":"c1"}}}]},
                    "repository":{"links":{"html":{"href":"U"}}}}"#,
            ),
            (
                "X-Event-Key: repo:refs_changed",
                r#"{"changes":[{"ref":{"id":"refs/heads/main"},"toHash":"c1"}],
                    "repository":{"links":{"clone":[{"href":"U"}],"self":[null]}}}"#,
            ),
            (
                "X-Vss-SubscriptionId: 1",
                r#"{"eventType":"git.push","resource":{"refUpdates":[{"name":"refs/heads/main","newObjectId":"c1"}],
                    "repository":{"remoteUrl":"U"}}}"#,
            ),
        ] {
            let headers = headers(event);
            let want = Update { reference: "refs/heads/main".into(), commit: "c1".into() };
            assert_eq!(urls(body.as_bytes()), ["U"], "{event}");
            assert_eq!(push(Provider::of(&headers).unwrap(), &headers, body.as_bytes()), Some(vec![want]), "{event}");
            tidegate_testing::fuzz(
                &[&body.replace("\"U\"", "\"ssh://git@ssh.dev.azure.com:22/v3/a/b/c.git\"")],
                |body| {
                    urls(body.as_bytes()).iter().for_each(|url| drop(super::super::repository::Repository::of(url)));
                    push(Provider::of(&headers).unwrap(), &headers, body.as_bytes())
                        .is_some_and(|all| all.iter().any(|one| one.commit == "c1"))
                },
            );
        }
        assert_eq!(push(Provider::GitHub, &headers("X-GitHub-Event: ping"), b"{}"), None);
        assert!(urls(b"not JSON").is_empty());
    }

    #[test]
    fn a_push_concerns_those_that_follow_its_ref() {
        for (reference, branch, revision, want) in [
            ("refs/heads/main", "", "", true),
            ("refs/heads/main", "main", "", true),
            ("refs/heads/main", "refs/heads/main", "", true),
            ("refs/heads/next", "main", "", false),
            ("refs/heads/main", "main", "v1", false),
            ("refs/tags/v1", "", "v1", true),
            ("refs/tags/main", "main", "", false),
            ("refs/tags/v1", "", "", false),
        ] {
            let spec = GitRepoSpec { branch: branch.into(), revision: revision.into(), ..GitRepoSpec::default() };
            let update = Update { reference: reference.into(), commit: String::new() };
            assert_eq!(update.concerns(&spec), want, "{reference} for {branch:?}, {revision:?}");
        }
    }
}
