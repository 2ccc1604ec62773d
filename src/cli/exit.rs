//! How a command ends: its exit code, and the message for an error.

use std::io::ErrorKind;
use std::process::ExitCode;

use tidegate_model::{ApiError, describe};

use super::output;

/// The exit code of `plan`, `diff` and `adoption` when they find something.
pub const CHANGES: u8 = 2;

/// Prints the error. A closed pipe, as in `tidegate status | head`, is no failure.
pub fn report(error: &anyhow::Error) -> ExitCode {
    if error.downcast_ref::<std::io::Error>().is_some_and(|error| error.kind() == ErrorKind::BrokenPipe) {
        return ExitCode::SUCCESS;
    }
    output::note(format_args!("error: {}", explain(error)));
    ExitCode::FAILURE
}

/// The error and, for a failed call to the hub, what to do about it.
fn explain(error: &anyhow::Error) -> String {
    let message = describe(&**error);
    let advice = match ApiError::find(&**error) {
        Some(ApiError::NoAnswer(_)) => {
            "Check that the hub is up, and that KUBECONFIG or --kubeconfig and --context point at it."
        }
        Some(ApiError::Status { code: 401, .. }) => {
            "The hub does not accept the kubeconfig's credentials. Log in again."
        }
        Some(ApiError::Status { code: 403, .. }) => {
            "Ask the hub's administrator for that right, or pick another namespace with -n."
        }
        Some(ApiError::NotServed(_)) => {
            let install = "tidegate crds | kubectl apply --server-side -f -";
            return format!("this cluster lacks Tidegate's CRDs\nIf it is the hub, install them: {install}");
        }
        _ => return message,
    };
    format!("{message}\n{advice}")
}
