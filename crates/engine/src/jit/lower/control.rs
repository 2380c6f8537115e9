//! The ends of blocks: branches, computed jumps, calls and returns.

use std::mem::offset_of;

use cranelift_codegen::ir::condcodes::{CondCode, IntCC};
use cranelift_codegen::ir::{self as clif, InstBuilder, InstructionData, JumpTableData, MemFlagsData, types};
use ir::{Exit, Location, Slots, Transfer, Value};

use super::Lowering;
use super::state::Path;
use crate::context::{Context, ENTRIES, Entry};
use crate::jit::Cause;
use crate::jit::backend::{NO_RETURN_ADDRESS, RETURNED_ELSEWHERE, region_signature};

/// More targets than this are told apart by a table, and not one comparison after another.
const CHAIN_LIMIT: usize = 3;

/// A location that may be computed.
#[derive(Clone, Copy)]
struct Target {
    address: Value,
    mode: Value,
}

impl Lowering<'_> {
    pub fn end_node(&mut self, exit: Exit) {
        match exit {
            Exit::Jump(target) => self.jump(target),
            Exit::Branch(condition, taken, otherwise) if taken != otherwise => {
                let (site, condition) = (self.site(), self.one(condition));
                let goes_back = |&&(_, next): &&(Location, usize)| self.flow.goes_back(self.node, next);
                let usual = site.cases.iter().find(goes_back).filter(|it| Some(it.1) != site.rare);
                let is_usually_taken = usual.or(site.cases.first()).is_some_and(|it| it.0 == taken);
                let [taken, otherwise] = [taken, otherwise].map(|target| match self.covering(target) {
                    Some(next) if Some(next) != site.rare => self.side_path(|l| l.jump(target)),
                    _ => self.cold_path(|l| l.jump(target)),
                });
                // Cranelift lets the second way follow the branch.
                match is_usually_taken.then(|| self.opposite(condition)).flatten() {
                    Some(opposite) => self.ins().brif(opposite, otherwise, &[], taken, &[]),
                    None => self.ins().brif(condition, taken, &[], otherwise, &[]),
                };
            }
            Exit::Branch(_, target, _) => self.jump(target),
            Exit::Transfer { kind, address, mode } => self.transfer(kind, Target { address, mode }),
        }
    }

    /// The opposite of a comparison's result, at no cost.
    fn opposite(&mut self, condition: clif::Value) -> Option<clif::Value> {
        match self.definition(condition)? {
            InstructionData::IntCompare { cond, args: [a, b], .. } => {
                Some(self.ins().icmp(cond.complement(), a, b))
            }
            InstructionData::FloatCompare { cond, args: [a, b], .. } => {
                Some(self.ins().fcmp(cond.complement(), a, b))
            }
            _ => None,
        }
    }

    fn covering(&self, target: Location) -> Option<usize> {
        self.site().cases.iter().find(|&&(at, _)| at == target).map(|&(_, node)| node)
    }

    fn follow(&mut self, next: usize) {
        self.go_to(next, Some(&self.region.function.bodies[self.node].known_out));
    }

    fn jump(&mut self, target: Location) {
        match self.covering(target) {
            Some(next) => self.follow(next),
            None => {
                self.save_registers(self.site().flags_out, Slots::NONE);
                self.leave(Cause::Jump, Some(target), None);
            }
        }
    }

    fn transfer(&mut self, kind: Transfer, target: Target) {
        let cases = &self.site().cases;
        let known = |value, expected: u64| self.code.constant(value) == Some(expected.into());
        match cases[..] {
            [] => return self.transfer_out(kind, target),
            // A call through a constant pointer keeps its way out, since the code after it is in the region.
            [(at, next)]
                if self.site().resumptions.is_empty()
                    && known(target.address, at.address)
                    && known(target.mode, at.mode.0) =>
            {
                return self.follow(next);
            }
            _ => {}
        }
        for part in [target.address, target.mode] {
            self.reg(part);
        }
        let missed = self.cold_path(|l| l.transfer_out(kind, target));
        let hash = PerfectHash::find(cases).filter(|_| cases.len() > CHAIN_LIMIT);
        let Some(hash) = hash else {
            let chain = self.side_path(|l| l.compare_each(target, cases, missed));
            self.ins().jump(chain, &[]);
            return;
        };
        let mut table = vec![missed; 1 << hash.bits];
        for case in cases {
            table[hash.of(case.0.address)] = self.side_path(|l| l.compare_each(target, &[*case], missed));
        }
        let address = self.one(target.address);
        let address = self.resize(types::I32, address);
        let mixed = self.ins().imul_imm_u(address, i64::from(hash.multiplier));
        let index = self.ins().ushr_imm_u(mixed, i64::from(32 - hash.bits));
        let dfg = &mut self.at.func.dfg;
        let table: Vec<_> = table.into_iter().map(|block| dfg.block_call(block, &[])).collect();
        let table = JumpTableData::new(dfg.block_call(missed, &[]), &table);
        let table = self.at.func.create_jump_table(table);
        self.ins().br_table(index, table);
    }

    fn compare_each(&mut self, target: Target, cases: &[(Location, usize)], missed: clif::Block) {
        let Some((&(at, next), rest)) = cases.split_first() else {
            self.ins().jump(missed, &[]);
            return;
        };
        let other =
            if rest.is_empty() { missed } else { self.side_path(|l| l.compare_each(target, rest, missed)) };
        let mut compared = false;
        for (part, expected) in [(target.address, at.address), (target.mode, at.mode.0)] {
            if self.code.constant(part) != Some(expected.into()) {
                let part = self.one(part);
                let differs = self.ins().icmp_imm_u(IntCC::NotEqual, part, expected as i64);
                self.branch_if(differs, other);
                compared = true;
            }
        }
        // The other cases stay reachable, so that every value's definition dominates its uses.
        if !compared {
            let never = self.ins().iconst(types::I8, 0);
            self.branch_if(never, other);
        }
        self.follow(next);
    }

    fn words_of(&mut self, target: Target) -> [clif::Value; 2] {
        [target.address, target.mode].map(|part| match self.code.constant(part) {
            Some(bits) => self.word(bits as u64),
            None => {
                let part = self.one(part);
                self.resize(types::I64, part)
            }
        })
    }

    fn leave_for(&mut self, target: Target, cause: Cause, call: Option<u64>) {
        let location = self.words_of(target);
        self.store_words(offset_of!(Context, location), location);
        self.leave(cause, None, call);
    }

    /// A transfer to code outside the region.
    fn transfer_out(&mut self, kind: Transfer, target: Target) {
        let site = self.site();
        if kind == Transfer::Return && site.calls.is_empty() {
            return self.return_to(target);
        }
        self.save_registers(site.flags_out, Slots::NONE);
        match kind {
            Transfer::Call(back) => self.call(target, back),
            Transfer::Return => self.leave_for(target, Cause::Return, None),
            // A tail call would lose the inlined calls around it.
            Transfer::Jump if !site.calls.is_empty() => self.leave_for(target, Cause::Jump, None),
            Transfer::Jump => {
                let missing = self.cold_path(|l| l.leave_for(target, Cause::Jump, None));
                let code = self.look_up(target, missing);
                let arguments = [self.context, self.charged_fuel(), self.expected];
                let signature = self.at.func.import_signature(region_signature());
                self.ins().return_call_indirect(signature, code, &arguments);
            }
        }
    }

    fn return_to(&mut self, target: Target) {
        self.save_registers(Slots::NONE, Slots::NONE);
        let ([address, mode], fuel, expected) = (self.words_of(target), self.charged_fuel(), self.expected);
        let elsewhere = self.cold_path(|l| {
            let flags = l.isa.flags();
            l.save_registers(flags, Slots(u128::MAX) - flags);
            l.store_words(offset_of!(Context, location), [address, mode]);
            let mode = l.word(RETURNED_ELSEWHERE);
            l.ins().return_(&[fuel, mode]);
        });
        let differs = self.ins().icmp(IntCC::NotEqual, address, expected);
        self.branch_if(differs, elsewhere);
        self.ins().return_(&[fuel, mode]);
    }

    /// The compiled code at `target`. Goes to `missing` if the context's table has none.
    fn look_up(&mut self, target: Target, missing: clif::Block) -> clif::Value {
        let [address, mode] = self.words_of(target);
        let [fixed_address, fixed_mode] =
            [target.address, target.mode].map(|part| self.code.constant(part).map(|bits| bits as u64));
        let (entry, position) = if let (Some(address), Some(mode)) = (fixed_address, fixed_mode) {
            (self.context, Entry::position(Location { address, mode: ir::Mode(mode) }))
        } else {
            let high = self.ins().ushr_imm_u(address, 16);
            let folded = self.ins().bxor(address, high);
            let salt = match fixed_mode {
                Some(mode) => self.word(mode >> 32),
                None => self.ins().ushr_imm_u(mode, 32),
            };
            let mixed = self.ins().bxor(folded, salt);
            let position = self.ins().band_imm_u(mixed, ENTRIES as i64 - 1);
            let (context, offset) =
                (self.context, self.ins().ishl_imm_u(position, i64::from(size_of::<Entry>().ilog2())));
            (self.ins().iadd(context, offset), 0)
        };
        let start = offset_of!(Context, entries) + position * size_of::<Entry>();
        let field = |l: &mut Self, offset| {
            l.ins().load(types::I64, MemFlagsData::trusted(), entry, (start + offset) as i32)
        };
        let mode_key = match fixed_mode {
            Some(mode) => self.word(mode.wrapping_add(1)),
            None => self.ins().iadd_imm_u(mode, 1),
        };
        for (wanted, offset) in
            [(address, offset_of!(Entry, address)), (mode_key, offset_of!(Entry, mode_key))]
        {
            let found = field(self, offset);
            let differs = self.ins().icmp(IntCC::NotEqual, wanted, found);
            self.branch_if(differs, missing);
        }
        field(self, offset_of!(Entry, code))
    }

    /// A guest call as a host call, with the registers already saved.
    fn call(&mut self, target: Target, back: u64) {
        let missing = self.cold_path(|l| l.leave_for(target, Cause::Call, Some(back)));
        let (stack, limit) = (
            self.ins().get_stack_pointer(types::I64),
            self.load_context(types::I64, offset_of!(Context, stack_limit)),
        );
        let too_deep = self.ins().icmp(IntCC::UnsignedLessThan, stack, limit);
        self.branch_if(too_deep, missing);
        let code = self.look_up(target, missing);

        let resumptions = &self.site().resumptions;
        let ignores_flags =
            |&(_, next): &(Location, usize)| self.region.function.bodies[next].live_flags == Slots::NONE;
        let expected = if !resumptions.is_empty() && resumptions.iter().all(ignores_flags) {
            back
        } else {
            NO_RETURN_ADDRESS
        };
        let arguments = [self.context, self.charged_fuel(), self.word(expected)];
        let signature = self.at.func.import_signature(region_signature());
        let call = self.ins().call_indirect(signature, code, &arguments);
        let [fuel, mode] = [0, 1].map(|n| self.at.func.dfg.inst_results(call)[n]);

        let before = (std::mem::replace(&mut self.state.path, Path::clean(fuel)), self.context);
        self.reload_context();
        let unwind = self.cold_path(|l| l.leave(Cause::Unwind, None, Some(back)));
        let left = self.ins().icmp_imm_u(IntCC::Equal, fuel, 0);
        self.branch_if(left, unwind);
        self.resume(back, expected, mode);
        (self.state.path, self.context) = before;
    }

    /// Goes on after a callee that was given `expected` has returned `mode`.
    fn resume(&mut self, back: u64, expected: u64, mut mode: clif::Value) {
        let place = offset_of!(Context, location);
        let leave = self.cold_path(|l| l.leave(Cause::Return, None, Some(back)));
        let as_expected = self.cold_path(|l| {
            let address = l.word(expected);
            l.store_words(place, [address, mode]);
            l.ins().jump(leave, &[]);
        });
        let said_nothing = |l: &mut Self, mode| {
            let silent = l.ins().icmp_imm_s(IntCC::NotEqual, mode, RETURNED_ELSEWHERE as i64);
            l.branch_if(silent, as_expected);
        };
        if expected != back {
            said_nothing(self, mode);
            let [address, stored_mode] = self.load_words(place);
            let differs = self.ins().icmp_imm_u(IntCC::NotEqual, address, back as i64);
            self.branch_if(differs, leave);
            mode = stored_mode;
        }
        for &(at, next) in &self.site().resumptions {
            let edge = self.side_path(|l| l.go_to(next, None));
            let matches = self.ins().icmp_imm_u(IntCC::Equal, mode, at.mode.0 as i64);
            self.branch_if(matches, edge);
        }
        let unknown = self.cold_path(|l| {
            if expected == back {
                said_nothing(l, mode);
            }
            l.ins().jump(leave, &[]);
        });
        self.ins().jump(unknown, &[]);
    }
}

/// A multiplicative hash under which a set of addresses has no collision.
struct PerfectHash {
    multiplier: u32,
    bits: u32,
}

impl PerfectHash {
    fn of(&self, address: u64) -> usize {
        ((address as u32).wrapping_mul(self.multiplier) >> (32 - self.bits)) as usize
    }

    fn find(cases: &[(Location, usize)]) -> Option<PerfectHash> {
        let fewest = cases.len().next_power_of_two().ilog2().max(1);
        let multipliers = || (1..200u32).map(|n| (n * n).wrapping_mul(0x9E37_79B9) | 1);
        let mut candidates = (fewest..=fewest + 5)
            .flat_map(|bits| multipliers().map(move |multiplier| PerfectHash { multiplier, bits }));
        candidates.find(|hash| {
            let mut taken = vec![false; 1 << hash.bits];
            cases.iter().all(|(at, _)| !std::mem::replace(&mut taken[hash.of(at.address)], true))
        })
    }
}
