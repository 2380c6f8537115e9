//! A machine as its users see it, on every engine. The guests are x86.

mod budget;
mod calls;
mod code_writes;
mod memory;
mod series;
mod sharing;

use std::sync::Arc;

use ir::Location;
use lift::x86::registers::gpr;
use lift::x86::{Mode, Processor, Width, X86};
use samebits_engine::{Engine, Machine, Permissions, Stop};

const ENGINES: [Engine; 3] = [Engine::Interpreter, Engine::EagerJit, Engine::Jit];

const GATE: u64 = 0x1000;
/// Four pages that can be written and run.
const CODE: u64 = 0x1_0000;
/// Sixteen pages of data.
const DATA: u64 = 0x2_0000;
const STACK: std::ops::Range<u64> = 0x100_0000..0x200_0000;
/// More rounds than the default engine needs to compile a loop.
const HOT: u64 = 20_000;

/// A machine with `code` at [`CODE`].
struct Guest {
    machine: Machine,
    engine: Engine,
}

impl Guest {
    /// One on each engine.
    fn all(width: Width, code: &[u8]) -> [Guest; 3] {
        ENGINES.map(|engine| {
            let mut machine = Machine::new(Arc::new(X86::new(width, Processor::default())), engine).unwrap();
            machine.memory.map(CODE..CODE + 0x4000, Permissions::ALL, Vec::new()).unwrap();
            for range in [DATA..DATA + 0x1_0000, STACK] {
                machine.memory.map(range, Permissions::READ_WRITE, Vec::new()).unwrap();
            }
            machine.memory.patch(CODE, code).unwrap();
            machine.set_gates(GATE..GATE + 16);
            Guest { machine, engine }
        })
    }

    /// Calls the code with `arguments` in eax, ecx, edx and so on.
    fn run(&mut self, arguments: &[u64], budget: u64) -> Stop {
        self.machine.memory.write(STACK.end - 8, &GATE.to_le_bytes()).unwrap();
        self.machine.set(gpr(4), (STACK.end - 8).into());
        arguments.iter().enumerate().for_each(|(n, &bits)| self.machine.set(gpr(n), bits.into()));
        self.machine.run(Location { address: CODE, mode: Mode::new(0x27F, 0x1F80).into() }, budget)
    }

    /// eax after a call that must return.
    #[track_caller]
    fn call(&mut self, arguments: &[u64]) -> u64 {
        assert_eq!(self.run(arguments, 1 << 28), Stop::Gate, "on {:?}", self.engine);
        self.machine.get(gpr(0)) as u64
    }

    fn dword(&mut self, address: u64) -> u32 {
        let mut bytes = [0; 4];
        self.machine.memory.read(address, &mut bytes).unwrap();
        u32::from_le_bytes(bytes)
    }

    /// Fails if a JIT has left everything to the interpreter.
    #[track_caller]
    fn assert_compiled(&self) {
        let statistics = self.machine.statistics();
        let has_compiled = statistics.interpreted < statistics.instructions;
        assert_eq!(has_compiled, self.engine != Engine::Interpreter, "on {:?}", self.engine);
    }
}

/// The four bytes of an address or a number.
fn dword(number: u64) -> [u8; 4] {
    (number as u32).to_le_bytes()
}
