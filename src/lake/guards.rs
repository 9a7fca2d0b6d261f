//! The refusals that writers and catalog edits share. They are made at bind, which leaves the caller's transaction usable.

use super::{Backend, Lake, settings};
use crate::host::{Call, Result};
use crate::sql::literal;

pub fn refuse_inside_transaction(call: &Call) -> Result<()> {
    let setting = settings::COMMIT_INSIDE_TRANSACTION.name;
    if call.caller.in_transaction() && call.caller.setting::<Option<bool>>(setting)? != Some(true) {
        bail!(
            "it commits by itself, so it cannot run inside your transaction, whose ROLLBACK would not undo it. Call it \
             in autocommit, or group writes with with_transaction. If your driver always opens a transaction, \
             SET {setting} = true"
        );
    }
    Ok(())
}

pub fn refuse_unwritable(call: &Call, lake: &Lake) -> Result<()> {
    let name = &lake.name;
    // A pin makes the lake read-only, but not its catalog tables.
    if lake.pinned {
        bail!("the lake \"{name}\" is pinned at snapshot {}, and so read-only. Attach it without the pin", lake.head);
    }
    if lake.read_only {
        bail!("the lake \"{name}\" is attached read-only. Attach it without READ_ONLY");
    }
    // Without WAL, the caller's own statement holds a read lock that our commit would wait for in vain.
    if lake.home.backend == Backend::Sqlite {
        // A prepared `sqlite_query` keeps the handle of the transaction that bound it, so that one must still be open.
        call.begin()?;
        let catalog = literal(&lake.home.catalog);
        let mode: String =
            lake.db.value(&format!("FROM sqlite_query({catalog}, 'SELECT * FROM pragma_journal_mode')"))?;
        if !mode.eq_ignore_ascii_case("wal") {
            bail!(
                "the SQLite catalog of \"{name}\" is in journal mode '{mode}', and writing needs WAL. Attach it once \
                 with (META_JOURNAL_MODE 'WAL'), which lasts"
            );
        }
    }
    Ok(())
}
