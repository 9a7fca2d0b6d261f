//! The bytes of a statistical file, a chunk of rows at a time.

use std::sync::Arc;

use crate::formats::pipe::Blocks;
use crate::formats::stat::Kind;
use crate::formats::stat::encode::{Column, Table, Writer};
use crate::host::{Connection, Result, Stream, Value};

pub struct Body {
    db: Arc<Connection>,
    writer: &'static Writer,
    table: Arc<Table>,
    sql: String,
    /// The columns whose missing codes follow the others in `sql`.
    folded: Vec<usize>,
    stream: Option<Stream>,
    is_past_rows: bool,
    bytes: u64,
    rows: u64,
    ends_blank: bool,
}

impl Body {
    pub fn blocks(
        db: Arc<Connection>,
        writer: &'static Writer,
        table: Arc<Table>,
        sql: String,
        folded: Vec<usize>,
    ) -> Result<Blocks> {
        let (head, stream) = (writer.head(&table)?, Some(db.stream(&sql)?));
        let (bytes, (is_past_rows, rows, ends_blank)) = (head.len() as u64, Default::default());
        let mut body = Self { db, writer, table, sql, folded, stream, is_past_rows, bytes, rows, ends_blank };
        Ok(Box::new(std::iter::once(Ok(head)).chain(std::iter::from_fn(move || body.next().transpose()))))
    }

    fn next(&mut self) -> Result<Option<Vec<u8>>> {
        let Some(mut stream) = self.stream.take() else { return Ok(None) };
        let Some(rows) = stream.next_rows()? else { return self.finish().map(Some) };
        let mut block = Vec::new();
        for row in rows {
            self.rows += 1;
            self.write(row.0, &mut block)?;
        }
        self.bytes += block.len() as u64;
        self.stream = Some(stream);
        Ok(Some(block))
    }

    fn write(&mut self, mut cells: Vec<Value>, block: &mut Vec<u8>) -> Result<()> {
        let columns = &self.table.columns;
        if let Some(long) = self.writer.long_strings.as_ref().filter(|_| self.is_past_rows) {
            for (at, cell) in cells.iter().enumerate().take(columns.len()).filter(|(at, _)| columns[*at].is_long()) {
                match cell {
                    Value::Text(text) if !text.is_empty() => (long.string)(text, (at + 1, self.rows), block),
                    _ => {}
                }
            }
            return Ok(());
        }
        for (&at, code) in
            self.folded.iter().zip(cells.split_off(columns.len())).filter(|(_, code)| *code != Value::Null)
        {
            cells[at] = code;
        }
        let blank =
            |(column, cell): (&Column, &Value)| column.kind == Kind::Text && [Value::Null, "".into()].contains(cell);
        self.ends_blank = columns.iter().zip(&cells).all(blank);
        self.writer.row(&self.table, self.rows, &cells, block)
    }

    /// The file's tail, or the start of its long strings.
    fn finish(&mut self) -> Result<Vec<u8>> {
        if self.rows != self.table.rows {
            bail!("the query gave other rows when it ran again. Store its result in a table, and export that");
        }
        if self.ends_blank && self.writer.pads_file {
            bail!("the last row is all blank, which this format cannot tell from padding. Add a numeric column");
        }
        match &self.writer.long_strings {
            _ if self.is_past_rows => Ok((self.writer.tail)(&self.table, self.bytes)),
            Some(long) if self.table.long_strings.0 > 0 => {
                (self.stream, self.rows, self.is_past_rows) = (Some(self.db.stream(&self.sql)?), 0, true);
                Ok(long.start.to_vec())
            }
            _ => Ok(self.writer.end(&self.table, self.bytes)),
        }
    }
}
