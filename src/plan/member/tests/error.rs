//! The retry class of each error, and that masking keeps it.

use std::time::Duration;

use tidegate_api::BundleDeploymentSpec;
use tidegate_model::ApiError;
use tidegate_model::base::secrets::Masker;

use super::fixtures::*;
use crate::member::ownership::{Claim, Provenance, Purpose, ownership};
use crate::member::{ConflictReason, DeployError, Retry};

fn spec(settings: &str) -> BundleDeploymentSpec {
    BundleDeploymentSpec { options: options(settings), ..BundleDeploymentSpec::default() }
}

#[test]
fn only_a_failed_run_of_an_atomic_chart_is_costly() {
    let atomic = spec("helm: {atomic: true}");
    let helm = || DeployError::Helm("timed out".into());
    for (error, spec, want) in [
        (helm(), &atomic, Retry::Costly),
        (helm(), &spec(""), Retry::Usual),
        (helm(), &BundleDeploymentSpec { remove: true, ..atomic.clone() }, Retry::Usual),
        (api_error(503), &atomic, Retry::Transient),
        (api_error(403), &atomic, Retry::Usual),
        (DeployError::invalid("helmrelease.example.com shop/a: wrong"), &atomic, Retry::Usual),
    ] {
        assert_eq!(error.retry(spec), want, "{error:?}");
    }
    assert_eq!(Retry::Costly.delay(Duration::from_secs(1)), Duration::from_secs(60));
    assert_eq!(Retry::Costly.delay(Duration::from_secs(10)), Duration::from_secs(300));
}

#[test]
fn a_conflict_over_a_helmchart_gets_the_usual_backoff() {
    let atomic = spec("helm: {atomic: true}");
    let foreign = Claim { existing: Some(Provenance::default()), ..Claim::default() };
    let error = ownership(Purpose::Apply, &key("HelmChart", "x"), &foreign, &atomic.options).unwrap_err();
    assert!(error.to_string().starts_with("helmchart."), "{error}");
    assert_eq!(error.retry(&atomic), Retry::Usual);
}

#[test]
fn masking_hides_the_secret_and_keeps_the_kind_of_error() {
    let mut masker = Masker::default();
    masker.learn_strings(&"hunter2".into());
    let errors = |text: &str| {
        [
            DeployError::Api(ApiError::Status { code: 503, message: text.into() }),
            DeployError::Api(ApiError::NoAnswer(text.into())),
            DeployError::Helm(text.into()),
            DeployError::Values(text.into()),
            DeployError::Conflict { reason: ConflictReason::HeldByBundle, message: text.into() },
            DeployError::invalid(text),
            DeployError::Member(text.into()),
        ]
    };
    let masked = errors("refused hunter2").map(|error| error.context("a").masked(&masker));
    assert_eq!(masked, errors("a: refused ***"));
    assert!(masked[0].is_transient());
}
