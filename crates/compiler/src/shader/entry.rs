//! The entry point: finds the invocation's thread, runs the kernel, and reports to the host.

use naga::{AtomicFunction, Binding, BuiltIn, Statement};

use super::Status;
use super::builder::{Builder, Expr};
use super::globals::Globals;
use crate::ir::{Op, Type};

/// Starts an entry point, and returns it with its workgroup's position and its index in that workgroup.
fn start<'a, 'b>(globals: &'a mut Globals<'b>) -> (Builder<'a, 'b>, [Expr; 3]) {
    let (word, triple) = (globals.words(1), globals.words(3));
    let mut out = Builder::new(globals, "main");
    let id = out.argument(triple, Some(Binding::BuiltIn(BuiltIn::WorkGroupId)));
    let local_index = out.argument(word, Some(Binding::BuiltIn(BuiltIn::LocalInvocationIndex)));
    out.record_lanes();
    let (x, y) = (out.member(id, 0), out.member(id, 1));
    (out, [x, y, local_index])
}

fn multiply_add(out: &mut Builder, a: Expr, b: Expr, c: Expr) -> Expr {
    let product = out.on_words(Op::Mul, a, b);
    out.on_words(Op::Add, product, c)
}

/// Runs the kernel if `runs` is true, and then reports a failed check in this word of the status.
fn run_kernel(out: &mut Builder, runs: Expr, thread: Expr, status_word: u32) {
    let function = out.globals.functions[out.globals.shader.module.entry.index()];
    out.when(runs, |out| out.push(Statement::Call { function, arguments: vec![thread], result: None }));
    if let Some(failure) = out.globals.failure {
        let failed = out.load_global(failure.failed);
        out.when(failed, |out| {
            let (word, site) = (out.u32(status_word), out.load_global(failure.site));
            report(out, word, AtomicFunction::Max, site);
        });
    }
}

/// See [`Shader::to_plain_naga`](super::Shader::to_plain_naga).
pub(super) fn write_plain(globals: &mut Globals) -> naga::EntryPoint {
    let (size, has_workgroups, triple) =
        (globals.layout.workgroup_size, globals.shader.module.workgroup_size.is_some(), globals.words(3));
    let (mut out, [x, y, local_index]) = start(globals);
    let groups = out.argument(triple, Some(Binding::BuiltIn(BuiltIn::NumWorkGroups)));
    let row = out.member(groups, 0);
    let group = multiply_add(&mut out, y, row, x);
    let first = out.with_constant(Op::Mul, group, size);
    let (thread, threads) = (out.on_words(Op::Add, first, local_index), out.uniform(0));
    // A workgroup with barriers runs whole or not at all.
    let runs = out.on_words(Op::Lt, if has_workgroups { first } else { thread }, threads);
    run_kernel(&mut out, runs, thread, 0);
    finish(out)
}

/// The entry point that runs the threads of a [`Dispatch`](super::Dispatch), and reports in a [`Status`].
pub(super) fn write(globals: &mut Globals) -> naga::EntryPoint {
    let size = globals.layout.workgroup_size;
    let (mut out, [x, y, local_index]) = start(globals);
    let [last_thread, block_shift, blocks, stride, first_slot, slots, row] =
        std::array::from_fn(|word| out.uniform(word));
    let position = multiply_add(&mut out, y, row, x);
    let slot = out.on_words(Op::Add, first_slot, position);
    // The workgroup's number is the slot with its block's number replaced.
    let rank = out.on_words(Op::Shr, slot, block_shift);
    let scattered = out.on_words(Op::Mul, rank, stride);
    let block = out.on_words(Op::Rem, scattered, blocks);
    let change = out.on_words(Op::Xor, rank, block);
    let change = out.on_words(Op::Shl, change, block_shift);
    let group = out.on_words(Op::Xor, slot, change);

    // The bounds are tested in a way that no overflow can fool.
    let (last_group, first_thread) =
        (out.with_constant(Op::Div, last_thread, size), out.with_constant(Op::Mul, group, size));
    let last_index = out.on_words(Op::Sub, last_thread, first_thread);
    let mut runs = out.on_words(Op::Lt, position, slots);
    for (value, last) in [(group, last_group), (local_index, last_index)] {
        let within = out.on_words(Op::Le, value, last);
        runs = out.op(Op::And, Type::Bool, Type::Bool, &[runs, within]);
    }
    let thread = out.on_words(Op::Add, first_thread, local_index);
    run_kernel(&mut out, runs, thread, Status::COUNTERS);

    let (size_word, one) = (out.u32(size), out.u32(1));
    let invocation = multiply_add(&mut out, position, size_word, local_index);
    let counter = out.with_constant(Op::And, invocation, Status::COUNTERS - 1);
    report(&mut out, counter, AtomicFunction::Add, one);
    finish(out)
}

fn finish(mut out: Builder) -> naga::EntryPoint {
    out.push(Statement::Return { value: None });
    naga::EntryPoint {
        name: "main".to_owned(),
        stage: naga::ShaderStage::Compute,
        early_depth_test: None,
        workgroup_size: [out.globals.layout.workgroup_size, 1, 1],
        workgroup_size_overrides: None,
        function: out.body.finish(),
        mesh_info: None,
        task_payload: None,
        incoming_ray_payload: None,
    }
}

/// Applies `fun` to a word of the status.
fn report(out: &mut Builder, word: Expr, fun: AtomicFunction, value: Expr) {
    let status = out.global(out.globals.launch().status);
    let pointer = out.index(status, word);
    out.push(Statement::Atomic { pointer, fun, value, result: None });
}
