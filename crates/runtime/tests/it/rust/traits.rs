//! Generics, traits, operators and modules.

use std::ops::{Add, AddAssign, Index, Mul, Neg};

use raywarp_kernel::kernel;

use self::shapes::{Square, Tile as Piece};
use super::{KERNELS, run};

trait Area {
    type Unit: Into<u64>;
    const SIDES: u32 = 4;

    fn area(&self) -> Self::Unit;

    fn score(&self) -> u32 {
        let area: u64 = self.area().into();
        area as u32 * Self::SIDES
    }
}

mod shapes {
    use super::*;

    pub struct Square(pub u32);
    pub struct Tile<const N: u32>;

    impl Square {
        /// This inherent method hides the trait's, which generic code must still get.
        pub fn area(&self) -> u32 {
            1_000
        }
    }

    impl Area for Square {
        type Unit = u32;

        fn area(&self) -> u32 {
            self.0 * self.0
        }
    }

    impl<const N: u32> crate::rust::traits::Area for Tile<N> {
        type Unit = bool;
        const SIDES: u32 = N;

        fn area(&self) -> bool {
            true
        }
    }
}

fn generic_area<A: Area>(shape: &A) -> A::Unit {
    shape.area()
}

fn total(a: impl Area, b: &impl Area) -> u32 {
    a.score() + b.score()
}

#[derive(Clone, Copy, Default)]
struct Pair<T = i32> {
    a: T,
    b: T,
}

impl<T: Add<Output = T>> Add for Pair<T> {
    type Output = Self;

    fn add(self, other: Self) -> Self::Output {
        Self { a: self.a + other.a, b: self.b + other.b }
    }
}

impl Mul<Pair> for i32 {
    type Output = Pair;

    fn mul(self, pair: Pair) -> Pair {
        Pair { a: self * pair.a, b: self * pair.b }
    }
}

impl Mul for Pair {
    type Output = i32;

    fn mul(self, other: Self) -> i32 {
        self.a * other.a + self.b * other.b
    }
}

impl Neg for Pair {
    type Output = Self;

    fn neg(self) -> Self {
        -1 * self
    }
}

impl AddAssign<i32> for Pair {
    fn add_assign(&mut self, amount: i32) {
        self.b += amount;
    }
}

struct Total(i32);

impl Total {
    /// This is no operator, though the prelude has an `add` for whatever stands left of a vector.
    fn add(&mut self, a: i32, b: i32) -> i32 {
        self.0 += a + b;
        self.drop()
    }

    /// This method has the name of `Drop`'s, and is no destructor.
    fn drop(&self) -> i32 {
        self.0
    }
}

impl PartialEq for Pair {
    fn eq(&self, other: &Self) -> bool {
        self.a == other.a
    }
}

impl Index<bool> for Pair {
    type Output = i32;

    fn index(&self, second: bool) -> &i32 {
        if second { &self.b } else { &self.a }
    }
}

impl From<u32> for Pair {
    fn from(n: u32) -> Self {
        const SCALE: i32 = 2;
        Self { a: n as i32, b: n as i32 * SCALE }
    }
}

#[kernel]
fn dispatch(i: u32, out: &mut [i32; 7]) {
    let square = Square(i);
    let mut pair: Pair = i.into();
    pair += 1;
    let sum = 3 * pair + -Pair::from(1) + Default::default();
    *out = [
        square.area() as i32,
        generic_area(&square) as i32,
        <Square as Area>::area(&square) as i32,
        total(square, &Piece::<6>) as i32,
        Total(sum * pair).add(1, -1),
        sum[i > 2],
        i32::from(Some(pair) == Some(Pair { a: 3, b: 0 })),
    ];
}

#[test]
fn each_call_reaches_the_impl_that_rustc_chooses() {
    assert_eq!(run(6, dispatch::call)[3], [1000, 9, 9, 42, 157, 19, 1]);
}
