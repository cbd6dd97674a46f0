//! `match` and `if let`.

use super::control::truth;
use super::place::{Leaf, Leaves, Place};
use super::{Flow, Lowerer};
use crate::ir::Value;
use crate::rust::typed::{Arm, Pattern};
use crate::rust::types::{Head, Ty};

/// A `match` with more arms is not lowered as a chain of `else`s. lavapipe silently miscompiles branches that nest more
/// than 80 deep.
const MAX_CHAINED_ARMS: usize = 24;

impl Lowerer<'_> {
    pub(super) fn if_matches(
        &mut self,
        pattern: &Pattern,
        place: &Place,
        ty: Ty,
        then: impl FnOnce(&mut Self) -> Flow<Leaves>,
        otherwise: impl FnOnce(&mut Self) -> Flow<Leaves>,
    ) -> Flow<Leaves> {
        let matches = self.test(pattern, place)?;
        let mut is_bound = false;
        let bind_and_run = |this: &mut Self| {
            is_bound = true;
            this.bind(pattern, place).and_then(|()| then(this))
        };
        let value = self.choose(matches, ty, bind_and_run, otherwise);
        if !is_bound {
            self.declare(pattern)?;
        }
        value
    }

    /// Whether the value matches the arm's pattern, and then passes its guard.
    fn takes(&mut self, Arm { pattern, guard, .. }: &Arm, place: &Place) -> Flow<Value> {
        let Some(guard) = guard else { return self.test(pattern, place) };
        let boolean = self.cx.types.simple(Head::Bool);
        Ok(self.if_matches(pattern, place, boolean, |this| this.value(guard), |_| Ok(truth(false)))?[0]
            .word())
    }

    fn run_arm(&mut self, arm: &Arm, place: &Place, ty: Ty) -> Flow<Leaves> {
        self.bind(&arm.pattern, place).and_then(|()| self.result(&arm.body, ty))
    }

    /// Lowers the arms of a `match`. rustc has proved them exhaustive, so the last needs no test.
    pub(super) fn match_arms(&mut self, arms: &[Arm], place: &Place, ty: Ty) -> Flow<Leaves> {
        match arms {
            [] => Ok(self.undefined(ty)?),
            [last] => self.run_arm(last, place, ty),
            [first, rest @ ..] if arms.len() <= MAX_CHAINED_ARMS => {
                let taken = self.takes(first, place)?;
                self.choose(
                    taken,
                    ty,
                    |this| this.run_arm(first, place, ty),
                    |this| this.match_arms(rest, place, ty),
                )
            }
            [tested @ .., _] => {
                // For each arm, whether it or an earlier one is taken.
                let (boolean, mut is_done) = (self.cx.types.simple(Head::Bool), Vec::new());
                for arm in tested {
                    let earlier = is_done.last().copied().unwrap_or(Value::bool(false));
                    let test = |this: &mut Self| Ok(vec![Leaf::Word(this.takes(arm, place)?)]);
                    is_done.push(self.choose(earlier, boolean, |_| Ok(truth(true)), test)?[0].word());
                }
                self.bisect(arms, &is_done, place, ty)
            }
        }
    }

    /// Runs the first arm that `is_done` marks, or else the last, by halving.
    fn bisect(&mut self, arms: &[Arm], is_done: &[Value], place: &Place, ty: Ty) -> Flow<Leaves> {
        let (first, second) = arms.split_at(arms.len() / 2);
        if first.is_empty() {
            return self.run_arm(&second[0], place, ty);
        }
        let in_first = |this: &mut Self| this.bisect(first, is_done, place, ty);
        let in_second = |this: &mut Self| this.bisect(second, &is_done[first.len()..], place, ty);
        self.choose(is_done[first.len() - 1], ty, in_first, in_second)
    }
}
