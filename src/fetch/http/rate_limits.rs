//! Remembers which servers have asked for a pause, by 429 or `Retry-After`, so that no request goes there meanwhile.

use std::collections::BTreeMap;
use std::time::{Duration, Instant, SystemTime};

use parking_lot::Mutex;
use tidegate_model::base::names::sha256_hex;
use ureq::http::Response;
use url::Url;

/// For a 429 that names no time.
const DEFAULT_PAUSE: Duration = Duration::from_secs(60);
const LONGEST_PAUSE: Duration = Duration::from_secs(60 * 60);

/// The end of each pause. All GitRepos share it, as a server counts their requests together.
static PAUSES: Mutex<BTreeMap<String, Instant>> = Mutex::new(BTreeMap::new());

/// The message has no time, or each attempt would change a status.
#[derive(Debug, thiserror::Error)]
#[error("its rate limit is reached, and it has asked for a pause; it is asked again after that")]
pub struct Paused;

/// A limit is for one login, so that one tenant's cannot stop another.
fn key(url: &Url, login: &str) -> String {
    sha256_hex(format!("{} {login}", url.origin().ascii_serialization()))
}

pub fn check(url: &Url, login: &str) -> Result<(), Paused> {
    let mut pauses = PAUSES.lock();
    pauses.retain(|_, end| *end > Instant::now());
    if pauses.contains_key(&key(url, login)) { Err(Paused) } else { Ok(()) }
}

pub fn note<B>(url: &Url, login: &str, response: &Response<B>) {
    if let Some(pause) = asked_for(response) {
        PAUSES.lock().insert(key(url, login), Instant::now() + pause);
    }
}

/// The pause that a response asks for.
pub fn asked_for<B>(response: &Response<B>) -> Option<Duration> {
    let header = |name: &str| response.headers().get(name).and_then(|value| value.to_str().ok());
    // At its hourly limit, GitHub names the end of the hour instead.
    let reset = header("x-ratelimit-reset").filter(|_| header("x-ratelimit-remaining") == Some("0"));
    let reset = reset.and_then(|at| SystemTime::UNIX_EPOCH.checked_add(Duration::from_secs(at.parse().ok()?)));
    let left = reset.map(|at| (at.duration_since(SystemTime::now()).unwrap_or_default().as_secs() + 1).to_string());
    pause(response.status().as_u16(), header("retry-after").or(left.as_deref()), SystemTime::now())
}

fn pause(status: u16, retry_after: Option<&str>, now: SystemTime) -> Option<Duration> {
    let until = |text: &str| Some(httpdate::parse_http_date(text).ok()?.duration_since(now).unwrap_or_default());
    let asked = retry_after.and_then(|text| text.trim().parse().ok().map(Duration::from_secs).or_else(|| until(text)));
    let pause = match status {
        429 => asked.unwrap_or(DEFAULT_PAUSE),
        // GitHub answers 403 at its limits.
        403 | 503 => asked?,
        _ => return None,
    };
    Some(pause.min(LONGEST_PAUSE))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_pause_is_what_the_server_asks_for_within_an_hour() {
        for (status, header, want) in [
            (429, Some("120"), Some(120)),
            (429, None, Some(60)),
            (429, Some("soon"), Some(60)),
            (429, Some("18446744073709551615"), Some(3_600)),
            (503, Some("Thu, 01 Jan 1970 00:00:30 GMT"), Some(30)),
            (503, None, None),
            (200, Some("120"), None),
        ] {
            assert_eq!(pause(status, header, SystemTime::UNIX_EPOCH), want.map(Duration::from_secs), "{header:?}");
        }
    }
}
