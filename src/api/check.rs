//! The checks of a gate, and their results.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::is_default;

/// A question that is asked for each cluster of a gate, from when it is Ready until the soak has ended.
#[serde_with::apply(_ => #[serde(default, skip_serializing_if = "is_default")])]
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct Check {
    /// Its name, which is unique within the gate.
    pub name: String,
    /// The time between two measurements. Defaults to `1m`.
    pub interval: String,
    /// The time before the first, so that a query's range holds only the new revision.
    pub initial_delay: String,
    /// How many measurements may fail before the cluster does. Defaults to 0.
    #[schemars(range(max = u32::MAX))]
    pub failure_limit: u32,
    /// CEL, with the variable `result`. For `http` it also has `statusCode`, and defaults to any 2xx.
    pub success_condition: String,
    /// A query. `result` is the value of one series, and every series must pass.
    pub prometheus: Option<PrometheusCheck>,
    /// A GET request. `result` is the body, as JSON if it is that.
    pub http: Option<HttpCheck>,
}

/// An instant query to a server that has Prometheus' API.
#[serde_with::apply(_ => #[serde(default, skip_serializing_if = "is_default")])]
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct PrometheusCheck {
    /// PromQL. It may be a `${ }` template.
    pub query: String,
    /// The server.
    #[serde_with(skip_apply)]
    #[serde(flatten)]
    pub server: CheckServer,
}

/// A GET request.
#[serde_with::apply(_ => #[serde(default, skip_serializing_if = "is_default")])]
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct HttpCheck {
    /// What follows the server's address, such as `/check?full=1`. It may be a `${ }` template.
    pub path: String,
    /// The server.
    #[serde_with(skip_apply)]
    #[serde(flatten)]
    pub server: CheckServer,
}

/// Whom a check asks. Exactly one field is set.
#[serde_with::apply(_ => #[serde(default, skip_serializing_if = "is_default")])]
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct CheckServer {
    /// A Secret beside the Bundle, with the key `address`. The hub asks that server.
    pub secret_name: String,
    /// A Service of the member, as `namespace/name:port`. The agent asks it.
    pub service: String,
}

/// One check for one cluster, as the hub or the agent is to run it.
#[serde_with::apply(_ => #[serde(default, skip_serializing_if = "is_default")])]
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct CheckRequest {
    /// Names this check in this rollout.
    pub run: String,
    /// The check, with its templates filled in.
    pub check: Check,
    /// How many measurements are known to have failed.
    #[schemars(range(max = u32::MAX))]
    pub failures: u32,
    /// When the soak ended. Each new value asks for a measurement at once.
    pub soak_ended_at: String,
}

/// The latest result of one check for one cluster.
#[serde_with::apply(_ => #[serde(default, skip_serializing_if = "is_default")])]
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct CheckResult {
    /// The check's name.
    pub name: String,
    /// The cluster, as `namespace/name`. An agent leaves it out.
    pub cluster: String,
    /// The `run` of its request.
    pub run: String,
    /// What the measurement showed.
    #[serde_with(skip_apply)]
    #[serde(default)]
    pub outcome: CheckOutcome,
    /// The value that was measured, or why there is none.
    pub message: String,
    /// The query or the path, as it was sent.
    pub query: String,
    /// How many measurements have failed.
    #[schemars(range(max = u32::MAX))]
    pub failures: u32,
    /// When it was measured. Later measurements with the same outcome are not recorded.
    pub time: String,
    /// The `soakEndedAt` of its request at that time.
    pub soak_ended_at: String,
}

/// What one measurement showed. The worst comes first.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize, JsonSchema)]
pub enum CheckOutcome {
    /// The success condition is false.
    Failed,
    /// The server could not be asked, or its answer could not be used. The gate waits.
    Error,
    /// The query gave no series, or NaN. The gate waits.
    NoData,
    /// Nothing has been measured yet.
    #[default]
    Pending,
    /// The success condition is true.
    Passed,
}

impl Check {
    /// Whom it asks, unless it is invalid.
    pub fn server(&self) -> Option<&CheckServer> {
        self.prometheus.as_ref().map(|it| &it.server).or(self.http.as_ref().map(|it| &it.server))
    }

    /// Its query, or its path.
    pub fn query(&self) -> &str {
        self.prometheus.as_ref().map(|it| &it.query).or(self.http.as_ref().map(|it| &it.path)).map_or("", |it| it)
    }

    /// Whether the agent runs it, and not the hub.
    pub fn is_on_member(&self) -> bool {
        self.server().is_some_and(|server| !server.service.is_empty())
    }
}

/// Prints `errors on fleet-default/edge-01: Failed, the value is 0.4`.
impl std::fmt::Display for CheckResult {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        write!(f, "{} on {}: {:?}", self.name, self.cluster, self.outcome)?;
        if self.message.is_empty() { Ok(()) } else { write!(f, ", {}", self.message) }
    }
}
