//! Makes one function of a group, so that mutual recursion becomes direct.
//!
//! The new function's first parameter selects a member. The members share the other parameters, and the results, as far
//! as their types allow. Where a member has no use for one, it gets a register that is never assigned.

use crate::ir::{Builder, Case, Function, FunctionId, Module, Reg, Stmt, Type, Value, walk_mut};
use crate::passes::inline::graft;

/// Merges the `members`, and returns the new function. It takes the place of the first, and nothing calls the others
/// afterwards.
pub(super) fn merge(module: &mut Module, members: &[usize]) -> FunctionId {
    let id = FunctionId(members[0] as u32);
    if members.len() == 1 {
        return id;
    }
    let functions =
        Vec::from_iter(members.iter().map(|&member| std::mem::take(&mut module.functions[member])));
    let (mut parameters, mut results) = (Slots::default(), Slots::default());
    for function in &functions {
        parameters.add(function.parameters.iter().map(|&reg| function.type_of(reg.into())));
        results.add(function.results.iter().copied());
    }

    let mut code = Builder::default();
    let selector = code.function.register(Type::U32);
    let shared = registers(&mut code.function, &parameters.types);
    let no_results = registers(&mut code.function, &results.types);
    let mut cases = Vec::from_iter(functions.iter().enumerate().map(|(member, function)| {
        let (own, mut statements) = graft(&mut code, function);
        statements.extend(function.results.is_empty().then_some(Stmt::Return(Vec::new())));
        walk_mut(&mut statements, &mut |stmt| {
            if let Stmt::Return(values) = stmt {
                *values = results.spread(member, values, no_results.iter().map(|&reg| reg.into()).collect());
            }
        });
        let body = code.nested(|code| {
            let slots = &parameters.of_members[member];
            own.into_iter().zip(slots).for_each(|(reg, &slot)| code.assign(reg, shared[slot].into()));
            code.block.append(&mut statements);
        });
        Case { selectors: vec![member as u32], body }
    }));
    let default = cases.pop().map(|last| last.body).unwrap_or_default();
    module.functions[id.index()] = Function {
        name: functions[0].name.clone(),
        parameters: [&[selector], &shared[..]].concat(),
        results: results.types.clone(),
        body: vec![Stmt::Switch { selector: selector.into(), cases, default }],
        ..code.function
    };

    for caller in &mut module.functions {
        let (mut body, mut unassigned) = (std::mem::take(&mut caller.body), None);
        walk_mut(&mut body, &mut |stmt| {
            let Stmt::Call { to, function, arguments, .. } = stmt else { return };
            let Ok(member) = members.binary_search(&function.index()) else { return };
            let unassigned = unassigned.get_or_insert_with(|| registers(caller, &parameters.types));
            *arguments =
                parameters.spread(member, arguments, unassigned.iter().map(|&reg| reg.into()).collect());
            arguments.insert(0, Value::u32(member as u32));
            (*to, *function) = (results.spread(member, to, registers(caller, &results.types)), id);
        });
        caller.body = body;
    }
    id
}

fn registers(function: &mut Function, types: &[Type]) -> Vec<Reg> {
    types.iter().map(|&ty| function.register(ty)).collect()
}

/// The shared parameters, or results.
#[derive(Default)]
struct Slots {
    types: Vec<Type>,
    /// For each member, the slot of each of its own.
    of_members: Vec<Vec<usize>>,
}

impl Slots {
    /// A member's `n`th value of a type takes the `n`th slot of that type.
    fn add(&mut self, types: impl Iterator<Item = Type>) {
        let mut searched = std::collections::HashMap::new();
        let slots = types.map(|ty| {
            let from = searched.entry(ty).or_insert(0);
            let slot =
                (*from..self.types.len()).find(|&slot| self.types[slot] == ty).unwrap_or(self.types.len());
            self.types.extend((slot == self.types.len()).then_some(ty));
            *from = slot + 1;
            slot
        });
        let slots = slots.collect();
        self.of_members.push(slots);
    }

    /// `all`, with a member's `own` items in their slots.
    fn spread<T: Copy>(&self, member: usize, own: &[T], mut all: Vec<T>) -> Vec<T> {
        self.of_members[member].iter().zip(own).for_each(|(&slot, &item)| all[slot] = item);
        all
    }
}
