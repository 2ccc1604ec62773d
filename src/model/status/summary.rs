//! Counts deployments by state, within a bounded size.

use tidegate_api::{NonReadyResource, ResourceCounts, State, Summary};

use super::notice::{Cause, Notice};
use super::report::Report;
use crate::base::limits;

/// A running total of deployments.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Tally {
    pub summary: Summary,
    pub counts: ResourceCounts,
    stuck_removals: FirstOfMany,
    /// The removals that wait for their turn in a rollout.
    waiting_removals: FirstOfMany,
    notices: FirstOfMany,
    first_offline: Option<String>,
    /// How many of the examples, at their start, are failures of a rollout.
    failures: usize,
    worst: Option<State>,
}

/// The first of some messages, and how many there are.
#[derive(Clone, Debug, Default, PartialEq)]
struct FirstOfMany {
    first: Option<String>,
    count: usize,
}

impl FirstOfMany {
    fn add(&mut self, message: impl FnOnce() -> String) {
        self.first.get_or_insert_with(message);
        self.count += 1;
    }

    fn notice(&self, cause: Cause) -> Option<Notice> {
        let first = self.first.as_ref()?;
        let more = if self.count > 1 { format!(" (and {} more)", self.count - 1) } else { String::new() };
        Some(Notice::new(cause, format!("{first}{more}")))
    }
}

impl Tally {
    /// Counts one deployment. `name` is what the summary calls it.
    pub fn add(&mut self, name: impl Fn() -> String, report: &Report) {
        let summary = &mut self.summary;
        if report.removing {
            summary.removing += 1;
            if report.removal_waits {
                // The cluster still runs what git no longer has, so the whole is not Ready.
                self.worst = self.worst.max(Some(State::OutOfSync));
                self.waiting_removals.add(|| format!("{}: {}", name(), report.message));
            }
            if !report.message.is_empty() {
                self.stuck_removals.add(|| format!("the removal of {} is held up: {}", name(), report.message));
            }
            return;
        }
        if !report.notice.is_empty() {
            self.notices.add(|| format!("{}: {}", name(), report.notice));
        }
        summary.desired_ready += 1;
        summary.offline += i64::from(report.offline);
        summary.drifted += i64::from(report.drifted);
        if report.offline {
            self.first_offline.get_or_insert_with(&name);
        }
        self.worst = self.worst.max(Some(report.state));
        *match report.state {
            State::Ready => &mut summary.ready,
            State::NotReady => &mut summary.not_ready,
            State::Pending => &mut summary.pending,
            State::OutOfSync => &mut summary.out_of_sync,
            State::Modified => &mut summary.modified,
            State::WaitApplied => &mut summary.wait_applied,
            State::ErrApplied => &mut summary.err_applied,
        } += 1;
        add_counts(&mut self.counts, report.counts);
        // The examples are the failures, then the worst, and of equals the first.
        let examples = &mut self.summary.non_ready_resources;
        let worse =
            examples[self.failures..].partition_point(|example| rank(example.bundle_state) <= rank(report.state));
        let at = self.failures + if report.counted_as_failed { 0 } else { worse };
        if (report.state != State::Ready || report.counted_as_failed) && at < limits::STATUS_ENTRIES {
            examples.insert(
                at,
                NonReadyResource {
                    name: name(),
                    bundle_state: report.state,
                    message: report.message.clone(),
                    modified_status: report.modified.clone(),
                    non_ready_status: report.non_ready.clone(),
                },
            );
            self.failures += usize::from(report.counted_as_failed);
            examples.truncate(limits::STATUS_ENTRIES);
        }
    }

    /// What the states do not show.
    pub fn warnings(&self) -> Vec<Notice> {
        self.stuck_removals.notice(Cause::Removal).into_iter().chain(self.notices.notice(Cause::Deployment)).collect()
    }

    /// The worst state, or `None` if nothing was counted.
    pub fn worst(&self) -> Option<State> {
        self.worst
    }

    /// Ready and wanted deployments, as `2/3`.
    pub fn fraction(&self) -> String {
        format!("{}/{}", self.summary.ready, self.summary.desired_ready)
    }

    /// Whether any deployment is on its way to another state.
    pub fn is_moving(&self) -> bool {
        let summary = &self.summary;
        summary.wait_applied + summary.not_ready + summary.pending + summary.out_of_sync + summary.removing > 0
    }

    /// What is not Ready, worst first, with one example for each state. `noun` says what the examples name.
    pub fn message(&self, noun: &str) -> String {
        let mut pieces = Vec::new();
        for StateCount { state, count, example } in breakdown(&self.summary) {
            let Some(example) = example else {
                pieces.push(format!("{state}({count})"));
                continue;
            };
            let colon = if example.message.is_empty() { "" } else { ": " };
            pieces.push(format!("{state}({count}) [{noun} {}{colon}{}]", example.name, example.message));
            pieces.extend(example.modified_status.iter().map(ToString::to_string));
            pieces.extend(example.non_ready_status.iter().map(ToString::to_string));
        }
        if let Some(first) = &self.waiting_removals.first {
            pieces.push(format!("Removing({}) [{noun} {first}]", self.waiting_removals.count));
        }
        if self.summary.drifted > self.summary.modified {
            pieces.push(format!("Drifted({})", self.summary.drifted));
        }
        if let Some(name) = &self.first_offline {
            let example = if noun == "Cluster" { format!(" [{noun} {name}]") } else { String::new() };
            pieces.push(format!("Offline({}){example}", self.summary.offline));
        }
        pieces.join("; ")
    }
}

/// Lower is worse. What is broken comes before what only waits, unlike in `display.state`, which has Fleet's order.
fn rank(state: State) -> usize {
    match state {
        State::ErrApplied => 0,
        State::NotReady => 1,
        State::WaitApplied => 2,
        State::Modified => 3,
        State::OutOfSync => 4,
        State::Pending => 5,
        State::Ready => 6,
    }
}

/// The deployments of a summary that are in one state.
pub struct StateCount<'a> {
    pub state: State,
    pub count: i64,
    pub example: Option<&'a NonReadyResource>,
}

/// The states other than Ready that occur in a summary, worst first.
pub fn breakdown(summary: &Summary) -> impl Iterator<Item = StateCount<'_>> {
    let mut counts = [
        (State::ErrApplied, summary.err_applied),
        (State::WaitApplied, summary.wait_applied),
        (State::Modified, summary.modified),
        (State::OutOfSync, summary.out_of_sync),
        (State::Pending, summary.pending),
        (State::NotReady, summary.not_ready),
    ];
    counts.sort_by_key(|(state, _)| rank(*state));
    counts.into_iter().filter(|(_, count)| *count > 0).map(|(state, count)| {
        let example = summary.non_ready_resources.iter().find(|example| example.bundle_state == state);
        StateCount { state, count, example }
    })
}

/// The counts come from agents, so they are not trusted to be small.
pub fn add_counts(total: &mut ResourceCounts, more: ResourceCounts) {
    for (total, more) in [
        (&mut total.ready, more.ready),
        (&mut total.desired_ready, more.desired_ready),
        (&mut total.wait_applied, more.wait_applied),
        (&mut total.modified, more.modified),
        (&mut total.orphaned, more.orphaned),
        (&mut total.missing, more.missing),
        (&mut total.unknown, more.unknown),
        (&mut total.not_ready, more.not_ready),
    ] {
        *total = total.saturating_add(more);
    }
}
