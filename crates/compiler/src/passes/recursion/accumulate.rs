//! Turns recursive calls into tail calls, by giving the function accumulators.
//!
//! The function comes to return `offset + scale * value` in place of each `value`, where `offset` and `scale` are
//! new parameters. Then `return a + b * f(x)` is the tail call `f(x, offset + scale * a, scale * b)`. That is exact
//! for integers. It reassociates floats, whose [`Scale`] therefore has a wider range than they do.
//!
//! A sum of several calls, such as `total += f(child)` in a loop, still needs frames. But for integers one offset
//! can run through all the calls, so that no partial sum is saved. Floats do not get that, since it would make a
//! pairwise sum as inaccurate as a sequential one.

use std::collections::{HashMap, HashSet};

use super::activation::{Activation, Call};
use super::scale::Scale;
use crate::ir::{Access, Builder, Label, Module, Op, Reg, Stmt, Type, Value, walk};
use crate::passes::emit::for_each_list;
use crate::passes::liveness::{Live, Use};
use crate::passes::split::Split;

/// The most statements behind a call that are moved ahead of it.
const LONGEST_TAIL: usize = 512;

/// The arithmetic that is done to the call's result at position `result`, innermost first. Each step adds its operand,
/// or multiplies or divides by it.
#[derive(Clone)]
struct Affine {
    result: usize,
    steps: Vec<(Op, Value)>,
    /// The floats that the steps add or subtract, with constants by their magnitudes.
    terms: Vec<Value>,
}

impl Affine {
    fn adds(&self) -> bool {
        self.steps.iter().any(|&(op, _)| op == Op::Add)
    }

    fn scales(&self) -> bool {
        self.steps.iter().any(|&(op, _)| op != Op::Add)
    }
}

/// All that follows a call, as work that can come before it.
struct Tail {
    before: Vec<Stmt>,
    /// What the function then returns.
    results: Vec<Affine>,
}

/// The new parameters for one result.
#[derive(Clone, Copy)]
struct Accumulator {
    offset: Option<Reg>,
    scale: Option<Scale>,
}

/// Whether all that follows `call` is linear in its results, and does arithmetic on a float among them.
pub(super) fn would_reassociate(
    module: &Module,
    code: &mut Builder,
    activation: &Activation,
    split: &Split,
    call: &Call,
) -> bool {
    let tail =
        call.resume.and_then(|resume| Search::new(module, activation, split).tail(code, &call.to, resume));
    let is_changed =
        |form: &Affine| code.function.results[form.result] == Type::F32 && !form.steps.is_empty();
    tail.is_some_and(|tail| tail.results.iter().any(is_changed))
}

/// Rewrites the calls that end the pieces of `split`, which must be analysed. A tail call is afterwards followed
/// by a `Return`. Appends the first values of the new parameters to `code`, and returns those parameters.
pub(super) fn accumulate(
    module: &Module,
    code: &mut Builder,
    activation: &Activation,
    split: &mut Split,
) -> Vec<Reg> {
    let search = Search::new(module, activation, split);
    let calls = activation.calls(split);
    let mut tails = HashMap::new();
    for call in &calls {
        tails.extend(call.resume.and_then(|resume| Some((resume, search.tail(code, &call.to, resume)?))));
    }
    let live =
        HashMap::<Label, Live>::from_iter(split.pieces.iter().map(|piece| (piece.label, piece.live.clone())));
    let is_summand = |resume, result, reg| live[&resume].get(&reg) == Some(&Use::Summand(result));

    let mut parameters = Vec::new();
    let accumulators =
        Vec::from_iter(code.function.results.clone().into_iter().enumerate().map(|(result, ty)| {
            let is_scaled = tails.values().any(|tail| tail.results[result].scales());
            let mut stacked = calls.iter().filter_map(|call| Some((call.resume?, call.to[result])));
            let is_offset = tails.values().any(|tail| tail.results[result].adds())
                || !is_scaled
                    && stacked
                        .any(|(resume, reg)| !tails.contains_key(&resume) && is_summand(resume, result, reg));
            let offset = is_offset.then(|| code.variable("offset", zero(ty)));
            let scale = is_scaled.then(|| Scale::new(code, &Scale::one(ty)));
            parameters.extend(offset.into_iter().chain(scale.into_iter().flat_map(Scale::registers)));
            Accumulator { offset, scale }
        }));

    let mut absorbed = HashMap::new();
    for piece in &mut split.pieces {
        // A call comes before the piece that it returns to.
        let cleared: Vec<Reg> = absorbed.remove(&piece.label).unwrap_or_default();
        piece.body.splice(..0, code.nested(|code| cleared.into_iter().for_each(|reg| code.zero(reg))));
        for_each_list(&mut piece.body, &mut |list| {
            let ending = code.nested(|code| {
                if let Some(call @ Call { resume: Some(resume), .. }) = activation.take_call(list) {
                    match tails.remove(&resume) {
                        Some(tail) => tail_call(code, call, tail, &accumulators),
                        None => {
                            _ = absorbed
                                .insert(resume, stacked_call(code, call, &live[&resume], &accumulators))
                        }
                    }
                } else if let Some(Stmt::Return(values)) = list.last_mut() {
                    for (value, accumulator) in values.iter_mut().zip(&accumulators) {
                        *value = accumulator.apply(code, *value);
                    }
                    code.block.extend(list.pop());
                }
            });
            list.extend(ending);
        });
    }
    split.drop_unreached();
    parameters
}

impl Accumulator {
    fn apply(self, code: &mut Builder, value: Value) -> Value {
        let scaled = self.scale.map_or(value, |scale| scale.times(code, value));
        self.offset.map_or(scaled, |offset| code.binary(Op::Add, offset, scaled))
    }
}

fn tail_call(code: &mut Builder, mut call: Call, tail: Tail, accumulators: &[Accumulator]) {
    let mut assigned = HashSet::new();
    walk(&tail.before, &mut |stmt| assigned.extend(stmt.assigned().iter().map(|&reg| Value::Reg(reg))));
    call.arguments
        .iter_mut()
        .filter(|value| assigned.contains(value))
        .for_each(|value| *value = code.copy(*value));
    code.block.extend(tail.before);
    for (accumulator, affine) in accumulators.iter().zip(tail.results) {
        let (mut offset, mut scale) = (accumulator.offset.map(Value::Reg), accumulator.scale);
        for &(op, operand) in affine.steps.iter().rev() {
            if op == Op::Add {
                let term = scale.map_or(operand, |scale| scale.times(code, operand));
                offset = offset.map(|offset| code.binary(Op::Add, offset, term));
            } else {
                scale = scale.map(|scale| scale.then(code, op, operand));
            }
        }
        call.arguments.extend(offset.into_iter().chain(scale.into_iter().flat_map(Scale::values)));
    }
    let results = call.to.iter().map(|&reg| reg.into()).collect();
    code.block.extend([call.statement(), Stmt::Return(results)]);
}

/// Where a result is a summand, the offset takes in the other summands and goes through the call. Returns the
/// registers that must be zero afterwards, to make up for that.
fn stacked_call(code: &mut Builder, mut call: Call, live: &Live, accumulators: &[Accumulator]) -> Vec<Reg> {
    let (results, mut absorbed) = (call.to.clone(), Vec::new());
    for (result, accumulator) in accumulators.iter().enumerate() {
        let (to, summand) = (results[result], Use::Summand(result));
        match *accumulator {
            Accumulator { offset: Some(offset), scale: None } if live.get(&to) == Some(&summand) => {
                for (&reg, _) in live.iter().filter(|&(reg, how)| *how == summand && !results.contains(reg)) {
                    code.update(offset, Op::Add, reg);
                    absorbed.push(reg);
                }
                absorbed.push(std::mem::replace(&mut call.to[result], offset));
                call.arguments.push(offset.into());
            }
            Accumulator { offset, scale } => {
                let ty = code.type_of(to.into());
                call.arguments.extend(offset.map(|_| zero(ty)));
                call.arguments.extend(scale.map(|_| Scale::one(ty)).unwrap_or_default());
            }
        }
    }
    let jump = call.resume.map(Stmt::Break);
    code.block.extend([call.statement()].into_iter().chain(jump));
    absorbed
}

/// The identity of addition. For floats that is the negative zero.
fn zero(ty: Type) -> Value {
    Value::Const(ty, if ty == Type::F32 { (-0f32).to_bits() } else { 0 })
}

/// Analyses the code that follows each recursive call.
struct Search<'a> {
    module: &'a Module,
    activation: &'a Activation,
    pieces: HashMap<Label, &'a [Stmt]>,
    /// For each function, whether it has no effect and reads nothing that changes.
    pure: Vec<bool>,
}

impl<'a> Search<'a> {
    fn new(module: &'a Module, activation: &'a Activation, split: &'a Split) -> Self {
        let pieces = split.pieces.iter().map(|piece| (piece.label, &piece.body[..])).collect();
        let mut search = Self { module, activation, pieces, pure: vec![false; module.functions.len()] };
        for id in module.callees_first().into_iter().filter(|&id| id != activation.id) {
            let body = &module.functions[id.index()].body;
            search.pure[id.index()] = !body.iter().any(|stmt| stmt.any(&|inner| search.is_ordered(inner)));
        }
        search
    }

    /// Whether it matters if the statement itself comes before or after a recursive call.
    fn is_ordered(&self, stmt: &Stmt) -> bool {
        match stmt {
            Stmt::Load { from, .. } => {
                self.module.memories[from.memory.index()].kind.access() != Some(Access::Read)
            }
            Stmt::Call { function, .. } => !self.pure[function.index()],
            Stmt::Foreign { pure, .. } => !pure,
            _ => matches!(stmt, Stmt::Store { .. } | Stmt::Atomic { .. } | Stmt::Barrier(_) | Stmt::Fence),
        }
    }

    fn tail(&self, code: &mut Builder, to: &[Reg], resume: Label) -> Option<Tail> {
        let mut results = None;
        let before = code.nested(|code| results = self.follow(code, to, resume));
        Some(Tail { before, results: results? })
    }

    /// Follows the results in `to` to the function's return, and appends all that does not depend on them.
    fn follow(&self, code: &mut Builder, to: &[Reg], resume: Label) -> Option<Vec<Affine>> {
        let unchanged = |result| Affine { result, steps: Vec::new(), terms: Vec::new() };
        let mut forms: HashMap<Value, Affine> =
            to.iter().enumerate().map(|(result, &reg)| (reg.into(), unchanged(result))).collect();
        let mut rest = self.pieces.get(&resume)?.iter();
        for _ in 0..LONGEST_TAIL {
            match rest.next()? {
                Stmt::Break(label) => rest = self.pieces.get(label)?.iter(),
                Stmt::Return(values) => {
                    let form = |(result, value): (usize, &Value)| match forms.get(value) {
                        None => self.activation.is_unassigned(*value).then(|| unchanged(result)),
                        Some(form) => (form.result == result).then(|| form.clone()),
                    };
                    return values.iter().enumerate().map(form).collect();
                }
                Stmt::Op { to, op, operands }
                    if operands.iter().any(|operand| forms.contains_key(operand)) =>
                {
                    let form = transform(code, *op, operands, &forms)?;
                    forms.insert((*to).into(), form);
                }
                stmt => {
                    stmt.operands().all(|operand| !forms.contains_key(operand)).then_some(())?;
                    stmt.assigned().iter().for_each(|&reg| _ = forms.remove(&reg.into()));
                    let is_pinned = |inner: &Stmt| {
                        let mut mentioned =
                            inner.operands().copied().chain(inner.assigned().iter().map(|&reg| reg.into()));
                        let is_jump = matches!(inner, Stmt::Break(_) | Stmt::Continue(_) | Stmt::Return(_));
                        let is_labelled = matches!(inner, Stmt::Block { .. } | Stmt::Loop { .. });
                        is_jump
                            || is_labelled
                            || self.is_ordered(inner)
                            || mentioned.any(|value| forms.contains_key(&value))
                    };
                    (!stmt.any(&is_pinned)).then(|| code.block.push(stmt.clone()))?;
                }
            }
        }
        None
    }
}

/// The form of `op(operands)`, if one operand has a form and the result is affine in it.
fn transform(
    code: &mut Builder,
    op: Op,
    operands: &[Value],
    forms: &HashMap<Value, Affine>,
) -> Option<Affine> {
    let mut dependent =
        operands.iter().enumerate().filter_map(|(position, value)| Some((position, forms.get(value)?)));
    let ((position, form), None) = (dependent.next()?, dependent.next()) else { return None };
    let ty = code.type_of(operands[position]);
    let minus_one = Value::Const(ty, if ty == Type::F32 { (-1f32).to_bits() } else { u32::MAX });
    let steps = match (op, position) {
        (Op::Copy, _) => Vec::new(),
        (Op::Add | Op::Mul, _) => vec![(op, operands[1 - position])],
        (Op::Sub, 0) => vec![(Op::Add, code.binary(Op::Mul, operands[1], minus_one))],
        (Op::Sub, _) => vec![(Op::Mul, minus_one), (Op::Add, operands[0])],
        (Op::Neg, _) => vec![(Op::Mul, minus_one)],
        (Op::Div, 0) if ty == Type::F32 => vec![(op, operands[1])],
        (Op::Fma, 2) => vec![(Op::Add, code.binary(Op::Mul, operands[0], operands[1]))],
        (Op::Fma, _) => vec![(Op::Mul, operands[1 - position]), (Op::Add, operands[2])],
        _ => return None,
    };
    let mut terms = form.terms.clone();
    if ty == Type::F32 && matches!(op, Op::Add | Op::Sub) {
        let term = operands[1 - position];
        let term = term.constant().map_or(term, |bits| Value::Const(ty, bits & !0 >> 1));
        // `(x + c) - c` is written for its rounding, which another order would lose.
        (!terms.contains(&term)).then(|| terms.push(term))?;
    }
    // The operands' registers may be assigned again before the call.
    let steps = steps.into_iter().map(|(op, operand)| (op, code.copy(operand)));
    Some(Affine { result: form.result, steps: form.steps.iter().copied().chain(steps).collect(), terms })
}
