//! Turns functions of a naga module into IR.
//!
//! Vectors, matrices, structs and arrays are flattened to scalars. A pointer is a [`Place`], known at compile
//! time up to its indices, so a function is imported once for each combination of places that it is given.
//! A pointer to registers is passed in and returned again, which is what `inout` means, and which WGSL's rule
//! against aliasing makes exact for `ptr<function>`.

mod call;
mod expression;
mod foreign;
mod image;
mod maths;
mod place;
mod shape;
mod statement;

use std::collections::HashMap;
use std::rc::Rc;

pub(crate) use foreign::{Exporter, Foreign};
pub(crate) use image::Image;
pub(crate) use maths::{fold, integer_range};
use naga::valid::FunctionInfo;
use naga::{Arena, Expression, GlobalVariable, Handle, Override, Span};
pub(crate) use place::{Place, Root};
use raywarp_compiler::ir::{self, Builder, FunctionId, Label, Memory, MemoryId, MemoryKind, SiteId, Value};
use raywarp_compiler::passes::groups_of;
pub(crate) use shape::{Kind, Shape, scalar_type};

use self::call::Instance;
use crate::error::{Error, Result};
use crate::unit::{Origin, Unit};
use crate::visit::Expr;

/// The most registers in a module, which bounds the time and memory that any source can cost.
const MAX_REGISTERS: usize = 4 << 20;

/// What an expression stands for.
#[derive(Clone)]
pub(crate) enum Item {
    Value(Rc<[Value]>),
    /// A pointer, a texture or sampler, or a constant that is not read until a part of it is needed.
    Place(Place),
}

/// Something that places point into.
pub(crate) struct Variable {
    pub name: String,
    pub root: Root,
    pub shape: Rc<Shape>,
}

/// The state of the function that is being imported.
struct Frame<'a> {
    expressions: &'a Arena<Expression>,
    /// What naga found out about the function, or `None` for the module's own expressions.
    info: Option<&'a FunctionInfo>,
    items: HashMap<Expr, Item>,
    arguments: Vec<Item>,
    locals: Vec<Place>,
    /// The variables behind the pointers whose values the function returns after its result.
    copied: Vec<Place>,
    /// The variables in memory that each activation must have to itself.
    arrays: Vec<Place>,
    cycle: Option<usize>,
    /// Whether each float operation must be rounded as it is written.
    is_precise: bool,
    /// Where `break` and `continue` go, innermost last.
    breaks: Vec<Label>,
    continues: Vec<Label>,
    depth: usize,
}

impl<'a> Frame<'a> {
    fn new(expressions: &'a Arena<Expression>, info: Option<&'a FunctionInfo>) -> Self {
        let (items, arguments, locals, copied, arrays, cycle, breaks, continues, depth) = Default::default();
        Self {
            expressions,
            info,
            is_precise: false,
            items,
            arguments,
            locals,
            copied,
            arrays,
            cycle,
            breaks,
            continues,
            depth,
        }
    }
}

/// What the IR is for. Where it goes back into the module, each node of the graph is marked with whether it is
/// imported. The other functions, and all resources, are then foreign.
#[derive(Clone, Copy)]
pub(crate) enum Mode<'a> {
    /// It runs by itself, and checks each index.
    Run,
    /// It takes the place of an entry point, and has the private and workgroup variables to itself.
    Kernel(&'a [bool]),
    /// It takes the place of a function.
    Function(&'a [bool]),
}

impl Mode<'_> {
    /// The message for something that the IR cannot hold, and a way out.
    pub fn refusal(self, what: &str) -> (String, &'static str) {
        let (place, help) = match self {
            Self::Run => {
                ("a shader that raywarp runs", "`raywarp lower` writes a shader for a host that has it")
            }
            Self::Kernel(_) => {
                ("a shader that is suspended", "without --suspend, only recursive functions are rewritten")
            }
            Self::Function(_) => {
                ("a function that is lowered", "move it into a function that is not recursive, and call that")
            }
        };
        (format!("{what} cannot be used in {place}"), help)
    }
}

pub(crate) struct Importer<'a> {
    pub shader: &'a Unit,
    pub mode: Mode<'a>,
    pub code: Builder,
    /// The place in the module of what is being imported.
    pub span: Span,
    pub memories: Vec<Memory>,
    pub globals: HashMap<Handle<GlobalVariable>, Place>,
    pub overrides: HashMap<Handle<Override>, Value>,
    pub foreign: Vec<Foreign>,
    frame: Frame<'a>,
    variables: Vec<Rc<Variable>>,
    constants: HashMap<Handle<naga::Constant>, Item>,
    shapes: HashMap<Handle<naga::Type>, Rc<Shape>>,
    sites: HashMap<ir::Site, SiteId>,
    functions: Vec<ir::Function>,
    instances: HashMap<Instance, FunctionId>,
    pending: Vec<(Instance, FunctionId)>,
    /// The number of registers in the finished functions.
    registers: usize,
}

impl<'a> Importer<'a> {
    /// Starts importing at the entry. Also returns the entry's parameter.
    pub fn new(shader: &'a Unit, mode: Mode<'a>, name: &str) -> (Self, Value) {
        let mut code = Builder::default();
        let thread = code.function.register(ir::Type::U32);
        (code.function.name, code.function.parameters) = (name.to_owned(), vec![thread]);
        let (memories, globals, overrides, foreign, variables, constants) = Default::default();
        let (shapes, sites, instances, pending) = Default::default();
        let importer = Self {
            shader,
            mode,
            code,
            span: Span::UNDEFINED,
            memories,
            globals,
            overrides,
            foreign,
            frame: Frame::new(&shader.module().global_expressions, None),
            variables,
            constants,
            shapes,
            sites,
            functions: vec![ir::Function::default()],
            instances,
            pending,
            registers: 0,
        };
        (importer, Value::Reg(thread))
    }

    /// Ends the entry, and imports all that it calls.
    pub fn finish(&mut self, workgroup_size: Option<u32>) -> Result<ir::Module> {
        self.end_function(FunctionId(0));
        while let Some((instance, id)) = self.pending.pop() {
            self.function(&instance)?;
            self.end_function(id);
        }
        let mut sites = Vec::from_iter(self.sites.drain());
        sites.sort_by_key(|&(_, id)| id);
        let module = ir::Module {
            entry: FunctionId(0),
            functions: std::mem::take(&mut self.functions),
            memories: std::mem::take(&mut self.memories),
            // A kernel's uniforms are the workgroups along each axis.
            uniform_words: if matches!(self.mode, Mode::Kernel(_)) { 3 } else { 0 },
            sites: sites.into_iter().map(|(site, _)| site).collect(),
            workgroup_size,
        };
        module.verify().map_err(|error| match self.shader.origin {
            // Nothing before this has checked the types of its operands.
            Origin::SpirV => {
                Error::file(self.shader.source.path.as_ref(), format!("the SPIR-V is not valid: {error}"))
            }
            _ => Error::Internal(error.to_string()),
        })?;
        let nodes = HashMap::<_, _>::from_iter(
            self.instances.iter().map(|(instance, id)| (id.index(), instance.node)),
        );
        for group in groups_of(&module) {
            self.shader.check_uniformity(
                group.members.iter().filter_map(|id| nodes.get(id).copied()),
                group.recursive,
            )?;
        }
        Ok(module)
    }

    fn end_function(&mut self, id: FunctionId) {
        let code = std::mem::take(&mut self.code);
        self.registers += code.function.registers.len();
        self.functions[id.index()] = ir::Function { body: code.block, ..code.function };
    }

    pub fn memory(&mut self, name: &str, kind: MemoryKind) -> MemoryId {
        self.memories.push(Memory::new(name, kind));
        MemoryId(self.memories.len() as u32 - 1)
    }

    pub fn variable(&mut self, name: &str, root: Root, shape: Rc<Shape>) -> Place {
        self.variables.push(Rc::new(Variable { name: name.to_owned(), root, shape: shape.clone() }));
        Place { variable: self.variables.len() - 1, steps: Vec::new(), shape }
    }

    pub fn site(&mut self, message: &str) -> SiteId {
        let site = self.shader.source.site(self.shader.parsed.pieces.origin(self.span), message);
        let next = SiteId(self.sites.len() as u32);
        *self.sites.entry(site).or_insert(next)
    }

    pub fn error(&self, message: impl AsRef<str>) -> Error {
        self.shader.error(self.span, message, None)
    }

    fn unsupported(&self, what: &str) -> Error {
        let (message, help) = self.mode.refusal(what);
        self.shader.error(self.span, message, Some(help))
    }

    /// Whether the IR goes back into the module.
    fn is_embedded(&self) -> bool {
        !matches!(self.mode, Mode::Run)
    }

    /// Makes errors and sites point at `span`, if it is known.
    fn locate(&mut self, span: Span) -> Result<()> {
        if span.is_defined() {
            self.span = span;
        }
        match self.registers + self.code.function.registers.len() > MAX_REGISTERS {
            true => {
                Err(self.error(format!("the shader is too large: it has over {MAX_REGISTERS} operations")))
            }
            false => Ok(()),
        }
    }
}
