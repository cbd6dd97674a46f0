//! What must be known about a module's functions before any is rewritten.

use std::collections::{HashMap, HashSet};

use naga::Span;
use raywarp_compiler::passes::{CallGroup, call_groups};
use rspirv::dr::{self, Instruction};
use spirv::{Decoration, Op, StorageClass, Word};

use super::Binary;
use super::index::{Index, Parts, Type, code};
use crate::error::Result;
use crate::graph::{Collective, marked, reached};

/// A module with its calls. Functions go by their positions.
pub(super) struct Analysis<'a> {
    pub binary: &'a Binary,
    pub index: Index<'a>,
    /// For each function, the callee of each of its calls.
    pub callees: Vec<Vec<usize>>,
    /// The instructions that use each id.
    users: HashMap<Word, Vec<&'a Instruction>>,
    /// The calls to each function: the caller, the block, and the position there.
    calls: Vec<Vec<(usize, &'a dr::Block, usize)>>,
}

impl<'a> Analysis<'a> {
    pub fn new(binary: &'a Binary) -> Self {
        let (index, functions) = (Index::new(&binary.module), &binary.module.functions);
        let (mut callees, mut calls) = (vec![Vec::new(); functions.len()], vec![Vec::new(); functions.len()]);
        let mut users = HashMap::<_, Vec<_>>::new();
        for (caller, function) in functions.iter().enumerate() {
            for block in &function.blocks {
                for (position, own) in block.instructions.iter().enumerate() {
                    // Some extensions take a function as an operand of another instruction than a call.
                    for &callee in own.ids().filter_map(|id| index.functions.get(&id)) {
                        callees[caller].push(callee);
                        calls[callee].push((caller, block, position));
                    }
                    own.ids().for_each(|id| users.entry(id).or_default().push(own));
                }
            }
        }
        Self { binary, index, callees, users, calls }
    }

    pub fn function(&self, position: usize) -> &'a dr::Function {
        &self.binary.module.functions[position]
    }

    pub fn function_name(&self, position: usize) -> String {
        let id = self.function(position).def_id().unwrap_or(0);
        self.index.name(id).unwrap_or_else(|| format!("function_{id}"))
    }

    pub fn span(&self, block: &dr::Block, position: usize) -> Span {
        self.binary.spans.get(&(block.label_id().unwrap_or(0), position)).copied().unwrap_or_default()
    }

    /// The place of the first instruction of a function for which `test` has a result, and that result.
    pub fn find<T>(&self, function: usize, test: impl Fn(&Instruction) -> Option<T>) -> Option<(Span, T)> {
        self.function(function).blocks.iter().find_map(|block| {
            block
                .instructions
                .iter()
                .enumerate()
                .find_map(|(at, own)| Some((self.span(block, at), test(own)?)))
        })
    }

    /// The groups of functions that a GPU cannot call as they are.
    pub fn groups(&self, entries: &[usize]) -> Vec<CallGroup> {
        let sizes =
            Vec::from_iter(self.binary.module.functions.iter().map(|function| code(function).count() as u64));
        entries.iter().flat_map(|&entry| call_groups(&self.callees, &sizes, entry)).collect()
    }

    /// The value that each call gives a parameter, if the parameter is a pointer only for the callee's convenience.
    /// That is how glslang passes an `in` argument: in a variable that is set just before, and never read after.
    pub fn passed_values(&self, function: usize, parameter: usize) -> Option<Vec<(usize, Word)>> {
        let value = |&(caller, block, position): &(usize, &dr::Block, usize)| {
            let variable = block.instructions[position].id(1 + parameter);
            let sets = |own: &Instruction| own.op() == Op::Store && own.id(0) == variable;
            let is_local = self.index.definition(variable).op() == Op::Variable
                && self.index.pointee(variable)?.0 == StorageClass::Function;
            let others = self.users.get(&variable)?.iter().filter(|own| !sets(own)).count();
            let last = block.instructions[..position].iter().rfind(|own| sets(own))?;
            (is_local && others == 1).then(|| (caller, last.id(1)))
        };
        self.calls[function].iter().map(value).collect()
    }

    /// The value that each call gives a parameter which is no pointer.
    pub fn arguments(&self, function: usize, parameter: usize) -> Vec<(usize, Word)> {
        self.calls[function]
            .iter()
            .map(|&(caller, block, at)| (caller, block.instructions[at].id(1 + parameter)))
            .collect()
    }

    /// The constant that a local variable always holds, if it is only there to be indexed. glslang makes one such copy
    /// of a constant array at each use.
    pub fn table(&self, variable: Word) -> Option<Word> {
        let users = |id| self.users.get(&id).into_iter().flatten();
        let is_read = |own: &Instruction| {
            own.op() == Op::AccessChain && users(own.result_id.unwrap_or(0)).all(|user| user.op() == Op::Load)
        };
        match Vec::from_iter(users(variable).filter(|own| !is_read(own)))[..] {
            [only]
                if only.op() == Op::Store
                    && self.index.definition(only.id(1)).op() == Op::ConstantComposite =>
            {
                Some(only.id(1))
            }
            _ => None,
        }
    }

    /// Whether an instruction has no effect but on local variables, and reads nothing else that can change.
    pub fn is_pure(&self, own: &Instruction) -> bool {
        if own.op() != Op::FunctionCall {
            return self.is_pure_by_itself(own);
        }
        let callee = self.index.functions.get(&own.id(0)).copied();
        let inside = reached(&self.callees, callee);
        marked(&inside)
            .flat_map(|function| code(self.function(function)))
            .all(|own| own.op() == Op::FunctionCall || self.is_pure_by_itself(own))
    }

    fn is_pure_by_itself(&self, own: &Instruction) -> bool {
        let (op, class) = (own.op(), |id| self.index.pointee(id).map(|(class, _)| class));
        let within = |first: Op, last: Op| (first as u32..=last as u32).contains(&(op as u32));
        match op {
            Op::Load => class(own.id(0)) == Some(StorageClass::Function) || self.is_constant(own.id(0)),
            Op::Store => class(own.id(0)) == Some(StorageClass::Function),
            Op::ExtInst => {
                self.index.standard(own).is_some()
                    && own.ids().all(|id| class(id).is_none_or(|class| class == StorageClass::Function))
            }
            Op::ImageRead | Op::ImageWrite | Op::Kill => false,
            Op::Variable
            | Op::AccessChain
            | Op::InBoundsAccessChain
            | Op::ArrayLength
            | Op::CopyLogical
            | Op::Line
            | Op::NoLine => true,
            // Composites, images, conversions, arithmetic, comparisons and bits, and then control flow.
            _ => within(Op::VectorExtractDynamic, Op::BitCount) || within(Op::Phi, Op::Unreachable),
        }
    }

    /// Whether a pointer leads into a variable that no shader can change.
    fn is_constant(&self, mut pointer: Word) -> bool {
        // Invalid code could make the way to the variable a circle.
        for _ in 0..8 {
            let own = self.index.definition(pointer);
            match (own.op(), self.index.resource(pointer)) {
                (Op::AccessChain | Op::InBoundsAccessChain, _) => pointer = own.id(0),
                (Op::Variable, Some((StorageClass::StorageBuffer, _))) => {
                    return self.index.has(pointer, Decoration::NonWritable);
                }
                (Op::Variable, Some((StorageClass::Input, _))) => {
                    return self.index.built_in(pointer) != Some(spirv::BuiltIn::HelperInvocation);
                }
                (Op::Variable, Some((StorageClass::Uniform | StorageClass::PushConstant, _)))
                | (_, Some((StorageClass::UniformConstant, _))) => return true,
                _ => break,
            }
        }
        false
    }

    pub fn is_ray_query(&self, pointer: Word) -> bool {
        self.index
            .resource(pointer)
            .is_some_and(|(_, ty)| self.index.ty(ty) == Type::Opaque(Op::TypeRayQueryKHR))
    }

    /// Refuses what a group cannot do once its threads take their own ways, and share one copy of each ray query.
    pub fn check(&self, group: &CallGroup) -> Result<()> {
        let source = &self.binary.source;
        for function in marked(&reached(&self.callees, group.members.iter().copied())) {
            if let Some((span, collective)) = self.find(function, collective) {
                let (message, help) = collective.refusal(&self.function_name(function), group.recursive);
                return Err(source.advise(span, message, help));
            }
        }
        match group
            .members
            .iter()
            .filter(|_| group.recursive)
            .find_map(|&member| self.stale_ray_query(member, group))
        {
            Some(span) => {
                let help =
                    "read what you need from it before the call, since every depth uses the same query";
                Err(source.advise(span, "a ray query cannot be kept across a recursive call", help))
            }
            None => Ok(()),
        }
    }

    /// The place where a function uses a ray query that it has not started since its last recursive call.
    fn stale_ray_query(&self, function: usize, group: &CallGroup) -> Option<Span> {
        let blocks = HashMap::<_, _>::from_iter(
            self.function(function).blocks.iter().map(|block| (block.label_id(), block)),
        );
        let starts = |own: &Instruction| {
            let callee = self.index.functions.get(&own.id(0)).copied();
            let inside = reached(&self.callees, callee);
            marked(&inside)
                .flat_map(|function| code(self.function(function)))
                .chain([own])
                .any(|own| own.op() == Op::RayQueryInitializeKHR)
        };
        let queries = HashSet::<Word>::from_iter(
            code(self.function(function)).flat_map(Parts::ids).filter(|&id| self.is_ray_query(id)),
        );
        let calls =
            group.members.iter().flat_map(|&member| &self.calls[member]).filter(|call| call.0 == function);
        let calls = Vec::from_iter(calls.map(|&(_, block, position)| (block, position + 1)));
        queries
            .into_iter()
            .filter_map(|query| {
                let (mut pending, mut seen) = (calls.clone(), HashSet::new());
                while let Some((block, first)) = pending.pop() {
                    match block
                        .instructions
                        .iter()
                        .enumerate()
                        .skip(first)
                        .find(|(_, own)| own.ids().any(|id| id == query))
                    {
                        Some((_, own)) if starts(own) => {}
                        Some((position, _)) => return Some(self.span(block, position)),
                        None => {
                            let targets =
                                block.instructions.last()?.ids().filter(|&label| seen.insert(label));
                            pending.extend(targets.filter_map(|label| Some((*blocks.get(&Some(label))?, 0))));
                        }
                    }
                }
                None
            })
            .min_by_key(|span| span.to_range().map(|range| range.start))
    }
}

pub(super) fn collective(own: &Instruction) -> Option<Collective> {
    let name = own.class.opname;
    let starts = |prefixes: &[&str]| prefixes.iter().any(|prefix| name.starts_with(prefix));
    Some(match own.op() {
        Op::ControlBarrier => Collective::Barrier,
        _ if starts(&["DPd", "Fwidth", "ImageQueryLod"]) => Collective::Derivative,
        _ if name.ends_with("ImplicitLod") => Collective::ImplicitSample,
        _ if starts(&["Group", "Subgroup", "CooperativeMatrix"]) => Collective::Subgroup,
        _ => return None,
    })
}
