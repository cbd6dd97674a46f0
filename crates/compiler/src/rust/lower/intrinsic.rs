//! The prelude's `#[intrinsic]` functions.

use super::place::{Leaf, Leaves, Place, Root};
use super::{Flow, Lowerer};
use crate::ir::{AtomicOp, Op, Operation, Stmt, SubgroupOp, TextureKind, TextureOp, Type, Value};
use crate::print::Piece;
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
                return self.atomic(op, &pointee(0), &arguments[1..], result);
            }
            _ if let Some(op) = name.strip_prefix("subgroup_").and_then(SubgroupOp::named) => {
                return self.exchange(op, &arguments, result);
            }
            _ if let Some(op) = name.strip_prefix("texture_").and_then(TextureOp::named) => {
                let Root::Memory(texture) = pointee(0).root else { return Ok(self.undefined(result)?) };
                // The kind is not a constant while a kernel is only being checked.
                let kind = words[2].constant().and_then(|kind| TextureKind::ALL.get(kind as usize).copied());
                return self.foreign(
                    Operation::Texture(op, texture, kind.unwrap_or(TextureKind::Plane)),
                    &arguments[1],
                    result,
                );
            }
            "read_cell" => return Ok(self.read(&Place { ty: result, ..pointee(0) })?),
            "write_cell" => {
                self.write(&Place { ty: arguments[1].1, ..pointee(0) }, &arguments[1].0)?;
                return Ok(Vec::new());
            }
            "workgroup_memory" => {
                let ty = self.cx.types.pointee(result).unwrap_or(result);
                return Ok(self.workgroup_memory(ty, words[0] == Value::bool(true))?);
            }
            "workgroup_barrier" | "fence" => {
                let stmt = if name == "fence" { Stmt::Fence } else { Stmt::Barrier(self.site("")) };
                self.code.block.push(stmt);
                return Ok(Vec::new());
            }
            "print_value" => {
                let message =
                    words[0].constant().and_then(|number| self.cx.program.messages.get(number as usize));
                self.print_piece(
                    message.and_then(|message| Piece::decode(message)).unwrap_or_default(),
                    &pointee(1),
                )?;
                return Ok(Vec::new());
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
        let pure = !matches!(operation, Operation::Host(_) | Operation::Texture(TextureOp::Store, ..));
        self.code.block.push(Stmt::Foreign { to: to.clone(), operation, operands, pure });
        Ok(self.value_of_words(to.into_iter().map(Value::Reg).collect(), result)?)
    }
}
