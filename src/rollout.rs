//! Decides which clusters may move to their staged revision now.

use k8s_openapi::apimachinery::pkg::util::intstr::IntOrString;

/// A number of clusters, or a share of them.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Limit {
    Count(usize),
    Percent(f64),
}

impl Default for Limit {
    fn default() -> Self {
        Self::Percent(100.0)
    }
}

impl Limit {
    pub fn parse(written: Option<&IntOrString>) -> Result<Self, String> {
        let text = match written {
            None => return Ok(Self::default()),
            Some(IntOrString::Int(count)) => &count.to_string(),
            Some(IntOrString::String(text)) => text,
        };
        let limit = match text.strip_suffix('%') {
            Some(share) => {
                share.parse().ok().filter(|share: &f64| share.is_finite() && *share >= 0.0).map(Self::Percent)
            }
            None => text.parse().ok().map(Self::Count),
        };
        limit.ok_or_else(|| format!("{text:?} is neither a number such as 2 nor a percentage such as 25%"))
    }

    /// Percentages round down. The result is at least 1, as 0 would stop every rollout for good.
    pub fn of(self, clusters: usize) -> usize {
        let count = match self {
            Self::Count(count) => count,
            Self::Percent(share) => (clusters as f64 * share / 100.0) as usize,
        };
        count.min(clusters).max(1)
    }
}

/// What a cluster runs of a bundle.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Running {
    Nothing,
    /// The revision that it was given is applied and healthy.
    Available,
    Unavailable,
}

/// What the plan sees of one targeted cluster.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Seat {
    pub running: Running,
    /// There is a revision for it that it has not been given.
    pub behind: bool,
    pub paused: bool,
    /// A bundle that it depends on is not there yet.
    pub waiting: bool,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Step {
    Stay,
    Promote,
    Hold(Hold),
}

/// Why a cluster is held back.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Hold {
    Paused,
    Dependency,
    Budget,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Plan {
    /// One step for each seat, in the same order.
    pub steps: Vec<Step>,
    /// The clusters that are unavailable once the steps are taken.
    pub unavailable: usize,
    pub max_unavailable: usize,
}

/// Earlier seats go first.
pub fn plan(seats: &[Seat], budget: Limit) -> Plan {
    let max_unavailable = budget.of(seats.len());
    let mut unavailable = seats.iter().filter(|seat| seat.running == Running::Unavailable).count();
    let step = |seat: &Seat| match seat {
        Seat { behind: false, .. } => Step::Stay,
        Seat { paused: true, .. } => Step::Hold(Hold::Paused),
        Seat { waiting: true, .. } => Step::Hold(Hold::Dependency),
        // It is counted already, and the new revision may be its mend.
        Seat { running: Running::Unavailable, .. } => Step::Promote,
        _ if unavailable >= max_unavailable => Step::Hold(Hold::Budget),
        _ => {
            unavailable += 1;
            Step::Promote
        }
    };
    let steps = seats.iter().map(step).collect();
    Plan { steps, unavailable, max_unavailable }
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::Running::*;
    use super::*;
    use crate::testing::{parse, seeded};

    fn take(seats: &mut [Seat], plan: &Plan) {
        for (seat, _) in seats.iter_mut().zip(&plan.steps).filter(|(_, step)| **step == Step::Promote) {
            *seat = Seat { running: Unavailable, behind: false, ..*seat };
        }
    }

    /// The clusters promoted in each wave, when all but the `broken` ones become ready in between.
    fn waves(mut seats: Vec<Seat>, budget: Limit, broken: &[usize]) -> Vec<Vec<usize>> {
        let mut waves = Vec::new();
        loop {
            let plan = plan(&seats, budget);
            let wave: Vec<usize> = (0..seats.len()).filter(|index| plan.steps[*index] == Step::Promote).collect();
            take(&mut seats, &plan);
            wave.iter().filter(|index| !broken.contains(index)).for_each(|index| seats[*index].running = Available);
            if wave.is_empty() {
                return waves;
            }
            waves.push(wave);
        }
    }

    #[test]
    fn limits_resolve_against_the_fleet() {
        for (written, clusters, want) in [
            ("25%", 10, 2),
            ("1%", 10, 1),
            ("12.5%", 16, 2),
            ("200%", 4, 4),
            ("3", 10, 3),
            ("'3'", 2, 2),
            ("0", 5, 1),
            ("5", 0, 1),
        ] {
            assert_eq!(Limit::parse(Some(&parse(written))).unwrap().of(clusters), want, "{written}");
        }
        for written in ["-1", "half", "NaN%", "-5%"] {
            assert!(Limit::parse(Some(&parse(written))).is_err(), "{written}");
        }
    }

    #[test]
    fn updates_and_first_installs_go_in_waves() {
        for running in [Available, Nothing] {
            let seats = vec![Seat { running, behind: true, waiting: false, paused: false }; 5];
            assert_eq!(waves(seats.clone(), Limit::Count(2), &[]), [vec![0, 1], vec![2, 3], vec![4]]);
            assert_eq!(waves(seats.clone(), Limit::Count(2), &[0]), [vec![0, 1], vec![2], vec![3], vec![4]]);
            assert_eq!(waves(seats, Limit::Count(2), &[0, 1]), [vec![0, 1]]);
        }
    }

    #[test]
    fn a_broken_cluster_gets_the_mend_unless_paused() {
        let seats = [(Available, false), (Unavailable, false), (Unavailable, true)].map(|(running, paused)| Seat {
            running,
            behind: true,
            waiting: false,
            paused,
        });
        assert_eq!(
            plan(&seats, Limit::Count(1)).steps,
            [Step::Hold(Hold::Budget), Step::Promote, Step::Hold(Hold::Paused)]
        );
    }

    fn any_seat() -> impl Strategy<Value = Seat> {
        (prop::sample::select(vec![Nothing, Available, Unavailable]), any::<bool>(), prop::bool::weighted(0.2))
            .prop_map(|(running, behind, paused)| Seat { running, behind, paused, waiting: false })
    }

    proptest! {
        #![proptest_config(seeded(1_000))]

        #[test]
        fn a_plan_keeps_the_budget_and_leaves_nothing_to_do(mut seats in prop::collection::vec(any_seat(), 0..12), max in 1..8usize) {
            let down = |seats: &[Seat]| seats.iter().filter(|seat| seat.running == Unavailable).count();
            let (before, first) = (down(&seats), plan(&seats, Limit::Count(max)));
            prop_assert!(!seats.iter().zip(&first.steps).any(|(seat, step)| seat.paused && *step == Step::Promote));
            take(&mut seats, &first);
            prop_assert!(down(&seats) <= max.max(before));
            prop_assert_eq!(down(&seats), first.unavailable);
            prop_assert!(!plan(&seats, Limit::Count(max)).steps.contains(&Step::Promote));
        }
    }
}
