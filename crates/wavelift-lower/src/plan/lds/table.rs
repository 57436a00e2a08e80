//! The table in which functions find the variables whose address depends on the kernel.

use wavelift_ir::{Error, Module};

/// The most entries that the table may have.
const MOST_ENTRIES: usize = 1 << 24;
/// Up to this many entries, each variable has a column of its own.
const FEW_ENTRIES: usize = 1024;

/// A variable's address in the kernel of a row.
#[derive(Clone, Copy)]
pub(super) struct Entry {
    pub row: u32,
    pub address: u32,
}

pub(super) struct Table {
    /// That of each variable.
    pub columns: Vec<u32>,
    pub width: u32,
    pub bytes: Vec<u8>,
}

/// Refuses a table that has at least so many entries.
pub(super) fn check_size(module: &Module, entries: usize) -> Result<(), Error> {
    if entries > MOST_ENTRIES {
        let message = format!(
            "functions use LDS variables whose addresses differ between kernels, \
             and the table of those needs more than the limit of {MOST_ENTRIES} entries"
        );
        return Err(Error::in_module(module, message));
    }
    Ok(())
}

impl Table {
    /// `variables` has the entries of each.
    pub fn new(module: &Module, rows: usize, variables: &[Vec<Entry>]) -> Result<Self, Error> {
        let columns = if rows * variables.len() <= FEW_ENTRIES {
            (0..variables.len() as u32).collect()
        } else {
            shared_columns(module, rows, variables)?
        };
        let width = columns.iter().max().map_or(0, |last| last + 1);
        let mut addresses = vec![[0; 4]; rows * width as usize];
        for (entries, column) in variables.iter().zip(&columns) {
            for entry in entries {
                addresses[(entry.row * width + column) as usize] = entry.address.to_le_bytes();
            }
        }
        Ok(Self { columns, width, bytes: addresses.into_flattened() })
    }
}

/// Gives each variable the first column that is free in all of its rows.
fn shared_columns(module: &Module, rows: usize, variables: &[Vec<Entry>]) -> Result<Vec<u32>, Error> {
    // For each group of 64 columns and each row, those that are taken.
    let mut groups: Vec<Vec<u64>> = Vec::new();
    let column = |entries: &Vec<Entry>| {
        let free = |taken: &[u64]| {
            entries
                .iter()
                .try_fold(u64::MAX, |free, entry| Some(free & !taken[entry.row as usize]).filter(|&it| it != 0))
        };
        let found = groups.iter().enumerate().find_map(|(group, taken)| Some((group, free(taken)?.trailing_zeros())));
        let (group, bit) = found.unwrap_or_else(|| {
            groups.push(vec![0; rows]);
            (groups.len() - 1, 0)
        });
        entries.iter().for_each(|entry| groups[group][entry.row as usize] |= 1 << bit);
        let column = 64 * group as u32 + bit;
        check_size(module, rows * (column as usize + 1)).map(|()| column)
    };
    variables.iter().map(column).collect()
}
