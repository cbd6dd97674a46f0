//! Runs the threads of a workgroup in turns, from one statement that involves other threads to the next.

use super::{Fault, Interpreter, Thread};
use crate::ir::{Operation, Site, SiteId, Stmt, SubgroupOp, Value};

/// The statement at which a thread waits, or `None` once the thread has ended.
type Pause<'a> = Option<&'a Stmt>;

fn subgroup_op(pause: Pause) -> Option<SubgroupOp> {
    match pause? {
        Stmt::Foreign { operation: Operation::Subgroup(op), .. } => Some(*op),
        _ => None,
    }
}

fn barrier(pause: Pause) -> Option<SiteId> {
    match pause? {
        Stmt::Barrier(site) => Some(*site),
        _ => None,
    }
}

impl<'a> Interpreter<'a> {
    /// Runs a workgroup to its end.
    pub(super) fn run_workgroup(&self, group: &mut [Thread<'a>]) -> Result<(), Fault> {
        let mut pauses = Vec::new();
        loop {
            let mut reached = None;
            for subgroup in group.chunks_mut(self.subgroup_size as usize) {
                self.run_subgroup(subgroup, &mut pauses)?;
                for site in pauses.iter().map(|&pause| barrier(pause)) {
                    let first = *reached.get_or_insert(site);
                    if let Some(site) = first.or(site).filter(|_| first != site) {
                        let message = Site::PARTIAL_BARRIER.to_owned();
                        return Err(Fault::Failed(Site {
                            message,
                            ..self.module.sites[site.index()].clone()
                        }));
                    }
                }
            }
            if reached.flatten().is_none() {
                return Ok(());
            }
        }
    }

    /// Runs each thread of a subgroup to a barrier or to its end, and leaves in `pauses` which.
    fn run_subgroup(&self, threads: &mut [Thread<'a>], pauses: &mut Vec<Pause<'a>>) -> Result<(), Fault> {
        pauses.clear();
        for thread in threads.iter_mut() {
            pauses.push(thread.run()?);
        }
        // Threads wait to converge for as long as any other can go on.
        let urgency = |pause: &Pause| subgroup_op(*pause).map(|op| op != SubgroupOp::Converge);
        while let Some(most) = pauses.iter().filter_map(urgency).max() {
            let mut released =
                Vec::from_iter((0..threads.len()).filter(|&lane| urgency(&pauses[lane]) == Some(most)));
            released.sort_by_key(|&lane| pauses[lane].map(std::ptr::from_ref));
            let same = |&a: &usize, &b: &usize| {
                pauses[a].map(std::ptr::from_ref) == pauses[b].map(std::ptr::from_ref)
            };
            for lanes in released.chunk_by(same) {
                self.exchange(threads, lanes, pauses[lanes[0]]);
            }
            for lane in released {
                pauses[lane] = threads[lane].run()?;
            }
        }
        Ok(())
    }

    /// Does the subgroup operation at which the threads in `lanes` wait.
    fn exchange(&self, threads: &mut [Thread], lanes: &[usize], pause: Pause) {
        let (Some(op), Some(Stmt::Foreign { to, operands, .. })) = (subgroup_op(pause), pause) else {
            return;
        };
        let active = Vec::from_iter(lanes.iter().map(|&lane| {
            (
                lane as u32,
                [0, 1].map(|position| operands.get(position).map_or(0, |&value| threads[lane].get(value))),
            )
        }));
        for (own, &lane) in lanes.iter().enumerate() {
            let thread = &mut threads[lane];
            let ty = thread.frame.code.function.type_of(Value::Reg(to[0]));
            let results = op.evaluate(ty, self.subgroup_size, &active, own);
            to.iter().zip(results).for_each(|(&reg, word)| thread.set(reg, word));
        }
    }
}
