//! The parts of a file's name.

/// A file's name in lower case, without its folder or any `.gz`.
pub fn file_name(path: &str) -> String {
    // A URL may end in a query string.
    let path = if path.starts_with("http") { path.split('?').next().unwrap_or(path) } else { path };
    path.rsplit(['/', '\\']).next().unwrap_or(path).to_lowercase().trim_end_matches(".gz").to_owned()
}

/// A file's name in lower case, without its folder or its ending.
pub fn stem(path: &str) -> String {
    let name = file_name(path);
    name.rsplit_once('.').map_or(&*name, |(stem, _)| stem).to_owned()
}
