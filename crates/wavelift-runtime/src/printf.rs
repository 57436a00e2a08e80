//! OpenCL's `printf`: turns the records that a kernel appended to its buffer into text.
//!
//! The buffer starts with the bytes used and the bytes available. A record is the number of a format in the metadata,
//! then the arguments, whose sizes the format's entry lists.

use half::f16;

pub const BUFFER_BYTES: u32 = 1 << 20;
const HEADER_BYTES: u32 = 8;
/// Widths and precisions come from the code object, and must not ask for gigabytes.
const MAX_WIDTH: usize = 4096;

pub fn header() -> [u8; HEADER_BYTES as usize] {
    (u64::from(BUFFER_BYTES - HEADER_BYTES) << 32).to_le_bytes()
}

/// Stops at the first record that makes no sense.
pub fn render(buffer: &[u8], formats: &[String], output: &mut Vec<u8>) {
    let used = integer(&buffer[..4]).min((BUFFER_BYTES - HEADER_BYTES).into());
    let mut records = &buffer[HEADER_BYTES as usize..][..used as usize];
    while render_record(&mut records, formats, output).is_some() {}
}

/// Whether a record may have been dropped. The device library does that without a trace when there is no room for it.
pub fn is_full(buffer: &[u8], formats: &[String]) -> bool {
    let record_bytes = |entry: &String| {
        let mut numbers = entry.split(':').skip(1).map_while(|field| field.parse::<u32>().ok());
        let count = numbers.next().unwrap_or(0);
        4 + numbers.take(count as usize).map(u64::from).sum::<u64>()
    };
    let (used, largest) = (integer(&buffer[..4]), formats.iter().map(record_bytes).max().unwrap_or(0));
    used + largest > (BUFFER_BYTES - HEADER_BYTES).into()
}

fn integer(bytes: &[u8]) -> u64 {
    bytes.iter().take(8).rfold(0, |value, &byte| value << 8 | u64::from(byte))
}

fn render_record(records: &mut &[u8], formats: &[String], output: &mut Vec<u8>) -> Option<()> {
    let prefix = format!("{}:", integer(records.split_off(..4)?));
    let (count, mut rest) = formats.iter().find_map(|entry| entry.strip_prefix(&prefix))?.split_once(':')?;
    let mut arguments = Vec::new();
    for _ in 0..count.parse::<usize>().ok()? {
        let size;
        (size, rest) = rest.split_once(':')?;
        arguments.push(records.split_off(..size.parse().ok()?)?);
    }
    let (text, mut arguments) = (unescape(rest), arguments.into_iter());
    let mut text = text.as_str();
    while let Some((literal, after)) = text.split_once('%') {
        output.extend(literal.bytes());
        let end = after.find(|letter| "%diouxXfFeEgGaAcsp".contains(letter))?;
        match after.as_bytes()[end] {
            b'%' => output.push(b'%'),
            letter => Conversion::parse(&after[..end], letter).write(arguments.next()?, output),
        }
        text = &after[end + 1..];
    }
    output.extend(text.bytes());
    Some(())
}

/// The compiler escapes control characters, and colons as `\72`.
fn unescape(format: &str) -> String {
    let escapes = [
        ("\\a", "\x07"),
        ("\\b", "\x08"),
        ("\\f", "\x0c"),
        ("\\n", "\n"),
        ("\\r", "\r"),
        ("\\v", "\x0b"),
        ("\\72", ":"),
    ];
    escapes.into_iter().fold(format.to_owned(), |text, (escape, character)| text.replace(escape, character))
}

struct Conversion<'a> {
    flags: &'a str,
    width: usize,
    precision: Option<usize>,
    /// OpenCL's `vN`.
    elements: Option<usize>,
    /// The size in bytes that `hh`, `h`, `hl` or `l` gives.
    length: Option<usize>,
    letter: u8,
}

impl<'a> Conversion<'a> {
    fn parse(mut text: &'a str, letter: u8) -> Self {
        let mut take = |prefix: &str, allowed: &str| {
            let rest = text.strip_prefix(prefix)?;
            let taken;
            (taken, text) = rest.split_at(rest.find(|letter| !allowed.contains(letter)).unwrap_or(rest.len()));
            Some(taken)
        };
        let flags = take("", "-+ #0").unwrap_or_default();
        let mut number = |prefix| take(prefix, "0123456789").map(|digits| digits.parse().unwrap_or(0).min(MAX_WIDTH));
        let (width, precision, elements) = (number("").unwrap_or(0), number("."), number("v"));
        let length = [("hh", 1), ("h", 2), ("hl", 4), ("l", 8), ("ll", 8)].into_iter().find(|&(name, _)| name == text);
        Self { flags, width, precision, elements, length: length.map(|(_, bytes)| bytes), letter }
    }

    fn write(&self, argument: &[u8], output: &mut Vec<u8>) {
        // A vector of three takes the room of four.
        let count = self.elements.unwrap_or(1).max(1);
        let elements = argument.chunks((argument.len() / count.next_power_of_two()).max(1)).take(count);
        for (index, bytes) in elements.enumerate() {
            output.extend((index != 0).then_some(b','));
            let (prefix, body) = match self.letter {
                b's' => (
                    String::new(),
                    bytes
                        .iter()
                        .copied()
                        .take_while(|&byte| byte != 0)
                        .take(self.precision.unwrap_or(usize::MAX))
                        .collect(),
                ),
                b'c' => (String::new(), bytes[..1].to_vec()),
                b'd' | b'i' | b'o' | b'u' | b'x' | b'X' | b'p' => self.whole(bytes),
                _ => self.real(bytes),
            };
            let padding = self.width.saturating_sub(prefix.len() + body.len());
            let (before, zeros, after) = match (self.flags.contains('-'), self.flags.contains('0')) {
                (true, _) => (0, 0, padding),
                (false, true) => (0, padding, 0),
                (false, false) => (padding, 0, 0),
            };
            output
                .extend([vec![b' '; before], prefix.into_bytes(), vec![b'0'; zeros], body, vec![b' '; after]].concat());
        }
    }

    fn sign(&self, is_negative: bool) -> String {
        if is_negative { Some('-') } else { ['+', ' '].into_iter().find(|&flag| self.flags.contains(flag)) }
            .into_iter()
            .collect()
    }

    fn whole(&self, bytes: &[u8]) -> (String, Vec<u8>) {
        let unused = 64 - 8 * self.length.unwrap_or(8).min(bytes.len());
        let (value, signed) = (integer(bytes) << unused >> unused, (integer(bytes) << unused) as i64 >> unused);
        let marked = |mark: &str| if self.flags.contains('#') && value != 0 { mark.to_owned() } else { String::new() };
        let width = self.precision.unwrap_or(1);
        let (prefix, digits) = match self.letter {
            b'd' | b'i' => (self.sign(signed < 0), format!("{:0width$}", signed.unsigned_abs())),
            b'u' => (String::new(), format!("{value:0width$}")),
            b'o' => (marked("0"), format!("{value:0width$o}")),
            b'x' => (marked("0x"), format!("{value:0width$x}")),
            b'X' => (marked("0X"), format!("{value:0width$X}")),
            _ => ("0x".to_owned(), format!("{value:x}")),
        };
        (prefix, digits.into_bytes())
    }

    fn real(&self, bytes: &[u8]) -> (String, Vec<u8>) {
        let value = match (bytes.len(), integer(bytes)) {
            (2, bits) => f16::from_bits(bits as u16).to_f64(),
            (4, bits) => f32::from_bits(bits as u32).into(),
            (_, bits) => f64::from_bits(bits),
        };
        let (magnitude, precision) = (value.abs(), self.precision.unwrap_or(6));
        let scientific = |precision: usize| {
            let text = format!("{magnitude:.precision$e}");
            let (digits, exponent) = text.split_once('e').unwrap_or_default();
            (digits.to_owned(), exponent.parse::<i32>().unwrap_or(0))
        };
        let trim = |digits: String| match digits.contains('.') && !self.flags.contains('#') {
            true => digits.trim_end_matches('0').trim_end_matches('.').to_owned(),
            false => digits,
        };
        let text = match (self.letter.to_ascii_lowercase(), scientific(precision.max(1) - 1)) {
            _ if !magnitude.is_finite() => magnitude.to_string().to_lowercase(),
            (b'f', _) => format!("{magnitude:.precision$}"),
            (b'e', _) => {
                let (digits, exponent) = scientific(precision);
                format!("{digits}e{exponent:+03}")
            }
            (b'g', (_, exponent)) if (-4..precision.max(1) as i32).contains(&exponent) => {
                trim(format!("{magnitude:.*}", (precision.max(1) as i32 - 1 - exponent) as usize))
            }
            (b'g', (digits, exponent)) => format!("{}e{exponent:+03}", trim(digits)),
            _ => {
                let (field, fraction) = (magnitude.to_bits() >> 52, magnitude.to_bits() & ((1 << 52) - 1));
                let exponent = if magnitude == 0.0 { 0 } else { field.max(1) as i32 - 1023 };
                format!("0x{}p{exponent:+}", trim(format!("{}.{fraction:013x}", field.min(1))))
            }
        };
        (
            self.sign(value.is_sign_negative()),
            if self.letter.is_ascii_uppercase() { text.to_uppercase() } else { text }.into_bytes(),
        )
    }
}

#[cfg(test)]
mod tests {
    fn printed(format: &str, arguments: &[&[u8]]) -> String {
        let sizes: String = arguments.iter().map(|argument| format!("{}:", argument.len())).collect();
        let record = [&7u32.to_le_bytes()[..], &arguments.concat()].concat();
        let buffer = [&(record.len() as u64).to_le_bytes()[..], &record].concat();
        let mut output = Vec::new();
        super::render(&buffer, &[format!("7:{}:{sizes}{format}", arguments.len())], &mut output);
        String::from_utf8(output).unwrap()
    }

    #[test]
    fn conversions_print_as_in_c() {
        let (minus_five, real) = (&(-5i32).to_le_bytes()[..], &1234.5f64.to_le_bytes()[..]);
        assert_eq!(printed("%d\\72%05d %-4hhu|%#x%%\\n", &[minus_five; 4]), "-5:-0005 251 |0xfffffffb%\n");
        assert_eq!(printed("%.2f %e %g %.2G %a", &[real; 5]), "1234.50 1.234500e+03 1234.5 1.2E+03 0x1.34ap+10");
        assert_eq!(printed("%s %c %v3hd", &[b"hi\0\0", b"x\0\0\0", &[1, 0, 2, 0, 3, 0, 9, 9]]), "hi x 1,2,3");
    }
}
