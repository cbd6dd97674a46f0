//! Decodes buffer views under `EXT_meshopt_compression` and `KHR_meshopt_compression`, following appendices
//! A and B of the latter's specification. The reference decoder is C++, which building raywarp must not need.

use std::array::from_fn;
use std::collections::VecDeque;
use std::f32::consts::FRAC_1_SQRT_2;

use glam::Vec3;

use super::json::{Codec, Filter, Int, Meshopt};

/// The `count * byte_stride` bytes that `stream` holds, or `None` if it is damaged.
pub fn decode(stream: &[u8], layout: &Meshopt) -> Option<Vec<u8>> {
    let Meshopt { count: Int(count), byte_stride: Int(stride), .. } = *layout;
    let narrow = |indices: Vec<u32>| {
        indices.iter().flat_map(|index| index.to_le_bytes().into_iter().take(stride)).collect()
    };
    let mut data = match (layout.mode, stream, stride) {
        (Codec::Attributes, [header @ (0xa0 | 0xa1), rest @ ..], 4..=256) if stride % 4 == 0 => {
            attributes(rest, count, stride, *header == 0xa1)?
        }
        (Codec::Triangles, [0xe1, rest @ ..], 2 | 4) if count % 3 == 0 => narrow(triangles(rest, count / 3)?),
        (Codec::Indices, [0xd1, rest @ .., _, _, _, _], 2 | 4) => narrow(indices(rest, count)?),
        _ => return None,
    };
    match (layout.filter, stride) {
        (Filter::None, _) => {}
        (Filter::Octahedral, 4 | 8) => filter(&mut data, stride / 4, octahedral),
        (Filter::Quaternion, 8) => filter(&mut data, 2, quaternion),
        (Filter::Color, 4 | 8) => filter(&mut data, stride / 4, color),
        (Filter::Exponential, _) => {
            for word in data.as_chunks_mut().0 {
                let bits = i32::from_le_bytes(*word);
                *word = ((bits << 8 >> 8) as f32 * 2f32.powi(bits >> 24)).to_le_bytes();
            }
        }
        _ => return None,
    }
    Some(data)
}

fn unzigzag(value: u32) -> u32 {
    (value >> 1) ^ (value & 1).wrapping_neg()
}

/// An unsigned LEB128 number.
fn varint(stream: &mut &[u8]) -> Option<u32> {
    let mut value = 0;
    for shift in [0, 7, 14, 21, 28] {
        let byte = *stream.split_off_first()?;
        value |= u32::from(byte & 0x7f) << shift;
        if byte < 0x80 {
            return Some(value);
        }
    }
    None
}

/// The 2-bit field at `index` in `bytes`, counted from the lowest bits.
fn two_bits(bytes: &[u8], index: usize) -> usize {
    usize::from(bytes[index / 4] >> (index % 4 * 2) & 3)
}

/// The most elements in a block of attributes.
const BLOCK: usize = 256;

fn attributes(stream: &[u8], count: usize, stride: usize, version_1: bool) -> Option<Vec<u8>> {
    // A channel is four bytes of each element.
    let channels = stride / 4;
    let (tail_size, padded) = if version_1 { (stride + channels, 24) } else { (stride, 32) };
    let mut body = &stream[..stream.len().checked_sub(tail_size.max(padded))?];
    let (baseline, modes) = stream[stream.len() - tail_size..].split_at(stride);
    let mut previous: Vec<u32> = baseline.as_chunks().0.iter().copied().map(u32::from_le_bytes).collect();

    let mut data = vec![0; count * stride];
    for block in data.chunks_mut(((8192 / stride) & !15).min(BLOCK) * stride) {
        let controls = body.split_off(..modes.len())?;
        for (channel, value) in previous.iter_mut().enumerate() {
            let mut planes = [[0; BLOCK]; 4];
            for (byte, plane) in planes.iter_mut().enumerate() {
                let control = version_1.then(|| two_bits(controls, 4 * channel + byte));
                read_plane(&mut body, control, &mut plane[..block.len() / stride])?;
            }
            let mode = modes.get(channel).copied().unwrap_or(0);
            for (index, element) in block.chunks_exact_mut(stride).enumerate() {
                *value = add_delta(*value, u32::from_le_bytes(from_fn(|byte| planes[byte][index])), mode)?;
                element[4 * channel..][..4].copy_from_slice(&value.to_le_bytes());
            }
        }
    }
    body.is_empty().then_some(data)
}

/// Reads one byte of each element's delta into `plane`, which is zero.
fn read_plane(body: &mut &[u8], control: Option<usize>, plane: &mut [u8]) -> Option<()> {
    let widths: [usize; 4] = match control {
        None => [0, 2, 4, 8],
        Some(0) => [0, 1, 2, 4],
        Some(1) => [1, 2, 4, 8],
        Some(2) => return Some(()),
        Some(_) => return body.split_off(..plane.len()).map(|literal| plane.copy_from_slice(literal)),
    };
    let header = body.split_off(..plane.len().div_ceil(64))?;
    for (index, group) in plane.chunks_mut(16).enumerate() {
        let width = widths[two_bits(header, index)];
        if width == 0 {
            continue;
        }
        let (packed, ones) = (body.split_off(..2 * width)?, u8::MAX >> (8 - width));
        let mut deltas = [0; 16];
        for (delta, bit) in deltas.iter_mut().zip((0..).step_by(width)) {
            let shift = if width == 1 { bit % 8 } else { 8 - width - bit % 8 };
            *delta = packed[bit / 8] >> shift & ones;
            // All ones stand for a whole byte that follows the group.
            if *delta == ones && width < 8 {
                *delta = *body.split_off_first()?;
            }
        }
        group.copy_from_slice(&deltas[..group.len()]);
    }
    Some(())
}

fn add_delta(previous: u32, delta: u32, mode: u8) -> Option<u32> {
    let lanes = |width: u32| {
        let mask = (1 << width) - 1;
        let lane =
            |shift: u32| ((previous >> shift).wrapping_add(unzigzag(delta >> shift & mask)) & mask) << shift;
        (0..32).step_by(width as usize).map(lane).sum()
    };
    match mode {
        0 => Some(lanes(8)),
        1 => Some(lanes(16)),
        _ if mode & 15 == 2 => Some(previous ^ delta.rotate_right(u32::from(mode >> 4))),
        _ => None,
    }
}

/// The specification's FIFO of the last 16 items, with the latest first.
#[derive(Default)]
struct Fifo<T>(VecDeque<T>);

impl<T: Copy> Fifo<T> {
    fn push(&mut self, item: T) {
        self.0.truncate(15);
        self.0.push_front(item);
    }

    fn get(&self, age: u8) -> Option<T> {
        self.0.get(usize::from(age)).copied()
    }
}

#[derive(Default)]
struct Triangles<'a> {
    data: &'a [u8],
    /// The lowest index that has not been used.
    next: u32,
    /// The latest index that was encoded explicitly.
    last: u32,
    edges: Fifo<[u32; 2]>,
    vertices: Fifo<u32>,
}

fn triangles(mut stream: &[u8], count: usize) -> Option<Vec<u32>> {
    let codes = stream.split_off(..count)?;
    let (data, table) = stream.split_last_chunk::<16>()?;
    let mut state = Triangles { data, ..Triangles::default() };
    let mut indices = Vec::with_capacity(3 * count);
    for &code in codes {
        indices.extend(match code {
            ..0xf0 => state.on_edge(code >> 4, code & 15)?,
            0xf0..0xfe => state.without_edge(0, table[usize::from(code & 15)])?,
            0xfe.. => {
                let others = *state.data.split_off_first()?;
                if others == 0 {
                    state.next = 0;
                }
                state.without_edge(if code == 0xfe { 0 } else { 15 }, others)?
            }
        });
    }
    state.data.is_empty().then_some(indices)
}

impl Triangles<'_> {
    fn fresh(&mut self) -> u32 {
        self.next = self.next.wrapping_add(1);
        self.next.wrapping_sub(1)
    }

    fn step(&mut self, delta: u32) -> u32 {
        self.last = self.last.wrapping_add(delta);
        self.last
    }

    fn explicit(&mut self) -> Option<u32> {
        varint(&mut self.data).map(|delta| self.step(unzigzag(delta)))
    }

    /// Decodes a triangle that shares an edge in the FIFO.
    fn on_edge(&mut self, age: u8, third: u8) -> Option<[u32; 3]> {
        let [a, b] = self.edges.get(age)?;
        let c = match third {
            0 => self.fresh(),
            1..13 => self.vertices.get(third)?,
            13 => self.step(u32::MAX),
            14 => self.step(1),
            _ => self.explicit()?,
        };
        if !(1..13).contains(&third) {
            self.vertices.push(c);
        }
        [[c, b], [a, c]].into_iter().for_each(|edge| self.edges.push(edge));
        Some([a, b, c])
    }

    /// Decodes a triangle that has a 4-bit code for each corner.
    fn without_edge(&mut self, first: u8, others: u8) -> Option<[u32; 3]> {
        let codes = [first, others >> 4, others & 15];
        let [a, b, c] = codes.map(|code| match code {
            0 => Some(self.fresh()),
            15 => self.explicit(),
            _ => self.vertices.get(code - 1),
        });
        let [a, b, c] = [a?, b?, c?];
        for (vertex, code) in [a, b, c].into_iter().zip(codes) {
            if code == 0 || code == 15 {
                self.vertices.push(vertex);
            }
        }
        [[b, a], [c, b], [a, c]].into_iter().for_each(|edge| self.edges.push(edge));
        Some([a, b, c])
    }
}

fn indices(mut stream: &[u8], count: usize) -> Option<Vec<u32>> {
    let mut baselines = [0u32; 2];
    let mut next = || {
        let code = varint(&mut stream)?;
        let last = &mut baselines[code as usize & 1];
        *last = last.wrapping_add(unzigzag(code >> 1));
        Some(*last)
    };
    let indices = (0..count).map(|_| next()).collect();
    if stream.is_empty() { indices } else { None }
}

/// Rewrites elements of four signed components of `size` bytes. `decode` also gets the unsigned maximum.
fn filter(data: &mut [u8], size: usize, decode: fn([i32; 4], i32) -> [f32; 4]) {
    for element in data.chunks_exact_mut(4 * size) {
        let input = from_fn(|index| match size {
            1 => i32::from(element[index] as i8),
            _ => i32::from(i16::from_le_bytes([element[2 * index], element[2 * index + 1]])),
        });
        for (slot, value) in element.chunks_exact_mut(size).zip(decode(input, (1 << (8 * size)) - 1)) {
            slot.copy_from_slice(&(value.round() as i32).to_le_bytes()[..size]);
        }
    }
}

fn octahedral([x, y, one, kept]: [i32; 4], max: i32) -> [f32; 4] {
    let (x, y) = (x as f32 / one as f32, y as f32 / one as f32);
    let z = 1.0 - x.abs() - y.abs();
    let fold = z.min(0.0);
    let unit = Vec3::new(x - fold.copysign(x), y - fold.copysign(y), z).normalize_or_zero();
    (unit * (max / 2) as f32).extend(kept as f32).into()
}

fn quaternion([x, y, z, last]: [i32; 4], max: i32) -> [f32; 4] {
    let rest = Vec3::new(x as f32, y as f32, z as f32) * (FRAC_1_SQRT_2 / (last | 3) as f32);
    let mut components = [(1.0 - rest.length_squared()).max(0.0).sqrt(), rest.x, rest.y, rest.z];
    components.rotate_right(last as usize & 3);
    components.map(|value| value * (max / 2) as f32)
}

fn color([luma, orange, green, alpha]: [i32; 4], max: i32) -> [f32; 4] {
    let (luma, alpha) = (luma & max, alpha & max);
    // The highest bit of the alpha marks the precision.
    let full = (2 << (alpha | 1).ilog2()) - 1;
    let alpha = (alpha << 1 | alpha & 1) & full;
    [luma + orange - green, luma + green, luma - orange - green, alpha]
        .map(|value| value as f32 * max as f32 / full as f32)
}
