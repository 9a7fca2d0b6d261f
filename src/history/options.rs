//! The options that the history functions share.

use crate::adopt;
use crate::diff::{Choice, Comparison};
use crate::host::{Call, Named, Parameter, Result};
use crate::input::refuse_unseen;
use crate::lake::settings;
use crate::sql::Fragment;

pub const TABLE: &[Parameter] = &[Parameter::text("table")];

pub const OPTIONS: &[Parameter] = &option_parameters(false);

pub const fn option_parameters(nan_is_null: bool) -> [Parameter; 6] {
    [
        Parameter::any("key"),
        Parameter::any("columns"),
        Parameter::text("row_filter"),
        Parameter::flag("nan_is_null", nan_is_null),
        Parameter::flag("strict", true),
        Parameter::any("exclude"),
    ]
}

#[derive(Clone)]
pub struct Options {
    /// The function that was called, whose arguments are the ways out that an error can offer.
    pub named: Named,
    /// None takes the stored key, and an empty list is no key.
    pub key: Option<Vec<String>>,
    pub columns: Option<Vec<String>>,
    pub exclude: Vec<String>,
    pub row_filter: Option<Fragment>,
    pub nan_is_null: bool,
    /// What else counts as equal.
    pub comparison: Comparison,
    pub strict: bool,
    pub read_files: bool,
    /// Whether a gap before the table began matters even without a key, as it would with one.
    pub minds_predecessors: bool,
}

impl Options {
    pub fn of(call: &Call) -> Result<Self> {
        let row_filter = call.args.optional::<String>("row_filter")?.map(|filter| Fragment::new(&filter));
        let row_filter = row_filter.transpose().map_err(|error| error.during("row_filter must be one predicate"))?;
        let adopt = |filter: Fragment| {
            refuse_unseen(call, &Fragment::new(&format!("SELECT {filter}"))?)?;
            adopt::predicate(call, &filter)
        };
        let row_filter = row_filter.map(adopt).transpose().map_err(|error| error.during("row_filter"))?;
        let columns: Option<Vec<String>> = call.args.optional("columns")?;
        if columns.as_ref().is_some_and(Vec::is_empty) {
            bail!("columns is empty. Name at least one column, or leave it out for all of them");
        }
        Ok(Self {
            named: call.named,
            minds_predecessors: false,
            key: call.args.optional("key")?,
            columns,
            exclude: call.args.optional("exclude")?.unwrap_or_default(),
            row_filter,
            comparison: Comparison::of(&call.args)?,
            nan_is_null: call.args.flag("nan_is_null", false)?,
            strict: call.args.flag("strict", true)?,
            read_files: call.caller.setting::<Option<bool>>(settings::READ_FILES.name)?.unwrap_or(true),
        })
    }

    pub(super) fn choice(&self) -> Choice<'_> {
        let (columns, key, row_filter) = (self.columns.as_deref(), self.key.as_deref(), self.row_filter.as_ref());
        let comparison = Comparison { nan_is_null: self.nan_is_null, ..self.comparison.clone() };
        Choice { columns, exclude: &self.exclude, key, row_filter, comparison }
    }

    /// The same, for every row and column and with no tolerance.
    pub fn unrestricted(&self) -> Self {
        Self { columns: None, exclude: Vec::new(), row_filter: None, comparison: Comparison::default(), ..self.clone() }
    }

    /// The arguments by which it passes over edits, each with its value as text.
    pub fn overlooked(&self) -> Vec<(&'static str, String)> {
        let blank = if self.comparison.blank_is_null { "true" } else { "" };
        let others = [("exclude", self.exclude.join(", ")), ("blank_is_null", blank.to_owned())];
        let tolerances = self.comparison.tolerances().map(|(name, tolerance)| (name, tolerance.to_string()));
        others.into_iter().chain(tolerances).filter(|(_, value)| !value.is_empty()).collect()
    }

    /// A sentence of those ways out that the function has. Each comes with the argument that it needs, if any.
    pub fn offer(&self, ways: &[(&str, &str)]) -> String {
        let takes = |argument: &str| {
            argument.is_empty() || self.named.iter().copied().flatten().any(|own| own.name == argument)
        };
        let ways: Vec<&str> = ways.iter().filter(|(argument, _)| takes(argument)).map(|(_, way)| *way).collect();
        let mut sentence = match ways.split_last() {
            Some((last, others @ [_, ..])) => format!("{}, or {last}", others.join(", ")),
            _ => ways.concat(),
        };
        if let Some(first) = sentence.get_mut(..1) {
            first.make_ascii_uppercase();
        }
        sentence
    }

    /// The ways out when rowids cannot pair the rows.
    pub fn offer_a_key(&self) -> String {
        self.offer(&[
            ("key", "pass key := ['column']"),
            ("", "store a key with set_table_key"),
            ("strict", "pass strict := false to pair by rowid anyway"),
        ])
    }
}
