//! The host's maths library in place of the original's.

use std::collections::HashSet;

use image::ImportName;
use ir::Type;

use super::experiment::{Altered, Plan, Site};
use super::floats::{cast, to_f64};
use super::variant::Variant;
use crate::{Binary, Error, Function, Typed};

/// A function of the C library, in both formats.
struct Maths {
    name: &'static str,
    arity: usize,
    single: fn(f32, f32) -> f32,
    double: fn(f64, f64) -> f64,
}

macro_rules! maths {
    ($($unary:ident $a:ident),*; $($binary:ident $b:ident),*) => {&[
        $(Maths { name: stringify!($unary), arity: 1, single: |x, _| x.$a(), double: |x, _| x.$a() },)*
        $(Maths { name: stringify!($binary), arity: 2, single: f32::$b, double: f64::$b },)*
    ]};
}

const FUNCTIONS: &[Maths] = maths!(
    sin sin, cos cos, tan tan, asin asin, acos acos, atan atan, sinh sinh, cosh cosh, tanh tanh, exp exp,
    exp2 exp2, expm1 exp_m1, log ln, log2 log2, log10 log10, log1p ln_1p, cbrt cbrt;
    atan2 atan2, pow powf, hypot hypot
);

impl Maths {
    fn compute(&self, in_single: bool, x: f64, y: f64) -> f64 {
        if in_single { (self.single)(x as f32, y as f32).into() } else { (self.double)(x, y) }
    }

    /// The names under which runtimes have it, each with its prototype.
    fn spellings(&self) -> Vec<(String, String)> {
        let declare = |name: String, ty: &str, places: [&str; 3]| {
            let parameters: Vec<_> = (0..self.arity).map(|n| format!("{ty} x{n}{}", places[n + 1])).collect();
            let convention = if places[0].is_empty() { "" } else { "__usercall" };
            let prototype = format!("{ty} {convention} {name}{}({})", places[0], parameters.join(", "));
            (name, prototype)
        };
        let (name, in_sse) = (self.name, ["@<xmm0>", "@<xmm0>", "@<xmm1>"]);
        let in_x87 = ["@<st0>", if self.arity == 2 { "@<st1>" } else { "@<st0>" }, "@<st0>"];
        vec![
            declare(name.into(), "double", [""; 3]),
            declare(format!("{name}f"), "float", [""; 3]),
            declare(format!("_CI{name}"), "double", in_x87),
            declare(format!("__libm_sse2_{name}"), "double", in_sse),
            declare(format!("__libm_sse2_{name}f"), "float", in_sse),
            declare(format!("_libm_sse2_{name}_precise"), "double", in_sse),
        ]
    }
}

fn named(name: &str) -> &'static Maths {
    FUNCTIONS.iter().find(|it| it.name == name).expect("it is in the table")
}

fn read(value: &Typed) -> f64 {
    match value.bytes[..] {
        [a, b, c, d] => f32::from_le_bytes([a, b, c, d]).into(),
        _ => value.bytes.first_chunk().map_or(0.0, |&bytes| f64::from_le_bytes(bytes)),
    }
}

/// The function's binary, with each maths function that its module imports or holds answered by the host.
pub(super) fn replaced(function: &Function, same_format: bool) -> Result<Option<Binary>, Error> {
    let image = &function.module().image;
    let imports = image
        .imports
        .iter()
        .filter_map(|it| if let ImportName::Name(name) = &it.name { Some(&**name) } else { None });
    let present: HashSet<&str> = imports.chain(image.symbols.iter().map(|it| &*it.name)).collect();
    let is_present = |name: &str| present.contains(name) || present.contains(&*format!("_{name}"));
    let mut wanted = FUNCTIONS
        .iter()
        .flat_map(|it| it.spellings().into_iter().map(move |spelling| (it, spelling)))
        .collect::<Vec<_>>();
    wanted.retain(|(_, (name, _))| is_present(name));
    if wanted.is_empty() && !is_present("sincosf") && !is_present("sincos") {
        return Ok(None);
    }
    let mut session = function.binary.session()?;
    let bytes = |is_single: bool, value: f64| {
        if is_single { (value as f32).to_le_bytes().to_vec() } else { value.to_le_bytes().to_vec() }
    };
    for (maths, (_, prototype)) in wanted {
        // A name that turns out to be something else is left alone.
        _ = session.stub_with(&prototype, move |_, arguments| {
            let is_single = arguments[0].bytes.len() == 4;
            Ok(bytes(
                is_single,
                maths.compute(
                    is_single == same_format,
                    read(&arguments[0]),
                    read(&arguments[maths.arity - 1]),
                ),
            ))
        });
    }
    for (name, ty) in
        [("sincosf", "float"), ("sincos", "double")].into_iter().filter(|(name, _)| is_present(name))
    {
        _ = session.stub_with(
            &format!("void {name}({ty} x, {ty} *sine, {ty} *cosine)"),
            move |context, arguments| {
                let is_single = ty == "float";
                for (name, pointer) in ["sin", "cos"].into_iter().zip(&arguments[1..]) {
                    let value = named(name).compute(is_single == same_format, read(&arguments[0]), 0.0);
                    if let abi::Value::Pointer(address) = pointer.value() {
                        context.write(address, &bytes(is_single, value))?;
                    }
                }
                Ok(Vec::new())
            },
        );
    }
    Ok(Some(session.snapshot()))
}

/// One of the x87's transcendental instructions, whose operands are the control word, st(0) and st(1).
pub(super) fn instruction(plan: &Plan, site: Site, name: &str, operands: [u128; 4]) -> Option<Altered> {
    let same_format = plan
        .at(site)
        .find_map(|it| if let Variant::Maths { same_format } = it { Some(same_format) } else { None })?;
    let [st0, st1] = [1, 2].map(|position| to_f64(Type::F80, operands[position] & Type::F80.mask()));
    let value = match name {
        "fsin" | "fsincos" => named("sin").compute(!same_format, st0, 0.0),
        "fcos" | "fsincos_pushed" => named("cos").compute(!same_format, st0, 0.0),
        "fptan" => named("tan").compute(!same_format, st0, 0.0),
        "fpatan" => named("atan2").compute(!same_format, st1, st0),
        _ => return None,
    };
    Some(cast(Type::F64, Type::F80, value.to_bits().into()).into())
}
