//! Finds where in the files a row filter's hits lie, so that later queries read only those parts and their deletes.

use super::History;
use super::batch::{Batch, Source};
use super::fields::{Field, RowFilter};
use crate::host::Result;
use crate::lake::scan::{Side, Stretches};
use crate::sql::lex::{Token, TokenKind};
use crate::sql::{fill, same_name};

/// At most one stretch in every 65,536 rows, which is about half a row group.
const STRETCHES: &str = "
    SELECT {side}, file, min(pos), max(pos) FROM ({hits}) GROUP BY file, pos >> 16";

const PLAIN_WORDS: &str = "= < > ! ( ) , . - NOT IN IS NULL BETWEEN DISTINCT FROM";
/// These make a constant that is not text.
const TYPED_WORDS: &str = "TRUE FALSE DATE TIMESTAMP";

/// Whether a filter only compares columns with constants. The search tries it on every stored row, so it must fail on
/// none that the call would not have read.
fn cannot_fail(filter: &RowFilter, batch: &Batch) -> bool {
    let same_type = |field: &Field| {
        let slot = batch.position(field).map(|at| &batch.slots[at]);
        slot.is_none_or(|slot| [&slot.old, &slot.new].iter().all(|own| own.sql_type() == field.column.sql_type()))
    };
    let field =
        |token: &Token| filter.fields.iter().find(|(name, _)| token.name().is_some_and(|own| same_name(&own, name)));
    let among = |token: &Token, words: &str| words.split(' ').any(|word| token.is(word));
    let compares = |test: &[Token]| {
        let test = &test[test.iter().take_while(|token| among(token, "( NOT")).count()..];
        let (column, rest) = match test {
            [first, next, ..] if (field(first).is_some() || first.is("rowid")) && !among(next, "( -") => {
                (field(first), &test[1..])
            }
            // What follows the AND of a BETWEEN has no column.
            _ => (None, test),
        };
        // Text that is compared with anything else is cast.
        let is_text = column.is_some_and(|(_, field)| field.column.any(&|part| part.is("VARCHAR") || part.is("JSON")));
        let constant = |token: &Token| {
            let typed = among(token, TYPED_WORDS) || token.text.starts_with(|first: char| first.is_ascii_digit());
            token.kind == TokenKind::Text || among(token, PLAIN_WORDS) || (typed && !is_text)
        };
        rest.iter().all(|token| constant(token) && field(token).is_none())
    };
    filter.fields.iter().all(|(_, field)| same_type(field))
        && filter.predicate.tokens().split(|token| token.is("AND") || token.is("OR")).all(compares)
}

impl History {
    /// A batch with all the hits of this one, and fewer of its other rows. None without a row filter.
    pub(super) fn around_hits(&self, batch: &Batch) -> Result<Option<Batch>> {
        let Some(filter) = &self.fields.filter else { return Ok(None) };
        if !cannot_fail(filter, batch) {
            return Ok(Some(batch.clone()));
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
