//! Plans once a second while a fleet changes, as the controller would, and looks at what is queued.

use std::collections::BTreeSet;
use std::sync::Arc;
use std::time::Duration;

use k8s_openapi::apimachinery::pkg::apis::meta::v1::Time;
use k8s_openapi::jiff::Timestamp;
use rand::rngs::StdRng;
use rand::{RngExt, SeedableRng};
use tidegate_api::{Bundle, CommitState, EventType, GitRepo, Notification, Notifier, State};
use tidegate_model::Key;
use tidegate_model::source::SourceObject;
use tidegate_model::status::Report;
use tidegate_model::status::conditions::time;
use tidegate_testing::parse;

use super::*;
use crate::bundle::{BundleReport, Deployment, Version};

const MADE: i64 = 1_000;

fn at(second: i64) -> Timestamp {
    Timestamp::from_second(second).unwrap()
}

struct Run {
    notifier: Notifier,
    gathering: Gathering,
    now: i64,
}

impl Run {
    fn new(spec: &str) -> Self {
        let mut notifier = Notifier::new("ops", parse(spec));
        notifier.metadata.creation_timestamp = Some(Time(at(MADE)));
        Self { notifier, gathering: Gathering::default(), now: MADE }
    }

    fn step(&mut self, snapshot: &Snapshot) {
        self.now += 1;
        self.notifier.status = Some(plan(&self.notifier, snapshot, &mut self.gathering, at(self.now)).status);
    }

    /// Takes what is queued within a minute.
    fn sent(&mut self, sources: Vec<SourceView>) -> Vec<Notification> {
        let snapshot = Snapshot { sources, ..Snapshot::default() };
        (0..60).for_each(|_| self.step(&snapshot));
        self.take()
    }

    fn take(&mut self) -> Vec<Notification> {
        std::mem::take(&mut self.notifier.status.as_mut().unwrap().queue)
    }
}

#[derive(Clone, Copy, PartialEq)]
enum Phase {
    Rolling,
    /// On this many clusters.
    Erring(usize),
    Halted,
    Complete,
}

/// One on 200 clusters, whose revision came with `commit` in the second `started`.
fn bundle(name: &str, commit: &str, started: i64, phase: Phase) -> BundleView {
    let more = match phase {
        Phase::Halted => "halted: it failed, failed: [fleet/c0]",
        Phase::Complete => "complete: true",
        _ => "",
    };
    let history = format!("[{{revision: r, commit: {commit}, startedAt: '{}'}}]", time(at(started)));
    let mut bundle = Bundle::new(name, Default::default());
    bundle.metadata.generation = Some(1);
    bundle.status = Some(parse(&format!("{{observedGeneration: 1, rollout: {{history: {history}, {more}}}}}")));
    let erring = match phase {
        Phase::Erring(count) => count,
        other => usize::from(other == Phase::Halted),
    };
    let key = |index| Key::new("fleet", &format!("c{index}"));
    let report =
        |index| Report { state: if index < erring { State::ErrApplied } else { State::Ready }, ..Report::default() };
    let clusters = (0..200).map(|index| (key(index), report(index).with_message("quota"))).collect();
    let deployment = Arc::new(Deployment::default());
    BundleView {
        report: Arc::new(BundleReport { version: Version::of(&bundle), clusters, ..BundleReport::default() }),
        unready: (0..erring).map(|index| (key(index), deployment.clone())).collect(),
        bundle: Arc::new(bundle),
    }
}

fn source(name: &str, commit: &str, conditions: &str, bundles: Vec<BundleView>) -> SourceView {
    let mut repo = GitRepo::new(name, Default::default());
    repo.metadata.generation = Some(1);
    repo.status = Some(parse(&format!("{{observedGeneration: 1, commit: {commit}, conditions: [{conditions}]}}")));
    let (object, repository) = (Some(SourceObject::GitRepo(Arc::new(repo))), Some("o/r".into()));
    SourceView { key: Key::new("fleet", name), object, repository, bundles, ..SourceView::default() }
}

fn shop(commit: &str, changed_by: &str, started: i64, phase: Phase) -> Vec<SourceView> {
    vec![source("shop", commit, "", vec![bundle("web", changed_by, started, phase)])]
}

fn names(sent: &[Notification]) -> String {
    let name = |it: &Notification| match (it.event, it.state) {
        (Some(event), _) => format!("{event:?}{}:{}", if it.resolved { "Ended" } else { "" }, it.commit),
        (_, state) => format!("{:?}:{}", state.unwrap(), it.commit),
    };
    Vec::from_iter(sent.iter().map(name)).join(" ")
}

#[test]
fn each_kind_of_receiver_hears_of_each_turn_once() {
    use Phase::*;
    let steps = [
        (("a", "a", 5, Complete), ["", "", "Succeeded:a"]),
        (("b", "b", 1_100, Rolling), ["RolloutStarted:b", "", "Pending:b"]),
        (("c", "b", 1_100, Rolling), ["", "", "Superseded:b Pending:c"]),
        (("c", "b", 1_100, Complete), ["RolloutSucceeded:c", "", "Succeeded:c"]),
        (("d", "b", 1_100, Complete), ["", "", "Succeeded:d"]),
        (("e", "e", 1_400, Erring(3)), ["RolloutStarted:e RolloutFailed:e", "RolloutFailed:e", "Failed:e"]),
        (("e", "e", 1_400, Erring(90)), ["", "", ""]),
        (("e", "e", 1_400, Halted), ["RolloutFailed:e", "RolloutFailed:e RolloutFailedEnded:e", ""]),
        (("f", "e", 1_400, Halted), ["", "", "Failed:f"]),
        (("g", "g", 1_700, Rolling), ["RolloutStarted:g", "", "Pending:g"]),
        (("g", "g", 1_700, Complete), ["RolloutSucceeded:g Recovered:g", "RolloutFailedEnded:e", "Succeeded:g"]),
    ];
    for (index, spec) in
        ["{}", "{type: alertmanager, events: [RolloutFailed]}", "{type: gitea}"].into_iter().enumerate()
    {
        let mut run = Run::new(spec);
        for ((commit, changed_by, started, phase), want) in steps {
            assert_eq!(names(&run.sent(shop(commit, changed_by, started, phase))), want[index], "{spec} at {commit}");
        }
    }
}

#[test]
fn five_bundles_that_fail_on_200_clusters_at_any_times_are_told_once_or_twice() {
    for seed in 0..20 {
        let mut random = StdRng::seed_from_u64(seed);
        // When each begins to fail, and when it halts, if ever.
        let times: Vec<[i64; 2]> = (0..5).map(|_| [random.random_range(0..30), random.random_range(0..120)]).collect();
        let mut run = Run::new("{events: [RolloutFailed]}");
        for second in 0..90 {
            let phase = |[fails, halts]: [i64; 2]| match second {
                _ if second >= halts.max(fails) && halts < 60 => Phase::Halted,
                _ if second >= fails => Phase::Erring(200.min(20 * (1 + second - fails) as usize)),
                _ => Phase::Rolling,
            };
            let bundles =
                times.iter().enumerate().map(|(index, it)| bundle(&format!("b{index}"), "bad", MADE, phase(*it)));
            run.step(&Snapshot { sources: vec![source("shop", "bad", "", bundles.collect())], ..Snapshot::default() });
            if random.random_ratio(1, 40) {
                run.gathering = Gathering::default();
            }
        }
        let sent = run.take();
        assert!((1..=2).contains(&sent.len()), "seed {seed}: {sent:#?}");
        assert!(sent[0].message.matches("quota").count() <= 1, "seed {seed}: {}", sent[0].message);
    }
}

#[test]
fn an_outage_is_one_message_and_so_is_its_end_wherever_the_heartbeats_fall() {
    for seed in 0..10 {
        let mut random = StdRng::seed_from_u64(seed);
        let offsets: Vec<i64> = (0..random.random_range(2..60)).map(|_| random.random_range(0..60)).collect();
        let mut run = Run::new("{}");
        for _ in 0..700 {
            let now = run.now;
            let cluster = |(index, offset): (usize, &i64)| {
                let is_heard = |beat: &i64| index == 0 || !(MADE + 100..MADE + 500).contains(beat);
                let last = (0..).map(|back| now - (now - offset) % 60 - 60 * back).find(is_heard).unwrap();
                let interval = Duration::from_secs(60);
                ClusterView {
                    name: format!("c{index}"),
                    is_offline: now > last + 180,
                    last_heartbeat: at(last),
                    interval,
                }
            };
            run.step(&Snapshot { clusters: offsets.iter().enumerate().map(cluster).collect(), ..Snapshot::default() });
        }
        let sent = Vec::from_iter(run.take().iter().map(|it| (it.event.unwrap(), it.clusters.len() + 1)));
        assert_eq!(
            sent,
            [EventType::ClusterOffline, EventType::ClusterOnline].map(|it| (it, offsets.len())),
            "seed {seed}"
        );
    }
}

#[test]
fn a_git_server_that_is_down_is_one_message_and_one_failed_poll_is_none() {
    let mut run = Run::new("{}");
    let mut poll = |failing: &dyn Fn(i64, i64) -> bool| {
        for second in 0..90 {
            let condition = |index| if failing(index, second) { "{type: GitPolling, status: 'False'}" } else { "" };
            let sources = (0..15).map(|index| source(&format!("r{index}"), "a", condition(index), Vec::new()));
            run.step(&Snapshot { sources: sources.collect(), ..Snapshot::default() });
        }
        Vec::from_iter(run.take().iter().map(|it| (it.event.unwrap(), it.git_repos.len())))
    };
    assert_eq!(poll(&|index, second| index == 0 && second < 5), []);
    assert_eq!(poll(&|index, second| second >= index), [(EventType::SourceFailed, 15)]);
    assert_eq!(poll(&|index, second| second < 3 * index), [(EventType::Recovered, 15)]);
}

#[test]
fn a_full_queue_drops_no_failure_and_no_status() {
    let all = || {
        (0..250).map(|index| source(&format!("r{index}"), "a", "{type: Synced, status: 'False'}", Vec::new())).collect()
    };
    for spec in ["{}", "{type: gitlab}"] {
        let mut run = Run::new(spec);
        let snapshot = Snapshot { sources: all(), ..Snapshot::default() };
        let mut drain = || {
            (0..3).for_each(|_| run.step(&snapshot));
            run.take()
        };
        let sent = [drain(), drain()];
        assert_eq!(sent.each_ref().map(Vec::len), [200, 50]);
        assert_eq!(BTreeSet::from_iter(sent.iter().flatten().map(|it| &it.id)).len(), 250);
        assert!(
            sent.iter()
                .flatten()
                .all(|it| it.event == Some(EventType::SourceFailed) || it.state == Some(CommitState::Failed))
        );
    }
}
