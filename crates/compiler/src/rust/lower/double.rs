//! The basic operations on `f64`. The prelude has each in software, as a function `double_NAME`.

use super::Lowerer;
use super::place::{Leaf, Leaves};
use crate::ir::{DoubleOp, Operation, Stmt, Type, Value};
use crate::rust::error::Result;
use crate::rust::types::Ty;

impl Lowerer<'_> {
    /// The result of the prelude's function `name`, if that is a basic operation and needs no software: either
    /// its operands are constants, or the device has it.
    pub(super) fn double(
        &mut self,
        name: &str,
        arguments: &[(Leaves, Ty)],
        ty: Ty,
    ) -> Result<Option<Leaves>> {
        let Some(op) = name.strip_prefix("double_").and_then(DoubleOp::named) else { return Ok(None) };
        let operands = Vec::from_iter(arguments.iter().flat_map(|(value, _)| value).map(Leaf::word));
        let words = match operands.iter().map(|word| word.constant()).collect::<Option<Vec<_>>>() {
            Some(constants) => op.evaluate(&constants).map(Value::u32)[..op.result_words()].to_vec(),
            None if self.cx.has_doubles => {
                let operands = operands.into_iter().map(|word| self.code.bitcast(Type::U32, word)).collect();
                let to =
                    Vec::from_iter((0..op.result_words()).map(|_| self.code.function.register(Type::U32)));
                let operation = Operation::Double(op);
                self.code.block.push(Stmt::Foreign { to: to.clone(), operation, operands, pure: true });
                to.into_iter().map(Value::Reg).collect()
            }
            None => return Ok(None),
        };
        self.value_of_words(words, ty).map(Some)
    }
}
