//! Gives implicitly sized arrays their lengths, which glslang does only when it has linked without an error, and so
//! not for a recursive shader. It leaves them as arrays of unknown length, each with a type of its own.

use std::collections::HashMap;

use rspirv::dr::{self, Instruction, Operand};
use spirv::{Capability, Decoration, Op, StorageClass, Word};

use super::index::{Index, Parts, Type, code};

/// An array that only constants index ends after the greatest of those. Fails with the name of a block whose offsets
/// would depend on that.
pub(super) fn size_implicit_arrays(module: &mut dr::Module) -> Result<(), String> {
    let (index, globals) = (Index::new(module), &module.types_global_values);
    let unknown =
        globals.iter().filter(|own| own.op() == Op::TypeRuntimeArray).filter_map(|own| own.result_id);
    let mut lengths = HashMap::<Word, u32>::from_iter(unknown.map(|array| (array, 1)));
    // The last member of a buffer really has no length.
    for pointer in globals.iter().filter(|own| own.op() == Op::TypePointer) {
        let mut block = pointer.id(1);
        while let Type::Array(element, _) = index.ty(block) {
            block = element;
        }
        let Type::Struct(members) = index.ty(block) else { continue };
        let Some((last, others)) = members.split_last() else { continue };
        if others.iter().any(|member| lengths.contains_key(member))
            && index.decoration(block, Some(0), Decoration::Offset).is_some()
        {
            return Err(index.name(block).unwrap_or_default());
        }
        if [StorageClass::StorageBuffer, StorageClass::PhysicalStorageBuffer]
            .map(Operand::from)
            .contains(&pointer.operands[0])
        {
            lengths.remove(last);
        }
    }
    let mut has_unbounded_resources = false;
    for chain in module.functions.iter().flat_map(code).filter(|own| own.op() == Op::AccessChain) {
        let mut ty = index.definition(index.type_of(chain.id(0))).id(1);
        for step in chain.ids().skip(1).map(|id| index.definition(id)) {
            match lengths.get_mut(&ty) {
                Some(length) if step.op() == Op::Constant => {
                    *length = step.literal(0).saturating_add(1).max(*length)
                }
                Some(_) => has_unbounded_resources = lengths.remove(&ty).is_some(),
                None => {}
            }
            ty = index.part(ty, if step.op() == Op::Constant { step.literal(0) } else { 0 }).unwrap_or(0);
        }
    }
    if lengths.is_empty() {
        return Ok(());
    }

    let mut next = module.header.as_ref().map_or(1, |header| header.bound)..;
    let word = [32, 0].map(Operand::LiteralBit32).to_vec();
    let existing = globals.iter().position(|own| own.op() == Op::TypeInt && own.operands == word);
    let mut old = std::mem::take(&mut module.types_global_values);
    let word =
        existing.map_or_else(|| Instruction::new(Op::TypeInt, None, next.next(), word), |at| old.remove(at));
    let word_type = word.result_id;
    module.types_global_values.push(word);
    for mut own in old {
        if let Some((&length, id)) =
            own.result_id.and_then(|array| lengths.get(&array)).map(|length| (length, next.next()))
        {
            module.types_global_values.push(Instruction::new(
                Op::Constant,
                word_type,
                id,
                vec![Operand::LiteralBit32(length)],
            ));
            own.operands.extend(id.map(Operand::IdRef));
            own = Instruction::new(Op::TypeArray, None, own.result_id, own.operands);
        }
        module.types_global_values.push(own);
    }
    module.header.iter_mut().for_each(|header| header.bound = next.start);
    if !has_unbounded_resources {
        module.capabilities.retain(|own| own.operands != [Capability::RuntimeDescriptorArray.into()]);
        // The extension may stay for `NonUniform` and its capabilities.
        let extension = Operand::LiteralString("SPV_EXT_descriptor_indexing".to_owned());
        let is_needed = module
            .capabilities
            .iter()
            .any(|own| own.operands[0].required_extensions().contains(&"SPV_EXT_descriptor_indexing"));
        module.extensions.retain(|own| is_needed || own.operands[0] != extension);
    }
    Ok(())
}
