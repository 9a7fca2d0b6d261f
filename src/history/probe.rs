//! Looks at just the rowids or keys of a batch, to learn whether they can be trusted to pair its rows.

use super::batch::{Batch, Source};
use super::fields::Fields;
use crate::host::{Connection, Result};
use crate::lake::SnapshotId;
use crate::lake::scan::{Side, TEMPORARY_ROWIDS, merged};
use crate::sql::{fill, join, literal};

/// What one step's identities, which are its keys or its rowids, look like.
pub struct Facts {
    pub step: SnapshotId,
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

/// Why a step's rows cannot be paired by rowid.
#[derive(Debug, Clone, Copy, PartialEq)]
pub enum Doubt {
    Repeated,
    Renumbered,
    /// The commit itself numbered its rows afresh.
    Restarted,
}

impl Doubt {
    pub fn cause(self, table: &str, step: SnapshotId) -> String {
        match self {
            Self::Repeated => format!(
                "snapshot {step} replaces rows of {table} that have temporary or repeated rowids. DuckLake gives those \
                 to rows that one transaction inserts and then updates"
            ),
            Self::Restarted => format!(
                "the writer of snapshot {step} gave rows of {table} the rowids of rows that it replaced, so updates \
                 cannot be told from deletes and inserts"
            ),
            Self::Renumbered => format!(
                "snapshot {step} removed and added rows of {table}, and a later merge of its files (CHECKPOINT runs \
                 one) may have renumbered their rowids, so updates cannot be told from deletes and inserts"
            ),
        }
    }
}

impl Facts {
    pub fn repeats_rowids(&self) -> bool {
        self.both_sides && (self.replaces_temporary || self.ambiguous)
    }

    /// `was_sorted` is asked only when it decides.
    pub fn doubt(&self, was_sorted: impl FnOnce() -> Result<bool>) -> Result<Option<Doubt>> {
        if self.repeats_rowids() {
            return Ok(Some(Doubt::Repeated));
        }
        // A renumbered update leaves its old row with no partner, unless a sort has shuffled rowids among the pairs.
        let renumbered = self.both_sides
            && match self.merged {
                merged::BY_POSITION => self.lost || was_sorted()?,
                _ => self.lost && self.merged_alone != merged::NO,
            };
        Ok(renumbered.then_some(Doubt::Renumbered))
    }
}

const FACTS: &str = "
    SELECT step,
           min({shown}) FILTER (repeats),
           NOT coalesce(bool_or(repeats AND NOT ({blank})), false),
           bool_or(repeats AND olds > 0 AND olds < images),
           bool_or(olds = images), bool_or(olds = 0), bool_or(olds > 0) AND bool_or(olds < images),
           {temporary},
           max(merged)::BIGINT, max(CASE WHEN olds = 0 THEN merged ELSE 0 END)::BIGINT,
           coalesce(bool_or(olds > 0 AND olds < images AND rids <> 0), false),
           min({shown}) FILTER (repeats AND hit)
    FROM (
        SELECT *, olds > 1 OR images - olds > 1 AS repeats
        FROM (
            SELECT step, {names}, sum(is_old)::BIGINT AS olds, count(*) AS images, max(merged) AS merged,
                   {rids} AS rids, bool_or(hit) AS hit
            FROM ({images}) GROUP BY step, {names}
        )
    )
    GROUP BY step";

/// Both sides as `step, rid, hit, is_old, merged` and the identity's parts `k0`, `k1` and so on.
pub fn identities(batch: &Batch, key: &[usize], fields: &Fields, only_hits: bool) -> Result<String> {
    let side = |side: Side, marks: &str| -> Result<String> {
        let parts = key.iter().enumerate().map(|(index, &at)| format!("{} AS k{index}", batch.key_value(side, at)));
        let parts = if key.is_empty() { "rid AS k0".to_owned() } else { join(parts, ", ") };
        Ok(format!("SELECT step, rid, hit, {marks}, {parts} FROM ({})", batch.side(side, key, fields, only_hits)?))
    };
    Ok(format!(
        "{} UNION ALL {}",
        side(Side::Old, "1 AS is_old, 0 AS merged")?,
        side(Side::New, "0 AS is_old, merged")?
    ))
}

/// The facts of each step that has rows, in order. An empty `key` asks about rowids.
pub fn probe(db: &Connection, batch: &Batch, key: &[usize], fields: &Fields, only_hits: bool) -> Result<Vec<Facts>> {
    if batch.is_empty() {
        return Ok(Vec::new());
    }
    let parts = || (0..key.len().max(1)).map(|index| format!("k{index}"));
    let names =
        key.iter().map(|&at| batch.slots[at].field.column.name.as_str()).chain(key.is_empty().then_some("rowid"));
    let shown = names
        .zip(parts())
        .map(|(name, part)| format!("{} || coalesce({part}::VARCHAR, 'NULL')", literal(&format!("{name} = "))));
    let temporary =
        if key.is_empty() { format!("bool_or(olds > 0 AND k0 >= {TEMPORARY_ROWIDS})") } else { "false".into() };

    let sql = fill(
        FACTS,
        &[
            ("shown", &format!("CASE WHEN repeats THEN {} END", join(shown, " || ', ' || "))),
            ("blank", &join(parts().map(|part| format!("{part} IS NULL")), " AND ")),
            ("temporary", &temporary),
            ("rids", if key.is_empty() { "0" } else { "bit_xor(rid)" }),
            ("names", &join(parts(), ", ")),
            ("images", &identities(batch, key, fields, only_hits)?),
        ],
    );
    let mut facts = Vec::new();
    for row in db.query_files(&sql)? {
        facts.push(Facts {
            step: row.get(0)?,
            repeated: row.get(1)?,
            only_blank_repeats: row.get(2)?,
            ambiguous: row.get(3)?,
            lost: row.get(4)?,
            found: row.get(5)?,
            both_sides: row.get(6)?,
            replaces_temporary: row.get(7)?,
            merged: row.get(8)?,
            merged_alone: row.get(9)?,
            moved: row.get(10)?,
            repeated_hit: row.get(11)?,
        });
    }
    facts.sort_by_key(|facts| facts.step);
    Ok(facts)
}

/// The facts about a batch's rowids. There are none where the files alone show that they are sound.
pub fn probe_rowids(db: &Connection, batch: &Batch, fields: &Fields) -> Result<Vec<Facts>> {
    match (&batch.old, &batch.new) {
        (Source::Table(old), Source::Table(new)) if batch.shares_rowids() => {
            if new.has_sound_rowids(Side::New)? && old.has_sound_rowids(Side::Old)? {
                return Ok(Vec::new());
            }
            probe(db, batch, &[], fields, false)
        }
        _ => Ok(Vec::new()),
    }
}
