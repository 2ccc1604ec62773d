//! Resolves a server's name to only those addresses that may be connected to.

use ureq::config::Config;
use ureq::http::Uri;
use ureq::unversioned::resolver::{DefaultResolver, ResolvedSocketAddrs, Resolver};
use ureq::unversioned::transport::NextTimeout;

use crate::reach::{Reach, Refusal};

/// With no [`Reach`], it allows every address.
#[derive(Debug)]
pub struct Guarded(pub Option<Reach>);

impl Resolver for Guarded {
    fn resolve(&self, uri: &Uri, config: &Config, timeout: NextTimeout) -> Result<ResolvedSocketAddrs, ureq::Error> {
        let resolved = DefaultResolver::default().resolve(uri, config, timeout)?;
        // The proxy is the operator's choice, and may well be on loopback.
        let is_proxy = config.proxy().is_some_and(|proxy| proxy.uri() == uri);
        let Some(reach) = self.0.as_ref().filter(|_| !is_proxy) else { return Ok(resolved) };
        let mut allowed = self.empty();
        for address in reach.filter(resolved.iter().copied()).map_err(|refusal| ureq::Error::Other(refusal.into()))? {
            allowed.push(address);
        }
        Ok(allowed)
    }
}

/// The refusal that caused `error`, if one did.
pub fn refusal(error: &ureq::Error) -> Option<&Refusal> {
    if let ureq::Error::Other(cause) = error { cause.downcast_ref() } else { None }
}
