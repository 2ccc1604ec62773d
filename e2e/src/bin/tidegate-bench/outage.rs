//! The hub's API server stops in the middle of a rollout, for longer than a Lease and a progress deadline last.

use std::time::{Duration, Instant};

use k8s_openapi::api::coordination::v1::Lease;
use k8s_openapi::jiff::Timestamp;
use kube::api::DynamicObject;
use serde_json::json;
use tidegate_api::{Bundle, Cluster};
use tidegate_model::base::names::AGENT;

use crate::contender::{Contender, TIDEGATE};
use crate::figures::Figures;
use crate::input::{self, Summaries};
use crate::meter;
use crate::simulated::Agents;

pub const AGENTS: usize = 2_000;
const LOOK: Duration = Duration::from_millis(250);
const OUTAGE: Duration = Duration::from_secs(190);
pub const BACK: &str = "From the server's start until every agent watches and has checked in, s";
pub const FAILED: &str = "Rollouts that have failed";

pub fn title(agents: usize) -> String {
    format!("{TIDEGATE}: an outage of the hub, with {agents} simulated agents")
}

pub fn run(count: usize, figures: &mut Figures) -> anyhow::Result<()> {
    let mut section = figures.section(title(count));
    let hub = Contender::Tidegate.start(&[])?;
    let server = &hub.lab.hub;
    let agents = Agents::start(&hub.join(0..count)?, false, 1)?;
    let bundles = Summaries::of::<Bundle>(server);
    let clusters = Summaries::of::<Cluster>(server);
    meter::until(LOOK, || Ok(clusters.online() == count))?;
    let put = |round| {
        let mut bundle = input::bundle(0, round, false);
        bundle["spec"]["rolloutStrategy"] =
            json!({"maxUnavailable": "10%", "progressDeadline": "2m", "onFailure": "Halt"});
        input::put_bundles(server, 1, |_| bundle.clone())
    };
    put(1)?;
    meter::until(LOOK, || Ok(bundles.ready(count) == 1))?;
    put(2)?;
    meter::until(LOOK / 10, || Ok(agents.reports() >= count + count / 4))?;

    server.stop();
    std::thread::sleep(OUTAGE);
    let start = Instant::now();
    let returned_at = Timestamp::now();
    server.start_again()?;
    let leases = Summaries::of::<Lease>(server);
    let is_renewed = |lease: &DynamicObject| {
        let time = lease.data["spec"]["renewTime"].as_str().and_then(|time| time.parse::<Timestamp>().ok());
        lease.metadata.name.as_deref() == Some(AGENT) && time > Some(returned_at)
    };
    meter::until(LOOK, || Ok(agents.watching() == count && leases.count(is_renewed) == count))?;
    section.add(BACK, start.elapsed().as_secs_f64());
    let failed = || bundles.count(|bundle| bundle.data["status"]["rollout"]["halted"].is_string());
    meter::until(LOOK, || Ok(failed() > 0 || (agents.reports() >= 2 * count && bundles.ready(count) == 1)))?;
    section.add("Until the rollout has ended, s", start.elapsed().as_secs_f64());
    section.add(FAILED, failed() as f64);
    Ok(())
}
