//! Padded text in a file's encoding. Bytes that the encoding does not have are an error, never a guess.

use encoding_rs::{Encoding, UTF_8};

use crate::host::{Block, Datum, Error, ErrorKind, Result};

const WAY_OUT: &str = "Name the file's encoding, as in read_labelled(path, encoding := 'windows-1252')";

#[derive(Clone, Copy, Default)]
pub struct Options {
    /// Overrides what the file declares.
    pub encoding: Option<&'static Encoding>,
    /// Gives NULL for text, which is most of a scan's cost.
    pub skip_text: bool,
    /// A read of the rows has no use for them.
    pub value_labels: bool,
    pub missing: super::missing::Missing,
}

impl Options {
    pub fn with_encoding(name: Option<&str>) -> Result<Self> {
        Ok(Self { encoding: name.map(encoding_named).transpose()?, ..Self::default() })
    }
}

/// By any name that the Encoding Standard, SAS or SPSS gives it.
pub fn encoding_labelled(name: &str) -> Option<&'static Encoding> {
    let alias = match name.to_ascii_lowercase().as_str() {
        "wlatin1" | "latin-1" => "windows-1252".to_owned(),
        "cp932" | "windows-932" => "shift_jis".to_owned(),
        "cp936" | "windows-936" => "gbk".to_owned(),
        "cp949" => "euc-kr".to_owned(),
        "cp950" | "windows-950" => "big5".to_owned(),
        "cp874" => "windows-874".to_owned(),
        other => other.to_owned(),
    };
    Encoding::for_label_no_replacement(alias.as_bytes())
}

pub fn encoding_named(name: &str) -> Result<&'static Encoding> {
    let found = encoding_labelled(name).filter(|found| found.is_ascii_compatible());
    found.ok_or_else(|| Error::new(format!("the encoding '{name}' is not supported. {WAY_OUT}")))
}

pub fn undecodable(what: &str) -> Error {
    Error::of_kind(ErrorKind::Encoding, format!("{what} is not in the expected encoding. {WAY_OUT}"))
}

pub fn is_decoding_error(error: &Error) -> bool {
    error.kind == ErrorKind::Encoding
}

#[derive(Clone, Copy)]
pub struct Decoder {
    pub encoding: &'static Encoding,
    /// Whether the file or the user named the encoding.
    certain: bool,
    /// The file's encoding is not supported, and agrees with others only on ASCII.
    ascii_only: bool,
    skip_cells: bool,
}

impl Decoder {
    /// `declared` is the file's own word. With none, text must be UTF-8.
    pub fn new(options: Options, declared: Option<&str>) -> Self {
        let named = options.encoding.or(declared.and_then(|name| encoding_named(name).ok()));
        let ascii_only = named.is_none() && declared.is_some();
        Self { encoding: named.unwrap_or(UTF_8), certain: named.is_some(), ascii_only, skip_cells: options.skip_text }
    }

    pub fn padded(&self, bytes: &[u8]) -> Result<String> {
        self.exact(trim(bytes))
    }

    pub fn exact(&self, bytes: &[u8]) -> Result<String> {
        // ISO-2022 leaves ASCII by an escape.
        let foreign = self.ascii_only && (!bytes.is_ascii() || bytes.contains(&0x1b));
        if !foreign && let Some(text) = self.encoding.decode_without_bom_handling_and_without_replacement(bytes) {
            return Ok(text.into_owned());
        }
        match str::from_utf8(bytes) {
            // SAS and SPSS cut text at a byte count, which can leave half a character at the end.
            Err(error) if self.certain && self.encoding == UTF_8 && error.error_len().is_none() => {
                self.exact(&bytes[..error.valid_up_to()])
            }
            _ => Err(undecodable(&format!("the text '{}'", bytes[..bytes.len().min(60)].escape_ascii()))),
        }
    }

    /// Pushes a padded text.
    #[inline]
    pub fn push(&self, bytes: &[u8], block: &mut Block) -> Result<()> {
        let cell = if self.skip_cells {
            Datum::Null
        } else if let Some(cell) = (!self.ascii_only).then(|| block.ascii(trim(bytes))).flatten() {
            cell
        } else {
            block.text(&self.padded(bytes)?)
        };
        block.cells.push(cell);
        Ok(())
    }
}

pub fn trim(mut bytes: &[u8]) -> &[u8] {
    while let Some(rest) = bytes.strip_suffix(b"        ") {
        bytes = rest;
    }
    while let [rest @ .., b' ' | 0] = bytes {
        bytes = rest;
    }
    bytes
}
