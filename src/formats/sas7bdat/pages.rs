//! A `.sas7bdat` file's pages. SAS does not publish the format: this follows what ReadStat and pandas have worked out.

use std::io::{Read, Seek, SeekFrom};
use std::ops::Range;

use crate::formats::stat::Input;
use crate::formats::stat::bytes::{self, Order, cut_short, damaged, io_error, read_vec, slice};
use crate::host::Result;

/// SAS's largest page is 16 MiB.
pub const MAX_PAGE_BYTES: usize = 64 << 20;

#[derive(Clone, Copy)]
pub struct Layout {
    pub order: Order,
    /// The width of an offset or a count: 4 or 8.
    pub word: usize,
}

/// What a subheader describes, from its first word.
#[derive(Clone, Copy, PartialEq)]
pub enum Section {
    RowSize,
    ColumnCount,
    Text,
    Names,
    Attributes,
    FormatAndLabel,
    Unused,
}

pub enum Item {
    Section(Section, Range<usize>),
    Row(Range<usize>),
    DeletedRow,
}

#[derive(PartialEq)]
pub enum PageKind {
    /// Subheaders only, which in a compressed file are rows too.
    Meta,
    Data,
    /// Subheaders, then rows.
    Mixed,
    Index,
}

pub struct Pages {
    input: Input,
    pub layout: Layout,
    pub encoding: u8,
    pub count: usize,
    /// The bytes by which some fields lie later, on machines that align them.
    pub padding: usize,
    first: usize,
    from_stat_transfer: bool,
    /// The page that `input` stands at.
    upcoming: Option<usize>,
    pub data: Vec<u8>,
}

impl Pages {
    pub fn open(mut input: Input) -> Result<Self> {
        let size = bytes::size(&mut input)?;
        let header = read_vec(&mut input, 288)?;
        let order = if header[37] == 1 { Order::Little } else { Order::Big };
        let layout = Layout { order, word: if header[32] == 0x33 { 8 } else { 4 } };
        let at = if header[35] == 0x33 { 200 } else { 196 };
        let (first, page_bytes) = (order.at(&header, at, 4)?, order.at(&header, at + 4, 4)?);
        let count = order.at(&header, at + 8, layout.word)?;
        if !(512..=MAX_PAGE_BYTES).contains(&page_bytes) {
            return Err(damaged("its page size is not possible"));
        }
        if count.saturating_mul(page_bytes).saturating_add(first) as u64 > size {
            return Err(cut_short());
        }
        // No release of SAS has a minor version and a revision of zero.
        let from_stat_transfer = matches!(&header[at + 16 + layout.word..][..8], b"8.0000M0" | b"9.0000M0");
        let data = vec![0; page_bytes];
        Ok(Self {
            input,
            layout,
            encoding: header[70],
            count,
            padding: at - 196,
            first,
            from_stat_transfer,
            upcoming: None,
            data,
        })
    }

    pub fn load(&mut self, page: usize) -> Result<()> {
        if self.upcoming != Some(page) {
            self.input.seek(SeekFrom::Start((self.first + page * self.data.len()) as u64))?;
        }
        self.upcoming = Some(page + 1);
        self.input.read_exact(&mut self.data).map_err(io_error)
    }

    /// The page's type, its blocks and its subheaders are three 16-bit fields.
    fn field(&self, index: usize) -> usize {
        self.layout.order.unsigned(&self.data[4 * self.layout.word + 2 * index..][..2]) as usize
    }

    pub fn kind(&self) -> PageKind {
        match self.field(0) {
            flags if flags & 0x8000 != 0 => PageKind::Index,
            flags if flags & 0x0f00 == 0x0100 => PageKind::Data,
            flags if flags & 0x0f00 == 0x0200 => PageKind::Mixed,
            _ => PageKind::Meta,
        }
    }

    fn pointer_at(&self, index: usize) -> usize {
        4 * self.layout.word + 8 + index * 3 * self.layout.word
    }

    pub fn items(&self) -> Result<Vec<Item>> {
        let Layout { order, word } = self.layout;
        let count = if matches!(self.kind(), PageKind::Meta | PageKind::Mixed) { self.field(2) } else { 0 };
        let mut items = Vec::new();
        for index in 0..count {
            let pointer = slice(&self.data, self.pointer_at(index), 3 * word)?;
            let (start, length) = (order.at(pointer, 0, word)?, order.at(pointer, word, word)?);
            let (compression, may_be_row) = (pointer[2 * word], pointer[2 * word + 1] == 1);
            if length == 0 || compression == 1 {
                continue;
            }
            let content = slice(&self.data, start, length)?;
            items.push(match (compression, self.section(content)) {
                (0, Some(section)) => Item::Section(section, start..start + length),
                (0, None) if !may_be_row => continue,
                (0 | 4, _) => Item::Row(start..start + length),
                (5, _) => Item::DeletedRow,
                _ => bail!(
                    "it has rows that SAS moved when they were edited. Copy the dataset in SAS, and read the copy"
                ),
            });
        }
        Ok(items)
    }

    fn section(&self, content: &[u8]) -> Option<Section> {
        let signature = self.layout.order.unsigned(content.get(..self.layout.word)?);
        let (high, low) = ((signature >> 32) as u32, signature as u32);
        Some(match if high == 0xf7f7_f7f7 || high == 0xf6f6_f6f6 { high } else { low } {
            0xf7f7_f7f7 => Section::RowSize,
            0xf6f6_f6f6 => Section::ColumnCount,
            _ if high != 0 && high != u32::MAX => return None,
            0xffff_fffd => Section::Text,
            0xffff_ffff => Section::Names,
            0xffff_fffc => Section::Attributes,
            0xffff_fbfe => Section::FormatAndLabel,
            0xffff_fc00 | 0xffff_fff8..=0xffff_fffe => Section::Unused,
            _ => return None,
        })
    }

    /// The uncompressed rows after the subheaders. `at_most` bounds a mixed page, which does not count its own.
    pub fn packed_rows(&self, width: usize, at_most: usize, any_deleted: bool) -> Result<Vec<Item>> {
        let (mut start, count) = match self.kind() {
            PageKind::Data => (self.pointer_at(0), self.field(1)),
            PageKind::Mixed => (self.pointer_at(self.field(2)), at_most),
            _ => return Ok(Vec::new()),
        };
        // SAS pads to 8 bytes here, and Stat/Transfer does not.
        if start % 8 == 4
            && (!self.from_stat_transfer || matches!(slice(&self.data, start, 4)?, [0, 0, 0, 0] | b"    "))
        {
            start += 4;
        }
        let count = count.min(self.data.len().saturating_sub(start) / width);
        let mut deleted: &[u8] = &[];
        if any_deleted && self.field(0) & 0x80 != 0 {
            let unused = self.layout.order.at(&self.data, 3 * self.layout.word, self.layout.word)?;
            deleted = slice(&self.data, (start + count * width).saturating_add(unused), count.div_ceil(8))?;
        }
        let row = |index: usize| match deleted.get(index / 8) {
            Some(bits) if bits << (index % 8) & 0x80 != 0 => Item::DeletedRow,
            _ => Item::Row(start + index * width..start + (index + 1) * width),
        };
        Ok((0..count).map(row).collect())
    }
}
