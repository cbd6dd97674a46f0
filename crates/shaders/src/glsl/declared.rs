//! The interface as the source declares it, for output in GLSL.
//!
//! An OpenGL host finds uniforms, blocks and attributes by name, and stages are linked by name. naga's own
//! declarations would lose that. So each such variable gets a placeholder for a name, which the output looks for to
//! put the source's declaration in the place of naga's. Uniforms, inputs and outputs are private variables until
//! then, since naga has rules for those that GLSL does not.

use naga::{Expression, GlobalVariable, ResourceBinding};

use super::Lowerer;
use super::ast::{Name, Qualifiers, TypeName};
use super::globals::Global;
use crate::Format;
use crate::error::Result;

/// Starts the placeholder for a variable's name. Its position among the declarations follows, and then `x`.
const DECLARED: &str = "raywarp_declared";
/// Starts the name of each struct that holds the members of a block.
pub(crate) const MEMBERS: &str = "raywarp_members";

#[derive(Debug, Default)]
pub(crate) struct Declarations {
    pub variables: Vec<Declared>,
    /// Whether the source declares `gl_PerVertex`, as a separable program must.
    pub has_per_vertex: bool,
}

/// A variable or a block.
#[derive(Debug, Default)]
pub(crate) struct Declared {
    /// The name, which is empty for a block without an instance.
    pub name: String,
    /// Its qualifiers, apart from its binding. A built-in variable has none, and is not declared.
    pub qualifiers: Option<Spelling>,
    pub binding: Option<ResourceBinding>,
    /// A block's name, and the qualifiers of each member.
    pub block: Option<(String, Vec<Spelling>)>,
    pub is_uniform: bool,
}

/// Qualifiers as text.
#[derive(Clone, Debug, Default)]
pub(crate) struct Spelling {
    pub layout: Vec<String>,
    pub words: Vec<String>,
}

/// Each qualifier is followed by a space.
impl std::fmt::Display for Spelling {
    fn fmt(&self, out: &mut std::fmt::Formatter) -> std::fmt::Result {
        if !self.layout.is_empty() {
            write!(out, "layout({}) ", self.layout.join(", "))?;
        }
        self.words.iter().try_for_each(|word| write!(out, "{word} "))
    }
}

impl Declarations {
    /// The declaration that a variable stands for.
    pub fn of(&self, global: &GlobalVariable) -> Option<&Declared> {
        let position = global.name.as_ref()?.strip_prefix(DECLARED)?.strip_suffix('x')?;
        self.variables.get(position.parse::<usize>().ok()?)
    }

    /// Names each declared variable in an entry point, so that naga keeps even those that are never used.
    pub fn mention(&self, globals: &naga::Arena<GlobalVariable>, function: &mut naga::Function) {
        for (handle, _) in globals.iter().filter(|(_, global)| self.of(global).is_some()) {
            let pointer =
                function.expressions.append(Expression::GlobalVariable(handle), naga::Span::UNDEFINED);
            function.named_expressions.insert(pointer, DECLARED.to_owned());
        }
    }
}

impl Lowerer<'_> {
    pub(super) fn keeps_declarations(&self) -> bool {
        matches!(self.target.format, Some(Format::Glsl(_)))
    }

    /// The name of the struct for a block's members.
    pub(super) fn block_type_name(&self, qualifiers: &Qualifiers, block: &TypeName) -> Name {
        match self.keeps_declarations() && !qualifiers.has("push_constant") {
            true => format!("{MEMBERS}{}x", self.out.declared.variables.len()).into(),
            false => block.name.clone(),
        }
    }

    pub(super) fn keep_declaration(
        &mut self,
        global: &Global,
        qualifiers: &Qualifiers,
        block: Option<&TypeName>,
    ) -> Result<()> {
        let (name, is_output) =
            (self.out.module.global_variables[global.handle].name.clone(), self.is_output(qualifiers));
        let name = name.unwrap_or_default();
        let mut own = self.spell(qualifiers, is_output, (is_output && block.is_none()).then_some(&name))?;
        let mut members = Vec::new();
        for (qualifiers, name) in block.into_iter().flat_map(TypeName::each_member) {
            members.push(self.spell(qualifiers, is_output, is_output.then_some(name))?);
        }
        let is_uniform = qualifiers.has("uniform");
        if block.is_some() && (is_uniform || qualifiers.has("buffer")) {
            own.layout.insert(0, format!("{:?}", self.layout_of(qualifiers)).to_lowercase());
        }
        let group = self.layout_value(qualifiers, "set")?.unwrap_or(0);
        let binding =
            self.layout_value(qualifiers, "binding")?.map(|binding| ResourceBinding { group, binding });
        let block = block.map(|block| (block.name.to_string(), members));
        self.declare(global, Declared { name, qualifiers: Some(own), binding, block, is_uniform });
        Ok(())
    }

    /// Lets a variable stand for the built-in one with this name.
    pub(super) fn keep_built_in(&mut self, global: &Global, name: &str) {
        self.declare(global, Declared { name: name.to_owned(), ..Declared::default() });
    }

    fn declare(&mut self, global: &Global, declared: Declared) {
        let variables = &mut self.out.declared.variables;
        self.out.module.global_variables[global.handle].name =
            Some(format!("{DECLARED}{}x", variables.len()));
        variables.push(declared);
    }

    /// The qualifiers for OpenGL 4.5. `output` is the name of an output that may have been made invariant elsewhere.
    fn spell(&mut self, qualifiers: &Qualifiers, is_output: bool, output: Option<&str>) -> Result<Spelling> {
        let mut spelling = Spelling::default();
        for (name, value, _) in &qualifiers.layout {
            match value {
                _ if ["set", "binding", "push_constant", "std140", "std430"].contains(&&**name) => {}
                Some(value) => spelling.layout.push(format!("{name} = {}", self.integer(value)?)),
                None => spelling.layout.push(name.to_string()),
            }
        }
        let is_invariant = output.is_some_and(|name| self.marked.is_invariant(name));
        let words = qualifiers.words.iter().filter_map(|word| match &**word {
            "invariant" => None,
            "attribute" | "varying" => Some(if is_output { "out" } else { "in" }),
            word => Some(word),
        });
        spelling
            .words
            .extend(is_invariant.then_some("invariant").into_iter().chain(words).map(str::to_owned));
        Ok(spelling)
    }
}
