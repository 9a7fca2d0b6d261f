//! Joins a batch's old rows to its new ones. Every history function is a view of this one relation.

use super::batch::Batch;
use super::change_types::ChangeTypes;
use super::fields::{Field, Fields};
use super::probe::{Facts, keys};
use super::source::{Side, TEMPORARY_ROWIDS};
use crate::host::{Delivery, Result};
use crate::sql::{Rel, fill, join, nullable};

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

pub struct Pairing {
    pub matching: Matching,
    /// Whether the row filter may reach the scans.
    pub only_hits: bool,
    /// About the rows that will be read, if they had to be probed.
    pub facts: Option<Vec<Facts>>,
}

impl Pairing {
    pub const NEVER: Self = Self { matching: Matching::Never, only_hits: true, facts: None };
}

pub struct Pairs {
    /// `pairs`, with one row for each changed row:
    /// - `step`, `kind` (`insert`, `update` or `delete`), `rid` (the newer rowid) and `old_rid`;
    /// - `o<position>` and `n<position>` for each slot, and `old_hit` for the row filter's verdict on the old image;
    /// - `changed`, the positions of the cells that differ, or of an inserted or deleted row's non-NULL cells;
    /// - `doubted`, whether it shares its key with another row, so that its partner is a guess;
    /// - `moved`, whether it is no change at all when no cell differs.
    all: Rel,
    pub batch: Batch,
}

const COUNTED: &str = "
    SELECT *, count(*) OVER same AS images, greatest(sum(is_old) OVER same, sum(1 - is_old) OVER same) > 1 AS repeats
    FROM keys WINDOW same AS (PARTITION BY step, {parts})";

/// The rowids that link rows that the key leaves unmatched. Temporary rowids link nothing.
const LINKS: &str = "
    SELECT step, rid, rid AS link FROM counted WHERE rid < {temporary} AND {shares_rowids}
    GROUP BY step, rid HAVING count(*) = 2 AND sum(is_old) = 1 AND bool_and(images = 1 OR repeats)";

const JOINED: &str = "
    SELECT {step} AS step, {rid} AS rid, o.rid AS old_rid, o.hit AS old_hit, {doubted} AS doubted,
           {kind} AS kind{values}
    FROM old_marked o {join} JOIN new_marked n ON {condition}
    WHERE {wanted}";

const STORED_PAIRS: &str = "
    SELECT step, coalesce(rowid_new, rowid_old) AS rid, rowid_old AS old_rid,
           CASE WHEN rowid_old IS NOT NULL THEN true END AS old_hit, false AS doubted,
           CASE WHEN rowid_old IS NULL THEN 'insert' WHEN rowid_new IS NULL THEN 'delete' ELSE 'update' END AS kind{values}
    FROM ({pairs}) stored
    WHERE CASE WHEN rowid_old IS NULL THEN {insert} WHEN rowid_new IS NULL THEN {delete} ELSE {update} END";

impl Pairs {
    pub fn new(batch: Batch, pairing: &Pairing, fields: &Fields, types: ChangeTypes) -> Result<Self> {
        let (positions, matching) = ((0..batch.slots.len()).collect::<Vec<_>>(), pairing.matching);
        let side = |side| batch.side(side, "rows", &positions, fields, pairing.only_hits);
        let sides = || -> Result<Rel> { Ok(side(Side::Old)?.beside(side(Side::New)?)) };
        let rows = match (matching, stored_pairs(&batch, pairing, fields, types)?) {
            (_, Some(rows)) => rows,
            (Matching::Never, _) => sides()?.then("joined", unpaired(&batch, types)),
            _ => joined(&batch, sides()?, matching, fields, types)?,
        };
        let compared = positions.iter().filter(|&&at| batch.slots[at].compared);
        let changed =
            compared.map(|&at| format!(",\nCASE WHEN {} THEN [{at}] END", batch.slots[at].changed(at, fields)));
        let changed = format!("list_concat([]::INTEGER[]{})", join(changed, ""));
        let moved = match matching {
            _ if !batch.single || fields.overlooks => "kind = 'update'",
            Matching::Key | Matching::KeyThenRowid | Matching::RepeatedKey => "kind = 'update' AND rid <> old_rid",
            _ => "false",
        };
        Ok(Self {
            all: rows.then("pairs", format!("SELECT *, {changed} AS changed,\n{moved} AS moved FROM joined")),
            batch,
        })
    }

    /// With the rows that only moved, which have no changed cell.
    pub fn with_moved_rows(&self) -> Rel {
        self.all.clone()
    }

    pub fn rows(&self) -> Rel {
        self.with_moved_rows().then("changes", "FROM pairs WHERE NOT moved OR len(changed) > 0".into())
    }

    /// A field's value on one side of a pair, in the type that results give it.
    pub fn typed(&self, side: Side, field: &Field) -> String {
        self.batch.typed(side, field, |at| format!("{}{at}", if side == Side::Old { 'o' } else { 'n' }))
    }

    /// Each key column's newer value, or a deleted row's last.
    pub fn key_values(&self, fields: &Fields) -> Vec<String> {
        let value = |field| {
            let (old, new) = (self.typed(Side::Old, field), self.typed(Side::New, field));
            format!("CASE WHEN kind = 'delete' THEN {old} ELSE {new} END")
        };
        fields.key.iter().map(value).collect()
    }

    /// A list of something about each slot. A position plus one indexes it.
    pub fn per_slot(&self, text: impl Fn(&Field) -> Option<&str>) -> String {
        format!("[{}]::VARCHAR[]", join(self.batch.slots.iter().map(|slot| nullable(text(&slot.field))), ", "))
    }

    /// A join must read one side whole anyway, and runs faster when no stream holds it up.
    pub fn delivery(&self) -> Delivery {
        match self.batch.is_small() {
            true if self.batch.is_bounded() => Delivery::Held,
            small if small || self.batch.two_sided() => Delivery::Staged,
            _ => Delivery::Streamed,
        }
    }

    /// `detail` if the result is small enough to be sorted by it.
    pub fn order<'a>(&self, detail: &'a [&'a str]) -> &'a [&'a str] {
        if self.batch.is_small() { detail } else { &[] }
    }
}

/// `joined` with no join, where the sources have the rows side by side and the two of each pair share a rowid.
fn stored_pairs(batch: &Batch, pairing: &Pairing, fields: &Fields, types: ChangeTypes) -> Result<Option<Rel>> {
    let by_rowid = match (pairing.matching, &pairing.facts) {
        (Matching::Key, Some(facts)) => batch.shares_rowids && !facts.iter().any(|facts| facts.moved),
        (matching, _) => matching == Matching::Rowid,
    };
    let on_both = batch.slots.iter().all(|slot| slot.is_stored(Side::Old) && slot.is_stored(Side::New));
    let (Some(old), Some(new), true) = (&batch.old, &batch.new, by_rowid && on_both && fields.filter.is_none()) else {
        return Ok(None);
    };
    let [had, has] =
        [Side::Old, Side::New].map(|side| Vec::from_iter(batch.slots.iter().map(|slot| slot.column(side))));
    let Some(pairs) = old.pairs_with(&**new, [&had, &has])? else { return Ok(None) };
    let values = (0..had.len()).map(|at| format!(", stored.o{} AS o{at}, stored.n{} AS n{at}", had[at].id, has[at].id));
    let [insert, update, delete] = [types.insert, types.update, types.delete].map(|wanted| wanted.to_string());
    let parts: [(&str, &str); 5] = [
        ("values", &join(values, "")),
        ("pairs", &pairs),
        ("insert", &insert),
        ("update", &update),
        ("delete", &delete),
    ];
    Ok(Some(Rel::new("joined", fill(STORED_PAIRS, &parts))))
}

fn unpaired(batch: &Batch, types: ChangeTypes) -> String {
    let rows = |side: Side, kind: &str, wanted: bool| {
        let value = |at: usize, of: Side| match of == side {
            true => format!("v{at}"),
            false => format!("NULL::{}", batch.slots[at].column(of).sql_type()),
        };
        let values = (0..batch.slots.len())
            .map(|at| format!(", {} AS o{at}, {} AS n{at}", value(at, Side::Old), value(at, Side::New)));
        let (values, old_rid) = (join(values, ""), if side == Side::Old { "rid" } else { "NULL::BIGINT" });
        format!(
            "SELECT step, rid, {old_rid} AS old_rid, hit AS old_hit, false AS doubted, '{kind}' AS kind{values} FROM __{}_rows WHERE hit AND {wanted}",
            side.word()
        )
    };
    let (deletes, inserts) = (rows(Side::Old, "delete", types.delete), rows(Side::New, "insert", types.insert));
    match (&batch.old, &batch.new) {
        (None, _) => inserts,
        (_, None) => deletes,
        _ => format!("{deletes} UNION ALL {inserts}"),
    }
}

fn joined(batch: &Batch, mut parts: Rel, matching: Matching, fields: &Fields, types: ChangeTypes) -> Result<Rel> {
    let keyed = matches!(matching, Matching::Key | Matching::KeyThenRowid | Matching::RepeatedKey);
    let key = &batch.key_slots(fields).filter(|_| keyed).unwrap_or_default();
    let is_linked = matches!(matching, Matching::KeyThenRowid | Matching::RepeatedKey);
    if is_linked {
        let names = join((0..key.len()).map(|index| format!("k{index}")), ", ");
        let (temporary, shares) = (TEMPORARY_ROWIDS.to_string(), batch.shares_rowids.to_string());
        parts = parts.beside(keys(batch, key, fields, false)?).then("counted", fill(COUNTED, &[("parts", &names)]));
        if matching == Matching::RepeatedKey {
            let repeated = format!("SELECT DISTINCT step AS repeated_at, {names} FROM counted WHERE repeats");
            parts = parts.shared().then("repeated", repeated).shared();
        }
        parts = parts.then("links", fill(LINKS, &[("temporary", &temporary), ("shares_rowids", &shares)])).shared();
    }
    // Each side gets the columns `m0`, `m1` and so on, which are equal in a pair.
    let marks = |side: Side| -> Vec<String> {
        let key = key.iter().map(|&at| batch.key_value(side, at));
        let unless_linked = |part: String| format!("CASE WHEN link IS NULL THEN {part} END");
        match matching {
            Matching::Key => key.collect(),
            Matching::KeyThenRowid => key.map(unless_linked).chain(["link".into()]).collect(),
            Matching::RepeatedKey => {
                let on_both = (0..batch.slots.len())
                    .filter(|&at| batch.slots[at].was.is_some() && batch.slots[at].is_stored(Side::New));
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
    let linked = if is_linked { " LEFT JOIN links USING (step, rid)" } else { "" };
    for side in [Side::Old, Side::New] {
        let marks = marks(side).into_iter().enumerate().map(|(index, mark)| format!(", {mark} AS m{index}"));
        let mut joins = linked.to_owned();
        if matching == Matching::RepeatedKey {
            let same = |(index, &at)| format!(" AND k{index} IS NOT DISTINCT FROM {}", batch.key_value(side, at));
            joins +=
                &format!(" LEFT JOIN repeated ON repeated_at = step{}", join(key.iter().enumerate().map(same), ""));
        }
        let word = side.word();
        parts = parts.then(&format!("{word}_marked"), format!("SELECT *{} FROM __{word}_rows{joins}", join(marks, "")));
    }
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
    Ok(parts.then(
        "joined",
        fill(
            JOINED,
            &[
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
                (
                    "values",
                    &join((0..batch.slots.len()).map(|at| format!(",\no.v{at} AS o{at}, n.v{at} AS n{at}")), ""),
                ),
                ("join", join_type),
                ("condition", &format!("o.step = n.step{}", join(conditions, ""))),
                ("wanted", &wanted),
            ],
        ),
    ))
}
