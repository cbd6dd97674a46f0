//! Text that comes from files.

use std::borrow::Cow;

/// In [`text`], a byte that is not UTF-8 becomes the private-use character whose code is this number plus the byte.
const STRAY_BYTES: u32 = 0x10_ff00;

/// The text of a file, without its byte order mark. Bytes that are not UTF-8 are kept, so names in a legacy
/// code page are equal only if their bytes are.
pub fn text(bytes: &[u8]) -> Cow<'_, str> {
    let (text, encoding, has_stray_bytes) = encoding_rs::UTF_8.decode(bytes);
    if !has_stray_bytes || encoding != encoding_rs::UTF_8 {
        return text;
    }
    let mut text = String::with_capacity(text.len());
    for chunk in bytes.strip_prefix("\u{feff}".as_bytes()).unwrap_or(bytes).utf8_chunks() {
        text += chunk.valid();
        text.extend(chunk.invalid().iter().filter_map(|&byte| char::from_u32(STRAY_BYTES + u32::from(byte))));
    }
    text.into()
}

/// The byte that a character of [`text`] stands for, if that byte was not UTF-8.
pub fn stray_byte(character: char) -> Option<u8> {
    u32::from(character).checked_sub(STRAY_BYTES).map(|byte| byte as u8)
}

/// Quotes text from a file for a message. It escapes control characters, and shortens long text.
pub fn quoted(text: &str) -> String {
    const MAX_CHARACTERS: usize = 120;
    let mut shown = String::new();
    for character in text.chars().take(MAX_CHARACTERS) {
        match stray_byte(character) {
            Some(byte) => shown += &byte.escape_ascii().to_string(),
            None if character.is_control() => shown.extend(character.escape_default()),
            None => shown.push(character),
        }
    }
    let rest = if text.chars().nth(MAX_CHARACTERS).is_some() { "..." } else { "" };
    format!("\"{shown}{rest}\"")
}
