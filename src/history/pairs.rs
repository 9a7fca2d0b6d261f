//! Joins a batch's old rows to its new ones. Every history function is a view of this one relation.

use super::batch::{Batch, Source};
use super::fields::{Field, Fields};
use super::probe::identities;
use super::{ChangeTypes, Step};
use crate::host::{Delivery, Query, Result, Value};
use crate::lake::scan::{Side, TEMPORARY_ROWIDS};
use crate::sql::{self, fill, join, nullable};

/// How rows find their partners.
#[derive(Clone, Copy, PartialEq)]
pub enum Matching {
    /// No row has one.
    Never,
    Rowid,
    /// By rowid, and among rows that share one, in the order of their values.
    RepeatedRowid,
    Key,
    /// By key, and what is left by rowid: an edit of the key itself.
    KeyThenRowid,
    /// The same, but rows that share a key pair by rowid, or else only with their equals.
    RepeatedKey,
}

pub struct Pairs {
    /// A query with one row for each changed row:
    /// - `step`, `kind` (`insert`, `update` or `delete`), `rid` (the newer rowid) and `old_rid`;
    /// - `o<position>` and `n<position>` for each slot, and `old_hit` for the row filter's verdict on the old image;
    /// - `changed`, the positions of the cells that differ, or of an inserted or deleted row's non-NULL cells;
    /// - `doubted`, whether it shares its key with another row, so that its partner is a guess;
    /// - `moved`, whether it is no change at all when no cell differs.
    all: String,
    pub batch: Batch,
    pub steps: Vec<Step>,
}

/// The rowids that link rows that the key leaves unmatched. Temporary rowids link nothing.
const EDITED_KEYS: &str = "
    WITH counted AS (
        SELECT *, count(*) OVER same AS images, greatest(sum(is_old) OVER same, sum(1 - is_old) OVER same) > 1 AS repeats
        FROM ({identities}) WINDOW same AS (PARTITION BY step, {parts})
    ),
    repeated AS (SELECT DISTINCT step AS repeated_at, {parts} FROM counted WHERE repeats),
    edited AS MATERIALIZED (
        SELECT step, rid, rid AS link FROM counted WHERE rid < {temporary} AND {shares_rowids}
        GROUP BY step, rid HAVING count(*) = 2 AND sum(is_old) = 1 AND bool_and(images = 1 OR repeats)
    )";

const JOINED: &str = "
    {with}
    SELECT {step} AS step, {rid} AS rid, o.rid AS old_rid, o.hit AS old_hit, {doubted} AS doubted, {kind} AS kind{values}
    FROM ({old}) o {join} JOIN ({new}) n ON {condition}
    WHERE {wanted}";

impl Pairs {
    pub fn new(
        batch: Batch,
        steps: Vec<Step>,
        matching: Matching,
        only_hits: bool,
        fields: &Fields,
        types: ChangeTypes,
    ) -> Result<Self> {
        let positions: Vec<usize> = (0..batch.slots.len()).collect();
        let side = |side| batch.side(side, &positions, fields, only_hits);
        let (old, new) = (side(Side::Old)?, side(Side::New)?);
        let rows = match matching {
            Matching::Never => unpaired(&batch, &old, &new, types),
            _ => joined(&batch, [old, new], matching, fields, types)?,
        };
        let compared = positions.iter().filter(|&&at| batch.slots[at].compared);
        let changed =
            compared.map(|&at| format!(", CASE WHEN {} THEN [{at}] END", batch.changed(at, fields.nan_is_null)));
        let changed = format!("list_concat([]::INTEGER[]{})", join(changed, ""));
        let moved = match matching {
            _ if !batch.single => "kind = 'update'",
            Matching::Key | Matching::KeyThenRowid | Matching::RepeatedKey => "kind = 'update' AND rid <> old_rid",
            _ => "false",
        };
        Ok(Self { all: format!("SELECT *, {changed} AS changed, {moved} AS moved FROM ({rows})"), batch, steps })
    }

    /// With the rows that only moved, which have no changed cell.
    pub fn with_moved_rows(&self) -> &str {
        &self.all
    }

    pub fn rows(&self) -> String {
        format!("SELECT * FROM ({}) WHERE NOT moved OR len(changed) > 0", self.all)
    }

    /// A field's value on one side of a pair, in the type that results give it.
    pub fn typed(&self, side: Side, field: &Field) -> String {
        self.batch.typed(side, field, |at| format!("{}{at}", if side == Side::Old { 'o' } else { 'n' }))
    }

    /// `, value` for each key column: the newer value, or a deleted row's last.
    pub fn key_values(&self, fields: &Fields) -> String {
        let value = |field| {
            format!(
                ", CASE WHEN kind = 'delete' THEN {} ELSE {} END",
                self.typed(Side::Old, field),
                self.typed(Side::New, field)
            )
        };
        join(fields.key.iter().map(value), "")
    }

    /// A list of something about each slot. A position plus one indexes it.
    pub fn per_slot(&self, text: impl Fn(&Field) -> Option<&str>) -> String {
        format!("[{}]::VARCHAR[]", join(self.batch.slots.iter().map(|slot| nullable(text(&slot.field))), ", "))
    }

    /// `snapshot_time, author, commit_message` for a row's `step`, and the join that they need.
    pub fn commit_columns(&self) -> (String, String) {
        if let [step] = &self.steps[..] {
            let (time, author, message) =
                (step.snapshot.time, nullable(step.author()), nullable(step.commit_message()));
            return (format!("make_timestamptz({time}::BIGINT), {author}, {message}"), String::new());
        }
        (
            "snapshot_time, author, commit_message".to_owned(),
            format!("JOIN {} commits USING (step)", commits(&self.steps)),
        )
    }

    /// `sql` as a result, in snapshot order. It starts with the snapshot, and a small one is sorted by `detail` too.
    pub fn query(&self, sql: String, detail: &[usize]) -> Query {
        let small = self.is_small();
        let mut order_by = if small || self.steps.len() > 1 { vec![0] } else { Vec::new() };
        order_by.extend(detail.iter().filter(|_| small));
        Query { sql, order_by, delivery: self.delivery() }
    }

    /// A join must read one side whole anyway, and runs faster when no stream holds it up.
    pub fn delivery(&self) -> Delivery {
        match self.batch.is_small() {
            true if self.batch.is_bounded() => Delivery::Held,
            small if small || self.batch.two_sided() => Delivery::Staged,
            _ => Delivery::Streamed,
        }
    }

    pub fn is_small(&self) -> bool {
        self.batch.is_small()
    }
}

/// `step, snapshot_time, author, commit_message` for each step.
pub fn commits(steps: &[Step]) -> String {
    let row = |step: &Step| -> Vec<Value> {
        vec![step.snapshot.id.into(), step.snapshot.time.into(), step.author().into(), step.commit_message().into()]
    };
    let columns = ["step BIGINT", "snapshot_time TIMESTAMPTZ", "author VARCHAR", "commit_message VARCHAR"];
    sql::rows(&columns, &steps.iter().map(row).collect::<Vec<_>>())
}

fn unpaired(batch: &Batch, old: &str, new: &str, types: ChangeTypes) -> String {
    let rows = |side: Side, source: &str, kind: &str, wanted: bool| {
        let value = |at: usize, of: Side| match of == side {
            true => format!("v{at}"),
            false => format!("NULL::{}", batch.slots[at].column(of).sql_type()),
        };
        let values = (0..batch.slots.len())
            .map(|at| format!(", {} AS o{at}, {} AS n{at}", value(at, Side::Old), value(at, Side::New)));
        let (values, old_rid) = (join(values, ""), if side == Side::Old { "rid" } else { "NULL::BIGINT" });
        format!(
            "SELECT step, rid, {old_rid} AS old_rid, hit AS old_hit, false AS doubted, '{kind}' AS kind{values} FROM ({source}) WHERE hit AND {wanted}"
        )
    };
    let (deletes, inserts) =
        (rows(Side::Old, old, "delete", types.delete), rows(Side::New, new, "insert", types.insert));
    match (&batch.old, &batch.new) {
        (Source::Empty, _) => inserts,
        (_, Source::Empty) => deletes,
        _ => format!("{deletes} UNION ALL {inserts}"),
    }
}

fn joined(
    batch: &Batch,
    sides: [String; 2],
    matching: Matching,
    fields: &Fields,
    types: ChangeTypes,
) -> Result<String> {
    let keyed = matches!(matching, Matching::Key | Matching::KeyThenRowid | Matching::RepeatedKey);
    let key = &batch.key_slots(fields).filter(|_| keyed).unwrap_or_default();
    let with = match matching {
        Matching::KeyThenRowid | Matching::RepeatedKey => {
            let parts = join((0..key.len()).map(|index| format!("k{index}")), ", ");
            let (identities, temporary) = (identities(batch, key, fields, false)?, TEMPORARY_ROWIDS.to_string());
            let shares = batch.shares_rowids().to_string();
            fill(
                EDITED_KEYS,
                &[
                    ("parts", &parts),
                    ("identities", &identities),
                    ("temporary", &temporary),
                    ("shares_rowids", &shares),
                ],
            )
        }
        _ => String::new(),
    };
    // Each side gets the columns `m0`, `m1` and so on, which are equal in a pair.
    let marks = |side: Side| -> Vec<String> {
        let key = key.iter().map(|&at| batch.key_value(side, at));
        let unless_linked = |part: String| format!("CASE WHEN link IS NULL THEN {part} END");
        match matching {
            Matching::Key => key.collect(),
            Matching::KeyThenRowid => key.map(unless_linked).chain(["link".into()]).collect(),
            Matching::RepeatedKey => {
                let on_both = (0..batch.slots.len()).filter(|&at| batch.slots[at].was.is_some());
                let content = format!("[{}]::VARCHAR", join(on_both.map(|at| format!("v{at}::VARCHAR")), ", "));
                let content = format!("CASE WHEN repeated_at IS NOT NULL AND link IS NULL THEN encode({content}) END");
                let parts = join(key.clone(), ", ");
                let nth = format!("row_number() OVER (PARTITION BY step, link, {parts}, {content} ORDER BY rid ASC)");
                key.map(unless_linked).chain(["link".into(), content, nth]).collect()
            }
            Matching::RepeatedRowid => {
                let values = join((0..batch.slots.len()).map(|at| format!(", v{at}::VARCHAR")), "");
                vec!["rid".into(), format!("row_number() OVER (PARTITION BY step, rid ORDER BY rid{values})")]
            }
            _ => vec!["rid".into()],
        }
    };
    let linked = if with.is_empty() { "" } else { " LEFT JOIN edited USING (step, rid)" };
    let [old, new] = [(Side::Old, &sides[0]), (Side::New, &sides[1])].map(|(side, rows)| {
        let marks = marks(side).into_iter().enumerate().map(|(index, mark)| format!(", {mark} AS m{index}"));
        let mut joins = linked.to_owned();
        if matching == Matching::RepeatedKey {
            let same = |(index, &at)| format!(" AND k{index} IS NOT DISTINCT FROM {}", batch.key_value(side, at));
            joins +=
                &format!(" LEFT JOIN repeated ON repeated_at = step{}", join(key.iter().enumerate().map(same), ""));
        }
        format!("SELECT *{} FROM ({rows}){joins}", join(marks, ""))
    });
    let equal = if key.is_empty() { "=" } else { "IS NOT DISTINCT FROM" };
    let conditions = (0..marks(Side::New).len()).map(|index| format!(" AND o.m{index} {equal} n.m{index}"));
    let (kind, step, rid) = match types.insert || types.delete {
        true => (
            "CASE WHEN o.step IS NULL THEN 'insert' WHEN n.step IS NULL THEN 'delete' ELSE 'update' END",
            "coalesce(n.step, o.step)",
            "coalesce(n.rid, o.rid)",
        ),
        false => ("'update'", "n.step", "n.rid"),
    };
    let join_type = match (types.delete, types.insert) {
        (true, true) => "FULL",
        (true, false) => "LEFT",
        (false, true) => "RIGHT",
        (false, false) => "INNER",
    };
    let hit = if fields.filter.is_some() { "(o.hit OR n.hit)" } else { "true" };
    let wanted = if types.update { hit.to_owned() } else { format!("{hit} AND (o.step IS NULL OR n.step IS NULL)") };
    Ok(fill(
        JOINED,
        &[
            ("with", &with),
            ("step", step),
            ("rid", rid),
            ("kind", kind),
            (
                "doubted",
                if matching == Matching::RepeatedKey {
                    "coalesce(o.repeated_at, n.repeated_at) IS NOT NULL"
                } else {
                    "false"
                },
            ),
            ("values", &join((0..batch.slots.len()).map(|at| format!(", o.v{at} AS o{at}, n.v{at} AS n{at}")), "")),
            ("old", &old),
            ("new", &new),
            ("join", join_type),
            ("condition", &format!("o.step = n.step{}", join(conditions, ""))),
            ("wanted", &wanted),
        ],
    ))
}
