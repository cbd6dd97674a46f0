//! GLSL as it is written, after the preprocessor.

use std::rc::Rc;

use naga::{Literal, Span};

pub(super) type Name = Rc<str>;

pub(super) enum Item {
    Variables(Declaration),
    /// An interface block. Its type has the members, and its one declarator, if any, is the instance.
    Block(Declaration),
    /// Qualifiers on their own, as in `layout(local_size_x = 8) in;`.
    Defaults(Qualifiers),
    /// Qualifiers for variables that are declared elsewhere, as in `invariant gl_Position;`.
    Requalified(Qualifiers, Vec<Name>),
    Function(Function),
}

pub(super) struct Function {
    pub result: TypeName,
    /// Whether its result is `precise`.
    pub is_precise: bool,
    pub name: Name,
    pub span: Span,
    /// The parameters. Each has one declarator, whose name may be empty.
    pub parameters: Vec<Declaration>,
    pub body: Option<Vec<Stmt>>,
}

pub(super) struct Declaration {
    pub qualifiers: Qualifiers,
    pub ty: TypeName,
    pub declarators: Vec<Declarator>,
}

pub(super) struct Declarator {
    pub name: Name,
    pub span: Span,
    pub lengths: Lengths,
    pub init: Option<Expr>,
}

/// What stands in each pair of brackets, outermost first.
pub(super) type Lengths = Vec<Option<Expr>>;

pub(super) struct TypeName {
    pub name: Name,
    pub span: Span,
    /// The members, where a struct or a block is declared.
    pub members: Option<Vec<Declaration>>,
    pub lengths: Lengths,
}

impl TypeName {
    /// The qualifiers and the name of each member that it declares.
    pub fn each_member(&self) -> impl Iterator<Item = (&Qualifiers, &Name)> + Clone {
        let declarations = self.members.iter().flatten();
        declarations.flat_map(|all| all.declarators.iter().map(move |member| (&all.qualifiers, &member.name)))
    }
}

#[derive(Default)]
pub(super) struct Qualifiers {
    pub words: Vec<Name>,
    pub layout: Vec<(Name, Option<Expr>, Span)>,
}

impl Qualifiers {
    /// Whether it has this word, in a layout or by itself.
    pub fn has(&self, word: &str) -> bool {
        self.words.iter().any(|own| **own == *word)
            || word != "shared" && self.layout.iter().any(|own| *own.0 == *word)
    }
}

pub(super) struct Stmt {
    pub kind: StmtKind,
    pub span: Span,
}

pub(super) enum StmtKind {
    Declare(Declaration),
    Expr(Expr),
    Block(Vec<Stmt>),
    If(Expr, Box<Stmt>, Option<Box<Stmt>>),
    Switch(Expr, Vec<Case>),
    /// A `for`, or a `while`.
    For {
        init: Option<Box<Stmt>>,
        /// The variable that the condition declares, anew in each iteration.
        declared: Option<Box<Stmt>>,
        condition: Option<Expr>,
        step: Option<Expr>,
        body: Box<Stmt>,
    },
    Do(Box<Stmt>, Expr),
    Break,
    Continue,
    Discard,
    Return(Option<Expr>),
}

pub(super) struct Case {
    /// The label of the case, or `None` for the default.
    pub label: Option<Expr>,
    pub body: Vec<Stmt>,
}

pub(super) struct Expr {
    pub kind: ExprKind,
    pub span: Span,
}

pub(super) enum ExprKind {
    Literal(Literal),
    Name(Name),
    Unary(&'static str, Box<Expr>),
    /// `++` or `--`, as the operator `+` or `-`.
    Step {
        op: &'static str,
        is_postfix: bool,
        target: Box<Expr>,
    },
    /// Any operator between two operands, among them `,` and the assignments.
    Binary(&'static str, Box<[Expr; 2]>),
    Conditional(Box<[Expr; 3]>),
    Index(Box<[Expr; 2]>),
    Field(Box<Expr>, Name),
    Length(Box<Expr>),
    /// A call to a function or a constructor.
    Call(Box<TypeName>, Vec<Expr>),
    /// An initialiser in braces.
    List(Vec<Expr>),
}
