//! The strings and vectors of the C++ standard libraries.

mod flat;
mod memory;

use std::collections::BTreeMap;
use std::{fmt, str::FromStr};

pub use flat::{TEXT_CAPACITY, VECTOR_CAPACITY};
pub use memory::{Heap, Unreadable};

use crate::types::{Definition, Member, lay_out};
use crate::{Arch, Data, Integer, Kind, Platform, Problem, Scalar, Target, Type};

/// The elements of each container in a value, by the container's offset. One that is not here is empty.
pub type Contents = BTreeMap<usize, Data>;

/// An implementation of the standard library, in a release build.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Library {
    /// Visual Studio 2003 and 2005, and 2008 with `_SECURE_SCL=0`.
    Vs2005,
    /// Visual Studio 2008, with the checked iterators that are its default.
    Vs2008,
    /// Visual Studio 2010.
    Vs2010,
    /// Visual Studio 2012 and 2013.
    Vs2012,
    /// Visual Studio 2015 and later.
    Vs2015,
    /// GCC's, from version 5 on.
    Libstdcxx,
    /// GCC's with its older strings, which copy on write.
    LibstdcxxOld,
    /// LLVM's.
    Libcxx,
    /// LLVM's with the pointer first in a string, as on Apple's ARM processors.
    LibcxxAlternate,
}

const NAMES: [(Library, &str); 9] = [
    (Library::Vs2005, "vs2005"),
    (Library::Vs2008, "vs2008"),
    (Library::Vs2010, "vs2010"),
    (Library::Vs2012, "vs2012"),
    (Library::Vs2015, "vs2015"),
    (Library::Libstdcxx, "libstdc++"),
    (Library::LibstdcxxOld, "libstdc++-old"),
    (Library::Libcxx, "libc++"),
    (Library::LibcxxAlternate, "libc++-alternate"),
];

impl Library {
    /// The one that today's compilers use for `target`.
    pub fn usual(target: Target) -> Library {
        match (target.platform, target.arch) {
            (Platform::Msvc, _) => Library::Vs2015,
            (Platform::Apple, Arch::Arm64) => Library::LibcxxAlternate,
            (Platform::Apple, _) | (Platform::MinGw, Arch::Arm64) => Library::Libcxx,
            _ => Library::Libstdcxx,
        }
    }

    fn is_microsoft(self) -> bool {
        self <= Library::Vs2015
    }
}

impl fmt::Display for Library {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(NAMES[*self as usize].1)
    }
}

impl FromStr for Library {
    type Err = String;

    fn from_str(name: &str) -> Result<Self, String> {
        let name = match &*name.to_ascii_lowercase() {
            "vs2003" => "vs2005".into(),
            "vs2013" => "vs2012".into(),
            "vs2017" | "vs2019" | "vs2022" | "vs2026" => "vs2015".into(),
            name => name.to_owned(),
        };
        let found = NAMES.iter().find(|(_, known)| *known == name).map(|(library, _)| *library);
        found.ok_or_else(|| format!("choose one of {}", NAMES.map(|(_, name)| name).join(", ")))
    }
}

/// What follows `std::`, and the inline namespace in which a library keeps its version.
pub fn in_std(name: &str) -> Option<&str> {
    let rest = name.strip_prefix("std::")?;
    Some(
        ["__cxx11::", "__1::", "__ndk1::"]
            .iter()
            .find_map(|inline| rest.strip_prefix(inline))
            .unwrap_or(rest),
    )
}

/// A `std::basic_string` or a `std::vector`.
#[derive(Clone, Debug)]
pub struct Container {
    /// What it holds. A vector whose elements have no known size can only be empty.
    pub element: Type,
    /// Whether it is a string.
    pub is_string: bool,
    /// Whose layout it has.
    pub library: Library,
    /// In its [flat](Type::flat) form, the most elements that it has room for.
    pub capacity: Option<usize>,
    /// The size of a pointer.
    word: usize,
}

impl Container {
    pub(crate) fn new(element: Type, is_string: bool, library: Library, target: Target) -> Self {
        Self { element, is_string, library, capacity: None, word: target.pointer_size() }
    }

    /// The words before those that matter, which hold an allocator or the means to check iterators.
    fn leading_words(&self) -> usize {
        match self.library {
            Library::Vs2008 if !self.is_string => 3,
            Library::Vs2005 | Library::Vs2008 => 1,
            _ => 0,
        }
    }

    fn words(&self) -> usize {
        let own = match self.library {
            Library::LibstdcxxOld if self.is_string => 1,
            library if self.is_string && library <= Library::Libstdcxx => 2 + memory::SHORT / self.word,
            _ => 3,
        };
        self.leading_words() + own + usize::from(self.library == Library::Vs2010)
    }

    /// Its type, as the library lays it out.
    pub(crate) fn ty(self, name: &str, target: Target) -> Result<Type, Problem> {
        let members = vec![Member::new("words", size_type(target).array(self.words())?)];
        Ok(lay_out(&Definition::plain(name, members), target)?.into_container(self))
    }
}

fn size_type(target: Target) -> Type {
    let integer = Scalar::Integer(Integer { signed: false, character: false });
    Type::scalar("size_t", integer, target.pointer_size(), target)
}

impl Type {
    /// The container that it is, if it is one.
    pub fn as_container(&self) -> Option<&Container> {
        self.class()?.container.as_ref()
    }

    /// The containers in it, with their offsets. Those within other containers are not among them.
    pub fn containers(&self) -> Vec<(usize, &Type)> {
        fn collect<'a>(ty: &'a Type, offset: usize, found: &mut Vec<(usize, &'a Type)>) {
            match ty.kind() {
                _ if !ty.holds_container() => {}
                _ if ty.as_container().is_some() => found.push((offset, ty)),
                Kind::Array(element, count) => {
                    (0..*count).for_each(|index| collect(element, offset + index * element.size(), found));
                }
                Kind::Record(record) => {
                    record.fields.iter().for_each(|it| collect(&it.ty, offset + it.offset, found))
                }
                _ => {}
            }
        }
        let mut found = Vec::new();
        collect(self, 0, &mut found);
        found
    }
}
