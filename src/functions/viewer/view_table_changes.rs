//! `view_table_changes(tables)`.

use crate::diff::TOLERANCES;
use crate::formats::output::write_text;
use crate::history::{History, Options, option_parameters};
use crate::host::{Call, Function, Parameter, Plan, Result, Rows, Value, columns};
use crate::input::{as_query, refuse_invisible};
use crate::lake::{DUCKLAKE_NAME, RANGE, locate, locate_tables};
use crate::seal::{hex, seals};
use crate::sql::parse_name;
use crate::viewer::{Feed, Seal, Source, output, page};

pub const FUNCTION: Function = Function {
    name: "view_table_changes",
    positional: &[Parameter::any("tables")],
    named: &[RANGE, OWN, HISTORY_OPTIONS, TOLERANCES, DUCKLAKE_NAME],
    description: "Makes one self-contained, interactive HTML page of the changes of these tables, or of a query over a \
                  change feed. Writes it to path, or else returns it in html.",
    example: "SELECT rows_shown, rows_total FROM view_table_changes('vitals', path := 'vitals.html')",
    plan,
};

const OWN: &[Parameter] = &[
    Parameter::text("path"),
    Parameter::flag("overwrite", false),
    Parameter::any("max_rows").defaulting_to("10000"),
    Parameter::text("table_name"),
];

const HISTORY_OPTIONS: &[Parameter] = &option_parameters(true);

const WITHOUT_KEY: &[Parameter] = HISTORY_OPTIONS.split_at(1).1;

const DEFAULT_MAX_ROWS: i64 = 10_000;

fn plan(call: &Call) -> Result<Plan> {
    let (path, max_rows) = (call.args.optional::<String>("path")?, max_rows(call)?);
    if path.as_ref().is_some_and(|path| path.trim().is_empty()) {
        bail!("path is empty. Name a file, or leave it out to get the page in the html column");
    }
    let source = source(call)?;
    let result = columns(&["path VARCHAR", "html VARCHAR", "rows_shown BIGINT", "rows_total BIGINT"]);
    Ok(Plan::new(result, move |call| {
        if let (Some(path), false) = (&path, call.args.flag("overwrite", false)?) {
            output::check_replaceable(&call.db, path)?;
        }
        let (report, rows) = source.read(call, max_rows, &seals_of(&source)?)?;
        let mut html = Some(page::assemble(&rows, &report)?);
        if let Some(path) = &path {
            write_text(&call.db, path, &html.take().unwrap_or_default())?;
        }
        Ok(Rows::values(vec![vec![path.into(), html.into(), report.rows_shown.into(), report.rows_total.into()]]))
    }))
}

fn max_rows(call: &Call) -> Result<i64> {
    match call.args.optional("max_rows")? {
        None => Ok(DEFAULT_MAX_ROWS),
        Some(Value::Int(rows @ 2..)) => Ok(rows),
        Some(Value::Double(f64::INFINITY)) => Ok(i64::MAX),
        _ => bail!("max_rows must be a whole number of at least 2, since an update takes two feed rows"),
    }
}

fn seals_of(source: &Source) -> Result<Vec<Seal>> {
    let all = source.place().map(|(lake, _)| seals(lake)).transpose()?.unwrap_or_default();
    Ok(all
        .into_iter()
        .map(|seal| Seal { snapshot: seal.snapshot, digest: hex(&seal.digest), tables: seal.tables })
        .collect())
}

fn is_pattern(name: &str) -> bool {
    name.trim_end().ends_with('*') && parse_name(name).is_ok_and(|parts| parts.last().is_some_and(|last| last == "*"))
}

fn source(call: &Call) -> Result<Source> {
    let (written, table_name) = (call.args.required::<Vec<String>>("tables")?, call.args.optional("table_name")?);
    let options = Options { nan_is_null: call.args.flag("nan_is_null", true)?, ..Options::of(call)? };
    let history = |name: String, options| {
        let location = locate(call, &name)?;
        History::at(call, &location, location.lake.range(&call.args)?, options)
    };
    call.begin()?;
    let only = written.first().filter(|_| written.len() == 1);
    if let Some((subject, query)) = only.and_then(|subject| Some((subject, as_query(subject)?))) {
        refuse_invisible(call, subject)?;
        let query = query.and_then(|query| crate::adopt::query(call, &query));
        let feed = Feed::open(call, query.map_err(|error| error.during("the query"))?, &options)?;
        // Only the catalog is read, so nothing can be too unsure to show.
        let options = Options { key: None, strict: false, ..options };
        Ok(Source::Feed(feed, table_name.map(|name| history(name, options)).transpose()?))
    } else if table_name.is_some() {
        bail!("table_name goes with a query over a feed, and the first argument names a table already");
    } else if let Some(name) = only.filter(|name| !is_pattern(name)) {
        Ok(Source::Table(history(name.clone(), options)?))
    } else if written.is_empty() {
        bail!("tables is empty. Name at least one table, or pass '*' for all of them");
    } else if options.key.is_some() {
        bail!("key goes with one table. Among several, each has its stored key: set those with set_table_key");
    } else {
        let (lake, tables, range) = locate_tables(call, options.strict)?;
        // A refusal must not offer `key` as a way out.
        let options = Options { named: const { &[RANGE, WITHOUT_KEY] }, ..options };
        Ok(Source::Tables(Box::new((lake, tables, range, options))))
    }
}
