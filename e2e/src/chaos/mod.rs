//! Rollouts under faults. The seed picks the commits, the faults and the pauses; the timing is the machine's.

mod faults;
mod source;
mod stages;
mod witness;

use std::sync::atomic::{AtomicBool, Ordering};
use std::time::Duration;

use anyhow::{Context, anyhow, ensure};
use faults::Fault;
use rand::rngs::StdRng;
use rand::seq::SliceRandom;
use rand::{RngExt, SeedableRng};
use source::Source;
use stages::Staged;
use witness::Witness;

use crate::gremlin::Gremlin;
use crate::{Lab, Process, eventually, program};

pub const MEMBERS: [&str; 3] = ["a", "b", "c"];

/// One run's corner of the lab. `name` is that of its namespaces and its GitRepo.
struct Setup<'a> {
    lab: &'a Lab,
    name: String,
    /// The controller, and then each agent, with its way to the hub.
    daemons: Vec<(Process, Gremlin)>,
}

/// Meets each fault once, in some order, in a lab that has [`MEMBERS`] and no controller. `longest` bounds each fault.
pub fn run(lab: &Lab, seed: u64, longest: Duration) -> anyhow::Result<()> {
    let mut setup = Setup::new(lab, format!("chaos-{seed}"))?;
    let mut random = StdRng::seed_from_u64(seed);
    let name = setup.name.clone();
    let is_over = AtomicBool::new(false);
    let source = Source::new(lab, &name)?;
    converge(lab, &name, &source.begin()?)?;
    let staged = Staged::begin(lab, &name)?;
    lab.back_up_hub()?;
    let mut witness = Witness::new(lab, &name, &source);
    let result = std::thread::scope(|scope| {
        let watching = scope.spawn(|| witness.watch(&staged, &is_over));
        let mut story = || {
            let mut all = faults::ALL;
            let mut last = String::new();
            all.shuffle(&mut random);
            for (index, fault) in all.into_iter().enumerate() {
                let is_bad = index + 1 < all.len() && random.random_ratio(1, 4);
                let is_left = random.random();
                let pause = longest.mul_f64(random.random::<f64>() / 2.);
                let mut chance = StdRng::seed_from_u64(random.random());
                println!("seed {seed}: {fault:?}");
                for tries in 1.. {
                    staged.commit(is_bad)?;
                    last = source.commit(is_bad, is_left)?;
                    std::thread::sleep(if matches!(fault, Fault::KillHelm) { Duration::ZERO } else { pause });
                    if fault.strike(&mut setup, &mut chance, longest)? {
                        break;
                    }
                    ensure!(tries < 5, "{fault:?} found nothing to strike");
                }
                ensure!(!watching.is_finished(), "the witness has seen something");
            }
            // A commit wakes every Bundle, and would be help.
            converge_but_for_the_window(lab, &name, &last)?;
            staged.converge()?;
            converge(lab, &name, &source.open_the_window()?)
        };
        let result = story();
        is_over.store(true, Ordering::SeqCst);
        watching.join().map_err(|_| anyhow!("the witness panicked"))?.and(result)
    });
    let result = result.and_then(|()| witness.conclude()).and_then(|()| staged.conclude());
    let logs = || setup.daemons.iter().map(|(daemon, _)| daemon.log()).collect::<Vec<_>>().join("\n\n");
    result.map_err(|error| {
        anyhow!(
            "seed {seed}: {error:#}\n{}\n{}",
            lab.tidegate(&format!("-n {name} status")).unwrap_or_default(),
            logs()
        )
    })?;
    lab.hub.kubectl(&format!("-n {name} delete gitrepo {name} staged --timeout=60s")).map(drop)
}

impl<'a> Setup<'a> {
    fn new(lab: &'a Lab, name: String) -> anyhow::Result<Self> {
        lab.hub.kubectl(&format!("create namespace {name}"))?;
        let gremlin = Gremlin::before(&lab.hub)?;
        let kubeconfig = lab.folder().join(format!("{name}.kubeconfig"));
        gremlin.reroute(&lab.controller_kubeconfig(), &kubeconfig)?;
        let mut command = lab.hub.command(program("tidegate-controller")?);
        let mut daemons = vec![(lab.spawn(&name, command.env("KUBECONFIG", kubeconfig))?, gremlin)];
        for member in &lab.members {
            let gremlin = Gremlin::before(&lab.hub)?;
            let bootstrap = lab.add_cluster(&name, &member.name, &[])?;
            gremlin.reroute(&bootstrap, &bootstrap)?;
            let flags = [&format!("--system-namespace={name}-agent"), "--checkin-interval=2s"];
            daemons.push((lab.agent(member, &bootstrap, &flags)?, gremlin));
        }
        Ok(Self { lab, name, daemons })
    }
}

fn converge(lab: &Lab, name: &str, commit: &str) -> anyhow::Result<()> {
    let repo = format!("/apis/fleet.cattle.io/v1alpha1/namespaces/{name}/gitrepos/{name}");
    let is_ready = || {
        let status = lab.hub.get(&repo)?["status"].take();
        ensure!(status["commit"] == commit && status["display"]["state"] == "Ready", "{}", status["display"]);
        Ok(())
    };
    eventually(is_ready).context("the fleet has not converged")
}

fn converge_but_for_the_window(lab: &Lab, name: &str, commit: &str) -> anyhow::Result<()> {
    let is_ready = |folder: &str| {
        let repo = lab.hub.get(&format!("/apis/fleet.cattle.io/v1alpha1/namespaces/{name}/gitrepos/{name}"))?;
        let read = &repo["status"]["commit"];
        let bundle =
            lab.hub.get(&format!("/apis/fleet.cattle.io/v1alpha1/namespaces/{name}/bundles/{name}-{folder}"))?;
        let metadata = &bundle["metadata"];
        let status = &bundle["status"];
        let is_current = read == commit && status["observedGeneration"] == metadata["generation"];
        ensure!(is_current && status["display"]["state"] == "Ready", "{folder}: {}", status["display"]);
        Ok(())
    };
    eventually(|| ["gated", "budget", "left", "right"].into_iter().try_for_each(is_ready))
        .context("the fleet has not converged by itself")
}
