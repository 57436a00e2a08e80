//! Switches and phis.

use super::harness::{Check, low};

#[test]
fn switches_reach_the_right_case() {
    let mut random = fastrand::Rng::with_seed(2);
    for (bits, count, targets) in [(2, 4, 3), (8, 1, 1), (8, 5, 1), (8, 200, 4), (32, 12, 6), (64, 9, 3), (128, 4, 2)] {
        let mut keys: Vec<u128> = (0..count).map(|key| low((key * (1 + key / 8) - 2_i128) as u128, bits)).collect();
        keys.sort_unstable();
        keys.dedup();
        let cases: Vec<(u128, u32)> = keys.into_iter().map(|key| (key, random.u32(..targets))).collect();
        let list: String = cases.iter().map(|(key, target)| format!("i{bits} {key}, label %case{target}\n")).collect();
        let blocks: String = (0..targets).map(|target| format!("case{target}: br label %done\n")).collect();
        let incoming: String = (0..targets).map(|target| format!(", [{target}, %case{target}]")).collect();
        let body =
            format!("switch i{bits} %a, label %done [{list}]\n{blocks}done:\n%r = phi i32 [99, %entry]{incoming}");
        Check::new(&[&format!("i{bits}")], "i32", body)
            .each(|[a, ..]| Some(cases.iter().find(|case| case.0 == a).map_or(99, |case| case.1.into())));
    }
}

#[test]
fn phis_of_any_type_swap_in_a_loop() {
    for ty in ["i1", "i72", "<3 x i8>", "<4 x float>", "<5 x i1>"] {
        let body = format!(
            "br label %loop
            loop:
            %r = phi {ty} [%a, %entry], [%other, %loop]
            %other = phi {ty} [%b, %entry], [%r, %loop]
            %left = phi i3 [%c, %entry], [%next, %loop]
            %next = sub i3 %left, 1
            %again = icmp ne i3 %left, 0
            br i1 %again, label %loop, label %done
            done:"
        );
        Check::new(&[ty, ty, "i3"], ty, body).whole(|[a, b, c]| Some(if c % 2 == 0 { a } else { b }));
    }
}

#[test]
fn a_loaded_vector_that_a_loop_carries_in_scalars_keeps_its_order() {
    let each = |line: &dyn Fn(u32) -> String| (0..4).map(line).collect::<String>();
    let phis = each(&|lane| format!("%p{lane} = phi i32 [{lane}, %entry], [%e{}, %loop]\n", 3 - lane));
    let extracts = each(&|lane| format!("%e{lane} = extractelement <4 x i32> %loaded, i32 {lane}\n"));
    let inserts =
        each(&|lane| format!("%v{} = insertelement <4 x i32> %v{lane}, i32 %p{lane}, i32 {lane}\n", lane + 1));
    let body = format!(
        "br label %loop
        loop:
        {phis}%left = phi i2 [%b, %entry], [%next, %loop]
        %loaded = load volatile <4 x i32>, ptr addrspace(1) %a.at
        {extracts}%next = sub i2 %left, 1
        %again = icmp ne i2 %left, 0
        br i1 %again, label %loop, label %done
        done:
        %v0 = freeze <4 x i32> poison
        {inserts}%r = call <4 x i32> @llvm.vector.reverse(<4 x i32> %v4)"
    );
    Check::new(&["<4 x i32>", "i2"], "<4 x i32>", body)
        .whole(|[a, b, _]| Some(if b == 0 { 1 << 64 | 2 << 32 | 3 } else { a }));
}
