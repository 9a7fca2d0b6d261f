//! Leaves out of a batch the columns in which the caller would find nothing. Most commits change few columns.

use super::batch::{Batch, Slot, Source};
use super::pairing::Pairing;
use super::pairs::Matching;
use super::probe::probe;
use super::{ChangeTypes, History};
use crate::host::Result;
use crate::lake::ColumnId;

/// What a function reads of each changed row.
#[derive(Clone, Copy, PartialEq)]
pub enum Need {
    Rows,
    /// An update's changed cells, and all those of an insert or a delete.
    Cells,
    /// Only an update's changed cells.
    UpdatedCells,
}

impl History {
    pub(super) fn narrow(&self, batch: Batch, pairing: &Pairing, need: Need, types: ChangeTypes) -> Result<Batch> {
        let compared: Vec<ColumnId> = batch.slots.iter().filter(|slot| slot.compared).map(|slot| slot.new.id).collect();
        let needless = match (need, pairing.matching, &batch.old, &batch.new) {
            (Need::Rows, ..) => return Ok(batch),
            (Need::UpdatedCells, Matching::Never, ..) => compared.into_iter().collect(),
            (_, Matching::Rowid | Matching::Key | Matching::KeyThenRowid, Source::Table(old), Source::Table(new)) => {
                // The proof goes by rowid, so it holds only if the two rows of each pair have the same one.
                let comparable = batch.shares_rowids() && !batch.slots.iter().any(Slot::is_swapped);
                let by_rowid = comparable && !pairing.facts.iter().flatten().any(|facts| facts.moved);
                if !by_rowid || (need == Need::Cells && self.may_show_whole_rows(&batch, pairing, types)?) {
                    return Ok(batch);
                }
                old.unchanged_in(new, &compared)?
            }
            _ => return Ok(batch),
        };
        Ok(batch.without(&needless, &self.fields))
    }

    /// Whether the result may hold an insert or a delete. Only a large batch is worth a query to find out.
    fn may_show_whole_rows(&self, batch: &Batch, pairing: &Pairing, types: ChangeTypes) -> Result<bool> {
        let probed;
        let facts = match &pairing.facts {
            _ if !types.insert && !types.delete => return Ok(false),
            Some(facts) => facts,
            None if batch.is_small() => return Ok(true),
            None => {
                probed = probe(&self.lake.db, batch, &[], &self.fields, false)?;
                &probed
            }
        };
        Ok(facts.iter().any(|facts| (types.insert && facts.found) || (types.delete && facts.lost)))
    }
}
