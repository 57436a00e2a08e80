//! The comment that starts a file: the format's version, the last pass, and the options that shaped the code.

use std::fmt::{self, Display, Formatter};

use wavelift_lower::Options;
use wavelift_target::TargetId;

use crate::Document;
use crate::cursor::{Cursor, Position, Result, quoted};

const PREFIX: &str = "# wavelift-mir ";
/// The version of the format. A release reads every version up to its own. Version 2 has the syntax of version 1, and
/// promises that its late passes knew more errata.
pub const VERSION: u32 = 2;

pub(crate) fn print(f: &mut Formatter<'_>, document: &Document) -> fmt::Result {
    write!(f, "{PREFIX}version({})", document.version)?;
    print_options(f, document.after.as_deref(), &document.options)
}

/// Ends the first line of MIR or LIR.
pub(crate) fn print_options(f: &mut Formatter<'_>, after: Option<&str>, options: &Options) -> fmt::Result {
    let Options { target, code_object_version, preload_kernargs, spill_sgprs_to_memory, relocatable: _ } = *options;
    after.iter().try_for_each(|pass| write!(f, " after({pass})"))?;
    target.iter().try_for_each(|target| write!(f, " target({})", quoted(&target.to_string())))?;
    code_object_version.iter().try_for_each(|version| write!(f, " code-object-version({version})"))?;
    if preload_kernargs != 0 {
        write!(f, " preload-kernargs({preload_kernargs})")?;
    }
    writeln!(f, "{}", if spill_sgprs_to_memory { " spill-sgprs-to-memory" } else { "" })
}

/// What the comment says.
pub(crate) struct Header {
    pub version: u32,
    /// The options to go on with.
    pub options: Options,
    /// The last pass.
    pub after: Option<String>,
}

/// A file without the comment takes `given`. MIR is always planned as a whole program.
pub(crate) fn parse(text: &str, given: &Options) -> Result<Header> {
    let mut comments = text.lines().zip(1..).take_while(|(line, _)| line.starts_with('#') || line.trim().is_empty());
    let Some((rest, line)) = comments.find_map(|(text, line)| Some((text.strip_prefix(PREFIX)?, line))) else {
        return Ok(Header { version: VERSION, options: Options { relocatable: false, ..*given }, after: None });
    };
    let mut cursor = Cursor::new(rest, Position { line, column: PREFIX.len() + 1 });
    let start = cursor;
    cursor.expect("version")?;
    let version = cursor.argument()?;
    if !(1..=VERSION).contains(&version) {
        return start.fail(format_args!("this release of wavelift reads MIR up to version {VERSION}"));
    }
    let (after, options) = parse_options(start, cursor, "MIR", given)?;
    Ok(Header { version, options, after })
}

/// Reads what [`print_options`] writes in a file of this `form`. Returns the last pass, and the options to go on with.
/// Options that disagree with the given ones are reported at `start`.
pub(crate) fn parse_options(
    start: Cursor,
    mut cursor: Cursor,
    form: &str,
    given: &Options,
) -> Result<(Option<String>, Options)> {
    let (mut options, mut after) = (Options::default(), None);
    cursor.attributes(|name, cursor| {
        let start = *cursor;
        match name {
            "after" => after = Some(cursor.parenthesized(|cursor| Ok(cursor.word().to_owned()))?),
            "target" => {
                let target: TargetId =
                    cursor.parenthesized(Cursor::string)?.parse().or_else(|error| start.fail(error))?;
                target.processor.require_supported().or_else(|error| start.fail(error))?;
                options.target = Some(target);
            }
            "code-object-version" => options.code_object_version = Some(cursor.argument()?),
            "preload-kernargs" => options.preload_kernargs = cursor.argument()?,
            "spill-sgprs-to-memory" => options.spill_sgprs_to_memory = true,
            _ => return Ok(false),
        }
        Ok(true)
    })?;
    let preload = |count| Some(count).filter(|&count: &u32| count != 0);
    options.target = agree(start, form, "target", options.target, given.target)?;
    options.code_object_version =
        agree(start, form, "code object version", options.code_object_version, given.code_object_version)?;
    agree(
        start,
        form,
        "number of preloaded arguments",
        Some(options.preload_kernargs),
        preload(given.preload_kernargs),
    )?;
    options.spill_sgprs_to_memory |= given.spill_sgprs_to_memory;
    Ok((after, options))
}

/// The code has these choices built in, so they cannot change.
fn agree<T: PartialEq + Display>(
    start: Cursor,
    form: &str,
    what: &str,
    own: Option<T>,
    given: Option<T>,
) -> Result<Option<T>> {
    match (own, given) {
        (Some(own), Some(given)) if own != given => {
            start.fail(format_args!("the {form}'s {what} is {own}, not {given}"))
        }
        (own, given) => Ok(own.or(given)),
    }
}
