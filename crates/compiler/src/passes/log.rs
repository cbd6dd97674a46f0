//! Makes a kernel write what it [prints](Operation::Print) to a buffer, for its host to format.

use super::emit::{expand, word_at};
use crate::ir::{Access, Address, Builder, MemoryKind, Module, Op, Operation, Stmt, Type, Value};

/// The words in one record of a log: the thread, the site of the print, and the two words of its value. The log's first
/// word counts the records that threads had to write, and the records follow the first record's room.
pub const RECORD_WORDS: u32 = 4;

/// Adds a log with room for `records` as the last buffer, and makes each print append to it.
pub fn record_prints(module: &mut Module, records: u32) {
    let log = module.add_buffer("log", Access::Atomic, 1);
    let thread = word_at(module.add_memory("thread", MemoryKind::Private { words: 1 }), 0, 0);
    for (function, id) in module.functions.iter_mut().zip(0..) {
        let (mut code, mut body) = Builder::editing(std::mem::take(function));
        expand(&mut body, |stmt| {
            let Stmt::Foreign { operation: Operation::Print(site), operands, .. } = stmt else { return None };
            Some(code.nested(|code| {
                // Once the log has overflowed, the count stands still, and so cannot wrap around.
                let count = code.load_word(word_at(log, 0, 0));
                code.when(Op::Le, count, records, |code| {
                    let record = code.atomic_add(word_at(log, 0, 0), 1);
                    code.when(Op::Lt, record, records, |code| {
                        let head = [code.load_word(thread), Value::u32(site.0)];
                        let words = operands.iter().map(|&word| code.bitcast(Type::U32, word));
                        let values = Vec::from_iter(head.into_iter().chain(words));
                        let to = Address {
                            memory: log,
                            index: record,
                            stride: RECORD_WORDS,
                            offset: RECORD_WORDS,
                        };
                        code.block.push(Stmt::Store { to, values });
                    });
                });
            }))
        });
        if id == module.entry.0 {
            code.store_word(thread, code.function.parameters[0]);
        }
        code.block.extend(body);
        *function = code.into_function();
    }
}
