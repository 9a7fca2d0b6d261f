//! R's ASCII serialisation, as far as labels need it: strings, numbers, lists and attributes. The rest is read past.
//!
//! This file imports nothing from the crate, so that the fuzz target can include it alone.

use std::fmt::Write;
use std::io::Read;
use std::rc::Rc;

/// R arrow nests three levels for each level of a struct column.
const MAX_DEPTH: usize = 100;
/// 3,000 labelled columns take 0.4 MiB.
const MAX_BYTES: usize = 64 << 20;
const MAX_OBJECTS: usize = 2_000_000;

const HAS_ATTRIBUTES: i64 = 1 << 9;
const HAS_TAG: i64 = 1 << 10;
const LATIN1: i64 = 1 << 14;
const UTF8: i64 = 1 << 15;

type Result<T> = std::result::Result<T, String>;

#[derive(Debug, Default, PartialEq)]
pub struct Object {
    data: Data,
    attributes: Vec<(Rc<str>, Object)>,
}

#[derive(Debug, Default, PartialEq)]
enum Data {
    #[default]
    Other,
    Symbol(Rc<str>),
    Strings(Vec<Text>),
    /// Whether they are integers. NA is a NaN.
    Numbers(bool, Vec<f64>),
    List(Vec<Object>),
    Pairs(Vec<(Rc<str>, Object)>),
    Raw(Vec<u8>),
}

/// Text in an unknown encoding is an error only if something asks for it.
#[derive(Debug, PartialEq)]
enum Text {
    Missing,
    Known(String),
    Undecodable,
}

impl Object {
    pub fn string(text: &str) -> Self {
        Self::strings([text])
    }

    pub fn strings<'a>(texts: impl IntoIterator<Item = &'a str>) -> Self {
        Data::Strings(texts.into_iter().map(|text| Text::Known(text.to_owned())).collect()).into()
    }

    pub fn named_list(members: Vec<(&str, Object)>) -> Self {
        let names = Self::strings(members.iter().map(|(name, _)| *name));
        let data = Data::List(members.into_iter().map(|(_, member)| member).collect());
        Self { data, attributes: vec![("names".into(), names)] }
    }

    pub fn numbers(are_integers: bool, numbers: Vec<f64>) -> Self {
        Data::Numbers(are_integers, numbers).into()
    }

    pub fn with_names(self, names: Self) -> Self {
        Self { attributes: vec![("names".into(), names)], ..self }
    }

    /// The items of a vector of text or numbers, as text. None for an NA.
    pub fn items(&self, number: impl Fn(f64) -> String) -> Vec<Option<String>> {
        match &self.data {
            Data::Strings(texts) => {
                texts.iter().map(|own| if let Text::Known(text) = own { Some(text.clone()) } else { None }).collect()
            }
            Data::Numbers(_, numbers) => numbers.iter().map(|&own| (!own.is_nan()).then(|| number(own))).collect(),
            _ => Vec::new(),
        }
    }

    pub fn attribute(&self, name: &str) -> Option<&Self> {
        self.attributes.iter().find(|(known, _)| &**known == name).map(|(_, value)| value)
    }

    /// The named members of a list.
    pub fn members(&self) -> Vec<(&str, &Self)> {
        let (Data::List(items), Some(Data::Strings(names))) = (&self.data, self.attribute("names").map(|n| &n.data))
        else {
            return Vec::new();
        };
        let named = names.iter().zip(items).filter_map(|(name, item)| match name {
            Text::Known(name) => Some((name.as_str(), item)),
            _ => None,
        });
        named.collect()
    }

    pub fn member(&self, name: &str) -> Option<&Self> {
        self.members().into_iter().find(|(known, _)| *known == name).map(|(_, member)| member)
    }

    /// The text of a character vector of length one.
    pub fn text(&self) -> Result<Option<&str>> {
        let Data::Strings(texts) = &self.data else { return Ok(None) };
        match &texts[..] {
            [Text::Known(text)] => Ok(Some(text)),
            [Text::Undecodable] => Err("a label is neither UTF-8 nor marked as Latin-1".into()),
            _ => Ok(None),
        }
    }
}

impl From<Data> for Object {
    fn from(data: Data) -> Self {
        Self { data, attributes: Vec::new() }
    }
}

/// Reads `serialize(x, NULL, ascii = TRUE)`, or that once more around its zlib-compressed form.
pub fn parse(bytes: &[u8]) -> Result<Object> {
    let object = parse_plain(bytes)?;
    let Data::Raw(compressed) = &object.data else { return Ok(object) };
    let mut inflated = Vec::new();
    let mut decoder = flate2::read::ZlibDecoder::new(&compressed[..]).take(MAX_BYTES as u64 + 1);
    decoder.read_to_end(&mut inflated).map_err(|error| format!("it cannot be inflated: {error}"))?;
    parse_plain(&inflated)
}

fn parse_plain(bytes: &[u8]) -> Result<Object> {
    if bytes.len() > MAX_BYTES {
        return Err(format!("it is larger than the limit of {} MiB", MAX_BYTES >> 20));
    }
    let mut parser = Parser { rest: bytes, references: Vec::new(), objects: 0 };
    if parser.token()? != b"A" {
        return Err("it is not R's ASCII serialisation".into());
    }
    let [version, _writer, _oldest_reader] = [parser.integer()?, parser.integer()?, parser.integer()?];
    match version {
        2 => {}
        3 => drop(parser.bytes()?),
        _ => return Err(format!("serialisation version {version} is not known")),
    }
    parser.object(0)
}

struct Parser<'a> {
    rest: &'a [u8],
    /// What a back-reference may point at. Only symbols are kept, so a reference never copies a tree.
    references: Vec<Option<Rc<str>>>,
    objects: usize,
}

impl<'a> Parser<'a> {
    fn token(&mut self) -> Result<&'a [u8]> {
        let start = self.rest.trim_ascii_start();
        let (token, rest) = start.split_at(start.iter().position(u8::is_ascii_whitespace).unwrap_or(start.len()));
        self.rest = rest;
        if token.is_empty() { Err("it is cut short".into()) } else { Ok(token) }
    }

    fn number(&mut self, radix: u32) -> Result<i64> {
        let number = str::from_utf8(self.token()?).ok().and_then(|digits| i64::from_str_radix(digits, radix).ok());
        number.ok_or_else(|| "it has text where a number belongs".into())
    }

    fn integer(&mut self) -> Result<i64> {
        self.number(10)
    }

    fn length(&mut self) -> Result<usize> {
        let length = usize::try_from(self.integer()?).ok().filter(|&length| length <= self.rest.len());
        length.ok_or_else(|| "it is cut short".into())
    }

    fn count_object(&mut self) -> Result<()> {
        self.objects += 1;
        if self.objects > MAX_OBJECTS { Err(format!("it holds more than {MAX_OBJECTS} objects")) } else { Ok(()) }
    }

    /// A length, then that many bytes with C escapes. None is NA.
    fn bytes(&mut self) -> Result<Option<Vec<u8>>> {
        let length = match self.integer()? {
            -1 => return Ok(None),
            0 => return Ok(Some(Vec::new())),
            length => length,
        };
        let bytes = unescape(self.token()?);
        if bytes.len() as i64 == length { Ok(Some(bytes)) } else { Err("a string has the wrong length".into()) }
    }

    fn text(&mut self) -> Result<Text> {
        self.count_object()?;
        let flags = self.integer()?;
        if flags & 0xff != 9 {
            return Err("it has something else where a string belongs".into());
        }
        Ok(match self.bytes()? {
            None => Text::Missing,
            Some(bytes) if flags & LATIN1 != 0 => Text::Known(bytes.into_iter().map(char::from).collect()),
            Some(bytes) => String::from_utf8(bytes).map_or(Text::Undecodable, Text::Known),
        })
    }

    fn repeat<T>(&mut self, mut read: impl FnMut(&mut Self) -> Result<T>) -> Result<Vec<T>> {
        (0..self.length()?).map(|_| read(self)).collect()
    }

    fn object(&mut self, depth: usize) -> Result<Object> {
        let flags = self.integer()?;
        self.object_with(flags, depth)
    }

    /// The numbers are R's SEXP types, and the pseudo-types of its `serialize.c`.
    fn object_with(&mut self, flags: i64, depth: usize) -> Result<Object> {
        if depth > MAX_DEPTH {
            return Err(format!("it is nested more than {MAX_DEPTH} deep"));
        }
        self.count_object()?;
        let depth = depth + 1;
        let data = match flags & 0xff {
            241 | 242 | 250..=254 => return Ok(Object::default()),
            255 => return self.reference(flags),
            1 => return self.symbol(),
            2 | 3 | 5 | 6 | 17 => return self.pairs(flags, depth),
            4 => return self.environment(depth),
            238 => return self.alternative(depth),
            247..=249 => {
                self.integer()?;
                self.repeat(Self::text)?;
                self.references.push(None);
                return Ok(Object::default());
            }
            7 | 8 => self.bytes().map(|_| Data::Other)?,
            10 => self.repeat(|parser| parser.token().map(drop)).map(|_| Data::Other)?,
            kind @ (13 | 14) => {
                let number =
                    |token: &[u8]| str::from_utf8(token).ok().and_then(|text| text.parse().ok()).unwrap_or(f64::NAN);
                Data::Numbers(kind == 13, self.repeat(|parser| parser.token().map(number))?)
            }
            15 => self.repeat(|parser| parser.token().and(parser.token()).map(drop)).map(|_| Data::Other)?,
            16 => Data::Strings(self.repeat(Self::text)?),
            19 | 20 => Data::List(self.repeat(|parser| parser.object(depth))?),
            22 => {
                self.references.push(None);
                self.object(depth)?;
                self.object(depth).map(|_| Data::Other)?
            }
            23 => {
                self.references.push(None);
                Data::Other
            }
            24 => Data::Raw(self.repeat(|parser| parser.number(16).map(|byte| byte as u8))?),
            25 => Data::Other,
            other => return Err(format!("it holds an R object of type {other}, which cannot be read")),
        };
        let attributes = if flags & HAS_ATTRIBUTES != 0 { self.pair_list(depth)? } else { Vec::new() };
        Ok(Object { data, attributes })
    }

    fn reference(&mut self, flags: i64) -> Result<Object> {
        let number = if flags >> 8 == 0 { self.integer()? } else { flags >> 8 };
        let found = usize::try_from(number).ok().and_then(|number| self.references.get(number.checked_sub(1)?));
        Ok(found.ok_or("a back-reference points at nothing")?.clone().map_or(Data::Other, Data::Symbol).into())
    }

    fn symbol(&mut self) -> Result<Object> {
        let name: Rc<str> = if let Text::Known(name) = self.text()? { name.into() } else { "".into() };
        self.references.push(Some(name.clone()));
        Ok(Data::Symbol(name).into())
    }

    /// A linked list, read in a loop so that its length does not count as depth.
    fn pairs(&mut self, mut flags: i64, depth: usize) -> Result<Object> {
        let mut pairs = Vec::new();
        while matches!(flags & 0xff, 2 | 3 | 5 | 6 | 17) {
            if flags & HAS_ATTRIBUTES != 0 {
                self.object(depth)?;
            }
            let tag = if flags & HAS_TAG != 0 { self.object(depth)?.data } else { Data::Other };
            pairs.push((if let Data::Symbol(name) = tag { name } else { "".into() }, self.object(depth)?));
            flags = self.integer()?;
        }
        self.object_with(flags, depth)?;
        Ok(Data::Pairs(pairs).into())
    }

    fn pair_list(&mut self, depth: usize) -> Result<Vec<(Rc<str>, Object)>> {
        Ok(if let Data::Pairs(pairs) = self.object(depth)?.data { pairs } else { Vec::new() })
    }

    fn environment(&mut self, depth: usize) -> Result<Object> {
        self.integer()?;
        self.references.push(None);
        for _enclosure_frame_table_attributes in 0..4 {
            self.object(depth)?;
        }
        Ok(Object::default())
    }

    /// An ALTREP vector. Only a wrapper's state holds the vector itself.
    fn alternative(&mut self, depth: usize) -> Result<Object> {
        let class = self.pair_list(depth)?.into_iter().next().map(|(_, class)| class.data);
        let wraps = matches!(class, Some(Data::Symbol(name)) if name.starts_with("wrap_"));
        let inner = match self.object(depth)?.data {
            Data::List(state) if wraps => state.into_iter().next(),
            Data::Pairs(state) if wraps => state.into_iter().next().map(|(_, inner)| inner),
            _ => None,
        };
        Ok(Object { data: inner.unwrap_or_default().data, attributes: self.pair_list(depth)? })
    }
}

fn unescape(token: &[u8]) -> Vec<u8> {
    let (mut bytes, mut rest) = (Vec::new(), token.iter().copied().peekable());
    while let Some(byte) = rest.next() {
        bytes.push(match rest.next_if(|_| byte == b'\\') {
            None => byte,
            Some(first @ b'0'..=b'7') => {
                let digits = std::iter::from_fn(|| rest.next_if(|digit| (b'0'..=b'7').contains(digit))).take(2);
                digits.fold(first - b'0', |value, digit| value << 3 | (digit - b'0'))
            }
            Some(letter) => b"abtnvfr".iter().position(|&known| known == letter).map_or(letter, |at| 7 + at as u8),
        });
    }
    bytes
}

/// What R's `unserialize` reads. Anything but strings, numbers and lists becomes NULL.
pub fn serialize(object: &Object) -> String {
    let mut out = "A\n3\n263427\n197888\n5\nUTF-8\n".to_owned();
    write_object(object, &mut out);
    out
}

fn write_object(object: &Object, out: &mut String) {
    let flag = if object.attributes.is_empty() { 0 } else { HAS_ATTRIBUTES };
    match &object.data {
        Data::Strings(texts) => {
            let _ = writeln!(out, "{}\n{}", 16 | flag, texts.len());
            for text in texts {
                if let Text::Known(text) = text { write_text(text, out) } else { *out += "9\n-1\n" }
            }
        }
        Data::Numbers(are_integers, numbers) => {
            let _ = writeln!(out, "{}\n{}", if *are_integers { 13 } else { 14 } | flag, numbers.len());
            for number in numbers {
                let _ = if *are_integers {
                    writeln!(out, "{number}")
                } else {
                    writeln!(out, "{}", format!("{number:e}").replace("inf", "Inf"))
                };
            }
        }
        Data::List(items) => {
            let _ = writeln!(out, "{}\n{}", 19 | flag, items.len());
            items.iter().for_each(|item| write_object(item, out));
        }
        _ => return *out += "254\n",
    }
    for (name, value) in &object.attributes {
        let _ = writeln!(out, "{}\n1", 2 | HAS_TAG);
        write_text(name, out);
        write_object(value, out);
    }
    if flag != 0 {
        *out += "254\n";
    }
}

fn write_text(text: &str, out: &mut String) {
    let _ = writeln!(out, "{}\n{}", 9 | UTF8, text.len());
    for byte in text.bytes() {
        if byte.is_ascii_graphic() && byte != b'\\' {
            out.push(char::from(byte));
        } else {
            let _ = write!(out, "\\{byte:03o}");
        }
    }
    out.push('\n');
}

#[cfg(test)]
#[path = "r_serial_tests.rs"]
mod tests;
