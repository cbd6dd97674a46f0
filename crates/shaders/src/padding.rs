//! Finds out whether the shape of a user's array shows another padding than the shader's buffer has.
//!
//! An array's bytes are bound as they are. So rows of three floats for a `vec3[]`, whose elements take four, would
//! give wrong results and no error.

use std::rc::Rc;

use crate::bind::scalars;
use crate::import::{Kind, Shape};
use crate::npy::{Layout, MAX_RECORD_WORDS};

/// Fails with the reason if the buffer is one array, and the rows or records of `layout` are its elements with other
/// padding. A flat array of numbers shows nothing, and is taken.
pub(crate) fn check_padding(buffer: &Rc<Shape>, layout: &Layout) -> Result<(), String> {
    let (element, stride) = match &buffer.kind {
        Kind::Struct(members) if let [only] = &members[..] => return check_padding(&only.shape, layout),
        Kind::Repeat { element, stride, .. } if buffer.has_array => (element, u64::from(*stride)),
        _ => return Ok(()),
    };
    if element.words as usize > MAX_RECORD_WORDS {
        return Ok(());
    }
    let offsets = Vec::from_iter(scalars(element, 0).into_iter().map(|(offset, _)| offset));
    let (numbers, fields) = (offsets.len() as u64, layout.field_offsets());

    // The words in a record, in a row, in a plane of rows, and so on, short of the whole array.
    let mut rows = Vec::from_iter(fields.is_some().then_some(layout.element_words() as u64));
    let mut words = layout.element_words() as u64;
    for &length in layout.shape().iter().skip(1).rev() {
        words = words.saturating_mul(length);
        rows.push(words);
    }
    let is_whole = rows.contains(&stride) || rows.first().is_some_and(|first| first.is_multiple_of(stride));
    let padded = numbers..=numbers.max(stride).next_multiple_of(4);
    if let Some(row) = rows.iter().find(|row| !is_whole && padded.contains(row)) {
        let fix = if *row < stride { "pad each with zeros" } else { "take the padding out" };
        return Err(format!(
            "its elements have {row} words, and the shader's have {stride}, with their numbers at the words {}: {fix}",
            list(&offsets)
        ));
    }
    match fields.filter(|fields| fields.len() == offsets.len() && *fields != offsets) {
        Some(fields) => Err(format!(
            "its records have their numbers at the words {}, and the shader's at {}",
            list(&fields),
            list(&offsets)
        )),
        None => Ok(()),
    }
}

fn list(offsets: &[u32]) -> String {
    const SHOWN: usize = 24;
    let shown = offsets.iter().take(SHOWN).map(u32::to_string);
    Vec::from_iter(shown.chain((offsets.len() > SHOWN).then(|| "...".to_owned()))).join(", ")
}
