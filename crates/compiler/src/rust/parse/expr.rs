//! Expressions and statements.

use super::desugar::Sugar;
use super::{Parser, member_name, name};
use crate::rust::ast::{
    Arm, Block, Comparison, Expr, ExprKind, Name, Operator, Statement, Type, Unsupported,
};
use crate::rust::program::Module;

const NATIVE_ONLY: &str = "code in `if is_native() { .. }` may use anything, and runs on the CPU only";

impl From<Unsupported> for Expr {
    fn from(refusal: Unsupported) -> Self {
        Self { span: refusal.span, kind: ExprKind::Unsupported(refusal) }
    }
}

fn label(label: Option<&syn::Label>) -> Option<Name> {
    label.map(|label| name(&label.name.ident))
}

/// The attributes of an expression, which `syn` keeps on its leftmost part.
fn outer_attributes(expr: &syn::Expr) -> &[syn::Attribute] {
    macro_rules! attributes {
        ($($variant:ident)*) => {
            match expr {
                syn::Expr::Assign(syn::ExprAssign { left, attrs, .. })
                | syn::Expr::Binary(syn::ExprBinary { left, attrs, .. }) if attrs.is_empty() => outer_attributes(left),
                $(syn::Expr::$variant(expr) => &expr.attrs,)*
                _ => &[],
            }
        };
    }
    attributes!(Array Assign Binary Block Break Call Cast Closure Continue Field ForLoop If Index Lit Loop Macro Match
        MethodCall Paren Path Reference Return Struct Try Tuple Unary While)
}

impl Parser<'_> {
    pub(super) fn boxed(&mut self, expr: &syn::Expr) -> Box<Expr> {
        self.expr(expr).into()
    }

    fn exprs<'a>(&mut self, exprs: impl IntoIterator<Item = &'a syn::Expr>) -> Vec<Expr> {
        let unless_conditional = |expr| match self.conditional(outer_attributes(expr)) {
            Some(refusal) => refusal.into(),
            None => self.expr(expr),
        };
        exprs.into_iter().map(unless_conditional).collect()
    }

    pub(super) fn sugar(&self, at: proc_macro2::Span) -> Sugar {
        Sugar(self.span(at))
    }

    fn or_unit(&mut self, value: Option<&syn::Expr>, at: proc_macro2::Span) -> Box<Expr> {
        value.map_or(self.sugar(at).unit(), |value| self.expr(value)).into()
    }

    pub(super) fn expr(&mut self, expr: &syn::Expr) -> Expr {
        use syn::Expr as E;
        let (kind, at) = match expr {
            E::Lit(e) => return self.literal(&e.lit),
            E::Paren(e) => return self.expr(&e.expr),
            E::Block(e) => return self.block(&e.block, label(e.label.as_ref())),
            E::Const(e) => return self.block(&e.block, None),
            E::Binary(e) => return self.binary(e),
            E::If(e) => return self.conditional_expr(e),
            E::Macro(e) => return self.macro_call(&e.mac),
            E::Try(e) => return self.sugar(e.question_token.span).question_mark(self.expr(&e.expr)),
            E::Range(e) => return self.range(e),
            E::While(e) => {
                let (condition, body) = (self.expr(&e.cond), self.block(&e.body, None));
                return self.sugar(e.while_token.span).while_loop(label(e.label.as_ref()), condition, body);
            }
            E::ForLoop(e) => return self.for_loop(e, label(e.label.as_ref())),
            E::Path(e) => {
                let path = self.path(e.qself.as_ref(), &e.path);
                return Expr { span: path.span, kind: ExprKind::Path(path) };
            }
            E::Call(e) => {
                let callee = self.boxed(&e.func);
                return Expr { span: callee.span, kind: ExprKind::Call(callee, self.exprs(&e.args)) };
            }
            E::Struct(e) => return self.struct_literal(e),
            E::Tuple(e) => (ExprKind::Tuple(self.exprs(&e.elems)), e.paren_token.span.join()),
            E::Array(e) => (ExprKind::Array(self.exprs(&e.elems)), e.bracket_token.span.join()),
            E::Repeat(e) => (
                ExprKind::Repeat { element: self.boxed(&e.expr), length: self.number(&e.len) },
                e.bracket_token.span.join(),
            ),
            E::Field(e) => (ExprKind::Field(self.boxed(&e.base), member_name(&e.member)), e.dot_token.span),
            E::Index(e) => {
                (ExprKind::Index(self.boxed(&e.expr), self.boxed(&e.index)), e.bracket_token.span.join())
            }
            E::Reference(e) => (
                ExprKind::Borrow { mutable: e.mutability.is_some(), place: self.boxed(&e.expr) },
                e.and_token.span,
            ),
            E::Cast(e) => (ExprKind::Cast(self.boxed(&e.expr), self.ty(&e.ty)), e.as_token.span),
            E::Unary(syn::ExprUnary { op: syn::UnOp::Deref(token), expr, .. }) => {
                (ExprKind::Deref(self.boxed(expr)), token.span)
            }
            E::Unary(syn::ExprUnary { op: syn::UnOp::Not(token), expr, .. }) => {
                (ExprKind::Operator(Operator::Not, vec![self.expr(expr)]), token.span)
            }
            E::Unary(syn::ExprUnary { op: syn::UnOp::Neg(token), expr, .. }) => {
                (ExprKind::Operator(Operator::Neg, vec![self.expr(expr)]), token.span)
            }
            E::Assign(e) => {
                return self.sugar(e.eq_token.span).assignment(self.expr(&e.left), self.expr(&e.right));
            }
            E::Infer(e) => return self.sugar(e.underscore_token.span).variable("_"),
            E::MethodCall(e) => {
                let (receiver, method) =
                    (self.boxed(&e.receiver), self.segment(&e.method, e.turbofish.as_ref()));
                let arguments = match e.args.first() {
                    Some(syn::Expr::Lit(syn::ExprLit { lit: syn::Lit::Str(text), .. }))
                        if e.method == "expect" =>
                    {
                        vec![self.message(text)]
                    }
                    _ => self.exprs(&e.args),
                };
                (ExprKind::MethodCall { receiver, method, arguments }, e.method.span())
            }
            E::Closure(e) => {
                let parameters = e.inputs.iter().map(|input| self.typed_pattern(input)).collect();
                let (result, body) = (self.result_type(&e.output, Type::Infer), self.boxed(&e.body));
                (
                    ExprKind::Closure { by_move: e.capture.is_some(), parameters, result, body },
                    e.inputs_begin.span,
                )
            }
            E::Let(e) => (ExprKind::Let(self.pattern(&e.pat), self.boxed(&e.expr)), e.let_token.span),
            E::Match(e) => {
                if let Some(refusal) = self.conditional(e.arms.iter().flat_map(|arm| &arm.attrs)) {
                    return refusal.into();
                }
                let arms = e.arms.iter().map(|arm| self.arm(arm)).collect();
                (ExprKind::Match(self.boxed(&e.expr), arms), e.match_token.span)
            }
            E::Loop(e) => (
                ExprKind::Loop { label: label(e.label.as_ref()), body: self.block(&e.body, None).into() },
                e.loop_token.span,
            ),
            E::Break(e) => {
                let value = self.or_unit(e.expr.as_deref(), e.break_token.span);
                (ExprKind::Break(e.label.as_ref().map(|label| name(&label.ident)), value), e.break_token.span)
            }
            E::Continue(e) => {
                (ExprKind::Continue(e.label.as_ref().map(|label| name(&label.ident))), e.continue_token.span)
            }
            E::Return(e) => {
                (ExprKind::Return(self.or_unit(e.expr.as_deref(), e.return_token.span)), e.return_token.span)
            }
            E::Unsafe(e) => return self.unsupported(&e.unsafe_token, "`unsafe`", NATIVE_ONLY).into(),
            _ => return self.unsupported(expr, "this kind of expression", NATIVE_ONLY).into(),
        };
        Expr { kind, span: self.span(at) }
    }

    pub(super) fn literal(&mut self, literal: &syn::Lit) -> Expr {
        let suffix = Some(literal.suffix()).filter(|suffix| !suffix.is_empty()).map(Name::from);
        let float =
            |digits: &str| Some(ExprKind::Float(digits.parse().ok()?, digits.parse().ok()?, suffix.clone()));
        let kind = match literal {
            syn::Lit::Bool(value) => Some(ExprKind::Bool(value.value)),
            syn::Lit::Byte(value) => Some(ExprKind::Integer(value.value().into(), Some("u8".into()))),
            syn::Lit::Float(value) => float(value.base10_digits()),
            syn::Lit::Int(value) if value.suffix().starts_with('f') => float(value.base10_digits()),
            syn::Lit::Int(value) => {
                // Only a pattern's literal has a sign of its own.
                value.base10_parse::<i128>().ok().map(|number| ExprKind::Integer(number as u64, suffix))
            }
            _ => None,
        };
        match kind {
            Some(kind) => Expr { kind, span: self.span(literal.span()) },
            None => {
                self.unsupported(literal, "this literal", "literals are `bool`, integers and floats").into()
            }
        }
    }

    fn struct_literal(&mut self, literal: &syn::ExprStruct) -> Expr {
        if let Some(refusal) = self.conditional(literal.fields.iter().flat_map(|field| &field.attrs)) {
            return refusal.into();
        }
        let path = self.path(literal.qself.as_ref(), &literal.path);
        let fields =
            literal.fields.iter().map(|field| (member_name(&field.member), self.expr(&field.expr))).collect();
        let rest = literal.rest.as_ref().map(|rest| self.boxed(rest));
        Expr { span: path.span, kind: ExprKind::Struct { path, fields, rest } }
    }

    fn binary(&mut self, binary: &syn::ExprBinary) -> Expr {
        use syn::BinOp as B;
        let sugar = self.sugar(syn::spanned::Spanned::span(&binary.op));
        let (left, right) = (self.expr(&binary.left), self.expr(&binary.right));
        macro_rules! dispatch {
            ($($operator:ident $assign:ident)*; $($comparison:ident)*) => {
                match binary.op {
                    $(B::$operator(_) => sugar.expr(ExprKind::Operator(Operator::$operator, vec![left, right])),)*
                    $(B::$assign(_) => sugar.assign(left, Some(Operator::$operator), right),)*
                    $(B::$comparison(_) => sugar.compare(Comparison::$comparison, left, right),)*
                    B::And(_) => sugar.branch(left, right, sugar.expr(ExprKind::Bool(false))),
                    B::Or(_) => sugar.branch(left, sugar.expr(ExprKind::Bool(true)), right),
                    _ => self.unsupported(&binary.op, "this operator", NATIVE_ONLY).into(),
                }
            };
        }
        dispatch!(Add AddAssign Sub SubAssign Mul MulAssign Div DivAssign Rem RemAssign BitAnd BitAndAssign
            BitOr BitOrAssign BitXor BitXorAssign Shl ShlAssign Shr ShrAssign; Eq Ne Lt Le Gt Ge)
    }

    fn conditional_expr(&mut self, expr: &syn::ExprIf) -> Expr {
        let otherwise =
            self.or_unit(expr.else_branch.as_ref().map(|(_, branch)| &**branch), expr.if_token.span);
        let (condition, then) = (self.expr(&expr.cond), self.block(&expr.then_branch, None));
        self.sugar(expr.if_token.span).branch(condition, then, *otherwise)
    }

    pub(super) fn guarded(&mut self, pattern: &syn::Pat, body: Expr) -> Arm {
        match pattern {
            syn::Pat::Guard(guarded) => {
                Arm { pattern: self.pattern(&guarded.pat), guard: Some(self.expr(&guarded.guard)), body }
            }
            _ => Arm { pattern: self.pattern(pattern), guard: None, body },
        }
    }

    fn arm(&mut self, arm: &syn::Arm) -> Arm {
        let body = self.expr(&arm.body);
        self.guarded(&arm.pat, body)
    }

    pub(super) fn block(&mut self, source: &syn::Block, label: Option<Name>) -> Expr {
        let outer = self.module;
        let mut block = Block { label, ..Block::default() };
        let items = Vec::from_iter(source.stmts.iter().filter_map(|statement| match statement {
            syn::Stmt::Item(item) => Some(item),
            _ => None,
        }));
        if !items.is_empty() {
            self.module =
                self.program.add_module(Module { parent: Some(outer), is_block: true, ..Module::default() });
            block.module = Some(self.module);
            self.items(items);
        }
        for statement in &source.stmts {
            let (expr, attributes, is_statement) = match statement {
                syn::Stmt::Item(_) => continue,
                syn::Stmt::Expr(expr, semicolon) => {
                    (self.expr(expr), outer_attributes(expr), semicolon.is_some())
                }
                syn::Stmt::Macro(call) => {
                    (self.macro_call(&call.mac), &call.attrs[..], call.semi_token.is_some())
                }
                syn::Stmt::Local(local) => {
                    block.statements.extend(block.tail.take().map(|tail| Statement::Expr(*tail)));
                    block.statements.push(self.local(local));
                    continue;
                }
            };
            block.statements.extend(block.tail.take().map(|tail| Statement::Expr(*tail)));
            let expr = self.conditional(attributes).map_or(expr, Expr::from);
            match is_statement {
                true => block.statements.push(Statement::Expr(expr)),
                false => block.tail = Some(expr.into()),
            }
        }
        self.module = outer;
        Expr { kind: ExprKind::Block(block), span: self.span(source.brace_token.span.open()) }
    }

    fn local(&mut self, local: &syn::Local) -> Statement {
        if let Some(refusal) = self.conditional(&local.attrs) {
            return Statement::Expr(refusal.into());
        }
        let (pattern, ty) = self.typed_pattern(&local.pat);
        let value = local.init.as_ref().map(|init| self.expr(&init.expr));
        let otherwise =
            local.init.as_ref().and_then(|init| init.diverge.as_ref()).map(|(_, branch)| self.expr(branch));
        Statement::Let { pattern, ty, value, otherwise }
    }
}
