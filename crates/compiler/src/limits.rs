//! What any front end accepts. Parsers recurse, so these are checked on tokens, before parsing.

/// The longest source file, in bytes.
pub const MAX_SOURCE_BYTES: usize = 4 << 20;

const MAX_BRACKETS: usize = 100;
const MAX_CHAIN: usize = 4000;

/// Follows how deeply a syntax tree would nest, in a language whose brackets and separators are C's.
#[derive(Debug, Default)]
pub struct Nesting {
    /// `chain` and `unclosed` at each open bracket.
    open: Vec<(usize, usize)>,
    /// The tokens of the expressions under way. A chain of operators or of `else if` nests, however flat it looks.
    chain: usize,
    /// The `<` and `|` in the innermost bracket's statement. A comma may not have ended what they began.
    unclosed: usize,
    after_brace: bool,
}

impl Nesting {
    /// The error message for a token that [`Self::admits`] refuses.
    pub const MESSAGE: &str =
        "this is nested too deeply: the limits are 100 brackets, and 4000 tokens in one chain";

    /// Takes the next token, and says whether it is within the limits.
    pub fn admits(&mut self, token: &str) -> bool {
        let start = self.open.last().map_or(0, |&(chain, _)| chain);
        let starts_statement = token
            .starts_with(|first: char| first.is_alphabetic() || "#@_".contains(first))
            && !matches!(token, "else" | "as");
        if std::mem::replace(&mut self.after_brace, token == "}") && starts_statement || token == ";" {
            (self.chain, self.unclosed) = (start, 0);
        }
        self.chain += 1;
        match token {
            "(" | "[" | "{" => self.open.push((self.chain, std::mem::take(&mut self.unclosed))),
            ")" | "]" | "}" => (self.chain, self.unclosed) = self.open.pop().unwrap_or_default(),
            "," => self.chain = start + self.unclosed,
            "<" | "|" => self.unclosed += 1,
            ">" => self.unclosed = self.unclosed.saturating_sub(1),
            _ => {}
        }
        self.open.len() <= MAX_BRACKETS && self.chain <= MAX_CHAIN
    }
}
