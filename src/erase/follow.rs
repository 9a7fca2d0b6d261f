//! Follows the versions that matched to all others of their rows, and refuses where it might reach another row.
//!
//! A key that is edited away or deleted may later be another row's. So a row is a chain of stretches, each one key's
//! from the commit that brought it to the one that took it away.

use crate::host::{Connection, Result, Value};
use crate::lake::{ObjectId, SnapshotId};
use crate::sql::{self, fill};

/// Each version that a commit added or removed. `held_at` is a snapshot that shows it.
pub const IMAGES: &str = "temp.main.lakeledger_images";
/// The edits of keys.
pub const LINKS: &str = "temp.main.lakeledger_links";
/// `id, since, until`, for the rows that are to go. An image is of the stretch that has its `held_at`.
pub const STRETCHES: &str = "temp.main.lakeledger_stretches";

/// How many rows of each table had a key after each commit that touched it. A table that ends takes its rows along.
const HOLDERS: &str = "
    CREATE OR REPLACE TEMP TABLE lakeledger_holders AS
    WITH changes AS MATERIALIZED (
        SELECT id, table_id, held_at + (sign < 0)::INT AS step, sum(sign) AS net FROM {images}
        WHERE id IN (SELECT id FROM {images} WHERE hit UNION SELECT unnest([old_id, new_id]) FROM {links}) GROUP BY ALL
    )
    SELECT id, table_id, step, sum(net) OVER (PARTITION BY id, table_id ORDER BY step ASC) AS in_table,
           sum(net) OVER (PARTITION BY id ORDER BY step ASC) AS after, after - sum(net) OVER (PARTITION BY id, step) AS before,
           step > min(step) OVER (PARTITION BY id) AS is_later
    FROM (FROM changes UNION ALL
          SELECT id, table_id, ended, -sum(net) FROM changes JOIN {tables} USING (table_id) WHERE ended NOTNULL GROUP BY ALL)";

/// The stretches of a key that two rows once shared all hang together.
const FOLLOW: &str = "
    CREATE OR REPLACE TEMP TABLE lakeledger_stretches AS
    WITH RECURSIVE
    cuts AS MATERIALIZED (
        SELECT unnest([old_id, new_id]) AS id, step FROM {links}
        UNION SELECT id, step FROM temp.lakeledger_holders WHERE is_later AND before = 0 AND after > 0
    ),
    stretches AS MATERIALIZED (
        SELECT id, step AS since, lead(step, 1, 9223372036854775807) OVER (PARTITION BY id ORDER BY step ASC) AS until
        FROM (FROM cuts UNION SELECT id, -1 FROM temp.lakeledger_holders)
    ),
    edges AS MATERIALIZED (
        SELECT earlier.id AS from_id, earlier.since AS from_since, new_id AS to_id, step AS to_since
        FROM {links} JOIN stretches earlier ON earlier.id = old_id AND earlier.until = step
        UNION
        SELECT id, since, id, until FROM stretches SEMI JOIN (FROM temp.lakeledger_holders WHERE in_table > 1) USING (id)
    ),
    followed(id, since) AS (
        SELECT id, since FROM stretches JOIN {images} USING (id) WHERE hit AND since <= held_at AND held_at < until
        UNION
        SELECT to_id, to_since FROM followed JOIN (FROM edges UNION ALL SELECT to_id, to_since, from_id, from_since FROM edges)
        ON id = from_id AND since = from_since
    )
    SELECT *, NOT EXISTS (FROM edges WHERE to_id = id AND to_since = since) AS is_first
    FROM stretches SEMI JOIN followed USING (id, since)";

/// A key is in doubt if two rows had it at once, or if an update gave it to one row as it took it from another. That
/// matters only if some version with that key, or of those rows, does not match.
const DOUBT: &str = "
    WITH moves AS MATERIALIZED (
        SELECT new.held_at AS step, old.id AS old_id, new.id AS new_id, old.hit AND new.hit AS both_hit
        FROM (FROM {images} WHERE sign < 0) old JOIN (FROM {images} WHERE sign > 0) new
          ON (old.table_id, old.held_at + 1, old.rid) = (new.table_id, new.held_at, new.rid) AND old.id <> new.id
        ANTI JOIN {doubts} doubts ON (doubts.table_id, doubts.step) = (new.table_id, new.held_at)
        ANTI JOIN {links} links ON (links.step, links.old_id, links.new_id) = (new.held_at, old.id, new.id)
    ),
    doubted AS (
        SELECT step, id, true AS is_shared, true AS both_hit FROM temp.lakeledger_holders WHERE in_table > 1
        UNION ALL SELECT step, unnest([old_id, new_id]), false, both_hit FROM moves
    )
    SELECT step, is_shared FROM doubted SEMI JOIN {stretches} near ON doubted.id = near.id AND step BETWEEN since AND until
    WHERE NOT both_hit OR id IN (SELECT id FROM {images} WHERE NOT hit)
    ORDER BY step ASC LIMIT 1";

const COUNT: &str = "
    WITH placed AS MATERIALIZED (
        SELECT images.*, own.id NOTNULL AS goes FROM (FROM {images} SEMI JOIN {stretches} USING (id)) images
        LEFT JOIN {stretches} own ON images.id = own.id AND since <= held_at AND held_at < until
    )
    SELECT (SELECT count(DISTINCT id) FROM {stretches} WHERE is_first), count(*) FILTER (goes AND sign > 0),
           min(held_at) FILTER (goes), min(held_at) FILTER (NOT goes),
           (SELECT list(shown ORDER BY shown ASC) FROM (SELECT DISTINCT shown FROM placed WHERE hit ORDER BY 1 ASC LIMIT 1000)),
           (SELECT count(*) FROM (
               FROM placed SEMI JOIN (FROM {tables} WHERE ended ISNULL) USING (table_id) WHERE goes AND sign <> 0
               QUALIFY row_number() OVER (PARTITION BY id ORDER BY held_at + (sign < 0)::INT DESC, sign DESC) = 1
           ) WHERE sign > 0 AND NOT hit AND (id, held_at) NOT IN (SELECT (id, held_at) FROM placed WHERE hit))
    FROM placed";

/// Whether a row that is to go ends or begins at a rebuild where other keys do the opposite, so that it may be one of those.
const IS_CUT_OFF: &str = "
    WITH sides AS MATERIALIZED (SELECT *, unnest([old, new]) AS table_id FROM {rebuilds}),
    held AS (SELECT table_id, id, sum(sign) > 0 AS stays FROM {images} SEMI JOIN sides USING (table_id) GROUP BY ALL)
    SELECT count(*) > 0 FROM (
        SELECT old, new FROM (
            SELECT old, new, id, bool_or(table_id = old) AS is_old FROM held JOIN sides USING (table_id)
            GROUP BY old, new, id HAVING count(*) = 1 AND (bool_or(stays) OR NOT is_old)
        ) GROUP BY old, new HAVING count(DISTINCT is_old) = 2 AND bool_or(id IN (SELECT id FROM {stretches}))
    )";

/// One of a table's ids.
pub struct Table {
    pub id: ObjectId,
    pub end: Option<SnapshotId>,
    /// The steps whose rowids say nothing.
    pub doubts: Vec<SnapshotId>,
    pub replaced: Vec<ObjectId>,
}

pub struct Found {
    pub rows: i64,
    pub versions: i64,
    /// No earlier snapshot holds any of them.
    pub first: Option<SnapshotId>,
    /// Of the first that matched, as JSON.
    pub keys: Vec<String>,
    /// What stays, though the caller may have meant it.
    pub notes: Vec<String>,
}

pub fn prepare(db: &Connection) -> Result<()> {
    let images = "table_id BIGINT, held_at BIGINT, sign INTEGER, id BLOB, rid BIGINT, hit BOOLEAN, shown VARCHAR";
    db.execute(&format!("CREATE OR REPLACE TEMP TABLE {IMAGES} ({images})"))?;
    db.execute(&format!("CREATE OR REPLACE TEMP TABLE {LINKS} (step BIGINT, old_id BLOB, new_id BLOB)")).map(drop)
}

/// Fills [`STRETCHES`].
pub fn follow(db: &Connection, tables: &[Table]) -> Result<Found> {
    let ends: Vec<Vec<Value>> = tables.iter().map(|table| vec![table.id.into(), table.end.into()]).collect();
    let doubts = tables.iter().flat_map(|table| table.doubts.iter().map(|&step| vec![table.id.into(), step.into()]));
    let ends = sql::rows(&["table_id BIGINT", "ended BIGINT"], &ends);
    let doubts = sql::rows(&["table_id BIGINT", "step BIGINT"], &doubts.collect::<Vec<_>>());
    let (images, links, stretches) = (("images", IMAGES), ("links", LINKS), ("stretches", STRETCHES));
    db.execute(&fill(HOLDERS, &[images, links, ("tables", &ends)]))?;
    db.execute(&fill(FOLLOW, &[images, links]))?;
    if let Some(doubt) = db.query(&fill(DOUBT, &[images, links, stretches, ("doubts", &doubts)]))?.first() {
        let cause = if doubt.get(1)? { "two rows had the same key" } else { "an update gave one row's key to another" };
        bail!(
            "at snapshot {} {cause}, so the key cannot say which versions are of the rows that match. Pass another key, or \
             key := [] to follow rowids, or a filter that matches every version with that key",
            doubt.get::<SnapshotId>(0)?
        );
    }
    let (counts, mut notes) = (&db.query(&fill(COUNT, &[images, stretches, ("tables", &ends)]))?[0], Vec::new());
    if let Some(at) = counts.get::<Option<SnapshotId>>(3)? {
        notes.push(format!(
            "A row that never matched had one of these keys at another time, as at snapshot {at}, and stays. If it is the \
             same person's, filter by the key"
        ));
    }
    if let count @ 1.. = counts.get::<i64>(5)? {
        notes.push(format!("{count} of the table's rows do not match now, and go because an earlier version did"));
    }
    let rebuilds = tables.iter().flat_map(|new| new.replaced.iter().map(|&old| vec![old.into(), new.id.into()]));
    let rebuilds = sql::rows(&["old BIGINT", "new BIGINT"], &rebuilds.collect::<Vec<_>>());
    if db.value(&fill(IS_CUT_OFF, &[images, stretches, ("rebuilds", &rebuilds)]))? {
        notes.push(
            "A row begins or ends at a rebuild, and no key links it to the other side. If it is there under another key, \
             or the table has none, make the filter match it there too"
                .into(),
        );
    }
    let keys = counts.get::<Option<_>>(4)?.unwrap_or_default();
    Ok(Found { rows: counts.get(0)?, versions: counts.get(1)?, first: counts.get(2)?, keys, notes })
}
