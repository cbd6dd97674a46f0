//! A function's body after type checking. Coercions and dereferences are explicit here.

use super::ast::{Comparison, Name, Operator, Span};
use super::types::Ty;

/// Indexes [`Context::locals`](super::context::Context::locals).
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct LocalId(pub usize);

/// Indexes [`Context::callees`](super::context::Context::callees).
#[derive(Clone, Copy, Debug)]
pub struct CalleeId(pub usize);

/// A loop or labelled block, by its depth of nesting among those of its body.
#[derive(Clone, Copy, Debug)]
pub struct Target(pub usize);

#[derive(Clone)]
pub struct Local {
    pub name: Name,
    pub ty: Ty,
    pub mutable: bool,
}

/// The code of a function, constant or closure.
pub struct Body {
    pub parameters: Vec<(Pattern, Ty)>,
    pub value: Expr,
    pub result: Ty,
    pub has_return: bool,
    /// The number of expressions.
    pub size: usize,
}

pub struct Closure {
    pub captures: Vec<Capture>,
    pub body: Body,
}

/// A variable around a closure that the closure uses.
#[derive(Clone, Copy)]
pub struct Capture {
    pub local: LocalId,
    pub by_value: bool,
    /// The type of the field that holds it: the variable's own, or a reference to it.
    pub ty: Ty,
}

pub struct Expr {
    pub kind: ExprKind,
    pub ty: Ty,
    pub span: Span,
}

pub enum ExprKind {
    /// The bits of an integer or a `bool`.
    Literal(u64),
    /// A literal, as each type that it may have.
    Float(f32, f64),
    Local(LocalId),
    /// A tuple, array, struct or variant. The fields are in the order of evaluation.
    Aggregate {
        variant: usize,
        fields: Vec<(usize, Expr)>,
        rest: Option<Box<Expr>>,
    },
    Repeat(Box<Expr>),
    Field(Box<Expr>, usize),
    /// Indexing of an array or slice by a `usize`, or through `Index` and `IndexMut` if it is `overloaded`.
    Index {
        base: Box<Expr>,
        index: Box<Expr>,
        overloaded: bool,
    },
    Deref(Box<Expr>),
    /// A dereference through `Deref`, or through `DerefMut` where the place is about to be changed.
    OverloadedDeref(Box<Expr>),
    /// An array's place, seen as a slice.
    Unsize(Box<Expr>),
    Borrow {
        mutable: bool,
        place: Box<Expr>,
    },
    Cast(Box<Expr>),
    /// An expression of type `!` where a value is wanted.
    Absurd(Box<Expr>),
    Operator(Operator, Vec<Expr>),
    Compare(Comparison, Box<Expr>, Box<Expr>),
    Assign {
        place: Box<Expr>,
        operator: Option<Operator>,
        value: Box<Expr>,
    },
    /// A call of a function, or the use of a constant.
    Call(CalleeId, Vec<Expr>),
    /// The creation of a closure. The expression's type says which one.
    Closure,
    CallClosure(Box<Expr>, Vec<Expr>),
    If {
        condition: Box<Expr>,
        then: Box<Expr>,
        otherwise: Box<Expr>,
    },
    Let(Box<Pattern>, Box<Expr>),
    Match(Box<Expr>, Vec<Arm>),
    Block(Vec<Statement>, Option<Box<Expr>>),
    Labelled(Box<Expr>),
    Loop(Box<Expr>),
    Break(Target, Box<Expr>),
    Continue(Target),
    Return(Box<Expr>),
    Assert {
        condition: Box<Expr>,
        message: String,
    },
}

pub enum Statement {
    Let { pattern: Pattern, value: Option<Expr>, otherwise: Option<Expr> },
    Expr(Expr),
}

pub struct Arm {
    pub pattern: Pattern,
    pub guard: Option<Expr>,
    pub body: Expr,
}

pub enum Pattern {
    Wild,
    /// Binds a variable. `borrow` is the mutability of the reference that it binds, if it binds one.
    Bind {
        local: LocalId,
        borrow: Option<bool>,
        inner: Box<Pattern>,
    },
    /// Matches when every comparison of the value with a constant holds.
    Compare(Vec<(Comparison, Expr)>),
    Deref(Box<Pattern>),
    /// A tuple, array, struct or variant.
    Fields {
        variant: usize,
        fields: Vec<(usize, Pattern)>,
    },
    /// A slice or array: its first elements, then what `..` passes over if it has one, then its last elements.
    Slice {
        elements: Vec<Pattern>,
        rest: Option<usize>,
    },
    Or(Vec<Pattern>),
}

impl Pattern {
    /// The pattern's variables, with how each borrows.
    pub fn bindings(&self) -> Vec<(LocalId, Option<bool>)> {
        match self {
            Self::Wild | Self::Compare(_) => Vec::new(),
            Self::Bind { local, borrow, inner } => {
                [(*local, *borrow)].into_iter().chain(inner.bindings()).collect()
            }
            Self::Deref(inner) => inner.bindings(),
            Self::Fields { fields, .. } => fields.iter().flat_map(|(_, field)| field.bindings()).collect(),
            Self::Slice { elements, .. } => elements.iter().flat_map(Self::bindings).collect(),
            Self::Or(alternatives) => alternatives.first().map(Self::bindings).unwrap_or_default(),
        }
    }

    pub fn borrows_mutably(&self) -> bool {
        self.bindings().iter().any(|(_, borrow)| *borrow == Some(true))
    }
}
