//! Decides whether a stage's commit has passed its gate, has failed, or has still to show.

use k8s_openapi::jiff::Timestamp;
use tidegate_api::GateStatus;
use tidegate_model::strategy::Gate;

use super::progress::{ClusterProgress, Failure, Progress};
use crate::bundle::Standing;
use crate::rollout::checks::Subject;
use crate::rollout::{Hold, checks, gate};

#[derive(Clone, Debug, PartialEq)]
pub enum Verdict {
    Passed,
    Failed(Failure),
    /// Its clusters are not all Ready. One of them fails at `deadline` unless it is by then.
    Progressing {
        deadline: Option<Timestamp>,
    },
    Soaking {
        until: Timestamp,
    },
    /// The soak ended at `since`, and some agent has yet to confirm it.
    Unconfirmed {
        since: Timestamp,
    },
    /// Some check has yet to pass after the soak.
    Checking,
}

/// Brings `state` up to date.
pub fn judge(gate: &Gate, state: &mut GateStatus, progress: &Progress, now: Timestamp) -> Verdict {
    if let Some(failure) = &progress.halted {
        return Verdict::Failed(failure.clone());
    }
    let is_soaking = !state.ready_since.is_empty();
    let how_failed = |cluster: &ClusterProgress| match cluster.standing {
        Standing::Unrendered => Some("cannot be rendered"),
        Standing::Applying { deadline } if deadline <= now => Some("has failed, or was not Ready in time"),
        Standing::Unhealthy if is_soaking => Some("stopped being Ready during the soak"),
        _ => None,
    };
    let failed: Vec<_> = progress.unready().filter_map(|cluster| Some((cluster, how_failed(cluster)?))).collect();
    if let Some((first, how)) = failed
        .first()
        .filter(|_| failed.len() > gate.max_failures || progress.ready() + progress.unready().count() == failed.len())
    {
        let rolls_back = failed.iter().any(|(cluster, _)| cluster.failure.rolls_back);
        return Verdict::Failed(Failure { cause: format!("a deployment {how}, {}", first.failure.cause), rolls_back });
    }

    let is_ready = |cluster: &ClusterProgress| matches!(cluster.standing, Standing::Ready(_));
    let ready = progress.clusters.iter().filter(|(_, cluster)| is_ready(cluster) && !gate.checks.is_empty());
    let named: Vec<_> = ready.map(|(key, _)| (key.to_string(), progress.checks.get(key))).collect();
    let checked: Vec<Subject> = named
        .iter()
        .map(|(name, results)| Subject { name, is_ready: true, results: results.map_or(&[], |it| it) })
        .collect();
    let failed_checks: Vec<_> = checked.iter().filter_map(|cluster| checks::failure(gate, state, *cluster)).collect();
    let has_none_left = failed_checks.len() == checked.len() && progress.unready().count() == failed.len();
    if let Some(first) =
        failed_checks.first().filter(|_| failed.len() + failed_checks.len() > gate.max_failures || has_none_left)
    {
        checks::review(gate, state, &checked, now);
        let cause = format!("{} failed the check {}: {}", first.cluster, first.name, first.message);
        return Verdict::Failed(Failure { cause, rolls_back: progress.rolls_back });
    }

    let evidence = |cluster: &ClusterProgress| if let Standing::Ready(it) = cluster.standing { Some(it) } else { None };
    let is = |standing: Standing| progress.unready().filter(move |cluster| cluster.standing == standing);
    let clusters = gate::Clusters {
        checked,
        ready: progress.clusters.values().filter_map(evidence).collect(),
        not_ready: progress.unready().count(),
        reapplying: is(Standing::Amending).count(),
        awaits_window: progress.is_soaking || progress.awaits_checks || is(Standing::Queued).next().is_some(),
    };
    let hold = gate::evaluate(gate, state, &clusters, true, now);
    // Only the stage knows whether a cluster is Ready on every bundle of the commit.
    let is_checking = checks::are_due(gate, state) && !state.ready_since.is_empty();
    let unready = progress.clusters.iter().filter(|(_, cluster)| is_checking && !is_ready(cluster));
    state.unchecked = unready.map(|(key, _)| key.to_string()).collect();
    match hold {
        None => Verdict::Passed,
        Some(Hold::Soak { until, .. }) => Verdict::Soaking { until },
        Some(Hold::Confirmation { since, .. }) => Verdict::Unconfirmed { since },
        Some(Hold::Checks { .. }) => Verdict::Checking,
        Some(_) => {
            let deadline = |cluster: &ClusterProgress| match cluster.standing {
                Standing::Applying { deadline } if deadline > now => Some(deadline),
                _ => None,
            };
            Verdict::Progressing { deadline: progress.unready().filter_map(deadline).min() }
        }
    }
}

/// Whether a stage that has passed its commit is broken on it now. The next stage then waits.
pub fn is_failing(gate: &Gate, progress: &Progress) -> bool {
    let is_broken = |cluster: &&ClusterProgress| matches!(cluster.standing, Standing::Unhealthy | Standing::Amending);
    let broken = progress.unready().filter(is_broken).count();
    broken > gate.max_failures || (broken > 0 && progress.ready() == 0)
}
