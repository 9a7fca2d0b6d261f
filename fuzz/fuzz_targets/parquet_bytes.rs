//! Whatever a file holds, a row's cell must not depend on which other rows are picked, or on what was read before.
#![no_main]
#![allow(dead_code, unused_imports, unused_macros)]

#[macro_use]
#[path = "shared/host.rs"]
mod host;
#[path = "shared/parquet.rs"]
mod parquet;

use parquet::Parquet;
use parquet::pages::Pages;

libfuzzer_sys::fuzz_target!(|bytes: &[u8]| {
    let Some(file) = Parquet::open(bytes) else { return };
    let mut leaves: Vec<_> = file.footer.columns.values().flatten().collect();
    leaves.sort_by_key(|leaf| leaf.index);
    let mut reused = Pages::default();
    for (group, leaf) in
        file.footer.groups.iter().flat_map(|group| leaves.iter().map(move |leaf| (group, leaf))).take(16)
    {
        let Some(chunk) = group.chunks.get(leaf.index) else { continue };
        let all: Vec<u32> = (0..group.rows.min(300)).collect();
        let whole = file.pick(chunk, leaf, &all, &mut Pages::default());
        for &row in all.iter().step_by(all.len() / 3 + 1) {
            let rows = [row / 2, row, row];
            if let (Some(few), Some(whole)) = (file.pick(chunk, leaf, &rows, &mut reused), &whole) {
                assert_eq!(few, rows.map(|row| whole[row as usize].clone()));
            }
        }
    }
});
