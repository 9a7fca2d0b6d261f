//! Pairs the rows whose key is theirs alone, and compares the others as multisets.

use super::columns::Columns;
use super::forms::{Rules, Shared};
use super::sides::Side;
use crate::diff::{Numbers, by_position, row_key};
use crate::host::{Connection, Query, Result, Value};
use crate::sql::{self, fill, join, literal};

const REPEATS: &str = "temp.main.lakeledger_repeats";
const LETTERS: [char; 2] = ['o', 'n'];

const FIND_REPEATS: &str = "
    CREATE OR REPLACE TEMP TABLE {repeats} AS
    SELECT {key} FROM {old} GROUP BY ALL HAVING count(*) > 1 UNION SELECT {key} FROM {new} GROUP BY ALL HAVING count(*) > 1";

/// A row that only one side has is at position -1.
const PAIRED: &str = "
    SELECT CASE WHEN in_o ISNULL THEN 'row_added' WHEN in_n ISNULL THEN 'row_removed' ELSE 'value' END,
           CASE WHEN in_n THEN {new_key} ELSE {old_key} END, {names}[position + 1],
           CASE WHEN position >= 0 THEN {old_value} WHEN in_o THEN {old_row} END,
           CASE WHEN position >= 0 THEN {new_value} WHEN in_n THEN {new_row} END, {delta}, {key}, position
    FROM (
        SELECT *, unnest(CASE WHEN in_o AND in_n THEN list_filter([{changed}]::INTEGER[], lambda own: own NOTNULL) ELSE [-1] END) AS position
        FROM (
            SELECT * EXCLUDE ({key}), {either_key}
            FROM (SELECT *, true AS in_n FROM {new}) new FULL JOIN (SELECT * RENAME ({renamed}), true AS in_o FROM {old}) old ON {same_key}
            WHERE in_o ISNULL OR in_n ISNULL{any_differs}
        )
    )";

const COUNTED: &str = "
    WITH uneven AS MATERIALIZED (
        SELECT print, sum(side) AS net FROM (SELECT print, -1 AS side FROM {old} UNION ALL SELECT print, 1 FROM {new})
        GROUP BY print HAVING net <> 0
    )
    SELECT if(net < 0, 'row_removed', 'row_added'), shown, NULL::VARCHAR, if(net < 0, whole, NULL), if(net > 0, whole, NULL),
           NULL::DOUBLE, {key}, sign(net)::INTEGER
    FROM (
        SELECT print, net, {old_key} AS shown, {old_row} AS whole, {key} FROM {old} JOIN (FROM uneven WHERE net < 0) USING (print)
        UNION ALL SELECT print, net, {new_key}, {new_row}, {key} FROM {new} JOIN (FROM uneven WHERE net > 0) USING (print)
    ) QUALIFY row_number() OVER (PARTITION BY print ORDER BY whole ASC) <= abs(net)";

const REPEATED: &str = "
    SELECT 'repeated_key', min(shown), NULL::VARCHAR, count(*) FILTER (is_old)::VARCHAR, count(*) FILTER (NOT is_old)::VARCHAR,
           NULL::DOUBLE, {key}, -2
    FROM (SELECT {key}, {old_key} AS shown, true AS is_old FROM {old} UNION ALL SELECT {key}, {new_key}, false FROM {new})
    GROUP BY {key}";

struct Comparing<'a> {
    sides: &'a [Side; 2],
    columns: &'a Columns,
    rules: &'a Rules,
    /// The forms of the key. Without a key all rows share one.
    key: Vec<[String; 2]>,
}

/// The result's queries: the columns' differences, and then the rows' in order of key.
pub fn differences(db: &Connection, sides: &[Side; 2], columns: &Columns, rules: &Rules) -> Result<Vec<Query>> {
    let key: Vec<_> = columns.key.iter().flat_map(|column| rules.form(column)).collect();
    let own = Comparing {
        sides,
        columns,
        rules,
        key: if key.is_empty() { vec![["0::INTEGER"; 2].map(String::from)] } else { key },
    };
    let all = [0, 1].map(|nth| own.rows(nth));
    let (names, [old, new]) = (own.each_part("k#", ", "), &all);
    let find = fill(FIND_REPEATS, &[("repeats", REPEATS), ("key", &names), ("old", old), ("new", new)]);
    let parts = if columns.key.is_empty() {
        vec![own.counted(&all)]
    } else if db.execute_as_written(&find)? == 0 {
        vec![own.paired(&all)]
    } else {
        let is_repeat = own.each_part("own.k# IS NOT DISTINCT FROM other.k#", " AND ");
        let among =
            |how| all.each_ref().map(|rows| format!("(FROM {rows} own {how} JOIN {REPEATS} other ON {is_repeat})"));
        vec![own.paired(&among("ANTI")), own.over(REPEATED, &among("SEMI"), &[]), own.counted(&among("SEMI"))]
    };
    let rows = join(parts.iter().map(|part| format!("({part})")), " UNION ALL ");
    Ok(vec![of_columns(columns), Query::new(rows, (6..=6 + own.key.len()).chain([3, 4]).collect())])
}

fn of_columns(columns: &Columns) -> Query {
    let row = |(nth, texts): (i64, &[Option<String>; 4])| {
        texts.iter().cloned().map(Value::from).chain([nth.into()]).collect()
    };
    let names = ["difference VARCHAR", "name VARCHAR", "was VARCHAR", "has VARCHAR", "nth BIGINT"];
    let rows = sql::rows(&names, &(0..).zip(&columns.differences).map(row).collect::<Vec<_>>());
    Query::new(format!("SELECT difference, NULL::VARCHAR, name, was, has, NULL::DOUBLE, nth FROM {rows}"), vec![6])
}

impl Comparing<'_> {
    /// `pattern` for each part of the key, with its number in place of `#`.
    fn each_part(&self, pattern: &str, between: &str) -> String {
        join((0..self.key.len()).map(|at| pattern.replace('#', &at.to_string())), between)
    }

    /// A side's columns by position, and the key's forms.
    fn rows(&self, nth: usize) -> String {
        let (data, letter) = (&self.sides[nth].data, LETTERS[nth]);
        let aliases = join((0..data.columns.len()).map(|at| format!("c{at}")), ", ");
        // An enum is compared as text, and an array as a list.
        let values =
            data.columns.iter().enumerate().map(|(at, (_, of))| format!("CAST(c{at} AS {of}) AS {letter}{at}"));
        let key = self.key.iter().enumerate().map(|(at, form)| format!("{} AS k{at}", form[nth]));
        format!(
            "(SELECT *, {} FROM (SELECT {} FROM {} given({aliases})))",
            join(key, ", "),
            join(values, ", "),
            data.sql
        )
    }

    fn over(&self, template: &str, [old, new]: &[String; 2], more: &[(&str, &str)]) -> String {
        let [old_key, new_key] = [0, 1].map(|nth| match &self.columns.key[..] {
            [] => "NULL::VARCHAR".to_owned(),
            key => row_key(key.iter().map(|part| (part.name.as_str(), part.values()[nth].clone()))),
        });
        let [old_row, new_row] = [0, 1].map(|nth| {
            let columns = self.sides[nth].data.columns.iter().enumerate();
            row_key(columns.map(|(at, (name, _))| (name.as_str(), format!("{}{at}", LETTERS[nth]))))
        });
        let key = self.each_part("k#", ", ");
        let own = [
            ("old", old),
            ("new", new),
            ("old_key", &old_key),
            ("new_key", &new_key),
            ("old_row", &old_row),
            ("new_row", &new_row),
            ("key", &key),
        ];
        fill(template, &[&own.map(|(name, text)| (name, text.as_str())), more].concat())
    }

    fn counted(&self, sides: &[String; 2]) -> String {
        let forms: Vec<_> = self.columns.compared.iter().flat_map(|column| self.rules.form(column)).collect();
        let printed = [0, 1].map(|nth| {
            let parts = self.key.iter().chain(&forms).map(|form| format!("{}, 'ASC NULLS LAST'", form[nth]));
            format!("(SELECT *, create_sort_key({}) AS print FROM {})", join(parts, ", "), sides[nth])
        });
        self.over(COUNTED, &printed, &[])
    }

    fn paired(&self, sides: &[String; 2]) -> String {
        let compared = || self.columns.compared.iter().enumerate();
        let at_position = |value: &dyn Fn(&Shared) -> Option<String>, sql_type| {
            by_position(&compared().filter_map(|(at, column)| Some((at, value(column)?))).collect::<Vec<_>>(), sql_type)
        };
        let [old_value, new_value] =
            [0, 1].map(|nth| at_position(&|own| Some(format!("{}::VARCHAR", own.values()[nth])), "VARCHAR"));
        let delta = |column: &Shared| {
            let ([old, new], [was, is]) = (column.values(), &column.types);
            Numbers::of(&old, was, &new, is).map(Numbers::delta)
        };
        let differs: Vec<String> = compared().map(|(_, column)| self.rules.differs(column)).collect();
        let changed = differs.iter().enumerate().map(|(at, differs)| format!("CASE WHEN {differs} THEN {at} END"));
        self.over(
            PAIRED,
            sides,
            &[
                (
                    "names",
                    &format!("([{}]::VARCHAR[])", join(compared().map(|(_, column)| literal(&column.name)), ", ")),
                ),
                ("old_value", &old_value),
                ("new_value", &new_value),
                ("delta", &at_position(&delta, "DOUBLE")),
                ("changed", &join(changed, ", ")),
                ("either_key", &self.each_part("CASE WHEN in_n THEN k# ELSE j# END AS k#", ", ")),
                ("renamed", &self.each_part("k# AS j#", ", ")),
                ("same_key", &self.each_part("k# IS NOT DISTINCT FROM j#", " AND ")),
                ("any_differs", &join(differs.iter().map(|differs| format!(" OR {differs}")), "")),
            ],
        )
    }
}
