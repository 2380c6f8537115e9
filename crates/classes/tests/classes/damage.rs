//! RTTI that is broken or cyclic.

use std::fs;

use abi::Platform;
use fastrand::Rng;
use image::Image;
use samebits_classes::Classes;
use testkit::fixtures::Workshop;

use crate::generated::hierarchies;
use crate::{build, class, read, targets};

const SOURCE: &str = "
struct Unit { virtual int pay(); }; struct Citizen : Unit { Citizen(); int pay(); }; struct Tree { Tree(); virtual int grow(); };
int Unit::pay() { return 1; } int Citizen::pay() { return 2; } int Tree::grow() { return 3; }
Citizen::Citizen() {} Tree::Tree() {}
";

#[test]
#[ignore = "second tier: needs clang-19 and lld-19"]
fn a_bad_base_is_reported_at_its_place_and_spoils_no_other_class() {
    for target in targets().filter(|target| target.is_windows() && target.pointer_size() == 4) {
        let workshop = Workshop::default();
        let (path, _) = build(&workshop, target, SOURCE, "-O0");
        let (image, sound) = (Image::open(&path).unwrap(), read(&path));
        let own = class(&sound, "Citizen").type_info.unwrap();
        let (record, field) = match target.platform {
            Platform::Msvc => [image.resolve("??_R1A@?0A@EA@Unit@@8").unwrap().address; 2].into(),
            _ => (own, own + 8),
        };
        for (value, fault) in [(own, "its own base"), (0xdead_0000, "type")] {
            let (mut bytes, segment) = (fs::read(&path).unwrap(), image.segment_at(field).unwrap());
            let offset = segment.file_range.start + (field - segment.address) as usize;
            bytes[offset..][..4].copy_from_slice(&(value as u32).to_le_bytes());
            let found = Classes::read(&Image::from_bytes(bytes).unwrap(), image.base);
            let parts = [&format!("{record:#x}"), "Citizen", fault];
            let is_told = |text: String| parts.iter().all(|part| text.contains(part));
            assert!(
                found.problems.iter().any(|it| is_told(it.to_string())),
                "{target}: {:?}",
                found.problems
            );
            assert!(class(&found, "Citizen").bases.is_empty());
            assert!(["Citizen", "Tree"].iter().all(|name| class(&found, name).vtables[0].slots.len() == 1));
        }
    }
}

#[test]
#[ignore = "second tier: needs clang-19 and lld-19"]
fn cells_copied_at_random_cause_no_panic() {
    let (mut rng, mut problems) = (Rng::with_seed(1), 0);
    for target in targets() {
        let workshop = Workshop::default();
        let sound = fs::read(build(&workshop, target, &hierarchies(3, 2), "-O1").0).unwrap();
        for _ in 0..200 {
            let mut bytes = sound.clone();
            for _ in 0..20 {
                let [from, to] = [(); 2].map(|()| 4 * rng.usize(0x100..bytes.len() / 4));
                bytes.copy_within(from..from + 4, to);
            }
            let Ok(image) = Image::from_bytes(bytes) else { continue };
            let found = Classes::read(&image, image.ghidra_base());
            found.to_c(&(0..found.classes.len()).collect::<Vec<_>>());
            problems += found.problems.len();
        }
    }
    assert!(problems > 0);
}

#[test]
#[ignore = "second tier: needs clang-19 and lld-19"]
fn a_function_after_zeros_in_a_plain_table_is_no_vtable() {
    let row = |zeros| {
        format!(
            "struct {{ const char *name; void *unused[{zeros}]; void (*act)(); }} row{zeros} __attribute__((used)) = {{ \"a\", {{}}, act }};"
        )
    };
    let source = format!("void act() {{}} extern \"C\" {{ {} }}", (1..6).map(row).collect::<String>());
    for target in targets().filter(|target| !target.is_windows()) {
        let workshop = Workshop::default();
        let found = read(&build(&workshop, target, &source, "-O1").0);
        assert!(found.classes.is_empty(), "{target}: {:?}", found.classes);
    }
}
