//! The README's commands and every way to install, outside the checkout. Each must then verify a port.

use std::time::Instant;

use super::*;

pub const PAGES: [&str; 3] = ["README.md", "docs/install.md", "docs/rust.md"];

/// The repository as others get it: what git tracks, and nothing else.
const CLONE: &str = r#"
    mkdir -p "$CARGO_TARGET_DIR" checkout && rm -rf "$CARGO_TARGET_DIR/package"
    (cd "$SAMEBITS" && git ls-files -z | tar --null -T - -c) | tar -xm -C checkout
    cd checkout && git init -q && git add -A -f && git -c user.name=it -c user.email=it@example.org commit -q -m All
    ln -s "$CARGO_TARGET_DIR" target && echo /target >>.git/info/exclude
    cp sample/bin/game-x64.dll ../game.dll
"#;

/// Builds the command from the packed crates alone. Cargo's own trial builds each crate many times over.
const UNPACK: &str = r#"
    mkdir ../unpacked && cp Cargo.lock ../unpacked && cd ../unpacked
    printf '[workspace]\nresolver = "3"\nmembers = ["samebits-*"]\n[patch.crates-io]\n' >Cargo.toml
    for file in "$CARGO_TARGET_DIR"/package/samebits-*.crate; do
        folder=$(basename "$file" .crate) && tar -xmf "$file"
        echo "${folder%-*}.path = '$folder'" >>Cargo.toml
    done
    cargo build --release --package samebits-cli
    install -D "$CARGO_TARGET_DIR/release/samebits" ../installed/bin/samebits
"#;

const COMMAND: &str = r#"
    cd "$DESK" && test "$(command -v samebits)" = "$DESK/installed/bin/samebits"
    eval "$(samebits completions bash)" && complete -p samebits
    samebits verify game.dll 'float ease(float t)' --cases 1e4 --against libport.so
"#;

const PACKAGE: &str = r#"
    python -c "import samebits; assert samebits.load('game.dll').function('float ease(float)')(0.25) == 0.15625"
    test -f installed/lib/*/site-packages/samebits/py.typed
"#;

const API: &str = r#"
    #[test]
    fn ease() -> Result<(), samebits::Error> {
        let game = samebits::Binary::load("../game.dll", Default::default())?;
        let mut original = game.typed::<fn(f32) -> f32>("ease")?.any_nan();
        original.settings.cases = Some(10_000);
        original.verify(|t: f32| t * t * (3.0 - 2.0 * t))?.assert_match();
        Ok(())
    }
"#;

const EXACT: &str = r#"
    #[test]
    fn rounds() {
        assert_eq!(samebits_exact::X87::<0x007F>::from(-7.5).to_i32(), -8);
    }
"#;

/// A script that runs one of the page's commands where it is meant to run, and then uses what that gives.
fn route(command: &str) -> String {
    let command = command.replace("URL", "file://$DESK/checkout").replace("CHECKOUT", "$DESK/checkout");
    let steps = match command.split(' ').collect::<Vec<_>>()[..] {
        ["cargo", "install", ..] => format!("{command}\n{COMMAND}"),
        ["pip", "install", ..] => {
            format!("python3 -m venv ../installed\nhash -r\n{command}\n{COMMAND}{PACKAGE}")
        }
        ["cargo", "add", ..] => {
            let test = if command.contains("exact") { EXACT } else { API };
            format!(
                "cargo new --lib --name mine ../installed && cp Cargo.lock ../installed && cd ../installed
                 {command}\ncat >src/lib.rs <<'END'{test}END\ncargo test --release --lib | grep ' 1 passed'"
            )
        }
        ["cargo", "package"] => format!("{UNPACK}{COMMAND}"),
        _ => panic!("nothing tests `{command}`"),
    };
    format!("cd \"$DESK/checkout\" && rm -rf ../installed\n{steps}")
}

#[test]
#[ignore = "second tier: needs git, python3, maturin and the registries, and takes minutes"]
fn every_route_gives_what_verifies_a_port() {
    let desk = tempfile::tempdir().unwrap();
    let within = |name: &str| slashed(&desk.path().join(name));
    let variables = vec![
        ("DESK", slashed(desk.path())),
        ("SAMEBITS", slashed(&repository(""))),
        ("PATH", format!("{}:{}", within("installed/bin"), std::env::var("PATH").unwrap())),
        ("CARGO_INSTALL_ROOT", within("installed")),
        ("CARGO_TARGET_DIR", format!("{}/install", env!("CARGO_TARGET_TMPDIR"))),
        ("PIP_NO_CACHE_DIR", "1".into()),
        // With the optimiser this would take many times as long.
        ("CARGO_PROFILE_RELEASE_OPT_LEVEL", "0".into()),
        ("CARGO_INCREMENTAL", "0".into()),
    ];
    let (mut shell, start) = (Shell { folder: desk.path().into(), variables }, Instant::now());
    let [readme, install, rust] = PAGES.map(Page::read);
    shell.run(CLONE, 0);
    readme.run(&mut shell);
    shell.run("cp target/release/libport.so ..", 0);
    println!("{:.0?}: the README", start.elapsed());
    install.run(&mut shell);
    println!("{:.0?}: the packages", start.elapsed());

    // The first table's, with those that need no other build first.
    let table = install.text.split("\n## ").next().unwrap().split('`').skip(1).step_by(2);
    let mut commands: Vec<_> = table.filter(|it| it.contains(' ')).collect();
    assert_eq!(commands.len(), 8);
    commands.extend(["pip install dist/*.whl", "pip install dist/*.tar.gz", "cargo package"]);
    commands.sort_by_key(|it| it.contains("URL"));
    for command in commands {
        shell.run(&route(command), 0);
        println!("{:.0?}: {command}", start.elapsed());
    }
    // The last route has left a port's crate.
    rust.run(&mut shell);
}
