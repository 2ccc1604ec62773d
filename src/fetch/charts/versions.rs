//! Chooses among the versions of a chart, as Helm does.

use tidegate_model::base::syntax;
use tidegate_model::base::version_range::{Range, version};

use super::Error;

/// Whether `wanted` names one version in full. `1.2` is a range.
pub fn is_exact(wanted: &str) -> bool {
    syntax::is_version(wanted)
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
    let range = Range::parse(if wanted.is_empty() { "*" } else { wanted });
    let range =
        range.map_err(|error| Error::permanent(format!("{error}, or leave the version empty for the newest")))?;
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

/// The highest version in a range, unless that is lower than one of `running` in the same range. A server that was
/// emptied, or restored from a backup, must not downgrade a fleet.
pub fn pick_newest(offered: &[&str], wanted: &str, running: &[String]) -> Result<String, Error> {
    let newest = offered[pick(offered, wanted)?];
    let is_higher = |own: &&String| pick(&[own], wanted).is_ok() && version(own) > version(newest);
    match running.iter().filter(is_higher).max_by_key(|own| version(own)) {
        None => Ok(newest.into()),
        Some(own) => Err(Error::transient(format!(
            "lacks {own}, which is deployed and stays; publish a newer version or, to go back, name {newest} in place of the range"
        ))),
    }
}

#[cfg(test)]
mod tests {
    #[test]
    fn a_range_never_leads_to_a_lower_version() {
        for (offered, wanted, running, want) in [
            ("1.0.0 1.1.0 2.0.0", "1.x", "", Some("1.1.0")),
            ("1.0.0 1.1.0", "1.x", "1.0.0", Some("1.1.0")),
            ("1.2.0", "1.x", "1.1.0", Some("1.2.0")),
            ("1.0.0", "1.x", "v1.1.0", None),
            ("1.0.0", "", "1.1.0", None),
            ("", "1.x", "1.1.0", None),
            ("1.0.0+up1", "*", "1.0.0+up2", None),
            ("1.0.0 2.0.0", "1.x", "2.0.0", Some("1.0.0")),
            ("1.0.0", "*", "latest", Some("1.0.0")),
        ] {
            let offered: Vec<&str> = offered.split_whitespace().collect();
            let found = super::pick_newest(&offered, wanted, &[running.into()]);
            assert_eq!(found.ok().as_deref(), want, "{offered:?} {wanted} {running}");
        }
    }
}
