//! The sessions of those who have signed in. They are kept in memory, so a cookie has only a random ID, however many
//! groups its person has, and signing out ends a session for good.

use std::collections::BTreeMap;
use std::sync::Arc;
use std::time::Duration;

use k8s_openapi::jiff::Timestamp;
use openidconnect::{CsrfToken, RefreshToken};
use parking_lot::Mutex;
use tidegate_model::base::names::sha256_hex;

use super::claims::Person;
use super::provider::{Grant, Provider};

const PER_PERSON: usize = 20;

pub fn random_token() -> String {
    CsrfToken::new_random_len(32).into_secret()
}

pub struct Session {
    pub csrf_token: String,
    subject: String,
    /// No renewal goes beyond it.
    end: Timestamp,
    current: tokio::sync::Mutex<Current>,
}

/// What the latest ID token says.
struct Current {
    person: Arc<Person>,
    expires: Timestamp,
    refresh_token: Option<RefreshToken>,
}

impl From<Grant> for Current {
    fn from(Grant { person, expires, refresh_token, .. }: Grant) -> Self {
        Self { person: Arc::new(person), expires, refresh_token }
    }
}

impl Session {
    /// `None` once it has ended. It ends with its ID token, as kubectl's access does, unless the provider renews that.
    pub async fn person(&self, provider: &Arc<Provider>) -> Option<Arc<Person>> {
        let mut current = self.current.lock().await;
        let now = Timestamp::now();
        if current.expires <= now && now < self.end {
            let provider = provider.clone();
            let token = current.refresh_token.take()?;
            let subject = self.subject.clone();
            *current = tokio::task::spawn_blocking(move || provider.renew(&token, &subject)).await.ok()?.ok()?.into();
        }
        (now < self.end).then(|| current.person.clone())
    }
}

/// By a hash of the ID, so that the time of a lookup tells nothing of one.
#[derive(Default)]
pub struct Sessions(Mutex<BTreeMap<String, Arc<Session>>>);

impl Sessions {
    /// Gives the ID.
    pub fn open(&self, grant: Grant, lifetime: Duration) -> String {
        let id = random_token();
        let now = Timestamp::now();
        let mut all = self.0.lock();
        let mut own: Vec<Timestamp> = all.values().filter(|it| it.subject == grant.subject).map(|it| it.end).collect();
        own.sort();
        let oldest = own.iter().rev().nth(PER_PERSON - 1);
        all.retain(|_, it| now < it.end && !(it.subject == grant.subject && Some(&it.end) <= oldest));
        let subject = grant.subject.clone();
        let end = now + lifetime;
        let session =
            Session { csrf_token: random_token(), subject, end, current: tokio::sync::Mutex::new(grant.into()) };
        all.insert(sha256_hex(&id), Arc::new(session));
        id
    }

    pub fn get(&self, id: &str) -> Option<Arc<Session>> {
        self.0.lock().get(&sha256_hex(id)).cloned()
    }

    pub fn close(&self, id: &str) {
        self.0.lock().remove(&sha256_hex(id));
    }
}
