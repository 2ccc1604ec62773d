//! The time limits of every git operation in this process.

use std::sync::OnceLock;
use std::time::Duration;

use super::error::GitError;

static IDLE: OnceLock<Duration> = OnceLock::new();

/// Sets how long a server may stay silent. Must be called before the process has a second thread.
#[expect(unsafe_code, reason = "libgit2 has only process-wide timeouts, and no other thread exists yet")]
pub fn set_timeouts(timeout: Duration) -> Result<(), GitError> {
    let Ok(millis @ 1..) = i32::try_from(timeout.as_millis()) else {
        return Err(GitError::Invalid("--git-timeout is out of range".into()));
    };
    // SAFETY: these write globals that nothing else can be reading.
    unsafe {
        git2::opts::set_server_connect_timeout_in_milliseconds(millis)?;
        git2::opts::set_server_timeout_in_milliseconds(millis)?;
    }
    IDLE.set(timeout).map_err(|_| GitError::Invalid("the git timeout is already set".into()))
}

/// How long a server may stay silent.
pub fn idle() -> Duration {
    IDLE.get().copied().unwrap_or(Duration::from_secs(30))
}

/// How long a whole fetch may take.
pub fn fetch() -> Duration {
    idle() * 10
}
