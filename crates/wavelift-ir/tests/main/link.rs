use wavelift_ir::{Error, Library, Linkage, Module};

use crate::{TOUR, TOUR_BITCODE, comparable, instructions, read};

fn link(modules: &[&str], libraries: &[&[u8]]) -> Result<Module, Error> {
    let modules =
        (0..).zip(modules).map(|(index, text)| wavelift_ir::read(text.as_bytes(), &format!("{index}.ll")).unwrap());
    let libraries = libraries.iter().map(|input| Library::open(input, "library").unwrap());
    let module = wavelift_ir::link(modules.collect(), libraries.collect())?;
    wavelift_ir::verify(&module).unwrap();
    Ok(module)
}

fn definitions(module: &Module) -> Vec<&str> {
    let mut names: Vec<&str> =
        module.globals.values().filter(|data| !data.is_declaration()).map(|data| &*data.name).collect();
    names.sort_unstable();
    names
}

#[test]
fn a_module_is_copied_whole() {
    assert_eq!(comparable(link(&["", TOUR], &[]).unwrap()), comparable(read(TOUR)));
}

#[test]
fn a_strong_definition_wins_in_either_order() {
    let [weak, strong] = ["define weak i32 @f() { ret i32 1 }", "define i32 @f() { ret i32 2 }"];
    for order in [[weak, strong, weak], ["declare i32 @f()", weak, strong], [strong, weak, "declare i32 @f()"]] {
        assert_eq!(instructions(&link(&order, &[]).unwrap()), ["ret i32 2"]);
    }
    let error = link(&[strong, strong], &[]).unwrap_err();
    assert_eq!(error.to_string(), "1.ll:1: in function @f: it is already defined in 0.ll");
}

#[test]
fn local_symbols_give_way_and_keep_their_users() {
    let first = "@g = internal global i8 1 define ptr @f() { ret ptr @g }";
    let module = link(&[first, "@g = global i8 2", "@g = private global i8 3"], &[]).unwrap();
    assert_eq!(definitions(&module), ["f", "g", "g.1", "g.2"]);
    assert_eq!(instructions(&module), ["ret ptr @g.1"]);
    assert_eq!(module[module.find("g").unwrap()].linkage, Linkage::External);
}

#[test]
fn appending_arrays_are_joined() {
    let module =
        link(&["@a = appending global [1 x i32] [i32 1]", "@a = appending global [2 x i32] [i32 2, i32 3]"], &[])
            .unwrap();
    assert!(module.to_string().contains("[3 x i32] [i32 1, i32 2, i32 3]"));
}

#[test]
fn conflicts_are_named() {
    let flag = |version| {
        format!("!llvm.module.flags = !{{!0}} !0 = !{{i32 1, !\"amdhsa_code_object_version\", i32 {version}}}")
    };
    let cases = [
        [&flag(400), &flag(600), "is 600 here, but 400"],
        ["declare void @g()", "@g = global i8 0", "it is a function in 0.ll"],
        ["@g = external global i8", "@g = addrspace(1) global i8 0", "address space 0, not 1"],
        [
            "@a = alias i8, ptr @b @b = external global i8",
            "@b = alias i8, ptr @a @a = external global i8",
            "back to itself",
        ],
    ];
    for [first, second, cause] in cases {
        let error = link(&[first, second], &[]).unwrap_err();
        assert!(error.message().contains(cause), "{error}");
    }
}

#[test]
fn libraries_give_only_what_is_used_in_any_order() {
    let user = r#"declare void @a() declare void @unused() declare void @missing()
        define void @f() "target-features"="+wavefrontsize64" { call void @a() call void @missing() ret void }"#;
    let first: &[u8] = b"define void @b() { ret void } define void @unused() { ret i32 0 }";
    let second: &[u8] = b"declare void @b() define internal void @f() { call void @b() call void @a() ret void }
        define linkonce_odr protected void @a() { call void @f() ret void }";
    for libraries in [[first, second], [second, first]] {
        let module = link(&[user], &libraries).unwrap();
        assert_eq!(definitions(&module), ["a", "b", "f", "f.1"]);
        let taken = &module[module.find("a").unwrap()];
        let features = module.attributes.function(taken.function().unwrap().attributes).string("target-features");
        assert_eq!((taken.linkage, features), (Linkage::Internal, Some("+wavefrontsize64")));
    }
}

#[test]
fn variables_that_the_host_fills_stay_visible() {
    let names = ["environment", "filled", "control", "state"];
    let user: String =
        names.iter().map(|name| format!("@{name} = external global i32 @{name}.use = global ptr @{name}\n")).collect();
    let library = b"@environment = weak protected global i32 undef @filled = externally_initialized constant i32 0
        @control = linkonce_odr protected constant i32 1 @state = weak hidden global i32 0";
    let module = link(&[&user], &[library]).unwrap();
    let linkages = names.map(|name| module[module.find(name).unwrap()].linkage);
    assert_eq!(linkages, [Linkage::Weak, Linkage::External, Linkage::Internal, Linkage::Internal]);
}

#[test]
fn inputs_must_agree_on_xnack_and_on_the_version_under_either_name() {
    let flag = |name, value| format!("!llvm.module.flags = !{{!0}} !0 = !{{i32 1, !\"{name}\", i32 {value}}}");
    for (first, second) in [
        (flag("amdgpu.xnack", 0), flag("amdgpu.xnack", 1)),
        (flag("amdhsa_code_object_version", 600), flag("amdgpu_code_object_version", 400)),
    ] {
        assert!(link(&[&first, &second], &[]).unwrap_err().message().contains("in an earlier input"));
        link(&[&second, &second], &[]).unwrap();
    }
}

#[test]
fn the_formats_of_printf_are_kept_and_must_differ_in_number() {
    let printer = |name, format| {
        format!(
            "declare ptr addrspace(1) @__printf_alloc(i32)
             define void @{name}() {{ call ptr addrspace(1) @__printf_alloc(i32 4) ret void }}
             !llvm.printf.fmts = !{{!0}} !0 = !{{!\"{format}\"}}\n"
        )
    };
    let user = printer("f", "1:0:one") + "declare void @g() @use = global ptr @g";
    for (format, is_distinct) in [("2:0:two", true), ("1:0:two", false)] {
        let other = printer("g", format);
        for linked in [link(&[&user, &other], &[]), link(&[&user], &[other.as_bytes()])] {
            match linked {
                Ok(module) => assert!(is_distinct && module.metadata.named("llvm.printf.fmts").len() == 2),
                Err(error) => assert!(!is_distinct && error.message().contains("format number 1"), "{error}"),
            }
        }
    }
}

#[test]
fn a_bitcode_library_gives_variables_aliases_and_bodies() {
    let user = "declare void @tour() @p = global ptr @tour";
    let module = link(&[user], &[TOUR_BITCODE[2]]).unwrap();
    assert_eq!(definitions(&module), ["helper", "other_name", "p", "shared", "table", "tour"]);
}
