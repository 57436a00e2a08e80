use wavelift_inspect::bundle::{Builder, Compression};
use wavelift_inspect::check::{check_bundle, check_entry};
use wavelift_inspect::describe::{Filter, describe};
use wavelift_inspect::{ScanError, scan};

use crate::sample::{Sample, bundle, only_group};

/// For each group, the targets that can be read, with a message in place of each thing that cannot.
fn contents(file: &[u8]) -> Vec<Vec<String>> {
    let targets = |group: wavelift_inspect::Group<'_>| {
        let target =
            |entry| group.open(entry).map_or_else(|error| error.to_string(), |object| object.target.to_string());
        group.gpu_entries().map(target).collect()
    };
    scan(file).unwrap().map(|group| group.map_or_else(|error| vec![error.to_string()], targets)).collect()
}

/// Rewrites the header of a compressed bundle of version 2.
fn with_version(compressed: &[u8], version: u8) -> Vec<u8> {
    let (method, size, rest) = (&compressed[6..8], &compressed[12..16], &compressed[16..]);
    let sizes = match version {
        1 => size.to_vec(),
        2 => compressed[8..16].to_vec(),
        _ => [&(compressed.len() as u64 + 8).to_le_bytes(), size, &[0; 4]].concat(),
    };
    [&b"CCOB"[..], &[version, 0], method, &sizes, rest].concat()
}

/// A host object whose `.hip_fatbin` section holds `fatbin`.
fn host_object(fatbin: &[u8]) -> Vec<u8> {
    use wavelift_object::write::{Object, Section, SectionKind};
    let mut object = Object::new("gfx942".parse().unwrap(), Default::default());
    object.add_section(Section { data: fatbin.to_vec(), ..Section::new(".hip_fatbin", SectionKind::ReadOnly) });
    let mut file = object.to_relocatable().unwrap();
    file[18..20].copy_from_slice(&object::elf::EM_X86_64.to_le_bytes());
    file
}

#[test]
fn bundles_of_every_form_are_read_one_after_another() {
    let targets = ["gfx942:xnack+", "gfx1100"];
    let mut parts = vec![bundle(&targets, None)];
    for method in [Compression::Zlib, Compression::Zstd] {
        parts.extend([1, 2, 3].map(|version| with_version(&bundle(&targets, Some(method)), version)));
    }
    parts.push(bundle(&targets, None));
    for padding in [0, 1, 4096] {
        let file = parts.join(&vec![0; padding][..]);
        assert_eq!(contents(&file), [targets; 8]);
        assert_eq!(contents(&host_object(&file)), [targets; 8]);
    }
}

#[test]
fn the_sound_parts_of_a_damaged_file_are_still_found() {
    let sound = bundle(&["gfx942", "gfx1100"], None);
    let mut broken = bundle(&["gfx942"], Some(Compression::Zlib));
    broken[40] ^= 0xff;
    let found = contents(&[&sound[..], &broken, &sound].concat());
    assert_eq!([&found[0], &found[2]], [&["gfx942", "gfx1100"]; 2]);
    assert!(found[1][0].starts_with(&format!("at offset {:#x}: ", sound.len() + 24)), "{found:?}");

    let host = host_object(&sound);
    let found = contents(&host[..sound.len() - 100]);
    assert!(
        found[0][0].contains("truncated") && found[1][0] == "gfx942" && found[1][1].contains("truncated"),
        "{found:?}"
    );
}

#[test]
fn sizes_in_headers_are_checked_first() {
    let mut plain = bundle(&["gfx942"], None);
    plain[24..32].fill(0xff);
    assert!(contents(&plain)[0][0].ends_with("entries, and the limit is 1024"));
    let mut compressed = bundle(&["gfx942"], Some(Compression::Zstd));
    compressed[12..16].fill(0xff);
    assert!(contents(&compressed)[0][0].ends_with("expands to 4294967295 bytes, and the limit is 2147483648"));
    compressed[12..16].copy_from_slice(&100u32.to_le_bytes());
    assert!(contents(&compressed)[0][0].contains("does not expand to the 100 bytes"));
    assert_eq!(contents(&b"CCOB\x09\0\0\0".repeat(10_000)).len(), 100);
}

#[test]
fn other_files_are_named_for_what_they_are() {
    let why = |file: &[u8]| match scan(file) {
        Err(ScanError::Unrecognized(why)) => why,
        other => panic!("{other:?}"),
    };
    assert!(why(b"").contains("empty"));
    assert!(why(b"!<arch>\n").contains("ar x"));
    assert!(why(b"define void @f()").starts_with("not a code object"));
}

#[test]
fn pruning_keeps_what_runs_on_the_devices() {
    let all =
        bundle(&["gfx11-generic", "gfx90a:xnack+", "gfx90a:xnack-", "gfx1100", "gfx1101"], Some(Compression::Zstd));
    let mut builder = Builder::default();
    builder.add(&only_group(&all), &["gfx1101", "gfx90a:xnack-"].map(|id| id.parse().unwrap())).unwrap();
    assert_eq!(builder.finish(None).unwrap(), bundle(&["gfx90a:xnack-", "gfx1101", "gfx11-generic"], None));
}

#[test]
fn ids_from_older_bundlers_are_respelled() {
    let current = bundle(&["gfx1030"], None);
    let mut old = current.clone();
    let mut respell = |from: &str, to: &str| {
        let at = memchr::memmem::find(&old, from.as_bytes()).unwrap();
        old[at - 8] = to.len() as u8;
        old.splice(at..at + from.len(), to.bytes());
        old.splice(1000..1000, vec![0; from.len() - to.len()]);
    };
    respell("host-x86_64-unknown-linux-gnu-", "host-x86_64-unknown-linux");
    respell("hipv4-amdgcn-amd-amdhsa--gfx1030", "hipv4-amdgcn-amd-amdhsa-gfx1030");
    let mut builder = Builder::default();
    builder.add(&only_group(&old), &[]).unwrap();
    assert_eq!(builder.finish(None).unwrap(), current);
}

#[test]
fn a_bundle_that_a_runtime_would_misread_is_refused() {
    let refusal = |targets: [&str; 2]| {
        let mut builder = Builder::default();
        let mut add = |target| builder.add(&only_group(&Sample::new(target).linked()), &[]);
        add(targets[0]).and(add(targets[1])).unwrap_err().to_string()
    };
    assert!(refusal(["gfx942", "gfx942"]).contains("two entries"));
    assert!(refusal(["gfx942", "gfx942:sramecc+"]).ends_with("leaves sramecc at Any"));
    assert!(Builder::default().finish(None).is_err());
}

#[test]
fn corruption_is_reported_or_harmless() {
    let mut random = fastrand::Rng::with_seed(4);
    let mut sample = Sample::new("gfx942");
    sample.preload();
    let legacy = include_bytes!("../data/scale-v2.hsaco").to_vec();
    let bundles = [None, Some(Compression::Zstd)].map(|method| bundle(&["gfx1100"], method));
    let mut reported = 0;
    for sound in [sample.linked(), sample.object().to_relocatable().unwrap(), legacy].into_iter().chain(bundles) {
        for _ in 0..600 {
            let mut file = sound.clone();
            for _ in 0..random.usize(1..6) {
                let at = random.usize(..file.len());
                let run = random.usize(1..=8).min(file.len() - at);
                file[at..at + run].fill(if random.bool() { 0xff } else { random.u8(..) });
            }
            for group in scan(&file).into_iter().flatten().flatten() {
                reported += check_bundle(&group).len();
                for (entry, described) in group.gpu_entries().zip(describe(&group, Filter::default())) {
                    let findings = check_entry(&group, entry);
                    assert!(described.is_ok() || !findings.is_empty());
                    reported += usize::from(!findings.is_empty());
                }
            }
        }
    }
    assert!(reported > 1000, "{reported}");
}
