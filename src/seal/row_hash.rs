//! A row's hash, from its values as they lie in memory. No cast to text and no macro has a part in it.

use sha2::{Digest, Sha256};

use super::encoding::{bytes, integer, nested, number, unsigned};
use crate::diff::map_leaves;
use crate::host::{Cell, Cells, Result, Scalar};
use crate::sql::types::NULL_TYPE;
use crate::sql::{Column, Shape, join};

/// Its first argument lists the ids of the others and of their struct fields, each before those within it.
pub const ROW_HASH: Scalar = Scalar { name: "__lakeledger_row_hash", run };

/// The call for a row that has `c<id>` for each column.
pub fn row_hash(columns: &[Column]) -> String {
    let mut ids = Vec::new();
    list_ids(columns, true, &mut ids);
    let values =
        columns.iter().map(|column| format!(", {}", map_leaves(&format!("c{}", column.id), column, &readable)));
    format!("system.main.{}([{}]::BIGINT[]{})", ROW_HASH.name, join(ids, ", "), join(values, ""))
}

/// A map's key and value count as fields. A list's item has no id.
fn list_ids(columns: &[Column], named: bool, ids: &mut Vec<i64>) {
    for column in columns {
        match &column.shape {
            Shape::Map(pair) => {
                ids.extend(named.then_some(column.id.0));
                for (id, part) in (1..).zip(&pair[..]) {
                    ids.push(id);
                    list_ids(std::slice::from_ref(part), false, ids);
                }
            }
            shape => {
                ids.extend(named.then_some(column.id.0));
                list_ids(column.children(), matches!(shape, Shape::Struct(_)), ids);
            }
        }
    }
}

/// For the types whose values the C API does not show.
fn readable(value: &str, leaf: &Column) -> Option<String> {
    Some(match leaf.sql_type().as_str() {
        "VARIANT" => format!("CASE WHEN {value} IS NOT NULL THEN variant_normalize({value})::JSON::VARCHAR END"),
        "GEOMETRY" => format!("ST_AsWKB({value})"),
        "TIMESTAMPTZ_NS" => format!("make_timestamp_ns(epoch_ns({value}))"),
        NULL_TYPE => "NULL::INTEGER".to_owned(),
        _ => return None,
    })
}

/// A column or a field.
struct Part<'a> {
    id: u64,
    cells: &'a Cells<'a>,
    /// A struct's fields in order of id, or a list's items.
    parts: Vec<Part<'a>>,
}

impl<'a> Part<'a> {
    fn all(cells: &'a [Cells<'a>], named: bool, ids: &mut impl Iterator<Item = u64>) -> Result<Vec<Self>> {
        let mut all = Vec::new();
        for cells in cells {
            let Some(id) = (if named { ids.next() } else { Some(0) }) else { bail!("it has fewer ids than fields") };
            all.push(Self { id, cells, parts: Self::all(cells.children(), cells.is_struct(), ids)? });
        }
        all.sort_by_key(|part| part.id);
        Ok(all)
    }

    #[inline(always)]
    fn write(&self, out: &mut Vec<u8>, cell: Cell, row: usize) {
        let several = |out: &mut Vec<u8>, kind, parts: &[i64]| {
            nested(out, kind, |out| parts.iter().for_each(|&part| integer(out, b'i', part.into())));
        };
        match cell {
            Cell::Null => bytes(out, b'0', &[]),
            Cell::Integer(value) => integer(out, b'i', value),
            Cell::Unsigned(value) => unsigned(out, value),
            Cell::Decimal(digits) => integer(out, b'n', digits),
            Cell::Time(count) => integer(out, b't', count.into()),
            // Parquet files keep neither a zero's sign nor a NaN's payload.
            Cell::Float(value) => {
                bytes(out, b'f', &(if value.is_nan() { NAN } else { (value + 0.0).to_bits() }).to_be_bytes())
            }
            Cell::Text(text) => bytes(out, b's', text),
            Cell::Blob(blob) => bytes(out, b'x', blob),
            Cell::Uuid(value) => bytes(out, b'u', &value.to_be_bytes()),
            Cell::Interval(parts) => several(out, b'v', &parts),
            Cell::ZonedTime(parts) => several(out, b'z', &parts),
            Cell::List(rows) => self.write_items(out, rows),
            Cell::Struct => nested(out, b'r', |out| write_fields(out, &self.parts, row)),
        }
    }

    #[inline(never)]
    fn write_items(&self, out: &mut Vec<u8>, rows: std::ops::Range<usize>) {
        let items = &self.parts[0];
        nested(out, b'l', |out| rows.for_each(|row| items.write(out, items.cells.get(row), row)));
    }
}

const NAN: u64 = 0x7ff8 << 48;

#[inline(never)]
fn write_fields(out: &mut Vec<u8>, fields: &[Part], row: usize) {
    for field in fields {
        let cell = field.cells.get(row);
        if !matches!(cell, Cell::Null) {
            number(out, field.id);
            field.write(out, cell, row);
        }
    }
}

fn run(arguments: &[Cells], put: &mut dyn FnMut(&[u8])) -> Result<()> {
    let Some((ids, values)) = arguments.split_first() else { bail!("it has no arguments") };
    if ids.rows() == 0 {
        return Ok(());
    }
    let (Cell::List(listed), [items]) = (ids.get(0), ids.children()) else { bail!("its first argument is no list") };
    let mut listed =
        listed.map_while(|row| if let Cell::Integer(id) = items.get(row) { u64::try_from(id).ok() } else { None });
    let (columns, mut out) = (Part::all(values, true, &mut listed)?, Vec::new());
    for row in 0..ids.rows() {
        out.clear();
        write_fields(&mut out, &columns, row);
        put(&Sha256::digest(&out));
    }
    Ok(())
}

/// Whether a row that has `old` columns keeps its hash as the table goes over to `new` ones.
pub fn keeps_hashes(old: &[Column], new: &[Column]) -> bool {
    use crate::sql::types::{Family, Type};
    let family = |column: &Column| Type::Plain(column.sql_type()).family();
    let stays = |was: &Column| {
        new.iter().find(|is| is.id == was.id).is_some_and(|is| match was.children() {
            [] => was.shape == is.shape || family(was) == family(is) && family(is) == Family::Integer,
            children => keeps_hashes(children, is.children()),
        })
    };
    let is_blank = |is: &Column| is.initial_default.is_none() || old.iter().any(|was| was.id == is.id);
    old.iter().all(stays) && new.iter().all(is_blank)
}
