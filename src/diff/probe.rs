//! Looks at just the rowids or keys of a batch, to learn whether they can be trusted to pair its rows.

use super::batch::Batch;
use super::fields::Fields;
use super::source::{Side, TEMPORARY_ROWIDS, merged};
use crate::host::{Connection, Result};
use crate::sql::{Rel, fill, join, literal};

/// What one step's identities, which are its keys or its rowids, look like.
pub struct Facts {
    pub step: i64,
    /// An identity that stands twice on one side, as text.
    pub repeated: Option<String>,
    /// The same among those of which the row filter keeps some row.
    pub repeated_hit: Option<String>,
    /// Whether the only repeated key is the one that is all NULL.
    pub only_blank_repeats: bool,
    /// Whether a repeated identity is on both sides, where it would pair wrongly.
    pub ambiguous: bool,
    /// Whether some identity is only on the old side, and some only on the new.
    pub lost: bool,
    pub found: bool,
    pub both_sides: bool,
    /// Whether some key has another rowid on the new side.
    pub moved: bool,

    replaces_temporary: bool,
    /// The worst of `merged` among the new rows, and among those with no partner.
    merged: i64,
    merged_alone: i64,
}

impl Facts {
    pub fn repeats_rowids(&self) -> bool {
        self.both_sides && (self.replaces_temporary || self.ambiguous)
    }

    /// Whether a merge may have given updated rows new rowids. `was_sorted` is asked only when it decides.
    pub fn seems_renumbered(&self, was_sorted: impl FnOnce() -> Result<bool>) -> Result<bool> {
        // A renumbered update leaves its old row with no partner, unless a sort has shuffled rowids among the pairs.
        Ok(self.both_sides
            && match self.merged {
                merged::BY_POSITION => self.lost || was_sorted()?,
                _ => self.lost && self.merged_alone != merged::NO,
            })
    }
}

const IDENTITIES: &str = "
    SELECT *, olds > 1 OR images - olds > 1 AS repeats FROM (
        SELECT step, {names}, sum(is_old)::BIGINT AS olds, count(*) AS images, max(merged) AS merged, {rids} AS rids,
               bool_or(hit) AS hit
        FROM keys GROUP BY step, {names}
    )";

const FACTS: &str = "
    SELECT step,
           min({shown}) FILTER (repeats) AS repeated,
           min({shown}) FILTER (repeats AND hit) AS repeated_hit,
           NOT coalesce(bool_or(repeats AND NOT ({blank})), false) AS only_blank_repeats,
           bool_or(repeats AND olds > 0 AND olds < images) AS ambiguous,
           bool_or(olds = images) AS lost, bool_or(olds = 0) AS found,
           bool_or(olds > 0) AND bool_or(olds < images) AS both_sides,
           coalesce(bool_or(olds > 0 AND olds < images AND rids <> 0), false) AS moved,
           {temporary} AS replaces_temporary,
           max(merged)::BIGINT AS worst_merged, max(CASE WHEN olds = 0 THEN merged ELSE 0 END)::BIGINT AS merged_alone
    FROM identities GROUP BY step";

/// Both sides as `keys`: `step, rid, hit, is_old, merged` and the identity's parts `k0`, `k1` and so on.
pub(super) fn keys(batch: &Batch, key: &[usize], fields: &Fields, only_hits: bool) -> Result<Rel> {
    let select = |side: Side, marks: &str| {
        let parts = key.iter().enumerate().map(|(index, &at)| format!("{} AS k{index}", batch.key_value(side, at)));
        let parts = if key.is_empty() { "rid AS k0".to_owned() } else { join(parts, ", ") };
        format!("SELECT step, rid, hit, {marks}, {parts} FROM __{}_keys", side.word())
    };
    let (old, new) = (select(Side::Old, "1 AS is_old, 0 AS merged"), select(Side::New, "0 AS is_old, merged"));
    let side = |side| batch.side(side, "keys", key, fields, only_hits);
    Ok(side(Side::Old)?.beside(side(Side::New)?).then("keys", format!("{old}\nUNION ALL\n{new}")))
}

/// The facts of each step that has rows, in order. An empty `key` asks about rowids.
pub fn probe(db: &Connection, batch: &Batch, key: &[usize], fields: &Fields, only_hits: bool) -> Result<Vec<Facts>> {
    if batch.most_rows() == Some(0) {
        return Ok(Vec::new());
    }
    let parts = || (0..key.len().max(1)).map(|index| format!("k{index}"));
    let names =
        key.iter().map(|&at| batch.slots[at].field.column.name.as_str()).chain(key.is_empty().then_some("rowid"));
    let temporary =
        if key.is_empty() { format!("bool_or(olds > 0 AND k0 >= {TEMPORARY_ROWIDS})") } else { "false".into() };
    let rids = if key.is_empty() { "0" } else { "bit_xor(rid)" };
    let shown = format!("CASE WHEN repeats THEN {} END", describe_key(names.zip(parts())));
    let blank = join(parts().map(|part| format!("{part} IS NULL")), " AND ");
    let query = keys(batch, key, fields, only_hits)?
        .then("identities", fill(IDENTITIES, &[("names", &join(parts(), ", ")), ("rids", rids)]))
        .then("facts", fill(FACTS, &[("shown", &shown), ("blank", &blank), ("temporary", &temporary)]));
    let mut facts = Vec::new();
    for row in db.query_files(&query.to_string())? {
        facts.push(Facts {
            step: row.named("step")?,
            repeated: row.named("repeated")?,
            repeated_hit: row.named("repeated_hit")?,
            only_blank_repeats: row.named("only_blank_repeats")?,
            ambiguous: row.named("ambiguous")?,
            lost: row.named("lost")?,
            found: row.named("found")?,
            both_sides: row.named("both_sides")?,
            moved: row.named("moved")?,
            replaces_temporary: row.named("replaces_temporary")?,
            merged: row.named("worst_merged")?,
            merged_alone: row.named("merged_alone")?,
        });
    }
    facts.sort_by_key(|facts| facts.step);
    Ok(facts)
}

/// Whether two hits of the new side share a key. It takes a fraction of the time of [`probe`], which tells which.
pub fn may_repeat(db: &Connection, batch: &Batch, key: &[usize], fields: &Fields) -> Result<bool> {
    let parts = join(key.iter().map(|&at| batch.key_value(Side::New, at)), ", ");
    let rows = batch.side(Side::New, "keys", key, fields, true)?;
    let repeats =
        rows.then("repeats", format!("SELECT 1 FROM __new_keys GROUP BY {parts} HAVING count(*) > 1 LIMIT 1"));
    Ok(!db.query_files(&repeats.to_string())?.is_empty())
}

/// Text such as `id = 7, visit = 2`, from names and their values.
pub fn describe_key<'a>(parts: impl IntoIterator<Item = (&'a str, String)>) -> String {
    let part = |(name, value)| format!("{} || coalesce(({value})::VARCHAR, 'NULL')", literal(&format!("{name} = ")));
    join(parts.into_iter().map(part), " || ', ' || ")
}

/// The facts about a batch's rowids. There are none where the sources alone show that they are sound.
pub fn probe_rowids(db: &Connection, batch: &Batch, fields: &Fields) -> Result<Vec<Facts>> {
    match (&batch.old, &batch.new) {
        (Some(old), Some(new)) if batch.shares_rowids => {
            if new.has_sound_rowids(Side::New)? && old.has_sound_rowids(Side::Old)? {
                return Ok(Vec::new());
            }
            probe(db, batch, &[], fields, false)
        }
        _ => Ok(Vec::new()),
    }
}
