//! A page's fenced blocks, which take effect in order. Those within an HTML comment count too.
//!
//! | Block | Meaning |
//! |---|---|
//! | `sh` | It runs, and must end in status 0, or in N if it is marked `status=N` |
//! | `text`, straight after that | What it prints. `…` stands for any text, and spaces do not count |
//! | Any, marked `file=NAME` or `append=NAME` | It is written to that file, for a later command |
//! | Any, marked `in=NAME` | Its lines are in that file, which a command has written |
//! | Any, marked `from=PATH` | Its lines are in that file of the repository, which the tests run |
//! | `python` | `python/tests/test_manual.py` runs it |
//! | `rust`, in a crate's readme | It is a doctest |
//! | `text picture` | It is no example |
//!
//! In a crate's readme, a mark with `=` stands in brackets, which rustdoc takes for a comment.

use std::fs;
use std::io::Write;

use super::*;

const DOCTESTS: [&str; 2] = ["docs/exact.md", "docs/rust.md"];

pub struct Page {
    name: String,
    pub text: String,
}

struct Block<'a> {
    marks: Vec<&'a str>,
    body: &'a str,
    /// Whether no prose stands between the last block and this one.
    follows: bool,
}

impl Block<'_> {
    fn mark(&self, name: &str) -> Option<&str> {
        self.marks.iter().find_map(|mark| mark.trim_matches(['(', ')']).strip_prefix(name)?.strip_prefix('='))
    }

    fn is_command(&self) -> bool {
        self.marks[0] == "sh" && self.mark("from").is_none()
    }

    fn is_output(&self) -> bool {
        self.follows && self.marks == ["text"]
    }
}

/// Whether `shown` is all of `printed`, but for spaces and for what `…` leaves out.
fn shows(shown: &str, printed: &str) -> bool {
    let [shown, printed] = [shown, printed].map(|it| it.split_whitespace().collect::<String>());
    let Some((first, rest)) = shown.split_once('…') else { return shown == printed };
    let (middle, last) = rest.rsplit_once('…').unwrap_or(("", rest));
    let inner = printed.strip_prefix(first).and_then(|it| it.strip_suffix(last));
    inner.and_then(|it| middle.split('…').try_fold(it, |it, part| Some(it.split_once(part)?.1))).is_some()
}

impl Page {
    pub fn read(name: &str) -> Page {
        Page { name: name.into(), text: fs::read_to_string(repository(name)).unwrap() }
    }

    fn blocks(&self) -> Vec<Block<'_>> {
        let parts: Vec<_> = self.text.split("\n```").collect();
        let fences = self.text.matches("```").count() + self.text.matches("~~~").count();
        assert!(
            fences == parts.len() - 1 && fences.is_multiple_of(2),
            "{}: a fence is indented or open",
            self.name
        );
        let blocks = parts.as_chunks().0.iter().map(|[prose, block]| {
            let (marks, body) = block.split_once('\n').expect("a block has a line");
            Block { marks: marks.split(' ').collect(), body, follows: prose.trim().is_empty() }
        });
        blocks.collect()
    }

    /// The blocks that no test would notice a fault in. `is_run` tells whether a test runs the page.
    pub fn untested(&self, is_run: bool) -> Vec<&str> {
        let blocks = self.blocks();
        let is_tested = |n: usize, block: &Block| match block.marks[..] {
            ["python"] | ["text", "picture"] => true,
            ["rust"] => DOCTESTS.contains(&&*self.name),
            _ if !is_run => false,
            ["sh"] => true,
            _ if block.is_command() => block.mark("status").is_some(),
            _ if block.is_output() => n > 0 && blocks[n - 1].is_command(),
            _ if block.mark("file").or(block.mark("append")).is_some() => {
                blocks[n..].iter().any(Block::is_command)
            }
            _ => block.mark("in").or(block.mark("from")).is_some(),
        };
        blocks.iter().enumerate().filter(|(n, block)| !is_tested(*n, block)).map(|it| it.1.body).collect()
    }

    pub fn run(&self, shell: &mut Shell) {
        let (name, blocks) = (&self.name, self.blocks());
        for (n, block) in blocks.iter().enumerate() {
            let (body, within) = (block.body, |file| shell.folder.join(file));
            if let Some(file) = block.mark("file") {
                fs::write(within(file), format!("{body}\n")).unwrap();
            } else if let Some(file) = block.mark("append") {
                writeln!(fs::File::options().append(true).open(within(file)).unwrap(), "{body}").unwrap();
            } else if let Some(path) = block.mark("in").map(within).or(block.mark("from").map(repository)) {
                let (lines, text) = (body.replace('\n', "…"), fs::read_to_string(&path).unwrap());
                assert!(
                    shows(&format!("…{lines}…"), &text),
                    "{name}:\n{body}\nis not in {path:?}:\n{text:.2000}"
                );
            } else if block.is_command() {
                let printed = shell.run(body, block.mark("status").map_or(0, |it| it.parse().unwrap()));
                let shown = blocks.get(n + 1).filter(|next| next.is_output());
                assert!(
                    shown.is_none_or(|it| shows(it.body, &printed)),
                    "{name}:\n{body}\nprinted\n{printed}"
                );
            }
        }
    }
}

/// Where commands run. One that changes the folder stays there.
pub struct Shell {
    pub folder: PathBuf,
    pub variables: Vec<(&'static str, String)>,
}

impl Shell {
    /// What a script prints. It must end in `status`.
    pub fn run(&mut self, script: &str, status: i32) -> String {
        let last_folder = tempfile::NamedTempFile::new().unwrap();
        let output = Command::new("bash")
            .args(["-e", "-o", "pipefail", "-c", &format!("trap 'pwd >\"$0\"' EXIT\n{script}")])
            .arg(last_folder.path())
            .current_dir(&self.folder)
            .env_remove("CARGO_TARGET_DIR")
            .envs(self.variables.iter().cloned())
            .output()
            .unwrap();
        let [printed, errors] = [output.stdout, output.stderr].map(|it| String::from_utf8(it).unwrap());
        let end = output.status;
        assert!(end.code() == Some(status), "{script}\nended with {end} and printed\n{printed}{errors}");
        self.folder = fs::read_to_string(last_folder).unwrap().trim_end().into();
        printed
    }
}

#[test]
fn shown_output_must_be_all_that_is_printed() {
    assert!(shows("a  b\nc", "a b\n\nc\n") && shows("a…d…", "a b d e") && shows("…b…d", "a b c d"));
    assert!(!shows("a", "a b") && !shows("a…c", "a c d") && !shows("…c…b…", "a b c") && !shows("a…a", "a"));
}

#[test]
fn a_block_that_nothing_runs_is_found() {
    let blocks = ["sh\na", "text\nb", "text\nc", "sh skip\nd", "rust\ne", "python\nf", "toml file=it\ng"];
    let page = Page { name: "new.md".into(), text: blocks.map(|it| format!("\n```{it}\n```\n")).concat() };
    assert_eq!(page.untested(true), ["c", "d", "e", "g"]);
    assert_eq!(page.untested(false), ["a", "b", "c", "d", "e", "g"]);
}
