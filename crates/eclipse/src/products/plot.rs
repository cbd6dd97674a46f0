//! Plots a profile, on a logarithmic scale.

use glam::{IVec2, Vec2, Vec3};
use raywarp_color::rgb_response;
use raywarp_image::Canvas;

use super::{Observation, Profile};

const SIZE: IVec2 = IVec2::new(720, 460);
/// The top left and bottom right corners of the axes.
const CORNERS: (Vec2, Vec2) = (Vec2::new(56.5, 56.5), Vec2::new(690.5, 410.5));
/// The most powers of ten that are shown.
const MAX_DECADES: f32 = 12.0;
/// The most wavelengths that the legend names.
const MAX_KEYS: usize = 12;
const INK: Vec3 = Vec3::splat(0.01);
const RULE: Vec3 = Vec3::splat(0.75);

/// The wavelength's own hue, dark enough to be read on white.
fn hue(nm: f64) -> Vec3 {
    let color = rgb_response(nm.clamp(400.0, 640.0)).as_vec3().max(Vec3::ZERO);
    let brightness = 0.75 - 0.5 * ((nm as f32 - 640.0) / 100.0).clamp(0.0, 1.0);
    color / color.max_element() * Vec3::new(brightness, 0.3, 0.8)
}

pub fn draw(profile: &Profile, observations: &[Observation]) -> Canvas {
    let values = profile.light.iter().flat_map(|light| light.fractions.iter().copied());
    let values = values.chain(observations.iter().map(|seen| seen.fraction as f32));
    let decades = (-values.filter(|&value| value > 0.0).fold(0.1, f32::min).log10()).ceil().min(MAX_DECADES);
    let extent = profile.offsets[profile.offsets.len() - 1];
    let (first, last) = CORNERS;
    let point = |offset: f64, fraction: f32| {
        let position =
            Vec2::new((offset / extent) as f32, -fraction.max(f32::MIN_POSITIVE).log10() / decades);
        first + (last - first) * position.clamp(Vec2::new(0.0, -0.02), Vec2::ONE)
    };

    let mut canvas = Canvas::new(SIZE);
    canvas.label(
        Vec2::new(0.5 * SIZE.x as f32, 16.0),
        0.5,
        &format!("The shadow of {}, {} km behind it", profile.body, profile.distance),
        INK,
    );
    canvas.label(Vec2::new(12.0, first.y - 18.0), 0.0, "fraction of unshadowed light", INK);
    canvas.label(Vec2::new(first.x.midpoint(last.x), last.y + 34.0), 0.5, "offset from the axis, km", INK);
    for decade in 0..=decades as i32 {
        let left = point(0.0, 10_f32.powi(-decade)).floor() + 0.5;
        canvas.line([left, left.with_x(last.x)], 1.0, RULE);
        canvas.label(
            left - 8.0 * Vec2::X,
            1.0,
            &if decade == 0 { "1".to_owned() } else { format!("1e-{decade}") },
            INK,
        );
    }
    let tick = crate::screens::round_step(extent / 4.0);
    for offset in (0..=(extent / tick) as u32).map(|index| f64::from(index) * tick) {
        let foot = point(offset, 0.0).floor() + 0.5;
        canvas.line([foot, foot.with_y(first.y)], 1.0, RULE);
        canvas.label(foot + 14.0 * Vec2::Y, 0.5, &(offset as f32).to_string(), INK);
    }
    canvas.line([first, first.with_y(last.y), last], 1.0, INK);

    let mut key = last - Vec2::new(130.0, 18.0);
    let mut add_key = |canvas: &mut Canvas, text: &str, length: f32, width: f32, color: Vec3| {
        canvas.line([key - length * Vec2::X, key + length * Vec2::X], width, color);
        canvas.label(key + 20.0 * Vec2::X, 0.0, text, INK);
        key.y -= 18.0;
    };
    if !observations.is_empty() {
        add_key(&mut canvas, "observed", 0.0, 7.0, INK);
    }
    for (band, (&nm, light)) in profile.wavelengths.iter().zip(&profile.light).enumerate() {
        let points =
            profile.offsets.iter().zip(&light.fractions).map(|(&offset, &fraction)| point(offset, fraction));
        canvas.line(points.step_by(profile.offsets.len().div_ceil(2000)), 2.0, hue(nm));
        if band.is_multiple_of(profile.wavelengths.len().div_ceil(MAX_KEYS)) {
            add_key(&mut canvas, &format!("{} nm", nm as f32), 12.0, 2.0, hue(nm));
        }
    }
    for seen in observations {
        canvas.line(
            [point(seen.offset(profile.distance), seen.fraction as f32); 2],
            7.0,
            hue(seen.wavelength),
        );
    }
    canvas
}
