//! Writes one structured IR function as a naga function.
//!
//! A fixed register becomes the expression that was assigned to it, and only the others become variables.

use std::collections::HashMap;

use naga::{Barrier, Block, Expression, Statement, SwitchCase, SwitchValue};

use super::builder::{Builder, Expr};
use super::globals::Globals;
use super::{Dispatch, may_fail};
use crate::ir::{Address, Case, Function, FunctionId, Label, Op, Operation, Reg, SiteId, Stmt, Type, Value};

/// SPIR-V allows no more parameters. A function that has more takes them in one struct.
const PARAMETER_LIMIT: usize = 255;

pub(super) fn write(globals: &mut Globals, function: &Function) -> naga::Function {
    let mut writer = Writer::new(globals, function);
    writer.signature();
    writer.statements(&function.body);
    // Every shading language wants to see a return at the end, even where control cannot get there.
    if !matches!(function.body.last(), Some(Stmt::Return(_))) {
        let ty = writer.out.function.result.as_ref().map(|result| result.ty);
        let value = ty.map(|ty| writer.out.expr(Expression::ZeroValue(ty)));
        writer.out.push(Statement::Return { value });
    }
    writer.out.body.finish()
}

/// Writes the entry of an embedded kernel, which returns as its host says.
pub(super) fn write_embedded(globals: &mut Globals, function: &Function) -> naga::Function {
    let mut writer = Writer { is_embedded: true, ..Writer::new(globals, function) };
    let thread = writer.out.u32(0);
    writer.assign(function.parameters[0], thread);
    writer.statements(&function.body);
    if !matches!(function.body.last(), Some(Stmt::Return(_))) {
        writer.leave();
    }
    writer.out.body.finish()
}

struct Writer<'a, 'b> {
    out: Builder<'a, 'b>,
    function: &'a Function,
    fixed: Vec<bool>,
    /// Whether anything reads each register.
    read: Vec<bool>,
    /// The value of each fixed register, and the pointer to each other one.
    handles: Vec<Option<Expr>>,
    /// The variables and uniforms that have been stored or loaded since control last joined.
    recent: HashMap<Value, Expr>,
    is_embedded: bool,
    is_in_counted_loop: bool,
}

impl<'a, 'b> Writer<'a, 'b> {
    fn new(globals: &'a mut Globals<'b>, function: &'a Function) -> Self {
        let read = function.read_registers();
        Self {
            out: Builder::new(globals, &function.name),
            function,
            fixed: function.fixed_registers(),
            handles: vec![None; read.len()],
            read,
            recent: HashMap::new(),
            is_embedded: false,
            is_in_counted_loop: false,
        }
    }

    fn leave(&mut self) {
        let failed = self.out.globals.failure.map(|failure| self.out.load_global(failure.failed));
        let Builder { globals, body, .. } = &mut self.out;
        if let Some(host) = &mut globals.host {
            host.leave(&mut globals.out, body, failed);
        }
    }

    fn foreign(&mut self, to: &[Reg], operation: Operation, operands: &[Value]) {
        let operands = self.values(operands);
        let results = match operation {
            Operation::Host(number) => {
                let Builder { globals, body, .. } = &mut self.out;
                let host = globals.host.as_mut().expect("only an embedded kernel has a host's operations");
                host.foreign(&mut globals.out, body, number, &operands)
            }
            Operation::RayQuery(accelerator) => self.out.ray_query(accelerator, &operands).to_vec(),
            Operation::Double(op) => self.out.double(op, &operands),
            Operation::Texture(op, texture, kind) => self.out.texture(op, texture, kind, &operands),
            Operation::Print(_) => Vec::new(),
            Operation::Subgroup(op) => self.out.subgroup(op, self.type_of(to[0]), &operands),
        };
        for (&reg, value) in to.iter().zip(results) {
            self.assign(reg, value);
        }
    }

    fn signature(&mut self) {
        let function = self.function;
        let types = Vec::from_iter(function.parameters.iter().map(|&reg| self.type_of(reg)));
        let bundle = (types.len() > PARAMETER_LIMIT).then(|| {
            let ty = self.out.globals.tuple(&types);
            self.out.argument(ty, None)
        });
        for ((&reg, ty), position) in function.parameters.iter().zip(types).zip(0..) {
            let ty = self.out.globals.scalar(ty);
            let value = match bundle {
                Some(bundle) => self.out.member(bundle, position),
                None => self.out.argument(ty, None),
            };
            self.assign(reg, value);
        }
        let ty = match function.results[..] {
            [] => None,
            [ty] => Some(self.out.globals.scalar(ty)),
            _ => Some(self.out.globals.tuple(&function.results)),
        };
        self.out.function.result = ty.map(|ty| naga::FunctionResult { ty, binding: None });
    }

    fn statements(&mut self, body: &[Stmt]) {
        for stmt in body {
            match stmt {
                Stmt::If { condition, then, otherwise } => {
                    let (condition, accept, reject) =
                        (self.value(*condition), self.block(then), self.block(otherwise));
                    self.out.push(Statement::If { condition, accept, reject });
                }
                Stmt::Switch { selector, cases, default } => self.switch(*selector, cases, default),
                // A `break` leaves a switch, and a `continue` passes through it.
                Stmt::Block { body, .. } if matches!(body[..], [Stmt::Switch { .. }]) => {
                    self.statements(body)
                }
                Stmt::Block { body, .. } => self.switch(Value::u32(0), &[], body),
                Stmt::Loop { label, body, .. } => self.repeat(*label, body),
                _ => self.simple(stmt),
            }
        }
    }

    fn block(&mut self, body: &[Stmt]) -> Block {
        let outer = self.out.open();
        self.recent = HashMap::new();
        self.statements(body);
        self.recent = HashMap::new();
        self.out.close(outer)
    }

    fn switch(&mut self, selector: Value, cases: &[Case], default: &[Stmt]) {
        let (selector, mut written) = (self.value(selector), Vec::new());
        for case in cases {
            let Some((&last, others)) = case.selectors.split_last() else { continue };
            let alias = |&other| SwitchCase {
                value: SwitchValue::U32(other),
                body: Block::new(),
                fall_through: true,
            };
            written.extend(others.iter().map(alias));
            written.push(SwitchCase {
                value: SwitchValue::U32(last),
                body: self.block(&case.body),
                fall_through: false,
            });
        }
        written.push(SwitchCase {
            value: SwitchValue::Default,
            body: self.block(default),
            fall_through: false,
        });
        self.out.push(Statement::Switch { selector, cases: written });
    }

    /// After a failed check values mean nothing, and a loop might never end. So a loop in which a check can
    /// fail takes its back edge only while none has, and any other loop is not entered after one has.
    ///
    /// A counted loop is left as it is. A driver can then unroll it, and start the loads of all its iterations at once.
    fn repeat(&mut self, label: Label, body: &[Stmt]) {
        let (shader, outer) = (self.out.globals.shader, self.is_in_counted_loop);
        // Functions are written in order.
        self.is_in_counted_loop |= shader.counted[self.out.globals.functions.len()].contains(&label);
        let failure = self.out.globals.failure.filter(|_| !self.is_in_counted_loop);
        let (can_fail, body, mut break_if) = (may_fail(body, &shader.can_fail), self.block(body), None);
        self.is_in_counted_loop = outer;
        let continuing = self.out.nested(|out| {
            break_if = failure.filter(|_| can_fail).map(|failure| out.load_global(failure.failed));
        });
        let statement = Statement::Loop { body, continuing, break_if };
        match failure {
            Some(failure) if !can_fail => {
                let failed = self.out.load_global(failure.failed);
                let sound = self.out.not(failed);
                self.out.when(sound, |out| out.push(statement));
            }
            _ => self.out.push(statement),
        }
    }

    fn simple(&mut self, stmt: &Stmt) {
        match stmt {
            Stmt::Op { to, op, operands } => {
                let (from, ty, operands) =
                    (self.function.type_of(operands[0]), self.type_of(*to), self.values(operands));
                let result = self.out.op(*op, from, ty, &operands);
                self.assign(*to, result);
            }
            Stmt::Load { to, from } => {
                let (place, wanted) =
                    (self.place(from), Vec::from_iter(to.iter().map(|reg| self.read[reg.index()])));
                for (position, word) in self.out.load_words(&place, &wanted) {
                    let value = self.out.bitcast(word, Type::U32, self.type_of(to[position]));
                    self.assign(to[position], value);
                }
            }
            Stmt::Store { to, values } => {
                let words = Vec::from_iter(values.iter().map(|&value| {
                    let expr = self.value(value);
                    self.out.bitcast(expr, self.function.type_of(value), Type::U32)
                }));
                let place = self.place(to);
                self.out.store_words(&place, &words);
            }
            Stmt::Atomic { to, op, cell, operands } => {
                let (place, operands) = (self.place(cell), self.values(operands));
                let ty = self.function.cell_type(to).expect("the module is verified");
                let is_wanted = to.iter().any(|reg| self.read[reg.index()]);
                for (&reg, word) in to.iter().zip(self.out.atomic(&place, *op, ty, &operands, is_wanted)) {
                    self.assign(reg, word);
                }
            }
            Stmt::Call { to, function, arguments, .. } => self.call(to, *function, arguments),
            Stmt::Foreign { to, operation, operands, .. } => self.foreign(to, *operation, operands),
            Stmt::Barrier(_) => self.out.body.push(Statement::ControlBarrier(self.out.globals.barrier)),
            Stmt::Fence => self.out.push(Statement::MemoryBarrier(Barrier::STORAGE | Barrier::WORK_GROUP)),
            Stmt::Regroup { .. } => {}
            Stmt::Return(_) if self.is_embedded => self.leave(),
            Stmt::Return(values) => {
                let value = match values[..] {
                    [] => None,
                    [value] => Some(self.value(value)),
                    _ => Some(self.tuple(values)),
                };
                self.out.push(Statement::Return { value });
            }
            Stmt::Check { holds, site } => self.check(*holds, *site),
            Stmt::Break(_) => self.out.push(Statement::Break),
            Stmt::Continue(_) => self.out.push(Statement::Continue),
            Stmt::If { .. } | Stmt::Switch { .. } | Stmt::Block { .. } | Stmt::Loop { .. } => {
                unreachable!("`statements` writes those with bodies")
            }
        }
    }

    fn call(&mut self, to: &[Reg], callee: FunctionId, arguments: &[Value]) {
        let bundled = arguments.len() > PARAMETER_LIMIT;
        let arguments = if bundled { vec![self.tuple(arguments)] } else { self.values(arguments) };
        let function = self.out.globals.functions[callee.index()];
        let result = (!to.is_empty()).then(|| self.out.expr(Expression::CallResult(function)));
        self.out.push(Statement::Call { function, arguments, result });
        for (&reg, position) in to.iter().zip(0..) {
            if let Some(result) = result.filter(|_| self.read[reg.index()]) {
                let value = if to.len() == 1 { result } else { self.out.member(result, position) };
                self.assign(reg, value);
            }
        }
    }

    fn check(&mut self, holds: Value, site: SiteId) {
        let Some(failure) = self.out.globals.failure else { return };
        let (holds, out) = (self.value(holds), &mut self.out);
        let (failed, earlier, this) =
            (out.load_global(failure.failed), out.load_global(failure.site), out.u32(site.0 + 1));
        let (site, fails) = (out.select(failed, earlier, this), out.not(holds));
        let failed = out.op(Op::Or, Type::Bool, Type::Bool, &[failed, fails]);
        out.store_global(failure.site, site);
        out.store_global(failure.failed, failed);
    }

    fn place(&mut self, address: &Address) -> super::memory::Place {
        let index = self.value(address.index);
        self.out.place(address, index)
    }

    fn tuple(&mut self, values: &[Value]) -> Expr {
        let types = Vec::from_iter(values.iter().map(|&value| self.function.type_of(value)));
        let (ty, components) = (self.out.globals.tuple(&types), self.values(values));
        self.out.expr(Expression::Compose { ty, components })
    }

    fn values(&mut self, values: &[Value]) -> Vec<Expr> {
        values.iter().map(|&value| self.value(value)).collect()
    }

    fn value(&mut self, value: Value) -> Expr {
        if let Some(&known) = self.recent.get(&value) {
            return known;
        }
        let loaded = match value {
            Value::Const(ty, bits) => return self.out.constant(ty, bits),
            Value::Reg(reg)
                if self.fixed[reg.index()]
                    && let Some(expr) = self.handles[reg.index()] =>
            {
                return expr;
            }
            Value::Reg(reg) => {
                let pointer = self.variable(reg);
                self.out.load(pointer)
            }
            Value::Uniform(ty, word) => {
                let word = self.out.uniform(Dispatch::WORDS + word as usize);
                self.out.bitcast(word, Type::U32, ty)
            }
        };
        self.recent.insert(value, loaded);
        loaded
    }

    fn assign(&mut self, reg: Reg, value: Expr) {
        if self.fixed[reg.index()] {
            self.handles[reg.index()] = Some(value);
        } else {
            let pointer = self.variable(reg);
            self.out.store(pointer, value);
            self.recent.insert(Value::Reg(reg), value);
        }
    }

    fn variable(&mut self, reg: Reg) -> Expr {
        *self.handles[reg.index()].get_or_insert_with(|| {
            let register = &self.function.registers[reg.index()];
            let ty = self.out.globals.scalar(register.ty);
            self.out.local(register.name.clone(), ty)
        })
    }

    fn type_of(&self, reg: Reg) -> Type {
        self.function.type_of(Value::Reg(reg))
    }
}
