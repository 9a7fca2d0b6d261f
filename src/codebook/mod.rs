//! What a lake says of its columns: comments and codebooks, followed through queries and out to files. In the lake a label is a comment.

pub mod comments;
pub mod comparison;
pub mod dictionary;
pub mod entries;
pub mod export;
pub mod fields;
pub mod lineage;
pub mod source;
pub mod values;
