//! Measures checks in the background, each at its own interval. The controller and the agent both do so.

use std::collections::BTreeMap;
use std::sync::Arc;

use futures::future::BoxFuture;
use k8s_openapi::jiff::Timestamp;
use parking_lot::Mutex;
use tidegate_api::{Check, CheckRequest, CheckResult};
use tidegate_model::Diagnostic;
use tidegate_model::check::{self, Answer, Measurement, run};
use tokio::sync::watch;
use tokio::task::AbortHandle;
use tokio::time::sleep;

/// Sends a check's request to its server.
pub type Ask = Arc<dyn Fn(Check) -> BoxFuture<'static, Result<Answer, Diagnostic>> + Send + Sync>;
/// Is called when there is a new result.
pub type Notify = Arc<dyn Fn() + Send + Sync>;

/// The checks that run for one cluster, by the names of their runs. Dropping it stops them.
#[derive(Default)]
pub struct Runs(BTreeMap<String, Run>);

struct Run {
    order: watch::Sender<(CheckRequest, Ask)>,
    result: Arc<Mutex<Option<CheckResult>>>,
    task: AbortHandle,
}

impl Drop for Run {
    fn drop(&mut self) {
        self.task.abort();
    }
}

impl Runs {
    /// Makes exactly these run. One that runs already keeps its results.
    pub fn follow(&mut self, wanted: impl IntoIterator<Item = (CheckRequest, Ask)>, notify: &Notify) {
        let mut before = std::mem::take(&mut self.0);
        for (request, ask) in wanted {
            let name = request.run.clone();
            let run = match before.remove(&name) {
                Some(run) => {
                    run.order.send_if_modified(|order| {
                        let is_urgent = request.soak_ended_at > order.0.soak_ended_at;
                        *order = (request, ask);
                        is_urgent
                    });
                    run
                }
                None => {
                    let (order, orders) = watch::channel((request, ask));
                    let result = Arc::default();
                    let task = tokio::spawn(measure(orders, Arc::clone(&result), notify.clone())).abort_handle();
                    Run { order, result, task }
                }
            };
            self.0.insert(name, run);
        }
    }

    pub fn results(&self) -> Vec<CheckResult> {
        self.0.values().filter_map(|run| run.result.lock().clone()).collect()
    }
}

async fn measure(
    mut orders: watch::Receiver<(CheckRequest, Ask)>,
    result: Arc<Mutex<Option<CheckResult>>>,
    notify: Notify,
) {
    let delay = check::initial_delay(&orders.borrow().0.check);
    sleep(delay).await;
    loop {
        let (request, ask) = orders.borrow_and_update().clone();
        let last = result.lock().clone();
        if run::is_over(last.as_ref(), &request) {
            return;
        }
        let answer = ask(request.check.clone()).await;
        let asked = request.check.clone();
        let judge = move || answer.map_or_else(Measurement::error, |answer| check::judge(&asked, &answer));
        // A condition may be slow on a large answer.
        let measurement = tokio::task::spawn_blocking(judge).await.unwrap_or_else(Measurement::error);
        let pause = run::pause_after(measurement.outcome, check::interval(&request.check));
        if let Some(next) = run::next_result(last.as_ref(), &request, measurement, Timestamp::now()) {
            *result.lock() = Some(next);
            notify();
        }
        tokio::select! {
            () = sleep(pause) => {}
            Ok(()) = orders.changed() => {}
        }
    }
}

#[cfg(test)]
mod tests {
    use std::sync::atomic::{AtomicU16, Ordering};
    use std::time::Duration;

    use futures::FutureExt;
    use tidegate_api::{CheckOutcome, HttpCheck};

    use super::*;

    #[tokio::test(start_paused = true)]
    async fn a_check_is_measured_at_its_interval_and_at_the_end_of_the_soak() {
        let [code, asked, reported] = [200, 0, 0].map(|start| Arc::new(AtomicU16::new(start)));
        let answer = code.clone();
        let count = asked.clone();
        let ask: Ask = Arc::new(move |_| {
            count.fetch_add(1, Ordering::SeqCst);
            std::future::ready(Ok(Answer { code: answer.load(Ordering::SeqCst), body: Vec::new() })).boxed()
        });
        let count = reported.clone();
        let notify: Notify = Arc::new(move || _ = count.fetch_add(1, Ordering::SeqCst));
        let check = Check {
            initial_delay: "30s".into(),
            failure_limit: 2,
            http: Some(HttpCheck::default()),
            ..Check::default()
        };
        let mut request = CheckRequest { check, failures: 1, ..CheckRequest::default() };
        let mut runs = Runs::default();
        let mut after = async |seconds, request: &CheckRequest| {
            runs.follow([(request.clone(), ask.clone())], &notify);
            sleep(Duration::from_secs(seconds)).await;
            let last = runs.results().pop().map(|it| (it.outcome, it.failures));
            (asked.load(Ordering::SeqCst), reported.load(Ordering::SeqCst), last)
        };
        assert_eq!(after(29, &request).await, (0, 0, None));
        assert_eq!(after(125, &request).await, (3, 1, Some((CheckOutcome::Passed, 1))));
        request.soak_ended_at = "now".into();
        assert_eq!(after(1, &request).await, (4, 2, Some((CheckOutcome::Passed, 1))));
        code.store(500, Ordering::SeqCst);
        assert_eq!(after(3600, &request).await, (6, 4, Some((CheckOutcome::Failed, 3))));
    }
}
