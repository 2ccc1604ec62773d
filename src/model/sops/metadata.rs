//! What SOPS stores beside the values: the encrypted copies of the data key, and the MAC.

use serde_json::Value;

use super::ciphertext::Ciphertext;
use crate::base::object::{items, text};
use crate::diagnostic::Diagnostic;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum KeyKind {
    Age,
    OpenPgp,
    Vault,
    AwsKms,
    GcpKms,
    AzureKeyVault,
    HuaweiKms,
}

impl KeyKind {
    /// Those that need no server come first.
    const ALL: [Self; 7] =
        [Self::Age, Self::OpenPgp, Self::Vault, Self::AwsKms, Self::GcpKms, Self::AzureKeyVault, Self::HuaweiKms];

    /// The name of its list in the metadata.
    pub fn field(self) -> &'static str {
        match self {
            Self::Age => "age",
            Self::OpenPgp => "pgp",
            Self::Vault => "hc_vault",
            Self::AwsKms => "kms",
            Self::GcpKms => "gcp_kms",
            Self::AzureKeyVault => "azure_kv",
            Self::HuaweiKms => "hckms",
        }
    }
}

/// The data key, or a group's share of it, as it is encrypted for one recipient.
#[derive(Debug)]
pub struct KeyEntry {
    pub kind: KeyKind,
    pub fields: Value,
}

impl KeyEntry {
    pub fn field(&self, name: &str) -> &str {
        self.fields[name].as_str().unwrap_or_default()
    }

    pub fn recipient(&self) -> String {
        match self.kind {
            KeyKind::Age => self.field("recipient").into(),
            KeyKind::OpenPgp => format!("the OpenPGP key {}", self.field("fp")),
            KeyKind::Vault => format!("the key {} of {}", self.field("key_name"), self.field("vault_address")),
            KeyKind::AwsKms => self.field("arn").into(),
            KeyKind::GcpKms => self.field("resource_id").into(),
            KeyKind::AzureKeyVault => format!("the key {} of {}", self.field("name"), self.field("vault_url")),
            KeyKind::HuaweiKms => self.field("key_id").into(),
        }
    }
}

#[derive(Debug)]
pub struct Metadata {
    /// With one group, each entry has the data key. With more, each has its group's share.
    pub groups: Vec<Vec<KeyEntry>>,
    /// How many of the groups are needed.
    pub threshold: usize,
    pub(super) mac: Ciphertext,
    pub(super) last_modified: String,
    pub(super) mac_only_encrypted: bool,
}

impl Metadata {
    /// In a dotenv file, numbers and booleans are text.
    pub(super) fn parse(sops: &Value) -> Result<Self, Diagnostic> {
        let entries = |group: &Value| -> Vec<KeyEntry> {
            let of_kind = |kind: KeyKind| {
                let listed = items(group, &format!("/{}", kind.field())).iter();
                listed.map(move |fields| KeyEntry { kind, fields: fields.clone() })
            };
            KeyKind::ALL.into_iter().flat_map(of_kind).collect()
        };
        let mut groups: Vec<Vec<KeyEntry>> = items(sops, "/key_groups").iter().map(entries).collect();
        if groups.is_empty() {
            groups.push(entries(sops));
        }
        let mac = Ciphertext::parse(text(sops, "/mac")).filter(|_| groups.iter().all(|group| !group.is_empty()));
        let mac =
            mac.ok_or("its `sops` metadata lacks the MAC or a key; restore the file from git, or encrypt it again")?;
        let scalar = |name: &str| sops[name].as_str().map_or_else(|| sops[name].to_string(), String::from);
        let threshold = scalar("shamir_threshold").parse().ok().filter(|count| (2..=groups.len()).contains(count));
        Ok(Self {
            threshold: threshold.unwrap_or(groups.len()),
            groups,
            mac,
            last_modified: scalar("lastmodified"),
            mac_only_encrypted: scalar("mac_only_encrypted") == "true",
        })
    }
}
