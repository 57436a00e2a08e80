	.amdgcn_target "amdgcn-amd-amdhsa--gfx942"
	.amdhsa_code_object_version 5

	ROUNDS = 3
	.macro address_of pair, symbol, kind=rel32
	s_getpc_b64 s[\pair:\pair+1]
	s_add_u32 s[\pair], s[\pair], \symbol@\kind@lo+4
	s_addc_u32 s[\pair+1], s[\pair+1], \symbol@\kind@hi+12
	.endm

	.text
	.type twice,@function
twice:
	v_add_u32 v0, v0, v0
	s_setpc_b64 s[30:31]
	.size twice, .-twice

	.globl sum
	.p2align 8
	.type sum,@function
sum:
	address_of 4, steps
	address_of 6, pointers, gotpcrel32
	address_of 8, twice
	s_mov_b32 s10, ROUNDS
1:	s_swappc_b64 s[30:31], s[8:9]
	s_sub_u32 s10, s10, 1
	s_cmp_eq_u32 s10, 0
	s_cbranch_scc0 1b
	s_endpgm
	.size sum, .-sum

	.rodata
steps:
	.long 1, 2, 3
	.asciz "a;b"
	.p2align 6, 0
	.amdhsa_kernel sum
		.amdhsa_user_sgpr_kernarg_segment_ptr 1
		.amdhsa_user_sgpr_kernarg_preload_length 1
		.amdhsa_user_sgpr_kernarg_preload_offset 1
		.amdhsa_kernarg_size 8
		.amdhsa_uses_dynamic_stack .Lrecursive
		.amdhsa_next_free_vgpr .amdgcn.next_free_vgpr
		.amdhsa_next_free_sgpr .amdgcn.next_free_sgpr
		.amdhsa_accum_offset 4
	.end_amdhsa_kernel
	.set .Lrecursive, or(0, 1)

	.data
	.globl pointers
	.p2align 3
pointers:
	.quad steps+4, twice, elsewhere

	.bss
room:
	.zero 4096

	.amdgpu_metadata
---
amdhsa.version: [1, 2]
amdhsa.kernels:
  - .name: sum
    .symbol: sum.kd
    .kernarg_segment_size: 8
    .kernarg_segment_align: 8
    .group_segment_fixed_size: 0
    .private_segment_fixed_size: 0
    .wavefront_size: 64
    .sgpr_count: 38
    .vgpr_count: 1
    .max_flat_workgroup_size: 256
...
	.end_amdgpu_metadata
