//! The entry point of a suspended shader, which does for the kernel what raywarp's runtime otherwise does.

use naga::{
    AtomicFunction, Barrier, BinaryOperator as Binary, Binding, BuiltIn, Expression, Function, Handle,
    Literal, MathFunction, Module, Scalar, Span, Statement, TypeInner, VectorSize,
};
use raywarp_compiler::passes::{Control, StateHeader};
use raywarp_compiler::shader::Body;

use super::Protocol;
use super::state::{STATE, Variables, binary, constant, min, when};
use crate::visit::{Expr, argument};

/// The word that is 0 before the first dispatch, and afterwards [`UNDER_WAY`] or [`DONE`].
const PHASE: u32 = 3;
const UNDER_WAY: u32 = 1;
const DONE: u32 = 2;
/// The word that counts the workgroups which have come to the end of this dispatch.
const ARRIVED: u32 = 4;

/// The fuel that all persistent threads share unless the host sets it, and the fewest and the most that it is divided
/// by. A limit on the whole keeps a dispatch short even where threads wait for each other's accesses to slow memory.
const SHARED_FUEL: u32 = 1 << 29;
const SHARERS: [u32; 2] = [1 << 12, 1 << 18];

/// The limits of [`Control::Fuel`] and [`Control::Threads`].
const MAX_FUEL: u32 = 1 << 30;
const MAX_THREADS: u32 = 1 << 31;

/// Writes the entry point that runs `kernel` as a persistent thread, which saves `saved_words`.
pub(super) fn write(
    module: &mut Module,
    variables: Variables,
    kernel: Handle<Function>,
    protocol: &Protocol,
    saved_words: u32,
) -> Function {
    let inner = TypeInner::Vector { size: VectorSize::Tri, scalar: Scalar::U32 };
    let triple = module.types.insert(naga::Type { name: None, inner }, Span::UNDEFINED);
    let mut entry = Entry { body: Body::new("main"), variables };
    let [id, counts, local_index] = [
        ("raywarp_group", triple, BuiltIn::WorkGroupId),
        ("raywarp_groups", triple, BuiltIn::NumWorkGroups),
        ("raywarp_index", variables.word, BuiltIn::LocalInvocationIndex),
    ]
    .map(|(name, ty, built_in)| argument(&mut entry.body, name, ty, Some(Binding::BuiltIn(built_in))));
    let [id, counts] = [id, counts].map(|vector| [0, 1, 2].map(|axis| entry.body.member(vector, axis)));
    let plane = entry.multiply_add(id[2], counts[1], id[1]);
    let group = entry.multiply_add(plane, counts[0], id[0]);
    let (all_groups, is_too_many) = entry.count_groups(counts, protocol.workgroup_size);

    // As many workgroups are persistent as the buffer has room for. The others have nothing to do.
    let (length, zero) = (variables.length(&mut entry.body), constant(&mut entry.body, 0));
    let header = constant(&mut entry.body, Protocol::HEADER_BYTES / 4);
    let header = min(&mut entry.body, length, header);
    let room = entry.binary(Binary::Subtract, length, header);
    let room =
        entry.with(Binary::Divide, room, (protocol.thread_bytes / 4).saturating_mul(protocol.workgroup_size));
    let groups = min(&mut entry.body, room, all_groups);
    let groups = entry.select(is_too_many, zero, groups);

    let is_stuck = entry.with(Binary::Equal, groups, 0);
    entry.when(is_stuck, |entry| {
        let [many, small] =
            [Protocol::TOO_MANY, Protocol::TOO_SMALL].map(|code| constant(&mut entry.body, code));
        let failure = entry.select(is_too_many, many, small);
        entry.store(Protocol::FAILURE, failure);
    });
    let is_persistent = entry.binary(Binary::Less, group, groups);
    entry.when(is_persistent, |entry| {
        let phase = entry.load(PHASE);
        let has_work = entry.with(Binary::NotEqual, phase, DONE);
        entry.when(has_work, |entry| {
            let [size, one] = [protocol.workgroup_size, 1].map(|word| constant(&mut entry.body, word));
            let (is_fresh, capacity) =
                (entry.with(Binary::Equal, phase, 0), entry.with(Binary::Subtract, length, STATE));
            let persistent = entry.binary(Binary::Multiply, groups, size);
            let controls = [
                (Control::Fuel, entry.fuel(persistent)),
                (Control::Fresh, entry.select(is_fresh, one, zero)),
                (Control::PersistentThreads, persistent),
                // An embedded kernel takes itself for the first thread of its dispatch.
                (Control::FirstPersistentThread, entry.multiply_add(group, size, local_index)),
                (Control::FirstThread, zero),
                (Control::Threads, entry.binary(Binary::Multiply, all_groups, size)),
                (Control::Capacity, capacity),
                (Control::StateLimit, capacity),
                (Control::StackLimit, capacity),
            ];
            let saved = entry.with(Binary::Multiply, persistent, saved_words);
            let stacks_start = entry.with(Binary::Add, saved, StateHeader::WORDS as u32);
            let first_control = variables.uniform_words - Control::WORDS as u32;
            let controls = controls.map(|(control, value)| (first_control + control as u32, value));
            for (word, value) in
                (0..).zip(counts).chain(controls).chain([(variables.uniform_words, stacks_start)])
            {
                let pointer = variables.uniform(&mut entry.body, word);
                entry.body.store(pointer, value);
            }
            entry.body.push(Statement::Call { function: kernel, arguments: Vec::new(), result: None });
        });
        entry.body.push(Statement::MemoryBarrier(Barrier::STORAGE));
        entry.body.push(Statement::ControlBarrier(Barrier::WORK_GROUP));
        let is_first = entry.with(Binary::Equal, local_index, 0);
        entry.when(is_first, |entry| {
            let earlier = entry.atomic(AtomicFunction::Add, ARRIVED, 1);
            let arrived = entry.with(Binary::Add, earlier, 1);
            let is_last = entry.binary(Binary::Equal, arrived, groups);
            entry.when(is_last, Entry::end_dispatch);
        });
    });
    entry.body.push(Statement::Return { value: None });
    entry.body.finish()
}

struct Entry {
    body: Body,
    variables: Variables,
}

impl Entry {
    /// The workgroups in the dispatch, and whether they have too many threads, in which case the count may have wrapped.
    fn count_groups(&mut self, counts: [Expr; 3], workgroup_size: u32) -> (Expr, Expr) {
        let floats = counts.map(|expr| self.body.expr(Expression::As { expr, target: Scalar::F32 }));
        let [count, estimate] = [counts, floats].map(|[x, y, z]| {
            let area = self.binary(Binary::Multiply, x, y);
            self.binary(Binary::Multiply, area, z)
        });
        let limit = MAX_THREADS / workgroup_size;
        let beyond = self.body.expr(Expression::Literal(Literal::F32(1.5 * limit as f32)));
        let (has_wrapped, is_over) =
            (self.binary(Binary::Greater, estimate, beyond), self.with(Binary::Greater, count, limit));
        (count, self.binary(Binary::LogicalOr, has_wrapped, is_over))
    }

    /// The fuel for each of this many persistent threads.
    fn fuel(&mut self, persistent: Expr) -> Expr {
        let given = self.load(Protocol::FUEL);
        let [shared, fewest, sharers, most] =
            [SHARED_FUEL, SHARERS[0], SHARERS[1], MAX_FUEL].map(|word| constant(&mut self.body, word));
        let sharers = self.body.expr(Expression::Math {
            fun: MathFunction::Clamp,
            arg: persistent,
            arg1: Some(fewest),
            arg2: Some(sharers),
            arg3: None,
        });
        let default = self.binary(Binary::Divide, shared, sharers);
        let (is_unset, bounded) = (self.with(Binary::Equal, given, 0), min(&mut self.body, given, most));
        self.select(is_unset, default, bounded)
    }

    /// Tells the host whether to go on, and readies the next dispatch. Every other persistent thread has finished the dispatch.
    fn end_dispatch(&mut self) {
        let suspended = self.atomic(AtomicFunction::Exchange { compare: None }, STATE + StateHeader::OVER, 0);
        let failure = self.atomic(AtomicFunction::InclusiveOr, Protocol::FAILURE, 0);
        let (is_sound, is_suspended) =
            (self.with(Binary::Equal, failure, 0), self.with(Binary::NotEqual, suspended, 0));
        let goes_on = self.binary(Binary::LogicalAnd, is_sound, is_suspended);
        for (word, [yes, no]) in [(Protocol::UNFINISHED, [1, 0]), (PHASE, [UNDER_WAY, DONE])] {
            let [yes, no] = [yes, no].map(|word| constant(&mut self.body, word));
            let value = self.select(goes_on, yes, no);
            self.store(word, value);
        }
        self.variables.store(&mut self.body, ARRIVED, 0);
    }

    fn load(&mut self, word: u32) -> Expr {
        let pointer = self.variables.cell(&mut self.body, word);
        self.body.load(pointer)
    }

    fn store(&mut self, word: u32, value: Expr) {
        let pointer = self.variables.cell(&mut self.body, word);
        self.body.store(pointer, value);
    }

    fn atomic(&mut self, fun: AtomicFunction, word: u32, value: u32) -> Expr {
        let (pointer, value) = (self.variables.cell(&mut self.body, word), constant(&mut self.body, value));
        self.variables.atomic(&mut self.body, fun, pointer, value)
    }

    fn binary(&mut self, op: Binary, left: Expr, right: Expr) -> Expr {
        binary(&mut self.body, op, left, right)
    }

    /// `op` with a constant on its right.
    fn with(&mut self, op: Binary, left: Expr, right: u32) -> Expr {
        let right = constant(&mut self.body, right);
        self.binary(op, left, right)
    }

    fn multiply_add(&mut self, a: Expr, b: Expr, c: Expr) -> Expr {
        let product = self.binary(Binary::Multiply, a, b);
        self.binary(Binary::Add, product, c)
    }

    fn select(&mut self, condition: Expr, accept: Expr, reject: Expr) -> Expr {
        self.body.expr(Expression::Select { condition, accept, reject })
    }

    fn when(&mut self, condition: Expr, then: impl FnOnce(&mut Self)) {
        let variables = self.variables;
        when(&mut self.body, condition, |body| {
            let mut inner = Self { body: std::mem::take(body), variables };
            then(&mut inner);
            *body = inner.body;
        });
    }
}
