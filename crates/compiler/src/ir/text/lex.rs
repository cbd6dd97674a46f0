//! Splits a line of the text form into tokens.

/// Characters that are tokens by themselves.
const PUNCTUATION: &str = "()[]{}=*+:";

/// The tokens of `line`. Commas only separate, `;` starts a comment, and a quoted string is part of the
/// word that it touches.
pub(super) fn tokens(line: &str) -> Vec<&str> {
    let separates = |c: char| c.is_whitespace() || c == ',';
    let mut tokens = Vec::new();
    let mut rest = line.trim_start_matches(separates);
    while !rest.is_empty() && !rest.starts_with(';') {
        let (mut quoted, mut escaped) = (false, false);
        let end = rest.find(|c: char| {
            quoted ^= c == '"' && !escaped;
            escaped = quoted && c == '\\' && !escaped;
            !quoted && (separates(c) || c == ';' || PUNCTUATION.contains(c))
        });
        let (token, after) = rest.split_at(end.unwrap_or(rest.len()).max(1));
        tokens.push(token);
        rest = after.trim_start_matches(separates);
    }
    tokens
}

/// The contents of a string with Rust's quotes and escapes.
pub(super) fn unquote(token: &str) -> Option<String> {
    token
        .starts_with('"')
        .then(|| syn::parse_str::<syn::LitStr>(token).ok())
        .flatten()
        .map(|text| text.value())
}

/// The name in a symbol such as `ray.3` or `"Ray::at".3`: all but the number that makes it unique.
pub(super) fn source_name(symbol: &str) -> String {
    let is_number = |text: &str| text.bytes().all(|byte| byte.is_ascii_digit());
    let name = match symbol.rsplit_once('.') {
        Some((name, number)) if is_number(number) => name,
        _ if is_number(symbol) => "",
        _ => symbol,
    };
    unquote(name).unwrap_or_else(|| name.to_owned())
}

/// A decimal or hexadecimal word.
pub(super) fn number(token: &str) -> Option<u32> {
    token.strip_prefix("0x").map_or_else(|| token.parse(), |digits| u32::from_str_radix(digits, 16)).ok()
}
