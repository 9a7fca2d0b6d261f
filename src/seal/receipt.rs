//! A seal as a few lines of text, to keep and sign outside the lake.

use std::io::Read;
use std::sync::Arc;

use chrono::{DateTime, SecondsFormat};

use super::chain::Seal;
use super::encoding::{Hash, hex, parse_digest};
use crate::host::{Connection, File, Result};
use crate::lake::SnapshotId;

const FIRST_LINE: &str = "lakeledger seal 1";
/// A reason can be long.
const MAX_BYTES: u64 = 1 << 20;

pub struct Receipt {
    pub digest: Hash,
    fields: Vec<(String, String)>,
}

/// Users' text is JSON, so that it stays on its line.
fn fields(seal: &Seal) -> [(&'static str, String); 7] {
    let (entry, text) = (&seal.entry, |text: &Option<String>| serde_json::json!(text).to_string());
    let time = entry.at.and_then(DateTime::from_timestamp_micros).unwrap_or_default();
    [
        ("digest", hex(&seal.digest)),
        ("seal_id", seal.id.to_string()),
        ("snapshot_id", seal.snapshot.to_string()),
        ("tables", text(&entry.subject)),
        ("sealed_by", text(&entry.by)),
        ("sealed_at", time.to_rfc3339_opts(SecondsFormat::Micros, true)),
        ("reason", text(&entry.reason)),
    ]
}

pub fn text(seal: &Seal) -> String {
    fields(seal).iter().fold(format!("{FIRST_LINE}\n"), |text, (name, value)| format!("{text}{name}: {value}\n"))
}

impl Receipt {
    /// Mail and editors change line ends, indents and marks of encoding, and none of that matters.
    pub fn read(db: &Arc<Connection>, path: &str) -> Result<Self> {
        let (file, mut bytes) = (File::open(db, path)?, Vec::new());
        let size = file.size()?;
        if size > MAX_BYTES {
            bail!("{path} is larger than the limit of 1 MiB, and so is no receipt");
        }
        file.take(size).read_to_end(&mut bytes)?;
        let text = encoding_rs::UTF_8.decode(&bytes).0;
        let mut lines = text.lines().map(str::trim).skip_while(|line| *line != FIRST_LINE);
        if lines.next().is_none() {
            bail!(
                "{path} is no receipt of seal_history: it lacks the line '{FIRST_LINE}'. Pass a digest alone as digest"
            );
        }
        let field = |line: &str| {
            line.split_once(':').map(|(name, value)| (name.trim().to_lowercase(), value.trim().to_owned()))
        };
        let fields: Vec<_> = lines.filter_map(field).collect();
        let digests: Vec<_> = fields.iter().filter(|(name, _)| name == "digest").collect();
        let [(_, digest)] = digests[..] else { bail!("{path} has {} digests, and a receipt has one", digests.len()) };
        Ok(Self { digest: parse_digest(digest).map_err(|error| error.during(path))?, fields })
    }

    pub(super) fn snapshot(&self) -> Option<SnapshotId> {
        self.fields.iter().find(|(name, _)| name == "snapshot_id")?.1.parse().ok().map(SnapshotId)
    }

    /// The digest does not cover who made the last seal, when and why. The receipt does.
    pub(super) fn first_unlike(&self, seal: &Seal) -> Option<&'static str> {
        let differs =
            |(name, value): &(&str, String)| self.fields.iter().any(|(own, kept)| own == name && kept != value);
        fields(seal).into_iter().skip(1).find(differs).map(|(name, _)| name)
    }
}
