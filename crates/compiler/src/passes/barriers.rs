//! Makes a kernel notice by itself a barrier that only some threads of a workgroup reach.
//!
//! A [suspended](super::suspend) kernel lets its threads wait at different barriers, so whatever runs it cannot tell.

use super::emit::{expand, word_at};
use super::inline::wrap_entry;
use crate::ir::{Builder, Function, MemoryKind, Module, Op, Site, SiteId, Stmt, Value};

/// Adds a check to each barrier of a verified module, which fails unless the whole workgroup is there.
///
/// Each thread posts the barrier's number, and compares it with its neighbour's. The neighbours form a ring, so if any
/// thread is missing, one that has arrived sees it.
pub fn check_barriers(module: &mut Module) {
    let Some(size) = module.workgroup_size else { return };
    let posted = module.add_memory("posted", MemoryKind::Workgroup { words: size, atomic: false });
    let thread = word_at(module.add_memory("thread", MemoryKind::Private { words: 1 }), 0, 0);
    for id in 0..module.functions.len() {
        let (mut code, mut body) = Builder::editing(std::mem::take(&mut module.functions[id]));
        expand(&mut body, |stmt| {
            let Stmt::Barrier(site) = *stmt else { return None };
            let message = Site::PARTIAL_BARRIER.to_owned();
            let failure = module.add_site(Site { message, ..module.sites[site.index()].clone() });
            Some(code.nested(|code| {
                let (number, own) = (Value::u32(site.0 + 1), code.load_word(thread));
                code.store_word(word_at(posted, own, 0), number);
                code.block.push(stmt.clone());
                let next = code.binary(Op::Add, own, 1);
                let neighbour = code.binary(Op::Rem, next, size);
                let theirs = code.load_word(word_at(posted, neighbour, 0));
                let holds = code.binary(Op::Eq, theirs, number);
                code.block.extend([Stmt::Check { holds, site: failure }, stmt.clone()]);
                code.store_word(word_at(posted, own, 0), 0);
            }))
        });
        module.functions[id] = Function { body, ..code.function };
    }
    let Some(site) = module.sites.len().checked_sub(1) else { return };
    wrap_entry(module, SiteId(site as u32), |code, index| {
        let own = code.binary(Op::Rem, index, size);
        code.store_word(thread, own);
        code.store_word(word_at(posted, own, 0), 0);
    });
}
