//! Times each commit from its first reading until its GitRepo is Ready on it.

use std::collections::BTreeMap;

use parking_lot::Mutex;
use prometheus_client::metrics::histogram::Histogram;
use tidegate_model::Key;
use tokio::time::Instant;

pub struct Stopwatch {
    running: Mutex<BTreeMap<Key, (String, Instant)>>,
    pub seconds: Histogram,
}

impl Default for Stopwatch {
    fn default() -> Self {
        let buckets = [1., 2., 5., 10., 30., 60., 120., 300., 600., 1800., 3600., 4. * 3600., 24. * 3600.];
        Self { running: Mutex::default(), seconds: Histogram::new(buckets) }
    }
}

impl Stopwatch {
    /// With `None`, the GitRepo is gone.
    pub fn start(&self, repo: &Key, commit: Option<&str>) {
        match commit {
            Some(commit) => self.running.lock().insert(repo.clone(), (commit.into(), Instant::now())),
            None => self.running.lock().remove(repo),
        };
    }

    pub fn stop(&self, repo: &Key, commit: &str) {
        let mut running = self.running.lock();
        if let Some((_, start)) = running.get(repo).filter(|(timed, _)| timed == commit) {
            self.seconds.observe(start.elapsed().as_secs_f64());
            running.remove(repo);
        }
    }
}
