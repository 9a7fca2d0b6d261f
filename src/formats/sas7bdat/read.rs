//! A SAS dataset: its dictionary, gathered from subheaders, and its rows.

use std::ops::Range;

use super::compression::Compression;
use super::pages::{Item, Layout, MAX_PAGE_BYTES, PageKind, Pages, Section};
use crate::formats::stat::bytes::{Order, damaged, slice};
use crate::formats::stat::display::Display;
use crate::formats::stat::text::Decoder;
use crate::formats::stat::{
    Clock, Dataset, Input, Kind, MAX_VARIABLES, Options, Precision, Records, Variable, sas_kind, tagged,
};
use crate::host::{Block, Datum, Result};

/// SAS's number for each encoding.
const ENCODINGS: &[(u8, &str)] = &[
    (20, "utf-8"),
    (28, "ascii"),
    (29, "latin1"),
    (30, "iso-8859-2"),
    (31, "iso-8859-3"),
    (32, "iso-8859-4"),
    (33, "iso-8859-5"),
    (34, "iso-8859-6"),
    (35, "iso-8859-7"),
    (36, "iso-8859-8"),
    (37, "iso-8859-9"),
    (39, "iso-8859-11"),
    (40, "iso-8859-15"),
    (49, "cp866"),
    (51, "cp874"),
    (60, "cp1250"),
    (61, "cp1251"),
    (62, "cp1252"),
    (63, "cp1253"),
    (64, "cp1254"),
    (65, "cp1255"),
    (66, "cp1256"),
    (67, "cp1257"),
    (68, "cp1258"),
    (69, "macintosh"),
    (118, "cp950"),
    (123, "big5"),
    (125, "gb18030"),
    (126, "cp936"),
    (134, "euc-jp"),
    (136, "cp949"),
    (138, "cp932"),
    (140, "euc-kr"),
    (141, "cp949"),
    (205, "gb18030"),
    (242, "iso-8859-13"),
    (248, "shift_jis"),
];

/// A block of the dictionary's text, an offset in it and a length.
type TextRef = [usize; 3];

#[derive(Default)]
struct Dictionary {
    row_width: usize,
    /// Deleted ones included.
    rows: usize,
    deleted_rows: usize,
    mixed_page_rows: usize,
    column_count: usize,
    label: TextRef,
    texts: Vec<Vec<u8>>,
    names: Vec<TextRef>,
    /// Whether each is text, and its place in a row.
    fields: Vec<(bool, Range<usize>)>,
    formats_and_labels: Vec<([TextRef; 2], [u16; 2])>,
}

pub fn decoder(pages: &Pages, options: Options) -> Decoder {
    let known = ENCODINGS.iter().find(|(code, _)| *code == pages.encoding).map(|(_, name)| (*name).to_owned());
    // 0 and 204 declare nothing.
    let declared = known.or((!matches!(pages.encoding, 0 | 204)).then(|| format!("SAS encoding {}", pages.encoding)));
    Decoder::new(options, declared.as_deref())
}

pub fn open(input: Input, options: Options) -> Result<Dataset> {
    let mut pages = Pages::open(input)?;
    let dictionary = Dictionary::read(&mut pages)?;
    let decoder = decoder(&pages, options);
    let text = |&[block, offset, length]: &TextRef| match dictionary.texts.get(block) {
        _ if length == 0 => Ok(String::new()),
        block => decoder.padded(slice(block.map_or(&[], Vec::as_slice), offset, length)?),
    };
    let mut variables = Vec::new();
    for (index, (name, (is_text, place))) in dictionary.names.iter().zip(&dictionary.fields).enumerate() {
        let ([format, label], [width, decimals]) =
            dictionary.formats_and_labels.get(index).copied().unwrap_or_default();
        let format = text(&format)?;
        let kind = if *is_text { Kind::Text } else { sas_kind(&format, Clock::Sas) };
        let codebook = Display { name: format, width, decimals }.in_codebook(is_text.then_some(place.len()));
        let precision = Precision::of_sas(place.len(), 1, 11);
        variables.push(Variable { codebook, precision, ..Variable::new(text(name)?, text(&label)?, kind) });
    }
    let label = text(&dictionary.label)?;
    let ross = dictionary.texts.first().is_some_and(|text| text.windows(8).take(32).any(|word| word == b"SASYZCR2"));
    let compression = if ross { Compression::Ross } else { Compression::RunLength };
    let items = Vec::new().into_iter();
    let rows =
        Rows { pages, dictionary, compression, decoder, next_page: 0, items, seen: (0, 0), expanded: Vec::new() };
    Dataset::new(label, variables, rows)
}

impl Dictionary {
    /// The dictionary comes before the rows, and what was amended later comes after them.
    fn read(pages: &mut Pages) -> Result<Self> {
        let mut this = Self::default();
        let has_rows = |pages: &mut Pages, page| -> Result<bool> {
            pages.load(page)?;
            let packed = matches!(pages.kind(), PageKind::Data | PageKind::Mixed);
            Ok(packed || pages.items()?.iter().any(|item| !matches!(item, Item::Section(..))))
        };
        let (mut front, mut back) = (0, pages.count);
        while front < back {
            let last = has_rows(pages, front)?;
            this.add_page(pages)?;
            front += 1;
            if last && this.column_count > 0 && this.formats_and_labels.len() >= this.column_count {
                break;
            }
        }
        while back > front && !has_rows(pages, back - 1)? {
            back -= 1;
        }
        for page in back..pages.count {
            pages.load(page)?;
            this.add_page(pages)?;
        }
        this.check()
    }

    fn check(mut self) -> Result<Self> {
        if self.names.len() < self.column_count || self.fields.len() < self.column_count {
            return Err(damaged("some columns are not described"));
        }
        self.fields.truncate(self.column_count);
        let fits = |(is_text, place): &(bool, Range<usize>)| {
            place.end <= self.row_width && !place.is_empty() && (*is_text || place.len() <= 8)
        };
        let used = self.fields.iter().map(|(_, place)| place.len()).sum::<usize>();
        if self.row_width > MAX_PAGE_BYTES || used > self.row_width || !self.fields.iter().all(fits) {
            return Err(damaged("a column lies outside the row"));
        }
        Ok(self)
    }

    fn add_page(&mut self, pages: &Pages) -> Result<()> {
        for item in pages.items()? {
            if let Item::Section(section, place) = item {
                self.add(section, &pages.data[place], pages.layout)?;
            }
            // A text reference has 16 bits for its block, and as many for its offset.
            let longest = self.names.len().max(self.fields.len()).max(self.formats_and_labels.len());
            if longest > MAX_VARIABLES || self.texts.len() > 4096 {
                bail!("it has more than {MAX_VARIABLES} variables, or 4096 blocks of names and labels");
            }
        }
        Ok(())
    }

    fn add(&mut self, section: Section, data: &[u8], Layout { order, word }: Layout) -> Result<()> {
        let number = |index: usize| order.at(data, index * word, word);
        let text_ref = |at: usize| -> Result<TextRef> {
            Ok([order.at(data, at, 2)?, order.at(data, at + 2, 2)?, order.at(data, at + 4, 2)?])
        };
        let entries =
            |size: usize| (0..data.len().saturating_sub(2 * word + 12) / size).map(move |i| word + 8 + i * size);
        match section {
            Section::RowSize if self.row_width == 0 => {
                (self.row_width, self.rows, self.deleted_rows) = (number(5)?, number(6)?, number(7)?);
                self.mixed_page_rows = number(15)?;
                self.label = data.len().checked_sub(130).map_or(Ok([0; 3]), text_ref)?;
            }
            Section::ColumnCount if self.column_count == 0 => self.column_count = number(1)?,
            Section::Text => self.texts.push(data[word..data.len().min(128 << 10)].to_vec()),
            Section::Names => self.names.extend(entries(8).map(text_ref).collect::<Result<Vec<_>>>()?),
            Section::Attributes => {
                for at in entries(word + 8) {
                    let (start, width) = (order.at(data, at, word)?, order.at(data, at + word, 4)?);
                    self.fields.push((order.at(data, at + word + 6, 1)? == 2, start..start.saturating_add(width)));
                }
            }
            Section::FormatAndLabel => {
                let size = [order.at(data, 3 * word, 2)? as u16, order.at(data, 3 * word + 2, 2)? as u16];
                self.formats_and_labels.push(([text_ref(3 * word + 22)?, text_ref(3 * word + 28)?], size))
            }
            _ => {}
        }
        Ok(())
    }
}

struct Rows {
    pages: Pages,
    dictionary: Dictionary,
    compression: Compression,
    decoder: Decoder,
    next_page: usize,
    items: std::vec::IntoIter<Item>,
    /// Rows passed so far, and how many of those were deleted.
    seen: (usize, usize),
    expanded: Vec<u8>,
}

impl Rows {
    /// Where the next live row lies on the loaded page.
    fn advance(&mut self) -> Result<Option<Range<usize>>> {
        let Dictionary { rows, deleted_rows, row_width, mixed_page_rows, .. } = self.dictionary;
        while self.seen.0 < rows {
            match self.items.next() {
                Some(Item::Row(place)) => {
                    self.seen.0 += 1;
                    return Ok(Some(place));
                }
                Some(Item::DeletedRow) => self.seen = (self.seen.0 + 1, self.seen.1 + 1),
                Some(Item::Section(..)) => {}
                None if self.next_page == self.pages.count => break,
                None => {
                    self.pages.load(self.next_page)?;
                    self.next_page += 1;
                    let mut items = self.pages.items()?;
                    items.extend(self.pages.packed_rows(row_width, mixed_page_rows.min(rows), deleted_rows > 0)?);
                    self.items = items.into_iter();
                }
            }
        }
        if self.seen == (rows, deleted_rows) { Ok(None) } else { Err(damaged("it lacks rows that it declares")) }
    }
}

impl Records for Rows {
    fn next(&mut self, block: &mut Block) -> Result<bool> {
        let Some(place) = self.advance()? else { return Ok(false) };
        let mut row = &self.pages.data[place];
        if row.len() < self.dictionary.row_width {
            self.compression.expand(row, self.dictionary.row_width, &mut self.expanded)?;
            row = &self.expanded;
        }
        for (is_text, place) in &self.dictionary.fields {
            let field = &row[place.clone()];
            if *is_text {
                self.decoder.push(field, block)?
            } else {
                block.cells.push(number(field, self.pages.layout.order))
            }
        }
        Ok(true)
    }
}

/// A double whose low bytes may be left off. A missing value is a NaN, with its tag inverted in the third byte.
fn number(field: &[u8], order: Order) -> Datum {
    let bits = order.unsigned(field) << (64 - 8 * field.len());
    match f64::from_bits(bits) {
        number if number.is_nan() => tag(!(bits >> 40) as u8).map_or(Datum::Null, tagged),
        number => Datum::Double(number),
    }
}

/// The letter that a missing value's byte stands for. Some releases count them, and others spell them.
pub fn tag(byte: u8) -> Option<u8> {
    match byte {
        0 | b'_' => Some(b'_'),
        2..=27 => Some(b'A' + byte - 2),
        b'A'..=b'Z' => Some(byte),
        _ => None,
    }
}
