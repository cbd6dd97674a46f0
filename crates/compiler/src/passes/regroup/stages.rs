//! A kernel for each stretch of code between regroups (Laine, Karras and Aila, "Megakernels Considered Harmful",
//! 2013). Between them a thread waits in its [slot](super::slot).

use super::carried::Carried;
use super::frames::Spares;
use super::kernel::{KEYS, Regrouping, finish};
use super::part::Part;
use super::queue::Waiting;
use super::slot::{Slot, Usage};
use super::wavefront::{Buffers, Stage, Staging, Start, Wavefront};
use crate::ir::{Access, Builder, Label, Module, Op, Reg, SiteId, Stmt, Type, Value};
use crate::passes::emit::{for_each_list, word_at};
use crate::passes::error::CutError;
use crate::passes::split::{Cut, END, Piece, Split};
use crate::passes::votes::{Votes, Voting};

/// What the kernels of a wavefront's stages are written from.
struct Writer<'a> {
    regrouping: &'a Regrouping,
    buffers: &'a Buffers,
    slot: Slot<'a>,
    spares: Option<Spares>,
    /// The piece at which each stage starts.
    starts: Vec<Label>,
    usages: Vec<Usage>,
    /// The entry of the queue that is being run.
    index: Reg,
    /// The position in the part of a thread that is starting.
    position: Reg,
    /// The key of the regroup that the thread has come to.
    key: Reg,
    /// What the slot is marked with once the stage is over.
    mark: Reg,
}

impl Regrouping {
    /// The wavefront schedule.
    ///
    /// A stage in which lanes [vote](crate::passes::votes) has persistent threads, which empty its queue.
    pub fn in_stages(&self, staging: Staging, votes: Votes) -> Result<Wavefront, CutError> {
        let mut module = self.module.clone();
        let mut voting = Self::voting(&mut module, votes);
        let [header, dispatches, marks] =
            ["header", "dispatches", "marks"].map(|name| module.add_buffer(name, Access::Atomic, 1));
        let slots = module.add_buffer("slots", Access::Own, 4);
        let buffers = &Buffers { header, dispatches, marks, slots, count: self.word(Part::Share) };
        let (kernel, spares) = (&module.functions[module.entry.index()].clone(), self.spares(&module));
        let (mut code, index) = Builder::entry(&kernel.name);
        let [position, number, mark, key] = [(); 4].map(|()| code.function.register(Type::U32));
        let body = code.nested(|code| self.run_thread(code, kernel, position.into()));
        let mut split = Split::new(&mut code, body, &|stmt| stmt.is_regroup().then_some(Cut::After));
        split.analyse(&code, &[position]);

        let (uncut, carried) = (split.clone(), Carried::new(&module, &mut code));
        let (starts, sites): (Vec<_>, Vec<_>) = cut_off(&mut split, key).into_iter().unzip();
        let pieces = Vec::from_iter(starts.iter().map(|&start| split.starting_at(start)));
        let usage = |(own, start): (&Split, _)| Usage::of(own, own.numbers()[start] as usize, &carried);
        let mut usages = Vec::from_iter(pieces.iter().zip(&starts).map(usage));
        usages[0].changed.insert(position);
        let slot = Slot::new(buffers, number, &usages, carried);
        let writer =
            Writer { regrouping: self, buffers, slot, spares, starts, usages, index, position, key, mark };

        let (count, mut stages) = (pieces.len() as u32 + u32::from(staging.has_drain), Vec::new());
        let mut pieces = pieces.into_iter().zip(sites);
        for stage in 0..count {
            let mut code =
                Builder { function: code.function.clone(), block: Vec::new(), labels: code.labels };
            let (start, waiting, work) = match pieces.next() {
                Some((own, site)) => (
                    site.map_or(Start::Thread, |site| Start::Regroup(module.sites[site.index()].clone())),
                    Waiting::ForStage,
                    code.nested(|code| writer.stage(code, stage, own)),
                ),
                None => (Start::Drain, Waiting::Last, code.nested(|code| writer.drain(code, uncut.clone()))),
            };
            let voting = voting.as_mut().filter(|voting| start != Start::Drain && voting.is_in(&work));
            let most_threads = if voting.is_some() { staging.persistent_threads } else { u32::MAX };
            writer.empty_queue(&mut module, &mut code, stage, work, voting);
            let sort = self.sort(module.clone(), buffers, [stage, count], waiting, most_threads, staging)?;
            stages.push(Stage { start, sort, run: finish(module.clone(), code)? });
        }
        Ok(Wavefront { stages, slot_words: writer.slot.length() })
    }
}

impl Writer<'_> {
    /// Appends the code that does `work` for each entry in the queue of `stage`.
    fn empty_queue(
        &self,
        module: &mut Module,
        code: &mut Builder,
        stage: u32,
        work: Vec<Stmt>,
        voting: Option<&mut Voting>,
    ) {
        let Buffers { header, marks, count, .. } = *self.buffers;
        let length = code.load_word(word_at(header, 0, Wavefront::FIRST_LENGTH_WORD + stage));
        code.when(Op::Le, length, self.index, |code| code.block.push(Stmt::Return(Vec::new())));
        let run_entry = |code: &mut Builder| {
            let place = code.binary(Op::Add, count, self.index);
            code.block.push(Stmt::Load { to: vec![self.slot.number], from: word_at(marks, place, 0) });
            code.zero(self.mark);
            code.block.extend(work);
            code.store_word(word_at(marks, self.slot.number, 0), self.mark);
            code.when(Op::Eq, self.mark, 0, |code| {
                self.spares.iter().for_each(|spares| spares.leave(code, self.slot.number));
                _ = code.atomic_add(word_at(header, 0, Wavefront::FINISHED_WORD), 1)
            });
        };
        let Some(voting) = voting else { return run_entry(code) };
        let mut body = code.nested(|code| {
            code.repeat(self.regrouping.site, |code, label| {
                let taken = code.atomic_add(word_at(header, 0, Wavefront::TAKEN_WORD), 1);
                code.assign(self.index, taken);
                code.break_when(Op::Le, length, self.index, label);
                run_entry(code);
            })
        });
        voting.mark(module, code, &mut body);
        voting.apply(code, body, self.regrouping.thresholds());
    }

    /// Appends the code that takes one thread through `stage`, whose pieces are its `own`.
    fn stage(&self, code: &mut Builder, stage: u32, mut own: Split) {
        let usage = &self.usages[stage as usize];
        if stage == 0 {
            let started = code.atomic_add(word_at(self.buffers.header, 0, Wavefront::STARTED_WORD), 1);
            code.assign(self.position, started);
            code.when(Op::Le, self.regrouping.word(Part::Threads), self.position, |code| {
                code.block.push(Stmt::Return(Vec::new()))
            });
            self.spares.iter().for_each(|spares| spares.inherit(code, self.slot.number));
        } else {
            self.slot.load(code, &usage.live);
        }
        for piece in &mut own.pieces {
            for_each_list(&mut piece.body, &mut |list| {
                let [.., Stmt::Regroup { key: Value::Const(_, target), .. }, _] = list[..] else { return };
                list.splice(
                    list.len() - 2..list.len() - 1,
                    code.nested(|code| {
                        self.slot.store(code, &usage.changed, &self.usages[target as usize].live);
                        let marked = code.binary(Op::Or, self.key, target * KEYS);
                        code.assign(self.mark, marked);
                    }),
                );
            });
        }
        let next = code.variable("next", own.numbers()[&self.starts[stage as usize]]);
        own.write(code, next);
    }

    /// Appends the code that takes one thread from the stage that it waits for to its end, in [turns](super::turns).
    fn drain(&self, code: &mut Builder, mut uncut: Split) {
        let (numbers, next) = (uncut.numbers(), code.variable("next", END));
        let mark = code.load_word(word_at(self.buffers.marks, self.slot.number, 0));
        let waits_for = code.binary(Op::Div, mark, KEYS);
        for (stage, (start, usage)) in (0u32..).zip(self.starts.iter().zip(&self.usages)).skip(1) {
            code.when(Op::Eq, waits_for, stage, |code| {
                self.slot.load(code, &usage.live);
                code.assign(next, numbers[start].into());
            });
        }
        uncut.pieces[0] =
            Piece { head: Some(self.regrouping.site), ..Piece::new(uncut.pieces[0].label, Vec::new(), 1) };
        for piece in &mut uncut.pieces[1..] {
            (piece.cut, piece.depth) = (piece.head.take().map(|_| Cut::Dissolve).or(piece.cut), 1);
        }
        uncut.write(code, next);
    }
}

/// Ends the code at each regroup, with its key in `key` and the number of the next stage as the statement's key.
/// Returns the piece and the regroup at which each stage starts.
fn cut_off(split: &mut Split, key: Reg) -> Vec<(Label, Option<SiteId>)> {
    let mut starts = vec![(split.pieces[0].label, None)];
    for piece in &mut split.pieces {
        for_each_list(&mut piece.body, &mut |list| {
            let [.., Stmt::Regroup { key: value, site }, Stmt::Break(behind)] = list[..] else { return };
            list.truncate(list.len() - 2);
            list.push(Stmt::Op { to: key, op: Op::And, operands: vec![value, (KEYS - 1).into()] });
            list.extend([
                Stmt::Regroup { key: Value::u32(starts.len() as u32), site },
                Stmt::Break(split.end),
            ]);
            starts.push((behind, Some(site)));
        });
    }
    starts
}
