//! What a writer did.

use crate::host::Value;
use crate::lake::Location;

#[derive(Default)]
pub struct Outcome {
    /// The result without its `snapshot_id` column, which is filled in after the commit.
    pub rows: Vec<Vec<Value>>,
    /// False rolls the transaction back, and no snapshot is made.
    pub changed: bool,
    /// Whether the changes may have cancelled out, so that DuckLake makes no snapshot of them.
    pub may_be_empty: bool,
    /// The commit message, unless the caller gave one.
    pub message: String,
    /// The tables and views that it wrote. Another commit to one of them meanwhile makes the writer run again.
    pub targets: Vec<Target>,
    /// Whether it only added rows, whatever the targets held. Then other commits to them need no new run.
    pub only_appended: bool,
    /// What it did to each table's rows, for the `steps` of `with_transaction`.
    pub tallies: Vec<Tally>,
}

pub struct Tally {
    pub table_name: String,
    pub inserted: i64,
    pub updated: i64,
    pub deleted: i64,
    pub notes: Vec<String>,
}

/// A table or view of the writer's lake, by name, since one that is not yet committed has no id.
#[derive(Debug, Clone)]
pub struct Target {
    pub schema: String,
    pub name: String,
}

impl Location {
    pub fn target(&self) -> Target {
        Target { schema: self.schema.clone(), name: self.name.clone() }
    }
}
