//! Reads a module's words, and finds a place in the source for each instruction.

use std::collections::{HashMap, HashSet};
use std::fmt::Write;

use naga::Span;
use rspirv::binary::{Assemble, Consumer, Disassemble, ParseAction, parse_words};
use rspirv::dr::{self, Instruction, Loader, Operand};
use spirv::{Op, Word};

use super::Binary;
use super::implicit::size_implicit_arrays;
use super::index::Parts;
use crate::error::{Error, Result};
use crate::glslang::Compiled;
use crate::source::Source;

pub(crate) const MAX_BINARY_BYTES: usize = 32 << 20;
const HEADER_WORDS: usize = 5;
/// SPIR-V's own limit on ids.
const MAX_BOUND: Word = 1 << 22;

/// The operations of `OpSpecConstantOp` that take any number of literals, of which rspirv would read only the first.
const VARIADIC: [Op; 3] = [Op::VectorShuffle, Op::CompositeExtract, Op::CompositeInsert];

impl Binary {
    /// Reads a user's file, in either byte order.
    pub fn read(name: &str, bytes: &[u8]) -> Result<Self> {
        let fail = |problem: String| Error::file(name.as_ref(), problem);
        if bytes.len() > MAX_BINARY_BYTES {
            return Err(fail(format!("SPIR-V may have {} MiB at most", MAX_BINARY_BYTES >> 20)));
        }
        let (chunks, rest) = bytes.as_chunks();
        let order = [Word::from_le_bytes, Word::from_be_bytes].into_iter().find(|order| {
            rest.is_empty() && chunks.first().is_some_and(|&first| order(first) == spirv::MAGIC_NUMBER)
        });
        let order = order.ok_or_else(|| fail("this is not a SPIR-V module".to_owned()))?;
        let words = Vec::from_iter(chunks.iter().copied().map(order));
        let module = parse(&words).map_err(|problem| fail(format!("the SPIR-V is not valid: {problem}")))?;
        if module.entry_points.is_empty() {
            return Err(fail("the shader has no entry point".to_owned()));
        }

        let (mut listing, mut spans) = (String::new(), HashMap::new());
        for block in module.functions.iter().flat_map(|function| &function.blocks) {
            for (position, instruction) in block.instructions.iter().enumerate() {
                let start = listing.len();
                _ = writeln!(listing, "{}", instruction.disassemble());
                spans.insert((block.label_id().unwrap_or(0), position), Span::from(start..listing.len() - 1));
            }
        }
        Ok(Self {
            source: Source::generated(name, &listing),
            bytes: to_bytes(&words),
            module,
            unreadable: None,
            spans,
            notes: Vec::new(),
        })
    }

    /// Takes a module from glslang. `span` gives the place that one of its lines stands for.
    pub fn compiled(source: Source, compiled: &Compiled, span: &dyn Fn(u32) -> Span) -> Result<Self> {
        let (module, spans, unreadable, notes) = Default::default();
        let mut binary = Self { source, bytes: to_bytes(&compiled.words), module, unreadable, spans, notes };
        let (mut module, located) =
            match parse(&compiled.words).and_then(|module| Ok((module, parse(&compiled.with_lines)?))) {
                Ok(both) => both,
                Err(problem) => {
                    binary.unreadable = Some(problem);
                    return if compiled.is_recursive { binary.readable().cloned() } else { Ok(binary) };
                }
            };
        // The two have the same blocks and instructions, with other ids.
        let mut current = Span::UNDEFINED;
        let [blocks, located] =
            [&module, &located].map(|module| module.functions.iter().flat_map(|function| &function.blocks));
        for (block, located) in blocks.zip(located) {
            let mut position = 0;
            for instruction in &located.instructions {
                match instruction.op() {
                    Op::Line => current = span(instruction.literal(1)),
                    Op::NoLine => {}
                    _ => {
                        binary.spans.insert((block.label_id().unwrap_or(0), position), current);
                        position += 1;
                    }
                }
            }
        }
        if compiled.is_recursive {
            size_implicit_arrays(&mut module).map_err(|block| {
                let path = &binary.source.path;
                Error::Request(format!(
                    "{path}: in a recursive shader, only the last array in `{block}` may have no length"
                ))
            })?;
            binary.bytes = to_bytes(&module.assemble());
        }
        Ok(Self { module, ..binary })
    }

    pub(super) fn readable(&self) -> Result<&Self> {
        let Some(problem) = &self.unreadable else { return Ok(self) };
        let path = &self.source.path;
        Err(Error::Request(format!(
            "{path} uses an extension that is too new for raywarp to rewrite or run it ({problem})"
        )))
    }
}

pub(super) fn to_bytes(words: &[Word]) -> Vec<u8> {
    words.iter().flat_map(|word| word.to_le_bytes()).collect()
}

/// Parses a module, and checks what all that follows relies on.
pub(super) fn parse(words: &[Word]) -> Result<dr::Module, String> {
    let (header, mut rest) = words.split_at_checked(HEADER_WORDS).ok_or("it ends early")?;
    let mut plain = header.to_vec();
    while let Some(&first) = rest.first() {
        let parts = rest.split_at_checked((first >> 16) as usize).filter(|(own, _)| !own.is_empty());
        let (own, after) = parts.ok_or("an instruction has the wrong length")?;
        match *own {
            [_, ty, id, op, ref operands @ ..] if first & 0xffff == Op::SpecConstantOp as Word => {
                let op = Op::from_u32(op)
                    .filter(|&op| is_specialisable(op))
                    .ok_or("a constant has an unknown operation")?;
                match VARIADIC.contains(&op) {
                    true => plain.extend(
                        [((own.len() as Word - 1) << 16) | op as Word, ty, id].iter().chain(operands),
                    ),
                    false => plain.extend(own),
                }
            }
            _ => plain.extend(own),
        }
        rest = after;
    }
    let mut reader = Reader { loader: Loader::new(), is_in_functions: false, debug_sets: HashSet::new() };
    parse_words(&plain, &mut reader).map_err(|error| error.to_string())?;
    let module = reader.loader.module();
    check_ids(&module).map(|()| module)
}

fn is_specialisable(op: Op) -> bool {
    let class = rspirv::grammar::INSTRUCTION_TABLE.lookup_opcode(op as Word);
    let takes_ids =
        |operand: &rspirv::grammar::LogicalOperand| format!("{:?}", operand.kind).starts_with("Id");
    VARIADIC.contains(&op) || class.is_some_and(|class| class.operands.iter().all(takes_ids))
}

/// Each id must be defined once, and a type or a constant after those that it is made of.
fn check_ids(module: &dr::Module) -> Result<(), String> {
    let bound = module.header.as_ref().map_or(0, |header| header.bound).min(MAX_BOUND);
    let mut defined = HashSet::new();
    if let Some(id) =
        module.all_inst_iter().filter_map(|own| own.result_id).find(|&id| id >= bound || !defined.insert(id))
    {
        return Err(format!("%{id} is defined twice, or is too large"));
    }
    let code = module.functions.iter().flat_map(dr::Function::all_inst_iter);
    let mut undefined =
        code.chain(&module.entry_points).flat_map(Parts::references).find(|id| !defined.contains(id));
    let mut earlier =
        HashSet::<Word>::from_iter(module.debug_string_source.iter().filter_map(|own| own.result_id));
    for own in &module.types_global_values {
        match own.op() {
            Op::TypeForwardPointer => earlier.extend(own.ids().filter(|&id| is_device_address(module, id))),
            _ => undefined = undefined.or(own.references().find(|id| !earlier.contains(id))),
        }
        earlier.extend(own.result_id);
    }
    undefined.map_or(Ok(()), |id| Err(format!("%{id} is used where it is not defined")))
}

fn is_device_address(module: &dr::Module, id: Word) -> bool {
    let class = Operand::StorageClass(spirv::StorageClass::PhysicalStorageBuffer);
    module
        .types_global_values
        .iter()
        .any(|own| own.result_id == Some(id) && own.op() == Op::TypePointer && own.operands[0] == class)
}

/// rspirv's loader, without the extended debug information, which it cannot hold and which rewriting would falsify.
struct Reader {
    loader: Loader,
    is_in_functions: bool,
    debug_sets: HashSet<Word>,
}

impl Consumer for Reader {
    fn initialize(&mut self) -> ParseAction {
        self.loader.initialize()
    }

    fn finalize(&mut self) -> ParseAction {
        self.loader.finalize()
    }

    fn consume_header(&mut self, header: dr::ModuleHeader) -> ParseAction {
        self.loader.consume_header(header)
    }

    fn consume_instruction(&mut self, mut instruction: Instruction) -> ParseAction {
        match instruction.op() {
            Op::Function => self.is_in_functions = true,
            Op::ExtInstImport if instruction.string(0).contains("DebugInfo") => {
                self.debug_sets.extend(instruction.result_id)
            }
            Op::ExtInst | Op::ExtInstWithForwardRefsKHR if self.debug_sets.contains(&instruction.id(0)) => {
                return ParseAction::Continue;
            }
            op if VARIADIC.contains(&op) && !self.is_in_functions => {
                instruction.operands.insert(0, Operand::LiteralSpecConstantOpInteger(op));
                instruction = Instruction::new(
                    Op::SpecConstantOp,
                    instruction.result_type,
                    instruction.result_id,
                    instruction.operands,
                );
            }
            _ => {}
        }
        self.loader.consume_instruction(instruction)
    }
}
