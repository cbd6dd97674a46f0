//! A stack that can move with its thread at any depth, as one that regroups must: a linked list of frames in a buffer.
//!
//! A frame is the address of the one below or 0, then its tag if it has one, and then its words. Popped frames go to a
//! list of spare ones, which the next thread inherits. A thread never waits for memory. A call that can get no frame
//! goes to a copy of the function that does not regroup, and that gets an ordinary stack later.

use super::cycle::Cycle;
use super::stack::Stack;
use super::storage::FramePool;
use crate::ir::{
    Address, Builder, Function, FunctionId, Label, MemoryId, Module, Op, Reg, SiteId, Stmt, Type, Value,
};
use crate::passes::emit::{expand, word_at};

pub(super) struct Linked {
    frames: MemoryId,
    /// The word that holds the address of the first spare frame.
    spare: Address,
    frame_words: u32,
    /// The address of the frame on top, and the words in all the frames.
    top: Reg,
    words: Reg,
    stack_limit: Value,
    overflow: SiteId,
}

/// Makes each call of the function `id` first ask for a spare frame, and go to a copy of the function if it gets none.
/// Returns the function that asks, whose body [`Linked::new`] writes.
pub(super) fn add_fallback(
    module: &mut Module,
    id: FunctionId,
    site: SiteId,
    pool: &FramePool,
) -> FunctionId {
    let [fallback, reserve] = [0, 1].map(|offset| FunctionId(module.functions.len() as u32 + offset));
    let mut copy = module.functions[id.index()].clone();
    expand(&mut copy.body, |stmt| match stmt.clone() {
        Stmt::Call { to, function, arguments, site } if function == id => {
            Some(vec![Stmt::Call { to, function: fallback, arguments, site }])
        }
        _ => None,
    });
    module.functions.push(copy);

    // A recursion that turns out to need no frames leaves this as it is. The load keeps it from being reordered.
    let mut code = Builder::default();
    code.load_word(pool.next_spare());
    code.block.push(Stmt::Return(vec![Value::bool(true)]));
    module.functions.push(Function {
        name: "reserve".into(),
        results: vec![Type::Bool],
        ..code.into_function()
    });

    let (mut code, body) = Builder::editing(std::mem::take(&mut module.functions[id.index()]));
    let has_frame = code.function.register(Type::Bool);
    code.block.push(Stmt::Call { to: vec![has_frame], function: reserve, arguments: Vec::new(), site });
    let fall_back = |code: &mut Builder| {
        let to =
            Vec::from_iter(code.function.results.clone().into_iter().map(|ty| code.function.register(ty)));
        let [results, arguments] =
            [&to, &code.function.parameters].map(|regs| regs.iter().copied().map(Value::Reg).collect());
        code.block.extend([Stmt::Call { to, function: fallback, arguments, site }, Stmt::Return(results)]);
    };
    code.branch(has_frame, |_| {}, fall_back);
    code.block.extend(body);
    module.functions[id.index()] = code.into_function();
    reserve
}

impl Linked {
    /// Appends the code that starts a stack for frames of up to `saved_words`, and describes it in `cycle`.
    pub fn new(
        module: &mut Module,
        code: &mut Builder,
        (pool, reserve): (&mut FramePool, FunctionId),
        saved_words: u32,
        cycle: &mut Cycle,
    ) -> Self {
        let (spare, frame_words) = (pool.next_spare(), 1 + saved_words);
        pool.frame_words.push(frame_words);
        cycle.frame_words = saved_words;
        let reserve = &mut module.functions[reserve.index()];
        *reserve = Function { name: reserve.name.clone(), ..reserving(pool, spare, frame_words) };
        Self {
            frames: pool.frames,
            spare,
            frame_words,
            top: code.variable("top", 0),
            words: code.variable("words", 0),
            stack_limit: pool.stack_limit,
            overflow: cycle.add_overflow(module),
        }
    }

    fn word(&self, offset: u32) -> Address {
        word_at(self.frames, self.top, offset)
    }
}

/// A function that allocates a spare frame unless there is one, and returns whether there is one then.
fn reserving(pool: &FramePool, spare: Address, frame_words: u32) -> Function {
    let mut code = Builder::default();
    code.function.results = vec![Type::Bool];
    let answer = |code: &mut Builder, answer| code.block.push(Stmt::Return(vec![Value::bool(answer)]));
    let first = code.load_word(spare);
    code.when(Op::Ne, first, 0, |code| answer(code, true));
    // The counter stops soon after the buffer is full, so it cannot wrap around.
    let counter = word_at(pool.frames, 0, 0);
    let used = code.load_word(counter);
    code.when(Op::Lt, pool.capacity, used, |code| answer(code, false));
    let used = code.atomic_add(counter, frame_words);
    let end = code.binary(Op::Add, used, frame_words);
    code.when(Op::Lt, pool.capacity, end, |code| answer(code, false));
    // The counter is the first word, and the new frame's link is still 0.
    let frame = code.binary(Op::Add, used, 1);
    code.store_word(spare, frame);
    answer(&mut code, true);
    code.into_function()
}

impl Stack for Linked {
    fn push(&self, code: &mut Builder, saved: &[Reg], tag: Option<u32>, _: Label) {
        code.update(self.words, Op::Add, self.frame_words);
        let holds = code.binary(Op::Le, self.words, self.stack_limit);
        code.block.push(Stmt::Check { holds, site: self.overflow });
        let (below, frame) = (code.copy(self.top.into()), code.load_word(self.spare));
        code.assign(self.top, frame);
        let second = code.load_word(self.word(0));
        code.store_word(self.spare, second);
        let values =
            [below].into_iter().chain(tag.map(Value::u32)).chain(saved.iter().copied().map(Value::Reg));
        code.block.push(Stmt::Store { to: self.word(0), values: values.collect() });
    }

    fn pop(&self, code: &mut Builder, saved: &[Reg], is_tagged: bool) {
        code.update(self.words, Op::Sub, self.frame_words);
        let from = self.word(1 + u32::from(is_tagged));
        code.block.extend((!saved.is_empty()).then(|| Stmt::Load { to: saved.to_vec(), from }));
        let (below, second) = (code.load_word(self.word(0)), code.load_word(self.spare));
        code.store_word(self.word(0), second);
        code.store_word(self.spare, self.top);
        code.assign(self.top, below);
    }

    fn tag(&self, code: &mut Builder) -> Value {
        code.load_word(self.word(1))
    }

    fn break_if_empty(&self, code: &mut Builder, label: Label) {
        code.break_when(Op::Eq, self.top, 0, label);
    }
}
