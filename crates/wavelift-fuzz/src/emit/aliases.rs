//! Types and alias scopes for loads and stores. Each says no more than which bytes its access can reach, and so holds.

use super::{Value, Writer, define, line};
use crate::program::{Address, REGION_BYTES, Region};

/// The bytes of a work-item's region that one scope stands for.
const SCOPE_BYTES: u32 = 8;
const SCOPES: u32 = REGION_BYTES / SCOPE_BYTES;

/// The domains of the output, of LDS and of the input, and then the scopes of each.
fn scope_nodes() -> impl Iterator<Item = String> {
    let domains = (1..=3).map(|domain| format!("!{domain} = distinct !{{!{domain}}}\n"));
    let scope = |domain, part| format!("!{domain}{part} = distinct !{{!{domain}{part}, !{domain}}}\n");
    domains.chain((1..=3).flat_map(move |domain| (0..SCOPES).map(move |part| scope(domain, part))))
}

/// The type of `bytes` of the output from `start`, a multiple of that. Its parent is the range twice as large.
fn range_type(start: u32, bytes: u32) -> String {
    let parent = match bytes {
        REGION_BYTES => "!{!\"char\", !{!\"root\"}, i64 0}".into(),
        _ => range_type(start & !(2 * bytes - 1), 2 * bytes),
    };
    format!("!{{!\"{bytes} from {start}\", {parent}, i64 0}}")
}

fn type_tag(region: Region, first: u32, last: u32) -> String {
    if region == Region::Input {
        let ty = "!{!\"input\", !{!\"char\", !{!\"root\"}, i64 0}, i64 0}";
        return format!("!{{{ty}, {ty}, i64 0}}");
    }
    let bytes = ((first ^ last) + 1).next_power_of_two().max(16);
    let ty = range_type(first & !(bytes - 1), bytes);
    if first / 4 != last / 4 {
        return format!("!{{{ty}, {ty}, i64 0}}");
    }
    // A dword is a member of a structure of its sixteen bytes.
    let members: String = (0..4).map(|member| format!(", {ty}, i64 {}", 4 * member)).collect();
    format!("!{{!{{!\"dwords from {}\"{members}}}, {ty}, i64 {}}}", first & !15, first & 12)
}

impl Writer<'_> {
    /// The attachments of an access of `bytes`, each after a comma.
    pub(super) fn aliases(&mut self, address: &Address, bytes: u32, is_call: bool) -> String {
        let (first, last) = (address.offset, address.offset + (address.count - 1) * address.stride + bytes - 1);
        let (domain, parts) = match address.region {
            _ if self.is_host() || !self.program.has_aliases || address.alternative.is_some() => return String::new(),
            Region::Output => (1, first / SCOPE_BYTES..=last / SCOPE_BYTES),
            Region::Local => (2, first / SCOPE_BYTES..=last / SCOPE_BYTES),
            Region::Input => (3, 0..=0),
            Region::Table | Region::Private(_) => return String::new(),
        };
        self.declarations.extend(scope_nodes());
        let list = |is_inside: bool| {
            let all = (1..=3).flat_map(|domain| (0..SCOPES).map(move |part| (domain, part)));
            let listed = all.filter(|(each, part)| (*each == domain && parts.contains(part)) == is_inside);
            listed.map(|(domain, part)| format!("!{domain}{part}")).collect::<Vec<_>>().join(", ")
        };
        let (inside, outside) =
            (format!(", !alias.scope !{{{}}}", list(true)), format!(", !noalias !{{{}}}", list(false)));
        let has_type = !is_call && address.region != Region::Local;
        let tag = if has_type { format!(", !tbaa {}", type_tag(address.region, first, last)) } else { String::new() };
        match self.next_name % 8 {
            0 => String::new(),
            1 | 2 => tag,
            3 => inside + &tag,
            4 => inside + &outside,
            _ => inside + &outside + &tag,
        }
    }

    /// Stores `value` to one half of the output region and loads from the other, as an inlined function with `noalias`
    /// arguments would. Which half is which may change from one iteration to the next.
    pub(super) fn restricted_copy(&mut self, choice: &Value, value: &Value) -> String {
        let (global, half) = (self.pointer(1), REGION_BYTES / 2);
        let offset = define!(self, "and i32 {}, {half}", choice.text);
        let other = define!(self, "xor i32 {offset}, {half}");
        let [to, from] = [offset, other].map(|offset| define!(self, "getelementptr i8, {global} %row, i32 {offset}"));
        let (mut inside, mut outside) = (String::new(), String::new());
        if !self.is_host() {
            let domain = 100 + 2 * self.declarations.len();
            let scope = domain + 1;
            self.declarations
                .insert(format!("!{domain} = distinct !{{!{domain}}}\n!{scope} = distinct !{{!{scope}, !{domain}}}\n"));
            line!(self, "call void @llvm.experimental.noalias.scope.decl(metadata !{{!{scope}}})");
            (inside, outside) = (format!(", !alias.scope !{{!{scope}}}"), format!(", !noalias !{{!{scope}}}"));
        }
        line!(self, "store i32 {}, {global} {to}{outside}", value.text);
        define!(self, "load i32, {global} {from}{inside}")
    }
}
