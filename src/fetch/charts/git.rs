//! Fetches a chart from a git repository.

use std::sync::Arc;

use tidegate_model::base::resources::Files;
use url::{Position, Url};

use super::access::Identity;
use super::cache::Keep;
use super::location::{Checkout, Remote};
use super::{Error, Fetcher, http, layout};
use crate::git;
use crate::git::Auth;

pub fn chart(fetcher: &Fetcher, checkout: &Checkout, identity: &Identity) -> Result<Arc<Files>, Error> {
    let Checkout { remote, reference, subdir, ssh_key } = checkout;
    let credentials = &identity.credentials;
    let mut auth = Auth {
        known_hosts: credentials.known_hosts.clone(),
        ca_bundle: credentials.ca_bundle.clone(),
        insecure_skip_tls_verify: credentials.insecure,
        ..Auth::default()
    };
    let (before, authority, path) = parts(remote);
    let address = format!("{before}{authority}{path}");
    if is_allowed(identity, &before, &authority, &path) {
        (auth.username, auth.password) = (credentials.username.clone(), credentials.password.clone());
        auth.ssh_private_key = credentials.ssh_private_key.clone();
    }
    if let Remote::Url(url) = remote
        && url.scheme() != "ssh"
        && let Some(login) = http::login_in(url)
    {
        (auth.username, auth.password) = login;
    }
    if let Some(key) = ssh_key {
        auth.ssh_private_key = key.clone();
    }

    let is_commit = matches!(reference.len(), 40 | 64) && reference.bytes().all(|byte| byte.is_ascii_hexdigit());
    let key =
        identity.key(&["git", &address, reference, subdir, &auth.username, &auth.password, &auth.ssh_private_key]);
    fetcher.charts.get(key, if is_commit { Keep::Always } else { Keep::Briefly }, || {
        let mut files = git::files(&address, reference, subdir, &auth).map_err(|error| {
            let is_anonymous = [&auth.username, &auth.password, &auth.ssh_private_key].iter().all(|it| it.is_empty());
            let note = if is_anonymous && before != "git://" {
                format!(" (in case it is private: {})", identity.why_none_sent(&address))
            } else {
                String::new()
            };
            Error::transient(format!("{address}: {error:#}{note}"))
        })?;
        // As in a bundle's own folder.
        files.retain(|path, _| !path.split('/').any(|name| name.starts_with('.')));
        layout::chart(files).map_err(|error| error.about(&address))
    })
}

/// What precedes the host, the host with any port, and the rest. Of a login, only SSH's user name stays.
fn parts(remote: &Remote) -> (String, String, String) {
    let user = |url: &Url| match (url.scheme(), url.username()) {
        ("ssh", user) if !user.is_empty() => format!("{user}@"),
        _ => String::new(),
    };
    match remote {
        Remote::Scp { user, host, path } => (format!("{user}@"), host.clone(), format!(":{path}")),
        Remote::Url(url) => {
            let authority = url[Position::BeforeHost..Position::AfterPort].to_owned();
            (format!("{}://{}", url.scheme(), user(url)), authority, url.path().to_owned())
        }
    }
}

/// A pattern may spell the address in any of the ways that `helm.chart` can.
fn is_allowed(identity: &Identity, before: &str, authority: &str, path: &str) -> bool {
    let mut spellings = vec![before.to_owned(), format!("git::{before}")];
    if before.starts_with("ssh://") {
        spellings.push("ssh://".into());
    } else if before == "https://" {
        spellings.push(String::new());
    }
    spellings.iter().any(|before| identity.scope.allows_parts(before, authority, path))
}
