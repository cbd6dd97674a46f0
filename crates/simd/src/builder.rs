//! Appends vector code, reusing what the enclosing scopes have already computed.

use std::collections::{HashMap, HashSet};

use iced_x86::Code as Opcode;
use iced_x86::Code::*;
use raywarp_compiler::ir::{FunctionId, Label, MemoryId};

use crate::code::{Class, Code, Form, Helper, Inst, Origin, Pattern, Pure, Scalar, V};
use crate::sets::{Set, Sets};
use crate::{InstructionSet, Variant};

/// Something that need not be done twice.
#[derive(Clone, PartialEq, Eq, Hash)]
pub enum Done {
    Pure(Pure),
    /// The offsets for an index, a stride and an offset, in the lanes that were active.
    Offsets(MemoryId, V, u32, u32),
    /// The word at some offsets and a displacement, in a memory that never changes.
    Word(MemoryId, V, u32),
}

pub struct Builder {
    pub code: Code,
    pub variant: Variant,
    pub sets: Sets,
    pub set_of_mask: HashMap<V, Set>,
    /// The mask of each blend, what it has there, and what it has elsewhere.
    pub blends: HashMap<V, [V; 3]>,
    /// The float of which each of these is the absolute value.
    pub signed: HashMap<V, V>,
    /// The loops that could not be unrolled.
    pub rolled: HashSet<(FunctionId, Label)>,
    inputs: HashMap<(Class, Origin), V>,
    done: HashMap<Done, V>,
    /// The keys of `done`, oldest first.
    log: Vec<Done>,
}

impl Builder {
    pub fn new(variant: &Variant) -> Self {
        Self {
            code: Code { set: variant.set, values: Vec::new(), insts: Vec::new() },
            variant: variant.clone(),
            sets: Sets::default(),
            set_of_mask: HashMap::new(),
            blends: HashMap::new(),
            signed: HashMap::new(),
            rolled: HashSet::new(),
            inputs: HashMap::new(),
            done: HashMap::new(),
            log: Vec::new(),
        }
    }

    /// Whether the code is for AVX-512, which has mask registers and many instructions that AVX2 lacks.
    pub fn has_masks(&self) -> bool {
        self.code.set == InstructionSet::Avx512
    }

    pub fn pattern(&mut self, pattern: Pattern) -> V {
        self.input(Class::Vector, Origin::Pattern(pattern))
    }

    pub fn push(&mut self, inst: Inst) {
        self.code.insts.push(inst);
    }

    /// A value that is in the frame from the start.
    pub fn input(&mut self, class: Class, origin: Origin) -> V {
        let value =
            self.inputs.get(&(class, origin)).copied().unwrap_or_else(|| self.code.value(class, origin));
        self.inputs.insert((class, origin), value);
        value
    }

    pub fn scalar(&mut self, scalar: Scalar) -> V {
        self.input(Class::Vector, Origin::Scalar(scalar))
    }

    pub fn word(&mut self, bits: u32) -> V {
        self.scalar(Scalar::Constant(bits))
    }

    pub fn float(&mut self, value: f32) -> V {
        self.word(value.to_bits())
    }

    pub fn truth(&mut self, value: bool) -> V {
        self.input(Class::Mask, Origin::Scalar(Scalar::Constant(value.into())))
    }

    /// The bits of a constant, with 1 for a full mask.
    pub fn constant(&self, value: V) -> Option<u32> {
        let Origin::Scalar(Scalar::Constant(bits)) = self.code.origin(value) else { return None };
        Some(bits)
    }

    pub fn recall(&self, done: &Done) -> Option<V> {
        self.done.get(done).copied()
    }

    pub fn remember(&mut self, done: Done, value: V) {
        if !self.done.contains_key(&done) {
            self.done.insert(done.clone(), value);
            self.log.push(done);
        }
    }

    /// Starts a scope. What is computed until [`Self::close`] may be skipped, or hold for some lanes only.
    pub fn open(&self) -> usize {
        self.log.len()
    }

    pub fn close(&mut self, scope: usize) {
        for done in self.log.drain(scope..) {
            self.done.remove(&done);
        }
    }

    pub fn pure(&mut self, class: Class, pure: Pure) -> V {
        let done = Done::Pure(pure.clone());
        self.recall(&done).unwrap_or_else(|| {
            let to = self.code.value(class, Origin::Instruction);
            self.push(Inst::Pure(to, pure));
            self.remember(done, to);
            to
        })
    }

    pub fn formed(&mut self, opcode: Opcode, form: Form, sources: &[V], immediate: Option<u8>) -> V {
        self.pure(
            self.code.class(sources[0]),
            Pure { opcode, form, sources: sources.to_vec(), mask: None, immediate },
        )
    }

    /// An instruction whose result is of its sources' class.
    pub fn op(&mut self, opcode: Opcode, sources: &[V]) -> V {
        self.formed(opcode, Form::Plain, sources, None)
    }

    pub fn with(&mut self, opcode: Opcode, sources: &[V], immediate: u8) -> V {
        self.formed(opcode, Form::Plain, sources, Some(immediate))
    }

    pub fn commutative(&mut self, opcode: Opcode, a: V, b: V) -> V {
        self.formed(opcode, Form::Commutative, &[a, b], None)
    }

    /// Any function of three bits, by its truth table. AVX2 lacks it.
    pub fn logic(&mut self, table: u8, sources: [V; 3]) -> V {
        self.formed(EVEX_Vpternlogd_zmm_k1z_zmm_zmmm512b32_imm8, Form::Tied, &sources, Some(table))
    }

    /// Has Rust compute `outputs` values for the lanes in `mask`.
    pub fn call(&mut self, helper: Helper, inputs: &[V], outputs: usize, mask: V) -> Vec<V> {
        inputs
            .iter()
            .enumerate()
            .for_each(|(position, &from)| self.push(Inst::Input { gang: 0, position, from }));
        self.push(Inst::Call { gang: 0, helper, mask });
        Vec::from_iter((0..outputs).map(|position| {
            let to = self.code.value(Class::Vector, Origin::Instruction);
            self.push(Inst::Output { to, gang: 0, position });
            to
        }))
    }

    /// What a loop variable holds now.
    pub fn copy(&mut self, value: V) -> V {
        let opcode = if self.code.class(value) == Class::Mask {
            VEX_Korw_kr_kr_kr
        } else {
            EVEX_Vpord_zmm_k1z_zmm_zmmm512b32
        };
        self.op(opcode, &[value, value])
    }
}
