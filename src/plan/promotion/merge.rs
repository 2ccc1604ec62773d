//! Puts the plans of one Bundle's stages together: one status to store, and one report.

use std::sync::Arc;

use k8s_openapi::jiff::Timestamp;
use kube::ResourceExt;
use tidegate_api::{Bundle, BundleStatus, ClusterSet, HeldRemovals, StageRollout};
use tidegate_model::relations::repo_of;
use tidegate_model::source::is_retired;
use tidegate_model::status::{Cause, Notice};

use super::layout::Stage;
use crate::bundle::{self, BundlePlan, BundleReport, BundleSnapshot, StageReport, Standing, Version};
use crate::rollout::Step;
use crate::rollout::{Disruption, Hold, PartitionPlan};

/// One Bundle in one stage.
pub struct StagePlan {
    /// `None` if every cluster follows the branch.
    pub stage: Option<Arc<Stage>>,
    pub snapshot: BundleSnapshot,
    pub plan: BundlePlan,
}

pub struct StagePlans {
    /// As the hub has it. `None` once it is gone.
    pub bundle: Option<Arc<Bundle>>,
    pub all: Vec<StagePlan>,
}

impl StagePlan {
    /// What a person calls its stage, unless the GitRepo has none.
    pub fn label(&self) -> Option<String> {
        let stage = self.stage.as_ref().filter(|stage| !stage.is_default && !stage.name.is_empty())?;
        let pinned = stage.clusters.first().filter(|_| stage.is_pin);
        Some(pinned.map_or(format!("stage {}", stage.name), |cluster| format!("pinned cluster {}", cluster.name)))
    }

    /// Each partition with its index in the strategy, and its name after that of its stage. A stage lists only those
    /// that have some of its clusters.
    pub fn partitions(&self) -> impl Iterator<Item = (usize, String, &PartitionPlan)> {
        let stage = self.stage.as_ref().filter(|stage| !stage.is_default);
        let prefix = stage.map(|stage| format!("{}: ", if stage.is_pin { "pinned" } else { &stage.name }));
        let all = self.plan.rollout.partitions.iter().enumerate();
        let listed = all.filter(move |(_, partition)| stage.is_none() || !partition.members.is_empty());
        listed.map(move |(index, it)| (index, format!("{}{}", prefix.as_deref().unwrap_or_default(), it.name), it))
    }

    fn is_held(&self) -> bool {
        self.stage.as_ref().is_some_and(|stage| stage.hold(&self.snapshot.key.name).is_some())
    }

    /// Whether no cluster of the stage runs the Bundle, or is to.
    fn is_finished(&self) -> bool {
        (self.is_held() || self.snapshot.bundle.as_deref().is_some_and(is_retired)) && !self.plan.removal_waits
    }

    /// What the planner must remember. `are_written` says that none of the plan's writes failed.
    fn memory(&self, are_written: bool) -> StageRollout {
        let plan = &self.plan;
        let old = self.snapshot.bundle.as_ref().and_then(|bundle| bundle.status.clone()).unwrap_or_default();
        let observed_spec = self.snapshot.bundle.as_ref().and_then(|bundle| bundle.metadata.generation);
        let commit = self.stage.as_ref().and_then(|stage| stage.commit());
        let memory = StageRollout {
            name: self.stage.as_ref().map(|stage| stage.name.clone()).unwrap_or_default(),
            observed_spec: observed_spec.filter(|_| commit.is_some()).unwrap_or_default(),
            stage_retries: commit.map_or(0, |commit| commit.retries),
            ..StageRollout::default()
        };
        if self.is_held() {
            return StageRollout { rollout: old.rollout, ..memory };
        }
        // These say who has missed the revision, which must stay known until it is staged there.
        let forgets = |new: &ClusterSet| !are_written && *new == ClusterSet::default();
        StageRollout {
            rollout: plan.rollout_status(are_written),
            unrendered: if forgets(&plan.unrendered) { old.unrendered } else { plan.unrendered.clone() },
            outdated_agents: match forgets(&plan.outdated_agents.clusters) {
                true => old.outdated_agents,
                false => plan.outdated_agents.clone(),
            },
            held_removals: plan.held_removals(),
            ..memory
        }
    }
}

impl StagePlans {
    /// Plans each stage. Those that come first get the budgets of ClusterGroups first.
    pub fn new(
        bundle: Option<Arc<Bundle>>,
        snapshots: Vec<(Option<Arc<Stage>>, BundleSnapshot)>,
        mut disruption: Disruption,
        now: Timestamp,
    ) -> Self {
        let plan = |(stage, snapshot): (Option<Arc<Stage>>, BundleSnapshot)| {
            let plan = match stage.as_ref().and_then(|stage| stage.hold(&snapshot.key.name)) {
                Some(why) => bundle::hold_all(&snapshot, &Hold::Stage(why)),
                None => bundle::plan_within(&mut disruption, &snapshot, now),
            };
            StagePlan { stage, snapshot, plan }
        };
        Self { bundle, all: snapshots.into_iter().map(plan).collect() }
    }

    pub fn into_snapshots(self) -> Vec<(Option<Arc<Stage>>, BundleSnapshot)> {
        self.all.into_iter().map(|one| (one.stage, one.snapshot)).collect()
    }

    pub fn plans(&self) -> impl Iterator<Item = &BundlePlan> {
        self.all.iter().map(|one| &one.plan)
    }

    /// Whether nothing may be written yet, as the render of another Bundle could change what.
    pub fn are_premature(&self) -> bool {
        self.all.iter().any(|StagePlan { snapshot, plan, .. }| {
            let stored = snapshot.bundle.iter().flat_map(|bundle| &bundle.status).next();
            let is_new = stored.is_none_or(|stored| stored.rollout.revision != plan.rollout.status.revision);
            // After a restart, it is not yet known whether another Bundle of the commit has halted.
            let goes_on = is_new || plan.rollout.steps.contains(&Step::Promote);
            snapshot.siblings.awaits_donor || (goes_on && snapshot.stage.as_ref().is_some_and(|it| it.awaits_render))
        })
    }

    /// Whether its folder is gone from the branch and from every stage, and all its removals have been requested.
    /// A stage passes only when agents have reported them, so the Bundle stays while one is under way there.
    pub fn are_finished(&self) -> bool {
        let mut standings = self.plans().flat_map(|plan| &plan.stage).flat_map(|report| &report.standings);
        self.bundle.as_deref().is_some_and(is_retired)
            && self.all.iter().all(StagePlan::is_finished)
            && !standings.any(|(_, standing)| matches!(standing, Standing::Applying { .. }))
    }

    /// The stored status with what the planners must remember. `are_written` says that none of their writes failed.
    pub fn remembered(&self, are_written: bool) -> BundleStatus {
        let mut status = self.bundle.as_ref().and_then(|bundle| bundle.status.clone()).unwrap_or_default();
        // The stages of a GitRepo that is missing or invalid may come back.
        if matches!(&self.all[..], [only] if only.stage.is_some()) {
            return status;
        }
        let mut own = StageRollout::default();
        status.stages.clear();
        for one in &self.all {
            let memory = one.memory(are_written);
            match &one.stage {
                None => own = memory,
                Some(stage) if stage.is_default => {
                    let StageRollout { name, observed_spec, stage_retries, .. } = memory.clone();
                    let rest = StageRollout { name, observed_spec, stage_retries, ..StageRollout::default() };
                    status.stages.extend(stage.commit().map(|_| rest));
                    own = memory;
                }
                Some(stage) if stage.name.is_empty() || (one.is_finished() && one.plan.clusters.is_empty()) => {}
                Some(_) => status.stages.push(memory),
            }
        }
        let elsewhere: i64 = status.stages.iter().map(|stage| stage.held_removals.count).sum();
        let StageRollout { rollout, unrendered, outdated_agents, held_removals, .. } = own;
        let held_removals = HeldRemovals { count: held_removals.count + elsewhere, ..held_removals };
        BundleStatus { rollout, unrendered, outdated_agents, held_removals, ..status }
    }

    /// The stored status with the plans' rollouts, if those differ. It must be stored before any deployment is written.
    pub fn status_before_writes(&self) -> Option<BundleStatus> {
        let old = self.bundle.as_ref().and_then(|bundle| bundle.status.clone()).unwrap_or_default();
        let mut new = old.clone();
        for one in self.all.iter().filter(|one| !one.is_held()) {
            let rollout = one.plan.rollout.status.clone();
            let Some(stage) = one.stage.as_ref().filter(|stage| !stage.is_default) else {
                new.rollout = rollout;
                continue;
            };
            let stage_retries = stage.commit().map_or(0, |commit| commit.retries);
            match new.stages.iter_mut().find(|stored| stored.name == stage.name) {
                Some(stored) => *stored = StageRollout { rollout, stage_retries, ..stored.clone() },
                None if one.plan.writes.is_empty() => {}
                None => new.stages.push(StageRollout {
                    name: stage.name.clone(),
                    rollout,
                    stage_retries,
                    ..Default::default()
                }),
            }
        }
        (new != old).then_some(new)
    }

    pub fn report(&self) -> BundleReport {
        let bundle = self.bundle.as_deref();
        let mut report = BundleReport {
            version: bundle.map(Version::of).unwrap_or_default(),
            repo: bundle.and_then(repo_of),
            labels: bundle.map(|bundle| bundle.labels().clone()).unwrap_or_default(),
            is_complete: self.all.iter().all(|one| one.snapshot.resolved.unresolved.is_none()),
            ..BundleReport::default()
        };
        for one in &self.all {
            let placed = |notice: &Notice| match one.label().filter(|_| notice.cause != Cause::Render) {
                Some(label) => Notice::new(notice.cause, format!("{label}: {}", notice.message)),
                None => notice.clone(),
            };
            report.problem = report.problem.or(one.plan.problem.as_ref().map(placed));
            let warnings: Vec<Notice> = one.plan.warnings.iter().map(placed).collect();
            let new: Vec<Notice> = warnings.into_iter().filter(|new| !report.warnings.contains(new)).collect();
            report.warnings.extend(new);
            report.clusters.extend(one.plan.clusters.iter().map(|(key, it)| (key.clone(), it.report.clone())));
            if let Some((stage, own)) = one.stage.as_ref().zip(one.plan.stage.clone()) {
                report.stages.insert(stage.name.clone(), Arc::new(own));
            }
            if one.stage.as_ref().is_some_and(|stage| stage.name.is_empty()) {
                let held = one.plan.holds().next().map(|(cluster, _, why)| format!("{cluster}: {why}"));
                report.warnings.extend(held.map(|message| Notice::new(Cause::Stages, message)));
            }
        }
        report
    }

    /// The last report, with word that the Bundle is rendered for its stages' new commits. Its siblings wait for that.
    pub fn premature_report(&self, last: &BundleReport) -> BundleReport {
        let mut report = last.clone();
        for (name, new) in self.report().stages {
            if report.stages.get(&name).is_none_or(|old| old.version != new.version) {
                let rendered = StageReport { is_planned: false, standings: Vec::new(), ..(*new).clone() };
                report.stages.insert(name, Arc::new(rendered));
            }
        }
        report
    }
}
