//! DuckDB reads only UTF-8 well, so a text file in another encoding is first copied as that.

use std::io::{BufRead, BufReader, Read, Write};
use std::path::PathBuf;
use std::sync::Arc;

use encoding_rs::{DecoderResult, Encoding, UTF_8};

use super::head;
use crate::formats::output::Scratch;
use crate::host::{Connection, Error, Result};

const BLOCK_BYTES: usize = 256 << 10;

/// None for a file that is UTF-8 already. A byte order mark outranks `named`.
pub fn as_utf8(db: &Arc<Connection>, path: &str, named: Option<&'static Encoding>) -> Result<Option<Scratch>> {
    let (mut input, mut start) = (head::open(db, path)?, Vec::new());
    input.by_ref().take(3).read_to_end(&mut start)?;
    let marked = Encoding::for_bom(&start).map(|(encoding, _)| encoding);
    let Some(encoding) = marked.or(named).filter(|encoding| *encoding != UTF_8) else { return Ok(None) };

    let (copy, mut output) = scratch_file(db)?;
    let failed = |error| Error::from(error).during(format!("writing a UTF-8 copy to {}", copy.0.display()));
    let mut input = BufReader::with_capacity(BLOCK_BYTES, start.chain(input));
    let (mut decoder, mut text, mut line) = (encoding.new_decoder_with_bom_removal(), vec![0; BLOCK_BYTES], 1);
    loop {
        let bytes = input.fill_buf()?;
        let is_last = bytes.is_empty();
        let (result, read, written) = decoder.decode_to_utf8_without_replacement(bytes, &mut text, is_last);
        input.consume(read);
        output.write_all(&text[..written]).map_err(failed)?;
        line += text[..written].iter().filter(|&&byte| byte == b'\n').count();
        match result {
            DecoderResult::Malformed(..) => {
                bail!("line {line} is not {}. Name the file's encoding in file_options", encoding.name())
            }
            DecoderResult::InputEmpty if is_last => return Ok(Some(copy)),
            _ => {}
        }
    }
}

/// A new file that only this user can read.
pub fn scratch_file(db: &Connection) -> Result<(Scratch, std::fs::File)> {
    let (copy, mut options) = (Scratch(folder(db)?.join(Scratch::unused_name())), std::fs::File::options());
    #[cfg(unix)]
    std::os::unix::fs::OpenOptionsExt::mode(&mut options, 0o600);
    let file = options.write(true).create_new(true).open(&copy.0);
    let file =
        file.map_err(|error| Error::from(error).during(format!("writing a UTF-8 copy to {}", copy.0.display())))?;
    Ok((copy, file))
}

/// With external access off, DuckDB still reads from its own `temp_directory`.
fn folder(db: &Connection) -> Result<PathBuf> {
    let settings = db.query("SELECT current_setting('enable_external_access'), current_setting('temp_directory')")?;
    match (settings[0].get(0)?, settings[0].get::<Option<String>>(1)?.unwrap_or_default()) {
        (true, _) => Ok(std::env::temp_dir()),
        (false, own) if own.is_empty() => bail!("it is not UTF-8, and there is no temp_directory to convert it in"),
        (false, own) => Ok(std::fs::create_dir_all(&own).map(|()| own.into())?),
    }
}
