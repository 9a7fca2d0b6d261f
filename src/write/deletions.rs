//! `max_deleted`: a bound on the rows that a load removes.

use super::cast;
use super::patch::{current_rows, stage};
use super::table::{ColumnDefinition, Definition};
use crate::host::{Connection, FromValue, Result, Value};
use crate::sql::join;

const OLD_KEYS: &str = "temp.main.lakeledger_old_keys";

#[derive(Clone, Copy)]
pub enum MaxDeleted {
    Rows(i64),
    Share(f64),
}

/// R and JavaScript send 1 as 1.0, so that is one row too, which is also the reading that can lose less.
impl FromValue for MaxDeleted {
    fn from_value(value: &Value) -> Result<Self> {
        let percent = |text: &str| format!("{}e-2", text.trim().strip_suffix('%')?.trim_end()).parse::<f64>().ok();
        Ok(match value {
            Value::Int(rows @ 0..) => Self::Rows(*rows),
            Value::Double(share) if (0.0..1.0).contains(share) => Self::Share(*share),
            Value::Text(text) if let Some(share @ 0.0..=1.0) = percent(text) => Self::Share(share),
            _ => bail!("expected a count of rows such as 100, or a share of the table such as 0.1 or '10%'"),
        })
    }
}

/// A table before a load, to hold the result against.
pub struct Before {
    limit: MaxDeleted,
    rows: i64,
    /// The columns of the keys that were set aside, if any were.
    key: Vec<ColumnDefinition>,
}

impl Before {
    /// `key` is for an overwrite, which deletes every row, but removes only those that it does not bring back.
    pub fn of(db: &Connection, limit: MaxDeleted, old: &Definition, key: Option<&[String]>) -> Result<Self> {
        let key: Option<Vec<_>> = key.unwrap_or_default().iter().map(|name| old.find(name)).collect();
        let key = key.unwrap_or_default();
        let mut rows = current_rows(old, &key);
        if !key.is_empty() {
            stage(db, OLD_KEYS, &format!("FROM {rows}"))?;
            rows = OLD_KEYS.to_owned();
        }
        let rows = db.value(&format!("SELECT count(*) FROM {rows}"))?;
        Ok(Self { limit, rows, key: key.into_iter().cloned().collect() })
    }

    /// After an overwrite that left `table` with this many rows.
    pub fn check_overwrite(&self, db: &Connection, table: &Definition, rows: i64) -> Result<()> {
        if self.key.is_empty() {
            return self.check(table, self.rows - rows, "the data has that many fewer");
        }
        if let Some(lost) = self.key.iter().find(|old| table.find(&old.name).is_none()) {
            return self.check(table, self.rows, &format!("the data lacks the key's column \"{}\"", lost.name));
        }
        let (mut old_keys, mut new_keys, mut columns) = (Vec::new(), Vec::new(), Vec::new());
        for (index, old) in self.key.iter().enumerate() {
            let (new, value) = (table.column(&old.name)?, format!("c{index}"));
            let fits = cast::fits(&value, &old.sql_type, &new.sql_type)?.unwrap_or("true".into());
            let cast = new.exact(&format!("TRY_CAST({value} AS {})", new.sql_type));
            old_keys.push(format!("{fits}, {cast}"));
            new_keys.push(format!("true, {}", new.exact(&value)));
            columns.push(new);
        }
        let (old_keys, new_keys, now) = (old_keys.join(", "), new_keys.join(", "), current_rows(table, &columns));
        let lost = db.value(&format!(
            "SELECT count(*) FROM (SELECT {old_keys} FROM {OLD_KEYS} EXCEPT ALL SELECT {new_keys} FROM {now})"
        ))?;
        db.execute(&format!("DROP TABLE {OLD_KEYS}"))?;
        let names = join(self.key.iter().map(|column| &column.name), ", ");
        self.check(table, lost, &format!("the data lacks their key ({names})"))
    }

    pub fn check(&self, table: &Definition, removed: i64, cause: &str) -> Result<()> {
        let percent =
            |share: f64| format!("{:.4}", 100.0 * share).trim_end_matches('0').trim_end_matches('.').to_owned();
        // A quotient, since 0.29 * 100 is less than 29.
        let share = removed as f64 / self.rows.max(1) as f64;
        let allowed = match self.limit {
            MaxDeleted::Rows(most) if removed > most => format!("{most} row{}", if most == 1 { "" } else { "s" }),
            MaxDeleted::Share(most) if share > most => format!("{}%", percent(most)),
            _ => return Ok(()),
        };
        bail!(
            "this would remove {removed} of the {} rows of {} ({}%), because {cause}, and max_deleted allows {allowed}. \
             Check that the data is whole, or raise max_deleted",
            self.rows,
            table.name,
            percent(share)
        )
    }
}
