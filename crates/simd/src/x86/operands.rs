//! Where each operation needs its operands: in registers, in the frame, or in a register that it overwrites.

use smallvec::smallvec;

use super::mnemonic::{Form, Mnemonic};
use super::{Masking, Op, X86};
use crate::passes::{Allocator, Places};
use crate::vector::{Operands, Value};

/// Implements [`Backend::place_operands`](crate::backend::Backend::place_operands). After the result, the
/// places are in the order of the operands, except as noted.
pub(super) fn place(
    x86: X86,
    allocator: &mut Allocator<Op>,
    op: Op,
    result: Option<Value>,
    operands: &[Value],
) -> (Op, Places) {
    let places = match (op, result, operands) {
        (Op::Vector { mnemonic, immediate, masking }, Some(result), _) => {
            let (sources, mask) = operands.split_at(operands.len() - usize::from(masking != Masking::None));
            let mask = mask.first().map(|&mask| allocator.in_register(mask));
            let (mnemonic, mut places) = place_sources(x86, allocator, mnemonic, result, sources.into());
            places.extend(mask);
            return (Op::Vector { mnemonic, immediate, masking }, places);
        }
        (Op::LoadRuns { .. }, Some(result), &[offsets]) => {
            smallvec![allocator.new_register(result), allocator.in_frame(offsets)]
        }
        (Op::Gather(_), Some(result), &[offsets]) => {
            smallvec![allocator.new_register(result), allocator.in_register(offsets)]
        }
        (Op::Scatter(_), None, _) => operands.iter().map(|&operand| allocator.in_register(operand)).collect(),
        (Op::StoreRuns(_), None, &[mask, ref others @ ..]) => {
            let mask = allocator.in_register(mask);
            [mask].into_iter().chain(others.iter().map(|&other| allocator.in_frame(other))).collect()
        }
        // A scratch register follows the result's.
        (Op::Increment { .. }, Some(result), &[mask, offsets, lane_numbers]) => smallvec![
            allocator.new_register(result),
            allocator.new_register(result),
            allocator.in_register(mask),
            allocator.in_frame(offsets),
            allocator.in_frame(lane_numbers),
        ],
        _ => unreachable!("selection gave {op:?} the wrong operands"),
    };
    (op, places)
}

/// The instruction to use, with the places of its result and its sources. A source that it overwrites has no
/// place but the result's.
fn place_sources(
    x86: X86,
    allocator: &mut Allocator<Op>,
    mut mnemonic: Mnemonic,
    result: Value,
    mut sources: Operands,
) -> (Mnemonic, Places) {
    let form = mnemonic.form();
    let is_destructive = matches!(form, Form::Destructive | Form::Fused(_));
    if matches!(form, Form::Commutative | Form::Fused(_)) {
        // A source that may be overwritten goes first, and one that is not in a register goes last.
        let is_expendable = |value| is_destructive && allocator.dies_in_register(value);
        sources[..2].sort_by_key(|&value| (!is_expendable(value), !allocator.is_in_register(value)));
    }
    if let Form::Fused(overwriting_factor) = form {
        if allocator.dies_in_register(sources[0]) && !allocator.dies_in_register(sources[2]) {
            mnemonic = overwriting_factor;
        } else {
            sources.rotate_right(1);
        }
    }

    let mut places = Places::new();
    for (position, &source) in sources.iter().enumerate().skip(usize::from(is_destructive)) {
        let may_be_in_memory = match form {
            _ if position + 1 < sources.len() => false,
            Form::ImmediateShift => x86.avx512,
            Form::NoBroadcast => !allocator.is_scalar(source),
            _ => true,
        };
        places.push(if may_be_in_memory {
            allocator.in_register_or_frame(source)
        } else {
            allocator.in_register(source)
        });
    }
    let destination = if is_destructive {
        allocator.in_register_to_overwrite(sources[0])
    } else {
        allocator.result_register(result)
    };
    places.insert(0, destination);
    (mnemonic, places)
}
