//! The arguments that say how to read a labelled file.

use crate::host::Parameter;

pub const ENCODING: &[Parameter] = &[Parameter::text("encoding")];
pub const CATALOG: &[Parameter] = &[Parameter::text("catalog")];
