//! Where a lake keeps its `ducklake_*` tables.
//!
//! DuckLake does not say. An attach through a secret shows none of the secret's options, and the secret may since have
//! been changed or dropped. So each possible place is held against what DuckLake itself reports, once for each attach.

use std::collections::{BTreeMap, BTreeSet};

use super::attachment::Attachment;
use crate::host::{Connection, ErrorKind, Memo, Result};
use crate::sql::{ident, join, literal, qualified};

#[derive(Debug, Clone, Copy, PartialEq)]
pub enum Backend {
    DuckDb,
    Sqlite,
    Postgres,
    Other,
}

#[derive(Debug, Clone)]
pub struct Home {
    pub backend: Backend,
    pub catalog: String,
    pub schema: String,
    pub data_path: String,
}

/// By the attach's oid.
static CONFIRMED: Memo<i64, Home> = Memo::new();

impl Home {
    pub(super) fn of(db: &Connection, attachment: &Attachment) -> Result<Self> {
        if let Some(home) = CONFIRMED.get(db, attachment.oid) {
            return Ok(home);
        }
        // A wrong place fails to read, so this is done outside any transaction.
        let (home, has_twin) = find(&db.sibling()?, attachment)?;
        if !has_twin {
            CONFIRMED.keep(db, attachment.oid, home.clone());
        }
        Ok(home)
    }

    /// A catalog table's name in SQL.
    pub fn table(&self, table: &str) -> String {
        qualified(&[&self.catalog, &self.schema, table])
    }

    /// A source for `FROM`, for a catalog table that is made after the lake is.
    ///
    /// The PostgreSQL extension caches its list of tables, and so misses those that another process has made since.
    pub fn late_table(&self, table: &str) -> String {
        match self.backend {
            Backend::Postgres => self.on_server(&format!("SELECT * FROM {}", self.server_name(table))),
            _ => self.table(table),
        }
    }

    /// Those of these catalog tables that exist. It asks without failing, which on DuckDB 2.0 would abort the transaction.
    pub fn late_tables_among(&self, db: &Connection, names: &[String]) -> Result<BTreeSet<String>> {
        let (schema, wanted) = (literal(&self.schema), join(names.iter().map(|name| literal(name)), ", "));
        let listing = match self.backend {
            _ if names.is_empty() => return Ok(BTreeSet::new()),
            // Unlike `to_regclass`, this sees the catalog as of the transaction's snapshot.
            Backend::Postgres => self.on_server(&format!(
                "SELECT tablename::text FROM pg_tables WHERE schemaname = {schema} AND tablename IN ({wanted})"
            )),
            // A prepared `sqlite_query` keeps the handle of the transaction that bound it, so that one must stay open.
            Backend::Sqlite if db.in_transaction() => {
                let find = format!("SELECT name FROM sqlite_master WHERE name IN ({wanted})");
                format!("sqlite_query({}, {})", literal(&self.catalog), literal(&find))
            }
            // The metadata database is hidden from `duckdb_tables()`.
            _ => {
                let is_read = db.in_transaction()
                    && db.prepare(&format!("FROM {}", self.table("ducklake_metadata"))).map(|_| true)?;
                let mut found = BTreeSet::new();
                for name in names {
                    let known = is_read.then(|| db.has_native_table(&self.catalog, &self.schema, name)).flatten();
                    found.extend(known.map_or_else(|| self.binds_outside(db, name), Ok)?.then(|| name.clone()));
                }
                return Ok(found);
            }
        };
        db.query(&format!("FROM {listing}"))?.iter().map(|row| row.get(0)).collect()
    }

    fn binds_outside(&self, db: &Connection, table: &str) -> Result<bool> {
        match db.sibling()?.prepare(&format!("FROM {}", self.table(table))) {
            Ok(_) => Ok(true),
            Err(error) if error.kind == ErrorKind::NoSuchEntry => Ok(false),
            Err(error) => Err(error),
        }
    }

    /// A catalog table's name as the PostgreSQL server knows it.
    pub fn server_name(&self, table: &str) -> String {
        format!("{}.{}", ident(&self.schema), ident(table))
    }

    fn on_server(&self, query: &str) -> String {
        format!("postgres_query({}, {})", literal(&self.catalog), literal(query))
    }

    /// Whether this place holds the snapshot and the tables that DuckLake reports, and was not ahead of it.
    fn is_of(&self, db: &Connection, attachment: &Attachment) -> Result<bool> {
        let (name, snapshots) = (literal(&attachment.name), self.late_table("ducklake_snapshot"));
        let newest = || db.value::<i64>(&format!("SELECT max(snapshot_id) FROM {snapshots}"));
        let before = newest()?;
        let reported = db.query(&format!(
            "SELECT id::BIGINT, (SELECT list(table_uuid::VARCHAR) FROM ducklake_table_info({name}))
             FROM ducklake_current_snapshot({name})"
        ))?;
        let (at, tables) = (reported[0].get::<i64>(0)?, reported[0].get::<Option<Vec<String>>>(1)?.unwrap_or_default());
        if at > newest()? || (at < before && !attachment.is_pinned()) {
            return Ok(false);
        }
        let held: Option<Vec<String>> = db.value(&format!(
            "SELECT list(table_uuid::UUID::VARCHAR) FROM {}
             WHERE begin_snapshot <= {at} AND coalesce(end_snapshot > {at}, true)",
            self.late_table("ducklake_table")
        ))?;
        let same = BTreeSet::from_iter(&tables) == held.iter().flatten().collect();
        // Two lakes with no tables differ in nothing else.
        Ok(same && (!tables.is_empty() || attachment.options.contains_key("override_data_path") || self.has_path(db)))
    }

    fn has_path(&self, db: &Connection) -> bool {
        let stored = format!("SELECT value FROM {} WHERE key = 'data_path'", self.late_table("ducklake_metadata"));
        let plain = |path: &str| path.replace('\\', "/").trim_end_matches('/').to_owned();
        db.value::<String>(&stored).is_ok_and(|path| plain(&path) == plain(&self.data_path))
    }
}

/// The lake's home, and whether a copy of it was passed over only because nothing names that.
fn find(db: &Connection, attachment: &Attachment) -> Result<(Home, bool)> {
    let name = &attachment.name;
    let settings = db.query(&format!("SELECT catalog_type, data_path FROM ducklake_settings({})", literal(name)))?;
    let Some(settings) = settings.first() else { bail!("the lake \"{name}\" reports no settings") };
    let backend = match settings.get::<String>(0)?.as_str() {
        "duckdb" => Backend::DuckDb,
        "sqlite" | "sqlite_scanner" => Backend::Sqlite,
        "postgres" | "postgres_scanner" => Backend::Postgres,
        _ => Backend::Other,
    };
    let schema = if backend == Backend::Postgres { "public" } else { "main" }.to_owned();
    let usual = Home { backend, catalog: format!("__ducklake_metadata_{name}"), schema, data_path: settings.get(1)? };
    let named = named_places(db, attachment, &usual)?;
    let mut places = named.clone();
    if !attachment.options.contains_key("metadata_schema") {
        places.extend(listed_places(db, attachment, &usual)?);
    }
    let (mut homes, mut failure) = (Vec::new(), None);
    for (catalog, schema) in places {
        let home = Home { catalog, schema, ..usual.clone() };
        match home.is_of(db, attachment) {
            Ok(is_home) => homes.extend(is_home.then_some(home)),
            Err(error) => failure = failure.or(Some(error)),
        }
    }
    if homes.len() > 1 && homes.iter().any(|home| home.has_path(db)) {
        homes.retain(|home| home.has_path(db));
    }
    let has_twin = homes.len() > 1;
    homes.retain(|home| !has_twin || named.contains(&(home.catalog.clone(), home.schema.clone())));
    match <[Home; 1]>::try_from(homes) {
        Ok([home]) => Ok((home, has_twin)),
        Err(_) => bail!(
            "cannot tell where the lake \"{name}\" keeps its catalog tables. Give METADATA_SCHEMA, and any \
             METADATA_CATALOG, in the ATTACH statement instead of a secret{}",
            failure.map(|cause| format!(". One place could not be read: {cause}")).unwrap_or_default()
        ),
    }
}

/// Pairs of database and schema.
type Places = BTreeSet<(String, String)>;

/// The places that the attach names, alone and with each secret for its path.
fn named_places(db: &Connection, attachment: &Attachment, usual: &Home) -> Result<Places> {
    let place = |secret: &BTreeMap<String, String>| {
        let option = |key: &str| attachment.options.get(key).or(secret.get(key));
        let schema = option("metadata_schema").or(option("meta_schema")).unwrap_or(&usual.schema);
        (option("metadata_catalog").unwrap_or(&usual.catalog).clone(), schema.clone())
    };
    let mut places = Places::from([place(&BTreeMap::new())]);
    for row in db.query("SELECT secret_string FROM duckdb_secrets() WHERE type = 'ducklake'")? {
        let text: String = row.get(0)?;
        if text.contains(&attachment.path) {
            let pairs = text.split(';').filter_map(|pair| pair.split_once('='));
            places.insert(place(&pairs.map(|(key, value)| (key.into(), value.into())).collect()));
        }
    }
    Ok(places)
}

/// The schemas of the lake's metadata database that hold some lake, as far as they can be listed.
fn listed_places(db: &Connection, attachment: &Attachment, usual: &Home) -> Result<Places> {
    let same_file = format!(
        "SELECT database_name FROM duckdb_databases() WHERE type <> 'ducklake' AND ends_with({}, path)",
        literal(&attachment.path)
    );
    let mut catalogs = db.query(&same_file)?.iter().map(|row| row.get(0)).collect::<Result<Vec<String>>>()?;
    let shown = catalogs.len();
    catalogs.push(usual.catalog.clone());
    let mut places = Places::new();
    for (index, catalog) in catalogs.into_iter().enumerate() {
        let home = Home { catalog, ..usual.clone() };
        let listing = match home.backend {
            Backend::Postgres => {
                home.on_server("SELECT schemaname::text FROM pg_tables WHERE tablename = 'ducklake_metadata'")
            }
            _ if index < shown => format!(
                "(SELECT schema_name FROM duckdb_tables() WHERE table_name = 'ducklake_metadata' AND database_name = {})",
                literal(&home.catalog)
            ),
            _ => continue,
        };
        // The usual name is not attached at all when a secret gave another.
        for row in db.query(&format!("FROM {listing}")).unwrap_or_default() {
            places.insert((home.catalog.clone(), row.get(0)?));
        }
    }
    Ok(places)
}
