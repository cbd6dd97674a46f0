//! The vector instructions that selection chooses from, each with its encodings and the way it takes its
//! sources.

use iced_x86::Code as Opcode;

/// How an instruction takes its sources. In every form the last source may be in memory, unless the form says
/// otherwise.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Form {
    Plain,
    /// Its two sources can change places.
    Commutative,
    /// Its elements are not words, so a scalar in memory cannot be broadcast into it.
    NoBroadcast,
    /// With AVX2, its source must be in a register.
    ImmediateShift,
    /// It overwrites its first source.
    Destructive,
    /// It is a fused multiply-add of `[a, b, c]` that overwrites `c`. This other instruction overwrites `a`
    /// instead.
    Fused(Mnemonic),
}

macro_rules! mnemonics {
    ($($name:ident: $form:expr, $avx512:ident, $avx2:ident;)*) => {
        /// A vector instruction, by its name in Intel's manual less any leading V.
        #[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
        pub(crate) enum Mnemonic { $($name,)* }

        impl Mnemonic {
            pub(super) fn form(self) -> Form {
                use Form::*;
                match self { $(Self::$name => $form,)* }
            }

            /// Its encoding with AVX-512 or with AVX2. The encoder refuses the `INVALID` that stands for
            /// none.
            pub(super) fn opcode(self, avx512: bool) -> Opcode {
                match self { $(Self::$name => if avx512 { Opcode::$avx512 } else { Opcode::$avx2 },)* }
            }
        }
    };
}

mnemonics! {
    // Masks. With AVX2 they are vectors, so these are its bitwise instructions.
    Kand: Commutative, VEX_Kandw_kr_kr_kr, VEX_Vpand_ymm_ymm_ymmm256;
    Kandn: Plain, VEX_Kandnw_kr_kr_kr, VEX_Vpandn_ymm_ymm_ymmm256;
    Knot: Plain, VEX_Knotw_kr_kr, INVALID;
    Kor: Commutative, VEX_Korw_kr_kr_kr, VEX_Vpor_ymm_ymm_ymmm256;
    Kxnor: Commutative, VEX_Kxnorw_kr_kr_kr, VEX_Vpcmpeqd_ymm_ymm_ymmm256;
    Kxor: Commutative, VEX_Kxorw_kr_kr_kr, VEX_Vpxor_ymm_ymm_ymmm256;

    // Comparisons and blends.
    Cmpps: Plain, EVEX_Vcmpps_kr_k1_zmm_zmmm512b32_imm8_sae, VEX_Vcmpps_ymm_ymm_ymmm256_imm8;
    Pcmpd: Plain, EVEX_Vpcmpd_kr_k1_zmm_zmmm512b32_imm8, INVALID;
    Pcmpud: Plain, EVEX_Vpcmpud_kr_k1_zmm_zmmm512b32_imm8, INVALID;
    Pcmpeqd: Commutative, EVEX_Vpcmpeqd_kr_k1_zmm_zmmm512b32, VEX_Vpcmpeqd_ymm_ymm_ymmm256;
    Pcmpgtd: Plain, INVALID, VEX_Vpcmpgtd_ymm_ymm_ymmm256;
    Blend: Plain, EVEX_Vpblendmd_zmm_k1z_zmm_zmmm512b32, VEX_Vblendvps_ymm_ymm_ymmm256_ymm;

    // Integers.
    Pabsd: Plain, EVEX_Vpabsd_zmm_k1z_zmmm512b32, VEX_Vpabsd_ymm_ymmm256;
    Paddd: Commutative, EVEX_Vpaddd_zmm_k1z_zmm_zmmm512b32, VEX_Vpaddd_ymm_ymm_ymmm256;
    Psubd: Plain, EVEX_Vpsubd_zmm_k1z_zmm_zmmm512b32, VEX_Vpsubd_ymm_ymm_ymmm256;
    Pmulld: Commutative, EVEX_Vpmulld_zmm_k1z_zmm_zmmm512b32, VEX_Vpmulld_ymm_ymm_ymmm256;
    Pmuludq: NoBroadcast, EVEX_Vpmuludq_zmm_k1z_zmm_zmmm512b64, VEX_Vpmuludq_ymm_ymm_ymmm256;
    Pminsd: Commutative, EVEX_Vpminsd_zmm_k1z_zmm_zmmm512b32, VEX_Vpminsd_ymm_ymm_ymmm256;
    Pminud: Commutative, EVEX_Vpminud_zmm_k1z_zmm_zmmm512b32, VEX_Vpminud_ymm_ymm_ymmm256;
    Pmaxsd: Commutative, EVEX_Vpmaxsd_zmm_k1z_zmm_zmmm512b32, VEX_Vpmaxsd_ymm_ymm_ymmm256;
    Pmaxud: Commutative, EVEX_Vpmaxud_zmm_k1z_zmm_zmmm512b32, VEX_Vpmaxud_ymm_ymm_ymmm256;

    // Bits.
    Pand: Commutative, EVEX_Vpandd_zmm_k1z_zmm_zmmm512b32, VEX_Vpand_ymm_ymm_ymmm256;
    Pandn: Plain, INVALID, VEX_Vpandn_ymm_ymm_ymmm256;
    Por: Commutative, EVEX_Vpord_zmm_k1z_zmm_zmmm512b32, VEX_Vpor_ymm_ymm_ymmm256;
    Pxor: Commutative, EVEX_Vpxord_zmm_k1z_zmm_zmmm512b32, VEX_Vpxor_ymm_ymm_ymmm256;
    Pternlogd: Destructive, EVEX_Vpternlogd_zmm_k1z_zmm_zmmm512b32_imm8, INVALID;
    Pslld: ImmediateShift, EVEX_Vpslld_zmm_k1z_zmmm512b32_imm8, VEX_Vpslld_ymm_ymm_imm8;
    Psrad: ImmediateShift, EVEX_Vpsrad_zmm_k1z_zmmm512b32_imm8, VEX_Vpsrad_ymm_ymm_imm8;
    Psrld: ImmediateShift, EVEX_Vpsrld_zmm_k1z_zmmm512b32_imm8, VEX_Vpsrld_ymm_ymm_imm8;
    Psllvd: Plain, EVEX_Vpsllvd_zmm_k1z_zmm_zmmm512b32, VEX_Vpsllvd_ymm_ymm_ymmm256;
    Psravd: Plain, EVEX_Vpsravd_zmm_k1z_zmm_zmmm512b32, VEX_Vpsravd_ymm_ymm_ymmm256;
    Psrlvd: Plain, EVEX_Vpsrlvd_zmm_k1z_zmm_zmmm512b32, VEX_Vpsrlvd_ymm_ymm_ymmm256;
    Plzcntd: Plain, EVEX_Vplzcntd_zmm_k1z_zmmm512b32, INVALID;
    Popcntd: Plain, EVEX_Vpopcntd_zmm_k1z_zmmm512b32, INVALID;
    Gf2p8affineqb: NoBroadcast, EVEX_Vgf2p8affineqb_zmm_k1z_zmm_zmmm512b64_imm8, INVALID;

    // Floats.
    Addps: Commutative, EVEX_Vaddps_zmm_k1z_zmm_zmmm512b32_er, VEX_Vaddps_ymm_ymm_ymmm256;
    Subps: Plain, EVEX_Vsubps_zmm_k1z_zmm_zmmm512b32_er, VEX_Vsubps_ymm_ymm_ymmm256;
    Mulps: Commutative, EVEX_Vmulps_zmm_k1z_zmm_zmmm512b32_er, VEX_Vmulps_ymm_ymm_ymmm256;
    Divps: Plain, EVEX_Vdivps_zmm_k1z_zmm_zmmm512b32_er, VEX_Vdivps_ymm_ymm_ymmm256;
    Sqrtps: Plain, EVEX_Vsqrtps_zmm_k1z_zmmm512b32_er, VEX_Vsqrtps_ymm_ymmm256;
    Rsqrt14ps: Plain, EVEX_Vrsqrt14ps_zmm_k1z_zmmm512b32, INVALID;
    Minps: Plain, EVEX_Vminps_zmm_k1z_zmm_zmmm512b32_sae, VEX_Vminps_ymm_ymm_ymmm256;
    Maxps: Plain, EVEX_Vmaxps_zmm_k1z_zmm_zmmm512b32_sae, VEX_Vmaxps_ymm_ymm_ymmm256;
    Rangeps: Commutative, EVEX_Vrangeps_zmm_k1z_zmm_zmmm512b32_imm8_sae, INVALID;
    Roundps: Plain, EVEX_Vrndscaleps_zmm_k1z_zmmm512b32_imm8_sae, VEX_Vroundps_ymm_ymmm256_imm8;
    Scalefps: Plain, EVEX_Vscalefps_zmm_k1z_zmm_zmmm512b32_er, INVALID;
    Getexpps: Plain, EVEX_Vgetexpps_zmm_k1z_zmmm512b32_sae, INVALID;
    Getmantps: Plain, EVEX_Vgetmantps_zmm_k1z_zmmm512b32_imm8_sae, INVALID;
    Fmadd231ps: Fused(Self::Fmadd213ps),
        EVEX_Vfmadd231ps_zmm_k1z_zmm_zmmm512b32_er, VEX_Vfmadd231ps_ymm_ymm_ymmm256;
    Fmadd213ps: Destructive, EVEX_Vfmadd213ps_zmm_k1z_zmm_zmmm512b32_er, VEX_Vfmadd213ps_ymm_ymm_ymmm256;
    Fmsub231ps: Fused(Self::Fmsub213ps),
        EVEX_Vfmsub231ps_zmm_k1z_zmm_zmmm512b32_er, VEX_Vfmsub231ps_ymm_ymm_ymmm256;
    Fmsub213ps: Destructive, EVEX_Vfmsub213ps_zmm_k1z_zmm_zmmm512b32_er, VEX_Vfmsub213ps_ymm_ymm_ymmm256;
    Fnmadd231ps: Fused(Self::Fnmadd213ps),
        EVEX_Vfnmadd231ps_zmm_k1z_zmm_zmmm512b32_er, VEX_Vfnmadd231ps_ymm_ymm_ymmm256;
    Fnmadd213ps: Destructive, EVEX_Vfnmadd213ps_zmm_k1z_zmm_zmmm512b32_er, VEX_Vfnmadd213ps_ymm_ymm_ymmm256;

    // Conversions.
    Cvtdq2ps: Plain, EVEX_Vcvtdq2ps_zmm_k1z_zmmm512b32_er, VEX_Vcvtdq2ps_ymm_ymmm256;
    Cvtudq2ps: Plain, EVEX_Vcvtudq2ps_zmm_k1z_zmmm512b32_er, INVALID;
    Cvttps2dq: Plain, EVEX_Vcvttps2dq_zmm_k1z_zmmm512b32_sae, VEX_Vcvttps2dq_ymm_ymmm256;
    Cvttps2udq: Plain, EVEX_Vcvttps2udq_zmm_k1z_zmmm512b32_sae, INVALID;

    // Doubles, for dividing integers.
    Addpd: NoBroadcast, EVEX_Vaddpd_zmm_k1z_zmm_zmmm512b64_er, VEX_Vaddpd_ymm_ymm_ymmm256;
    Subpd: NoBroadcast, EVEX_Vsubpd_zmm_k1z_zmm_zmmm512b64_er, VEX_Vsubpd_ymm_ymm_ymmm256;
    Divpd: NoBroadcast, EVEX_Vdivpd_zmm_k1z_zmm_zmmm512b64_er, VEX_Vdivpd_ymm_ymm_ymmm256;
    Roundpd: NoBroadcast, EVEX_Vrndscalepd_zmm_k1z_zmmm512b64_imm8_sae, VEX_Vroundpd_ymm_ymmm256_imm8;

    // Permutations.
    Permd: Plain, EVEX_Vpermd_zmm_k1z_zmm_zmmm512b32, VEX_Vpermd_ymm_ymm_ymmm256;
    Permt2d: Destructive, EVEX_Vpermt2d_zmm_k1z_zmm_zmmm512b32, INVALID;
    Pshufb: NoBroadcast, EVEX_Vpshufb_zmm_k1z_zmm_zmmm512, VEX_Vpshufb_ymm_ymm_ymmm256;
    Shufps: Plain, EVEX_Vshufps_zmm_k1z_zmm_zmmm512b32_imm8, VEX_Vshufps_ymm_ymm_ymmm256_imm8;
    Shuff32x4: Plain, EVEX_Vshuff32x4_zmm_k1z_zmm_zmmm512b32_imm8, INVALID;
    Unpcklps: Plain, EVEX_Vunpcklps_zmm_k1z_zmm_zmmm512b32, VEX_Vunpcklps_ymm_ymm_ymmm256;
    Unpckhps: Plain, EVEX_Vunpckhps_zmm_k1z_zmm_zmmm512b32, VEX_Vunpckhps_ymm_ymm_ymmm256;
}

impl Mnemonic {
    /// The cycles that the scheduler allows for its result.
    pub(super) fn cycles(self) -> u32 {
        use Mnemonic::*;
        match self {
            Divps | Divpd | Sqrtps => 19,
            Pmulld => 10,
            Rsqrt14ps | Roundps => 8,
            Paddd | Psubd | Pand | Por | Pxor | Pternlogd | Pslld | Psrld | Blend => 1,
            Kand | Kandn | Kor | Knot => 1,
            _ => 4,
        }
    }
}
