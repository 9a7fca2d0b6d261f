//! Reads the rows that appeared or disappeared between two snapshots.
//!
//! A stored row never changes: it is written at one snapshot and deleted at a later one. The rows of a [`Window`] are
//! those alive at one of its ends and not the other, so steps inside a transaction cancel by construction.
//!
//! `direct` reads the files that the catalog lists, many windows at once. `fenced` asks DuckLake's own scans, one
//! window at a time, for what only DuckLake can read: encrypted or imported files, and struct fields that evolved.
//! `rebuilt` reads many rebuilds at once, `query` takes the rows of any query, and `archived` those of the archive.
//! A [`Store`] joins that to the live ones.

pub mod archived;
mod choose;
mod contents;
mod deeds;
mod direct;
mod events;
mod expiry;
mod fenced;
mod files;
mod inlined;
mod listed;
mod losses;
mod query;
mod rebuilt;
mod remains;
mod replay;
mod seam;
mod storage;
mod store;
mod unchanged;
mod window;

pub use deeds::{Deeds, RETRY_REACH};
pub use events::Rowids;
pub use losses::{Loss, LossKind};
pub use query::Query;
pub use rebuilt::Rebuilt;
pub use replay::Replay;
pub use storage::Storage;
pub use store::Store;
pub use window::Window;
