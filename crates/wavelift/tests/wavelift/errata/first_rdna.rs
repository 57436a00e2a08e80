//! The errata of RDNA 1 that depend on the whole function, or on its input.

use super::{instructions, object, run_strictly};

fn kernel(body: &str) -> String {
    format!(
        "@lds = addrspace(3) global [64 x i32] poison, align 16
        define amdgpu_kernel void @k(ptr addrspace(1) %out) {{
          %id = call i32 @llvm.amdgcn.workitem.id.x()
          {body}
          ret void
        }}"
    )
}

fn nops(count: usize) -> String {
    format!("call void asm sideeffect \"{}\", \"\"()", "s_nop 0\\0A".repeat(count))
}

/// Two branches, one within the other, over each distance near 63 dwords.
#[test]
fn no_branch_skips_63_dwords() {
    let mut padded = 0;
    for (inner, outer) in (58..66).flat_map(|inner| [(inner, 0), (inner, 1)]) {
        let text = format!(
            "s_cbranch_execz 1f|s_cbranch_execz 2f|{}2:|{}1:",
            "s_sleep 0|".repeat(inner),
            "s_sleep 0|".repeat(outer)
        );
        let ir = kernel(&format!("call void asm sideeffect \"{}\", \"\"()", text.replace('|', "\\0A")));
        run_strictly(&object(&ir, "gfx1010"), "gfx1010", &[]);
        padded += instructions(&ir, "gfx1010").iter().filter(|line| *line == "s_nop 0").count();
    }
    // The inner branch over 63, twice. The outer over that branch and 62 more, in two ways.
    assert_eq!(padded, 4);
}

#[test]
fn the_way_round_an_island_is_a_branch_too() {
    let ir = kernel(&format!(
        "%is_first = icmp eq i32 %id, 0
        br i1 %is_first, label %far, label %done
      far:
        store volatile i32 1, ptr addrspace(3) @lds
        {}
        store i32 7, ptr addrspace(1) %out
        br label %done
      done:",
        nops(33_000)
    ));
    assert_eq!(run_strictly(&object(&ir, "gfx1010"), "gfx1010", &[])[0], 7);
}

#[test]
fn misaligned_accesses_that_may_reach_lds_are_split_and_flat_ones_have_no_offset() {
    let ir = kernel(
        "%odd = getelementptr i8, ptr addrspace(3) @lds, i32 2
        store volatile <4 x i32> <i32 1, i32 2, i32 3, i32 4>, ptr addrspace(3) %odd, align 2
        %flat = addrspacecast ptr addrspace(3) @lds to ptr
        %hidden = call ptr asm \"\", \"=v,0\"(ptr %flat)
        %at = getelementptr inbounds i8, ptr %hidden, i64 6
        %loaded = load volatile <3 x i32>, ptr %at, align 2
        store <3 x i32> %loaded, ptr addrspace(1) %out",
    );
    assert_eq!(run_strictly(&object(&ir, "gfx1010"), "gfx1010", &[])[..12], [2, 0, 0, 0, 3, 0, 0, 0, 4, 0, 0, 0]);
}
