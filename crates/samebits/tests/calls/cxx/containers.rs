//! Strings and vectors, against the real libstdc++ and libc++.

use samebits::{Binary, Options};
use testkit::fixtures::Workshop;

use super::{attempt, shown};

const TYPES: &str = "struct Item { int weight; std::string name; std::vector<short> marks; };
struct Animal { virtual ~Animal(); virtual int legs() const; };
struct Named { std::string name; Named(const char *name); virtual int length() const; };
struct Dog : Animal, Named { int *deaths; Dog(const char *name); ~Dog(); int legs() const; int length() const; };
";

const FUNCTIONS: &str = "
std::string twice(std::string text) { return text + text; }
void extend(std::wstring &text) { text += L\" and then some more\"; }
std::vector<std::vector<std::string>> wrap(const std::vector<std::string> &all) { return {all, {}, {all.back()}}; }
Item heavier(Item item, std::vector<Item> &seen) { seen.push_back(item); item.weight++; item.marks.push_back(9); return item; }
static int deaths;
Animal::~Animal() {}
int Animal::legs() const { return 0; }
Named::Named(const char *name) : name(name) {}
int Named::length() const { return -1; }
Dog::Dog(const char *name) : Named(name), deaths(nullptr) {}
Dog::~Dog() { ::deaths++; }
int Dog::legs() const { return 4; }
int Dog::length() const { return name.size(); }
int dead() { return deaths; }
Named *adopt() { return new Dog(\"Rex\"); }
";

fn check(compiler: &str, libraries: &[&str]) {
    let workshop = Workshop::default();
    workshop.write("c.cpp", format!("#include <string>\n#include <vector>\n{TYPES}{FUNCTIONS}"));
    workshop.run(&format!("{compiler} -O1 -fPIC -shared c.cpp -o c.so"));
    let (types, libraries) = (vec![workshop.write("c.h", TYPES)], libraries.iter().map(Into::into).collect());
    let options = Options { types, libraries, ..Options::default() };
    let binary = Binary::load(workshop.path("c.so"), options).unwrap();
    for length in [0, 7, 10, 11, 15, 16, 22, 23, 5000] {
        let [once, twice] = [1, 2].map(|count| format!("\"{}\"", "x".repeat(count * length)));
        assert_eq!(shown(&binary, "std::string twice(std::string)", &[&once]), twice);
        let wide = "é".repeat(length);
        assert_eq!(
            shown(&binary, "void extend(std::wstring &)", &[&format!("L\"{wide}\"")]),
            format!("void L\"{wide} and then some more\"")
        );
    }
    let all = "{\"\", \"a text that is too long to be short\"}";
    assert_eq!(
        shown(
            &binary,
            "std::vector<std::vector<std::string>> wrap(const std::vector<std::string> &)",
            &[all]
        ),
        format!("{{{all}, {{}}, {{\"a text that is too long to be short\"}}}} {all}")
    );
    assert_eq!(
        shown(&binary, "Item heavier(Item, std::vector<Item> &)", &["{1, \"axe\", {2}}", "{{5}}"]),
        "{.weight = 2, .name = \"axe\", .marks = {2, 9}} \
         {{.weight = 5, .name = \"\", .marks = {}}, {.weight = 1, .name = \"axe\", .marks = {2}}}"
    );
    assert_eq!(attempt(&binary, "Named *adopt()", &[]).unwrap().classes, [("return".into(), "Dog".into())]);

    assert_eq!(legs_of_a_dog(&binary).unwrap(), "4");
    let mut session = binary.session().unwrap();
    let dog = session.construct("Dog(\"a dog with a name of 29 bytes\")").unwrap();
    for (function, expected) in [("Named::length", "29"), ("Animal::legs", "4")] {
        let outcome = session.call(&session.function(function).unwrap(), &[dog.to_string()]).unwrap();
        assert_eq!(outcome.result.value().to_string(), expected);
    }
    session.delete(&dog).unwrap();
    let dead = session.call(&session.function("int dead()").unwrap(), &[""; 0]).unwrap();
    assert_eq!(dead.result.value().to_string(), "1");

    session
        .create("words: std::vector<std::string> = {\"a text that is too long to be short\", \"b\"}")
        .unwrap();
    let words = session.get("@words: std::vector<std::string>").unwrap();
    assert_eq!(words.value().to_string(), "{\"a text that is too long to be short\", \"b\"}");
    let heavier = "Item heavier(Item item, std::vector<Item> &all)";
    assert!(session.stub(&format!("{heavier} = {{1, \"axe\"}}")).unwrap_err().to_string().contains("--new"));
    let (prototype, address) = ("int weigh(std::string text, const std::vector<int> &marks)", dead.address);
    let text = format!("{} = 5", prototype.replace("weigh", &format!("FUN_{address:x}")));
    session.stub(&text).unwrap();
    let stubbed =
        session.snapshot().function_at(prototype, address).unwrap().call(&["\"axe\"", "{1, 2}"]).unwrap();
    let noted: Vec<_> = stubbed.observed.visits[0].values.iter().map(|it| it.1.value().to_string()).collect();
    assert_eq!(noted, ["\"axe\"", "{1, 2}", "5"]);
}

#[test]
#[ignore = "second tier: needs g++-multilib"]
fn libstdcxx() {
    check("g++", &["/lib/x86_64-linux-gnu"]);
    check("g++ -m32", &["/usr/lib32"]);
    check("g++ -D_GLIBCXX_USE_CXX11_ABI=0", &["/lib/x86_64-linux-gnu"]);
}

#[test]
#[ignore = "second tier: needs clang-19 and libc++-19-dev"]
fn libcxx() {
    check("clang++-19 -stdlib=libc++", &["/lib/x86_64-linux-gnu"]);
}

/// The manual's example.
fn legs_of_a_dog(game: &samebits::Binary) -> Result<String, samebits::Error> {
    let mut session = game.session()?;
    let dog = session.construct(r#"Dog("Rex")"#)?;
    let legs = session.call(&session.function("int Animal::legs() const")?, &[dog.to_string()])?;
    session.delete(&dog)?;
    Ok(legs.result.value().to_string())
}
