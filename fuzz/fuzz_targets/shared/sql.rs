//! What the readers need of `src/sql/`.

#[path = "../../../src/sql/codebook.rs"]
pub mod codebook;
#[path = "../../../src/sql/name.rs"]
mod name;
#[path = "../../../src/sql/quote.rs"]
mod quote;

pub use name::unique_name;
pub use quote::literal;
