//! Applies `allowedRepoPatterns` to the requests that are made for one source of charts.

use tidegate_model::targeting::repo_patterns::climbs;
use url::{Position, Url};

use crate::reach::{Reach, Refusal};

/// The source must match, and so must each URL that its index, its redirects or its token realm lead to, unless that
/// is part of the source.
pub fn check(reach: &Reach, source: &Url, request: &Url) -> Result<(), Refusal> {
    reach.check_spellings(&spellings(source))?;
    if is_part_of(source, request) { Ok(()) } else { reach.check_spellings(&spellings(request)) }
}

fn is_part_of(source: &Url, request: &Url) -> bool {
    if source.scheme() == "oci" {
        // A registry chooses its own paths, for its tokens too.
        let rest = super::location::api_host(source);
        return Url::parse(&format!("{}://{rest}", request.scheme())).is_ok_and(|own| own.origin() == request.origin());
    }
    let below = request.path().strip_prefix(source.path().trim_end_matches('/'));
    request.origin() == source.origin()
        && below.is_some_and(|rest| (rest.is_empty() || rest.starts_with('/')) && !climbs(rest))
}

/// Without the login and the query, and with or without a default port and a final slash.
fn spellings(url: &Url) -> Vec<String> {
    let written = url[Position::BeforeHost..Position::AfterPort].to_owned();
    let with_port = url.host_str().zip(url.port_or_known_default()).map(|(host, port)| format!("{host}:{port}"));
    let path = url.path().trim_end_matches('/');
    let bare = [written].into_iter().chain(with_port).map(|authority| format!("{}://{authority}{path}", url.scheme()));
    bare.flat_map(|bare| [bare.clone(), bare + "/"]).collect()
}

#[cfg(test)]
mod tests {
    use tidegate_model::targeting::repo_patterns::RepoPatterns;

    use super::*;

    #[test]
    fn the_source_must_match_and_so_must_all_that_lies_outside_it() {
        let patterns = ["https://charts/team", "oci://registry/team/.*", "https://storage/.*"];
        let reach = Reach { patterns: RepoPatterns(patterns.map(Into::into).into()), ..Reach::default() };
        for (source, request, refused) in [
            ("https://charts/team", "https://charts/team/index.yaml", None),
            ("https://me:pass@charts/team/?token=1", "https://charts/team/web-1.tgz?token=1", None),
            ("https://charts/team", "https://storage/web-1.tgz", None),
            ("oci://registry/team/web", "https://registry/token", None),
            ("oci://registry/team/web", "https://storage/blob?signature=1", None),
            ("https://charts/other", "https://charts/other/index.yaml", Some("https://charts/other")),
            ("https://charts/other", "https://storage/web-1.tgz", Some("https://charts/other")),
            ("https://charts/team", "https://charts/team-b/web.tgz", Some("https://charts/team-b/web.tgz")),
            ("https://charts/team", "https://charts/team/..%2fb", Some("https://charts/team/..%2fb")),
            ("https://charts/team", "http://charts/team/web.tgz", Some("http://charts/team/web.tgz")),
            ("oci://registry/other/web", "https://registry/v2/other/web/", Some("oci://registry/other/web")),
            ("oci://registry/team/web", "https://realm/token?scope=1", Some("https://realm/token")),
            ("oci://registry/team/web", "https://registry:8443/token", Some("https://registry:8443/token")),
        ] {
            let want =
                refused.map(|address| Refusal::Pattern { address: address.into(), patterns: reach.patterns.0.clone() });
            assert_eq!(check(&reach, &source.parse().unwrap(), &request.parse().unwrap()).err(), want, "{request}");
        }
    }
}
