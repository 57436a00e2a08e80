//! Random instructions over a few registers, in a random graph of blocks, so that every pair of them meets.

use fastrand::Rng;
use wavelift_isa::Isa;

use crate::support::assembly;

/// Instructions in assembly syntax, of which each processor has some. `V4` stands for four VGPRs, `S2` for two SGPRs,
/// `A` for AGPRs, `X` for either vector kind, `M` for a lane mask, `VCC` and `EXEC` for those in the wave's size, and
/// `D` for the first operand again.
const TEMPLATES: &str = "v_mov_b32 V1, S1; v_add_f32 V1, V1, V1; v_mul_f32 V1, V1, V1; v_fma_f32 V1, V1, V1, V1;
    v_fmac_f32 V1, V1, V1; v_and_b32 V1, S1, V1; v_rcp_f32 V1, V1; v_sqrt_f32 V1, V1; v_rcp_f64 V2, V2;
    v_fma_f64 V2, V2, V2, V2; v_cmp_lt_f32 M, V1, V1; v_cmp_lt_f32 VCC, V1, V1; v_cmpx_eq_u32 V1, V1;
    v_cmpx_eq_u32 vcc, V1, V1; v_cndmask_b32 V1, V1, V1, M; v_cndmask_b32 V1, V1, V1, VCC; v_add_co_u32 V1, M, V1, V1;
    v_div_fmas_f32 V1, V1, V1, V1; v_readlane_b32 S1, V1, S1; v_readfirstlane_b32 S1, V1; v_writelane_b32 V1, 1, S1;
    v_mov_b32 V1, V1 quad_perm:[1,0,3,2]; v_add_f32 V1, V1, V1 row_shr:1; v_lshlrev_b64 V2, V1, V2;
    v_add_f16_sdwa V1, V1, V1 dst_sel:WORD_1 dst_unused:UNUSED_PRESERVE; v_pk_add_f16 V1, V1, V1;
    v_pk_fma_f32 V2, V2, V2, V2; v_fma_mixhi_f16 V1, V1, V1, V1; v_fma_mix_f32 V1, V1, V1, V1 op_sel_hi:[1,0,0];
    v_fma_f16 V1, V1, V1, V1 op_sel:[0,0,0,1]; v_dot2_f32_f16 V1, V1, V1, V1; v_dot4_u32_u8 V1, V1, V1, V1;
    v_dot2c_f32_f16 V1, V1, V1; v_cvt_pk_fp8_f32 V1, V1, V1 op_sel:[0,0,1]; v_cvt_sr_fp8_f32 V1, V1, V1 op_sel:[0,0,1,0];
    v_cvt_scalef32_pk_fp4_f32 V1, V1, V1, V1; v_permlane16_b32 V1, V1, S1, 0; v_permlane64_b32 V1, V1;
    v_permlane32_swap_b32 v0, v5; v_accvgpr_write_b32 A1, V1; v_accvgpr_read_b32 V1, A1; v_accvgpr_mov_b32 A1, A1;
    v_mfma_f32_4x4x1f32 A4, V1, V1, A4; v_mfma_f32_16x16x4f32 V4, X1, X1, V4; v_mfma_f32_16x16x16f16 V4, X2, X2, V4;
    v_mfma_f32_16x16x16f16 A4, X2, X2, D; v_mfma_f32_4x4x4f16 V4, V2, V2, D; v_mfma_f32_32x32x8f16 A16, V2, V2, D;
    v_mfma_f32_32x32x2f32 A16, V1, V1, D; v_mfma_f32_16x16x1f32 A16, V1, V1, D; v_mfma_f32_32x32x4f16 a[0:31], V2, V2, D;
    v_mfma_f32_16x16x8_xf32 A4, V2, V2, A4; v_mfma_i32_16x16x4i8 A16, V1, V1, D; v_mfma_f64_4x4x4f64 V2, V2, V2, V2;
    v_mfma_f64_16x16x4f64 A8, V2, V2, D; v_smfmac_f32_16x16x32_f16 V4, V2, V4, V1; v_mfma_f32_32x32x16_bf16 A16, V4, V4, D;
    v_smfmac_f32_32x32x32_f16 A16, V4, V8, V1; v_mfma_f32_16x16x128_f8f6f4 A4, V8, V8, A4;
    v_mfma_scale_f32_32x32x64_f8f6f4 A16, V4, V4, D, V1, V1 cbsz:4 blgp:4; v_wmma_f32_16x16x16_f16 V8, V8, V8, D;
    v_wmma_f32_16x16x16_f16 V8, V4, V4, D; v_swmmac_f32_16x16x32_f16 V8, V4, V8, V1; v_s_rcp_f32 S1, S1;
    s_mov_b32 S1, S1; s_add_u32 S1, S1, S1; s_and_b64 S2, S2, vcc; s_and_b32 vcc_lo, S1, S1; s_mov_b64 EXEC, S2;
    s_mov_b32 EXEC, S1; s_and_saveexec_b64 S2, S2; s_mov_b32 m0, S1; s_cmp_eq_u32 S1, 0; s_getreg_b32 S1, hwreg(1);
    s_setreg_b32 hwreg(1), S1; s_denorm_mode 3; s_nop 1; s_barrier; s_sendmsg sendmsg(1); s_waitcnt vmcnt(1);
    s_wait_loadcnt 1; s_wait_dscnt 0; s_load_dword S1, S2, 0; s_load_dwordx2 S2, S2, 0; s_memtime S2;
    global_load_dword V1, V2, off; global_load_dwordx4 X4, V1, S2; global_load_short_d16_hi V1, V2, off;
    global_store_dword V2, V1, off; global_store_dwordx4 V1, X4, S2; global_atomic_add V1, V2, V1, off glc;
    global_atomic_add V1, V2, V1, off sc0; global_atomic_add V2, V1, off; global_atomic_fmax V2, V1, off;
    global_load_lds_dword V2, off; flat_load_dword V1, V2; flat_store_dword V2, V1; scratch_load_dword V1, V1, off;
    scratch_store_dword off, V1, S1; buffer_load_dword V1, V1, S4, S1 offen; buffer_store_dwordx4 V4, off, S4, 0;
    buffer_store_dwordx4 V4, off, S4, S1; v_pk_fma_f32 V2, V2, V2, V2 op_sel:[0,1,0]; v_mfma_f32_16x16x32_f16 A4, V4, V4, D;
    buffer_wbl2; buffer_inv sc1; buffer_gl0_inv; buffer_wbinvl1_vol; global_inv; global_wb; ds_read_b32 V1, V1;
    ds_read_b128 V4, V1; ds_write_b32 V1, V1; ds_bpermute_b32 V1, V1, V1; ds_add_rtn_u32 V1, V1, V1";

const BRANCHES: [&str; 2] = ["S_CBRANCH_SCC1 %bb.N, implicit $scc", "S_CBRANCH_EXECNZ %bb.N, implicit $exec"];

fn operand(word: &str, isa: Isa, random: &mut Rng) -> Option<String> {
    let is_wave32 = isa.subtarget().is_wave32();
    let (bank, dwords) = match word {
        "VCC" | "EXEC" => return Some(word.to_lowercase() + if is_wave32 { "_lo" } else { "" }),
        "M" => ("s", if is_wave32 { 1 } else { 2 }),
        _ => {
            let (kind, size) = word.split_at_checked(1)?;
            let bank = match kind {
                "S" => "s",
                "A" => "a",
                "X" if isa.has(wavelift_isa::Op::V_ACCVGPR_MOV_B32) && random.bool() => "a",
                "V" | "X" => "v",
                _ => return None,
            };
            (bank, size.parse::<u32>().ok()?)
        }
    };
    let step = dwords.min(if bank == "s" { 4 } else { 2 });
    let first = step * random.u32(..if bank == "s" { 8 } else { 12 } / step);
    Some(format!("{bank}[{first}:{}]", first + dwords - 1))
}

/// A random instruction that the processor has.
fn instruction(templates: &[&str], isa: Isa, random: &mut Rng) -> String {
    loop {
        let mut first = None;
        let words = templates[random.usize(..templates.len())].split(' ').map(|word| {
            let name = word.trim_end_matches(',');
            let filled = if name == "D" { first.clone() } else { operand(name, isa, random) };
            first = first.take().or(filled.clone()).or(name.ends_with(']').then(|| name.to_owned()));
            filled.map_or(word.to_owned(), |filled| filled + &word[name.len()..])
        });
        let text = words.collect::<Vec<_>>().join(" ");
        if isa.parse(&text).is_ok_and(|parsed| isa.is_valid(&parsed.first)) {
            return text;
        }
    }
}

/// The lines of a body. Its loops nest, and are entered only through their headers.
pub fn body(isa: Isa, random: &mut Rng) -> Vec<String> {
    let mut all: Vec<_> = TEMPLATES.split(';').map(str::trim).collect();
    // Few kinds of instruction at a time meet each other more often.
    random.shuffle(&mut all);
    all.truncate(16);
    all.push("v_mov_b32 V1, V1");
    let mut generator = Generator { isa, templates: all, random, lines: Vec::new(), blocks: 0 };
    generator.block();
    generator.region(3);
    generator.lines.push("  S_ENDPGM 0".to_owned());
    generator.lines
}

struct Generator<'a> {
    isa: Isa,
    templates: Vec<&'static str>,
    random: &'a mut Rng,
    lines: Vec<String>,
    blocks: usize,
}

impl Generator<'_> {
    fn block(&mut self) -> usize {
        self.lines.push(format!("bb.{}:", self.blocks));
        for _ in 0..self.random.usize(..9) {
            self.lines.push(assembly(&instruction(&self.templates, self.isa, self.random)));
        }
        self.blocks += 1;
        self.blocks - 1
    }

    fn branch(&mut self, target: usize) -> String {
        format!("  {}", BRANCHES[self.random.usize(..2)].replace(".N", &format!(".{target}")))
    }

    fn region(&mut self, depth: u32) {
        for _ in 0..depth.min(self.random.u32(1..3)) {
            if self.random.bool() {
                let header = self.block();
                self.region(depth - 1);
                let back = self.branch(header);
                self.lines.push(back);
            } else {
                let at = self.lines.len();
                self.block();
                self.region(depth - 1);
                let over = self.branch(self.blocks);
                self.lines.insert(at, over);
            }
            self.block();
        }
    }
}
