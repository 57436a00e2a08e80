//! Operations across lanes, in forms whose result a work-item can also compute alone.
//!
//! What another lane contributes is its *mark*, a function of its number. Where that lane is inactive, and on the
//! host, the work-item computes the mark itself. So the result depends neither on the wave's size nor on which lanes
//! run together.

use wavelift_isa::Op;

use super::{Value, Writer, define, line};
use crate::program::{Exchange, Method, Ty};

/// DPP controls.
const ROW_SHIFT_RIGHT: u32 = 0x110;
const ROW_ROTATE_RIGHT: u32 = 0x120;
const ROW_MIRROR: u32 = 0x140;
const ROW_HALF_MIRROR: u32 = 0x141;
const ROW_XOR_MASK: u32 = 0x160;

/// For each of `count` lanes, the lane at `distance` by exclusive or, in fields of `bits` bits.
fn selectors(count: u32, bits: u32, distance: u32) -> u64 {
    (0..count).map(|lane| u64::from((lane ^ distance) % count) << (lane * bits)).sum()
}

impl Writer<'_> {
    fn lane_number(&mut self) -> String {
        let low = define!(self, "call i32 @llvm.amdgcn.mbcnt.lo(i32 -1, i32 0)");
        define!(self, "call i32 @llvm.amdgcn.mbcnt.hi(i32 -1, i32 {low})")
    }

    /// Whether `lane` is active and `condition` holds there.
    fn ballot_bit(&mut self, condition: &str, lane: &str) -> String {
        let ballot = define!(self, "call i64 @llvm.amdgcn.ballot.i64(i1 {condition})");
        let amount = define!(self, "zext i32 {lane} to i64");
        let shifted = define!(self, "lshr i64 {ballot}, {amount}");
        define!(self, "trunc i64 {shifted} to i1")
    }

    pub(super) fn own_ballot_bit(&mut self, condition: &Value) -> String {
        let lane = self.lane_number();
        self.ballot_bit(&condition.text, &lane)
    }

    pub(super) fn waterfall(&mut self, value: &Value) -> String {
        let (again, done) = (self.fresh_name("serve"), self.fresh_name("served"));
        let key = define!(self, "and i32 {}, 3", value.text);
        line!(self, "br label %{again}");
        self.start_part(&again);
        let first = define!(self, "call i32 @llvm.amdgcn.readfirstlane.i32(i32 {key})");
        let is_served = define!(self, "icmp eq i32 {first}, {key}");
        line!(self, "br i1 {is_served}, label %{done}, label %{again}");
        self.start_part(&done);
        let rest = define!(self, "and i32 {}, -4", value.text);
        define!(self, "or i32 {rest}, {first}")
    }

    fn mark(&mut self, work_item: &str) -> String {
        let lane = define!(self, "and i32 {work_item}, 31");
        define!(self, "mul i32 {lane}, 74565")
    }

    /// `value` plus the mark of another lane.
    pub(super) fn exchange(&mut self, exchange: Exchange, value: &str) -> String {
        let other = match exchange {
            Exchange::RoundTrip(_, distance) => define!(self, "xor i32 %tid, {distance}"),
            Exchange::Shift(distance) => define!(self, "sub i32 %tid, {distance}"),
            Exchange::Read(lane) => lane.to_string(),
        };
        let (own, computed) = (self.mark("%tid"), self.mark(&other));
        let mark = match exchange {
            _ if self.is_host() => computed,
            // A lane whose supplier is inactive or outside its row keeps the old value.
            Exchange::Shift(distance) => self.dpp(&computed, &own, ROW_SHIFT_RIGHT + distance),
            Exchange::Read(lane) => {
                let read = define!(self, "call i32 @llvm.amdgcn.readlane.i32(i32 {own}, i32 {lane})");
                let is_active = self.ballot_bit("true", &other);
                define!(self, "select i1 {is_active}, i32 {read}, i32 {computed}")
            }
            Exchange::RoundTrip(method, distance) => {
                let lane = self.lane_number();
                let partner = define!(self, "xor i32 {lane}, {distance}");
                let received = self.swap(method, distance, &partner, value);
                let marked = define!(self, "add i32 {received}, {own}");
                let returned = self.swap(method, distance, &partner, &marked);
                let (alone, is_active) =
                    (define!(self, "add i32 {value}, {computed}"), self.ballot_bit("true", &partner));
                return define!(self, "select i1 {is_active}, i32 {returned}, i32 {alone}");
            }
        };
        define!(self, "add i32 {value}, {mark}")
    }

    fn dpp(&mut self, old: &str, value: &str, control: u32) -> String {
        define!(
            self,
            "call i32 @llvm.amdgcn.update.dpp.i32(i32 {old}, i32 {value}, i32 {control}, i32 15, i32 15, i1 0)"
        )
    }

    /// The `value` of lane `partner`. Where `method` cannot reach it, a swizzle does.
    fn swap(&mut self, method: Method, distance: u32, partner: &str, value: &str) -> String {
        let (zero, has_permlane) = (self.number(Ty::I32, 0), self.has(Op::V_PERMLANE16_B32));
        let call = match (method, distance) {
            (Method::Dpp, ..4) => return self.dpp(&zero, value, selectors(4, 2, distance) as u32),
            (Method::Dpp, 7) => return self.dpp(value, value, ROW_HALF_MIRROR),
            (Method::Dpp, 8) => return self.dpp("poison", value, ROW_ROTATE_RIGHT + 8),
            (Method::Dpp, 15) => return self.dpp(&zero, value, ROW_MIRROR),
            (Method::Dpp, ..16) if has_permlane => return self.dpp(value, value, ROW_XOR_MASK + distance),
            (Method::Permlane, ..8) if has_permlane && distance % 2 == 1 => {
                format!("mov.dpp8.i32(i32 {value}, i32 {})", selectors(8, 3, distance))
            }
            (Method::Permlane, _) if has_permlane => {
                let (name, all) =
                    (if distance < 16 { "permlane16" } else { "permlanex16" }, selectors(16, 4, distance));
                format!(
                    "{name}.i32(i32 {value}, i32 {value}, i32 {}, i32 {}, i1 0, i1 0)",
                    all as i32,
                    (all >> 32) as i32
                )
            }
            (Method::Permlane, 16) if self.has(Op::V_PERMLANE16_SWAP_B32) => {
                let both = define!(
                    self,
                    "call {{ i32, i32 }} @llvm.amdgcn.permlane16.swap(i32 {value}, i32 {value}, i1 0, i1 0)"
                );
                // One of the two is the lane's own value.
                let [first, second] = [0, 1].map(|at| define!(self, "extractvalue {{ i32, i32 }} {both}, {at}"));
                let mixed = define!(self, "xor i32 {first}, {second}");
                return define!(self, "xor i32 {mixed}, {value}");
            }
            (Method::Pull | Method::Push, _) => {
                let (name, address) = (
                    if method == Method::Pull { "bpermute" } else { "permute" },
                    define!(self, "shl i32 {partner}, 2"),
                );
                format!("ds.{name}(i32 {address}, i32 {value})")
            }
            _ => format!("ds.swizzle(i32 {value}, i32 {})", distance << 10 | 31),
        };
        define!(self, "call i32 @llvm.amdgcn.{call}")
    }
}
