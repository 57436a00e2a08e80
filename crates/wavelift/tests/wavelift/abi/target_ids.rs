//! How functions, the caller and the device settle xnack and sramecc.

use wavelift::{CodeObjectVersion, Input, Options};
use wavelift_object::read::CodeObject;

use super::{Launch, assembly_of, assert_refused, compile, per_lane, try_compile};

fn functions(features: &[&str]) -> String {
    let function = |(index, list)| format!("define void @f{index}() \"target-features\"=\"{list}\" {{ ret void }}\n");
    features.iter().enumerate().map(function).collect()
}

fn target_of(code_object: &[u8]) -> String {
    CodeObject::parse(code_object).unwrap().target.to_string()
}

#[test]
fn any_combines_with_every_setting() {
    for (features, target, expected) in [
        (&["", ""][..], "gfx942", "gfx942"),
        (&["", "+xnack", ""], "gfx942", "gfx942:xnack+"),
        (&["-sramecc", "+dpp,-xnack"], "gfx90a", "gfx90a:sramecc-:xnack-"),
        (&["+xnack,-xnack"], "gfx942:sramecc+", "gfx942:sramecc+:xnack-"),
        (&["+xnack", "-xnack"], "gfx1100", "gfx1100"),
    ] {
        assert_eq!(target_of(&compile(&functions(features), target).bytes), expected);
    }
}

#[test]
fn on_against_off_names_both_parties() {
    assert_refused(&functions(&["", "-xnack", "+xnack"]), "gfx942", &["@f1", "@f2", "xnack"]);
    assert_refused(&functions(&["+sramecc"]), "gfx942:sramecc-", &["@f0", "gfx942:sramecc-"]);
}

#[test]
fn the_target_can_come_from_the_functions() {
    let function = |name, cpu| format!("define void @{name}() \"target-cpu\"=\"{cpu}\" {{ ret void }}\n");
    let compile = |ir: &str| wavelift::compile(&[Input::new("test.ll", ir)], &Options::default());
    assert_eq!(target_of(&compile(&function("a", "gfx1201")).unwrap().bytes), "gfx1201");
    let mixed = compile(&(function("a", "gfx1201") + &function("b", "gfx942"))).unwrap_err();
    assert!(mixed.message().contains("@a") && mixed.message().contains("@b"), "{mixed}");
    assert!(compile(&functions(&[""])).unwrap_err().message().contains("no target"));
}

#[test]
fn a_version_with_other_hidden_arguments_is_refused() {
    let module = "!llvm.module.flags = !{!0}\n!0 = !{i32 1, !\"amdhsa_code_object_version\", i32 500}";
    let as_version = |version| try_compile(module, "gfx942", |options| options.code_object_version = Some(version));
    assert_eq!(CodeObject::parse(&as_version(CodeObjectVersion::V6).unwrap().bytes).unwrap().version.number(), 6);
    assert!(as_version(CodeObjectVersion::V4).unwrap_err().message().contains("hidden arguments"));
    assert_refused(module, "gfx11-generic", &["version 6"]);
}

#[test]
fn wave_sizes_must_exist_and_agree() {
    assert_refused(&functions(&["+wavefrontsize32"]), "gfx942", &["32 lanes"]);
    let caller = "define void @caller() {\n call void @f0()\n ret void }";
    assert_refused(&(functions(&["+wavefrontsize64"]) + caller), "gfx1100", &["32 lanes", "64"]);
}

/// Neighbouring loads whose addresses die with them, and loads into both halves of a register.
const CLAUSES_AND_HALVES: &str = "
    %index = zext i32 %id to i64
    %a = getelementptr ptr addrspace(1), ptr addrspace(1) @rows, i64 %index
    %first = load ptr addrspace(1), ptr addrspace(1) %a
    %b = getelementptr i8, ptr addrspace(1) %a, i64 16
    %second = load ptr addrspace(1), ptr addrspace(1) %b
    %low = load i16, ptr addrspace(1) %first
    %high = load i16, ptr addrspace(1) %second
    %half = insertelement <2 x i16> poison, i16 %low, i32 0
    %pair = insertelement <2 x i16> %half, i16 %high, i32 1
    %result = bitcast <2 x i16> %pair to i32";
const ROWS: &str = "
    @one = addrspace(1) global i16 1
    @two = addrspace(1) global i16 2
    @three = addrspace(1) global i16 3
    @rows = addrspace(1) global [4 x ptr addrspace(1)]
        [ptr addrspace(1) @one, ptr addrspace(1) @two, ptr addrspace(1) @three, ptr addrspace(1) @one]";

#[test]
fn code_runs_on_exactly_the_devices_that_fit_its_settings() {
    let ir = per_lane(CLAUSES_AND_HALVES) + ROWS;
    let pairs =
        |signs: &'static [&str]| signs.iter().flat_map(move |&first| signs.iter().map(move |&second| [first, second]));
    let id = |processor: &str, signs: [&str; 2]| {
        let settings = ["sramecc", "xnack"].into_iter().zip(signs).filter(|(_, sign)| !sign.is_empty());
        settings.fold(processor.to_owned(), |id, (feature, sign)| format!("{id}:{feature}{sign}"))
    };
    for (processor, code) in
        ["gfx90a", "gfx942"].into_iter().flat_map(|it| pairs(&["", "-", "+"]).map(move |code| (it, code)))
    {
        let object = compile(&ir, &id(processor, code)).bytes;
        for device in pairs(&["-", "+"]) {
            let result = Launch { rest: &["--device", &id(processor, device)], ..Launch::of("2") }.try_run(&object, 2);
            match (0..2).find(|&feature| !code[feature].is_empty() && code[feature] != device[feature]) {
                None => assert_eq!(result, Ok(vec![0x3_0001, 0x1_0002]), "{code:?} on {device:?}"),
                Some(feature) => {
                    let message = result.unwrap_err();
                    assert!(message.contains(&format!("needs {}", ["sramecc", "xnack"][feature])), "{message}");
                }
            }
        }
    }
}

#[test]
fn one_function_does_not_change_the_code_of_another() {
    let kernel = per_lane(CLAUSES_AND_HALVES) + ROWS + "\n";
    let code = |features| {
        let text = assembly_of(&(kernel.clone() + &functions(&[features])), "gfx942");
        text[text.find("main:").unwrap()..text.find("s_endpgm").unwrap()].to_owned()
    };
    assert_eq!(code(""), code("-xnack,-sramecc"));
}
