//! A kernel for each stretch of code between regroups (Laine, Karras and Aila, "Megakernels Considered Harmful",
//! 2013).
//!
//! A thread keeps one *slot* from start to end, in which each value that is live at some regroup has a word of its
//! own. So a stage loads only what it reads and stores only what it changes, and needs no registers for the rest.

use std::collections::BTreeSet;

use super::carried::Carried;
use super::kernel::{KEYS, Regrouping, finish};
use super::part::Part;
use super::wavefront::{Buffers, Stage, Wavefront};
use crate::ir::{Access, Address, Builder, Label, Op, Reg, SiteId, Stmt, Type, Value, walk};
use crate::passes::emit::{for_each_list, word_at};
use crate::passes::error::CutError;
use crate::passes::split::{Cut, Split};
use crate::passes::votes::Votes;

/// Where a stage starts, and what it does to the registers.
struct Entry {
    label: Label,
    site: Option<SiteId>,
    live: BTreeSet<Reg>,
    changed: BTreeSet<Reg>,
}

/// A thread's slot.
struct Slot<'a> {
    buffers: &'a Buffers,
    number: Reg,
    /// The register that each word holds.
    words: Vec<Reg>,
    carried: Carried,
}

impl Regrouping {
    /// The wavefront schedule, for stages in workgroups of `workgroup_size` and sorts in workgroups of `sorters`.
    ///
    /// A stage in which lanes [vote](crate::passes::votes) has persistent threads, which empty its queue.
    pub fn in_stages(&self, workgroup_size: u32, sorters: u32, votes: Votes) -> Result<Wavefront, CutError> {
        let mut module = self.module.clone();
        let mut voting = Self::voting(&mut module, votes);
        let [header, dispatches, marks] =
            ["header", "dispatches", "marks"].map(|name| module.add_buffer(name, Access::Atomic, 1));
        let slots = module.add_buffer("slots", Access::Own, 4);
        let buffers = Buffers { header, dispatches, marks, slots, count: self.word(Part::Share) };
        let (kernel, spares) = (&module.functions[module.entry.index()].clone(), self.spares(&module));
        let (mut code, index) = Builder::entry(&kernel.name);
        let [position, number, mark, key] = [(); 4].map(|()| code.function.register(Type::U32));
        let body = code.nested(|code| self.run_thread(code, kernel, position.into()));
        let mut split = Split::new(&mut code, body, &|stmt| stmt.is_regroup().then_some(Cut::After));
        split.analyse(&code, &[position]);

        let (carried, starts) = (Carried::new(&module, &mut code), cut_off(&mut split, key));
        let mut entries = Vec::from_iter(starts.into_iter().map(|start| Entry::new(&split, start, &carried)));
        entries[0].changed.insert(position);
        let mut words =
            Vec::from_iter(BTreeSet::from_iter(entries[1..].iter().flat_map(|entry| entry.live.clone())));
        // Words that the same stages change and need share their rows.
        let uses = |reg: &Reg| {
            Vec::from_iter(entries.iter().map(|at| [&at.changed, &at.live].map(|set| set.contains(reg))))
        };
        words.sort_by_cached_key(uses);
        let slot = Slot { buffers: &buffers, number, words, carried };

        let mut stages = Vec::new();
        for (stage, entry) in (0..).zip(&entries) {
            let mut code =
                Builder { function: code.function.clone(), block: Vec::new(), labels: code.labels };
            let length = code.load_word(word_at(header, 0, Wavefront::FIRST_LENGTH_WORD + stage));
            code.when(Op::Le, length, index, |code| code.block.push(Stmt::Return(Vec::new())));
            let start = std::mem::take(&mut code.block);
            let place = code.binary(Op::Add, buffers.count, index);
            code.block.push(Stmt::Load { to: vec![number], from: word_at(marks, place, 0) });
            if stage == 0 {
                let started = code.atomic_add(word_at(header, 0, Wavefront::STARTED_WORD), 1);
                code.assign(position, started);
                code.when(Op::Le, self.word(Part::Threads), position, |code| {
                    code.block.push(Stmt::Return(Vec::new()))
                });
                spares.iter().for_each(|spares| spares.inherit(&mut code, number));
            } else {
                slot.load(&mut code, &entry.live);
            }

            code.zero(mark);
            let mut own = split.starting_at(entry.label);
            for piece in &mut own.pieces {
                for_each_list(&mut piece.body, &mut |list| {
                    let [.., Stmt::Regroup { key: Value::Const(_, target), .. }, _] = list[..] else {
                        return;
                    };
                    list.splice(
                        list.len() - 2..list.len() - 1,
                        code.nested(|code| {
                            slot.store(code, &entry.changed, &entries[target as usize].live);
                            let marked = code.binary(Op::Or, key, target * KEYS);
                            code.assign(mark, marked);
                        }),
                    );
                });
            }
            let next = code.variable("next", own.numbers()[&entry.label]);
            own.write(&mut code, next);
            code.store_word(word_at(marks, number, 0), mark);
            code.when(Op::Eq, mark, 0, |code| {
                spares.iter().for_each(|spares| spares.leave(code, number));
                _ = code.atomic_add(word_at(header, 0, Wavefront::FINISHED_WORD), 1)
            });

            let work = std::mem::replace(&mut code.block, start);
            match voting.as_mut().filter(|voting| voting.is_in(&work)) {
                Some(voting) => {
                    let mut body = code.nested(|code| {
                        code.repeat(self.site, |code, label| {
                            let taken = code.atomic_add(word_at(header, 0, Wavefront::TAKEN_WORD), 1);
                            code.assign(index, taken);
                            code.break_when(Op::Le, length, index, label);
                            code.block.extend(work);
                        })
                    });
                    voting.mark(&mut module, &mut code, &mut body);
                    voting.apply(&mut code, body, self.thresholds());
                }
                None => code.block.extend(work),
            }

            stages.push(Stage {
                site: entry.site.map(|site| module.sites[site.index()].clone()),
                sort: self.sort(
                    module.clone(),
                    &buffers,
                    stage,
                    entries.len() as u32,
                    [workgroup_size, sorters],
                )?,
                run: finish(module.clone(), code)?,
            });
        }
        Ok(Wavefront { stages, slot_words: (slot.words.len() as u32).max(1).next_multiple_of(4) })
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

impl Entry {
    fn new(split: &Split, (label, site): (Label, Option<SiteId>), carried: &Carried) -> Self {
        let mut changed = BTreeSet::from_iter(carried.registers());
        let mut live = changed.clone();
        for piece in split.starting_at(label).pieces {
            walk(&piece.body, &mut |stmt| changed.extend(stmt.assigned()));
            live.extend(piece.live.keys().filter(|_| piece.label == label));
        }
        Self { label, site, live, changed }
    }
}

impl Slot<'_> {
    fn row(&self, code: &mut Builder, row: u32, offset: u32) -> Address {
        let first = code.binary(Op::Mul, self.buffers.count, row);
        Address {
            memory: self.buffers.slots,
            index: code.binary(Op::Add, first, self.number),
            stride: 4,
            offset,
        }
    }

    fn load(&self, code: &mut Builder, live: &BTreeSet<Reg>) {
        for (row, registers) in (0..).zip(self.words.chunks(4)) {
            let mut wanted =
                |reg: &Reg| if live.contains(reg) { *reg } else { code.function.register(Type::U32) };
            let (to, from) = (registers.iter().map(&mut wanted).collect(), self.row(code, row, 0));
            code.block.push(Stmt::Load { to, from });
        }
        self.carried.unpack(code);
    }

    /// Stores the registers that may have `changed` and are `live`, a whole row at a time where that does no harm.
    fn store(&self, code: &mut Builder, changed: &BTreeSet<Reg>, live: &BTreeSet<Reg>) {
        self.carried.pack(code);
        let is_new = |reg: &Reg| changed.contains(reg) && live.contains(reg);
        for (row, registers) in (0..).zip(self.words.chunks(4)).filter(|(_, row)| row.iter().any(is_new)) {
            if registers.iter().all(|reg| is_new(reg) || !live.contains(reg)) {
                let word =
                    |at| registers.get(at).filter(|reg| is_new(reg)).map_or(Value::u32(0), |&reg| reg.into());
                let to = self.row(code, row, 0);
                code.block.push(Stmt::Store { to, values: (0..4).map(word).collect() });
                continue;
            }
            for (offset, &reg) in (0..).zip(registers).filter(|(_, reg)| is_new(reg)) {
                let to = self.row(code, row, offset);
                code.store_word(to, reg);
            }
        }
    }
}
