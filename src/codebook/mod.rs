//! What a lake says of its columns: comments, and labels followed through queries. In the lake a label is a comment.

pub mod comments;
pub mod comparison;
pub mod dictionary;
pub mod lineage;
pub mod source;
