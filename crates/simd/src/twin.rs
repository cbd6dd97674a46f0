//! Makes the code of one gang into that of two, which take turns instruction by instruction.
//!
//! Most instructions wait for the one before. Those of the twin never do, so they fill the wait.

use iced_x86::Code::VEX_Korw_kr_kr_kr;
use raywarp_compiler::ir::{Memory, MemoryId, MemoryKind};

use crate::code::{Class, Code, Form, Helper, Inst, Location, Origin, Pure, V};

/// The gangs that run the code together.
pub const GANGS: usize = 2;

/// What the second gang has in place of each of the first's values and memories.
struct Twins {
    values: Vec<V>,
    memories: Vec<MemoryId>,
}

impl Twins {
    fn value(&self, value: V) -> V {
        self.values[value.0 as usize]
    }

    fn location(&self, at: Location) -> Location {
        Location { memory: self.memories[at.memory.index()], offsets: self.value(at.offsets), ..at }
    }

    /// The twin of an instruction that is no jump.
    fn instruction(&self, mut inst: Inst) -> Inst {
        let swap = |value: &mut V| *value = self.value(*value);
        match &mut inst {
            Inst::Pure(to, pure) => pure.sources.iter_mut().chain(&mut pure.mask).chain([to]).for_each(swap),
            Inst::Row { to, from, .. } | Inst::Gather { to, from } => {
                (*to, *from) = (self.value(*to), self.location(*from))
            }
            Inst::Scatter { to, values, mask } => {
                *to = self.location(*to);
                values.iter_mut().chain([mask]).for_each(swap);
            }
            Inst::Tickets { to, cells, mask, .. } => {
                (*to, *cells, *mask) = (self.value(*to), self.location(*cells), self.value(*mask))
            }
            Inst::Fetch { to: value, memory, .. } | Inst::Put { value, memory, .. } => {
                (*value, *memory) = (self.value(*value), self.memories[memory.index()])
            }
            Inst::Input { from: value, gang, .. } | Inst::Output { to: value, gang, .. } => {
                (*value, *gang) = (self.value(*value), 1)
            }
            Inst::Call { helper, mask, gang } => {
                (*mask, *gang) = (self.value(*mask), 1);
                if let Helper::Atomic(_, memory) = helper {
                    *memory = self.memories[memory.index()];
                }
            }
            Inst::Assign { variable, from } => [variable, from].into_iter().for_each(swap),
            Inst::Fail { mask, .. } => swap(mask),
            Inst::Skip(_) | Inst::Resume | Inst::Loop(_) | Inst::Repeat(_) => {}
        }
        inst
    }

    /// Appends the mask of the lanes that are in `mask` for either gang.
    fn either(&self, code: &mut Code, mask: V) -> V {
        let (to, sources) = (code.value(Class::Mask, Origin::Instruction), vec![mask, self.value(mask)]);
        let pure =
            Pure { opcode: VEX_Korw_kr_kr_kr, form: Form::Plain, sources, mask: None, immediate: None };
        code.insts.push(Inst::Pure(to, pure));
        to
    }
}

/// Adds the second gang to `code`, and its private memories to `memories`.
pub fn twin(code: &mut Code, memories: &mut Vec<Memory>) {
    let values = (0..code.values.len() as u32).map(V).map(|value| match code.origin(value) {
        Origin::Scalar(_) | Origin::Pattern(_) => value,
        Origin::Threads(_) => code.value(Class::Vector, Origin::Threads(1)),
        Origin::Present(_) => code.value(Class::Mask, Origin::Present(1)),
        origin => code.value(code.class(value), origin),
    });
    let values = values.collect();
    let memories = (0..memories.len()).map(|mut id| {
        if matches!(memories[id].kind, MemoryKind::Private { .. }) {
            memories.push(memories[id].clone());
            id = memories.len() - 1;
        }
        MemoryId(id as u32)
    });
    let twins = Twins { values, memories: memories.collect() };
    for inst in std::mem::take(&mut code.insts) {
        let last = match inst {
            Inst::Skip(mask) => Inst::Skip(twins.either(code, mask)),
            Inst::Repeat(mask) => Inst::Repeat(twins.either(code, mask)),
            Inst::Loop(own) => Inst::Loop(own.into_iter().flat_map(|one| [one, twins.value(one)]).collect()),
            Inst::Resume => inst,
            _ => {
                code.insts.push(inst.clone());
                twins.instruction(inst)
            }
        };
        code.insts.push(last);
    }
}
