//! Numbers of 8 and 16 bits, which arrays and buffers pack.

use raywarp_kernel::{Buffer, Data, Stack, Table, Union, f16, kernel};

use super::{KERNELS, compared, devices, run};

#[derive(Clone, Copy, Debug, PartialEq, Data)]
struct Vertex {
    color: [u8; 4],
    normal: [i8; 3],
    uv: [f16; 2],
    bone: u16,
    weights: [i16; 11],
    id: i64,
}

fn vertex(seed: u32) -> Vertex {
    Vertex {
        color: seed.wrapping_mul(0x9e37_79b9).to_le_bytes(),
        normal: [-128, seed as i8, 127],
        uv: [f16::from_f32(seed as f32 / 7.0), -f16::ONE],
        bone: (seed * 999) as u16,
        weights: std::array::from_fn(|k| (seed as i16 - 9).wrapping_mul(k as i16 * 700)),
        id: -i64::from(seed) << 33,
    }
}

#[test]
fn the_layout_is_as_documented() {
    let mut words = [7; Vertex::WORDS];
    Vertex { color: [1, 2, 3, 4], ..vertex(7) }.encode(&mut words);
    assert_eq!(words[..4], [0x0403_0201, 0x007f_0780, 0xbc00_3c00, 6993]);
    assert_eq!(Vertex::WORDS, 4 + 6 + 2);
}

fn bump(weight: &mut i16, by: &[i8]) {
    for step in by {
        *weight = weight.wrapping_add(i16::from(*step));
    }
}

#[kernel]
fn edit(i: u32, shared: Vertex, vertices: &[Vertex], out: &mut [Vertex; 2]) {
    let (k, mut own) = (i as usize, vertex(i));
    own.color[k % 4] = vertices[k].color[(k + 1) % 4] / 2;
    own.uv[k % 2] *= shared.uv[0];
    bump(&mut own.weights[k % 11], &vertices[k].normal[k % 3..]);
    own.weights[2..].sort();
    *out = [own, vertices[k]];
    out[1].normal[k % 3] = shared.normal[k % 3] >> 1;
    out[1].weights.reverse();
}

#[test]
fn packed_fields_are_read_and_written() {
    let vertices = Buffer::from_iter((5..45).map(vertex));
    compared(40, &vertices, |vertices, out| edit::call(vertex(3), vertices, out), PartialEq::eq);
}

#[kernel]
fn brighten(i: u32, gain: u8, bytes: &[u8], curve: &Table<f16>, out: &mut u8) {
    let sum: u32 = bytes[i as usize..].iter().take(3).map(|&byte| u32::from(byte)).sum();
    *out = out.wrapping_add(gain) ^ (sum as f32 * curve[i as usize % curve.len()].to_f32()) as u8;
}

/// Neighbouring threads write parts of one word, and the last word is not full.
#[test]
fn each_thread_owns_one_byte() {
    let bytes = Buffer::from_iter((0..1003u32).map(|i| (i * 37) as u8));
    let curve = Table::from_iter([0.25, 0.5, 0.125].map(f16::from_f32));
    let results = Vec::from_iter(devices().map(|device| {
        let mut out = Buffer::from(vec![9; 1003]);
        assert!(device.launch(1004, brighten::call(3, &bytes, &curve, &mut out)).is_err());
        device.launch(1001, brighten::call(3, &bytes, &curve, &mut out)).unwrap();
        let mut pieces = Vec::new();
        out.read_in_pieces(|piece| pieces.extend_from_slice(piece)).unwrap();
        assert_eq!(pieces, out.into_vec().unwrap());
        pieces
    }));
    assert_eq!(results[0][1001..], [9, 9]);
    assert!(results.iter().all(|result| *result == results[0]));
}

#[kernel]
fn widen(i: u32, out: &mut (u32, u16)) {
    let half = f16::from_bits(i as u16);
    let wide = if half.is_nan() { 0.0 } else { half.to_f32() };
    // This is on or beside the tie between two halves.
    let near = f32::from_bits(wide.to_bits() + if half.is_finite() { 0xfff + i % 3 } else { 0 });
    *out = (wide.to_bits(), f16::from_f32(near).to_bits());
}

#[test]
fn every_half_converts() {
    run(1 << 16, widen::call);
}

#[kernel]
fn stored(i: u32, out: &mut ([i32; 3], u32)) {
    let (mut stack, mut long) = (Stack::<i8, 9>::new(), [3u8; 300]);
    (0..i % 9 + 1).for_each(|k| stack.push((k * 50) as i8));
    long[i as usize * 7] = 200;
    let (copy, union) = (long, Union::<1>::new(0x1234_56f0 + i));
    long.fill(1);
    let sum = copy.iter().zip(&long).map(|(&a, &b)| u32::from(a + b)).sum();
    *out = ([stack.pop().unwrap().into(), union.get::<i8>().into(), union.get::<[u16; 2]>()[1].into()], sum);
}

#[test]
fn narrow_numbers_keep_their_range_wherever_they_are_stored() {
    assert_eq!(run(40, stored::call)[3], ([-106, -13, 0x1234], 1397));
}
