//! All that is DuckLake: names, versions, catalog reads and scans. Each workaround for one of its faults sits here once.
//!
//! [`locate`] turns a user's name into a [`Lake`] and an [`Object`]. A `Lake` shows nothing past its head, which is
//! the latest snapshot when it was opened, or the pin.

mod anchor;
mod attach;
mod attachment;
mod columns;
mod comments;
pub mod commit;
pub mod edit;
mod guards;
mod home;
mod ids;
mod key_store;
mod layout;
mod live;
mod names;
mod objects;
pub mod placeholders;
mod retry;
pub mod scan;
pub mod settings;
mod snapshots;
pub mod store;
mod values;
mod versions;
mod views;

pub use attach::{Lake, Spec};
pub use columns::{Column, ColumnHistory, Shape, find_column};
pub use comments::{Comment, write_comment};
pub use home::Backend;
pub use ids::{ColumnId, ObjectId, SnapshotId, Span};
pub use key_store::store_key;
pub use layout::{Layout, PartitionKey, SortKey};
pub use live::{LiveColumn, LiveObject, live_namesakes, live_objects};
pub use names::{
    DUCKLAKE_NAME, Location, default_lake, lake_named, locate, locate_all, locate_in_range, locate_parts, search_path,
};
pub use objects::{Object, ObjectKind, display_name};
pub use snapshots::{Snapshot, Touch};
pub use values::{Missing, both_blank, comparable, convert, differs, retype};
pub use versions::{RANGE, Range, Version};
