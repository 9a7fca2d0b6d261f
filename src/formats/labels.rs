//! The labels of a table and its columns, wherever they were found.

use std::collections::{BTreeSet, HashMap};
use std::sync::{Arc, LazyLock};

use crate::host::Result;
use crate::sql::codebook::Codebook;

pub const USER_MISSING: &str = "user-missing codes stay as ordinary values";

/// All that is said of a column or a table. It has a text, a codebook or both.
#[derive(Debug, Clone, PartialEq)]
pub struct Label {
    /// Every format but Parquet writes "no label" as empty text, so empty text is no label anywhere.
    pub text: String,
    /// Where it was found: a carrier within a file, or the column whose comment it is.
    pub origin: String,
    pub codebook: Arc<Codebook>,
}

impl Label {
    pub fn new(text: &str, origin: impl Into<String>) -> Option<Self> {
        Self::with(text, origin, Codebook::default())
    }

    pub fn with(text: &str, origin: impl Into<String>, codebook: Codebook) -> Option<Self> {
        (!text.is_empty() || !codebook.is_empty()).then(|| Self {
            text: text.to_owned(),
            origin: origin.into(),
            codebook: Arc::new(codebook),
        })
    }

    /// What holds of a column that has the rows of both.
    pub fn in_common(&self, other: &Self) -> Option<Self> {
        Self::with(
            if self.text == other.text { &self.text } else { "" },
            &self.origin,
            self.codebook.in_common(&other.codebook),
        )
    }

    /// A view's column may have a comment of its own, and keeps the codebook of the column that it selects.
    pub fn over(own: Option<Self>, selected: Option<Self>) -> Option<Self> {
        match (own, selected) {
            (Some(own), Some(selected)) => Some(Self { codebook: selected.codebook, ..own }),
            (own, selected) => own.or(selected),
        }
    }
}

#[derive(Debug, Clone, Default)]
pub struct Labels {
    pub table: Option<Label>,
    /// Every column in order, labelled or not.
    pub columns: Vec<(String, Option<Label>)>,
    /// The names of the key's columns, where the source tells them.
    pub key: Vec<String>,
    /// What the source had that the lake cannot hold.
    pub notes: Vec<String>,
}

impl Labels {
    /// Pairs of a column's name and its label.
    pub fn labelled(&self) -> impl Iterator<Item = (&str, &str)> {
        self.columns.iter().filter_map(|(name, label)| Some((name.as_str(), text_of(label)?)))
    }

    /// Finds a column's by its name, in any letter case.
    pub fn by_name<'a>(&'a self) -> impl Fn(&str) -> &'a Option<Label> {
        let all: HashMap<_, _> = self.columns.iter().map(|(name, label)| (name.to_ascii_lowercase(), label)).collect();
        move |name| all.get(&name.to_ascii_lowercase()).copied().unwrap_or(&None)
    }

    /// One note for each thing that is said of some columns.
    pub fn notes_on(said: &[(&str, impl AsRef<str>)]) -> Vec<String> {
        let mut all = Self::default();
        for what in said.iter().map(|(what, _)| *what).collect::<BTreeSet<_>>() {
            all.note(what, said.iter().filter(|(own, _)| *own == what).map(|(_, name)| name));
        }
        all.notes
    }

    /// Adds `what: a, b and 3 more`, unless there are no names.
    pub fn note<S: AsRef<str>>(&mut self, what: &str, names: impl IntoIterator<Item = S>) {
        const SHOWN: usize = 20;
        let names: Vec<S> = names.into_iter().collect();
        let shown = crate::sql::join(names.iter().take(SHOWN).map(AsRef::as_ref), ", ");
        match names.len() {
            0 => {}
            1..=SHOWN => self.notes.push(format!("{what}: {shown}")),
            count => self.notes.push(format!("{what}: {shown} and {} more", count - SHOWN)),
        }
    }

    pub fn add_notes(&mut self, notes: &[String]) {
        for note in notes {
            if !self.notes.contains(note) {
                self.notes.push(note.clone());
            }
        }
    }
}

pub fn text_of(label: &Option<Label>) -> Option<&str> {
    label.as_ref().map(|label| label.text.as_str()).filter(|text| !text.is_empty())
}

pub fn codebook_of(label: &Option<Label>) -> &Codebook {
    static NONE: LazyLock<Codebook> = LazyLock::new(Codebook::default);
    label.as_ref().map_or(&NONE, |label| &label.codebook)
}

/// What some files say of one column.
#[derive(Default)]
struct Offers {
    texts: BTreeSet<String>,
    origin: String,
    codebook: Option<Codebook>,
    codes_differ: bool,
}

impl Offers {
    fn add(&mut self, label: Option<Label>) {
        let offered = codebook_of(&label);
        let common = self.codebook.as_ref().map_or_else(|| offered.clone(), |own| own.in_common(offered));
        let loses = |own: &Codebook| Codebook { length: None, ..own.apart_from(&common) } != Codebook::default();
        self.codes_differ |= self.codebook.iter().chain([offered]).any(loses);
        self.codebook = Some(common);
        self.texts.extend(text_of(&label).map(str::to_owned));
        self.origin = label.map_or(std::mem::take(&mut self.origin), |label| label.origin);
    }

    fn label(&self) -> Option<Label> {
        let text = self.texts.first().filter(|_| self.texts.len() == 1);
        Label::with(text.map_or("", String::as_str), &self.origin, self.codebook.clone().unwrap_or_default())
    }
}

/// The labels of several files read as one table. What two of them differ on is left out.
pub fn merge(files: impl Iterator<Item = Result<Labels>>) -> Result<Labels> {
    let (mut merged, mut positions, mut keys) = (Labels::default(), HashMap::new(), BTreeSet::new());
    let mut all = vec![("(the table)".to_owned(), Offers::default())];
    for file in files {
        let file = file?;
        merged.add_notes(&file.notes);
        keys.insert(file.key);
        all[0].1.add(file.table);
        for (name, label) in file.columns {
            let position = *positions.entry(name.to_ascii_lowercase()).or_insert_with(|| {
                all.push((name, Offers::default()));
                all.len() - 1
            });
            all[position].1.add(label);
        }
    }
    let having = |has: fn(&Offers) -> bool| {
        all.iter().filter(|(_, own)| has(own)).map(|(name, _)| name).collect::<BTreeSet<_>>()
    };
    merged.note("labels that differ between the files were not kept", having(|own| own.texts.len() > 1));
    merged.note(
        "value labels, missing codes or formats that differ between the files were not kept",
        having(|own| own.codes_differ),
    );
    merged.columns = all[1..].iter().map(|(name, own)| (name.clone(), own.label())).collect();
    Ok(Labels {
        table: all[0].1.label(),
        key: keys.pop_first().filter(|_| keys.is_empty()).unwrap_or_default(),
        ..merged
    })
}
