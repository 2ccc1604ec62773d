//! The keys that one bundle may use, and the search among them for one that opens a file.

use std::collections::{BTreeMap, BTreeSet};
use std::io::Read;

use age::armor::ArmoredReader;
use age::{Decryptor, Identity, IdentityFile};
use k8s_openapi::api::core::v1::Secret;
use tidegate_model::Diagnostic;
use tidegate_model::base::{limits, yaml};
use tidegate_model::sops::{DataKey, File, KeyEntry, KeyKind, Opened};

use crate::services::{self, Settings};
use crate::{program, shamir};

const LISTED_RECIPIENTS: usize = 8;
/// How often `sops` may run for one file. Each run may wait for a server.
const RUNS: usize = 6;

#[derive(Default)]
pub struct Keyring {
    settings: Settings,
    identities: Vec<Box<dyn Identity + Send + Sync>>,
    /// The Secrets' other entries: OpenPGP keys, and credentials for key services.
    others: BTreeMap<String, Vec<u8>>,
    /// Where keys were looked for, and what was found there. An error repeats it.
    notes: Vec<String>,
}

impl Keyring {
    pub fn new(settings: &Settings) -> Self {
        Self { settings: settings.clone(), ..Self::default() }
    }

    /// Says why some keys are not at hand.
    pub fn note(&mut self, note: String) {
        self.notes.push(note);
    }

    /// `shown` is how messages name the Secret. An entry that is damaged only matters if no other key fits.
    pub fn add(&mut self, shown: &str, secret: Secret) {
        let before = (self.identities.len(), self.notes.len());
        for (name, bytes) in secret.data.into_iter().flatten() {
            if !name.ends_with(".agekey") {
                self.others.insert(name, bytes.0);
            } else if let Some(identities) = identities_in(&bytes.0) {
                self.identities.extend(identities);
            } else {
                self.note(format!("{name} in {shown} is no private age key; store the file from `age-keygen`"));
            }
        }
        if self.notes.len() == before.1 {
            self.note(match self.identities.len() > before.0 {
                true => format!("no age key in {shown} fits"),
                false => format!("{shown} has no entry that ends in .agekey"),
            });
        }
    }

    /// Decrypts a file, and checks its MAC. It blocks while `sops` runs.
    pub fn decrypt(&self, file: &File) -> Result<Opened, Diagnostic> {
        file.decrypt(&self.data_key(file)?)
    }

    /// It blocks while `sops` runs.
    pub fn data_key(&self, file: &File) -> Result<DataKey, Diagnostic> {
        let metadata = &file.metadata;
        let by_age = |entry: &KeyEntry| open_age(entry.field("enc"), &self.identities);
        let of_age = |group: &Vec<KeyEntry>| group.iter().filter(|it| it.kind == KeyKind::Age).find_map(by_age);
        let mut shares: Vec<Option<Vec<u8>>> = metadata.groups.iter().map(of_age).collect();
        let mut obstacles = BTreeSet::new();
        let mut runs = 0;
        for (index, group) in metadata.groups.iter().enumerate() {
            for entry in group.iter().filter(|entry| entry.kind != KeyKind::Age) {
                if shares[index].is_some() || shares.iter().flatten().count() >= metadata.threshold || runs == RUNS {
                    break;
                }
                let request = services::request(entry, &self.others, &self.settings);
                runs += usize::from(request.is_ok());
                match request.and_then(|request| program::open(&request)) {
                    Ok(share) => shares[index] = Some(share),
                    Err(error) => _ = obstacles.insert(limits::cut(&error.message, limits::DETAIL_BYTES / 2)),
                }
            }
        }
        let found: Vec<Vec<u8>> = shares.iter().flatten().cloned().collect();
        if found.len() < metadata.threshold {
            let causes: Vec<&str> = obstacles.iter().chain(&self.notes).map(String::as_str).collect();
            let message = format!("cannot be decrypted: {}; {}", needed(file, &shares), causes.join("; "));
            return Err(Diagnostic::new(message).in_file(&file.name));
        }
        let key = if metadata.groups.len() == 1 { found.into_iter().next() } else { shamir::combine(&found) };
        let damaged = || Diagnostic::new("its data key is damaged; restore the file from git").in_file(&file.name);
        key.and_then(|key| key.try_into().ok()).ok_or_else(damaged)
    }
}

/// Which keys would open the file. `shares` has what each group has given.
fn needed(file: &File, shares: &[Option<Vec<u8>>]) -> String {
    let metadata = &file.metadata;
    let closed = metadata.groups.iter().zip(shares).filter(|(_, share)| share.is_none()).flat_map(|(group, _)| group);
    let all: Vec<String> = closed.map(|entry| limits::cut(&entry.recipient(), 120)).collect();
    let mut listed = all[..all.len().min(LISTED_RECIPIENTS)].join(", ");
    if all.len() > LISTED_RECIPIENTS {
        listed += &format!(" and {} more", all.len() - LISTED_RECIPIENTS);
    }
    match metadata.groups.len() {
        1 => format!("it is encrypted for {listed}"),
        groups => format!(
            "it needs keys of {} of its {groups} key groups, and has {}; the others are for {listed}",
            metadata.threshold,
            shares.iter().flatten().count()
        ),
    }
}

fn identities_in(bytes: &[u8]) -> Option<Vec<Box<dyn Identity + Send + Sync>>> {
    let lines: Vec<String> = yaml::decode(bytes).ok()?.lines().map(|line| line.trim().into()).collect();
    let identities = IdentityFile::from_buffer(lines.join("\n").as_bytes()).ok()?.into_identities().ok()?;
    (!identities.is_empty()).then_some(identities)
}

fn open_age(armored: &str, identities: &[Box<dyn Identity + Send + Sync>]) -> Option<Vec<u8>> {
    let decryptor = Decryptor::new_buffered(ArmoredReader::new(armored.as_bytes())).ok()?;
    let mut plain = Vec::new();
    let mut reader = decryptor.decrypt(identities.iter().map(|identity| identity.as_ref() as _)).ok()?;
    reader.read_to_end(&mut plain).ok().map(|_| plain)
}
