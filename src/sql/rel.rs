//! A query as a chain of named parts, and a result as named columns.

use std::collections::hash_map::{Entry, HashMap};
use std::fmt;

use super::join;
use crate::host::{Delivery, Query};

/// Named CTEs, of which the last is the relation. Each may read those before it.
///
/// A part also hides a table of its name from the later ones. So all that come before a user's SQL start with `__`.
#[derive(Clone)]
pub struct Rel {
    earlier: Vec<Part>,
    last: Part,
}

#[derive(Clone)]
struct Part {
    name: String,
    sql: String,
    shared: bool,
}

impl Rel {
    pub fn new(name: &str, sql: String) -> Self {
        Self { earlier: Vec::new(), last: Part { name: name.to_owned(), sql, shared: false } }
    }

    pub fn name(&self) -> &str {
        &self.last.name
    }

    /// Adds a part. At most one later part may read it.
    pub fn then(self, name: &str, sql: String) -> Self {
        self.beside(Self::new(name, sql))
    }

    /// Works the last part out once, so that several others can read it.
    pub fn shared(mut self) -> Self {
        self.last.shared = true;
        self
    }

    /// The parts of both, for a next one that reads both.
    pub fn beside(mut self, other: Self) -> Self {
        self.earlier.push(self.last);
        self.earlier.extend(other.earlier);
        Self { earlier: self.earlier, last: other.last }
    }

    pub fn select(self) -> Select {
        Select { from: self.name().to_owned(), parts: self, columns: Vec::new() }
    }

    /// A result with a row for each of `facets` in each row. A value that several share is worked out once.
    pub fn fan_out(self, facets: &[Vec<String>], delivery: Delivery) -> Query {
        let (mut positions, mut select) = (HashMap::new(), self.select());
        for value in facets.iter().flatten() {
            if let (position, Entry::Vacant(entry)) = (positions.len(), positions.entry(value)) {
                select = select.column(&format!("value_{}", entry.insert(position)), value);
            }
        }
        let facets = facets.iter().map(|facet| facet.iter().map(|value| positions[value]).collect()).collect();
        Query { facets: Some(facets), ..select.query(&[], delivery) }
    }

    fn with(&self) -> String {
        let part = |Part { name, sql, shared }: &Part| {
            format!("{name} AS {}MATERIALIZED (\n{}\n)", if *shared { "" } else { "NOT " }, sql.trim())
        };
        format!("WITH\n{}\n", join(self.earlier.iter().chain([&self.last]).map(part), ",\n"))
    }
}

/// A whole query.
impl fmt::Display for Rel {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}FROM {}", self.with(), self.name())
    }
}

/// A function's result. Its columns come in the function's order, and then any that only serve to sort it.
pub struct Select {
    parts: Rel,
    from: String,
    columns: Vec<(String, String)>,
}

impl Select {
    /// Rows that have no partner stay.
    pub fn join(self, other: Rel, using: &str) -> Self {
        let from = format!("{} LEFT JOIN {} USING ({using})", self.from, other.name());
        Self { parts: self.parts.beside(other), from, ..self }
    }

    /// `name` is ours, and needs no quotes.
    pub fn column(mut self, name: &str, value: impl Into<String>) -> Self {
        self.columns.push((name.to_owned(), value.into()));
        self
    }

    /// Columns that a user named, as `<prefix>_0`, `<prefix>_1` and so on.
    pub fn columns(self, prefix: &str, values: impl IntoIterator<Item = String>) -> Self {
        values.into_iter().enumerate().fold(self, |all, (index, value)| all.column(&format!("{prefix}_{index}"), value))
    }

    /// A prefix in `order_by` stands for all its columns.
    pub fn query(self, order_by: &[&str], delivery: Delivery) -> Query {
        let positions = |wanted: &&str| {
            let is_wanted =
                |name: &str| name == *wanted || name.trim_end_matches(char::is_numeric) == format!("{wanted}_");
            (0..self.columns.len()).filter(|&at| is_wanted(&self.columns[at].0)).collect::<Vec<_>>()
        };
        let order_by = order_by.iter().flat_map(positions).collect();
        let columns = join(self.columns.iter().map(|(name, value)| format!("{value} AS {name}")), ",\n");
        let sql = format!("{}SELECT {columns}\nFROM {}", self.parts.with(), self.from);
        Query { sql, order_by, delivery, facets: None }
    }
}
