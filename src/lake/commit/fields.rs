//! A commit's author, message and extra info.

use crate::host::{Call, Parameter, Result};
use crate::lake::{Lake, Snapshot, placeholders, settings};
use crate::sql::{literal, nullable};

/// The parameters of every writer, besides `ducklake_name`.
pub const COMMIT: &[Parameter] = &[
    Parameter::text("author").defaulting_to("lakeledger_author"),
    Parameter::text("commit_message"),
    Parameter::text("commit_extra_info"),
    Parameter::flag("dry_run", false),
];

#[derive(Debug, Clone)]
pub struct Fields {
    pub author: Option<String>,
    pub message: Option<String>,
    pub extra_info: Option<String>,
    /// Whether the caller gave a message that says anything.
    has_reason: bool,
}

impl Fields {
    /// As the call gives them. `commit_author` is read too, for the writers that declare it.
    pub fn of(call: &Call) -> Result<Self> {
        let (author, alias) = (call.args.optional::<String>("author")?, call.args.optional("commit_author")?);
        if author.is_some() && alias.is_some() && author != alias {
            bail!("author and commit_author mean the same, and differ. Give only one");
        }
        let message: Option<String> = call.args.optional("commit_message")?;
        let fields = Self {
            author: settings::author(call, "author", author.or(alias))?,
            has_reason: message.as_ref().is_some_and(|message| !message.trim().is_empty()),
            message,
            extra_info: call.args.optional("commit_extra_info")?,
        };
        let named = [
            ("author", &fields.author),
            ("commit_message", &fields.message),
            ("commit_extra_info", &fields.extra_info),
        ];
        for (name, text) in named {
            placeholders::check(name, text.as_deref().unwrap_or_default())?;
        }
        Ok(fields)
    }

    /// With `default` as the message, unless there is one.
    pub fn or_message(&self, default: &str) -> Result<Self> {
        let message = self.message.as_deref().unwrap_or(default);
        placeholders::check("the commit message", message)?;
        Ok(Self { message: Some(message.to_owned()), ..self.clone() })
    }

    /// DuckLake drops the fields without a word unless this runs inside the transaction.
    pub(super) fn attach(&self, lake: &Lake) -> Result<()> {
        if !self.has_reason && requires_message(lake)? {
            bail!("the lake \"{}\" has require_commit_message set. Say why with commit_message := '...'", lake.name);
        }
        lake.db.execute(&self.statement(lake)).map(drop)
    }

    pub fn statement(&self, lake: &Lake) -> String {
        let [author, message, extra] = [&self.author, &self.message, &self.extra_info].map(|f| nullable(f.as_deref()));
        format!("CALL ducklake_set_commit_message({}, {author}, {message}, extra_info := {extra})", literal(&lake.name))
    }

    /// A field that was left blank may have been filled in since.
    pub(super) fn are_on(&self, snapshot: &Snapshot) -> bool {
        let agrees = |ours: &Option<String>, stored: &Option<String>| ours.is_none() || ours == stored;
        agrees(&self.author, &snapshot.author)
            && agrees(&self.message, &snapshot.commit_message)
            && agrees(&self.extra_info, &snapshot.commit_extra_info)
    }
}

/// DuckLake's own check would take the message that we generate for the user's.
fn requires_message(lake: &Lake) -> Result<bool> {
    let option = "key = 'require_commit_message' AND scope IS NULL AND value = 'true'";
    Ok(!lake.db.query(&format!("SELECT 1 FROM {} WHERE {option}", lake.meta("ducklake_metadata")))?.is_empty())
}
