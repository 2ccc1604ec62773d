//! A `rolloutStrategy`, checked and with its defaults, and the partitions that it makes of a fleet.

use std::collections::BTreeSet;
use std::time::Duration;

use k8s_openapi::apimachinery::pkg::util::intstr::IntOrString;
use tidegate_api::{Check, GateRules, OfflinePolicy, OnFailure, RolloutStrategy};

use crate::base::syntax;
use crate::check;
use crate::diagnostic::Diagnostic;

/// A number, or a share of a count.
#[derive(Clone, Copy, Debug, PartialEq)]
enum Limit {
    Count(usize),
    Percent(f64),
}

impl Limit {
    fn parse(field: &str, spec: Option<&IntOrString>, default: Self) -> Result<Self, Diagnostic> {
        let text = match spec {
            None => return Ok(default),
            Some(IntOrString::Int(count)) => &count.to_string(),
            Some(IntOrString::String(text)) => text,
        };
        let limit = match text.strip_suffix('%') {
            Some(share) => {
                share.parse().ok().filter(|share: &f64| share.is_finite() && *share >= 0.0).map(Self::Percent)
            }
            None => text.parse().ok().map(Self::Count),
        };
        limit.ok_or_else(|| {
            Diagnostic::new(format!("{field}: {text:?} is neither a number such as 2 nor a percentage such as 25%"))
        })
    }

    /// A percentage rounds down, but not to 0.
    fn of(self, count: usize) -> usize {
        match self {
            _ if count == 0 => 1,
            Self::Count(limit) => limit.min(count),
            Self::Percent(share) => ((count as f64 * share / 100.0) as usize).clamp(1, count),
        }
    }
}

/// A ClusterGroup's `maxDisrupted` for this many clusters. It is at least 1, as 0 would stop every rollout for good.
pub fn max_disrupted(written: &IntOrString, clusters: usize) -> Result<usize, Diagnostic> {
    Ok(Limit::parse("spec.maxDisrupted", Some(written), Limit::Count(1))?.of(clusters).max(1))
}

/// What must hold for a partition before the rollout goes past it.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Gate {
    pub soak: Duration,
    pub approval: bool,
    pub max_failures: usize,
    pub checks: Vec<Check>,
}

impl Gate {
    /// `field` is where it is written, for the message.
    pub fn parse(written: &tidegate_api::Gate, field: &str) -> Result<Self, Diagnostic> {
        check::validate(&written.checks).map_err(|mistake| mistake.in_list(&format!("{field}.checks")))?;
        Ok(Self {
            soak: duration(&format!("{field}.soak"), &written.soak, Duration::ZERO)?,
            approval: written.approval,
            max_failures: written.max_failures as usize,
            checks: written.checks.clone(),
        })
    }

    /// Whether it soaks as long as `other`, tolerates no more failures, and has all its checks.
    pub fn is_as_strict_as(&self, other: &Self) -> bool {
        self.soak >= other.soak
            && self.max_failures <= other.max_failures
            && other.checks.iter().all(|old| self.checks.iter().any(|new| check::is_as_strict(new, old)))
    }
}

/// An entry of `partitions`.
#[derive(Clone, Debug, PartialEq)]
struct ManualPartition {
    name: String,
    max_unavailable: Limit,
    /// `maxUnavailable` is written, on the partition or on the strategy.
    allows_unfinished: bool,
    gate: Option<Gate>,
    requires_approval: bool,
}

#[derive(Clone, Debug, PartialEq)]
pub struct Strategy {
    max_unavailable: Limit,
    max_unavailable_partitions: Limit,
    auto_size: Limit,
    auto_threshold: usize,
    manual: Vec<ManualPartition>,
    pub max_new: Option<usize>,
    pub progress_deadline: Duration,
    pub on_failure: Option<OnFailure>,
    pub skips_offline: bool,
    pub removal_limit: usize,
    /// What a later strategy must not weaken. Empty if there is no gate and no approval.
    pub rules: GateRules,
    /// The partitions that have clusters in other stages. One that has none in this stage has no gate here.
    pub elsewhere: BTreeSet<String>,
    /// The earlier stage in which a part of the change has failed. One cluster then goes first.
    pub failed_in: Option<String>,
}

/// One partition of a fleet.
#[derive(Clone)]
pub struct Group {
    pub name: String,
    /// Indexes of clusters.
    pub members: Vec<usize>,
    /// How many of them may be unavailable at once. 0 counts as 1.
    pub limit: usize,
    /// How many of them may be unfinished when the next partition starts.
    pub max_unfinished: usize,
    /// It is an entry of `partitions`, and so says that its clusters go before the later ones.
    pub is_manual: bool,
    pub gate: Option<Gate>,
    pub requires_approval: bool,
}

fn duration(field: &str, text: &str, default: Duration) -> Result<Duration, Diagnostic> {
    if text.is_empty() { Ok(default) } else { syntax::duration(text).map_err(|error| error.prefixed(field)) }
}

fn manual_partitions(spec: &RolloutStrategy, default_limit: Limit) -> Result<Vec<ManualPartition>, Diagnostic> {
    let mut all: Vec<ManualPartition> = Vec::new();
    for (index, partition) in spec.partitions.iter().enumerate() {
        let field = |name| format!("partitions[{index}].{name}");
        let name = partition.name(index);
        let mut gate = None;
        if let Some(given) = &partition.gate {
            // An approval names its gate.
            if all.iter().any(|other| other.name == name && other.gate.is_some()) {
                return Err(Diagnostic::new(format!("{}: two gates are called {name:?}; rename one", field("name"))));
            }
            if given.approval && index + 1 == spec.partitions.len() {
                let advice = "to ask before this one starts, set `requireApproval: true` on it";
                let field = field("gate.approval");
                return Err(format!("{field}: a gate holds only later partitions, and there is none; {advice}").into());
            }
            gate = Some(Gate::parse(given, &field("gate"))?);
        }
        let max_unavailable =
            Limit::parse(&field("maxUnavailable"), partition.max_unavailable.as_ref(), default_limit)?;
        let requires_approval = partition.require_approval;
        if requires_approval && all.iter().any(|other| other.name == name && other.requires_approval) {
            return Err(format!(
                "{}: two partitions that need approval are called {name:?}; rename one",
                field("name")
            )
            .into());
        }
        let allows_unfinished = partition.max_unavailable.is_some() || spec.max_unavailable.is_some();
        all.push(ManualPartition { name, max_unavailable, allows_unfinished, gate, requires_approval });
    }
    Ok(all)
}

impl ManualPartition {
    fn group(&self, members: Vec<usize>) -> Group {
        let limit = self.max_unavailable.of(members.len());
        // However high the limit is, one cluster must be Ready, or the partitions would have no order.
        let max_unfinished = if self.allows_unfinished { limit.min(members.len().saturating_sub(1)) } else { 0 };
        let gate = self.gate.clone();
        let requires_approval = self.requires_approval;
        Group { name: self.name.clone(), members, limit, max_unfinished, is_manual: true, gate, requires_approval }
    }
}

impl Default for Strategy {
    fn default() -> Self {
        Self::parse(&RolloutStrategy::default(), 0).expect("the defaults are valid")
    }
}

impl Strategy {
    /// `helm_seconds` is the bundle's longest Helm timeout.
    pub fn parse(spec: &RolloutStrategy, helm_seconds: u64) -> Result<Self, Diagnostic> {
        let max_unavailable = Limit::parse("maxUnavailable", spec.max_unavailable.as_ref(), Limit::Percent(100.0))?;
        let manual = manual_partitions(spec, max_unavailable)?;
        let is_gated = manual.iter().any(|partition| partition.gate.is_some() || partition.requires_approval);
        let partitions = if is_gated { spec.partitions.clone() } else { Vec::new() };
        Ok(Self {
            rules: GateRules { partitions, ..GateRules::default() },
            elsewhere: BTreeSet::new(),
            failed_in: None,
            max_unavailable,
            max_unavailable_partitions: Limit::parse(
                "maxUnavailablePartitions",
                spec.max_unavailable_partitions.as_ref(),
                Limit::Count(0),
            )?,
            auto_size: Limit::parse("autoPartitionSize", spec.auto_partition_size.as_ref(), Limit::Percent(25.0))?,
            auto_threshold: spec.auto_partition_threshold.unwrap_or(200).try_into().unwrap_or(0),
            manual,
            max_new: match spec.max_new {
                Some(..=0) => return Err("maxNew: it must be at least 1".into()),
                max_new => max_new.map(|most| most as usize),
            },
            progress_deadline: duration(
                "progressDeadline",
                &spec.progress_deadline,
                Duration::from_secs(helm_seconds.clamp(600, 3600)),
            )?,
            on_failure: spec.on_failure,
            removal_limit: spec.removal_limit.unwrap_or(10).into(),
            skips_offline: spec.offline != Some(OfflinePolicy::Wait),
        })
    }

    /// The strategy that has nothing but the partitions of `rules`, for the same stage.
    pub fn with_rules(&self, rules: &GateRules) -> Self {
        let spec = RolloutStrategy { partitions: rules.partitions.clone(), ..RolloutStrategy::default() };
        Self { elsewhere: self.elsewhere.clone(), ..Self::parse(&spec, 0).unwrap_or_default() }
    }

    /// The names of the entries of `partitions`.
    pub fn partition_names(&self) -> impl Iterator<Item = &str> {
        self.manual.iter().map(|partition| partition.name.as_str())
    }

    /// At least 1, as 0 would stop every rollout for good.
    pub fn max_unavailable(&self, clusters: usize) -> usize {
        self.max_unavailable.of(clusters).max(1)
    }

    /// How many deployments one pass may create. Each pass looks at every cluster, so a fixed default would make the
    /// time of a first install grow with the square of the fleet.
    pub fn max_new(&self, clusters: usize) -> usize {
        self.max_new.unwrap_or((clusters / 10).max(50))
    }

    pub fn max_unavailable_partitions(&self, partitions: usize) -> usize {
        self.max_unavailable_partitions.of(partitions)
    }

    /// The partitions, manual or automatic. `memberships` has, for each cluster, the indexes of the manual ones that it
    /// is in.
    pub fn groups(&self, memberships: &[&[usize]]) -> Vec<Group> {
        let all: Vec<usize> = (0..memberships.len()).collect();
        if !self.manual.is_empty() {
            let members =
                |index| all.iter().copied().filter(|cluster| memberships[*cluster].contains(&index)).collect();
            return self.manual.iter().enumerate().map(|(index, partition)| partition.group(members(index))).collect();
        }
        let automatic = |name: String, members: Vec<usize>| {
            let limit = self.max_unavailable.of(members.len());
            Group {
                name,
                members,
                limit,
                max_unfinished: limit,
                is_manual: false,
                gate: None,
                requires_approval: false,
            }
        };
        let size = self.auto_size.of(all.len());
        if size == 0 || self.auto_threshold == 0 || all.len() < self.auto_threshold {
            return vec![automatic("All".into(), all)];
        }
        let name = |members: &[usize]| format!("Partition {} - {}", members[0], members[0] + members.len());
        all.chunks(size).map(|members| automatic(name(members), members.to_vec())).collect()
    }
}
