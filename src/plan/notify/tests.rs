//! Plans once a second while a fleet changes, as the controller would, and looks at what is queued.

use std::collections::BTreeSet;
use std::sync::Arc;
use std::time::Duration;

use k8s_openapi::apimachinery::pkg::apis::meta::v1::Time;
use k8s_openapi::jiff::Timestamp;
use rand::rngs::StdRng;
use rand::{RngExt, SeedableRng};
use tidegate_api::{
    Assignment, Bundle, CommitState, EventType, GitRepo, Notification, Notifier, SourceRevision, SourceRevisionSpec,
    State, labels,
};
use tidegate_model::Key;
use tidegate_model::source::SourceObject;
use tidegate_model::status::Report;
use tidegate_model::status::conditions::time;
use tidegate_testing::parse;

use super::*;
use crate::bundle::{BundleReport, Deployment, Version};
use crate::promotion::Revisions;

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

fn source(name: &str, commit: &str, conditions: &str, mut bundles: Vec<BundleView>) -> SourceView {
    bundles.iter_mut().for_each(|view| read_from(view, commit));
    let mut repo = GitRepo::new(name, Default::default());
    repo.metadata.generation = Some(1);
    repo.status = Some(parse(&format!("{{observedGeneration: 1, commit: {commit}, conditions: [{conditions}]}}")));
    let (object, repository) = (Some(SourceObject::GitRepo(Arc::new(repo))), Some("o/r".into()));
    SourceView { key: Key::new("fleet", name), object, repository, bundles, ..SourceView::default() }
}

fn read_from(view: &mut BundleView, commit: &str) {
    Arc::make_mut(&mut view.bundle).metadata.labels = Some([(labels::COMMIT.into(), commit.into())].into());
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
fn a_commit_that_has_failed_gets_no_credit_for_the_next() {
    for (spec, want) in
        [("{}", "RolloutStarted:mend RolloutSucceeded:mend Recovered:mend"), ("{type: gitea}", "Succeeded:mend")]
    {
        let mut run = Run::new(spec);
        run.sent(shop("bad", "bad", 1_100, Phase::Halted));
        for phase in [Phase::Rolling, Phase::Complete] {
            let mut lagging = with_revisions(shop("bad", "mend", 1_200, phase), &[("bad", "")]);
            let read = (labels::READ.into(), format!("{} hash", time(at(1_200))));
            Arc::make_mut(&mut lagging[0].bundles[0].bundle).metadata.annotations = Some([read].into());
            read_from(&mut lagging[0].bundles[0], "mend");
            assert_eq!(names(&run.sent(lagging)), "", "{spec}");
        }
        let sent = names(&run.sent(shop("mend", "mend", 1_200, Phase::Complete)));
        assert_eq!(BTreeSet::from_iter(sent.split(' ')), want.split(' ').collect());
    }
}

/// With one kept revision for each commit, oldest first, which has the Bundles of these letters.
fn with_revisions(mut sources: Vec<SourceView>, commits: &[(&str, &str)]) -> Vec<SourceView> {
    let kept = |(index, (commit, letters)): (usize, &(&str, &str))| {
        let bundles = letters.chars().map(|letter| Bundle::new(&letter.to_string(), Default::default()));
        let (bundles, digest) = tidegate_model::stored::revision::pack(bundles).unwrap();
        let read_at = time(at(1_100 + 100 * index as i64));
        let spec = SourceRevisionSpec { commit: (*commit).into(), read_at, bundles, digest, ..Default::default() };
        Arc::new(SourceRevision::new(commit, spec))
    };
    sources[0].revisions = Revisions::new(commits.iter().enumerate().map(kept).collect());
    sources
}

#[test]
fn a_commit_that_only_drops_a_bundle_has_rolled_out_once_that_is_gone() {
    let mut run = Run::new("{}");
    let dropped = || with_revisions(shop("b", "a", 5, Phase::Complete), &[("a", "xy"), ("b", "x")]);
    let mut removing = dropped();
    removing[0].is_removing = true;
    let sent = run.sent(removing);
    assert_eq!((names(&sent).as_str(), &sent[0].bundles[..]), ("RolloutStarted:b", &["y".to_owned()][..]));
    assert_eq!(names(&run.sent(dropped())), "RolloutSucceeded:b");
}

#[test]
fn a_rollback_with_no_stages_fails_the_commit_that_it_undoes() {
    let mut run = Run::new("{type: gitea}");
    let assigned = |stage: &str, changed_by| {
        let mut sources = with_revisions(shop("b", changed_by, 1_250, Phase::Complete), &[("a", "x"), ("b", "x")]);
        let spec = parse(&format!("{{stages: [{stage}]}}"));
        sources[0].assignment = Arc::new(Assignment::new("shop", spec));
        let Some(SourceObject::GitRepo(repo)) = &mut sources[0].object else { panic!() };
        Arc::make_mut(repo).status.as_mut().unwrap().stages = parse("[{name: all, commit: a, state: Passed}]");
        sources
    };
    assert_eq!(names(&run.sent(assigned("", "b"))), "Succeeded:b");
    let back = format!("assigned: {{revision: a, commit: a, rollback: true, since: '{}'}}", time(at(1_250)));
    let held = format!("{{name: all, held: true, {back}, history: [{{revision: a, commit: a}}]}}");
    assert_eq!(names(&run.sent(assigned(&held, "a"))), "Succeeded:a Failed:b");
    assert_eq!(names(&run.sent(assigned("{name: all}", "a"))), "Pending:b");
    assert_eq!(names(&run.sent(assigned("", "b"))), "Succeeded:b");
}

#[test]
fn a_commit_that_targets_no_cluster_does_not_stay_pending() {
    assert_eq!(names(&Run::new("{type: gitea}").sent(vec![source("shop", "a", "", Vec::new())])), "Superseded:a");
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
