//! The C++ objects of a session: making them, passing them and deleting them.

use abi::{Argument, Declarations, Heap, Platform, Type, VirtualSlot};
use os::Guest;

use super::{ControlError, Session, Variable};
use crate::objects::{Allocator, Expression, GuestHeap, Tables};
use crate::{Error, Function, Object, Outcome, Prepared};

/// The room that an object gets if nothing tells its size.
const ROOM: usize = 64 << 10;

impl Session {
    /// The objects that it has made and not deleted, each after those that its constructor was given.
    pub fn objects(&self) -> &[Object] {
        &self.binary.state().objects
    }

    /// Makes an object with the guest's `operator new`: by its constructor, `Unit(100, 50)`, or from its fields,
    /// `Unit{100, 50}`. If that fails, nothing has changed.
    pub fn construct(&mut self, text: &str) -> Result<Object, Error> {
        self.atomically(|session| session.build(text, 0))
    }

    /// The object that a pointer leads into, by its vtable, such as one that the guest has made.
    pub fn object_at(&mut self, address: u64) -> Result<Object, Error> {
        let table = self.peek(address);
        let found = table.and_then(|table| self.binary.classes().by_vtable(table));
        let (class, table) =
            found.ok_or_else(|| Error::Object(format!("no object with a vtable is at {address:#x}")))?;
        let (address, class) = (address.wrapping_sub(table.offset.unwrap_or(0)), class.name.clone());
        let known = self.objects().iter().find(|it| it.address == address).cloned();
        Ok(known
            .unwrap_or_else(|| self.keep(Object { address, ty: self.scope.parse_type(&class).ok(), class })))
    }

    /// Destroys and frees an object through the deleting destructor in its vtable.
    pub fn delete(&mut self, object: &Object) -> Result<Outcome, Error> {
        self.destroy(object, false)
    }

    /// Does what MSVC's `delete[]` does to the array that the guest's `new[]` has made, and that begins with `first`.
    pub fn delete_array(&mut self, first: &Object) -> Result<Outcome, Error> {
        self.destroy(first, true)
    }

    fn destroy(&mut self, object: &Object, is_array: bool) -> Result<Outcome, Error> {
        if self.objects().iter().all(|it| it.address != object.address) {
            return Err(Error::Object(format!(
                "the {:?} at {:#x} is deleted already",
                object.class, object.address
            )));
        }
        let (target, slot) = (self.binary.target(), object.deleting_destructor(&self.binary, is_array)?);
        // Bit 0 of MSVC's argument frees the memory, and bit 1 says that it is an array.
        let (flags, count) = if target.platform == Platform::Msvc { ("unsigned flags", 2) } else { ("", 1) };
        let text = format!("struct object; void object::deleting_destructor({flags})");
        let mut function = Function::unplaced(&self.binary, Declarations::new(target).prototype(&text)?);
        function.dispatch(slot, self.entry(object.address, slot, &function)?);
        let arguments = [format!("bits:{:x}", object.address), if is_array { "3" } else { "1" }.into()];
        let prepared = self.prepare(&function, &arguments[..count], 0)?;
        let outcome = self.run(&prepared)?;
        self.state().objects.retain(|it| it.address != object.address);
        self.state().names.remove(&object.to_string()[1..]);
        Ok(outcome)
    }

    /// Makes the objects among the arguments. Each is passed as the base that its parameter points to, and a
    /// virtual function is the one that its own class has. `depth` counts the constructors that wait for this call.
    pub(crate) fn prepare(
        &mut self,
        function: &Function,
        arguments: &[impl AsRef<str>],
        depth: usize,
    ) -> Result<Prepared, Error> {
        let (mut function, mut texts, mut objects) = (function.clone(), Vec::new(), Vec::new());
        for (index, text) in arguments.iter().map(AsRef::as_ref).enumerate() {
            let parameter = function.prototype.signature.parameters.get(index).cloned();
            let object = match &parameter {
                Some(_) if Expression::parse(text).is_some() => Some(self.build(text, depth + 1)?),
                Some(it) if it.ty.as_pointer().is_some() => self.binary.state().object(text).cloned(),
                _ => None,
            };
            let Some((object, parameter)) = object.zip(parameter) else {
                texts.push(text.to_owned());
                continue;
            };
            let address = object.as_base(&self.binary, &parameter, &function.prototype.declarations)?;
            if let Some(slot) = function.slot.filter(|_| index == 0) {
                function.dispatch(slot, self.entry(address, slot, &function)?);
            }
            texts.push(format!("bits:{address:x}"));
            objects.extend(object.ty.map(|ty| (parameter.name, ty, object.address)));
        }
        function.binary = self.binary.clone();
        let mut prepared = Prepared::new(&function, &function.arguments(&texts)?)?;
        for (name, ty, address) in objects {
            let variable = Variable::at(name, ty, address);
            let before = self.with(|context| context.load(&variable)).ok();
            prepared.watch(variable, address, before);
        }
        Ok(prepared)
    }

    fn build(&mut self, text: &str, depth: usize) -> Result<Object, Error> {
        let unlike =
            || Error::Object("an object is written as Unit(1, 2) or Unit{1, 2}, at most 64 deep".into());
        let expression = Expression::parse(text).filter(|_| depth <= abi::MAX_DEPTH).ok_or_else(unlike)?;
        let (class, ty) = (expression.class, self.scope.parse_type(expression.class));
        let has_fields = expression.values.starts_with('{');
        let constructor =
            (!has_fields).then(|| expression.constructor(&self.binary, &self.scope)).transpose()?;
        let found = if ty.is_err() && has_fields { self.binary.class(class)?.cloned() } else { None };
        let is_blank = found.is_some() && matches!(&expression.arguments()[..], [] | ["0"]);
        let ty = if has_fields && !is_blank { Some(ty?) } else { ty.ok() };
        let size = ty.as_ref().map_or(ROOM, Type::size);
        // Debug information may know the class, as that of the constructor's `this`.
        let ty = ty.or_else(|| {
            let prototype = self.function(&format!("{:#x}", constructor.as_ref()?.address)).ok()?.prototype;
            let own =
                prototype.declarations.pointee(prototype.signature.parameters.first()?.ty.as_pointer()?);
            (own.is_complete() && own.size() <= size).then_some(own)
        });
        let allocator = Allocator::of(&self.binary)?;
        let address = self.with_heap(allocator, |heap| {
            let address = place(heap, &vec![0; size])?;
            for table in found.iter().flat_map(|class| &class.vtables) {
                heap.0
                    .write_word(address.wrapping_add(table.offset.unwrap_or(0)), table.address)
                    .map_err(failed)?;
            }
            Ok(address)
        })?;
        if let Some(constructor) = constructor {
            let this = format!("bits:{address:x}");
            let prepared =
                self.prepare(&constructor, &[&[&*this], &expression.arguments()[..]].concat(), depth)?;
            self.run(&prepared)?;
        } else if let Some(ty) = &ty {
            self.fill(&Variable::at(class.into(), ty.clone(), address), expression.values, true)?;
        }
        Ok(self.keep(Object { address, class: class.into(), ty }))
    }

    fn keep(&mut self, object: Object) -> Object {
        self.state().names.insert(object.to_string()[1..].into(), format!("bits:{:x}", object.address));
        self.state().objects.push(object.clone());
        object
    }

    /// Initialises a variable in memory, with its vtable pointers, strings and vectors, and gives its address. What
    /// it points to is from the guest's allocator if the guest may free it.
    pub(super) fn fill(
        &mut self,
        variable: &Variable,
        text: &str,
        is_the_guests: bool,
    ) -> Result<u64, Error> {
        let (binary, address) = (self.binary.clone(), self.with(|context| context.locate(variable))?);
        let parsed = self.scope.initialize(
            &variable.name,
            &variable.ty,
            &binary.state().expand(binary.process(), text)?,
        );
        let Argument { ty, data, blocks, .. } = parsed.map_err(|error| ControlError::syntax(text, error))?;
        let has_containers = ty.holds_container() || blocks.iter().any(|block| block.ty.holds_container());
        let allocator =
            if is_the_guests || has_containers { Allocator::of(&binary)? } else { Allocator::default() };
        let values = self.with_heap(allocator, |heap| {
            let mut allocate = |size: usize| match is_the_guests {
                true => heap.allocate(size as u64).map_err(failed),
                false => heap.0.allocate_zeroed(size as u64, 32).map_err(failed),
            };
            let addresses: Vec<u64> =
                blocks.iter().map(|it| allocate(it.ty.size())).collect::<Result<_, _>>()?;
            let (mut tables, blocks) = (Tables::default(), blocks.iter().zip(&addresses));
            let all = blocks.map(|(it, &at)| (&it.ty, &it.data, at)).chain([(&ty, &data, address)]);
            let linked = all.map(|(ty, data, at)| {
                let mut data = data.resolved(&addresses, binary.target().pointer_size());
                tables.add(&binary, ty, &mut |bytes| place(heap, bytes))?;
                tables.set(ty, &mut data);
                Ok((Variable::at(variable.name.clone(), ty.clone(), at), data, at))
            });
            linked.collect::<Result<Vec<_>, Error>>()
        })?;
        for (variable, data, at) in values {
            self.with(|context| context.store(&variable, &data.bytes))?;
            self.with_heap(allocator, |heap| variable.ty.store(heap, at, &data.contents, 0).map_err(failed))?;
        }
        Ok(address)
    }

    /// What a slot of the object at `address` holds.
    fn entry(&mut self, address: u64, slot: VirtualSlot, function: &Function) -> Result<u64, Error> {
        let table = self.peek(address.wrapping_add(slot.offset as u64)).filter(|_| slot.index != usize::MAX);
        let offset = (slot.index as u64).wrapping_mul(self.binary.process().word());
        table.and_then(|table| self.peek(table.wrapping_add(offset))).ok_or_else(|| {
            let name = &function.prototype.name;
            Error::Object(format!(
                "the object's vtable has no one slot for {name:?}; check its class, or give --slot"
            ))
        })
    }

    fn peek(&mut self, address: u64) -> Option<u64> {
        self.with(|context| Ok(context.guest.peek_word(address))).ok()?
    }

    fn with_heap<T>(
        &mut self,
        allocator: Allocator,
        work: impl FnOnce(&mut GuestHeap) -> Result<T, Error>,
    ) -> Result<T, Error> {
        self.with_guest(|guest: Guest, _, _| work(&mut GuestHeap(guest, allocator)))
    }
}

fn place(heap: &mut GuestHeap, bytes: &[u8]) -> Result<u64, Error> {
    let address = heap.allocate(bytes.len() as u64).map_err(failed)?;
    heap.write(address, bytes).map(|()| address).map_err(failed)
}

fn failed(_: os::Abort) -> Error {
    Error::Object("the guest's allocator failed; name another with --allocator".into())
}
