//! `tidegate crds`: prints the CustomResourceDefinitions, which are generated from the API types.

use serde_json::json;

use crate::cli::output::{self, Format};

#[derive(clap::Args)]
pub struct Arguments {
    /// The format
    #[arg(short, long, default_value = "yaml")]
    output: Format,
}

pub fn run(arguments: &Arguments) -> anyhow::Result<()> {
    let mut crds: Vec<_> = tidegate_api::crds().iter().map(|crd| json!(crd)).collect();
    for crd in &mut crds {
        // Deleting a CRD deletes all its objects, so uninstalling a chart must not.
        crd["metadata"]["annotations"] = json!({"helm.sh/resource-policy": "keep"});
    }
    Ok(output::result(&output::objects(&crds, arguments.output)?)?)
}
