//! The intermediate representation.
//!
//! It is built for cutting a function and saving what is live there:
//!
//! - **Every value is one 32-bit scalar.** Front ends flatten vectors, structs and enums, so liveness is
//!   exact to the word and a saved frame is a list of registers.
//! - **Registers may be assigned many times,** so a cut needs no phi nodes. One that is read before it is
//!   assigned holds an unspecified value.
//! - **There are no pointers.** A `&mut` to registers is passed in and returned again. Whatever is indexed
//!   at run time lives in a [`Memory`], and each access names its memory statically.
//! - **Control flow is structured,** with labelled exits. Calls may be recursive.

mod atomic;
mod builder;
mod double;
mod op;
mod operation;
mod subgroup;
mod text;
mod texture;
mod verified;
mod verify;
mod walk;

pub use atomic::{AtomicOp, CellType};
pub use builder::Builder;
pub use double::DoubleOp;
pub use op::Op;
pub use operation::Operation;
pub use subgroup::{ActiveLane, SubgroupOp};
pub use text::ParseError;
pub use texture::{TextureKind, TextureOp};
pub use verified::VerifiedModule;
pub(crate) use verify::NESTING_LIMIT;
pub use verify::VerifyError;
pub(crate) use walk::walk_mut;
pub use walk::{breaks, falls_through, walk};

macro_rules! index_type {
    ($($(#[$doc:meta])* $name:ident;)*) => {$(
        $(#[$doc])*
        #[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
        pub struct $name(pub u32);

        impl $name {
            /// The position in the list that it indexes.
            pub fn index(self) -> usize {
                self.0 as usize
            }
        }
    )*};
}

index_type! {
    /// Indexes [`Function::registers`].
    Reg;
    /// Indexes [`Module::functions`].
    FunctionId;
    /// Indexes [`Module::memories`].
    MemoryId;
    /// Indexes [`Module::sites`].
    SiteId;
    /// Names a [`Stmt::Block`] or [`Stmt::Loop`], uniquely within its function.
    Label;
}

/// The type of a scalar. In memory a `Bool` is the word 0 or 1.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[allow(missing_docs)]
pub enum Type {
    Bool,
    U32,
    I32,
    F32,
}

/// An operand.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Value {
    /// A register's current contents.
    Reg(Reg),
    /// A constant, given by its bits. A float may be infinite or NaN.
    Const(Type, u32),
    /// The launch's uniform word with this index, readable from any function.
    Uniform(Type, u32),
}

impl Value {
    /// An unsigned constant.
    pub const fn u32(value: u32) -> Self {
        Self::Const(Type::U32, value)
    }

    /// A Boolean constant.
    pub const fn bool(value: bool) -> Self {
        Self::Const(Type::Bool, value as u32)
    }

    /// The bits of a constant.
    pub fn constant(self) -> Option<u32> {
        match self {
            Self::Const(_, bits) => Some(bits),
            _ => None,
        }
    }
}

/// A whole kernel.
#[derive(Clone, Debug, PartialEq)]
pub struct Module {
    /// The function that each thread runs. It takes the thread's index and returns nothing.
    pub entry: FunctionId,
    /// Every function.
    pub functions: Vec<Function>,
    /// Every memory. The buffers come first, in the order of the launch's arguments, used or not.
    pub memories: Vec<Memory>,
    /// How many uniform words a launch passes.
    pub uniform_words: u32,
    /// The places in the source that statements refer to.
    pub sites: Vec<Site>,
    /// The size of a workgroup: the consecutive threads that share [workgroup memory](MemoryKind::Workgroup) and meet
    /// at [barriers](Stmt::Barrier). It is present if the kernel has either, and a launch is then whole workgroups.
    pub workgroup_size: Option<u32>,
}

/// An array of words.
#[derive(Clone, Debug, PartialEq)]
pub struct Memory {
    /// The name in the source. It need not be unique.
    pub name: String,
    /// Where it lives.
    pub kind: MemoryKind,
    /// Whether the memory is sure to hold nothing of use at any [`Stmt::Regroup`]. Any other private memory has to move
    /// with its thread. For a buffer: whether barriers need not order the accesses to it.
    pub is_scratch: bool,
}

impl Memory {
    /// A memory that is not scratch.
    pub fn new(name: &str, kind: MemoryKind) -> Self {
        Self { name: name.to_owned(), kind, is_scratch: false }
    }
}

/// Where a [`Memory`] lives.
#[derive(Clone, Debug, PartialEq)]
pub enum MemoryKind {
    /// An argument of the launch.
    Buffer {
        /// How threads share it.
        access: Access,
        /// The words in one element.
        element_words: u32,
    },
    /// One array for each thread, unspecified until it is written.
    Private {
        /// Its length.
        words: u32,
    },
    /// One array for each [workgroup](Module::workgroup_size), unspecified until it is written.
    Workgroup {
        /// Its length.
        words: u32,
        /// Whether it takes [`Stmt::Atomic`] too.
        atomic: bool,
    },
    /// Read-only words that are part of the program.
    Constant(Vec<u32>),
}

/// How threads share a buffer.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Access {
    /// Only loads.
    Read,
    /// Each thread loads and stores only the element at its own index.
    Own,
    /// Any thread loads and stores any word.
    Shared,
    /// Like `Shared`, with [`Stmt::Atomic`] too.
    Atomic,
}

/// A place in the user's source.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct Site {
    /// The file's path.
    pub file: String,
    /// The line, from 1.
    pub line: u32,
    /// The column, from 1.
    pub column: u32,
    /// What went wrong, for the site of a [`Stmt::Check`]; otherwise empty.
    pub message: String,
}

impl Site {
    /// The message of the devices that notice a barrier which is not in uniform control flow.
    pub const PARTIAL_BARRIER: &str = "only some threads of the workgroup reached this barrier";

    /// The message, on every device, for a recursion that went too deep.
    pub fn overflow_message(function: &str) -> String {
        format!("calling `{function}` overflowed the stack")
    }

    /// Whether the message is an [`Self::overflow_message`].
    pub fn is_overflow(&self) -> bool {
        self.message
            .split('`')
            .nth(1)
            .is_some_and(|function| self.message == Self::overflow_message(function))
    }
}

/// A function.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Function {
    /// The name in the source. It need not be unique.
    pub name: String,
    /// The registers that receive the arguments. The body may assign to them.
    pub parameters: Vec<Reg>,
    /// The types of the values that it returns.
    pub results: Vec<Type>,
    /// Every register.
    pub registers: Vec<Register>,
    /// The statements. Only a function with no results may run past their end.
    pub body: Vec<Stmt>,
}

impl Function {
    /// Adds an unnamed register.
    pub fn register(&mut self, ty: Type) -> Reg {
        self.registers.push(Register { ty, name: None });
        Reg(self.registers.len() as u32 - 1)
    }

    /// The type of the cell of an atomic operation whose result is in `to`.
    pub fn cell_type(&self, to: &[Reg]) -> Option<CellType> {
        CellType::of(to.iter().map(|&reg| self.type_of(Value::Reg(reg))))
    }

    /// The type of an operand in this function.
    pub fn type_of(&self, value: Value) -> Type {
        match value {
            Value::Reg(reg) => self.registers[reg.index()].ty,
            Value::Const(ty, _) | Value::Uniform(ty, _) => ty,
        }
    }
}

/// The declaration of a register.
#[derive(Clone, Debug, PartialEq)]
pub struct Register {
    /// Its type.
    pub ty: Type,
    /// The variable in the source that it is part of.
    pub name: Option<String>,
}

/// The word at `index * stride + offset` of a memory.
///
/// Front ends put a [`Stmt::Check`] before an access that could be out of range. When every stride used
/// with a memory is a multiple of 2 or 4, a back end can load that many words at a time.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Address {
    /// The memory.
    pub memory: MemoryId,
    /// A `U32`. A fixed address has the constant 0 here, and a stride of 0.
    pub index: Value,
    /// Words for each step of the index.
    pub stride: u32,
    /// Words added.
    pub offset: u32,
}

/// A statement.
#[derive(Clone, Debug, PartialEq)]
#[allow(missing_docs)]
pub enum Stmt {
    /// `to = op(operands)`.
    Op { to: Reg, op: Op, operands: Vec<Value> },
    /// Reads consecutive words, each as its register's type.
    Load { to: Vec<Reg>, from: Address },
    /// Writes consecutive words.
    Store { to: Address, values: Vec<Value> },
    /// A relaxed atomic operation. `to` receives the old value, and so gives the [type](CellType) of the cell.
    Atomic { to: Vec<Reg>, op: AtomicOp, cell: Address, operands: Vec<Value> },
    /// `to = function(arguments)`.
    Call { to: Vec<Reg>, function: FunctionId, arguments: Vec<Value>, site: SiteId },
    /// Runs one of two branches.
    If { condition: Value, then: Vec<Stmt>, otherwise: Vec<Stmt> },
    /// Runs the one case that lists the selector, a `U32`, or else the default. Cases do not fall through.
    Switch { selector: Value, cases: Vec<Case>, default: Vec<Stmt> },
    /// Runs the body once. A `Break` to the label skips the rest of it.
    Block { label: Label, body: Vec<Stmt> },
    /// Repeats the body until a `Break` or `Return` leaves it.
    Loop { label: Label, body: Vec<Stmt>, site: SiteId },
    /// Leaves an enclosing block or loop.
    Break(Label),
    /// Starts the next iteration of an enclosing loop.
    Continue(Label),
    /// Leaves the function.
    Return(Vec<Value>),
    /// Fails the launch with the site's message unless `holds` is true. After a failed check the thread may
    /// run on, with unspecified values, but it touches no memory outside the launch's own.
    Check { holds: Value, site: SiteId },
    /// Waits until every thread of the [workgroup](Module::workgroup_size) is here, and makes their stores visible to
    /// each other.
    Barrier(SiteId),
    /// Other threads see this thread's earlier stores before its later ones.
    Fence,
    /// Does nothing, but says that threads with the same key, a `U32`, would do well to go on side by side.
    Regroup { key: Value, site: SiteId },
    /// An operation that passes do not look into. A `pure` one has no effect, and reads nothing that can change.
    Foreign { to: Vec<Reg>, operation: Operation, operands: Vec<Value>, pure: bool },
}

impl Stmt {
    /// A check that always holds. Front ends put one before a branch, to tell a profile where its source is.
    pub fn marker(site: SiteId) -> Self {
        Self::Check { holds: Value::bool(true), site }
    }

    /// The site of a [marker](Self::marker).
    pub(crate) fn marked_site(&self) -> Option<SiteId> {
        match *self {
            Self::Check { holds, site } if holds == Value::bool(true) => Some(site),
            _ => None,
        }
    }
}

/// One case of a [`Stmt::Switch`].
#[derive(Clone, Debug, PartialEq)]
pub struct Case {
    /// The selectors that choose it.
    pub selectors: Vec<u32>,
    /// Its statements.
    pub body: Vec<Stmt>,
}
