//! The back end for x86-64, with AVX2 or AVX-512.
//!
//! [`select`] chooses instructions from the table in [`mnemonic`], [`operands`] tells the register allocator
//! what each of them needs, and [`encode`] writes the machine code with `iced-x86`.

mod encode;
mod mnemonic;
mod operands;
mod select;

use self::mnemonic::Mnemonic;
use crate::Error;
use crate::backend::{Backend, MachineCode, Target};
use crate::frame::FrameLayout;
use crate::passes::{Allocator, Places, Step, WORTH_SKIPPING};
use crate::vector::{self, Code, Location, Operation, Value};

/// The MXCSR that Rust code expects: rounding to nearest, with all exceptions masked. The exceptions' flags
/// are set too, since Intel's processors are slow to raise one that was clear.
const RUST_MXCSR: u32 = 0x1fbf;
/// The bits of MXCSR that take subnormal numbers as zero, as a GPU does. Inactive lanes compute on arbitrary
/// bits, and some processors take a hundred times as long over a subnormal.
const FLUSH_SUBNORMALS: u32 = 0x8040;

/// Whether this processor has all of these features.
macro_rules! has_features {
    ($($feature:tt),*) => {{
        #[cfg(target_arch = "x86_64")]
        let has = $(is_x86_feature_detected!($feature))&&*;
        #[cfg(not(target_arch = "x86_64"))]
        let has = false;
        has
    }};
}

/// The extensions that machine code may use. Its constructors give only those that this processor has.
#[derive(Clone, Copy, Debug)]
pub(crate) struct X86 {
    /// Whether to use AVX-512 in place of AVX2.
    avx512: bool,
    /// Whether AVX-512 may use the Galois field instructions, which can reverse bits.
    gfni: bool,
    /// Whether AVX-512 may count bits with one instruction.
    vpopcntdq: bool,
}

impl X86 {
    pub fn avx2() -> Option<Self> {
        has_features!("avx2", "fma", "bmi1", "popcnt").then_some(Self {
            avx512: false,
            gfni: false,
            vpopcntdq: false,
        })
    }

    pub fn avx512() -> Option<Self> {
        Self::avx2().filter(|_| has_features!("avx512f", "avx512bw", "avx512cd", "avx512dq", "avx512vl"))?;
        Some(Self { avx512: true, gfni: has_features!("gfni"), vpopcntdq: has_features!("avx512vpopcntdq") })
    }

    pub const AVX2_TARGET: Target = Target {
        lanes: 8,
        vector_registers: 16,
        mask_registers: 0,
        scalar_words: 8,
        table_elements: 32,
        has_exponent_ops: false,
        rust_float_mode: RUST_MXCSR,
        kernel_float_mode: RUST_MXCSR | FLUSH_SUBNORMALS,
    };

    pub const AVX512_TARGET: Target = Target {
        lanes: 16,
        vector_registers: 32,
        // Values have k1 to k6. An instruction cannot be masked by k0, and k7 is the encoder's.
        mask_registers: 6,
        scalar_words: 1,
        table_elements: 128,
        has_exponent_ops: true,
        ..Self::AVX2_TARGET
    };
}

/// One x86 instruction, or a fixed sequence of them. Each variant lists its operands in brackets.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(crate) enum Op {
    /// `[sources...]`, and then a mask unless `masking` is `None`: one instruction whose only effect is its
    /// result.
    Vector { mnemonic: Mnemonic, immediate: Option<u8>, masking: Masking },
    /// `[offsets]`: a vector of `parts` equal parts, each holding consecutive words from one lane's location.
    /// The lanes are `first_lane`, `first_lane + 4` and so on.
    LoadRuns { from: Location, first_lane: u8, parts: u8 },
    /// `[offsets]`: the word at every lane's location, by AVX-512's gather instruction.
    Gather(Location),
    /// `[vector, offsets, mask]`: stores a word for each lane of the mask, by AVX-512's scatter instruction.
    Scatter(Location),
    /// `[mask, offsets, vectors...]`: stores consecutive words for each lane of the mask, in a loop over the
    /// lanes.
    StoreRuns(Location),
    /// `[mask, offsets, lane numbers]`: atomically adds 1 to the cell of each lane of the mask, and gives
    /// what it held. It needs AVX-512.
    Increment { cell: Location, is_contended: bool },
}

/// What the last operand of an [`Op::Vector`] is for.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(crate) enum Masking {
    /// It is a source like the others.
    None,
    /// It is the selector of a blend, or the lanes outside which a comparison is false.
    Select,
    /// It is the lanes outside which the result is 0.
    Zero,
}

impl Op {
    const fn plain(mnemonic: Mnemonic) -> Self {
        Self::Vector { mnemonic, immediate: None, masking: Masking::None }
    }
}

impl Operation for Op {
    fn has_effect(self) -> bool {
        matches!(self, Self::Scatter(_) | Self::StoreRuns(_) | Self::Increment { .. })
    }
}

// SAFETY: an `X86` exists only on a processor that has its extensions. `select` uses no others, and
// `Mnemonic::opcode` gives no AVX-512 encoding for AVX2. `encode` saves and restores what the calling
// convention asks. It addresses the frame only at positions that the layout gives, and a memory only at a
// `Location`, for at most `Location::MAX_RUN` words.
unsafe impl Backend for X86 {
    type Op = Op;

    const MASK_OR: Op = Op::plain(Mnemonic::Kor);

    fn target(&self) -> Target {
        if self.avx512 { Self::AVX512_TARGET } else { Self::AVX2_TARGET }
    }

    fn select(&self, code: &Code<vector::Op>) -> Code<Op> {
        select::select(*self, code)
    }

    fn cost(op: Op) -> u32 {
        match op {
            Op::Vector { .. } => 1,
            Op::LoadRuns { parts, .. } => 2 * u32::from(parts),
            Op::Gather(_) | Op::Scatter(_) | Op::StoreRuns(_) | Op::Increment { .. } => WORTH_SKIPPING,
        }
    }

    fn latency(op: Op) -> u32 {
        let cycles = match op {
            Op::Vector { mnemonic, .. } => mnemonic.cycles(),
            Op::LoadRuns { .. } | Op::Gather(_) => 30,
            Op::Scatter(_) | Op::StoreRuns(_) | Op::Increment { .. } => 0,
        };
        // Two vector instructions issue in a cycle.
        2 * cycles
    }

    fn place_operands(
        &self,
        allocator: &mut Allocator<Op>,
        op: Op,
        result: Option<Value>,
        operands: &[Value],
    ) -> (Op, Places) {
        operands::place(*self, allocator, op, result, operands)
    }

    fn encode(
        &self,
        code: &Code<Op>,
        steps: &[Step<Op>],
        layout: &FrameLayout,
    ) -> Result<MachineCode, Error> {
        encode::encode(*self, code, steps, layout).map_err(|error| Error::Encoding(error.to_string()))
    }
}
