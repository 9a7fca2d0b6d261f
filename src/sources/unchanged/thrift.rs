//! Thrift's compact protocol, in which Parquet writes its footer and page headers.
//!
//! The `parquet` crate allocates whatever size a damaged file names, which aborts the host. This allocates nothing.

/// Parquet's own structures nest less than half as deep.
const MAX_DEPTH: usize = 16;

const BYTE: u8 = 3;
const LIST: u8 = 9;
const STRUCT: u8 = 12;

/// A value that is known to be whole, and is decoded when asked.
#[derive(Clone, Copy)]
pub struct Value<'a> {
    kind: u8,
    pub bytes: &'a [u8],
}

impl<'a> Value<'a> {
    /// The struct at the start of `input`.
    pub fn take_struct(input: &mut &'a [u8]) -> Option<Self> {
        take(STRUCT, input, 0)
    }

    pub fn field(self, id: i64) -> Option<Self> {
        let (mut input, mut at) = (self.bytes_if(STRUCT)?, 0);
        loop {
            let value = take(field_header(&mut input, &mut at)??, &mut input, 0)?;
            if at == id {
                return Some(value);
            }
        }
    }

    pub fn items(self) -> Option<impl Iterator<Item = Self>> {
        let mut input = self.bytes_if(LIST)?;
        let (kind, count) = list_header(&mut input)?;
        Some((0..count).map_while(move |_| take(kind, &mut input, 0)))
    }

    /// An integer field, if it fits `T`.
    pub fn number<T: TryFrom<i64>>(self, id: i64) -> Option<T> {
        let mut field = self.field(id).filter(|field| (4..=6).contains(&field.kind))?;
        zigzag(&mut field.bytes)?.try_into().ok()
    }

    pub fn binary(self) -> Option<&'a [u8]> {
        let mut input = self.bytes_if(8)?;
        varint(&mut input).map(|_| input)
    }

    fn bytes_if(self, kind: u8) -> Option<&'a [u8]> {
        (self.kind == kind).then_some(self.bytes)
    }
}

fn take<'a>(kind: u8, input: &mut &'a [u8], depth: usize) -> Option<Value<'a>> {
    let start = *input;
    let skip = |input: &mut &[u8], count: u64| input.split_off(..usize::try_from(count).ok()?).map(drop);
    match kind {
        1 | 2 => {}
        BYTE => skip(input, 1)?,
        4..=6 => varint(input).map(drop)?,
        7 => skip(input, 8)?,
        8 => varint(input).and_then(|length| skip(input, length))?,
        LIST if depth < MAX_DEPTH => {
            let (kind, count) = list_header(input)?;
            (0..count).try_for_each(|_| take(kind, input, depth + 1).map(drop))?;
        }
        STRUCT if depth < MAX_DEPTH => {
            while let Some(kind) = field_header(input, &mut 0)? {
                take(kind, input, depth + 1)?;
            }
        }
        _ => return None,
    }
    Some(Value { kind, bytes: &start[..start.len() - input.len()] })
}

/// The next field's kind, or an inner None at the struct's end. It moves `id` on to that field.
fn field_header(input: &mut &[u8], id: &mut i64) -> Option<Option<u8>> {
    let header = *input.split_off_first()?;
    *id = match header >> 4 {
        _ if header == 0 => return Some(None),
        0 => zigzag(input)?,
        step => id.checked_add(step.into())?,
    };
    Some(Some(header & 15))
}

/// The items' kind and count. In a list a boolean takes a byte, so no item is empty.
fn list_header(input: &mut &[u8]) -> Option<(u8, u64)> {
    let header = *input.split_off_first()?;
    let count = if header >> 4 == 15 { varint(input)? } else { (header >> 4).into() };
    Some(((header & 15).max(BYTE), count))
}

pub fn varint(input: &mut &[u8]) -> Option<u64> {
    let mut value = 0;
    for shift in (0..64).step_by(7) {
        let byte = *input.split_off_first()?;
        value |= u64::from(byte & 127) << shift;
        if byte < 128 {
            return Some(value);
        }
    }
    None
}

fn zigzag(input: &mut &[u8]) -> Option<i64> {
    varint(input).map(|value| (value >> 1) as i64 ^ -((value & 1) as i64))
}

#[cfg(test)]
mod tests {
    use super::Value;

    #[test]
    fn reads_fields_by_short_and_long_ids() {
        let bytes = [0x15, 0x03, 0x11, 0x09, 0x50, 0x25, 0x02, 0x04, 0x00];
        let value = Value::take_struct(&mut &bytes[..]).unwrap();
        assert_eq!(value.number::<i64>(1), Some(-2));
        assert_eq!(value.field(40).unwrap().items().unwrap().count(), 2);
        assert!(value.field(3).is_none());
    }

    #[test]
    fn refuses_huge_lists_and_deep_nesting_at_once() {
        let huge = [0x19, 0xf1, 0xff, 0xff, 0xff, 0xff, 0xff, 0xff, 0xff, 0x7f, 0x00];
        assert!(Value::take_struct(&mut &huge[..]).is_none());
        assert!(Value::take_struct(&mut &vec![0x1c; 1_000_000][..]).is_none());
    }
}
