//! Maintenance windows and freezes. Each opens at the ticks of a cron line, and lasts for a fixed time.
//!
//! Whether one is open is computed from the time that is passed in, so there is no timer to lose.

#[cfg(test)]
mod tests;
mod ticks;

use std::time::Duration;

use k8s_openapi::jiff::Timestamp;
use ticks::Ticks;

use crate::base::syntax;
use crate::diagnostic::Diagnostic;

const DEFAULT_LENGTH: &str = "1h";
/// How many overlapping ticks count as one window. Past that its end is only a time at which to ask again.
const CHAINED_TICKS: usize = 32;
/// How many changes of phase are looked through for the next opening.
const PHASES_AHEAD: usize = 8;

/// A window as users write it, before it is parsed. Empty fields take their defaults.
#[derive(Clone, Debug, Default, PartialEq, Eq, PartialOrd, Ord)]
pub struct WindowSpec {
    pub schedule: String,
    pub length: String,
    pub zone: String,
    /// It is a freeze: no change may be made while it is open.
    pub deny: bool,
}

#[derive(Clone, Debug)]
pub struct Window {
    ticks: Ticks,
    length: Duration,
    deny: bool,
}

impl Window {
    /// A window that allows and will never open again is an error. A freeze may lie in the past.
    pub fn parse(spec: &WindowSpec, now: Timestamp) -> Result<Self, Diagnostic> {
        let WindowSpec { schedule, length, zone, deny } = spec;
        let zone = if zone.is_empty() { Ok(chrono_tz::UTC) } else { zone.parse() };
        let zone = zone
            .map_err(|_| Diagnostic::new(format!("{:?} is not a time zone; write it like Europe/Berlin", spec.zone)))?;
        let length = syntax::duration(if length.is_empty() { DEFAULT_LENGTH } else { length })?;
        let window = Self { ticks: Ticks::parse(schedule, zone)?, length, deny: *deny };
        if length < Duration::from_secs(1) {
            return Err("a window must last at least 1s".into());
        }
        let from = if *deny { Timestamp::UNIX_EPOCH } else { now - length };
        if window.ticks.after(from).is_none() {
            return Err(Diagnostic::new(format!("{schedule:?} never fires; check its day, month and year")));
        }
        Ok(window)
    }

    pub fn next_start(&self, now: Timestamp) -> Option<Timestamp> {
        self.ticks.after(now)
    }

    /// If it is open, when it closes. Windows that overlap or touch count as one.
    pub fn open_until(&self, now: Timestamp) -> Option<Timestamp> {
        let mut end = self.ticks.after(now - self.length).filter(|tick| *tick <= now)? + self.length;
        for _ in 0..CHAINED_TICKS {
            // The jump to the middle keeps a line that fires every second from taking as many steps.
            let from = [end - self.length / 2, end - self.length];
            let Some(tick) = from.into_iter().find_map(|from| self.ticks.after(from).filter(|tick| *tick <= end))
            else {
                break;
            };
            end = tick + self.length;
        }
        Some(end)
    }
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum Phase {
    #[default]
    Open,
    /// No window that allows is open.
    Closed,
    /// A window that denies is open.
    Frozen,
}

/// The combined state of a cluster's windows at one instant.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Opening {
    pub phase: Phase,
    /// When the phase may next change.
    pub until: Option<Timestamp>,
    /// When it is next open, if it is not now.
    pub opens_at: Option<Timestamp>,
}

/// Windows that allow are a union, and a freeze wins. With none that allows, all other time is open.
pub fn opening(windows: &[Window], now: Timestamp) -> Opening {
    let (phase, until) = phase(windows, now);
    let ahead = std::iter::successors(until.filter(|_| phase != Phase::Open), |at| self::phase(windows, *at).1);
    Opening { phase, until, opens_at: ahead.take(PHASES_AHEAD).find(|at| self::phase(windows, *at).0 == Phase::Open) }
}

/// The phase at `now`, and when it may next change.
fn phase(windows: &[Window], now: Timestamp) -> (Phase, Option<Timestamp>) {
    let those = |deny: bool| windows.iter().filter(move |window| window.deny == deny);
    let open_until = |deny| those(deny).filter_map(|window| window.open_until(now)).max();
    let next_start = |deny| those(deny).filter_map(|window| window.next_start(now)).min();
    let (phase, change) = match (open_until(true), open_until(false)) {
        (Some(end), _) => return (Phase::Frozen, Some(end)),
        (None, None) if those(false).next().is_some() => (Phase::Closed, next_start(false)),
        (None, end) => (Phase::Open, end),
    };
    (phase, change.into_iter().chain(next_start(true)).min())
}
