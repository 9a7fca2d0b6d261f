//! The snapshots that touched some tables or views.

use std::collections::BTreeSet;

use super::steps::Blur;
use crate::host::Result;
use crate::lake::{Lake, Object, ObjectKind, Range, Snapshot, SnapshotId, Touch};
use crate::sources::Store;

pub fn snapshots_of(lake: &Lake, objects: &[Object], range: Range, strict: bool) -> Result<Vec<SnapshotId>> {
    let names: Vec<Object> =
        objects.iter().flat_map(|object| [lake.lineage(object), lake.renames(object)].concat()).collect();
    let start = range.start.unwrap_or(lake.oldest);
    let later = lake.snapshots(start, lake.head)?;
    if let Some(first) = later.first().filter(|first| strict && first.id > start)
        && let Some(name) =
            names.iter().find(|name| name.span.begin < first.id && name.span.end.is_none_or(|end| end >= start))
    {
        bail!(
            "{}. Start at snapshot {}, or pass strict := false for the snapshots that remain",
            Blur::Expired(start, first.id.previous()).cause(&name.display_name()),
            first.id
        );
    }
    let tables: Vec<&Object> = names.iter().filter(|name| name.kind == ObjectKind::Table).collect();
    let (snapshots, mut found) = (lake.snapshots(start, range.end)?, BTreeSet::new());
    for name in &names {
        let said =
            |snapshot: &&Snapshot| name.span.contains(snapshot.id) && snapshot.touch(name.id) != Touch::default();
        found.extend(snapshots.iter().filter(said).map(|snapshot| snapshot.id).chain(name.span.bounds()));
    }
    for (table, storage) in tables.iter().zip(Store::of_tables(lake, &tables, start.previous())?) {
        for snapshot in snapshots.iter().filter(|snapshot| table.span.contains(snapshot.id)) {
            if !found.contains(&snapshot.id) {
                let deeds = storage.deeds(snapshot)?;
                found.extend(
                    (deeds.inserted || deeds.deleted || storage.live.is_reshaped_at(snapshot.id))
                        .then_some(snapshot.id),
                );
            }
        }
    }
    Ok(found.into_iter().filter(|&id| range.contains(id)).collect())
}
