//! Mutates text by words and lines. A changed byte nearly always ends in the lexer, and these reach what lies behind it.

use fastrand::Rng;

const NUMBERS: [&str; 22] = [
    "0",
    "1",
    "2",
    "3",
    "7",
    "31",
    "32",
    "63",
    "64",
    "105",
    "255",
    "256",
    "1024",
    "32767",
    "65535",
    "65536",
    "2147483647",
    "2147483648",
    "4294967295",
    "4294967296",
    "9223372036854775807",
    "18446744073709551615",
];

/// The body of a `fuzz_mutator!`. One time in three it leaves the work to libFuzzer.
pub fn mutate(data: &mut [u8], size: usize, most: usize, seed: u32) -> usize {
    let mut rng = Rng::with_seed(seed.into());
    let text = &data[..size];
    let mutant = match rng.u32(..9) {
        _ if size == 0 => None,
        0 | 1 => change_number(text, &mut rng),
        2..=4 => change_word(text, &mut rng),
        5 => Some(change_lines(text, &mut rng)),
        _ => None,
    };
    match mutant.filter(|mutant| mutant.len() <= most) {
        Some(mutant) => {
            data[..mutant.len()].copy_from_slice(&mutant);
            mutant.len()
        }
        None => libfuzzer_sys::fuzzer_mutate(data, size, most),
    }
}

/// The first run of bytes of a kind that reaches past a random place.
fn run_of(text: &[u8], rng: &mut Rng, is_of_kind: impl Fn(&u8) -> bool) -> Option<std::ops::Range<usize>> {
    let from = rng.usize(..text.len());
    let inside = from + text[from..].iter().position(&is_of_kind)?;
    let start = text[..inside].iter().rposition(|byte| !is_of_kind(byte)).map_or(0, |before| before + 1);
    Some(start..inside + text[inside..].iter().take_while(|byte| is_of_kind(byte)).count())
}

fn change_number(text: &[u8], rng: &mut Rng) -> Option<Vec<u8>> {
    let old = run_of(text, rng, u8::is_ascii_digit)?;
    let new = if rng.bool() { rng.choice(NUMBERS)?.to_owned() } else { rng.u8(..20).to_string() };
    let sign = if rng.u32(..10) == 0 { "-" } else { "" };
    Some([&text[..old.start], sign.as_bytes(), new.as_bytes(), &text[old.end..]].concat())
}

/// Puts another word in the place of one. One that starts alike is most likely to fit.
fn change_word(text: &[u8], rng: &mut Rng) -> Option<Vec<u8>> {
    let is_in_word = |byte: &u8| byte.is_ascii_alphanumeric() || b"_.%$@!#".contains(byte);
    let (old, any) = (run_of(text, rng, is_in_word)?, run_of(text, rng, is_in_word)?);
    let mut others = (0..20).filter_map(|_| run_of(text, rng, is_in_word));
    let new = others.find(|other| text[other.start] == text[old.start]).unwrap_or(any);
    Some([&text[..old.start], &text[new], &text[old.end..]].concat())
}

fn change_lines(text: &[u8], rng: &mut Rng) -> Vec<u8> {
    let mut lines: Vec<_> = text.split_inclusive(|&byte| byte == b'\n').collect();
    let (first, second) = (rng.usize(..lines.len()), rng.usize(..lines.len()));
    match rng.u32(..4) {
        0 => lines.swap(first, second),
        1 => lines.insert(first, lines[second]),
        2 => drop(lines.remove(first)),
        _ => drop(lines.drain(first.min(second)..first.max(second))),
    }
    lines.concat()
}
