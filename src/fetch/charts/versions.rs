//! Chooses among the versions of a chart, as Helm does.

use tidegate_model::base::version_range::{Range, version};

use super::Error;

/// Whether `wanted` names one version in full. `1.2` is a range.
pub fn is_exact(wanted: &str) -> bool {
    semver::Version::parse(wanted.strip_prefix('v').unwrap_or(wanted)).is_ok()
}

pub fn satisfies(candidate: &str, wanted: &str) -> bool {
    wanted.is_empty() || pick(&[candidate], wanted).is_ok()
}

/// The position of the version that is spelt as `wanted`, or else of the highest in that range. With nothing wanted,
/// that of the highest that is no pre-release.
pub fn pick(offered: &[&str], wanted: &str) -> Result<usize, Error> {
    if let Some(position) = offered.iter().position(|text| *text == wanted && !wanted.is_empty()) {
        return Ok(position);
    }
    let range = Range::parse(if wanted.is_empty() { "*" } else { wanted }).map_err(|error| {
        Error::permanent(format!("{wanted:?} is no version or range ({error}); write one such as 1.2.3 or ~1.2"))
    })?;
    let mut parsed: Vec<_> = offered.iter().enumerate().filter_map(|(at, text)| Some((version(text)?, at))).collect();
    parsed.sort_by(|a, b| b.0.cmp(&a.0));
    // Ranges ignore build metadata, but whoever writes `1.0.0+up2` does not want `1.0.0+up3`.
    let build = version(wanted).map(|exact| exact.build).filter(|build| !build.is_empty());
    let fits = |candidate: &semver::Version| range.matches(candidate) && build.iter().all(|it| *it == candidate.build);
    parsed.iter().find(|(candidate, _)| fits(candidate)).map(|(_, at)| *at).ok_or_else(|| {
        let newest: Vec<&str> = parsed.iter().take(5).map(|(_, at)| offered[*at]).collect();
        let problem =
            if wanted.is_empty() { "has no stable version".into() } else { format!("has no version {wanted}") };
        Error::transient(match newest[..] {
            [] => format!("{problem}; publish one"),
            _ => format!("{problem}; choose another, such as {}", newest.join(", ")),
        })
    })
}
