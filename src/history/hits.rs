//! Finds where in the files a row filter's hits lie, so that later queries read only those parts and their deletes.

use super::History;
use super::batch::{Batch, Source};
use crate::host::Result;
use crate::lake::scan::{Side, Stretches};
use crate::sql::fill;

/// At most one stretch in every 65,536 rows, which is about half a row group.
const STRETCHES: &str = "
    SELECT {side}, file, min(pos), max(pos) FROM ({hits}) GROUP BY file, pos >> 16";

impl History {
    /// A batch with all the hits of this one, and fewer of its other rows. None without a row filter.
    pub(super) fn around_hits(&self, batch: &Batch) -> Result<Option<Batch>> {
        if self.fields.filter.is_none() {
            return Ok(None);
        }
        let carried = ["file", "pos"].map(|name| (name.to_owned(), name.to_owned()));
        let query = |(index, side): (usize, Side)| {
            let Source::Table(images) = batch.source(side) else { return None };
            let rows = images.file_rows(&batch.columns_read(side, &[], &self.fields))?;
            let hits = batch.filtered(side, &rows, &carried, &self.fields, true);
            Some(fill(STRETCHES, &[("side", &index.to_string()), ("hits", &hits)]))
        };
        let queries: Vec<String> = [Side::Old, Side::New].into_iter().enumerate().filter_map(query).collect();
        let mut near = batch.clone();
        if queries.is_empty() {
            return Ok(Some(near));
        }
        let mut rows = self.lake.db.query_files(&queries.join(" UNION ALL "))?;
        rows.sort_by_cached_key(|row| row.get::<i64>(2).ok());
        let mut found = [Stretches::default(), Stretches::default()];
        for row in rows {
            found[row.get::<i64>(0)? as usize].add(row.get(1)?, row.get(2)?..=row.get(3)?);
        }
        if !near.is_fenced() {
            near.bound_rows(found[0].rows().max(found[1].rows()));
        }
        for (source, stretches) in [&mut near.old, &mut near.new].into_iter().zip(found) {
            if let Source::Table(images) = source {
                images.keep_to(stretches);
            }
        }
        Ok(Some(near))
    }
}
