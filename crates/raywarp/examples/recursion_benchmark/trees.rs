//! Times the walks of real trees, and compares their answers with rustc's and with a peer's.
//!
//! Each runs twice: on items in random order, and on items that are sorted in space, so that neighbouring threads take
//! nearly the same way through the tree.

use std::io::Write;
use std::path::Path;
use std::process::{Command, Stdio};

use raywarp::kernel::host::Call;
use raywarp::kernel::{Buffer, Data};
use raywarp::runtime::{Device, Launch};

use super::barnes_hut::{self, Body};
use super::kd_tree::{self, Neighbour};
use super::workloads::random_point;
use super::{CHECKED, Outcome, time};

/// One walk of a tree of `N`, which turns each item `I` into an answer `A`.
struct Walk<N: Data, I: Data, A: Data> {
    name: &'static str,
    call: for<'a> fn(&'a Buffer<N>, &'a Buffer<I>, &'a mut Buffer<A>) -> Call<'a>,
    native: fn(u32, &[N], &[I], &mut A),
    /// Whether two answers differ by no more than rounding explains.
    agree: fn(&A, &A) -> bool,
}

/// Moves a quarter as many bodies as there are `items`.
pub fn barnes_hut(device: &Device, items: u32, peer: Option<&Path>) -> Outcome {
    let walk = Walk {
        name: "barneshut",
        call: |cells, bodies, moved| barnes_hut::step::call(cells, bodies, moved),
        native: barnes_hut::step,
        // Rounding may decide whether a cell is opened, which changes a force by a part of the method's own error.
        agree: |a: &Body, b: &Body| {
            a.velocity.distance(b.velocity) <= 0.01 * a.velocity.length().max(1e-3)
                && a.position.distance(b.position) <= 1e-5
        },
    };
    let random = barnes_hut::cluster(items.div_ceil(4));
    let mut sorted = random.clone();
    walk.measure(device, barnes_hut::octree(&mut sorted), [random, sorted], peer)
}

/// Answers `items` queries among a quarter as many points. Both are uniform in a cube.
pub fn nearest(device: &Device, items: u32, peer: Option<&Path>) -> Outcome {
    let walk = Walk {
        name: "nearest",
        call: |nodes, queries, found| kd_tree::nearest::call(nodes, queries, found),
        native: kd_tree::nearest,
        agree: |a: &Neighbour, b: &Neighbour| {
            (a.distance_squared - b.distance_squared).abs() <= 1e-5 * a.distance_squared
        },
    };
    let nodes = kd_tree::build(&mut Vec::from_iter((items..items + items.div_ceil(4)).map(random_point)));
    let random = Vec::from_iter((0..items).map(random_point));
    let mut sorted = random.clone();
    kd_tree::build(&mut sorted);
    walk.measure(device, nodes, [random, sorted], peer)
}

impl<N: Data, I: Data, A: Data + Default> Walk<N, I, A> {
    fn measure(&self, device: &Device, nodes: Vec<N>, orders: [Vec<I>; 2], peer: Option<&Path>) -> Outcome {
        let nodes = Buffer::from(nodes);
        for (order, items) in ["random", "sorted"].into_iter().zip(orders.map(Buffer::from)) {
            let (threads, mut answers) = (items.len() as u32, Buffer::zeroed(items.len()));
            let milliseconds = time(device, || {
                device.launch(Launch::new(threads), (self.call)(&nodes, &items, &mut answers))
            })?;
            let (nodes, items, answers) = (nodes.read()?, items.read()?, answers.read()?);
            for (item, answer) in (0..).zip(answers).step_by((answers.len() / CHECKED) | 1) {
                let mut native = A::default();
                (self.native)(item, nodes, items, &mut native);
                assert!((self.agree)(&native, answer), "{} of item {item} differs from rustc's", self.name);
            }
            print!("raywarp {:10} {milliseconds:8.3} ms  {order}", self.name);
            if let Some(peer) = peer {
                let (theirs, expected) = self.ask(peer, nodes, items)?;
                let wrong = expected.iter().zip(answers).filter(|(a, b)| !(self.agree)(a, b)).count();
                assert_eq!(wrong, 0, "answers of {} differ from the peer's", self.name);
                print!("  peer {theirs:8.3} ms  ratio {:.2}", theirs / milliseconds);
            }
            println!();
        }
        Ok(())
    }

    /// The peer's milliseconds and answers. `bench/tree_peer.cu` describes what it is sent.
    fn ask(&self, peer: &Path, nodes: &[N], items: &[I]) -> Outcome<(f64, Vec<A>)> {
        let mut command = Command::new(peer);
        let child = command.arg(self.name).stdin(Stdio::piped()).stdout(Stdio::piped()).spawn();
        let mut child = child.map_err(|error| format!("{}: {error}", peer.display()))?;
        let words = [vec![nodes.len() as u32, items.len() as u32], encode(nodes), encode(items)].concat();
        let bytes = Vec::from_iter(words.into_iter().flat_map(u32::to_ne_bytes));
        child.stdin.take().ok_or("the peer has no input")?.write_all(&bytes)?;
        let output = child.wait_with_output()?.stdout;
        let words = Vec::from_iter(output.as_chunks().0.iter().copied().map(u32::from_ne_bytes));
        if words.len() != 1 + items.len() * A::WORDS {
            return Err(format!("{} gave no answers", peer.display()).into());
        }
        Ok((f32::from_bits(words[0]).into(), words[1..].chunks(A::WORDS).map(A::decode).collect()))
    }
}

fn encode<T: Data>(values: &[T]) -> Vec<u32> {
    let mut words = vec![0; values.len() * T::WORDS];
    values.iter().zip(words.chunks_mut(T::WORDS)).for_each(|(value, words)| value.encode(words));
    words
}
