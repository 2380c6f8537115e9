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
        let sizes = [prepared.input.len(), prepared.output_len];
        let run = |runner: &mut Runner,
                   [inputs, outputs]: &mut [Vec<u8>; 2],
                   first: usize,
                   results: &mut [u8]| {
            let (count, mut done) = (results.len() / size, 0);
            for (place, column, stride) in &moves {
                for index in 0..count {
                    copy(&mut inputs[index * sizes[0]..][place.clone()], &column[(first + index) * stride..]);
                }
            }
            while done < count {
                let (inputs, outputs) = (&inputs[done * sizes[0]..], &mut outputs[done * sizes[1]..]);
                let is_first = first + done == 0;
                let count = if is_first { 1 } else { count - done };
                let (calls, ended) =
                    runner.run_some(Records { inputs, outputs: &mut *outputs, sizes, count });
                ended.map_err(|halt| runner.explain(halt))?;
                if is_first {
                    runner.check_strays(&inputs[..sizes[0]], &outputs[..sizes[1]])?;
                }
                done += calls;
            }
            results
                .chunks_exact_mut(size)
                .zip(outputs.chunks_exact(sizes[1]))
                .for_each(|(to, from)| copy(to, from));
            Error::unless_interrupted(start)
        };
        let work = |runner: &mut Runner, most: usize| {
            let mut buffers = [prepared.input.repeat(length), vec![0; sizes[1] * length]];
            std::iter::from_fn(next).take(most).try_for_each(|(batch, results)| {
                run(runner, &mut buffers, batch * length, results).map_err(|error| {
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
