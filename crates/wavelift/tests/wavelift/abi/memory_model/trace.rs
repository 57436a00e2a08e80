//! What a listing guarantees: which memory instructions it has, with which cache bits, and which of them are sure to
//! have completed when each is issued.

use std::collections::BTreeSet;

/// The counters, named as on RDNA 4.
#[derive(Clone, Copy, PartialEq, Eq)]
enum Counter {
    Load,
    Store,
    Lds,
}

/// A memory instruction or a barrier.
#[derive(Debug)]
struct Event {
    /// The part that it plays in the function.
    role: String,
    cache_bits: BTreeSet<String>,
    issued_before: BTreeSet<String>,
    completed_before: BTreeSet<String>,
}

/// The events of one function, up to the access that follows the subject.
#[derive(Debug)]
pub struct Trace(Vec<Event>);

pub fn is_cache_control(line: &str) -> bool {
    ["buffer_wb", "buffer_inv", "buffer_gl", "global_wb", "global_inv"].iter().any(|prefix| line.starts_with(prefix))
}

const LATER: &str = "the later store";
const SUBJECT: &str = "the subject";

/// The part that an instruction plays. The load that starts a compare-and-swap loop has none.
fn role(mnemonic: &str, subject: &str) -> Option<String> {
    let is_sized = |names: &[&str]| names.iter().any(|name| mnemonic.contains(name));
    let role = match mnemonic {
        _ if is_cache_control(mnemonic) || mnemonic.starts_with("s_barrier") => mnemonic,
        _ if is_sized(&["_b8", "_byte"]) => LATER,
        _ if is_sized(&["_b64", "x2"]) && mnemonic.starts_with("ds_") => "the earlier LDS store",
        _ if is_sized(&["_b64", "x2"]) && mnemonic.contains("load") => "the earlier load",
        _ if is_sized(&["_b64", "x2"]) => "the earlier store",
        _ if is_sized(&["load", "read"]) && subject.contains("atomicrmw") => return None,
        _ => SUBJECT,
    };
    Some(role.to_owned())
}

/// The counters that an instruction holds until it completes.
fn counters(mnemonic: &str, line: &str, is_cdna: bool) -> Vec<Counter> {
    let returns = mnemonic.contains("atomic") && ["glc", "sc0", "_RETURN"].iter().any(|bit| line.contains(bit));
    let vector = if is_cdna || returns || mnemonic.contains("load") { Counter::Load } else { Counter::Store };
    match mnemonic.split('_').next() {
        _ if mnemonic.starts_with("s_")
            || is_cache_control(mnemonic) && !mnemonic.contains("wbl2") && mnemonic != "global_wb" =>
        {
            vec![]
        }
        Some("ds") => vec![Counter::Lds],
        Some("flat") => vec![vector, Counter::Lds],
        _ => vec![vector],
    }
}

/// The counters that an instruction waits for, with the number of their latest events that may stay pending.
fn waits(mnemonic: &str, line: &str) -> Vec<(Counter, usize)> {
    let field = |name: &str| line.split_once(name)?.1.split_once(')')?.0.parse().ok();
    let number = || {
        let text = line.rsplit(' ').next().unwrap();
        text.strip_prefix("0x").map_or_else(|| text.parse(), |digits| usize::from_str_radix(digits, 16)).unwrap()
    };
    match mnemonic {
        "s_waitcnt" => [(Counter::Load, "vmcnt("), (Counter::Lds, "lgkmcnt(")]
            .into_iter()
            .filter_map(|(counter, name)| Some((counter, field(name)?)))
            .collect(),
        "s_wait_loadcnt" => vec![(Counter::Load, number())],
        "s_waitcnt_vscnt" | "s_wait_storecnt" => vec![(Counter::Store, number())],
        "s_wait_dscnt" => vec![(Counter::Lds, number())],
        "s_wait_loadcnt_dscnt" => vec![(Counter::Load, number() >> 8), (Counter::Lds, number() & 63)],
        "s_wait_storecnt_dscnt" => vec![(Counter::Store, number() >> 8), (Counter::Lds, number() & 63)],
        _ => vec![],
    }
}

impl Trace {
    pub fn of(lines: &[&str], processor: &str, subject: &str) -> Self {
        let mut events: Vec<Event> = Vec::new();
        let mut pending: Vec<(Counter, Option<String>)> = Vec::new();
        for line in lines {
            let mnemonic = line.split(' ').next().unwrap();
            for (counter, allowed) in waits(mnemonic, line) {
                let mut excess = pending.iter().filter(|entry| entry.0 == counter).count().saturating_sub(allowed);
                pending.retain(|entry| entry.0 != counter || excess.checked_sub(1).map(|less| excess = less).is_none());
            }
            if !["global_", "flat_", "scratch_", "buffer_", "ds_", "s_barrier"]
                .iter()
                .any(|it| mnemonic.starts_with(it))
            {
                continue;
            }
            let role = role(mnemonic, subject);
            if let Some(role) = role.clone() {
                let issued_before: BTreeSet<_> = events.iter().map(|event| event.role.clone()).collect();
                let is_complete = |role: &&String| !pending.iter().any(|entry| entry.1.as_ref() == Some(role));
                // LLVM writes back inside a compare-and-swap loop, where it has happened to wait for the first load.
                let is_incidental = subject.contains("nand") && role.contains("_wb") && !role.contains("inv");
                let completed_before =
                    issued_before.iter().filter(is_complete).filter(|_| !is_incidental).cloned().collect();
                let is_bit = |word: &&str| {
                    ["glc", "slc", "dlc", "sc0", "sc1", "nt"].contains(word)
                        || word.starts_with("th:")
                        || word.starts_with("scope:")
                };
                let cache_bits = line.split(' ').filter(is_bit).map(str::to_owned).collect();
                events.push(Event { role, cache_bits, issued_before, completed_before });
            }
            if role.as_deref() == Some(LATER) {
                break;
            }
            pending.extend(
                counters(mnemonic, line, processor.starts_with("gfx9")).into_iter().map(|it| (it, role.clone())),
            );
        }
        assert!(events.last().is_some_and(|event| event.role == LATER), "{lines:#?}");
        Self(events)
    }

    /// Checks that this trace guarantees all that `required` does.
    pub fn covers(&self, required: &Self) -> Result<(), String> {
        for theirs in &required.0 {
            let role = &theirs.role;
            let ours = self.0.iter().find(|event| event.role == *role).ok_or(format!("{role} is missing"))?;
            if let Some(bit) = theirs.cache_bits.difference(&ours.cache_bits).next() {
                return Err(format!("{role} lacks {bit}"));
            }
            if let Some(earlier) = theirs.issued_before.difference(&ours.issued_before).next() {
                return Err(format!("{role} is issued before {earlier}"));
            }
            if let Some(earlier) = theirs.completed_before.difference(&ours.completed_before).next() {
                return Err(format!("{role} does not wait for {earlier}"));
            }
        }
        Ok(())
    }
}
