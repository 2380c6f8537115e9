//! Structures of which only the size and some fields are known.

use std::collections::HashSet;
use std::fmt::{self, Write};
use std::str::FromStr;

use abi::{Declarations, Kind};

use super::text::number;
use crate::control::{UNKNOWN, cut};
use crate::{ControlError, Entry, Error};

/// A half-known structure, written `Citizen[0x1800]: 0x10 = Kind *kind; 0x80 = float hunger`.
#[derive(Clone, Debug)]
pub struct Structure {
    /// Its name, and its size as the text.
    pub whole: Entry,
    /// Each known field's offset as the name, and its declaration in C.
    pub fields: Vec<Entry>,
}

impl FromStr for Structure {
    type Err = &'static str;

    fn from_str(text: &str) -> Result<Structure, Self::Err> {
        let form = "write NAME[SIZE]: OFFSET = FIELD; …, as in 'Unit[0x200]: 0x80 = float hunger'";
        let (whole, fields) = cut(text, ':');
        let whole = whole.strip_suffix(']').and_then(|it| it.split_once('[')).ok_or(form)?;
        let fields = fields.unwrap_or_default().split(';').filter(|it| !it.trim().is_empty());
        let fields = fields.map(|it| {
            it.split_once('=').map(|(offset, field)| (offset.trim(), field.trim()).into()).ok_or(form)
        });
        Ok(Structure { whole: whole.into(), fields: fields.collect::<Result<_, _>>()? })
    }
}

impl fmt::Display for Structure {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        write!(f, "{}[{}]:", self.whole.name, self.whole.text)?;
        self.fields.iter().try_for_each(|it| write!(f, " {} = {};", it.name, it.text))
    }
}

impl Structure {
    /// `scope` with some more. Each can point to any other, and hold the earlier ones.
    pub(crate) fn declare(all: &[Structure], mut scope: Declarations) -> Result<Declarations, Error> {
        for Structure { whole, .. } in all {
            scope = whole.blame(|| Ok(scope.extended(&format!("typedef struct {0} {0};", whole.name))?))?;
        }
        all.iter().try_fold(scope, |scope, it| {
            it.whole.blame(|| {
                let definition = it.definition(&scope)?;
                Ok(scope.extended(&definition)?)
            })
        })
    }

    fn definition(&self, scope: &Declarations) -> Result<String, Error> {
        let read = |text: &str| number::<usize>(text).map_err(|why| ControlError::syntax(text, why));
        let size = read(&self.whole.text)?;
        let mut fields: Vec<(usize, &Entry)> = self
            .fields
            .iter()
            .map(|it| Ok((it.blame(|| read(&it.name))?, it)))
            .collect::<Result<_, Error>>()?;
        fields.sort_by_key(|it| it.0);
        let (mut body, mut end, mut names) = (String::new(), 0, HashSet::new());
        let gap = |from: usize, to: usize| {
            if from < to { format!("uint8_t {UNKNOWN}{from:x}[{}]; ", to - from) } else { String::new() }
        };
        for (offset, field) in fields {
            let refuse = |why: String| field.refuse(why);
            let declaration = field.text.trim_end_matches(';');
            let alone = scope
                .parse_type(&format!("struct {{ {declaration}; }}"))
                .map_err(|error| refuse(error.problem.to_string()))?;
            let length = match alone.kind() {
                Kind::Record(record)
                    if let [abi::Field { name: Some(name), bits: None, ty, .. }] = &record.fields[..] =>
                {
                    if !names.insert(name.clone()) {
                        return Err(refuse(format!("another field is called `{name}`")));
                    }
                    ty.size()
                }
                _ => return Err(refuse("declare one field with its name, as in \"float hunger\"".into())),
            };
            if offset < end || offset.saturating_add(length) > size {
                let why = if offset < end {
                    format!("the field before it ends at {end:#x}")
                } else {
                    format!("the structure ends at {size:#x}")
                };
                return Err(refuse(format!("it cannot be at {offset:#x}, since {why}")));
            }
            _ = write!(body, "{}{declaration}; ", gap(end, offset));
            end = offset + length;
        }
        Ok(format!("struct __attribute__((packed)) {} {{ {body}{} }};", self.whole.name, gap(end, size)))
    }
}
