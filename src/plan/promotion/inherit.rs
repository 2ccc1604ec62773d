//! Gives a renamed GitRepo the commits, holds and pins of its earlier name. It has those for as long as both exist.

use std::collections::BTreeMap;

use kube::ResourceExt;
use tidegate_api::{
    AssignedRevision, AssignmentSpec, Bundle, GateStatus, GitRepo, SourceRevision, SourceRevisionSpec, labels,
};
use tidegate_model::Diagnostic;
use tidegate_model::base::names;
use tidegate_model::source::{lineage, renames};
use tidegate_model::stages::StageRule;
use tidegate_model::stored::revision;

use super::planner::with_rules;
use super::progress::PromotionState;
use super::requests::{Refusal, Request};

pub struct Rename<'a> {
    pub old: &'a GitRepo,
    pub new: &'a GitRepo,
}

impl Rename<'_> {
    /// The name of the new GitRepo's copy of a SourceRevision.
    pub fn revision_name(&self, old: &str) -> String {
        format!("{}{}", self.new.name_any(), old.strip_prefix(&self.old.name_any()).unwrap_or(old))
    }

    /// The spec of that copy. It has the Bundles as the new GitRepo would have read them, and refers to the same files.
    pub fn revision(&self, old: &SourceRevision) -> Result<SourceRevisionSpec, Diagnostic> {
        let bundles = revision::open(old)?;
        let new_name = |bundle: &Bundle| Some((bundle.name_any(), lineage::name_under(self.new, bundle, self.old)?));
        let new_names: BTreeMap<String, String> = bundles.values().filter_map(new_name).collect();
        let (bundles, digest) = revision::pack(bundles.into_values().map(|bundle| self.bundle(bundle, &new_names)))?;
        let renamed = |name: &String| match name.strip_prefix(&format!("{}-", self.old.name_any())) {
            Some(rest) => format!("{}-{rest}", self.new.name_any()),
            None if *name == self.old.name_any() => self.new.name_any(),
            None => name.clone(),
        };
        // These have no folder on record, so either name may be the one.
        let mut unread_bundles = old.spec.unread_bundles.clone();
        unread_bundles.extend(old.spec.unread_bundles.iter().map(renamed));
        let git_repo = self.new.name_any();
        Ok(SourceRevisionSpec { git_repo, bundles, digest, unread_bundles, ..old.spec.clone() })
    }

    fn bundle(&self, mut bundle: Bundle, new_names: &BTreeMap<String, String>) -> Bundle {
        if let Some(name) = new_names.get(&bundle.name_any()) {
            if renames::is_chart(&bundle) && bundle.spec.options.helm.release_name.is_empty() {
                bundle.spec.options.helm.release_name = names::release(&bundle.name_any());
            }
            bundle.metadata.name = Some(name.clone());
        }
        for dependency in &mut bundle.spec.depends_on {
            dependency.name = new_names.get(&dependency.name).unwrap_or(&dependency.name).clone();
        }
        let releases_of = lineage::recorded(self.new).ok().flatten();
        bundle.annotations_mut().extend(releases_of.map(|name| (labels::RELEASES_OF.into(), name)));
        bundle
    }

    /// The new GitRepo's Assignment. `rules` and `requests` are its own, while `old` and `state` are the old one's.
    pub fn assignment(
        &self,
        rules: &[StageRule],
        old: &AssignmentSpec,
        requests: &[Request],
        state: &PromotionState,
    ) -> AssignmentSpec {
        let created_at = self.new.creation_timestamp().map(|time| time.0).unwrap_or_default();
        let mut new = with_rules(rules, old, state, created_at);
        let rename = |assigned: &mut AssignedRevision| {
            assigned.revision = self.revision_name(&assigned.revision);
            assigned.renames.clear();
        };
        for stage in &mut new.stages {
            stage.assigned.iter_mut().for_each(rename);
            stage.history.iter_mut().for_each(|entry| entry.revision = self.revision_name(&entry.revision));
            if !stage.approved_revision.is_empty() {
                stage.approved_revision = self.revision_name(&stage.approved_revision);
            }
            // A soak starts again, as the new deployments have shown nothing yet.
            stage.gate = GateStatus::default();
            stage.confirmation_request.clear();
            stage.idle_since.clear();
        }
        new.pins.iter_mut().for_each(|pin| rename(&mut pin.assigned));
        let refusal = Refusal::Renaming(self.old.name_any()).to_string();
        let made = requests.iter().filter(|request| request.spec.action.is_some());
        new.requests.splice(..0, made.map(|request| request.handled(String::new(), refusal.clone())));
        new
    }
}
