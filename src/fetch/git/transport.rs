//! The transport that libgit2 uses in place of its own.

use std::cell::RefCell;
use std::io::{self, Read, Write};
use std::sync::OnceLock;
use std::time::Instant;

use git2::transport::{Service, SmartSubtransport, SmartSubtransportStream, Transport};

use super::address::Scheme;
use super::error::GitError;
use super::origin::Origin;
use super::{smart_http, ssh, tcp};

const SCHEME: &str = "tidegate";
const TOO_LONG: &str = "it took too long; raise the controller's --git-timeout";

thread_local! {
    /// The origin and deadline. libgit2 passes nothing to a transport's factory, but calls it on the connecting thread.
    static CALLING: RefCell<Option<(Origin, Instant)>> = const { RefCell::new(None) };
    /// Why connecting failed. libgit2 passes on only an error's text.
    static DIAL_ERROR: RefCell<Option<GitError>> = const { RefCell::new(None) };
}

/// Runs `call` with the URL under which libgit2 reaches `origin`. Every remote must be made in here, so that the
/// credentials are masked in every error.
pub fn with<T>(
    origin: &Origin,
    deadline: Instant,
    call: impl FnOnce(&str) -> Result<T, GitError>,
) -> Result<T, GitError> {
    register()?;
    let url = match origin.address.scheme {
        Scheme::Local => origin.address.url(),
        // libgit2 resolves the name itself, so its transport serves only where any address will do.
        Scheme::Git if origin.guard().is_none() => origin.address.url(),
        Scheme::Https | Scheme::Http | Scheme::Ssh | Scheme::Git => format!("{SCHEME}://origin/"),
    };
    CALLING.set(Some((origin.clone(), deadline)));
    let result = call(&url);
    CALLING.set(None);
    let dial_error = DIAL_ERROR.take();
    match result {
        Err(_) if Instant::now() >= deadline => Err(GitError::Failed(TOO_LONG.into())),
        result => result.map_err(|error| origin.mask(dial_error.unwrap_or(error))),
    }
}

#[expect(unsafe_code, reason = "libgit2 does not lock its list of transports")]
fn register() -> Result<(), GitError> {
    static REGISTERED: OnceLock<Result<(), GitError>> = OnceLock::new();
    let factory = |remote: &git2::Remote<'_>| {
        let (origin, deadline) = CALLING.with_borrow(Clone::clone).ok_or_else(|| git2::Error::from_str("no origin"))?;
        let is_stateless = matches!(origin.address.scheme, Scheme::Https | Scheme::Http);
        Transport::smart(remote, is_stateless, Dialer { origin, deadline, client: RefCell::new(None) })
    };
    // SAFETY: no transport is made before this has returned, since `with` comes here first.
    let registered = || unsafe { git2::transport::register(SCHEME, factory) }.map_err(GitError::from);
    REGISTERED.get_or_init(registered).clone()
}

/// Opens the streams that libgit2 asks for during one connection.
struct Dialer {
    origin: Origin,
    deadline: Instant,
    client: RefCell<Option<smart_http::Client>>,
}

impl Dialer {
    fn dial(&self, service: Service) -> Result<Box<dyn SmartSubtransportStream>, GitError> {
        Ok(match service {
            Service::UploadPackLs if self.origin.address.scheme == Scheme::Ssh => Box::new(ssh::open(&self.origin)?),
            Service::UploadPackLs if self.origin.address.scheme == Scheme::Git => {
                Box::new(tcp::upload_pack(&self.origin)?)
            }
            Service::UploadPackLs => {
                let (client, references) = smart_http::Client::discover(&self.origin)?;
                self.client.replace(Some(client));
                Box::new(references)
            }
            Service::UploadPack => match &*self.client.borrow() {
                Some(client) => Box::new(client.exchange()),
                None => return Err(GitError::Failed("not connected".into())),
            },
            Service::ReceivePackLs | Service::ReceivePack => {
                return Err(GitError::Invalid("pushing is not supported".into()));
            }
        })
    }
}

impl SmartSubtransport for Dialer {
    fn action(&self, _url: &str, service: Service) -> Result<Box<dyn SmartSubtransportStream>, git2::Error> {
        let stream = self.dial(service).map_err(|error| {
            DIAL_ERROR.set(Some(error.map_message(one_line)));
            git2::Error::from_str("cannot connect")
        })?;
        Ok(Box::new(Timed { stream, deadline: self.deadline }))
    }

    fn close(&self) -> Result<(), git2::Error> {
        Ok(())
    }
}

/// Ends a transfer at its deadline, even if the server keeps sending a few bytes.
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

/// A message may hold a server's text, and git2 panics on a NUL in one.
fn one_line(message: &str) -> String {
    message.replace(char::is_control, " ")
}
