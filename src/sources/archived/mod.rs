//! Row images from the lake's archive.
//!
//! The archive has what each commit removed and added. A longer stretch, or a whole version, is the `net` of those by
//! their values alone, since a reload or a merge may have changed the rowids in between.

pub mod coding;
mod images;
mod net;
mod record;
mod table;

pub use images::LOCATOR;
pub(super) use net::{Cancel, Net};
pub use record::{PairedBy, Record};
pub use table::Archived;
pub(super) use table::Shelf;
