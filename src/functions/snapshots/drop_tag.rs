//! `drop_snapshot_tag(name)`.

use super::list_tags::{COLUMNS, rows};
use crate::host::{Call, Function, Parameter, Plan, Result};
use crate::lake::edit::{self, DRY_RUN, REASON};
use crate::lake::log::Entry;
use crate::lake::{DUCKLAKE_NAME, default_lake, store};
use crate::sql::nearest;

pub const FUNCTION: Function = Function {
    name: "drop_snapshot_tag",
    positional: &[Parameter::text("name")],
    named: &[DRY_RUN, DUCKLAKE_NAME, REASON],
    description: "Removes a tag and returns it. The snapshot stays.",
    example: "CALL tag_snapshot('draft'); CALL drop_snapshot_tag('draft')",
    plan,
};

fn plan(call: &Call) -> Result<Plan> {
    let name: String = call.args.required("name")?;
    edit::plan(call, COLUMNS, default_lake(call)?, move |_, edit| {
        let tags = store::tags(&edit.lake)?;
        let Some(tag) = tags.iter().find(|tag| tag.name == name) else {
            bail!("there is no tag '{name}'.{}", nearest(&name, tags.iter().map(|tag| &tag.name)))
        };
        edit.delete(store::TAGS, "name", name.as_str().into());
        let entry = Entry::new("tag_dropped", Some(name.clone()), Some(tag.snapshot));
        edit.log(Entry { old_value: Some(tag.snapshot.to_string()), ..entry });
        rows(&edit.lake.with_past()?, std::slice::from_ref(tag))
    })
}
