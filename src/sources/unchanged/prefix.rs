//! The start of a Snappy block. The `snap` crate decompresses only whole ones, and a page is a whole row group.

use super::pages::little_endian;
use super::thrift::varint;

/// Most runs are this short, and a copy of a fixed size needs no call. What it writes past the run is written again.
const SHORT: usize = 16;

/// Fills the first `wanted` bytes of `out`, which has the block's whole length.
pub fn decompress(mut input: &[u8], out: &mut [u8], wanted: usize) -> Option<()> {
    varint(&mut input).filter(|&length| length == out.len() as u64)?;
    let mut at = 0;
    while at < wanted {
        let tag = usize::from(*input.split_off_first()?);
        let (length, back) = match tag & 3 {
            0 => {
                let length =
                    if tag >> 2 < 60 { tag >> 2 } else { number(&mut input, (tag >> 2) - 59)? }.checked_add(1)?;
                match (input.first_chunk::<SHORT>(), out[at..].first_chunk_mut::<SHORT>()) {
                    (Some(from), Some(to)) if length <= SHORT => *to = *from,
                    _ => out[at..].get_mut(..length)?.copy_from_slice(input.get(..length)?),
                }
                (input, at) = (&input[length..], at + length);
                continue;
            }
            1 => ((tag >> 2 & 7) + 4, (tag >> 5) << 8 | number(&mut input, 1)?),
            2 => ((tag >> 2) + 1, number(&mut input, 2)?),
            _ => ((tag >> 2) + 1, number(&mut input, 4)?),
        };
        let from = at.checked_sub(back).filter(|_| back > 0 && length <= out.len() - at)?;
        if length <= back.min(SHORT) && SHORT <= out.len() - at {
            out.copy_within(from..from + SHORT, at);
        } else {
            // A run may repeat what it has just written.
            (0..length).for_each(|step| out[at + step] = out[from + step]);
        }
        at += length;
    }
    Some(())
}

#[inline]
fn number(input: &mut &[u8], bytes: usize) -> Option<usize> {
    Some(little_endian(input.split_off(..bytes)?) as usize)
}

#[cfg(test)]
mod tests {
    use super::decompress;

    /// Short and long literals, near and far copies, and runs of one byte.
    fn sample() -> Vec<u8> {
        let noise = |n: u64| (n * n).wrapping_mul(0x9e37_79b9_7f4a_7c15);
        let numbers = (0..20_000).flat_map(|n| (noise(n) >> 48).to_le_bytes());
        let text = (0..5_000).flat_map(|n| format!("text {}", noise(n) >> 54).into_bytes());
        numbers.chain([7; 500]).chain((0..3_000).map(|n| (noise(n) >> 56) as u8)).chain(text).collect()
    }

    #[test]
    fn gives_any_start_of_what_snap_compressed() {
        let plain = sample();
        let block = snap::raw::Encoder::new().compress_vec(&plain).unwrap();
        for wanted in (0..plain.len()).step_by(4_999).chain([plain.len()]) {
            let mut out = vec![0xaa; plain.len()];
            decompress(&block, &mut out, wanted).unwrap();
            assert!(out[..wanted] == plain[..wanted], "{wanted}");
        }
    }

    #[test]
    fn agrees_with_snap_on_a_damaged_block() {
        let plain = &sample()[159_000..161_000];
        let block = snap::raw::Encoder::new().compress_vec(plain).unwrap();
        for at in 0..block.len() {
            for bit in 0..8 {
                let (mut damaged, mut out) = (block.clone(), vec![0; plain.len()]);
                damaged[at] ^= 1 << bit;
                let ours = decompress(&damaged, &mut out, plain.len()).map(|()| out);
                if let Ok(theirs) = snap::raw::Decoder::new().decompress_vec(&damaged) {
                    assert!(ours == Some(theirs), "{at} {bit}");
                }
            }
        }
    }
}
