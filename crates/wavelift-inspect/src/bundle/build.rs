//! Builds a bundle from code objects and from the entries of other bundles.

use wavelift_object::CodeObjectVersion;
use wavelift_object::read::ReadError;
use wavelift_target::{Setting, TargetFeature, TargetId};

use super::compress::{self, Compression, MAX_DECOMPRESSED_BYTES};
use super::{ENTRY_HEADER_SIZE, MAGIC, TABLE_SIZE_LIMIT};
use crate::{Entry, Group};

/// HIP aligns entries to pages, so that each can be mapped.
const ENTRY_ALIGN: usize = 4096;
/// Every HIP bundle starts with an empty entry for the host.
const HOST_ID: &str = "host-x86_64-unknown-linux-gnu-";

/// Why a bundle cannot be built.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[allow(missing_docs, reason = "the messages explain the fields")]
pub enum BuildError {
    #[error(transparent)]
    Read(#[from] ReadError),
    #[error("there are two entries for {id}, and a runtime would only ever pick the first")]
    Duplicate { id: String },
    #[error("{first} and {second} cannot share a bundle: only one of them leaves {feature} at Any")]
    MixedSettings { first: TargetId, second: TargetId, feature: TargetFeature },
    #[error("no code object is left to bundle")]
    Empty,
    #[error("the bundle needs {need} bytes {what}, and the limit is {limit}")]
    TooLarge { what: &'static str, need: u64, limit: u64 },
}

struct Member {
    id: String,
    target: Option<TargetId>,
    bytes: Vec<u8>,
}

/// A bundle as its entries are added.
#[derive(Default)]
pub struct Builder {
    host: Option<Member>,
    members: Vec<Member>,
}

/// The feature that one of two entries for a processor leaves at Any while the other sets it.
pub(crate) fn mixed_feature(first: &TargetId, second: &TargetId) -> Option<TargetFeature> {
    let is_any = |target: &TargetId, feature| target.setting(feature) == Setting::Any;
    let mut features = TargetFeature::ALL.into_iter().filter(|_| first.processor == second.processor);
    features.find(|&feature| is_any(first, feature) != is_any(second, feature))
}

impl Builder {
    /// Adds the entries of a group: all of them, or with `devices` only those that run on one of those.
    pub fn add(&mut self, group: &Group<'_>, devices: &[TargetId]) -> Result<(), BuildError> {
        for entry in &group.entries {
            let (id, target) = identify(group, entry)?;
            let is_wanted = |target: TargetId| devices.iter().any(|device| target.runs_on(device).is_ok());
            if id.starts_with("host-") {
                // An empty one is made anew, as LLVM 22's bundler refuses the shorter triples that older ones wrote.
                if !entry.range.is_empty() {
                    self.host.get_or_insert(Member { id, target, bytes: group.bytes(entry)?.to_vec() });
                }
            } else if devices.is_empty() || target.is_some_and(is_wanted) {
                self.push(Member { id, target, bytes: group.bytes(entry)?.to_vec() })?;
            }
        }
        Ok(())
    }

    fn push(&mut self, member: Member) -> Result<(), BuildError> {
        for other in &self.members {
            if other.id == member.id || member.target.is_some() && other.target == member.target {
                return Err(BuildError::Duplicate { id: member.id });
            }
            if let Some((first, second)) = other.target.zip(member.target)
                && let Some(feature) = mixed_feature(&first, &second)
            {
                return Err(BuildError::MixedSettings { first, second, feature });
            }
        }
        self.members.push(member);
        Ok(())
    }

    /// The bundle's bytes.
    pub fn finish(mut self, compression: Option<Compression>) -> Result<Vec<u8>, BuildError> {
        if self.members.is_empty() {
            return Err(BuildError::Empty);
        }
        // The first entry that fits wins, so generic ones go last.
        self.members.sort_by_key(|member| member.target.is_none_or(|target| target.processor.is_generic()));
        let host = self.host.unwrap_or(Member { id: HOST_ID.to_owned(), target: None, bytes: Vec::new() });
        self.members.insert(0, host);

        let entries_size: u64 = self.members.iter().map(|member| ENTRY_HEADER_SIZE + member.id.len() as u64).sum();
        let table_size = MAGIC.len() as u64 + 8 + entries_size;
        if table_size > TABLE_SIZE_LIMIT as u64 {
            return Err(BuildError::TooLarge {
                what: "for its table",
                need: table_size,
                limit: TABLE_SIZE_LIMIT as u64,
            });
        }
        let mut table = [MAGIC, &(self.members.len() as u64).to_le_bytes()].concat();
        let mut bundle = vec![0; table_size as usize];
        for member in &self.members {
            bundle.resize(bundle.len().next_multiple_of(ENTRY_ALIGN), 0);
            table.extend(
                [bundle.len(), member.bytes.len(), member.id.len()].map(|field| (field as u64).to_le_bytes()).concat(),
            );
            table.extend(member.id.as_bytes());
            bundle.extend(&member.bytes);
        }
        bundle[..table.len()].copy_from_slice(&table);
        match compression {
            None => Ok(bundle),
            Some(_) if bundle.len() as u64 > MAX_DECOMPRESSED_BYTES => Err(BuildError::TooLarge {
                what: "before compression",
                need: bundle.len() as u64,
                limit: MAX_DECOMPRESSED_BYTES,
            }),
            Some(compression) => Ok(compress::compress(&bundle, compression)),
        }
    }
}

/// An entry's ID, as clang spells it today, and its target.
fn identify(group: &Group<'_>, entry: &Entry) -> Result<(String, Option<TargetId>), ReadError> {
    if let Some(id) = &entry.id {
        let (kind, target) = (id.split('-').next().unwrap_or_default(), entry.named_target());
        return Ok((target.map_or(id.clone(), |target| format!("{kind}-{}", target.with_triple())), target));
    }
    let object = group.open(entry)?;
    if !object.is_linked {
        return Err(ReadError::new(16, "the code object is relocatable, and a runtime loads only linked ones"));
    }
    let kind = if object.version >= CodeObjectVersion::V4 { "hipv4" } else { "hip" };
    Ok((format!("{kind}-{}", object.target.with_triple()), Some(object.target)))
}
