//! The vectoriser: from a module's structured IR to the [masked-vector IR](crate::vector), with every call
//! inlined.
//!
//! Branches become masks, as in whole-function vectorisation. A [`State`] is a mask of active lanes together
//! with what their variables hold. An assignment changes only the state, and costs no instruction. Where
//! lanes reconverge, the variables in which their states differ are blended, and dead-code elimination later
//! drops the blends that nothing reads.

mod access;
mod bdd;
mod control;
mod elementary;
mod integers;
mod masks;
mod operations;
mod statements;
mod subgroup;

use std::collections::BTreeSet;

use raywarp_compiler::ir::{self, Function, FunctionId, Label, Module, Reg, Type, walk};

use self::control::Jump;
use self::masks::MaskFacts;
use crate::Error;
use crate::backend::{MemoryFacts, Target};
use crate::vector::{Builder, Class, Code, Op, Origin, Scalar, Value};

/// The most instructions that inlining may lead to.
const MAX_INSTRUCTIONS: usize = 1 << 20;
/// The deepest nesting of calls that is inlined. Recursion always exceeds it.
const MAX_CALL_DEPTH: u32 = 256;

/// Vectorises a valid module.
pub(crate) fn vectorise(module: &Module, target: Target, memories: &MemoryFacts) -> Result<Code<Op>, Error> {
    let mut out = Builder::new();
    let threads = out.input(Class::Vector, Origin::Threads(0));
    let present = out.input(Class::Mask, Origin::Present(0));
    let (masks, rolled_loops) = Default::default();
    let mut vectoriser = Vectoriser { module, target, memories, out, masks, rolled_loops };
    vectoriser.inline(module.entry, &[threads], present, 0)?;
    Ok(vectoriser.out.code)
}

/// What lasts through the whole kernel.
struct Vectoriser<'a> {
    module: &'a Module,
    target: Target,
    memories: &'a MemoryFacts,
    out: Builder<Op>,
    masks: MaskFacts,
    /// The loops that could not be unrolled, and that are not tried again where their function is next
    /// inlined.
    rolled_loops: BTreeSet<(FunctionId, Label)>,
}

/// Some lanes at one point of a function, and what their variables hold.
#[derive(Clone)]
struct State {
    /// The mask of those lanes.
    active: Value,
    /// The value of each variable that has been assigned. The function's results are the last variables.
    variables: Vec<Option<Value>>,
}

/// Where the value of an IR register is kept.
#[derive(Clone, Copy)]
enum Binding {
    /// The register is assigned once, and has this value in every state from then on.
    Fixed(Option<Value>),
    /// The register is the variable at this position of [`State::variables`].
    Variable(usize),
}

/// One call of a function, while it is being inlined.
struct InlinedCall<'a, 'b> {
    vectoriser: &'a mut Vectoriser<'b>,
    id: FunctionId,
    function: &'b Function,
    /// How many calls enclose this one.
    depth: u32,
    /// The binding of each register.
    bindings: Vec<Binding>,
    /// The class of each variable.
    classes: Vec<Class>,
    /// How many operands read each register.
    reads: Vec<u32>,
    /// For each fixed register that is read once, the operation that gave it if its reader can be fused with
    /// that.
    fusible: Vec<Option<statements::Fusible>>,
    /// The lanes that have jumped, and are inactive until the code reaches the jump's target.
    waiting: Vec<(Jump, State)>,
}

impl Vectoriser<'_> {
    /// Inlines a function for the `active` lanes. Gives its results, or none if no lane can return.
    fn inline(
        &mut self,
        id: FunctionId,
        arguments: &[Value],
        active: Value,
        depth: u32,
    ) -> Result<Vec<Option<Value>>, Error> {
        if depth > MAX_CALL_DEPTH || self.position() > MAX_INSTRUCTIONS {
            return Err(Error::Calls);
        }
        let mut call = InlinedCall::new(self, id, depth);
        let (function, mut state) =
            (call.function, State { active, variables: vec![None; call.classes.len()] });
        let first_result = state.variables.len() - function.results.len();
        for (&parameter, &argument) in function.parameters.iter().zip(arguments) {
            call.assign(&mut state, parameter, argument);
        }
        let end = call.block(&function.body, state, Jump::Return)?;
        Ok(end.map_or_else(Vec::new, |mut end| end.variables.split_off(first_result)))
    }

    /// The position that the next instruction will have.
    fn position(&self) -> usize {
        self.out.code.instructions.len()
    }
}

impl<'a, 'b> InlinedCall<'a, 'b> {
    fn new(vectoriser: &'a mut Vectoriser<'b>, id: FunctionId, depth: u32) -> Self {
        let (function, mut classes) = (&vectoriser.module.functions[id.index()], Vec::new());
        let bind = |(is_fixed, register): (bool, &ir::Register)| {
            classes.extend((!is_fixed).then_some(Class::of(register.ty)));
            if is_fixed { Binding::Fixed(None) } else { Binding::Variable(classes.len() - 1) }
        };
        let bindings =
            Vec::from_iter(function.fixed_registers().into_iter().zip(&function.registers).map(bind));
        classes.extend(function.results.iter().copied().map(Class::of));
        let mut reads = vec![0; bindings.len()];
        walk(&function.body, &mut |stmt| {
            for operand in stmt.operands() {
                if let ir::Value::Reg(reg) = operand {
                    reads[reg.index()] += 1;
                }
            }
        });
        let fusible = vec![None; bindings.len()];
        Self { vectoriser, id, function, depth, bindings, classes, reads, fusible, waiting: Vec::new() }
    }

    fn assign(&mut self, state: &mut State, reg: Reg, value: Value) {
        match &mut self.bindings[reg.index()] {
            Binding::Fixed(fixed) => *fixed = Some(value),
            Binding::Variable(position) => state.variables[*position] = Some(value),
        }
    }

    /// What `operand` holds in the lanes of `state`. A register that was never assigned holds 0.
    fn read(&mut self, state: &State, operand: ir::Value) -> Value {
        let vectoriser = &mut *self.vectoriser;
        let held = match operand {
            ir::Value::Reg(reg) => match self.bindings[reg.index()] {
                Binding::Fixed(value) => value,
                Binding::Variable(position) => state.variables[position],
            },
            ir::Value::Uniform(ty, word) => {
                let word = vectoriser.out.scalar(Scalar::Uniform(word));
                Some(vectoriser.bitcast(word, ty))
            }
            ir::Value::Const(..) => None,
        };
        let bits = operand.constant().unwrap_or(0);
        match held {
            Some(value) => vectoriser.simplify_within(value, state.active),
            None if self.function.type_of(operand) == Type::Bool => vectoriser.out.boolean(bits != 0),
            None => vectoriser.out.word(bits),
        }
    }

    fn read_all(&mut self, state: &State, operands: &[ir::Value]) -> Vec<Value> {
        operands.iter().map(|&operand| self.read(state, operand)).collect()
    }
}
