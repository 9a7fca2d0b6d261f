//! Finds where in the files a row filter's hits lie, so that later queries read only those parts and their deletes.

use super::batch::Batch;
use super::fields::{Field, Fields};
use super::source::Side;
use super::stretches::Stretches;
use crate::host::{Connection, Result};
use crate::sql::fill;

/// At most one stretch in every 65,536 rows, which is about half a row group.
const STRETCHES: &str = "
    SELECT {side} AS side, file, min(pos) AS first, max(pos) AS last FROM ({hits}) GROUP BY file, pos >> 16";

impl Batch {
    /// A batch with all the hits of this one, and fewer of its other rows. None without a row filter.
    pub fn around_hits(&self, db: &Connection, fields: &Fields) -> Result<Option<Self>> {
        let Some(filter) = &fields.filter else { return Ok(None) };
        let same_type = |field: &Field| {
            let slot = self.position(field).map(|at| &self.slots[at]);
            slot.is_none_or(|slot| [&slot.old, &slot.new].iter().all(|own| own.sql_type() == field.column.sql_type()))
        };
        // The search tries the filter on every stored row, so it must fail on none that the call would not have read.
        if !filter.cannot_fail || !filter.fields.iter().all(|(_, field)| same_type(field)) {
            return Ok(Some(self.clone()));
        }
        let carried = ["file", "pos"].map(|name| (name.to_owned(), name.to_owned()));
        let query = |(index, side): (usize, Side)| {
            let rows = self.source(side)?.file_rows(&self.columns_read(side, &[], fields))?;
            let hits = self.filtered(side, &format!("({rows})"), &carried, fields, true);
            Some(fill(STRETCHES, &[("side", &index.to_string()), ("hits", &hits)]))
        };
        let queries: Vec<String> = [Side::Old, Side::New].into_iter().enumerate().filter_map(query).collect();
        let mut near = self.clone();
        if queries.is_empty() {
            return Ok(Some(near));
        }
        let mut rows = db.query_files(&queries.join(" UNION ALL "))?;
        rows.sort_by_cached_key(|row| row.named::<i64>("first").ok());
        let mut found = [Stretches::default(), Stretches::default()];
        for row in rows {
            found[row.named::<i64>("side")? as usize].add(row.named("file")?, row.named("first")?..=row.named("last")?);
        }
        let (most, mut bounded) = (found[0].rows().max(found[1].rows()), true);
        for (source, stretches) in [&mut near.old, &mut near.new].into_iter().zip(found) {
            let Some(source) = source else { continue };
            match source.within(stretches) {
                Some(narrower) => *source = narrower,
                None => bounded = false,
            }
        }
        if bounded {
            near.bound_rows(most);
        }
        Ok(Some(near))
    }
}
