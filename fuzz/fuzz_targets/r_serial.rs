//! The parser of R's serialisation must not crash, and what it reads must survive being written again.
#![no_main]

#[allow(dead_code)]
#[path = "../../src/formats/parquet/r_serial.rs"]
mod r_serial;

use r_serial::{parse, serialize};

libfuzzer_sys::fuzz_target!(|bytes: &[u8]| {
    if let Ok(object) = parse(bytes) {
        let written = serialize(&object);
        let again = parse(written.as_bytes()).expect("our own output is readable");
        assert_eq!(serialize(&again), written);
    }
});
