//! Decides which URLs `helmRepoURLRegex` allows credentials to go to.

use regex::Regex;
use tidegate_model::Diagnostic;
use url::{Position, Url};

/// A host that no pattern names, since it cannot exist.
const IMPOSSIBLE_HOST: &str = "0.invalid";

#[derive(Clone, Default)]
pub struct AllowedUrls {
    pattern: String,
    /// `None` for an empty pattern, which allows nothing.
    anchored: Option<Anchored>,
}

#[derive(Clone)]
struct Anchored {
    /// Matches at the start of a text.
    start: Regex,
    /// Matches only all of a text.
    whole: Regex,
}

impl AllowedUrls {
    pub fn new(pattern: &str) -> Result<Self, Diagnostic> {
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
        let anchored =
            Anchored { start: compile(&format!("^(?:{pattern})"))?, whole: compile(&format!("^(?:{pattern})$"))? };
        Ok(Self { pattern: pattern.to_owned(), anchored: Some(anchored) })
    }

    pub fn pattern(&self) -> &str {
        &self.pattern
    }

    /// Judges where `url` leads: its user, password and query do not count.
    pub fn allows(&self, url: &Url) -> bool {
        let scheme = url.scheme();
        let mut authorities = vec![url[Position::BeforeHost..Position::AfterPort].to_owned()];
        if let Some((host, port)) = url.host_str().zip(url.port_or_known_default()) {
            authorities.push(format!("{host}:{port}"));
        }
        let bare = url.path().trim_end_matches('/');
        let allows = |authority: &String| {
            [bare, &format!("{bare}/")].iter().any(|path| self.allows_parts(&format!("{scheme}://"), authority, path))
        };
        authorities.iter().any(allows)
    }

    /// Judges an address that is cut into what precedes its host, the host with any port, and what follows.
    pub fn allows_parts(&self, before: &str, authority: &str, path: &str) -> bool {
        let Some(Anchored { start, whole }) = &self.anchored else { return false };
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
        let other_host = format!("{before}{IMPOSSIBLE_HOST}");
        !start.is_match(&format!("{other_host}{path}")) || start.is_match(&format!("{other_host}/"))
    }
}
