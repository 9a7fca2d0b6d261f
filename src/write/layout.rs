//! `partition_by`, `bucket_by` and `sort_by`: what they ask for, and what a table keeps without them.

use super::table::Definition;
use crate::host::{Arguments, Call, Error, FromValue, Result, Value};
use crate::input::starts_query;
use crate::lake::{Layout, PartitionKey, SortKey, placeholders};
use crate::sql::lex::{Token, tokens};
use crate::sql::{Fragment, ident, join, same_name};

#[derive(Default)]
pub struct LayoutOptions {
    partition: Option<Vec<String>>,
    buckets: Option<Vec<Buckets>>,
    sort: Option<Vec<String>>,
}

struct Buckets {
    column: String,
    count: i64,
}

impl FromValue for Buckets {
    fn from_value(value: &Value) -> Result<Self> {
        let entry = |pairs: &[(Value, Value)], name: &str| {
            let found = pairs.iter().find(|(key, _)| matches!(key, Value::Text(key) if same_name(key, name)));
            found.map(|(_, value)| value.clone())
        };
        if let Value::Pairs(pairs) = value
            && let (2, Some(column), Some(count)) = (pairs.len(), entry(pairs, "column"), entry(pairs, "buckets"))
        {
            // A MAP's values are all of one type.
            let count = match &count {
                Value::Text(text) if let Ok(count) = text.parse() => count,
                _ => i64::from_value(&count)?,
            };
            return Ok(Self { column: String::from_value(&column)?, count: bucket_count(count)? });
        }
        bail!("expected {{'column': 'id', 'buckets': 16}}")
    }
}

fn bucket_count(count: i64) -> Result<i64> {
    if !(1..=i64::from(i32::MAX)).contains(&count) {
        bail!("the bucket count must be at least 1 and at most {}, and it is {count}", i32::MAX);
    }
    Ok(count)
}

impl LayoutOptions {
    pub fn of(args: &Arguments) -> Result<Self> {
        Ok(Self {
            partition: args.optional("partition_by")?,
            buckets: args.optional("bucket_by")?,
            sort: args.optional("sort_by")?,
        })
    }

    pub fn any(&self) -> bool {
        self.partition.is_some() || self.buckets.is_some() || self.sort.is_some()
    }

    /// The layout of `table`: what the options say, and for the rest as much of `earlier` as still applies.
    pub fn resolve(
        &self,
        call: &Call,
        table: &Definition,
        earlier: &Layout,
        notes: &mut Vec<String>,
    ) -> Result<Layout> {
        let mut kept = |result: Result<()>, what: String| {
            result.inspect_err(|cause| notes.push(format!("the table is no longer {what}: {cause}"))).is_ok()
        };
        let mut layout = earlier.clone();
        if let Some(written) = &self.partition {
            let keys = written.iter().map(|text| partition_key(text, table));
            layout.partition = keys.collect::<Result<_>>().map_err(|error| error.during("argument partition_by"))?;
        } else {
            layout.partition.retain(|key| self.buckets.is_none() || !matches!(key, PartitionKey::Bucket(..)));
            layout.partition.retain(|key| kept(check_partition(key, table), format!("partitioned by {key}")));
        }
        for Buckets { column, count } in self.buckets.iter().flatten() {
            let column = table.column(column).map_err(|error| error.during("argument bucket_by"))?;
            layout.partition.push(PartitionKey::Bucket(*count, column.name.clone()));
        }
        let keys = &layout.partition;
        if let Some((_, key)) = keys.iter().enumerate().find(|(index, key)| keys[..*index].contains(key)) {
            bail!("the partition key {key} is given twice");
        }
        if let Some(written) = &self.sort {
            let keys = written.iter().map(|text| sort_key(call, text, table));
            layout.sort = keys.collect::<Result<_>>().map_err(|error| error.during("argument sort_by"))?;
        } else {
            layout
                .sort
                .retain(|key| kept(check_sort(call, key, table), format!("sorted by {}", key.expression.text())));
        }
        Ok(layout)
    }
}

fn partition_key(text: &str, table: &Definition) -> Result<PartitionKey> {
    if let Some(column) = table.find(text.trim()) {
        return Ok(PartitionKey::Identity(column.name.clone()));
    }
    let column = |token: &Token| table.column(&token.name().unwrap_or_default()).map(|column| column.name.clone());
    let key = match tokens(text)?[..] {
        [name] => PartitionKey::Identity(column(&name)?),
        [transform, open, name, close]
            if let Some(part) = PartitionKey::TIME_PARTS.iter().find(|part| transform.is(part))
                && open.is("(")
                && close.is(")") =>
        {
            PartitionKey::Time(part, column(&name)?)
        }
        [transform, open, count, comma, name, close]
            if let Ok(count) = count.text.parse()
                && transform.is("bucket")
                && open.is("(")
                && comma.is(",")
                && close.is(")") =>
        {
            PartitionKey::Bucket(bucket_count(count)?, column(&name)?)
        }
        _ => {
            bail!(
                "'{text}' is not a column or a known transform: year(c), month(c), day(c), hour(c), each also with \
                 epoch_ before it, or bucket(16, c)"
            )
        }
    };
    check_partition(&key, table).map(|()| key)
}

fn check_partition(key: &PartitionKey, table: &Definition) -> Result<()> {
    let Some(column) = table.find(key.column()) else { bail!("the column \"{}\" is gone", key.column()) };
    if matches!(key, PartitionKey::Time(..)) && !column.sql_type.family().has_date() {
        bail!("{key} needs a date or a timestamp, and \"{}\" is {}", column.name, column.sql_type);
    }
    Ok(())
}

fn sort_key(call: &Call, text: &str, table: &Definition) -> Result<SortKey> {
    let mut rest = text.trim();
    let mut strip = |suffix: &str| {
        let cut = rest.len().saturating_sub(suffix.len());
        let found = table.find(rest).is_none() && rest.get(cut..).is_some_and(|end| same_name(end, suffix));
        rest = if found { rest[..cut].trim_end() } else { rest };
        found
    };
    let nulls_first = !strip(" NULLS LAST") && strip(" NULLS FIRST");
    let descending = !strip(" ASC") && strip(" DESC");
    let expression = Fragment::new(&table.find(rest).map_or_else(|| rest.to_owned(), |column| ident(&column.name)))?;
    let key = SortKey { expression, descending, nulls_first };
    if let [word] = key.expression.tokens()[..] {
        table.column(&word.name().unwrap_or_else(|| rest.to_owned()))?;
    }
    if key.expression.tokens().windows(2).any(|pair| pair[0].is("(") && starts_query(&pair[1])) {
        bail!("'{rest}' holds a subquery, and a sort order can read only its own row");
    }
    placeholders::check("it", rest)?;
    check_sort(call, &key, table).map(|()| key)
}

fn check_sort(call: &Call, key: &SortKey, table: &Definition) -> Result<()> {
    if let [word] = key.expression.tokens()[..] {
        let name = word.name().unwrap_or_default();
        return table.find(&name).map(drop).ok_or_else(|| Error::new(format!("the column \"{name}\" is gone")));
    }
    let nulls = table.columns.iter().map(|column| format!("NULL::{} AS {}", column.sql_type, ident(&column.name)));
    let sql = format!("SELECT 1 FROM (SELECT {}) WHERE {} IS NULL", join(nulls, ", "), key.expression);
    call.attempt(|db| db.prepare(&sql).map(drop))
}
