//! `tag_snapshot(name)`.

use super::list_tags::{COLUMNS, rows};
use crate::host::{Call, Function, Parameter, Plan, Result};
use crate::lake::edit::{self, DRY_RUN, REASON, stored_time};
use crate::lake::log::Entry;
use crate::lake::store::{self, Tag};
use crate::lake::{DUCKLAKE_NAME, Version, default_lake};

pub const FUNCTION: Function = Function {
    name: "tag_snapshot",
    positional: &[Parameter::text("name")],
    named: &[&[Parameter::any("version"), Parameter::flag("overwrite", false)], DRY_RUN, DUCKLAKE_NAME, REASON],
    description: "Names a snapshot, the latest by default. The name then works wherever a version does.",
    example: "CALL tag_snapshot('first-load', version := 1)",
    plan,
};

const MAX_NAME_BYTES: usize = 1024;

fn plan(call: &Call) -> Result<Plan> {
    let name: String = call.args.required("name")?;
    check_name(&name)?;
    let overwrite = call.args.flag("overwrite", false)?;
    let lake = default_lake(call)?;
    // "Latest" is fixed here, so that a retry cannot slide on to another writer's commit.
    let version = call.args.optional("version")?.unwrap_or(Version::Id(lake.head));
    edit::plan(call, COLUMNS, lake, move |_, edit| {
        let lake = edit.lake.with_past()?;
        let snapshot = lake.resolve(&version)?;
        let tag = match store::tags(&edit.lake)?.into_iter().find(|tag| tag.name == name) {
            Some(same) if same.snapshot == snapshot => same,
            Some(other) if !overwrite => {
                bail!("the tag '{name}' already names snapshot {}. Pass overwrite := true to move it", other.snapshot)
            }
            other => {
                let tag = Tag { name: name.clone(), snapshot, created_by: edit.by.clone(), created_at: edit.at };
                let row = vec![name.as_str().into(), snapshot.into(), edit.by.clone().into(), stored_time(edit.at)];
                edit.delete(store::TAGS, "name", name.as_str().into());
                edit.insert(store::TAGS, &[row]);
                edit.log(Entry::of_tag(&tag, other.map(|other| other.snapshot)));
                tag
            }
        };
        rows(&lake, &[tag])
    })
}

fn check_name(name: &str) -> Result<()> {
    if name.trim().is_empty() {
        bail!("the tag's name is empty");
    }
    if name.len() > MAX_NAME_BYTES {
        bail!("the tag's name is longer than the limit of {MAX_NAME_BYTES} bytes");
    }
    let reading = match Version::parse(name) {
        Ok(Version::Tag(_)) => return Ok(()),
        Ok(Version::Time(_)) => "a time",
        _ => "a snapshot id",
    };
    bail!("as a version, '{name}' reads as {reading}. Start the name with a word, as in 'cut-{name}'")
}
