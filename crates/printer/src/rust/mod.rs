//! The port as Rust.

mod body;
mod effects;
mod export;
mod float;
mod hints;
mod integer;
mod lengths;
mod library;
pub mod names;
mod nans;
mod package;
mod parameters;
mod recorded;
mod signs;
mod tables;
mod text;
mod values;

use std::rc::Rc;

use ir::Value;
use rustc_hash::{FxHashMap, FxHashSet};

pub use package::Port;
pub use recorded::{Case, Object, Recorded};

use crate::evaluate::{Findings, Space};
use crate::flow::{Callee, Function};
use crate::interface::{Interface, Number, Shape, number_of};
use crate::routines::{Routine, Routines};
use crate::{Guest, Job, Refusal};
use library::Library;
use names::Names;
use tables::Tables;

/// A function, with all that its text depends on.
struct Program<'a> {
    job: &'a Job,
    interface: &'a Interface,
    function: &'a Function,
    findings: &'a Findings,
    /// The safe function's name.
    name: String,
    /// The x87 control word at the call, which is that of the type `St`.
    control: u32,
    /// Every value in use, in order.
    values: Vec<Value>,
    signed: FxHashSet<Value>,
    hints: FxHashMap<Value, String>,
    /// The names that are taken.
    names: Names,
    /// The other functions, and their names.
    routines: &'a Routines,
    routine_names: &'a FxHashMap<usize, String>,
    /// For each array, the lengths of it and of those in it, if it has any in it.
    dimensions: Vec<Vec<usize>>,
    /// How each array and each stub is written.
    arrays: Vec<String>,
    stubs: Vec<String>,
    tables: &'a Tables,
}

/// The source files of a function and of the routines that it needs.
pub fn write(main: &Routine, routines: &Routines, guest: &mut dyn Guest) -> Result<Library, Refusal> {
    let (mut all, mut names, mut routine_names) =
        (vec![main], main.interface.names.clone(), FxHashMap::default());
    let mut wishes = vec![names.fresh(&names::snake(&main.job.name))];
    while let Some(number) = all.iter().flat_map(|it| it.callees()).find_map(|it| match it {
        Callee::Routine(number) if !routine_names.contains_key(&number) => Some(number),
        _ => None,
    }) {
        let routine = &*routines.list[number];
        all.push(routine);
        wishes.push(names.fresh(&names::snake(&routine.job.name)));
        routine_names.insert(number, wishes[all.len() - 1].clone());
    }
    let tables = Tables::new(&all, guest, &mut names);
    let programs = all
        .iter()
        .zip(wishes)
        .map(|(it, name)| Program::new(it, name, (routines, &routine_names), &tables, names.clone(), guest));
    library::write(&Vec::from_iter(programs), guest)
}

impl<'a> Program<'a> {
    fn new(
        Routine { job, interface, function, findings }: &'a Routine,
        name: String,
        (routines, routine_names): (&'a Routines, &'a FxHashMap<usize, String>),
        tables: &'a Tables,
        mut names: Names,
        guest: &dyn Guest,
    ) -> Program<'a> {
        interface.regions.iter().for_each(|it| names.reserve(&it.name));
        let each = findings.arrays.iter().map(|array| match array.space {
            _ if array.bytes.is_empty() => Default::default(),
            Space::Region(region) if let Some(own) = interface.regions.get(region) => {
                let field = own.shape.around(array.bytes.start as usize).find(|it| {
                    array.bytes == (it.offset as i64..(it.offset + it.shape.size) as i64)
                        && it.shape.innermost().is_some_and(|it| Rc::ptr_eq(it, &array.element))
                });
                field.map_or((own.name.clone(), Vec::new()), |it| {
                    (own.name.clone() + &it.path, it.shape.dimensions())
                })
            }
            _ if job.start.stack.contains(&(array.bytes.start as u64)) => (names.fresh("buffer"), Vec::new()),
            _ => (format!("globals.{}", names::global(guest, array.bytes.start as u64)), Vec::new()),
        });
        let (arrays, dimensions): (Vec<_>, _) = each.unzip();
        let values = function.values();
        Program {
            job,
            interface,
            function,
            findings,
            name,
            control: guest.x87_env(job.start.at.mode).masked().x87_control().into(),
            signed: signs::signed(function, &values),
            hints: hints::hints(function, &values, interface.result.as_ref(), &arrays),
            values,
            stubs: findings.stubs.iter().map(|it| names.fresh(&names::snake(&it.name))).collect(),
            names,
            routines,
            routine_names,
            dimensions,
            arrays,
            tables,
        }
    }
}

impl Program<'_> {
    /// The type that the safe function returns.
    fn result(&self) -> Option<&Rc<Shape>> {
        self.interface
            .result
            .as_ref()
            .filter(|_| self.findings.returned.is_none() && !self.findings.returns_index)
    }

    fn null_flag(&self, region: usize) -> String {
        format!("{}_is_null", self.interface.regions[region].name.trim_end_matches('_'))
    }

    /// How to call a function, and the types that it takes.
    fn callee(&self, callee: Callee) -> (String, Vec<Number>) {
        let (name, interface) = match callee {
            Callee::Stub(stub) => {
                return (
                    self.stubs[stub].clone(),
                    self.stub_parameters(stub).into_iter().flatten().collect(),
                );
            }
            Callee::Routine(number) => (&self.routine_names[&number], &self.routines.list[number].interface),
            Callee::Itself => (&self.name, self.interface),
        };
        let path = if self.interface.regions.iter().any(|it| it.name == *name) { "crate::" } else { "" };
        (
            format!("{path}{name}"),
            interface.regions[..interface.parameters].iter().map(|it| it.shape.number_type()).collect(),
        )
    }

    /// The type in which a stub is given each argument, unless that is left out.
    fn stub_parameters(&self, stub: usize) -> Vec<Option<Number>> {
        let parameters = self.findings.stubs[stub].known.iter().flat_map(|it| &it.0.signature.parameters);
        let word = Number::unsigned(self.job.start.slots[self.job.start.sp.index()]);
        let each = parameters.enumerate().map(|(at, it)| {
            (!self.findings.withheld.contains(&(stub, at))).then(|| number_of(&it.ty).unwrap_or(word))
        });
        each.collect()
    }
}
