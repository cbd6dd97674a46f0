//! Protects the float arithmetic that measures a rounding error.
//!
//! Drivers treat floats as real numbers, so to them `(a + b) - a` is `b`. That undoes Kahan's compensated sum, Knuth's
//! two-sum, Veltkamp's split and rounding by a large constant. All of these take a sum and subtract one of its own
//! terms, which other code seldom does. This pass finds such *cancellations*, and makes [`Op::Exact`] the values in
//! and around them. All other arithmetic may still be fused.
//!
//! A value is followed through copies, selects, negations, calls and memory, without regard to the order of
//! statements. So the pass may protect more than it must, which changes no result.

use std::collections::{HashMap, HashSet};

use super::emit::expand;
use crate::ir::{Address, MemoryId, Module, Op, Reg, Stmt, Type, Value, walk};

/// How many holders a value is followed through, the nearest first. It keeps the pass linear.
const MOST_HOLDERS: usize = 48;

/// Something that holds a value. Functions are given by their index.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
enum Holder {
    Register(usize, Reg),
    Result(usize, usize),
    /// The words of a memory that have this offset.
    Word(MemoryId, u32),
    Uniform(u32),
    /// The bits of a constant, without its sign.
    Constant(u32),
}

/// A holder, and whether its value is negated.
type Term = (Holder, bool);

fn term(function: usize, value: Value) -> Term {
    match value {
        Value::Reg(reg) => (Holder::Register(function, reg), false),
        Value::Uniform(_, word) => (Holder::Uniform(word), false),
        Value::Const(_, bits) => (Holder::Constant(bits & !0 >> 1), bits >> 31 != 0),
    }
}

fn negated((holder, is_negated): Term, negate: bool) -> Term {
    (holder, is_negated != negate)
}

fn word(address: &Address, position: usize) -> Holder {
    Holder::Word(address.memory, address.offset.wrapping_add(position as u32))
}

/// Where the module's values come from.
#[derive(Default)]
struct Flow {
    /// What is copied into each holder.
    copies: HashMap<Holder, Vec<Term>>,
    /// The two terms of each sum, difference and comparison of floats, by the register that receives it.
    sums: HashMap<Holder, Vec<[Term; 2]>>,
    /// The factors of each product of floats. A fused multiply-add has its product in [`Self::fused`].
    products: HashMap<Holder, Vec<[Term; 2]>>,
    /// The result, the factors and the addend of each fused multiply-add.
    fused: Vec<(Holder, [Term; 2], Term)>,
}

impl Flow {
    fn of(module: &Module) -> Self {
        let mut flow = Self::default();
        for (id, function) in module.functions.iter().enumerate() {
            walk(&function.body, &mut |stmt| flow.record(module, id, stmt));
        }
        flow
    }

    fn record(&mut self, module: &Module, id: usize, stmt: &Stmt) {
        let mut copy = |to, from| self.copies.entry(to).or_default().push(from);
        match stmt {
            Stmt::Op { to, op, operands } => {
                let (to, at) = (Holder::Register(id, *to), |position| term(id, operands[position]));
                let is_float = module.functions[id].type_of(operands[0]) == Type::F32;
                match op {
                    Op::Copy | Op::Bitcast => copy(to, at(0)),
                    Op::Select => (1..3).for_each(|position| copy(to, at(position))),
                    _ if !is_float => {}
                    Op::Neg => copy(to, negated(at(0), true)),
                    Op::Mul => self.products.entry(to).or_default().push([at(0), at(1)]),
                    Op::Fma => self.fused.push((to, [at(0), at(1)], at(2))),
                    _ if matches!(op, Op::Add | Op::Sub) || op.is_comparison() => {
                        self.sums.entry(to).or_default().push([at(0), negated(at(1), *op != Op::Add)]);
                    }
                    _ => {}
                }
            }
            Stmt::Load { to, from } => {
                for (position, &reg) in to.iter().enumerate() {
                    copy(Holder::Register(id, reg), (word(from, position), false));
                }
            }
            Stmt::Store { to, values } => {
                for (position, &value) in values.iter().enumerate() {
                    copy(word(to, position), term(id, value));
                }
            }
            Stmt::Call { to, function, arguments, .. } => {
                let callee = function.index();
                for (&parameter, &argument) in module.functions[callee].parameters.iter().zip(arguments) {
                    copy(Holder::Register(callee, parameter), term(id, argument));
                }
                for (position, &reg) in to.iter().enumerate() {
                    copy(Holder::Register(id, reg), (Holder::Result(callee, position), false));
                }
            }
            Stmt::Return(values) => {
                for (position, &value) in values.iter().enumerate() {
                    copy(Holder::Result(id, position), term(id, value));
                }
            }
            _ => {}
        }
    }

    /// The terms whose value `start` may have, itself first. Zero is left out, since nothing cancels with it.
    fn origins(&self, start: Term) -> Vec<Term> {
        let (mut found, mut next) = (vec![start], 0);
        while let Some(&(holder, is_negated)) = found.get(next) {
            for &from in self.copies.get(&holder).into_iter().flatten().take(MOST_HOLDERS) {
                let from = negated(from, is_negated);
                if found.len() < MOST_HOLDERS && !found.contains(&from) {
                    found.push(from);
                }
            }
            next += 1;
        }
        found.retain(|&(holder, _)| holder != Holder::Constant(0));
        found
    }

    fn may_equal(&self, a: Term, origins: &[Term]) -> bool {
        self.origins(a).iter().any(|origin| origins.contains(origin))
    }

    /// The holders that `terms` may get their values from.
    fn holders(&self, terms: [Term; 2]) -> impl Iterator<Item = Holder> {
        terms.into_iter().flat_map(|term| self.origins(term)).map(|(holder, _)| holder)
    }

    fn all_sums(&self) -> impl Iterator<Item = (Holder, [Term; 2])> {
        self.sums.iter().flat_map(|(&to, sums)| sums.iter().map(move |&terms| (to, terms)))
    }

    /// The holders whose values must be exact.
    fn protected(&self) -> HashSet<Holder> {
        let (mut protected, mut differences) = (HashSet::new(), HashSet::new());
        for (to, [a, b]) in self.all_sums() {
            for (whole, part) in [(a, b), (b, a)] {
                let opposites = self.origins(negated(part, true));
                for (sum, is_negated) in self.origins(whole) {
                    for &terms in self.sums.get(&sum).into_iter().flatten() {
                        if terms.iter().any(|&term| self.may_equal(negated(term, is_negated), &opposites)) {
                            protected.extend(self.holders(terms).chain([sum, to]));
                            differences.insert(to);
                        }
                    }
                }
            }
        }
        // `a.mul_add(b, -(a * b))` is the rounding error of the product.
        for &(to, factors, addend) in &self.fused {
            let magnitudes = HashSet::<Holder>::from_iter(self.holders(factors));
            let is_shared = |&factor| self.origins(factor).iter().any(|(at, _)| magnitudes.contains(at));
            for (product, _) in self.origins(addend) {
                if self.products.get(&product).into_iter().flatten().any(|own| own.iter().all(is_shared)) {
                    protected.extend([product, to]);
                }
            }
        }
        // The error itself is what the next sum makes of such a difference, or in Dekker's product of two of them.
        let is_difference =
            |&factor: &Term| self.origins(factor).iter().any(|(at, _)| differences.contains(at));
        for (to, terms) in self.all_sums().filter(|_| !differences.is_empty()) {
            let is_error = |holder| {
                let mut products = self.products.get(&holder).into_iter().flatten();
                differences.contains(&holder) || products.any(|factors| factors.iter().all(is_difference))
            };
            if self.holders(terms).any(is_error) {
                protected.extend(self.holders(terms).chain([to]));
            }
        }
        protected
    }
}

/// Makes exact the sums and products that take part in a cancellation.
pub fn keep_cancellations(module: &mut Module) {
    let protected = Flow::of(module).protected();
    if protected.is_empty() {
        return;
    }
    for (id, function) in module.functions.iter_mut().enumerate() {
        let mut body = std::mem::take(&mut function.body);
        expand(&mut body, |stmt| match *stmt {
            Stmt::Op { to, op: op @ (Op::Add | Op::Sub | Op::Mul | Op::Fma), ref operands }
                if protected.contains(&Holder::Register(id, to))
                    && function.type_of(to.into()) == Type::F32 =>
            {
                let rounded = function.register(Type::F32);
                Some(vec![
                    Stmt::Op { to: rounded, op, operands: operands.clone() },
                    Stmt::Op { to, op: Op::Exact, operands: vec![rounded.into()] },
                ])
            }
            _ => None,
        });
        function.body = body;
    }
}
