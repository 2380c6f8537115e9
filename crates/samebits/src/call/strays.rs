//! Finds what a call reads that its prototype never gave it.
//!
//! A function can return as its convention says and still have computed with garbage: a fastcall function
//! called as cdecl does. So the call is repeated with other garbage, which must change nothing.

use abi::{Finding, Register};
use os::FILLER;

use super::{Prepared, RETRY_LIMIT, Runner, filler};
use crate::Error;

/// How many words above the arguments are tried.
const STACK_WORDS: u64 = 32;

/// A place that the prototype leaves unset.
#[derive(Clone, Copy)]
enum Stray {
    Register(Register),
    /// The bytes of a vector register above a float.
    Above(Register),
    Stack,
}

impl Runner<'_> {
    /// [Checks](Prepared::check_strays) the last run, unless repeating it would be slow or would call a closure again.
    #[cold]
    pub(super) fn check_strays(&self, input: &[u8], output: &[u8]) -> Result<(), Error> {
        if self.prepared.function.binary.state().has_closures || self.instructions() > RETRY_LIMIT {
            return Ok(());
        }
        self.prepared.check_strays(input, output, 4 * RETRY_LIMIT).map(drop)
    }
}

impl Prepared {
    /// Checks that the call, which gives `output` for `input` within `budget`, depends on its arguments alone.
    ///
    /// It is an error if a scalar result does not. Other differences come back as findings, because correct
    /// code also copies members that it never set.
    pub fn check_strays(&self, input: &[u8], output: &[u8], budget: u64) -> Result<Vec<Finding>, Error> {
        let differs = |strays: &[Stray], mask: &[u8]| -> Result<bool, Error> {
            let (varied, mut other) = (self.varied(strays), vec![0; self.output_len]);
            let mut runner = varied.runner()?;
            runner.budget = budget;
            runner.machine.skim();
            let has_halted = runner.run(input, &mut other).is_err();
            Ok(has_halted || output.iter().zip(&other).zip(mask).any(|((a, b), mask)| (a ^ b) & mask != 0))
        };
        let (strays, mut mask) = (self.strays(), self.result().value_mask());
        mask.extend(self.pointees.iter().flat_map(|pointee| pointee.field.ty.value_mask()));
        if !differs(&strays, &mask)? {
            return Ok(Vec::new());
        }
        let of_result = &mask[..self.result().size()];
        let is_error = self.result().as_scalar().is_some() && differs(&strays, of_result)?;
        let (mask, mut guilty) = (if is_error { of_result } else { &mask }, strays);
        let mut alone = Vec::new();
        for &stray in &guilty {
            alone.extend(differs(&[stray], mask)?.then_some(stray));
        }
        // They may count only together.
        if !alone.is_empty() {
            guilty = alone;
        }
        let findings = self.findings(&guilty);
        if is_error { Err(Error::Convention { findings, hints: Vec::new() }) } else { Ok(findings) }
    }

    fn strays(&self) -> Vec<Stray> {
        let inputs = self.plan.inputs();
        let registers = self.isa.free_registers().filter_map(|register| match register {
            _ if !inputs.contains(register) => Some(Stray::Register(register)),
            Register::Vector(_) if !self.is_custom() => Some(Stray::Above(register)),
            _ => None,
        });
        registers.chain([Stray::Stack]).collect()
    }

    /// The same call, with the opposite bits in each of `strays`.
    fn varied(&self, strays: &[Stray]) -> Prepared {
        let (mut varied, word) = (self.clone(), self.plan.target.pointer_size());
        for &stray in strays {
            let (Stray::Register(register) | Stray::Above(register)) = stray else {
                let above = self.sp + (self.plan.target.return_address_size() + self.plan.stack_bytes) as u64;
                let addresses = (0..STACK_WORDS).map(|index| above + index * word as u64);
                varied
                    .fixed_words
                    .extend(addresses.map(|address| (address, u64::from_le_bytes([!FILLER; 8]))));
                continue;
            };
            let (slot, value) = (self.isa.slot(register), filler::opposite(register, word));
            varied.fixed_slots.push((slot, value));
            let arguments = varied.to_slots.extract_if(.., |(_, to)| *to == slot);
            varied.to_parts.extend(arguments.map(|(piece, _)| (piece, register)));
        }
        varied
    }

    fn findings(&self, guilty: &[Stray]) -> Vec<Finding> {
        let (arch, mut findings, mut unset) = (self.plan.target.arch, Vec::new(), Vec::new());
        for &stray in guilty {
            match stray {
                Stray::Register(register) => unset.push(register),
                Stray::Above(register) => {
                    findings.push(Finding::NarrowParameter { register: register.name(arch) })
                }
                Stray::Stack => findings.push(Finding::UnsetStack),
            }
        }
        findings
            .extend((!unset.is_empty()).then(|| self.function.prototype.diagnose_unset(&self.plan, &unset)));
        if let [only] = unset[..]
            && self.plan.outputs().contains(only)
        {
            findings.push(Finding::Unwritten { place: only.name(arch) });
        }
        findings
    }
}
