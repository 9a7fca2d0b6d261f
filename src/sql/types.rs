//! Column types, as trees.

use std::fmt;

use crate::host::{Connection, Result};
use crate::sql::lex::{Token, tokens};
use crate::sql::{Fragment, ident, join};

/// Far deeper than any real type, and a bound on recursion.
const MAX_NESTING: usize = 64;

/// The type of a column that can hold only NULL. DuckLake 1.1 stores it, and 1.0 stores an INTEGER instead.
pub const NULL_TYPE: &str = "\"NULL\"";

#[derive(Debug, Clone, PartialEq)]
pub enum Type {
    /// In DuckDB's own spelling.
    Plain(String),
    List(Box<Type>),
    Struct(Vec<(String, Type)>),
    Map(Box<[Type; 2]>),
}

/// Types whose values mean the same kind of thing.
#[derive(Debug, Clone, Copy, PartialEq)]
pub enum Family {
    Integer,
    Decimal,
    Float,
    Text,
    Json,
    Date,
    Timestamp,
    Instant,
    Time,
    Other,
}

impl Family {
    pub fn is_number(self) -> bool {
        matches!(self, Self::Integer | Self::Decimal | Self::Float)
    }

    pub fn has_date(self) -> bool {
        matches!(self, Self::Date | Self::Timestamp | Self::Instant)
    }
}

impl Type {
    pub fn plain(name: &str) -> Self {
        Self::Plain(name.to_owned())
    }

    pub fn text() -> Self {
        Self::plain("VARCHAR")
    }

    /// From DuckDB's own spelling. DuckLake stores no enums or arrays, so those become text and lists.
    pub fn parse(described: &str) -> Result<Self> {
        parse(described, &tokens(described)?, 0)
    }

    /// From a user's spelling, of which nothing is kept.
    pub fn named(db: &Connection, written: &str) -> Result<Self> {
        let cast = Fragment::new(written).map(|name| format!("SELECT CAST(NULL AS {}) AS value", name.text()));
        let described = cast.and_then(|cast| describe(db, &format!("({cast})")));
        Ok(described.map_err(|error| error.during(format!("'{written}' is not a type")))?.remove(0).1)
    }

    pub fn is(&self, name: &str) -> bool {
        matches!(self, Self::Plain(own) if own == name)
    }

    pub fn family(&self) -> Family {
        let Self::Plain(name) = self else { return Family::Other };
        match name.as_str() {
            _ if self.integer_bits().is_some() => Family::Integer,
            _ if name.starts_with("DECIMAL") => Family::Decimal,
            "FLOAT" | "DOUBLE" => Family::Float,
            "VARCHAR" => Family::Text,
            "JSON" => Family::Json,
            "DATE" => Family::Date,
            "TIMESTAMP" | "TIMESTAMP_S" | "TIMESTAMP_MS" | "TIMESTAMP_NS" => Family::Timestamp,
            "TIMESTAMP WITH TIME ZONE" | "TIMESTAMPTZ_NS" => Family::Instant,
            "TIME" | "TIME_NS" => Family::Time,
            _ => Family::Other,
        }
    }

    /// Whether an integer type is signed, and the bits of its magnitude.
    pub fn integer_bits(&self) -> Option<(bool, usize)> {
        let Self::Plain(name) = self else { return None };
        let signed = !name.starts_with('U');
        let sizes = ["TINYINT", "SMALLINT", "INTEGER", "BIGINT", "HUGEINT"];
        let size = sizes.iter().position(|size| *size == name.trim_start_matches('U'))?;
        Some((signed, (8 << size) - usize::from(signed)))
    }

    /// A DECIMAL's width and scale.
    pub fn decimal_digits(&self) -> Option<(i64, i64)> {
        let Self::Plain(name) = self else { return None };
        let (width, scale) = name.strip_prefix("DECIMAL(")?.strip_suffix(')')?.split_once(',')?;
        width.parse().ok().zip(scale.parse().ok())
    }

    /// The same shape, with text for every value in it.
    pub fn with_text_leaves(&self) -> Self {
        self.with_leaves(&|plain| (plain.family() != Family::Json).then(Self::text))
    }

    /// The same shape, with each plain type for which `replace` has another replaced.
    fn with_leaves(&self, replace: &impl Fn(&Self) -> Option<Self>) -> Self {
        match self {
            Self::Plain(_) => replace(self).unwrap_or_else(|| self.clone()),
            Self::List(element) => Self::List(Box::new(element.with_leaves(replace))),
            Self::Struct(fields) => {
                Self::Struct(fields.iter().map(|(name, field)| (name.clone(), field.with_leaves(replace))).collect())
            }
            Self::Map(pair) => Self::Map(Box::new(pair.each_ref().map(|part| part.with_leaves(replace)))),
        }
    }

    /// Whether any plain type in this one passes `test`.
    pub fn any(&self, test: &impl Fn(&Self) -> bool) -> bool {
        match self {
            Self::Plain(_) => test(self),
            Self::List(element) => element.any(test),
            Self::Struct(fields) => fields.iter().any(|(_, field)| field.any(test)),
            Self::Map(pair) => pair.iter().any(|part| part.any(test)),
        }
    }
}

impl fmt::Display for Type {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Plain(name) => f.write_str(name),
            Self::List(element) => write!(f, "{element}[]"),
            Self::Struct(fields) => {
                let field = |(name, field): &(String, Self)| format!("{} {field}", ident(name));
                write!(f, "STRUCT({})", join(fields.iter().map(field), ", "))
            }
            Self::Map(pair) => write!(f, "MAP({}, {})", pair[0], pair[1]),
        }
    }
}

/// The names and types of a parenthesised query's columns. An untyped NULL is an INTEGER, which every lake can store.
pub fn describe(db: &Connection, query: &str) -> Result<Vec<(String, Type)>> {
    let column = |(name, spelled): (String, String)| {
        let parsed = Type::parse(&spelled).map_err(|error| error.during(format!("column \"{name}\"")))?;
        Ok((name, parsed.with_leaves(&|plain| plain.is(NULL_TYPE).then(|| Type::plain("INTEGER")))))
    };
    describe_as_text(db, query)?.into_iter().map(column).collect()
}

/// The names of a table's or a query's columns, with their types as DuckDB spells them.
pub fn describe_as_text(db: &Connection, subject: &str) -> Result<Vec<(String, String)>> {
    db.query(&format!("DESCRIBE {subject}"))?.iter().map(|row| Ok((row.get(0)?, row.get(1)?))).collect()
}

fn parse(text: &str, parts: &[Token], depth: usize) -> Result<Type> {
    if depth > MAX_NESTING {
        bail!("its type is nested more than {MAX_NESTING} deep");
    }
    let inner = |parts: &[Token]| parse(text, parts, depth + 1);
    let field = |parts: &[Token]| match parts.split_first().and_then(|(name, rest)| Some((name.name()?, rest))) {
        Some((name, rest)) if !rest.is_empty() => Ok((name, inner(rest)?)),
        _ => bail!("a struct has no field names. Write it as {{a: 1, b: 2}}"),
    };
    Ok(match parts {
        [element @ .., open, close] if open.is("[") && close.is("]") => Type::List(Box::new(inner(element)?)),
        [element @ .., _, _, close] if close.is("]") => Type::List(Box::new(inner(element)?)),
        [name, ..] if name.is("ENUM") || name.is("VARCHAR") => Type::text(),
        [name, _, members @ .., _] if name.is("STRUCT") || name.is("TUPLE") => {
            Type::Struct(split(members).map(field).collect::<Result<_>>()?)
        }
        [name, _, members @ .., _] if name.is("MAP") => match split(members).collect::<Vec<_>>()[..] {
            [key, value] => Type::Map(Box::new([inner(key)?, inner(value)?])),
            _ => bail!("internal error: cannot read the type {text}"),
        },
        [first, .., last] => Type::plain(&text[first.start..last.start + last.text.len()]),
        [only] => Type::plain(only.text),
        [] => bail!("internal error: cannot read the type {text}"),
    })
}

/// Splits at the commas that are outside parentheses.
fn split<'a>(parts: &'a [Token<'a>]) -> impl Iterator<Item = &'a [Token<'a>]> {
    let mut depth = 0;
    parts.split(move |token| {
        depth += i32::from(token.is("(")) - i32::from(token.is(")"));
        depth == 0 && token.is(",")
    })
}
