//! SQL that a user wrote, checked so that it stays inside the parentheses that we put around it.

use std::fmt;

use super::lex::{Token, tokens};
use crate::host::Result;

/// Far above any filter or query that people write or tools generate.
const MAX_BYTES: usize = 16 << 20;

/// An expression or a query. It displays in parentheses.
#[derive(Debug, Clone)]
pub struct Fragment(String);

impl Fragment {
    /// Trailing semicolons are dropped.
    pub fn new(sql: &str) -> Result<Self> {
        if sql.len() > MAX_BYTES {
            bail!("the SQL is longer than the limit of {} MiB", MAX_BYTES >> 20);
        }
        let all = tokens(sql)?;
        let Some(last) = all.iter().rposition(|token| !token.is(";")) else { bail!("the SQL is empty") };
        let mut depth = 0_i64;
        for token in &all[..=last] {
            depth += i64::from(token.is("(")) - i64::from(token.is(")"));
            if token.is(";") {
                bail!("it holds more than one statement");
            }
            if depth < 0 {
                break;
            }
        }
        if depth != 0 {
            bail!("its parentheses do not match");
        }
        Ok(Self(sql[..all[last].start + all[last].text.len()].to_owned()))
    }

    /// The text without parentheses. It ends in a token, never in a comment.
    pub fn text(&self) -> &str {
        &self.0
    }

    pub fn tokens(&self) -> Vec<Token<'_>> {
        tokens(&self.0).unwrap_or_default()
    }
}

impl fmt::Display for Fragment {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "({})", self.0)
    }
}
