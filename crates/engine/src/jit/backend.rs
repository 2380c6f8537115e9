//! Cranelift, executable memory, and the way into generated code.
//!
//! A region is a function `(context, fuel, expected) -> (fuel, mode)`, and a guest call is a host call.
//! When the guest returns to the address `expected`, so does the region, and it may leave the flags
//! out of date. When the guest returns anywhere else, the flags and the location are in the context and
//! `mode` is [`RETURNED_ELSEWHERE`]. Any other way out gives zero fuel, and then every caller leaves too.

use std::mem::offset_of;
use std::sync::{LazyLock, OnceLock};

use cranelift_codegen::control::ControlPlane;
use cranelift_codegen::cursor::{Cursor, FuncCursor};
use cranelift_codegen::ir::types::I64;
use cranelift_codegen::ir::{AbiParam, Function, InstBuilder, MemFlagsData, Signature, UserFuncName, Value};
use cranelift_codegen::isa::{CallConv, OwnedTargetIsa};
use cranelift_codegen::settings::{self, Configurable};
use ir::Isa;
use memmap2::{Mmap, MmapMut};

use super::ExitSite;
use super::host_x87::patches::Patches;
use super::host_x87::unit;
use super::lower::{SlowOps, lower};
use super::region::Region;
use crate::context::{Context, HOST_STACK};

/// No guest mode has this value.
pub(super) const RETURNED_ELSEWHERE: u64 = u64::MAX;
/// The `expected` of a caller that needs the flags.
pub(super) const NO_RETURN_ADDRESS: u64 = u64::MAX;

/// What the host processor offers.
pub(super) struct Host {
    isa: OwnedTargetIsa,
    pub has_fma: bool,
    /// `extern "C" fn(context, code) -> fuel`, and the same for code that uses the host's x87 unit.
    trampolines: [OnceLock<Option<Mmap>>; 2],
}

/// `None` on a host for which no code can be made. Everything is then interpreted.
static HOST: LazyLock<Option<Host>> = LazyLock::new(Host::detect);

impl Host {
    pub fn get() -> Option<&'static Host> {
        HOST.as_ref()
    }

    /// Compiles a function that has no patches.
    pub fn compile(&self, function: Function) -> Option<Mmap> {
        emit(&self.isa, &mut cranelift_codegen::Context::for_function(function), &Patches::default())
    }

    fn detect() -> Option<Host> {
        let mut flags = settings::builder();
        // The IR arrives optimised, and Cranelift's own pass would sink whole computations into each exit.
        for (name, value) in [
            ("opt_level", "none"),
            ("preserve_frame_pointers", "true"),
            ("unwind_info", "false"),
            ("enable_probestack", "true"),
            ("probestack_strategy", "inline"),
            ("enable_verifier", if cfg!(debug_assertions) { "true" } else { "false" }),
        ] {
            flags.set(name, value).expect("Cranelift has this setting");
        }
        let isa = cranelift_native::builder().ok()?.finish(settings::Flags::new(flags)).ok()?;
        let usable = isa.pointer_type() == I64 && isa.has_round() && cfg!(target_endian = "little");
        usable.then(|| Host { has_fma: isa.has_native_fma(), isa, trampolines: Default::default() })
    }

    #[inline]
    fn trampoline(&self, uses_x87: bool) -> Option<&Mmap> {
        let make = || self.compile(trampoline(&self.isa, uses_x87));
        self.trampolines[usize::from(uses_x87)].get_or_init(make).as_ref()
    }

    /// The signature of a Rust function that takes and gives words.
    pub fn c_signature(&self, params: usize, returns: usize) -> Signature {
        signature(self.isa.default_call_conv(), params, returns)
    }
}

pub(super) fn signature(call_conv: CallConv, params: usize, returns: usize) -> Signature {
    Signature {
        params: vec![AbiParam::new(I64); params],
        returns: vec![AbiParam::new(I64); returns],
        call_conv,
    }
}

pub(super) fn region_signature() -> Signature {
    signature(CallConv::Tail, 3, 2)
}

/// Makes a call from generated code, with the x87 unit as the callee wants it: loaded for a region, and empty
/// for Rust.
pub(super) fn switching_x87<T>(
    at: &mut FuncCursor,
    context: Option<Value>,
    to_rust: bool,
    call: impl FnOnce(&mut FuncCursor) -> T,
) -> T {
    let switch = |at: &mut FuncCursor, empties: bool| {
        let Some(context) = context else { return };
        let routine = at.ins().iconst(I64, unit::routines()[usize::from(empties)] as i64);
        let signature = at.func.import_signature(signature(CallConv::SystemV, 1, 0));
        at.ins().call_indirect(signature, routine, &[context]);
    };
    switch(at, to_rust);
    let result = call(at);
    switch(at, !to_rust);
    result
}

/// Gives guest calls their share of the host's stack, from here down.
pub(super) fn limit_stack(at: &mut FuncCursor, context: Value) {
    let stack = at.ins().get_stack_pointer(I64);
    let limit = at.ins().iadd_imm_s(stack, -(HOST_STACK as i64));
    at.ins().store(MemFlagsData::trusted(), limit, context, offset_of!(Context, stack_limit) as i32);
}

fn trampoline(isa: &OwnedTargetIsa, uses_x87: bool) -> Function {
    let mut function =
        Function::with_name_signature(UserFuncName::default(), signature(isa.default_call_conv(), 2, 1));
    let callee = function.import_signature(region_signature());
    let block = function.dfg.make_block();
    let [context, code] = [(); 2].map(|()| function.dfg.append_block_param(block, I64));
    let (mut at, flags) = (FuncCursor::new(&mut function), MemFlagsData::trusted());
    at.insert_block(block);
    limit_stack(&mut at, context);
    let fuel = at.ins().load(I64, flags, context, offset_of!(Context, fuel) as i32);
    let expected = at.ins().iconst(I64, NO_RETURN_ADDRESS as i64);
    let call = switching_x87(&mut at, uses_x87.then_some(context), false, |at| {
        at.ins().call_indirect(callee, code, &[context, fuel, expected])
    });
    let [fuel, mode] = [0, 1].map(|n| at.func.dfg.inst_results(call)[n]);
    at.ins().store(flags, mode, context, offset_of!(Context, returned_mode) as i32);
    at.ins().return_(&[fuel]);
    function
}

/// Compiles the context's function into executable memory.
fn emit(isa: &OwnedTargetIsa, context: &mut cranelift_codegen::Context, patches: &Patches) -> Option<Mmap> {
    let compiled = context.compile(&**isa, &mut ControlPlane::default());
    debug_assert!(compiled.is_ok(), "{compiled:#?}");
    let buffer = &compiled.ok()?.buffer;
    let mut memory = MmapMut::map_anon(buffer.data().len()).ok()?;
    memory.copy_from_slice(buffer.data());
    let patched = buffer.relocs().iter().try_for_each(|relocation| patches.apply(relocation, &mut memory));
    debug_assert!(patched.is_some(), "{:?}", buffer.relocs());
    patched?;
    let code = memory.make_exec().ok()?;
    // An ARM64 core may still hold instructions that once lay at these addresses, and any core may run this.
    #[cfg(target_arch = "aarch64")]
    {
        // SAFETY: the range is the new mapping, which nothing runs yet.
        unsafe { icache::clear_cache(code.as_ptr().cast(), code.len()) }.ok()?;
        icache::pipeline_flush_mt().ok()?;
    }
    Some(code)
}

/// A region's machine code, with the data that it points to.
pub(super) struct Compiled {
    code: Mmap,
    _slow_ops: SlowOps,
}

impl Compiled {
    pub fn address(&self) -> usize {
        self.code.as_ptr() as usize
    }
}

#[derive(Default)]
pub(super) struct Backend {
    /// Kept for its allocations.
    context: Option<Box<cranelift_codegen::Context>>,
}

impl Clone for Backend {
    fn clone(&self) -> Backend {
        Backend::default()
    }
}

impl Backend {
    /// Compiles `region`, and adds its ways out to `exits`.
    pub fn compile(&mut self, region: &Region, isa: &dyn Isa, exits: &mut Vec<ExitSite>) -> Option<Compiled> {
        let host = HOST.as_ref().filter(|host| host.trampoline(region.x87.is_some()).is_some())?;
        let context = self.context.get_or_insert_with(|| Box::new(cranelift_codegen::Context::new()));
        context.clear();
        context.func.signature = region_signature();
        let (slow_ops, patches) = lower(region, isa, host, &mut context.func, exits)?;
        Some(Compiled { code: emit(&host.isa, context, &patches)?, _slow_ops: slow_ops })
    }

    /// Runs a region. If the guest returned from it, gives the region's `mode`.
    ///
    /// # Safety
    /// `context` is the base of a window that nothing else uses meanwhile, and `code` and every entry in
    /// that context are addresses of live [`Compiled`] code. If that `uses_x87`, the context is prepared for it.
    #[inline]
    pub unsafe fn enter(&self, context: *mut Context, code: usize, uses_x87: bool) -> Option<u64> {
        let trampoline =
            HOST.as_ref().and_then(|host| host.trampoline(uses_x87)).expect("there is code for it");
        // SAFETY: the trampoline was compiled with this signature. Generated code touches only the
        // context, the tables, and ranges of the window that the tables allow.
        unsafe {
            let trampoline: extern "C" fn(*mut Context, usize) -> i64 =
                std::mem::transmute(trampoline.as_ptr());
            Context::returned(context, trampoline(context, code))
        }
    }
}
