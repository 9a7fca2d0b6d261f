//! SAS transport, v5 and v8: 80-byte cards, in which fixed-width rows run on from one card to the next.
//!
//! The crate reads the dictionary. Its row reader takes a cut file for a short one, so rows are split here.

use std::io::{Read, Seek};
use std::ops::Range;

use sas_xport::sas::xport::XportReader;
use sas_xport::sas::{SasFloat64, SasVariableType};

use crate::formats::stat::bytes::{self, Order, crate_error, cut_short, damaged, io_error};
use crate::formats::stat::display::Display;
use crate::formats::stat::text::Decoder;
use crate::formats::stat::{Clock, Dataset, Input, Kind, Options, Precision, Records, Variable, sas_kind, tagged};
use crate::host::{Block, Datum, Result};

pub const CARD: usize = 80;
/// Two thousand full-width text variables.
const MAX_ROW_BYTES: usize = 64 << 20;
/// When the library and the dataset were made and changed.
const TIME_STAMPS: [Range<usize>; 2] = [144..176, 464..496];
/// The size of a variable's description, which is 136 bytes on VAX/VMS.
const DESCRIPTION_BYTES: Range<usize> = 314..318;

pub fn open(mut input: Input, options: Options) -> Result<Dataset> {
    let (size, decoder) = (bytes::size(&mut input)?, Decoder::new(options, None));
    if size % CARD as u64 != 0 {
        return Err(cut_short());
    }
    check_head(&bytes::read_vec(&mut input, 7 * CARD as u64)?)?;
    input.rewind()?;
    let reader = XportReader::options().encoding(decoder.encoding).from_reader(&mut input).map_err(crate_error)?;
    let is_early_export = (reader.metadata().sas_version(), reader.metadata().operating_system()) == ("5.2", "");
    let clock = if is_early_export { Clock::SasGregorian } else { Clock::Sas };
    let schema = reader.next_dataset().map_err(crate_error)?.ok_or_else(cut_short)?.schema().clone();
    let (mut variables, mut fields) = (Vec::new(), Vec::new());
    for source in schema.variables() {
        let (is_text, width) = (source.value_type() == SasVariableType::Character, usize::from(source.value_length()));
        if !is_text && !(2..=8).contains(&width) {
            return Err(damaged("a number is not 2 to 8 bytes wide"));
        }
        let kind = if is_text { Kind::Text } else { sas_kind(source.full_format(), clock) };
        let variable = Variable::new(source.full_name().into(), source.full_label().into(), kind);
        let precision = Precision::of_sas(width, 4, 8);
        let display = Display {
            name: source.full_format().into(),
            width: source.format_length(),
            decimals: source.format_precision(),
        };
        let codebook = display.in_codebook(is_text.then_some(width));
        variables.push(Variable { codebook, precision, ..variable });
        fields.push((is_text, width));
    }
    let width = fields.iter().map(|(_, width)| width).sum();
    if !(1..=MAX_ROW_BYTES).contains(&width) {
        bail!("its rows are empty, or wider than the limit of {} MiB", MAX_ROW_BYTES >> 20);
    }
    let unread = size - input.stream_position()?;
    let owed = schema.record_count().unwrap_or(0);
    let rows = Rows { input, unread, owed, buffer: Vec::new(), start: 0, width, fields, decoder };
    Dataset::new(schema.dataset_label().into(), variables, rows)
}

/// What the crate would panic on.
fn check_head(head: &[u8]) -> Result<()> {
    let size = str::from_utf8(&head[DESCRIPTION_BYTES]).ok().and_then(|digits| digits.trim().parse::<u16>().ok());
    if size.is_none_or(|size| size < 136) || !TIME_STAMPS.into_iter().all(|place| head[place].is_ascii()) {
        return Err(damaged("a time or a size in its header is not valid"));
    }
    Ok(())
}

struct Rows {
    input: Input,
    unread: u64,
    /// Rows that a v8 header promises. A v5 file has no count.
    owed: u64,
    buffer: Vec<u8>,
    start: usize,
    width: usize,
    /// Whether each is text, and its width.
    fields: Vec<(bool, usize)>,
    decoder: Decoder,
}

impl Rows {
    /// Buffers a row and a card more, or else all that is left.
    fn fill(&mut self) -> Result<()> {
        if self.unread == 0 || self.buffer.len() - self.start >= self.width + CARD {
            return Ok(());
        }
        self.buffer.drain(..std::mem::take(&mut self.start));
        let (kept, wanted) = (self.buffer.len(), (self.width / CARD + 1024) * CARD);
        let more = self.unread.min(wanted as u64);
        self.buffer.resize(kept + more as usize, 0);
        self.input.read_exact(&mut self.buffer[kept..]).map_err(io_error)?;
        self.unread -= more;
        if self.buffer[kept..].chunks(CARD).any(|card| card.starts_with(b"HEADER RECORD*******MEMB")) {
            bail!("it holds more than one dataset. Export each to a file of its own");
        }
        Ok(())
    }
}

impl Records for Rows {
    fn next(&mut self, block: &mut Block) -> Result<bool> {
        self.fill()?;
        let mut rest = &self.buffer[self.start..];
        // Blanks fill the last card.
        if self.owed == 0 && rest.len() < CARD && rest.iter().all(|&byte| byte == b' ') {
            return Ok(false);
        }
        if rest.len() < self.width {
            return Err(cut_short());
        }
        for &(is_text, width) in &self.fields {
            let field;
            (field, rest) = rest.split_at(width);
            if is_text { self.decoder.push(field, block)? } else { block.cells.push(number(field)) }
        }
        self.start += self.width;
        self.owed = self.owed.saturating_sub(1);
        Ok(true)
    }
}

/// An IBM double, whose low bytes may be left off. With no mantissa, its first byte may name a missing value.
pub fn number(field: &[u8]) -> Datum {
    match (Order::Big.unsigned(field) << (64 - 8 * field.len())).to_be_bytes() {
        [b'.', 0, 0, 0, 0, 0, 0, 0] => Datum::Null,
        [letter @ (b'_' | b'A'..=b'Z'), 0, 0, 0, 0, 0, 0, 0] => tagged(letter),
        [_, 0, 0, 0, 0, 0, 0, 0] => Datum::Double(0.0),
        bytes => Datum::Double(SasFloat64::from_be_bytes(bytes).into()),
    }
}
