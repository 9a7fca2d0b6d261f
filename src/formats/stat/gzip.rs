//! A gzip file as a source that can seek, by reading on or by starting again.

use std::io::{self, BufReader, Read, Seek, SeekFrom};

use flate2::bufread::MultiGzDecoder;

use super::dataset::Source;

/// A reader that goes back more often than this would take time that grows with the square of the file's size.
const MAX_RESTARTS: u32 = 16;

struct Inflated {
    decoder: Option<MultiGzDecoder<BufReader<Box<dyn Source>>>>,
    position: u64,
    restarts: u32,
}

/// The source as it is, unless it begins as gzip does.
pub fn unpacked(mut source: Box<dyn Source>) -> io::Result<Box<dyn Source>> {
    let mut start = Vec::new();
    source.by_ref().take(2).read_to_end(&mut start)?;
    source.rewind()?;
    if start != [0x1f, 0x8b] {
        return Ok(source);
    }
    let decoder = MultiGzDecoder::new(BufReader::with_capacity(256 << 10, source));
    Ok(Box::new(Inflated { decoder: Some(decoder), position: 0, restarts: 0 }))
}

impl Read for Inflated {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        let count = self.decoder.as_mut().map_or(Ok(0), |decoder| decoder.read(buffer))?;
        self.position += count as u64;
        Ok(count)
    }
}

impl Seek for Inflated {
    fn seek(&mut self, to: SeekFrom) -> io::Result<u64> {
        let target = match to {
            SeekFrom::Start(target) => target,
            SeekFrom::Current(step) => self.position.saturating_add_signed(step),
            SeekFrom::End(step) => {
                io::copy(self, &mut io::sink()).map(|_| self.position.saturating_add_signed(step))?
            }
        };
        if target < self.position {
            self.restarts += 1;
            let Some(mut source) =
                self.decoder.take().filter(|_| self.restarts <= MAX_RESTARTS).map(MultiGzDecoder::into_inner)
            else {
                return Err(io::Error::other("it cannot be read in one pass. Unpack it first"));
            };
            source.rewind()?;
            (self.decoder, self.position) = (Some(MultiGzDecoder::new(source)), 0);
        }
        let gap = target - self.position;
        io::copy(&mut self.take(gap), &mut io::sink()).map(|_| self.position)
    }
}
