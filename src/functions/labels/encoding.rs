//! The argument `encoding`.

use crate::formats::Options;
use crate::host::{Arguments, Parameter, Result};

pub const ENCODING: &[Parameter] = &[Parameter::text("encoding")];

pub fn options(args: &Arguments) -> Result<Options> {
    Options::with_encoding(args.optional::<String>("encoding")?.as_deref())
}
