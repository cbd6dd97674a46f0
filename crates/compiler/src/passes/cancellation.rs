//! Protects the float arithmetic that measures a rounding error.
//!
//! Drivers treat floats as real numbers, so to them `(a + b) - a` is `b`. That undoes Kahan's compensated sum, Knuth's
//! two-sum, Veltkamp's split and rounding by a large constant. All of these take a sum and subtract one of its own
//! terms. This pass finds such *cancellations*, and makes [`Op::Exact`] the values in them. All other arithmetic may still
//! be fused, and so may geometry's `(origin + t * direction) - origin`, unless its rounding error is then measured.
//!
//! A value is followed through copies, selects, negations, calls and memory, without regard to the order of
//! statements. So the pass may protect more than it must, which changes no result.

use std::cell::RefCell;
use std::collections::{HashMap, HashSet};
use std::rc::Rc;

use super::emit::expand;
use crate::ir::{Access, Address, MemoryId, Module, Op, Reg, Stmt, Type, Value, walk};

/// A value is followed through at most this many holders, the nearest first. The limit keeps the pass linear.
const MOST_HOLDERS: usize = 48;

/// Something that holds a value. Functions are given by their index.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
enum Holder {
    Register(usize, Reg),
    Result(usize, usize),
    /// The words of a writable memory that have this offset.
    Word(MemoryId, u32),
    /// The word of a read-only memory that a function finds at this address.
    ReadOnly(usize, Address),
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

/// `difference = sum - cancelled`, where `sum = cancelled + rest`, but for signs.
struct Cancellation {
    difference: Holder,
    sum: Holder,
    cancelled: Term,
    rest: Term,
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
    origins: RefCell<HashMap<Term, Rc<[Term]>>>,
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
                let is_read_only = module.memories[from.memory.index()].kind.access() == Some(Access::Read);
                for (position, &reg) in to.iter().enumerate() {
                    let at = Address { offset: from.offset.wrapping_add(position as u32), ..*from };
                    let holder = if is_read_only { Holder::ReadOnly(id, at) } else { word(from, position) };
                    copy(Holder::Register(id, reg), (holder, false));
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

    /// The terms whose value `start` may have, itself first. A variable that merely starts as a constant does not
    /// count as that constant.
    fn origins(&self, start: Term) -> Rc<[Term]> {
        self.origins.borrow_mut().entry(start).or_insert_with(|| self.search(start).into()).clone()
    }

    fn search(&self, start: Term) -> Vec<Term> {
        let (mut found, mut next) = (vec![start], 0);
        while let Some(&(holder, is_negated)) = found.get(next) {
            for &from in self.copies.get(&holder).into_iter().flatten().take(MOST_HOLDERS) {
                let from = negated(from, is_negated);
                if found.len() < MOST_HOLDERS
                    && !matches!(from.0, Holder::Constant(_))
                    && !found.contains(&from)
                {
                    found.push(from);
                }
            }
            next += 1;
        }
        found
    }

    /// The first holder on the way back from `term` that is more than a copy of one other.
    fn root(&self, term: Term) -> Term {
        let source = |&(holder, is_negated): &Term| match self.copies.get(&holder)?[..] {
            [only] if !self.sums.contains_key(&holder) => Some(negated(only, is_negated)),
            _ => None,
        };
        std::iter::successors(Some(term), source).take(MOST_HOLDERS).last().unwrap_or(term)
    }

    /// Whether one of the two may hold the other's value. Nothing cancels with zero.
    fn may_equal(&self, a: Term, b: Term) -> bool {
        let (a, b) = (self.root(a), self.root(b));
        a.0 != Holder::Constant(0) && (self.origins(a).contains(&b) || self.origins(b).contains(&a))
    }

    /// The holders that `terms` may get their values from.
    fn holders(&self, terms: [Term; 2]) -> impl Iterator<Item = Holder> {
        terms.into_iter().flat_map(|term| self.origins(term).to_vec()).map(|(holder, _)| holder)
    }

    /// Each sum's holder and terms, with the terms in both orders.
    fn all_sums(&self) -> impl Iterator<Item = (Holder, Term, Term)> {
        self.sums.iter().flat_map(|(&to, sums)| sums.iter().flat_map(move |&[a, b]| [(to, a, b), (to, b, a)]))
    }

    fn cancellations(&self) -> Vec<Cancellation> {
        let mut found = Vec::new();
        for (difference, whole, part) in self.all_sums() {
            for &(sum, is_negated) in &*self.origins(whole) {
                for &[a, b] in self.sums.get(&sum).into_iter().flatten() {
                    let orders = [(a, b), (b, a)].into_iter();
                    let cancelling =
                        orders.filter(|&(term, _)| self.may_equal(negated(term, !is_negated), part));
                    found.extend(cancelling.map(|(cancelled, rest)| Cancellation {
                        difference,
                        sum,
                        cancelled,
                        rest,
                    }));
                }
            }
        }
        found
    }

    fn is_product(&self, term: Term) -> bool {
        self.origins(term).iter().any(|(holder, _)| self.products.contains_key(holder))
    }

    /// The holders whose values must be exact.
    fn protected(&self) -> HashSet<Holder> {
        let (cancellations, mut protected) = (self.cancellations(), HashSet::new());
        let mut protect = |it: &Cancellation| {
            protected.extend(self.holders([it.cancelled, it.rest]).chain([it.sum, it.difference]));
        };
        let mut by_difference = HashMap::<_, Vec<_>>::new();
        for it in &cancellations {
            by_difference.entry(it.difference).or_default().push(it);
            if matches!(self.root(it.cancelled).0, Holder::Constant(_)) || !self.is_product(it.rest) {
                protect(it);
            }
        }
        // The rounding error is what is left when the other term is taken away too. The two are the parts of a split.
        let mut parts = HashSet::new();
        for (error, whole, part) in self.all_sums() {
            for it in self.origins(whole).iter().filter_map(|(holder, _)| by_difference.get(holder)).flatten()
            {
                if [false, true].into_iter().any(|negate| self.may_equal(negated(it.rest, negate), part)) {
                    protect(it);
                    parts.extend([it.difference, error]);
                }
            }
        }
        // Dekker's product adds up the products of such parts.
        let is_part = |&factor: &Term| self.origins(factor).iter().any(|(at, _)| parts.contains(at));
        for (sum, product, other) in self.all_sums().filter(|_| !parts.is_empty()) {
            let origins = self.origins(product);
            let mut products = origins.iter().filter_map(|(holder, _)| self.products.get(holder)).flatten();
            if products.any(|factors| factors.iter().all(is_part)) {
                protected.extend(self.holders([product, other]).chain([sum]));
            }
        }
        // `a.mul_add(b, -(a * b))` is the rounding error of the product.
        for &(error, factors, addend) in &self.fused {
            let magnitudes = HashSet::<Holder>::from_iter(self.holders(factors));
            let is_shared = |&factor| self.origins(factor).iter().any(|(at, _)| magnitudes.contains(at));
            for &(product, _) in &*self.origins(addend) {
                if self.products.get(&product).into_iter().flatten().any(|own| own.iter().all(is_shared)) {
                    protected.extend([product, error]);
                }
            }
        }
        protected.into_iter().chain(parts).collect()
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
