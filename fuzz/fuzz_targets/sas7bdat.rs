//! The reader of SAS datasets.
#![no_main]
#![allow(dead_code, unused_imports)]

#[macro_use]
#[path = "shared/host.rs"]
mod host;
#[path = "../../src/formats"]
mod formats {
    pub mod stat;
    pub mod sas7bdat {
        mod compression;
        mod pages;
        pub mod read;
    }
}
#[path = "shared/sql.rs"]
mod sql;
#[path = "shared/statistical.rs"]
mod statistical;

libfuzzer_sys::fuzz_target!(|bytes: &[u8]| statistical::check(formats::sas7bdat::read::open, bytes));
