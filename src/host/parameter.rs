//! The parameters of a SQL function.

/// A function's named parameters, in groups, so that functions can share them.
pub type Named = &'static [&'static [Parameter]];

#[derive(Clone, Copy)]
pub struct Parameter {
    pub name: &'static str,
    pub kind: Kind,
    /// The default as the signature shows it.
    pub default: &'static str,
}

#[derive(Clone, Copy)]
pub enum Kind {
    Text,
    Bool,
    /// Numbers, versions, lists, structs and maps: checked by the function, so DuckDB's casts round nothing.
    Any,
}

impl Parameter {
    pub const fn text(name: &'static str) -> Self {
        Self { name, kind: Kind::Text, default: "NULL" }
    }

    pub const fn any(name: &'static str) -> Self {
        Self { name, kind: Kind::Any, default: "NULL" }
    }

    pub const fn flag(name: &'static str, default: bool) -> Self {
        Self { name, kind: Kind::Bool, default: if default { "true" } else { "false" } }
    }

    pub const fn defaulting_to(self, default: &'static str) -> Self {
        Self { default, ..self }
    }
}
