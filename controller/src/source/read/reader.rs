//! What the readers of all kinds of source have in common.

use std::sync::Arc;
use std::time::Duration;

use tidegate_fetch::Reach;
use tidegate_fetch::charts::{Access, Fetcher};
use tidegate_fetch::git::Mirrors;
use tidegate_model::source::SourceObject;
use tidegate_model::targeting::policy::Rules;
use tidegate_render::scan::Earlier;

use crate::hub::Hub;
use crate::hub::state::Reading;
use crate::source::admit;
use crate::source::context::Sources;
use crate::source::outcome::{Outcome, Scanned};
use crate::source::verify::Verifier;

/// One poll of an admitted source.
pub struct Poll<'a> {
    pub hub: &'a Hub,
    pub sources: &'a Arc<Sources>,
    pub object: &'a SourceObject,
    pub rules: &'a Rules,
    pub interval: Option<Duration>,
    /// The result of the poll before.
    pub last: &'a Reading,
    /// The keys of `spec.verify`.
    pub verifier: Option<Arc<Verifier>>,
    /// Someone has run `tidegate sync`, and no poll has worked since.
    pub is_requested: bool,
}

impl Poll<'_> {
    pub fn reach(&self) -> Reach {
        admit::reach(self.object, self.rules, &self.sources.local_addresses)
    }

    /// With the limits of the source's namespace.
    pub fn limited(&self, access: Access) -> Access {
        access.within(self.reach()).with_helpers(self.sources.helpers_for(&self.object.key().namespace))
    }

    /// For a source that has no history of its own: what was read from it before, nearest first.
    pub fn earlier_commits(&self) -> Vec<String> {
        let all = [&self.last.commit].into_iter().chain(&self.last.ancestors);
        all.filter(|commit| !commit.is_empty()).cloned().collect()
    }
}

pub enum Goal {
    /// What the spec names now. The commit that is `current` need not be read again.
    Head { current: Option<String>, earlier: Earlier },
    /// The commit, version or digest that someone has asked to promote.
    Hotfix(String),
}

impl Goal {
    pub fn is_current(&self, commit: &str) -> bool {
        matches!(self, Self::Head { current: Some(current), .. } if current == commit)
    }
}

pub trait Reader: Send {
    /// The `resourceVersion` of each Secret whose change calls for another reading of the same commit.
    fn secret_versions(&self) -> Vec<String> {
        Vec::new()
    }

    /// It blocks. The error is the outcome of a poll that ends here, with nothing to publish.
    fn read(self: Box<Self>, goal: &Goal, mirrors: &mut Mirrors, charts: &Fetcher) -> Result<Scanned, Box<Outcome>>;
}
