//! The manual's commands and examples, run as they are written. Each page has a folder of its own.

mod install;
mod page;

use std::fs;
use std::os::unix::fs::symlink;

use page::{Page, Shell};
use testkit::fixtures::{download, sample};

use super::*;

/// Runs a page in a folder with the files that the pages speak of, and those that `preparation` adds.
fn run_page(name: &str, preparation: &str) {
    let desk = tempfile::tempdir().unwrap();
    fs::create_dir_all(desk.path().join("target/release")).unwrap();
    for (name, original) in [
        ("game.dll", sample("game-x64.dll")),
        ("libport.so", built("port")),
        ("target/release/liblogic.so", built("logic")),
        ("target/release/libport.so", built("port")),
        ("target/release/libslipped_port.so", built("slipped_port")),
        ("chipmunk.dll", download("pymunk5-x86/pymunk/chipmunk.dll")),
        ("libp3dtool.dll", download("panda19-x86/panda3d/libp3dtool.dll")),
        ("RocketCore.dll", download("panda19-x86/panda3d/RocketCore.dll")),
        ("msvcr100.dll", download("panda19-x86/panda3d/MSVCR100.dll")),
        ("msvcp100.dll", download("panda19-x86/panda3d/MSVCP100.dll")),
        ("redist", download("ucrt-x64")),
    ] {
        symlink(original, desk.path().join(name)).unwrap();
    }
    let programs = Path::new(env!("CARGO_BIN_EXE_samebits")).parent().unwrap();
    let variables = vec![
        ("PATH", format!("{}:{}", programs.display(), std::env::var("PATH").unwrap())),
        ("CARGO_NET_OFFLINE", "true".into()),
        ("SAMEBITS", slashed(&repository(""))),
        ("WINEPREFIX", format!("{}/wine", env!("CARGO_TARGET_TMPDIR"))),
    ];
    let mut shell = Shell { folder: desk.path().into(), variables };
    shell.run(&format!("cp -r \"$SAMEBITS/sample\" .\n{preparation}"), 0);
    Page::read(name).run(&mut shell);
}

macro_rules! pages {
    ($($page:ident $(after $preparation:expr)?,)*) => {
        const PAGES: &[&str] = &[$(stringify!($page)),*];
        $(
            #[test]
            #[ignore = "second tier: needs the downloads, python3, clang-19, MinGW and Wine"]
            fn $page() {
                run_page(&path_of(stringify!($page)), concat!($($preparation)?));
            }
        )*
    };
}

fn path_of(page: &str) -> String {
    format!("docs/{}.md", page.replace('_', "-"))
}

pages! {
    arm64, checks, classes, commands, cpp, explain, ghidra, long_runs, names, own_cases, port, process, project,
    prototypes, replay, set_up, trace, unicorn, verify, walkthrough,
    dumps after include_str!("../fixtures/dump.sh"),
}

#[test]
fn some_test_runs_every_block() {
    let docs = fs::read_dir(repository("docs")).unwrap().map(|it| it.unwrap().file_name());
    let docs = docs.map(|it| format!("docs/{}", it.display())).filter(|it| it.ends_with(".md"));
    for name in docs.chain(["README.md".into()]) {
        let is_run = PAGES.iter().any(|it| path_of(it) == name) || install::PAGES.contains(&&*name);
        let page = Page::read(&name);
        assert_eq!(
            page.untested(is_run),
            [""; 0],
            "{name}: list it in `pages!`, and mark these as page.rs says"
        );
    }
}
