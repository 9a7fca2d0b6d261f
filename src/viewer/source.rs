//! What a page shows.

use std::sync::Arc;

use super::feed::Feed;
use super::report::{Report, Table};
use super::timeline::{self, Seal};
use super::{context, rows, table};
use crate::history::{History, Options, Touched, touched};
use crate::host::{Call, Result};
use crate::lake::{Lake, Object, Range};

pub enum Source {
    Table(Arc<History>),
    /// Those of them that the range changed.
    Tables(Box<(Lake, Vec<Object>, Range, Options)>),
    /// With the history of `table_name`.
    Feed(Feed, Option<Arc<History>>),
}

impl Source {
    /// None for a query that names no table.
    pub fn place(&self) -> Option<(&Lake, Range)> {
        match self {
            Self::Table(history) | Self::Feed(_, Some(history)) => Some((&history.lake, history.range)),
            Self::Tables(tables) => Some((&tables.0, tables.2)),
            Self::Feed(_, None) => None,
        }
    }

    /// The report, and the rows as JSON.
    pub fn read(&self, call: &Call, max_rows: i64, seals: &[Seal]) -> Result<(Report, String)> {
        let (mut report, mut batches) = (Report::new(), Vec::new());
        let touched = match self {
            Self::Table(history) | Self::Feed(_, Some(history)) => {
                vec![Touched { history: history.clone(), steps: history.steps()? }]
            }
            Self::Tables(tables) => touched(call, &tables.0, &tables.1, tables.2, &tables.3)?,
            Self::Feed(_, None) => Vec::new(),
        };
        report.tables = context::name_tables(&touched)?;
        match self {
            Self::Table(history) => {
                report.options = table::restrictions(&history.options);
                batches = table::batches(&touched[0], 0, &mut report.tables[0])?;
            }
            Self::Tables(tables) => {
                report.options = vec![("tables", call.args.required::<Vec<String>>("tables")?.join(", "))];
                report.options.extend(table::restrictions(&tables.3));
                for (index, (own, table)) in touched.iter().zip(&mut report.tables).enumerate() {
                    batches.extend(table::batches(own, index, table).map_err(own.history.named())?);
                }
            }
            Self::Feed(feed, history) => {
                report.tables.resize_with(1, Table::default);
                batches.push(feed.compared(call, history.as_deref(), &mut report)?);
            }
        }
        let rows = rows::collect(call, &batches, max_rows, &mut report)?;
        context::describe(&touched, &mut report)?;
        if let Some((lake, range)) = self.place() {
            context::check(lake, range, &touched, &mut report)?;
            let asked = if let Self::Tables(tables) = self { &tables.1[..] } else { &[] };
            timeline::describe(lake, range, asked, &touched, seals, &mut report)?;
        }
        Ok((report, rows))
    }
}
