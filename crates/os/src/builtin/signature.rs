//! From a Rust function's types to the guest's arguments and result.
//!
//! `u64` is as wide as the guest's pointers, and `i64` has 64 bits everywhere. A last parameter of type
//! [`Arguments`] takes the variable ones.

use crate::Guest;
use crate::cpu::{Arguments, Returned};
use crate::guest::Result;

pub(super) trait Parameter: Sized {
    fn take(guest: &mut Guest, arguments: &mut Arguments) -> Result<Self>;
}

pub(super) trait Answer {
    fn give(self) -> Returned;
}

macro_rules! types {
    ($($type:ty: |$guest:ident, $arguments:ident| $take:expr, |$value:ident| $give:expr;)*) => {$(
        impl Parameter for $type {
            fn take($guest: &mut Guest, $arguments: &mut Arguments) -> Result<Self> {
                $take
            }
        }

        impl Answer for $type {
            fn give(self) -> Returned {
                let $value = self;
                $give
            }
        }
    )*};
}

types! {
    u64: |guest, all| Ok(all.integer(guest, guest.process.word())? & guest.process.word_mask()),
        |value| Returned::Word(value);
    i64: |guest, all| Ok(all.integer(guest, 8)? as i64), |value| Returned::Long(value as u64);
    u32: |guest, all| Ok(all.integer(guest, 4)? as u32), |value| Returned::Word(value.into());
    i32: |guest, all| Ok(all.integer(guest, 4)? as i32), |value| Returned::Word((value as u32).into());
    bool: |guest, all| Ok(all.integer(guest, 4)? as u32 != 0), |value| Returned::Word(value.into());
    f32: |guest, all| all.float(guest), |value| Returned::Float(value);
    f64: |guest, all| all.double(guest), |value| Returned::Double(value);
}

impl Parameter for Arguments {
    fn take(guest: &mut Guest, arguments: &mut Arguments) -> Result<Self> {
        Ok(arguments.variable(guest))
    }
}

impl Answer for Returned {
    fn give(self) -> Returned {
        self
    }
}

impl Answer for () {
    fn give(self) -> Returned {
        Returned::Nothing
    }
}

/// A function that the guest can call. `Types` are those of its parameters.
pub(super) trait Signature<Types>: Send + Sync + 'static {
    fn apply(&self, guest: &mut Guest, arguments: &mut Arguments) -> Result<Returned>;
}

macro_rules! signatures {
    () => { signatures!(@one); };
    ($first:ident $($rest:ident)*) => {
        signatures!(@one $first $($rest)*);
        signatures!($($rest)*);
    };
    (@one $($type:ident)*) => {
        impl<Function, Output: Answer, $($type: Parameter),*> Signature<($($type,)*)> for Function
        where
            Function: Fn(&mut Guest, $($type),*) -> Result<Output> + Send + Sync + 'static,
        {
            #[allow(non_snake_case, unused_variables)]
            fn apply(&self, guest: &mut Guest, arguments: &mut Arguments) -> Result<Returned> {
                $(let $type = $type::take(guest, arguments)?;)*
                self(guest, $($type),*).map(Answer::give)
            }
        }
    };
}

signatures!(A B C D E F G H I);
