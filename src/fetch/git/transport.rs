//! Hands libgit2 a connection to an origin, within the time limits.

use std::cell::RefCell;
use std::io::{self, Read, Write};
use std::sync::OnceLock;
use std::time::{Duration, Instant};

use anyhow::{Context, anyhow};
use git2::transport::{Service, SmartSubtransport, SmartSubtransportStream, Transport};

use super::{Origin, Scheme, http, ssh};

const SCHEME: &str = "tidegate";
const TOO_LONG: &str = "it took too long; raise the controller's --git-timeout";

static SILENCE: OnceLock<Duration> = OnceLock::new();

thread_local! {
    /// libgit2 passes nothing to a transport's factory, but calls it on the thread that connects.
    static CALLING: RefCell<Option<(Origin, Instant)>> = const { RefCell::new(None) };
}

/// Sets how long a server may stay silent. Must be called before the process has a second thread.
#[expect(unsafe_code, reason = "libgit2 has only process-wide timeouts, and no other thread exists yet")]
pub fn set_timeouts(timeout: Duration) -> anyhow::Result<()> {
    let millis = i32::try_from(timeout.as_millis())
        .ok()
        .filter(|millis| *millis > 0)
        .context("--git-timeout is out of range")?;
    // SAFETY: these write globals that nothing else can be reading.
    unsafe {
        git2::opts::set_server_connect_timeout_in_milliseconds(millis)?;
        git2::opts::set_server_timeout_in_milliseconds(millis)?;
    }
    SILENCE.set(timeout).map_err(|_| anyhow!("the git timeout is already set"))
}

pub fn longest_silence() -> Duration {
    SILENCE.get().copied().unwrap_or(Duration::from_secs(30))
}

pub fn longest_fetch() -> Duration {
    longest_silence() * 10
}

/// Runs `call` with the URL under which libgit2 reaches `origin`. Every remote must be made in here.
pub fn with<T>(origin: &Origin, deadline: Instant, call: impl FnOnce(&str) -> anyhow::Result<T>) -> anyhow::Result<T> {
    register()?;
    let url = match origin.address.scheme {
        Scheme::Git | Scheme::Local => origin.address.url(),
        Scheme::Https | Scheme::Http | Scheme::Ssh => format!("{SCHEME}://origin/"),
    };
    CALLING.set(Some((origin.clone(), deadline)));
    let result = call(&url);
    CALLING.set(None);
    result.map_err(|error| if Instant::now() < deadline { origin.scrub(error) } else { anyhow!(TOO_LONG) })
}

/// libgit2's message, without its class and code.
pub fn plain(error: git2::Error) -> anyhow::Error {
    anyhow!("{}", error.message().trim())
}

#[expect(unsafe_code, reason = "libgit2 does not lock its list of transports")]
fn register() -> anyhow::Result<()> {
    static REGISTERED: OnceLock<Result<(), String>> = OnceLock::new();
    let factory = |remote: &git2::Remote<'_>| {
        let (origin, deadline) = CALLING.with_borrow(Clone::clone).ok_or_else(|| git2::Error::from_str("no origin"))?;
        let is_stateless = origin.address.scheme != Scheme::Ssh;
        Transport::smart(remote, is_stateless, Dialer { origin, deadline, client: RefCell::new(None) })
    };
    // SAFETY: no transport is made before this has returned, since `with` comes here first.
    let registered = || unsafe { git2::transport::register(SCHEME, factory) }.map_err(|error| error.to_string());
    REGISTERED.get_or_init(registered).clone().map_err(anyhow::Error::msg)
}

struct Dialer {
    origin: Origin,
    deadline: Instant,
    client: RefCell<Option<http::Client>>,
}

impl Dialer {
    fn dial(&self, service: Service) -> anyhow::Result<Box<dyn SmartSubtransportStream>> {
        Ok(match service {
            Service::UploadPackLs if self.origin.address.scheme == Scheme::Ssh => Box::new(ssh::open(&self.origin)?),
            Service::UploadPackLs => {
                let (client, references) = http::Client::discover(&self.origin)?;
                self.client.replace(Some(client));
                Box::new(references)
            }
            Service::UploadPack => Box::new(self.client.borrow().as_ref().context("not connected")?.exchange()),
            Service::ReceivePackLs | Service::ReceivePack => anyhow::bail!("pushing is not supported"),
        })
    }
}

impl SmartSubtransport for Dialer {
    fn action(&self, _url: &str, service: Service) -> Result<Box<dyn SmartSubtransportStream>, git2::Error> {
        let stream = self.dial(service).map_err(|error| git2::Error::from_str(&one_line(&format!("{error:#}"))))?;
        Ok(Box::new(Timed { stream, deadline: self.deadline }))
    }

    fn close(&self) -> Result<(), git2::Error> {
        Ok(())
    }
}

/// Ends a transfer that trickles on without ever falling silent.
struct Timed {
    stream: Box<dyn SmartSubtransportStream>,
    deadline: Instant,
}

impl Read for Timed {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        if Instant::now() >= self.deadline {
            return Err(io::Error::other(TOO_LONG));
        }
        self.stream.read(buffer).map_err(|error| io::Error::other(one_line(&error.to_string())))
    }
}

impl Write for Timed {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        self.stream.write(bytes)
    }

    fn flush(&mut self) -> io::Result<()> {
        self.stream.flush()
    }
}

/// A message may hold a server's words, and git2 panics on a NUL in one.
fn one_line(message: &str) -> String {
    message.replace(char::is_control, " ")
}
