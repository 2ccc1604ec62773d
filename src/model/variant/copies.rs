//! `downstreamResources`: which object of the hub a cluster gets a copy of, and under which name.

use serde_json::{Value, json};
use tidegate_api::{DownstreamResource, labels};

use crate::base::object::text;
use crate::diagnostic::Diagnostic;
use crate::stored::keyed_hash;
use crate::template;

/// One entry of `downstreamResources`, evaluated for one cluster.
#[derive(Debug, PartialEq)]
pub struct CopyRequest {
    pub is_secret: bool,
    /// The name on the hub.
    pub original: String,
    /// The name on the member.
    pub name: String,
    pub restart: bool,
}

impl CopyRequest {
    pub fn new(entry: &DownstreamResource, cluster: &template::Context) -> Result<Self, Diagnostic> {
        let evaluate = |source: &str| {
            let value = template::value(&source.into(), "downstreamResources", cluster)?;
            let name = value.as_str().map_or_else(|| value.to_string(), String::from);
            // A name goes into a URL, and a template can give any text.
            if !name
                .split('.')
                .all(|part| !part.is_empty() && part.chars().all(|c| c.is_ascii_alphanumeric() || c == '-'))
            {
                return Err(Diagnostic::new(format!("downstreamResources: {name:?} is not the name of an object")));
            }
            Ok(name)
        };
        let name = evaluate(&entry.name)?;
        let original = if entry.from.is_empty() { name.clone() } else { evaluate(&entry.from)? };
        Ok(Self { is_secret: entry.kind == "secret", original, name, restart: entry.restart })
    }

    /// The request that a copy was made for.
    pub fn of(copy: &Value) -> Self {
        let name = text(copy, "/metadata/name");
        let annotations = &copy["metadata"]["annotations"];
        Self {
            is_secret: copy["kind"] == "Secret",
            original: annotations[labels::COPY_OF].as_str().unwrap_or(name).into(),
            name: name.into(),
            restart: annotations.get(labels::COPY_HASH).is_some(),
        }
    }

    /// The hash has the hub's `key`, so that whoever may read a pod cannot try passwords against it.
    pub fn copy(&self, mut original: Value, key: &[u8]) -> Value {
        let data = json!([original["data"], original["binaryData"]]).to_string();
        let metadata = &mut original["metadata"];
        metadata["name"] = self.name.as_str().into();
        let own = json!({
            labels::COPY_OF: (self.original != self.name).then_some(&self.original),
            labels::COPY_HASH: self.restart.then(|| keyed_hash(key, data.as_bytes())[..16].to_owned()),
        });
        json_patch::merge(&mut metadata["annotations"], &own);
        original
    }
}

/// Whether an entry may name the object of the hub that is called `name`.
pub fn may_copy(entry: &DownstreamResource, name: &str) -> bool {
    let source = if entry.from.is_empty() { &entry.name } else { &entry.from };
    source.split_once("${").map_or(source == name, |(start, _)| name.starts_with(start))
}

#[cfg(test)]
mod tests {
    use tidegate_testing::parse;

    use super::*;

    #[test]
    fn a_copy_tells_which_request_it_was_made_for() {
        let cluster = template::Context { name: "edge-1".into(), ..Default::default() };
        for (entry, want) in [
            ("name: db", Some(("db", "db"))),
            ("name: db, from: 'db-${ .ClusterName }', restart: true", Some(("db-edge-1", "db"))),
            ("name: 'db-${ .ClusterName }'", Some(("db-edge-1", "db-edge-1"))),
            ("name: db, from: '../${ .ClusterName }'", None),
        ] {
            let entry = parse(&format!("{{kind: secret, {entry}}}"));
            let request = CopyRequest::new(&entry, &cluster).ok();
            assert_eq!(request.as_ref().map(|it| (it.original.as_str(), it.name.as_str())), want);
            let Some(request) = request else { continue };
            assert!(may_copy(&entry, &request.original) && !may_copy(&entry, "other"));
            assert_eq!(CopyRequest::of(&request.copy(parse("{kind: Secret, metadata: {}}"), b"key")), request);
        }
    }
}
