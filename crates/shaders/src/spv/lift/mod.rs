//! Reads the functions of a SPIR-V module that are to be rewritten into a naga module, for the importer.
//!
//! Control flow, local variables, composites and arithmetic on 32 bits become naga's own. Any other instruction
//! becomes a call to a stub, and is kept as a [`Tree`]. So this needs to know nothing about extensions.
//!
//! The module relies on the importer, which flattens every value and keeps each in registers of the whole function. So
//! an expression may be used outside its block, and composing one operand gives the same scalars another type.

mod control;
mod entry;
mod foreign;
mod image;
mod instruction;
mod operators;
mod types;

use std::collections::{BTreeSet, HashMap, HashSet};

use naga::{Expression, Function, Handle, Span, Statement};
use raywarp_compiler::shader::Body;
use rspirv::dr::{self, Instruction};
use spirv::{Decoration, Op, StorageClass, Word};

use self::foreign::Deferred;
pub(super) use self::foreign::{STUB, Tree};
use self::types::Types;
pub(super) use self::types::is_copyable;
use super::analysis::Analysis;
use super::constants::Constants;
use super::index::{Index, Parts, Type, code};
use crate::error::{Error, Result};
use crate::graph::Plan;
use crate::import::Mode;
use crate::unit::{Origin, Parsed, Unit};
use crate::visit::{Expr, argument};

/// The most expressions in all lifted functions, some of which are read more than once.
const MAX_STEPS: usize = 4 << 20;

/// What the functions are lifted for, which decides what global variables the naga module has.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Purpose {
    /// None.
    Recursion,
    /// The private and workgroup variables, and the built-in inputs.
    Suspend,
    /// All, and there can be no stubs.
    Run,
}

pub(super) struct Lifted {
    pub unit: Unit,
    pub purpose: Purpose,
    /// The functions that the module's entry point calls.
    pub roots: Vec<usize>,
    /// What each stub stands for, by the number in its name.
    pub stubs: Vec<Tree>,
    /// The specialisation constants whose defaults the lifted code relies on.
    pub settled: BTreeSet<Word>,
}

/// What an id stands for.
#[derive(Clone)]
enum Item {
    Value(Expr),
    Pointer(Expr),
    /// A pointer to what is known to be this value.
    Table(Expr),
    Deferred(Deferred),
}

/// A function, with the tree for each argument that is deferred.
type Instance = (usize, Vec<Option<Tree>>);

/// The state of the function that is being lifted.
#[derive(Default)]
struct Frame<'a> {
    position: usize,
    body: Body,
    items: HashMap<Word, Item>,
    blocks: HashMap<Word, &'a dr::Block>,
    /// The variable for each `OpPhi`.
    phis: HashMap<Word, Expr>,
    /// The type of the result.
    result: Word,
    depth: usize,
}

struct Lifter<'a> {
    analysis: &'a Analysis<'a>,
    index: &'a Index<'a>,
    purpose: Purpose,
    plan: &'a Plan,
    out: Parsed,
    types: Types,
    constants: Constants,
    tables: HashMap<Word, Handle<naga::Constant>>,
    /// The ids that are defined outside any function, and the variables among them that the naga module has.
    outer: HashSet<Word>,
    globals: HashMap<Word, Handle<naga::GlobalVariable>>,
    stubs: Vec<Tree>,
    stub_functions: HashMap<Tree, Handle<Function>>,
    /// The function that calls to each instance lead to, as [`Parsed::definitions`] has it.
    instances: HashMap<Instance, Handle<Function>>,
    pending: Vec<Instance>,
    frame: Frame<'a>,
    steps: usize,
}

pub(super) fn lift(analysis: &Analysis, purpose: Purpose, plan: &Plan) -> Result<Lifted> {
    let (out, types, constants, tables, globals, stubs, stub_functions, instances, pending, frame, steps) =
        Default::default();
    let (index, module) = (&analysis.index, &analysis.binary.module);
    let outer = module
        .global_inst_iter()
        .filter_map(|own| own.result_id)
        .chain(index.functions.keys().copied())
        .collect();
    let mut lifter = Lifter {
        analysis,
        index,
        purpose,
        plan,
        out,
        types,
        constants,
        tables,
        outer,
        globals,
        stubs,
        stub_functions,
        instances,
        pending,
        frame,
        steps,
    };
    lifter.declare_globals();
    let calls = plan
        .roots
        .iter()
        .map(|&root| lifter.instance((root, vec![None; analysis.function(root).parameters.len()])));
    let calls = calls.collect::<Result<Vec<_>>>()?;
    // Every stub must come before the functions that call it.
    let mut definitions = Vec::new();
    while let Some(instance) = lifter.pending.pop() {
        definitions.push((lifter.function(&instance)?, instance));
    }
    for (function, instance) in definitions {
        let handle = lifter.out.module.functions.append(function, Span::UNDEFINED);
        lifter.out.definitions.insert(lifter.instances[&instance], handle);
        let is_precise =
            |own: &Instruction| own.result_id.filter(|&id| index.has(id, Decoration::NoContraction));
        lifter.out.precise.extend(analysis.find(instance.0, is_precise).map(|(span, _)| (handle, span)));
    }
    lifter.entry_point(&calls)?;
    let Lifter { out, stubs, constants, .. } = lifter;
    let unit = Unit::new(analysis.binary.source.clone(), Origin::SpirV, out)?;
    Ok(Lifted { unit, purpose, roots: plan.roots.clone(), stubs, settled: constants.settled })
}

impl<'a> Lifter<'a> {
    /// The function to call for an instance.
    fn instance(&mut self, instance: Instance) -> Result<Handle<Function>> {
        if let Some(&known) = self.instances.get(&instance) {
            return Ok(known);
        }
        // What goes wrong with a root's signature is shown at its first instruction.
        if let (Some(first), false) =
            (self.analysis.function(instance.0).blocks.first(), self.frame.body.span.is_defined())
        {
            self.frame.body.span = self.analysis.span(first, first.instructions.len() - 1);
        }
        let (body, _) = self.signature(&instance)?;
        let handle = self.append_empty(body);
        self.instances.insert(instance.clone(), handle);
        self.pending.push(instance);
        Ok(handle)
    }

    /// Appends a function that only has its signature.
    fn append_empty(&mut self, mut body: Body) -> Handle<Function> {
        let ty = body.function.result.as_ref().map(|result| result.ty);
        let value = ty.map(|ty| body.expr(Expression::ZeroValue(ty)));
        body.push(Statement::Return { value });
        self.out.module.functions.append(body.finish(), Span::UNDEFINED)
    }

    /// Starts a function. Also returns what each of its parameters stands for.
    fn signature(&mut self, (position, deferred): &Instance) -> Result<(Body, Vec<Item>)> {
        let (function, mut body) =
            (self.analysis.function(*position), Body::new(&self.analysis.function_name(*position)));
        body.span = self.frame.body.span;
        body.function.result = self.result(self.index.type_of(function.def_id().unwrap_or(0)))?;
        let mut items = Vec::new();
        for (at, (parameter, tree)) in function.parameters.iter().zip(deferred).enumerate() {
            let (id, ty) = (parameter.result_id.unwrap_or(0), parameter.result_type.unwrap_or(0));
            let name = self.index.name(id).unwrap_or_default();
            items.push(match (tree, self.index.ty(ty)) {
                (Some(tree), _) => Item::Deferred(Deferred {
                    inputs: self.declare_inputs(&mut body, tree)?,
                    tree: tree.clone(),
                }),
                (_, Type::Pointer(StorageClass::Function, pointee))
                    if self.analysis.passed_values(*position, at).is_some() =>
                {
                    let ty = self.ty(pointee)?;
                    let (value, copy) = (argument(&mut body, &name, ty, None), body.local(Some(name), ty));
                    body.store(copy, value);
                    Item::Pointer(copy)
                }
                (_, Type::Pointer(class, _)) if class != StorageClass::UniformConstant => {
                    Item::Pointer(argument(&mut body, &name, self.ty(ty)?, None))
                }
                _ => Item::Value(argument(&mut body, &name, self.ty(ty)?, None)),
            });
        }
        Ok((body, items))
    }

    fn result(&mut self, ty: Word) -> Result<Option<naga::FunctionResult>> {
        (self.index.ty(ty) != Type::Void)
            .then(|| Ok(naga::FunctionResult { ty: self.ty(ty)?, binding: None }))
            .transpose()
    }

    fn function(&mut self, instance: &Instance) -> Result<Function> {
        let (function, (body, items)) = (self.analysis.function(instance.0), self.signature(instance)?);
        self.frame = Frame {
            position: instance.0,
            body,
            items: function
                .parameters
                .iter()
                .filter_map(|parameter| parameter.result_id)
                .zip(items)
                .collect(),
            blocks: function.blocks.iter().filter_map(|block| Some((block.label_id()?, block))).collect(),
            result: self.index.type_of(function.def_id().unwrap_or(0)),
            ..Frame::default()
        };
        for phi in code(function).filter(|own| own.op() == Op::Phi) {
            let ty = self.ty(phi.result_type.unwrap_or(0))?;
            self.frame.phis.insert(phi.result_id.unwrap_or(0), self.frame.body.local(None, ty));
        }
        let first = function.blocks.first().and_then(dr::Block::label_id);
        self.blocks(first.ok_or_else(|| self.invalid("a function has no body"))?)?;
        Ok(std::mem::take(&mut self.frame.body).finish())
    }

    fn call(&mut self, own: &Instruction, callee: usize) -> Result<Option<Item>> {
        let (function, mut trees, mut arguments) = (self.analysis.function(callee), Vec::new(), Vec::new());
        let types = function.parameters.iter().map(|parameter| parameter.result_type.unwrap_or(0));
        if !own.ids().skip(1).map(|id| self.index.type_of(id)).eq(types)
            || own.result_type != Some(self.index.type_of(own.id(0)))
        {
            return Err(self.invalid("a call does not fit its function"));
        }
        for (position, id) in own.ids().skip(1).enumerate() {
            let is_value = self.index.ty(self.index.type_of(id)) == Type::Address;
            let (tree, inputs) = match self.item(id)? {
                Item::Deferred(Deferred { tree, inputs })
                    if !is_value && !is_copyable(self.index, &function.parameters[position]) =>
                {
                    (Some(tree), inputs)
                }
                Item::Pointer(pointer) if self.analysis.passed_values(callee, position).is_some() => {
                    (None, vec![self.frame.body.load(pointer)])
                }
                Item::Pointer(pointer) => (None, vec![pointer]),
                _ => (None, vec![self.value(id)?]),
            };
            trees.push(tree);
            arguments.extend(inputs);
        }
        let function = self.instance((callee, trees))?;
        Ok(self.push_call(function, arguments).map(Item::Value))
    }

    fn push_call(&mut self, function: Handle<Function>, arguments: Vec<Expr>) -> Option<Expr> {
        let result = self.out.module.functions[function]
            .result
            .is_some()
            .then(|| self.expr(Expression::CallResult(function)));
        self.frame.body.push(Statement::Call { function, arguments, result });
        result
    }

    fn expr(&mut self, expression: Expression) -> Expr {
        self.steps += 1;
        self.frame.body.expr(expression)
    }

    /// Moves on to the instruction at this position of a block.
    fn locate(&mut self, block: &dr::Block, position: usize) -> Result<()> {
        let span = self.analysis.span(block, position);
        if span.is_defined() {
            self.frame.body.span = span;
        }
        self.steps += 1;
        if self.steps > MAX_STEPS {
            Err(self.error(format!("the shader is too large: it has over {MAX_STEPS} operations")))
        } else {
            Ok(())
        }
    }

    fn error(&self, message: impl AsRef<str>) -> Error {
        self.analysis.binary.source.error(self.frame.body.span, message)
    }

    fn invalid(&self, problem: &str) -> Error {
        self.error(format!("the SPIR-V is not valid: {problem}"))
    }

    fn unsupported(&self, what: &str) -> Error {
        let mode = match self.purpose {
            Purpose::Recursion => Mode::Function(&[]),
            Purpose::Suspend => Mode::Kernel(&[]),
            Purpose::Run => Mode::Run,
        };
        let (message, help) = mode.refusal(what);
        self.analysis.binary.source.advise(self.frame.body.span, message, help)
    }
}
