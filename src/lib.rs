//! lakeledger: cell-level history, commit metadata and variable labels for DuckLake.

#[macro_use]
mod host;
mod lake;
mod sql;

mod adopt;
mod comments;
mod help;
mod history;
mod input;
mod labels;
mod macros;
mod output;
mod snapshots;
mod viewer;
mod write;

/// Every SQL function, in the order of the reference page.
const FUNCTIONS: &[&host::Function] = &[
    // History
    &history::feed::FUNCTION,
    &history::paired::FUNCTION,
    &history::wide::FUNCTION,
    &history::summary::FUNCTION,
    &history::schema_changes::FUNCTION,
    &history::table_snapshots::FUNCTION,
    &history::diff::FUNCTION,
    &history::blame::FUNCTION,
    &history::check::FUNCTION,
    &viewer::view::FUNCTION,
    &snapshots::set_key::FUNCTION,
    // Snapshots
    &snapshots::set_metadata::FUNCTION,
    &snapshots::amendments::FUNCTION,
    &snapshots::tag::FUNCTION,
    &snapshots::drop_tag::FUNCTION,
    &snapshots::list_tags::FUNCTION,
    &snapshots::transaction::FUNCTION,
    // Comments and views
    &comments::set_table::FUNCTION,
    &comments::set_columns::FUNCTION,
    &comments::get::FUNCTION,
    &comments::create_view::FUNCTION,
    &comments::drop_view::FUNCTION,
    // Labels
    &labels::copy_column_comments::FUNCTION,
    &labels::data_dictionary::FUNCTION,
    &labels::file_labels::FUNCTION,
    &labels::read_labelled::FUNCTION,
    &labels::export_labelled::FUNCTION,
    &labels::label_roundtrip::FUNCTION,
    // Writes
    &write::db_write::FUNCTION,
    &write::create_table::FUNCTION,
    &write::replace_table::FUNCTION,
    &write::restore::FUNCTION,
    &write::revert::FUNCTION,
    // Macros and help
    &macros::install::FUNCTION,
    &help::FUNCTION,
];

/// The functions that `with_transaction` can run as part of its own snapshot.
static WRITERS: &[&lake::commit::Declaration] = &[
    // Comments and views
    &comments::set_table::WRITER,
    &comments::set_columns::WRITER,
    &comments::create_view::WRITER,
    &comments::drop_view::WRITER,
    // Labels
    &labels::copy_column_comments::WRITER,
    // Writes
    &write::db_write::WRITER,
    &write::create_table::WRITER,
    &write::replace_table::WRITER,
    &write::restore::WRITER,
    &write::revert::WRITER,
    // Macros
    &macros::install::WRITER,
];

/// Functions that only lakeledger's own SQL calls.
const INTERNAL: &[&host::Function] = &[&labels::pipe::FUNCTION];

entry_point!(&[FUNCTIONS, INTERNAL].concat(), lake::settings::ALL);
