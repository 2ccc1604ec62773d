//! The reference of the fields of `fleet.yaml` and of the CRDs: a table for each type.

use schemars::generate::SchemaSettings;
use schemars::{JsonSchema, SchemaGenerator};
use serde_json::{Map, Value};
use tidegate_api::*;
use tidegate_model::base::object::{items, text};
use tidegate_render::scan::FleetYaml;

use crate::cell;

/// Other types have all the fields of these.
const FLATTENED: [&str; 4] = ["BundleSpec", "Options", "Matcher", "ResourceKey"];
const FLEET_YAML_PAGE: &str = "fleet-yaml.md";

/// Kubernetes documents its own types.
const FOREIGN: &str = "io.k8s.";

pub fn of_fleet_yaml() -> String {
    Reference::new().page(vec![("The file".into(), "FleetYaml".into())])
}

pub fn of_crds() -> String {
    let mut reference = Reference::new();
    reference.page(vec![(String::new(), "FleetYaml".into())]);
    reference.listed.iter_mut().for_each(|(_, link)| link.insert_str(0, FLEET_YAML_PAGE));
    reference.listed.push(("BundleSpec".into(), "#bundle-spec".into()));
    let mut roots = Vec::new();
    for kind in crds().into_iter().map(|crd| crd.spec.names.kind) {
        let spec = format!("{kind}Spec");
        let status = format!("{kind}Status");
        match kind.as_str() {
            "BundleNamespaceMapping" => roots.push((format!("{kind} fields"), "MappingFields".into())),
            "GitRepoRestriction" => roots.push((format!("{kind} fields"), "RestrictionFields".into())),
            "Content" | "Policy" => roots.push((format!("{kind} fields"), format!("{kind}Fields"))),
            "SourceRevision" | "Assignment" | "Promotion" | "AuditTrail" => roots.push((format!("{kind} spec"), spec)),
            "GitRepo" => roots.push((format!("{kind} spec"), spec)),
            "HelmOp" => roots
                .extend([(format!("{kind} spec"), spec), ("GitRepo and HelmOp status".into(), "SourceStatus".into())]),
            _ => roots.extend([(format!("{kind} spec"), spec), (format!("{kind} status"), status)]),
        }
    }
    reference.page(roots)
}

struct Reference {
    types: Map<String, Value>,
    /// The types that have a table, or are about to get one, with a link to it.
    listed: Vec<(String, String)>,
    /// The heading and the type of each table of this page.
    tables: Vec<(String, String)>,
}

fn define<Spec: JsonSchema, Status: JsonSchema>(generator: &mut SchemaGenerator) {
    generator.subschema_for::<Spec>();
    generator.subschema_for::<Status>();
}

impl Reference {
    fn new() -> Self {
        let generator = &mut SchemaSettings::draft2020_12().into_generator();
        define::<FleetYaml, Options>(generator);
        define::<GitRepoSpec, SourceStatus>(generator);
        define::<BundleSpec, BundleStatus>(generator);
        define::<BundleDeploymentSpec, BundleDeploymentStatus>(generator);
        define::<ClusterSpec, ClusterStatus>(generator);
        define::<ClusterGroupSpec, ClusterGroupStatus>(generator);
        define::<ScheduleSpec, ScheduleStatus>(generator);
        define::<ClusterRegistrationTokenSpec, ClusterRegistrationTokenStatus>(generator);
        define::<ClusterRegistrationSpec, ClusterRegistrationStatus>(generator);
        define::<SourceRevisionSpec, AssignmentSpec>(generator);
        define::<PromotionSpec, HelmOpSpec>(generator);
        define::<NotifierSpec, NotifierStatus>(generator);
        define::<AuditTrailSpec, AuditEntry>(generator);
        define::<MappingFields, ContentFields>(generator);
        define::<RestrictionFields, PolicyFields>(generator);
        Self { types: generator.take_definitions(false), listed: Vec::new(), tables: Vec::new() }
    }

    fn page(&mut self, roots: Vec<(String, String)>) -> String {
        let mut page = String::from("## Fields\n");
        let mut done = 0;
        self.tables = roots;
        while let Some((heading, name)) = self.tables.get(done).cloned() {
            page += &format!("\n### {heading}\n\n{}", self.table(&name));
            done += 1;
        }
        page
    }

    fn table(&mut self, name: &str) -> String {
        let mut fields = self.fields(name);
        let mut text_before = String::new();
        for part in FLATTENED.into_iter().filter(|part| *part != name) {
            let shared = self.fields(part);
            if shared.iter().all(|(field, schema)| fields.get(field) == Some(schema)) {
                fields.retain(|field, _| !shared.contains_key(field));
                text_before += &format!("It also has the fields of {}.\n\n", self.link(part));
            }
        }
        let row = |(field, schema): (&String, &Value)| {
            format!("| `{field}` | {} | {} |\n", self.type_of(schema), cell(text(schema, "/description")))
        };
        format!(
            "{text_before}| Field | Type | Meaning |\n|---|---|---|\n{}",
            fields.iter().map(row).collect::<String>()
        )
    }

    fn fields(&self, name: &str) -> Map<String, Value> {
        self.types[name]["properties"].as_object().cloned().unwrap_or_default()
    }

    fn link(&mut self, name: &str) -> String {
        let known = self.listed.iter().find(|(known, _)| known == name).map(|(_, link)| link.clone());
        let link = known.unwrap_or_else(|| {
            let link = format!("#{}-type", name.to_lowercase());
            self.tables.push((format!("{name} type"), name.into()));
            self.listed.push((name.into(), link.clone()));
            link
        });
        format!("[{name}]({link})")
    }

    fn type_of(&mut self, schema: &Value) -> String {
        // An optional field is its type, or null.
        let schema = schema.pointer("/anyOf/0").unwrap_or(schema);
        if let Some(name) = text(schema, "/$ref").strip_prefix("#/$defs/") {
            let defined = self.types[name].clone();
            let choices: Vec<_> =
                items(&defined, "/oneOf").iter().map(|one| format!("`{}`", text(one, "/const"))).collect();
            return match name.rsplit('.').next().unwrap_or(name) {
                "IntOrString" => "number or text".into(),
                short if name.starts_with(FOREIGN) => format!("Kubernetes' {short}"),
                _ if !choices.is_empty() => choices.join(", "),
                _ if defined["properties"].is_object() => self.link(name),
                _ => self.type_of(&defined),
            };
        }
        match schema["type"].as_str().or(schema["type"][0].as_str()) {
            Some("array") => format!("list of {}", self.type_of(&schema["items"])),
            Some("object") if schema["additionalProperties"].is_object() => {
                format!("map of {}", self.type_of(&schema["additionalProperties"]))
            }
            Some("object") => "map".into(),
            Some("string") if schema["format"] == "byte" => "base64".into(),
            Some("string") => "text".into(),
            Some("integer") => "number".into(),
            other => other.unwrap_or("any").into(),
        }
    }
}
