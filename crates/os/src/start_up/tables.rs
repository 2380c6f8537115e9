//! Finding a PE's tables of initialisers, which only its runtime's code refers to.
//!
//! Microsoft's tables lie between two null entries, whose addresses the runtime hands to `_initterm`.
//! The linker sorts them by name, so C++'s comes first and C's second, and they run the other way round.
//! MinGW adds a list of constructors, which starts with -1, ends with null, and runs last and backwards.

use std::collections::{BTreeMap, HashSet, VecDeque};

use image::ImportName;

use super::survey::Pages;
use crate::{Guest, Module};

/// How many calls lie between an entry point and the code that runs the tables, at most.
const DEPTH_LIMIT: u32 = 4;
/// The most blocks of code that are read in the search.
const BLOCK_LIMIT: usize = 2500;
/// The most entries in a table.
const ENTRY_LIMIT: u64 = 1 << 18;

/// A module's initialisers.
#[derive(Default)]
pub(super) struct Tables {
    /// The entries that are not null, in the order in which they run.
    pub slots: Vec<u64>,
    /// The position of the last, if they were found in the runtime's code.
    pub last: Option<usize>,
}

impl Tables {
    /// Whether a program's entry point is a runtime's: it runs tables, and asks for its command line.
    pub fn is_recognised(&self, module: &Module) -> bool {
        const MARKS: [&str; 4] =
            ["GetCommandLine", "getmainargs", "_configure_narrow_argv", "_configure_wide_argv"];
        let is_mark = |name: &str| MARKS.iter().any(|mark| name.contains(mark));
        let mut names = module.image.imports.iter().map(|import| &import.name);
        self.last.is_some() && names.any(|name| matches!(name, ImportName::Name(name) if is_mark(name)))
    }
}

/// Tables by their addresses.
type Found = BTreeMap<u64, Vec<u64>>;

impl Guest<'_> {
    pub(super) fn find_tables(&mut self, module: &Module, entry: u64) -> Tables {
        let (bounded, listed) = self.search(module, entry, DEPTH_LIMIT);
        let mut slots: Vec<u64> = bounded.into_values().take(2).rev().flatten().collect();
        slots.extend(listed.into_values().take(1).flatten().rev());
        if !slots.is_empty() {
            return Tables { last: Some(slots.len() - 1), slots };
        }
        // A program with an entry point of its own may still have the section.
        let sections = module.image.sections.iter().filter(|it| matches!(&*it.name, ".CRT" | ".ctors"));
        let callbacks = module.image.tls.as_ref().map_or(&[][..], |tls| &tls.callbacks);
        for section in sections {
            let start = module.loaded(section.address);
            let entries = (0..(section.size / self.process.word()).min(ENTRY_LIMIT))
                .map(|n| start + n * self.process.word());
            let is_initialiser = |it: u64| module.has_code_at(it) && !callbacks.contains(&module.own(it));
            let mut found: Vec<_> = entries.collect();
            found.retain(|&slot| self.peek_word(slot).is_some_and(is_initialiser));
            if &*section.name == ".ctors" {
                found.reverse();
            }
            slots.extend(found);
        }
        Tables { slots, last: None }
    }

    /// The initialisers of thread-local variables, which a TLS callback runs for every thread but the first.
    pub(super) fn find_thread_tables(&mut self, module: &Module, callbacks: &[u64]) -> Vec<u64> {
        let tables: Found = callbacks.iter().take(16).flat_map(|&it| self.search(module, it, 0).0).collect();
        tables.into_values().flatten().collect()
    }

    /// Microsoft's tables and MinGW's lists in the code near `root`.
    fn search(&mut self, module: &Module, root: u64, depth_limit: u32) -> (Found, Found) {
        let (mut bounded, mut listed) = (Found::new(), Found::new());
        let (mut queue, mut seen) = (VecDeque::from([(root, 0, Pages::new())]), HashSet::new());
        while let Some((address, depth, pages)) = queue.pop_front().filter(|_| seen.len() < BLOCK_LIMIT) {
            if !module.has_code_at(address) || !seen.insert(address) {
                continue;
            }
            let survey = self.survey(address, &pages);
            survey.successors.iter().for_each(|&next| queue.push_front((next, depth, survey.pages.clone())));
            queue.extend(
                survey.callee.filter(|_| depth < depth_limit).map(|callee| (callee, depth + 1, Pages::new())),
            );
            let mut places: Vec<u64> = survey.handled.iter().map(|known| known.value).collect();
            places.retain(|place| module.span().contains(place) && place.is_multiple_of(self.process.word()));
            places.sort_unstable();
            places.dedup();
            for pair in places.windows(2) {
                bounded.extend(self.bounded_table(module, pair[0], pair[1]).map(|slots| (pair[0], slots)));
            }
            listed.extend(
                places.iter().filter_map(|&place| Some((place, self.constructor_list(module, place)?))),
            );
        }
        (bounded, listed)
    }

    fn bounded_table(&mut self, module: &Module, start: u64, end: u64) -> Option<Vec<u64>> {
        let word = self.process.word();
        // A loop may start after the first null entry.
        let starts_with_null = self.peek_word(start)? == 0 || self.peek_word(start - word)? == 0;
        if (end - start) / word > ENTRY_LIMIT || !starts_with_null || self.peek_word(end)? != 0 {
            return None;
        }
        let mut slots = Vec::new();
        for slot in (start..end).step_by(word as usize) {
            match self.peek_word(slot)? {
                0 => {}
                function if module.has_code_at(function) => slots.push(slot),
                _ => return None,
            }
        }
        Some(slots).filter(|slots| !slots.is_empty())
    }

    fn constructor_list(&mut self, module: &Module, start: u64) -> Option<Vec<u64>> {
        let mut slots = Vec::new();
        self.peek_word(start).filter(|&first| first == self.process.word_mask())?;
        let word = self.process.word();
        for slot in (1..ENTRY_LIMIT).map(|n| start + n * word) {
            match self.peek_word(slot)? {
                0 => break,
                function if module.has_code_at(function) => slots.push(slot),
                _ => return None,
            }
        }
        Some(slots).filter(|slots| !slots.is_empty())
    }
}
