//! `allowedRepoPatterns`: the addresses that a tenant may have the hub fetch.

use crate::base::syntax::matches_whole;
use crate::diagnostic::Diagnostic;

/// An empty list allows every address.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct RepoPatterns(pub Vec<String>);

impl RepoPatterns {
    /// Whether some pattern matches all of `url`. One invalid pattern makes every answer an error.
    pub fn allow(&self, url: &str) -> Result<bool, Diagnostic> {
        let matches: Vec<bool> = self.0.iter().map(|pattern| matches_whole(pattern, url)).collect::<Result<_, _>>()?;
        Ok(self.0.is_empty() || (matches.contains(&true) && !climbs(url)))
    }
}

/// Whether a server may resolve a part of `url` to a path outside of what the rest of it names.
pub fn climbs(url: &str) -> bool {
    ["..", "%2e", "%2E", "\\"].iter().any(|trick| url.contains(trick))
}
