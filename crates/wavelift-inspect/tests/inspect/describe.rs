use serde_json::{Value, json};
use wavelift_inspect::describe::{Detail, Filter, Object, describe, print_object};
use wavelift_inspect::{Escaped, demangle};

use crate::sample::{Sample, only_group};

fn described(file: &[u8], filter: Filter<'_>) -> Option<Object> {
    describe(&only_group(file), filter).next().map(Result::unwrap)
}

pub fn json(file: &[u8]) -> Value {
    serde_json::to_value(described(file, Filter::default()).unwrap()).unwrap()
}

#[test]
fn a_kernel_shows_its_preloaded_arguments_and_its_occupancy() {
    let mut sample = Sample::new("gfx942");
    sample.preload();
    sample.kernel.group_segment_fixed_size = 40_000;
    let kernel = &json(&sample.linked())["kernels"][0];
    assert_eq!(kernel["demangled"], "scale(float*, float)");
    assert_eq!(kernel["occupancy"], json!({"waves": 4, "max_waves": 8, "limited_by": "lds"}));
    assert_eq!(kernel["args"][0]["preloaded_sgprs"], json!([2, 3]));
    assert_eq!(kernel["args"][1], json!({"offset": 8, "size": 4, "value_kind": "by_value", "preloaded_sgprs": [4, 4]}));
    assert_eq!(kernel["descriptor"]["user_sgpr_kernarg_preload_length"], 3);
}

#[test]
fn version_2_reads_as_version_3_does() {
    let [old, new] =
        [&include_bytes!("../data/scale-v2.hsaco")[..], include_bytes!("../data/scale-v3.hsaco")].map(json);
    assert_eq!([&old["code_object_version"], &new["code_object_version"]], [2, 3]);
    assert_eq!([&old["target"], &new["target"]], ["gfx906:sramecc-:xnack-"; 2]);
    let [old, new] = [old, new].map(|object| {
        let mut kernel = object["kernels"][0].clone();
        kernel["symbol"].take();
        ["address", "entry", "bytes"].into_iter().for_each(|key| _ = kernel["descriptor"][key].take());
        kernel
    });
    assert_eq!(old, new);
    assert_eq!([&old["args"][1]["offset"], &old["descriptor"]["group_segment_fixed_size"]], [8, 64]);
}

#[test]
fn filters_go_by_target_and_by_either_name() {
    let file = Sample::new("gfx11-generic").linked();
    let kernels = |device: &str, name| {
        described(&file, Filter { device: device.parse().ok(), name }).map(|object| object.kernels.len())
    };
    assert_eq!(kernels("gfx1150", Some("scale(float")), Some(1));
    assert_eq!(kernels("gfx1150", Some("_Z5")), Some(1));
    assert_eq!(kernels("gfx1150", Some("other")), Some(0));
    assert_eq!(kernels("gfx1200", None), None);
}

#[test]
fn names_from_the_file_cannot_drive_a_terminal() {
    let mut sample = Sample::new("gfx942");
    sample.kernel.name = "a\x1b[2J\nb".to_owned();
    sample.kernel.args[0].type_name = Some("\u{9b}\u{202e}".to_owned());
    let object = described(&sample.linked(), Filter::default()).unwrap();
    for detail in [Detail::Row, Detail::Full] {
        let mut text = Vec::new();
        print_object(&mut text, "\x07", &object, detail).unwrap();
        assert!(text.iter().all(|byte| matches!(byte, b' '..=b'~' | b'\n')));
        assert!(String::from_utf8(text).unwrap().contains("a\\u{1b}[2J\\nb"));
    }
    assert_eq!(Escaped("naïve 核").to_string(), "naïve 核");
}

#[test]
fn only_mangled_names_of_a_sane_size_are_demangled() {
    assert_eq!(demangle("f"), None);
    // Each template argument is a pair of the one before, so the name doubles 30 times.
    let doubling: String = (0..30)
        .map(|index| format!("S_IS{0}_S{0}_E", char::from_digit(index, 36).unwrap().to_ascii_uppercase()))
        .collect();
    assert!(demangle(&format!("_Z1f1PIiiE{}", &doubling[..20])).is_some());
    assert_eq!(demangle(&format!("_Z1f1PIiiE{doubling}")), None);
}

#[test]
fn the_manual_names_every_key() {
    fn keys<'a>(value: &'a Value, all: &mut Vec<&'a str>) {
        for (key, inner) in value.as_object().into_iter().flatten() {
            all.push(key);
            if key != "descriptor" {
                inner
                    .as_array()
                    .map_or(std::slice::from_ref(inner), Vec::as_slice)
                    .iter()
                    .for_each(|item| keys(item, all));
            }
        }
    }
    let (object, mut all) = (json(include_bytes!("../data/scale-v3.hsaco")), Vec::new());
    keys(&object, &mut all);
    let manual = include_str!("../../../../docs/inspect.md");
    all.retain(|key| !manual.contains(&format!("`{key}`")));
    assert_eq!(all, [""; 0]);
}
