//! A repository, a hub and its members, second by second, with books of its own on what may run where.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;

use k8s_openapi::jiff::Timestamp;
use kube::ResourceExt;
use serde_json::{Value, json};
use tidegate_api::{PromotionAction, PromotionSpec};
use tidegate_model::stored::DeploymentId;
use tidegate_plan::bundle::Deployment;
use tidegate_plan::promotion::Request;

use super::hub::{Files, Hub, NAMESPACE};
use super::member::Member;

pub const STAGES: [&str; 3] = ["dev", "staging", "prod"];
/// The soak of `staging`, in seconds.
pub const SOAK: i64 = 20;
/// A Bundle that is written by hand.
pub const OTHER: &str = "other";

pub struct World {
    pub hub: Hub,
    pub members: BTreeMap<String, Member>,
    /// By number. The first is empty.
    pub commits: Vec<Files>,
    pub head: usize,
    pub second: i64,
    pub needs_approval: bool,
    pub deployment_writes: usize,
    /// By stage, the commits that one of its members has run whole and Ready for its soak.
    proven: BTreeMap<String, BTreeSet<usize>>,
    /// By stage, the commits that a person has promoted there.
    approved: BTreeMap<String, BTreeSet<usize>>,
    /// By stage, those that a person has sent there whatever they have passed.
    ordered: BTreeMap<String, BTreeSet<usize>>,
    /// The first thing that the books do not allow.
    pub violation: Option<String>,
}

pub fn sha(number: usize) -> String {
    format!("{number:07}")
}

pub fn stages(needs_approval: bool) -> Value {
    let stage = |env: &str| json!({"name": env, "clusterSelector": {"matchLabels": {"env": env}}});
    let [dev, mut staging, mut prod] = STAGES.map(stage);
    staging["gate"] = json!({"soak": format!("{SOAK}s")});
    prod["requireApproval"] = needs_approval.into();
    json!([dev, staging, prod])
}

impl World {
    /// One member in dev and one in staging, and two in production. All run commit 1, which has the bundles a and b.
    pub fn new(strategy: Value, needs_approval: bool) -> Self {
        let mut world = Self::without_stages(strategy);
        world.needs_approval = needs_approval;
        world.hub.set_stages(stages(needs_approval));
        world.wait(2);
        world
    }

    pub fn without_stages(strategy: Value) -> Self {
        let mut hub = Hub::default();
        hub.strategy = strategy;
        hub.set_stages(json!([]));
        let mut world = Self {
            hub,
            members: BTreeMap::new(),
            commits: vec![Files::new()],
            head: 0,
            second: 1_000,
            needs_approval: false,
            deployment_writes: 0,
            proven: BTreeMap::new(),
            approved: BTreeMap::new(),
            ordered: STAGES.map(|stage| (stage.into(), [1].into())).into(),
            violation: None,
        };
        for (name, env) in [("d", "dev"), ("e", "staging"), ("p", "prod"), ("q", "prod")] {
            world.label(name, env);
        }
        world.push("a b");
        world.wait(40);
        world
    }

    pub fn now(&self) -> Timestamp {
        Timestamp::from_second(self.second).unwrap()
    }

    /// Adds the member if it is new.
    pub fn label(&mut self, name: &str, env: &str) {
        self.members.entry(name.into()).or_default().env = env.into();
        self.set_offline(name, self.members[name].is_offline);
    }

    pub fn set_offline(&mut self, name: &str, is_offline: bool) {
        let since = is_offline.then_some(self.now());
        let member = self.members.get_mut(name).unwrap();
        member.is_offline = is_offline;
        self.hub.set_cluster(name, &member.env, since);
    }

    /// Each word changes the bundle of its first letter, such as `a` or `abad`. `-a` drops that bundle.
    fn commit(&mut self, base: usize, words: &str) -> usize {
        let number = self.commits.len();
        let mut files = self.commits[base].clone();
        for word in words.split_whitespace() {
            match word.strip_prefix('-') {
                Some(name) => files.remove(name),
                None => files.insert(word[..1].into(), format!("{word}{number}")),
            };
        }
        self.commits.push(files);
        number
    }

    pub fn push(&mut self, words: &str) -> usize {
        self.head = self.commit(self.head, words);
        self.poll();
        self.head
    }

    pub fn poll(&mut self) {
        self.hub.publish(&sha(self.head), &self.commits[self.head], false, self.now());
    }

    /// A commit on another branch, which the hub has been asked to read.
    pub fn hotfix(&mut self, base: usize, words: &str) -> usize {
        let number = self.commit(base, words);
        self.hub.publish(&sha(number), &self.commits[number], true, self.now());
        number
    }

    /// Makes a request, and returns the reason if it is refused. The commit 0 stands for none.
    pub fn ask(&mut self, stage: &str, action: PromotionAction, commit: usize, now: bool, cluster: &str) -> String {
        let spec = PromotionSpec {
            action: Some(action),
            commit: if commit > 0 { sha(commit) } else { String::new() },
            now,
            cluster: if cluster.is_empty() { String::new() } else { format!("{NAMESPACE}/{cluster}") },
            id: format!("{} {}", self.second, self.hub.assignment().resource_version().unwrap_or_default()),
            ..PromotionSpec::default()
        };
        self.hub
            .requests
            .insert(stage.into(), Request { stage: stage.into(), spec, time: self.now(), is_verified: true });
        self.hub.reconcile_stages(self.now());
        let handled = self.hub.assignment().spec.requests[0].clone();
        let number = handled.commit.parse::<usize>().ok().filter(|_| handled.refusal.is_empty());
        let is_order = now || (commit > 0 && action != PromotionAction::Promote);
        if is_order { &mut self.ordered } else { &mut self.approved }.entry(stage.into()).or_default().extend(number);
        // A pin follows its cluster into any stage.
        if action == PromotionAction::Pin {
            self.ordered.entry(cluster.into()).or_default().extend(number);
        }
        handled.refusal
    }

    pub fn promote(&mut self, stage: &str, commit: usize) -> String {
        self.ask(stage, PromotionAction::Promote, commit, false, "")
    }

    pub fn roll_back(&mut self, stage: &str, commit: usize) -> String {
        self.ask(stage, PromotionAction::Rollback, commit, false, "")
    }

    pub fn wait(&mut self, seconds: i64) {
        for _ in 0..seconds {
            self.run_controller();
            self.run_agents();
        }
    }

    /// The Bundles take turns at going first.
    pub fn run_controller(&mut self) {
        let now = self.now();
        self.hub.reconcile_stages(now);
        self.check_assignment();
        let mut names: Vec<String> = self.hub.caches.bundles.all().iter().map(|bundle| bundle.name_any()).collect();
        let first = self.second as usize % names.len().max(1);
        names.rotate_left(first);
        for name in names {
            for (old, new) in self.hub.reconcile_bundle(&name, now) {
                self.deployment_writes += 1;
                self.check_write(&old, &new);
            }
        }
    }

    /// One second passes.
    pub fn run_agents(&mut self) {
        self.second += 1;
        for deployment in self.hub.caches.deployments.all() {
            let member = self.members.get_mut(&deployment.cluster().unwrap().name).unwrap();
            if !member.is_offline {
                let status = Some(Arc::new(member.serve(&deployment.name_any(), &deployment, self.second)));
                if status != deployment.status {
                    self.hub.store(|it| &it.deployments, Deployment { status, ..Deployment::clone(&deployment) });
                }
            }
        }
        for member in self.members.values().filter(|member| !member.is_offline) {
            let soak = if member.env == "staging" { SOAK } else { 0 };
            let has_soaked = |(name, content): (&String, &String)| {
                member.applied.get(name).is_some_and(|it| it.content == *content && it.is_ready(self.second - soak))
            };
            let whole = (1..self.commits.len()).filter(|number| self.commits[*number].iter().all(has_soaked));
            self.proven.entry(member.env.clone()).or_default().extend(whole);
        }
    }

    fn may_run(&self, stage: &str, number: usize) -> bool {
        let has = |books: &BTreeMap<String, BTreeSet<usize>>, stage: &str| {
            books.get(stage).is_some_and(|it| it.contains(&number))
        };
        // A commit that changes nothing is as good as the one before it.
        let is_proven =
            |stage: &str| self.proven[stage].iter().any(|other| self.commits[*other] == self.commits[number]);
        let index = STAGES.iter().position(|own| *own == stage).unwrap();
        let is_approved = stage != "prod" || !self.needs_approval || has(&self.approved, stage);
        has(&self.ordered, stage) || index == 0 || (is_proven(STAGES[index - 1]) && is_approved)
    }

    fn violate(&mut self, what: String) {
        self.violation.get_or_insert(format!("at second {}: {what}", self.second));
    }

    fn check_assignment(&mut self) {
        for stage in self.hub.assignment().spec.stages.iter().filter(|stage| STAGES.contains(&stage.name.as_str())) {
            let number = stage.assigned.as_ref().map(|assigned| assigned.commit.parse().unwrap());
            if let Some(number) = number.filter(|number| !self.may_run(&stage.name, *number)) {
                self.violate(format!("UNPROVEN: {} has the commit {number}", stage.name));
            }
        }
    }

    fn check_write(&mut self, old: &Deployment, new: &Deployment) {
        let cluster = new.cluster().unwrap().name;
        let env = self.members[&cluster].env.clone();
        let is_change = old.spec.deployment_id != new.spec.deployment_id || (new.spec.remove && !old.spec.remove);
        let is_rollback = new.spec.rollback && new.spec.revision.is_empty();
        if !is_change || is_rollback {
            return;
        }
        let name = new.name_any();
        let content = DeploymentId::content_in(&new.spec.deployment_id);
        let has_it = |number: &usize| self.commits[*number].get(&name).is_some_and(|own| own == content);
        let is_pinned = |number: usize| self.ordered.get(&cluster).is_some_and(|all| all.contains(&number));
        let is_allowed = (1..self.commits.len()).filter(has_it).any(|it| self.may_run(&env, it) || is_pinned(it));
        if name != OTHER && !new.spec.remove && !is_allowed && !self.hub.repo().stages().is_empty() {
            self.violate(format!("UNPROVEN: {cluster} in {env} gets {content}"));
        }

        let assignment = self.hub.assignment();
        let mut stages = assignment.spec.stages.iter().filter(|stage| stage.name == env);
        let goes_back = name != OTHER && stages.any(|stage| stage.assigned.iter().any(|it| it.rollback));
        let is_other = |(other, member): &(&String, &Member)| **other != cluster && member.env == env;
        let partner = self.members.iter().filter(is_other).find(|(other, _)| self.is_disrupted(other, None));
        let has_budget = self.hub.caches.groups.get(&super::hub::key(&env)).is_some();
        if let Some((partner, _)) =
            partner.filter(|_| has_budget && !goes_back && !self.is_disrupted(&cluster, Some((&name, old))))
        {
            self.violate(format!("DISRUPTED: {cluster} gets {content} while {partner} is changing or down"));
        }
    }

    /// By what the member runs and has been asked to. `instead` stands for the deployment of that name.
    fn is_disrupted(&self, cluster: &str, instead: Option<(&str, &Deployment)>) -> bool {
        let member = &self.members[cluster];
        let all = self.hub.caches.deployments.all();
        let own = all.iter().filter(|it| it.cluster().unwrap().name == cluster).map(|it| &**it);
        let mut own = own.map(|it| instead.filter(|(name, _)| *name == it.name_any()).map_or(it, |(_, old)| old));
        member.is_offline
            || own.any(|it| {
                let content = DeploymentId::content_in(&it.spec.deployment_id);
                let applied = member.applied.get(&it.name_any());
                match it.spec.remove {
                    true => applied.is_some(),
                    // It has been asked for nothing, though its agent may remember a later spec of that name.
                    false if content.is_empty() => false,
                    false => {
                        it.reported().later_stamp.is_some()
                            || applied.is_none_or(|own| own.content != content || !own.is_ready(self.second))
                    }
                }
            })
    }

    /// The latest commit whose bundles a member has, and no others.
    pub fn commit_on(&self, cluster: &str) -> Option<usize> {
        let applied = self.members[cluster].applied.iter().filter(|(name, _)| *name != OTHER);
        let applied: Files = applied.map(|(name, applied)| (name.clone(), applied.content.clone())).collect();
        self.commits.iter().rposition(|files| *files == applied)
    }

    /// That of each member, or `?` for a mix.
    #[track_caller]
    pub fn running(&self) -> String {
        assert_eq!(self.violation, None);
        let shown = |cluster: &String| self.commit_on(cluster).map_or("?".into(), |number| number.to_string());
        self.members.keys().map(shown).collect::<Vec<_>>().join(" ")
    }

    #[track_caller]
    pub fn after(&mut self, seconds: i64) -> String {
        self.wait(seconds);
        self.running()
    }
}
