//! The memory that the original touches beside its inputs and outputs.

use std::collections::BTreeMap;
use std::ops::Range;

use engine::Watch;
use os::{Module, Site};

use super::job::Job;
use crate::control::{Numbered, UNKNOWN, touched, watch_globals};
use crate::{Error, Touched};

/// The most globals, and the most fields, that are listed.
const LIST_LIMIT: usize = 200;
/// The most cases, and instructions in them, that are run with memory watched.
const WATCHED: [u64; 2] = [512, 400_000];
/// The most ticks of each.
const TICKS: usize = 16;

/// Bytes of an object that were read and that nothing supplied, or that were written and that nothing compares.
#[derive(Clone, Debug)]
pub struct LooseField {
    /// Whether they were written.
    pub is_written: bool,
    /// The object, with `[]` after it if it is an array.
    pub object: String,
    /// Its type, or that of its elements.
    pub structure: String,
    /// Their offset in it.
    pub offset: usize,
    /// Their number.
    pub size: usize,
    /// The first instruction that touched them.
    pub site: Site,
    /// The place that names them, if they are declared.
    pub place: Option<String>,
}

impl LooseField {
    /// A line for the structure's table in a project file, with a type that fits the instruction.
    pub fn declaration(&self) -> String {
        let text = super::words::instruction(&self.site);
        let (mnemonic, operands) = text.split_once(' ').unwrap_or_default();
        let is_float = (mnemonic.starts_with('f') && !mnemonic.starts_with("fi"))
            || ((mnemonic.ends_with("ss") || mnemonic.ends_with("sd")) && !mnemonic.contains("si2"))
            || (mnemonic.ends_with('r') && operands.starts_with(['s', 'd']));
        let Self { offset, size, .. } = self;
        let member = match size {
            4 | 8 if is_float => format!("{} field_{offset:x}", if *size == 4 { "float" } else { "double" }),
            1 | 2 | 4 | 8 => format!("int{}_t field_{offset:x}", 8 * size),
            _ => format!("uint8_t field_{offset:x}[{size}]"),
        };
        format!("{offset:#x} = \"{member}\"")
    }
}

/// The globals of the function's module and the fields of objects that some cases wrote, which nothing
/// compares, or that they read while nothing had set them.
pub(super) fn find(job: &Job, budget: u64) -> Result<(Vec<Touched>, Vec<LooseField>), Error> {
    let (binary, mut runner) = (&job.call.function.binary, job.call.runner()?);
    let process = binary.process();
    let module = job.call.function.module();
    let objects = job.binding().map_or(&[][..], |it| &it.wiring.objects.all);
    watch_globals([module], &mut runner.machine);
    objects.iter().for_each(|it| runner.machine.memory.watch(it.bytes(), Watch::Note, true));
    runner.machine.checkpoint();
    (runner.budget, runner.bound().tick_limit) = (budget, Some(TICKS));
    let (mut input, mut output) = (job.shape.blank.clone(), vec![0; job.shape.outputs.size]);
    let (mut all, mut work) = (BTreeMap::new(), 0);
    for index in 0..job.cases.count.min(WATCHED[0]) {
        job.cases.sample(index..index + 1, &mut input);
        let trail = &mut runner.bound().trail;
        (trail.supplied, trail.compared) = (Some(binary.state().given.clone()), Some(Vec::new()));
        // A field that nothing supplied is often why a case cannot finish.
        let has_finished = runner.run(&input, &mut output).is_ok();
        let (seen, trail) = (touched(process, &mut runner.machine), &runner.bound().trail);
        for it in seen.into_iter().filter(|it| has_finished || !it.is_written) {
            let covered = if it.is_written { &trail.compared } else { &trail.supplied };
            for bytes in uncovered(
                it.place.address..it.place.address + it.length as u64,
                covered.as_deref().unwrap_or_default(),
            ) {
                all.entry((bytes.start, it.is_written)).or_insert((bytes.end - bytes.start, it.instruction));
            }
        }
        work += runner.instructions();
        if work > WATCHED[1] || all.len() > 10 * LIST_LIMIT {
            break;
        }
    }
    let machine = &mut runner.machine;
    machine.rollback();
    let (mut globals, mut fields) = (Vec::new(), BTreeMap::new());
    for ((address, is_written), (length, instruction)) in all {
        let (object, mut bytes) =
            (objects.iter().position(|it| it.bytes().contains(&address)), vec![0; length as usize]);
        _ = machine.memory.peek(address, &mut bytes);
        if !is_written
            && (address..).zip(&bytes).any(|(address, &byte)| byte != in_file(module, address).unwrap_or(0))
        {
            continue;
        }
        match object {
            Some(position) => {
                let field = field(
                    &objects[position],
                    address,
                    bytes.len(),
                    is_written,
                    process.site(machine, instruction),
                );
                fields.entry((position, field.offset, is_written)).or_insert(field);
            }
            None if !module.span().contains(&address) => {}
            None => {
                let place = Site { instruction: None, ..process.site(machine, address) };
                globals.push(Touched { is_written, place, length: bytes.len(), instruction });
            }
        }
    }
    globals.truncate(LIST_LIMIT);
    Ok((globals, fields.into_values().take(LIST_LIMIT).collect()))
}

/// The stretches of `bytes` that lie in none of `covered`.
fn uncovered(bytes: Range<u64>, covered: &[Range<u64>]) -> Vec<Range<u64>> {
    let near: Vec<_> = covered.iter().filter(|it| it.start < bytes.end && bytes.start < it.end).collect();
    let open: Vec<u64> = bytes.filter(|address| !near.iter().any(|it| it.contains(address))).collect();
    open.chunk_by(|a, b| a + 1 == *b).map(|run| run[0]..run[0] + run.len() as u64).collect()
}

fn in_file(module: &Module, address: u64) -> Option<u8> {
    let own = module.own(address);
    let segment = module.image.segment_at(own).filter(|_| module.span().contains(&address))?;
    (*module.image.bytes).as_ref()[segment.file_range.clone()].get((own - segment.address) as usize).copied()
}

fn field(object: &Numbered, address: u64, size: usize, is_written: bool, site: Site) -> LooseField {
    let offset = (address - object.address) as usize % object.element.size();
    let name = format!("{}{}", object.name, if object.count.is_some() { "[]" } else { "" });
    let leaves = object.element.leaves(&name).unwrap_or_default();
    let leaf = leaves.into_iter().rfind(|it| (it.offset..it.offset + it.bits.byte_len()).contains(&offset));
    let place = leaf.map(|it| it.path).filter(|path| !path.contains(UNKNOWN));
    LooseField { is_written, object: name, structure: object.element.identity(), offset, size, site, place }
}
