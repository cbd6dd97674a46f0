//! Overrides and specialisation constants. Those that the output cannot leave open become constants.

use std::collections::{HashMap, HashSet};

use naga::back::PipelineConstants;
use naga::back::pipeline_constants::process_overrides;
use naga::{ArraySize, Expression, Handle, Override, TypeInner};
use raywarp_compiler::ir::Type;

use super::rewrite::{Calls, add_function, link, replace_with_calls};
use super::{Format, Output};
use crate::Setting;
use crate::error::{Error, Result};
use crate::visit::{functions_mut, operands};

/// Starts the name of each function that stands for a specialisation constant of SPIR-V, and returns its default.
/// Its id follows, then `x`, and then its name.
pub(super) const SPECIALISED: &str = "raywarp_specialised";

impl Output<'_> {
    /// Gives overrides their settings, or leaves them open. Returns whether those that are still declared have become
    /// constants.
    pub(super) fn settle_overrides(&mut self, settings: &[Setting]) -> Result<bool> {
        let (mut values, mut set) = (PipelineConstants::default(), HashSet::new());
        for setting in settings {
            let unknown =
                || Error::Request(format!("{} has no override `{}`", self.shader.source.path, setting.name));
            let (handle, ty, bits) = setting.as_override(&self.module)?.ok_or_else(unknown)?;
            let declared = &self.module.overrides[handle];
            let value = match ty {
                Type::F32 => f32::from_bits(bits).into(),
                Type::I32 => bits.cast_signed().into(),
                Type::U32 | Type::Bool => bits.into(),
            };
            values.insert(
                declared.id.map(|id| id.to_string()).or(declared.name.clone()).unwrap_or_default(),
                value,
            );
            set.insert(handle);
        }
        if self.module.overrides.is_empty()
            || self.format == Format::Wgsl && set.is_empty() && !computes_from_overrides(&self.module)
        {
            return Ok(false);
        }
        let open = if self.format == Format::SpirV { self.leave_open(set) } else { HashSet::new() };
        let fixed = self.module.overrides.iter().filter(|(handle, _)| !open.contains(handle));
        let names =
            Vec::from_iter(fixed.filter_map(|(_, declared)| Some(format!("`{}`", declared.name.as_ref()?))));
        if !names.is_empty() {
            self.notes.push(format!(
                "these overrides are now constants, which --set can change: {}",
                names.join(", ")
            ));
        }
        let info = self.validate()?;
        let (module, _) = process_overrides(&self.module, &info, None, &values).map_err(|error| {
            Error::Request(format!("{error}: an override with no value needs --set NAME=VALUE"))
        })?;
        self.module = module.into_owned();
        Ok(true)
    }

    /// Puts a [`SPECIALISED`] function in the place of each override that has an id and a default, unless it is
    /// `fixed` or something is computed from it before the shader runs. Returns those overrides.
    fn leave_open(&mut self, mut fixed: HashSet<Handle<Override>>) -> HashSet<Handle<Override>> {
        let module = &mut self.module;
        let as_override = |expression: &Expression| {
            if let Expression::Override(used) = *expression { Some(used) } else { None }
        };
        fixed.extend(module.global_expressions.iter().filter_map(|(_, expression)| as_override(expression)));
        fixed.extend(module.types.iter().filter_map(|(_, ty)| match ty.inner {
            TypeInner::Array { size: ArraySize::Pending(length), .. } => Some(length),
            _ => None,
        }));
        for function in functions_mut(module) {
            let mut pending =
                Vec::from_iter(function.local_variables.iter().filter_map(|(_, local)| local.init));
            let mut seen = HashSet::new();
            while let Some(expr) = pending.pop() {
                let mut expression = function.expressions[expr].clone();
                fixed.extend(as_override(&expression));
                let operands = operands(&mut expression).unwrap_or_default();
                pending.extend(
                    operands.into_iter().map(|operand| *operand).filter(|&operand| seen.insert(operand)),
                );
            }
        }

        let mut stand_ins = HashMap::new();
        for handle in module.overrides.range_from(0).filter(|handle| !fixed.contains(handle)) {
            let Override { name, id: Some(id), ty, init: Some(init) } = module.overrides[handle].clone()
            else {
                continue;
            };
            let default @ Expression::Literal(_) = module.global_expressions[init].clone() else { continue };
            let name = format!("{SPECIALISED}{id}x{}", name.unwrap_or_default());
            stand_ins.insert(handle, add_function(module, &name, &[], ty, |body, _| body.expr(default)));
        }
        for function in functions_mut(module) {
            let uses = function.expressions.iter().filter_map(|(expr, expression)| {
                Some((expr, (*stand_ins.get(&as_override(expression)?)?, Vec::new())))
            });
            let calls = Calls::from_iter(uses);
            replace_with_calls(function, calls);
        }
        link(module, |function| function);
        stand_ins.into_keys().collect()
    }
}

/// Whether an override gives a workgroup its size, or takes part in an operation outside any function. naga's WGSL
/// writer can write neither.
fn computes_from_overrides(module: &naga::Module) -> bool {
    use Expression as E;
    let is_plain = |expression: &E| {
        matches!(
            expression,
            E::Literal(_)
                | E::Constant(_)
                | E::Override(_)
                | E::ZeroValue(_)
                | E::Compose { .. }
                | E::Splat { .. }
        )
    };
    module.entry_points.iter().any(|entry| entry.workgroup_size_overrides.is_some())
        || !module.global_expressions.iter().all(|(_, expression)| is_plain(expression))
}
