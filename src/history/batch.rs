//! Steps that are read in one query, and the two sides of their rows.

use std::collections::{BTreeSet, HashMap, HashSet};

use super::eras::Thread;
use super::fields::{Field, Fields};
use crate::host::Result;
use crate::lake::scan::{Images, Rowids, Side, no_images};
use crate::lake::{Column, ColumnId, Missing, Shape, both_blank, comparable, differs, retype};
use crate::sql::{ident, join};

/// One column of a batch, on both sides.
#[derive(Clone)]
pub struct Slot {
    pub field: Field,
    /// How the column is read on each side.
    pub old: Column,
    pub new: Column,
    /// Its definition on the old side. None if the step added it.
    pub was: Option<Column>,
    pub compared: bool,
}

/// Where one side's rows come from.
#[derive(Clone)]
pub enum Source {
    Empty,
    Table(Images),
    /// A query with the columns that [`Images::sql`] gives.
    Query(String),
}

#[derive(Clone)]
pub struct Batch {
    pub slots: Vec<Slot>,
    pub old: Source,
    pub new: Source,
    /// The era of each side.
    pub eras: (usize, usize),
    /// Whether each step is one commit, so that a row written again with equal values counts as an update.
    pub single: bool,
    /// What became of the rowids between the sides.
    pub rowids: Rowids,
    /// An upper bound on the rows that either side takes from files.
    pub rows: i64,
    /// An upper bound on their cells, counting those of columns that [`Self::without`] took out.
    pub cells: i64,
    positions: HashMap<Thread, usize>,
}

impl Slot {
    /// The slots for `after`'s columns that the call needs. `before` is the old side's schema, in its era.
    pub fn all(fields: &Fields, before: &[(Thread, Column)], after: &[(Thread, Column)], rebuilt: bool) -> Vec<Self> {
        let others = fields.matched_or_filtered().map(|field| (field.thread, (field, false)));
        let needed: HashMap<_, _> =
            others.chain(fields.compared.iter().map(|field| (field.thread, (field, true)))).collect();
        let before: HashMap<Thread, &Column> = before.iter().map(|(thread, column)| (*thread, column)).collect();
        let slot = |(thread, new): &(Thread, Column)| {
            let (&(field, compared), was) = (needed.get(thread)?, before.get(thread).map(|&was| was.clone()));
            let old = was.clone().filter(|was| rebuilt || was.id != new.id).unwrap_or_else(|| new.clone());
            Some(Self { field: field.clone(), old, new: new.clone(), was, compared })
        };
        after.iter().filter_map(slot).collect()
    }

    /// A replaced table lacks the columns that its successor brought.
    pub fn is_stored(&self, side: Side, rebuilt: bool) -> bool {
        side == Side::New || !rebuilt || self.was.is_some()
    }

    /// Whether each side has the field as another column, so that even a row that was not written may have changed.
    pub fn is_swapped(&self) -> bool {
        self.old.id != self.new.id
    }

    pub fn varies_in_size(&self) -> bool {
        let open = |column: &Column| {
            matches!(column.shape, Shape::List(_) | Shape::Map(_))
                || ["VARCHAR", "JSON", "BLOB", "VARIANT", "GEOMETRY"].iter().any(|name| column.is(name))
        };
        self.old.any(&open) || self.new.any(&open)
    }

    pub fn column(&self, side: Side) -> &Column {
        if side == Side::Old { &self.old } else { &self.new }
    }
}

impl Batch {
    pub fn new(slots: Vec<Slot>, [old, new]: [Source; 2], eras: (usize, usize), single: bool, rows: i64) -> Self {
        let positions = slots.iter().enumerate().map(|(position, slot)| (slot.field.thread, position)).collect();
        let cells = rows.saturating_mul(slots.len().max(1) as i64);
        Self { slots, old, new, eras, single, rowids: Rowids::Kept, rows, cells, positions }
    }

    pub fn bound_rows(&mut self, most: i64) {
        self.rows = self.rows.min(most);
        self.cells = self.cells.min(most.saturating_mul(self.slots.len().max(1) as i64));
    }

    /// The batch with these columns no longer compared, and read only if the key or the filter needs them.
    pub fn without(self, columns: &HashSet<ColumnId>, fields: &Fields) -> Self {
        let needed: HashSet<Thread> = fields.matched_or_filtered().map(|field| field.thread).collect();
        let slots = self
            .slots
            .into_iter()
            .map(|slot| Slot { compared: slot.compared && !columns.contains(&slot.new.id), ..slot });
        let slots = slots.filter(|slot| slot.compared || needed.contains(&slot.field.thread)).collect();
        Self {
            cells: self.cells,
            rowids: self.rowids,
            ..Self::new(slots, [self.old, self.new], self.eras, self.single, self.rows)
        }
    }

    /// Across a rebuild, rowids mean nothing and a column may have any other type.
    pub fn rebuilt(&self) -> bool {
        self.eras.0 != self.eras.1
    }

    /// Whether a rowid means the same row on both sides.
    pub fn shares_rowids(&self) -> bool {
        !self.rebuilt() && self.rowids < Rowids::Replaced
    }

    pub fn is_fenced(&self) -> bool {
        [&self.old, &self.new].iter().any(|side| matches!(side, Source::Table(images) if images.is_fenced()))
    }

    /// Fails if reading it could show the writes that `with_transaction` has made so far.
    pub fn refuse_if_uncommitted(&self, nested: bool, table: &str) -> Result<()> {
        if nested && self.is_fenced() {
            bail!(
                "only DuckLake's own scans can read the past of {table}, and they would mix in the transaction's \
                 uncommitted writes. Make this call outside with_transaction"
            );
        }
        Ok(())
    }

    /// Whether it is known to have no rows.
    pub fn is_empty(&self) -> bool {
        self.most_rows() == Some(0)
    }

    /// A bound on the rows of both sides together, if their files alone give one.
    pub fn most_rows(&self) -> Option<i64> {
        let rows = |source: &Source| match source {
            Source::Empty => Some(0),
            Source::Table(images) => images.most_rows(),
            Source::Query(_) => None,
        };
        Some(rows(&self.old)? + rows(&self.new)?)
    }

    pub fn two_sided(&self) -> bool {
        !matches!(self.old, Source::Empty) && !matches!(self.new, Source::Empty)
    }

    pub fn position(&self, field: &Field) -> Option<usize> {
        self.positions.get(&field.thread).copied()
    }

    /// The key's slots, if both sides have all of them.
    pub fn key_slots(&self, fields: &Fields) -> Option<Vec<usize>> {
        let on_both = |field| self.position(field).filter(|&position| self.slots[position].was.is_some());
        fields.key.iter().map(on_both).collect::<Option<Vec<_>>>().filter(|slots| !slots.is_empty())
    }

    /// One side as `step, rid, merged, hit`, and `v<position>` for each of `positions`.
    ///
    /// `hit` is the row filter's verdict. With `only_hits` the filter reaches the scan, and other rows are left out.
    pub fn side(&self, side: Side, positions: &[usize], fields: &Fields, only_hits: bool) -> Result<String> {
        let columns = self.columns_read(side, positions, fields);
        let images = match self.source(side) {
            Source::Empty => no_images(&columns),
            Source::Table(images) => images.sql(&columns)?,
            Source::Query(query) => query.clone(),
        };
        let own = ["step", "merged"].map(|name| (name.to_owned(), name.to_owned()));
        let carried: Vec<_> =
            own.into_iter().chain(positions.iter().map(|&at| (self.read_value(side, at), format!("v{at}")))).collect();
        Ok(self.filtered(side, &images, &carried, fields, only_hits))
    }

    pub fn source(&self, side: Side) -> &Source {
        if side == Side::Old { &self.old } else { &self.new }
    }

    /// The stored columns that these slots and the row filter take from one side.
    pub fn columns_read(&self, side: Side, positions: &[usize], fields: &Fields) -> Vec<&Column> {
        let filtered =
            fields.filter.iter().flat_map(|filter| &filter.fields).filter_map(|(_, field)| self.position(field));
        let read: BTreeSet<usize> = positions.iter().copied().chain(filtered).collect();
        let slots = read.into_iter().map(|at| &self.slots[at]);
        slots.filter(|slot| slot.is_stored(side, self.rebuilt())).map(|slot| slot.column(side)).collect()
    }

    fn read_value(&self, side: Side, position: usize) -> String {
        let slot = &self.slots[position];
        let column = slot.column(side);
        if slot.is_stored(side, self.rebuilt()) { format!("c{}", column.id) } else { Missing::Null.value(column) }
    }

    /// `rid, hit` and each of `carried`, a value and its name, from `rows` that have `rid` and the columns read.
    pub fn filtered(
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
                "SELECT rid, true AS hit{} FROM ({rows})",
                list(|value, name| format!(", {value} AS {name}"))
            );
        };
        // The predicate sees the table's names, so ours step aside.
        let named = filter.fields.iter().map(|(name, field)| {
            format!(", {} AS {}", self.typed(side, field, |at| self.read_value(side, at)), ident(name))
        });
        let hidden = list(|value, name| format!(", {value} AS __lakeledger_{name}"));
        let shown = list(|_, name| format!(", __lakeledger_{name} AS {name}"));
        let rows = format!("SELECT rid AS rowid{hidden}{} FROM ({rows})", join(named, ""));
        match only_hits {
            true => format!("SELECT rowid AS rid, true AS hit{shown} FROM ({rows}) WHERE {}", filter.predicate),
            false => format!("SELECT rowid AS rid, {}::BOOLEAN AS hit{shown} FROM ({rows})", filter.predicate),
        }
    }

    /// A field's value on one side, in the type that results give it. It is NULL from before the column existed.
    pub fn typed(&self, side: Side, field: &Field, value: impl Fn(usize) -> String) -> String {
        let existed = |&position: &usize| side == Side::New || self.slots[position].was.is_some();
        let Some(position) = self.position(field).filter(existed) else { return Missing::Null.value(&field.column) };
        let slot = &self.slots[position];
        let (column, era) = match (side, &slot.was) {
            (Side::Old, Some(was)) => (without_added_fields(&slot.old, was), self.eras.0),
            _ => (slot.new.clone(), self.eras.1),
        };
        field.carry(value(position), &column, era)
    }

    /// A key column of one side, in a form that both sides share and that compares exactly.
    pub fn key_value(&self, side: Side, position: usize) -> String {
        let (slot, value) = (&self.slots[position], format!("v{position}"));
        let value = if side == Side::Old { retype(&value, &slot.old, &slot.new) } else { value };
        comparable(&value, &slot.new.sql_type())
    }

    /// Whether a slot's cell changed, given the columns `kind`, `o<position>` and `n<position>` of a pair.
    pub fn changed(&self, position: usize, nan_is_null: bool) -> String {
        let (slot, old, new) = (&self.slots[position], format!("o{position}"), format!("n{position}"));
        let mut changed = differs(&old, &slot.old.sql_type(), &new, &slot.new.sql_type());
        if let Some(blank) = both_blank(&old, &slot.old.sql_type(), &new, &slot.new.sql_type()).filter(|_| nan_is_null)
        {
            changed += &format!(" AND NOT (kind = 'update' AND {blank})");
        }
        if slot.was.is_none() {
            changed += " AND kind <> 'delete'";
        }
        changed
    }
}

/// `column` without the struct fields that `was` does not have yet.
fn without_added_fields(column: &Column, was: &Column) -> Column {
    let keep = |child: &Column| {
        was.children().iter().find(|old| old.id == child.id).map(|old| without_added_fields(child, old))
    };
    let same = |child: &Column| keep(child).unwrap_or_else(|| child.clone());
    let shape = match &column.shape {
        Shape::Plain(_) => column.shape.clone(),
        Shape::Struct(fields) => Shape::Struct(fields.iter().filter_map(keep).collect()),
        Shape::List(element) => Shape::List(Box::new(same(element))),
        Shape::Map(pair) => Shape::Map(Box::new([same(&pair[0]), same(&pair[1])])),
    };
    Column { shape, ..column.clone() }
}
