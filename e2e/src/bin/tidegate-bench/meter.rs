//! Clocks, counters, and the lines of the report.

use std::fmt::Display;
use std::sync::mpsc::RecvTimeoutError;
use std::time::{Duration, Instant};

use anyhow::{Context, ensure};
use futures::{StreamExt, TryStreamExt};
use tidegate_e2e::{Cluster, RUNTIME};

pub const DEPLOYMENTS: &str = r#"resource="bundledeployments""#;
const SAMPLE_INTERVAL: Duration = Duration::from_millis(100);
const IN_FLIGHT: usize = 64;
const TICKS_A_SECOND: f64 = 100.;

pub fn heading(text: impl Display) {
    println!("\n## {text}");
}

pub fn line(what: &str, value: impl Display) {
    println!("{what:<57} {value}");
}

pub fn percentiles(what: &str, mut samples: Vec<Duration>) {
    samples.sort();
    let [p50, p99] = [50, 99].map(|share| samples[(samples.len() * share).div_ceil(100) - 1].as_secs_f64());
    line(what, format_args!("p50 {p50:.3} s, p99 {p99:.3} s, of {}", samples.len()));
}

/// With that of its children that have ended.
pub fn cpu_seconds(process: u32) -> anyhow::Result<f64> {
    let stat = std::fs::read_to_string(format!("/proc/{process}/stat"))?;
    let fields = stat.rsplit(") ").next().unwrap_or_default().split(' ');
    Ok(fields.skip(11).take(4).filter_map(|ticks| ticks.parse::<f64>().ok()).sum::<f64>() / TICKS_A_SECOND)
}

/// `field` is `VmRSS` for the resident memory, or `VmHWM` for its peak.
pub fn mebibytes(process: u32, field: &str) -> anyhow::Result<f64> {
    let status = std::fs::read_to_string(format!("/proc/{process}/status"))?;
    let kibibytes = status.lines().find_map(|line| line.strip_prefix(field)?.split_whitespace().nth(1));
    Ok(kibibytes.context("the process has ended")?.parse::<f64>()? / 1024.)
}

/// Runs `work`, and also gives the peak memory of a process and its descendants meanwhile, in MiB. A page that they share
/// counts once.
pub fn peak_with_children<T>(process: u32, work: impl FnOnce() -> anyhow::Result<T>) -> anyhow::Result<(T, f64)> {
    let (working, has_ended) = std::sync::mpsc::channel::<()>();
    let sampler = std::thread::spawn(move || {
        let mut peak = 0_f64;
        while has_ended.recv_timeout(SAMPLE_INTERVAL) == Err(RecvTimeoutError::Timeout) {
            peak = peak.max(proportional_mebibytes(process));
        }
        peak
    });
    let result = work();
    drop(working);
    Ok((result?, sampler.join().ok().context("the sampler has panicked")?))
}

/// Zero for a process that has ended.
fn proportional_mebibytes(process: u32) -> f64 {
    let sums = std::fs::read_to_string(format!("/proc/{process}/smaps_rollup")).unwrap_or_default();
    let own = sums.lines().find_map(|line| line.strip_prefix("Pss:")?.split_whitespace().next()?.parse::<f64>().ok());
    own.unwrap_or_default() / 1024. + children_of(process).into_iter().map(proportional_mebibytes).sum::<f64>()
}

fn children_of(parent: u32) -> Vec<u32> {
    let is_child = |id: &u32| {
        let stat = std::fs::read_to_string(format!("/proc/{id}/stat")).unwrap_or_default();
        stat.rsplit(") ").next().and_then(|fields| fields.split(' ').nth(1)?.parse().ok()) == Some(parent)
    };
    let all = std::fs::read_dir("/proc").into_iter().flatten().flatten();
    let ids = all.filter_map(|entry| entry.file_name().to_str()?.parse().ok());
    ids.filter(is_child).collect()
}

/// Waits until the API server takes under a third of a core, so that what is left of one round does not count for the next.
pub fn until_quiet(cluster: &Cluster) -> anyhow::Result<()> {
    let is_quiet = || {
        let before = cpu_seconds(cluster.server_id())?;
        std::thread::sleep(Duration::from_secs(2));
        Ok(cpu_seconds(cluster.server_id())? - before < 2. / 3.)
    };
    until(Duration::ZERO, is_quiet).map(drop)
}

/// The time until `is_done`, which is asked at this interval, for up to two hours.
pub fn until(interval: Duration, mut is_done: impl FnMut() -> anyhow::Result<bool>) -> anyhow::Result<Duration> {
    let start = Instant::now();
    while !is_done()? {
        ensure!(start.elapsed() < Duration::from_secs(2 * 60 * 60), "it has not ended in two hours");
        std::thread::sleep(interval);
    }
    Ok(start.elapsed())
}

/// Runs `call` for each index, many at once.
pub fn each<T>(count: usize, call: impl AsyncFn(usize) -> anyhow::Result<T>) -> anyhow::Result<Vec<T>> {
    RUNTIME.block_on(futures::stream::iter(0..count).map(|index| call(index)).buffered(IN_FLIGHT).try_collect())
}

/// What a hub has done, so far or in some time.
#[derive(Clone, Copy)]
pub struct Load {
    /// The writes to deployments that it has accepted.
    pub to_deployments: f64,
    pub all_writes: f64,
    pub cpu_seconds: f64,
}

impl Load {
    pub fn of(hub: &Cluster) -> anyhow::Result<Self> {
        Ok(Self {
            to_deployments: hub.accepted_writes(DEPLOYMENTS)? as f64,
            all_writes: hub.accepted_writes("")? as f64,
            cpu_seconds: cpu_seconds(hub.server_id())?,
        })
    }

    pub fn since(self, before: Self) -> Self {
        Self {
            to_deployments: self.to_deployments - before.to_deployments,
            all_writes: self.all_writes - before.all_writes,
            cpu_seconds: self.cpu_seconds - before.cpu_seconds,
        }
    }
}
