//! Decides whether Fleet's release of a chart is already what git asks for, so that an adoption needs no upgrade.

use base64::prelude::{BASE64_STANDARD, Engine};
use serde_json::{Map, Value};
use tidegate_model::base::object::{items, text};
use tidegate_model::manifest::chart::{CHART_FILE, Chart};
use tidegate_plan::member::DesiredObject;

/// What a release holds of a chart in another form, or not at all.
const NOT_AS_FILES: [&str; 7] =
    [CHART_FILE, "Chart.lock", "requirements.", "values.yaml", "values.schema.json", "charts/", "fleet.y"];

/// A release has no record of its subcharts' files, nor of a kustomization.
pub fn is_recorded_in_full(chart: &Chart) -> bool {
    chart.kustomization.is_none() && !chart.files.keys().any(|name| name.starts_with("charts/"))
}

/// Whether the chart and the values are those of the decoded `release`, as far as it has recorded them.
pub fn has_same_inputs(release: &Value, chart: &Chart, values: &Map<String, Value>) -> bool {
    let parsed = |name: &str| {
        let documents = tidegate_model::base::yaml::read(chart.files.get(name).map_or(&[][..], Vec::as_slice));
        documents.ok().and_then(|mut documents| documents.pop()).map(|document| document.value).unwrap_or_default()
    };
    let stored = &release["chart"];
    let metadata = parsed(CHART_FILE);
    let values = Value::from(values.clone());
    let stored_file = |name: &str| {
        let found = items(stored, "/templates").iter().chain(items(stored, "/files")).find(|file| file["name"] == name);
        found.map(|file| BASE64_STANDARD.decode(text(file, "/data")).unwrap_or_default())
    };
    let reads_files = chart.mentions(&["Files"]);
    let matters = |name: &str| {
        name.starts_with("templates/") || (reads_files && !NOT_AS_FILES.iter().any(|start| name.starts_with(start)))
    };
    let plain = |value: &Value| value.as_str().map_or_else(|| value.to_string(), String::from);
    let is_declared =
        |one: &Value| items(&metadata, "/dependencies").iter().any(|ours| ours["version"] == one["version"]);
    // Helm stores the defaults with those of the subcharts merged in.
    let mut defaults = if is_recorded_in_full(chart) { Value::Null } else { stored["values"].clone() };
    let own_defaults = parsed("values.yaml").as_object().cloned().unwrap_or_default();
    json_patch::merge(&mut defaults, &own_defaults.into());

    chart.files.iter().all(|(name, bytes)| !matters(name) || stored_file(name).as_ref() == Some(bytes))
        && items(stored, "/templates").iter().all(|file| chart.files.contains_key(text(file, "/name")))
        && ["name", "version", "appVersion"].iter().all(|key| plain(&stored["metadata"][key]) == plain(&metadata[key]))
        && items(stored, "/metadata/dependencies").iter().all(is_declared)
        && is_alike(&stored["values"], &defaults, &defaults)
        && is_alike(&release["config"], &values, &values)
}

/// Whether the objects are the same, except for values that differ when the chart is rendered `again`.
pub fn are_alike(stored: &[DesiredObject], rendered: &[DesiredObject], again: &[DesiredObject]) -> bool {
    let mut all = stored.iter().zip(rendered).zip(again);
    stored.len() == rendered.len()
        && again.len() == rendered.len()
        && all.all(|((old, new), again)| old.key == new.key && is_alike(&old.object, &new.object, &again.object))
}

/// Whether `new` equals `old`, except for values that differ in `again`, such as random ones.
fn is_alike(old: &Value, new: &Value, again: &Value) -> bool {
    fn is_empty(value: &Value) -> bool {
        value.is_null() || value.as_object().is_some_and(Map::is_empty)
    }
    match (old, new) {
        (Value::Object(one), Value::Object(other)) => {
            let mut keys = one.keys().chain(other.keys().filter(|key| !one.contains_key(*key)));
            keys.all(|key| is_alike(&old[key], &new[key], &again[key]))
        }
        (Value::Array(one), Value::Array(other)) => {
            one.len() == other.len() && (0..one.len()).all(|index| is_alike(&old[index], &new[index], &again[index]))
        }
        _ if is_empty(old) || is_empty(new) => is_empty(old) && is_empty(new),
        _ => old == new || new != again,
    }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    #[test]
    fn only_what_differs_between_two_runs_is_excused() {
        let old = json!({"a": [{"random": "x", "fixed": 1}], "empty": {}});
        let of = |random: &str, fixed: i64| json!({"a": [{"random": random, "fixed": fixed}]});
        for (new, again, want) in [
            (of("x", 1), of("x", 1), true),
            (of("y", 1), of("z", 1), true),
            (of("y", 1), of("y", 1), false),
            (of("y", 2), of("z", 2), false),
            (json!({"a": []}), json!({"a": []}), false),
            (json!({"a": old["a"], "more": "y"}), json!({"a": old["a"], "more": "z"}), false),
        ] {
            assert_eq!(is_alike(&old, &new, &again), want, "{new} {again}");
        }
        let deep = (0..80).fold(json!(1), |inner, _| json!({"a": inner}));
        assert!(is_alike(&deep, &deep, &deep));
    }

    #[test]
    fn any_change_to_the_inputs_is_seen() {
        let file = |name: &str, content: &str| json!({"name": name, "data": BASE64_STANDARD.encode(content)});
        let release = json!({"config": {"a": 1}, "chart": {
            "metadata": {"name": "app", "version": "1.0.0"}, "values": {"level": "debug"},
            "templates": [file("templates/a.yaml", "{{ .Files }}")], "files": [file("data", "1")],
        }});
        let same = [
            (CHART_FILE, "{name: app, version: 1.0.0}"),
            ("values.yaml", "level: debug"),
            ("templates/a.yaml", "{{ .Files }}"),
            ("data", "1"),
        ];
        for (name, content, a, want) in [
            ("data", "1", 1, true),
            ("data", "1", 2, false),
            ("data", "2", 1, false),
            ("values.yaml", "level: warn", 1, false),
            ("values.yaml", "", 1, false),
            ("templates/a.yaml", "", 1, false),
            ("templates/b.yaml", "", 1, false),
            (CHART_FILE, "{name: app, version: 1.0.0, appVersion: 2}", 1, false),
        ] {
            let files = same.into_iter().chain([(name, content)]).map(|(name, text)| (name.into(), text.into()));
            let chart = Chart { files: files.collect(), kustomization: None };
            let values = [("a".into(), a.into())];
            assert_eq!(has_same_inputs(&release, &chart, &Map::from_iter(values)), want, "{name}: {content}");
        }
    }
}
