//! Reads each object of a list or a watch by itself, so that one that is malformed or nested too deeply stops no other.

use std::borrow::Cow;

use kube::Resource;
use kube::api::ObjectMeta;
use serde::de::{DeserializeOwned, Error};
use serde::{Deserialize, Deserializer};
use serde_json::value::RawValue;
use tidegate_model::Diagnostic;

/// The object, or else its name and what is wrong with it.
#[derive(Clone, Debug)]
pub struct MaybeParsed<K>(Result<K, (ObjectMeta, String)>);

impl<K> MaybeParsed<K> {
    pub fn parsed(self) -> Result<K, Diagnostic> {
        self.0.map_err(|(_, error)| Diagnostic::new(error))
    }
}

impl<'de, K: DeserializeOwned> Deserialize<'de> for MaybeParsed<K> {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        #[derive(Deserialize)]
        struct Head {
            metadata: Identity,
        }
        #[derive(Deserialize)]
        #[serde(rename_all = "camelCase")]
        struct Identity {
            name: Option<String>,
            uid: Option<String>,
            namespace: Option<String>,
            resource_version: Option<String>,
        }
        let text = Box::<RawValue>::deserialize(deserializer)?;
        let error = match serde_json::from_str(text.get()) {
            Ok(object) => return Ok(Self(Ok(object))),
            Err(error) => error.to_string(),
        };
        let Head { metadata: Identity { name, uid, namespace, resource_version } } =
            serde_json::from_str(text.get()).map_err(D::Error::custom)?;
        Ok(Self(Err((ObjectMeta { name, uid, namespace, resource_version, ..ObjectMeta::default() }, error))))
    }
}

impl<K: Resource> Resource for MaybeParsed<K> {
    type DynamicType = K::DynamicType;
    type Scope = K::Scope;

    fn kind(dynamic: &K::DynamicType) -> Cow<'_, str> {
        K::kind(dynamic)
    }

    fn group(dynamic: &K::DynamicType) -> Cow<'_, str> {
        K::group(dynamic)
    }

    fn version(dynamic: &K::DynamicType) -> Cow<'_, str> {
        K::version(dynamic)
    }

    fn plural(dynamic: &K::DynamicType) -> Cow<'_, str> {
        K::plural(dynamic)
    }

    fn meta(&self) -> &ObjectMeta {
        self.0.as_ref().map_or_else(|(metadata, _)| metadata, K::meta)
    }

    fn meta_mut(&mut self) -> &mut ObjectMeta {
        self.0.as_mut().map_or_else(|(metadata, _)| metadata, K::meta_mut)
    }
}
