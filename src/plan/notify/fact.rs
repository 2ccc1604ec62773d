//! Something that is so now, and that people may not have heard of.

use std::collections::BTreeMap;
use std::time::Duration;

use tidegate_api::{EventType, Notification, Reported};

/// By source and topic, what was reported last.
pub type Memory = BTreeMap<(String, String), Reported>;

#[derive(Clone, Copy, Default, PartialEq)]
pub enum Kind {
    /// It has happened.
    #[default]
    Event,
    /// The same, before the Notifier was made. It is remembered and not sent.
    Past,
    /// It lasts until its topic is [`Kind::Over`].
    Problem,
    /// The end of this kind of problem, or with `None` of a commit status.
    Over(Option<EventType>),
}

/// How long a fact waits for others that are to be told with it.
#[derive(Clone, Copy, Default)]
pub struct Wait {
    /// It is sent once no other has come for this long. One that ends sooner is never sent.
    pub quiet: Duration,
    /// Others are known to be on their way.
    pub expects_more: bool,
    pub longest: Duration,
}

impl Wait {
    pub fn seconds(quiet: u64, longest: u64) -> Self {
        Self { quiet: Duration::from_secs(quiet), expects_more: false, longest: Duration::from_secs(longest) }
    }

    pub fn expecting(self, expects_more: bool) -> Self {
        Self { expects_more, ..self }
    }
}

/// The first four fields are as in [`Reported`].
#[derive(Clone, Default)]
pub struct Fact {
    pub source: String,
    pub topic: String,
    pub value: String,
    pub level: i64,
    /// How often a higher level of one value is reported. With none, each time.
    pub most_repeats: Option<i64>,
    pub kind: Kind,
    /// Facts of one event and one group make one message. Empty for one that stands alone.
    pub group: String,
    pub wait: Wait,
    pub notification: Notification,
}

impl Fact {
    pub fn key(&self) -> (String, String) {
        (self.source.clone(), self.topic.clone())
    }

    pub fn is_news(&self, memory: &Memory) -> bool {
        match (self.kind, memory.get(&self.key())) {
            (Kind::Over(_), last) => last.is_some(),
            (_, Some(last)) if last.value == self.value => {
                self.level > last.level && self.most_repeats.is_none_or(|most| last.repeats < most)
            }
            _ => true,
        }
    }

    /// `id` is that of its message.
    pub fn remember(&self, memory: &mut Memory, id: &str) {
        let last = memory.remove(&self.key()).filter(|last| last.value == self.value);
        if !matches!(self.kind, Kind::Over(_)) {
            let reported = Reported {
                source: self.source.clone(),
                topic: self.topic.clone(),
                value: self.value.clone(),
                level: self.level,
                repeats: last.map_or(0, |last| last.repeats + 1),
                open: if self.kind == Kind::Problem { id.into() } else { String::new() },
                repository: self.notification.repository.clone(),
            };
            memory.insert(self.key(), reported);
        }
    }
}
