//! GLSL for OpenGL.

use std::collections::{BTreeMap, HashMap, HashSet};

use naga::back::glsl;
use naga::valid::ModuleInfo;
use naga::{
    AddressSpace, BuiltIn, Expression, GlobalVariable, Handle, MathFunction, Module, ResourceBinding,
    ShaderStage, Span, TypeInner,
};

use super::names::{MADE_UP, Names, is_numbered, is_word, replace_words};
use super::rewrite::intern;
use super::{Output, declare_precise, describe, map_lines};
use crate::error::Result;
use crate::glsl::{Declared, MEMBERS};
use crate::visit::functions_mut;

/// Stands for the instance of a block that has none.
const NO_INSTANCE: &str = "raywarp_no_instance";

impl Output<'_> {
    /// The module has one entry point by now.
    pub(super) fn glsl(&mut self) -> Result<String> {
        let mut names = Names::default();
        if self.is_wgsl() {
            self.check_layouts(&self.validate()?)?;
            let legal = self.legal_names()?;
            self.keep_names(&mut names, &|name| legal.contains(name) || is_numbered(name));
        } else {
            self.reserve_declared_names(&mut names);
            self.keep_names(&mut names, &|_| true);
        }
        let (info, slots) = (self.validate()?, self.glsl_slots()?);
        self.name_precise_operations(&info);
        name_packs(&mut self.module);
        let text = self.write_glsl(&self.module, &info, slots.clone())?;
        let text = declare_precise(&self.with_declarations(&text, &slots, &mut names));
        let text = if self.has_built_in(BuiltIn::SampleMask) { index_sample_masks(&text) } else { text };
        // Only an output can be invariant.
        self.restore_names(&names, &text.replace("invariant gl_FragCoord;\n", ""))
    }

    fn write_glsl(
        &self,
        module: &Module,
        info: &ModuleInfo,
        binding_map: glsl::BindingMap,
    ) -> Result<String> {
        // Without draw parameters, the instance index would leave out the draw's first instance. An input or output
        // that is never used must stay, for the other stage to link.
        let mut writer_flags = glsl::WriterFlags::DRAW_PARAMETERS;
        writer_flags.set(glsl::WriterFlags::INCLUDE_UNUSED_ITEMS, !self.is_wgsl());
        let options = glsl::Options {
            version: glsl::Version::Desktop(450),
            writer_flags,
            binding_map,
            zero_initialize_workgroup_memory: self.is_wgsl(),
        };
        let entry = &module.entry_points[0];
        let pipeline = glsl::PipelineOptions {
            shader_stage: entry.stage,
            entry_point: entry.name.clone(),
            multiview: None,
        };
        let mut text = String::new();
        glsl::Writer::new(&mut text, module, info, &options, &pipeline, self.bounds())
            .and_then(|mut writer| writer.write())
            .map_err(|error| self.refused(error))?;
        Ok(text)
    }

    fn glsl_slots(&mut self) -> Result<glsl::BindingMap> {
        let numbers = self.ungrouped();
        let declared = &self.shader.parsed.declared.variables;
        let given = HashSet::<_>::from_iter(declared.iter().filter_map(|declared| declared.binding));
        for (binding, number) in numbers.iter().filter(|(binding, _)| binding.group != 0) {
            if self.is_wgsl() || given.contains(binding) {
                self.notes
                    .push(format!("GLSL has no groups, so {} is now binding {number}", describe(binding)));
            }
        }
        let slots = numbers.into_iter().map(|(binding, number)| Some((binding, u8::try_from(number).ok()?)));
        slots.collect::<Option<BTreeMap<_, _>>>().ok_or_else(|| self.refused("a binding is above 255"))
    }

    /// Those of the variables' names that GLSL does not reserve. naga knows, and tells only by writing them.
    fn legal_names(&self) -> Result<HashSet<String>> {
        let mut probe = naga::front::wgsl::parse_str("@compute @workgroup_size(1) fn main() {}")
            .map_err(|error| self.refused(error))?;
        let ty = intern(&mut probe, TypeInner::Scalar(naga::Scalar::BOOL));
        let init = probe.global_expressions.append(Expression::ZeroValue(ty), Span::UNDEFINED);
        for (_, global) in self.module.global_variables.iter().filter(|(_, global)| global.name.is_some()) {
            probe.constants.append(naga::Constant { name: global.name.clone(), ty, init }, Span::UNDEFINED);
        }
        let text = self.write_glsl(&probe, &self.shader.validate(&probe)?, Default::default())?;
        Ok(text
            .lines()
            .filter_map(|line| Some(line.strip_prefix("const bool ")?.split_once(' ')?.0.to_owned()))
            .collect())
    }

    /// Refuses the buffers of a WGSL shader that GLSL would lay out in another way.
    fn check_layouts(&self, info: &ModuleInfo) -> Result<()> {
        let globals = &self.module.global_variables;
        for (handle, global) in
            globals.iter().filter(|&(handle, _)| !info.get_entry_point(0)[handle].is_empty())
        {
            let (span, is_std140) = (globals.get_span(handle), global.space == AddressSpace::Uniform);
            if (is_std140 || matches!(global.space, AddressSpace::Storage { .. }))
                && measure(&self.module, global.ty, is_std140).is_none()
            {
                let help = "use members of padding in place of @size and @align, and in a uniform, vectors in place of a matrix with two rows";
                return Err(self.lacks(span, "way to lay this out as WGSL does", help));
            }
        }
        Ok(())
    }

    /// Takes the names that the source's declarations put in the global scope.
    fn reserve_declared_names(&self, names: &mut Names) {
        for (_, global) in self.module.global_variables.iter() {
            let Some(Declared { name, block, .. }) = self.shader.parsed.declared.of(global) else { continue };
            let mut own = Vec::from_iter([name].into_iter().chain(block.as_ref().map(|(name, _)| name)));
            if let (TypeInner::Struct { members, .. }, "") = (&self.module.types[global.ty].inner, &**name) {
                own.extend(members.iter().flat_map(|member| &member.name));
            }
            own.into_iter().for_each(|name| drop(names.reserve(name)));
        }
    }

    /// What naga calls a variable, if that is a resource or has a declaration.
    fn written_name(&self, global: &GlobalVariable) -> Option<String> {
        let stage = match self.module.entry_points[0].stage {
            ShaderStage::Vertex => "vs",
            ShaderStage::Fragment => "fs",
            _ => "cs",
        };
        match (global.binding, global.space) {
            (Some(ResourceBinding { group, binding }), _) => {
                Some(format!("_group_{group}_binding_{binding}_{stage}"))
            }
            (None, AddressSpace::Immediate) => Some(format!("_immediates_binding_{stage}")),
            _ => self.shader.parsed.declared.of(global).and(global.name.clone()),
        }
    }

    /// Puts the source's declarations in the place of naga's, and gives the resources their names.
    fn with_declarations(&self, text: &str, slots: &glsl::BindingMap, names: &mut Names) -> String {
        let (mut pending, mut renamed) = (HashMap::new(), HashMap::new());
        for (_, global) in self.module.global_variables.iter() {
            let (Some(written), Some(name)) = (self.written_name(global), &global.name) else { continue };
            if let Some(declared) = self.shader.parsed.declared.of(global) {
                let name = if declared.name.is_empty() {
                    NO_INSTANCE.to_owned()
                } else {
                    names.reserve(&declared.name)
                };
                renamed.insert(written.clone(), name);
                pending.insert(written, declared);
            } else if name.starts_with(MADE_UP) {
                renamed.insert(written, name.clone());
            }
        }

        let (mut lines, mut structs, mut out) = (text.lines(), HashMap::new(), String::new());
        while let Some(first) = lines.next() {
            // A struct has a line for each member, and so has a buffer that ends in an array of unknown length.
            let mut whole = vec![first];
            if first.ends_with('{') && (first.starts_with("struct ") || first.starts_with("layout(")) {
                while whole.last().is_some_and(|last| !last.starts_with('}'))
                    && let Some(line) = lines.next()
                {
                    whole.push(line);
                }
            }
            let (last, members) = (whole[whole.len() - 1], whole.get(1..whole.len() - 1).unwrap_or_default());
            let words = Vec::from_iter(last.split(|c| !is_word(c)).filter(|word| !word.is_empty()));
            if let Some(name) = first.strip_prefix("struct ").filter(|name| name.starts_with(MEMBERS)) {
                structs.insert(name.trim_end_matches([' ', '{']), members.to_vec());
            } else if let Some((word, declared)) = words.iter().find_map(|&word| pending.remove_entry(word)) {
                let members = words.iter().find_map(|word| structs.get(word)).map_or(members, Vec::as_slice);
                out += &declaration(declared, &word, last, members, slots, names);
            } else {
                out.extend(whole.into_iter().flat_map(|line| [line, "\n"]));
            }
        }
        let out = replace_words(&out, |word, _| renamed.get(word).cloned());
        self.with_per_vertex(
            out.replace(&format!("{NO_INSTANCE}."), "").replace(&format!(" {NO_INSTANCE}"), ""),
        )
    }

    /// Declares `gl_PerVertex` if the source does, ahead of anything that names its members.
    fn with_per_vertex(&self, mut text: String) -> String {
        if self.shader.parsed.declared.has_per_vertex {
            let size = if self.has_built_in(BuiltIn::PointSize) { " float gl_PointSize;" } else { "" };
            let directives: usize =
                text.lines().take_while(|line| line.starts_with('#')).map(|line| line.len() + 1).sum();
            text.insert_str(directives, &format!("out gl_PerVertex {{ vec4 gl_Position;{size} }};\n"));
        }
        text
    }
}

/// The source's declaration of the variable that naga calls `word` and declares in `line`. naga has written the types,
/// which for a block are in the lines of its `members`.
fn declaration(
    declared: &Declared,
    word: &str,
    line: &str,
    members: &[&str],
    slots: &glsl::BindingMap,
    names: &mut Names,
) -> String {
    let Some(mut qualifiers) = declared.qualifiers.clone() else { return String::new() };
    qualifiers.layout.extend(declared.binding.map(|binding| format!("binding = {}", slots[&binding])));
    let Some((block, member_qualifiers)) = &declared.block else {
        let variable = line.split_once("uniform ").map_or(line, |(_, variable)| variable);
        return format!(
            "{qualifiers}{};\n",
            variable.split(['=', ';']).next().unwrap_or_default().trim_end()
        );
    };
    let members = member_qualifiers
        .iter()
        .zip(members)
        .map(|(own, member)| format!("    {own}{}\n", member.trim_start()));
    format!("{qualifiers}{} {{\n{}}} {word};\n", names.reserve(block), String::from_iter(members))
}

/// The alignment and size of a type under std140 or else std430, if those give it the offsets that the module does.
fn measure(module: &Module, ty: Handle<naga::Type>, is_std140: bool) -> Option<(u32, u32)> {
    let (inner, least) = (&module.types[ty].inner, if is_std140 { 16 } else { 1 });
    let size = inner.size(module.to_ctx());
    match *inner {
        TypeInner::Matrix { columns, .. } => {
            Some((size / columns as u32, size)).filter(|&(stride, _)| stride >= least)
        }
        TypeInner::Array { base, stride, .. } => {
            let (alignment, element) = measure(module, base, is_std140)?;
            (element.next_multiple_of(alignment.max(least)) == stride).then_some((alignment.max(least), size))
        }
        TypeInner::Struct { ref members, .. } => {
            let (alignment, end) =
                members.iter().try_fold((least, 0), |(largest, end): (u32, u32), member| {
                    let (alignment, size) = measure(module, member.ty, is_std140)?;
                    (end.next_multiple_of(alignment) == member.offset)
                        .then_some((largest.max(alignment), member.offset + size))
                })?;
            Some((alignment, end.next_multiple_of(alignment)))
        }
        _ => Some((size.next_power_of_two(), size)),
    }
}

/// GLSL's sample masks are arrays of signed integers, and naga takes each for one unsigned integer.
fn index_sample_masks(text: &str) -> String {
    let text = replace_words(text, |word, _| {
        (word == "gl_SampleMaskIn").then(|| "uint(gl_SampleMaskIn[0])".to_owned())
    });
    map_lines(&text, |line| {
        let (indent, value) = line.strip_suffix(';')?.split_once("gl_SampleMask = ")?;
        Some(format!("{indent}gl_SampleMask[0] = int({value});"))
    })
}

/// naga's GLSL for `pack4xU8` lacks parentheses, which a variable of its own makes up for.
fn name_packs(module: &mut Module) {
    for function in functions_mut(module) {
        for (handle, expression) in function.expressions.iter() {
            if let Expression::Math { fun: MathFunction::Pack4xU8 | MathFunction::Pack4xU8Clamp, .. } =
                expression
            {
                function.named_expressions.entry(handle).or_insert_with(|| "raywarp_packed".to_owned());
            }
        }
    }
}
