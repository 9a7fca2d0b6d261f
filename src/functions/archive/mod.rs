//! History that outlives expiry.

pub mod archive_history;
pub mod expire_history;
