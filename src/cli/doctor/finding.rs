//! The result of one check.

use serde::Serialize;
use tidegate_model::describe;
use tidegate_runtime::connect::code;
use tidegate_view::text::plain;

#[derive(Clone, Copy, Debug, PartialEq, Serialize)]
pub enum Verdict {
    Ok,
    /// It could not be checked, as for lack of a right.
    Unknown,
    Warning,
    Failed,
}

#[derive(Serialize)]
pub struct Finding {
    pub check: &'static str,
    pub result: Verdict,
    /// What was found and, unless that is fine, how to mend it.
    pub message: String,
}

impl Finding {
    fn new(check: &'static str, result: Verdict, message: impl ToString) -> Self {
        Self { check, result, message: plain(&message.to_string()) }
    }

    pub fn ok(check: &'static str, message: impl ToString) -> Self {
        Self::new(check, Verdict::Ok, message)
    }

    pub fn unknown(check: &'static str, message: impl ToString) -> Self {
        Self::new(check, Verdict::Unknown, message)
    }

    pub fn warning(check: &'static str, message: impl ToString) -> Self {
        Self::new(check, Verdict::Warning, message)
    }

    pub fn failed(check: &'static str, message: impl ToString) -> Self {
        Self::new(check, Verdict::Failed, message)
    }

    /// The findings of a check, or one that says why it could not be made.
    pub fn unless_refused(check: &'static str, findings: kube::Result<Vec<Self>>) -> Vec<Self> {
        findings.unwrap_or_else(|error| {
            vec![match code(&error) {
                Some(403) => Self::unknown(check, format!("run this as an administrator: {}", describe(&error))),
                _ => Self::failed(check, describe(&error)),
            }]
        })
    }
}
