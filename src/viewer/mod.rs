//! `view_table_changes`: a table's history as one interactive page.
//!
//! The change engine ([`table`]) or a user's query ([`feed`]) pairs and compares the rows. [`rows`] counts them all and
//! keeps the first as text, [`context`] adds what the catalog knows, and [`page`] embeds both beside the script and the
//! style in `page/`. The script only displays.

mod context;
mod feed;
pub mod output;
pub mod page;
mod report;
mod rows;
mod source;
mod table;

pub use feed::Feed;
pub use source::Source;
