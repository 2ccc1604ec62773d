//! The traffic between the hub and real agents that have 100 raw bundles and nothing to do.

use std::time::Duration;

use tidegate_api::Bundle;
use tidegate_e2e::Relay;

use crate::contender::Contender;
use crate::figures::Figures;
use crate::input::{self, Summaries};
use crate::meter::{self, DEPLOYMENTS};

const BUNDLES: usize = 100;
/// Long enough for the connections of the install to close.
const SETTLE: Duration = Duration::from_secs(100);
/// Our agent's longest cycle, that of its token and its watch. Fleet's is its heartbeat, which takes half as long.
const CYCLE: Duration = Duration::from_secs(30 * 60);

pub fn title(who: &str) -> String {
    format!("{who}: idle agents with {BUNDLES} raw bundles")
}

pub fn traffic(minutes: u64) -> String {
    format!("MB a day, with a heartbeat every {minutes} min")
}

pub fn run(contender: &Contender, figures: &mut Figures) -> anyhow::Result<()> {
    let mut section = figures.section(title(contender.name()));
    // Fleet's agent checks in every 15 minutes.
    let intervals: &[u64] = if contender.is_fleet() { &[15] } else { &[15, 1] };
    let hub = contender.start(&["a", "b"][..intervals.len()])?;
    let server = &hub.lab.hub;
    let mut agents = Vec::new();
    for (number, minutes) in intervals.iter().enumerate() {
        let relay = Relay::to(server)?;
        agents.push((hub.agent(number, &relay, &[&format!("--checkin-interval={minutes}m")])?, relay));
    }
    let bundles = Summaries::of::<Bundle>(server);
    input::put_bundles(server, BUNDLES, |index| input::bundle(index, 1, false))?;
    meter::until(Duration::from_secs(1), || Ok(bundles.ready(agents.len()) == BUNDLES))?;
    std::thread::sleep(SETTLE);
    let bytes: Vec<u64> = agents.iter().map(|(_, relay)| relay.bytes()).collect();
    let writes = server.writes(DEPLOYMENTS)?;
    let idle = if contender.is_fleet() { CYCLE / 2 } else { CYCLE };
    std::thread::sleep(idle);
    for (((_, relay), before), minutes) in agents.iter().zip(bytes).zip(intervals) {
        section.add(&traffic(*minutes), (relay.bytes() - before) as f64 * 86_400. / idle.as_secs_f64() / 1e6);
    }
    section.add("Writes to deployments", (server.writes(DEPLOYMENTS)? - writes) as f64);
    Ok(())
}
