//! Makes nested statements of a function's blocks, by following the merge instructions.

use naga::{Block, Expression, Literal, ScalarKind, Statement, SwitchCase, SwitchValue};
use rspirv::dr::{self, Instruction};
use spirv::{Op, Word};

use super::{Item, Lifter};
use crate::error::Result;
use crate::spv::index::{Parts, Type};
use crate::visit::Expr;

/// How deeply constructs may nest, as SPIR-V itself has it.
const MAX_DEPTH: usize = 1023;

/// The blocks at which the constructs around the current one end.
#[derive(Clone, Copy, Default)]
struct Exits {
    /// Where the current list of statements ends.
    end: Word,
    /// The merge block and the continue target of the innermost loop.
    loop_merge: Word,
    loop_continue: Word,
    /// The merge block of a switch within that loop, and the variable that says that the loop is to be left too.
    switch: Option<(Word, Expr)>,
}

impl<'a> Lifter<'a> {
    /// Lifts a function's blocks, from the `first`.
    pub(super) fn blocks(&mut self, first: Word) -> Result<()> {
        self.region(first, false, Exits::default())
    }

    /// Lifts the blocks from `label` up to the end of the current list. `is_in_loop` says that this is the header of
    /// the loop that is being lifted.
    fn region(&mut self, mut label: Word, mut is_in_loop: bool, exits: Exits) -> Result<()> {
        loop {
            let block =
                *self.frame.blocks.get(&label).ok_or_else(|| self.invalid("a branch leads to no block"))?;
            let merge = block
                .instructions
                .iter()
                .rev()
                .skip(1)
                .find(|own| matches!(own.op(), Op::LoopMerge | Op::SelectionMerge));
            let next = match merge {
                Some(merge) if merge.op() == Op::LoopMerge && !std::mem::take(&mut is_in_loop) => {
                    self.repeat(label, merge)?;
                    Some(merge.id(0))
                }
                _ => self.block(
                    block,
                    merge.filter(|merge| merge.op() == Op::SelectionMerge).map(|merge| merge.id(0)),
                    exits,
                )?,
            };
            match next.filter(|&next| self.goes_on(next, exits)) {
                Some(next) => label = next,
                None => return Ok(()),
            }
        }
    }

    /// Whether the current list goes on at `target`. If not, this appends whatever leads there.
    fn goes_on(&mut self, target: Word, exits: Exits) -> bool {
        match exits.switch {
            _ if target == exits.end => {}
            _ if target == exits.loop_continue => self.frame.body.push(Statement::Continue),
            Some((merge, _)) if target == merge => self.frame.body.push(Statement::Break),
            switch if target == exits.loop_merge => {
                if let Some((_, leaves)) = switch {
                    self.set(leaves, true);
                }
                self.frame.body.push(Statement::Break);
            }
            _ => return true,
        }
        false
    }

    fn set(&mut self, flag: Expr, value: bool) {
        let value = self.expr(Expression::Literal(Literal::Bool(value)));
        self.frame.body.store(flag, value);
    }

    fn nested(&mut self, lift: impl FnOnce(&mut Self) -> Result<()>) -> Result<Block> {
        if self.frame.depth == MAX_DEPTH {
            return Err(self.error(format!("statements nest more than {MAX_DEPTH} deep here")));
        }
        let (outer, span) = (self.frame.body.open(), self.frame.body.span);
        self.frame.depth += 1;
        lift(self)?;
        (self.frame.depth, self.frame.body.span) = (self.frame.depth - 1, span);
        Ok(self.frame.body.close(outer))
    }

    fn repeat(&mut self, header: Word, merge: &Instruction) -> Result<()> {
        let exits =
            Exits { end: merge.id(1), loop_merge: merge.id(0), loop_continue: merge.id(1), switch: None };
        self.locate(self.frame.blocks[&header], self.frame.blocks[&header].instructions.len() - 1)?;
        let body = self.nested(|this| this.region(header, true, exits))?;
        let continuing = self.nested(|this| match exits.loop_continue {
            target if target == header => Ok(()),
            target => this.region(target, false, Exits { end: header, loop_continue: 0, ..exits }),
        })?;
        self.frame.body.push(Statement::Loop { body, continuing, break_if: None });
        Ok(())
    }

    /// Lifts a block and the selection that it heads, which ends at `merge`. Returns the block that follows.
    fn block(&mut self, block: &'a dr::Block, merge: Option<Word>, exits: Exits) -> Result<Option<Word>> {
        let Some((last, others)) = block.instructions.split_last() else { return Ok(None) };
        for (position, own) in others.iter().enumerate() {
            self.locate(block, position)?;
            let item = match own.result_id.and_then(|id| self.frame.phis.get(&id)) {
                Some(&variable) => Some(Item::Value(self.frame.body.load(variable))),
                None => self.instruction(own)?,
            };
            self.frame.items.extend(own.result_id.zip(item));
        }
        self.locate(block, others.len())?;
        let (from, inner) =
            (block.label_id().unwrap_or(0), Exits { end: merge.unwrap_or(exits.end), ..exits });
        let statement = match last.op() {
            Op::Branch => return self.assign_phis(from, last.id(0)).map(|()| Some(last.id(0))),
            Op::BranchConditional => return self.branch(from, last, merge, inner),
            Op::Switch if let Some(merge) = merge => {
                return self.switch(from, last, merge, exits).map(|()| Some(merge));
            }
            Op::ReturnValue => {
                Statement::Return { value: Some(self.value_as(last.id(0), self.frame.result)?) }
            }
            op @ (Op::Return | Op::Unreachable | Op::Kill | Op::TerminateInvocation) => {
                if matches!(op, Op::Kill | Op::TerminateInvocation) {
                    self.foreign(last)?;
                }
                let ty = self.result(self.frame.result)?.map(|result| result.ty);
                Statement::Return { value: ty.map(|ty| self.expr(Expression::ZeroValue(ty))) }
            }
            _ => return Err(self.unsupported(&format!("`Op{}`", last.class.opname))),
        };
        self.frame.body.push(statement);
        Ok(None)
    }

    fn branch(
        &mut self,
        from: Word,
        own: &Instruction,
        merge: Option<Word>,
        exits: Exits,
    ) -> Result<Option<Word>> {
        if self.index.ty(self.index.type_of(own.id(0))) != Type::Scalar(naga::Scalar::BOOL) {
            return Err(self.invalid("a condition is no Boolean"));
        }
        let (condition, targets) = (self.value(own.id(0))?, [own.id(1), own.id(2)]);
        // Without a merge block, one way jumps out of the construct, and the other need not be nested.
        let jumps = |target: Word| {
            target != exits.end
                && [exits.loop_merge, exits.loop_continue, exits.switch.map_or(0, |switch| switch.0)]
                    .contains(&target)
        };
        let stays = [0, 1].into_iter().find(|&way| merge.is_none() && jumps(targets[1 - way]));
        let mut way = |way: usize| {
            self.nested(
                |this| if stays == Some(way) { Ok(()) } else { this.follow(from, targets[way], exits) },
            )
        };
        let (accept, reject) = (way(0)?, way(1)?);
        self.frame.body.push(Statement::If { condition, accept, reject });
        stays.map_or(Ok(merge), |way| self.assign_phis(from, targets[way]).map(|()| Some(targets[way])))
    }

    /// A case that falls through gets a copy of the next.
    fn switch(&mut self, from: Word, own: &Instruction, merge: Word, exits: Exits) -> Result<()> {
        let Some(selector) = self.operand(own.id(0), Some(ScalarKind::Uint), 1)? else {
            return Err(self.unsupported("a switch on this type"));
        };
        let flag = self.numbers(ScalarKind::Bool, 1);
        let leaves = self.frame.body.local(None, flag);
        self.set(leaves, false);
        let mut labels = vec![(own.id(1), SwitchValue::Default)];
        labels.extend(
            (2..own.operands.len()).step_by(2).map(|at| (own.id(at + 1), SwitchValue::U32(own.literal(at)))),
        );
        labels.sort_by_key(|&(target, _)| target);
        let (inner, mut cases) = (Exits { end: merge, switch: Some((merge, leaves)), ..exits }, Vec::new());
        for (position, &(target, value)) in labels.iter().enumerate() {
            let fall_through = labels.get(position + 1).is_some_and(|next| next.0 == target);
            let body =
                self.nested(|this| if fall_through { Ok(()) } else { this.follow(from, target, inner) })?;
            cases.push(SwitchCase { value, body, fall_through });
        }
        self.frame.body.push(Statement::Switch { selector, cases });
        if exits.loop_merge != 0 {
            let condition = self.frame.body.load(leaves);
            let accept = self.nested(|this| {
                this.goes_on(exits.loop_merge, Exits { end: 0, ..exits });
                Ok(())
            })?;
            self.frame.body.push(Statement::If { condition, accept, reject: Block::new() });
        }
        Ok(())
    }

    /// Lifts the edge from one block to `target`, and all after it up to the end of the current list.
    fn follow(&mut self, from: Word, target: Word, exits: Exits) -> Result<()> {
        self.assign_phis(from, target)?;
        if self.goes_on(target, exits) { self.region(target, false, exits) } else { Ok(()) }
    }

    fn assign_phis(&mut self, from: Word, target: Word) -> Result<()> {
        let block = self.frame.blocks.get(&target).copied();
        for phi in block.into_iter().flat_map(|block| &block.instructions).filter(|own| own.op() == Op::Phi) {
            if let Some(at) = (0..phi.operands.len()).step_by(2).find(|at| phi.id(at + 1) == from) {
                let value = self.value_as(phi.id(at), phi.result_type.unwrap_or(0))?;
                self.frame.body.store(self.frame.phis[&phi.result_id.unwrap_or(0)], value);
            }
        }
        Ok(())
    }
}
