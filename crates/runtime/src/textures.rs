//! Textures in IR that the CPU runs. Each access becomes a native call of the code that kernels under rustc use.

use std::sync::atomic::AtomicU32;
use std::sync::atomic::Ordering::Relaxed;

use raywarp_compiler::ir::{Module, Operation, TextureOp};
use raywarp_kernel::glam::{UVec3, Vec3, Vec4};
use raywarp_kernel::host::{Arguments, TextureLayout};
use raywarp_kernel::{Gang, GangFunctions};

use crate::schedule::extended;
use crate::words::Words;
use crate::{Device, Error, Launch, Program};

/// The CPU's copy of a texture.
struct View<'a> {
    layout: TextureLayout,
    words: &'a [AtomicU32],
}

impl GangFunctions for View<'_> {
    fn call(&self, function: u32, gang: &mut Gang) {
        let (layout, word) = (&self.layout, |position: usize| self.words[position].load(Relaxed));
        // A thread may go on after it has failed the check of its coordinates.
        let inside = |at: UVec3| at.min(layout.size - 1);
        for lane in gang.each_lane() {
            match TextureOp::ALL[function as usize] {
                TextureOp::Load => gang.output(lane, layout.load(inside(gang.input(lane)), word)),
                TextureOp::Sample => {
                    let (point, level): (Vec3, f32) = gang.input(lane);
                    gang.output(lane, layout.sample(point, level, word));
                }
                TextureOp::Store => {
                    let (at, value): (UVec3, Vec4) = gang.input(lane);
                    layout
                        .store(inside(at), value, |position, word| self.words[position].store(word, Relaxed));
                }
            }
        }
    }
}

/// The number of the launch's own natives that `module` can call. Those of the textures follow them.
fn own_natives(module: &Module) -> usize {
    let natives = module.operations().into_iter().filter_map(|operation| match operation {
        Operation::Host(number) => Some((number as usize >> 8) + 1),
        _ => None,
    });
    natives.max().unwrap_or(0)
}

/// Runs a program that has textures on a CPU.
pub(crate) fn launch(
    device: &Device,
    launch: Launch,
    program: &Program,
    mut arguments: Arguments,
) -> Result<(), Error> {
    let first = own_natives(program.module());
    let calling = program.derived(|module| {
        module.replace_operations(|operation| match operation {
            Operation::Texture(op, texture, _) => {
                let position = program.textures.partition_point(|&(other, _)| other < texture);
                Operation::Host(((first + position) << 8) as u32 | op as u32)
            }
            other => other,
        });
    })?;
    let copies = Words::for_launch(&mut arguments, device.id())?;
    let views = Vec::from_iter(program.textures.iter().filter_map(|(texture, _)| {
        let layout = arguments.buffers[texture.index()].storage().as_texture()?;
        Some(View { layout, words: copies[texture.index()].memory.cells() })
    }));
    let mut arguments = extended(&mut arguments, &[], []);
    arguments.natives.truncate(first);
    arguments.natives.extend(views.iter().map(|view| view as &dyn GangFunctions));
    device.launch_program(launch, &calling, arguments)
}
