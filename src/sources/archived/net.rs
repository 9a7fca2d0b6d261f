//! What is left of many removed and added rows once the equal ones have cancelled.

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
        let is_own = |(side, _): &(Side, _)| *side == self.side;
        let others = wanted.iter().copied().filter(|column| self.columns.iter().all(|own| own.id != column.id));
        let read: Vec<&Column> = self.columns.iter().chain(others).collect();
        let (mut all, mut signed) = (None::<Rel>, Vec::new());
        for (index, part) in self.parts.iter().enumerate() {
            let mut rows = part.1.images(&format!("{name}_{index}"), &read)?;
            // It is read three times.
            if (&*part.1 as &dyn std::any::Any).is::<Self>() {
                rows = rows.shared();
            }
            let sign = if is_own(part) { 1 } else { -1 };
            signed.push(format!("SELECT {sign} AS sign, step, rid{} FROM {}", column_list(&read), rows.name()));
            all = Some(all.map_or(rows.clone(), |all| all.beside(rows)));
        }
        let Some(all) = all else { return Ok(no_images(name, wanted)) };
        let [signed_name, marked, met] = ["signed", "marked", "met"].map(|part| format!("{name}_{part}"));
        let mut all = all.then(&signed_name, signed.join("\nUNION ALL\n"));
        let mut kept = signed_name.clone();
        if !self.parts.iter().all(is_own) {
            let (mark, left_over) = self.cancelling(&marked, &met);
            let check = if self.cancel == Cancel::ToState { MUST_CANCEL } else { "min(sign) < 0" };
            all = all
                .then(&marked, format!("SELECT *, {mark} AS mark FROM {signed_name}"))
                .then(&met, fill(MET, &[("marked", &marked), ("check", check)]))
                .shared();
            kept = format!("(FROM {marked} ANTI JOIN {met} USING (mark) UNION ALL {left_over}) WHERE sign = 1");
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
    /// A value that equal rows share, and what is left of the rows whose mark is met.
    fn cancelling(&self, marked: &str, met: &str) -> (String, String) {
        let values = || self.columns.iter().map(|column| (format!("c{}", column.id), column.sql_type()));
        let rid = (self.cancel == Cancel::Copies).then(|| ("rid".to_owned(), "BIGINT".to_owned()));
        let exact = fingerprint(rid.into_iter().chain(values()));
        let hashed = format!("hash({})", join(values().map(|(value, sql_type)| comparable(&value, &sql_type)), ", "));
        let order = if self.side == Side::New { "DESC" } else { "ASC" };
        let left_over =
            |rows: &str, equal: &str| fill(LEFT_OVER, &[("rows", rows), ("equal", equal), ("order", order)]);
        let contested = format!("(FROM {marked} SEMI JOIN (FROM {met} WHERE net > 0) USING (mark))");
        let copies = left_over(&contested, &format!("{exact}, rid"));
        let equals = left_over(&format!("({copies})"), &exact);
        // In a state no value is removed more often than added. So where a hash's rows balance, each value's do.
        (if self.cancel == Cancel::ToState { hashed } else { exact }, format!("({equals})"))
    }
}
