//! What one [print](crate::ir::Operation::Print) shows, and how its host formats that.

use std::fmt::Write;

/// A piece of a kernel's output: some text, and then perhaps one value.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Piece {
    /// Whether it goes to standard error.
    pub is_error: bool,
    /// The text.
    pub text: String,
    /// The value's type, as Rust names it, or nothing if there is no value. An `f16` is given as an `f32`.
    pub ty: String,
    /// What follows the colon in the value's `{:..}`.
    pub style: String,
}

/// The parts of a [`Piece::style`], which are those of `std::fmt`.
#[derive(Clone, Copy, Debug)]
pub struct Style<'a> {
    fill: char,
    align: Option<char>,
    has_plus: bool,
    /// Whether it has a `#`.
    pub is_alternate: bool,
    has_zeros: bool,
    width: usize,
    precision: Option<usize>,
    /// The letters that choose the trait, such as `?` or `x`.
    pub kind: &'a str,
}

impl<'a> Style<'a> {
    /// Reads a style. Returns `None` if it takes its width or precision from an argument, or is no style at all.
    pub fn parse(mut rest: &'a str) -> Option<Self> {
        let is_align = |letter: &char| "<^>".contains(*letter);
        let mut letters = rest.chars();
        let (fill, align) = match (letters.next(), letters.next().filter(is_align)) {
            (Some(fill), Some(align)) => (Some(fill), Some(align)),
            (first, _) => (None, first.filter(is_align)),
        };
        rest = &rest[[fill, align].iter().flatten().map(|letter| letter.len_utf8()).sum()..];
        let [has_plus, is_alternate, has_zeros] =
            ['+', '#', '0'].map(|flag| rest.strip_prefix(flag).inspect(|after| rest = after).is_some());
        let (numbers, kind) =
            rest.split_at(rest.find(|letter: char| !"0123456789.".contains(letter)).unwrap_or(rest.len()));
        let (width, precision) =
            numbers.split_once('.').map_or((numbers, None), |(width, digits)| (width, Some(digits)));
        let number = |digits: &str| digits.parse::<u16>().ok().map(usize::from);
        let (width, precision) = (
            if width.is_empty() { 0 } else { number(width)? },
            precision.map(number).map_or(Some(None), |n| n.map(Some))?,
        );
        let style = Self {
            fill: fill.unwrap_or(' '),
            align,
            has_plus,
            is_alternate,
            has_zeros,
            width,
            precision,
            kind,
        };
        ["", "?", "x", "X", "x?", "X?", "o", "b", "e", "E"].contains(&kind).then_some(style)
    }

    /// A number, with its sign but with no prefix and no padding.
    fn digits(&self, ty: &str, bits: u64) -> String {
        macro_rules! float {
            ($value:expr) => {
                match (self.kind, self.precision) {
                    ("e", Some(digits)) => format!("{:.digits$e}", $value),
                    ("E", Some(digits)) => format!("{:.digits$E}", $value),
                    (_, Some(digits)) => format!("{:.digits$}", $value),
                    ("e", _) => format!("{:e}", $value),
                    ("E", _) => format!("{:E}", $value),
                    ("", _) => format!("{}", $value),
                    _ => format!("{:?}", $value),
                }
            };
        }
        let unused = 64 - ty[1..].parse().unwrap_or(64);
        let unsigned = bits << unused >> unused;
        let value =
            if ty.starts_with('i') { i128::from((bits as i64) << unused >> unused) } else { unsigned.into() };
        match (ty, self.kind) {
            ("f32", _) => float!(f32::from_bits(bits as u32)),
            ("f64", _) => float!(f64::from_bits(bits)),
            (_, "x" | "x?") => format!("{unsigned:x}"),
            (_, "X" | "X?") => format!("{unsigned:X}"),
            (_, "o") => format!("{unsigned:o}"),
            (_, "b") => format!("{unsigned:b}"),
            (_, "e" | "E") => float!(value),
            _ => value.to_string(),
        }
    }

    /// A value of the type `ty` with these `bits`, padded.
    fn show(&self, ty: &str, bits: u64) -> String {
        let (text, usual) = if ty == "bool" {
            ((bits as u32 != 0).to_string().chars().take(self.precision.unwrap_or(usize::MAX)).collect(), '<')
        } else {
            let digits = self.digits(ty, bits);
            let plus = if self.has_plus && digits != "NaN" { "+" } else { "" };
            let (sign, digits) = digits.strip_prefix('-').map_or((plus, &*digits), |digits| ("-", digits));
            let radix = self
                .kind
                .chars()
                .next()
                .filter(|letter| "xXob".contains(*letter) && self.is_alternate && !ty.starts_with('f'));
            let prefix =
                radix.map_or(sign.to_owned(), |letter| format!("{sign}0{}", letter.to_ascii_lowercase()));
            let width = if self.has_zeros { self.width.saturating_sub(prefix.len()) } else { 0 };
            (format!("{prefix}{digits:0>width$}"), '>')
        };
        let spare = self.width.saturating_sub(text.len());
        let before = match self.align.unwrap_or(usual) {
            '<' => 0,
            '^' => spare / 2,
            _ => spare,
        };
        let fill = |count| self.fill.to_string().repeat(count);
        format!("{}{text}{}", fill(before), fill(spare - before))
    }
}

impl Piece {
    /// The message of its site. No style holds a `}`, so that ends the style.
    pub fn encode(&self) -> String {
        format!(
            "{} {} {}}}{}",
            if self.is_error { "stderr" } else { "stdout" },
            self.ty,
            self.style,
            self.text
        )
    }

    /// The inverse of [`Self::encode`].
    pub fn decode(message: &str) -> Option<Self> {
        let (head, text) = message.split_once('}')?;
        let [stream, ty, style] = Vec::from_iter(head.splitn(3, ' '))[..] else { return None };
        Some(Self {
            is_error: stream == "stderr",
            text: text.to_owned(),
            ty: ty.to_owned(),
            style: style.to_owned(),
        })
    }

    /// Appends the piece to `output`. `bits` are those of its value, whose first word is the low half.
    pub fn write(&self, output: &mut String, bits: u64) {
        let value =
            Style::parse(&self.style).filter(|_| !self.ty.is_empty()).map(|style| style.show(&self.ty, bits));
        let _ = write!(output, "{}{}", self.text, value.unwrap_or_default());
    }
}
