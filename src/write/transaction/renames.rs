//! Refuses the renames that DuckLake commits wrongly.
//!
//! Renaming an existing table that the transaction has altered stores its columns twice, and the whole lake is then
//! unreadable. A view ends up under both names. Every change gives a catalog entry a new oid, however it was made,
//! so the oid tells whether an entry is still as it was.

use std::collections::HashSet;

use super::script::{Action, Statement};
use crate::host::Result;
use crate::lake::commit::Target;
use crate::lake::{Lake, LiveObject, live_objects};
use crate::sql::same_name;

pub struct Renames {
    lake: Lake,
    /// The tables and views from before the transaction, as they were then or just after their last rename.
    existing: Vec<LiveObject>,
}

impl Renames {
    pub fn new(lake: &Lake, statements: &[Statement]) -> Result<Self> {
        let needed = statements.iter().any(|statement| matches!(statement.action, Action::Rename { .. }));
        Ok(Self { lake: lake.clone(), existing: if needed { live_objects(lake)? } else { Vec::new() } })
    }

    /// Judges a rename by what it did, so that it is DuckDB that resolves the name. An error rolls it back.
    pub fn run(&mut self, to: &str, rename: impl FnOnce() -> Result<i64>) -> Result<Option<Target>> {
        let before = live_objects(&self.lake)?;
        rename()?;
        let after = live_objects(&self.lake)?;
        let kept: HashSet<i64> = after.iter().map(|object| object.oid).collect();
        let Some(object) = before.into_iter().find(|object| !kept.contains(&object.oid)) else { return Ok(None) };
        let (shown, kind) = (object.display_name(), object.kind.word());
        if same_name(&object.name, to) {
            bail!("DuckLake can lose a {kind} that is renamed to its own name. Rename {shown} to another name first");
        }
        let named = |other: &LiveObject, name: &str| other.is_in(&object.place()) && same_name(&other.name, name);
        if let Some(at) = self.existing.iter().rposition(|old| named(old, &object.name)) {
            if self.existing.remove(at).oid != object.oid {
                bail!(
                    "this transaction has already altered, commented or replaced {shown}, and DuckLake can damage the \
                     lake by committing a rename after that. Rename the {kind} first, then change it under its new name"
                );
            }
            self.existing.extend(after.into_iter().find(|new| named(new, to)));
        }
        Ok(Some(Target { schema: object.schema, name: object.name }))
    }
}
