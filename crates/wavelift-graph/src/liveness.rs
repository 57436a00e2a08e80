//! Liveness: in which order, and how often, blocks are scanned. The client keeps the sets, in a form that suits it.
//!
//! Blocks are scanned backward, those outside loops once. A nest of loops is scanned until its headers gain nothing. In
//! SSA form that takes two scans however deep it is, since what is live at a header is live in all of its loop.

use std::ops::Range;

/// The live sets of a function's blocks. They start empty and only grow.
pub trait LiveSets {
    /// Works out, last block first, what is live into each of `blocks` from what is live into its successors.
    fn scan(&mut self, blocks: Range<usize>);

    /// Likewise, for blocks that are sure to be scanned again, so that nothing but the sets is of use.
    fn sketch(&mut self, blocks: Range<usize>) {
        self.scan(blocks);
    }

    /// May add to the header `inner` what is known to be live in all of the loop of `outer`. It only saves scans.
    fn inherit(&mut self, _inner: usize, _outer: usize) {}

    /// How much is live into a block.
    fn size(&self, block: usize) -> u64;
}

/// A target of backward edges, and the last block that has one to it.
#[derive(Clone, Copy)]
struct Span {
    header: usize,
    last: usize,
}

/// Completes the sets of `count` blocks. Each block's last scan sees the final sets of its successors.
pub fn solve(count: usize, last_predecessor: impl Fn(usize) -> Option<usize>, sets: &mut dyn LiveSets) {
    let span = |header| Some(Span { header, last: last_predecessor(header).filter(|&last| last >= header)? });
    let spans: Vec<Span> = (0..count).filter_map(span).collect();
    let mut done = count;
    for (members, blocks) in nests(&spans).into_iter().rev() {
        sets.scan(blocks.end..done);
        done = blocks.start;
        solve_nest(&spans[members], blocks, sets);
    }
    sets.scan(0..done);
}

/// Each run of spans that overlap, and the blocks that it covers.
fn nests(spans: &[Span]) -> Vec<(Range<usize>, Range<usize>)> {
    let mut nests: Vec<(Range<usize>, Range<usize>)> = Vec::new();
    for (index, span) in spans.iter().enumerate() {
        match nests.last_mut() {
            Some((members, blocks)) if span.header < blocks.end => {
                members.end = index + 1;
                blocks.end = blocks.end.max(span.last + 1);
            }
            _ => nests.push((index..index + 1, span.header..span.last + 1)),
        }
    }
    nests
}

fn solve_nest(spans: &[Span], blocks: Range<usize>, sets: &mut dyn LiveSets) {
    sets.sketch(blocks.clone());
    let mut enclosing: Vec<Span> = Vec::new();
    for &span in spans {
        while enclosing.pop_if(|outer| outer.last < span.header).is_some() {}
        if let Some(outer) = enclosing.last() {
            sets.inherit(span.header, outer.header);
        }
        enclosing.push(span);
    }
    let live_at_headers = |sets: &dyn LiveSets| spans.iter().map(|span| sets.size(span.header)).sum::<u64>();
    loop {
        let before = live_at_headers(sets);
        sets.scan(blocks.clone());
        if live_at_headers(sets) == before {
            break;
        }
    }
}
