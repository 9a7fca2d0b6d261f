//! Opens the two things to compare.

use crate::codebook::{self, lineage};
use crate::formats::labels::Labels;
use crate::formats::{Data, Habits, Hold, Wanted};
use crate::history::stored_key;
use crate::host::{Call, Error, Result};
use crate::lake::{ObjectKind, Version, locate};
use crate::sql::same_name;
use crate::sql::types::Type;
use crate::write::source::{Source, check_options, prepare_several};

const NAMES: [&str; 2] = ["old", "new"];
const VERSIONS: [&str; 2] = ["old_version", "new_version"];

pub struct Side {
    pub data: Data,
    /// None if it cannot have any, as a CSV file cannot.
    pub labels: Option<Labels>,
    pub habits: Habits,
    pub stored_key: Vec<String>,
}

/// At bind, where a DataFrame can be found.
pub fn prepare(call: &Call) -> Result<()> {
    prepare_several(call, &[call.args.required("old")?, call.args.required("new")?])
}

struct Found {
    text: String,
    source: Source,
    /// Its rows, if it is a version of a table.
    version: Option<Data>,
}

impl Side {
    pub fn both(call: &Call, wants_labels: bool) -> Result<[Self; 2]> {
        Source::name_prepared_frames(call)?;
        let of_argument = |nth: usize| move |error: Error| error.during(format!("argument {}", NAMES[nth]));
        let found = [Found::of(call, 0).map_err(of_argument(0))?, Found::of(call, 1).map_err(of_argument(1))?];
        let is_text = found.each_ref().map(|own| own.source.is_text());
        check_options(call, &[&found[0].source, &found[1].source])?;
        let (only, left_out): (Option<Vec<String>>, Option<Vec<String>>) =
            (call.args.optional("columns")?, call.args.optional("exclude")?);
        let key: Vec<String> = call
            .args
            .optional("key")?
            .map_or_else(|| Ok::<_, Error>([found[0].stored_key(call)?, found[1].stored_key(call)?].concat()), Ok)?;
        let open = |nth: usize, types: &[Wanted]| {
            // What is not compared is taken as written, so that it cannot fail the call.
            let is_among = |names: &[String], name: &str| names.iter().any(|own| same_name(own, name));
            let unchosen = types
                .iter()
                .map(|own| &own.name)
                .filter(|name| only.as_ref().is_some_and(|only| !is_among(only, name)));
            let unread = left_out.iter().flatten().chain(unchosen).filter(|name| !is_among(&key, name));
            let unread = unread.map(|name| Wanted { name: name.clone(), to: Type::text(), hold: Hold::IfPresent });
            found[nth].open(call, NAMES[nth], &unread.chain(types.iter().cloned()).collect::<Vec<_>>()).map_err(
                |error| match is_text[nth] {
                    true => of_argument(nth)(
                        error.during("it is read as a load would read it, unless file_options has all_text"),
                    ),
                    false => of_argument(nth)(error),
                },
            )
        };
        let wanted =
            |(name, to): &(String, Type)| Wanted { name: name.clone(), to: to.clone(), hold: Hold::Replaceable };
        // Text is read in the types of the other side, as a load into that would read it.
        let (first, second) = if is_text[0] { (1, 0) } else { (0, 1) };
        let typed = open(first, &[])?;
        let guide: Vec<Wanted> = typed.columns.iter().filter(|_| !is_text[first]).map(wanted).collect();
        let mut data = [typed, open(second, &guide)?];
        data.swap(0, first);
        // Of two text files, one may have a word among its numbers. Then both are taken as written.
        for nth in (0..2).filter(|_| is_text == [true; 2]) {
            let is_typed_here = |(name, own): &&(String, Type)| {
                own.is("VARCHAR") && data[nth].columns.iter().any(|(other, of)| same_name(other, name) && of != own)
            };
            let texts: Vec<Wanted> = data[1 - nth].columns.iter().filter(is_typed_here).map(wanted).collect();
            if !texts.is_empty() {
                data[nth] = open(nth, &texts)?;
            }
        }
        let side = |nth: usize| -> Result<Self> {
            let labels = if wants_labels { found[nth].labels(call, &data[nth])? } else { None };
            let habits =
                if let Source::Files(format, _) = found[nth].source { format.habits() } else { Habits::default() };
            Ok(Self { data: data[nth].clone(), labels, habits, stored_key: found[nth].stored_key(call)? })
        };
        Ok([side(0)?, side(1)?])
    }
}

impl Found {
    fn of(call: &Call, nth: usize) -> Result<Self> {
        let text: String = call.args.required(NAMES[nth])?;
        let Some(version) = call.args.optional::<Version>(VERSIONS[nth])? else {
            return Ok(Self { source: Source::resolve(call, &text)?, text, version: None });
        };
        crate::adopt::names(call)?;
        let rows = format!("({})", codebook::source::table_at(call, &text, &version)?.query);
        Ok(Self { source: Source::Relation(text.clone()), text, version: Some(Data::describe(&call.db, rows)?) })
    }

    /// Rows are read more than once, so those that are costly, or might differ the next time, are copied first.
    fn open(&self, call: &Call, name: &str, types: &[Wanted]) -> Result<Data> {
        let data = self.version.clone().map_or_else(|| self.source.open(call, types, &mut Vec::new()), Ok)?;
        if self.version.is_none() && self.source.is_stored(call) {
            return Ok(data);
        }
        data.staged(&call.db, &format!("temp.main.lakeledger_{name}"))
    }

    fn labels(&self, call: &Call, data: &Data) -> Result<Option<Labels>> {
        let names: Vec<String> = data.columns.iter().map(|(name, _)| name.clone()).collect();
        match (&self.version, &self.source) {
            (Some(rows), _) => lineage::of_query(call, &rows.sql, &names).map(Some),
            (_, Source::Relation(name)) if call.has_own_temp_object(name.trim_matches('"')) => Ok(None),
            (_, source) => source.labels(call, &names),
        }
    }

    fn stored_key(&self, call: &Call) -> Result<Vec<String>> {
        let is_named = matches!(self.source, Source::Relation(_));
        let Some(location) = is_named.then(|| locate(call, &self.text).ok()).flatten() else { return Ok(Vec::new()) };
        let table = location.last_holder().filter(|own| own.kind == ObjectKind::Table);
        let key = table.map(|table| stored_key(&location.lake, table)).transpose()?;
        Ok(key.into_iter().flatten().map(|column| column.name).collect())
    }
}
