//! Turns pairs of rows into one row for each changed cell. Only those cells are formatted.

use super::pairs::Pairs;
use super::source::Side;
use crate::sql::{Rel, join};

const BRANCHES: usize = 24;

impl Pairs {
    /// The pairs with a row for each changed cell, whose slot is in `position`.
    pub fn cells(&self) -> Rel {
        self.with_moved_rows().then("cells", "SELECT *, unnest(changed) AS position FROM pairs".into())
    }

    /// One side's value in a row of [`Self::cells`], as text.
    pub fn cell_text(&self, side: Side) -> String {
        let side = if side == Side::Old { 'o' } else { 'n' };
        let compared: Vec<usize> = (0..self.batch.slots.len()).filter(|&at| self.batch.slots[at].compared).collect();
        let choose = |group: &[usize]| {
            format!(
                "CASE position{} END",
                join(group.iter().map(|at| format!(" WHEN {at} THEN {side}{at}::VARCHAR")), "")
            )
        };
        // A CASE tries its branches in turn, so a wide table's are grouped.
        match compared.len() {
            0 => "NULL::VARCHAR".to_owned(),
            1..=BRANCHES => choose(&compared),
            _ => {
                let group =
                    |group: &[usize]| format!(" WHEN position <= {} THEN {}", group[group.len() - 1], choose(group));
                format!("CASE{} END", join(compared.chunks(BRANCHES).map(group), ""))
            }
        }
    }

    pub fn cell_name(&self) -> String {
        format!("({})[position + 1]", self.per_slot(|field| Some(&field.column.name)))
    }

    pub fn cell_label(&self) -> String {
        format!("({})[position + 1]", self.per_slot(|field| field.label.as_deref()))
    }
}
