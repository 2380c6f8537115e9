//! The original's instructions, with what a run has shown of each.

use std::collections::{BTreeMap, BTreeSet, VecDeque};

use engine::Machine;
use ir::{Exit, Location, Mode, Transfer};
use os::Instruction;

use super::Report;
use crate::Error;

/// The most instructions in a listing, beside those that a cause names.
const LINE_LIMIT: usize = 600;
/// The most blocks that are followed from branches that were never taken.
const UNRUN_LIMIT: usize = 200;

/// One instruction of the original.
#[derive(Clone, Debug)]
pub struct Line {
    /// Its address.
    pub address: u64,
    /// The nearest name, where a function or a stretch of the listing begins.
    pub label: Option<String>,
    /// What is there.
    pub instruction: Instruction,
    /// Whether some case reached it.
    pub ran: bool,
    /// For a conditional branch that was reached: whether it ever jumped, and whether it ever did not.
    pub directions: Option<[bool; 2]>,
    /// The causes that name it, by their positions in the report.
    pub causes: Vec<usize>,
}

/// The code that ran in the function's module, and that behind its branches which never did.
#[derive(Clone, Debug)]
pub struct Listing {
    /// The function first, and then by address.
    pub lines: Vec<Line>,
    /// Whether there was too much to list it all.
    pub is_cut: bool,
}

impl Report {
    /// Disassembles the original.
    pub fn listing(&self) -> Result<Listing, Error> {
        let binary = self.binary.as_ref().ok_or_else(|| Error::Object("a recording holds no code".into()))?;
        let (process, mut machine, reach) = (binary.process(), binary.machine()?, &self.coverage.reach);
        let own = process.module_at(reach.entry).unwrap_or(&process.module).span();
        let mut guilty = BTreeMap::<u64, Vec<usize>>::new();
        for (index, cause) in self.causes.iter().enumerate() {
            cause.instructions.iter().for_each(|site| guilty.entry(site.address).or_default().push(index));
        }
        let (unrun, mut entries) = self.unrun(&mut machine);
        entries.insert(reach.entry);
        let ran = reach.blocks.iter().map(|(&start, &(length, _))| (start, length));
        let mut blocks: Vec<_> = ran.chain(unrun).collect();
        let is_guilty =
            |start: u64, length: u32| guilty.range(start..start + u64::from(length)).next().is_some();
        blocks.retain(|&(start, length)| own.contains(&start) || is_guilty(start, length));
        let distance = |address: u64| address.wrapping_sub(reach.entry);
        blocks.sort_by_key(|&(start, length)| (!is_guilty(start, length), distance(start)));

        let (mut lines, mut is_cut) = (BTreeMap::new(), false);
        for (start, length) in blocks {
            let mut address = start;
            while address < start + u64::from(length) {
                let Some(instruction) = process.instruction(&mut machine, address) else { break };
                let (causes, next) = (guilty.get(&address), address + instruction.bytes.len().max(1) as u64);
                if lines.len() < LINE_LIMIT || causes.is_some() {
                    let (directions, causes) =
                        (reach.branches.get(&address).copied(), causes.cloned().unwrap_or_default());
                    let line = Line {
                        address,
                        label: None,
                        instruction,
                        ran: reach.has_run(address),
                        directions,
                        causes,
                    };
                    lines.insert(distance(address), line);
                } else {
                    is_cut |= !lines.contains_key(&distance(address));
                }
                address = next;
            }
        }
        let (mut lines, mut next) = (Vec::from_iter(lines.into_values()), None);
        for line in &mut lines {
            if next != Some(line.address) || entries.contains(&line.address) {
                let name = process.module_at(line.address).and_then(|module| module.locate(line.address));
                line.label =
                    Some(name.map_or_else(|| format!("{:#x}", line.address), |name| name.to_string()));
            }
            next = Some(line.address + line.instruction.bytes.len() as u64);
        }
        Ok(Listing { lines, is_cut })
    }

    /// The starts and lengths of the blocks behind one-way branches, and the functions that the run called.
    fn unrun(&self, machine: &mut Machine) -> (BTreeMap<u64, u32>, BTreeSet<u64>) {
        let reach = &self.coverage.reach;
        let (mut open, mut unrun, mut entries) = (VecDeque::new(), BTreeMap::new(), BTreeSet::new());
        for (&address, &(length, mode)) in &reach.blocks {
            // A hook, or the end of a fragment, cuts a block short of its exit.
            let block =
                machine.block(Location { address, mode: Mode(mode) }).filter(|it| it.length == length);
            match block.as_ref().map(|block| (block, block.exit)) {
                Some((_, Exit::Branch(_, taken, otherwise))) => open.extend([taken, otherwise]),
                Some((block, Exit::Transfer { kind: Transfer::Call(_), address, .. })) => {
                    entries.extend(block.code.constant(address).map(|it| it as u64));
                }
                _ => {}
            }
        }
        while let Some(at) = open.pop_front().filter(|_| unrun.len() < UNRUN_LIMIT) {
            let is_known =
                reach.has_run(at.address) || unrun.contains_key(&at.address) || reach.end == Some(at.address);
            let Some(block) = machine.block(at).filter(|_| !is_known) else { continue };
            unrun.insert(at.address, block.length);
            match block.exit {
                Exit::Jump(next) => open.push_back(next),
                Exit::Branch(_, taken, otherwise) => open.extend([taken, otherwise]),
                Exit::Transfer { kind: Transfer::Call(address), .. } => {
                    open.push_back(Location { address, ..at })
                }
                Exit::Transfer { .. } => {}
            }
        }
        (unrun, entries)
    }
}
