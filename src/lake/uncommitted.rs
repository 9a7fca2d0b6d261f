//! What the earlier statements of a script did to a table, which the catalog does not show yet.

use crate::sql::same_name;

#[derive(Clone, Default)]
pub struct Uncommitted {
    /// Its name in the catalog, if it has been renamed.
    pub former_name: Option<String>,
    /// To be stored after the commit, under the columns' present names.
    pub key: Option<Vec<String>>,
    /// In order, each from and to.
    renamed_columns: Vec<(String, String)>,
}

impl Uncommitted {
    pub fn rename_column(&mut self, from: &str, to: &str) {
        self.key.iter_mut().flatten().filter(|name| same_name(name, from)).for_each(|name| to.clone_into(name));
        self.renamed_columns.push((from.to_owned(), to.to_owned()));
    }

    /// The present name of the column that the catalog knows by this one.
    pub fn column_name(&self, committed: &str) -> String {
        let follow =
            |name: String, (from, to): &(String, String)| if same_name(&name, from) { to.clone() } else { name };
        self.renamed_columns.iter().fold(committed.to_owned(), follow)
    }

    pub fn has_renames(&self) -> bool {
        self.former_name.is_some() || !self.renamed_columns.is_empty()
    }
}
