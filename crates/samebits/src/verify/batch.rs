//! One thread's work: a batch of cases through the original and the port.

use std::ops::Range;

use engine::{Records, Stop};

use super::bench::Bench;
use super::compare::Likeness;
use super::job::Job;
use super::port::{Original, Port};
use super::tally::{Case, Tally};
use crate::{Error, Halt, Runner};

pub(super) struct Checker<'a> {
    pub runner: Runner<'a>,
    job: &'a Job<'a>,
    pub bench: Bench<'a>,
}

impl<'a> Checker<'a> {
    pub fn new(
        job: &'a Job,
        mut runner: Runner<'a>,
        port: &'a dyn Port,
        original: &Original,
    ) -> Result<Checker<'a>, Error> {
        runner.budget = original.budget;
        Ok(Checker { runner, job, bench: Bench::new(job.rules(), port, original)? })
    }

    /// The most cases in a batch.
    pub fn capacity(&self) -> u64 {
        (self.bench.inputs.len() / self.job.shape.inputs.size) as u64
    }

    pub fn check(&mut self, cases: Range<u64>) -> Result<Tally, Error> {
        self.job.cases.fill(cases.clone(), &mut self.bench.inputs);
        self.check_inputs(cases)
    }

    /// Runs the original alone, and leaves the cases that it finishes on the bench.
    pub fn run_alone(&mut self, cases: Range<u64>) -> Result<Tally, Error> {
        let mut tally = Tally { cases: cases.end - cases.start, ..Tally::default() };
        self.job.cases.fill(cases.clone(), &mut self.bench.inputs);
        self.run_original(cases, &mut tally).map(|()| tally)
    }

    /// Checks cases that are spread over all inputs, even in an exhaustive run.
    pub fn check_sample(&mut self, cases: Range<u64>) -> Result<Tally, Error> {
        self.job.cases.sample(cases.clone(), &mut self.bench.inputs);
        self.check_inputs(cases)
    }

    /// At most `limit` cases on which the port agrees, from among the first `count` of a sample.
    pub fn matches(&mut self, count: u64, limit: usize) -> Result<Vec<Case>, Error> {
        let (size, count) =
            (self.job.shape.outputs.size, count.min(self.capacity()).min(self.job.cases.count));
        if self.check_sample(0..count)?.mishaps.count > 0 {
            return Ok(Vec::new());
        }
        let cases = (0..self.bench.finished.len())
            .map(|at| self.bench.case(at, Ok(self.bench.actual[at * size..][..size].into())));
        let agrees = |case: &Case| case.port.as_ref().is_ok_and(|port| *port == case.original);
        Ok(cases.filter(agrees).take(limit).collect())
    }

    /// Checks one input. Gives the case, if the port differs or fails on it.
    pub fn judge(&mut self, input: &[u8]) -> Result<Option<(Case, Likeness)>, Error> {
        self.bench.inputs[..input.len()].copy_from_slice(input);
        self.job.cases.settle(&mut self.bench.inputs[..input.len()]);
        let Tally { mishaps, different, nan_only, .. } = self.check_inputs(0..1)?;
        let groups =
            [(mishaps, Likeness::Different), (different, Likeness::Different), (nan_only, Likeness::NanOnly)];
        Ok(groups.into_iter().find_map(|(mut group, likeness)| Some((group.first.pop()?, likeness))))
    }

    fn check_inputs(&mut self, cases: Range<u64>) -> Result<Tally, Error> {
        let mut tally = Tally { cases: cases.end - cases.start, ..Tally::default() };
        self.run_original(cases.clone(), &mut tally)?;
        self.bench.judge(&mut tally)?;
        Ok(tally)
    }

    fn run_original(&mut self, cases: Range<u64>, tally: &mut Tally) -> Result<(), Error> {
        let (shape, comparison) = (&self.job.shape, &self.job.comparison);
        let (input_size, output_size) = (shape.inputs.size, shape.outputs.size);
        let (mut noted, marked) = (u128::MAX, self.job.binding().filter(|it| !it.marks.is_empty()));
        let (count, mut position, mut noted_usual) = ((cases.end - cases.start) as usize, 0, None);
        self.bench.finished.clear();
        while position < count {
            let (mut kept, sizes) = (self.bench.finished.len(), [input_size, output_size]);
            let (inputs, outputs) =
                (&self.bench.inputs[position * input_size..], &mut self.bench.expected[kept * output_size..]);
            // Each batch must itself note the usual circumstances, and every stray pointer.
            let may_skim =
                noted_usual.is_some() && noted_usual == self.runner.usual && !comparison.has_pointers();
            let count = if may_skim { count - position } else { 1 };
            let (calls, result) = self.runner.run_some(Records { inputs, outputs, sizes, count });
            let (first, index) = (cases.start + position as u64, cases.start + (position + calls - 1) as u64);
            self.bench.finished.extend(first..index);
            if kept < position {
                let bytes = position * input_size..(position + calls) * input_size;
                self.bench.inputs.copy_within(bytes, kept * input_size);
            }
            (position, kept) = (position + calls, kept + calls - 1);
            let input = &self.bench.inputs[kept * input_size..][..input_size];
            let output = &mut self.bench.expected[kept * output_size..][..output_size];
            if let Some(binding) = marked {
                let counted = binding
                    .marks
                    .iter()
                    .rev()
                    .fold(0, |bits, it| bits << 1 | u64::from(it.is_forbidden || result.is_ok()));
                tally.reached |= self.runner.bound().trail.reached & counted;
            }
            let skipped = match result {
                Ok(()) => {
                    let circumstances = self.runner.circumstances();
                    if self.runner.usual == Some(circumstances) {
                        noted_usual = self.runner.usual;
                    }
                    if noted != circumstances {
                        noted = circumstances;
                        tally.ran_x87 |= self.runner.ran_x87();
                        tally.mode_left = tally.mode_left.or_else(|| self.runner.mode_left());
                        self.runner.reliances().for_each(|reliance| tally.note_reliance(reliance));
                    }
                    let stray = comparison.mark_strays(output);
                    stray.inspect(|leaf| tally.note_strays(&leaf.path, 1));
                    (stray.is_some() && comparison.is_one_pointer()).then_some(&mut tally.opaque)
                }
                Err(Halt::Convention) => return Err(self.runner.explain(Halt::Convention)),
                Err(Halt::Stopped(Stop::BudgetSpent)) => Some(&mut tally.endless),
                Err(Halt::Contents) => Some(&mut tally.oversized),
                Err(_) => Some(&mut tally.faults),
            };
            if let Some(group) = skipped {
                group.note(|| Case {
                    index,
                    input: input.into(),
                    original: Vec::new(),
                    port: Ok(Vec::new()),
                });
                continue;
            }
            self.bench.finished.push(index);
        }
        Ok(())
    }
}
