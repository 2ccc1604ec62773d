//! Sends what waits in a Notifier's queue, in order, and backs off while the receiver fails.

use std::sync::Arc;
use std::time::Duration;

use k8s_openapi::jiff::Timestamp;
use kube::ResourceExt;
use tidegate_api::{EventType, Notification, Notifier, NotifierStatus, labels};
use tidegate_fetch::notify::{Failure, Receiver};
use tidegate_model::base::names::sha256_hex;
use tidegate_model::status::conditions::{exact_time, time};
use tidegate_plan::notify::{self, queue};
use tidegate_runtime::Backoff;
use tokio::task::JoinError;

const LONGEST_BACKOFF: Duration = Duration::from_secs(30);
/// For the messages that the receiver has refused.
const LONGEST_BACKOFF_OF_REFUSED: Duration = Duration::from_secs(10 * 60);
/// After this long, what was delivered is stored. A crash repeats no more than that.
const BATCH: Duration = Duration::from_secs(2);
/// Alertmanager forgets its alerts when it restarts.
const ALERT_INTERVAL: Duration = Duration::from_secs(60);

/// Why a Notifier is not Ready. `reason` is that of its condition.
#[derive(Clone)]
pub struct Problem {
    pub reason: &'static str,
    pub message: String,
}

/// When to try again after a failure.
#[derive(Default)]
struct Retry {
    backoff: Backoff,
    at: Timestamp,
    error: Option<String>,
}

impl Retry {
    fn fail(&mut self, error: String, longest: Duration) {
        self.at = Timestamp::now() + self.backoff.next(longest);
        self.error = Some(error);
    }
}

#[derive(Default)]
pub struct Delivery {
    /// For any message.
    all: Retry,
    refused: Retry,
    next_alerts: Timestamp,
    /// The earliest time for the next request, by the receiver's pace.
    next_request: Timestamp,
}

impl Delivery {
    pub fn problem(&self) -> Option<Problem> {
        let problem = |reason, retry: &Retry| Some(Problem { reason, message: retry.error.clone()? });
        problem("ReceiverFailed", &self.all).or(problem("MessageRefused", &self.refused))
    }

    /// Returns when to run again.
    pub async fn run(
        &mut self,
        receiver: &Arc<Receiver>,
        notifier: &Notifier,
        status: &mut NotifierStatus,
    ) -> Result<Option<Timestamp>, JoinError> {
        if let Some(test) = notifier.annotations().get(labels::TEST).filter(|test| **test != status.tested) {
            status.test_error = self.test(receiver, notifier, test, status).await?.unwrap_or_default();
            status.tested.clone_from(test);
        }
        let start = Timestamp::now();
        match status.retry_after.parse::<Timestamp>() {
            Ok(end) if start < end => {
                self.all.error = Some(format!("its server has asked for a pause until {}", time(end)));
                return Ok(Some(end));
            }
            _ if start < self.all.at => return Ok(Some(self.all.at)),
            _ => status.retry_after.clear(),
        }
        let (fresh, refused): (Vec<_>, Vec<_>) = status.queue.iter().cloned().partition(|it| it.refused_at.is_empty());
        let tries_refused = self.refused.at <= start;
        let mut refusal = None;
        for notification in fresh.iter().chain(refused.iter().filter(|_| tries_refused)) {
            if start + BATCH < Timestamp::now() {
                break;
            }
            match self.send(receiver, notification, status).await? {
                Ok(()) => queue::delivered(status, notification, Timestamp::now()),
                Err(Failure::Refused(message)) => {
                    queue::refused(status, notification, Timestamp::now());
                    refusal = Some(message);
                }
                Err(_) => return Ok(Some(self.all.at)),
            }
        }
        let has = |is_refused: bool| status.queue.iter().any(|it| it.refused_at.is_empty() != is_refused);
        let has_fresh = has(false);
        let has_refused = has(true);
        match refusal {
            _ if !has_refused => self.refused = Retry::default(),
            Some(message) => self.refused.fail(message, LONGEST_BACKOFF_OF_REFUSED),
            None => {}
        }
        if self.next_alerts <= start && !has_fresh {
            for alert in status.firing.clone() {
                if self.send(receiver, &alert, status).await?.is_err() && self.all.error.is_some() {
                    return Ok(Some(self.all.at));
                }
            }
            self.next_alerts = start + ALERT_INTERVAL;
        }
        let times = [(has_fresh, start), (has_refused, self.refused.at), (!status.firing.is_empty(), self.next_alerts)];
        Ok(times.into_iter().filter_map(|(applies, at)| applies.then_some(at)).min())
    }

    /// Returns the error.
    async fn test(
        &mut self,
        receiver: &Arc<Receiver>,
        notifier: &Notifier,
        test: &str,
        status: &mut NotifierStatus,
    ) -> Result<Option<String>, JoinError> {
        if status.retry_after.parse().is_ok_and(|end: Timestamp| Timestamp::now() < end) {
            return Ok(Some(format!("its server has asked for a pause until {}", status.retry_after)));
        }
        let notification = match notifier.spec.type_.unwrap_or_default().is_git_host() {
            true => notify::again(status),
            false => Some(Notification {
                id: sha256_hex(format!("{:?} {test}", notifier.uid()))[..32].into(),
                event: Some(EventType::Test),
                time: time(Timestamp::now()),
                message: format!("This is a test of the Notifier {}.", notifier.name_any()),
                ..Notification::default()
            }),
        };
        let Some(notification) = notification else {
            return Ok(Some("it selects no GitRepo that has read a commit, so there is no status to post".into()));
        };
        Ok(self.send(receiver, &notification, status).await?.err().map(|failure| failure.to_string()))
    }

    /// Also notes whether the receiver works.
    async fn send(
        &mut self,
        receiver: &Arc<Receiver>,
        notification: &Notification,
        status: &mut NotifierStatus,
    ) -> Result<Result<(), Failure>, JoinError> {
        tokio::time::sleep(crate::hub::time_until(self.next_request).min(receiver.pace())).await;
        let own = receiver.clone();
        let notification = notification.clone();
        let result = tokio::task::spawn_blocking(move || own.send(&notification)).await?;
        self.next_request = Timestamp::now() + receiver.pace();
        match &result {
            Ok(()) | Err(Failure::Refused(_)) => self.all = Retry::default(),
            Err(failure) => self.all.fail(failure.to_string(), LONGEST_BACKOFF),
        }
        if let Err(Failure::Paused(pause)) = result {
            status.retry_after = exact_time(Timestamp::now() + pause + Duration::from_millis(1));
        }
        Ok(result)
    }
}
