//! The plain values inside a column, however deep.

use crate::sql::types::Type;
use crate::sql::{ident, literal};
use crate::write::cast::field;

#[derive(Clone)]
enum Step {
    Field(String),
    Element,
    Key,
    Value,
}

/// A column, or a place inside one.
#[derive(Clone)]
pub struct Path {
    pub column: String,
    steps: Vec<Step>,
}

impl Path {
    pub fn of(column: &str) -> Self {
        Self { column: column.to_owned(), steps: Vec::new() }
    }

    pub fn field(&self, name: &str) -> Self {
        self.then(Step::Field(name.to_owned()))
    }

    fn then(&self, step: Step) -> Self {
        Self { column: self.column.clone(), steps: [&self.steps[..], &[step]].concat() }
    }

    /// Every value at this place in `rows`, as the column `x` of a parenthesised query.
    pub fn values(&self, rows: &str) -> String {
        self.steps.iter().fold(format!("(SELECT {} AS x FROM {rows})", ident(&self.column)), |outer, step| {
            let inner = match step {
                Step::Field(name) => format!("struct_extract(x, {})", literal(name)),
                Step::Element => "unnest(x)".to_owned(),
                Step::Key => "unnest(map_keys(x))".to_owned(),
                Step::Value => "unnest(map_values(x))".to_owned(),
            };
            format!("(SELECT {inner} AS x FROM {outer})")
        })
    }

    /// The places one step further in that both types have, each with its two types.
    pub fn children<'a, 'b>(&self, own: &'a mut Type, other: &'b Type) -> Vec<(Self, &'a mut Type, &'b Type)> {
        match (own, other) {
            (Type::List(own), Type::List(other)) => vec![(self.then(Step::Element), own, other)],
            (Type::Map(own), Type::Map(other)) => {
                let [key, value] = &mut **own;
                vec![(self.then(Step::Key), key, &other[0]), (self.then(Step::Value), value, &other[1])]
            }
            (Type::Struct(own), Type::Struct(other)) => {
                own.iter_mut().filter_map(|(name, own)| Some((self.field(name), own, field(other, name)?))).collect()
            }
            _ => Vec::new(),
        }
    }

    /// The places of plain values that both types have.
    pub fn leaves<'a, 'b>(&self, own: &'a mut Type, other: &'b Type) -> Vec<(Self, &'a mut Type, &'b Type)> {
        if matches!((&*own, other), (Type::Plain(_), Type::Plain(_))) {
            return vec![(self.clone(), own, other)];
        }
        self.children(own, other).into_iter().flat_map(|(path, own, other)| path.leaves(own, other)).collect()
    }
}

/// As in `column "dose"` or `field "visits.element.day"`, in DuckLake's own words for the parts of lists and maps.
impl std::fmt::Display for Path {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        write!(f, "{} \"{}", if self.steps.is_empty() { "column" } else { "field" }, self.column)?;
        for step in &self.steps {
            match step {
                Step::Field(name) => write!(f, ".{name}"),
                Step::Element => f.write_str(".element"),
                Step::Key => f.write_str(".key"),
                Step::Value => f.write_str(".value"),
            }?;
        }
        f.write_str("\"")
    }
}
