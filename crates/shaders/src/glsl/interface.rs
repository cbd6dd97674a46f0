//! A stage's inputs and outputs, and the entry point that moves them to and from global variables.

use naga::{
    AddressSpace, Binding, BuiltIn, EarlyDepthTest, Expression, Interpolation, Literal, Sampling,
    ShaderStage, Statement, StructMember, TypeInner,
};
use raywarp_compiler::shader::Body;

use super::ast::{Name, Qualifiers, TypeName};
use super::expression::{Index, Operand, Place, Value};
use super::globals::Global;
use super::layout::Layout;
use super::linkage::Varying;
use super::types::{BOOL, FLOAT, INT, Kind, Ty, UINT};
use super::{Lowerer, Symbol};
use crate::Format;
use crate::error::Result;
use crate::visit::{argument, entry_point};

/// The most locations that one variable may take.
const MAX_LOCATIONS: usize = 64;

/// A scalar or vector that passes between stages.
struct Slot {
    global: Global,
    /// The members and elements that lead to the slot from its variable.
    steps: Vec<u32>,
    name: String,
    binding: Binding,
    is_output: bool,
    is_invariant: bool,
    /// For a slot with a location: its variable's position among the varyings, and its own among that one's slots.
    place: Option<(usize, usize)>,
}

#[derive(Default)]
pub(super) struct Interface {
    slots: Vec<Slot>,
    varyings: Vec<Varying>,
    workgroup_size: [Option<u32>; 3],
    /// The ids of the specialisation constants that give it, each with its place.
    size_ids: [Option<(u32, naga::Span)>; 3],
    has_early_tests: bool,
}

impl Lowerer<'_> {
    pub(super) fn stage_defaults(&mut self, qualifiers: &Qualifiers) -> Result<()> {
        let sizes = ["local_size_x", "local_size_y", "local_size_z"];
        let ids = ["local_size_x_id", "local_size_y_id", "local_size_z_id"];
        self.check_layout(qualifiers, &[&sizes[..], &ids, &["early_fragment_tests"]].concat())?;
        for (axis, name) in ids.into_iter().enumerate() {
            let id = self.layout_value(qualifiers, name)?.map(|id| (id, qualifiers.layout[0].2));
            self.interface.size_ids[axis] = id.or(self.interface.size_ids[axis]);
        }
        for (axis, name) in sizes.into_iter().enumerate() {
            self.interface.workgroup_size[axis] =
                self.layout_value(qualifiers, name)?.or(self.interface.workgroup_size[axis]);
        }
        self.interface.has_early_tests |= qualifiers.has("early_fragment_tests");
        Ok(())
    }

    /// The specialisation constant that sizes a workgroup along an axis, if one does.
    fn size_override(&mut self, axis: usize) -> Result<Option<Expression>> {
        let Some((id, span)) = self.interface.size_ids[axis] else { return Ok(None) };
        let is_open = |id: &u16| self.known.as_ref().is_none_or(|uses| !uses.fixed.contains(id));
        let Some(id) = u16::try_from(id).ok().filter(is_open) else {
            return Err(self.source.error(
                span,
                "a constant that sizes a workgroup needs an id below 65536, and cannot size an array too",
            ));
        };
        if let Some(declared) = self.out.module.overrides.fetch_if(|declared| declared.id == Some(id)) {
            return Ok(Some(Expression::Override(declared)));
        }
        let (ty, default) = (
            self.plain(&UINT)?,
            self.literal(Literal::U32(self.interface.workgroup_size[axis].unwrap_or(1))),
        );
        let (name, init) = (
            Some(format!("local_size_{}", ["x", "y", "z"][axis])),
            self.fold(default.expr, &mut Default::default()),
        );
        Ok(Some(Expression::Override(
            self.out.module.overrides.append(naga::Override { name, id: Some(id), ty, init }, span),
        )))
    }

    /// An `in` or `out` variable, or the instance of a `block` of them.
    pub(super) fn varying(
        &mut self,
        qualifiers: &Qualifiers,
        ty: &Ty,
        name: &str,
        block: Option<&TypeName>,
    ) -> Result<Global> {
        self.check_layout(qualifiers, &["location", "index"])?;
        let (span, is_output) = (self.body.span, self.is_output(qualifiers));
        let global = self.variable(name, ty, AddressSpace::Private, Layout::Natural, None)?;
        let global = if is_output { global } else { global.read_only() };
        if self.keeps_declarations() {
            return self.keep_declaration(&global, qualifiers, block).map(|()| global);
        }
        let (mut leaves, blend_src) = (Vec::new(), self.layout_value(qualifiers, "index")?);
        self.leaves(ty, name, Vec::new(), &mut leaves)?;

        let members = Vec::from_iter(block.into_iter().flat_map(TypeName::each_member));
        let (mut location, mut previous, mut locations) =
            (self.layout_value(qualifiers, "location")?, None, Vec::new());
        for (leaf, steps, ty) in leaves {
            let member = steps.first().and_then(|&position| members.get(position as usize).copied());
            if let Some((member, _)) = member.filter(|_| previous.replace(steps[0]) != Some(steps[0])) {
                location = self.layout_value(member, "location")?.or(location);
            }
            let has = |word| qualifiers.has(word) || member.is_some_and(|(member, _)| member.has(word));
            let interpolation = match ty {
                Ty::Vector(Kind::Float, _) if has("noperspective") => Interpolation::Linear,
                Ty::Vector(Kind::Float, _) if !has("flat") => Interpolation::Perspective,
                _ => Interpolation::Flat,
            };
            let sampling = [("centroid", Sampling::Centroid), ("sample", Sampling::Sample)]
                .into_iter()
                .find(|(word, _)| has(word) && interpolation != Interpolation::Flat);
            let (interpolation, sampling) = (Some(interpolation), sampling.map(|(_, sampling)| sampling));
            let binding =
                Binding::Location { location: 0, interpolation, sampling, blend_src, per_primitive: false };
            let is_invariant = is_output
                && self.stage == ShaderStage::Vertex
                && [name]
                    .into_iter()
                    .chain(member.map(|(_, name)| &**name))
                    .any(|name| self.marked.is_invariant(name));
            if is_invariant && matches!(self.target.format, Some(Format::Wgsl | Format::Msl | Format::Hlsl)) {
                return Err(self.cannot_keep(
                    "`invariant` for this output",
                    "only `gl_Position` can be invariant there",
                ));
            }
            let place = Some((self.interface.varyings.len(), locations.len()));
            self.interface.slots.push(Slot {
                global: global.clone(),
                steps,
                name: leaf,
                binding,
                is_output,
                is_invariant,
                place,
            });
            locations.push(location);
            location = location.map(|location| location.saturating_add(1));
        }
        let name = block.map_or(name, |block| &block.name).to_owned();
        let is_explicit = locations.iter().any(Option::is_some);
        let locations = match is_explicit {
            true => locations.into_iter().collect(),
            false => Some((0..locations.len() as u32).collect()),
        };
        let locations = locations
            .ok_or_else(|| self.error("this block needs a location, since some of its members have one"))?;
        self.interface.varyings.push(Varying { name, span, is_output, is_explicit, locations });
        Ok(global)
    }

    pub(super) fn is_output(&self, qualifiers: &Qualifiers) -> bool {
        qualifiers.has("out") || qualifiers.has("varying") && self.stage == ShaderStage::Vertex
    }

    /// Gives each slot its location.
    fn locate_slots(&mut self) -> Result<()> {
        let mut varyings = std::mem::take(&mut self.interface.varyings);
        self.assign_locations(&mut varyings)?;
        let is_second = |slot: &Slot| matches!(slot.binding, Binding::Location { blend_src: Some(1..), .. });
        let blends_two = self.interface.slots.iter().any(is_second);
        for slot in &mut self.interface.slots {
            if let (Binding::Location { location, blend_src, .. }, Some((varying, leaf))) =
                (&mut slot.binding, slot.place)
            {
                *location = varyings[varying].locations[leaf];
                // naga wants an index on both sources of a blend, and on nothing else.
                *blend_src = (blends_two && slot.is_output).then(|| blend_src.unwrap_or(0));
                self.out.invariant.extend(slot.is_invariant.then_some(*location));
            }
        }
        Ok(())
    }

    /// Appends the name of each scalar or vector in a value, the way to it, and its type.
    fn leaves(
        &self,
        ty: &Ty,
        name: &str,
        steps: Vec<u32>,
        leaves: &mut Vec<(String, Vec<u32>, Ty)>,
    ) -> Result<()> {
        if let (Ty::Vector(..), true) = (ty, leaves.len() < MAX_LOCATIONS) {
            leaves.push((name.to_owned(), steps, ty.clone()));
            return Ok(());
        }
        let count = self.count(ty).filter(|_| leaves.len() < MAX_LOCATIONS);
        (0..count.ok_or_else(|| self.error("this cannot pass between stages"))?).try_for_each(|position| {
            let name = match *ty {
                Ty::Struct(index) => self.structs[index].members[position as usize].name.to_string(),
                _ => format!("{name}_{position}"),
            };
            self.leaves(&self.part_type(ty, position), &name, [&steps[..], &[position]].concat(), leaves)
        })
    }

    /// Declares a built-in variable at its first use.
    pub(super) fn built_in_variable(&mut self, name: &Name) -> Result<Operand> {
        use ShaderStage::{Compute, Fragment, Vertex};
        let (triple, position) = (
            Ty::Vector(Kind::Uint, 3),
            BuiltIn::Position { invariant: self.stage == Vertex && self.marked.is_invariant(name) },
        );
        let (built_in, ty) = match (&**name, self.stage) {
            ("gl_WorkGroupSize", Compute) => {
                let sizes = (0..3).map(|axis| {
                    let fixed =
                        Expression::Literal(Literal::U32(self.interface.workgroup_size[axis].unwrap_or(1)));
                    let Some(size) = self.size_override(axis)? else { return Ok(self.body.expr(fixed)) };
                    let expr = self.body.expr(size);
                    Ok(self.body.expr(Expression::As { expr, target: naga::Scalar::U32 }))
                });
                let sizes = sizes.collect::<Result<_>>()?;
                return self.compose(triple, sizes).map(Operand::Value);
            }
            ("gl_GlobalInvocationID", Compute) => (BuiltIn::GlobalInvocationId, triple),
            ("gl_LocalInvocationID", Compute) => (BuiltIn::LocalInvocationId, triple),
            ("gl_WorkGroupID", Compute) => (BuiltIn::WorkGroupId, triple),
            ("gl_NumWorkGroups", Compute) => (BuiltIn::NumWorkGroups, triple),
            ("gl_LocalInvocationIndex", Compute) => (BuiltIn::LocalInvocationIndex, UINT),
            ("gl_VertexIndex" | "gl_VertexID", Vertex) => (BuiltIn::VertexIndex, INT),
            ("gl_InstanceIndex" | "gl_InstanceID", Vertex) => (BuiltIn::InstanceIndex, INT),
            ("gl_Position", Vertex) | ("gl_FragCoord", Fragment) => (position, Ty::Vector(Kind::Float, 4)),
            ("gl_PointSize", Vertex) => (BuiltIn::PointSize, FLOAT),
            ("gl_FragDepth", Fragment) => (BuiltIn::FragDepth, FLOAT),
            ("gl_FrontFacing", Fragment) => (BuiltIn::FrontFacing, BOOL),
            ("gl_PointCoord", Fragment) => (BuiltIn::PointCoord, Ty::Vector(Kind::Float, 2)),
            ("gl_PrimitiveID", Fragment) => (BuiltIn::PrimitiveIndex, INT),
            ("gl_SampleID", Fragment) => (BuiltIn::SampleIndex, INT),
            (_, stage) if name.starts_with("gl_") => {
                return Err(self.error(format!(
                    "`{name}` is not available in a {} shader",
                    format!("{stage:?}").to_lowercase()
                )));
            }
            _ => return Err(self.error(format!("`{name}` is not declared"))),
        };
        let (is_output, short) =
            (matches!(&**name, "gl_Position" | "gl_PointSize" | "gl_FragDepth"), &name["gl_".len()..]);
        let global = self.variable(short, &ty, AddressSpace::Private, Layout::Natural, None)?;
        let global = if is_output { global } else { global.read_only() };
        let is_relative = **name == *"gl_InstanceID";
        if is_relative && self.keeps_declarations() {
            self.keep_built_in(&global, name);
        } else {
            let (name, binding) = (short.to_owned(), Binding::BuiltIn(built_in));
            let slot = Slot {
                global: global.clone(),
                steps: Vec::new(),
                name,
                binding,
                is_output,
                is_invariant: false,
                place: None,
            };
            self.interface.slots.push(slot);
            self.out.counts_instances_from_zero |= is_relative;
        }
        self.symbols.add_root(name.clone(), Symbol::Global(global.clone()));
        Ok(self.global(global))
    }

    pub(super) fn entry_point(&mut self) -> Result<()> {
        let initialisers = self.initialisers()?;
        // This declares the inputs that those come from.
        self.passed_arguments()?;
        self.locate_slots()?;
        let (outputs, inputs): (Vec<_>, Vec<_>) =
            std::mem::take(&mut self.interface.slots).into_iter().partition(|slot| slot.is_output);
        self.body = Body::new("main");
        for slot in inputs {
            let place = self.slot_place(&slot)?;
            // naga's built-in integers are unsigned.
            let ty = if matches!(slot.binding, Binding::BuiltIn(_)) && place.ty == INT {
                UINT
            } else {
                place.ty.clone()
            };
            let handle = self.plain(&ty)?;
            let mut value = Value::new(ty, argument(&mut self.body, &slot.name, handle, Some(slot.binding)));
            if place.ty == INT {
                value = self.cast(value, Kind::Int);
            }
            self.write(&place, value.expr)?;
            if let Some(name) =
                self.marked.passed.iter().find(|name| name.strip_prefix("gl_") == Some(&slot.name))
            {
                self.symbols.add(name.clone(), Symbol::Local(Operand::Value(value)));
            }
        }
        if let Some(function) = initialisers {
            let arguments = self.passed_arguments()?;
            self.body.push(Statement::Call { function, arguments, result: None });
        }
        self.call_main()?;
        self.out.declared.mention(&self.out.module.global_variables, &mut self.body.function);

        let (mut members, mut components, mut value) = (Vec::new(), Vec::new(), None);
        for (slot, position) in outputs.into_iter().zip(0..) {
            let place = self.slot_place(&slot)?;
            let ty = self.plain(&place.ty)?;
            members.push(StructMember {
                name: Some(slot.name),
                ty,
                binding: Some(slot.binding),
                offset: 16 * position,
            });
            components.push(self.body.load(place.pointer));
        }
        if !members.is_empty() {
            let ty = self.intern(TypeInner::Struct { span: 16 * members.len() as u32, members });
            self.body.function.result = Some(naga::FunctionResult { ty, binding: None });
            value = Some(self.body.expr(Expression::Compose { ty, components }));
        }
        self.body.push(Statement::Return { value });

        let is_compute = self.stage == ShaderStage::Compute;
        let size = self.interface.workgroup_size.map(|size| size.unwrap_or(is_compute.into()));
        let mut overrides = [None; 3];
        for (axis, slot) in overrides.iter_mut().enumerate() {
            *slot = self
                .size_override(axis)?
                .map(|size| self.out.module.global_expressions.append(size, naga::Span::UNDEFINED));
        }
        self.out.module.entry_points.push(naga::EntryPoint {
            workgroup_size_overrides: overrides.iter().any(Option::is_some).then_some(overrides),
            early_depth_test: self.interface.has_early_tests.then_some(EarlyDepthTest::Force),
            ..entry_point(self.stage, size, std::mem::take(&mut self.body).finish())
        });
        Ok(())
    }

    fn slot_place(&mut self, slot: &Slot) -> Result<Place> {
        self.body.span = self.out.module.global_variables.get_span(slot.global.handle);
        let Operand::Place(whole) = self.global(slot.global.clone()) else {
            return Err(self.error("this cannot pass between stages"));
        };
        Ok(slot
            .steps
            .iter()
            .fold(whole, |place, &position| self.part_of_place(&place, Index::Fixed(position))))
    }
}
