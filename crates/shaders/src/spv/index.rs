//! Looks up what a module says about an id.

use std::collections::HashMap;

use naga::{ResourceBinding, Scalar, ScalarKind};
use rspirv::dr::{self, Instruction, Operand};
use spirv::{BuiltIn, Decoration, Op, StorageClass, Word};

/// Access to the operands of an instruction. One that is missing or of another kind reads as 0, which is no id.
pub(super) trait Parts {
    fn op(&self) -> Op;
    fn id(&self, position: usize) -> Word;
    fn literal(&self, position: usize) -> u32;
    fn string(&self, position: usize) -> &str;
    /// The operands that are ids.
    fn ids(&self) -> impl Iterator<Item = Word>;
    /// Those, and the result's type.
    fn references(&self) -> impl Iterator<Item = Word>;
    /// Replaces every id that it defines or uses.
    fn renumber(&mut self, new: impl Fn(Word) -> Word);
}

impl Parts for Instruction {
    fn op(&self) -> Op {
        self.class.opcode
    }

    fn id(&self, position: usize) -> Word {
        self.operands.get(position).and_then(Operand::id_ref_any).unwrap_or(0)
    }

    fn literal(&self, position: usize) -> u32 {
        match self.operands.get(position) {
            Some(&(Operand::LiteralBit32(number) | Operand::LiteralExtInstInteger(number))) => number,
            _ => 0,
        }
    }

    fn string(&self, position: usize) -> &str {
        if let Some(Operand::LiteralString(text)) = self.operands.get(position) { text } else { "" }
    }

    fn ids(&self) -> impl Iterator<Item = Word> {
        self.operands.iter().filter_map(Operand::id_ref_any)
    }

    fn references(&self) -> impl Iterator<Item = Word> {
        self.ids().chain(self.result_type)
    }

    fn renumber(&mut self, new: impl Fn(Word) -> Word) {
        let operands = self.operands.iter_mut().filter_map(Operand::id_ref_any_mut);
        operands.chain(&mut self.result_type).chain(&mut self.result_id).for_each(|id| *id = new(*id));
    }
}

#[derive(Clone, Debug, PartialEq)]
pub(super) enum Type {
    Void,
    Scalar(Scalar),
    /// The type of a component or a column, and how many there are.
    Vector(Word, u32),
    Matrix(Word, u32),
    /// The type of an element, and the constant that is the length.
    Array(Word, Option<Word>),
    Struct(Vec<Word>),
    /// A buffer reference, which is a value like any other.
    Address,
    Pointer(StorageClass, Word),
    /// An image, a sampler, a ray query and the like.
    Opaque(Op),
}

pub(super) struct Index<'a> {
    pub module: &'a dr::Module,
    definitions: HashMap<Word, &'a Instruction>,
    /// The names and decorations of each id.
    annotations: HashMap<Word, Vec<&'a Instruction>>,
    /// The position of each function.
    pub functions: HashMap<Word, usize>,
    nothing: Instruction,
}

impl<'a> Index<'a> {
    pub fn new(module: &'a dr::Module) -> Self {
        let mut annotations = HashMap::<_, Vec<_>>::new();
        module
            .debug_names
            .iter()
            .chain(&module.annotations)
            .for_each(|own| annotations.entry(own.id(0)).or_default().push(own));
        Self {
            module,
            definitions: module.all_inst_iter().filter_map(|own| Some((own.result_id?, own))).collect(),
            annotations,
            functions: module
                .functions
                .iter()
                .zip(0..)
                .filter_map(|(function, at)| Some((function.def_id()?, at)))
                .collect(),
            nothing: Instruction::new(Op::Nop, None, None, Vec::new()),
        }
    }

    pub fn definition(&self, id: Word) -> &Instruction {
        self.definitions.get(&id).copied().unwrap_or(&self.nothing)
    }

    /// The type of a value.
    pub fn type_of(&self, id: Word) -> Word {
        self.definition(id).result_type.unwrap_or(0)
    }

    pub fn ty(&self, id: Word) -> Type {
        let own = self.definition(id);
        let number = |kind| Type::Scalar(Scalar { kind, width: (own.literal(0) / 8) as u8 });
        match (own.op(), own.operands.first()) {
            (Op::TypeVoid, _) => Type::Void,
            (Op::TypeBool, _) => Type::Scalar(Scalar::BOOL),
            (Op::TypeInt, _) => number(if own.literal(1) == 0 { ScalarKind::Uint } else { ScalarKind::Sint }),
            (Op::TypeFloat, _) => number(ScalarKind::Float),
            (Op::TypeVector, _) if (2..=4).contains(&own.literal(1)) => {
                Type::Vector(own.id(0), own.literal(1))
            }
            (Op::TypeMatrix, _) if (2..=4).contains(&own.literal(1)) => {
                Type::Matrix(own.id(0), own.literal(1))
            }
            (Op::TypeArray, _) => Type::Array(own.id(0), Some(own.id(1))),
            (Op::TypeRuntimeArray, _) => Type::Array(own.id(0), None),
            (Op::TypeStruct, _) => Type::Struct(own.ids().collect()),
            (Op::TypePointer, Some(Operand::StorageClass(StorageClass::PhysicalStorageBuffer))) => {
                Type::Address
            }
            (Op::TypePointer, Some(&Operand::StorageClass(class))) => Type::Pointer(class, own.id(1)),
            (op, _) => Type::Opaque(op),
        }
    }

    /// The storage class of a pointer, and the type that it points to.
    pub fn pointee(&self, pointer: Word) -> Option<(StorageClass, Word)> {
        if let Type::Pointer(class, ty) = self.ty(self.type_of(pointer)) { Some((class, ty)) } else { None }
    }

    /// The type of the member, element, column or component at `position`.
    pub fn part(&self, ty: Word, position: u32) -> Option<Word> {
        match self.ty(ty) {
            Type::Vector(part, count) | Type::Matrix(part, count) => (position < count).then_some(part),
            Type::Array(part, _) => Some(part),
            Type::Struct(members) => members.get(position as usize).copied(),
            _ => None,
        }
    }

    /// The scalar of a scalar, a vector or a matrix, and how many there are.
    pub fn numbers(&self, ty: Word) -> Option<(Scalar, u32)> {
        match self.ty(ty) {
            Type::Scalar(scalar) => Some((scalar, 1)),
            Type::Vector(part, count) | Type::Matrix(part, count) => {
                self.numbers(part).and_then(|(scalar, each)| Some((scalar, each.checked_mul(count)?)))
            }
            _ => None,
        }
    }

    pub fn annotations(&self, id: Word) -> impl Iterator<Item = &'a Instruction> {
        self.annotations.get(&id).into_iter().flatten().copied()
    }

    /// The name in the source. glslang puts the types of a function's parameters after its name.
    pub fn name(&self, id: Word) -> Option<String> {
        let name = self.annotations(id).find(|own| own.op() == Op::Name)?.string(1).split('(').next()?;
        (!name.is_empty()).then(|| name.to_owned())
    }

    pub fn member_name(&self, id: Word, member: u32) -> Option<String> {
        let mut names =
            self.annotations(id).filter(|own| own.op() == Op::MemberName && own.literal(1) == member);
        names.next().map(|own| own.string(2).to_owned())
    }

    /// The number that comes with a decoration of an id or of one of its members, or 0 if it takes none.
    pub fn decoration(&self, id: Word, member: Option<u32>, decoration: Decoration) -> Option<u32> {
        let (op, at) = if member.is_some() { (Op::MemberDecorate, 2) } else { (Op::Decorate, 1) };
        let mut found = self.annotations(id).filter(|own| {
            own.op() == op
                && own.operands[at] == Operand::Decoration(decoration)
                && member.is_none_or(|member| own.literal(1) == member)
        });
        found.next().map(|own| own.literal(at + 1))
    }

    pub fn has(&self, id: Word, decoration: Decoration) -> bool {
        self.decoration(id, None, decoration).is_some()
    }

    pub fn built_in(&self, id: Word) -> Option<BuiltIn> {
        self.annotations(id).find_map(|own| match own.operands[1..] {
            [Operand::Decoration(_), Operand::BuiltIn(built_in)] => Some(built_in),
            _ => None,
        })
    }

    pub fn binding(&self, id: Word) -> Option<ResourceBinding> {
        let group = self.decoration(id, None, Decoration::DescriptorSet).unwrap_or(0);
        Some(ResourceBinding { group, binding: self.decoration(id, None, Decoration::Binding)? })
    }

    /// The variables outside any function.
    pub fn variables(&self) -> impl Iterator<Item = Word> {
        self.module
            .types_global_values
            .iter()
            .filter(|own| own.op() == Op::Variable)
            .filter_map(|own| own.result_id)
    }

    /// The storage class of a variable, with the old form of a storage buffer taken as the new, and its type without
    /// the arrays around it.
    pub fn resource(&self, variable: Word) -> Option<(StorageClass, Word)> {
        let (class, mut ty) = self.pointee(variable)?;
        while let Type::Array(element, _) = self.ty(ty) {
            ty = element;
        }
        Some((if self.has(ty, Decoration::BufferBlock) { StorageClass::StorageBuffer } else { class }, ty))
    }

    /// The name of a variable, or else of its block.
    pub fn variable_name(&self, variable: Word) -> String {
        let block = || self.name(self.resource(variable)?.1);
        self.name(variable).or_else(block).unwrap_or_else(|| format!("%{variable}"))
    }

    /// The operation of `GLSL.std.450` that an instruction is.
    pub fn standard(&self, instruction: &Instruction) -> Option<spirv::GlslStd450Op> {
        let is_standard =
            instruction.op() == Op::ExtInst && self.definition(instruction.id(0)).string(0) == "GLSL.std.450";
        is_standard.then(|| spirv::GlslStd450Op::from_u32(instruction.literal(1))).flatten()
    }
}

/// The instructions in the blocks of a function.
pub(super) fn code(function: &dr::Function) -> impl Iterator<Item = &Instruction> {
    function.blocks.iter().flat_map(|block| &block.instructions)
}
