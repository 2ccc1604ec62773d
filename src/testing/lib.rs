//! What the unit tests share.

#[cfg(fuzzing)]
mod libfuzzer;
#[cfg(not(fuzzing))]
mod mutate;

#[cfg(fuzzing)]
pub use libfuzzer::fuzz;
#[cfg(not(fuzzing))]
pub use mutate::fuzz;
use proptest::test_runner::{Config, RngSeed};
use serde::de::DeserializeOwned;

/// Settings under which a property test tries the same cases on every run.
pub fn seeded(cases: u32) -> Config {
    Config { cases, rng_seed: RngSeed::Fixed(1), failure_persistence: None, ..Config::default() }
}

/// A value of any type, from YAML.
pub fn parse<T: DeserializeOwned>(text: &str) -> T {
    serde_json::from_value(tidegate_model::base::yaml::read(text.as_bytes()).unwrap().remove(0).value).unwrap()
}
