//! A few of the original's calls, for a generated port to carry as its test.

use printer::{Case, Object, Port, Recorded};

use super::job::Job;
use super::{Settings, budget};
use crate::{Error, Function};

/// The most cases, and the most bytes in them.
const LIMITS: (usize, usize) = (256, 32 << 10);

impl Function {
    pub(crate) fn recorded(&self, port: &Port, settings: &Settings) -> Result<Recorded, Error> {
        let job = Job::new(self, settings)?;
        let (mut runner, size) = (job.call.runner()?, job.shape.inputs.size);
        runner.budget = budget::measure(&job, &mut runner).budget;
        let most = if port.has_side_effects() { 4 * LIMITS.0 } else { LIMITS.0 };
        let count = (LIMITS.1 / size.max(1)).clamp(4, most);
        let distinct = count.min(job.cases.count.try_into().unwrap_or(usize::MAX));
        let mut inputs = job.shape.blank.repeat(distinct);
        job.cases.sample(0..distinct as u64, &mut inputs);
        let mut cases = Vec::new();
        runner.machine.rollback();
        let registers = runner.machine.registers();
        // With globals, the same input tells more each time.
        for at in (0..distinct).cycle().take(if port.has_side_effects() { count } else { distinct }) {
            let (input, mut output) = (&inputs[at * size..][..size], vec![0; job.shape.outputs.size]);
            if runner.run(input, &mut output).is_err() {
                continue;
            }
            let seen = runner.observations()?;
            if seen.visit_count == seen.visits.len() as u64 {
                let calls = seen.visits.iter().filter_map(|it| {
                    Some((it.stub.as_deref()?, it.values.iter().map(|it| &*it.1.bytes).collect()))
                });
                let memory = &mut runner.machine.memory;
                let digests =
                    port.digests(&mut |at, bytes| _ = memory.peek(at, bytes), &Vec::from_iter(calls));
                cases.push(Case { input: input.into(), output, digests });
                if port.keeps_globals() {
                    runner.machine.set_registers(&registers);
                    runner.machine.checkpoint();
                }
            }
        }
        let objects = job.call.pointees.iter().map(|it| Object {
            address: it.address,
            input: it.field.input.clone(),
            output: it.output.start,
        });
        Ok(Recorded {
            arguments: job.call.arguments.iter().map(|it| it.input.clone()).collect(),
            objects: objects.collect(),
            cases,
        })
    }
}
