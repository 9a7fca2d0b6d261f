//! What is left of many removed and added rows once the equal ones have cancelled.

use std::any::Any;
use std::sync::Arc;

use crate::diff::{Side, Source, as_columns, comparable, fingerprint, no_images};
use crate::host::Result;
use crate::lake::SnapshotId;
use crate::sources::files::column_list;
use crate::sql::{Column, Rel, fill, join};

/// Which two rows cancel.
#[derive(Clone, Copy, PartialEq)]
pub enum Cancel {
    /// Those with the same rowid and values.
    Copies,
    /// Those first, and then any with the same values.
    Equals,
    /// The same, where the rows are all that a table ever had, so that every removed one must cancel.
    ToState,
}

pub struct Net {
    /// Each is removed or added, as its side says.
    pub parts: Vec<(Side, Arc<dyn Source>)>,
    /// Those by which rows are equal.
    pub columns: Vec<Column>,
    pub side: Side,
    pub step: SnapshotId,
    pub cancel: Cancel,
}

/// The marks that some row of the other side has. Most are then gone altogether, and few are left to be sorted.
const MET: &str = "SELECT mark, sum(sign) AS net FROM {marked} GROUP BY mark HAVING {check}";

const MUST_CANCEL: &str = "
    CASE WHEN sum(sign) >= 0 THEN min(sign) < 0
    ELSE error('the archive removes rows that it never added, so it or the lake was altered. Restore it from a backup') END";

/// Of equal rows, an added one is the latest and a removed one the earliest.
const LEFT_OVER: &str = "
    SELECT * FROM {rows}
    QUALIFY row_number() OVER (PARTITION BY {equal}, sign ORDER BY step {order}, rid {order})
            <= sign * sum(sign) OVER (PARTITION BY {equal})";

impl Source for Net {
    fn images(&self, name: &str, wanted: &[&Column]) -> Result<Rel> {
        let others = wanted.iter().copied().filter(|column| self.columns.iter().all(|own| own.id != column.id));
        let read: Vec<&Column> = self.columns.iter().chain(others).collect();
        let [first, second, third, met] = ["first", "second", "third", "met"].map(|part| format!("{name}_{part}"));
        let Some(mut all) = self.signed(&first, &read)? else { return Ok(no_images(name, wanted)) };
        let mut kept = first.clone();
        if self.parts.iter().any(|(side, _)| *side != self.side) {
            // Reading the files three times costs less than keeping all their rows. Netting them three times does not.
            let is_netted = self.parts.iter().any(|(_, part)| (&**part as &dyn Any).is::<Self>());
            if is_netted {
                all = all.shared();
            }
            for pass in [&second, &third] {
                let again = if is_netted { None } else { self.signed(pass, &read)? };
                all = all.beside(again.unwrap_or_else(|| Rel::new(pass, format!("FROM {first}"))));
            }
            let check = if self.cancel == Cancel::ToState { MUST_CANCEL } else { "min(sign) < 0" };
            all = all.then(&met, fill(MET, &[("marked", &first), ("check", check)])).shared();
            let left_over =
                self.left_over(&format!("(FROM {third} SEMI JOIN (FROM {met} WHERE net > 0) USING (mark))"));
            kept = format!("(FROM {second} ANTI JOIN {met} USING (mark) UNION ALL ({left_over})) WHERE sign = 1");
        }
        let stored: Vec<Column> = read.into_iter().cloned().collect();
        let values = as_columns(&stored, wanted, |from| format!("c{}", from.id));
        Ok(all.then(name, format!("SELECT {}::BIGINT AS step, rid, 0 AS merged{values} FROM {kept}", self.step)))
    }

    fn sees_uncommitted(&self) -> bool {
        self.parts.iter().any(|(_, part)| part.sees_uncommitted())
    }
}

impl Net {
    fn values(&self) -> impl Iterator<Item = (String, String)> {
        self.columns.iter().map(|column| (format!("c{}", column.id), column.sql_type()))
    }

    /// What the rows that cancel share, and no others.
    fn content(&self) -> String {
        let rid = (self.cancel == Cancel::Copies).then(|| ("rid".to_owned(), "BIGINT".to_owned()));
        fingerprint(rid.into_iter().chain(self.values()))
    }

    /// All the rows, each with a `sign` that is 1 on this side, and a `mark` that those which cancel share.
    fn signed(&self, name: &str, columns: &[&Column]) -> Result<Option<Rel>> {
        let (mut all, mut parts) = (None::<Rel>, Vec::new());
        for (index, (side, part)) in self.parts.iter().enumerate() {
            let (rows, sign) =
                (part.images(&format!("{name}_{index}"), columns)?, if *side == self.side { 1 } else { -1 });
            parts.push(format!("SELECT {sign} AS sign, step, rid{} FROM {}", column_list(columns), rows.name()));
            all = Some(all.map_or(rows.clone(), |all| all.beside(rows)));
        }
        // In a state no value is removed more often than added. So where a hash's rows balance, each value's do.
        let hash =
            format!("hash({})", join(self.values().map(|(value, sql_type)| comparable(&value, &sql_type)), ", "));
        let mark = if self.cancel == Cancel::ToState { hash } else { self.content() };
        Ok(all.map(|all| all.then(name, format!("SELECT *, {mark} AS mark FROM ({})", parts.join("\nUNION ALL\n")))))
    }

    fn left_over(&self, rows: &str) -> String {
        let (content, order) = (self.content(), if self.side == Side::New { "DESC" } else { "ASC" });
        let left = |rows: &str, equal: &str| fill(LEFT_OVER, &[("rows", rows), ("equal", equal), ("order", order)]);
        left(&format!("({})", left(rows, &format!("{content}, rid"))), &content)
    }
}
