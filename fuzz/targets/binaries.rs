//! Code objects, bundles and host files: described, checked, bundled, disassembled, loaded and started.

#![no_main]

use wavelift_inspect::bundle::Builder;
use wavelift_inspect::describe::{self, Detail, Filter, Summary};
use wavelift_inspect::{Group, check, fit, scan};
use wavelift_object::Field;
use wavelift_object::metadata::{self, KernelKind, ValueKind};
use wavelift_object::read::{CodeObject, Kernel};
use wavelift_reader_fuzz::assert_fit_for_a_terminal;
use wavelift_runtime::{Argument, Device, Launch};

/// A file may rightly ask for much more memory, which only makes the fuzzer slow.
const MOST_LOADED_BYTES: u64 = 1 << 20;
const MOST_SCRATCH_BYTES: u32 = 1 << 10;

libfuzzer_sys::fuzz_target!(|file: &[u8]| {
    for group in scan(file).into_iter().flatten().flatten() {
        describe(&group);
        check(&group);
        bundle(&group);
        for bytes in group.gpu_entries().filter_map(|entry| group.bytes(entry).ok()) {
            if let Ok(text) = wavelift_asm::disassemble(bytes, None, None, None) {
                assert_fit_for_a_terminal(&text);
            }
            load(bytes);
        }
    }
});

fn describe(group: &Group<'_>) {
    let (mut text, mut summary) = (Vec::new(), Summary::default());
    for object in describe::describe(group, Filter { device: None, name: None }).flatten() {
        for detail in [Detail::Row, Detail::Full] {
            describe::print_object(&mut text, "input", &object, detail).unwrap();
        }
        summary.add(&object);
        serde_json::to_vec(&object).unwrap();
    }
    summary.print(&mut text).unwrap();
    assert_fit_for_a_terminal(std::str::from_utf8(&text).unwrap());
}

fn check(group: &Group<'_>) {
    let device = fit::Device { target: "gfx942:xnack-".parse().unwrap(), newest_version: Default::default() };
    assert_fit_for_a_terminal(&fit::judge(group, &device).to_string());
    let of_entries = group.gpu_entries().flat_map(|entry| check::check_entry(group, entry));
    for finding in check::check_bundle(group).into_iter().chain(of_entries) {
        assert!(!finding.display("input").to_string().is_empty());
    }
}

fn bundle(group: &Group<'_>) {
    let mut builder = Builder::default();
    if let Ok(bundle) = builder.add(group, &[]).and_then(|()| builder.finish(None)) {
        let groups: Vec<_> = scan(&bundle).unwrap().map(Result::unwrap).collect();
        assert_eq!(groups.len(), 1);
        assert_eq!(groups[0].gpu_entries().count(), group.gpu_entries().count());
    }
}

fn load(bytes: &[u8]) {
    let Ok(object) = CodeObject::parse(bytes) else { return };
    let is_large = object.segments.iter().any(|each| each.address.saturating_add(each.size) > MOST_LOADED_BYTES);
    // Loading runs an init kernel, which may rightly loop up to the instruction limit.
    let kernels = object.kernels().unwrap_or_default();
    let runs_code = kernels.iter().flat_map(|kernel| &kernel.metadata).any(|each| each.kind == Some(KernelKind::Init));
    let mut device = Device::default();
    if is_large || runs_code || device.load(bytes).is_err() {
        return;
    }
    let is_small = |kernel: &&Kernel<'_>| kernel.descriptor.get(Field::PrivateSegmentFixedSize) < MOST_SCRATCH_BYTES;
    if let Some(kernel) = kernels.first().filter(is_small).and_then(|kernel| kernel.metadata.as_ref()) {
        let _any_outcome = device.run(&launch(kernel), None).map_err(|error| error.to_string());
    }
}

/// A launch that soon faults, since reporting that reads the line tables.
fn launch(kernel: &metadata::Kernel) -> Launch {
    let arguments = kernel.explicit_args().map(|argument| match argument.value_kind {
        ValueKind::ByValue => Argument::Value(vec![1; argument.size.min(64) as usize]),
        _ => Argument::Null,
    });
    let launch = Launch::new(&kernel.name, &[1], &[1]);
    Launch { arguments: arguments.collect(), instruction_limit: 20, stack_size: 64, threads: 1, ..launch }
}
