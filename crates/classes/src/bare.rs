//! Vtables without RTTI.

use rustc_hash::{FxHashMap, FxHashSet};

use crate::itanium::{self, MAX_OFFSET};
use crate::memory::{Memory, Word};
use crate::{Abi, Class, Classes, Evidence, Vtable, symbols};

/// The most offsets before the slots of an Itanium vtable.
const MAX_HEADER: u64 = 256;

pub(crate) fn read(memory: &Memory, found: &mut Classes) {
    let known = found.classes.iter().flat_map(|class| &class.vtables);
    let taken: FxHashSet<u64> = known
        .flat_map(|vtable| (0..vtable.slots.len() as u64).map(|slot| vtable.address + slot * memory.word))
        .collect();
    let cells = memory
        .pointers
        .iter()
        .filter(|(cell, word)| memory.is_function(*word) && !taken.contains(cell) && !memory.is_code(*cell));
    let cells = cells.map(|(cell, _)| *cell);
    match found.abi {
        Abi::Msvc => read_msvc(memory, found, cells),
        Abi::Itanium => read_itanium(memory, found, cells),
    }
}

/// The addresses that some code stores in memory, as a constructor does that of a vtable.
fn stored_addresses(memory: &Memory) -> FxHashSet<u64> {
    memory.references.iter().filter(|it| it.is_stored).map(|it| it.target).collect()
}

fn nameless(address: u64) -> Class {
    Class::new(format!("class_{address:08x}"), Evidence::Code, None)
}

/// A vtable is a run of functions whose address is stored.
fn read_msvc(memory: &Memory, found: &mut Classes, cells: impl Iterator<Item = u64>) {
    let stored = stored_addresses(memory);
    let mut named: FxHashMap<String, usize> = FxHashMap::default();
    for address in cells.filter(|&cell| memory.is_start(cell)) {
        // The linker merges vtables that hold the same functions.
        let symbols =
            memory.symbols_at(address).iter().filter_map(|symbol| symbols::vtable_owner(&symbol.name));
        let mut owners: Vec<_> = symbols
            .map(|(name, is_only)| {
                let add = |name: &String| found.add(Class::new(name.clone(), Evidence::Symbol, None));
                (*named.entry(name).or_insert_with_key(add), is_only.then_some(0))
            })
            .collect();
        if owners.is_empty() && stored.contains(&address) && !memory.is_linker_table(address) {
            owners.push((found.add(nameless(address)), Some(0)));
        }
        owners.dedup();
        let length = memory.run(address, |_, word| memory.is_function(word)).count();
        for (class, offset) in owners {
            found.classes[class].vtables.push(Vtable::new(address, offset, length));
        }
    }
    find_offsets(memory, found, named.into_values());
}

/// A constructor stores a class's vtables together, which shows their distances. MSVC puts one first in the
/// object. Only distances on which all such code agrees are believed.
fn find_offsets(memory: &Memory, found: &mut Classes, classes: impl Iterator<Item = usize>) {
    let mut stores: FxHashMap<u64, FxHashMap<(u32, u8), i32>> = FxHashMap::default();
    for reference in &memory.references {
        if let Some((register, distance)) = reference.field {
            stores.entry(reference.target).or_default().insert((reference.function, register), distance);
        }
    }
    for class in classes {
        let vtables = &mut found.classes[class].vtables;
        let each: Option<Vec<_>> = vtables.iter().map(|vtable| stores.get(&vtable.address)).collect();
        let Some(each) = each.filter(|each| each.len() > 1) else { continue };
        // A merged vtable is stored in many places, and the class's rarest in few.
        let rarest =
            each.iter().min_by_key(|places| places.len()).into_iter().flat_map(|places| places.keys());
        let layouts: FxHashSet<Vec<u64>> = rarest
            .filter_map(|place| {
                let distances: Vec<i32> =
                    each.iter().map(|places| places.get(place).copied()).collect::<Option<_>>()?;
                let first = *distances.iter().min()?;
                Some(distances.iter().map(|distance| distance.abs_diff(first).into()).collect())
            })
            .collect();
        if let [offsets] = &Vec::from_iter(layouts)[..] {
            vtables.iter_mut().zip(offsets).for_each(|(vtable, offset)| vtable.offset = Some(*offset));
            vtables.sort_by_key(|vtable| vtable.offset);
        }
    }
}

/// A vtable is a run of functions after an offset to the top and a zero in place of the RTTI.
fn read_itanium(memory: &Memory, found: &mut Classes, cells: impl Iterator<Item = u64>) {
    let stored = stored_addresses(memory);
    let is_number = |cell: u64| matches!(memory.read(cell), Some(Word::Number(it)) if it.unsigned_abs() < MAX_OFFSET as u64);
    // The class of the previous vtable, and the address after that.
    let (mut open, mut end) = (None, 0);
    for first in cells.filter(|&cell| memory.nth(cell, -1) == Some(Word::Number(0))) {
        let cells_before = (1..MAX_HEADER).map(|back| first.wrapping_sub(back * memory.word));
        let mut header: Vec<u64> = cells_before.take_while(|&cell| cell >= end && is_number(cell)).collect();
        let symbol = header.iter().position(|&cell| !memory.symbols_at(cell).is_empty());
        header.truncate(symbol.map_or(usize::MAX, |last| last + 1));
        let (Some(&start), true) = (header.last(), header.len() >= 2) else { continue };
        // These are the first, empty slots of a vtable that has RTTI, such as one for construction.
        let has_rtti = memory.nth(start, -1).is_some_and(|it| itanium::is_type_info(memory, it));
        if has_rtti && symbol.is_none() && is_number(start.wrapping_sub(2 * memory.word)) {
            continue;
        }
        // GCC leaves the two destructors of an abstract class empty, and they often come first.
        let zeros = header.iter().take_while(|&&cell| memory.number(cell) == Some(0)).count();
        let begins_empty = match header.get(3).and_then(|&cell| memory.number(cell)) {
            _ if memory.is_start(first) || zeros < 3 => false,
            Some(0) => {
                header.len() == 4
                    || memory.is_start(header[1])
                    || memory.is_start(header[3]) && symbol.is_none()
            }
            top => zeros == 3 && top.is_some_and(|top| top < 0) && start == end,
        };
        let address = if begins_empty { header[1] } else { first };
        let top = memory.number(address - 2 * memory.word).unwrap_or(0);
        let names = memory.symbols_at(start);
        let class = match names.iter().find_map(|symbol| symbols::vtable_owner(&symbol.name)) {
            Some((name, _)) => Some(found.add(Class::new(name, Evidence::Symbol, None))),
            None if !names.is_empty() || top > 0 || memory.is_linker_table(address) => None,
            None if top < 0 => open.filter(|_| start == end),
            // Code may also take the address of the whole table, and step over the header.
            None if stored.contains(&address) || memory.is_start(address - 2 * memory.word) => {
                Some(found.add(nameless(address)))
            }
            None => None,
        };
        open = class;
        let Some(class) = class else { continue };
        let mut length = itanium::length(memory, address);
        // Two empty slots look like the next vtable's header, and only an abstract class has them.
        let slots = itanium::possible_slots(memory, address);
        if !slots[..length].iter().any(|&word| crate::code::is_pure(memory, word)) {
            length = slots.iter().take_while(|&&word| word != Word::Number(0)).count();
        }
        end = address + length as u64 * memory.word;
        found.classes[class].vtables.push(Vtable::new(address, Some(top.unsigned_abs()), length));
    }
}
