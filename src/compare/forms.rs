//! Gives a column's values on both sides a form that is equal just when the values count as equal.
//!
//! Keys are joined and rows are counted by their forms, which a test of two values at a time could not do.

use crate::diff::{Comparison, Numbers, comparable};
use crate::formats::Habits;
use crate::host::{Arguments, Result};
use crate::sql::types::{Family, Type};
use crate::sql::{join, literal, same_name};

/// A column that both sides have.
pub struct Shared {
    /// As the new side spells it.
    pub name: String,
    pub places: [usize; 2],
    pub types: [Type; 2],
}

pub struct Rules {
    pub comparison: Comparison,
    ignore_case: bool,
    ignore_spaces: bool,
    /// Whether a side has lost its last spaces, and whether one is a text file.
    is_padded: bool,
    is_written: bool,
}

/// Each part is the old side's and the new one's, in one type.
type Form = Vec<[String; 2]>;

impl Rules {
    pub fn of(args: &Arguments) -> Result<Self> {
        let (ignore_case, ignore_spaces) = (args.flag("ignore_case", false)?, args.flag("ignore_spaces", false)?);
        Ok(Self { comparison: Comparison::of(args)?, ignore_case, ignore_spaces, is_padded: false, is_written: false })
    }

    /// What a side's format cannot tell apart is no difference.
    pub fn allow_for(mut self, habits: [Habits; 2]) -> Self {
        self.comparison.blank_is_null |= habits.iter().any(|own| own.blank_is_null);
        Self {
            is_padded: habits.iter().any(|own| own.pads_text),
            is_written: habits.iter().any(|own| own.is_text),
            ..self
        }
    }

    pub(super) fn form(&self, column: &Shared) -> Form {
        self.form_of(column.values(), column.types.each_ref(), 0)
    }

    fn form_of(&self, values: [String; 2], [was, is]: [&Type; 2], depth: usize) -> Form {
        match (was, is) {
            _ if was == is => self.plain_form(values, [was, is]),
            (Type::List(was), Type::List(is)) => {
                let item = format!("item{depth}");
                let of_list = |part: [String; 2]| {
                    [0, 1].map(|nth| format!("list_transform({}, lambda {item}: {})", values[nth], part[nth]))
                };
                self.form_of([item.clone(), item.clone()], [was, is], depth + 1).into_iter().map(of_list).collect()
            }
            (Type::Struct(had), Type::Struct(has)) => {
                let of_field = |(name, was): &(String, Type)| {
                    let (_, is) =
                        has.iter().find(|(own, _)| same_name(own, name)).filter(|_| had.len() == has.len())?;
                    Some(self.form_of(
                        values.each_ref().map(|value| format!("({value})[{}]", literal(name))),
                        [was, is],
                        depth,
                    ))
                };
                let fields = had.iter().map(of_field).collect::<Option<Vec<_>>>();
                let is_null = values.each_ref().map(|value| format!("({value} ISNULL)"));
                fields.map_or_else(
                    || self.plain_form(values.clone(), [was, is]),
                    |fields| [vec![is_null], fields.concat()].concat(),
                )
            }
            _ => self.plain_form(values, [was, is]),
        }
    }

    fn plain_form(&self, values: [String; 2], [was, is]: [&Type; 2]) -> Form {
        let each = |form: &dyn Fn(&str, &Type) -> String| [form(&values[0], was), form(&values[1], is)];
        let is_either = |test: &dyn Fn(&Type) -> bool| test(was) || test(is);
        if was == is && !was.is("VARCHAR") {
            return vec![each(&|value, of| comparable(value, &of.to_string()))];
        }
        // Digits that were written out are held against a FLOAT as it would be written.
        if is_either(&|of| of.is("FLOAT"))
            && is_either(&|of| of.family() == Family::Decimal || self.is_written && of.is("DOUBLE"))
        {
            return vec![each(&|value, _| format!("{value}::VARCHAR::DOUBLE"))];
        }
        if let Some(numbers) = Numbers::of(&values[0], was, &values[1], is) {
            return numbers.by_value();
        }
        if !(was.family().has_date() && is.family().has_date()) {
            return vec![each(&|value, _| self.text(value, is_either(&|of| of.is("VARCHAR"))))];
        }
        let common = if is_either(&|of| of.family() == Family::Instant) { "TIMESTAMPTZ" } else { "TIMESTAMP" };
        let is_fine = |of: &Type| of.to_string().ends_with("_NS");
        let nanos = |value: &str, of: &Type| match is_fine(of) {
            true => format!("CASE WHEN isfinite({value}) THEN epoch_ns({value}) % 1000 ELSE 0 END"),
            false => "0::BIGINT".to_owned(),
        };
        [each(&|value, _| format!("{value}::{common}"))]
            .into_iter()
            .chain(is_either(&is_fine).then(|| each(&nanos)))
            .collect()
    }

    fn text(&self, value: &str, is_text: bool) -> String {
        let steps = [
            (self.is_padded, "rtrim(", ", ' ')"),
            (self.ignore_spaces, "trim(", ")"),
            (self.ignore_case, "lower(", ")"),
            (self.comparison.blank_is_null, "coalesce(", ", '')"),
        ];
        let apply = |text, &(_, before, after): &(bool, &str, &str)| format!("{before}{text}{after}");
        comparable(&steps.iter().filter(|step| step.0 && is_text).fold(format!("{value}::VARCHAR"), apply), "VARCHAR")
    }

    /// Whether the two values of a pair of rows differ by more than the tolerances.
    pub(super) fn differs(&self, column: &Shared) -> String {
        let parts = self.form(column).into_iter().map(|[old, new]| format!("{old} IS DISTINCT FROM {new}"));
        let (differs, [old, new], [was, is]) = (join(parts, " OR "), column.values(), &column.types);
        match self.comparison.excuses(&column.name, &old, was, &new, is) {
            Some(excuse) => format!("CASE WHEN {differs} THEN NOT {excuse} ELSE false END"),
            None => format!("({differs})"),
        }
    }
}

impl Shared {
    /// Its names in the two sides' rows.
    pub(super) fn values(&self) -> [String; 2] {
        [format!("o{}", self.places[0]), format!("n{}", self.places[1])]
    }
}
