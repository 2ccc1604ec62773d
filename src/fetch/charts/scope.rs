//! Decides which URLs `helmRepoURLRegex` allows credentials to go to.

use regex::Regex;
use url::{Position, Url};

/// A host that no pattern names, since it cannot exist.
const STRANGER: &str = "0.invalid";

#[derive(Clone, Default)]
pub struct Scope {
    pattern: String,
    /// The pattern anchored at the start, and at both ends. An empty pattern has none, and allows nothing.
    anchored: Option<(Regex, Regex)>,
}

impl Scope {
    pub fn new(pattern: &str) -> Result<Self, String> {
        if pattern.is_empty() {
            return Ok(Self::default());
        }
        let compile = |text: &str| {
            Regex::new(text).map_err(|error| {
                let error = error.to_string();
                let cause = error.lines().last().unwrap_or_default().trim_start_matches("error: ");
                format!("helmRepoURLRegex is not a regular expression: {cause}")
            })
        };
        // On its own first: `a)|(b` would compile inside the group, and escape the anchor.
        compile(pattern)?;
        let anchored = (compile(&format!("^(?:{pattern})"))?, compile(&format!("^(?:{pattern})$"))?);
        Ok(Self { pattern: pattern.to_owned(), anchored: Some(anchored) })
    }

    pub fn pattern(&self) -> &str {
        &self.pattern
    }

    /// Judges where `url` leads: its user, password and query do not count.
    pub fn allows(&self, url: &Url) -> bool {
        let (scheme, path) = (url.scheme(), url.path());
        let mut authorities = vec![url[Position::BeforeHost..Position::AfterPort].to_owned()];
        authorities
            .extend(url.host_str().zip(url.port_or_known_default()).map(|(host, port)| format!("{host}:{port}")));
        let bare = path.trim_end_matches('/');
        let allows = |authority: &String| {
            [bare, &format!("{bare}/")].iter().any(|path| self.allows_parts(&format!("{scheme}://"), authority, path))
        };
        authorities.iter().any(allows)
    }

    /// Judges an address that is cut into what precedes its host, the host with any port, and what follows.
    pub fn allows_parts(&self, before: &str, authority: &str, path: &str) -> bool {
        let Some((start, whole)) = &self.anchored else { return false };
        let address = format!("{before}{authority}{path}");
        let Some(end) = start.find(&address).map(|found| found.end()) else { return false };
        let authority_end = before.len() + authority.len();
        let host_end = before.len() + authority.trim_end_matches(|c: char| c.is_ascii_digit()).len();
        let host_end = if address[..host_end].ends_with(':') { host_end - 1 } else { authority_end };

        // `https://example.com` must not pass `https://example.com.evil.test`.
        let stops_inside = end > before.len() && end < authority_end && end != host_end;
        if stops_inside && ![host_end, authority_end].iter().any(|end| whole.is_match(&address[..*end])) {
            return false;
        }
        // `https://.*\.example\.com` must not pass `https://evil.test/.example.com`.
        let stranger = format!("{before}{STRANGER}");
        !start.is_match(&format!("{stranger}{path}")) || start.is_match(&format!("{stranger}/"))
    }
}
