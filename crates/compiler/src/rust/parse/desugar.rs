//! Loops, ranges, `?`, destructuring assignment and the known macros, in terms of simpler syntax.

use syn::parse::ParseStream;
use syn::punctuated::Punctuated;
use syn::spanned::Spanned;

use super::Parser;
use crate::rust::ast::{Arm, Block, Comparison, Expr, ExprKind, Name, Operator, Path, Pattern, PatternKind};
use crate::rust::ast::{Span, Statement, Type};

pub const NO_MACROS: &str =
    "write a function, or put it in `if is_native() { .. }`, which runs on the CPU only";

/// Builds syntax at one place in the source. The variables that it adds have names with a space, which no
/// source can mention.
#[derive(Clone, Copy)]
pub struct Sugar(pub Span);

impl Sugar {
    pub fn expr(self, kind: ExprKind) -> Expr {
        Expr { kind, span: self.0 }
    }

    pub fn unit(self) -> Expr {
        self.expr(ExprKind::Tuple(Vec::new()))
    }

    pub fn variable(self, name: &str) -> Expr {
        self.expr(ExprKind::Path(Path::new([name], self.0)))
    }

    fn pattern(self, kind: PatternKind) -> Pattern {
        Pattern { kind, span: self.0 }
    }

    pub fn binding(self, name: &str, mutable: bool) -> Pattern {
        self.pattern(PatternKind::Name { name: name.into(), by_ref: false, mutable, inner: None })
    }

    fn builtin(self, path: &str) -> Path {
        Path::new(["std"].into_iter().chain(path.split("::")), self.0)
    }

    pub fn call(self, path: &str, arguments: Vec<Expr>) -> Expr {
        self.expr(ExprKind::Call(self.expr(ExprKind::Path(self.builtin(path))).into(), arguments))
    }

    fn variant(self, path: &str, field: Pattern) -> Pattern {
        self.pattern(PatternKind::Sequence(Some(self.builtin(path)), vec![field]))
    }

    pub fn declare(self, pattern: Pattern, value: Expr) -> Statement {
        Statement::Let { pattern, ty: Type::Infer, value: Some(value), otherwise: None }
    }

    pub fn block(self, statements: Vec<Statement>) -> Expr {
        self.expr(ExprKind::Block(Block { statements, ..Block::default() }))
    }

    fn choice(self, value: Expr, arms: [(Pattern, Expr); 2]) -> Expr {
        let arms = arms.map(|(pattern, body)| Arm { pattern, guard: None, body });
        self.expr(ExprKind::Match(value.into(), arms.into()))
    }

    pub fn compare(self, comparison: Comparison, left: Expr, right: Expr) -> Expr {
        self.expr(ExprKind::Compare(comparison, left.into(), right.into()))
    }

    pub fn assign(self, place: Expr, operator: Option<Operator>, value: Expr) -> Expr {
        self.expr(ExprKind::Assign { place: place.into(), operator, value: value.into() })
    }

    pub fn branch(self, condition: Expr, then: Expr, otherwise: Expr) -> Expr {
        self.expr(ExprKind::If {
            condition: condition.into(),
            then: then.into(),
            otherwise: otherwise.into(),
        })
    }

    /// `place = value`, where the place may be `_`, or a tuple or array of places.
    pub fn assignment(self, place: Expr, value: Expr) -> Expr {
        match place.kind {
            ExprKind::Path(ref path) if path.as_name().is_some_and(|name| &**name == "_") => {
                self.block(vec![self.declare(self.pattern(PatternKind::Wild), value)])
            }
            ExprKind::Tuple(places) | ExprKind::Array(places) => {
                let names = Vec::from_iter((0..places.len()).map(|position| format!("part {position}")));
                let parts =
                    PatternKind::Sequence(None, names.iter().map(|name| self.binding(name, false)).collect());
                let assignments = places
                    .into_iter()
                    .zip(&names)
                    .map(|(place, name)| self.assignment(place, self.variable(name)));
                self.block(
                    [self.declare(self.pattern(parts), value)]
                        .into_iter()
                        .chain(assignments.map(Statement::Expr))
                        .collect(),
                )
            }
            _ => self.assign(place, None, value),
        }
    }

    pub fn question_mark(self, value: Expr) -> Expr {
        let fail = ExprKind::Return(self.call("Try::fail", vec![self.variable("the failure")]).into());
        let arms = [
            (self.variant("Ok", self.binding("the value", false)), self.variable("the value")),
            (self.variant("Err", self.binding("the failure", false)), self.expr(fail)),
        ];
        self.choice(self.call("Try::branch", vec![value]), arms)
    }

    pub fn while_loop(self, label: Option<Name>, condition: Expr, body: Expr) -> Expr {
        let exit = self.branch(condition, self.unit(), self.expr(ExprKind::Break(None, self.unit().into())));
        // The bindings of a `while let` must reach the body, so they are declared by the test itself.
        let body = match exit.kind {
            ExprKind::If { condition, otherwise, .. } if binds(&condition) => {
                self.branch(*condition, body, *otherwise)
            }
            _ => self.block(vec![Statement::Expr(exit), Statement::Expr(body)]),
        };
        self.expr(ExprKind::Loop { label, body: body.into() })
    }

    /// `for pattern in start..end`, as a plain counted loop.
    fn counted_loop(
        self,
        label: Option<Name>,
        pattern: Pattern,
        [start, end]: [Expr; 2],
        body: Expr,
    ) -> Expr {
        let next = self.call("successor", vec![self.variable("the counter"), self.variable("the end")]);
        let step = self.assign(self.variable("the counter"), None, next);
        let body = vec![
            self.declare(pattern, self.variable("the counter")),
            Statement::Expr(step),
            Statement::Expr(body),
        ];
        let more = self.compare(Comparison::Lt, self.variable("the counter"), self.variable("the end"));
        self.block(vec![
            self.declare(self.binding("the counter", true), start),
            self.declare(self.binding("the end", false), end),
            Statement::Expr(self.while_loop(label, more, self.block(body))),
        ])
    }

    fn iterator_loop(self, label: Option<Name>, pattern: Pattern, source: Expr, body: Expr) -> Expr {
        let iterator =
            self.expr(ExprKind::Borrow { mutable: true, place: self.variable("the iterator").into() });
        let next =
            ExprKind::Let(self.variant("Some", pattern), self.call("Iterator::next", vec![iterator]).into());
        self.block(vec![
            self.declare(
                self.binding("the iterator", true),
                self.call("IntoIterator::into_iter", vec![source]),
            ),
            Statement::Expr(self.while_loop(label, self.expr(next), body)),
        ])
    }
}

/// Whether a condition holds a `let`.
fn binds(condition: &Expr) -> bool {
    match &condition.kind {
        ExprKind::Let(..) => true,
        ExprKind::If { condition, then, .. } => binds(condition) || binds(then),
        _ => false,
    }
}

/// The arguments of `matches!`.
fn value_and_pattern(input: ParseStream) -> syn::Result<(syn::Expr, syn::Pat, Option<syn::Expr>)> {
    let value = input.parse()?;
    input.parse::<syn::Token![,]>()?;
    let pattern = syn::Pat::parse_multi_with_leading_vert(input)?;
    let guard = input.parse::<Option<syn::Token![if]>>()?.map(|_| input.parse()).transpose()?;
    input.parse::<Option<syn::Token![,]>>()?;
    Ok((value, pattern, guard))
}

/// The format string of a panic, as it is written.
fn message(arguments: &[syn::Expr], default: &str) -> String {
    match arguments.first() {
        Some(syn::Expr::Lit(syn::ExprLit { lit: syn::Lit::Str(text), .. })) => text.value(),
        _ => default.to_owned(),
    }
}

impl Parser<'_> {
    pub(super) fn for_loop(&mut self, source: &syn::ExprForLoop, label: Option<Name>) -> Expr {
        let sugar = self.sugar(source.for_token.span);
        let (pattern, body) = (self.pattern(&source.pat), self.block(&source.body, None));
        match &*source.expr {
            syn::Expr::Range(syn::ExprRange {
                start: Some(start),
                end: Some(end),
                limits: syn::RangeLimits::HalfOpen(_),
                ..
            }) => sugar.counted_loop(label, pattern, [self.expr(start), self.expr(end)], body),
            iterable => sugar.iterator_loop(label, pattern, self.expr(iterable), body),
        }
    }

    pub(super) fn range(&mut self, range: &syn::ExprRange) -> Expr {
        let constructor = match (range.start.is_some(), range.end.is_some(), &range.limits) {
            (true, true, syn::RangeLimits::HalfOpen(_)) => "range",
            (true, true, syn::RangeLimits::Closed(_)) => "RangeInclusive::new",
            (true, false, _) => "RangeFrom",
            (false, true, syn::RangeLimits::HalfOpen(_)) => "RangeTo",
            (false, true, syn::RangeLimits::Closed(_)) => "RangeToInclusive",
            (false, false, _) => "RangeFull",
        };
        let ends = range.start.iter().chain(&range.end).map(|end| self.expr(end)).collect();
        self.sugar(range.limits.span()).call(constructor, ends)
    }

    /// The argument of `expect`, which is the one string that kernels can have.
    pub(super) fn message(&mut self, text: &syn::LitStr) -> Expr {
        let (sugar, number) = (self.sugar(text.span()), self.program.messages.len() as u64);
        self.program.messages.push(text.value());
        sugar.call("Message", vec![sugar.expr(ExprKind::Integer(number, None))])
    }

    pub(super) fn macro_call(&mut self, call: &syn::Macro) -> Expr {
        let expansion = self.expand(call);
        Expr { span: expansion.span, kind: ExprKind::Macro(self.path(None, &call.path), expansion.into()) }
    }

    /// What the macro of `std` with this name does.
    fn expand(&mut self, call: &syn::Macro) -> Expr {
        let sugar = self.sugar(call.path.span());
        let name = call.path.segments.last().map(|last| last.ident.to_string()).unwrap_or_default();
        if let Some(printing) = self.printing(&name, call) {
            return printing;
        }
        if name == "matches"
            && let Ok((value, pattern, guard)) = call.parse_body_with(value_and_pattern)
        {
            let guard = guard.map(|guard| self.expr(&guard));
            let arms = vec![
                Arm { pattern: self.pattern(&pattern), guard, body: sugar.expr(ExprKind::Bool(true)) },
                Arm {
                    pattern: sugar.pattern(PatternKind::Wild),
                    guard: None,
                    body: sugar.expr(ExprKind::Bool(false)),
                },
            ];
            return sugar.expr(ExprKind::Match(self.boxed(&value), arms));
        }
        let arguments = call.parse_body_with(Punctuated::<syn::Expr, syn::Token![,]>::parse_terminated);
        let arguments = Vec::from_iter(arguments.unwrap_or_default());
        let (condition, rest) = match (&*name, &arguments[..]) {
            ("debug_assert" | "debug_assert_eq" | "debug_assert_ne", _) => return sugar.unit(),
            ("panic" | "todo" | "unimplemented", _) => {
                return sugar.expr(ExprKind::Panic(message(&arguments, "explicit panic")));
            }
            ("unreachable", _) => {
                return sugar.expr(ExprKind::Panic(message(&arguments, "entered unreachable code")));
            }
            ("assert", [condition, rest @ ..]) => (self.expr(condition), rest),
            ("assert_eq", [a, b, rest @ ..]) => {
                (sugar.compare(Comparison::Eq, self.expr(a), self.expr(b)), rest)
            }
            ("assert_ne", [a, b, rest @ ..]) => {
                let equal = sugar.compare(Comparison::Eq, self.expr(a), self.expr(b));
                (sugar.expr(ExprKind::Operator(Operator::Not, vec![equal])), rest)
            }
            _ => return self.unsupported(&call.path, &format!("the macro `{name}!`"), NO_MACROS).into(),
        };
        sugar.expr(ExprKind::Assert {
            condition: condition.into(),
            message: message(rest, "assertion failed"),
        })
    }
}
