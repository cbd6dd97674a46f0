//! The built-in functions that naga's IR lacks, written in GLSL.

use super::lex;
use super::preprocess::Preprocessed;
use crate::error::Result;

/// Each function's name, and its definition for the unsigned type `U` and the signed type `I` of any size.
const FUNCTIONS: [(&str, &str); 4] = [
    (
        "uaddCarry",
        "U uaddCarry(U x, U y, out U carry) { U sum = x + y; carry = ((x & y) | ((x | y) & ~sum)) >> 31u; return sum; }",
    ),
    (
        "usubBorrow",
        "U usubBorrow(U x, U y, out U borrow) { U rest = x - y; borrow = ((~x & y) | ((~x | y) & rest)) >> 31u; return rest; }",
    ),
    (
        "umulExtended",
        "void umulExtended(U x, U y, out U high, out U low) {
            U first = (x >> 16u) * (y & 65535u) + ((x & 65535u) * (y & 65535u) >> 16u);
            U second = (x & 65535u) * (y >> 16u) + (first & 65535u);
            high = (x >> 16u) * (y >> 16u) + (first >> 16u) + (second >> 16u);
            low = x * y;
        }",
    ),
    (
        "imulExtended",
        "void imulExtended(I x, I y, out I high, out I low) {
            U upper, lower;
            umulExtended(U(x), U(y), upper, lower);
            high = I(upper) - (x >> 31 & y) - (y >> 31 & x);
            low = I(lower);
        }",
    ),
];

/// Appends the functions that the shader calls, unless it has its own of that name.
pub(super) fn append(text: &mut Preprocessed) -> Result<()> {
    // The signed product is made from the unsigned one.
    for (name, definition) in FUNCTIONS.into_iter().rev() {
        let mut uses = text.tokens.windows(2).filter(|pair| pair[1].is(name)).peekable();
        if uses.peek().is_none()
            || uses.any(|pair| pair[0].is_word() && !["return", "else", "do"].contains(&&*pair[0].text))
        {
            continue;
        }
        let types = [["uint", "int"], ["uvec2", "ivec2"], ["uvec3", "ivec3"], ["uvec4", "ivec4"]];
        let range = text.source.add(name, definition)?;
        let tokens = lex::tokens(&text.source, range)?;
        for [unsigned, signed] in types {
            text.tokens.extend(tokens.iter().cloned().map(|token| match &*token.text {
                "U" => lex::Token { text: unsigned.into(), ..token },
                "I" => lex::Token { text: signed.into(), ..token },
                _ => token,
            }));
        }
    }
    Ok(())
}
