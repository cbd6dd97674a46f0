//! Reads the text form.

use std::collections::HashMap;

use super::lex::{number, source_name, tokens, unquote};
use super::{ACCESSES, TYPES, meaning};
use crate::ir::{
    Address, AtomicOp, Case, DoubleOp, Function, FunctionId, Label, Memory, MemoryId, MemoryKind, Module,
    NESTING_LIMIT, Op, Operation, Reg, Register, Site, SiteId, Stmt, SubgroupOp, TextureKind, TextureOp,
    Type, Value,
};

/// A mistake in the text form.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[error("{file}:{line}: {problem}")]
pub struct ParseError {
    /// The file's name.
    pub file: String,
    /// The line, from 1.
    pub line: usize,
    /// What is wrong there.
    pub problem: String,
}

type Parsed<T> = Result<T, String>;

impl Module {
    /// Reads the text form, without verifying it. `file` names the text in errors, and in the sites of
    /// statements that give none.
    pub fn parse(file: &str, text: &str) -> Result<Self, ParseError> {
        let lines = text.trim_start_matches('\u{feff}').lines().map(tokens).collect();
        let mut parser = Parser { file, lines, ..Parser::default() };
        parser.module().map_err(|problem| ParseError {
            file: file.to_owned(),
            line: parser.line + 1,
            problem,
        })
    }
}

#[derive(Default)]
struct Parser<'a> {
    file: &'a str,
    lines: Vec<Vec<&'a str>>,
    /// The position of the next token: its line, and its place in that line.
    line: usize,
    token: usize,
    function_ids: HashMap<&'a str, FunctionId>,
    memory_ids: HashMap<&'a str, MemoryId>,
    site_ids: HashMap<Site, SiteId>,
    sites: Vec<Site>,
    /// The registers of the current function.
    registers: Vec<Register>,
    register_ids: HashMap<&'a str, Reg>,
    labels: HashMap<&'a str, Label>,
}

impl<'a> Parser<'a> {
    fn module(&mut self) -> Parsed<Module> {
        for line in &self.lines {
            if let ["fn", name, ..] | ["entry", "fn", name, ..] = line[..] {
                let id = FunctionId(self.function_ids.len() as u32);
                self.function_ids.entry(name).or_insert(id);
            }
        }
        let (mut entry, mut uniform_words, mut memories, mut functions) = (None, 0, Vec::new(), Vec::new());
        let mut workgroup_size = None;
        self.next_line_if_done();
        while self.peek().is_some() {
            if self.eat("uniforms") {
                uniform_words = self.take("a number", number)?;
            } else if self.eat("group") {
                workgroup_size = Some(self.take("a number", number)?);
            } else if self.eat("memory") {
                memories.push(self.memory()?);
            } else {
                let id = FunctionId(functions.len() as u32);
                if self.eat("entry") && entry.replace(id).is_some() {
                    return Err("there is already an entry".to_owned());
                }
                functions.push(self.function(id)?);
            }
            self.end_line()?;
        }
        let entry = entry.ok_or("no function is marked `entry`")?;
        Ok(Module {
            entry,
            functions,
            memories,
            uniform_words,
            sites: std::mem::take(&mut self.sites),
            workgroup_size,
        })
    }

    fn memory(&mut self) -> Parsed<Memory> {
        let symbol = self.take("a name after `@`", |token| token.strip_prefix('@'))?;
        if self.memory_ids.insert(symbol, MemoryId(self.memory_ids.len() as u32)).is_some() {
            return Err(format!("`@{symbol}` is defined twice"));
        }
        let kind = if self.eat("private") {
            MemoryKind::Private { words: self.take("a number", number)? }
        } else if self.eat("workgroup") {
            MemoryKind::Workgroup { words: self.take("a number", number)?, atomic: self.eat("atomic") }
        } else if self.eat("constant") {
            let words = self.values()?.into_iter().map(Value::constant).collect::<Option<_>>();
            MemoryKind::Constant(words.ok_or("a constant memory holds only constants")?)
        } else {
            let access = self.take("a kind of memory", |token| meaning(&ACCESSES, token))?;
            MemoryKind::Buffer { access, element_words: self.take("a number", number)? }
        };
        Ok(Memory { name: source_name(symbol), kind, is_scratch: self.eat("scratch") })
    }

    fn function(&mut self, id: FunctionId) -> Parsed<Function> {
        (self.register_ids, self.labels) = Default::default();
        self.expect("fn")?;
        let symbol = self.take("a name", Some)?;
        if self.function_ids.get(symbol) != Some(&id) {
            return Err(format!("`{symbol}` is defined twice"));
        }
        self.expect("(")?;
        let parameters = self.until(")", Self::register)?;
        self.expect(")")?;
        let results = if self.eat("->") { self.until("{", Self::ty)? } else { Vec::new() };
        let body = self.body(0)?;
        let registers = std::mem::take(&mut self.registers);
        Ok(Function { name: source_name(symbol), parameters, results, registers, body })
    }

    /// Parses the statements between an opening brace and its closing one.
    fn body(&mut self, depth: usize) -> Parsed<Vec<Stmt>> {
        if depth > NESTING_LIMIT {
            return Err(format!("statements nest more than {NESTING_LIMIT} deep"));
        }
        self.expect("{")?;
        self.end_line()?;
        let mut body = Vec::new();
        while !self.eat("}") {
            body.push(self.statement(depth + 1)?);
            self.end_line()?;
        }
        Ok(body)
    }

    /// A statement whose bodies, if it has any, lie at `depth`.
    fn statement(&mut self, depth: usize) -> Parsed<Stmt> {
        Ok(if self.eat("if") {
            let (condition, then) = (self.value()?, self.body(depth)?);
            let otherwise = if self.eat("else") { self.body(depth)? } else { Vec::new() };
            Stmt::If { condition, then, otherwise }
        } else if self.eat("switch") {
            let (selector, mut cases) = (self.value()?, Vec::new());
            self.expect("{")?;
            self.end_line()?;
            while self.eat("case") {
                let selectors = self.until("{", |parser| parser.take("a number", number))?;
                cases.push(Case { selectors, body: self.body(depth)? });
                self.end_line()?;
            }
            self.expect("default")?;
            let default = self.body(depth)?;
            self.end_line()?;
            self.expect("}")?;
            Stmt::Switch { selector, cases, default }
        } else if self.eat("block") {
            Stmt::Block { label: self.label()?, body: self.body(depth)? }
        } else if self.eat("loop") {
            Stmt::Loop { label: self.label()?, site: self.site()?, body: self.body(depth)? }
        } else {
            self.one_line_statement()?
        })
    }

    fn one_line_statement(&mut self) -> Parsed<Stmt> {
        let mut to = Vec::new();
        if self.peek().is_some_and(|token| token.starts_with('%')) {
            to = self.until("=", Self::register)?;
            self.expect("=")?;
        }
        let word = self.take("a statement", Some)?;
        Ok(match (word, &to[..]) {
            ("load", _) => Stmt::Load { to, from: self.address()? },
            ("call", _) => {
                let symbol = self.take("a name", Some)?;
                let function =
                    *self.function_ids.get(symbol).ok_or_else(|| format!("there is no `fn {symbol}`"))?;
                self.expect("(")?;
                let arguments = self.until(")", Self::value)?;
                self.expect(")")?;
                Stmt::Call { to, function, arguments, site: self.site()? }
            }
            ("store", []) => Stmt::Store { to: self.address()?, values: self.values()? },
            ("break", []) => Stmt::Break(self.label()?),
            ("continue", []) => Stmt::Continue(self.label()?),
            ("return", []) => Stmt::Return(self.values()?),
            ("check", []) => Stmt::Check { holds: self.value()?, site: self.site()? },
            ("barrier", []) => Stmt::Barrier(self.site()?),
            ("regroup", []) => Stmt::Regroup { key: self.value()?, site: self.site()? },
            ("fence", []) => Stmt::Fence,
            ("foreign", _) => {
                let (pure, operation) = (self.eat("pure"), self.operation()?);
                Stmt::Foreign { to, operation, operands: self.values()?, pure }
            }
            ("atomic", _) => {
                let op = self.take("an atomic operation", AtomicOp::named)?;
                Stmt::Atomic { to, op, cell: self.address()?, operands: self.values()? }
            }
            (_, &[to]) if let Some(op) = Op::named(word) => Stmt::Op { to, op, operands: self.values()? },
            _ => return Err(format!("`{word}` is not a statement that assigns {} registers", to.len())),
        })
    }

    fn operation(&mut self) -> Parsed<Operation> {
        Ok(if self.eat("ray_query") {
            Operation::RayQuery(self.memory_id()?)
        } else if self.eat("double") {
            Operation::Double(self.take("an operation on doubles", DoubleOp::named)?)
        } else if self.eat("texture") {
            let (op, texture) = (self.take("an access to a texture", TextureOp::named)?, self.memory_id()?);
            Operation::Texture(op, texture, self.take("a kind of texture", TextureKind::named)?)
        } else if self.eat("print") {
            Operation::Print(self.site()?)
        } else if self.eat("subgroup") {
            Operation::Subgroup(self.take("a subgroup operation", SubgroupOp::named)?)
        } else {
            Operation::Host(self.take("an operation", number)?)
        })
    }

    fn memory_id(&mut self) -> Parsed<MemoryId> {
        let symbol = self.take("a memory", |token| token.strip_prefix('@'))?;
        self.memory_ids.get(symbol).copied().ok_or_else(|| format!("there is no `memory @{symbol}`"))
    }

    fn address(&mut self) -> Parsed<Address> {
        let memory = self.memory_id()?;
        self.expect("[")?;
        let index = self.value()?;
        let mut term = |sign| self.eat(sign).then(|| self.take("a number", number)).transpose();
        let (index, stride, offset) = match (index, term("*")?, term("+")?) {
            (Value::Const(Type::U32, offset), None, None) => (Value::u32(0), 0, offset),
            (_, stride, offset) => (index, stride.unwrap_or(1), offset.unwrap_or(0)),
        };
        self.expect("]")?;
        Ok(Address { memory, index, stride, offset })
    }

    /// An optional message, and an optional place.
    fn site(&mut self) -> Parsed<SiteId> {
        let message = self.take("a message", unquote).unwrap_or_default();
        let mut site = Site { file: self.file.to_owned(), line: self.line as u32 + 1, column: 1, message };
        if self.eat("at") {
            site.file = self.take("a file's name", unquote)?;
            for part in [&mut site.line, &mut site.column] {
                self.expect(":")?;
                *part = self.take("a number", number)?;
            }
        }
        Ok(*self.site_ids.entry(site).or_insert_with_key(|site| {
            self.sites.push(site.clone());
            SiteId(self.sites.len() as u32 - 1)
        }))
    }

    fn label(&mut self) -> Parsed<Label> {
        let symbol = self.take("a label", |token| token.strip_prefix('\''))?;
        let next = Label(self.labels.len() as u32);
        Ok(*self.labels.entry(symbol).or_insert(next))
    }

    fn register(&mut self) -> Parsed<Reg> {
        let symbol = self.take("a register", |token| token.strip_prefix('%'))?;
        match (self.register_ids.get(symbol).copied(), self.annotation()?) {
            (Some(reg), ty) if ty.is_none_or(|ty| ty == self.registers[reg.index()].ty) => Ok(reg),
            (Some(_), _) => Err(format!("`%{symbol}` already has another type")),
            (None, None) => Err(format!("the first mention of `%{symbol}` needs a type")),
            (None, Some(ty)) => {
                let reg = Reg(self.registers.len() as u32);
                self.registers
                    .push(Register { ty, name: Some(source_name(symbol)).filter(|name| !name.is_empty()) });
                self.register_ids.insert(symbol, reg);
                Ok(reg)
            }
        }
    }

    fn value(&mut self) -> Parsed<Value> {
        if self.peek().is_some_and(|token| token.starts_with('%')) {
            return self.register().map(Value::Reg);
        }
        let token = self.take("a value", Some)?;
        let value = match (token.strip_prefix('$'), self.annotation()?) {
            (Some(word), ty) => number(word).map(|word| Value::Uniform(ty.unwrap_or(Type::U32), word)),
            (None, Some(Type::I32)) if token.starts_with('-') => {
                token.parse().ok().map(|value: i32| Value::Const(Type::I32, value as u32))
            }
            (None, Some(ty)) => number(token).map(|bits| Value::Const(ty, bits)),
            (None, None)
                if token.contains(['.', 'e', 'i'])
                    && let Ok(float) = token.parse::<f32>() =>
            {
                Some(Value::Const(Type::F32, float.to_bits()))
            }
            (None, None) => token.parse().ok().map(Value::bool).or(number(token).map(Value::u32)),
        };
        value.ok_or_else(|| format!("`{token}` is not a value"))
    }

    /// The values in the rest of the line.
    fn values(&mut self) -> Parsed<Vec<Value>> {
        self.until("", Self::value)
    }

    fn annotation(&mut self) -> Parsed<Option<Type>> {
        self.eat(":").then(|| self.ty()).transpose()
    }

    fn ty(&mut self) -> Parsed<Type> {
        self.take("a type", |token| meaning(&TYPES, token))
    }

    /// Items up to the token `end` or the end of the line.
    fn until<T>(&mut self, end: &str, item: impl Fn(&mut Self) -> Parsed<T>) -> Parsed<Vec<T>> {
        std::iter::from_fn(|| self.peek().is_some_and(|token| token != end).then(|| item(self))).collect()
    }

    fn peek(&self) -> Option<&'a str> {
        self.lines.get(self.line)?.get(self.token).copied()
    }

    /// Takes the next token if `read` makes something of it.
    fn take<T>(&mut self, wanted: &str, read: impl FnOnce(&'a str) -> Option<T>) -> Parsed<T> {
        let token = self.peek().ok_or_else(|| format!("expected {wanted}"))?;
        let item = read(token).ok_or_else(|| format!("expected {wanted}, not `{token}`"))?;
        self.token += 1;
        Ok(item)
    }

    fn eat(&mut self, token: &str) -> bool {
        let found = self.peek() == Some(token);
        self.token += usize::from(found);
        found
    }

    fn expect(&mut self, wanted: &str) -> Parsed<()> {
        self.take(&format!("`{wanted}`"), |token| (token == wanted).then_some(()))
    }

    fn end_line(&mut self) -> Parsed<()> {
        if let Some(token) = self.peek() {
            return Err(format!("expected the end of the line, not `{token}`"));
        }
        self.next_line_if_done();
        Ok(())
    }

    fn next_line_if_done(&mut self) {
        while self.peek().is_none() && self.line + 1 < self.lines.len() {
            (self.line, self.token) = (self.line + 1, 0);
        }
    }
}
