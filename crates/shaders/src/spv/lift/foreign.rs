//! The operands of instructions, and the stubs for the instructions that stay as they are.

use naga::{Expression, Handle, Literal, ScalarKind, Span};
use raywarp_compiler::shader::Body;
use rspirv::dr::Instruction;
use spirv::{Op, StorageClass, Word};

use super::{Item, Lifter, Purpose};
use crate::error::Result;
use crate::spv::index::{Parts, Type};
use crate::visit::{Expr, argument};

/// Starts the name of each stub. Its number follows.
pub(in crate::spv) const STUB: &str = "raywarp_stub";
/// The most instructions that a pointer or a handle may be computed by.
const MAX_TREE: usize = 64;

/// An instruction, with all that leads to those of its operands which rewritten code cannot hold.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub(in crate::spv) enum Tree {
    /// An id from outside any function.
    Global(Word),
    /// The next input, which has this type.
    Input(Word),
    /// An instruction, with a tree for each operand that is an id.
    Instruction(Instruction, Vec<Tree>),
}

impl Tree {
    fn size(&self) -> usize {
        if let Self::Instruction(_, operands) = self {
            1 + operands.iter().map(Self::size).sum::<usize>()
        } else {
            0
        }
    }
}

/// A value that is computed anew in each stub that uses it: a pointer into a resource, an image, a sampler and the like.
#[derive(Clone)]
pub(super) struct Deferred {
    pub tree: Tree,
    pub inputs: Vec<Expr>,
}

impl Lifter<'_> {
    pub(super) fn item(&mut self, id: Word) -> Result<Item> {
        if let Some(item) = self.frame.items.get(&id) {
            return Ok(item.clone());
        }
        if let Some(&global) = self.globals.get(&id) {
            let is_handle = self.out.module.global_variables[global].space == naga::AddressSpace::Handle;
            return Ok(if is_handle { Item::Value } else { Item::Pointer }(
                self.expr(Expression::GlobalVariable(global)),
            ));
        }
        if !self.outer.contains(&id) {
            return Err(self.invalid(&format!("%{id} is used before it is defined")));
        }
        // A variable that the module should have, and lacks, has a type that cannot be lifted.
        if let Some((_, ty)) = self.index.pointee(id).filter(|_| self.is_own_variable(id)) {
            self.ty(ty)?;
            return Err(self.unsupported(&format!("`{}`", self.index.variable_name(id))));
        }
        Ok(Item::Deferred(Deferred { tree: Tree::Global(id), inputs: Vec::new() }))
    }

    pub(super) fn value(&mut self, id: Word) -> Result<Expr> {
        match self.item(id)? {
            Item::Value(value) => Ok(value),
            Item::Deferred(Deferred { tree: Tree::Global(id), .. })
                if let Some(constant) = self.constant(id)? =>
            {
                Ok(constant)
            }
            Item::Deferred(deferred) => {
                let ty = self.index.type_of(id);
                self.ty(ty)?;
                self.call_stub(deferred, ty, true)?.ok_or_else(|| self.invalid("an operand has no value"))
            }
            Item::Pointer(_) | Item::Table(_) => Err(self.unsupported("a variable pointer")),
        }
    }

    /// Like [`Self::value`], for an operand that must have the type `ty`.
    pub(super) fn value_as(&mut self, id: Word, ty: Word) -> Result<Expr> {
        if self.index.type_of(id) == ty {
            self.value(id)
        } else {
            Err(self.invalid("an operand has the wrong type"))
        }
    }

    /// Whether a constant has a value that no host can change.
    fn is_fixed(&self, id: Word) -> bool {
        let own = self.index.definition(id);
        self.purpose == Purpose::Run
            || matches!(
                own.op(),
                Op::Constant
                    | Op::ConstantTrue
                    | Op::ConstantFalse
                    | Op::ConstantNull
                    | Op::ConstantComposite
                    | Op::Undef
            )
    }

    /// The value of an integer constant that no host can change.
    pub(super) fn fixed_number(&mut self, id: Word) -> Option<u32> {
        (self.outer.contains(&id) && self.is_fixed(id))
            .then(|| self.constants.number(self.index, id))
            .flatten()
    }

    /// A constant that is made of 32-bit numbers, and that no host can change.
    pub(super) fn constant(&mut self, id: Word) -> Result<Option<Expr>> {
        let Some(init) = self.global_constant(id)? else { return Ok(None) };
        let constant = self.out.module.constants[init].init;
        Ok(Some(match self.out.module.global_expressions[constant] {
            Expression::Literal(literal) => self.expr(Expression::Literal(literal)),
            _ => self.expr(Expression::Constant(init)),
        }))
    }

    pub(super) fn global_constant(&mut self, id: Word) -> Result<Option<Handle<naga::Constant>>> {
        if let Some(&known) = self.tables.get(&id) {
            return Ok(Some(known));
        }
        let Some(words) = self.is_fixed(id).then(|| self.constants.words(self.index, id)).flatten() else {
            return Ok(None);
        };
        let init = self.compose_constant(self.index.type_of(id), &mut words.iter().copied())?;
        let Some(init) = init else { return Ok(None) };
        let constant = naga::Constant { name: None, ty: self.ty(self.index.type_of(id))?, init };
        let handle = self.out.module.constants.append(constant, Span::UNDEFINED);
        self.tables.insert(id, handle);
        Ok(Some(handle))
    }

    /// `None` if a float is not finite, since naga would not write it. A run writes nothing.
    fn compose_constant(&mut self, ty: Word, words: &mut dyn Iterator<Item = u32>) -> Result<Option<Expr>> {
        let expression = if let Type::Scalar(scalar) = self.index.ty(ty) {
            let bits = words.next().unwrap_or(0);
            Expression::Literal(match scalar.kind {
                ScalarKind::Bool => Literal::Bool(bits != 0),
                ScalarKind::Sint => Literal::I32(bits.cast_signed()),
                ScalarKind::Uint => Literal::U32(bits),
                _ if self.purpose != Purpose::Run && !f32::from_bits(bits).is_finite() => return Ok(None),
                _ => Literal::F32(f32::from_bits(bits)),
            })
        } else {
            let (index, count) = (self.index, self.constants.count(self.index, ty).unwrap_or(0));
            let parts = (0..count).filter_map(|position| index.part(ty, position));
            let components = parts.map(|part| self.compose_constant(part, words)).collect::<Result<_>>()?;
            let Some(components) = components else { return Ok(None) };
            Expression::Compose { ty: self.ty(ty)?, components }
        };
        self.steps += 1;
        Ok(Some(self.out.module.global_expressions.append(expression, Span::UNDEFINED)))
    }

    /// Lifts an instruction that stays as it is.
    pub(super) fn foreign(&mut self, own: &Instruction) -> Result<Option<Item>> {
        let (mut operands, mut inputs) = (Vec::new(), Vec::new());
        for id in own.ids() {
            let (tree, more) = match (self.item(id)?, self.index.pointee(id)) {
                (Item::Deferred(Deferred { tree, inputs }), _) => (tree, inputs),
                (Item::Value(input), _) | (Item::Pointer(input), Some((StorageClass::Function, _))) => {
                    (Tree::Input(self.index.type_of(id)), vec![input])
                }
                _ => return Err(self.unsupported(&format!("`Op{}` on this variable", own.class.opname))),
            };
            operands.push(tree);
            inputs.extend(more);
        }
        if self.purpose == Purpose::Run {
            let name =
                self.index.standard(own).map_or(format!("Op{}", own.class.opname), |op| format!("{op:?}"));
            return Err(self.unsupported(&format!("this operation, `{name}`,")));
        }
        let (deferred, ty) = (
            Deferred { tree: Tree::Instruction(own.clone(), operands), inputs },
            own.result_type.unwrap_or(0),
        );
        let is_chain = matches!(own.op(), Op::AccessChain | Op::InBoundsAccessChain | Op::PtrAccessChain);
        let is_handle =
            own.result_type.is_some() && matches!(self.index.ty(ty), Type::Pointer(..) | Type::Opaque(_));
        // These only name something, so it is all the same when and how often they run.
        let only_names = matches!(
            own.op(),
            Op::Load
                | Op::CopyObject
                | Op::SampledImage
                | Op::Image
                | Op::ImageTexelPointer
                | Op::ConvertUToAccelerationStructureKHR
        );
        if is_chain || is_handle && only_names {
            return match deferred.tree.size() {
                ..=MAX_TREE => Ok(Some(Item::Deferred(deferred))),
                _ => Err(self.unsupported("so long a way to a resource")),
            };
        }
        Ok(self.call_stub(deferred, ty, self.analysis.is_pure(own))?.map(Item::Value))
    }

    /// Calls the stub for a tree, whose result has the type `ty`, which is 0 for none.
    fn call_stub(
        &mut self,
        Deferred { tree, inputs }: Deferred,
        ty: Word,
        is_pure: bool,
    ) -> Result<Option<Expr>> {
        if self.purpose == Purpose::Run {
            return Err(self.unsupported("this value"));
        }
        if !self.stub_functions.contains_key(&tree) {
            let mut body = Body::new(&format!("{STUB}{}", self.stubs.len()));
            body.function.result = if ty == 0 { None } else { self.result(ty)? };
            self.declare_inputs(&mut body, &tree)?;
            let function = self.append_empty(body);
            self.out.opaque.insert(function, is_pure);
            self.stub_functions.insert(tree.clone(), function);
            self.stubs.push(tree.clone());
        }
        Ok(self.push_call(self.stub_functions[&tree], inputs))
    }

    /// Gives a function an argument for each input of a tree.
    pub(super) fn declare_inputs(&mut self, body: &mut Body, tree: &Tree) -> Result<Vec<Expr>> {
        match tree {
            Tree::Global(_) => Ok(Vec::new()),
            Tree::Input(ty) => Ok(vec![argument(body, "", self.ty(*ty)?, None)]),
            Tree::Instruction(_, operands) => Ok(operands
                .iter()
                .map(|operand| self.declare_inputs(body, operand))
                .collect::<Result<Vec<_>>>()?
                .concat()),
        }
    }
}
