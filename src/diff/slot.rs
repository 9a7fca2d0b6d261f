//! One column of a batch, on both sides.

use std::collections::{HashMap, HashSet};

use super::comparison::{Comparison, differs};
use super::convert::{Missing, Replacement, carry};
use super::fields::{Field, Fields, Thread};
use super::source::Side;
use crate::sql::types::Type;
use crate::sql::{Column, Shape};

#[derive(Clone, PartialEq)]
pub struct Slot {
    pub field: Field,
    /// How the column is read on each side.
    pub old: Column,
    pub new: Column,
    /// Its definition on the old side. None if the step added it.
    pub was: Option<Column>,
    pub compared: bool,
    /// Whether the sides are unrelated tables, so that the old one has no default for a column that it lacks.
    apart: bool,
    /// Whether the step dropped it. It returns later, so the old side's rows show it.
    leaves: bool,
    /// What lies between each side's column and the field's.
    replacements: [Vec<Replacement>; 2],
}

impl Slot {
    /// The slots for `after`'s columns that the call needs. `before` is the old side's schema.
    pub fn all(
        fields: &Fields,
        [before, after]: [&[(Thread, Column)]; 2],
        apart: bool,
        replacements: impl Fn(&Field, Side, &Column) -> Vec<Replacement>,
    ) -> Vec<Self> {
        let others = fields.matched_or_filtered().map(|field| (field.thread, (field, false)));
        let needed: HashMap<_, _> =
            others.chain(fields.compared.iter().map(|field| (field.thread, (field, true)))).collect();
        let stays: HashSet<Thread> = after.iter().map(|(thread, _)| *thread).collect();
        let leaving = |(thread, was): &(Thread, Column)| {
            let &(field, _) = needed.get(thread).filter(|(field, _)| field.live)?;
            if stays.contains(thread) || fields.key.iter().any(|part| part.thread == *thread) {
                return None;
            }
            let (old, new, replacements) =
                (was.clone(), was.clone(), [replacements(field, Side::Old, was), Vec::new()]);
            let (field, was) = (field.clone(), Some(was.clone()));
            Some(Self { field, old, new, was, compared: false, apart, leaves: true, replacements })
        };
        let leaving: Vec<Self> = before.iter().filter_map(leaving).collect();
        let before: HashMap<Thread, &Column> = before.iter().map(|(thread, column)| (*thread, column)).collect();
        let slot = |(thread, new): &(Thread, Column)| {
            let (&(field, compared), was) = (needed.get(thread)?, before.get(thread).map(|&was| was.clone()));
            let old = was.clone().filter(|was| apart || was.id != new.id).unwrap_or_else(|| new.clone());
            let of_old = was.as_ref().map_or(Vec::new(), |_| replacements(field, Side::Old, &old));
            let replacements = [of_old, replacements(field, Side::New, new)];
            Some(Self {
                field: field.clone(),
                old,
                new: new.clone(),
                was,
                compared,
                apart,
                leaves: false,
                replacements,
            })
        };
        after.iter().filter_map(slot).chain(leaving).collect()
    }

    /// Whether a side can be asked for it.
    pub fn is_stored(&self, side: Side) -> bool {
        if side == Side::New { !self.leaves } else { !self.apart || self.was.is_some() }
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

    /// Its value in a row of a source's images.
    pub(super) fn read(&self, side: Side) -> String {
        let column = self.column(side);
        if self.is_stored(side) { format!("c{}", column.id) } else { Missing::Null.value(column) }
    }

    /// A value of one side in the type that results give it. It is NULL from before the column existed.
    pub(super) fn typed(&self, side: Side, value: String) -> String {
        match (side, &self.was) {
            (Side::New, _) if self.leaves => Missing::Null.value(&self.field.column),
            (Side::New, _) => carry(value, &self.new, &self.replacements[1], &self.field.column),
            (Side::Old, None) => Missing::Null.value(&self.field.column),
            (Side::Old, Some(was)) => {
                carry(value, &without_added_fields(&self.old, was), &self.replacements[0], &self.field.column)
            }
        }
    }

    /// Whether the cell changed, given the columns `kind`, `o<position>` and `n<position>` of a pair.
    pub(super) fn changed(&self, position: usize, fields: &Fields) -> String {
        let (old, new) = (format!("o{position}"), format!("n{position}"));
        let (was, is) = (self.old.sql_type(), self.new.sql_type());
        let mut changed = differs(&old, &was, &new, &is);
        // An edit of the key makes another row of it, however small.
        let is_key = fields.key.iter().any(|field| field.thread == self.field.thread);
        let exact = Comparison { nan_is_null: fields.comparison.nan_is_null, ..Comparison::default() };
        let comparison = if is_key { &exact } else { &fields.comparison };
        if let Some(excuse) =
            comparison.excuses(&self.field.column.name, &old, &Type::Plain(was), &new, &Type::Plain(is))
        {
            changed = format!("CASE WHEN {changed} THEN NOT (kind = 'update' AND {excuse}) ELSE false END");
        }
        if self.was.is_none() {
            changed += " AND kind <> 'delete'";
        }
        changed
    }
}

/// `column` without the struct fields that `was` does not have yet.
pub fn without_added_fields(column: &Column, was: &Column) -> Column {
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
