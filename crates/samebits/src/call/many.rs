//! Many calls of one function, on all cores.

use std::ops::Range;
use std::sync::Mutex;

use engine::Records;

use super::runner::copy;
use super::{Prepared, Runner};
use crate::verify::blank;
use crate::{Error, Function};

/// The most bytes of inputs and outputs that a thread takes at once.
const BATCH_BYTES: usize = 128 << 10;

impl Function {
    /// Makes `count` calls, whose results follow each other in `results`. Each parameter has a column with its
    /// value for every call, or one value for all; for a pointer, the value is what it points to. If calls
    /// fail, the error is that of the first.
    pub fn map(
        &self,
        columns: &[&[u8]],
        count: usize,
        results: &mut [u8],
        jobs: Option<usize>,
    ) -> Result<(), Error> {
        let (start, prepared) = (engine::Start::now(), Prepared::new(self, &blank(&self.prototype, &[])?)?);
        let size = prepared.result().size();
        let moves = moves(&prepared, columns, count)
            .filter(|_| size > 0 && size.checked_mul(count) == Some(results.len()) && self.binding.is_none())
            .ok_or_else(|| {
                Error::Object("the arrays do not fit the function's parameters and its result".into())
            })?;
        let room = BATCH_BYTES / (prepared.input.len() + prepared.output_len);
        let length = count.div_ceil(64).max(64).min(room).max(1);
        let batches = Mutex::new(Some(results.chunks_mut(length * size).enumerate()));
        let next = || batches.lock().expect("no thread panics").as_mut()?.next();
        let work = |runner: &mut Runner, most: usize| {
            let mut buffers = Buffers {
                inputs: prepared.input.repeat(length),
                outputs: vec![0; prepared.output_len * length],
            };
            std::iter::from_fn(next).take(most).try_for_each(|(batch, results)| {
                let ran = buffers.run(runner, &moves, batch * length, results);
                ran.and_then(|()| Error::unless_interrupted(start)).map_err(|error| {
                    batches.lock().expect("no thread panics").take();
                    (batch, error)
                })
            })
        };
        // The first batch warms the code up for every thread.
        let mut runner = prepared.runner()?;
        work(&mut runner, 1).map_err(|it| it.1)?;
        let threads = threads(jobs, count.div_ceil(length).saturating_sub(1) as u64);
        let translations = (threads > 1).then(|| runner.translations());
        let failure = std::thread::scope(|scope| {
            let help = |it| work(&mut prepared.runner_with(it).map_err(|error| (0, error))?, usize::MAX);
            let spawn = |_| {
                translations
                    .as_ref()
                    .and_then(|it| std::thread::Builder::new().spawn_scoped(scope, move || help(it)).ok())
            };
            let (others, own) =
                (Vec::from_iter((1..threads).filter_map(spawn)), work(&mut runner, usize::MAX));
            let all = others.into_iter().map(|it| it.join().expect("no thread panics")).chain([own]);
            all.filter_map(Result::err).min_by_key(|it| it.0)
        });
        failure.map_or(Ok(()), |it| Err(it.1))
    }
}

/// One thread's records for a batch.
struct Buffers {
    inputs: Vec<u8>,
    outputs: Vec<u8>,
}

impl Buffers {
    /// Makes a call for each of `results`, with the columns' values from `first` on.
    fn run(
        &mut self,
        runner: &mut Runner,
        moves: &[Move],
        first: usize,
        results: &mut [u8],
    ) -> Result<(), Error> {
        let (sizes, size) =
            ([runner.prepared.input.len(), runner.prepared.output_len], runner.prepared.result().size());
        let (count, mut done) = (results.len() / size, 0);
        for (place, column, stride) in moves {
            for index in 0..count {
                copy(
                    &mut self.inputs[index * sizes[0]..][place.clone()],
                    &column[(first + index) * stride..],
                );
            }
        }
        if first == 0 {
            let (input, output) = (&self.inputs[..sizes[0]], &mut self.outputs[..sizes[1]]);
            runner.run(input, output).map_err(|halt| runner.explain(halt))?;
            runner.check_strays(input, output)?;
            done = 1;
        }
        while done < count {
            let (inputs, outputs) = (&self.inputs[done * sizes[0]..], &mut self.outputs[done * sizes[1]..]);
            let (calls, ended) = runner.run_some(Records { inputs, outputs, sizes, count: count - done });
            ended.map_err(|halt| runner.explain(halt))?;
            done += calls;
        }
        let outputs = self.outputs.chunks_exact(sizes[1]);
        results.chunks_exact_mut(size).zip(outputs).for_each(|(result, output)| copy(result, output));
        Ok(())
    }
}

/// A place in the input buffer, its column, and the distance between that one's values.
type Move<'a> = (Range<usize>, &'a [u8], usize);

fn moves<'a>(prepared: &Prepared, columns: &[&'a [u8]], count: usize) -> Option<Vec<Move<'a>>> {
    let each = |(index, (argument, &column)): (usize, (&super::Field, &&'a [u8]))| {
        let pointee = prepared.pointees.iter().find(|it| it.argument == index);
        let place = pointee.map_or(argument, |it| &it.field).input.clone();
        let stride = if column.len() == place.len() { 0 } else { place.len() };
        (stride == 0 || stride.checked_mul(count) == Some(column.len())).then_some((place, column, stride))
    };
    let moves = prepared.arguments.iter().zip(columns).enumerate().map(each).collect::<Option<_>>();
    moves.filter(|_| columns.len() == prepared.arguments.len())
}

/// The threads for so many batches, if the user wants that many `jobs`.
pub(crate) fn threads(jobs: Option<usize>, batches: u64) -> usize {
    let cores = || std::thread::available_parallelism().map_or(1, usize::from);
    (jobs.unwrap_or_else(cores) as u64).min(batches) as usize
}
