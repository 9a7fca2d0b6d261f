//! Seals, their check, and erasure that leaves them true.

pub mod erase_rows;
pub mod seal_history;
pub mod verify_history;
