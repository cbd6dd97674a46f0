//! Keeps the lanes of a subgroup together where they must [converge](SubgroupOp::Converge).
//!
//! The lanes that run out of fuel in a loop stop there, while those that have left the loop go on. So before each
//! convergence a lane waits, as if out of fuel too, until the whole subgroup is there. If the others are not on their
//! way, the kernel is at fault. The lane then stops waiting, and its convergence gives false.

use crate::ir::{Builder, Module, Op, Operation, Reg, Site, Stmt, SubgroupOp, Type, Value};
use crate::passes::emit::expand;

/// The rounds in a row that a lane waits although no other has run out of fuel. One such round is no fault: lanes that
/// resume in different iterations of a loop arrive apart, and meet in the next round.
const PATIENCE: u32 = 2;

pub(super) fn converges(stmt: &Stmt) -> bool {
    matches!(stmt, Stmt::Foreign { operation: Operation::Subgroup(SubgroupOp::Converge), .. })
}

/// The registers with which a lane waits.
#[derive(Clone, Copy)]
pub(super) struct Rendezvous {
    /// Whether it has stopped in this round to wait.
    is_waiting: Reg,
    /// The rounds that count against its [`PATIENCE`].
    misses: Reg,
}

impl Rendezvous {
    /// Puts a wait before each convergence in `code`. Returns `None` if there is none.
    pub fn add(module: &mut Module, code: &mut Builder, fuel: Reg) -> Option<Self> {
        if !code.block.iter().any(|stmt| stmt.any(&converges)) {
            return None;
        }
        let [is_waiting, misses] = [Type::Bool, Type::U32].map(|ty| code.function.register(ty));
        let site = module.add_site(Site {
            file: code.function.name.clone(),
            line: 0,
            column: 0,
            message: String::new(),
        });
        let mut body = std::mem::take(&mut code.block);
        expand(&mut body, |stmt| {
            let wait = |code: &mut Builder| {
                code.repeat(site, |code, label| {
                    let is_whole = code.subgroup(SubgroupOp::Converge, &[])[0];
                    code.break_when(Op::Eq, is_whole, Value::bool(true), label);
                    code.break_when(Op::Le, PATIENCE, misses, label);
                    code.assign(is_waiting, Value::bool(true));
                    code.zero(fuel);
                });
                code.block.push(stmt.clone());
            };
            converges(stmt).then(|| code.nested(wait))
        });
        code.block = body;
        Some(Self { is_waiting, misses })
    }

    /// Appends what comes before the first round.
    pub fn start(&self, code: &mut Builder) {
        code.zero(self.is_waiting);
        code.zero(self.misses);
    }

    /// Appends what all lanes do after the barrier that ends a round. `ran_out` is true in those that wait, too.
    pub fn end_round(&self, code: &mut Builder, ran_out: Reg) {
        let is_late = code.binary(Op::Ne, ran_out, self.is_waiting);
        let ballot = code.subgroup(SubgroupOp::Ballot, &[is_late]);
        let late = ballot.into_iter().fold(Value::u32(0), |a, b| code.binary(Op::Or, a, b));
        let is_none_late = code.binary(Op::Eq, late, 0);
        let is_miss = code.binary(Op::And, is_none_late, self.is_waiting);
        code.branch(is_miss, |code| code.update(self.misses, Op::Add, 1), |code| code.zero(self.misses));
        code.zero(self.is_waiting);
    }
}
