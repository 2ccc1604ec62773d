//! The publisher's rules: which Bundles are written, retired or kept, and in which order.

use std::collections::BTreeSet;
use std::sync::Arc;

use k8s_openapi::jiff::Timestamp;
use kube::ResourceExt;
use tidegate_api::{Bundle, labels};
use tidegate_model::source::{Scan, Source, Unpublished, folder_of, is_behind, is_retired, renames, retired_time};
use tidegate_model::stored::Parts;

use super::annotate::{self, Annotated};
use super::state::SourceState;
use super::step::{KeepReason, PublishError, PublishStep};
use super::up_to_date::is_stored;

/// The steps that are left of this run, in the order in which they must be taken: the marks on the Bundles that stay
/// behind, the writes, the retirements, and last the removal of the annotation that the first write has set.
pub fn plan(scan: &Scan, state: &SourceState, now: Timestamp) -> Vec<PublishStep> {
    let scanned: BTreeSet<String> = scan.bundles.iter().map(ResourceExt::name_any).collect();
    let absent: Vec<&Bundle> =
        state.bundles.values().map(Arc::as_ref).filter(|old| !scanned.contains(&old.name_any())).collect();
    let mut draft = Draft {
        scan,
        state,
        steps: Vec::new(),
        written: Vec::new(),
        skipped: Vec::new(),
        behind: BTreeSet::new(),
        unread: scan.failures.iter().map(|(folder, _)| folder.clone()).collect(),
        changes: 0,
    };
    let removed: Vec<&Bundle> = absent.iter().copied().filter(|old| !draft.unread.contains(folder_of(old))).collect();
    for annotated in annotate::bundles(scan, state, &removed, now) {
        draft.write(annotated);
    }
    draft.skipped.extend(scanned.intersection(&scan.unchanged).cloned());
    draft.steps.extend(draft.skipped.iter().map(|name| PublishStep::Skip { name: name.clone() }));
    for old in absent {
        draft.retire(old, now);
    }
    draft.finish()
}

/// A plan while it is put together.
struct Draft<'a> {
    scan: &'a Scan,
    state: &'a SourceState,
    steps: Vec<PublishStep>,
    /// The Bundles that this run has written or will write, in order.
    written: Vec<String>,
    /// Those that need no write.
    skipped: Vec<String>,
    /// Those that stay as an earlier commit has left them.
    behind: BTreeSet<String>,
    /// The folders whose Bundles do not reach the hub.
    unread: BTreeSet<String>,
    /// How many Bundles the steps change.
    changes: usize,
}

impl Draft<'_> {
    fn write(&mut self, Annotated { bundle, is_changed }: Annotated) {
        let name = bundle.name_any();
        let folder = folder_of(&bundle).to_owned();
        if self.state.written.contains(&name) {
            self.written.push(name);
            return;
        }
        if self.state.refused.contains(&name) {
            self.unread.insert(folder);
            self.behind.insert(name);
            return;
        }
        let stored = self.state.bundles.get(&name).filter(|_| self.state.intact.contains(&name));
        match stored_form(bundle, self.state) {
            Ok(parts) if stored.is_some_and(|stored| is_stored(&parts.bundle, stored)) => self.skipped.push(name),
            Ok(parts) => {
                self.steps.push(PublishStep::Write(Box::new(parts)));
                if self.had_annotation(&name, labels::RETIRED) {
                    self.steps.push(PublishStep::Unretire { name: name.clone() });
                }
                self.written.push(name);
                self.changes += usize::from(is_changed);
            }
            Err(error) => {
                self.unread.insert(folder.clone());
                self.behind.insert(name.clone());
                self.steps.push(PublishStep::Refuse { name, folder, error });
            }
        }
    }

    /// Whether the hub will have any Bundle of the scan.
    fn has_accepted_any(&self) -> bool {
        !self.written.is_empty() || !self.skipped.is_empty()
    }

    /// `old` is on the hub and not in the scan.
    fn retire(&mut self, old: &Bundle, now: Timestamp) {
        let name = old.name_any();
        if let Some(reason) = self.reason_to_keep(old) {
            self.steps.push(PublishStep::Keep { name: name.clone(), folder: folder_of(old).into(), reason });
            self.behind.extend((!is_retired(old)).then(|| name.clone()));
        } else {
            let scanned = self.scan.bundles.first().and_then(|bundle| bundle.labels().get(labels::COMMIT));
            let commit = if is_retired(old) { old.annotations().get(labels::RETIRED_BY) } else { scanned }.cloned();
            let since = retired_time(old).unwrap_or(now);
            self.steps.push(PublishStep::Retire { name: name.clone(), since, commit });
            self.changes += usize::from(!is_retired(old));
        }
        if self.has_accepted_any() && Unpublished::of(old).is_some() {
            self.steps.push(PublishStep::SetUnpublished { name, value: None });
        }
    }

    /// Every rule that stops a Bundle from being retired.
    fn reason_to_keep(&self, old: &Bundle) -> Option<KeepReason> {
        let folder = folder_of(old);
        if self.scan.empty.iter().any(|empty| empty == folder) {
            Some(KeepReason::FolderEmpty)
        } else if self.unread.contains(folder) {
            Some(KeepReason::FolderUnreadable)
        } else if !self.scan.is_search_complete() {
            Some(KeepReason::SearchIncomplete)
        } else if !self.has_accepted_any() {
            Some(KeepReason::NothingWritten)
        } else if renames::is_chart(old) && !self.unread.is_empty() {
            Some(KeepReason::MayBeRenamed)
        } else if self.state.protected.contains(&old.name_any()) {
            Some(KeepReason::Protected)
        } else {
            None
        }
    }

    fn finish(mut self) -> Vec<PublishStep> {
        self.mark_behind();
        self.mark_unpublished();
        self.steps
    }

    /// The marks come before the writes, so that no Bundle of this commit goes ahead of a dependency that lacks it.
    fn mark_behind(&mut self) {
        for (name, old) in self.state.bundles.iter().filter(|(name, old)| is_behind(old) != self.behind.contains(*name))
        {
            let step = PublishStep::SetBehind { name: name.clone(), is_behind: !is_behind(old) };
            self.steps.insert(if is_behind(old) { self.steps.len() } else { 0 }, step);
        }
    }

    /// Has the first write set `tidegate.io/unpublished`, and the last step give it its final value.
    fn mark_unpublished(&mut self) {
        let Some(first) = self.written.first().or(self.skipped.first()) else { return };
        let at_end = self.unread_part();
        // What an interrupted run has written counts as one more change.
        let is_resumed = self.state.bundles.values().any(|old| Unpublished::of(old).is_some());
        let is_atomic = self.changes + usize::from(is_resumed) <= 1;
        let at_start = if is_atomic { at_end.clone() } else { Some(Unpublished::InProgress) };
        let first_write = self.steps.iter_mut().find_map(|step| match step {
            PublishStep::Write(parts) if parts.bundle.name_any() == *first => Some(&mut parts.bundle),
            _ => None,
        });
        match (first_write, at_start) {
            (Some(bundle), Some(value)) => {
                bundle.annotations_mut().insert(labels::UNPUBLISHED.into(), value.into_annotation());
            }
            (None, value @ Some(_)) if self.written.is_empty() => {
                self.steps.insert(0, PublishStep::SetUnpublished { name: first.clone(), value });
            }
            _ => {}
        }
        for name in self.written.iter().skip(1) {
            if self.had_annotation(name, labels::UNPUBLISHED) {
                self.steps.push(PublishStep::SetUnpublished { name: name.clone(), value: None });
            }
        }
        self.steps.push(PublishStep::SetUnpublished { name: first.clone(), value: at_end });
    }

    /// What the hub still lacks of the source after the last step.
    fn unread_part(&self) -> Option<Unpublished> {
        match self.unread.first() {
            Some(folder) => Some(Unpublished::Unread(format!("the folder {folder:?}"))),
            None if self.scan.is_search_complete() => None,
            None => Some(Unpublished::Unread("the folders that the search may have missed".into())),
        }
    }

    fn had_annotation(&self, name: &str, key: &str) -> bool {
        let annotations = self.state.existing(name).and_then(|old| old.annotations.as_ref());
        annotations.is_some_and(|annotations| annotations.contains_key(key))
    }
}

/// The objects to write for a Bundle, if its source may use its name.
fn stored_form(mut bundle: Bundle, state: &SourceState) -> Result<Parts, PublishError> {
    let name = bundle.name_any();
    if let Some(old) = state.existing(&name) {
        let old_labels = old.labels.clone().unwrap_or_default();
        if !state.source.owns(&old_labels) {
            let owner = Source::from_labels(&state.source.key().namespace, &old_labels);
            return Err(PublishError::OwnedBy { name, owner });
        }
        if old.deletion_timestamp.is_some() {
            return Err(PublishError::BeingDeleted { name });
        }
        // A precondition: the write fails if another Bundle has taken the name since it was observed.
        bundle.metadata.uid.clone_from(&old.uid);
    }
    let (label, value) = state.source.label();
    bundle.labels_mut().insert(label.into(), value.into());
    bundle.finalizers_mut().push(labels::BUNDLE_FINALIZER.into());
    Parts::of(bundle).map_err(PublishError::Invalid)
}
