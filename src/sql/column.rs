//! A column's name, type and defaults.

use super::id::id;
use super::{ident, join, literal};

id!(
    /// Tells a column, or a field of one, from the others of its table or query.
    ColumnId
);

#[derive(Debug, Clone, PartialEq)]
pub struct Column {
    pub id: ColumnId,
    pub name: String,
    pub shape: Shape,
    pub nullable: bool,
    /// What rows from before the column was added read as.
    pub initial_default: Option<String>,
    /// What an `INSERT` fills in, as SQL.
    pub default: Option<String>,
}

#[derive(Debug, Clone, PartialEq)]
pub enum Shape {
    /// With its SQL type.
    Plain(String),
    Struct(Vec<Column>),
    List(Box<Column>),
    Map(Box<[Column; 2]>),
}

impl Column {
    pub fn sql_type(&self) -> String {
        match &self.shape {
            Shape::Plain(sql_type) => sql_type.clone(),
            Shape::Struct(fields) => {
                format!("STRUCT({})", join(fields.iter().map(|f| format!("{} {}", ident(&f.name), f.sql_type())), ", "))
            }
            Shape::List(element) => format!("{}[]", element.sql_type()),
            Shape::Map(pair) => format!("MAP({}, {})", pair[0].sql_type(), pair[1].sql_type()),
        }
    }

    pub fn children(&self) -> &[Column] {
        match &self.shape {
            Shape::Plain(_) => &[],
            Shape::Struct(fields) => fields,
            Shape::List(element) => std::slice::from_ref(element),
            Shape::Map(pair) => &pair[..],
        }
    }

    /// Whether this column, or anything nested in it, passes `test`.
    pub fn any(&self, test: &impl Fn(&Column) -> bool) -> bool {
        test(self) || self.children().iter().any(|child| child.any(test))
    }

    pub fn is(&self, sql_type: &str) -> bool {
        matches!(&self.shape, Shape::Plain(own) if own == sql_type)
    }

    /// The default as a person would read it: a literal without its quotes.
    pub fn default_text(&self) -> Option<String> {
        let sql = self.default.as_deref()?;
        let inner =
            sql.strip_prefix('\'').and_then(|rest| rest.strip_suffix('\'')).map(|inner| inner.replace("''", "'"));
        Some(inner.filter(|inner| literal(inner) == sql).unwrap_or_else(|| sql.to_owned()))
    }

    /// The initial default as a typed SQL value.
    pub fn initial_value(&self) -> String {
        format!("CAST({} AS {})", self.initial_default.as_deref().map_or("NULL".into(), literal), self.sql_type())
    }
}
