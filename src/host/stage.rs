//! Tells DuckDB's log how far a long call has come. The C API gives a table function no way to the progress bar.

use std::fmt::Display;

use super::{Connection, Result, Value};

const WRITE: &str = "SELECT write_log($1::VARCHAR, log_type := 'lakeledger', level := 'info', scope := 'database')";

impl Connection {
    /// A log that cannot be written is no reason to stop the work.
    pub fn log_stage(&self, stage: impl Display) {
        let write = || -> Result<()> {
            let level = self.context().text_setting("logging_level")?.to_ascii_lowercase();
            if ["info", "debug", "trace"].contains(&level.as_str()) && self.is_logging()? {
                // A statement on this connection would end its stream.
                self.sibling()?.prepare_with(WRITE, &stage.to_string())?.execute()?;
            }
            Ok(())
        };
        let _ = write();
    }

    fn is_logging(&self) -> Result<bool> {
        let value = self.context().setting("enable_logging")?.map(|value| value.read()).transpose()?;
        Ok(matches!(value, Some(Value::Bool(true) | Value::Int(1))))
    }
}
