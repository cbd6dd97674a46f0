//! Seeded random Rust programs, from the grammar in `programs.txt`.

use std::collections::{BTreeMap, HashMap};

use raywarp_compiler::rust::{Entry, Resident};
use raywarp_runtime::{Device, Program};

use super::{INPUT_WORDS, Input, ask_rustc, library, outcomes};
use crate::random::{Generator, seeds};

/// How many programs rustc compiles at once, and how many the front end does.
const RUSTC_BATCH: usize = 250;
const FRONT_END_BATCH: usize = 25;
/// One program in this many also runs in SIMD lanes and on the GPU.
const DEVICE_SHARE: usize = 10;
/// Once holes are nested this deep, only alternatives that end soon are taken.
const MAX_DEPTH: u32 = 5;

/// The alternatives of one hole. The first `short` of them end soon.
#[derive(Default)]
struct Rule {
    alternatives: Vec<String>,
    short: Option<usize>,
}

fn grammar() -> HashMap<&'static str, Rule> {
    let (mut rules, mut name) = (HashMap::<_, Rule>::new(), "");
    for line in include_str!("programs.txt").lines().filter(|line| !line.is_empty() && !line.starts_with('#'))
    {
        if let Some((head, alternatives)) = line.split_once(':').filter(|_| !line.starts_with(' ')) {
            name = head;
            let listed = alternatives.split(" ; ").map(str::trim).filter(|it| !it.is_empty());
            rules.entry(name).or_default().alternatives.extend(listed.map(|it| it.replace("NOTHING", "")));
            continue;
        }
        let rule = rules.get_mut(name).unwrap();
        match line.strip_prefix("    ") {
            Some(more) => *rule.alternatives.last_mut().unwrap() += &format!("\n{more}"),
            None if line == "  --" => rule.short = Some(rule.alternatives.len()),
            None => rule.alternatives.push(line.trim().to_owned()),
        }
    }
    rules
}

struct Writer<'a> {
    rules: &'a HashMap<&'static str, Rule>,
    random: Generator,
    variables: HashMap<String, String>,
}

impl Writer<'_> {
    fn expand(&mut self, template: &str, depth: u32) -> String {
        let (mut text, mut rest) = (String::new(), template);
        while let Some((before, after)) = rest.split_once('$') {
            text += before;
            let name;
            (name, rest) =
                after.split_at(after.find(|c: char| !c.is_ascii_alphanumeric()).unwrap_or(after.len()));
            if let Some((value, after)) = rest.strip_prefix('«').and_then(|rest| rest.split_once('»')) {
                let value = self.expand(value, depth + 1);
                self.variables.insert(name.to_owned(), value);
                rest = after;
            } else if let Some(rule) = self.rules.get(name) {
                let count = rule.short.filter(|_| depth >= MAX_DEPTH).unwrap_or(rule.alternatives.len());
                let choice = self.random.below(count);
                text += &self.expand(&rule.alternatives[choice], depth + 1);
            } else {
                text += self.variables.get(name).unwrap_or_else(|| panic!("the grammar has no `{name}`"));
            }
        }
        text + rest
    }

    fn input(&mut self) -> Input {
        const EDGES: [u32; 6] = [0, 1, i32::MAX as u32, 1 << 31, u32::MAX - 1, u32::MAX];
        [(); INPUT_WORDS].map(|()| match self.random.below(4) {
            0 => EDGES[self.random.below(EDGES.len())],
            _ => self.random.below(9) as u32,
        })
    }
}

/// A refusal is no fault, but a front end that refuses much would make this test empty.
#[test]
fn random_rust_computes_what_rustc_does() {
    let (rules, interpreter) = (grammar(), Device::interpreter());
    let devices = Vec::from_iter(raywarp_testing::lanes().into_iter().chain(raywarp_testing::gpu()));
    let (mut counts, mut different) = (BTreeMap::<String, usize>::new(), Vec::new());
    let mut count = |what: &str| *counts.entry(what.to_owned()).or_default() += 1;
    for seeds in Vec::from_iter(seeds(100)).chunks(RUSTC_BATCH) {
        let write = |&seed| {
            let mut writer =
                Writer { rules: &rules, random: Generator::new(seed, ""), variables: HashMap::new() };
            (writer.expand("$program", 0), Vec::from_iter((0..8).map(|_| writer.input())))
        };
        let (units, inputs): (Vec<_>, Vec<_>) = seeds.iter().map(write).unzip();
        let mut valid = Vec::new();
        for (number, verdict) in ask_rustc(&units, &inputs).into_iter().enumerate() {
            match verdict {
                Ok(expected) => valid.push((number, expected)),
                Err(_) => count("not Rust"),
            }
        }
        for batch in valid.chunks(FRONT_END_BATCH) {
            let front_end = Resident::new(library(batch.iter().map(|&(number, _)| (number, &units[number]))));
            for &(number, ref expected) in batch {
                let program = match front_end.compile(&Entry::new(&format!("units::unit{number}"), "entry")) {
                    Ok(module) => {
                        Program::new(module).unwrap_or_else(|error| panic!("{error}\n{}", units[number]))
                    }
                    Err(refusal) => {
                        println!("seed {} is refused: {refusal}", seeds[number]);
                        assert!(refusal.line > 1, "{refusal}\n{}", units[number]);
                        count("refused");
                        continue;
                    }
                };
                for device in
                    [&interpreter].into_iter().chain(devices.iter().filter(|_| number % DEVICE_SHARE == 0))
                {
                    let found = outcomes(device, &program, &inputs[number], expected);
                    match found.iter().zip(expected).find(|(found, expected)| found != expected) {
                        None => count(&format!("agreed on {}", device.name())),
                        Some((found, expected)) => {
                            println!(
                                "seed {} on {}:\n{}\n{found:?}, not\n{expected:?}",
                                seeds[number],
                                device.name(),
                                units[number]
                            );
                            different.push(seeds[number]);
                        }
                    }
                }
            }
        }
    }
    println!("{counts:?}, different: {}", different.len());
    assert!(different.is_empty(), "these seeds differ from rustc: {different:?}");
    let agreed = counts[&format!("agreed on {}", interpreter.name())];
    assert!(agreed >= 4 * counts.get("refused").unwrap_or(&0), "{counts:?}");
}
