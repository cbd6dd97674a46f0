//! The probe's microbenchmarks. Each returns a word that depends on all of its work, so that no compiler can remove
//! any.

use raywarp_kernel::{Spec, kernel, kernels, regroup};

kernels!();

/// The number of instructions in one round of [`stir`].
pub const ROUND: u32 = 4;

/// Integer work whose instructions differ for each `N`, so that no compiler can merge two branches.
fn stir<const N: u32>(mut x: u32, rounds: u32) -> u32 {
    for _ in 0..rounds {
        x = x.wrapping_mul(0x2c1b_3c6d + 2 * N).wrapping_add(N);
        x = if N.is_multiple_of(2) { x ^ x >> (8 + N) } else { x.wrapping_add(x >> (7 + N)) };
    }
    x
}

/// Takes one of two branches at each step. Runs of `1 << agreement` threads take the same one.
#[kernel]
pub fn two_branches(thread: u32, agreement: u32, rounds: Spec<u32>, steps: u32, answer: &mut u32) {
    let mut x = thread;
    for step in 0..steps {
        let is_first = ((thread >> agreement) + step).is_multiple_of(2);
        x = if is_first { stir::<0>(x, rounds.0) } else { stir::<1>(x, rounds.0) };
    }
    *answer = x;
}

/// Has a branch that no thread takes. With `is_static`, the compiler knows that.
#[kernel]
pub fn switched_off(
    thread: u32,
    flag: u32,
    is_static: Spec<bool>,
    rounds: Spec<u32>,
    steps: u32,
    answer: &mut u32,
) {
    let mut x = thread;
    for step in 0..steps {
        x = stir::<0>(x, rounds.0);
        if !is_static.0 && flag > step {
            x = stir::<1>(x, rounds.0);
        }
    }
    *answer = x;
}

/// Values that are all live at once.
trait Bank: Copy {
    fn fill(seed: &mut u32) -> Self;
    fn mix(&mut self, carry: &mut u32);
}

impl Bank for u32 {
    fn fill(seed: &mut u32) -> Self {
        *seed = stir::<0>(*seed, 1);
        *seed
    }

    fn mix(&mut self, carry: &mut u32) {
        *self = self.wrapping_mul(*carry | 1);
        *carry ^= *self;
    }
}

#[derive(Clone, Copy)]
struct Twice<T>(T, T);

impl<T: Bank> Bank for Twice<T> {
    fn fill(seed: &mut u32) -> Self {
        Self(T::fill(seed), T::fill(seed))
    }

    fn mix(&mut self, carry: &mut u32) {
        self.0.mix(carry);
        self.1.mix(carry);
    }
}

type Bank16 = Twice<Twice<Twice<Twice<u32>>>>;
type Bank64 = Twice<Twice<Bank16>>;

fn keep_live<T: Bank>(mut x: u32, rounds: u32) -> u32 {
    let mut bank = T::fill(&mut x);
    for _ in 0..rounds {
        bank.mix(&mut x);
    }
    x
}

/// Makes dependent reads of `table`, whose length is a power of 2. Beside them is a branch with this many `live`
/// values, which no thread takes while `flag` is 0.
#[kernel]
pub fn reads(thread: u32, table: &[u32], flag: u32, live: Spec<u32>, answer: &mut u32) {
    let mut x = thread;
    for step in 0..64 {
        x = x.wrapping_mul(0x2c1b_3c6d).wrapping_add(table[(x >> 8) as usize & (table.len() - 1)]);
        if flag > step {
            x = match live.0 {
                16 => keep_live::<Bank16>(x, flag),
                32 => keep_live::<Twice<Bank16>>(x, flag),
                64 => keep_live::<Bank64>(x, flag),
                128 => keep_live::<Twice<Bank64>>(x, flag),
                256 => keep_live::<Twice<Twice<Bank64>>>(x, flag),
                _ => keep_live::<u32>(x, flag),
            };
        }
    }
    *answer = x;
}

fn shuffle<const N: usize>(mut x: u32) -> u32 {
    let mut array = [x; N];
    for _ in 0..2048 {
        let at = (x >> 16) as usize % N;
        x = x.wrapping_mul(0x2c1b_3c6d).wrapping_add(array[at]);
        array[at] = x;
    }
    x
}

/// Reads and writes a local array of this many `words` at random.
#[kernel]
pub fn local_array(thread: u32, words: Spec<u32>, answer: &mut u32) {
    *answer = match words.0 {
        4 => shuffle::<4>(thread),
        16 => shuffle::<16>(thread),
        64 => shuffle::<64>(thread),
        256 => shuffle::<256>(thread),
        1024 => shuffle::<1024>(thread),
        _ => shuffle::<1>(thread),
    };
}

/// Takes one of sixteen branches at random, sixteen times over.
#[kernel]
pub fn many_branches(thread: u32, rounds: Spec<u32>, regroups: Spec<bool>, answer: &mut u32) {
    let (mut x, rounds) = (thread, rounds.0);
    for _ in 0..16 {
        let branch = x.wrapping_mul(0x9e37_79b9) >> 28;
        if regroups.0 {
            regroup(branch);
        }
        x = match branch {
            0 => stir::<0>(x, rounds),
            1 => stir::<1>(x, rounds),
            2 => stir::<2>(x, rounds),
            3 => stir::<3>(x, rounds),
            4 => stir::<4>(x, rounds),
            5 => stir::<5>(x, rounds),
            6 => stir::<6>(x, rounds),
            7 => stir::<7>(x, rounds),
            8 => stir::<8>(x, rounds),
            9 => stir::<9>(x, rounds),
            10 => stir::<10>(x, rounds),
            11 => stir::<11>(x, rounds),
            12 => stir::<12>(x, rounds),
            13 => stir::<13>(x, rounds),
            14 => stir::<14>(x, rounds),
            _ => stir::<15>(x, rounds),
        }
        .wrapping_add(thread);
    }
    *answer = x;
}
