//! From checked bodies to IR.
//!
//! Lowering is a partial evaluation: constants, `Spec`s and the targets of references are known here, and
//! only what depends on a thread's data is emitted.

mod access;
mod arms;
mod call;
mod control;
mod derived;
mod double;
mod entry;
mod expr;
mod intrinsic;
mod layout;
mod library;
mod number;
mod object;
mod operator;
mod order;
mod packed;
mod pattern;
mod place;
mod print;
mod recursion;
mod shape;
mod sharing;
mod union;

use std::cell::RefCell;
use std::collections::{HashMap, HashSet};
use std::rc::Rc;

pub use self::entry::{Specialisation, lower_entry};

use self::control::Exit;
use self::layout::Layout;
use self::place::{Leaves, Place};
use self::shape::Slots;
use super::ast::Span;
use super::context::{Context, Instance};
use super::error::{Error, Result};
use super::typed::LocalId;
use super::types::Ty;
use crate::ir::{self, Builder, FunctionId, MemoryId, Reg, SiteId, Stmt, Value};

/// Why an expression gave no value.
enum Stop {
    /// Control does not get past it.
    Diverged,
    Error(Box<Error>),
}

impl From<Box<Error>> for Stop {
    fn from(error: Box<Error>) -> Self {
        Self::Error(error)
    }
}

type Flow<T> = std::result::Result<T, Stop>;

/// Separates divergence, which gives `None`, from errors.
fn reached<T>(flow: Flow<T>) -> Result<Option<T>> {
    match flow {
        Ok(value) => Ok(Some(value)),
        Err(Stop::Diverged) => Ok(None),
        Err(Stop::Error(error)) => Err(error),
    }
}

/// A method's name, then `Self` and the types of its arguments.
type Overload = (String, Vec<Ty>);

/// What holds for a program, whichever module is being built from it.
struct Shared<'c> {
    cx: &'c Context<'c>,
    layouts: RefCell<HashMap<Ty, Rc<Layout>>>,
    /// The words of each constant.
    constants: RefCell<HashMap<Instance, Vec<Value>>>,
    /// The methods behind operators, with their result types.
    overloads: RefCell<HashMap<Overload, (Instance, Ty)>>,
}

/// Where a `return` goes.
enum Return {
    /// Out of the IR function, with the words of a result of this type, then those of these `&mut` parameters.
    Function(Ty, Vec<Reg>),
    Inlined(Exit),
}

/// The state of one body, which may be inlined in another.
#[derive(Default)]
struct Frame {
    locals: HashMap<LocalId, Place>,
    /// The loops and labelled blocks around the current expression, outermost first.
    exits: Vec<Exit>,
    on_return: Option<Return>,
}

struct Lowerer<'c> {
    cx: &'c Context<'c>,
    shared: &'c Shared<'c>,
    functions: Vec<ir::Function>,
    memories: Vec<ir::Memory>,
    sites: Vec<ir::Site>,
    site_ids: HashMap<ir::Site, SiteId>,
    /// The private memories that hold a temporary, which nothing changes while it is in use.
    frozen: HashSet<MemoryId>,
    /// The IR function for each instance and the shapes of its arguments.
    specialisations: HashMap<(Instance, Vec<Leaves>), FunctionId>,
    /// The user's functions that are being lowered, outermost first, each with the [objects](Self::objects_in) that it
    /// was given.
    active: Vec<(Instance, Vec<Ty>)>,
    /// Whether the entry point has been given any trait object.
    has_objects: bool,
    arrays: recursion::Arrays,
    workgroup: sharing::Workgroup,
    /// Counts the places so far at which a thread may regroup.
    regroups: usize,
    /// The finished IR functions in which no thread can regroup.
    steady: HashSet<FunctionId>,
    /// How many active functions are inlined by choice into the current IR function.
    inlined: u32,
    code: Builder,
    slots: Slots,
    frame: Frame,
    /// The current place in the user's source. Inside the prelude it stays at the call.
    span: Span,
}

impl<'c> Lowerer<'c> {
    fn new(shared: &'c Shared<'c>, span: Span) -> Self {
        Self {
            cx: shared.cx,
            shared,
            functions: Vec::new(),
            memories: Vec::new(),
            sites: Vec::new(),
            site_ids: HashMap::new(),
            frozen: HashSet::new(),
            specialisations: HashMap::new(),
            active: Vec::new(),
            has_objects: false,
            arrays: Default::default(),
            workgroup: Default::default(),
            regroups: 0,
            steady: HashSet::new(),
            inlined: 0,
            code: Builder::default(),
            slots: Slots::default(),
            frame: Frame::default(),
            span,
        }
    }

    /// Ends the module, with the function under construction as its entry.
    fn finish(mut self, name: &str, uniform_words: u32) -> ir::Module {
        let entry = FunctionId(self.functions.len() as u32);
        self.functions.push(ir::Function {
            name: name.to_owned(),
            body: self.code.block,
            ..self.code.function
        });
        let mut module = ir::Module {
            entry,
            functions: self.functions,
            memories: self.memories,
            uniform_words,
            workgroup_size: self.workgroup.size,
            sites: self.sites,
        };
        self.arrays.preserve(&mut module);
        module
    }

    fn ty(&self, ty: Ty) -> Ty {
        self.cx.types.canonical(ty)
    }

    fn layout(&self, ty: Ty) -> Result<Rc<Layout>> {
        self.shared.layout(ty, self.span)
    }

    fn error(&self, message: impl Into<String>) -> Box<Error> {
        Error::new(self.span, message)
    }

    /// Runs `lower` with `span` as the current place in the source.
    fn at<T>(&mut self, span: Span, lower: impl FnOnce(&mut Self) -> T) -> T {
        let outer = self.span;
        if !self.cx.program.is_prelude(span) {
            self.span = span;
        }
        let lowered = lower(self);
        self.span = outer;
        lowered
    }

    fn site(&mut self, message: &str) -> SiteId {
        let Span { file, line, column, .. } = self.span;
        let file = self.cx.program.files[file as usize].path.clone();
        let site = ir::Site { file, line, column: column + 1, message: message.to_owned() };
        *self.site_ids.entry(site).or_insert_with_key(|site| {
            self.sites.push(site.clone());
            SiteId(self.sites.len() as u32 - 1)
        })
    }

    fn check(&mut self, holds: Value, message: &str) {
        if holds != Value::bool(true) {
            let site = self.site(message);
            self.code.block.push(Stmt::Check { holds, site });
        }
    }

    /// Runs `lower` on `block` in place of the current one.
    fn within<T>(&mut self, block: &mut Vec<Stmt>, lower: impl FnOnce(&mut Self) -> T) -> T {
        std::mem::swap(&mut self.code.block, block);
        let lowered = lower(self);
        std::mem::swap(&mut self.code.block, block);
        lowered
    }
}
