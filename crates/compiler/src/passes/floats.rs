//! Replaces operations on floats by calls of a library that does them in software.

use std::collections::HashMap;

use super::emit::expand;
use crate::ir::{FunctionId, Module, Op, SiteId, Stmt, Type, walk_mut};

/// Replaces each operation on floats by a call of the function of `library` that has the operation's name, if there is
/// one. Only the library's entry may use memories or uniforms. Its own arithmetic becomes [exact](Op::Exact).
pub fn call_for_floats(module: &mut Module, library: &Module) {
    let (first_function, first_site) = (module.functions.len() as u32, module.sites.len() as u32);
    let named = library.functions.iter().zip(first_function..);
    let replacements = HashMap::<_, _>::from_iter(
        named.filter_map(|(function, id)| Some((Op::named(&function.name)?, FunctionId(id)))),
    );
    for function in &mut module.functions {
        let mut body = std::mem::take(&mut function.body);
        expand(&mut body, |stmt| match stmt {
            Stmt::Op { to, op, operands } if function.type_of(operands[0]) == Type::F32 => {
                let (to, arguments) = (vec![*to], operands.clone());
                Some(vec![Stmt::Call {
                    to,
                    function: *replacements.get(op)?,
                    arguments,
                    site: SiteId(first_site),
                }])
            }
            _ => None,
        });
        function.body = body;
    }

    module.sites.extend(library.sites.iter().cloned());
    for (mut function, id) in library.functions.iter().cloned().zip(0..) {
        let mut body = if id == library.entry.0 { Vec::new() } else { std::mem::take(&mut function.body) };
        walk_mut(&mut body, &mut |stmt| match stmt {
            Stmt::Call { function, site, .. } => {
                (function.0, site.0) = (function.0 + first_function, site.0 + first_site)
            }
            Stmt::Loop { site, .. } | Stmt::Check { site, .. } => site.0 += first_site,
            _ => {}
        });
        expand(&mut body, |stmt| match *stmt {
            Stmt::Op { to, op: op @ (Op::Add | Op::Mul), ref operands }
                if function.type_of(operands[0]) == Type::F32 =>
            {
                let result = function.register(Type::F32);
                let exact = Stmt::Op { to, op: Op::Exact, operands: vec![result.into()] };
                Some(vec![Stmt::Op { to: result, op, operands: operands.clone() }, exact])
            }
            _ => None,
        });
        module.functions.push(crate::ir::Function { body, ..function });
    }
}
