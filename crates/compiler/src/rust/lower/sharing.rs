//! What threads share: cells, workgroup memory, and the exchanges within a subgroup.

use super::place::{Leaf, Leaves, Place, Root};
use super::{Flow, Lowerer, Shared};
use crate::ir::{Access, Address, AtomicOp, MemoryId, MemoryKind, Op, Stmt, SubgroupOp, Type, Value};
use crate::rust::ast::Span;
use crate::rust::error::Result;
use crate::rust::types::Ty;

const ATOMICS: [&str; 5] = ["AtomicU32", "AtomicI32", "AtomicF32", "AtomicU64", "AtomicI64"];

/// The workgroup of the kernel that is being lowered.
#[derive(Default)]
pub struct Workgroup {
    /// Its threads, if the kernel takes one.
    pub size: Option<u32>,
    /// The memory of each call of `shared` or `scratch`, by its place and type, and whether it starts as zeros.
    memories: Vec<((Span, Ty), MemoryId, bool)>,
}

impl Shared<'_> {
    /// How threads share a `ty`, if it is a cell or an array of cells.
    pub fn cell_access(&self, ty: Ty) -> Option<Access> {
        match self.elements(ty) {
            Some((element, _)) => self.cell_access(element),
            None if ATOMICS.iter().any(|name| self.cx.is_builtin(ty, name)) => Some(Access::Atomic),
            // Other threads may write the rest of a packed cell's word.
            None => self
                .cell_value(ty)
                .map(|value| self.packed_bits(value).map_or(Access::Shared, |_| Access::Atomic)),
        }
    }

    /// The `T` of a `SyncCell<T>`.
    pub fn cell_value(&self, ty: Ty) -> Option<Ty> {
        self.cx.types.parts(ty).filter(|_| self.cx.is_builtin(ty, "SyncCell")).map(|(_, value)| value[0])
    }
}

impl Lowerer<'_> {
    /// Does `op` on the atomic at `place`, which holds a `ty`.
    pub(super) fn atomic(
        &mut self,
        op: AtomicOp,
        place: &Place,
        operands: &[(Leaves, Ty)],
        ty: Ty,
    ) -> Flow<Leaves> {
        let is_shared = |cell: &Address| {
            let kind = &self.memories[cell.memory.index()].kind;
            matches!(
                kind,
                MemoryKind::Buffer { access: Access::Atomic, .. }
                    | MemoryKind::Workgroup { atomic: true, .. }
            )
        };
        let Some(cell) = Self::address(place, 0).filter(is_shared) else {
            let error = self.error("this atomic is not in a buffer or in workgroup memory");
            return Err(error.help("take `&[AtomicU32]` as a kernel parameter").into());
        };
        let mut types = self.layout(ty)?.plain().unwrap_or_default();
        if self.cx.is_builtin(place.ty, "AtomicI64") {
            types = vec![Type::U32, Type::I32];
        }
        let words = operands.iter().flat_map(|(value, _)| value.iter().zip(&types));
        let operands = words.map(|(word, &ty)| self.code.bitcast(ty, word.word())).collect();
        let to = Vec::from_iter(types.iter().map(|&ty| self.code.function.register(ty)));
        self.code.block.push(Stmt::Atomic { to: to.clone(), op, cell, operands });
        Ok(self.value_of_words(to.into_iter().map(Value::Reg).collect(), ty)?)
    }

    /// Does `op`. Those that take a value of any type work on each of its words.
    pub(super) fn exchange(
        &mut self,
        op: SubgroupOp,
        arguments: &[(Leaves, Ty)],
        result: Ty,
    ) -> Flow<Leaves> {
        let words = match (op, arguments) {
            (SubgroupOp::Shuffle, [(value, ty), (lane, _)]) => {
                let (words, lane) = (self.words(value, *ty)?, self.code.bitcast(Type::U32, lane[0].word()));
                Vec::from_iter(words.into_iter().map(|word| {
                    let word = self.code.bitcast(Type::U32, word);
                    self.code.subgroup(op, &[word, lane])[0]
                }))
            }
            (_, [(value, ty)]) => {
                let typed = value.iter().zip(self.layout(*ty)?.plain().unwrap_or_default());
                Vec::from_iter(typed.flat_map(|(word, ty)| {
                    let word = self.code.bitcast(ty, word.word());
                    self.code.subgroup(op, &[word])
                }))
            }
            _ => self.code.subgroup(op, &[]),
        };
        Ok(self.value_of_words(words, result)?)
    }

    /// The workgroup memory of type `ty` that belongs to the current place in the source.
    pub(super) fn workgroup_memory(&mut self, ty: Ty, is_zeroed: bool) -> Result<Leaves> {
        let key = (self.span, self.ty(ty));
        let known =
            self.workgroup.memories.iter().find(|(other, ..)| *other == key).map(|&(_, memory, _)| memory);
        let kind = MemoryKind::Workgroup {
            words: self.layout(ty)?.words,
            atomic: self.shared.cell_access(ty) == Some(Access::Atomic),
        };
        let memory = known.unwrap_or_else(|| {
            let memory = self.add_memory("shared", kind);
            self.workgroup.memories.push((key, memory, is_zeroed));
            memory
        });
        Ok(Place::new(Root::Memory(memory), ty, false).borrowed(false))
    }

    /// Puts before the entry's code that which clears the workgroup memories that start as zeros.
    pub(super) fn clear_workgroup_memories(&mut self, thread: Value) -> Result<()> {
        let zeroed =
            Vec::from_iter(self.workgroup.memories.iter().filter(|(.., is_zeroed)| *is_zeroed).copied());
        let (Some(size), false) = (self.workgroup.size, zeroed.is_empty()) else { return Ok(()) };
        let rest = std::mem::take(&mut self.code.block);
        let local = self.code.op(Op::Rem, &[thread, Value::u32(size)]);
        for ((_, ty), memory, _) in zeroed {
            // Whole vectors are stored where they can be, so that the memory can still be accessed so.
            let words = self.layout(ty)?.words;
            let stride = 1 << words.trailing_zeros().min(2);
            self.count_to((words / stride).div_ceil(size), |this, round| {
                let first = this.code.op(Op::Mul, &[round, Value::u32(size)]);
                let index = this.code.op(Op::Add, &[first, local]);
                let condition = this.code.op(Op::Lt, &[index, Value::u32(words / stride)]);
                let to = Address { memory, index, stride, offset: 0 };
                let then = vec![Stmt::Store { to, values: vec![Value::u32(0); stride as usize] }];
                this.code.block.push(Stmt::If { condition, then, otherwise: Vec::new() });
                Ok(())
            })?;
        }
        let site = self.site("");
        self.code.block.push(Stmt::Barrier(site));
        self.code.block.extend(rest);
        Ok(())
    }

    /// A reference to the `Workgroup<N>` of `thread`.
    pub(super) fn workgroup_parameter(&mut self, ty: Ty, thread: Value) -> Result<Leaves> {
        let size = self.cx.types.parts(ty).and_then(|(_, size)| self.cx.types.number(size[0]));
        self.workgroup.size = size.map(|size| size as u32);
        Ok(self.hold(vec![Leaf::Word(thread)], ty, false, "")?.borrowed(false))
    }
}
