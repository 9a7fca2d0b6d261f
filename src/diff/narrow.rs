//! Leaves out of a batch the columns and rows in which the caller would find nothing. Most commits change few of either.

use super::batch::Batch;
use super::change_types::ChangeTypes;
use super::fields::Fields;
use super::pairs::{Matching, Pairing};
use super::probe::probe;
use super::slot::Slot;
use super::source::Side;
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
    /// Those, and the rows that only got another rowid.
    Moves,
}

/// Equal bytes are not the only equal values of these.
const INEXACT_KEYS: [&str; 4] = ["FLOAT", "DOUBLE", "ZONE", "INTERVAL"];

impl Batch {
    /// Without the rows that a reload brought again just as they were.
    pub fn without_reloaded(mut self, fields: &Fields, need: Need) -> Result<Self> {
        let is_wanted = matches!(need, Need::Cells | Need::UpdatedCells) && fields.filter.is_none();
        let (Some(old), Some(new), Some(key), true) = (&self.old, &self.new, self.key_slots(fields), is_wanted) else {
            return Ok(self);
        };
        let is_exact = |&at: &usize| !INEXACT_KEYS.iter().any(|name| self.slots[at].new.sql_type().contains(name));
        let is_alike = |slot: &Slot| slot.was.as_ref().is_some_and(|was| was.shape == slot.new.shape);
        if !key.iter().all(is_exact) || !self.slots.iter().all(|slot| slot.is_stored(Side::New) && is_alike(slot)) {
            return Ok(self);
        }
        let columns: Vec<_> = self.slots.iter().map(|slot| [slot.old.id, slot.new.id]).collect();
        let Some(reload) = old.reloaded_in(&**new, &columns, &key, self.shares_rowids)? else { return Ok(self) };
        (self.unchanged_by_key, self.leaves_key_unique) = (Some(reload.unchanged), reload.is_whole_table);
        if let Some(([old, new], most)) = reload.rest {
            (self.old, self.new) = (Some(old), Some(new));
            self.bound_rows(most);
        }
        Ok(self)
    }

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
            (Need::UpdatedCells | Need::Moves, Matching::Never, ..) => compared.into_iter().collect(),
            (_, Matching::Rowid | Matching::Key | Matching::KeyThenRowid, Some(old), Some(new)) => {
                // The proof goes by rowid, so it holds only if the two rows of each pair have the same one.
                let comparable = self.shares_rowids && !self.slots.iter().any(Slot::is_swapped);
                let by_rowid = comparable && !pairing.facts.iter().flatten().any(|facts| facts.moved);
                let by_key = self.unchanged_by_key.clone().filter(|_| pairing.matching == Matching::Key);
                if !(by_rowid || by_key.is_some())
                    || (need == Need::Cells && self.may_show_whole_rows(db, fields, pairing, types)?)
                {
                    return Ok(self);
                }
                by_key.map_or_else(|| old.unchanged_in(&**new, &compared), Ok)?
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
                let key = self.key_slots(fields).filter(|_| pairing.matching != Matching::Rowid);
                probed = probe(db, self, &key.unwrap_or_default(), fields, false)?;
                &probed
            }
        };
        Ok(facts.iter().any(|facts| (types.insert && facts.found) || (types.delete && facts.lost)))
    }
}
