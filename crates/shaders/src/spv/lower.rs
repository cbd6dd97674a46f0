//! Decides which functions of a module are rewritten, and leads them through lifting, lowering and grafting.

use std::collections::HashMap;

use naga::ShaderStage;
use rspirv::binary::Assemble;
use rspirv::dr::{Instruction, Operand};
use spirv::{Decoration, ExecutionModel, Op, StorageClass};

use super::analysis::{Analysis, collective};
use super::index::{Index, Parts};
use super::lift::{Lifted, Purpose, is_copyable, lift};
use super::read::to_bytes;
use super::{Binary, constants, graft};
use crate::error::{Error, Result};
use crate::graph::{Collective, Plan, marked, reached};
use crate::import::Mode;
use crate::output::describe;
use crate::unit::{Unit, choose_entry_point};
use crate::{Format, Lowered, Options, Setup};

impl Binary {
    pub fn lower(&self, options: &Options) -> Result<Lowered> {
        if options.suspend || options.entry.is_some() || !options.settings.is_empty() {
            self.readable()?;
        }
        let mut binary = self.clone();
        let (set, others) = constants::set(&mut binary.module, &options.settings)?;
        if let Some(other) = others.first() {
            return Err(Error::Request(format!("{} has no override `{}`", self.source.path, other.name)));
        }
        binary.notes.extend((!set.is_empty()).then(|| {
            format!("these overrides are now constants, which --set can change: {}", set.join(", "))
        }));
        if options.entry.is_some() || options.suspend {
            binary.keep_entry_point(
                options.entry.as_deref(),
                options.suspend.then_some(ShaderStage::Compute),
            )?;
        }
        let (analysis, inner) =
            (Analysis::new(&binary), Options { entry: None, settings: Vec::new(), ..options.clone() });
        let entries = analysis.entries()?;
        let groups = analysis.groups(&entries);
        groups.iter().try_for_each(|group| analysis.check(group))?;

        if options.suspend {
            let lifted = lift(&analysis, Purpose::Suspend, &analysis.plan_suspension(entries[0])?)?;
            if let Some(lowered) = lifted.unit.lower_suspended(Format::SpirV, &inner)? {
                return binary.with(&lifted, lowered);
            }
        }
        // An entry point is called once, so it may stay as it is.
        let must = groups.iter().flat_map(|group| {
            group.members.iter().copied().filter(|member| group.recursive || !entries.contains(member))
        });
        let needs_caller = |function: usize| {
            !analysis
                .function(function)
                .parameters
                .iter()
                .all(|parameter| is_copyable(&analysis.index, parameter))
        };
        let plan = Plan::new(&analysis.callees, &entries, must, needs_caller);
        let mut lowered = if plan.roots.is_empty() {
            let is_unchanged =
                set.is_empty() && binary.module.entry_points.len() == self.module.entry_points.len();
            let code = if is_unchanged {
                self.bytes.clone()
            } else {
                to_bytes(&graft::pruned(binary.module.clone(), u32::MAX).assemble())
            };
            Lowered { code, cycles: Vec::new(), status: None, suspension: None, notes: binary.notes.clone() }
        } else {
            let lifted = lift(&analysis, Purpose::Recursion, &plan)?;
            binary.with(&lifted, lifted.unit.lower_recursion(Format::SpirV, &inner)?)?
        };
        lowered.notes.extend(options.note_on_short_threads());
        Ok(lowered)
    }

    /// The whole module with the `lowered` form of what was `lifted`.
    fn with(&self, lifted: &Lifted, mut lowered: Lowered) -> Result<Lowered> {
        let mut module = graft::graft(&self.module, &lowered.code, lifted)?;
        let fixed = constants::fix(&mut module, lifted.settled.iter().map(|&id| (id, None)).collect());
        let fixed = fixed.iter().map(|name| {
            format!("{name} must be known at compile time, so it keeps its default, which --set can change")
        });
        lowered.notes.splice(..0, self.notes.iter().cloned().chain(fixed));
        Ok(Lowered { code: to_bytes(&module.assemble()), ..lowered })
    }

    /// The compute entry point of `setup` as a module that runs by itself, and what is left of the setup.
    pub fn for_run(&self, setup: &Setup) -> Result<(Unit, Setup)> {
        let mut binary = self.readable()?.clone();
        let (_, settings) = constants::set(&mut binary.module, &setup.settings)?;
        binary.keep_entry_point(setup.entry.as_deref(), Some(ShaderStage::Compute))?;
        let analysis = Analysis::new(&binary);
        let entries = analysis.entries()?;
        let plan = Plan::new(&analysis.callees, &entries, 0..analysis.callees.len(), |_| false);
        Ok((lift(&analysis, Purpose::Run, &plan)?.unit, Setup { entry: None, settings, ..setup.clone() }))
    }

    /// Removes every entry point but the one with this name and stage.
    fn keep_entry_point(&mut self, name: Option<&str>, stage: Option<ShaderStage>) -> Result<()> {
        let is_compute =
            |entry: &Instruction| entry.operands[0] == Operand::ExecutionModel(ExecutionModel::GLCompute);
        let entries = self
            .module
            .entry_points
            .iter()
            .map(|entry| (entry.string(2), is_compute(entry).then_some(ShaderStage::Compute)));
        let position = choose_entry_point(&self.source, &Vec::from_iter(entries), name, stage)?;
        let kept = self.module.entry_points.swap_remove(position);
        self.module.execution_modes.retain(|mode| mode.id(0) == kept.id(1));
        self.module.entry_points = vec![kept];
        Ok(())
    }

    /// Whether resources of two kinds have one binding, as OpenGL allows and Vulkan does not.
    pub fn mixes_kinds_at_a_binding(&self) -> bool {
        let (index, mut kinds) = (Index::new(&self.module), HashMap::new());
        let mut resources =
            index.variables().filter_map(|id| Some((index.binding(id)?, index.resource(id)?)));
        resources.any(|(binding, (class, ty))| {
            let is_storage_image =
                index.definition(ty).op() == Op::TypeImage && index.definition(ty).literal(5) == 2;
            *kinds.entry(binding).or_insert((class, is_storage_image)) != (class, is_storage_image)
        })
    }

    /// Whether it widens an unsigned specialisation constant, which glslang does even where SPIR-V does not allow it.
    pub fn needs_version_1_4(&self) -> bool {
        let widens = Operand::LiteralSpecConstantOpInteger(Op::UConvert);
        self.module.types_global_values.iter().any(|own| own.operands.first() == Some(&widens))
    }

    /// A list of the bindings and locations.
    pub fn describe_interface(&self) -> String {
        let index = Index::new(&self.module);
        let places = index.variables().filter_map(|id| {
            let location = || {
                index
                    .decoration(id, None, Decoration::Location)
                    .map(|location| format!("location {location}"))
            };
            let place = index.binding(id).map(|binding| describe(&binding)).or_else(location)?;
            Some(format!("`{}` is at {place}", index.variable_name(id)))
        });
        Vec::from_iter(places).join(", ")
    }
}

impl Analysis<'_> {
    /// The function of each entry point.
    fn entries(&self) -> Result<Vec<usize>> {
        let entries = self
            .binary
            .module
            .entry_points
            .iter()
            .map(|entry| self.index.functions.get(&entry.id(1)).copied());
        let invalid = || {
            Error::file(
                self.binary.source.path.as_ref(),
                "the SPIR-V is not valid: an entry point is no function",
            )
        };
        entries.collect::<Option<_>>().ok_or_else(invalid)
    }

    /// Everything is rewritten but the functions that use a ray query, since its state cannot be saved. Those run to
    /// their ends, and cannot share the variables that are saved.
    fn plan_suspension(&self, entry: usize) -> Result<Plan> {
        let (source, count) = (&self.binary.source, self.callees.len());
        let query = |function| self.find(function, |own| own.ids().find(|&id| self.is_ray_query(id)));
        let mut callees = self.callees.clone();
        (0..count)
            .filter(|&function| query(function).is_some())
            .for_each(|function| callees[function].clear());
        let visited = reached(&callees, [entry]);
        let (whole, lifted): (Vec<_>, Vec<_>) =
            marked(&visited).partition(|&function| query(function).is_some());
        for function in marked(&reached(&self.callees, [entry])) {
            if let Some((span, _)) =
                self.find(function, |own| collective(own).filter(|&kind| kind != Collective::Barrier))
            {
                let (message, help) =
                    Mode::Kernel(&[]).refusal("an operation across threads, other than a barrier,");
                return Err(source.advise(span, message, help));
            }
        }
        let is_saved = |id| {
            let class = self.index.pointee(id).map(|(class, _)| class);
            matches!(class, Some(StorageClass::Private | StorageClass::Workgroup | StorageClass::Input))
                && !self.is_ray_query(id)
        };
        let shares =
            |own: &Instruction| (own.op() == Op::ControlBarrier || own.ids().any(is_saved)).then_some(());
        for function in whole {
            let inside = reached(&self.callees, [function]);
            if function == entry
                || !self.groups(&[function]).is_empty()
                || marked(&inside).any(|inner| self.find(inner, shares).is_some())
            {
                let help = "move the query into a function that is not recursive, and uses no barrier, built-in variable or \
                            global variable but resources";
                let span = query(function).map(|(span, _)| span).unwrap_or_default();
                return Err(source.advise(span, "a ray query cannot be suspended", help));
            }
        }
        Ok(Plan { roots: vec![entry], ..Plan::new(&self.callees, &[entry], lifted, |_| false) })
    }
}
