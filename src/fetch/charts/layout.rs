//! Treats the flat map of a chart's files as folders.

use tidegate_model::base::resources::Files;
pub use tidegate_model::manifest::chart::CHART_FILE;

use super::Error;

/// The paths below `folder`, from there, with their contents.
pub fn below<'a>(files: &'a Files, folder: &str) -> impl Iterator<Item = (&'a str, &'a Vec<u8>)> + use<'a> {
    let prefix = format!("{folder}/");
    files.range(prefix.clone()..).map_while(move |(path, content)| Some((path.strip_prefix(&prefix)?, content)))
}

/// Removes `folder`, and gives its files.
pub fn take(files: &mut Files, folder: &str) -> Files {
    // `0` is the character after `/`.
    let taken = files.extract_if(format!("{folder}/")..format!("{folder}0"), |_, _| true);
    taken.map(|(path, content)| (path[folder.len() + 1..].to_owned(), content)).collect()
}

pub fn put(files: &mut Files, folder: &str, content: Files) {
    files.extend(content.into_iter().map(|(path, content)| (format!("{folder}/{path}"), content)));
}

/// The chart in a package.
pub fn chart(files: Files) -> Result<Files, Error> {
    let mut files = root(files)?;
    // Helm reads it in a folder but not in a package, and would apply it to the subcharts that we unpack.
    files.remove(".helmignore");
    Ok(files)
}

/// The chart at the top of `files`, or in the one folder there that has a chart.
pub fn root(mut files: Files) -> Result<Files, Error> {
    if !files.contains_key(CHART_FILE) {
        let folders = files.keys().filter_map(|path| path.strip_suffix(CHART_FILE)?.strip_suffix('/'));
        let (near, deep): (Vec<&str>, Vec<&str>) = folders.partition(|folder| !folder.contains('/'));
        let [folder] = near[..] else {
            return Err(Error::permanent(match near.first().or(deep.first()) {
                Some(folder) => format!("has no single chart at its top; end the URL in the folder, as in //{folder}"),
                None => format!("holds no {CHART_FILE}; check the URL, and the folder after any //"),
            }));
        };
        let folder = folder.to_owned();
        files = take(&mut files, &folder);
    }
    Ok(files)
}
