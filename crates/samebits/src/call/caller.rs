//! A prepared call that owns its machine.

use super::{Prepared, Runner};
use crate::Error;

self_cell::self_cell! {
    struct Cell {
        owner: Prepared,
        #[not_covariant]
        dependent: Runner,
    }
}

/// A [`Prepared`] call together with a [`Runner`] for it, to keep in a structure or to send to a thread.
pub struct Caller {
    cell: Cell,
    /// The input buffer of the next call.
    pub input: Vec<u8>,
    /// The output buffer of the last.
    pub output: Vec<u8>,
    has_returned: bool,
}

impl Caller {
    /// Makes a machine for the call.
    pub fn new(prepared: Prepared) -> Result<Caller, Error> {
        let (input, output) = (prepared.input.clone(), vec![0; prepared.output_len]);
        Ok(Caller { cell: Cell::try_new(prepared, Prepared::runner)?, input, output, has_returned: false })
    }

    /// The call.
    pub fn prepared(&self) -> &Prepared {
        self.cell.borrow_owner()
    }

    /// Makes the call. The first that returns is also checked to depend on nothing but its arguments.
    #[inline]
    pub fn call(&mut self) -> Result<(), Error> {
        let Caller { cell, input, output, has_returned } = self;
        cell.with_dependent_mut(|_, runner| {
            runner.run(input, output).map_err(|halt| runner.explain(halt))?;
            if !*has_returned {
                runner.check_strays(input, output)?;
                *has_returned = true;
            }
            Ok(())
        })
    }
}
