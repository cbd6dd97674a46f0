//! Runs IR on the CPU. It is the reference that passes and GPUs are tested against.
//!
//! Functions are flattened to jumps, and calls use a stack on the heap, so recursion may go deep.

mod code;
mod workgroup;

use std::ops::Range;
use std::sync::atomic::Ordering::{Relaxed, SeqCst};
use std::sync::atomic::{AtomicBool, AtomicU32};
use std::sync::{Mutex, PoisonError};

use self::code::{Code, Instruction};
use crate::ir::{Access, Address, AtomicOp, MemoryKind, Module, Operation, Reg, Site, Stmt, Type, Value};

/// The most bytes that one thread's call frames may take, unless it is [watched](Interpreter::watched).
pub const STACK_LIMIT: usize = 64 << 20;

/// What private memory holds until it is written, so that a read of it shows.
const UNWRITTEN: u32 = 0xdead_beef;

/// Why a thread stopped early.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
pub enum Fault {
    /// A check failed, or a call took the stack past [`STACK_LIMIT`].
    #[error("{}:{}:{}: {}", .0.file, .0.line, .0.column, .0.message)]
    Failed(Site),
    /// The run was [cancelled](Interpreter::watched).
    #[error("the run was cancelled")]
    Cancelled,
    /// The thread met a [`Stmt::Foreign`] that needs a GPU, or a host that it has not been given.
    #[error("the interpreter cannot do the operation {0:?}")]
    Foreign(Operation),
    /// An access lay outside its memory, or outside the thread's own element.
    #[error("`{function}` accessed words {words:?} of `{memory}`, but thread {thread} has only {allowed:?}")]
    OutOfRange {
        /// The function's name.
        function: String,
        /// The memory's name.
        memory: String,
        /// The thread's index.
        thread: u32,
        /// The words accessed.
        words: Range<u64>,
        /// The words that the thread may access.
        allowed: Range<u64>,
    },
}

/// Runs an operation of the module's host: it takes the operation's number and operands, and fills in its results. It
/// returns false if it does not know the operation.
pub type HostOperations<'a> = dyn Fn(u32, &[u32], &mut [u32]) -> bool + Sync + 'a;

/// A module made ready to run. Any number of CPU threads can share it.
pub struct Interpreter<'a> {
    module: &'a Module,
    code: Vec<Code<'a>>,
    uniforms: &'a [u32],
    buffers: &'a [&'a [AtomicU32]],
    stack_limit: usize,
    cancelled: &'a AtomicBool,
    subgroup_size: u32,
    host: &'a HostOperations<'a>,
}

/// A running function.
#[derive(Clone, Copy)]
struct Frame<'a> {
    code: &'a Code<'a>,
    /// The next instruction.
    position: usize,
    /// Where its registers start in [`Thread::registers`].
    base: usize,
    /// The caller's registers that receive its results.
    results: &'a [Reg],
}

struct Thread<'a> {
    interpreter: &'a Interpreter<'a>,
    index: u32,
    /// The words of every memory.
    memories: &'a [&'a [AtomicU32]],
    frame: Frame<'a>,
    callers: Vec<Frame<'a>>,
    /// The registers of every frame.
    registers: Vec<u32>,
}

impl<'a> Interpreter<'a> {
    /// Prepares a verified `module`. `uniforms` and `buffers` must be as many as it declares.
    pub fn new(module: &'a Module, uniforms: &'a [u32], buffers: &'a [&'a [AtomicU32]]) -> Self {
        static NEVER: AtomicBool = AtomicBool::new(false);
        let code = module.functions.iter().map(Code::new).collect();
        let (stack_limit, cancelled, host) = (STACK_LIMIT, &NEVER, &|_, _: &_, _: &mut _| false);
        Self { module, code, uniforms, buffers, stack_limit, cancelled, subgroup_size: 1, host }
    }

    /// Cuts each workgroup into subgroups of `size` lanes, a power of two. Otherwise each thread is a subgroup.
    pub fn with_subgroups(self, size: u32) -> Self {
        let workgroup_size = self.module.workgroup_size.unwrap_or(1);
        Self { subgroup_size: size.min(workgroup_size.next_power_of_two()), ..self }
    }

    /// Hands each [`Operation::Host`] to `host`.
    pub fn with_host(self, host: &'a HostOperations<'a>) -> Self {
        Self { host, ..self }
    }

    /// Gives each thread `stack_limit` bytes of call frames, and stops it soon after `cancelled` is set.
    pub fn watched(self, stack_limit: usize, cancelled: &'a AtomicBool) -> Self {
        Self { stack_limit, cancelled, ..self }
    }

    /// Runs `threads` one after another, up to the first fault. If the module has workgroups, it runs those that start
    /// among `threads`, and the threads of each take turns from barrier to barrier.
    pub fn run(&self, threads: Range<u32>) -> Result<(), Fault> {
        let size = self.module.workgroup_size.unwrap_or(1);
        let (common, own) = (self.allocate(false), Vec::from_iter((0..size).map(|_| self.allocate(true))));
        let memories = Vec::from_iter(own.iter().map(|own| {
            let others =
                own.iter().zip(&common).map(|(own, common)| if own.is_empty() { common } else { own });
            Vec::from_iter(self.buffers.iter().copied().chain(others.map(Vec::as_slice)))
        }));
        let code = &self.code[self.module.entry.index()];
        let frame = Frame { code, position: 0, base: 0, results: &[] };
        let mut group = Vec::from_iter(memories.iter().map(|memories| Thread {
            interpreter: self,
            index: 0,
            memories,
            frame,
            callers: Vec::new(),
            registers: vec![0; code.function.registers.len()],
        }));
        for first in threads.filter(|thread| thread % size == 0) {
            for (lane, thread) in (0..).zip(&mut group) {
                (thread.index, thread.frame) = (first + lane, frame);
                thread.set(code.function.parameters[0], thread.index);
            }
            self.run_workgroup(&mut group)?;
        }
        Ok(())
    }

    /// Allocates the memories that follow the buffers: the private ones if `private` is set, and otherwise the rest.
    fn allocate(&self, private: bool) -> Vec<Vec<AtomicU32>> {
        let words = |kind: &MemoryKind| match (kind, private) {
            (MemoryKind::Constant(words), false) => words.clone(),
            (MemoryKind::Private { words }, true) | (MemoryKind::Workgroup { words, .. }, false) => {
                vec![UNWRITTEN; *words as usize]
            }
            _ => Vec::new(),
        };
        let memories = self.module.memories[self.buffers.len()..].iter();
        memories.map(|memory| words(&memory.kind).into_iter().map(AtomicU32::new).collect()).collect()
    }
}

impl<'a> Thread<'a> {
    /// Runs to the end, or up to the statement that it returns, which involves other threads.
    fn run(&mut self) -> Result<Option<&'a Stmt>, Fault> {
        loop {
            let code = self.frame.code;
            self.frame.position += 1;
            match &code.instructions[self.frame.position - 1] {
                &Instruction::Op { to, op, from, ty, operands: [a, b, c] } => {
                    let bits = op.evaluate(from, ty, [self.get(a), self.get(b), self.get(c)]);
                    self.set(to, bits.unwrap_or_default());
                }
                Instruction::Branch { selector, sorted_cases, otherwise } => {
                    let case = sorted_cases.binary_search_by_key(&self.get(*selector), |case| case.0);
                    self.frame.position = code.targets[case.map_or(*otherwise, |case| sorted_cases[case].1)];
                }
                Instruction::Jump(_) | Instruction::Other(Stmt::Call { .. })
                    if self.interpreter.cancelled.load(Relaxed) =>
                {
                    return Err(Fault::Cancelled);
                }
                Instruction::Jump(target) => self.frame.position = code.targets[*target],
                Instruction::Other(Stmt::Return(values)) => {
                    let Some(caller) = self.callers.pop() else { return Ok(None) };
                    self.pass(values, self.frame.results, caller.base);
                    self.registers.truncate(self.frame.base);
                    self.frame = caller;
                }
                &Instruction::Other(
                    stmt @ (Stmt::Barrier(_) | Stmt::Foreign { operation: Operation::Subgroup(_), .. }),
                ) => return Ok(Some(stmt)),
                Instruction::Other(stmt) => self.execute(stmt)?,
            }
        }
    }

    fn execute(&mut self, stmt: &'a Stmt) -> Result<(), Fault> {
        let sites = &self.interpreter.module.sites;
        match stmt {
            Stmt::Load { to, from } => {
                for (&reg, word) in to.iter().zip(self.words(from, to.len())?) {
                    self.set(
                        reg,
                        as_type(self.frame.code.function.type_of(Value::Reg(reg)), word.load(Relaxed)),
                    );
                }
            }
            Stmt::Store { to, values } => {
                for (&value, word) in values.iter().zip(self.words(to, values.len())?) {
                    word.store(self.get(value), Relaxed);
                }
            }
            Stmt::Atomic { to, op, cell, operands } => self.atomic(to, *op, cell, operands)?,
            Stmt::Fence => std::sync::atomic::fence(SeqCst),
            Stmt::Call { to, function, arguments, site } => {
                let (code, base) = (&self.interpreter.code[function.index()], self.registers.len());
                if size_of_val(&self.registers[..]) + size_of_val(&self.callers[..])
                    > self.interpreter.stack_limit
                {
                    let message = Site::overflow_message(&code.function.name);
                    return Err(Fault::Failed(Site { message, ..sites[site.index()].clone() }));
                }
                self.registers.resize(base + code.function.registers.len(), 0);
                self.pass(arguments, &code.function.parameters, base);
                self.callers
                    .push(std::mem::replace(&mut self.frame, Frame { code, position: 0, base, results: to }));
            }
            Stmt::Check { holds, site } if self.get(*holds) == 0 => {
                return Err(Fault::Failed(sites[site.index()].clone()));
            }
            &Stmt::Foreign { ref to, operation, ref operands, .. } => {
                let operands = Vec::from_iter(operands.iter().map(|&operand| self.get(operand)));
                let mut results = vec![0; to.len()];
                match operation {
                    Operation::Host(number) if (self.interpreter.host)(number, &operands, &mut results) => {}
                    Operation::Double(op) => results = op.evaluate(&operands).to_vec(),
                    _ => return Err(Fault::Foreign(operation)),
                }
                to.iter().zip(results).for_each(|(&reg, word)| self.set(reg, word));
            }
            _ => {}
        }
        Ok(())
    }

    fn atomic(&mut self, to: &[Reg], op: AtomicOp, cell: &Address, operands: &[Value]) -> Result<(), Fault> {
        /// Memory is an array of 32-bit atomics, so a 64-bit operation takes this lock.
        static WIDE: Mutex<()> = Mutex::new(());
        let Some(ty) = self.frame.code.function.cell_type(to) else { return Ok(()) };
        let joined =
            |words: &[Value]| words.iter().rfold(0, |high, &word| high << 32 | u64::from(self.get(word)));
        let mut values = operands.chunks(to.len()).map(joined);
        let operands = [(); 2].map(|()| values.next().unwrap_or(0));
        let old = match self.words(cell, to.len())? {
            [low, high] => {
                let _held = WIDE.lock().unwrap_or_else(PoisonError::into_inner);
                let old = u64::from(high.load(Relaxed)) << 32 | u64::from(low.load(Relaxed));
                let new = op.evaluate(ty, old, operands);
                low.store(new as u32, Relaxed);
                high.store((new >> 32) as u32, Relaxed);
                old
            }
            words => {
                words[0].update(Relaxed, Relaxed, |old| op.evaluate(ty, old.into(), operands) as u32).into()
            }
        };
        let result = op.result(old, operands);
        to.iter().zip([result as u32, (result >> 32) as u32]).for_each(|(&reg, word)| self.set(reg, word));
        Ok(())
    }

    /// Copies values of the current frame to registers of the frame at `base`.
    fn pass(&mut self, values: &[Value], to: &[Reg], base: usize) {
        for (&value, reg) in values.iter().zip(to) {
            self.registers[base + reg.index()] = self.get(value);
        }
    }

    fn words(&self, address: &Address, count: usize) -> Result<&'a [AtomicU32], Fault> {
        let memory = &self.interpreter.module.memories[address.memory.index()];
        let all = self.memories[address.memory.index()];
        let mut allowed = 0..all.len() as u64;
        if let MemoryKind::Buffer { access: Access::Own, element_words } = memory.kind {
            let start = u64::from(self.index) * u64::from(element_words);
            allowed = start..allowed.end.min(start + u64::from(element_words));
        }
        let start =
            u64::from(self.get(address.index)) * u64::from(address.stride) + u64::from(address.offset);
        let words = start..start + count as u64;
        if words.start < allowed.start || words.end > allowed.end {
            let (function, memory) = (self.frame.code.function.name.clone(), memory.name.clone());
            return Err(Fault::OutOfRange { function, memory, thread: self.index, words, allowed });
        }
        Ok(&all[words.start as usize..words.end as usize])
    }

    #[inline]
    fn get(&self, value: Value) -> u32 {
        match value {
            Value::Reg(reg) => self.registers[self.frame.base + reg.index()],
            Value::Const(_, bits) => bits,
            Value::Uniform(ty, word) => as_type(ty, self.interpreter.uniforms[word as usize]),
        }
    }

    #[inline]
    fn set(&mut self, reg: Reg, bits: u32) {
        self.registers[self.frame.base + reg.index()] = bits;
    }
}

/// A word of memory as a value of type `ty`.
pub(crate) fn as_type(ty: Type, word: u32) -> u32 {
    if ty == Type::Bool { (word != 0).into() } else { word }
}
