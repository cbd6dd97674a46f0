//! Shows what a compiled kernel prints.
//!
//! Threads append records to a log. When the launch has ended, the host formats them, thread by thread.

use std::io::Write;

use raywarp_compiler::ir::Site;
use raywarp_compiler::passes::{self, RECORD_WORDS};
use raywarp_compiler::print::Piece;
use raywarp_kernel::Buffer;
use raywarp_kernel::host::{Argument, Arguments};

use crate::schedule::extended;
use crate::{Device, Error, Launch, Program};

/// The values and pieces of text that one launch can print.
const RECORDS: u32 = 1 << 18;

/// Runs a program that prints, and waits for it. What it printed is shown also if it failed.
pub(crate) fn launch(
    device: &Device,
    launch: Launch,
    program: &Program,
    mut arguments: Arguments,
) -> Result<(), Error> {
    let logging = program.derived(|module| passes::record_prints(module, RECORDS))?;
    let mut log = Buffer::<u32>::zeroed(((1 + RECORDS) * RECORD_WORDS) as usize);
    let outcome =
        device.launch_program(launch, &logging, extended(&mut arguments, &[], [Argument::Cells(&mut log)]));
    let words = match device.gpu() {
        Some(gpu) => gpu.salvage(&log),
        None => log.into_vec().map_err(Error::from),
    };
    let shown = words.map(|words| show(program.name(), &logging.module().sites, &words));
    outcome.and(shown)
}

fn show(kernel: &str, sites: &[Site], words: &[u32]) {
    let Some((&[count, ..], records)) = words.as_chunks::<{ RECORD_WORDS as usize }>().0.split_first() else {
        return;
    };
    let mut records = records[..count.min(RECORDS) as usize].to_vec();
    records.sort_by_key(|&[thread, ..]| thread);
    let (mut output, mut errors) = (String::new(), String::new());
    for [_, site, low, high] in records {
        if let Some(piece) = sites.get(site as usize).and_then(|site| Piece::decode(&site.message)) {
            piece.write(
                if piece.is_error { &mut errors } else { &mut output },
                u64::from(high) << 32 | u64::from(low),
            );
        }
    }
    if count > RECORDS {
        errors += &format!(
            "\n`{kernel}` printed more than {RECORDS} values and pieces of text. The rest were dropped.\n"
        );
    }
    // As for any debugging output, a closed stream is no reason to fail the launch.
    let _ = std::io::stdout().write_all(output.as_bytes());
    let _ = std::io::stderr().write_all(errors.as_bytes());
}
