//! The portable float map: a text header, then 32-bit floats with the bottom row first.

use std::io::{self, Write};

use raywarp_files::{Location, Result};

use crate::decode::damaged;
use crate::{Image, Pixels};

pub fn decode(bytes: &[u8], file: &Location) -> Result<Image> {
    let mut rest = bytes;
    let mut header = || {
        let channels = if word(&mut rest)? == "PF" { 3u32 } else { 1 };
        let (width, height): (u32, u32) = (word(&mut rest)?.parse().ok()?, word(&mut rest)?.parse().ok()?);
        let scale: f32 = word(&mut rest)?.parse().ok()?;
        (width > 0 && height > 0 && scale.is_normal()).then_some((channels, width, height, scale))
    };
    let (channels, width, height, scale) =
        header().ok_or_else(|| damaged(file, "its PFM header is malformed"))?;

    // The header ends in LF or in CRLF, and a line end may follow the data.
    let size = 4 * u128::from(channels) * u128::from(width) * u128::from(height);
    let data = [rest.strip_prefix(b"\r\n"), rest.get(1..)].into_iter().flatten().find_map(|all| {
        let (data, after) = all.split_at_checked(size.try_into().ok()?)?;
        after.trim_ascii().is_empty().then_some(data)
    });
    let data = data.ok_or_else(|| damaged(file, format!("its size does not fit {width}x{height} pixels")))?;
    // The sign of the scale gives the byte order.
    let value = |&bytes| {
        scale.abs() * if scale < 0.0 { f32::from_le_bytes(bytes) } else { f32::from_be_bytes(bytes) }
    };
    let mut values = Vec::with_capacity(data.len() / 4);
    for row in data.as_chunks().0.chunks_exact(channels as usize * width as usize).rev() {
        values.extend(row.iter().map(value));
    }
    Ok(Image { width, height, channels, pixels: Pixels::F32(values) })
}

/// Takes the next word of the header, and leaves the white space after it.
fn word<'a>(rest: &mut &'a [u8]) -> Option<&'a str> {
    let start = rest.trim_ascii_start();
    let word;
    (word, *rest) = start.split_at(start.iter().position(u8::is_ascii_whitespace)?);
    str::from_utf8(word).ok()
}

pub fn encode(width: usize, height: usize, pixels: &[[f32; 3]], mut out: impl Write) -> io::Result<()> {
    write!(out, "PF\n{width} {height}\n-1\n")?;
    let mut values = pixels.chunks_exact(width).rev().flat_map(<[_]>::as_flattened);
    values.try_for_each(|value| out.write_all(&value.to_le_bytes()))
}
