//! The stored count of the Clusters that one token has admitted.
//!
//! It is an annotation on the token's own namespace, which no holder of the token can write. A Cluster is counted
//! before it is created, so no failure between the two writes lets the token admit one too many.

use std::collections::BTreeSet;

use kube::api::ObjectMeta;
use serde::{Deserialize, Serialize};
use tidegate_api::{ClusterRegistrationTokenSpec, labels};
use tidegate_model::Diagnostic;
use tidegate_model::stored::versioned::{self, Format};

const DEFAULT_MAX_CLUSTERS: i64 = 1;

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Admissions {
    pub count: i64,
    /// The token was issued when there was no `maxClusters`, so it has no limit unless it sets one.
    predates_limit: bool,
    /// The places that are counted, and whose Clusters may not exist yet. Each is for one agent and one name.
    reserved: BTreeSet<String>,
}

impl Format for Admissions {
    const NEWEST: u32 = 1;

    fn lowest_version(&self) -> u32 {
        1
    }
}

impl Admissions {
    pub fn starting_at(count: i64) -> Self {
        Self { count, ..Self::default() }
    }

    /// A token's namespace is created with the annotation, so one that lacks it is from before the limit.
    pub fn of_namespace(namespace: &ObjectMeta) -> Result<Self, Diagnostic> {
        let Some(json) = namespace.annotations.as_ref().and_then(|all| all.get(labels::ADMISSIONS)) else {
            return Ok(Self { predates_limit: true, ..Self::default() });
        };
        versioned::read(json.as_bytes()).map_err(|error| {
            let key = labels::ADMISSIONS;
            Diagnostic::new(format!("the annotation {key} on the token's namespace {error}; make a new token"))
        })
    }

    pub fn to_annotation(&self) -> String {
        String::from_utf8(versioned::write(self)).expect("JSON is UTF-8")
    }

    /// Counts a Cluster that is about to be created, unless it has its place already. The error is the limit.
    pub fn reserve(&self, token: &ClusterRegistrationTokenSpec, place: &str) -> Result<Self, i64> {
        let mut next = self.clone();
        if next.reserved.insert(place.into()) {
            next.count += 1;
            let limit = token.max_clusters.or((!self.predates_limit).then_some(DEFAULT_MAX_CLUSTERS));
            if let Some(limit) = limit.filter(|limit| next.count > *limit) {
                return Err(limit);
            }
        }
        Ok(next)
    }

    /// The Cluster exists. Its place is used for good, so deleting the Cluster does not let its agent back in.
    pub fn confirm(&self, place: &str) -> Self {
        let mut next = self.clone();
        next.reserved.remove(place);
        next
    }

    /// The Cluster cannot be created, so its place is free again.
    pub fn release(&self, place: &str) -> Self {
        Self { count: self.count - i64::from(self.reserved.contains(place)), ..self.confirm(place) }
    }
}

#[cfg(test)]
mod tests {
    use tidegate_testing::parse;

    use super::*;

    fn annotated(json: &str) -> Result<Admissions, Diagnostic> {
        Admissions::of_namespace(&parse(&format!("annotations: {{tidegate.io/admissions: '{json}'}}")))
    }

    #[test]
    fn a_token_admits_up_to_its_limit() {
        let older = || Admissions::of_namespace(&ObjectMeta::default()).unwrap();
        for (mut admissions, spec, want) in [
            (Admissions::default(), "{}", 1),
            (Admissions::default(), "maxClusters: 3", 3),
            (Admissions::default(), "maxClusters: 0", 0),
            (older(), "{}", 10),
            (older(), "maxClusters: 2", 2),
        ] {
            for place in (0..10).map(|index| index.to_string()) {
                if let Ok(next) = admissions.reserve(&parse(spec), &place) {
                    admissions = annotated(&next.confirm(&place).to_annotation()).unwrap();
                }
            }
            assert_eq!(admissions.count, want, "{spec}");
        }
    }

    #[test]
    fn an_enrolment_that_was_cut_short_keeps_its_place_and_no_more() {
        let token = ClusterRegistrationTokenSpec::default();
        let reserved = Admissions::default().reserve(&token, "a").unwrap();
        assert_eq!(reserved.reserve(&token, "a"), Ok(reserved.clone()));
        assert_eq!(reserved.reserve(&token, "b"), Err(1));
        assert_eq!(reserved.confirm("a").reserve(&token, "a"), Err(1));
        assert_eq!(reserved.release("a"), Admissions::default());
        assert_eq!(reserved.confirm("a").release("a").count, 1);
    }

    #[test]
    fn version_1_opens_and_what_cannot_be_read_is_not_taken_for_unlimited() {
        let json = r#"{"version":1,"count":2,"predatesLimit":false,"reserved":["a"]}"#;
        assert_eq!(annotated(json).unwrap().to_annotation(), json);
        assert!(annotated(r#"{"version":2}"#).is_err() && annotated("").is_err());
    }
}
