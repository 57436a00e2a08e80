//! What the targets share.

pub mod words;

use wavelift_ir::{Error, Library, Module, Sharing, link};

/// Reads `input` as a module and as a library. What is accepted must print as text that is accepted too.
pub fn read_ir(input: &[u8]) {
    let alone = wavelift_ir::read(input, "input");
    let shared = wavelift_ir::read_shared(input, "input", Sharing { threads: 2, least_bytes: 1 });
    let describe = |read: &Result<Module, Error>| match read {
        Ok(module) => format!("{module}{:?}", module.globals),
        Err(error) => error.to_string(),
    };
    assert_eq!(describe(&shared), describe(&alone));
    let module = match alone {
        Ok(module) => module,
        Err(error) => return assert_fit_for_a_terminal(&error.to_string()),
    };
    let printed = module.to_string();
    let again = wavelift_ir::read(printed.as_bytes(), "printed").unwrap_or_else(|error| panic!("{error}\n{printed}"));
    assert_eq!(again.to_string(), printed);

    let user = wavelift_ir::read(b"declare void @tour() define void @f() { call void @tour() ret void }", "user");
    let library = Library::open(input, "library").expect("a module is a library");
    match link(vec![user.expect("the user is valid"), again], vec![library]) {
        Ok(linked) => wavelift_ir::verify(&linked).unwrap_or_else(|error| panic!("after linking: {error}")),
        Err(error) => assert_fit_for_a_terminal(&error.to_string()),
    }
}

/// Text from the input must not drive the terminal.
pub fn assert_fit_for_a_terminal(text: &str) {
    let is_fit = |character: char| !character.is_control() || matches!(character, '\n' | '\t');
    assert!(text.chars().all(is_fit), "{text:?}");
}
