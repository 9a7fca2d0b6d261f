//! Splits SQL into tokens, just far enough to tell code from strings, quoted names and comments.

use crate::host::Result;

#[derive(Debug, Clone, Copy, PartialEq)]
pub enum TokenKind {
    /// A keyword, a bare name or digits.
    Word,
    QuotedName,
    Text,
    Symbol,
}

#[derive(Debug, Clone, Copy)]
pub struct Token<'a> {
    pub kind: TokenKind,
    /// As written, quotes included.
    pub text: &'a str,
    /// The byte offset in the statement.
    pub start: usize,
}

impl Token<'_> {
    /// Whether this is the given keyword or symbol.
    pub fn is(&self, word: &str) -> bool {
        self.text.eq_ignore_ascii_case(word)
    }

    /// The name that a word or a quoted name stands for.
    pub fn name(&self) -> Option<String> {
        match self.kind {
            TokenKind::Word => Some(self.text.to_owned()),
            TokenKind::QuotedName => Some(self.text[1..self.text.len() - 1].replace("\"\"", "\"")),
            _ => None,
        }
    }
}

/// Every token but comments and white space.
pub fn tokens(sql: &str) -> Result<Vec<Token<'_>>> {
    let mut tokens = Vec::new();
    let mut start = 0;
    while let Some(first) = sql[start..].chars().next() {
        let rest = &sql[start..];
        let (kind, length) = match first {
            _ if is_space(first) => (None, Some(first.len_utf8())),
            '-' if rest.starts_with("--") => (None, rest.find(['\n', '\r']).or(Some(rest.len()))),
            '/' if rest.starts_with("/*") => (None, block_comment(rest.as_bytes())),
            '"' => (Some(TokenKind::QuotedName), quoted(rest.as_bytes(), false)),
            '\'' => (Some(TokenKind::Text), quoted(rest.as_bytes(), false)),
            'e' | 'E' if rest[1..].starts_with('\'') => (Some(TokenKind::Text), escaped_text(rest)),
            '$' if let Some(tag) = dollar_tag(rest) => {
                (Some(TokenKind::Text), rest[tag.len()..].find(tag).map(|end| end + 2 * tag.len()))
            }
            '0'..='9' => (Some(TokenKind::Word), Some(span(rest, |c| c.is_ascii_digit()))),
            _ if is_letter(first) => (Some(TokenKind::Word), Some(span(rest, |c| is_letter(c) || c == '$'))),
            _ => (Some(TokenKind::Symbol), Some(1)),
        };
        let Some(length) = length else { bail!("a quote or a comment is never closed") };
        tokens.extend(kind.map(|kind| Token { kind, text: &rest[..length], start }));
        start += length;
    }
    Ok(tokens)
}

/// The parts of the dotted name that `tokens` start with, and how many tokens it takes.
pub fn dotted_name(tokens: &[Token]) -> (Vec<String>, usize) {
    let mut parts = Vec::new();
    while let Some(part) = tokens.get(2 * parts.len()).and_then(Token::name) {
        parts.push(part);
        if !tokens.get(2 * parts.len() - 1).is_some_and(|token| token.is(".")) {
            break;
        }
    }
    let length = (2 * parts.len()).saturating_sub(1);
    (parts, length)
}

/// DuckDB turns these Unicode spaces into plain ones before it parses.
fn is_space(c: char) -> bool {
    c.is_ascii_whitespace()
        || matches!(
            c,
            '\u{a0}' | '\u{2000}'..='\u{200f}' | '\u{202f}' | '\u{205f}' | '\u{2060}' | '\u{3000}' | '\u{feff}'
        )
}

fn is_letter(c: char) -> bool {
    c.is_ascii_alphanumeric() || c == '_' || !(c.is_ascii() || is_space(c))
}

fn span(text: &str, belongs: impl Fn(char) -> bool) -> usize {
    text.find(|c| !belongs(c)).unwrap_or(text.len())
}

/// The length of a quoted run, in which the quote is doubled.
fn quoted(bytes: &[u8], backslashes: bool) -> Option<usize> {
    let mut at = 1;
    loop {
        match *bytes.get(at)? {
            b'\\' if backslashes => at += 2,
            byte if byte != bytes[0] => at += 1,
            _ if bytes.get(at + 1) == Some(&bytes[0]) => at += 2,
            _ => return Some(at + 1),
        }
    }
}

/// An `E'...'` string goes on, escapes and all, in a quote that follows a line break.
fn escaped_text(text: &str) -> Option<usize> {
    let mut end = 1 + quoted(&text.as_bytes()[1..], true)?;
    loop {
        let mut next = end + span(&text[end..], is_space);
        while text[next..].starts_with("--") {
            next += span(&text[next..], |c| c != '\n' && c != '\r');
            next += span(&text[next..], is_space);
        }
        if !text[next..].starts_with('\'') || !text[end..next].contains(['\n', '\r']) {
            return Some(end);
        }
        end = next + quoted(&text.as_bytes()[next..], true)?;
    }
}

fn block_comment(bytes: &[u8]) -> Option<usize> {
    let (mut depth, mut at) = (1, 2);
    while depth > 0 {
        match bytes.get(at..at + 2)? {
            b"/*" => (depth, at) = (depth + 1, at + 2),
            b"*/" => (depth, at) = (depth - 1, at + 2),
            _ => at += 1,
        }
    }
    Some(at)
}

fn dollar_tag(text: &str) -> Option<&str> {
    let end = 1 + span(&text[1..], is_letter);
    let numbered = text[1..].starts_with(|c: char| c.is_ascii_digit());
    (!numbered && text[end..].starts_with('$')).then(|| &text[..=end])
}

#[cfg(test)]
mod tests {
    fn texts(sql: &str) -> Vec<&str> {
        super::tokens(sql).unwrap().iter().map(|token| token.text).collect()
    }

    #[test]
    fn strings_and_comments_hide_what_they_hold() {
        assert_eq!(texts("a = 'x;''y' -- ;\n/* ; /* ) */ */ \"q\"\";\""), ["a", "=", "'x;''y'", "\"q\"\";\""]);
        assert_eq!(texts(r"E'\';' ; $t$ ; $$ $t$ $1"), [r"E'\';'", ";", "$t$ ; $$ $t$", "$", "1"]);
        assert_eq!(texts("e'a'\n'\\';' größe"), ["e'a'\n'\\';'", "größe"]);
    }

    #[test]
    fn an_open_quote_is_an_error() {
        for sql in ["'a", "\"a", "/* /* */", "$$a", r"e'\'"] {
            assert!(super::tokens(sql).is_err(), "{sql}");
        }
    }
}
