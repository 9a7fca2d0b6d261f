//! Who changed which value, when, and from what. One change engine, and the functions that are views of it.
//!
//! A [`History`] is a table followed through its names and, with a key, its rebuilds. Its [`Step`]s are the snapshots
//! that changed it. [`Changes`] groups steps into batches, probes whether their rowids or keys can be trusted, and
//! joins each batch's old rows to its new ones as [`Pairs`]. The feed, cells, counts, diff and blame select from those.

mod batch;
mod cells;
mod changes;
mod eras;
mod fields;
mod hits;
mod key;
mod narrow;
mod options;
mod pairing;
mod pairs;
mod probe;
mod repeats;
mod steps;
mod subject;
mod verify;
mod view_diff;
mod weight;

pub mod blame;
pub mod check;
pub mod diff;
pub mod feed;
pub mod paired;
pub mod schema_changes;
pub mod summary;
pub mod table_snapshots;
pub mod wide;

pub use changes::Changes;
pub use fields::Field;
pub use key::stored_key;
use narrow::Need;
pub use options::{ChangeTypes, OPTIONS, Options, TABLE, option_parameters};
pub use pairs::Pairs;
pub use steps::Step;
pub use subject::History;
pub use verify::{Digest, Witness};
