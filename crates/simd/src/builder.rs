//! Appends vector code, reusing what the enclosing scopes have already computed.

use std::collections::HashMap;

use iced_x86::Code as Opcode;
use iced_x86::Code::*;
use raywarp_compiler::ir::MemoryId;

use crate::code::{Class, Code, Form, Helper, Inst, Origin, Pure, Scalar, V};

const EVERY_LANE: u32 = 0xffff;

/// Something that need not be done twice.
#[derive(Clone, PartialEq, Eq, Hash)]
pub enum Done {
    Pure(Pure),
    /// The offsets for an index, a stride and an offset, in the lanes that were active.
    Offsets(MemoryId, V, u32, u32),
    /// The word at some offsets and a displacement, in a memory that never changes.
    Word(MemoryId, V, u32),
}

#[derive(Default)]
pub struct Builder {
    pub code: Code,
    inputs: HashMap<(Class, Origin), V>,
    done: HashMap<Done, V>,
    /// The keys of `done`, oldest first.
    log: Vec<Done>,
}

impl Builder {
    pub fn value(&mut self, class: Class, origin: Origin) -> V {
        self.code.values.push((class, origin));
        V(self.code.values.len() as u32 - 1)
    }

    pub fn push(&mut self, inst: Inst) {
        self.code.insts.push(inst);
    }

    /// A value that is in the frame from the start.
    pub fn input(&mut self, class: Class, origin: Origin) -> V {
        let value = self.inputs.get(&(class, origin)).copied().unwrap_or_else(|| self.value(class, origin));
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
        self.input(Class::Mask, Origin::Scalar(Scalar::Constant(if value { EVERY_LANE } else { 0 })))
    }

    /// The bits of a constant, with 1 for a full mask.
    pub fn constant(&self, value: V) -> Option<u32> {
        let Origin::Scalar(Scalar::Constant(bits)) = self.code.origin(value) else { return None };
        Some(if self.code.class(value) == Class::Mask { bits & 1 } else { bits })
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
            let to = self.value(class, Origin::Instruction);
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

    pub fn compare(&mut self, opcode: Opcode, predicate: u8, a: V, b: V) -> V {
        self.pure(
            Class::Mask,
            Pure { opcode, form: Form::Plain, sources: vec![a, b], mask: None, immediate: Some(predicate) },
        )
    }

    /// Any function of three bits, by its truth table.
    pub fn logic(&mut self, table: u8, sources: [V; 3]) -> V {
        self.formed(EVEX_Vpternlogd_zmm_k1z_zmm_zmmm512b32_imm8, Form::Tied, &sources, Some(table))
    }

    /// Has Rust compute `outputs` values for the lanes in `mask`.
    pub fn call(&mut self, helper: Helper, inputs: &[V], outputs: usize, mask: V) -> Vec<V> {
        inputs.iter().enumerate().for_each(|(position, &from)| self.push(Inst::Input { position, from }));
        self.push(Inst::Call { helper, mask });
        Vec::from_iter((0..outputs).map(|position| {
            let to = self.value(Class::Vector, Origin::Instruction);
            self.push(Inst::Output { to, position });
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

    pub fn both(&mut self, a: V, b: V) -> V {
        match (self.constant(a), self.constant(b)) {
            (Some(0), _) | (_, Some(1)) => a,
            (_, Some(0)) | (Some(1), _) => b,
            _ if a == b => a,
            _ => self.op(VEX_Kandw_kr_kr_kr, &[a, b]),
        }
    }

    pub fn either(&mut self, a: V, b: V) -> V {
        match (self.constant(a), self.constant(b)) {
            (Some(1), _) | (_, Some(0)) => a,
            (_, Some(1)) | (Some(0), _) => b,
            _ if a == b => a,
            _ => self.op(VEX_Korw_kr_kr_kr, &[a, b]),
        }
    }

    /// The lanes of `a` that are not in `b`.
    pub fn except(&mut self, a: V, b: V) -> V {
        match (self.constant(a), self.constant(b)) {
            (Some(0), _) | (_, Some(0)) => a,
            (_, Some(1)) => self.truth(false),
            (Some(1), _) => self.op(VEX_Knotw_kr_kr, &[b]),
            _ => self.op(VEX_Kandnw_kr_kr_kr, &[b, a]),
        }
    }

    /// `a` in the lanes of `mask`, and `b` in the others.
    pub fn select(&mut self, mask: V, a: V, b: V) -> V {
        match self.constant(mask) {
            Some(0) => b,
            Some(_) => a,
            None if a == b => a,
            None if self.code.class(a) == Class::Mask => {
                let b = if self.constant(a) == Some(1) { b } else { self.except(b, mask) };
                let a = self.both(a, mask);
                self.either(a, b)
            }
            None => {
                let (opcode, sources) = (EVEX_Vpblendmd_zmm_k1z_zmm_zmmm512b32, vec![b, a]);
                self.pure(
                    Class::Vector,
                    Pure { opcode, form: Form::Plain, sources, mask: Some(mask), immediate: None },
                )
            }
        }
    }
}
