//! Fetches a chart from a git repository.

use std::sync::Arc;

use tidegate_model::base::resources::Files;
use tidegate_render::scan::chart_files;

use super::access::BundleCredentials;
use super::cache::{Cache, Keep};
use super::location::GitFolder;
use super::{Error, layout};
use crate::git::{self, Auth, GitError, Scheme, Spelling};

pub fn chart(cache: &Cache<Files>, folder: &GitFolder, identity: &BundleCredentials) -> Result<Arc<Files>, Error> {
    let located = |error: Error| error.about(&folder.url.spelling);
    let chart = layout::root(Arc::unwrap_or_clone(files(cache, folder, identity)?)).map_err(located)?;
    chart_files::loaded(chart).map(Arc::new).map_err(|error| located(Error::permanent(error)))
}

/// All files of the folder.
pub fn files(cache: &Cache<Files>, folder: &GitFolder, identity: &BundleCredentials) -> Result<Arc<Files>, Error> {
    let GitFolder { url, reference, subdir, .. } = folder;
    let address = url.spelling.to_string();
    let auth = auth_for(folder, identity);
    let is_commit = matches!(reference.len(), 40 | 64) && reference.bytes().all(|byte| byte.is_ascii_hexdigit());
    let key =
        identity.key(&["git", &address, reference, subdir, &auth.username, &auth.password, &auth.ssh_private_key]);
    cache.get(key, if is_commit { Keep::Always } else { Keep::Briefly }, || {
        git::files(&address, reference, subdir, &auth, identity.reach).map_err(|error| {
            let mut message = format!("{address}: {error}");
            let is_anonymous = [&auth.username, &auth.password, &auth.ssh_private_key].iter().all(|it| it.is_empty());
            if is_anonymous && !matches!(error, GitError::Forbidden(_)) && url.address.scheme != Scheme::Git {
                message += &format!(" (in case it is private: {})", identity.why_none_sent(&address));
            }
            if error.is_transient() { Error::transient(message) } else { Error::permanent(message) }
        })
    })
}

/// The Secret's credentials, if `helmRepoURLRegex` allows them there. Those in the URL take precedence.
fn auth_for(folder: &GitFolder, identity: &BundleCredentials) -> Auth {
    let mut auth = identity.credentials.auth.clone();
    if !is_allowed(identity, &folder.url.spelling) {
        auth = auth.without_credentials();
    }
    if let Some(login) = folder.url.login.clone() {
        auth.username = login.username;
        auth.password = login.password;
    }
    if let Some(key) = folder.ssh_key.clone() {
        auth.ssh_private_key = key;
    }
    auth
}

/// A pattern may spell the address in any of the ways that `helm.chart` can.
fn is_allowed(identity: &BundleCredentials, Spelling { prefix, authority, path }: &Spelling) -> bool {
    let mut prefixes = vec![prefix.clone(), format!("git::{prefix}")];
    if prefix.starts_with("ssh://") {
        prefixes.push("ssh://".into());
    } else if prefix == "https://" {
        prefixes.push(String::new());
    }
    prefixes.iter().any(|prefix| identity.scope.allows_parts(prefix, authority, path))
}

#[cfg(test)]
mod tests {
    use tidegate_api::HelmOptions;

    use super::super::access::Access;
    use super::super::location::Location;

    #[test]
    fn the_secret_goes_only_to_a_repository_that_the_pattern_allows() {
        let secret = [("password".into(), "secret".into()), ("ssh-privatekey".into(), "key".into())].into();
        for (chart, pattern, want) in [
            ("git@h.test:o/r.git", r"git@h\.test:o/", "secret key"),
            ("git@h.test:other/r.git", r"git@h\.test:o/", " "),
            ("git@h.test.other.test:o/r.git", r"git@h\.test", " "),
            ("ssh://git@h.test/r.git", r"ssh://h\.test/", "secret key"),
            ("git::https://h.test/r", r"git::https://h\.test/", "secret key"),
            ("git::http://h.test/r", r"https://h\.test/", " "),
            ("https://h.test@other.test/r.git", r"https://h\.test.*", " "),
            ("https://me:own@h.test/r.git?sshkey=b3du", r"h\.test/", "own own"),
        ] {
            let access = Access::from_secrets(Some(&secret), None, pattern, false).unwrap();
            let location = Location::of(&HelmOptions { chart: chart.into(), ..HelmOptions::default() });
            let Ok(Location::Git(folder)) = location else { panic!("{chart} is not in git") };
            let auth = super::auth_for(&folder, &access.identity("app"));
            assert_eq!(format!("{} {}", auth.password, auth.ssh_private_key), want, "{chart}");
        }
    }
}
