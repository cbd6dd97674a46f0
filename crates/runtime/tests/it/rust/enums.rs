//! Enums with data, `Option` and patterns.

use raywarp_kernel::glam::{Vec2, vec2};
use raywarp_kernel::{Buffer, Data, kernel};

use super::{KERNELS, compared, run};

#[derive(Clone, Copy, Data, Debug, Default, PartialEq)]
enum Shape {
    Circle(f32),
    Rectangle {
        size: Vec2,
        filled: bool,
    },
    Count(i32, Option<u32>),
    #[default]
    Nothing,
}

#[derive(Clone, Copy, PartialEq)]
enum Level {
    Low = -3,
    Middle,
    High = 1 << 4,
}

impl Shape {
    fn measure(&self) -> f32 {
        match *self {
            Self::Circle(radius) if radius > 2.0 => 100.0,
            Self::Circle(radius) => radius,
            Shape::Rectangle { size, filled: true } => size.x * size.y,
            Shape::Rectangle { size: Vec2 { x, .. }, .. } => x,
            Self::Count(n @ (-5..=-1 | 7), _) | Self::Count(n, None) => n as f32,
            Self::Count(_, Some(extra)) => extra as f32,
            Self::Nothing => -1.0,
        }
    }

    fn grow(&mut self) {
        match self {
            Self::Circle(radius) => *radius += 1.0,
            Self::Rectangle { size, filled } => (size.y, *filled) = (4.0, !*filled),
            Self::Count(n, extra) => *extra = extra.take().map(|extra| extra + n.unsigned_abs()),
            Self::Nothing => *self = Self::Count(7, Some(1)),
        }
    }
}

#[kernel]
fn shapes(i: u32, input: &[Shape], out: &mut (f32, Shape, bool)) {
    let mut shape = input[i as usize];
    shape.grow();
    *out = (
        input[i as usize].measure(),
        shape,
        input[i as usize] == Shape::default() || shape == Shape::Circle(2.0),
    );
}

#[test]
fn data_enums_cross_buffers_and_change_in_place() {
    let input = Buffer::from(vec![
        Shape::Circle(1.0),
        Shape::Circle(3.0),
        Shape::Rectangle { size: vec2(2.0, 3.0), filled: true },
        Shape::Rectangle { size: vec2(2.0, 3.0), filled: false },
        Shape::Count(-2, Some(9)),
        Shape::Count(4, None),
        Shape::Count(4, Some(9)),
        Shape::Nothing,
    ]);
    let output = compared(8, &input, shapes::call, PartialEq::eq);
    assert_eq!(Vec::from_iter(output.iter().map(|out| out.0)), [1.0, 100.0, 6.0, 2.0, -2.0, 4.0, 9.0, -1.0]);
    assert_eq!(output[4].1, Shape::Count(-2, Some(11)));
}

fn half(n: u32) -> Option<u32> {
    n.is_multiple_of(2).then_some(n / 2)
}

#[expect(clippy::question_mark, reason = "`let else` is under test")]
fn eighth(n: u32) -> Option<u32> {
    let Some(once) = half(n) else { return None };
    half(half(once)?)
}

fn checked(n: u32) -> Result<u32, i32> {
    Ok(eighth(n).ok_or(-(n as i32))? + 1)
}

const LIMIT: u32 = 12;

#[kernel]
fn options(i: u32, out: &mut [i32; 6]) {
    let level = [Level::Low, Level::Middle, Level::High][i as usize % 3];
    let (mut n, mut halvings) = (i + 1, 0);
    while let Some(next) = half(n) {
        (n, halvings) = (next, halvings + 1);
    }
    let chained = if let Some(a) = half(i)
        && a > 2
        && let Some(b) = half(a)
    {
        a + b
    } else {
        0
    };
    let (Ok(result) | Err(result)) = checked(i).map(|n| n as i32);
    let is_special = matches!((i, level), (LIMIT | 0..3, _) | (_, Level::High) if i != 1);
    *out = [
        eighth(i).map_or(-1, |n| n as i32),
        level as i32,
        halvings,
        chained as i32,
        result,
        is_special.into(),
    ];
}

#[test]
fn options_and_patterns_match_rustc() {
    assert_eq!(run(40, options::call)[16], [2, -2, 0, 12, 3, 0]);
}

#[derive(Clone, Copy, Data, Debug, PartialEq)]
enum Samples {
    Many([u32; 9]),
    Few(u32, [u32; 5]),
}

#[kernel]
fn long_variants(i: u32, out: &mut Samples) {
    let mut samples = if i < 2 { Samples::Many([i; 9]) } else { Samples::Few(i, [1, 2, 3, 4, 5]) };
    match &mut samples {
        Samples::Many(all) => all[i as usize] = 7,
        Samples::Few(n, all) => all[*n as usize] += *n,
    }
    *out = samples;
}

#[test]
fn variants_may_hold_long_arrays() {
    assert_eq!(run(4, long_variants::call)[3], Samples::Few(3, [1, 2, 3, 7, 5]));
}
