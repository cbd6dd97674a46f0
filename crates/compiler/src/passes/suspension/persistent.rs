//! A persistent thread: its registers, and its loop over the kernel's threads.

use crate::ir::{Address, Builder, Function, Op, Reg, SiteId, Type, Value};
use crate::passes::emit::word_at;
use crate::passes::inline::inline_call;
use crate::passes::recursion::StackPool;
use crate::passes::state::{Control, StateHeader};

/// The registers that every part of a suspended kernel's entry uses.
pub(super) struct PersistentThread {
    /// Its number in the launch.
    pub number: Reg,
    /// Its number modulo the size of a workgroup, which no other persistent thread of its workgroup has.
    pub local_index: Value,
    /// The thread of the kernel that it is running, counted from [`Control::FirstThread`].
    pub thread: Reg,
    /// The fuel that it has left in this dispatch, an `I32`.
    pub fuel: Reg,
    /// How many of the kernel's threads it has finished in this dispatch.
    pub finished: Reg,
    /// The site of the loop over the kernel's threads.
    pub site: SiteId,
    /// The word that is set once any member of the workgroup has been suspended. A workgroup with barriers has none,
    /// since its members are suspended together.
    pub flag: Option<Address>,
}

impl PersistentThread {
    /// Starts the new entry, with the code that runs at the start of each dispatch.
    pub fn start(
        kernel: &Function,
        pool: &StackPool,
        site: SiteId,
        flag: Option<Address>,
    ) -> (Builder, Self) {
        let (mut code, index) = Builder::entry(&kernel.name);
        let number = code.binary(Op::Add, index, Control::FirstPersistentThread.value(pool.controls));
        let fuel = code.bitcast(Type::I32, Control::Fuel.value(pool.controls));
        let persistent = Self {
            number: code.variable("persistent", number),
            local_index: code.binary(Op::Rem, number, pool.workgroup_size),
            thread: code.function.register(Type::U32),
            fuel: code.variable("fuel", fuel),
            finished: code.variable("finished", 0),
            site,
            flag,
        };
        (code, persistent)
    }

    /// Appends the loop that takes the kernel's threads from a shared counter, and runs each.
    pub fn run_threads(&self, code: &mut Builder, kernel: &Function, pool: &StackPool) {
        code.repeat(self.site, |code, label| {
            let next = code.atomic_add(word_at(pool.state, 0, StateHeader::NEXT_THREAD), 1);
            code.assign(self.thread, next);
            code.break_when(Op::Le, Control::Threads.value(pool.controls), self.thread, label);
            self.run_thread(code, kernel, pool);
            code.update(self.finished, Op::Add, 1);
        });
    }

    /// Appends the kernel, for the thread in [`Self::thread`].
    pub fn run_thread(&self, code: &mut Builder, kernel: &Function, pool: &StackPool) {
        let index = code.binary(Op::Add, Control::FirstThread.value(pool.controls), self.thread);
        inline_call(code, kernel, &[], &[index]);
    }
}
