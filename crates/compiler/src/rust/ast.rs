//! The syntax that is left after desugaring, with names still unresolved.
//!
//! Whatever lies outside the subset becomes an `Unsupported` node, which is an error only if a kernel
//! reaches it. So host code can stand beside kernel code.

use std::rc::Rc;

use super::program::{ModuleId, TraitId};

pub type Name = Rc<str>;

/// The first token of a construct.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
pub struct Span {
    pub file: u32,
    /// The line, from 1.
    pub line: u32,
    /// The column in characters, from 0.
    pub column: u32,
    /// The width in characters.
    pub width: u32,
}

/// A construct outside the subset.
#[derive(Clone, Debug)]
pub struct Unsupported {
    pub span: Span,
    pub what: String,
    pub help: &'static str,
}

#[derive(Clone, Debug)]
pub struct Path {
    /// `T` in `<T as Trait>::name`, whose segments are then `Trait::name`, or in `<T>::name`.
    pub self_type: Option<Box<Type>>,
    pub segments: Vec<Segment>,
    pub span: Span,
}

#[derive(Clone, Debug)]
pub struct Segment {
    pub name: Name,
    pub arguments: Vec<Type>,
    /// The associated types that a bound fixes, as in `Iterator<Item = u32>`.
    pub bindings: Vec<(Name, Type)>,
}

impl Path {
    pub fn new<'a>(names: impl IntoIterator<Item = &'a str>, span: Span) -> Self {
        let segment = |name: &str| Segment { name: name.into(), arguments: Vec::new(), bindings: Vec::new() };
        Self { self_type: None, segments: names.into_iter().map(segment).collect(), span }
    }

    /// The path's one segment, if that is all it has.
    pub fn as_name(&self) -> Option<&Name> {
        match (&self.self_type, &self.segments[..]) {
            (None, [only]) => Some(&only.name),
            _ => None,
        }
    }
}

#[derive(Clone, Debug, Default)]
pub enum Type {
    Path(Path),
    Reference {
        mutable: bool,
        to: Box<Type>,
    },
    Slice(Box<Type>),
    Array {
        element: Box<Type>,
        length: Box<Type>,
    },
    Tuple(Vec<Type>),
    /// `dyn Trait`.
    Object(Path),
    /// `dyn Trait` as the type of a virtual `impl`, where the trait is already resolved.
    ObjectOf(TraitId),
    Never,
    #[default]
    Infer,
    /// An array's length, or the argument of a const generic.
    Number(Box<Expr>),
    Unsupported(Unsupported),
}

#[derive(Clone, Debug, Default)]
pub struct Generics {
    pub parameters: Vec<GenericParameter>,
    pub bounds: Vec<(Type, Bound)>,
}

#[derive(Clone, Debug)]
pub struct GenericParameter {
    pub name: Name,
    /// The type of a const parameter.
    pub const_type: Option<Type>,
    pub default: Option<Type>,
}

#[derive(Clone, Debug)]
pub enum Bound {
    Trait(Path),
    /// `Fn`, `FnMut` or `FnOnce`.
    Callable {
        parameters: Vec<Type>,
        result: Type,
    },
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Operator {
    Add,
    Sub,
    Mul,
    Div,
    Rem,
    BitAnd,
    BitOr,
    BitXor,
    Shl,
    Shr,
    Neg,
    Not,
}

impl Operator {
    pub const ALL: [Self; 12] = {
        use Operator::*;
        [Add, Sub, Mul, Div, Rem, BitAnd, BitOr, BitXor, Shl, Shr, Neg, Not]
    };

    /// The trait of `std::ops` that overloads it. The method has the same name in lower case.
    pub fn trait_name(self) -> String {
        format!("{self:?}")
    }

    pub fn is_shift(self) -> bool {
        matches!(self, Self::Shl | Self::Shr)
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Comparison {
    Eq,
    Ne,
    Lt,
    Le,
    Gt,
    Ge,
}

#[derive(Clone, Debug)]
pub struct Expr {
    pub kind: ExprKind,
    pub span: Span,
}

#[derive(Clone, Debug)]
pub enum ExprKind {
    Bool(bool),
    /// An integer literal, with its suffix if it has one.
    Integer(u64, Option<Name>),
    /// A float literal, as each type that it may turn out to have, with its suffix if it has one.
    Float(f32, f64, Option<Name>),
    Path(Path),
    Tuple(Vec<Expr>),
    Array(Vec<Expr>),
    Repeat {
        element: Box<Expr>,
        length: Type,
    },
    Struct {
        path: Path,
        fields: Vec<(Name, Expr)>,
        rest: Option<Box<Expr>>,
    },
    Field(Box<Expr>, Name),
    Index(Box<Expr>, Box<Expr>),
    Deref(Box<Expr>),
    Borrow {
        mutable: bool,
        place: Box<Expr>,
    },
    Cast(Box<Expr>, Type),
    Operator(Operator, Vec<Expr>),
    Compare(Comparison, Box<Expr>, Box<Expr>),
    Assign {
        place: Box<Expr>,
        operator: Option<Operator>,
        value: Box<Expr>,
    },
    Call(Box<Expr>, Vec<Expr>),
    MethodCall {
        receiver: Box<Expr>,
        method: Segment,
        arguments: Vec<Expr>,
    },
    Closure {
        by_move: bool,
        parameters: Vec<(Pattern, Type)>,
        result: Type,
        body: Box<Expr>,
    },
    /// An `if`, or the desugared form of `&&` or `||`.
    If {
        condition: Box<Expr>,
        then: Box<Expr>,
        otherwise: Box<Expr>,
    },
    /// A `let` among the conditions of an `if`.
    Let(Pattern, Box<Expr>),
    Match(Box<Expr>, Vec<Arm>),
    Block(Block),
    Loop {
        label: Option<Name>,
        body: Box<Expr>,
    },
    Break(Option<Name>, Box<Expr>),
    Continue(Option<Name>),
    Return(Box<Expr>),
    Assert {
        condition: Box<Expr>,
        message: String,
    },
    Panic(String),
    /// The call of a macro, and what it means if that is the macro of `std`.
    Macro(Path, Box<Expr>),
    Unsupported(Unsupported),
}

#[derive(Clone, Debug, Default)]
pub struct Block {
    pub label: Option<Name>,
    /// Holds the items that the block declares.
    pub module: Option<ModuleId>,
    pub statements: Vec<Statement>,
    pub tail: Option<Box<Expr>>,
}

#[derive(Clone, Debug)]
#[expect(clippy::large_enum_variant, reason = "most statements are `let`s")]
pub enum Statement {
    Let { pattern: Pattern, ty: Type, value: Option<Expr>, otherwise: Option<Expr> },
    Expr(Expr),
}

#[derive(Clone, Debug)]
pub struct Arm {
    pub pattern: Pattern,
    pub guard: Option<Expr>,
    pub body: Expr,
}

#[derive(Clone, Debug)]
pub struct Pattern {
    pub kind: PatternKind,
    pub span: Span,
}

#[derive(Clone, Debug)]
pub enum PatternKind {
    Wild,
    /// `..` in a tuple or array.
    Rest,
    /// A binding, unless the name is a constant or a unit variant.
    Name {
        name: Name,
        by_ref: bool,
        mutable: bool,
        inner: Option<Box<Pattern>>,
    },
    /// A literal, or the path of a constant or unit variant.
    Value(Box<Expr>),
    Range {
        start: Option<Box<Expr>>,
        end: Option<Box<Expr>>,
        inclusive: bool,
    },
    Reference(Box<Pattern>),
    /// A tuple, array or slice, or with a path a tuple struct or variant.
    Sequence(Option<Path>, Vec<Pattern>),
    Struct(Path, Vec<(Name, Pattern)>),
    Or(Vec<Pattern>),
    Unsupported(Unsupported),
}
