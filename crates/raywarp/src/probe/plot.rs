//! Draws the probe's charts, with both axes logarithmic.

use raywarp_image::Canvas;
use raywarp_scene::glam::{IVec2, Vec2, Vec3};

use super::Chart;

const PANEL: Vec2 = Vec2::new(470.0, 330.0);
const HEADING: f32 = 32.0;
/// The top left and bottom right corners of a panel's axes.
const CORNERS: (Vec2, Vec2) = (Vec2::new(56.5, 56.5), Vec2::new(440.5, 250.5));
const INK: Vec3 = Vec3::splat(0.01);
const RULE: Vec3 = Vec3::splat(0.75);
const COLORS: [Vec3; 3] =
    [Vec3::new(0.0, 0.17, 0.45), Vec3::new(0.67, 0.11, 0.0), Vec3::new(0.0, 0.34, 0.17)];

/// One page of charts, two in a row.
pub fn plot(heading: &str, charts: &[Chart]) -> Canvas {
    let size = PANEL * Vec2::new(2.0, charts.len().div_ceil(2) as f32) + HEADING * Vec2::Y;
    let mut canvas = Canvas::new(IVec2::new(size.x as i32, size.y as i32));
    canvas.label(Vec2::new(PANEL.x, 0.5 * HEADING), 0.5, heading, INK);
    for (number, chart) in (0..).zip(charts) {
        draw(&mut canvas, PANEL * IVec2::new(number % 2, number / 2).as_vec2() + HEADING * Vec2::Y, chart);
    }
    canvas
}

fn draw(canvas: &mut Canvas, corner: Vec2, chart: &Chart) {
    let (Some(&least), Some(&most)) = (chart.values.first(), chart.values.last()) else { return };
    let (first, last) = (corner + CORNERS.0, corner + CORNERS.1);
    let ratios =
        chart.lines.iter().flat_map(|(_, ratios)| ratios).map(|ratio| ratio.log2().clamp(-20.0, 20.0));
    let (low, high) = ratios.fold((0.0, 1.0), |(low, high), log: f64| (log.min(low), log.max(high)));
    // A ratio that is just past a grid line does not extend the axis to the next one.
    let (low, high) = ((low + 0.05).floor(), (high - 0.05).ceil());
    let point = |value: u32, ratio: f64| {
        let across = (f64::from(value) / f64::from(least)).ln() / (f64::from(most) / f64::from(least)).ln();
        first + (last - first) * Vec2::new(across as f32, ((high - ratio.log2()) / (high - low)) as f32)
    };

    canvas.label(corner + Vec2::new(12.0, 14.0), 0.0, chart.title, INK);
    canvas.label(corner + Vec2::new(12.0, 34.0), 0.0, chart.ratio, INK + 0.15);
    canvas.label(Vec2::new(first.x.midpoint(last.x), last.y + 34.0), 0.5, chart.quantity, INK + 0.15);
    for power in low as i32..=high as i32 {
        let left = point(least, 2f64.powi(power)).floor() + 0.5;
        canvas.line([left, left.with_x(last.x)], 1.0, if power == 0 { INK } else { RULE });
        let text = if power < 0 { format!("1/{}", 1 << -power) } else { (1 << power).to_string() };
        canvas.label(left - 8.0 * Vec2::X, 1.0, &text, INK);
    }
    for &value in &chart.values {
        let foot = point(value, 1.0).with_y(last.y).floor() + 0.5;
        canvas.line([foot, foot.with_y(first.y)], 1.0, RULE);
        canvas.label(foot + 14.0 * Vec2::Y, 0.5, &value.to_string(), INK);
    }
    for (number, ((name, ratios), color)) in (0..).zip(chart.lines.iter().zip(COLORS)) {
        let points =
            Vec::from_iter(chart.values.iter().zip(ratios).map(|(&value, &ratio)| point(value, ratio)));
        points.iter().for_each(|&point| canvas.line([point; 2], 6.0, color));
        canvas.line(points, 2.0, color);
        let key = Vec2::new(first.x + 132.0 * number as f32, last.y + 54.0);
        canvas.line([key, key + 14.0 * Vec2::X], 3.0, color);
        canvas.label(key + 20.0 * Vec2::X, 0.0, name, INK);
    }
}
