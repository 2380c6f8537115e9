//! Functions with Rust's types, for a port's own tests.
//!
//! ```
//! use samebits::{Binary, Data, Options};
//!
//! #[derive(Clone, Copy, Debug, PartialEq, Data)]
//! struct Vec3 { x: f32, y: f32, z: f32 }
//!
//! # let path = concat!(env!("CARGO_MANIFEST_DIR"), "/../../sample/bin/game-x64.dll");
//! let game = Binary::load(path, Options::default())?;
//!
//! let mut normalize = game.typed::<fn(*mut Vec3) -> f32>("vec_normalize")?;
//! let mut v = Vec3 { x: 0.0, y: 0.0, z: 4.0 };
//! assert_eq!((normalize.call(&mut v)?, v.z), (4.0, 1.0));
//!
//! game.typed::<fn(i32) -> i32>("tile_of")?.verify(|position| position / 24)?.assert_match();
//! # Ok::<(), samebits::Error>(())
//! ```

mod data;
mod layout;
mod port;
mod signature;

use std::marker::PhantomData;

pub use data::{Address, Data, Reader, Writer, structure};
use layout::Layout;
pub use signature::{Parameter, Signature};

use crate::verify::Settings;
use crate::{Binary, Caller, Context, Error, Function, Prepared, Session, Typed};

/// A function with the signature `S`, such as `fn(*const Vec3, f32) -> f32`. A `*const T` in it is passed as
/// `&T`, and a `*mut T` as `&mut T`. Every call starts from the binary's state, and changes nothing in it.
pub struct TypedFunction<S> {
    /// What its `verify` runs with.
    pub settings: Settings,
    function: Function,
    /// The elements behind the pointers that do not have one.
    counts: Vec<(String, usize)>,
    /// For calls. A function with bindings has none.
    caller: Option<(Caller, Layout)>,
    signature: PhantomData<S>,
}

impl Binary {
    /// The function that a prototype or a name gives, with Rust's types. A name whose types the binary does
    /// not know gets those of `S`, and the binary's usual convention.
    pub fn typed<S: Signature>(&self, function: &str) -> Result<TypedFunction<S>, Error> {
        match self.function(function) {
            Err(Error::NoTypes { .. } | Error::Untold { .. }) if !function.contains(['(', ':']) => {
                let text = S::prototype(if function.starts_with("0x") { "f" } else { function });
                crate::text::address_in_place_of_name(function)
                    .map_or_else(|| self.function(&text), |at| self.function_at(&text, at))
            }
            found => found,
        }?
        .typed()
    }
}

impl Function {
    /// The same function with Rust's types, whose scalars must be the prototype's.
    pub fn typed<S: Signature>(&self) -> Result<TypedFunction<S>, Error> {
        let counts = layout::counts::<S>(&self.seen_by_port().prototype)?;
        let mut typed = TypedFunction {
            settings: Settings::default(),
            function: self.clone(),
            counts,
            caller: None,
            signature: PhantomData,
        };
        if self.face().is_none() {
            let prepared = Prepared::new(self, &crate::verify::blank(&self.prototype, &typed.counts)?)?;
            let layout = Layout::new::<S>(&crate::verify::Shape::of(&prepared)?, &self.prototype)?;
            typed.caller = Some((Caller::new(prepared)?, layout));
        }
        Ok(typed)
    }
}

impl<S: Signature> TypedFunction<S> {
    /// The function without those types.
    pub fn function(&self) -> &Function {
        &self.function
    }

    /// Another handle, with a machine of its own, for another thread.
    pub fn try_clone(&self) -> Result<TypedFunction<S>, Error> {
        Ok(TypedFunction { settings: self.settings.clone(), ..self.function.typed()? })
    }

    /// Limits an input in `verify`, as `--range` does: `.range("t", "0..1")`.
    pub fn range(mut self, name: &str, values: &str) -> Self {
        self.settings.ranges.push((name.into(), values.into()));
        self
    }

    /// Has `verify` take any NaN for any other, as a port with plain operators needs.
    pub fn any_nan(mut self) -> Self {
        self.settings.any_nan = true;
        self
    }

    #[inline]
    fn caller(&mut self) -> Result<&mut (Caller, Layout), Error> {
        self.caller.as_mut().ok_or_else(Error::has_bindings)
    }
}

impl Typed {
    /// The value as a Rust type with the same scalars.
    pub fn get<T: Data>(&self) -> Result<T, Error> {
        Ok(T::read(&mut Reader::new(&self.bytes, &layout::places::<T>(&self.ty, "the value")?)))
    }
}

impl Context<'_, '_> {
    /// The value at a place, such as `g_dt` or `[esp+4]`.
    pub fn read_as<T: Data>(&mut self, place: &str) -> Result<T, Error> {
        self.get(&format!("{place}: {}", T::declare("")))?.get()
    }

    /// Writes a value to a place.
    pub fn write_as<T: Data>(&mut self, place: &str, value: &T) -> Result<(), Error> {
        let variable = self.variable(&format!("{place}: {}", T::declare("")))?;
        let mut bytes = self.load(&variable)?.bytes;
        value.write(&mut Writer::new(&mut bytes, &layout::places::<T>(&variable.ty, place)?));
        self.store(&variable, &bytes)
    }
}

impl Session {
    /// The value at a place in memory, such as `g_dt` or `[g_world]+0x80`.
    pub fn read<T: Data>(&mut self, place: &str) -> Result<T, Error> {
        self.with(|context| context.read_as(place))
    }

    /// [Sets](Self::set) a place to a value.
    pub fn write<T: Data>(&mut self, place: &str, value: &T) -> Result<(), Error> {
        let ty = self.with(|context| context.variable(&format!("{place}: {}", T::declare(""))))?.ty;
        let mut typed = Typed::new(ty.clone(), vec![0; ty.size()]);
        value.write(&mut Writer::new(&mut typed.bytes, &layout::places::<T>(&ty, place)?));
        self.set(&format!("{place}: {} = {}", T::declare(""), typed.value()))
    }
}
