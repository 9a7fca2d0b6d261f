//! Ties each lakeledger call in a view's query to the view's own lake.

use crate::host::{Call, Function, Result};
use crate::lake::Lake;
use crate::sql::lex::{Token, TokenKind, tokens};
use crate::sql::references::{self, Role};
use crate::sql::{Fragment, literal, same_name};

const PARAMETER: &str = "ducklake_name";

/// `query` with an anchor as the `ducklake_name` of each call that takes one and has none.
pub fn anchored(call: &Call, lake: &Lake, query: &Fragment, functions: &[&Function]) -> Result<Fragment> {
    if !query.tokens().iter().any(|word| takes_lake(word, functions)) {
        return Ok(query.clone());
    }
    let parsed = references::parse(&call.db, query)?;
    let argument = format!("{PARAMETER} := {}", literal(&lake.anchor(call)?));
    let words = tokens(&parsed.sql)?;
    // For each open parenthesis, whether it is that of a call still without the argument.
    let mut lacking = Vec::new();
    let (mut sql, mut copied, mut in_source_name) = (String::new(), 0, false);
    for (index, word) in words.iter().enumerate() {
        let previous = &words[index.saturating_sub(1)];
        in_source_name |= parsed.references.get(&word.start) == Some(&Role::TableFunction);
        if word.is("(") {
            lacking.push(std::mem::take(&mut in_source_name) && takes_lake(previous, functions));
        } else if is_name(word, PARAMETER) {
            lacking.last_mut().into_iter().for_each(|lacks| *lacks = false);
        } else if word.is(")") && lacking.pop() == Some(true) {
            sql += &parsed.sql[copied..word.start];
            sql += if previous.is("(") { "" } else { ", " };
            sql += &argument;
            copied = word.start;
        }
    }
    Fragment::new(&(sql + &parsed.sql[copied..]))
}

fn is_name(word: &Token, name: &str) -> bool {
    word.kind != TokenKind::Text && same_name(word.text.trim_matches('"'), name)
}

fn takes_lake(word: &Token, functions: &[&Function]) -> bool {
    let mut named = functions.iter().filter(|function| is_name(word, function.name)).flat_map(|f| f.named());
    named.any(|parameter| parameter.name == PARAMETER)
}
