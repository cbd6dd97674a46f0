//! WGSL that a browser takes too, and not only naga.

use naga::back::wgsl;
use naga::diagnostic_filter::Severity;
use naga::keywords::wgsl::{BUILTIN_IDENTIFIER_SET, RESERVED_SET};
use naga::proc::Layouter;
use naga::valid::GlobalUse;
use naga::{
    AddressSpace, BinaryOperator as Binary, Expression, Function, MathFunction as Math, Module, Range,
    SampleLevel, ShaderStage, Statement, StorageAccess, TypeInner,
};

use super::names::{Names, edit_type, replace_words};
use super::rewrite::{known_number, prepend};
use super::{Output, map_lines};
use crate::error::{Error, Result};
use crate::visit::{Expr, functions_mut, operands};

/// Starts the name of a member that needs `@size`. The bytes follow, then `x`, and then its name.
const SIZED: &str = "raywarp_sized";

impl Output<'_> {
    pub(super) fn wgsl(&mut self, overrides_are_fixed: bool) -> Result<String> {
        if self.module.entry_points.iter().any(|entry| entry.early_depth_test.is_some()) {
            return Err(self.refused("WebGPU has no way to ask for early fragment tests"));
        }
        let (mut names, is_wgsl) = (Names::default(), self.is_wgsl());
        let is_free = |name: &str| !RESERVED_SET.contains(name) && !BUILTIN_IDENTIFIER_SET.contains(name);
        self.keep_names(&mut names, &|name| {
            is_wgsl || is_free(name) && !name.starts_with("__") && name != "_"
        });
        if is_wgsl {
            self.mark_sizes()?;
        } else if self.module.entry_points[0].stage == ShaderStage::Vertex {
            self.make_unwritten_buffers_read_only()?;
        }
        let (info, directive) = (self.validate()?, self.derivative_directive());
        self.delay_constant_expressions();
        let text = wgsl::write_string(&self.module, &info, wgsl::WriterFlags::empty())
            .map_err(|error| self.refused(error))?;

        // In decimal, naga's spelling of the largest float is a little more than it, which WGSL does not round.
        let largest = format!("{}f", f32::MAX);
        let text = replace_words(&text, |word, after| {
            if word == largest {
                return Some("0x1.fffffep+127f".to_owned());
            }
            let (size, name) = word.strip_prefix(SIZED)?.split_once('x')?;
            Some(if after.starts_with(':') { format!("@size({size}) {name}") } else { name.to_owned() })
        });
        // naga goes on declaring an override that it has fixed, so a host could set it to no effect.
        let text = map_lines(&text, |line| {
            let (attribute, declaration) = line.split_once("override ").filter(|_| overrides_are_fixed)?;
            (attribute.is_empty() || attribute.starts_with("@id(")).then(|| format!("const {declaration}"))
        });
        self.restore_names(&names, &(directive.to_owned() + &text))
    }

    /// WebGPU gives a vertex shader no buffer that it could write, and GLSL's are writable unless they say otherwise.
    fn make_unwritten_buffers_read_only(&mut self) -> Result<()> {
        let info = self.validate()?;
        // A buffer that holds atomics must stay writable.
        let has_atomics = self.module.types.iter().any(|(_, ty)| matches!(ty.inner, TypeInner::Atomic(_)));
        for (handle, global) in self.module.global_variables.iter_mut().filter(|_| !has_atomics) {
            if let AddressSpace::Storage { access } = &mut global.space
                && !info.get_entry_point(0)[handle].contains(GlobalUse::WRITE)
            {
                *access = StorageAccess::LOAD;
            }
        }
        Ok(())
    }

    /// The directive that allows derivatives anywhere, if one is needed. WGSL refuses a derivative unless it can prove
    /// that the control flow is uniform. GLSL asks for no proof, and naga's writer drops a source's own directive.
    fn derivative_directive(&mut self) -> &'static str {
        let filters = &self.module.diagnostic_filters;
        let is_relaxed =
            !self.is_wgsl() || filters.iter().any(|(_, filter)| filter.inner.new_severity != Severity::Error);
        let is_derivative = |expression: &Expression| {
            matches!(
                expression,
                Expression::Derivative { .. }
                    | Expression::ImageSample { level: SampleLevel::Auto | SampleLevel::Bias(_), .. }
            )
        };
        let mut expressions =
            functions_mut(&mut self.module).flat_map(|function| function.expressions.iter());
        if is_relaxed && expressions.any(|(_, expression)| is_derivative(expression)) {
            "diagnostic(off, derivative_uniformity);\n"
        } else {
            ""
        }
    }

    /// naga's writer leaves out `@size` and `@align`. So a member that takes more room than its type implies carries
    /// its size there in its name.
    fn mark_sizes(&mut self) -> Result<()> {
        let (module, mut layouts) = (&mut self.module, Layouter::default());
        layouts.update(module.to_ctx()).map_err(|error| Error::Internal(error.to_string()))?;
        let is_predeclared =
            |ty| module.special_types.predeclared_types.values().any(|&special| special == ty);
        let handles =
            Vec::from_iter(module.types.iter().map(|(handle, _)| handle).filter(|&ty| !is_predeclared(ty)));
        for handle in handles {
            edit_type(&mut module.types, handle, |ty| {
                let TypeInner::Struct { members, span } = &mut ty.inner else { return };
                let mut next = (handle, *span);
                for member in members.iter_mut().rev() {
                    if layouts[next.0].alignment.round_up(member.offset + layouts[member.ty].size) < next.1 {
                        let prefix = format!("{SIZED}{}x", next.1 - member.offset);
                        member.name.get_or_insert_default().insert_str(0, &prefix);
                    }
                    next = (member.ty, member.offset);
                }
            });
        }
        Ok(())
    }

    /// WGSL refuses a constant expression that overflows, or is infinite or undefined, such as `1.0 / 0.0`. With an
    /// operand in a `let`, it is computed when the shader runs. The module is then fit only for naga's writer, since a
    /// valid one evaluates no literal by a statement.
    fn delay_constant_expressions(&mut self) {
        let module = &self.module;
        let entries = module.entry_points.iter().map(|entry| &entry.function);
        let functions = module.functions.iter().map(|(_, function)| function).chain(entries);
        let delayed = Vec::from_iter(functions.map(|function| operands_to_delay(module, function)));
        for (function, delayed) in functions_mut(&mut self.module).zip(delayed) {
            function
                .named_expressions
                .extend(delayed.iter().map(|&expr| (expr, "raywarp_operand".to_owned())));
            let unevaluated = delayed.into_iter().filter(|&expr| function.expressions[expr].needs_pre_emit());
            let statements =
                unevaluated.map(|expr| Statement::Emit(Range::new_from_bounds(expr, expr))).collect();
            prepend(function, statements);
        }
    }
}

/// The constant operands that could make an expression of the function an error.
fn operands_to_delay(module: &Module, function: &Function) -> Vec<Expr> {
    let (mut is_constant, mut delayed) = (Vec::<bool>::new(), Vec::new());
    let known = |expr| known_number(module, &function.expressions, expr);
    let is_moderate = |expr| known(expr).is_some_and(|number| number.abs() < 3e4);
    for (expr, expression) in function.expressions.iter() {
        let mut copy = expression.clone();
        let operands =
            operands(&mut copy).map(|operands| Vec::from_iter(operands.into_iter().map(|operand| *operand)));
        let all_constant = |operands: &[Expr]| operands.iter().all(|operand| is_constant[operand.index()]);
        let is_whole = operands.as_deref().is_some_and(all_constant);
        let operands = operands.unwrap_or_default();
        let is_risky = match *expression {
            Expression::Binary { op: Binary::Divide | Binary::Modulo, left, right } => known(right)
                .is_none_or(|divisor| {
                    divisor == 0.0 || is_whole && (divisor.abs() < 1.0 || !is_moderate(left))
                }),
            Expression::Binary { op: Binary::ShiftLeft | Binary::ShiftRight, right, .. } => {
                is_whole || known(right).is_none_or(|amount| amount >= 32.0)
            }
            Expression::Binary { op: Binary::Add | Binary::Subtract | Binary::Multiply, left, right } => {
                is_whole && !(is_moderate(left) && is_moderate(right) && known(left) >= known(right))
            }
            Expression::Math { fun: Math::Clamp, arg1: Some(low), arg2: Some(high), .. }
            | Expression::Math { fun: Math::SmoothStep, arg: low, arg1: Some(high), .. } => {
                is_whole
                    || all_constant(&[low, high])
                        && known(low).zip(known(high)).is_none_or(|(low, high)| low >= high)
            }
            Expression::Math { fun: Math::ExtractBits | Math::InsertBits | Math::Ldexp, .. } => true,
            Expression::Math { .. } | Expression::Bitcast { .. } => is_whole,
            _ => false,
        };
        let operand = match *expression {
            Expression::Math { fun: Math::SmoothStep, arg, .. } => Some(arg),
            _ => operands.last().copied(),
        };
        if let Some(operand) = operand.filter(|operand| is_risky && is_constant[operand.index()]) {
            delayed.push(operand);
            is_constant[operand.index()] = false;
        }
        let is_still_constant = is_whole && operands.iter().all(|operand| is_constant[operand.index()]);
        let has_variable = function.named_expressions.contains_key(&expr) && !expression.needs_pre_emit();
        is_constant.push(is_still_constant && !has_variable);
    }
    delayed
}
