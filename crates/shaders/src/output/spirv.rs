//! SPIR-V for Vulkan. What naga has no way to say is put into the instructions that it wrote.

use std::collections::{HashMap, HashSet};

use naga::ResourceBinding;
use naga::back::spv;
use spirv::{BuiltIn, Decoration, Op, StorageClass, Word};

use super::overrides::SPECIALISED;
use super::{Output, PRECISE};
use crate::error::Result;

/// The operations on floats that a driver may fuse or reassociate.
const CONTRACTIBLE: [Op; 10] = [
    Op::FAdd,
    Op::FSub,
    Op::FMul,
    Op::FDiv,
    Op::Dot,
    Op::VectorTimesScalar,
    Op::MatrixTimesScalar,
    Op::VectorTimesMatrix,
    Op::MatrixTimesVector,
    Op::MatrixTimesMatrix,
];

impl Output<'_> {
    pub(super) fn spirv(&mut self) -> Result<Vec<u8>> {
        let (info, parsed) = (self.validate()?, &self.shader.parsed);
        for (_, global) in self.module.global_variables.iter_mut() {
            let shared = parsed.shared_images.iter().filter(|(binding, _)| global.binding == Some(*binding));
            global.memory_decorations.extend(shared.map(|&(_, decorations)| decorations));
        }
        // Vulkan lets a texture and a sampler at one binding read a combined descriptor.
        let combined = parsed.combined.iter().map(|&(sampler, ResourceBinding { group, binding })| {
            (
                sampler,
                spv::BindingInfo {
                    descriptor_set: group,
                    binding,
                    binding_array_size: None,
                    external_texture: false,
                },
            )
        });
        let options = spv::Options {
            lang_version: (1, 3),
            flags: spv::WriterFlags::DEBUG | spv::WriterFlags::LABEL_VARYINGS,
            binding_map: combined.collect(),
            bounds_check_policies: self.bounds(),
            zero_initialize_workgroup_memory: match self.is_wgsl() {
                true => spv::ZeroInitializeWorkgroupMemoryMode::Polyfill,
                false => spv::ZeroInitializeWorkgroupMemoryMode::None,
            },
            force_loop_bounding: false,
            ..Default::default()
        };
        let words =
            spv::write_vec(&self.module, &info, &options, None).map_err(|error| self.refused(error))?;

        let mut binary = Binary::new(&words);
        if !self.is_wgsl() {
            binary.unwrap_blocks();
        }
        binary.make_sample_masks_arrays();
        binary.make_invariant(&parsed.invariant);
        binary.forbid_contraction();
        binary.specialise();
        Ok(binary.into_bytes())
    }
}

#[derive(Clone)]
struct Instruction {
    op: Op,
    operands: Vec<Word>,
}

impl Instruction {
    fn new(op: Op, operands: &[Word]) -> Self {
        Self { op, operands: operands.to_vec() }
    }

    fn name(id: Word, name: &str) -> Self {
        let mut bytes = name.as_bytes().to_vec();
        bytes.resize((bytes.len() + 1).next_multiple_of(4), 0);
        let words = bytes.as_chunks().0.iter().copied().map(Word::from_le_bytes);
        Self { op: Op::Name, operands: [id].into_iter().chain(words).collect() }
    }
}

/// A module in its sections, in their order.
#[derive(Default)]
struct Binary {
    header: Vec<Word>,
    preamble: Vec<Instruction>,
    names: Vec<Instruction>,
    decorations: Vec<Instruction>,
    declarations: Vec<Instruction>,
    functions: Vec<Instruction>,
}

impl Binary {
    const HEADER_WORDS: usize = 5;
    /// The word of the header that is above every id.
    const BOUND: usize = 3;

    fn new(words: &[Word]) -> Self {
        let (header, mut rest) = words.split_at(Self::HEADER_WORDS);
        let mut binary = Self { header: header.to_vec(), ..Self::default() };
        while let Some((own, after)) = rest.first().map(|first| rest.split_at((first >> 16) as usize)) {
            let op = Op::from_u32(own[0] & 0xffff).expect("naga takes its opcodes from the same table");
            let section = match op {
                _ if op == Op::Function || !binary.functions.is_empty() => &mut binary.functions,
                Op::Name | Op::MemberName => &mut binary.names,
                Op::Decorate | Op::MemberDecorate => &mut binary.decorations,
                // naga declares `void` before anything else.
                _ if op == Op::TypeVoid || !binary.declarations.is_empty() => &mut binary.declarations,
                _ => &mut binary.preamble,
            };
            section.push(Instruction::new(op, &own[1..]));
            rest = after;
        }
        binary
    }

    fn into_bytes(self) -> Vec<u8> {
        let sections = [self.preamble, self.names, self.decorations, self.declarations, self.functions];
        let words = sections.into_iter().flatten().flat_map(|Instruction { op, operands }| {
            [(operands.len() as Word + 1) << 16 | op as Word].into_iter().chain(operands)
        });
        self.header.into_iter().chain(words).flat_map(Word::to_le_bytes).collect()
    }

    fn new_id(&mut self) -> Word {
        self.header[Self::BOUND] += 1;
        self.header[Self::BOUND] - 1
    }

    fn decorate(&mut self, id: Word, decoration: Decoration, value: Option<Word>) {
        self.decorations.push(Instruction {
            op: Op::Decorate,
            operands: [id, decoration as Word].into_iter().chain(value).collect(),
        });
    }

    /// The ids that have a decoration with these operands.
    fn decorated(&self, how: &[Word]) -> Vec<Word> {
        let found = self.decorations.iter().filter(|own| own.op == Op::Decorate && own.operands[1..] == *how);
        found.map(|own| own.operands[0]).collect()
    }

    /// The operands of the declarations with this `op`, by the id at `position` among them.
    fn declared(&self, op: Op, position: usize) -> HashMap<Word, Vec<Word>> {
        let found = self.declarations.iter().filter(|own| own.op == op);
        found.map(|own| (own.operands[position], own.operands.clone())).collect()
    }

    /// Takes `prefix` off the names that start with it. Returns the ids of those, with what is left of their names.
    fn strip_names(&mut self, prefix: &str) -> HashMap<Word, String> {
        let mut found = HashMap::new();
        for own in self.names.iter_mut().filter(|own| own.op == Op::Name) {
            let bytes =
                own.operands[1..].iter().flat_map(|word| word.to_le_bytes()).take_while(|&byte| byte != 0);
            if let Some(rest) = String::from_utf8_lossy(&Vec::from_iter(bytes)).strip_prefix(prefix) {
                *own = Instruction::name(own.operands[0], rest);
                found.insert(own.operands[0], rest.to_owned());
            }
        }
        found
    }

    /// naga makes a block of fixed size the only member of a nameless one, which is what reflection would then find.
    /// A GLSL block is never read or written whole, so only access chains lead into it.
    fn unwrap_blocks(&mut self) {
        let (structs, named) = (
            self.declared(Op::TypeStruct, 0),
            HashSet::<Word>::from_iter(self.names.iter().map(|own| own.operands[0])),
        );
        let blocks =
            self.decorated(&[Decoration::Block as Word]).into_iter().filter(|block| !named.contains(block));
        let inner =
            HashMap::<Word, Word>::from_iter(blocks.filter_map(|block| match structs.get(&block)?[1..] {
                [only] if structs.contains_key(&only) => Some((block, only)),
                _ => None,
            }));
        self.decorations.retain(|own| !inner.contains_key(&own.operands[0]));
        let mut blocks = Vec::from_iter(inner.values().copied());
        blocks.sort_unstable();
        blocks.into_iter().for_each(|block| self.decorate(block, Decoration::Block, None));

        let (mut pointers, mut variables, mut roots) = (HashSet::new(), HashSet::new(), HashMap::new());
        self.declarations.retain_mut(|own| {
            match (own.op, &mut own.operands[..]) {
                (Op::TypeStruct, [id, ..]) => return !inner.contains_key(id),
                (Op::TypePointer, [id, _, pointee]) if inner.contains_key(pointee) => {
                    *pointee = inner[pointee];
                    pointers.insert(*id);
                }
                (Op::Variable, [ty, id, ..]) if pointers.contains(ty) => variables.extend([*id]),
                _ => {}
            }
            true
        });
        self.functions.retain_mut(|own| match (own.op, &mut own.operands[..]) {
            (Op::AccessChain, [_, id, base, _]) if variables.contains(base) => {
                roots.insert(*id, *base);
                false
            }
            (Op::AccessChain, [_, _, base, ..]) => {
                *base = roots.get(base).copied().unwrap_or(*base);
                true
            }
            _ => true,
        });
    }

    /// Vulkan's sample mask is an array of words, and naga declares one word.
    fn make_sample_masks_arrays(&mut self) {
        let pointers = self.declared(Op::TypePointer, 0);
        for mask in self.decorated(&[Decoration::BuiltIn as Word, BuiltIn::SampleMask as Word]) {
            let is_mask = |own: &Instruction| own.op == Op::Variable && own.operands[1] == mask;
            let Some(position) = self.declarations.iter().position(is_mask) else { continue };
            let [zero, one, array, pointer] = [(); 4].map(|()| self.new_id());
            let old_pointer = std::mem::replace(&mut self.declarations[position].operands[0], pointer);
            let (class, word) = (pointers[&old_pointer][1], pointers[&old_pointer][2]);
            let new = [
                Instruction::new(Op::Constant, &[word, zero, 0]),
                Instruction::new(Op::Constant, &[word, one, 1]),
                Instruction::new(Op::TypeArray, &[array, word, one]),
                Instruction::new(Op::TypePointer, &[pointer, class, array]),
            ];
            self.declarations.splice(position..position, new);
            for mut own in std::mem::take(&mut self.functions) {
                if let (Op::Load, [_, _, place, ..]) | (Op::Store, [place, ..]) =
                    (own.op, &mut own.operands[..])
                    && *place == mask
                {
                    *place = self.new_id();
                    self.functions
                        .push(Instruction::new(Op::AccessChain, &[old_pointer, *place, mask, zero]));
                }
                self.functions.push(own);
            }
        }
    }

    /// Decorates the outputs at these locations.
    fn make_invariant(&mut self, locations: &[u32]) {
        let variables = self.declared(Op::Variable, 1);
        for &location in locations {
            for id in self.decorated(&[Decoration::Location as Word, location]) {
                if variables[&id][2] == StorageClass::Output as Word {
                    self.decorate(id, Decoration::Invariant, None);
                }
            }
        }
    }

    /// Decorates the float operations of the [`PRECISE`] functions.
    fn forbid_contraction(&mut self) {
        let (precise, mut is_inside, mut results) = (self.strip_names(PRECISE), false, Vec::new());
        for Instruction { op, operands } in &self.functions {
            if *op == Op::Function {
                is_inside = precise.contains_key(&operands[1]);
            }
            let is_fma = *op == Op::ExtInst && operands[3] == spirv::GlslStd450Op::Fma as Word;
            results.extend((is_inside && (is_fma || CONTRACTIBLE.contains(op))).then(|| operands[1]));
        }
        results.into_iter().for_each(|id| self.decorate(id, Decoration::NoContraction, None));
    }

    /// Makes each [`SPECIALISED`] function return a specialisation constant in place of its default.
    fn specialise(&mut self) {
        let (mut stand_ins, mut current) = (self.strip_names(SPECIALISED), None);
        let kinds = [
            (Op::Constant, Op::SpecConstant),
            (Op::ConstantTrue, Op::SpecConstantTrue),
            (Op::ConstantFalse, Op::SpecConstantFalse),
        ];
        let defaults = kinds.map(|(plain, specialised)| (specialised, self.declared(plain, 1)));
        for position in 0..self.functions.len() {
            let Instruction { op, operands } = &self.functions[position];
            match op {
                Op::Function => current = stand_ins.remove(&operands[1]),
                Op::ReturnValue if let Some(label) = current.take() => {
                    let default = defaults
                        .iter()
                        .find_map(|(op, constants)| Some((*op, constants.get(&operands[0])?.clone())));
                    let Some(((op, mut operands), (number, name))) = default.zip(label.split_once('x'))
                    else {
                        continue;
                    };
                    let id = self.new_id();
                    (operands[1], self.functions[position].operands[0]) = (id, id);
                    self.declarations.push(Instruction { op, operands });
                    self.names.push(Instruction::name(id, name));
                    self.decorate(id, Decoration::SpecId, number.parse().ok());
                }
                _ => {}
            }
        }
    }
}
