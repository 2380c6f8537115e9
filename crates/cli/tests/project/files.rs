//! Project files as users write and save them.

use testkit::fixtures::sample;

use super::*;

#[test]
fn a_mistake_names_its_line() {
    let mistakes = [
        ("version = 1", "version = 2", "newer"),
        ("fpu = \"d3d9\"", "fpu = \"d3d7\"", "d3d8"),
        ("fpu = \"d3d9\"", "sha256 = \"00\"", "not the build"),
        ("fpu = \"d3d9\"", "lib = \"C:\\games\"", "single quotes"),
        ("fpu = \"d3d9\"", "lib = \"bin\\new\"", "single quotes"),
        ("fpu = \"d3d9\"", "types = 'absent.h'", "absent.h"),
        ("fpu = \"d3d9\"", "lib = 'absent'", "absent"),
        ("fpu = \"d3d9\"", "abi = 'vax'", "vax"),
        ("fpu = \"d3d9\"", "fpcr = 0", "only ARM64"),
        ("fpu = \"d3d9\"", "port = 'absent'", "absent"),
        ("fpu = \"d3d9\"", "command = '\"open'", "quote"),
        ("logic-x87.exe", "absent.exe", "absent.exe"),
        ("logic-x87.map", "absent.map", "absent.map"),
        ("size = 0x1800", "size = 'large'", "whole number"),
        ("float energy", "float hunger", "another field"),
        ("\"this.gold\"", "\"this.energy\"", "`energy` is there already"),
        ("inputs.gold = \"this.gold\"", "ticks = 1e6", "100000 ticks"),
        ("inputs.gold = \"this.gold\"", "symbol = 'a b'", "choose another"),
        ("inputs.gold = \"this.gold\"", "until = 0x1", "0x1"),
        ("inputs.gold = \"this.gold\"", "cases_from = 'absent.csv'", "absent.csv"),
        ("0x84 = \"float energy\"", "0x82 = \"float energy\"", "ends at 0x84"),
        ("0x84 = \"float energy\"", "0x84 = \"flaot energy\"", "flaot"),
        ("0x1200 = \"short age\"", "0x17ff = \"short age\"", "ends at 0x1800"),
        ("set = \"this.kind = @kind\"", "sett = \"this.kind = @kind\"", "`set`"),
        ("set = \"this.kind = @kind\"", "set = \"this.kind = @kidn\"", "kidn"),
        ("\"this.gold\"", "\"this.silver\"", "silver"),
        ("\"this.hunger = 0..1\"", "\"this.hunger = 1..0\"", "empty"),
        (r#""this.gold""#, r#""0x10: int""#, "cannot bind"),
        (r#""this.gold""#, r#""[0x10]+4: int""#, "cannot bind"),
        ("inputs.gold = \"this.gold\"", "outputs.gold = '0x10: int'", "cannot bind"),
        ("@house, NULL", "@castle, NULL", "castle"),
        ("inputs.gold", "inputs.struct", "choose another"),
        ("inputs.gold = \"this.gold\"", "inputs.gold = this.gold", "this.gold"),
        ("inputs.gold = \"this.gold\"", "range.silver = \"1\"", "no input"),
        ("next_goal(Citizen *this)", "next_gaol(Citizen *this)", "next_goal"),
    ];
    for (from, to, part) in mistakes {
        let project = sample_project();
        let line = project[..project.find(from).unwrap()].matches('\n').count() + 1;
        let run = Folder::new(project.replacen(from, to, 1)).run("check next_goal --binary x87 --cases 9");
        let is_named = run.errors.contains(&format!("samebits.toml:{line}: ")) && run.errors.contains(part);
        assert!(run.status == 2 && is_named, "{to} on line {line}: {}", run.errors);
    }
}

#[test]
fn a_file_reads_the_same_as_windows_editors_save_it() {
    let windows = format!("\u{FEFF}{}", sample_project().replace('\n', "\r\n"));
    let wide: Vec<u8> = windows.encode_utf16().flat_map(u16::to_le_bytes).collect();
    let backslashes = sample_project().replace("/logic-", "\\\\logic-");
    let table = |bytes: &[u8]| Folder::new(bytes).run("check spawn --cases 50").text;
    let clean = table(sample_project().as_bytes());
    assert!(clean.contains("2 of 2"));
    [windows.as_bytes(), &wide, backslashes.as_bytes()]
        .into_iter()
        .for_each(|bytes| assert_eq!(table(bytes), clean));
}

#[test]
fn a_name_that_selects_nothing_is_no_pass() {
    let folder = Folder::new(sample_project());
    for line in ["check spawn nothing", "check --only spaw", "check --binary x99", "check missing.toml"] {
        assert_eq!(folder.run(line).status, 2, "{line}");
    }
}

#[test]
fn a_first_version_takes_plain_checks_and_is_never_overwritten() {
    let (folder, game) = (Folder::new(""), slashed(&sample("game-x87.dll")));
    assert_eq!((folder.run_words(["init", &game]).status, folder.read("samebits.toml")), (2, String::new()));
    std::fs::remove_file(folder.path("samebits.toml")).unwrap();
    assert_eq!(folder.run_words(["init", &game, "--fpu", "d3d9"]).status, 0);
    let check = "[checks.ease]\nfunction = \"float ease(float t)\"\nrange.t = \"0.001..1000\"\ncases = 2e3\n";
    std::fs::write(folder.path("samebits.toml"), folder.read("samebits.toml") + check).unwrap();
    let status = |more: &[&str]| {
        folder.run_words(["check", "--against", &slashed(&built("port"))].iter().chain(more).copied()).status
    };
    assert_eq!((status(&[]), status(&["--fpu", "0x027f"])), (0, 1));
}

#[test]
fn other_commands_take_the_binarys_settings() {
    let set_up = "fpu = \"d3d9\"\nobjects.lander = \"g_lander: Lander\"\nset = [\"lander.fuel = 9\", \"g_dt: float = 0.5\"]";
    let folder = Folder::new(sample_project().replace("fpu = \"d3d9\"", set_up));
    let call = |more: &[&str]| {
        folder
            .run_words(["call", "x87", "void tick_lander(float)", "1", "--json"].iter().chain(more).copied())
    };
    let json = call(&["--show", "lander.fuel"]).json();
    assert_eq!(
        (&json["shown"]["lander.fuel"]["value"], &json["float_mode"]["x87"]),
        (&8.5.into(), &"0x007f".into()),
        "{json}"
    );
    assert_eq!(call(&["--fpu", "0x037f"]).json()["float_mode"]["x87"], "0x037f");
    assert_eq!(call(&["--no-project"]).status, 2);
    assert!(folder.run("info x64 spawn").text.contains("spawn"));
}

#[test]
fn a_path_without_end_is_refused() {
    let project = format!(
        "binaries.game.path = '{}'\n[checks.c]\nfunction = 'struct N {{ struct N *n; }}; int tile_of(int p)'\n\
         objects.o = 'struct N'\noutputs.x = 'o{}'",
        slashed(&sample("game-x64.dll")),
        ".n".repeat(300_000)
    );
    let run = Folder::new(project).run("check");
    assert!(run.status == 2 && run.errors.contains("more than 256 members"), "{:.300}", run.errors);
}
