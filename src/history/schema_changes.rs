//! What each step did to the table's name, columns and comments.

use std::collections::HashSet;

use super::{History, Step};
use crate::diff::Thread;
use crate::host::Result;
use crate::sql::{Column, Shape, same_name};

pub struct SchemaEvent {
    pub change: &'static str,
    /// The column's name after the change, or its last. None for the table itself.
    pub column: Option<String>,
    pub old: Option<String>,
    pub new: Option<String>,
}

struct Events {
    list: Vec<SchemaEvent>,
    /// Across a rebuild ids mean nothing, and struct fields are matched by name.
    rebuilt: bool,
}

impl History {
    pub fn schema_events(&self, step: &Step) -> Result<Vec<SchemaEvent>> {
        let (before, after) = (step.window.before, step.window.after);
        let mut events = Events { list: Vec::new(), rebuilt: step.old != step.new };
        let name = |era: usize, at| Some(self.eras[era].name_at(at).display_name());
        match (step.old, step.new) {
            _ if !step.structural => {}
            (None, Some(new)) => {
                let replaces = self.lake.lineage(&self.eras[new].names[0]).len() > 1;
                events.push(if replaces { "rebuilt" } else { "created" }, None, None, name(new, after));
            }
            (Some(old), None) => events.push("dropped", None, name(old, before), None),
            (Some(old), Some(new)) => {
                if events.rebuilt {
                    events.push("rebuilt", None, name(old, before), name(new, after));
                } else {
                    events.compare("table_renamed", None, name(old, before), name(new, after));
                }
                let (had, has) = (self.comments_at(old, before), self.comments_at(new, after));
                let comments =
                    |thread: Option<Thread>| [&had, &has].map(|all| all.get(&thread).map(|&text| text.to_owned()));
                let [was, is] = comments(None);
                events.compare("comment_changed", None, was, is);
                let codebooks = |era: usize, at| self.lake.codebooks_at(self.eras[era].table().id, at);
                let (mut coded, mut recoded) = (codebooks(old, before)?, codebooks(new, after)?);
                let chosen: HashSet<Thread> = self.fields.compared.iter().map(|field| field.thread).collect();
                let (mut old, mut new) = (self.eras[old].columns_at(before)?, self.eras[new].columns_at(after)?);
                [&mut old, &mut new].into_iter().for_each(|side| side.retain(|(thread, _)| chosen.contains(thread)));
                // A column that was dropped and added again is shown as that, though its cells are compared.
                let rebuilt = events.rebuilt;
                let same = |a: &(Thread, Column), b: &(Thread, Column)| a.0 == b.0 && (rebuilt || a.1.id == b.1.id);
                for (_, column) in old.iter().filter(|had| !new.iter().any(|has| same(had, has))) {
                    events.push("dropped", Some(&column.name), Some(column.sql_type()), None);
                }
                for has @ (thread, column) in &new {
                    let before = old.iter().find(|had| same(had, has)).map(|(_, was)| was);
                    events.column(&column.name, before, column, true);
                    let [was, is] = comments(Some(*thread));
                    let was = was.filter(|_| before.is_some());
                    events.compare("comment_changed", Some(&column.name), was, is);
                    let was = before.and_then(|was| coded.remove(&was.id)).unwrap_or_default();
                    let [was, is] = was.differences(&recoded.remove(&column.id).unwrap_or_default());
                    events.compare("codebook_changed", Some(&column.name), was, is);
                }
            }
            (None, None) => {}
        }
        Ok(events.list)
    }
}

impl Events {
    fn push(&mut self, change: &'static str, column: Option<&str>, old: Option<String>, new: Option<String>) {
        self.list.push(SchemaEvent { change, column: column.map(str::to_owned), old, new });
    }

    fn compare(&mut self, change: &'static str, column: Option<&str>, old: Option<String>, new: Option<String>) {
        if old != new {
            self.push(change, column, old, new);
        }
    }

    fn column(&mut self, path: &str, was: Option<&Column>, is: &Column, top_level: bool) {
        let Some(was) = was else { return self.push("added", Some(path), None, Some(is.sql_type())) };
        let parent = &path[..path.len() - is.name.len()];
        self.compare("renamed", Some(path), Some(format!("{parent}{}", was.name)), Some(path.to_owned()));
        if matches!(is.shape, Shape::Plain(_))
            || std::mem::discriminant(&was.shape) != std::mem::discriminant(&is.shape)
        {
            self.compare("type_changed", Some(path), Some(was.sql_type()), Some(is.sql_type()));
        } else {
            let rebuilt = self.rebuilt;
            let same = |a: &Column, b: &Column| if rebuilt { same_name(&a.name, &b.name) } else { a.id == b.id };
            for gone in was.children().iter().filter(|old| !is.children().iter().any(|new| same(old, new))) {
                self.push("dropped", Some(&format!("{parent}{}.{}", was.name, gone.name)), Some(gone.sql_type()), None);
            }
            for child in is.children() {
                self.column(
                    &format!("{path}.{}", child.name),
                    was.children().iter().find(|old| same(old, child)),
                    child,
                    false,
                );
            }
        }
        if top_level {
            self.compare("default_changed", Some(path), was.default_text(), is.default_text());
            let nullability = |column: &Column| Some(if column.nullable { "NULL" } else { "NOT NULL" }.to_owned());
            self.compare("nullability_changed", Some(path), nullability(was), nullability(is));
        }
    }
}
