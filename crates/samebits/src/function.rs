//! A function of a binary, with its types.

pub(crate) mod naming;
mod virtuals;

use abi::{Convention, Declarations, Hints, Platform, Prototype, Role, Signature, VirtualSlot};
use image::demangle::{self, Mangling};
use image::{Decoration, Resolved, SymbolKind};
use naming::Overload;

use crate::{Binary, Error};

/// A function of a binary, with its types.
#[derive(Clone, Debug)]
pub struct Function {
    /// The binary that holds it.
    pub binary: Binary,
    /// Its name and types.
    pub prototype: Prototype,
    /// Its address, as Ghidra shows it. That of a pure virtual function is 0.
    pub address: u64,
    /// Where it ends, if it is a fragment.
    pub end: Option<u64>,
    /// Where its class's objects hold it, if it is virtual and was not asked for by its address.
    pub slot: Option<VirtualSlot>,
    /// Whether that is the address of an IFUNC's resolver.
    pub(crate) is_indirect: bool,
    /// How the decoration of its name contradicts the prototype.
    pub(crate) contradiction: Option<String>,
    /// Its inputs and outputs, if they are not its arguments and its result.
    pub(crate) binding: Option<std::sync::Arc<crate::control::Binding>>,
}

impl Function {
    pub(crate) fn new(
        binary: &Binary,
        scope: &Declarations,
        text: &str,
        at: Option<u64>,
    ) -> Result<Function, Error> {
        let error = match parse(text, scope) {
            Ok(prototype) => return Self::anywhere(binary, scope, prototype, at),
            Err(error) => error,
        };
        let Some((declarations, name, parameters)) = naming::split(text) else { return Err(error) };
        let Ok(more) = scope.with(declarations) else { return Err(error) };
        Self::named(binary, &more, name, parameters, at)?.ok_or_else(|| match error {
            Error::NoTypes { name, .. } if let Some(prototype) = binary.suggest(&name, at) => {
                let example = format!("the one that its code suggests, and that `samebits explain` gives the reasons for:\n  '{prototype}'");
                Error::NoTypes { name, example }
            }
            error => error,
        })
    }

    fn anywhere(
        binary: &Binary,
        scope: &Declarations,
        prototype: Prototype,
        at: Option<u64>,
    ) -> Result<Function, Error> {
        Self::written(binary, scope, prototype.clone(), at).or_else(|error| match error {
            Error::Resolve(_) => Self::in_library(binary, prototype, at).ok_or(error)?,
            _ => Err(error),
        })
    }

    /// What the binary lacks may be in one of its libraries.
    fn in_library(binary: &Binary, prototype: Prototype, at: Option<u64>) -> Option<Result<Function, Error>> {
        let mut libraries =
            binary.process().libraries.iter().filter(|it| at.is_none_or(|at| it.span().contains(&at)));
        let (module, found) = libraries.find_map(|module| {
            let found = at.map_or_else(
                || module.image.resolve(&prototype.name),
                |at| module.image.resolve_address(module.own(at)),
            );
            Some((module, found.ok()?))
        })?;
        Some(Self::placed_in(binary, module, prototype, found))
    }

    /// The function in a slot of the prototype's class.
    pub(crate) fn in_slot(
        binary: &Binary,
        scope: &Declarations,
        text: &str,
        slot: VirtualSlot,
    ) -> Result<Function, Error> {
        parse(text, scope)?;
        let prototype = scope.prototype_with(text, Hints { is_method: Some(true), ..Hints::default() })?;
        if prototype.method.is_none() {
            return Err(Error::Object(
                "a slot belongs to a class; write it in the name: 'int Citizen::f(int)'".into(),
            ));
        }
        Self::from_vtable(binary, prototype, slot)
    }

    fn from_vtable(binary: &Binary, prototype: Prototype, slot: VirtualSlot) -> Result<Function, Error> {
        let address = virtuals::at_slot(binary, &prototype, slot)?;
        let mut function = Function { slot: Some(slot), ..Self::unplaced(binary, prototype) };
        function.dispatch(slot, address);
        Ok(function)
    }

    pub(crate) fn unplaced(binary: &Binary, prototype: Prototype) -> Function {
        Function {
            binary: binary.clone(),
            prototype,
            address: 0,
            end: None,
            slot: None,
            is_indirect: false,
            contradiction: None,
            binding: None,
        }
    }

    /// Makes it the function at `address`, which a vtable holds at `slot`.
    pub(crate) fn dispatch(&mut self, slot: VirtualSlot, address: u64) {
        self.address = address;
        self.prototype.method.iter_mut().for_each(|method| method.this_offset = slot.offset);
    }

    /// The function whose types a header, debug information or its mangled name gives.
    fn named(
        binary: &Binary,
        scope: &Declarations,
        name: &str,
        parameters: &str,
        at: Option<u64>,
    ) -> Result<Option<Function>, Error> {
        let image = &binary.process().module.image;
        let address = crate::text::address_in_place_of_name(name);
        let exact = at.or(address).map_or_else(|| image.resolve(name), |at| image.resolve_address(at)).ok();
        let mut overloads = match exact.and_then(|found| Overload::of(found.symbol?)) {
            Some(overload) => vec![overload],
            None if exact.is_some() => Vec::new(),
            None => Overload::named(image, name),
        };
        let (all, wanted) = (overloads.clone(), naming::squeezed(parameters).replace("(void)", "()"));
        overloads.retain(|it| naming::squeezed(&it.signature()).ends_with(&wanted));
        let mut declared = scope.functions(name);
        declared.dedup_by_key(|(text, _)| *text);
        if let [(text, hints)] = &declared[..]
            && parameters.is_empty()
        {
            return Self::written(binary, scope, scope.prototype_with(text, hints.clone())?, at).map(Some);
        }
        let mut known = declared.iter().filter_map(|(text, hints)| {
            let function =
                Self::written(binary, scope, scope.prototype_with(text, hints.clone()).ok()?, at).ok()?;
            let is_it = |it: &Overload| binary.process().module.loaded(it.symbol.address) == function.address;
            (overloads.len() <= 1 && overloads.iter().all(is_it) && (!all.is_empty() || wanted.is_empty()))
                .then_some(function)
        });
        if let Some(function) = known.next().filter(|_| all.is_empty() || !overloads.is_empty()) {
            let is_same = |other: Function| other.prototype.plan(&[]) == function.prototype.plan(&[]);
            if known.all(is_same) {
                return Ok(Some(function));
            }
        }
        if let Some(skipped) = scope.skipped_for(name).filter(|_| all.is_empty()) {
            return Err(Error::Object(format!("the declaration of {name:?} could not be read: {skipped}")));
        }
        match &overloads[..] {
            [] if all.is_empty() => exact.map_or(Ok(None), |found| recorded(binary, found)),
            [] => Err(naming::listing(format!("no {name:?} has the parameters {parameters:?}"), &all)),
            [only] => match recorded(binary, only.resolved()) {
                Ok(Some(function)) if !only.demangled.text.contains("std::") && !only.is_virtual() => {
                    Ok(Some(function))
                }
                debug => Self::of_overload(binary, scope, only)
                    .map(Some)
                    .or_else(|error| debug.ok().flatten().map(Some).ok_or(error)),
            },
            _ => Err(naming::listing(format!("{name:?} is overloaded"), &overloads)),
        }
    }

    pub(crate) fn of_overload(
        binary: &Binary,
        scope: &Declarations,
        overload: &Overload,
    ) -> Result<Function, Error> {
        Self::placed(binary, overload.prototype(scope)?, overload.resolved())?.with_slot(Some(overload))
    }

    /// The function that a whole prototype declares.
    fn written(
        binary: &Binary,
        scope: &Declarations,
        prototype: Prototype,
        at: Option<u64>,
    ) -> Result<Function, Error> {
        let image = &binary.process().module.image;
        if let Some(address) = at {
            let function = Self::placed(binary, prototype, image.resolve_address(address)?)?;
            return Ok(Function { slot: None, ..function.with_slot(None)? });
        }
        let plain = image.resolve(&prototype.name);
        let is_plain = plain.is_ok() && !prototype.name.contains("::");
        let overloads = if is_plain { Vec::new() } else { Overload::named(image, &prototype.name) };
        let declared_slot = prototype.method.as_ref().and_then(|method| method.slot);
        match (!overloads.is_empty()).then(|| naming::choose(&prototype, overloads)) {
            Some(Ok(overload)) => {
                let prototype = overload.complete(image, scope, prototype)?;
                Self::placed(binary, prototype, overload.resolved())?.with_slot(Some(&overload))
            }
            Some(Err(error)) if declared_slot.is_none() => Err(error),
            _ if plain.is_ok() => Self::placed(binary, prototype, plain?)?.with_slot(None),
            _ => match virtuals::by_name(binary, &prototype)? {
                Some(slot) => Self::from_vtable(binary, prototype, slot),
                None => Self::placed(binary, prototype, plain?),
            },
        }
    }

    fn placed(binary: &Binary, prototype: Prototype, found: Resolved) -> Result<Function, Error> {
        Self::placed_in(binary, &binary.process().module, prototype, found)
    }

    fn placed_in(
        binary: &Binary,
        module: &os::Module,
        prototype: Prototype,
        found: Resolved,
    ) -> Result<Function, Error> {
        let address = module.loaded(found.address);
        if !module.image.segment_at(found.address).is_some_and(|segment| segment.permissions.execute) {
            return Err(Error::NotCode { name: prototype.name, address });
        }
        Ok(Function {
            address,
            is_indirect: found.symbol.is_some_and(|symbol| symbol.kind == SymbolKind::Resolver),
            contradiction: found.decoration.map_or(Ok(None), |decoration| check(&prototype, decoration))?,
            ..Self::unplaced(binary, prototype)
        })
    }

    /// Adds its slot, if it has one. Under MSVC, that also decides which base it takes as `this`.
    fn with_slot(mut self, overload: Option<&Overload>) -> Result<Function, Error> {
        let is_plain = overload.is_some_and(|it| it.demangled.mangling == Mangling::Msvc && !it.is_virtual());
        let Some(method) =
            self.prototype.method.as_ref().filter(|it| it.role == Role::Plain && !it.is_written && !is_plain)
        else {
            return Ok(self);
        };
        let (declared, is_msvc) = (method.slot, self.prototype.target().platform == Platform::Msvc);
        match virtuals::by_address(&self.binary, &self.prototype, self.address) {
            Ok(Some((slot, address))) if slot.index != usize::MAX || declared.is_none() => {
                self.slot = Some(slot);
                if is_msvc {
                    self.dispatch(slot, address);
                }
            }
            Err(error) if declared.is_none() => return Err(error),
            _ => self.slot = declared,
        }
        Ok(self)
    }
}

impl Binary {
    /// The function of this binary that `original` is in another, with the same types in this one's layout.
    /// It has the same name, unless `name` or the address `at` says otherwise.
    pub fn counterpart(
        &self,
        original: &Function,
        name: Option<&str>,
        at: Option<u64>,
    ) -> Result<Function, Error> {
        let prototype = original.prototype.within(self.declarations())?;
        let find = |name: &str| {
            let prototype = Prototype { name: name.into(), ..prototype.clone() };
            Function::anywhere(self, self.declarations(), prototype, at)
        };
        match name {
            Some(name) => find(name),
            // A decoration belongs to one convention.
            None if prototype.method.is_none() => {
                find(&prototype.name).or_else(|_| find(original.plain_name()))
            }
            None => find(&prototype.name),
        }
    }
}

impl Function {
    /// The code from its address up to the instruction at `end`, which follows no convention on the way out.
    pub fn until(self, end: u64) -> Result<Function, Error> {
        let module = self.module();
        let end = if module.span().contains(&end) {
            end
        } else {
            module.loaded(module.image.resolve_address(end)?.address)
        };
        Ok(Function { end: Some(end), ..self })
    }

    /// The module that holds it, or else the binary's own.
    pub(crate) fn module(&self) -> &os::Module {
        let process = self.binary.process();
        process.module_at(self.address).unwrap_or(&process.module)
    }

    /// What its port defines, if it has [bindings](crate::Session::bind).
    pub fn face(&self) -> Option<&crate::Face> {
        self.binding.as_ref().map(|it| &it.face)
    }

    /// The function that its port is a port of: itself, or its face.
    pub fn seen_by_port(&self) -> Function {
        let prototype = self.face().map_or(&self.prototype, |face| &face.prototype).clone();
        Function { prototype, binding: None, ..self.clone() }
    }

    /// Reads one initialiser for each parameter, in which `@name` is what a session or a symbol makes it.
    pub fn arguments(&self, texts: &[impl AsRef<str>]) -> Result<Vec<abi::Argument>, Error> {
        if self.binding.is_some() {
            return Err(Error::has_bindings());
        }
        let expand = |text: &str| self.binary.state().expand(self.binary.process(), text);
        let texts: Vec<String> = texts.iter().map(|text| expand(text.as_ref())).collect::<Result<_, _>>()?;
        Ok(self.prototype.arguments(&texts)?)
    }

    /// Its name without its class or a convention's decoration, which is what a port calls it.
    pub fn plain_name(&self) -> &str {
        let name = demangle::split(&self.face().map_or(&self.prototype, |face| &face.prototype).name).1;
        Decoration::split(name).filter(|(_, it)| *it != Decoration::Cdecl).map_or(name, |(plain, _)| plain)
    }
}

/// The function at a place, with the prototype that debug information has for it.
fn recorded(binary: &Binary, found: Resolved) -> Result<Option<Function>, Error> {
    let symbol = found.symbol.map(|symbol| &*symbol.name);
    let prototype = binary.names().prototype(found.address, symbol, binary.target())?;
    prototype.map(|prototype| Function::placed(binary, prototype, found)).transpose()
}

/// Parses a prototype, with a better error for a bare name or address.
pub(crate) fn parse(text: &str, declarations: &Declarations) -> Result<Prototype, Error> {
    let name = text.trim();
    let is_bare = !name.is_empty() && name.chars().all(|c| c.is_ascii_alphanumeric() || "_:?@$".contains(c));
    declarations.prototype(text).map_err(|error| {
        let example = match name {
            _ if !is_bare => return error.into(),
            _ if name.starts_with("0x") => format!("'int f(int x)' --at {name}"),
            _ => format!("'int {name}(int x)'"),
        };
        Error::NoTypes { name: name.into(), example }
    })
}

/// Says how a decoration contradicts the prototype. That is an error if it moves the arguments, because
/// the function would compute with garbage, and might then return as if all were well.
fn check(prototype: &Prototype, decoration: Decoration) -> Result<Option<String>, Error> {
    let (convention, bytes) = match decoration {
        Decoration::Cdecl => return Ok(None),
        Decoration::Stdcall(bytes) => (Convention::Stdcall, bytes),
        Decoration::Fastcall(bytes) => (Convention::Fastcall, bytes),
        Decoration::Vectorcall(bytes) => (Convention::Vectorcall, bytes),
    };
    let slot = prototype.target().pointer_size();
    let signature = Signature { convention: Some(convention), ..prototype.signature.clone() };
    let declared: usize = signature.parameters.iter().map(|each| each.ty.size().next_multiple_of(slot)).sum();
    let (used, named) = (prototype.plan(&[]), Prototype { signature, ..prototype.clone() }.plan(&[]));
    let text = format!("its decorated name says __{convention} with {bytes} bytes of parameters");
    if matches!(used.convention, Convention::Usercall | Convention::Userpurge) {
        Ok(None)
    } else if used.arguments != named.arguments {
        Err(Error::Decoration(format!("{text}, but the prototype is {}: {convention}?", used.convention)))
    } else if declared != bytes as usize {
        Ok(Some(format!("{text}, and the prototype has {declared}")))
    } else {
        Ok((used.callee_pops != named.callee_pops).then_some(text))
    }
}
