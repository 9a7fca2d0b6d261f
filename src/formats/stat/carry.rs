//! How much of a column's codebook a package's file can hold.

use super::display::{Display, translate};
use super::encode::Writer;
use super::time::Clock;
use super::variable::Kind;
use crate::sql::codebook::{Codebook, tag_in};

pub const VALUE_LABELS: &str = "value labels that this format cannot hold were left out";
pub const MISSING: &str = "this format cannot declare these missing codes, which are ordinary values in it";
pub const FORMAT: &str = "formats with no counterpart here were left out";
pub const LENGTH: &str = "lengths that this format cannot hold were left out";

/// None too for a whole number that a double would round to another.
fn number(code: &str) -> Option<f64> {
    let is_exact =
        |number: f64| code.parse::<i128>().map_or(true, |whole| number as i128 == whole || number.to_string() == code);
    code.parse().ok().filter(|number: &f64| !number.is_nan() && is_exact(*number))
}

/// What the file will have, and a note for each thing that it will not.
pub fn carry(writer: &Writer, kind: Kind, own: &Codebook) -> (Codebook, Vec<&'static str>) {
    let (is_text, package) = (kind == Kind::Text, writer.clock);
    let length = own.length.filter(|&length| is_text && length as usize <= writer.max_text_bytes);
    let is_spss_code = |code: &str, most: usize| match is_text {
        true => {
            code.len() <= most.min(length.unwrap_or(u32::MAX) as usize) && !code.ends_with(' ') && !code.contains('\0')
        }
        false => number(code).is_some(),
    };
    let holds = |(code, label): &&(String, String)| match package {
        _ if label.contains('\0') => false,
        Clock::Spss => is_spss_code(code, writer.max_text_bytes) && label.len() <= 255 && !label.ends_with(' '),
        Clock::Stata => !is_text && stata_code(code).is_some() && label.len() <= 32_000,
        _ => false,
    };
    // SPSS has three places, of which a range takes two.
    let declares = package == Clock::Spss
        && own.missing_values.len() + 2 * usize::from(own.missing_range.is_some()) <= 3
        && own.missing_values.iter().all(|code| is_spss_code(code, 8))
        && own.missing_range.iter().flatten().all(|end| !is_text && number(end).is_some());
    let fits = |format: &String| match package {
        Clock::Stata => format.len() < 57,
        _ => Display::parse(format).is_some_and(|own| own.name.len() <= 8 && own.name.is_ascii()),
    };
    let carried = Codebook {
        value_labels: own.value_labels.iter().filter(holds).cloned().collect(),
        missing_values: if declares { own.missing_values.clone() } else { Vec::new() },
        missing_range: own.missing_range.clone().filter(|_| declares),
        format: own.format.as_ref().and_then(|format| translate(format, kind, package)).filter(fits),
        length,
        data_type: own.data_type.clone().filter(|name| is_text && package == Clock::Stata && name == STRL),
    };
    let losses = [
        (VALUE_LABELS, carried.value_labels.len() < own.value_labels.len()),
        (MISSING, own.declares_missing() && !declares),
        (FORMAT, own.format.is_some() && carried.format.is_none()),
        (LENGTH, own.length != length),
    ];
    (carried, losses.into_iter().filter_map(|(note, is_lost)| is_lost.then_some(note)).collect())
}

/// The `data_type` of Stata's long strings.
pub const STRL: &str = "strL";
/// The first of the 32-bit values that stand for missing: `.`, and then `.a` to `.z`.
pub const STATA_MISSING: i32 = 2_147_483_621;

/// Stata labels only whole numbers, and `.a` to `.z`.
pub fn stata_code(code: &str) -> Option<i32> {
    match tag_in(code) {
        Some(letter @ b'A'..=b'Z') => Some(STATA_MISSING + 1 + i32::from(letter - b'A')),
        _ => code.parse().ok().filter(|&number| number < STATA_MISSING),
    }
}
