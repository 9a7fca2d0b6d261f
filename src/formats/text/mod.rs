//! What CSV and JSON share: encodings, and giving types to text.

pub mod column;
pub mod decode;
pub mod forms;
pub mod head;
pub mod reader;
