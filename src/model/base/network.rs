//! A range of IP addresses.

use std::net::IpAddr;
use std::str::FromStr;

/// It is written as an address, with or without the length of a prefix.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Network {
    address: IpAddr,
    prefix: u32,
}

impl Network {
    pub fn contains(&self, ip: IpAddr) -> bool {
        match (ip, self.address) {
            (IpAddr::V4(ip), IpAddr::V4(own)) => (ip.to_bits() ^ own.to_bits()).leading_zeros() >= self.prefix,
            (IpAddr::V6(ip), IpAddr::V6(own)) => (ip.to_bits() ^ own.to_bits()).leading_zeros() >= self.prefix,
            _ => false,
        }
    }
}

impl FromStr for Network {
    type Err = &'static str;

    fn from_str(text: &str) -> Result<Self, Self::Err> {
        const HINT: &str = "write an IP address or a range, such as 127.0.0.1 or 127.0.0.0/8";
        let (address, prefix) = text.split_once('/').map_or((text, None), |(address, bits)| (address, Some(bits)));
        let address: IpAddr = address.parse().map_err(|_| HINT)?;
        let bits = if address.is_ipv4() { 32 } else { 128 };
        let prefix = prefix.map_or(Some(bits), |prefix| prefix.parse().ok()).filter(|prefix| *prefix <= bits);
        Ok(Self { address, prefix: prefix.ok_or(HINT)? })
    }
}
