//! `view_table_changes`: the history of some tables as one interactive page.
//!
//! The change engine ([`table`]) or a user's query ([`feed`]) pairs and compares the rows. [`rows`] counts them all and
//! keeps as text those that [`cut`] has room for. [`context`] and [`timeline`] add what the catalog knows, and [`page`]
//! embeds it all beside the script and the style in `page/`. The script only filters and displays.

mod context;
mod cut;
mod feed;
pub mod output;
pub mod page;
mod report;
mod rows;
mod source;
mod table;
mod timeline;

pub use feed::Feed;
pub use source::Source;
pub use timeline::Seal;
