//! Leaves out of a batch the columns in which the caller would find nothing. Most commits change few columns.

use super::batch::Batch;
use super::change_types::ChangeTypes;
use super::fields::Fields;
use super::pairs::{Matching, Pairing};
use super::probe::probe;
use super::slot::Slot;
use crate::host::{Connection, Result};
use crate::sql::ColumnId;

/// What a function reads of each changed row.
#[derive(Clone, Copy, PartialEq)]
pub enum Need {
    Rows,
    /// An update's changed cells, and all those of an insert or a delete.
    Cells,
    /// Only an update's changed cells.
    UpdatedCells,
}

impl Batch {
    pub fn narrow(
        self,
        db: &Connection,
        fields: &Fields,
        pairing: &Pairing,
        need: Need,
        types: ChangeTypes,
    ) -> Result<Self> {
        let compared: Vec<ColumnId> = self.slots.iter().filter(|slot| slot.compared).map(|slot| slot.new.id).collect();
        let needless = match (need, pairing.matching, &self.old, &self.new) {
            (Need::Rows, ..) => return Ok(self),
            (Need::UpdatedCells, Matching::Never, ..) => compared.into_iter().collect(),
            (_, Matching::Rowid | Matching::Key | Matching::KeyThenRowid, Some(old), Some(new)) => {
                // The proof goes by rowid, so it holds only if the two rows of each pair have the same one.
                let comparable = self.shares_rowids && !self.slots.iter().any(Slot::is_swapped);
                let by_rowid = comparable && !pairing.facts.iter().flatten().any(|facts| facts.moved);
                if !by_rowid || (need == Need::Cells && self.may_show_whole_rows(db, fields, pairing, types)?) {
                    return Ok(self);
                }
                old.unchanged_in(&**new, &compared)?
            }
            _ => return Ok(self),
        };
        Ok(self.without(&needless, fields))
    }

    /// Whether the result may hold an insert or a delete. Only a large batch is worth a query to find out.
    fn may_show_whole_rows(
        &self,
        db: &Connection,
        fields: &Fields,
        pairing: &Pairing,
        types: ChangeTypes,
    ) -> Result<bool> {
        let probed;
        let facts = match &pairing.facts {
            _ if !types.insert && !types.delete => return Ok(false),
            Some(facts) => facts,
            None if self.is_small() => return Ok(true),
            None => {
                probed = probe(db, self, &[], fields, false)?;
                &probed
            }
        };
        Ok(facts.iter().any(|facts| (types.insert && facts.found) || (types.delete && facts.lost)))
    }
}
