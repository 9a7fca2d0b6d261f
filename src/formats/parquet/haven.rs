//! A codebook as the attributes that R's haven gives a column.

use arrow_schema::DataType;

use super::r_serial::Object;
use crate::formats::stat::Clock;
use crate::formats::stat::display::{Display, is_native};
use crate::sql::codebook::{Codebook, number_code};

const FORMATS: [(&str, Clock); 3] =
    [("format.stata", Clock::Stata), ("format.spss", Clock::Spss), ("format.sas", Clock::Sas)];

/// Only the codes that the column's type in R can hold.
pub fn attributes(codebook: &Codebook, kind: &DataType) -> Vec<(&'static str, Object)> {
    let mut all = Vec::new();
    if let Some(format) = &codebook.format {
        let (name, package) =
            FORMATS.into_iter().find(|(_, package)| is_native(format, *package)).unwrap_or(FORMATS[2]);
        all.push((name, Object::string(if package == Clock::Sas { format.trim_end_matches('.') } else { format })));
    }
    // R's arrow reads a 64-bit integer as an integer wherever its values fit.
    let base = match kind {
        DataType::Utf8 => "character",
        _ if kind.is_integer() => "integer",
        _ if kind.is_numeric() => "double",
        _ => return all,
    };
    let fits = |code: &&String| {
        base == "character" || code.parse::<i32>().is_ok() || base == "double" && code.parse::<f64>().is_ok()
    };
    let vector = |codes: Vec<&String>, base| match base {
        "character" => Object::strings(codes.into_iter().map(String::as_str)),
        _ => Object::numbers(base == "integer", codes.into_iter().filter_map(|code| code.parse().ok()).collect()),
    };
    let (codes, labels): (Vec<_>, Vec<_>) = codebook
        .value_labels
        .iter()
        .filter(|(code, _)| fits(&code))
        .map(|(code, label)| (code, label.as_str()))
        .unzip();
    let (missing, before) = (Vec::from_iter(codebook.missing_values.iter().filter(fits)), all.len());
    all.extend((!missing.is_empty()).then(|| ("na_values", vector(missing, base))));
    all.extend(codebook.missing_range.as_ref().map(|ends| ("na_range", vector(ends.iter().collect(), "double"))));
    let spss = (all.len() > before).then_some("haven_labelled_spss");
    all.extend((!codes.is_empty()).then(|| ("labels", vector(codes, base).with_names(Object::strings(labels)))));
    if all.len() > before {
        all.push(("class", Object::strings(spss.into_iter().chain(["haven_labelled", "vctrs_vctr", base]))));
    }
    all
}

/// Also says whether it has labels for tagged values, whose letters R's text form drops.
pub fn codebook<'a>(attribute: impl Fn(&str) -> Option<&'a Object>) -> (Codebook, bool) {
    let items = |object: Option<&Object>| object.map(|object| object.items(number_code)).unwrap_or_default();
    let known = |name| items(attribute(name)).into_iter().flatten().collect::<Vec<_>>();
    let (codes, labels) =
        (items(attribute("labels")), items(attribute("labels").and_then(|own| own.attribute("names"))));
    let format = FORMATS.into_iter().find_map(|(name, package)| {
        let format = known(name).pop()?;
        if package == Clock::Sas { Display::parse(&format)?.as_sas() } else { Some(format) }
    });
    let has_tags = codes.contains(&None);
    let codebook = Codebook {
        value_labels: codes.into_iter().zip(labels).filter_map(|(code, label)| code.zip(label)).collect(),
        missing_values: known("na_values"),
        missing_range: known("na_range").try_into().ok(),
        format,
        ..Codebook::default()
    };
    (codebook.sorted(), has_tags)
}
