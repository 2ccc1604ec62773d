//! What an agent says, on its Lease, of the credential that it has stored on its member.
//!
//! The hub ends an earlier credential only once it has this, so an agent that dies at any step still has one that works.

use std::collections::BTreeMap;

use tidegate_api::labels;

use crate::base::names::sha256_hex;

#[derive(Clone, Debug, Default, PartialEq)]
pub struct Receipt {
    /// The UID of the account `agent`. Only a registration changes it.
    pub account_uid: String,
    /// The hash of the name of the Secret that its lasting token is from. The name itself would let the working token,
    /// which sees the Lease, read that Secret.
    lasting_hash: String,
}

impl Receipt {
    pub fn new(account_uid: String, lasting_secret: Option<&str>) -> Self {
        Self { account_uid, lasting_hash: lasting_secret.map(sha256_hex).unwrap_or_default() }
    }

    /// Whether the stored lasting token is the one in this Secret.
    pub fn holds(&self, secret: &str) -> bool {
        self.lasting_hash == sha256_hex(secret)
    }

    pub fn annotation(&self, agent_version: &str) -> String {
        format!("{agent_version} {} {}", self.account_uid, self.lasting_hash)
    }

    /// `None` for an agent that gives no receipts. After a downgrade to one, the annotation has another version.
    pub fn declared(annotations: &BTreeMap<String, String>) -> Option<Self> {
        let mut words = annotations.get(labels::RECEIPT)?.split(' ');
        if words.next()? != annotations.get(labels::AGENT_VERSION)? {
            return None;
        }
        Some(Self { account_uid: words.next()?.into(), lasting_hash: words.next()?.into() })
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_receipt_counts_only_from_the_agent_that_runs() {
        for receipt in [Receipt::default(), Receipt::new("uid".into(), None), Receipt::new("uid".into(), Some("s"))] {
            for (running, counts) in [("0.3.0", true), ("0.2.0", false)] {
                let annotations = [
                    (labels::RECEIPT.into(), receipt.annotation("0.3.0")),
                    (labels::AGENT_VERSION.into(), running.into()),
                ];
                assert_eq!(Receipt::declared(&annotations.into()), counts.then(|| receipt.clone()));
            }
        }
    }
}
