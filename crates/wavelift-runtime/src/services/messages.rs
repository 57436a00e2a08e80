//! The printf service. A lane sends a message in pieces of up to seven words, each after a descriptor.
//!
//! The message is a word that picks the stream, then the format and the arguments as [`format::Packed`] has them.

use std::sync::Mutex;

use rustc_hash::FxHashMap;

use super::console::Stream;
use super::hostcall::Slot;
use super::{format, lock};

/// The fields of a descriptor.
const BEGIN: u64 = 1;
const END: u64 = 2;
const LENGTH_SHIFT: u32 = 5;
const ID_SHIFT: u32 = 8;
/// Messages that never end must not use up the host's memory. Each piece counts as a whole slot.
const MAX_OPEN_PIECES: usize = 1 << 23;

#[derive(Default)]
pub struct Messages(Mutex<State>);

#[derive(Default)]
struct State {
    /// By ID, the bytes so far and how many pieces brought them.
    open: FxHashMap<u64, (Vec<u8>, usize)>,
    open_pieces: usize,
    begun: u64,
}

impl Messages {
    /// Takes a piece, and gives the descriptor for the next. After the last it adds to `texts`, and gives what
    /// `printf` returns.
    pub fn receive(&self, slot: &Slot, texts: &mut Vec<(Stream, Vec<u8>)>) -> Result<u64, String> {
        let ([descriptor, words @ ..], mut state) = (slot, lock(&self.0));
        let mut id = descriptor >> ID_SHIFT;
        let (mut message, pieces) = if descriptor & BEGIN != 0 {
            state.begun += 1;
            id = state.begun;
            Default::default()
        } else {
            state.open.remove(&id).ok_or("printf continues a message that has not begun, or has ended")?
        };
        message.extend(words[..(descriptor >> LENGTH_SHIFT & 7) as usize].iter().flat_map(|word| word.to_le_bytes()));
        if descriptor & END == 0 {
            state.open_pieces += 1;
            if state.open_pieces > MAX_OPEN_PIECES {
                let limit = MAX_OPEN_PIECES * size_of::<Slot>();
                return Err(format!("the unfinished messages of printf exceed the limit of {limit} bytes"));
            }
            state.open.insert(id, (message, pieces + 1));
            return Ok(id << ID_SHIFT);
        }
        state.open_pieces -= pieces;
        drop(state);
        let (stream, rest) = match message.split_first_chunk().map(|(word, rest)| (u64::from_le_bytes(*word), rest)) {
            Some((0, rest)) => (Stream::Output, rest),
            Some((1, rest)) => (Stream::Error, rest),
            _ => return Ok(u64::MAX),
        };
        let mut arguments = format::Packed(rest);
        let text = format::format(arguments.string(), &mut arguments);
        let length = text.len() as u64;
        texts.push((stream, text));
        Ok(length)
    }
}
