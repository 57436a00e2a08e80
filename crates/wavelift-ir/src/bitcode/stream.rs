//! The bitstream container, as LLVM's BitCodeFormat page describes it: blocks, records and abbreviations.

use std::rc::Rc;

use rustc_hash::FxHashMap;

use super::{Result, malformed};

const BLOCK_INFO: u32 = 0;

#[derive(Clone, Copy)]
enum Field {
    Literal(u64),
    Fixed(u32),
    Variable(u32),
    /// A length, then that many of the next field.
    Array,
    Char6,
    Blob,
}

type Abbreviation = Rc<[Field]>;

/// One record. Its operands are reused from record to record.
#[derive(Default)]
pub(super) struct Record<'a> {
    pub(super) code: u64,
    pub(super) operands: Vec<u64>,
    pub(super) blob: &'a [u8],
}

/// A block that has been stepped over, and can be entered at any time.
#[derive(Clone, Copy)]
pub(super) struct BlockRef {
    pub(super) id: u32,
    id_width: u32,
    start: usize,
    end: usize,
}

pub(super) enum Entry {
    Record,
    Block(BlockRef),
}

/// The contents of a file, and the abbreviations that it defines for each kind of block.
pub(super) struct Stream<'a> {
    bytes: &'a [u8],
    shared: FxHashMap<u32, Vec<Abbreviation>>,
}

/// A position within one block.
pub(super) struct Cursor<'a> {
    bytes: &'a [u8],
    /// In bits, as is `end`.
    position: usize,
    end: usize,
    id_width: u32,
    shared: Vec<Abbreviation>,
    own: Vec<Abbreviation>,
}

impl<'a> Stream<'a> {
    /// `bytes` starts with the magic number.
    pub(super) fn new(bytes: &'a [u8]) -> Self {
        Self { bytes, shared: FxHashMap::default() }
    }

    /// The blocks at the top level. Tools may pad a file after the last.
    pub(super) fn top_level(&self) -> Result<Vec<BlockRef>> {
        let mut cursor = self.enter(BlockRef { id: u32::MAX, id_width: 2, start: 32, end: self.bytes.len() * 8 });
        let mut blocks = Vec::new();
        while cursor.position + 64 <= cursor.end && cursor.fixed(2)? == 1 {
            blocks.push(cursor.step_over_block()?);
        }
        Ok(blocks)
    }

    pub(super) fn enter(&self, block: BlockRef) -> Cursor<'a> {
        let (shared, own) = (self.shared.get(&block.id).cloned().unwrap_or_default(), Vec::new());
        Cursor { bytes: self.bytes, position: block.start, end: block.end, id_width: block.id_width, shared, own }
    }

    /// Takes the abbreviations from `block`, if it is the one that defines them for others.
    pub(super) fn read_block_info(&mut self, block: BlockRef) -> Result<()> {
        /// LLVM defines about a dozen for a kind of block. The limit keeps entering a block cheap.
        const MAX_SHARED: usize = 256;
        const SET_BLOCK_ID: u64 = 1;
        if block.id != BLOCK_INFO {
            return Ok(());
        }
        let (mut cursor, mut record, mut subject) = (self.enter(block), Record::default(), BLOCK_INFO);
        loop {
            let entry = cursor.next(&mut record)?;
            let list = self.shared.entry(subject).or_default();
            list.append(&mut cursor.own);
            if list.len() > MAX_SHARED {
                return Err(malformed("a block has too many abbreviations"));
            }
            match entry {
                None => return Ok(()),
                Some(Entry::Record) if record.code == SET_BLOCK_ID => subject = record.get(0)? as u32,
                Some(_) => {}
            }
        }
    }
}

impl Record<'_> {
    #[inline]
    pub(super) fn get(&self, index: usize) -> Result<u64> {
        self.operands.get(index).copied().ok_or_else(|| malformed("a record is too short"))
    }

    /// An operand that older writers leave out.
    #[inline]
    pub(super) fn optional(&self, index: usize) -> u64 {
        self.operands.get(index).copied().unwrap_or(0)
    }

    /// The operands from `start` on.
    pub(super) fn tail(&self, start: usize) -> &[u64] {
        self.operands.get(start..).unwrap_or_default()
    }
}

impl<'a> Cursor<'a> {
    /// The number of bits left in the block, which bounds any count that the block states.
    pub(super) fn remaining(&self) -> usize {
        self.end - self.position
    }

    /// Reads the next record into `record`, or steps over the next block. `None` at the end of this block.
    pub(super) fn next(&mut self, record: &mut Record<'a>) -> Result<Option<Entry>> {
        record.operands.clear();
        record.blob = &[];
        loop {
            match self.fixed(self.id_width)? {
                0 => return Ok(None),
                1 => return self.step_over_block().map(|block| Some(Entry::Block(block))),
                2 => self.define_abbreviation()?,
                3 => {
                    record.code = self.variable(6)?;
                    for _ in 0..self.variable(6)? {
                        record.operands.push(self.variable(6)?);
                    }
                    return Ok(Some(Entry::Record));
                }
                id => return self.abbreviated(id as usize - 4, record).map(|()| Some(Entry::Record)),
            }
        }
    }

    /// Reads the next record, stepping over blocks. False at the end of this block.
    pub(super) fn next_record(&mut self, record: &mut Record<'a>) -> Result<bool> {
        loop {
            match self.next(record)? {
                Some(Entry::Block(_)) => {}
                entry => return Ok(entry.is_some()),
            }
        }
    }

    /// A cursor over loose bits, such as the lengths in a table of strings.
    pub(super) fn over(bytes: &'a [u8]) -> Self {
        Self { bytes, position: 0, end: bytes.len() * 8, id_width: 0, shared: Vec::new(), own: Vec::new() }
    }

    /// Reads `width` bits, at most 32.
    #[inline]
    fn fixed(&mut self, width: u32) -> Result<u64> {
        if self.remaining() < width as usize {
            return Err(malformed("it ends too early"));
        }
        let rest = &self.bytes[self.position / 8..];
        let word = rest.first_chunk().map_or_else(
            || rest.iter().rev().fold(0, |word, &byte| word << 8 | u64::from(byte)),
            |&bytes| u64::from_le_bytes(bytes),
        );
        let value = word >> (self.position % 8) & ((1 << width) - 1);
        self.position += width as usize;
        Ok(value)
    }

    /// Reads a number in chunks of `width` bits, whose top bit says that another follows.
    #[inline]
    pub(super) fn variable(&mut self, width: u32) -> Result<u64> {
        let (more, mut value, mut shift) = (1 << (width - 1), 0, 0);
        while shift < 64 {
            let chunk = self.fixed(width)?;
            value |= (chunk & (more - 1)) << shift;
            if chunk & more == 0 {
                return Ok(value);
            }
            shift += width - 1;
        }
        Err(malformed("a number has more than 64 bits"))
    }

    /// Skips to a multiple of 32 bits and then over `bytes` bytes, and returns where those start.
    fn skip_aligned(&mut self, bytes: u64) -> Result<usize> {
        let start = self.position.next_multiple_of(32);
        let bits = usize::try_from(bytes).ok().and_then(|bytes| bytes.checked_next_multiple_of(4)?.checked_mul(8));
        let end = bits.and_then(|bits| start.checked_add(bits)).filter(|&end| end <= self.end);
        self.position = end.ok_or_else(|| malformed("it ends too early"))?;
        Ok(start)
    }

    fn step_over_block(&mut self) -> Result<BlockRef> {
        let (id, id_width) = (self.variable(8)?, self.variable(4)?);
        if !(2..=32).contains(&id_width) {
            return Err(malformed("a block has an invalid header"));
        }
        self.skip_aligned(0)?;
        let words = self.fixed(32)?;
        let start = self.skip_aligned(4 * words)?;
        Ok(BlockRef { id: id.try_into().unwrap_or(u32::MAX), id_width: id_width as u32, start, end: self.position })
    }

    fn define_abbreviation(&mut self) -> Result<()> {
        /// Literal fields take no bits, so the limit keeps the work proportional to the file's size.
        const MAX_FIELDS: u64 = 64;
        let invalid = || malformed("an abbreviation is invalid");
        let count = Some(self.variable(5)?).filter(|count| (1..=MAX_FIELDS).contains(count)).ok_or_else(invalid)?;
        let field = |_| {
            if self.fixed(1)? == 1 {
                return self.variable(8).map(Field::Literal);
            }
            match self.fixed(3)? {
                kind @ (1 | 2) => match (kind, self.variable(5)?) {
                    (_, 0) => Ok(Field::Literal(0)),
                    (1, width @ 1..=32) => Ok(Field::Fixed(width as u32)),
                    (2, width @ 2..=32) => Ok(Field::Variable(width as u32)),
                    _ => Err(invalid()),
                },
                3 => Ok(Field::Array),
                4 => Ok(Field::Char6),
                5 => Ok(Field::Blob),
                _ => Err(invalid()),
            }
        };
        let fields = (0..count).map(field).collect::<Result<_>>()?;
        self.own.push(fields);
        Ok(())
    }

    fn abbreviated(&mut self, index: usize, record: &mut Record<'a>) -> Result<()> {
        let found = self.shared.get(index).or_else(|| self.own.get(index - self.shared.len()));
        let abbreviation = found.ok_or_else(|| malformed("a record uses an undefined abbreviation"))?.clone();
        record.code = self.scalar(abbreviation[0])?;
        let mut fields = abbreviation[1..].iter();
        while let Some(&field) = fields.next() {
            match field {
                Field::Array => {
                    let (len, element) = (self.variable(6)?, fields.next().copied().unwrap_or(Field::Array));
                    // Elements of no bits occur only where there is one possible value, and then only a few.
                    let most = if matches!(element, Field::Literal(_)) { 256 } else { self.remaining() as u64 };
                    if len > most {
                        return Err(malformed("an array is longer than its block"));
                    }
                    (0..len).try_for_each(|_| self.scalar(element).map(|value| record.operands.push(value)))?;
                }
                Field::Blob => {
                    let len = self.variable(6)?;
                    record.blob = &self.bytes[self.skip_aligned(len)? / 8..][..len as usize];
                }
                _ => record.operands.push(self.scalar(field)?),
            }
        }
        Ok(())
    }

    #[inline]
    fn scalar(&mut self, field: Field) -> Result<u64> {
        const CHAR6: &[u8; 64] = b"abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789._";
        match field {
            Field::Literal(value) => Ok(value),
            Field::Fixed(width) => self.fixed(width),
            Field::Variable(width) => self.variable(width),
            Field::Char6 => self.fixed(6).map(|index| CHAR6[index as usize].into()),
            Field::Array | Field::Blob => Err(malformed("an abbreviation is invalid")),
        }
    }
}
