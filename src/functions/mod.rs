//! Every SQL function: arguments in, a call to what is below, columns out. Only `lib.rs` imports this folder.

mod archive;
mod comments;
mod compare;
mod help;
mod history;
mod labels;
mod proof;
mod snapshots;
mod viewer;
mod views;
mod write;

use crate::host::Function;
use crate::lake::commit::Declaration;

/// Every SQL function, in the order of the reference page.
pub const FUNCTIONS: &[&Function] = &[
    // History
    &history::feed::FUNCTION,
    &history::paired::FUNCTION,
    &history::wide::FUNCTION,
    &history::summary::FUNCTION,
    &history::schema_changes::FUNCTION,
    &history::table_snapshots::FUNCTION,
    &history::diff::FUNCTION,
    &history::blame::FUNCTION,
    &history::table_at::FUNCTION,
    &history::row_versions::FUNCTION,
    &history::lake_changes::FUNCTION,
    &history::lake_summary::FUNCTION,
    &history::check::FUNCTION,
    &viewer::view_table_changes::FUNCTION,
    &snapshots::set_key::FUNCTION,
    // Snapshots
    &snapshots::set_metadata::FUNCTION,
    &snapshots::amendments::FUNCTION,
    &snapshots::tag::FUNCTION,
    &snapshots::drop_tag::FUNCTION,
    &snapshots::list_tags::FUNCTION,
    &snapshots::ledger_log::FUNCTION,
    &write::with_transaction::FUNCTION,
    // Retention
    &archive::archive_history::FUNCTION,
    &archive::expire_history::FUNCTION,
    // Proof
    &proof::seal_history::FUNCTION,
    &proof::verify_history::FUNCTION,
    &proof::erase_rows::FUNCTION,
    // Comments and views
    &comments::set_table::FUNCTION,
    &comments::set_columns::FUNCTION,
    &comments::get::FUNCTION,
    &views::create_view::FUNCTION,
    &views::drop_view::FUNCTION,
    // Labels
    &labels::copy_column_comments::FUNCTION,
    &labels::data_dictionary::FUNCTION,
    &labels::file_labels::FUNCTION,
    &labels::read_labelled::FUNCTION,
    &labels::export_labelled::FUNCTION,
    &labels::label_roundtrip::FUNCTION,
    &labels::set_codebook::FUNCTION,
    &labels::with_value_labels::FUNCTION,
    // Writes
    &write::db_write::FUNCTION,
    &write::db_write_all::FUNCTION,
    &write::create_table::FUNCTION,
    &write::replace_table::FUNCTION,
    &write::restore_table_version::FUNCTION,
    &write::revert_snapshot::FUNCTION,
    // Comparing
    &compare::compare_tables::FUNCTION,
    // Macros and help
    &write::install_macros::FUNCTION,
    &help::FUNCTION,
];

/// The functions that `with_transaction` can run as part of its own snapshot.
static WRITERS: &[&Declaration] = &[
    // Comments and views
    &comments::set_table::WRITER,
    &comments::set_columns::WRITER,
    &views::create_view::WRITER,
    &views::drop_view::WRITER,
    // Labels
    &labels::copy_column_comments::WRITER,
    &labels::set_codebook::WRITER,
    // Writes
    &write::db_write::WRITER,
    &write::db_write_all::WRITER,
    &write::create_table::WRITER,
    &write::replace_table::WRITER,
    &write::restore_table_version::WRITER,
    &write::revert_snapshot::WRITER,
    // Macros
    &write::install_macros::WRITER,
];

/// Functions that only lakeledger's own SQL calls.
pub const INTERNAL: &[&Function] = &[&labels::pipe::FUNCTION];
