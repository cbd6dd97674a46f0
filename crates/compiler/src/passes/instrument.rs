//! Makes a kernel count how often each place in it runs, and with how many active SIMD lanes.
//!
//! Front ends name the source of a branch by a [marker](Stmt::marker) just before it. A branch without one, such as
//! those that the passes make, counts as part of the code around it.

use super::specialise::specialise;
use crate::ir::{
    Access, Address, AtomicOp, Builder, Case, Function, FunctionId, MemoryId, MemoryKind, Module, Op,
    Operation, Site, SiteId, Stmt, Type, Value, falls_through,
};

/// While the module is simplified, the start of a place is marked by a foreign operation. Its number is this constant
/// plus the number of the place.
const PLACE: u32 = 3 << 30;

/// Which part of a statement a [`Place`] is.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub enum Arm {
    /// The start of the kernel.
    Start,
    /// Where a condition holds.
    Then,
    /// Where a condition does not hold, or the default of a switch.
    Else,
    /// A case of a switch, by its first selector.
    Case(u32),
    /// What follows a branch that some lanes do not come back from.
    After,
    /// The top of a loop.
    Loop,
    /// The lanes that leave a `regroup` with this key. The last of [`Instrumented::KEYS`] has all higher ones too.
    Key(u32),
}

/// A stretch of code that is counted.
#[derive(Clone, Debug)]
pub struct Place {
    /// The source of the statement. The start of the kernel has none.
    pub site: Option<Site>,
    /// Which arm of the statement the place is.
    pub arm: Arm,
    /// The instructions in the place, not counting those of the places inside it.
    pub instructions: u32,
}

/// A kernel that profiles itself.
///
/// A buffer of counts follows the kernel's own buffers. It holds [`Self::PLACE_WORDS`] for each place, and then the
/// most lanes that ran together. If costs by thread were asked for, a last buffer holds the instructions that each
/// thread ran.
#[derive(Clone, Debug)]
pub struct Instrumented {
    /// The kernel.
    pub module: Module,
    /// The places that the kernel counts.
    pub places: Vec<Place>,
}

impl Instrumented {
    /// The words that count one place: how often a warp came to it, and then the sum of the active lanes. Each count
    /// has two words, with the low word first.
    pub const PLACE_WORDS: u32 = 4;
    /// How many keys of a `regroup` are counted apart.
    pub const KEYS: u32 = 32;
}

/// Adds the counting to a verified module that still has its markers.
pub fn instrument(mut module: Module, by_thread: bool) -> Instrumented {
    let mut marker = Marker { sites: &module.sites, places: Vec::new() };
    for function in &mut module.functions {
        let (mut code, body) = Builder::editing(std::mem::take(function));
        marker.block(&mut code, body);
        *function = code.into_function();
    }
    let start = marker.place(None, Arm::Start);
    module.functions[module.entry.index()].body.insert(0, start);
    let mut places = marker.places;
    specialise(&mut module);

    let mut own_costs = vec![0; module.functions.len()];
    for function in module.callees_first() {
        own_costs[function.index()] =
            measure(&module.functions[function.index()].body, &own_costs, &mut places);
    }
    let counts = module.add_buffer("counts", Access::Atomic, 1);
    let costs = by_thread.then(|| module.add_buffer("costs", Access::Own, 1));
    let spent = word(module.add_memory("spent", MemoryKind::Private { words: 1 }), 0, 0);
    let site = module.add_site(Site { file: String::new(), line: 1, column: 1, message: String::new() });

    let count = FunctionId(module.functions.len() as u32);
    for function in &mut module.functions {
        crate::ir::walk_mut(&mut function.body, &mut |stmt| {
            if let Some(place) = place_of(stmt) {
                let arguments = vec![place.into(), places[place as usize].instructions.into()];
                *stmt = Stmt::Call { to: Vec::new(), function: count, arguments, site };
            }
        });
    }
    module.functions.push(counter(counts, places.len() as u32, by_thread.then_some(spent)));

    let (mut code, thread) = Builder::entry(&module.functions[module.entry.index()].name);
    code.store_word(spent, 0);
    code.block.push(Stmt::Call {
        to: Vec::new(),
        function: module.entry,
        arguments: vec![thread.into()],
        site,
    });
    if let Some(memory) = costs {
        let total = code.load_word(spent);
        code.store_word(Address { memory, index: thread.into(), stride: 1, offset: 0 }, total);
    }
    module.entry = FunctionId(module.functions.len() as u32);
    module.functions.push(code.into_function());
    Instrumented { module, places }
}

/// Word `offset` of the counts of `place`.
fn word(memory: MemoryId, place: impl Into<Value>, offset: u32) -> Address {
    let index = place.into();
    Address { memory, index, stride: if index == 0.into() { 0 } else { Instrumented::PLACE_WORDS }, offset }
}

/// The function that counts one visit. It takes the number of the place and its instructions.
fn counter(counts: MemoryId, places: u32, spent: Option<Address>) -> Function {
    let (mut code, place) = Builder::entry("count");
    let instructions = code.function.register(Type::U32);
    code.function.parameters.push(instructions);
    if let Some(spent) = spent {
        let before = code.load_word(spent);
        let after = code.binary(Op::Add, before, instructions);
        code.store_word(spent, after);
    }
    let (lanes, cell) =
        (code.function.register(Type::U32), word(counts, 0, places * Instrumented::PLACE_WORDS));
    code.block.push(Stmt::Atomic { to: vec![lanes], op: AtomicOp::Census, cell, operands: Vec::new() });
    code.when(Op::Ne, lanes, 0, |code| {
        for (offset, amount) in [(0, Value::u32(1)), (2, lanes.into())] {
            let old = code.atomic_add(word(counts, place, offset), amount);
            let new = code.binary(Op::Add, old, amount);
            code.when(Op::Lt, new, old, |code| _ = code.atomic_add(word(counts, place, offset + 1), 1));
        }
    });
    code.into_function()
}

fn place_of(stmt: &Stmt) -> Option<u32> {
    match *stmt {
        Stmt::Foreign { operation: Operation::Host(number), .. } => number.checked_sub(PLACE),
        _ => None,
    }
}

/// Gives each place in `body` its instructions, and returns those that come before the first.
fn measure(body: &[Stmt], own_costs: &[u32], places: &mut [Place]) -> u32 {
    let mut cost = 0u32;
    for stmt in body.iter().rev() {
        if let Some(place) = place_of(stmt) {
            places[place as usize].instructions = std::mem::take(&mut cost);
            continue;
        }
        let own = match stmt {
            Stmt::Op { op: Op::Copy | Op::Bitcast, .. } | Stmt::Block { .. } => 0,
            Stmt::Call { function, .. } => own_costs[function.index()],
            _ => 1,
        };
        let inner = stmt.bodies().map(|body| measure(body, own_costs, places));
        cost = inner.fold(cost.saturating_add(own), u32::saturating_add);
    }
    cost
}

struct Marker<'a> {
    sites: &'a [Site],
    places: Vec<Place>,
}

impl Marker<'_> {
    fn place(&mut self, site: Option<SiteId>, arm: Arm) -> Stmt {
        let operation = Operation::Host(PLACE + self.places.len() as u32);
        self.places.push(Place {
            site: site.map(|site| self.sites[site.index()].clone()),
            arm,
            instructions: 0,
        });
        Stmt::Foreign { to: Vec::new(), operation, operands: Vec::new(), pure: false }
    }

    /// Appends `body` to `code`, with the start of each place.
    fn block(&mut self, code: &mut Builder, body: Vec<Stmt>) {
        let mut marked = None;
        for mut stmt in body {
            if let Some(site) = stmt.marked_site() {
                marked = Some(site);
                continue;
            }
            for body in stmt.bodies_mut() {
                *body = code.nested(|code| self.block(code, std::mem::take(body)));
            }
            let (site, mut arms) = (marked.take(), Vec::new());
            let site = match &mut stmt {
                Stmt::If { then, otherwise, .. } => {
                    arms = vec![(Arm::Then, then), (Arm::Else, otherwise)];
                    site
                }
                Stmt::Switch { cases, default, .. } => {
                    arms.extend(
                        cases
                            .iter_mut()
                            .filter_map(|case| Some((Arm::Case(*case.selectors.first()?), &mut case.body))),
                    );
                    arms.push((Arm::Else, default));
                    site
                }
                Stmt::Loop { body, site, .. } => {
                    arms.push((Arm::Loop, body));
                    Some(*site)
                }
                _ => None,
            };
            let mut loses_lanes = false;
            for (arm, body) in arms.into_iter().filter(|(_, body)| site.is_some() && !body.is_empty()) {
                loses_lanes |= arm != Arm::Loop && !falls_through(body);
                body.insert(0, self.place(site, arm));
            }
            let after = (loses_lanes && stmt.falls_through()).then(|| self.place(site, Arm::After));
            let regroup = if let Stmt::Regroup { key, site } = stmt { Some((key, site)) } else { None };
            code.block.push(stmt);
            code.block.extend(after);
            if let Some((key, site)) = regroup {
                let case =
                    |key| Case { selectors: vec![key], body: vec![self.place(Some(site), Arm::Key(key))] };
                let cases = (0..Instrumented::KEYS - 1).map(case).collect();
                let default = vec![self.place(Some(site), Arm::Key(Instrumented::KEYS - 1))];
                code.block.push(Stmt::Switch { selector: key, cases, default });
            }
        }
    }
}
