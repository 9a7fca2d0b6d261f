//! Two [`Source`]s in, pairs of rows and changed cells out. It knows nothing of where the rows come from.
//!
//! A [`Batch`] is the two sides and their columns. [`probe`] learns whether keys or rowids can be trusted to pair its
//! rows, and [`Pairs`] joins them. Every history function selects from that one relation.

mod batch;
mod cells;
mod change_types;
mod comparison;
mod convert;
mod digest;
mod fields;
mod filter;
mod hits;
mod narrow;
mod number;
mod pairs;
mod probe;
mod slot;
mod source;
mod stretches;
mod tolerance;
mod weight;

pub use batch::Batch;
pub use cells::{by_position, row_key};
pub use change_types::ChangeTypes;
pub use comparison::{Comparison, TOLERANCES, both_blank, comparable, differs, fingerprint};
pub use convert::{Missing, Replacement, as_columns, carry, convert, map_leaves};
pub use digest::Digest;
pub use fields::{Choice, Field, Fields, RowFilter, Thread, types_of, with_fields};
pub use filter::names_in;
pub use narrow::Need;
pub use number::Numbers;
pub use pairs::{Matching, Pairing, Pairs};
pub use probe::{Facts, describe_key, may_repeat, probe, probe_rowids};
pub use slot::{Slot, without_added_fields};
pub use source::{Reload, Side, Source, TEMPORARY_ROWIDS, merged, no_images};
pub use stretches::Stretches;
