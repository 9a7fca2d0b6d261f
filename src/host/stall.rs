//! Keeps a streamed query from hanging.
//!
//! DuckDB 1.5 hands a stream over only once every pipeline but the last is done, and it holds back the joins in a
//! union's later branches until the first branch is done. If that one fills the stream's buffer, both wait for ever.

use serde::Deserialize;

#[derive(Deserialize)]
struct Operator {
    name: String,
    children: Vec<Operator>,
}

impl Operator {
    fn is(&self, names: &[&str]) -> bool {
        names.contains(&self.name.trim())
    }

    /// Follows the rows that reach the result with no stop on the way.
    fn may_stall(&self) -> bool {
        match &self.children[..] {
            _ if self.is(&["ORDER_BY", "TOP_N", "HASH_GROUP_BY"]) => false,
            [first, later @ ..] if self.is(&["UNION"]) => first.may_stall() || !later.iter().all(Self::is_one_pipeline),
            // A CTE's first child is its definition, and a join's is its probe side.
            [.., body] if self.is(&["CTE"]) => body.may_stall(),
            [probe, _] if self.is(&["HASH_JOIN"]) => probe.may_stall(),
            children => children.iter().any(Self::may_stall),
        }
    }

    fn is_one_pipeline(&self) -> bool {
        let passes_through = self.is(&["PROJECTION", "FILTER", "UNNEST", "UNION"]);
        self.children.is_empty() || (passes_through && self.children.iter().all(Self::is_one_pipeline))
    }
}

/// `sql`, made to finish before its first row is read. Its rows spill to disk as a table's would, and lose their order.
pub fn staged(sql: &str) -> String {
    format!("WITH staged AS MATERIALIZED ({sql}) SELECT * FROM staged")
}

/// Whether a plan, as `EXPLAIN` gives it in JSON, could hang as a stream. One too deep to read is taken to.
pub fn may_stall(plan: &str) -> bool {
    serde_json::from_str::<Vec<Operator>>(plan).map_or(true, |roots| roots.iter().any(Operator::may_stall))
}
