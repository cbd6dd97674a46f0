//! The entry point: finds the invocation's thread, runs the kernel, and reports to the host.

use naga::{AtomicFunction, Binding, BuiltIn, Statement};

use super::Status;
use super::builder::{Builder, Expr};
use super::globals::Globals;
use crate::ir::{Op, Type};

pub(super) fn write(globals: &mut Globals) -> naga::EntryPoint {
    let size = globals.layout.workgroup_size;
    let kernel = globals.functions[globals.shader.module.entry.index()];
    let (word, triple) = (globals.words(1), globals.words(3));
    let mut out = Builder::new(globals, "main");
    let id = out.argument(triple, Some(Binding::BuiltIn(BuiltIn::WorkGroupId)));
    let local_index = out.argument(word, Some(Binding::BuiltIn(BuiltIn::LocalInvocationIndex)));
    out.record_lanes();
    let [last_thread, block_shift, blocks, stride, first_slot, slots, row] =
        std::array::from_fn(|word| out.uniform(word));
    let multiply_add = |out: &mut Builder, a, b, c| {
        let product = out.on_words(Op::Mul, a, b);
        out.on_words(Op::Add, product, c)
    };

    let (x, y) = (out.member(id, 0), out.member(id, 1));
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
    out.when(runs, |out| {
        let thread = out.on_words(Op::Add, first_thread, local_index);
        out.push(Statement::Call { function: kernel, arguments: vec![thread], result: None });
    });

    if let Some(failure) = out.globals.failure {
        let failed = out.load_global(failure.failed);
        out.when(failed, |out| {
            let (word, site) = (out.u32(Status::COUNTERS), out.load_global(failure.site));
            report(out, word, AtomicFunction::Max, site);
        });
    }
    let (size_word, one) = (out.u32(size), out.u32(1));
    let invocation = multiply_add(&mut out, position, size_word, local_index);
    let counter = out.with_constant(Op::And, invocation, Status::COUNTERS - 1);
    report(&mut out, counter, AtomicFunction::Add, one);
    out.push(Statement::Return { value: None });

    naga::EntryPoint {
        name: "main".to_owned(),
        stage: naga::ShaderStage::Compute,
        early_depth_test: None,
        workgroup_size: [size, 1, 1],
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
