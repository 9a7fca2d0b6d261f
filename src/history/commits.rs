//! The pairs of some steps, with who made each step, when and why.

use super::steps::Step;
use crate::diff::Pairs;
use crate::host::{Query, Value};
use crate::sql::{self, Rel, Select, nullable};

pub struct Commits {
    pub pairs: Pairs,
    pub steps: Vec<Step>,
}

impl Commits {
    /// Adds `snapshot_time, author, commit_message` to a selection from the pairs.
    pub fn credit(&self, select: Select) -> Select {
        let (select, [time, author, message]) = match &self.steps[..] {
            // Constants spare every row a join.
            [step] => {
                let time = format!("make_timestamptz({}::BIGINT)", step.snapshot.time);
                (select, [time, nullable(step.author()), nullable(step.commit_message())])
            }
            steps => {
                (select.join(commits(steps), "step"), ["snapshot_time", "author", "commit_message"].map(String::from))
            }
        };
        select.column("snapshot_time", time).column("author", author).column("commit_message", message)
    }

    /// A result in order of `snapshot_id`. A small one is sorted by `detail` too.
    pub fn query(&self, select: Select, detail: &[&str]) -> Query {
        let detail = self.pairs.order(detail);
        let by_snapshot = (self.steps.len() > 1 || !detail.is_empty()).then_some("snapshot_id");
        select.query(&by_snapshot.into_iter().chain(detail.iter().copied()).collect::<Vec<_>>(), self.pairs.delivery())
    }
}

/// `commits`, with `step, snapshot_time, author, commit_message` for each step.
pub fn commits(steps: &[Step]) -> Rel {
    let row = |step: &Step| -> Vec<Value> {
        vec![step.snapshot.id.into(), step.snapshot.time.into(), step.author().into(), step.commit_message().into()]
    };
    let columns = ["step BIGINT", "snapshot_time TIMESTAMPTZ", "author VARCHAR", "commit_message VARCHAR"];
    Rel::new("commits", format!("FROM {}", sql::rows(&columns, &steps.iter().map(row).collect::<Vec<_>>())))
}
