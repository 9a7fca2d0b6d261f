//! Turns a query into a SAS transport, SPSS or Stata file, in two passes: one measures it, and one writes it.

use std::collections::HashSet;
use std::sync::Arc;

use crate::formats::labels::{Labels, text_of};
use crate::formats::output::Output;
use crate::formats::pipe;
use crate::formats::selection::{Selection, exact_or_error};
use crate::formats::stat::encode::{Column, Limit, Table, Writer};
use crate::formats::stat::{Kind, Moment};
use crate::host::{Call, Result, Stream, Value};
use crate::sql::{ident, join};

/// What a column becomes, and the expression that gives its cells.
fn convert(writer: &Writer, name: &str, sql_type: &str) -> Result<(Kind, String)> {
    let column = ident(name);
    let temporal = |moment, value| (Kind::Temporal(moment, writer.clock), value);
    let scalar = if sql_type.ends_with(']') { "" } else { sql_type.split('(').next().unwrap_or_default() };
    Ok(match scalar {
        "VARCHAR" | "ENUM" | "UUID" | "JSON" | "\"NULL\"" => (Kind::Text, format!("{column}::VARCHAR")),
        "FLOAT" | "DOUBLE" => (Kind::Double, format!("{column}::DOUBLE")),
        "BOOLEAN" | "TINYINT" | "SMALLINT" | "INTEGER" | "UTINYINT" | "USMALLINT" | "UINTEGER" => {
            (Kind::Integer, format!("{column}::DOUBLE"))
        }
        "BIGINT" | "UBIGINT" | "HUGEINT" | "UHUGEINT" | "DECIMAL" => {
            // Through text, a decimal rounds correctly on the way out and comes back as it was written.
            let (kind, via) = if scalar == "DECIMAL" { (Kind::Double, "::VARCHAR") } else { (Kind::Integer, "") };
            let double = format!("{column}{via}::DOUBLE");
            let exact = format!("TRY_CAST({double}{via} AS {sql_type}) = {column}");
            (
                kind,
                exact_or_error(
                    name,
                    &exact,
                    &double,
                    "has more digits than this format holds. Cast it to VARCHAR or DOUBLE",
                ),
            )
        }
        "DATE" => temporal(Moment::Date, column),
        "TIME" => temporal(Moment::Time, column),
        "TIMESTAMP" | "TIMESTAMP WITH TIME ZONE" => temporal(Moment::Timestamp, column),
        "TIMESTAMP_S" | "TIMESTAMP_MS" => temporal(Moment::Timestamp, format!("{column}::TIMESTAMP")),
        "TIMESTAMP_NS" => {
            let (exact, value) = (format!("epoch_ns({column}) % 1000 = 0"), format!("{column}::TIMESTAMP"));
            temporal(Moment::Timestamp, exact_or_error(name, &exact, &value, "has nanoseconds. Cast it to TIMESTAMP"))
        }
        _ => bail!("column \"{name}\": this format cannot hold a {sql_type}. Cast it to VARCHAR, or export to Parquet"),
    })
}

/// Refuses with every name and label that does not fit, so that one attempt shows all that must change.
fn check_dictionary(writer: &Writer, table: &Table) -> Result<()> {
    if table.columns.len() > writer.max_columns {
        bail!("this format holds {} columns, not {}. Export to Parquet", writer.max_columns, table.columns.len());
    }
    let (mut problems, mut seen) = (Labels::default(), HashSet::new());
    let mut failing = |what: String, fails: &mut dyn FnMut(&Column) -> bool| {
        problems.note(&what, table.columns.iter().filter(|column| fails(column)).map(|column| ident(&column.name)));
    };
    let rule = |limit: Limit| {
        format!("at most {limit}, with no NUL{}", if writer.pads_with_spaces { " and no space last" } else { "" })
    };
    failing(format!("Rename these columns ({})", writer.name_rule), &mut |column| {
        !(writer.is_name)(&column.name) || !seen.insert(column.name.to_lowercase())
    });
    failing(format!("Shorten the labels of these columns ({})", rule(writer.label_limit)), &mut |column| {
        writer.fit(&column.label, writer.label_limit) != column.label
    });
    failing(format!("Shorten the values of these columns (at most {} bytes)", writer.max_text_bytes), &mut |column| {
        column.width > writer.max_text_bytes
    });
    if writer.fit(&table.label, writer.table_label_limit) != table.label {
        problems.notes.push(format!("Shorten the table's label ({})", rule(writer.table_label_limit)));
    }
    if !problems.notes.is_empty() {
        bail!("this format cannot hold the table as it is. {}. Or export to Parquet", problems.notes.join(". "));
    }
    Ok(())
}

/// Returns the number of rows written.
pub fn write(call: &Call, writer: &'static Writer, source: &Selection, labels: &Labels, path: &str) -> Result<i64> {
    let converted = source.columns.iter().map(|(name, sql_type)| convert(writer, name, sql_type));
    let converted = converted.collect::<Result<Vec<_>>>()?;
    let measure = |(kind, value): &(Kind, String)| match kind {
        Kind::Text => format!("coalesce(max(strlen({value})), 0)"),
        // Stata's widest integer ends here.
        Kind::Integer => format!("count(*) FILTER (abs({value}) > 2147483620)"),
        _ => "0".to_owned(),
    };
    let from = format!("FROM ({}\n)", source.query);
    let measures = call.db.query(&format!("SELECT count(*), {} {from}", join(converted.iter().map(measure), ", ")))?;
    let mut columns = Vec::new();
    for (index, ((name, label), (kind, _))) in labels.columns.iter().zip(&converted).enumerate() {
        let measured = measures[0].get::<i64>(index + 1)? as usize;
        let (kind, width) = match kind {
            Kind::Integer if measured > 0 => (Kind::Double, 1),
            _ => (*kind, measured.max(1)),
        };
        columns.push(Column { name: name.clone(), label: text_of(label).unwrap_or_default().into(), kind, width });
    }
    let name = path.rsplit(['/', '\\']).next().and_then(|name| name.split('.').next()).unwrap_or_default().into();
    let rows = measures[0].get::<i64>(0)?;
    let table = Table { name, label: text_of(&labels.table).unwrap_or_default().into(), columns, rows: rows as u64 };
    check_dictionary(writer, &table)?;
    let (table, sql) =
        (Arc::new(table), format!("SELECT {} {from}", join(converted.iter().map(|(_, value)| value), ", ")));
    let blocks = || -> Result<pipe::Blocks> {
        let (head, stream, table) = (writer.head(&table)?, Some(call.db.stream(&sql)?), table.clone());
        let mut body = Body { writer, stream, bytes: head.len() as u64, rows: 0, ends_blank: false, table };
        Ok(Box::new(std::iter::once(Ok(head)).chain(std::iter::from_fn(move || body.next().transpose()))))
    };
    let output = Output::new(&call.db, path)?;
    if output.is_in_place() {
        blocks()?.try_for_each(|block| block.map(drop))?;
    }
    pipe::write(call, &output, blocks()?).map(|()| rows)
}

struct Body {
    writer: &'static Writer,
    table: Arc<Table>,
    stream: Option<Stream>,
    bytes: u64,
    rows: u64,
    ends_blank: bool,
}

impl Body {
    /// A chunk's rows, and after the last of them the file's tail.
    fn next(&mut self) -> Result<Option<Vec<u8>>> {
        let Some(mut stream) = self.stream.take() else { return Ok(None) };
        let Some(rows) = stream.next_rows()? else { return self.finish().map(Some) };
        let mut block = Vec::new();
        for row in &rows {
            self.writer.row(&self.table, &row.0, &mut block)?;
        }
        let blank =
            |(column, cell): (&Column, &Value)| column.kind == Kind::Text && [Value::Null, "".into()].contains(cell);
        self.ends_blank = rows.last().map_or(self.ends_blank, |row| self.table.columns.iter().zip(&row.0).all(blank));
        (self.rows, self.bytes) = (self.rows + rows.len() as u64, self.bytes + block.len() as u64);
        self.stream = Some(stream);
        Ok(Some(block))
    }

    fn finish(&self) -> Result<Vec<u8>> {
        if self.rows != self.table.rows {
            bail!("the query gave other rows when it ran again. Store its result in a table, and export that");
        }
        if self.ends_blank && self.writer.pads_file {
            bail!("the last row is all blank, which this format cannot tell from padding. Add a numeric column");
        }
        Ok(self.writer.tail(self.bytes))
    }
}
