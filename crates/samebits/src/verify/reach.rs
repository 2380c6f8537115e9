//! What a run did not reach, which is as far as a match goes.

use std::collections::BTreeMap;

use os::Site;

use super::job::Job;
use super::tally::Tally;
use crate::Runner;

/// The most branches that are listed.
const LIST_LIMIT: usize = 200;

/// The code that a run reached.
#[derive(Clone, Debug, Default)]
pub(super) struct Reach {
    pub entry: u64,
    pub end: Option<u64>,
    /// By its address, each block's length and the mode that it was lifted in.
    pub blocks: BTreeMap<u64, (u32, u64)>,
    pub branches: BTreeMap<u64, [bool; 2]>,
}

impl Reach {
    /// Blocks that overlap end together, unless one was cut for its length.
    pub fn has_run(&self, address: u64) -> bool {
        let mut near = self.blocks.range(..=address).rev().take(8);
        near.any(|(start, &(length, _))| address - start < length.into())
    }
}

/// A branch that only ever went one way.
#[derive(Clone, Debug)]
pub struct OneWay {
    /// The instruction.
    pub site: Site,
    /// Whether it always jumped. Otherwise it never did.
    pub always_taken: bool,
}

/// The conditional branches that the run reached, in the function's own module.
#[derive(Clone, Debug, Default)]
pub struct Coverage {
    /// Their number.
    pub branches: usize,
    /// The ways that they went, of two for each.
    pub directions: usize,
    /// The first of those that went only one way.
    pub one_way: Vec<OneWay>,
    pub(super) reach: Reach,
}

impl Coverage {
    pub(super) fn new(job: &Job, runner: &mut Runner, tally: &Tally) -> Coverage {
        let (branches, blocks) = (&tally.branches, tally.blocks.clone());
        let function = &job.call.function;
        let process = function.binary.process();
        let own = branches.range(function.module().span());
        let one_way = own.clone().filter(|(_, [taken, passed])| taken != passed).take(LIST_LIMIT);
        Coverage {
            reach: Reach { entry: function.address, end: function.end, blocks, branches: branches.clone() },
            branches: own.clone().count(),
            directions: own.flat_map(|(_, directions)| directions).filter(|&&went| went).count(),
            one_way: one_way
                .map(|(&at, &[always_taken, _])| OneWay {
                    site: process.site(&mut runner.machine, at),
                    always_taken,
                })
                .collect(),
        }
    }
}

/// What the cases did about the addresses that the check names, where it is not what the check asks.
pub(super) fn strayings(job: &Job, runner: &mut Runner, reached: u64) -> Vec<String> {
    let marks = job.binding().into_iter().flat_map(|it| it.marks.iter().enumerate());
    let wrong = marks.filter(|(position, mark)| mark.is_forbidden == (reached >> position & 1 == 1));
    let describe = |(_, mark): (_, &crate::control::Mark)| {
        let site = job.call.function.binary.process().site(&mut runner.machine, mark.address);
        if mark.is_forbidden {
            format!("a case reached {site}, which none may")
        } else {
            format!("no compared case reached {site}")
        }
    };
    wrong.map(describe).collect()
}
