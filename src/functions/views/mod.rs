//! Views that work under any attach name.

pub mod create_view;
pub mod drop_view;
