//! x86 instructions of our own within Cranelift's code, each in the place of a call that changes no register.

use cranelift_codegen::cursor::{Cursor, FuncCursor};
use cranelift_codegen::ir::{self as clif, ExtFuncData, ExternalName, InstBuilder, UserExternalName};
use cranelift_codegen::isa::CallConv;
use cranelift_codegen::{FinalizedMachReloc, FinalizedRelocTarget};

use crate::jit::backend::signature;

/// The opcode of a call.
const CALL: u8 = 0xE8;
/// A call's length.
const ROOM: usize = 5;
/// A segment prefix, which means nothing in 64-bit code and is quicker than a `nop`.
const FILLER: u8 = 0x3E;

/// Each call with what replaces it, by the number of the name that it calls.
#[derive(Default)]
pub(crate) struct Patches {
    sites: Vec<(clif::Inst, Vec<u8>)>,
    signatures: [Option<clif::SigRef>; 2],
}

impl Patches {
    /// Adds an instruction, which may change the flags. It finds its first argument in rdi, and any second in rsi.
    pub fn add(&mut self, at: &mut FuncCursor, arguments: &[clif::Value], instruction: &[u8]) {
        let last = at.current_block().and_then(|block| at.func.layout.last_inst(block));
        match self.sites.last_mut() {
            Some((call, bytes))
                if Some(*call) == last && arguments.len() == 1 && bytes.len() + instruction.len() <= ROOM =>
            {
                bytes.extend(instruction);
            }
            _ => {
                let name = UserExternalName::new(0, self.sites.len() as u32);
                let name = ExternalName::User(at.func.declare_imported_user_function(name));
                let signature = *self.signatures[arguments.len() - 1].get_or_insert_with(|| {
                    at.func.import_signature(signature(CallConv::PreserveAll, arguments.len(), 0))
                });
                let callee = at.func.import_function(ExtFuncData {
                    name,
                    signature,
                    colocated: true,
                    patchable: false,
                });
                self.sites.push((at.ins().call(callee, arguments), instruction.into()));
            }
        }
    }

    /// The last patch, if only straight code with no other call has followed it.
    pub fn last_in_block(&mut self, at: &FuncCursor) -> Option<&mut [u8]> {
        let (call, bytes) = self.sites.last_mut()?;
        let mut backward = at.func.layout.block_insts(at.current_block()?).rev();
        (backward.find(|&inst| at.func.dfg.insts[inst].opcode().is_call()) == Some(*call)).then_some(bytes)
    }

    /// Replaces the call that `relocation` belongs to. Nothing links the code, so it may make no other.
    pub fn apply(&self, relocation: &FinalizedMachReloc, code: &mut [u8]) -> Option<()> {
        let FinalizedRelocTarget::ExternalName(ExternalName::User(name)) = relocation.target else {
            return None;
        };
        let bytes = &self.sites.get(name.as_u32() as usize)?.1;
        let call =
            Some(&mut code[relocation.offset as usize - 1..][..ROOM]).filter(|call| call[0] == CALL)?;
        call.fill(FILLER);
        call[ROOM - bytes.len()..].copy_from_slice(bytes);
        Some(())
    }
}
