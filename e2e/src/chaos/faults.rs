//! What goes wrong, and ends again.

use std::thread::sleep;
use std::time::{Duration, Instant};

use http::StatusCode;
use rand::RngExt;
use rand::rngs::StdRng;

use super::Setup;
use crate::{Link, processes};

#[derive(Clone, Copy, Debug)]
pub enum Fault {
    KillController,
    KillAgent,
    KillHelm,
    KillHub,
    KillMember,
    CutLink,
    SilenceLink,
    DelayLinks,
    ExpireWatches,
    TooManyRequests,
    ServerErrors,
    StopGit,
    RestoreHub,
}

pub const ALL: [Fault; 13] = {
    use Fault::*;
    [
        KillController,
        KillAgent,
        KillHelm,
        KillHub,
        KillMember,
        CutLink,
        SilenceLink,
        DelayLinks,
        ExpireWatches,
        TooManyRequests,
        ServerErrors,
        StopGit,
        RestoreHub,
    ]
};

impl Fault {
    /// Tells whether there was something to strike.
    pub(super) fn strike(self, setup: &mut Setup, random: &mut StdRng, longest: Duration) -> anyhow::Result<bool> {
        let lab = setup.lab;
        let lasts = longest.mul_f64(random.random());
        let member = random.random_range(0..lab.members.len());
        let daemon = random.random_range(0..setup.daemons.len());
        let gremlins = || setup.daemons.iter().map(|(_, gremlin)| gremlin);
        match self {
            Self::KillController | Self::KillAgent => {
                let (process, _) = &mut setup.daemons[if matches!(self, Self::KillAgent) { member + 1 } else { 0 }];
                process.kill();
                sleep(lasts);
                process.restart()?;
            }
            Self::KillHelm => {
                let start = Instant::now();
                let running = || setup.daemons.iter().flat_map(|(daemon, _)| daemon.children("helm")).next();
                while running().is_none() && start.elapsed() < Duration::from_secs(20) {
                    sleep(Duration::from_millis(20));
                }
                sleep(Duration::from_millis(random.random_range(0..100)));
                // That one may have ended meanwhile.
                while start.elapsed() < Duration::from_secs(20) {
                    if running().map(processes::kill).is_some() {
                        return Ok(true);
                    }
                    sleep(Duration::from_millis(20));
                }
                return Ok(false);
            }
            Self::KillHub | Self::KillMember => {
                let cluster = if matches!(self, Self::KillHub) { &lab.hub } else { &lab.members[member] };
                cluster.stop();
                sleep(lasts);
                cluster.start_again()?;
            }
            Self::CutLink | Self::SilenceLink | Self::DelayLinks => {
                let (link, hit) = match self {
                    Self::CutLink => (Link::Down, daemon..daemon + 1),
                    Self::SilenceLink => (Link::Silent, daemon..daemon + 1),
                    _ => (Link::Up(Duration::from_millis(300)), 0..setup.daemons.len()),
                };
                setup.daemons[hit].iter().for_each(|(_, gremlin)| gremlin.relay.set(link));
                sleep(lasts * 2);
                gremlins().for_each(|gremlin| gremlin.relay.set(Link::Up(Duration::ZERO)));
            }
            Self::ExpireWatches => gremlins().for_each(|gremlin| gremlin.expire_watches()),
            Self::TooManyRequests | Self::ServerErrors => {
                let is_error = matches!(self, Self::ServerErrors);
                let status = if is_error { StatusCode::INTERNAL_SERVER_ERROR } else { StatusCode::TOO_MANY_REQUESTS };
                gremlins().for_each(|gremlin| gremlin.fail_with(Some(status)));
                sleep(longest);
                gremlins().for_each(|gremlin| gremlin.fail_with(None));
            }
            Self::StopGit => {
                lab.git.stop();
                sleep(lasts);
                lab.git.start_again()?;
            }
            Self::RestoreHub => lab.restore_hub()?,
        }
        Ok(true)
    }
}
