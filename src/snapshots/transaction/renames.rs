//! Refuses the renames that DuckLake commits wrongly.
//!
//! Renaming an existing table that the transaction has altered stores its columns twice, and the whole lake is then
//! unreadable. A view ends up under both names. Every change gives a catalog entry a new oid, however it was made,
//! so the oid tells whether an entry is still as it was.

use super::script::{Action, Statement};
use crate::host::{Call, Result};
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

    pub fn run(
        &mut self,
        call: &Call,
        name: &[String],
        to: &str,
        rename: impl FnOnce() -> Result<i64>,
    ) -> Result<Option<Target>> {
        let Some(mut location) = super::in_lake(call, &self.lake, name)? else { return rename().map(|_| None) };
        let object = location.live_existing(call)?;
        let (shown, kind) = (object.display_name(), object.kind.word());
        if same_name(&object.name, to) {
            bail!("DuckLake can lose a {kind} that is renamed to its own name. Rename {shown} to another name first");
        }
        let known =
            self.existing.iter().position(|old| old.schema == object.schema && same_name(&old.name, &object.name));
        if known.is_some_and(|at| self.existing[at].oid != object.oid) {
            bail!(
                "this transaction has already altered or commented {shown}, and DuckLake would damage the lake by \
                 committing a rename after that. Rename the {kind} first, then change it under its new name"
            );
        }
        rename()?;
        let target = location.target();
        if let Some(at) = known {
            to.clone_into(&mut location.name);
            self.existing[at] = location.live_existing(call)?;
        }
        Ok(Some(target))
    }
}
