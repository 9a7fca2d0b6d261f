//! Compares any two sets of rows. It needs no lake.
//!
//! `sides` opens the two, `columns` matches their columns by name, `forms` says when two values are equal, and `rows`
//! pairs the rows.

mod columns;
mod forms;
mod rows;
mod sides;

pub use columns::Columns;
pub use forms::Rules;
pub use rows::differences;
pub use sides::{Side, prepare};
