//! Counts deployments by state, within a bounded size.

use tidegate_api::{NonReadyResource, ResourceCounts, State, Summary};

use super::Report;
use crate::base::limits;

/// A running total of deployments.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Tally {
    pub summary: Summary,
    pub counts: ResourceCounts,
    /// What holds up the first removal that is held up, and how many are.
    stuck: Option<(String, usize)>,
    /// The first notice of a deployment, and how many have one.
    notice: Option<(String, usize)>,
    /// The first that is offline.
    dark: Option<String>,
    /// How many of the examples, at their start, are failures of a rollout.
    blamed: usize,
    worst: Option<State>,
}

impl Tally {
    /// Counts one deployment. `name` is what the summary calls it.
    pub fn add(&mut self, name: impl Fn() -> String, report: &Report) {
        let summary = &mut self.summary;
        if report.removing {
            summary.removing += 1;
            if !report.message.is_empty() {
                self.stuck
                    .get_or_insert_with(|| (format!("the removal of {} is held up: {}", name(), report.message), 0))
                    .1 += 1;
            }
            return;
        }
        if !report.notice.is_empty() {
            self.notice.get_or_insert_with(|| (format!("{}: {}", name(), report.notice), 0)).1 += 1;
        }
        summary.desired_ready += 1;
        summary.offline += i64::from(report.offline);
        self.dark = self.dark.take().or_else(|| report.offline.then(&name));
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
        let worse = examples[self.blamed..].partition_point(|example| example.bundle_state >= report.state);
        let at = self.blamed + if report.blamed { 0 } else { worse };
        if (report.state != State::Ready || report.blamed) && at < limits::STATUS_ENTRIES {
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
            self.blamed += usize::from(report.blamed);
            examples.truncate(limits::STATUS_ENTRIES);
        }
    }

    /// What the states do not show.
    pub fn warnings(&self) -> Vec<String> {
        let counted = |(first, count): &(String, usize)| match count - 1 {
            0 => first.clone(),
            more => format!("{first} (and {more} more)"),
        };
        self.stuck.iter().chain(&self.notice).map(counted).collect()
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
        let summary = &self.summary;
        let mut pieces = Vec::new();
        for (state, count) in [
            (State::ErrApplied, summary.err_applied),
            (State::WaitApplied, summary.wait_applied),
            (State::Modified, summary.modified),
            (State::OutOfSync, summary.out_of_sync),
            (State::Pending, summary.pending),
            (State::NotReady, summary.not_ready),
        ] {
            match summary.non_ready_resources.iter().find(|example| example.bundle_state == state) {
                None if count == 0 => {}
                None => pieces.push(format!("{state}({count})")),
                Some(example) => {
                    let colon = if example.message.is_empty() { "" } else { ": " };
                    pieces.push(format!("{state}({count}) [{noun} {}{colon}{}]", example.name, example.message));
                    pieces.extend(example.modified_status.iter().map(ToString::to_string));
                    pieces.extend(example.non_ready_status.iter().map(ToString::to_string));
                }
            }
        }
        pieces.extend(self.dark.as_ref().map(|name| match noun {
            "Cluster" => format!("Offline({}) [{noun} {name}]", summary.offline),
            _ => format!("Offline({})", summary.offline),
        }));
        pieces.join("; ")
    }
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
