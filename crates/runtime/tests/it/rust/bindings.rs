//! Every kind of kernel parameter.

use std::sync::atomic::{AtomicU32, Ordering::Relaxed};

use raywarp_kernel::glam::{Vec3, vec3};
use raywarp_kernel::{Bindings, Buffer, Data, Spec, Table, kernel};

use super::{KERNELS, compared, devices};

#[derive(Clone, Copy, Data, Debug, PartialEq)]
struct Particle {
    position: Vec3,
    alive: bool,
    velocity: Vec3,
    history: [i32; 5],
}

#[derive(Clone, Copy, Data)]
enum Mode {
    Still,
    Scaled(f32),
}

#[derive(Bindings)]
struct Field {
    mode: Spec<Mode>,
    forces: Table<Vec3>,
}

#[derive(Bindings)]
struct World {
    unused: Table<u32>,
    weights: [i32; 6],
    field: Field,
    limit: Option<u32>,
}

#[kernel]
fn advance(i: u32, step: f32, world: &World, before: &[Particle], after: &mut Particle) {
    *after = before[i as usize];
    if let Mode::Scaled(scale) = world.field.mode.0 {
        after.velocity += world.field.forces[i as usize % world.field.forces.len()] * scale;
    }
    after.position += after.velocity * step;
    after.alive &= world.limit.is_some_and(|limit| i < limit) && world.unused.is_empty();
    after.history[i as usize % 5] -= world.weights[i as usize % 6];
}

#[test]
fn host_and_device_agree_on_every_layout() {
    let particle =
        |i| Particle { position: Vec3::splat(i as f32), alive: true, velocity: Vec3::X, history: [i; 5] };
    for (mode, velocity) in [(Mode::Still, Vec3::X), (Mode::Scaled(2.0), vec3(1.0, 0.0, 2.0))] {
        let field = Field { mode: Spec(mode), forces: vec![Vec3::Y, Vec3::Z].into() };
        let world = World { unused: Table::default(), weights: [1, 2, 3, 4, 5, 6], field, limit: Some(7) };
        let inputs = (world, Buffer::from_iter((0..9).map(particle)));
        let after = compared(
            9,
            &inputs,
            |(world, before), after| advance::call(0.5, world, before, after),
            PartialEq::eq,
        );
        assert_eq!(
            after[7],
            Particle { position: 7.0 + 0.5 * velocity, alive: false, velocity, history: [7, 7, 5, 7, 7] }
        );
    }
}

#[kernel]
fn tally(i: u32, cells: &[AtomicU32]) {
    cells[i as usize % 2].fetch_add(i, Relaxed);
    cells[2].fetch_max(i, Relaxed);
    let sum = &cells[3];
    let mut old = sum.load(Relaxed);
    while let Err(seen) =
        sum.compare_exchange_weak(old, (f32::from_bits(old) + 0.5).to_bits(), Relaxed, Relaxed)
    {
        old = seen;
    }
}

#[test]
fn atomics_count_every_thread() {
    for device in devices() {
        let mut cells = Buffer::zeroed(4);
        device.launch(1000, tally::call(&mut cells)).unwrap();
        assert_eq!(cells.read().unwrap(), [249_500, 250_000, 999, 500f32.to_bits()], "{}", device.name());
    }
}
