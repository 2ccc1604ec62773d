//! The basics that the rest of the model uses: names, objects, files, YAML and limits.

pub mod gzip;
pub mod limits;
pub mod names;
pub mod network;
pub mod object;
pub mod outline;
pub mod paths;
pub mod pointer;
pub mod proxy;
pub mod resources;
pub mod secrets;
pub mod support;
pub mod syntax;
pub mod version_range;
pub mod versions;
pub mod yaml;
