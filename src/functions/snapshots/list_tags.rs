//! `list_snapshot_tags()`.

use crate::host::{Call, Function, Plan, Result, Rows, Value, columns};
use crate::lake::store::{self, Tag};
use crate::lake::{DUCKLAKE_NAME, Lake, default_lake};

pub const FUNCTION: Function = Function {
    name: "list_snapshot_tags",
    positional: &[],
    named: &[DUCKLAKE_NAME],
    description: "Lists the lake's tags in snapshot order, and says which name an expired snapshot.",
    example: "FROM list_snapshot_tags()",
    plan,
};

/// The result of all three tag functions.
pub const COLUMNS: &[&str] = &[
    "name VARCHAR",
    "snapshot_id BIGINT",
    "snapshot_time TIMESTAMPTZ",
    "created_by VARCHAR",
    "created_at TIMESTAMPTZ",
    "expired BOOLEAN",
];

fn plan(call: &Call) -> Result<Plan> {
    call.begin()?;
    let lake = default_lake(call)?;
    Ok(Plan::new(columns(COLUMNS), move |_| {
        let mut tags = store::tags(&lake)?;
        tags.retain(|tag| tag.snapshot <= lake.head);
        rows(&lake, &tags).map(Rows::values)
    }))
}

/// `tags` are in snapshot order.
pub fn rows(lake: &Lake, tags: &[Tag]) -> Result<Vec<Vec<Value>>> {
    let (Some(first), Some(last)) = (tags.first(), tags.last()) else { return Ok(Vec::new()) };
    let snapshots = lake.snapshots(first.snapshot, last.snapshot)?;
    let row = |tag: &Tag| {
        let found = snapshots.binary_search_by_key(&tag.snapshot, |snapshot| snapshot.id);
        let time = found.ok().map(|at| snapshots[at].time);
        let Tag { name, snapshot, created_by, created_at } = tag.clone();
        vec![name.into(), snapshot.into(), time.into(), created_by.into(), created_at.into(), time.is_none().into()]
    };
    Ok(tags.iter().map(row).collect())
}
