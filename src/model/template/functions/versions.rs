//! Functions on versions.

use gotmpl::Value::{Bool, Uint};
use semver::Version;

use super::args::{Args, Function, Outcome};
use crate::base::version_range::{self, Range};
use crate::template::data;

pub const FUNCTIONS: &[Function] = &[
    ("semverCompare", 2..=2, |a| {
        let range = Range::parse(a.str(0)?).map_err(|_| "argument 1 is not a version range")?;
        Ok(Bool(range.matches(&version(a, 1)?)))
    }),
    ("semver", 1..=1, |a| {
        let version = version(a, 0)?;
        let number = |number: u64| number.try_into().map_or(Uint(number), gotmpl::Value::Int);
        Ok(data::dict([
            ("Major", number(version.major)),
            ("Minor", number(version.minor)),
            ("Patch", number(version.patch)),
            ("Prerelease", version.pre.as_str().into()),
            ("Metadata", version.build.as_str().into()),
            ("Original", a.any(0).clone()),
            ("String", version.to_string().into()),
        ]))
    }),
];

fn version(args: Args, at: usize) -> Outcome<Version> {
    version_range::version(args.str(at)?).ok_or_else(|| format!("argument {} is not a version", at + 1).into())
}
