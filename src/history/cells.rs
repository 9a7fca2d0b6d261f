//! Turns pairs of rows into one row for each changed cell. Only those cells are formatted.

use super::pairs::Pairs;
use crate::sql::join;

impl Pairs {
    /// The pairs with a row for each changed cell, whose slot is in `position`.
    pub fn cells(&self) -> String {
        format!("SELECT *, unnest(changed) AS position FROM ({})", self.with_moved_rows())
    }

    /// The old (`o`) or new (`n`) value of a row of [`Self::cells`], as text.
    pub fn cell_text(&self, side: char) -> String {
        let compared = self.batch.slots.iter().enumerate().filter(|(_, slot)| slot.compared);
        let cases = join(compared.map(|(at, _)| format!(" WHEN {at} THEN {side}{at}::VARCHAR")), "");
        if cases.is_empty() { "NULL::VARCHAR".to_owned() } else { format!("CASE position{cases} END") }
    }

    pub fn cell_name(&self) -> String {
        format!("({})[position + 1]", self.per_slot(|field| Some(&field.column.name)))
    }

    pub fn cell_label(&self) -> String {
        format!("({})[position + 1]", self.per_slot(|field| field.label.as_deref()))
    }
}
