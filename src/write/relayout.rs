//! Gives a table another partitioning or sort order.

use crate::host::{Connection, Result};
use crate::lake::{Layout, SortKey};
use crate::sql::join;
use crate::sql::lex::Token;

/// Changes a table's layout, and says whether it differed. It must come before the transaction's first row.
pub fn apply(db: &Connection, table: &str, from: &Layout, to: &Layout) -> Result<bool> {
    let alter = |clause: &str, keys: String| match keys.is_empty() {
        true => db.execute(&format!("ALTER TABLE {table} RESET {clause}")),
        false => db.execute(&format!("ALTER TABLE {table} SET {clause} ({keys})")),
    };
    let (partition, sort) =
        (from.partition != to.partition, !from.sort.iter().map(meaning).eq(to.sort.iter().map(meaning)));
    if partition {
        alter("PARTITIONED BY", join(&to.partition, ", "))?;
    }
    if sort {
        alter("SORTED BY", join(&to.sort, ", "))?;
    }
    Ok(partition || sort)
}

/// DuckLake stores an expression in its own spelling.
fn meaning(key: &SortKey) -> (Vec<String>, bool, bool) {
    let all = key.expression.tokens();
    let bare = match &all[..] {
        [open, inner @ .., close] if open.is("(") && close.is(")") => inner,
        all => all,
    };
    let word = |token: &Token| token.name().map_or_else(|| token.text.to_owned(), |name| name.to_ascii_lowercase());
    (bare.iter().map(word).collect(), key.descending, key.nulls_first)
}
