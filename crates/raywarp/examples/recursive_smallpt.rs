//! smallpt's box, traced by a recursive function that splits at glass, and checked against the built-in renderer.
//!
//! `cargo run --release --example recursive_smallpt -- [DEVICE] [IMAGE]`

use std::error::Error;
use std::f32::consts::TAU;

use raywarp::compare::compare;
use raywarp::kernel::glam::{UVec2, Vec2, Vec3, uvec2, vec2, vec3};
use raywarp::kernel::{Buffer, kernel, kernels, unbounded};
use raywarp::render::Renderer;
use raywarp::runtime::Device;
use raywarp::scene::{Image, Pixels};

kernels!();

const ROOM: [Vec3; 2] = [vec3(1.0, 0.0, 0.0), vec3(99.0, 81.6, 170.0)];
const LAMP: Vec3 = vec3(50.0, 81.465, 81.6);
const LAMP_RADIUS: f32 = 17.998;
const BALL_RADIUS: f32 = 16.5;
const GLASS_INDEX: f32 = 1.5;

#[derive(Clone, Copy, PartialEq)]
enum Surface {
    Diffuse,
    Lamp,
    Mirror,
    Glass,
}

struct Hit {
    distance: f32,
    normal: Vec3,
    color: Vec3,
    surface: Surface,
}

/// PCG's RXS M XS generator (O'Neill, 2014).
struct Random(u32);

impl Random {
    fn next(&mut self) -> f32 {
        self.0 = self.0.wrapping_mul(747_796_405).wrapping_add(2_891_336_453);
        let word = ((self.0 >> ((self.0 >> 28) + 4)) ^ self.0).wrapping_mul(277_803_737);
        ((word ^ (word >> 22)) >> 8) as f32 / 16_777_216.0
    }

    fn direction(&mut self) -> Vec3 {
        let (z, angle) = (1.0 - 2.0 * self.next(), TAU * self.next());
        (vec2(angle.cos(), angle.sin()) * (1.0 - z * z).sqrt()).extend(z)
    }
}

fn wall(origin: Vec3, direction: Vec3) -> Hit {
    let ahead = Vec3::select(direction.cmpge(Vec3::ZERO), ROOM[1], ROOM[0]);
    let distances = ((ahead - origin) / direction).abs();
    let distance = distances.min_element();
    let (axis, color) = if distance == distances.x {
        (Vec3::X, if direction.x < 0.0 { vec3(0.75, 0.25, 0.25) } else { vec3(0.25, 0.25, 0.75) })
    } else if distance == distances.y {
        (Vec3::Y, Vec3::splat(0.75))
    } else {
        (Vec3::Z, Vec3::splat(if direction.z < 0.0 { 0.75 } else { 0.0 }))
    };
    Hit { distance, normal: -axis * direction.signum(), color, surface: Surface::Diffuse }
}

fn intersect(origin: Vec3, direction: Vec3) -> Hit {
    let mut hit = wall(origin, direction);
    let distance = (LAMP.y - origin.y) / direction.y;
    if distance > 0.0
        && distance < hit.distance
        && (origin + distance * direction).distance(LAMP) < LAMP_RADIUS
    {
        hit = Hit { distance, normal: Vec3::NEG_Y, color: Vec3::ZERO, surface: Surface::Lamp };
    }
    for (centre, surface) in
        [(vec3(27.0, 16.5, 47.0), Surface::Mirror), (vec3(73.0, 16.5, 78.0), Surface::Glass)]
    {
        let along = (centre - origin).dot(direction);
        let square = BALL_RADIUS * BALL_RADIUS - (origin + along * direction).distance_squared(centre);
        let half = square.max(0.0).sqrt();
        let distance = if along > half { along - half } else { along + half };
        if square > 0.0 && distance > 0.0 && distance < hit.distance {
            let normal = (origin + distance * direction - centre).normalize();
            hit = Hit { distance, normal, color: Vec3::splat(0.999), surface };
        }
    }
    hit
}

/// The Fresnel reflectance of glass, and the refracted direction. `ratio` is that of the indices of refraction.
fn fresnel(direction: Vec3, normal: Vec3, ratio: f32) -> (f32, Vec3) {
    let near = -direction.dot(normal);
    let far = (1.0 - ratio * ratio * (1.0 - near * near)).max(0.0).sqrt();
    let amplitudes =
        vec2((ratio * near - far) / (ratio * near + far), (near - ratio * far) / (near + ratio * far));
    (0.5 * amplitudes.length_squared(), (ratio * direction + (ratio * near - far) * normal).normalize())
}

#[unbounded]
fn radiance(origin: Vec3, direction: Vec3, depth: u32, random: &mut Random) -> Vec3 {
    let hit = intersect(origin, direction);
    let is_outside = hit.normal.dot(direction) < 0.0;
    if hit.surface == Surface::Lamp {
        return Vec3::splat(if is_outside { 12.0 } else { 0.0 });
    }
    let survival = hit.color.max_element().min(if depth < 5 { 1.0 } else { 0.95 });
    if random.next() >= survival {
        return Vec3::ZERO;
    }
    let (color, normal) = (hit.color / survival, if is_outside { hit.normal } else { -hit.normal });
    let point = origin + hit.distance * direction;
    let (above, below) = (point + 1e-3 * normal, point - 1e-3 * normal);
    let reflected = direction - 2.0 * direction.dot(normal) * normal;
    if hit.surface == Surface::Diffuse {
        return color
            * radiance(above, (normal + random.direction()).normalize_or(normal), depth + 1, random);
    } else if hit.surface == Surface::Mirror {
        return color * radiance(above, reflected, depth + 1, random);
    }
    let (share, refracted) =
        fresnel(direction, normal, if is_outside { 1.0 / GLASS_INDEX } else { GLASS_INDEX });
    color
        * if depth < 2 {
            share * radiance(above, reflected, depth + 1, random)
                + (1.0 - share) * radiance(below, refracted, depth + 1, random)
        } else if random.next() < share {
            radiance(above, reflected, depth + 1, random)
        } else {
            radiance(below, refracted, depth + 1, random)
        }
}

#[kernel]
fn render(pixel: u32, size: UVec2, samples: u32, mean: &mut Vec3) {
    let mut random = Random(pixel.wrapping_mul(0x9e37_79b9));
    let (eye, forward) = (vec3(50.0, 52.0, 295.6), vec3(0.0, -0.042612, -1.0).normalize());
    let centre = uvec2(pixel % size.x, pixel / size.x).as_vec2() + 0.5 - 0.5 * size.as_vec2();
    let mut sum = Vec3::ZERO;
    for _ in 0..samples {
        let tent = vec2(random.next() - random.next(), random.next() - random.next());
        let film: Vec2 = (centre + 0.79 * tent) * 0.5135 / size.y as f32;
        let towards = forward + film.x * Vec3::X + film.y * forward.cross(Vec3::X);
        sum += radiance(eye + 130.0 * towards, towards.normalize(), 0, &mut random);
    }
    *mean = sum / samples as f32;
}

fn check(device: &Device, size: UVec2, samples: u32) -> Result<Image, Box<dyn Error>> {
    let mut means = Buffer::zeroed(size.element_product() as usize);
    device.launch(size.element_product(), render::call(size, samples, &mut means))?;
    let pixels = Pixels::F32(means.read()?.iter().flat_map(Vec3::to_array).collect());
    let image = Image { width: size.x, height: size.y, channels: 3, pixels };
    println!("{}: {:?}", device.name(), device.statistics());

    let mut scene = raywarp::scene::smallpt();
    scene.film.resize(size);
    scene.settings.spp = samples / 4;
    let comparison = compare(&image, &Renderer::new(&scene, &Device::cpu())?.render()?.image)?;
    println!("{comparison:?}");
    if comparison.means_agree() {
        Ok(image)
    } else {
        Err("the image differs from the built-in renderer's".into())
    }
}

fn main() -> Result<(), Box<dyn Error>> {
    let mut arguments = std::env::args().skip(1);
    let device = Device::open(&arguments.next().as_deref().unwrap_or("auto").parse()?)?;
    let image = check(&device, uvec2(256, 192), 256)?;
    Ok(arguments
        .try_for_each(|path| raywarp::image::write(path, image.width, image.height, &image.to_rgb()))?)
}

#[test]
fn matches_the_built_in_renderer() -> Result<(), Box<dyn Error>> {
    check(&raywarp_testing::gpu().unwrap_or_else(Device::cpu), uvec2(64, 48), 512).map(drop)
}
