//! Explains step by step how a Bundle came to its state on one cluster, and which commands would change that.

use std::fmt::Write;

use kube::ResourceExt;
use serde::Serialize;
use serde_json::{Value, json};
use tidegate_api::{Bundle, CheckResult, Cluster, ReadBackStatus, StageStatus, StageWait, State, labels};
use tidegate_model::base::{limits, names};
use tidegate_model::relations::repo_of;
use tidegate_model::source::replacements::replaced_names;
use tidegate_model::source::{Source, folder_of, helmop, is_retired};
use tidegate_model::status::conditions::{self, READY};
use tidegate_model::targeting::Targeting;
use tidegate_model::{Diagnostic, Key};
use tidegate_plan::bundle::Deployment;
use tidegate_plan::rollout::Hold;
use tidegate_runtime::snapshot::targets::reachable_namespaces;
use tidegate_runtime::snapshot::{self, from_status};

use crate::drift::{Drift, field_text};
use crate::fleet::View;
use crate::rollout::Entry;
use crate::row::Action;
use crate::stages;
use crate::text::{check_text, plain};

#[derive(Default, Serialize)]
#[serde(rename_all = "camelCase")]
pub struct Why {
    #[serde(flatten)]
    entry: Entry,
    chain: Vec<Link>,
    since: String,
    actions: Vec<Action>,
    checks: Vec<CheckResult>,
    drift: Vec<Drift>,
    unhealthy: Vec<Value>,
    read_back: Vec<ReadBackStatus>,
}

#[derive(Serialize)]
struct Link {
    step: &'static str,
    text: String,
}

/// All that is known of one Bundle on one cluster.
struct Case<'a> {
    view: &'a View,
    bundle: &'a Bundle,
    cluster: &'a Cluster,
    deployment: &'a Deployment,
    entry: &'a Entry,
}

impl Why {
    pub fn of(view: &View, bundle: &Key, cluster: &Key) -> Result<Self, Diagnostic> {
        let not_found = |kind: &str, key: &Key| {
            Diagnostic::new(format!("{} has no {kind} {}; `tidegate status` lists them", key.namespace, key.name))
        };
        let deployment_key = Key::new(&names::cluster_namespace(&cluster.namespace, &cluster.name), &bundle.name);
        if let Some(entry) = view.caches.deployments.get(&deployment_key).and_then(|found| view.last_removal(&found)) {
            let message = if entry.message.is_empty() { "the agent has yet to carry it out" } else { &entry.message };
            let chain = [("source", "the Bundle is gone"), ("removal", message)]
                .map(|(step, text)| Link { step, text: text.into() });
            return Ok(Self { chain: chain.into(), entry, ..Self::default() });
        }
        let found = view.caches.bundles.get(bundle).ok_or_else(|| not_found("Bundle", bundle))?;
        let member = view.caches.clusters.get(cluster).ok_or_else(|| not_found("Cluster", cluster))?;
        let entry = view.rollout(bundle).deployments.get(cluster).cloned();
        let entry =
            entry.unwrap_or(Entry { bundle: bundle.to_string(), cluster: cluster.to_string(), ..Entry::default() });
        let deployment =
            view.caches.deployments.get(&deployment_key).filter(|_| entry.state.is_some()).unwrap_or_default();
        let found = snapshot::stages::as_on_cluster(&view.caches, found, cluster);
        let case = Case { view, bundle: &found, cluster: &member, deployment: &deployment, entry: &entry };
        let chain = case.chain();
        let checks = case.checks();
        let since = case.since();
        let actions = case.actions();
        let status = deployment.status.as_deref().cloned().unwrap_or_default();
        let unhealthy = status.non_ready_status.iter().map(|one| {
            json!({"object": one.key.to_string(), "error": one.summary.error, "guess": one.summary.guess, "message": one.summary.message.join(", ")})
        });
        let drift = status.modified_status.iter().map(Drift::of).collect();
        let unhealthy = unhealthy.collect();
        Ok(Self { entry, chain, since, actions, checks, drift, unhealthy, read_back: status.read_back })
    }

    /// For someone who may not read the deployment: its state and its hold, and nothing that its agent has written.
    pub fn restricted(self) -> Self {
        let chain = self
            .chain
            .into_iter()
            .filter(|link| ["source", "target", "customization", "partition"].contains(&link.step));
        Self { entry: Entry { message: String::new(), ..self.entry }, chain: chain.collect(), ..Self::default() }
    }

    /// The answer for a terminal. The two functions may colour the state and the name of each step.
    pub fn text(&self, paint_state: fn(&str) -> String, paint_step: fn(&str) -> String) -> String {
        let Entry { bundle, cluster, state, removing, offline, .. } = &self.entry;
        let state = match state {
            None => "not targeted".into(),
            Some(_) if *removing => "to be removed".into(),
            Some(state) => state.to_string(),
        };
        let stale = if *offline { ", and offline" } else { "" };
        let mut text = format!("{bundle} on {cluster}: {}{stale}\n", paint_state(&state));
        let since = (!self.since.is_empty()).then_some(("since", &self.since));
        for (step, message) in self.chain.iter().map(|link| (link.step, &link.text)).chain(since) {
            let _ = writeln!(text, "  {} {}", paint_step(&format!("{step:<13}")), plain(message));
        }
        let checks = self.checks.iter().map(|result| ("check", check_text(result)));
        let fields = self.drift.iter().flat_map(|drift| drift.changes.iter().map(move |field| (drift, field)));
        for (step, line) in
            checks.chain(fields.map(|(drift, it)| ("drift", format!("{} {}", drift.object, field_text(it)))))
        {
            let _ = writeln!(text, "  {} {}", paint_step(&format!("{step:<13}")), plain(&line));
        }
        for Action { label, command } in &self.actions {
            let _ = writeln!(text, "{label}: {}", plain(command));
        }
        text
    }
}

impl Case<'_> {
    fn chain(&self) -> Vec<Link> {
        let Self { view, bundle, cluster, deployment, entry } = self;
        let status = bundle.status.clone().unwrap_or_default();
        let mut chain = Vec::new();
        let mut link = |step, text: String| {
            if !text.is_empty() {
                chain.push(Link { step, text });
            }
        };
        let commit = bundle.labels().get(labels::COMMIT).map(|commit| format!(", as of the commit {commit:.12}"));
        let commit = commit.unwrap_or_default();
        match Source::of_bundle(*bundle) {
            Some(source @ Source::GitRepo(_)) => {
                link("source", format!("the folder {} of {source}{commit}", folder_of(bundle)))
            }
            Some(source @ Source::HelmOp(_)) => {
                let charts = helmop::resolved_in(bundle).unwrap_or_default();
                let versions: Vec<&str> = charts.iter().map(|chart| chart.version.as_str()).collect();
                link("source", format!("{source}, with the version {} of its chart{commit}", versions.join(" or ")));
            }
            Some(Source::Applied(_)) | None => {}
        }
        link("stage", self.stage());
        if !from_status::is_observed(bundle) {
            link("controller", "it has not seen this version of the Bundle; if that lasts, check that it runs".into());
        }
        let (target, customization) = match Targeting::new(&bundle.spec) {
            _ if is_retired(bundle) && !entry.stage_commit.is_empty() => {
                ("none, as that commit lacks the bundle".into(), None)
            }
            _ if is_retired(bundle) => ("none, as the bundle's folder is gone".into(), None),
            _ if !reachable_namespaces(&view.caches, bundle).0.contains(&cluster.namespace().unwrap_or_default()) => {
                ("the cluster is in another namespace, and no BundleNamespaceMapping leads there".into(), None)
            }
            Ok(targeting) => {
                let explanation = targeting.explanation(&view.caches.facts_of(cluster));
                (explanation.targets, explanation.customizations)
            }
            Err(error) => (error.to_string(), None),
        };
        link("target", target);
        link("customization", customization.unwrap_or_default());
        link("partition", entry.partition.clone());
        if entry.state.is_some() && !entry.removing {
            let runs = match deployment.status.as_ref().map_or("", |status| &status.applied_deployment_id) {
                _ if entry.is_current => "has it".to_owned(),
                "" => "has nothing yet".into(),
                _ if entry.commit.is_empty() || entry.commit == entry.desired_commit => "has an earlier one".into(),
                _ => format!("runs the commit {:.12}, and not {:.12}", entry.commit, entry.desired_commit),
            };
            let newest = deployment.spec.cluster_change.as_ref().map_or(&status.rollout.revision, |own| &own.revision);
            if self.is_unrendered() {
                link("revision", format!("the hub cannot work out the newest for this cluster, which {runs}"));
            } else {
                link("revision", format!("the newest is {newest}, and the cluster {runs}"));
            }
        }
        let held = entry.hold.as_ref().map(|(hold, message)| match hold {
            Hold::Halted if status.rollout.rolled_back => {
                format!("this revision is rolled back: {}", status.rollout.halted)
            }
            Hold::Halted => format!("{message}: {}", status.rollout.halted),
            _ => message.clone(),
        });
        if entry.hold.is_none() || entry.explained.is_none() {
            link(if entry.removing { "removal" } else { "state" }, entry.message.clone());
        }
        if entry.state == Some(State::Modified)
            && !deployment.spec.options.correct_drift.as_ref().is_some_and(|on| on.enabled)
        {
            link("correction", "it is off; `correctDrift: {enabled: true}` undoes drift with no new rollout".into());
        }
        let guessed: Vec<String> = deployment.reported().guessed_healthy.iter().map(ToString::to_string).collect();
        if !guessed.is_empty() {
            link(
                "health",
                format!("it is a guess that these are healthy; healthCheckExprs can say: {}", guessed.join(", ")),
            );
        }
        let is_paused = deployment.spec.paused && entry.explained != Some(Hold::Paused);
        link("hold", held.or(is_paused.then(|| "it is paused, so nothing is applied".into())).unwrap_or_default());
        if self.has_halted_rollout() {
            link("rollout", format!("it has halted: {}", status.rollout.halted));
        }
        if let Some(opens_at) = entry.opens_at.filter(|_| !matches!(entry.hold, Some((Hold::Window, _)))) {
            link("window", format!("the next opens at {opens_at:.0}"));
        }
        let seen =
            cluster.status.as_ref().map(|status| status.agent.last_seen.as_str()).filter(|seen| !seen.is_empty());
        if entry.offline {
            link("agent", seen.map_or("it has never checked in".into(), |seen| format!("it was last seen at {seen}")));
        }
        chain
    }

    /// Whether the rollout has halted with this cluster among the failed. No hold says so, as it has the revision.
    fn has_halted_rollout(&self) -> bool {
        let Some(rollout) = self.bundle.status.as_ref().map(|status| &status.rollout) else { return false };
        self.entry.hold.is_none() && !rollout.halted.is_empty() && rollout.failed.contains(&self.entry.cluster)
    }

    /// The worst results of the checks that judge this cluster, or that hold it.
    fn checks(&self) -> Vec<CheckResult> {
        let of_bundle = self.bundle.status.iter().map(|status| &status.rollout);
        let gates = of_bundle.flat_map(|rollout| rollout.gates.iter().chain(&rollout.earlier_gates));
        let is_held = self.entry.hold.is_some();
        let mut all: Vec<CheckResult> = gates.flat_map(|gate| &gate.checks).cloned().collect();
        all.retain(|result| is_held || result.cluster == self.entry.cluster);
        let repo = self.view.caches.source_of(self.bundle);
        let stages = repo.iter().flat_map(|repo| repo.status()).flat_map(|status| &status.stages);
        let waits_for_stage = self.stage_status().is_some_and(|own| own.waits_for == Some(StageWait::PreviousStage));
        let before = stages.take_while(|stage| stage.name != self.entry.view).last().filter(|_| waits_for_stage);
        all.extend(before.into_iter().chain(&self.stage_status()).flat_map(|stage| stage.checks.clone()));
        all.sort_by_key(|result| (result.outcome, result.cluster.clone(), result.run.clone()));
        all.dedup();
        all.truncate(limits::STATUS_ENTRIES);
        all
    }

    fn stage_status(&self) -> Option<StageStatus> {
        let repo = self.view.caches.source_of(self.bundle)?;
        repo.status()?.stages.iter().find(|stage| stage.name == self.entry.view).cloned()
    }

    /// Why the cluster has this commit and not the head of the branch.
    fn stage(&self) -> String {
        let Entry { stage, stage_commit, view, .. } = self.entry;
        match self.stage_status() {
            Some(status) => {
                let next =
                    Some(stages::next_text(&status)).filter(|next| !next.is_empty()).map(|next| format!("; {next}"));
                format!("{stage}, which is {}{}", stages::state_text(&status), next.unwrap_or_default())
            }
            None if stage != view && !stage.is_empty() => format!("the cluster is pinned at {stage_commit:.12}"),
            None => stage.clone(),
        }
    }

    /// The commands for the cluster's stage or pin.
    fn stage_action(&self) -> Option<Action> {
        let repo = repo_of(self.bundle)?;
        let act = |label, words: &str, names: &[&str]| Some(Action::new(label, &repo.namespace, words, names));
        match self.stage_status() {
            Some(status) if status.waits_for == Some(StageWait::Approval) || status.held => {
                act("Promote the next commit", "promote --to", &[&status.name, &repo.name])
            }
            None if self.entry.stage == "pinned" => {
                act("Let it follow its stage", "unpin --cluster", &[&self.entry.cluster, &repo.name])
            }
            _ => None,
        }
    }

    fn is_unrendered(&self) -> bool {
        self.bundle.status.as_ref().is_some_and(|status| status.unrendered.has(&self.entry.cluster))
    }

    /// Since when the cluster has been in its state.
    fn since(&self) -> String {
        let rollout = self.bundle.status.clone().unwrap_or_default().rollout;
        let spec = &self.deployment.spec;
        let ready = self.deployment.status.as_ref().and_then(|status| conditions::find(&status.conditions, READY));
        match &self.entry.hold {
            _ if !spec.held_at.is_empty() => spec.held_at.clone(),
            Some((Hold::Offline, _)) => self.cluster.status.clone().unwrap_or_default().agent.last_seen,
            // It has waited since the revision that it lacks began.
            Some(_) => {
                let own =
                    rollout.history.iter().find(|it| spec.cluster_change.iter().any(|own| own.revision == it.revision));
                own.or(rollout.current()).map(|entry| entry.started_at.clone()).unwrap_or_default()
            }
            None if self.entry.state == Some(State::WaitApplied) => spec.promoted_at.clone(),
            // `Ready` stays False from one bad state to the next, and only its message changes.
            None => ready
                .map(|it| if it.is_true() { &it.last_transition_time } else { &it.last_update_time }.clone())
                .unwrap_or_default(),
        }
    }

    fn actions(&self) -> Vec<Action> {
        let Self { view, bundle, cluster, deployment, entry } = self;
        let own = Key::of(*bundle);
        let member = Key::of(*cluster);
        let name = own.name.as_str();
        let cluster_name = if own.namespace == member.namespace { member.name.clone() } else { member.to_string() };
        let act = |label, words, names: &[&str]| Action::new(label, &own.namespace, words, names);
        let expedite = act("Go past gates and windows", "approve --now --cluster", &[&cluster_name, name]);
        let can_roll_back = bundle.status.as_ref().is_some_and(|status| !status.rollout.irreversible);
        let repo = view.caches.source_of(bundle);
        let staged_repo = repo.as_ref().filter(|repo| !repo.stages().is_empty()).map(|repo| repo.key().name);
        let roll_back = || match &staged_repo {
            Some(_) if entry.stage != entry.view => None,
            Some(repo) => Some(act("Push a fix, or go back", "rollback --gitrepo --stage", &[&entry.stage, repo])),
            None => can_roll_back.then(|| act("Push a fix, or go back", "rollback", &[name])),
        };
        let others = view.rollout(&own);
        // The cluster that holds this one up.
        let ask_about = |is_it: &dyn Fn(&Entry) -> bool| {
            let unready =
                others.deployments.values().filter(|other| other.cluster != entry.cluster && !other.is_ready());
            let matching = unready.filter(|other| is_it(other));
            let worst = matching.min_by_key(|other| (other.hold.is_some(), other.severity()))?;
            let short_name = worst.cluster.strip_prefix(&format!("{}/", own.namespace)).unwrap_or(&worst.cluster);
            Some(act("See what it waits for", "why", &[name, short_name]))
        };
        let is_paused =
            |name: &&str| view.caches.bundles.get(&Key::new(&own.namespace, name)).is_some_and(|old| old.spec.paused);
        let paused_predecessor = replaced_names(bundle).find(is_paused);
        let resume = || match &repo {
            Some(repo) if repo.is_paused() => {
                let words = if repo.gitrepo().is_some() { "resume gitrepo" } else { "resume helmop" };
                act("Resume", words, &[&repo.source().key().name])
            }
            _ if bundle.spec.paused => act("Resume", "resume bundle", &[name]),
            _ if cluster.spec.paused => Action::new("Resume", &member.namespace, "resume cluster", &[&member.name]),
            _ if deployment.status.iter().flat_map(|status| &status.adoption).any(|found| found.waiting) => {
                Action::new("Before you stop Fleet's agent", &member.namespace, "adoption", &[&member.name])
            }
            _ if paused_predecessor.is_some() => act("Resume", "resume bundle", paused_predecessor.as_slice()),
            _ => Action {
                label: "On the member, on the object that is named".into(),
                command: format!("kubectl annotate OBJECT {}-", labels::SUSPEND),
            },
        };
        let found = match entry.hold.as_ref().map(|(hold, _)| hold) {
            _ if !deployment.spec.held_at.is_empty() && deployment.spec.removal_staged_at.is_empty() => {
                vec![Some(act("Approve the removal", "approve --removal", &[name]))]
            }
            Some(Hold::Approval { .. }) => vec![Some(act("Approve the gate", "approve", &[name]))],
            Some(Hold::StartApproval { .. }) => vec![Some(act("Approve the partition", "approve", &[name]))],
            Some(Hold::Soak { .. } | Hold::Confirmation { .. } | Hold::Checks { .. } | Hold::Window) => {
                vec![Some(expedite)]
            }
            Some(Hold::Partition { partition } | Hold::EmptyGate { partition }) => {
                vec![ask_about(&|other| other.partition == *partition), Some(expedite)]
            }
            Some(Hold::FirstCluster { cluster, .. }) => {
                vec![ask_about(&|other| other.cluster == *cluster), Some(expedite)]
            }
            Some(Hold::RolledBack) => vec![Some(act("Push a fix, or try this change again", "retry", &[name]))],
            Some(Hold::Replaced { by }) => {
                by.iter().map(|new| Some(act("See what it waits for", "why", &[new, &cluster_name]))).collect()
            }
            Some(Hold::SiblingHalted { bundle } | Hold::SiblingUnstaged { bundle }) => {
                vec![Some(act("See what it waits for", "why", &[bundle, &cluster_name]))]
            }
            Some(Hold::Stage(_)) => {
                vec![repo_of(bundle).map(|repo| act("See which commit is where", "stages", &[&repo.name]))]
            }
            Some(Hold::Disruption(_)) => vec![Some(Action { label: "Go past this budget".into(), ..expedite })],
            Some(Hold::Budget { .. }) => vec![ask_about(&|other| other.hold.is_none())],
            Some(Hold::Halted) if bundle.status.as_ref().is_some_and(|status| status.rollout.rolled_back) => {
                vec![Some(act("Push a fix, or try this revision again", "retry", &[name]))]
            }
            Some(Hold::Halted) => {
                vec![roll_back(), Some(act("If the cause is gone, go on", "retry", &[name])), Some(expedite)]
            }
            Some(Hold::Paused) => vec![Some(resume())],
            Some(Hold::Renamed { .. }) => {
                vec![Some(act("Approve the new release", "approve --removal", &[name]))]
            }
            Some(Hold::Dependency(_)) => {
                let exists = |name: &str| view.caches.bundles.get(&Key::new(&own.namespace, name)).is_some();
                let needed = bundle.spec.depends_on.iter().filter(|needed| exists(&needed.name));
                needed.map(|needed| Some(act("See what it waits for", "why", &[&needed.name, &cluster_name]))).collect()
            }
            Some(Hold::Offline) => vec![Some(Action {
                label: "On the member".into(),
                command: format!("kubectl -n {} logs deployment/tidegate-agent", names::SYSTEM_NAMESPACE),
            })],
            Some(Hold::AgentUpgrade { .. }) => vec![Some(Action {
                label: "See which version the agent has".into(),
                command: format!("kubectl -n {} get cluster.fleet.cattle.io {} -o wide", member.namespace, member.name),
            })],
            Some(Hold::NoPartition | Hold::MaxNew | Hold::Removal(_)) => Vec::new(),
            // The cluster runs what it ran before, so there is nothing to go back from.
            None if self.is_unrendered() => Vec::new(),
            None if deployment.spec.paused && !entry.is_current => {
                vec![Some(resume()), roll_back().filter(|_| entry.state == Some(State::ErrApplied))]
            }
            None if entry.state == Some(State::Modified) => vec![
                Some(act("See the drift", "diff --cluster", &[&cluster_name, name])),
                repo.map(|repo| {
                    act("Undo it, by deploying its whole source again", "sync --force", &[&repo.key().name])
                }),
            ],
            None if matches!(entry.state, Some(State::ErrApplied | State::NotReady)) || self.has_halted_rollout() => {
                let label = "If the cause is gone, run the Job again";
                let retry = || match &staged_repo {
                    Some(repo) => act(label, "retry --gitrepo", &[repo]),
                    None => act(label, "retry", &[name]),
                };
                let has_failed_job = deployment.reported().has_failed_job;
                vec![roll_back().filter(|_| deployment.spec.last_ready.is_some()), has_failed_job.then(retry)]
            }
            None => Vec::new(),
        };
        let is_loosened =
            entry.hold.is_some() && bundle.status.as_ref().is_some_and(|it| !it.rollout.loosened.is_empty());
        let loosen = is_loosened.then(|| act("Let the weaker gates replace the old ones", "approve --loosen", &[name]));
        found.into_iter().flatten().chain(loosen).chain(self.stage_action()).collect()
    }
}

#[cfg(test)]
#[path = "why_tests.rs"]
mod tests;
