//! Tokens to syntax, by recursive descent.

use naga::{Literal, Span};

use super::ast::{
    Case, Declaration, Declarator, Expr, ExprKind, Function, Item, Lengths, Name, Qualifiers, Stmt, StmtKind,
    TypeName,
};
use super::lex::Token;
use crate::error::{Error, Result};
use crate::source::Source;

/// How deep the syntax tree may be. Each operator of a chain counts.
const MAX_DEPTH: usize = 1000;

const QUALIFIERS: [&str; 24] = [
    "const",
    "in",
    "out",
    "inout",
    "uniform",
    "buffer",
    "shared",
    "attribute",
    "varying",
    "flat",
    "smooth",
    "noperspective",
    "centroid",
    "sample",
    "invariant",
    "precise",
    "coherent",
    "volatile",
    "restrict",
    "readonly",
    "writeonly",
    "highp",
    "mediump",
    "lowp",
];

/// The binary operators, from those that bind least. The assignments and `?` group from the right.
const PRECEDENCE: [&[&str]; 14] = [
    &[","],
    &["=", "+=", "-=", "*=", "/=", "%=", "<<=", ">>=", "&=", "^=", "|="],
    &["?"],
    &["||"],
    &["^^"],
    &["&&"],
    &["|"],
    &["^"],
    &["&"],
    &["==", "!="],
    &["<", ">", "<=", ">="],
    &["<<", ">>"],
    &["+", "-"],
    &["*", "/", "%"],
];
const ASSIGNMENT: usize = 1;
const CONDITIONAL: usize = 2;

pub(super) struct Parser<'a> {
    source: &'a Source,
    rest: &'a [Token],
    /// The span of the last token that was taken.
    last: Span,
    depth: usize,
}

impl<'a> Parser<'a> {
    pub fn new(source: &'a Source, tokens: &'a [Token], before: Span) -> Self {
        Self { source, rest: tokens, last: before, depth: 0 }
    }

    pub fn items(mut self) -> Result<Vec<Item>> {
        let mut items = Vec::new();
        while !self.rest.is_empty() {
            if !self.eat(";") && !self.precision()? {
                items.push(self.item()?);
            }
        }
        Ok(items)
    }

    pub fn whole_expression(mut self) -> Result<Expr> {
        let expr = self.expression(0)?;
        if self.rest.is_empty() { Ok(expr) } else { Err(self.unexpected("the end of the line")) }
    }

    /// Skips a statement such as `precision highp float;`.
    fn precision(&mut self) -> Result<bool> {
        let found = self.eat("precision");
        if found {
            self.qualifiers()?;
            self.name()?;
            self.expect(";")?;
        }
        Ok(found)
    }

    fn item(&mut self) -> Result<Item> {
        let qualifiers = self.qualifiers()?;
        if (qualifiers.has("invariant") || qualifiers.has("precise")) && matches!(self.peek(1), ";" | ",") {
            return Ok(Item::Requalified(qualifiers, self.separated(";", Self::name)?));
        }
        if self.eat(";") {
            return Ok(Item::Defaults(qualifiers));
        }
        let is_block = self.peek(0) != "struct" && self.peek(1) == "{";
        let ty = self.type_name(is_block)?;
        if is_block || self.peek(1) != "(" {
            let declaration = self.declarators(qualifiers, ty)?;
            return Ok(if is_block { Item::Block(declaration) } else { Item::Variables(declaration) });
        }

        let (name, span) = (self.name()?, self.last);
        let parameters = self.arguments(|parser| {
            let (qualifiers, ty) = (parser.qualifiers()?, parser.type_name(false)?);
            let name = if matches!(parser.peek(0), "," | ")") { "".into() } else { parser.name()? };
            let declarator = Declarator { name, span: parser.last, lengths: parser.lengths()?, init: None };
            Ok(Declaration { qualifiers, ty, declarators: vec![declarator] })
        })?;
        let body = if self.eat(";") { None } else { Some(self.block()?) };
        Ok(Item::Function(Function {
            result: ty,
            is_precise: qualifiers.has("precise"),
            name,
            span,
            parameters,
            body,
        }))
    }

    fn qualifiers(&mut self) -> Result<Qualifiers> {
        let mut qualifiers = Qualifiers::default();
        while self.at_qualifier() {
            if self.eat("layout") {
                qualifiers.layout.append(&mut self.arguments(|parser| {
                    let (name, span) = (parser.name()?, parser.last);
                    Ok((name, parser.eat("=").then(|| parser.expression(CONDITIONAL)).transpose()?, span))
                })?);
            } else {
                qualifiers.words.push(self.name()?);
            }
        }
        Ok(qualifiers)
    }

    fn at_qualifier(&self) -> bool {
        // Older versions leave some of these free as names.
        let is_name = self.rest.get(1).is_some_and(|next| !next.is_word() && !next.is(";"));
        self.peek(0) == "layout" || QUALIFIERS.contains(&self.peek(0)) && !is_name
    }

    fn type_name(&mut self, is_block: bool) -> Result<TypeName> {
        let has_members = is_block || self.eat("struct");
        let name = if has_members && self.peek(0) == "{" { "".into() } else { self.name()? };
        let (span, mut members) = (self.last, None);
        if has_members {
            members = Some(self.braced(|parser| parser.declaration())?);
        }
        Ok(TypeName { name, span, members, lengths: self.lengths()? })
    }

    fn lengths(&mut self) -> Result<Lengths> {
        let (outer, mut lengths) = (self.depth, Vec::new());
        while self.eat("[") {
            self.descend()?;
            lengths.push(self.until("]")?);
        }
        self.depth = outer;
        Ok(lengths)
    }

    fn declaration(&mut self) -> Result<Declaration> {
        let (qualifiers, ty) = (self.qualifiers()?, self.type_name(false)?);
        self.declarators(qualifiers, ty)
    }

    fn declarators(&mut self, qualifiers: Qualifiers, ty: TypeName) -> Result<Declaration> {
        let declarators = self.separated(";", |parser| {
            let (name, span, lengths) = (parser.name()?, parser.last, parser.lengths()?);
            Ok(Declarator {
                name,
                span,
                lengths,
                init: parser.eat("=").then(|| parser.initialiser()).transpose()?,
            })
        })?;
        Ok(Declaration { qualifiers, ty, declarators })
    }

    fn initialiser(&mut self) -> Result<Expr> {
        if !self.eat("{") {
            return self.expression(ASSIGNMENT);
        }
        let span = self.last;
        Ok(Expr {
            kind: ExprKind::List(self.deeper(|parser| parser.separated("}", Self::initialiser))?),
            span,
        })
    }

    fn block(&mut self) -> Result<Vec<Stmt>> {
        self.braced(Self::statement)
    }

    fn substatement(&mut self) -> Result<Box<Stmt>> {
        self.deeper(Self::statement).map(Box::new)
    }

    fn statement(&mut self) -> Result<Stmt> {
        // Attributes such as `[[unroll]]` are only hints.
        if (self.peek(0), self.peek(1)) == ("[", "[") {
            self.rest = &self.rest[self.after_brackets(0)..];
        }
        let span = self.rest.first().map_or(self.last, |token| token.span);
        let kind = match self.peek(0) {
            "{" => StmtKind::Block(self.block()?),
            "if" | "switch" | "for" | "while" | "do" | "break" | "continue" | "discard" | "return" => {
                self.control()?
            }
            _ if self.eat(";") || self.precision()? => StmtKind::Block(Vec::new()),
            _ if self.at_declaration() => StmtKind::Declare(self.declaration()?),
            _ => {
                let expr = self.expression(0)?;
                self.expect(";")?;
                StmtKind::Expr(expr)
            }
        };
        Ok(Stmt { kind, span })
    }

    /// Whether a declaration starts here. Two names in a row, with at most brackets between, can only be a type and a
    /// variable.
    fn at_declaration(&self) -> bool {
        let is_word = |at: usize| self.rest.get(at).is_some_and(Token::is_word);
        self.at_qualifier() || self.peek(0) == "struct" || is_word(0) && is_word(self.after_brackets(1))
    }

    /// The position after any pairs of square brackets that start at `at`.
    fn after_brackets(&self, mut at: usize) -> usize {
        let mut open = 0;
        while at < self.rest.len() && (open > 0 || self.peek(at) == "[") && open <= MAX_DEPTH {
            open = open + usize::from(self.peek(at) == "[") - usize::from(self.peek(at) == "]");
            at += 1;
        }
        at
    }

    fn control(&mut self) -> Result<StmtKind> {
        let kind = match &*self.name()? {
            "if" => {
                let (condition, then) = (self.parenthesised()?, self.substatement()?);
                return Ok(StmtKind::If(
                    condition,
                    then,
                    self.eat("else").then(|| self.substatement()).transpose()?,
                ));
            }
            "switch" => return Ok(StmtKind::Switch(self.parenthesised()?, self.braced(Self::case)?)),
            "while" => {
                self.expect("(")?;
                let (declared, condition) = self.condition(")")?;
                let condition =
                    Some(condition.ok_or_else(|| self.source.error(self.last, "expected a condition"))?);
                return Ok(StmtKind::For {
                    init: None,
                    declared,
                    condition,
                    step: None,
                    body: self.substatement()?,
                });
            }
            "for" => {
                self.expect("(")?;
                let (init, (declared, condition), step) =
                    (Some(self.substatement()?), self.condition(";")?, self.until(")")?);
                return Ok(StmtKind::For { init, declared, condition, step, body: self.substatement()? });
            }
            "return" => return self.until(";").map(StmtKind::Return),
            "do" => {
                let body = self.substatement()?;
                self.expect("while")?;
                StmtKind::Do(body, self.parenthesised()?)
            }
            "break" => StmtKind::Break,
            "continue" => StmtKind::Continue,
            _ => StmtKind::Discard,
        };
        self.expect(";").map(|()| kind)
    }

    fn case(&mut self) -> Result<Case> {
        let label = if self.eat("default") {
            None
        } else {
            Some(self.expect("case").and_then(|()| self.expression(0))?)
        };
        self.expect(":")?;
        let mut body = Vec::new();
        while !matches!(self.peek(0), "case" | "default" | "}") {
            body.push(self.statement()?);
        }
        Ok(Case { label, body })
    }

    fn parenthesised(&mut self) -> Result<Expr> {
        self.expect("(")?;
        let expr = self.expression(0)?;
        self.expect(")").map(|()| expr)
    }

    /// The optional condition of a loop, and then `end`. If it declares a variable, the condition is that variable.
    fn condition(&mut self, end: &str) -> Result<(Option<Box<Stmt>>, Option<Expr>)> {
        if !self.at_declaration() {
            return Ok((None, self.until(end)?));
        }
        let (qualifiers, ty, name, span) =
            (self.qualifiers()?, self.type_name(false)?, self.name()?, self.last);
        self.expect("=")?;
        let declarator = Declarator {
            name: name.clone(),
            span,
            lengths: Lengths::default(),
            init: Some(self.initialiser()?),
        };
        self.expect(end)?;
        let kind = StmtKind::Declare(Declaration { qualifiers, ty, declarators: vec![declarator] });
        Ok((Some(Box::new(Stmt { kind, span })), Some(Expr { kind: ExprKind::Name(name), span })))
    }

    /// An optional expression, and then `end`.
    fn until(&mut self, end: &str) -> Result<Option<Expr>> {
        let expr = (self.peek(0) != end).then(|| self.expression(0)).transpose()?;
        self.expect(end).map(|()| expr)
    }

    /// An expression whose operators have at least the precedence `lowest`.
    fn expression(&mut self, lowest: usize) -> Result<Expr> {
        let outer = self.depth;
        let mut left = self.deeper(Self::unary)?;
        while let Some((level, op)) =
            (lowest..PRECEDENCE.len()).find_map(|level| Some((level, self.eat_any(PRECEDENCE[level])?)))
        {
            self.descend()?;
            let start = left.span;
            let kind = if level == CONDITIONAL {
                let accept = self.expression(0)?;
                self.expect(":")?;
                ExprKind::Conditional(Box::new([left, accept, self.expression(ASSIGNMENT)?]))
            } else {
                ExprKind::Binary(
                    op,
                    Box::new([left, self.expression(level + usize::from(level != ASSIGNMENT))?]),
                )
            };
            left = self.since(start, kind);
        }
        self.depth = outer;
        Ok(left)
    }

    fn unary(&mut self) -> Result<Expr> {
        if let Some(op) = self.eat_any(&["++", "--", "+", "-", "!", "~"]) {
            let (start, operand) = (self.last, Box::new(self.deeper(Self::unary)?));
            let kind = match op {
                "++" | "--" => ExprKind::Step { op: &op[1..], is_postfix: false, target: operand },
                _ => ExprKind::Unary(op, operand),
            };
            return Ok(self.since(start, kind));
        }
        let mut expr = self.primary()?;
        while let Some(op) = self.eat_any(&["[", ".", "++", "--"]) {
            self.descend()?;
            let start = expr.span;
            let kind = match op {
                "[" => {
                    let index = self.expression(0)?;
                    self.expect("]")?;
                    ExprKind::Index(Box::new([expr, index]))
                }
                "." if (self.peek(0), self.peek(1), self.peek(2)) == ("length", "(", ")") => {
                    ["length", "(", ")"].into_iter().try_for_each(|token| self.expect(token))?;
                    ExprKind::Length(Box::new(expr))
                }
                "." => ExprKind::Field(Box::new(expr), self.name()?),
                _ => ExprKind::Step { op: &op[1..], is_postfix: true, target: Box::new(expr) },
            };
            expr = self.since(start, kind);
        }
        Ok(expr)
    }

    fn primary(&mut self) -> Result<Expr> {
        let Some(token) = self.rest.first() else { return Err(self.unexpected("an expression")) };
        let kind = if token.is("(") {
            return self.parenthesised();
        } else if let Some(literal) = literal(&token.text) {
            self.eat(&token.text);
            ExprKind::Literal(literal)
        } else if !token.is_word() {
            return Err(self.unexpected("an expression"));
        } else if self.peek(self.after_brackets(1)) == "(" {
            let callee = Box::new(self.type_name(false)?);
            ExprKind::Call(callee, self.arguments(|parser| parser.expression(ASSIGNMENT))?)
        } else {
            ExprKind::Name(self.name()?)
        };
        Ok(self.since(token.span, kind))
    }

    fn since(&self, mut span: Span, kind: ExprKind) -> Expr {
        span.subsume(self.last);
        Expr { kind, span }
    }

    fn arguments<T>(&mut self, item: impl Fn(&mut Self) -> Result<T>) -> Result<Vec<T>> {
        self.expect("(")?;
        if self.peek(1) == ")" {
            self.eat("void");
        }
        self.separated(")", item)
    }

    /// Items with commas between, and then `end`.
    fn separated<T>(&mut self, end: &str, item: impl Fn(&mut Self) -> Result<T>) -> Result<Vec<T>> {
        let mut items = Vec::new();
        while !self.eat(end) {
            items.push(item(self)?);
            if !self.eat(",") {
                return self.expect(end).map(|()| items);
            }
        }
        Ok(items)
    }

    fn braced<T>(&mut self, item: impl Fn(&mut Self) -> Result<T>) -> Result<Vec<T>> {
        self.expect("{")?;
        std::iter::from_fn(|| (!self.eat("}")).then(|| self.deeper(&item))).collect()
    }

    fn deeper<T>(&mut self, parse: impl FnOnce(&mut Self) -> Result<T>) -> Result<T> {
        let outer = self.depth;
        let parsed = self.descend().and_then(|()| parse(self));
        self.depth = outer;
        parsed
    }

    fn descend(&mut self) -> Result<()> {
        self.depth += 1;
        match self.depth > MAX_DEPTH {
            true => Err(self.source.advise(
                self.last,
                "this is nested too deeply",
                &format!("the limit is {MAX_DEPTH} levels"),
            )),
            false => Ok(()),
        }
    }

    fn peek(&self, ahead: usize) -> &'a str {
        self.rest.get(ahead).map_or("", |token| &token.text)
    }

    fn eat(&mut self, text: &str) -> bool {
        let found = self.peek(0) == text;
        if found {
            (self.last, self.rest) = (self.rest[0].span, &self.rest[1..]);
        }
        found
    }

    fn eat_any(&mut self, choices: &[&'static str]) -> Option<&'static str> {
        choices.iter().copied().find(|choice| self.eat(choice))
    }

    fn expect(&mut self, text: &str) -> Result<()> {
        if self.eat(text) { Ok(()) } else { Err(self.unexpected(&format!("`{text}`"))) }
    }

    fn name(&mut self) -> Result<Name> {
        let token =
            self.rest.first().filter(|token| token.is_word()).ok_or_else(|| self.unexpected("a name"))?;
        self.expect(&token.text).map(|()| token.text.clone())
    }

    /// The error for a token that is not the `wanted` one. What is missing at the end of a line is reported there, and
    /// not at the start of the next.
    fn unexpected(&self, wanted: &str) -> Error {
        match self.rest.first() {
            Some(token) if token.starts_line && wanted.starts_with('`') => {
                self.source.error(self.last, format!("expected {wanted} after this"))
            }
            Some(token) => self.source.error(token.span, format!("expected {wanted}, not `{}`", token.text)),
            None => self.source.error(self.last, format!("expected {wanted} after this")),
        }
    }
}

fn literal(text: &str) -> Option<Literal> {
    if !text.starts_with(|first: char| first.is_ascii_digit() || first == '.') {
        return text.parse().ok().map(Literal::Bool);
    }
    let text = text.to_ascii_lowercase();
    let digits = text.strip_suffix('u').unwrap_or(&text);
    let bits = match digits.strip_prefix("0x") {
        Some(hexadecimal) => u32::from_str_radix(hexadecimal, 16),
        None if text.contains(['.', 'e', 'f']) => {
            return text.strip_suffix('f').unwrap_or(&text).parse().ok().map(Literal::F32);
        }
        None => u32::from_str_radix(digits, if digits.starts_with('0') { 8 } else { 10 }),
    };
    bits.ok().map(|bits| if text.ends_with('u') { Literal::U32(bits) } else { Literal::I32(bits as i32) })
}
