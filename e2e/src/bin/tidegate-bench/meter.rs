//! Clocks, counters, and the lines of the report.

use std::fmt::Display;
use std::time::{Duration, Instant};

use anyhow::{Context, ensure};
use futures::{StreamExt, TryStreamExt};
use tidegate_e2e::{Cluster, RUNTIME};

pub const DEPLOYMENTS: &str = r#"resource="bundledeployments""#;
const IN_FLIGHT: usize = 64;
const TICKS_A_SECOND: f64 = 100.;

pub fn heading(text: impl Display) {
    println!("\n## {text}");
}

pub fn line(what: &str, value: impl Display) {
    println!("{what:<58}{value}");
}

pub fn percentiles(what: &str, mut samples: Vec<Duration>) {
    samples.sort();
    let [p50, p99] = [50, 99].map(|share| samples[(samples.len() * share).div_ceil(100) - 1].as_secs_f64());
    line(what, format_args!("p50 {p50:.3} s, p99 {p99:.3} s, of {}", samples.len()));
}

pub fn cpu_seconds(process: u32) -> anyhow::Result<f64> {
    let stat = std::fs::read_to_string(format!("/proc/{process}/stat"))?;
    let fields = stat.rsplit(") ").next().unwrap_or_default().split(' ');
    Ok(fields.skip(11).take(2).filter_map(|ticks| ticks.parse::<f64>().ok()).sum::<f64>() / TICKS_A_SECOND)
}

/// `field` is `VmRSS` for the resident memory, or `VmHWM` for its peak.
pub fn mebibytes(process: u32, field: &str) -> anyhow::Result<f64> {
    let status = std::fs::read_to_string(format!("/proc/{process}/status"))?;
    let kibibytes = status.lines().find_map(|line| line.strip_prefix(field)?.split_whitespace().nth(1));
    Ok(kibibytes.context("the process has ended")?.parse::<f64>()? / 1024.)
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

/// What a hub has been asked so far.
pub struct Asked([f64; 3]);

impl Asked {
    pub fn of(hub: &Cluster) -> anyhow::Result<Self> {
        Ok(Self([hub.writes(DEPLOYMENTS)? as f64, hub.writes("")? as f64, cpu_seconds(hub.server_id())?]))
    }

    pub fn report(&self, hub: &Cluster, deployments: usize) -> anyhow::Result<()> {
        let now = Self::of(hub)?;
        let [own, all, cpu] = [0, 1, 2].map(|index| now.0[index] - self.0[index]);
        let [own, all] = [own, all].map(|writes| writes / deployments as f64);
        line("  writes for each deployment", format_args!("{own:.2} to it, {all:.2} in all"));
        line("  API server's CPU", format_args!("{cpu:.1} s"));
        Ok(())
    }
}

/// What a process has written, which for a controller is its requests.
pub fn sent_megabytes(id: u32) -> anyhow::Result<f64> {
    let counts = std::fs::read_to_string(format!("/proc/{id}/io"))?;
    let bytes = counts.lines().find_map(|line| line.strip_prefix("wchar: ")).unwrap_or_default();
    Ok(bytes.parse::<f64>()? / 1e6)
}
