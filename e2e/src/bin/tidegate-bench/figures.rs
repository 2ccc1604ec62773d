//! The figures of all runs, and their medians.

use std::collections::BTreeMap;
use std::path::Path;

use anyhow::Context;

use crate::meter::{self, Load};

/// By section and then by name, the value of each run.
#[derive(Default)]
pub struct Figures(BTreeMap<String, BTreeMap<String, Vec<f64>>>);

/// Takes the figures of one run of one piece of work.
pub struct Section<'a>(&'a mut BTreeMap<String, Vec<f64>>);

impl Figures {
    /// A file that does not exist has none.
    pub fn read(file: &Path) -> anyhow::Result<Self> {
        let json = if file.exists() { std::fs::read(file)? } else { "{}".into() };
        Ok(Self(serde_json::from_slice(&json).with_context(|| format!("{} holds no figures", file.display()))?))
    }

    pub fn write(&self, file: &Path) -> anyhow::Result<()> {
        Ok(std::fs::write(file, serde_json::to_vec_pretty(&self.0)?)?)
    }

    pub fn section(&mut self, title: String) -> Section<'_> {
        meter::heading(&title);
        Section(self.0.entry(title).or_default())
    }

    pub fn median(&self, section: &str, name: &str) -> Option<f64> {
        self.0.get(section)?.get(name).map(|values| median(values.clone()))
    }

    pub fn print_medians(&self) {
        for (title, figures) in &self.0 {
            meter::heading(format_args!("Medians of {title}"));
            for (name, values) in figures {
                meter::line(name, format_args!("{:.2}, of {}", median(values.clone()), values.len()));
            }
        }
    }
}

impl Section<'_> {
    pub fn add(&mut self, name: &str, value: f64) {
        meter::line(name, format_args!("{value:.2}"));
        self.0.entry(name.into()).or_default().push(value);
    }

    /// What one round, such as an update, has cost the hub.
    pub fn add_load(&mut self, round: &str, load: Load, deployments: usize) {
        self.add(&format!("{round}: writes to a deployment"), load.to_deployments / deployments as f64);
        self.add(&format!("{round}: all writes, per deployment"), load.all_writes / deployments as f64);
        self.add(&format!("{round}: the API server's CPU, s"), load.cpu_seconds);
    }
}

/// Of an even number, the higher of the two in the middle. For all our figures, that is the worse.
pub fn median(mut values: Vec<f64>) -> f64 {
    values.sort_by(f64::total_cmp);
    values.get(values.len() / 2).copied().unwrap_or(f64::NAN)
}
