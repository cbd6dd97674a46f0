//! raywarp's own GLSL front end, which reads into a naga module, for translation to other languages and for `run`.
//!
//! naga's own front end has no atomics, combined samplers or loose uniforms, and it evaluates both sides of
//! `&&`, which would make a guarded recursive call endless. Nor can naga read most of the SPIR-V that glslang makes.

mod ast;
mod builtins;
mod condition;
mod constructors;
mod declared;
mod expression;
mod functions;
mod globals;
mod include;
mod interface;
mod layout;
mod lex;
mod library;
mod linkage;
mod macros;
mod marks;
mod operators;
mod parse;
mod preprocess;
mod program;
mod resources;
mod statement;
mod textures;
mod types;

use std::collections::{HashMap, HashSet};
use std::path::{Path, PathBuf};
use std::sync::{Mutex, PoisonError};

pub(crate) use declared::{Declarations, Declared, MEMBERS};
pub use include::Preprocessing;
pub(crate) use layout::PADDING;
pub(crate) use lex::Token;
pub(crate) use linkage::Linkage;
use naga::front::SymbolTable;
use naga::proc::{ConstantEvaluator, ExpressionKindTracker, Layouter};
use naga::{Expression, Literal, ShaderStage, Span};
pub(crate) use preprocess::{Preprocessed, Reader, preprocess};
use raywarp_compiler::shader::Body;
pub(crate) use resources::LOOSE_BLOCK;
pub(crate) use textures::storage_format;

use self::ast::{Item, Name};
use self::expression::{Operand, Value};
use self::functions::Overload;
use self::interface::Interface;
use self::marks::Marked;
use self::resources::Resources;
use self::types::{Struct, Ty};
use crate::Format;
use crate::error::{Error, Result};
use crate::source::Source;
use crate::unit::{Origin, Parsed, Unit};
use crate::visit::{Expr, operands};

/// What a shader is read for. Its macros, the types of its blocks and its locations depend on that.
#[derive(Clone, Copy, Default)]
pub(crate) struct Target<'a> {
    /// The output. With none, the shader is read to be run.
    pub format: Option<Format>,
    /// The fragment shader that a vertex shader is used with.
    pub fragment: Option<&'a Linkage>,
}

/// GLSL that is still to be preprocessed.
#[derive(Debug)]
pub(crate) struct Glsl {
    pub source: Source,
    pub stage: Option<ShaderStage>,
    /// The file that it came from, if any.
    pub file: Option<PathBuf>,
    pub preprocessing: Preprocessing,
    files: Mutex<include::Files>,
}

impl Glsl {
    pub fn new(
        source: Source,
        stage: Option<ShaderStage>,
        file: Option<&Path>,
        preprocessing: &Preprocessing,
    ) -> Self {
        let (file, preprocessing) = (file.map(Path::to_owned), preprocessing.clone());
        Self { source, stage, file, preprocessing, files: Mutex::default() }
    }

    /// Reads it with raywarp's own front end.
    pub fn translate(&self, target: Target) -> Result<Unit> {
        let mut text = preprocess(self, target.format == Some(Format::SpirV), Reader::Own)?;
        library::append(&mut text)?;
        let mut parsed = parse(&text, text.stage(self.stage), target)?;
        parsed.notes.append(&mut text.notes);
        Unit::new(text.source, Origin::Glsl, parsed)
    }

    /// The files that it has included so far.
    pub fn included_files(&self) -> Vec<PathBuf> {
        self.files.lock().unwrap_or_else(PoisonError::into_inner).texts.keys().cloned().collect()
    }
}

fn parse(text: &Preprocessed, stage: ShaderStage, target: Target) -> Result<Parsed> {
    let (source, mentions) = (&text.source, |prefix: &str| text.mentions(prefix));
    let items = parse::Parser::new(source, &text.tokens, Span::UNDEFINED).items()?;

    let mut marked = Marked::new(&items, text.is_invariant);
    if target.format == Some(Format::Wgsl) && stage == ShaderStage::Compute && mentions("barrier") {
        marked.passed = ["gl_WorkGroupID", "gl_NumWorkGroups"]
            .into_iter()
            .filter(|name| mentions(name))
            .map(Name::from)
            .collect();
    }
    let mut first = Lowerer::new(source, stage, target, marked.clone(), None);
    first.items(&items)?;
    if first.found == Uses::default() {
        return Ok(first.out);
    }
    let mut second = Lowerer::new(source, stage, target, marked, Some(first.found));
    second.items(&items).map(|()| second.out)
}

/// What naga must know at a declaration, and GLSL tells only by use. A first pass finds it.
#[derive(Default, PartialEq)]
struct Uses {
    /// The paths of the variables and members that are atomic.
    atomics: HashSet<String>,
    /// The ids of the specialisation constants that must be real constants, as an array's length must.
    fixed: HashSet<u16>,
}

/// What a name stands for.
#[derive(Clone)]
enum Symbol {
    Struct(Ty),
    /// Something in the current function.
    Local(Operand),
    Constant(Ty, Expression),
    Global(globals::Global),
}

/// Turns syntax into naga's IR, checking types as it goes.
struct Lowerer<'a> {
    source: &'a Source,
    stage: ShaderStage,
    target: Target<'a>,
    marked: Marked,
    /// The first place at which the current function computes something `precise`.
    precise: Option<Span>,
    out: Parsed,
    /// The current function. Outside any, it is scratch space for constants.
    body: Body,
    result: Ty,
    symbols: SymbolTable<Name, Symbol>,
    structs: Vec<Struct>,
    functions: HashMap<Name, Vec<Overload>>,
    /// The stubs of the functions that have a body.
    defined: HashSet<naga::Handle<naga::Function>>,
    resources: Resources,
    /// The variables whose initial values are computed at run time.
    deferred: Vec<(globals::Global, &'a ast::Expr)>,
    interface: Interface,
    layouter: Layouter,
    constant_kinds: ExpressionKindTracker,
    /// The uses that the first pass found, and those that this pass has found so far.
    known: Option<Uses>,
    found: Uses,
}

impl<'a> Lowerer<'a> {
    fn new(
        source: &'a Source,
        stage: ShaderStage,
        target: Target<'a>,
        marked: Marked,
        known: Option<Uses>,
    ) -> Self {
        let (out, body, symbols, structs, functions, defined, resources, interface, layouter, found) =
            Default::default();
        let (result, constant_kinds) = (Ty::Void, ExpressionKindTracker::new());
        Self {
            source,
            stage,
            target,
            marked,
            precise: None,
            out,
            body,
            result,
            symbols,
            structs,
            functions,
            defined,
            resources,
            deferred: Vec::new(),
            interface,
            layouter,
            constant_kinds,
            known,
            found,
        }
    }

    /// Lowers a file's items. Bodies come after all declarations, so functions that call each other need no prototypes.
    fn items(&mut self, items: &'a [Item]) -> Result<()> {
        let mut definitions = Vec::new();
        for item in items {
            match item {
                Item::Variables(declaration) => self.global_variables(declaration)?,
                Item::Block(declaration) => self.interface_block(declaration)?,
                Item::Defaults(qualifiers) => self.defaults(qualifiers)?,
                Item::Requalified(..) => {}
                Item::Function(function) => definitions.push((function, self.declare_function(function)?)),
            }
        }
        self.defined.extend(
            definitions
                .iter()
                .filter(|(function, _)| function.body.is_some())
                .map(|(_, overload)| overload.stub),
        );
        self.finish_resources()?;
        definitions.iter().try_for_each(|(function, overload)| self.define_function(function, overload))?;
        self.entry_point()
    }

    /// An error at what is being lowered.
    fn error(&self, message: impl AsRef<str>) -> Error {
        self.source.error(self.body.span, message)
    }

    /// An error at what is being lowered, which is something that the output cannot say.
    fn cannot_keep(&self, what: &str, help: &str) -> Error {
        let language = self.target.format.map_or("a run", Format::name);
        self.source.advise(self.body.span, format!("{language} has no {what}"), help)
    }

    fn define(&mut self, name: &Name, symbol: Symbol) -> Result<()> {
        match self.symbols.add(name.clone(), symbol) {
            Some(_) if !name.is_empty() => Err(self.error(format!("`{name}` is already declared"))),
            _ => Ok(()),
        }
    }

    fn scoped<T>(&mut self, lower: impl FnOnce(&mut Self) -> Result<T>) -> Result<T> {
        self.symbols.push_scope();
        let lowered = lower(self);
        self.symbols.pop_scope();
        lowered
    }

    /// The statements that `lower` appends, as a block of their own.
    fn nested<T>(&mut self, lower: impl FnOnce(&mut Self) -> Result<T>) -> Result<(naga::Block, T)> {
        let outer = self.body.open();
        let lowered = lower(self);
        let block = self.body.close(outer);
        Ok((block, lowered?))
    }

    /// The value of `expr` among the module's own expressions, if it is a constant that naga can compute.
    fn fold(&mut self, expr: Expr, known: &mut HashMap<Expr, Expr>) -> Option<Expr> {
        if let Some(&folded) = known.get(&expr) {
            return Some(folded);
        }
        let mut expression = self.body.function.expressions[expr].clone();
        if let Expression::Override(_) = expression {
            return None;
        }
        for operand in operands(&mut expression)? {
            *operand = self.fold(*operand, known)?;
        }
        let mut evaluator = ConstantEvaluator::for_glsl_module(
            &mut self.out.module,
            &mut self.constant_kinds,
            &mut self.layouter,
        );
        let folded = evaluator.try_eval_and_append(expression, self.body.span).ok()?;
        known.insert(expr, folded);
        Some(folded)
    }

    /// The bits of an integer constant.
    fn integer(&mut self, expr: &ast::Expr) -> Result<u32> {
        let earlier = self.body.function.expressions.len();
        let (_, Value { expr: value, .. }) = self.nested(|this| this.value(expr))?;
        let (expressions, mut defaults) = (&self.body.function.expressions, HashMap::new());
        for handle in expressions.range_from(earlier) {
            if let Expression::Override(declared) = expressions[handle] {
                let declared = &self.out.module.overrides[declared];
                self.found.fixed.extend(declared.id);
                defaults.extend(declared.init.map(|init| (handle, init)));
            }
        }
        match self.fold(value, &mut defaults).map(|folded| &self.out.module.global_expressions[folded]) {
            Some(&Expression::Literal(Literal::U32(bits))) => Ok(bits),
            Some(&Expression::Literal(Literal::I32(value))) => Ok(value as u32),
            Some(Expression::ZeroValue(_)) => Ok(0),
            _ => Err(self.source.error(expr.span, "this must be an integer constant")),
        }
    }

    /// The number in `layout(name = ..)`.
    fn layout_value(&mut self, qualifiers: &ast::Qualifiers, name: &str) -> Result<Option<u32>> {
        let found = qualifiers.layout.iter().rev().find(|(own, ..)| **own == *name);
        found.and_then(|(_, value, _)| value.as_ref()).map(|value| self.integer(value)).transpose()
    }
}
