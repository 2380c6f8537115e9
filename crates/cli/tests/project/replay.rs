//! Recordings, and checks against them.

use testkit::fixtures::sample;

use super::*;

const DOT: &str = "struct V { float x, y, z; }; float vec_dot(const struct V *a, const struct V *b)";

fn with_game(folder: &Folder, command: &str, game: &str, prototype: &str, options: &str) -> Run {
    let game = slashed(&sample(game));
    folder.run_words([command, &game, prototype].into_iter().chain(options.split_whitespace()))
}

/// A folder with the sample's two ports.
fn folder() -> Folder {
    let folder = Folder::new("");
    for name in ["port", "slipped_port"] {
        std::fs::copy(built(name), folder.path(&format!("{name}.lib"))).unwrap();
    }
    folder
}

#[test]
fn a_replay_finds_what_verify_does() {
    let folder = folder();
    for (game, prototype, options) in [
        ("game-x64.dll", DOT, "--cases 9000"),
        ("game-x87.dll", DOT, "--cases 3000 --fpu d3d9 --any-nan --ulps 1"),
        ("libgame-arm64.so", "int random_next(unsigned *state)", "--cases 3000 --mask return=0xff --seed 4"),
        ("libgame.so", "int tile_of(int position)", "--range position=-99..99"),
    ] {
        assert_eq!(
            with_game(&folder, "record", game, prototype, &format!("{options} --out cases")).status,
            0
        );
        for port in ["port.lib", "slipped_port.lib"] {
            let direct =
                with_game(&folder, "verify", game, prototype, &format!("{options} --against {port} --json"));
            let replayed = folder.run(&format!("replay cases --against {port} --json"));
            assert_eq!(direct.status, replayed.status, "{}", replayed.errors);
            let (direct, replayed) = (direct.json(), replayed.json());
            for key in "verdict cases compared mismatches nan_mismatches tolerated tolerances profile exhaustive seed".split(' ') {
                assert_eq!(direct[key], replayed[key], "{game} {port} {key}");
            }
            assert_eq!(direct["float_mode"]["x87"], replayed["float_mode"]["x87"]);
        }
    }
}

#[test]
fn a_case_is_plain_json_and_an_example_names_its_line() {
    let folder = folder();
    let record = |jobs| {
        with_game(
            &folder,
            "record",
            "game-x64.dll",
            DOT,
            &format!("--out cases --finite --cases 20000 --jobs {jobs}"),
        );
        folder.read("cases")
    };
    let text = record(1);
    assert!(text == record(3));
    let lines: Vec<Json> = text.lines().map(|line| serde_json::from_str(line).unwrap()).collect();
    assert_eq!(lines.len(), 20_003);
    let float = |json: &Json| f32::from_bits(u32::from_str_radix(&json.as_str().unwrap()[2..], 16).unwrap());
    for line in &lines[1..=20_000] {
        let [x, y, z] =
            ["x", "y", "z"].map(|axis| float(&line["in"]["a"][axis]) * float(&line["in"]["b"][axis]));
        assert!((x + y + z).is_nan() || (x + y + z).to_bits() == float(&line["out"]["return"]).to_bits());
    }
    let json = folder.run("replay cases --against slipped_port.lib --html page --json").json();
    let example = &json["examples"][9];
    assert_eq!(
        lines[example["line"].as_u64().unwrap() as usize - 1]["out"]["return"],
        example["original"]["return"]["bits"]
    );
    let again = folder
        .run(&format!("replay cases --against slipped_port.lib --json --case {}", example["case"]))
        .json();
    assert_eq!((&again["cases"], &again["examples"][0]["port"]), (&1.into(), &example["port"]));
}

#[test]
fn cases_that_the_original_does_not_finish_are_counted_and_never_pass_for_a_match() {
    let folder = folder();
    let record = |prototype, options| with_game(&folder, "record", "game-x64.dll", prototype, options);
    assert_eq!(record("int play_sound(int sound)", "--out none --range sound=1..9").status, 3);
    assert!(!folder.path("none").exists());
    let recorded = record("float wrap_angle(float degrees)", "--out cases --cases 2000 --json").json();
    let replayed = folder.run("replay cases --against port.lib --json").json();
    assert_eq!((&replayed["cases"], &replayed["compared"]), (&2000.into(), &recorded["recorded"]));
    assert!(
        replayed["skipped"][0]["reason"] == "endless"
            && replayed["skipped"][0]["examples"] == recorded["skipped"][0]["examples"]
    );
}

#[test]
fn a_cut_edited_or_foreign_file_is_refused() {
    let folder = folder();
    with_game(
        &folder,
        "record",
        "game-x64.dll",
        "int tile_of(int position)",
        "--out cases --range position=0..99",
    );
    let text = folder.read("cases");
    let without = |line| {
        text.split_inclusive('\n').enumerate().filter(|it| it.0 != line).map(|it| it.1).collect::<String>()
    };
    let replay = |text: &str, options: &str| {
        std::fs::write(folder.path("other"), text).unwrap();
        folder.run(&format!("replay other --against port.lib {options}"))
    };
    for (text, options, words) in [
        ("", "", "cut short"),
        (&text[..text.len() / 2], "", "cut short"),
        (&text[..text.len() - 9], "", "cut short"),
        (&without(102), "", "cut short"),
        (&without(50), "", "edited"),
        (&text.replace("\"return\":4", "\"return\":5"), "", "edited"),
        (&text.replace("\"any_nan\":false", "\"any_nan\":true"), "", "edited"),
        (&text.repeat(2), "", "edited"),
        (&text.replace("\"version\":1", "\"version\":2"), "", "version 2"),
        ("{\"position\": 1}\n", "", "is no recording"),
        (&text, "--sha256 00", "another build"),
        (&text, "--case 100", "no case 100"),
    ] {
        let run = replay(text, options);
        assert!(
            run.status == 2 && run.text.is_empty() && run.errors.contains(words),
            "{words}: {}",
            run.errors
        );
    }
    assert_eq!(replay(&format!("\u{feff}{}\r\n", text.replace('\n', "\r\n")), "").status, 0);
}

#[test]
fn a_project_is_checked_without_its_binaries_until_a_check_changes() {
    let folder = Folder::new(sample_project());
    assert_eq!(folder.run("check --record cases --cases 300").status, 0);
    let replay = |project: String| {
        std::fs::write(folder.path("samebits.toml"), project.replace(".exe", ".absent")).unwrap();
        folder.run("check --replay cases --json").json()
    };
    assert_eq!(replay(sample_project())["passed"], 12);
    let slipped = replay(
        sample_project()
            .replace("[checks.draw_health]", "[checks.draw_health]\nsymbol = 'draw_health_slipped'"),
    );
    let example = &slipped["checks"][6]["examples"][0];
    assert!(slipped["passed"] == 10 && example["divergence"]["original"].is_string(), "{example}");
    for (from, to, failed) in
        [("0..32767", "0..99", 2), ("\"d3d9\"", "\"0x27f\"", 6), ("fpu =", "sha256 = '00'\nfpu =", 6)]
    {
        assert_eq!(replay(sample_project().replace(from, to))["failed"], failed, "{to}");
    }
}

#[test]
fn a_changed_file_makes_a_recording_stale_and_an_absent_one_does_not() {
    let folder = Folder::new(format!(
        "port = '{}'\ntypes = 'game.h'\nbinaries.game.path = '{}'\n\
         checks.tile_of = {{ function = 'tile_of', cases-from = 'cases.csv' }}",
        slashed(&built("port")),
        slashed(&sample("game-x64.dll"))
    ));
    let files = [("game.h", "int tile_of(int position);\n"), ("cases.csv", "position\n24\n")];
    let write = |name, text: &str| std::fs::write(folder.path(name), text).unwrap();
    files.iter().for_each(|&(name, text)| write(name, text));
    assert_eq!(folder.run("check --record recordings").status, 0);
    let replay = || folder.run("check --replay recordings");
    for (name, text) in files {
        write(name, &text.replace('\n', "\r\n"));
        assert_eq!(replay().status, 0, "{name}");
        write(name, &text.replace("(int", "(short").replace("24", "48"));
        let run = replay();
        assert!(
            run.status == 2 && run.errors.contains(&format!("before {name:?} changed")),
            "{}",
            run.errors
        );
        std::fs::remove_file(folder.path(name)).unwrap();
        assert_eq!(replay().status, 0, "{name}");
    }
}
