//! DuckDB's C API made safe. All `unsafe` lives here, and nothing outside knows the C API.
//!
//! A SQL function is a [`Function`]. Each call gets a [`Call`]: its arguments, a view of the caller, and a
//! [`Connection`] of its own to the caller's database. It answers with a [`Plan`], whose [`Rows`] are relayed back.
//!
//! Every C handle has one Rust owner, which frees it on drop. A C++ exception cannot be caught here and aborts the
//! host, so each call that could throw is preceded by the check that rules the exception out.
#![allow(unsafe_code)]

#[macro_use]
mod error;
#[macro_use]
pub mod entry;

mod ahead;
mod argument;
mod block;
mod call;
mod caller;
mod cells;
mod chunk;
mod connection;
mod context;
mod depth;
mod failure;
mod file;
mod function;
mod handle;
mod layout;
mod memo;
mod parameter;
mod premises;
mod register;
mod relay;
mod scalar;
mod stage;
mod stall;
mod turn;
mod types;
mod value;
mod watcher;

pub use ahead::Ahead;
pub use block::{Block, Datum};
pub use call::{Arguments, Call};
pub use caller::{Caller, Setting};
pub use cells::{Cell, Cells};
pub use connection::{BUILT_INS_ONLY, Connection, Prepared, Stream};
pub use error::{Error, ErrorKind, Result};
pub use file::File;
pub use function::{Delivery, Function, Plan, Query, ResultColumn, Rows, columns};
pub use memo::Memo;
pub use parameter::{Kind, Named, Parameter};
pub use scalar::Scalar;
pub use value::{FromValue, Row, Value};
