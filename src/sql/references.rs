//! The tables, functions and columns that a query names, from DuckDB's own parse of it.

use std::collections::{BTreeMap, HashMap};

use crate::host::{Connection, Result};
use crate::sql::{Fragment, fill, literal};

#[derive(Debug, Clone, Copy, PartialEq)]
pub enum Role {
    Table,
    /// A table's name where a `WITH` clause has defined it.
    Cte,
    TableFunction,
    Function,
    Column,
    /// A string that is passed to a table function.
    Argument,
}

/// A query in DuckDB's own spelling, which is the one that DuckLake stores.
pub struct Parsed {
    pub sql: String,
    /// By byte offset in `sql`.
    pub references: BTreeMap<usize, Role>,
    /// The names of its `WITH` clauses and the aliases of its sources, in lower case.
    pub local_names: Vec<String>,
    pub table_names: Vec<String>,
}

const SPELLING: &str = "
    SELECT tree ->> 'error_message', CASE WHEN NOT (tree ->> 'error')::BOOLEAN THEN json_deserialize_sql(tree) END
    FROM (SELECT json_serialize_sql({query}) AS tree)";

/// The tree comes as rows, so that no depth of query can exhaust the stack.
const FIELDS: &str = "
    SELECT path, key, atom ->> '$' FROM json_tree(json_serialize_sql({query}))
    WHERE atom IS NOT NULL
      AND key IN ('type', 'class', 'query_location', 'table_name', 'schema_name', 'alias', 'key', 'cte_name')";

type Node = HashMap<String, String>;

pub fn spell(db: &Connection, query: &str) -> Result<String> {
    let spelled = db.query(&fill(SPELLING, &[("query", &literal(query))]))?;
    if let Some(cause) = spelled[0].get::<Option<String>>(0)? {
        match cause.starts_with("Only SELECT") {
            true => bail!("a view holds one SELECT, and a PIVOT in it must list its values with IN"),
            false => bail!("the query does not parse: {cause}"),
        }
    }
    spelled[0].get(1)
}

pub fn parse(db: &Connection, query: &Fragment) -> Result<Parsed> {
    let sql = spell(db, query.text())?;
    let mut nodes: HashMap<String, Node> = HashMap::new();
    for row in db.query(&fill(FIELDS, &[("query", &literal(&sql))]))? {
        nodes.entry(row.get(0)?).or_default().insert(row.get(1)?, row.get::<Option<String>>(2)?.unwrap_or_default());
    }
    let field = |node: &Node, key: &str| node.get(key).map(|text| text.to_ascii_lowercase()).filter(|t| !t.is_empty());
    let mut ctes: HashMap<String, Vec<&str>> = HashMap::new();
    let mut parsed = Parsed { sql, references: BTreeMap::new(), local_names: Vec::new(), table_names: Vec::new() };
    for (path, node) in &nodes {
        if let Some(name) = field(node, "key").filter(|_| cte_place(path).is_some()).or(field(node, "cte_name")) {
            ctes.entry(name).or_default().push(path);
        }
        parsed.table_names.extend(field(node, "table_name"));
        parsed.local_names.extend(field(node, "alias").filter(|_| !node.contains_key("class")));
    }
    for (path, node) in &nodes {
        let is_cte = || {
            let defined = field(node, "table_name").and_then(|name| ctes.get(&name));
            field(node, "schema_name").is_none() && defined.is_some_and(|at| at.iter().any(|cte| sees(path, cte)))
        };
        let in_call = |suffix: &str| {
            let call = path.rfind(".function").filter(|&at| path[at + ".function".len()..].starts_with(suffix));
            call.and_then(|at| nodes.get(&path[..at])?.get("type")).is_some_and(|kind| kind == "TABLE_FUNCTION")
        };
        let role = match node.get("class").or(node.get("type")).map(String::as_str) {
            Some("BASE_TABLE") if is_cte() => Role::Cte,
            Some("BASE_TABLE") => Role::Table,
            Some("TABLE_FUNCTION") => Role::TableFunction,
            Some("FUNCTION") if !path.ends_with(".function") => Role::Function,
            Some("COLUMN_REF") => Role::Column,
            // DuckDB 2.0 has the second name for the list.
            Some("CONSTANT") if in_call(".children") || in_call(".arguments") => Role::Argument,
            _ => continue,
        };
        if let Some(at) = node.get("query_location").and_then(|at| at.parse().ok()) {
            // A source comes before the expression that stands for it at the same place.
            let entry = parsed.references.entry(at).or_insert(role);
            if matches!(role, Role::Table | Role::Cte | Role::TableFunction) {
                *entry = role;
            }
        }
    }
    parsed.local_names.extend(ctes.into_keys());
    Ok(parsed)
}

/// For the path of a `WITH` entry, that of its query and its position there.
fn cte_place(path: &str) -> Option<(&str, usize)> {
    let (owner, index) = path.strip_suffix(']')?.rsplit_once(".cte_map.map[")?;
    Some((owner, index.parse().ok()?))
}

/// A `WITH` entry is seen by its query and by later entries. A recursive one also sees itself, after its `UNION`.
fn sees(path: &str, cte: &str) -> bool {
    let Some((owner, index)) = cte_place(cte) else {
        return path.strip_prefix(cte).is_some_and(|rest| rest.starts_with(".right."));
    };
    path.strip_prefix(owner).filter(|rest| rest.starts_with('.')).is_some_and(|rest| {
        let entry = rest.strip_prefix(".cte_map.map[").and_then(|rest| rest.split(']').next()?.parse::<usize>().ok());
        entry.is_none_or(|entry| entry > index)
    })
}
