//! Names as users write them.

use crate::host::Result;

const MAX_NAME_BYTES: usize = 64 << 10;

/// DuckDB folds the case of ASCII letters only.
pub fn same_name(a: &str, b: &str) -> bool {
    a.eq_ignore_ascii_case(b)
}

/// The parts of `a."b.c".d`. A bare part may hold spaces, as in DuckDB's own `query_table`.
pub fn parse_name(text: &str) -> Result<Vec<String>> {
    Ok(parse(text, false)?.remove(0))
}

/// The last part of a name that a temp object would answer to, since those are looked for first.
pub fn may_be_temp(parts: &[String]) -> Option<&str> {
    let (name, prefix) = parts.split_last()?;
    prefix.iter().all(|part| same_name(part, "temp") || same_name(part, "main")).then_some(name)
}

/// Names with commas between them, as in `search_path`.
pub fn parse_name_list(text: &str) -> Result<Vec<Vec<String>>> {
    if text.is_empty() { Ok(Vec::new()) } else { parse(text, true) }
}

fn parse(text: &str, commas: bool) -> Result<Vec<Vec<String>>> {
    if text.len() > MAX_NAME_BYTES {
        bail!("a name is longer than the limit of {} KiB", MAX_NAME_BYTES >> 10);
    }
    let ends_part = |c: char| c == '.' || (commas && c == ',');
    let (mut names, mut parts, mut rest) = (Vec::new(), Vec::new(), text);
    loop {
        rest = rest.trim_start_matches(' ');
        let mut part = String::new();
        if rest.starts_with('"') {
            while let Some(inside) = rest.strip_prefix('"') {
                let Some((run, after)) = inside.split_once('"') else { bail!("the name {text} has an unclosed quote") };
                part += run;
                part.extend(after.starts_with('"').then_some('"'));
                rest = after;
            }
            rest = rest.trim_start_matches(' ');
        } else {
            let (bare, after) = rest.split_at(rest.find(ends_part).unwrap_or(rest.len()));
            (part, rest) = (bare.trim_end_matches(' ').to_owned(), after);
        }
        if part.is_empty() || !(rest.is_empty() || rest.starts_with(ends_part)) {
            bail!("'{text}' is not a name. Write it as in SQL: table, schema.table or \"quoted part\"");
        }
        parts.push(part);
        if !rest.starts_with('.') {
            names.push(std::mem::take(&mut parts));
        }
        match rest.get(1..) {
            Some(after) => rest = after,
            None => return Ok(names),
        }
    }
}

/// ` Did you mean "x"?` for the closest candidate, or nothing when there is none.
pub fn nearest<S: AsRef<str>>(wanted: &str, candidates: impl IntoIterator<Item = S>) -> String {
    let wanted: String = wanted.to_lowercase().chars().take(256).collect();
    let score = |name: &str| strsim::normalized_damerau_levenshtein(&wanted, &name.to_lowercase());
    let best = candidates.into_iter().map(|name| (score(name.as_ref()), name)).max_by(|a, b| a.0.total_cmp(&b.0));
    best.map(|(_, name)| format!(" Did you mean \"{}\"?", name.as_ref())).unwrap_or_default()
}

/// `name`, or the first of `name_1`, `name_2` and so on that is not taken.
pub fn unique_name(name: &str, taken: impl Fn(&str) -> bool) -> String {
    let suffixed = (1..).map(|n| format!("{name}_{n}"));
    std::iter::once(name.to_owned()).chain(suffixed).find(|name| !taken(name)).unwrap_or_default()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn parts_keep_quoted_dots_and_quotes() {
        assert_eq!(parse_name(r#"lake . "a.""b""".my table"#).unwrap(), ["lake", "a.\"b\"", "my table"]);
        assert_eq!(parse_name_list(r#"a.b,"c,d""#).unwrap(), [vec!["a", "b"], vec!["c,d"]]);
        for bad in ["", "a.", ".a", "\"a", "\"a\"b", "\"\""] {
            assert!(parse_name(bad).is_err(), "{bad}");
        }
    }
}
