//! What a page shows.

use std::sync::Arc;

use super::feed::Feed;
use super::report::Report;
use super::rows::Collector;
use super::{context, table};
use crate::history::History;
use crate::host::{Call, Result};

pub enum Source {
    Table(Arc<History>),
    /// With the history of `table_name`.
    Feed(Feed, Option<Arc<History>>),
}

impl Source {
    /// The report, and the rows as JSON.
    pub fn read(&self, call: &Call, max_rows: i64) -> Result<(Report, String)> {
        let history = match self {
            Self::Table(history) => Some(history),
            Self::Feed(_, history) => history.as_ref(),
        };
        let steps = history.map(|history| history.steps()).transpose()?.unwrap_or_default();
        let mut collector = Collector::new(call, max_rows);
        match self {
            Self::Table(history) => table::collect(history, &steps, &mut collector)?,
            Self::Feed(feed, history) => feed.collect(call, history.as_deref(), &mut collector)?,
        }
        let (mut report, rows) = collector.finish();
        if let Some(history) = history {
            context::describe(history, &steps, &mut report)?;
        }
        Ok((report, rows))
    }
}
