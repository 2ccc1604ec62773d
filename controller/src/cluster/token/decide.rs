//! The rules for a ClusterRegistrationToken: whether it is valid, when it is issued, and when it expires.

use std::time::Duration;

use k8s_openapi::jiff::Timestamp;
use kube::{Resource, ResourceExt};
use tidegate_api::{ClusterRegistrationToken, labels};
use tidegate_model::base::{names, syntax};
use tidegate_model::relations::is_deleted;
use tidegate_model::{Diagnostic, Key};

const DEFAULT_TTL: Duration = Duration::from_secs(24 * 60 * 60);
const LONGEST_TTL: Duration = Duration::from_secs(10 * 365 * 24 * 60 * 60);

/// The namespace in which agents make their requests with this token.
pub fn namespace_for(token: &ClusterRegistrationToken) -> String {
    let key = Key::of(token);
    names::token_namespace(&key.namespace, &key.name, &token.uid().unwrap_or_default())
}

/// The token that a namespace is for. Both its annotation and its name must say so.
pub fn of_namespace(namespace: &impl Resource) -> Option<Key> {
    let (workspace, name) = namespace.annotations().get(labels::TOKEN)?.split_once('/')?;
    Some(Key::new(workspace, name)).filter(|_| namespace.name_any().starts_with(&names::token_prefix(workspace, name)))
}

/// When a token expires by its spec.
pub fn expiry(token: &ClusterRegistrationToken) -> Result<Timestamp, Diagnostic> {
    let ttl = match token.spec.ttl.as_str() {
        "" => Duration::ZERO,
        text => syntax::duration(text).map_err(|error| error.prefixed("spec.ttl"))?,
    };
    let created = token.creation_timestamp().map(|time| time.0).unwrap_or_default();
    Ok(created + if ttl.is_zero() { DEFAULT_TTL } else { ttl.min(LONGEST_TTL) })
}

/// Whether agents may enrol with it.
pub fn is_valid(token: &ClusterRegistrationToken, now: Timestamp) -> bool {
    !is_deleted(token) && expiry(token).is_ok_and(|expires| now < expires)
}

/// Whether to delete it. `issued_until` is the expiry of its Secret, if it has one. An invalid `ttl` deletes nothing.
pub fn has_expired(token: &ClusterRegistrationToken, issued_until: Option<Timestamp>, now: Timestamp) -> bool {
    issued_until.or(expiry(token).ok()).is_some_and(|expires| expires <= now)
}

/// The expiry of the Secret that was issued for the current spec. With `None`, a Secret must be issued.
pub fn issued_until(token: &ClusterRegistrationToken, secret: Option<&impl Resource>) -> Option<Timestamp> {
    let status = token.status.as_ref()?;
    let is_current = status.observed_generation == token.metadata.generation.unwrap_or_default();
    let owns_secret = secret?.owner_references().iter().any(|owner| Some(&owner.uid) == token.metadata.uid.as_ref());
    if is_current && owns_secret && !status.secret_name.is_empty() { status.expires.parse().ok() } else { None }
}

/// Checks what the CRD's schema cannot.
pub fn validate(token: &ClusterRegistrationToken) -> Result<(), Diagnostic> {
    syntax::dns_label(&token.name_any()).map_err(|error| error.prefixed("metadata.name"))?;
    for pattern in token.spec.allowed_labels.values().chain([&token.spec.allowed_name_pattern]) {
        syntax::whole_regex(pattern).map_err(|error| error.prefixed("spec"))?;
    }
    for (key, value) in &token.spec.cluster_labels {
        syntax::label(key, value).map_err(|error| error.prefixed("spec"))?;
    }
    Ok(())
}

#[cfg(test)]
mod tests {
    use k8s_openapi::api::core::v1::Secret;
    use tidegate_testing::parse;

    use super::*;

    fn token(fields: &str) -> ClusterRegistrationToken {
        let metadata = "{name: t, uid: own, generation: 2, creationTimestamp: '2027-01-01T00:00:00Z'}";
        parse(&format!("{{metadata: {metadata}, spec: {{}}, {fields}}}"))
    }

    fn hour(hours: u64) -> Timestamp {
        "2027-01-01T00:00:00Z".parse::<Timestamp>().unwrap() + Duration::from_secs(hours * 3600)
    }

    #[test]
    fn a_token_expires_by_its_ttl_or_with_its_secret() {
        for (ttl, issued_until, now, valid, expired) in [
            ("", None, 23, true, false),
            ("", None, 24, false, true),
            ("0s", None, 23, true, false),
            ("2h", None, 2, false, true),
            ("48h", Some(24), 24, true, true),
            ("200000h", None, 10 * 365 * 24, false, true),
            ("1d", None, 9999, false, false),
        ] {
            let token = token(&format!("spec: {{ttl: '{ttl}'}}"));
            assert_eq!(is_valid(&token, hour(now)), valid, "{ttl} at {now}");
            assert_eq!(has_expired(&token, issued_until.map(hour), hour(now)), expired, "{ttl} at {now}");
        }
    }

    #[test]
    fn a_token_is_issued_again_unless_its_own_secret_is_current() {
        for (status, owner, want) in [
            ("", Some("own"), Some(hour(1))),
            ("", Some("earlier"), None),
            ("", None, None),
            ("observedGeneration: 1", Some("own"), None),
            ("secretName: ''", Some("own"), None),
            ("expires: soon", Some("own"), None),
        ] {
            let token =
                token(&format!("status: {{observedGeneration: 2, secretName: t, expires: '{}', {status}}}", hour(1)));
            let secret: Option<Secret> = owner.map(|uid| {
                parse(&format!("metadata: {{ownerReferences: [{{apiVersion: a, kind: b, name: t, uid: {uid}}}]}}"))
            });
            assert_eq!(issued_until(&token, secret.as_ref()), want, "{status} {owner:?}");
        }
    }

    #[test]
    fn patterns_and_labels_are_checked() {
        for (spec, is_ok) in [
            ("allowedNamePattern: 'a.*', allowedLabels: {a: b}, clusterLabels: {c: d}", true),
            ("allowedNamePattern: '('", false),
            ("allowedLabels: {a: '('}", false),
            ("clusterLabels: {a: 'b c'}", false),
        ] {
            assert_eq!(validate(&token(&format!("spec: {{{spec}}}"))).is_ok(), is_ok, "{spec}");
        }
    }
}
