//! Reads LLVM bitcode, as LLVM 14 to 24 write it.
//!
//! Opening a file reads its types, attributes and symbols. Bodies, initializers, constants and metadata are only
//! located, and are built when a definition that needs them is loaded. The numbers of blocks, records and attributes
//! are those of LLVM's `LLVMBitCodes.h`, which never reassigns one.

mod attributes;
mod constants;
mod function;
mod globals;
mod instructions;
mod metadata;
mod stream;

use std::sync::Arc;

use self::stream::{BlockRef, Entry, Record, Stream};
use crate::typing::Checked as Result;
use crate::{AttrList, Global, Module, Type, TypeKind, Value, upgrade};

const MAGIC: &[u8] = b"BC\xc0\xde";
/// Starts a header of five words, whose third and fourth give the offset and size of the bitcode.
const WRAPPER_MAGIC: &[u8] = b"\xde\xc0\x17\x0b";

mod block {
    pub(super) const MODULE: u32 = 8;
    pub(super) const ATTRIBUTE_LISTS: u32 = 9;
    pub(super) const ATTRIBUTE_GROUPS: u32 = 10;
    pub(super) const CONSTANTS: u32 = 11;
    pub(super) const FUNCTION: u32 = 12;
    pub(super) const IDENTIFICATION: u32 = 13;
    pub(super) const VALUE_NAMES: u32 = 14;
    pub(super) const METADATA: u32 = 15;
    pub(super) const ATTACHMENTS: u32 = 16;
    pub(super) const TYPES: u32 = 17;
    pub(super) const BUNDLE_TAGS: u32 = 21;
    pub(super) const METADATA_KINDS: u32 = 22;
    pub(super) const STRINGS: u32 = 23;
    pub(super) const SYNC_SCOPES: u32 = 26;
}

pub(crate) fn is_bitcode(input: &[u8]) -> bool {
    input.starts_with(MAGIC) || input.starts_with(WRAPPER_MAGIC)
}

#[cold]
fn malformed(cause: &str) -> String {
    format!("the bitcode is damaged: {cause}")
}

#[cold]
fn unknown(what: &str, code: u64) -> String {
    format!("the bitcode has {what} that is not supported (code {code})")
}

/// The item that a record refers to by its position.
#[inline]
fn item<'a, T>(items: &'a [T], index: u64, what: &str) -> Result<&'a T> {
    let found = usize::try_from(index).ok().and_then(|index| items.get(index));
    found.ok_or_else(|| malformed(&format!("there is no {what} {index}")))
}

fn bytes(operands: &[u64]) -> Vec<u8> {
    operands.iter().map(|&operand| operand as u8).collect()
}

fn string(operands: &[u64]) -> Result<String> {
    String::from_utf8(bytes(operands)).map_err(|_| "a name or a string is not valid UTF-8".into())
}

/// Undoes the encoding that moves a number's sign to its lowest bit.
fn signed(operand: u64) -> i64 {
    match operand {
        1 => i64::MIN,
        _ if operand & 1 == 1 => -((operand >> 1) as i64),
        _ => (operand >> 1) as i64,
    }
}

/// What a value's number stands for.
#[derive(Clone, Copy)]
enum Slot {
    Value(Value, Type),
    Global(Global),
    /// A constant that is not built yet: an index into `Reader::constants`.
    Constant(u32),
}

pub(crate) struct Reader<'a> {
    pub(crate) module: Module,
    file: Arc<str>,
    stream: Stream<'a>,
    /// The names of all symbols, end to end.
    names: &'a [u8],
    /// Each type, or what it is or contains that amdgcn lacks. Only a use is an error, since Zig lists every type.
    types: Vec<std::result::Result<Type, &'static str>>,
    attribute_groups: attributes::Groups,
    attribute_lists: Vec<AttrList>,
    sections: Vec<String>,
    sync_scopes: Vec<Vec<u8>>,
    bundle_tags: Vec<Vec<u8>>,
    /// The address space of an `alloca` that states none.
    stack_space: u32,
    /// The module's values, then those of the function being read.
    values: Vec<Slot>,
    constants: constants::Pending,
    nodes: metadata::Nodes<'a>,
    definitions: globals::Definitions,
}

impl<'a> Reader<'a> {
    /// Reads a module in which every symbol is still a declaration.
    pub(crate) fn open(input: &'a [u8], file: &str) -> Result<Self> {
        let mut reader = Self {
            module: Module::default(),
            file: file.into(),
            stream: Stream::new(unwrap(input)?),
            names: &[],
            types: Vec::new(),
            attribute_groups: Default::default(),
            attribute_lists: vec![AttrList::EMPTY],
            sections: Vec::new(),
            sync_scopes: Vec::new(),
            bundle_tags: Vec::new(),
            stack_space: 0,
            values: Vec::new(),
            constants: Default::default(),
            nodes: Default::default(),
            definitions: Default::default(),
        };
        let blocks = reader.stream.top_level()?;
        let with_id = |id| blocks.iter().copied().filter(move |block| block.id == id);
        let mut record = Record::default();
        if let Some(block) = with_id(block::STRINGS).next()
            && reader.stream.enter(block).next_record(&mut record)?
        {
            reader.names = record.blob;
        }
        let [module] = with_id(block::MODULE).collect::<Vec<_>>()[..] else {
            return Err("a bitcode file must hold exactly one module".into());
        };
        if let Err(cause) = reader.module_block(module) {
            let producer =
                with_id(block::IDENTIFICATION).next().and_then(|block| reader.strings(block).ok()?.into_iter().next());
            return Err(match producer {
                Some(name) => {
                    format!("{cause}; it was written by {}", String::from_utf8_lossy(&name[..name.len().min(80)]))
                }
                None => cause,
            });
        }
        Ok(reader)
    }

    fn module_block(&mut self, module: BlockRef) -> Result<()> {
        const VERSION: u64 = 1;
        const TRIPLE: u64 = 2;
        const DATA_LAYOUT: u64 = 3;
        const ASSEMBLY: u64 = 4;
        const SECTION: u64 = 5;
        let (mut cursor, mut record) = (self.stream.enter(module), Record::default());
        while let Some(entry) = cursor.next(&mut record)? {
            match (entry, record.code) {
                (Entry::Block(block), _) => self.module_part(block)?,
                (_, VERSION) if record.get(0)? != 2 => return Err(unknown("a version", record.get(0)?)),
                (_, TRIPLE) => {
                    self.module.triple = string(&record.operands)?;
                    upgrade::check_triple(&self.module.triple)?;
                }
                (_, DATA_LAYOUT) => {
                    let layout = string(&record.operands)?;
                    upgrade::check_data_layout(&layout)?;
                    self.stack_space =
                        layout.split('-').find_map(|part| part.strip_prefix('A')?.parse().ok()).unwrap_or(0);
                }
                (_, ASSEMBLY) => self.module.assembly += &string(&record.operands)?,
                (_, SECTION) => self.sections.push(string(&record.operands)?),
                _ => self.symbol(&record)?,
            }
        }
        self.definitions.check_complete()?;
        self.finish_module_metadata()
    }

    fn module_part(&mut self, part: BlockRef) -> Result<()> {
        match part.id {
            block::TYPES => self.type_table(part)?,
            block::ATTRIBUTE_GROUPS => self.attribute_groups(part)?,
            block::ATTRIBUTE_LISTS => self.attribute_lists(part)?,
            block::CONSTANTS => self.constants_block(part)?,
            block::METADATA | block::METADATA_KINDS => self.metadata_block(part)?,
            block::FUNCTION => self.definitions.add_body(part)?,
            block::SYNC_SCOPES => self.sync_scopes = self.strings(part)?,
            block::BUNDLE_TAGS => self.bundle_tags = self.strings(part)?,
            _ => self.stream.read_block_info(part)?,
        }
        Ok(())
    }

    /// The records of a block that holds only strings.
    fn strings(&self, block: BlockRef) -> Result<Vec<Vec<u8>>> {
        let (mut cursor, mut record, mut strings) = (self.stream.enter(block), Record::default(), Vec::new());
        while cursor.next_record(&mut record)? {
            strings.push(bytes(&record.operands));
        }
        Ok(strings)
    }

    #[inline]
    fn ty(&self, index: u64) -> Result<Type> {
        item(&self.types, index, "type")?.map_err(|missing| format!("amdgcn has no {missing}"))
    }

    fn pointer(&mut self, space: u64) -> Result<Type> {
        if space >= 1 << 24 {
            Err(malformed("an address space is too large"))
        } else {
            Ok(self.module.types.pointer(space as u32))
        }
    }

    fn missing_type(&self, record: &Record<'_>) -> Option<&'static str> {
        let members = match record.code {
            13 => return Some("type x86_fp80"),
            15 => return Some("type ppc_fp128"),
            17 => return Some("type x86_mmx"),
            24 => return Some("type x86_amx"),
            12 if record.optional(2) != 0 => return Some("scalable vectors"),
            // An array, a vector, the two kinds of struct, and a signature.
            11 | 12 => record.operands.get(1..2)?,
            18 | 20 | 21 => record.tail(1),
            _ => return None,
        };
        members.iter().find_map(|&member| self.types.get(usize::try_from(member).ok()?)?.err())
    }

    fn type_table(&mut self, block: BlockRef) -> Result<()> {
        let (mut cursor, mut record) = (self.stream.enter(block), Record::default());
        let mut names_barrier = false;
        while cursor.next_record(&mut record)? {
            let is_barrier_name =
                record.code == 19 && record.tail(0).iter().copied().eq(b"amdgcn.named.barrier".map(u64::from));
            if std::mem::replace(&mut names_barrier, is_barrier_name) && record.code == 26 {
                self.types.push(Ok(self.module.types.named_barrier()));
                continue;
            }
            if let Some(missing) = self.missing_type(&record) {
                self.types.push(Err(missing));
                continue;
            }
            let list = |start| record.tail(start).iter().map(|&index| self.ty(index)).collect::<Result<Box<[Type]>>>();
            let narrow = |operand: u64| operand.try_into().unwrap_or(u32::MAX);
            let kind = match record.code {
                // The number of types, and the name of the next struct.
                1 | 19 => continue,
                2 => TypeKind::Void,
                3 => TypeKind::Float,
                4 => TypeKind::Double,
                // `label`, an opaque struct, and a target extension type.
                5 | 6 | 26 => TypeKind::Opaque,
                // A byte type holds what an integer of its width holds.
                7 | 27 => TypeKind::Int(narrow(record.get(0)?)),
                // A typed pointer has its pointee first, which may be a type that comes later.
                8 | 25 => {
                    let pointer = self.pointer(record.optional(usize::from(record.code == 8)))?;
                    self.types.push(Ok(pointer));
                    continue;
                }
                10 => TypeKind::Half,
                11 => TypeKind::Array { len: record.get(0)?, element: self.ty(record.get(1)?)? },
                12 => TypeKind::Vector { len: narrow(record.get(0)?), element: self.ty(record.get(1)?)? },
                14 => TypeKind::Fp128,
                16 => TypeKind::Metadata,
                18 | 20 => TypeKind::Struct { packed: record.get(0)? != 0, fields: list(1)? },
                21 => TypeKind::Function {
                    variadic: record.get(0)? != 0,
                    result: self.ty(record.get(1)?)?,
                    params: list(2)?,
                },
                22 => TypeKind::Token,
                23 => TypeKind::BFloat,
                code => return Err(unknown("a type", code)),
            };
            self.types.push(Ok(self.module.checked_type(kind)?));
        }
        Ok(())
    }
}

/// The bitcode inside an optional wrapper.
fn unwrap(input: &[u8]) -> Result<&[u8]> {
    if !input.starts_with(WRAPPER_MAGIC) {
        return Ok(input);
    }
    let word = |index: usize| input.as_chunks().0.get(index).map(|&word| u32::from_le_bytes(word) as usize);
    let inner = word(2).zip(word(3)).and_then(|(offset, size)| input.get(offset..)?.get(..size));
    inner.filter(|inner| inner.starts_with(MAGIC)).ok_or_else(|| malformed("its wrapper does not hold bitcode"))
}
