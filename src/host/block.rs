//! Rows of plain values with no allocation for each, for a reader that makes millions.

/// DuckDB keeps a text of up to this many bytes in its vector.
pub(super) const SHORT_BYTES: usize = 12;

/// A block is full at a vector's rows, or sooner if they are wide.
const MAX_ROWS: usize = 2048;
const MAX_BYTES: usize = 16 << 20;

#[derive(Debug, Clone, Copy, PartialEq)]
pub enum Datum {
    Null,
    Bool(bool),
    /// Also a DATE in days, and a TIME or TIMESTAMP in microseconds.
    Int(i64),
    Double(f64),
    /// Its length and its bytes, then zeros.
    Short(u8, [u8; SHORT_BYTES]),
    /// Its place among the block's longer texts.
    Long(usize),
}

/// Its texts are valid UTF-8.
pub struct Block {
    /// Row after row.
    pub cells: Vec<Datum>,
    pub width: usize,
    text: Vec<u8>,
    /// Where each longer text begins, and where the last ends.
    bounds: Vec<usize>,
}

impl Block {
    pub fn new(width: usize) -> Self {
        let cells = Vec::with_capacity((width * MAX_ROWS).min(MAX_BYTES / size_of::<Datum>()));
        Self { cells, width, text: Vec::new(), bounds: vec![0] }
    }

    pub fn is_full(&self) -> bool {
        self.cells.len() >= self.width * MAX_ROWS || size_of_val(&self.cells[..]) + self.text.len() >= MAX_BYTES
    }

    pub fn rows(&self) -> std::slice::ChunksExact<'_, Datum> {
        self.cells.chunks_exact(self.width)
    }

    /// A cell of this block that holds the text.
    #[inline]
    pub fn text(&mut self, text: &str) -> Datum {
        self.store(text.as_bytes())
    }

    /// The same, if the bytes are ASCII, which is quicker to tell.
    #[inline]
    pub fn ascii(&mut self, bytes: &[u8]) -> Option<Datum> {
        bytes.is_ascii().then(|| self.store(bytes))
    }

    #[inline]
    fn store(&mut self, bytes: &[u8]) -> Datum {
        let mut short = [0; SHORT_BYTES];
        if let Some(start) = short.get_mut(..bytes.len()) {
            start.copy_from_slice(bytes);
            return Datum::Short(bytes.len() as u8, short);
        }
        self.text.extend_from_slice(bytes);
        self.bounds.push(self.text.len());
        Datum::Long(self.bounds.len() - 2)
    }

    /// None for a cell that is no text.
    pub fn bytes<'a>(&'a self, cell: &'a Datum) -> Option<&'a [u8]> {
        match cell {
            Datum::Short(length, bytes) => Some(&bytes[..usize::from(*length)]),
            Datum::Long(nth) => Some(&self.text[self.bounds[*nth]..self.bounds[nth + 1]]),
            _ => None,
        }
    }

    /// Moves each column to its place among `width`. The others are NULL.
    pub fn spread(mut self, places: &[usize], width: usize) -> Self {
        if !places.iter().copied().eq(0..width) {
            let mut cells = vec![Datum::Null; self.rows().len() * width];
            for (to, from) in cells.chunks_exact_mut(width).zip(self.rows()) {
                places.iter().zip(from).for_each(|(&place, &cell)| to[place] = cell);
            }
            (self.cells, self.width) = (cells, width);
        }
        self
    }
}
