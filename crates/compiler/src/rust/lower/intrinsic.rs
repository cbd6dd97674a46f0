//! The prelude's `#[intrinsic]` functions.

use super::place::{Leaf, Leaves, Place, Root};
use super::{Flow, Lowerer};
use crate::ir::{Access, AtomicOp, MemoryKind, Op, Operation, Stmt, Type, Value};
use crate::rust::types::Ty;

impl Lowerer<'_> {
    pub(super) fn intrinsic(
        &mut self,
        name: &str,
        mut arguments: Vec<(Leaves, Ty)>,
        result: Ty,
    ) -> Flow<Leaves> {
        let words = Vec::from_iter(arguments.iter().filter_map(|(value, _)| value.first()).map(Leaf::word));
        let pointee = |position: usize| {
            let (reference, ty) = &arguments[position];
            self.pointee(&reference[0], self.cx.types.pointee(*ty).unwrap_or(*ty))
        };
        let word = match name {
            _ if let Some(op) = name.strip_prefix("op_").and_then(Op::named) => {
                match self.layout(result)?.plain() {
                    Some(types) if op == Op::Bitcast => self.code.bitcast(types[0], words[0]),
                    _ => self.code.op(op, &words),
                }
            }
            _ if let Some(op) = name.strip_prefix("atomic_").and_then(AtomicOp::named) => {
                self.atomic(op, &pointee(0), &words[1..])?
            }
            "slice_length" => pointee(0).length.unwrap_or(Value::u32(0)),
            "item_count" => self.item_count(&pointee(0))?,
            "visit_item" => {
                let (items, (visit, ty)) = (pointee(0), arguments.remove(2));
                let visit = self.hold(visit, ty, false, "")?;
                return self.visit_item(&items, words[1], &visit, result);
            }
            "derived_eq" => self.derived_eq(&pointee(0), &pointee(1))?,
            "derived_ne" => self.derived_ne(&pointee(0), &pointee(1))?,
            "derived_clone" => return self.derived_clone(&pointee(0)),
            "subslice" => {
                let rest = self.advance(&pointee(0), words[1])?;
                return Ok(vec![Leaf::Place(Place { length: Some(words[2]), ..rest }.into())]);
            }
            // The same leaves as another type; or for a reference, the same place.
            "reinterpret" => {
                return Ok(match self.cx.types.pointee(result) {
                    Some(ty) => vec![Leaf::Place(Place { ty, ..pointee(0) }.into())],
                    None => arguments.remove(0).0,
                });
            }
            // The operation is not a constant while a kernel is only being checked, when `Spec`s are unknown.
            "call_native" => {
                return self.foreign(
                    Operation::Host(words[0].constant().unwrap_or(u32::MAX)),
                    &arguments[1],
                    result,
                );
            }
            "ray_query" if let Root::Memory(accelerator) = pointee(0).root => {
                return self.foreign(Operation::RayQuery(accelerator), &arguments[1], result);
            }
            "ray_query" => return Ok(self.undefined(result)?),
            "regroup" => {
                let (key, site) = (self.code.bitcast(Type::U32, words[0]), self.site(""));
                self.code.block.push(Stmt::Regroup { key, site });
                self.regroups += 1;
                return Ok(Vec::new());
            }
            "read_union" => return Ok(self.read_union(&pointee(0), result)?),
            "write_union" => {
                self.write_union(&pointee(0), words[1], &arguments[3], words[2])?;
                return Ok(Vec::new());
            }
            "uninitialised" => return Ok(self.undefined(result)?),
            "derived_default" => return self.derived_default(result),
            _ => return Err(self.error(format!("`{name}` has no body")).into()),
        };
        Ok(vec![Leaf::Word(word)])
    }

    fn foreign(&mut self, operation: Operation, (input, ty): &(Leaves, Ty), result: Ty) -> Flow<Leaves> {
        let operands =
            self.words(input, *ty)?.into_iter().map(|word| self.code.bitcast(Type::U32, word)).collect();
        let to =
            Vec::from_iter((0..self.layout(result)?.words).map(|_| self.code.function.register(Type::U32)));
        let pure = matches!(operation, Operation::RayQuery(_));
        self.code.block.push(Stmt::Foreign { to: to.clone(), operation, operands, pure });
        Ok(self.value_of_words(to.into_iter().map(Value::Reg).collect(), result)?)
    }

    fn atomic(&mut self, op: AtomicOp, place: &Place, operands: &[Value]) -> Flow<Value> {
        let is_shared = |memory: &crate::ir::Memory| {
            matches!(memory.kind, MemoryKind::Buffer { access: Access::Atomic, .. })
        };
        let Some(cell) =
            Self::address(place, 0).filter(|cell| is_shared(&self.memories[cell.memory.index()]))
        else {
            return Err(self
                .error("this atomic is not in a buffer")
                .help("take `&[AtomicU32]` as a kernel parameter")
                .into());
        };
        let to = self.code.function.register(Type::U32);
        self.code.block.push(Stmt::Atomic { to: vec![to], op, cell, operands: operands.to_vec() });
        Ok(Value::Reg(to))
    }
}
