//! DuckLake's catalog: names, versions and the commit. What differs between its versions is here.
//!
//! [`locate`] turns a user's name into a [`Lake`] and an [`Object`]. A `Lake` shows nothing past its head, which is
//! the latest snapshot when it was opened, or the pin.

mod anchor;
pub mod archive;
mod attach;
mod attachment;
pub mod codebooks;
mod columns;
mod comments;
pub mod commit;
mod definitions;
pub mod edit;
mod guards;
mod home;
mod ids;
mod key_store;
mod layout;
mod listing;
mod live;
pub mod log;
mod names;
mod object;
mod objects;
mod past;
pub mod placeholders;
mod records;
mod retry;
pub mod settings;
mod snapshot;
mod snapshots;
mod statistics;
pub mod store;
mod timeline;
mod uncommitted;
mod versions;
mod views;

pub use crate::sql::{Column, ColumnId, Shape};
pub use attach::{Lake, Reading, Spec};
pub use columns::{ColumnHistory, find_column};
pub use comments::write_comment;
pub use home::Backend;
pub use ids::{ObjectId, SnapshotId, Span, id_list};
pub use key_store::store_key;
pub use layout::{Layout, PartitionKey, SortKey};
pub use listing::Listing;
pub use live::{LiveColumn, LiveObject, live_namesakes, live_objects};
pub use names::{
    DUCKLAKE_NAME, Location, default_lake, lake_named, locate, locate_all, locate_in_range, locate_parts,
    locate_tables, search_path, with_archive,
};
pub use object::{Object, ObjectKind, display_name, resolve_path};
pub use retry::{Attempt, Retry, is_conflict};
pub use snapshot::{Snapshot, Touch};
pub use statistics::{forget_open_archive_statistics, forget_retyped_statistics};
pub use timeline::Comment;
pub use uncommitted::Uncommitted;
pub use versions::{RANGE, Range, Version};
