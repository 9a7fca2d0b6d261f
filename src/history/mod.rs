//! Plans which rows to compare, along a lake's timeline.
//!
//! A [`History`] is a table followed through its names and, with a key, its rebuilds. Its [`Step`]s are the snapshots
//! that changed it. `changes` groups steps into batches, chooses their sources, and decides how their rows pair.

mod blame;
mod blame_log;
mod changes;
pub mod check;
mod commits;
mod counts;
mod credit;
mod credited;
mod eras;
mod key;
mod many;
mod net;
mod options;
mod pairing;
mod passages;
mod repeats;
mod row_versions;
mod schema_changes;
mod statistics;
mod steps;
mod subject;
mod table_snapshots;
mod verify;
mod view_diff;

pub use blame::blame;
pub use commits::{Commits, commits};
pub use counts::{Counts, count};
pub use key::stored_key;
pub use many::{Touched, touched};
pub use options::{OPTIONS, Options, TABLE, option_parameters};
pub use passages::Passage;
pub use schema_changes::SchemaEvent;
pub use steps::Step;
pub use subject::History;
pub use table_snapshots::snapshots_of;
pub use verify::{Witness, skipped_edits};
pub use view_diff::ViewDiff;
