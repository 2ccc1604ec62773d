//! What the formats of all receivers share.

use serde_json::Value;
use tidegate_api::Notification;
use tidegate_model::Key;
use url::Url;

/// Who sends.
#[derive(Clone)]
pub struct Sender {
    pub notifier: Key,
    /// The dashboard's address, if the operator has given it.
    pub dashboard: Option<Url>,
}

impl Sender {
    /// The page of the dashboard for a message.
    pub(super) fn link(&self, notification: &Notification) -> Option<String> {
        let mut url = self.dashboard.clone()?;
        let namespace = &self.notifier.namespace;
        url.set_fragment(Some(&match &notification.git_repos[..] {
            [] => "/clusters".into(),
            // A Bundle that is written by hand stands for its source.
            [one] if notification.bundles == [one.clone()] => format!("/bundles/{namespace}/{one}"),
            [one] => match one.strip_prefix("helmop.") {
                Some(name) => format!("/helmops/{namespace}/{name}"),
                None => format!("/gitrepos/{namespace}/{one}"),
            },
            _ => "/gitrepos".into(),
        }));
        Some(url.into())
    }
}

/// A POST.
pub struct Request {
    pub url: Url,
    pub content_type: &'static str,
    pub headers: Vec<(&'static str, String)>,
    pub body: String,
}

impl Request {
    pub fn json(url: Url, authorization: Option<String>, body: &Value) -> Self {
        let headers = Vec::from_iter(authorization.map(|value| ("Authorization", value)));
        Self { url, content_type: "application/json", headers, body: body.to_string() }
    }
}

/// `url` with these segments after its path. Each is encoded, so none can lead elsewhere.
pub fn below<'a>(url: &Url, segments: impl IntoIterator<Item = &'a str>) -> Url {
    let mut url = url.clone();
    if let Ok(mut path) = url.path_segments_mut() {
        path.pop_if_empty().extend(segments.into_iter().filter(|segment| !segment.is_empty()));
    }
    url
}
