//! An attached lake, and where its catalog tables are.

use std::collections::BTreeMap;
use std::sync::Arc;

use super::SnapshotId;
use super::objects::{self, Object, Schema};
use crate::host::{Connection, Result};
use crate::sql::{ident, literal, qualified};

#[derive(Debug, Clone, Copy, PartialEq)]
pub enum Backend {
    DuckDb,
    Sqlite,
    Postgres,
    Other,
}

/// A row of `duckdb_databases()` that is a DuckLake.
#[derive(Clone)]
pub(super) struct Attachment {
    pub name: String,
    path: String,
    read_only: bool,
    options: BTreeMap<String, String>,
}

pub(super) fn attachments(db: &Connection) -> Result<Vec<Attachment>> {
    let sql = "SELECT database_name, coalesce(path, ''), readonly, map_keys(options), map_values(options)
               FROM system.main.duckdb_databases() WHERE type = 'ducklake' ORDER BY database_name ASC";
    let read = |row: &crate::host::Row| {
        let keys = row.get::<Vec<String>>(3)?.into_iter().map(|key| key.to_lowercase());
        let options = keys.zip(row.get::<Vec<String>>(4)?).collect();
        Ok(Attachment { name: row.get(0)?, path: row.get(1)?, read_only: row.get(2)?, options })
    };
    db.query(sql)?.iter().map(read).collect()
}

/// The database and schema that hold the `ducklake_*` tables.
#[derive(Debug, Clone, PartialEq)]
struct Home {
    catalog: String,
    schema: String,
}

#[derive(Clone)]
pub struct Lake {
    pub db: Arc<Connection>,
    /// As attached.
    pub name: String,
    pub backend: Backend,
    pub read_only: bool,
    pub pinned: bool,
    /// The latest snapshot, or the pin.
    pub head: SnapshotId,
    /// The oldest snapshot that has not expired.
    pub oldest: SnapshotId,
    pub metadata_catalog: String,
    pub metadata_schema: String,
    pub(super) data_path: String,
    pub(super) schemas: Arc<[Schema]>,
    /// Every name that a table or view has had, oldest first.
    pub(super) objects: Arc<[Object]>,
}

impl Lake {
    pub(super) fn open(db: &Arc<Connection>, attachment: &Attachment) -> Result<Self> {
        let name = literal(&attachment.name);
        let settings = db.query(&format!("SELECT catalog_type, data_path FROM ducklake_settings({name})"))?;
        let Some(settings) = settings.first() else { bail!("the lake {name} reports no settings") };
        let backend = match settings.get::<String>(0)?.as_str() {
            "duckdb" => Backend::DuckDb,
            "sqlite" | "sqlite_scanner" => Backend::Sqlite,
            "postgres" | "postgres_scanner" => Backend::Postgres,
            _ => Backend::Other,
        };
        let data_path: String = settings.get(1)?;
        let home = find_home(db, attachment, backend, &data_path)?;
        let pinned = ["snapshot_version", "snapshot_time"].iter().any(|&key| attachment.options.contains_key(key));
        // A pinned attach still shows later snapshots in its catalog and in `snapshots()`.
        let head = match pinned {
            true => format!("(SELECT id::BIGINT FROM ducklake_current_snapshot({name}))"),
            false => "max(snapshot_id)".to_owned(),
        };
        let snapshots = qualified(&[&home.catalog, &home.schema, "ducklake_snapshot"]);
        let bounds = db.query(&format!("SELECT min(snapshot_id), {head} FROM {snapshots}"))?;
        let mut lake = Self {
            db: db.clone(),
            name: attachment.name.clone(),
            backend,
            read_only: attachment.read_only,
            pinned,
            oldest: bounds[0].get(0)?,
            head: bounds[0].get(1)?,
            metadata_catalog: home.catalog,
            metadata_schema: home.schema,
            data_path,
            schemas: Arc::default(),
            objects: Arc::default(),
        };
        let (schemas, objects) = objects::load(&lake)?;
        (lake.schemas, lake.objects) = (schemas.into(), objects.into());
        Ok(lake)
    }

    /// The same lake as it stands now. Inside a transaction, that is as the transaction sees it.
    pub fn reopen(&self, db: &Arc<Connection>) -> Result<Self> {
        match attachments(db)?.iter().find(|attachment| attachment.name == self.name) {
            Some(attachment) => Self::open(db, attachment),
            None => bail!("the lake \"{}\" was detached during the call", self.name),
        }
    }

    /// A catalog table's name in SQL.
    pub fn meta(&self, table: &str) -> String {
        qualified(&[&self.metadata_catalog, &self.metadata_schema, table])
    }

    /// A source for `FROM`, for a catalog table that is made after the lake is.
    ///
    /// The PostgreSQL extension caches its list of tables, and so misses those that another process has made since.
    pub fn late_table(&self, table: &str) -> String {
        match self.backend {
            Backend::Postgres => self.on_server(&format!("SELECT * FROM {}", self.server_name(table))),
            _ => self.meta(table),
        }
    }

    pub fn has_late_table(&self, table: &str) -> Result<bool> {
        if self.backend == Backend::Postgres {
            // Unlike `to_regclass`, this sees the catalog as of the transaction's snapshot.
            let (schema, table) = (literal(&self.metadata_schema), literal(table));
            let find = format!("SELECT 1 FROM pg_tables WHERE schemaname = {schema} AND tablename = {table}");
            return self.db.value(&format!("SELECT count(*) > 0 FROM {}", self.on_server(&find)));
        }
        // The metadata database is hidden from `duckdb_tables()`. A catalog error leaves a transaction usable.
        match self.db.prepare(&format!("SELECT 1 FROM {}", self.meta(table))) {
            Ok(_) => Ok(true),
            Err(error) if error.message().starts_with("Catalog Error") => Ok(false),
            Err(error) => Err(error),
        }
    }

    /// A catalog table's name as the PostgreSQL server knows it.
    pub fn server_name(&self, table: &str) -> String {
        format!("{}.{}", ident(&self.metadata_schema), ident(table))
    }

    fn on_server(&self, query: &str) -> String {
        format!("postgres_query({}, {})", literal(&self.metadata_catalog), literal(query))
    }
}

/// An attach through a secret shows none of the secret's options, so the secrets for its path are candidates too.
fn find_home(db: &Connection, attachment: &Attachment, backend: Backend, data_path: &str) -> Result<Home> {
    let home = |options: &BTreeMap<String, String>| {
        let option = |key: &str| attachment.options.get(key).or(options.get(key)).cloned();
        let default_schema = if backend == Backend::Postgres { "public" } else { "main" };
        Home {
            catalog: option("metadata_catalog").unwrap_or_else(|| format!("__ducklake_metadata_{}", attachment.name)),
            schema: option("metadata_schema").unwrap_or_else(|| default_schema.to_owned()),
        }
    };
    let mut homes = vec![home(&attachment.options)];
    for row in db.query("SELECT secret_string FROM system.main.duckdb_secrets() WHERE type = 'ducklake'")? {
        let text: String = row.get(0)?;
        let pairs = text.split(';').filter_map(|pair| pair.split_once('='));
        let secret: BTreeMap<String, String> = pairs.map(|(key, value)| (key.into(), value.into())).collect();
        let same_path = secret.get("metadata_path").is_some_and(|path| path.ends_with(&attachment.path));
        if same_path && !homes.contains(&home(&secret)) {
            homes.push(home(&secret));
        }
    }
    if homes.len() > 1 {
        let metadata = |home: &Home| qualified(&[&home.catalog, &home.schema, "ducklake_metadata"]);
        let holds = |home: &Home| format!("SELECT value FROM {} WHERE key = 'data_path'", metadata(home));
        homes.retain(|home| db.prepare(&holds(home)).is_ok());
        if homes.len() > 1 {
            homes.retain(|home| db.value::<String>(&holds(home)).is_ok_and(|path| path == data_path));
        }
    }
    match <[Home; 1]>::try_from(homes) {
        Ok([home]) => Ok(home),
        Err(_) => bail!(
            "cannot tell where the lake \"{}\" keeps its catalog tables. Give METADATA_SCHEMA and METADATA_CATALOG \
             in the ATTACH statement instead of the secret",
            attachment.name
        ),
    }
}
