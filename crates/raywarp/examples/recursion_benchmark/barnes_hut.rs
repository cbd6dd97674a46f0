//! One step of an N-body simulation, with forces from an octree (Barnes and Hut, 1986).

use raywarp::kernel::glam::{DVec3, Vec3};
use raywarp::kernel::{Data, kernel, unbounded};

use super::KERNELS;
use super::workloads::random_point;

/// A cell acts as one mass on a body from which its width subtends less than this angle.
const OPENING_ANGLE: f32 = 0.5;
/// The square of Plummer's softening length. It also makes a body's pull on itself 0.
const SOFTENING: f32 = 1e-6;
const TIME_STEP: f32 = 1.0 / 64.0;

#[derive(Clone, Copy, Data, Default)]
pub struct Cell {
    centre_of_mass: Vec3,
    mass: f32,
    /// A leaf has no width, so it is never opened.
    width_squared: f32,
    /// The range of the cells that are its children.
    first_child: u32,
    end_of_children: u32,
    padding: u32,
}

#[derive(Clone, Copy, Data, Default)]
pub struct Body {
    pub position: Vec3,
    pub velocity: Vec3,
}

#[unbounded]
fn acceleration(cells: &[Cell], at: u32, position: Vec3) -> Vec3 {
    let cell = cells[at as usize];
    let offset = cell.centre_of_mass - position;
    let distance_squared = offset.length_squared() + SOFTENING;
    if cell.width_squared < OPENING_ANGLE * OPENING_ANGLE * distance_squared {
        let inverse = 1.0 / distance_squared.sqrt();
        return offset * (cell.mass * inverse * inverse * inverse);
    }
    let mut sum = Vec3::ZERO;
    for child in cell.first_child..cell.end_of_children {
        sum += acceleration(cells, child, position);
    }
    sum
}

#[kernel]
pub fn step(item: u32, cells: &[Cell], bodies: &[Body], moved: &mut Body) {
    let Body { position, velocity } = bodies[item as usize];
    let velocity = velocity + acceleration(cells, 0, position) * TIME_STEP;
    *moved = Body { position: position + velocity * TIME_STEP, velocity };
}

/// Bodies at rest in a Plummer sphere, without its outermost hundredth.
pub fn cluster(count: u32) -> Vec<Body> {
    let body = |index| {
        let random = random_point(index);
        let radius = ((0.99 * random.x).powf(-2.0 / 3.0) - 1.0).sqrt().recip();
        let (height, (sin, cos)) = (2.0 * random.y - 1.0, (std::f32::consts::TAU * random.z).sin_cos());
        let ring = (1.0 - height * height).sqrt();
        Body { position: radius * Vec3::new(ring * cos, ring * sin, height), velocity: Vec3::ZERO }
    };
    (0..count).map(body).collect()
}

/// The octree of `bodies`, whose total mass is 1. It leaves them in the order of its leaves.
pub fn octree(bodies: &mut [Body]) -> Vec<Cell> {
    let reach = bodies.iter().map(|body| body.position.abs().max_element()).fold(0.0, f32::max);
    let (mut cells, mass) = (vec![Cell::default()], 1.0 / bodies.len() as f32);
    cells[0] = divide(&mut cells, bodies, mass, Vec3::ZERO, 2.0 * reach);
    cells
}

/// The cell for the `bodies` in a cube, each of this `mass`. Its descendants are added to `cells`.
fn divide(cells: &mut Vec<Cell>, bodies: &mut [Body], mass: f32, centre: Vec3, width: f32) -> Cell {
    let total: DVec3 = bodies.iter().map(|body| body.position.as_dvec3()).sum();
    let centre_of_mass = (total / bodies.len() as f64).as_vec3();
    let leaf = Cell { centre_of_mass, mass: mass * bodies.len() as f32, ..Cell::default() };
    if bodies.len() < 2 || width < 1e-5 {
        return leaf;
    }
    let octant = |body: &Body| body.position.cmpge(centre).bitmask();
    bodies.sort_unstable_by_key(octant);
    let octants = Vec::from_iter(bodies.chunk_by_mut(|a, b| octant(a) == octant(b)));
    let children = cells.len()..cells.len() + octants.len();
    cells.resize(children.end, Cell::default());
    for (child, bodies) in children.clone().zip(octants) {
        let side = Vec3::select(bodies[0].position.cmpge(centre), Vec3::ONE, Vec3::NEG_ONE);
        cells[child] = divide(cells, bodies, mass, centre + side * (width / 4.0), width / 2.0);
    }
    let (first_child, end_of_children) = (children.start as u32, children.end as u32);
    Cell { width_squared: width * width, first_child, end_of_children, ..leaf }
}
