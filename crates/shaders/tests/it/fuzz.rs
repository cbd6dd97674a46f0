//! Damaged shaders must give a result or an error of the user's, and never a crash.
//!
//! `RAYWARP_MUTANTS` sets how many are tried.

use raywarp_kernel::Buffer;
use raywarp_shaders::{Error, Format, Options, Setup, Shader};

use crate::cases::Case;
use crate::lower::lower;

/// SplitMix64 (Steele, Lea and Flood 2014).
struct Random(u64);

impl Random {
    fn below(&mut self, bound: usize) -> usize {
        self.0 = self.0.wrapping_add(0x9e37_79b9_7f4a_7c15);
        let mixed = (self.0 ^ self.0 >> 30).wrapping_mul(0xbf58_476d_1ce4_e5b9);
        let mixed = (mixed ^ mixed >> 27).wrapping_mul(0x94d0_49bb_1331_11eb);
        (mixed ^ mixed >> 31) as usize % bound
    }
}

/// Letters, digits and everything else.
fn class(piece: &[u8]) -> u8 {
    u8::from(piece[0].is_ascii_alphabetic()) + 2 * u8::from(piece[0].is_ascii_digit())
}

/// Most changes swap a word for another of its class, since those get furthest.
fn mutate(text: &str, random: &mut Random) -> String {
    const ODD: [&str; 12] =
        ["0", "4294967295", "2147483647", "1e39", "é", "#", "/*", "[]", "void", "\n#define x(", "main", "\0"];
    let code = Vec::from_iter(text.lines().filter(|line| !line.starts_with("//"))).join("\n");
    let is_word = |byte: &u8| byte.is_ascii_alphanumeric() || *byte == b'_';
    let mut pieces =
        Vec::from_iter(code.as_bytes().chunk_by(|a, b| is_word(a) && is_word(b) || b.is_ascii_whitespace()));
    for _ in 0..=random.below(2) {
        let (at, other) = (random.below(pieces.len()), random.below(pieces.len()));
        let alike = pieces[other..].iter().copied().find(|piece| class(piece) == class(pieces[at]));
        match random.below(10) {
            0 => drop(pieces.drain(at..pieces.len().min(at + 1 + random.below(4)))),
            1 => pieces.insert(at, pieces[other]),
            2 => pieces[at] = ODD[random.below(ODD.len())].as_bytes(),
            _ => pieces[at] = alike.unwrap_or(pieces[other]),
        }
    }
    String::from_utf8_lossy(&pieces.concat()).into_owned()
}

#[test]
fn mutants_never_crash_the_compiler() {
    let count = std::env::var("RAYWARP_MUTANTS").map_or(1500, |count| count.parse().unwrap());
    let cases = Vec::from_iter(Case::all("compute").into_iter().chain(Case::all("graphics")));
    let formats = [Format::SpirV, Format::Wgsl, Format::Glsl(None), Format::Msl, Format::Hlsl];
    let (mut accepted, mut crashes) = (0, Vec::new());
    for seed in 0..count {
        let (original, mut random) = (&cases[seed % cases.len()], Random(seed as u64));
        let mutant = Case::new(&original.name, &mutate(&original.text, &mut random));
        let errors = match mutant.parse() {
            Ok(shader) => {
                accepted += 1;
                let job = shader.bind(&Setup::new(8), vec![("0".to_owned(), Buffer::zeroed(64))]);
                vec![job.err(), shader.lower(formats[random.below(formats.len())], &Options::default()).err()]
            }
            Err(error) => vec![Some(error)],
        };
        for error in errors.into_iter().flatten() {
            if matches!(error, Error::Internal(_) | Error::Runtime(_))
                || error.to_string().contains("raywarp_")
            {
                let changed =
                    Vec::from_iter(mutant.text.lines().filter(|line| !original.text.contains(line)));
                crashes.push(format!("seed {seed}, {}: {error}\n{}", original.name, changed.join("\n")));
            }
        }
    }
    assert!(crashes.is_empty(), "{}", crashes.join("\n\n"));
    println!("{accepted} of {count} mutants were valid shaders");
    assert!(accepted * 20 > count);
}

#[test]
fn damaged_spirv_never_crashes_the_compiler() {
    let count = std::env::var("RAYWARP_MUTANTS").map_or(300, |count| count.parse().unwrap());
    let cases = Case::all("compute").into_iter().filter(|case| case.name.ends_with("comp"));
    let modules = Vec::from_iter(cases.map(|case| lower(&case, "spv", &Options::default()).code));
    let (mut accepted, mut crashes) = (0, Vec::new());
    for seed in 0..count {
        let (mut words, mut random) =
            (bytemuck::pod_collect_to_vec::<_, u32>(&modules[seed % modules.len()]), Random(seed as u64));
        let (at, other) = (random.below(words.len()), random.below(words.len()));
        // Most changes swap an id for another, since those get furthest.
        let alike = words[other..].iter().copied().find(|&word| (word >> 16) == (words[at] >> 16));
        words[at] = if random.below(10) == 0 { words[other] } else { alike.unwrap_or(0) };
        let errors = match Shader::from_spirv("a.spv", bytemuck::cast_slice(&words)) {
            Ok(shader) => {
                accepted += 1;
                let job = shader.bind(&Setup::new(8), vec![("0".to_owned(), Buffer::zeroed(64))]);
                vec![
                    job.err(),
                    shader
                        .lower(Format::SpirV, &Options { suspend: seed % 5 == 0, ..Options::default() })
                        .err(),
                ]
            }
            Err(error) => vec![Some(error)],
        };
        let is_crash = |error: &Error| matches!(error, Error::Internal(_) | Error::Runtime(_));
        crashes.extend(
            errors.into_iter().flatten().filter(is_crash).map(|error| format!("seed {seed}: {error}")),
        );
    }
    assert!(crashes.is_empty(), "{}", crashes.join("\n"));
    assert!(accepted * 4 > count);
}
