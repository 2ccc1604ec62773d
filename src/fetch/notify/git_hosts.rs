//! The requests that set a commit's status on GitHub, GitLab, Gitea, Bitbucket and Azure DevOps.

use std::collections::BTreeSet;

use serde_json::json;
use tidegate_api::{CommitState, Notification, NotifierType};
use tidegate_model::base::names::sha256_hex;
use url::Url;

use super::request::{Request, Sender, below};
use super::text::inert;
use crate::git::Address;
use crate::http::{Login, percent_decode};
use crate::server::Server;

const DATA_CENTER_API: &str = "rest/api/latest";

/// What a Secret's address stands for. It may be that of the API, of the server, or of one repository.
pub struct GitHost {
    type_: NotifierType,
    /// With no path.
    origin: Url,
    /// The path under which the server is installed.
    prefix: String,
    /// The path of the API below that, if the address has it.
    api: Option<&'static str>,
    repository: Option<String>,
}

fn path_of(path: &str) -> String {
    percent_decode(path.trim_matches('/').trim_end_matches(".git"))
}

/// The hosts of a provider's API and of its SSH server stand for its own.
fn site(host: &str) -> &str {
    ["api.", "ssh.", "altssh.", "www."].iter().find_map(|prefix| host.strip_prefix(prefix)).unwrap_or(host)
}

impl GitHost {
    pub fn new(type_: NotifierType, address: &Url) -> Self {
        let mut origin = address.clone();
        origin.set_path("");
        origin.set_query(None);
        let path = path_of(address.path());
        let api = ["api/v1", "api/v3", "api/v4", "2.0", DATA_CENTER_API]
            .into_iter()
            .find(|api| format!("/{path}").ends_with(&format!("/{api}")));
        let names_repository =
            if type_ == NotifierType::Azuredevops { path.contains("/_git/") } else { path.contains('/') };
        let (prefix, repository) = match api {
            Some(api) => (path[..path.len() - api.len()].trim_end_matches('/').into(), None),
            None if names_repository => (String::new(), Some(path)),
            None => (path, None),
        };
        Self { type_, origin, prefix, api, repository }
    }

    /// For the URL of each GitRepo, its path on this host, if it is here. If none is, they are taken for its mirrors.
    pub fn repositories(&self, urls: &[&str]) -> Vec<Option<String>> {
        let addresses: Vec<Option<Address>> = urls.iter().map(|url| Address::parse(url).ok()).collect();
        let is_here = |address: &Address| {
            let is_named = |named: &String| short(named).eq_ignore_ascii_case(&short(&path_of(&address.path)));
            site(&address.host) == site(self.origin.host_str().unwrap_or_default())
                && self.repository.as_ref().is_none_or(is_named)
        };
        let has_any = addresses.iter().flatten().any(is_here);
        // Several repositories cannot all be mirrors of the one that the address names.
        let paths = BTreeSet::from_iter(addresses.iter().flatten().map(|address| path_of(&address.path)));
        let are_mirrors = !has_any && (self.repository.is_none() || paths.len() == 1);
        let path = |address: Option<Address>| {
            let address = address.filter(|address| is_here(address) || are_mirrors)?;
            Some(self.repository.clone().unwrap_or(path_of(&address.path)))
        };
        addresses.into_iter().map(path).collect()
    }

    pub fn request(&self, server: &Server, sender: &Sender, notification: &Notification) -> Request {
        let Notification { git_repos, stage, commit, repository, .. } = notification;
        let parts = ["tidegate", &sender.notifier.namespace, git_repos.first().map_or("", String::as_str), stage];
        let context = parts.join("/").trim_end_matches('/').to_owned();
        // GitHub refuses characters that take four bytes.
        let description = inert(&notification.message.replace(|c: char| c.len_utf8() == 4, "?"), 140);
        let link = sender.link(notification);
        let state = |names: [&'static str; 4]| match notification.state {
            Some(CommitState::Pending) | None => names[0],
            Some(CommitState::Succeeded) => names[1],
            Some(CommitState::Failed) => names[2],
            Some(CommitState::Superseded) => names[3],
        };
        let token = server.text("token");
        let with_link = |mut body: serde_json::Value, field: &str| {
            if let Some(link) = &link {
                body[field] = link.as_str().into();
            }
            body
        };
        let path = repository.strip_prefix(&format!("{}/", self.prefix)).unwrap_or(repository);
        let (owner, name) = path.rsplit_once('/').unwrap_or(("", path));
        let (before, owner) = owner.rsplit_once('/').unwrap_or(("", owner));
        let api = |default: &'static str, before: &str, route: &[&str]| {
            let start = [self.prefix.as_str(), before, self.api.unwrap_or(default)].join("/");
            below(&below(&self.api_origin(), start.split('/')), route.iter().copied())
        };
        match self.type_ {
            NotifierType::Gitlab => {
                let state = state(["running", "success", "failed", "canceled"]);
                let body =
                    with_link(json!({"state": state, "name": context, "description": description}), "target_url");
                let mut request =
                    Request::json(api("api/v4", "", &["projects", path, "statuses", commit]), None, &body);
                request.headers.extend(token.map(|token| ("PRIVATE-TOKEN", token.into())));
                request
            }
            NotifierType::Bitbucket => {
                let is_cloud = self.api != Some(DATA_CENTER_API) && !before.ends_with("scm");
                let state =
                    state(["INPROGRESS", "SUCCESSFUL", "FAILED", if is_cloud { "STOPPED" } else { "CANCELLED" }]);
                let url = match is_cloud {
                    true => api("2.0", "", &["repositories", owner, name, "commit", commit, "statuses", "build"]),
                    false => {
                        let route = ["projects", owner, "repos", name, "commits", commit, "builds"];
                        api(DATA_CENTER_API, before.trim_end_matches("scm"), &route)
                    }
                };
                // It needs a link, and takes a key of at most 40 characters.
                let link = link.clone().unwrap_or_else(|| self.origin.origin().ascii_serialization());
                let key = format!("tidegate-{:.31}", sha256_hex(&context));
                let body =
                    json!({"state": state, "key": key, "name": context, "description": description, "url": link});
                Request::json(url, server.basic().or(server.bearer_or_basic()), &body)
            }
            NotifierType::Azuredevops => {
                let project = short(repository);
                let (project, name) = project.rsplit_once('/').unwrap_or(("", &project));
                let route = ["_apis", "git", "repositories", name, "commits", commit, "statuses"];
                let mut url = below(&self.origin, project.split('/').chain(route));
                url.set_query(Some("api-version=7.1"));
                let body = json!({
                    "state": state(["pending", "succeeded", "failed", "notApplicable"]), "description": description,
                    "context": {"genre": "tidegate", "name": context.trim_start_matches("tidegate/")},
                });
                let login = token.map(|token| Login { username: String::new(), password: token.into() }.header());
                Request::json(url, login.or(server.basic()), &with_link(body, "targetUrl"))
            }
            type_ => {
                let (default, authorization, superseded) = match type_ {
                    NotifierType::Gitea => {
                        ("api/v1", token.map(|it| format!("token {it}")).or(server.basic()), "warning")
                    }
                    _ if self.repository.is_some() && self.api_origin() == self.origin => {
                        ("api/v3", server.bearer_or_basic(), "error")
                    }
                    _ => ("", server.bearer_or_basic(), "error"),
                };
                let state = state(["pending", "success", "failure", superseded]);
                let body =
                    with_link(json!({"state": state, "context": context, "description": description}), "target_url");
                Request::json(api(default, before, &["repos", owner, name, "statuses", commit]), authorization, &body)
            }
        }
    }

    /// GitHub's and Bitbucket's clouds have a host of their own for the API.
    fn api_origin(&self) -> Url {
        let mut origin = self.origin.clone();
        let host = self.origin.host_str().unwrap_or_default();
        if ["github.com", "bitbucket.org"].contains(&host) || (host.ends_with(".ghe.com") && !host.starts_with("api."))
        {
            let _ = origin.set_host(Some(&format!("api.{host}")));
        }
        origin
    }
}

/// A repository's path without the parts that only its HTTPS URL, or only its SSH URL, has on Bitbucket or Azure DevOps.
fn short(path: &str) -> String {
    path.trim_start_matches("v3/").trim_start_matches("scm/").replace("/_git/", "/")
}

#[cfg(test)]
mod tests {
    use std::time::Duration;

    use NotifierType::*;
    use tidegate_model::Key;

    use super::*;
    use crate::server::AllowedHosts;

    #[test]
    fn the_route_is_found_from_each_form_of_address_and_url() {
        let github = "https://api.github.com/repos/o/r/statuses/C";
        let azure = "https://dev.azure.com/o/my%20p/_apis/git/repositories/r/commits/C/statuses?api-version=7.1";
        let center = "https://h/rest/api/latest/projects/P/repos/r/commits/C/builds";
        for (type_, address, repo, want) in [
            (Github, "https://github.com", "git@github.com:o/r.git", github),
            (Github, "https://api.github.com/", "https://github.com/o/r", github),
            (Github, "https://github.com/o/r.git", "https://mirror/x.git", github),
            (Github, "https://h/api/v3", "https://h/o/r", "https://h/api/v3/repos/o/r/statuses/C"),
            (Github, "https://h/o/r", "https://h/o/r", "https://h/api/v3/repos/o/r/statuses/C"),
            (Gitea, "http://h:3000", "ssh://git@h:2222/o/r.git", "http://h:3000/api/v1/repos/o/r/statuses/C"),
            (Gitea, "https://h/git", "https://h/git/o/r.git", "https://h/git/api/v1/repos/o/r/statuses/C"),
            (Gitea, "https://h/git/o/r", "git@h:o/r.git", "https://h/git/api/v1/repos/o/r/statuses/C"),
            (Gitlab, "https://h", "git@h:a/b/r.git", "https://h/api/v4/projects/a%2Fb%2Fr/statuses/C"),
            (Gitlab, "https://h/lab/api/v4", "https://h/lab/a/r", "https://h/lab/api/v4/projects/a%2Fr/statuses/C"),
            (
                Bitbucket,
                "https://bitbucket.org",
                "git@bitbucket.org:o/r.git",
                "https://api.bitbucket.org/2.0/repositories/o/r/commit/C/statuses/build",
            ),
            (Bitbucket, "https://h", "https://h/scm/P/r.git", center),
            (Bitbucket, "https://h/rest/api/latest", "ssh://git@h:7999/P/r.git", center),
            (Azuredevops, "https://dev.azure.com", "https://o@dev.azure.com/o/my%20p/_git/r", azure),
            (Azuredevops, "https://dev.azure.com/o", "git@ssh.dev.azure.com:v3/o/my%20p/r", azure),
        ] {
            let secret = [("address".into(), address.into())].into();
            let server = Server::new(&secret, &AllowedHosts::default(), Duration::ZERO).unwrap();
            let host = GitHost::new(type_, &server.address);
            let repository = host.repositories(&[repo]).remove(0).unwrap();
            let status = Notification { repository, commit: "C".into(), ..Notification::default() };
            let sender = Sender { notifier: Key::new("fleet", "n"), dashboard: None };
            assert_eq!(host.request(&server, &sender, &status).url.as_str(), want, "{address} {repo}");
        }
    }

    #[test]
    fn only_the_repositories_on_the_host_get_statuses() {
        let urls = ["https://h/o/r", "git@h:o/other", "https://elsewhere/o/r", "oci://h/o/r"];
        for (address, want) in [
            ("https://h", [true, true, false, false]),
            ("https://h/o/R", [true, false, false, false]),
            ("https://h/o/typo", [false; 4]),
        ] {
            let found = GitHost::new(Gitea, &address.parse().unwrap()).repositories(&urls);
            assert_eq!(Vec::from_iter(found.iter().map(Option::is_some)), want, "{address}");
        }
    }
}
