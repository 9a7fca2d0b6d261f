//! The two sides of some steps that are read in one query.

use std::collections::{BTreeSet, HashMap, HashSet};
use std::sync::Arc;

use super::comparison::comparable;
use super::convert::{Missing, retype};
use super::fields::{Field, Fields, Thread};
use super::slot::Slot;
use super::source::{Side, Source, no_images};
use crate::host::Result;
use crate::sql::{Column, ColumnId, Rel, ident, join};

#[derive(Clone)]
pub struct Batch {
    pub slots: Vec<Slot>,
    /// None for a side that has no rows.
    pub old: Option<Arc<dyn Source>>,
    pub new: Option<Arc<dyn Source>>,
    /// Whether a rowid means the same row on both sides.
    pub shares_rowids: bool,
    /// Whether each step is one commit, so that a row written again with equal values counts as an update.
    pub single: bool,
    /// An upper bound on the rows that either side takes from files.
    pub rows: i64,
    /// An upper bound on their cells, counting those of columns that [`Self::without`] took out.
    pub cells: i64,
    /// If only the key pairs its rows and is known not to repeat: the columns that are the same in every pair.
    pub unchanged_by_key: Option<HashSet<ColumnId>>,
    /// Whether it is known that no key repeats in the table that it leaves.
    pub leaves_key_unique: bool,
    positions: HashMap<Thread, usize>,
}

fn positions(slots: &[Slot]) -> HashMap<Thread, usize> {
    slots.iter().enumerate().map(|(position, slot)| (slot.field.thread, position)).collect()
}

impl Batch {
    /// Of two states whose rowids are unrelated.
    pub fn new(slots: Vec<Slot>, [old, new]: [Option<Arc<dyn Source>>; 2], rows: i64) -> Self {
        let (positions, cells) = (positions(&slots), rows.saturating_mul(slots.len().max(1) as i64));
        Self {
            slots,
            old,
            new,
            shares_rowids: false,
            single: false,
            rows,
            cells,
            unchanged_by_key: None,
            leaves_key_unique: false,
            positions,
        }
    }

    pub(super) fn bound_rows(&mut self, most: i64) {
        self.rows = self.rows.min(most);
        self.cells = self.cells.min(most.saturating_mul(self.slots.len().max(1) as i64));
    }

    /// The batch with these columns no longer compared, and read only if the key or the filter needs them.
    pub(super) fn without(mut self, columns: &HashSet<ColumnId>, fields: &Fields) -> Self {
        let needed: HashSet<Thread> = fields.matched_or_filtered().map(|field| field.thread).collect();
        self.slots.iter_mut().for_each(|slot| slot.compared &= !columns.contains(&slot.new.id));
        self.slots.retain(|slot| slot.compared || needed.contains(&slot.field.thread));
        Self { positions: positions(&self.slots), ..self }
    }

    pub fn source(&self, side: Side) -> Option<&dyn Source> {
        if side == Side::Old { self.old.as_deref() } else { self.new.as_deref() }
    }

    pub(super) fn sources(&self) -> impl Iterator<Item = &Arc<dyn Source>> {
        self.old.iter().chain(&self.new)
    }

    /// Fails if reading it could show the writes that `with_transaction` has made so far.
    pub fn refuse_if_uncommitted(&self, nested: bool, table: &str) -> Result<()> {
        if nested && self.sources().any(|source| source.sees_uncommitted()) {
            bail!(
                "only DuckLake's own scans can read the past of {table}, and they would mix in the transaction's \
                 uncommitted writes. Make this call outside with_transaction"
            );
        }
        Ok(())
    }

    /// A bound on the rows of both sides together, if one is known without reading them.
    pub fn most_rows(&self) -> Option<i64> {
        self.sources().map(|source| source.most_rows()).sum()
    }

    pub fn two_sided(&self) -> bool {
        self.old.is_some() && self.new.is_some()
    }

    pub fn position(&self, field: &Field) -> Option<usize> {
        self.positions.get(&field.thread).copied()
    }

    /// The key's slots, if both sides have all of them.
    pub fn key_slots(&self, fields: &Fields) -> Option<Vec<usize>> {
        let on_both = |field| self.position(field).filter(|&position| self.slots[position].was.is_some());
        fields.key.iter().map(on_both).collect::<Option<Vec<_>>>().filter(|slots| !slots.is_empty())
    }

    /// One side as `__old_<what>` or `__new_<what>`: `step, rid, merged, hit`, and `v<position>` for these positions.
    ///
    /// `hit` is the row filter's verdict. With `only_hits` the filter reaches the scan, and other rows are left out.
    pub fn side(&self, side: Side, what: &str, positions: &[usize], fields: &Fields, only_hits: bool) -> Result<Rel> {
        let (name, columns) = (format!("__{}_{what}", side.word()), self.columns_read(side, positions, fields));
        let read = format!("{name}_read");
        let images =
            self.source(side).map_or_else(|| Ok(no_images(&read, &columns)), |rows| rows.images(&read, &columns))?;
        let own = ["step", "merged"].map(|name| (name.to_owned(), name.to_owned()));
        let carried: Vec<_> =
            own.into_iter().chain(positions.iter().map(|&at| (self.slots[at].read(side), format!("v{at}")))).collect();
        Ok(images.then(&name, self.filtered(side, &read, &carried, fields, only_hits)))
    }

    /// The stored columns that these slots and the row filter take from one side.
    pub(super) fn columns_read(&self, side: Side, positions: &[usize], fields: &Fields) -> Vec<&Column> {
        let filtered =
            fields.filter.iter().flat_map(|filter| &filter.fields).filter_map(|(_, field)| self.position(field));
        let read: BTreeSet<usize> = positions.iter().copied().chain(filtered).collect();
        let slots = read.into_iter().map(|at| &self.slots[at]);
        slots.filter(|slot| slot.is_stored(side)).map(|slot| slot.column(side)).collect()
    }

    /// `rid, hit` and each of `carried`, a value and its name, from `rows` that have `rid` and the columns read.
    pub(super) fn filtered(
        &self,
        side: Side,
        rows: &str,
        carried: &[(String, String)],
        fields: &Fields,
        only_hits: bool,
    ) -> String {
        let list = |item: fn(&str, &str) -> String| join(carried.iter().map(|(value, name)| item(value, name)), "");
        let Some(filter) = &fields.filter else {
            return format!(
                "SELECT rid, true AS hit{} FROM {rows}",
                list(|value, name| format!(", {value} AS {name}"))
            );
        };
        // The predicate sees the table's names, so ours step aside.
        let named = filter.fields.iter().map(|(name, field)| {
            format!(", {} AS {}", self.typed(side, field, |at| self.slots[at].read(side)), ident(name))
        });
        let hidden = list(|value, name| format!(", {value} AS __lakeledger_{name}"));
        let shown = list(|_, name| format!(", __lakeledger_{name} AS {name}"));
        let rows = format!("SELECT rid AS rowid{hidden}{} FROM {rows}", join(named, ""));
        match only_hits {
            true => format!("SELECT rowid AS rid, true AS hit{shown} FROM ({rows}) WHERE {}", filter.predicate),
            false => format!("SELECT rowid AS rid, {}::BOOLEAN AS hit{shown} FROM ({rows})", filter.predicate),
        }
    }

    /// A field's value on one side, in the type that results give it.
    pub fn typed(&self, side: Side, field: &Field, value: impl Fn(usize) -> String) -> String {
        self.position(field)
            .map_or_else(|| Missing::Null.value(&field.column), |at| self.slots[at].typed(side, value(at)))
    }

    /// A key column of one side, in a form that both sides share and that compares exactly.
    pub(super) fn key_value(&self, side: Side, position: usize) -> String {
        let (slot, value) = (&self.slots[position], format!("v{position}"));
        let value = if side == Side::Old { retype(&value, &slot.old, &slot.new) } else { value };
        comparable(&value, &slot.new.sql_type())
    }
}
