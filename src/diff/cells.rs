//! Turns pairs of rows into one row for each changed cell. Only those cells are formatted.

use super::fields::Fields;
use super::pairs::Pairs;
use super::source::Side;
use crate::sql::{Rel, join, literal};

const BRANCHES: usize = 24;

impl Pairs {
    /// The pairs with a row for each changed cell, whose slot is in `position`.
    pub fn cells(&self) -> Rel {
        self.with_moved_rows().then("cells", "SELECT *, unnest(changed) AS position FROM pairs".into())
    }

    /// One side's value in a row of [`Self::cells`], as text.
    pub fn cell_text(&self, side: Side) -> String {
        let side = if side == Side::Old { 'o' } else { 'n' };
        let compared = (0..self.batch.slots.len()).filter(|&at| self.batch.slots[at].compared);
        by_position(&compared.map(|at| (at, format!("{side}{at}::VARCHAR"))).collect::<Vec<_>>(), "VARCHAR")
    }

    /// A pair's key, or else its rowid, as [`row_key`] has it.
    pub fn row_key(&self, fields: &Fields) -> String {
        match fields.key.is_empty() {
            true => row_key([("rowid", "rid".to_owned())]),
            false => row_key(fields.key.iter().map(|field| field.column.name.as_str()).zip(self.key_values(fields))),
        }
    }

    pub fn cell_name(&self) -> String {
        format!("({})[position + 1]", self.per_slot(|field| Some(&field.column.name)))
    }

    pub fn cell_label(&self) -> String {
        format!("({})[position + 1]", self.per_slot(|field| field.label.as_deref()))
    }
}

/// The value that goes with a row's `position`. They come in order of it.
pub fn by_position(values: &[(usize, String)], sql_type: &str) -> String {
    let choose = |group: &[(usize, String)]| {
        format!("CASE position{} END", join(group.iter().map(|(at, value)| format!(" WHEN {at} THEN {value}")), ""))
    };
    // A CASE tries its branches in turn, so a wide table's are grouped.
    let group =
        |group: &[(usize, String)]| format!(" WHEN position <= {} THEN {}", group[group.len() - 1].0, choose(group));
    match values.len() {
        0 => format!("NULL::{sql_type}"),
        1..=BRANCHES => choose(values),
        _ => format!("CASE{} END", join(values.chunks(BRANCHES).map(group), "")),
    }
}

/// Text such as `{"subject":"S1","visit":"2"}`, from names and their values.
pub fn row_key<'a>(parts: impl IntoIterator<Item = (&'a str, String)>) -> String {
    let part = |(name, value)| format!("{}, ({value})::VARCHAR", literal(name));
    format!("system.main.json_object({})::VARCHAR", join(parts.into_iter().map(part), ", "))
}
