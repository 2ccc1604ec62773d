//! Asks the API server whether a daemon's service account has the rights that it needs.

use k8s_openapi::api::authorization::v1::{ResourceAttributes, SubjectAccessReview, SubjectAccessReviewSpec};
use k8s_openapi::api::core::v1::ServiceAccount;
use kube::{Api, Client};
use tidegate_model::Key;

use super::finding::Finding;
use crate::cli::output;

/// An API group, a resource with any subresource, and verbs with spaces between. Each is needed in all namespaces.
pub type Rule = (&'static str, &'static str, &'static str);

/// `chart` is the one that grants them.
pub async fn check(client: &Client, check: &'static str, account: &Key, rules: &[Rule], chart: &str) -> Vec<Finding> {
    let findings = async {
        let accounts = Api::<ServiceAccount>::namespaced(client.clone(), &account.namespace);
        if accounts.get_metadata_opt(&account.name).await?.is_none() {
            return Ok(vec![Finding::unknown(
                check,
                format!("there is no ServiceAccount {account}, so it runs as another user"),
            )]);
        }
        let each =
            rules.iter().flat_map(|(group, resource, verbs)| verbs.split(' ').map(|verb| (*group, *resource, verb)));
        let answers = futures::future::try_join_all(each.map(|right| lacking(client, account, right))).await?;
        Ok(vec![match &Vec::from_iter(answers.into_iter().flatten())[..] {
            [] => Finding::ok(check, format!("{account} has what it needs")),
            missing => {
                let mend = format!("upgrade the chart {chart}, or add that to its role");
                Finding::failed(check, format!("{account} may not {}; {mend}", output::some_of(missing)))
            }
        }])
    };
    Finding::unless_refused(check, findings.await)
}

/// The right in words, if the account lacks it.
async fn lacking(client: &Client, account: &Key, (group, resource, verb): Rule) -> kube::Result<Option<String>> {
    let (plural, subresource) = resource.split_once('/').unwrap_or((resource, ""));
    let accounts = "system:serviceaccounts";
    let spec = SubjectAccessReviewSpec {
        user: Some(format!("system:serviceaccount:{}:{}", account.namespace, account.name)),
        groups: Some(vec![accounts.into(), format!("{accounts}:{}", account.namespace), "system:authenticated".into()]),
        resource_attributes: Some(ResourceAttributes {
            group: Some(group.into()),
            resource: Some(plural.into()),
            subresource: Some(subresource.into()),
            verb: Some(verb.into()),
            ..ResourceAttributes::default()
        }),
        ..SubjectAccessReviewSpec::default()
    };
    let review = SubjectAccessReview { spec, ..SubjectAccessReview::default() };
    let answer = Api::<SubjectAccessReview>::all(client.clone()).create(&Default::default(), &review).await?;
    Ok((!answer.status.is_some_and(|status| status.allowed)).then(|| format!("{verb} {resource}")))
}
