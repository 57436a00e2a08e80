//! Reads the file of a family that has the rows of the one before it, but for those that the file lists.

use std::fs;

use super::Row;

/// Gives each of `rows` one more column, and adds the rows of `path`.
pub fn add_last_family(rows: &mut Vec<Row>, path: &str) {
    let own = rows[0].opcodes.len();
    rows.iter_mut().for_each(|row| row.opcodes.push(row.opcodes[own - 1]));
    let text = fs::read_to_string(path).unwrap_or_else(|error| panic!("{path}: {error}"));
    let mut format = "";
    for (number, line) in (1..).zip(text.lines()) {
        if let Some(heading) = line.strip_prefix('[') {
            format = heading.trim_end_matches(']');
        } else if let Some(source) = line.strip_prefix('*') {
            add_third_source(rows, format, source.trim());
        } else if !line.is_empty() && !line.starts_with('#') {
            replace(rows, format, line).unwrap_or_else(|fault| panic!("{path}:{number}: {fault}"));
        }
    }
}

/// Takes a row away from the last family, and gives its opcode there.
fn disinherit(row: &mut Row) -> Option<u16> {
    row.opcodes.last_mut()?.take()
}

fn add_own(rows: &mut Vec<Row>, mut row: Row, opcode: Option<u16>) {
    row.opcodes = vec![None; rows[0].opcodes.len() - 1];
    row.opcodes.push(opcode);
    rows.push(row);
}

fn replace(rows: &mut Vec<Row>, format: &str, line: &str) -> Result<(), String> {
    let words: Vec<_> = line.split_whitespace().collect();
    let namesakes = rows.iter_mut().filter(|row| row.name == words[0]);
    let model = namesakes.map(|row| (disinherit(row).is_some(), row.clone())).max_by_key(|(is_own, _)| *is_own);
    let (row, opcode) = match (&words[1..], model) {
        (["-"], Some((true, _))) => return Ok(()),
        ([opcode, "+", changes @ ..], Some((_, model))) => {
            (with_traits(Row { format: format.to_owned(), ..model }, changes), u16::from_str_radix(opcode, 16).ok())
        }
        _ => Row::parse(format, line)
            .filter(|row| row.opcodes.len() == 1)
            .map(|row| (row.clone(), row.opcodes[0]))
            .ok_or("malformed row")?,
    };
    row.check()?;
    add_own(rows, row, Some(opcode.ok_or("malformed opcode")?));
    Ok(())
}

/// Each of `changes` replaces the trait of its name, or with a `-` only removes it.
fn with_traits(mut row: Row, changes: &[&str]) -> Row {
    let key = |word: &str| word.trim_start_matches('-').split('=').next().map(str::to_owned);
    row.traits.retain(|word| changes.iter().all(|change| key(change) != key(word)));
    row.traits.extend(changes.iter().filter(|change| !change.starts_with('-')).map(|&change| change.to_owned()));
    row
}

/// Gives `source` to each row of `format` that the last family has so far.
fn add_third_source(rows: &mut Vec<Row>, format: &str, source: &str) {
    let of_format = rows.iter_mut().filter(|row| row.format == format);
    let inherited: Vec<_> = of_format.filter_map(|row| Some((disinherit(row)?, row.clone()))).collect();
    rows.retain(|row| row.opcodes.iter().any(Option::is_some));
    for (opcode, mut row) in inherited {
        let count = row.operands.split_once('=').map_or(0, |(_, sources)| sources.split_whitespace().count());
        if count < 3 {
            row.operands += &format!("{} {source}", " _".repeat(2 - count));
        }
        add_own(rows, row, Some(opcode));
    }
}
