//! The instruction sets. Vector code names its instructions by their AVX-512 forms, and the few that AVX2 lacks
//! are spelt out where they are used.

use iced_x86::Code as Opcode;
use iced_x86::Code::*;

/// Asks the processor for some features.
macro_rules! has {
    ($($feature:tt),*) => {{
        #[cfg(target_arch = "x86_64")]
        let has = $(is_x86_feature_detected!($feature))&&*;
        #[cfg(not(target_arch = "x86_64"))]
        let has = false;
        has
    }};
}
pub(crate) use has;

/// The instructions that machine code may use.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum InstructionSet {
    /// Eight lanes, with masks in vector registers.
    Avx2,
    /// Sixteen lanes, with registers for masks.
    Avx512,
}

impl InstructionSet {
    /// Those that this processor has, widest first.
    pub fn available() -> impl Iterator<Item = Self> {
        let has_avx2 = has!("avx2", "fma", "bmi1");
        let has_avx512 = has_avx2 && has!("avx512f", "avx512bw", "avx512cd", "avx512dq", "avx512vl");
        [has_avx512.then_some(Self::Avx512), has_avx2.then_some(Self::Avx2)].into_iter().flatten()
    }

    /// The threads in a gang.
    pub fn lanes(self) -> usize {
        match self {
            Self::Avx2 => 8,
            Self::Avx512 => 16,
        }
    }

    /// This set's form of an instruction.
    pub(crate) fn spell(self, opcode: Opcode) -> Opcode {
        match opcode {
            _ if self == Self::Avx512 => opcode,
            EVEX_Vmovaps_zmm_k1z_zmmm512 => VEX_Vmovaps_ymm_ymmm256,
            EVEX_Vmovaps_zmmm512_k1z_zmm => VEX_Vmovaps_ymmm256_ymm,
            EVEX_Vbroadcastf32x4_zmm_k1z_m128 => VEX_Vbroadcastf128_ymm_m128,
            EVEX_Vinsertf32x4_zmm_k1z_zmm_xmmm128_imm8 => VEX_Vinsertf128_ymm_ymm_xmmm128_imm8,
            EVEX_Vunpcklps_zmm_k1z_zmm_zmmm512b32 => VEX_Vunpcklps_ymm_ymm_ymmm256,
            EVEX_Vunpckhps_zmm_k1z_zmm_zmmm512b32 => VEX_Vunpckhps_ymm_ymm_ymmm256,
            EVEX_Vshufps_zmm_k1z_zmm_zmmm512b32_imm8 => VEX_Vshufps_ymm_ymm_ymmm256_imm8,
            EVEX_Vpshufb_zmm_k1z_zmm_zmmm512 => VEX_Vpshufb_ymm_ymm_ymmm256,
            EVEX_Vpermd_zmm_k1z_zmm_zmmm512b32 => VEX_Vpermd_ymm_ymm_ymmm256,
            EVEX_Vpblendmd_zmm_k1z_zmm_zmmm512b32 => VEX_Vblendvps_ymm_ymm_ymmm256_ymm,

            VEX_Kortestw_kr_kr => VEX_Vtestps_ymm_ymmm256,
            VEX_Kmovw_r32_kr => VEX_Vmovmskps_r32_ymm,
            VEX_Kandnw_kr_kr_kr => VEX_Vpandn_ymm_ymm_ymmm256,
            VEX_Kxnorw_kr_kr_kr => VEX_Vpcmpeqd_ymm_ymm_ymmm256,
            VEX_Kandw_kr_kr_kr | EVEX_Vpandd_zmm_k1z_zmm_zmmm512b32 => VEX_Vpand_ymm_ymm_ymmm256,
            VEX_Korw_kr_kr_kr | EVEX_Vpord_zmm_k1z_zmm_zmmm512b32 => VEX_Vpor_ymm_ymm_ymmm256,
            VEX_Kxorw_kr_kr_kr | EVEX_Vpxord_zmm_k1z_zmm_zmmm512b32 => VEX_Vpxor_ymm_ymm_ymmm256,

            EVEX_Vpaddd_zmm_k1z_zmm_zmmm512b32 => VEX_Vpaddd_ymm_ymm_ymmm256,
            EVEX_Vpsubd_zmm_k1z_zmm_zmmm512b32 => VEX_Vpsubd_ymm_ymm_ymmm256,
            EVEX_Vpmulld_zmm_k1z_zmm_zmmm512b32 => VEX_Vpmulld_ymm_ymm_ymmm256,
            EVEX_Vpmuludq_zmm_k1z_zmm_zmmm512b64 => VEX_Vpmuludq_ymm_ymm_ymmm256,
            EVEX_Vpabsd_zmm_k1z_zmmm512b32 => VEX_Vpabsd_ymm_ymmm256,
            EVEX_Vpminsd_zmm_k1z_zmm_zmmm512b32 => VEX_Vpminsd_ymm_ymm_ymmm256,
            EVEX_Vpminud_zmm_k1z_zmm_zmmm512b32 => VEX_Vpminud_ymm_ymm_ymmm256,
            EVEX_Vpmaxsd_zmm_k1z_zmm_zmmm512b32 => VEX_Vpmaxsd_ymm_ymm_ymmm256,
            EVEX_Vpmaxud_zmm_k1z_zmm_zmmm512b32 => VEX_Vpmaxud_ymm_ymm_ymmm256,
            EVEX_Vpslld_zmm_k1z_zmmm512b32_imm8 => VEX_Vpslld_ymm_ymm_imm8,
            EVEX_Vpsrld_zmm_k1z_zmmm512b32_imm8 => VEX_Vpsrld_ymm_ymm_imm8,
            EVEX_Vpsrad_zmm_k1z_zmmm512b32_imm8 => VEX_Vpsrad_ymm_ymm_imm8,
            EVEX_Vpsllvd_zmm_k1z_zmm_zmmm512b32 => VEX_Vpsllvd_ymm_ymm_ymmm256,
            EVEX_Vpsrlvd_zmm_k1z_zmm_zmmm512b32 => VEX_Vpsrlvd_ymm_ymm_ymmm256,
            EVEX_Vpsravd_zmm_k1z_zmm_zmmm512b32 => VEX_Vpsravd_ymm_ymm_ymmm256,

            EVEX_Vcmpps_kr_k1_zmm_zmmm512b32_imm8_sae => VEX_Vcmpps_ymm_ymm_ymmm256_imm8,
            EVEX_Vcvtdq2ps_zmm_k1z_zmmm512b32_er => VEX_Vcvtdq2ps_ymm_ymmm256,
            EVEX_Vcvttps2dq_zmm_k1z_zmmm512b32_sae => VEX_Vcvttps2dq_ymm_ymmm256,
            EVEX_Vrndscaleps_zmm_k1z_zmmm512b32_imm8_sae => VEX_Vroundps_ymm_ymmm256_imm8,
            EVEX_Vaddps_zmm_k1z_zmm_zmmm512b32_er => VEX_Vaddps_ymm_ymm_ymmm256,
            EVEX_Vsubps_zmm_k1z_zmm_zmmm512b32_er => VEX_Vsubps_ymm_ymm_ymmm256,
            EVEX_Vmulps_zmm_k1z_zmm_zmmm512b32_er => VEX_Vmulps_ymm_ymm_ymmm256,
            EVEX_Vdivps_zmm_k1z_zmm_zmmm512b32_er => VEX_Vdivps_ymm_ymm_ymmm256,
            EVEX_Vsqrtps_zmm_k1z_zmmm512b32_er => VEX_Vsqrtps_ymm_ymmm256,
            EVEX_Vminps_zmm_k1z_zmm_zmmm512b32_sae => VEX_Vminps_ymm_ymm_ymmm256,
            EVEX_Vmaxps_zmm_k1z_zmm_zmmm512b32_sae => VEX_Vmaxps_ymm_ymm_ymmm256,
            EVEX_Vfmadd231ps_zmm_k1z_zmm_zmmm512b32_er => VEX_Vfmadd231ps_ymm_ymm_ymmm256,
            EVEX_Vfmadd213ps_zmm_k1z_zmm_zmmm512b32_er => VEX_Vfmadd213ps_ymm_ymm_ymmm256,
            EVEX_Vfnmadd231ps_zmm_k1z_zmm_zmmm512b32_er => VEX_Vfnmadd231ps_ymm_ymm_ymmm256,
            EVEX_Vfnmadd213ps_zmm_k1z_zmm_zmmm512b32_er => VEX_Vfnmadd213ps_ymm_ymm_ymmm256,
            EVEX_Vfmsub231ps_zmm_k1z_zmm_zmmm512b32_er => VEX_Vfmsub231ps_ymm_ymm_ymmm256,
            EVEX_Vfmsub213ps_zmm_k1z_zmm_zmmm512b32_er => VEX_Vfmsub213ps_ymm_ymm_ymmm256,

            EVEX_Vaddpd_zmm_k1z_zmm_zmmm512b64_er => VEX_Vaddpd_ymm_ymm_ymmm256,
            EVEX_Vsubpd_zmm_k1z_zmm_zmmm512b64_er => VEX_Vsubpd_ymm_ymm_ymmm256,
            EVEX_Vdivpd_zmm_k1z_zmm_zmmm512b64_er => VEX_Vdivpd_ymm_ymm_ymmm256,
            EVEX_Vrndscalepd_zmm_k1z_zmmm512b64_imm8_sae => VEX_Vroundpd_ymm_ymmm256_imm8,
            _ => opcode,
        }
    }
}
