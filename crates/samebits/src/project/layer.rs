//! What one table of a project says: the top, a binary or a check.

use std::path::Path;

use crate::control::cut;
use crate::options::text::path;
use crate::verify::Settings;
use crate::{Bindings, DrawnStub, Entry, Error, Options, Session, Structure};

/// The keys that prepare the process, which take effect in the order in which they are written.
pub(super) const STEPS: &[&str] = &["objects", "set", "setup", "stub", "callback", "hook"];
/// The keys that choose cases and tolerances.
pub(super) const SETTINGS: &[&str] = &[
    "cases",
    "seed",
    "exhaustive",
    "finite",
    "unguided",
    "budget",
    "cases-from",
    "range",
    "length",
    "any-nan",
    "ulps",
    "ignore",
    "mask",
];
/// Any of these gives a check bindings.
const BINDINGS: &[&str] = &["objects", "inputs", "each-tick", "outputs", "ticks", "reaches", "avoids"];

#[derive(Debug, Default)]
pub(super) struct Layer {
    /// Its name and its line.
    pub whole: Entry,
    /// Each value with its key, in the file's order.
    pub entries: Vec<(&'static str, Entry)>,
    pub structures: Vec<Structure>,
    pub stubs: Vec<DrawnStub>,
}

impl Layer {
    pub fn among<'a>(&'a self, keys: &'a [&str]) -> impl Iterator<Item = (&'static str, &'a Entry)> {
        self.entries.iter().filter(|it| keys.contains(&it.0)).map(|(key, entry)| (*key, entry))
    }

    pub fn all<'a>(&'a self, key: &'a str) -> impl Iterator<Item = &'a Entry> {
        self.entries.iter().filter(move |it| it.0 == key).map(|it| &it.1)
    }

    pub fn one<'a>(&'a self, key: &'a str) -> Option<&'a Entry> {
        self.all(key).next()
    }

    pub fn options(&self) -> impl Iterator<Item = (&'static str, &Entry)> {
        self.among(Options::NAMES)
    }

    pub fn has_steps(&self) -> bool {
        self.among(STEPS).next().is_some()
    }

    /// The line of the range, length or mask that has something to do with an input or an output.
    pub fn line_of(&self, name: &str) -> Option<usize> {
        let mut named = self.among(&["range", "length", "mask", "ignore"]);
        named.find(|(key, it)| name.starts_with(if *key == "ignore" { &it.text } else { &it.name }))?.1.line
    }

    /// Prepares the process. A value for one of `parameters` comes back instead.
    pub fn apply(&self, session: &mut Session, parameters: &[abi::Parameter]) -> Result<Vec<Entry>, Error> {
        let mut arguments = Vec::new();
        for (key, entry @ Entry { name, text, .. }) in self.among(STEPS) {
            entry.blame(|| match (key, cut(text, '=')) {
                ("objects", _) if cut(text, ':').1.is_some() => session.view(name, text),
                ("objects", _) => session.create(&format!("{name}: {text}")).map(drop),
                ("set", (name, Some(value))) if parameters.iter().any(|it| it.name == name) => {
                    arguments.push(Entry { line: entry.line, ..(name, value).into() });
                    Ok(())
                }
                ("set", _) => session.set(text),
                ("setup", _) => session.set_up(text).map(drop),
                ("stub", _) => session.stub(text),
                ("callback", _) => session.callback(text).map(drop),
                _ => session.hook(text),
            })?;
        }
        Ok(arguments)
    }

    pub fn settle(&self, settings: &mut Settings, folder: &Path) -> Result<(), Error> {
        for (key, entry) in self.among(SETTINGS) {
            settings.set(key, &entry.name, &entry.text, folder).map_err(|why| entry.refuse(why))?;
        }
        Ok(())
    }

    pub fn bindings(&self) -> Result<Option<Bindings>, Error> {
        let all = |key| self.all(key).cloned().collect();
        let bindings = Bindings {
            inputs: all("inputs"),
            each_tick: all("each-tick"),
            outputs: all("outputs"),
            stubs: self.stubs.clone(),
            ticks: self.one("ticks").map(|it| it.count("ticks")).transpose()?,
            reaches: all("reaches"),
            avoids: all("avoids"),
            ..Bindings::default()
        };
        Ok((!self.stubs.is_empty() || self.among(BINDINGS).next().is_some()).then_some(bindings))
    }

    /// Its options, structures and set-up, as the command line has them.
    pub fn arguments(&self, folder: &Path) -> Vec<(String, String)> {
        let option = |(key, entry): (&str, &Entry)| match path(folder, &entry.text) {
            Ok(path) if Options::PATHS.contains(&key) => (key.into(), path.to_string_lossy().into()),
            _ => (key.into(), entry.text.clone()),
        };
        let step = |(key, Entry { name, text, .. }): (&str, &Entry)| match key {
            "objects" if cut(text, ':').1.is_some() => ("view".into(), format!("{name} = {text}")),
            "objects" => ("new".into(), format!("{name}: {text}")),
            _ => (key.into(), text.clone()),
        };
        let structures = self.structures.iter().map(|it| ("struct".into(), it.to_string()));
        self.options().map(option).chain(structures).chain(self.among(STEPS).map(step)).collect()
    }
}
