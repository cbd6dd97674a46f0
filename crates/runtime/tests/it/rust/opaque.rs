//! Functions that return `impl Trait`.

use raywarp_kernel::kernel;

use super::{KERNELS, run};

trait Shape {
    fn area(&self) -> u32;
    fn parts(&self) -> impl Iterator<Item = u32> {
        0..self.area() % 5
    }
}

struct Square(u32);

impl Square {
    /// A caller that knows only `impl Shape` must not get this one.
    fn area(&self) -> u32 {
        self.0
    }
}

impl Shape for Square {
    fn area(&self) -> u32 {
        self.0 * self.0
    }
}

fn shape(side: u32) -> impl Shape {
    Square(side)
}

fn neighbours(x: u32) -> impl Iterator<Item = (i32, i32)> + Clone {
    (-1..=1).flat_map(move |dy| (-1..=1).map(move |dx| (x as i32 + dx, dy))).filter(|&(x, y)| x != y)
}

fn above(values: &[u32], least: u32) -> impl Iterator<Item = &u32> {
    values.iter().filter(move |&&value| value > least)
}

fn twice<T>(f: impl Fn(T) -> T) -> impl Fn(T) -> T {
    move |x| f(f(x))
}

fn counter(start: u32) -> Option<impl FnMut() -> u32> {
    let mut count = start;
    (start != 2).then_some(move || {
        count += 1;
        count
    })
}

fn repeated<T: Copy>(value: T) -> impl Iterator<Item = T> {
    [value; 3].into_iter()
}

#[kernel]
fn hidden(i: u32, out: &mut [u32; 7]) {
    let values = [4, i, 9, 1, 7];
    *out = [
        shape(i).area() + Square(i).area(),
        shape(i).parts().sum(),
        neighbours(i).clone().map(|(x, y)| (x * 3 + y).unsigned_abs()).sum(),
        above(&values, i).count() as u32,
        twice(|x: u32| x * 2 + i)(1),
        counter(i).map_or(0, |mut next| next() * next()),
        repeated(5).count() as u32,
    ];
}

#[test]
fn a_result_may_hide_its_type() {
    assert_eq!(run(8, hidden::call)[3], [12, 6, 81, 3, 13, 20, 3]);
}
