//! Puts the SPIR-V that naga wrote for the rewritten functions into the module that they came from.

use std::collections::{HashMap, HashSet};

use rspirv::dr::{self, Instruction, Operand};
use spirv::{Capability, Decoration, MemoryModel, Op, StorageClass, Word};

use super::index::{Index, Parts, code};
use super::lift::{Lifted, Purpose, STUB};
use super::read::parse;
use super::wrapper::Wrappers;
use crate::error::{Error, Result};

/// The versions from which storage buffers need no extension, and an entry point lists every variable that it uses.
const STORAGE_BUFFERS: (u8, u8) = (1, 3);
const WHOLE_INTERFACES: (u8, u8) = (1, 4);

/// The `original` with the functions of `lifted` replaced by those in the `lowered` SPIR-V.
pub(super) fn graft(original: &dr::Module, lowered: &[u8], lifted: &Lifted) -> Result<dr::Module> {
    let words = Vec::from_iter(lowered.as_chunks().0.iter().copied().map(Word::from_le_bytes));
    let (mut module, first_new) =
        (original.clone(), original.header.as_ref().map_or(0, |header| header.bound));
    let entry = merge(&mut module, parse(&words).map_err(Error::Internal)?, first_new);

    let merged = module.clone();
    let index = Index::new(&merged);
    let mut wrappers = Wrappers::new(&index, &mut module);
    // The entry point of the lifted module calls each root once, in their order.
    let calls = code(&merged.functions[index.functions[&entry]])
        .filter(|own| own.op() == Op::FunctionCall)
        .map(|own| own.id(0));
    let targets = if lifted.purpose == Purpose::Suspend { vec![entry] } else { calls.collect() };
    for (&root, target) in lifted.roots.iter().zip(targets) {
        wrappers.forward(root, target)?;
    }
    for (position, function) in merged.functions.iter().enumerate().skip(original.functions.len()) {
        let name = index.name(function.def_id().unwrap_or(0)).unwrap_or_default();
        if let Some(tree) =
            name.strip_prefix(STUB).and_then(|number| lifted.stubs.get(number.parse::<usize>().ok()?))
        {
            wrappers.fill(position, tree)?;
        }
    }
    module.debug_names.retain(|own| !own.string(1).starts_with(STUB));
    let mut module = pruned(module, first_new);
    complete_interfaces(&mut module, first_new, lifted.purpose);
    drop_layouts_outside_buffers(&mut module, first_new);
    Ok(module)
}

/// Appends `new` to `module`, with its ids after `first_new`. Returns the function of its entry point.
fn merge(module: &mut dr::Module, mut new: dr::Module, first_new: Word) -> Word {
    new.all_inst_iter_mut().for_each(|own| own.renumber(|id| id + first_new));
    let (added, mut is_old) = (new.header.as_ref().map_or(0, |header| header.bound), false);
    if let Some(header) = &mut module.header {
        (header.bound, is_old) = (header.bound + added, header.version() < STORAGE_BUFFERS);
    }

    // SPIR-V allows only one declaration of a type that is no struct or array.
    let is_shared = |own: &Instruction| {
        own.op() == Op::ExtInstImport
            || own.op().is_type()
                && !matches!(own.op(), Op::TypeStruct | Op::TypeArray | Op::TypeRuntimeArray)
    };
    let mut same = HashMap::new();
    for (section, added) in [
        (&mut module.ext_inst_imports, new.ext_inst_imports),
        (&mut module.types_global_values, new.types_global_values),
    ] {
        let known = section
            .iter()
            .filter(|own| is_shared(own))
            .map(|own| ((own.op(), own.operands.clone()), own.result_id));
        let known = HashMap::<_, _>::from_iter(known);
        for mut own in added {
            own.renumber(|id| same.get(&id).copied().unwrap_or(id));
            match known.get(&(own.op(), own.operands.clone())) {
                Some(&existing) => same.extend(own.result_id.zip(existing)),
                None => section.push(own),
            }
        }
    }
    new.functions
        .iter_mut()
        .flat_map(dr::Function::all_inst_iter_mut)
        .for_each(|own| own.renumber(|id| same.get(&id).copied().unwrap_or(id)));
    module.functions.extend(new.functions);
    module.debug_names.extend(new.debug_names);

    let (mut capabilities, mut extensions) = (new.capabilities, new.extensions);
    let storage_buffers = Operand::LiteralString("SPV_KHR_storage_buffer_storage_class".to_owned());
    extensions.extend(is_old.then(|| Instruction::new(Op::Extension, None, None, vec![storage_buffers])));
    // Vulkan's memory model has no `Coherent`. The buffer that naga gives it holds only atomics, which need none there.
    if module
        .memory_model
        .as_ref()
        .is_some_and(|model| model.operands[1] == Operand::MemoryModel(MemoryModel::Vulkan))
    {
        new.annotations.retain(|own| own.operands[1] != Operand::Decoration(Decoration::Coherent));
        capabilities.push(Instruction::new(
            Op::Capability,
            None,
            None,
            vec![Capability::VulkanMemoryModelDeviceScope.into()],
        ));
    }
    module.annotations.extend(new.annotations);
    for (section, added) in [(&mut module.capabilities, capabilities), (&mut module.extensions, extensions)] {
        added.into_iter().for_each(|own| section.extend((!section.contains(&own)).then_some(own)));
    }
    new.entry_points[0].id(1)
}

/// The ids that these functions use, and those that they use in turn.
fn used(index: &Index, functions: impl IntoIterator<Item = Word>) -> HashSet<Word> {
    let (mut used, mut pending) = (HashSet::new(), Vec::from_iter(functions));
    while let Some(id) = pending.pop() {
        match index.functions.get(&id) {
            _ if !used.insert(id) => {}
            Some(&position) => {
                pending.extend(index.module.functions[position].all_inst_iter().flat_map(Parts::references))
            }
            None => pending.extend(index.definition(id).references()),
        }
    }
    used
}

/// Removes the functions that no entry point reaches, and the unused declarations from the id `first_new` on.
pub(super) fn pruned(mut module: dr::Module, first_new: Word) -> dr::Module {
    let used = used(&Index::new(&module), module.entry_points.iter().map(|entry| entry.id(1)));
    module.functions.retain(|function| function.def_id().is_some_and(|id| used.contains(&id)));
    module
        .types_global_values
        .retain(|own| own.result_id.is_none_or(|id| id < first_new || used.contains(&id)));
    let defined = HashSet::<Word>::from_iter(module.all_inst_iter().filter_map(|own| own.result_id));
    for section in [&mut module.debug_names, &mut module.annotations] {
        section.retain(|own| own.result_id.is_some() || defined.contains(&own.id(0)));
    }
    module
}

/// Adds the new variables to the lists of the entry points that use them.
fn complete_interfaces(module: &mut dr::Module, first_new: Word, purpose: Purpose) {
    let (index, mut entries) = (Index::new(module), module.entry_points.clone());
    let lists_all = module.header.as_ref().is_some_and(|header| header.version() >= WHOLE_INTERFACES);
    let is_input = |id| matches!(index.pointee(id), Some((StorageClass::Input, _)));
    for entry in &mut entries {
        let used = used(&index, [entry.id(1)]);
        // A suspended shader has built-in inputs of its own, and none may be listed twice.
        entry
            .operands
            .retain(|operand| purpose != Purpose::Suspend || !operand.id_ref_any().is_some_and(is_input));
        let new = index
            .variables()
            .filter(|&id| id >= first_new && used.contains(&id) && (lists_all || is_input(id)));
        entry.operands.extend(new.map(Operand::IdRef));
    }
    module.entry_points = entries;
}

/// naga gives every struct and array a layout, which Vulkan forbids outside buffers from SPIR-V 1.5 on.
fn drop_layouts_outside_buffers(module: &mut dr::Module, first_new: Word) {
    let index = Index::new(module);
    let in_buffers = used(&index, index.variables().filter(|&id| index.binding(id).is_some()));
    let layouts = [Decoration::Offset, Decoration::ArrayStride].map(Operand::Decoration);
    module.annotations.retain(|own| {
        own.id(0) < first_new
            || in_buffers.contains(&own.id(0))
            || !own.operands.iter().any(|operand| layouts.contains(operand))
    });
}
