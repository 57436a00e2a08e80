//! The formats of C's `printf` as glibc prints them, with OpenCL's vectors.

use half::f16;

/// Widths and precisions come from the kernel, and must not ask for gigabytes.
const MAX_WIDTH: usize = 32767;

/// The arguments of one call, as little-endian bytes.
pub trait Arguments<'a> {
    fn next_argument(&mut self, is_string: bool) -> Option<&'a [u8]>;
}

/// OpenCL's, whose sizes are known.
impl<'a> Arguments<'a> for std::vec::IntoIter<&'a [u8]> {
    fn next_argument(&mut self, _: bool) -> Option<&'a [u8]> {
        self.next()
    }
}

/// HIP's: eight bytes for a number, and for a string its bytes and a zero, padded to a multiple of eight.
pub struct Packed<'a>(pub &'a [u8]);

impl<'a> Packed<'a> {
    pub fn string(&mut self) -> &'a [u8] {
        let text = until_zero(self.0);
        self.0 = self.0.get((text.len() + 1).next_multiple_of(8)..).unwrap_or_default();
        text
    }
}

impl<'a> Arguments<'a> for Packed<'a> {
    fn next_argument(&mut self, is_string: bool) -> Option<&'a [u8]> {
        if is_string && !self.0.is_empty() { Some(self.string()) } else { self.0.split_off(..8) }
    }
}

pub fn integer(bytes: &[u8]) -> u64 {
    bytes.iter().take(8).rfold(0, |value, &byte| value << 8 | u64::from(byte))
}

fn until_zero(bytes: &[u8]) -> &[u8] {
    bytes.split(|&byte| byte == 0).next().unwrap_or_default()
}

/// As in CLR, the text ends at a conversion that has no letter or no argument.
pub fn format<'a>(mut text: &[u8], arguments: &mut dyn Arguments<'a>) -> Vec<u8> {
    let mut output = Vec::new();
    while let Some(&byte) = text.split_off_first() {
        if byte != b'%' {
            output.push(byte);
        } else if convert(&mut text, arguments, &mut output).is_none() {
            break;
        }
    }
    output
}

/// `text` starts after a percent sign.
fn convert<'a>(text: &mut &[u8], arguments: &mut dyn Arguments<'a>, output: &mut Vec<u8>) -> Option<()> {
    let end = text.iter().position(|letter| b"%diouxXfFeEgGaAcspn".contains(letter))?;
    let (&letter, options) = text.split_off(..=end)?.split_last()?;
    if letter == b'%' {
        output.push(b'%');
        return Some(());
    }
    let conversion = Conversion::parse(options, letter, arguments)?;
    let argument = arguments.next_argument(letter == b's')?;
    // A vector of three takes the room of four.
    let element_bytes = argument.len() / conversion.elements.next_power_of_two();
    for index in 0..conversion.elements {
        output.extend((index != 0).then_some(b','));
        conversion.write(&argument[index * element_bytes..][..element_bytes], output);
    }
    Some(())
}

struct Conversion {
    flags: Vec<u8>,
    width: usize,
    precision: Option<usize>,
    /// OpenCL's `vN`, or 1.
    elements: usize,
    /// The bytes of an integer.
    length: usize,
    letter: u8,
}

/// A converted value: its sign or radix, the rest, and whether zeros may pad between the two.
type Pieces = (String, Vec<u8>, bool);

impl Conversion {
    fn parse<'a>(mut text: &[u8], letter: u8, arguments: &mut dyn Arguments<'a>) -> Option<Self> {
        let span = |text: &[u8], allowed: &[u8]| text.iter().take_while(|byte| allowed.contains(byte)).count();
        let mut flags = text.split_off(..span(text, b"-+ #0'"))?.to_vec();
        // The outer option is whether the arguments lasted, and the inner one whether the prefix is there.
        let mut number = |prefix: &[u8]| {
            let Some(rest) = text.strip_prefix(prefix) else { return Some(None) };
            if let Some(rest) = rest.strip_prefix(b"*") {
                text = rest;
                return Some(Some(integer(arguments.next_argument(false)?) as i32));
            }
            let digits;
            (digits, text) = rest.split_at(span(rest, b"0123456789"));
            let append = |value: i32, digit: &u8| value.saturating_mul(10).saturating_add((digit - b'0').into());
            Some(Some(digits.iter().fold(0, append)))
        };
        let (width, precision, elements) = (number(b"")?.unwrap_or(0), number(b".")?, number(b"v")?);
        flags.extend((width < 0).then_some(b'-'));
        let length = match text {
            b"hh" => 1,
            b"h" => 2,
            b"" | b"hl" if letter != b'p' => 4,
            _ => 8,
        };
        let bounded = |number: i32| (number.unsigned_abs() as usize).min(MAX_WIDTH);
        let precision = precision.filter(|&precision| precision >= 0).map(bounded);
        let elements = elements.map_or(1, |count| count.clamp(1, 16) as usize);
        Some(Self { flags, width: bounded(width), precision, elements, length, letter })
    }

    fn has(&self, flag: u8) -> bool {
        self.flags.contains(&flag)
    }

    fn write(&self, bytes: &[u8], output: &mut Vec<u8>) {
        let plain = |text: &[u8]| (String::new(), text.to_vec(), false);
        let (prefix, body, may_add_zeros) = match self.letter {
            b'n' => return,
            b's' => plain(until_zero(&bytes[..bytes.len().min(self.precision.unwrap_or(usize::MAX))])),
            b'c' => plain(&[integer(bytes) as u8]),
            b'p' if integer(bytes) == 0 => plain(b"(nil)"),
            b'd' | b'i' | b'o' | b'u' | b'x' | b'X' | b'p' => self.whole(bytes),
            _ => self.real(bytes),
        };
        let padding = self.width.saturating_sub(prefix.len() + body.len());
        let (before, zeros, after) = match (self.has(b'-'), self.has(b'0') && may_add_zeros) {
            (true, _) => (0, 0, padding),
            (false, true) => (0, padding, 0),
            (false, false) => (padding, 0, 0),
        };
        output.extend([vec![b' '; before], prefix.into_bytes(), vec![b'0'; zeros], body, vec![b' '; after]].concat());
    }

    fn sign(&self, is_negative: bool) -> String {
        let sign = if is_negative { Some(b'-') } else { b"+ ".iter().copied().find(|&flag| self.has(flag)) };
        sign.map(char::from).into_iter().collect()
    }

    fn whole(&self, bytes: &[u8]) -> Pieces {
        let unused = 64 - 8 * self.length.min(bytes.len()).max(1);
        let (value, signed) = (integer(bytes) << unused >> unused, (integer(bytes) << unused) as i64 >> unused);
        let marked = |mark: &str| if self.has(b'#') && value != 0 { mark.to_owned() } else { String::new() };
        let (prefix, digits) = match self.letter {
            b'd' | b'i' => (self.sign(signed < 0), signed.unsigned_abs().to_string()),
            b'u' => (String::new(), value.to_string()),
            b'o' => (String::new(), format!("{value:o}")),
            b'x' => (marked("0x"), format!("{value:x}")),
            b'X' => (marked("0X"), format!("{value:X}")),
            _ => ("0x".to_owned(), format!("{value:x}")),
        };
        let digits = digits.trim_start_matches('0');
        let octal_mark = if self.letter == b'o' && self.has(b'#') { digits.len() + 1 } else { 0 };
        let width = self.precision.unwrap_or(1).max(octal_mark);
        (prefix, format!("{digits:0>width$}").into_bytes(), self.precision.is_none())
    }

    fn real(&self, bytes: &[u8]) -> Pieces {
        let value = match (bytes.len(), integer(bytes)) {
            (2, bits) => f16::from_bits(bits as u16).to_f64(),
            (4, bits) => f32::from_bits(bits as u32).into(),
            (_, bits) => f64::from_bits(bits),
        };
        let (magnitude, mut prefix) = (value.abs(), self.sign(value.is_sign_negative()));
        let text = if magnitude.is_finite() {
            let (mut digits, exponent) = match self.letter.to_ascii_lowercase() {
                b'a' => {
                    prefix += "0x";
                    hexadecimal(magnitude, self.precision)
                }
                _ => self.decimal(magnitude),
            };
            digits.extend((self.has(b'#') && !digits.contains('.')).then_some('.'));
            digits + &exponent
        } else {
            magnitude.to_string().to_lowercase()
        };
        let cased = |text: String| if self.letter.is_ascii_uppercase() { text.to_uppercase() } else { text };
        (cased(prefix), cased(text).into_bytes(), magnitude.is_finite())
    }

    /// The digits, and the exponent if there is to be one.
    fn decimal(&self, magnitude: f64) -> (String, String) {
        let fixed = |precision: usize| (format!("{magnitude:.precision$}"), None);
        let scientific = |precision: usize| {
            let text = format!("{magnitude:.precision$e}");
            let (digits, exponent) = text.split_once('e').unwrap_or_default();
            (digits.to_owned(), exponent.parse::<i32>().ok())
        };
        let precision = self.precision.unwrap_or(6);
        let (digits, exponent) = match self.letter.to_ascii_lowercase() {
            b'f' => fixed(precision),
            b'e' => scientific(precision),
            _ => {
                let last = precision.max(1) as i32 - 1;
                let (digits, exponent) = match scientific(last as usize) {
                    (_, Some(exponent)) if (-4..=last).contains(&exponent) => fixed((last - exponent) as usize),
                    far_from_one => far_from_one,
                };
                (if self.has(b'#') { digits } else { without_last_zeros(&digits) }, exponent)
            }
        };
        (digits, exponent.map(|exponent| format!("e{exponent:+03}")).unwrap_or_default())
    }
}

fn without_last_zeros(digits: &str) -> String {
    if digits.contains('.') { digits.trim_end_matches('0').trim_end_matches('.') } else { digits }.to_owned()
}

/// The digits and the exponent of `%a`.
fn hexadecimal(magnitude: f64, precision: Option<usize>) -> (String, String) {
    const DIGITS: usize = 13;
    let (field, fraction) = (magnitude.to_bits() >> 52, magnitude.to_bits() & ((1 << 52) - 1));
    let exponent = if magnitude == 0.0 { 0 } else { field.max(1) as i32 - 1023 };
    let unit = (1_u64 << (4 * DIGITS.saturating_sub(precision.unwrap_or(DIGITS)))) as f64;
    // Both have at most 53 bits, so the quotient is exact.
    let rounded = (((field.min(1) << 52 | fraction) as f64 / unit).round_ties_even() * unit) as u64;
    let (whole, fraction) = (rounded >> 52, format!("{:013x}", rounded & ((1 << 52) - 1)));
    let digits = match precision {
        None => without_last_zeros(&format!("{whole}.{fraction}")),
        Some(0) => whole.to_string(),
        Some(precision) => format!("{whole}.{fraction:0<precision$.precision$}"),
    };
    (digits, format!("p{exponent:+}"))
}

#[cfg(test)]
mod tests {
    use super::*;

    fn printed(text: &str, words: &[u64]) -> String {
        let bytes: Vec<_> = words.iter().flat_map(|word| word.to_le_bytes()).collect();
        String::from_utf8(format(text.as_bytes(), &mut Packed(&bytes))).unwrap()
    }

    #[test]
    fn integers_print_as_in_c() {
        let minus_five = u64::from(-5_i32 as u32);
        assert_eq!(printed("%d:%05d %-4hhu|%#x%% %ld", &[minus_five; 5]), "-5:-0005 251 |0xfffffffb% 4294967291");
        assert_eq!(
            printed("%06.3d|%.0d|%#o|%#.0o|%+i|%zu", &[7, 0, 8, 0, 0, 1 << 40]),
            "   007||010|0|+0|1099511627776"
        );
        assert_eq!(printed("%*d|%.*d|%p %p%n.", &[minus_five, 1, 3, 2, 1 << 32, 0, 9]), "1    |002|0x100000000 (nil).");
    }

    #[test]
    fn reals_print_as_in_c() {
        let reals = |text, value: f64| printed(text, &[value.to_bits(); 8]);
        assert_eq!(reals("%.2f %e %g %.2G %a", 1234.5), "1234.50 1.234500e+03 1234.5 1.2E+03 0x1.34ap+10");
        assert_eq!(reals("%#.0f %#g %.0a %.1A %09.2a", 1.5), "2. 1.50000 0x2p+0 0X1.8P+0 0x1.80p+0");
        assert_eq!(reals("%g %g %05f %F", -f64::INFINITY), "-inf -inf  -inf -INF");
        assert_eq!(reals("%g %.0e %.32767f", 1e-5)[..16], *"1e-05 1e-05 0.00");
    }

    #[test]
    fn a_string_takes_its_own_room_whatever_is_printed_of_it() {
        let words = [*b"abcdefgh", [0; 8], *b"x\0\0\0\0\0\0\0", [0; 8]].map(u64::from_le_bytes);
        assert_eq!(printed("%5.2s|%-2c|%s|%d more", &words), "   ab|x ||");
    }
}
