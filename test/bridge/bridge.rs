//! An extension for tests only. It lends the DuckDB that loads it to `test/python/cli.py`, since a CLI has one
//! connection and tests need several.
//!
//! Each client of the Unix socket `$BRIDGE_SOCKET` gets a connection. A request is a line of JSON: the SQL, and
//! whether its rows are wanted. A reply is a byte that is 1 for success, a 64-bit length, and then an Arrow stream,
//! nothing, or the error's text.

#![cfg(unix)]
#![allow(unsafe_code, reason = "the crate's macro writes the entry point")]

use std::error::Error;
use std::io::{BufRead, BufReader, Write};
use std::os::unix::net::{UnixListener, UnixStream};
use std::{env, thread};

use arrow_ipc::writer::StreamWriter;
use duckdb::Connection;
use duckdb_loadable_macros::duckdb_entrypoint_c_api;

type Result<T> = std::result::Result<T, Box<dyn Error>>;

/// The database's handle is freed after `LOAD`, so every connection is opened beforehand.
const CONNECTIONS: usize = 32;

#[duckdb_entrypoint_c_api(ext_name = "bridge", min_duckdb_version = "v1.2.0")]
fn listen(first: Connection) -> Result<()> {
    let connections = (0..CONNECTIONS).map(|_| first.try_clone()).collect::<duckdb::Result<Vec<_>>>()?;
    let listener = UnixListener::bind(env::var("BRIDGE_SOCKET")?)?;
    thread::spawn(move || {
        for (connection, client) in connections.into_iter().zip(listener.incoming().flatten()) {
            // As much stack as a main thread has, which an unoptimised DuckDB needs.
            let worker = thread::Builder::new().stack_size(8 << 20);
            worker.spawn(move || serve(&connection, &client).expect("the client broke off")).expect("no thread");
        }
    });
    Ok(())
}

fn serve(connection: &Connection, mut client: &UnixStream) -> Result<()> {
    for line in BufReader::new(client).lines() {
        let (sql, rows): (String, bool) = serde_json::from_str(&line?)?;
        let reply = run(connection, &sql, rows);
        let succeeded = u8::from(reply.is_ok());
        let body = reply.unwrap_or_else(|error| error.to_string().into_bytes());
        client.write_all(&[&[succeeded][..], &(body.len() as u64).to_le_bytes(), &body].concat())?;
    }
    Ok(())
}

/// The crate gives rows only from a prepared statement. That is bound in one transaction and run in another, which
/// `ducklake_rewrite_data_files` cannot bear, so a script whose rows nobody wants runs as the CLI would run it.
fn run(connection: &Connection, sql: &str, rows: bool) -> Result<Vec<u8>> {
    if !rows {
        connection.execute_batch(sql)?;
        return Ok(Vec::new());
    }
    let mut statement = connection.prepare(sql)?;
    let batches = statement.query_arrow([])?;
    let mut writer = StreamWriter::try_new(Vec::new(), &batches.get_schema())?;
    for batch in batches {
        writer.write(&batch)?;
    }
    Ok(writer.into_inner()?)
}
