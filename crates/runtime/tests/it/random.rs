//! Seeded random programs, thick with labelled exits: before the passes, after them, and on the GPU.

use raywarp_runtime::Device;

use crate::harness::{after_passes, parse, program, run};
use crate::random_recursion::Cycle;

const VARIABLES: [&str; 3] = ["%a", "%b", "%c"];
const THREADS: u32 = 32;

#[derive(Default)]
pub struct Generator {
    state: u64,
    pub text: String,
    /// Makes names unique.
    count: usize,
    /// The open labels, and whether each is a loop's.
    labels: Vec<(usize, bool)>,
    /// The registers in scope that are assigned once.
    pub fixed: Vec<String>,
    /// How many functions may be called.
    callable: usize,
    /// The statement that returns from the current function.
    pub ending: String,
    /// The keyword of each construct around the current statement.
    pub around: Vec<String>,
    /// Present if the program is recursive.
    pub cycle: Option<Cycle>,
}

impl Generator {
    pub fn new(seed: u64, text: &str) -> Self {
        Self { state: seed, text: text.to_owned(), ending: "return %c, %a".to_owned(), ..Self::default() }
    }

    /// SplitMix64 (Steele, Lea and Flood, 2014).
    pub fn below(&mut self, bound: usize) -> usize {
        self.state = self.state.wrapping_add(0x9e37_79b9_7f4a_7c15);
        let z = (self.state ^ (self.state >> 30)).wrapping_mul(0xbf58_476d_1ce4_e5b9);
        let z = (z ^ (z >> 27)).wrapping_mul(0x94d0_49bb_1331_11eb);
        ((z ^ (z >> 31)) % bound as u64) as usize
    }

    pub fn pick<T: Clone>(&mut self, items: &[T]) -> T {
        items[self.below(items.len())].clone()
    }

    pub fn line(&mut self, line: impl AsRef<str>) {
        self.text.extend([line.as_ref(), "\n"]);
    }

    pub fn value(&mut self) -> String {
        match self.below(8) {
            0 => self.below(3).to_string(),
            1..4 => self.pick(&self.fixed.clone()),
            _ => self.pick(&VARIABLES).to_owned(),
        }
    }

    /// A new register that holds `expression`.
    pub fn define(&mut self, ty: &str, expression: String) -> String {
        self.count += 1;
        let name = format!("%t{}", self.count);
        self.line(format!("{name}:{ty} = {expression}"));
        name
    }

    pub fn small(&mut self, mask: u32) -> String {
        let (value, shift) = (self.value(), self.below(3));
        let shifted = self.define("u32", format!("shr {value}, {shift}"));
        self.define("u32", format!("and {shifted}, {mask}"))
    }

    /// From a head's line to the end of its body, without the closing brace.
    pub fn body(&mut self, head: String, depth: usize) {
        let scope = self.fixed.len();
        self.around.extend(head.split([' ', '%']).find(|word| !word.starts_with('}')).map(str::to_owned));
        self.line(head);
        for _ in 0..1 + self.below(3) {
            self.statement(depth);
        }
        let exit = self.below(10);
        if exit < 4 && !self.labels.is_empty() {
            let (label, is_loop) = self.pick(&self.labels.clone());
            self.line(format!("{} '{label}", if is_loop && exit < 2 { "continue" } else { "break" }));
        } else if exit == 4 && depth < 3 {
            self.line(self.ending.clone());
        }
        self.fixed.truncate(scope);
        self.around.pop();
    }

    fn statement(&mut self, depth: usize) {
        let (to, a, b) = (self.pick(&VARIABLES), self.value(), self.value());
        // Every statement leaves a trace, so that a wrong path shows in the result.
        self.line(format!("%c = mul %c, 33\n%c = add %c, {}", self.count));
        let label = self.count;
        self.count += 1;
        match self.below(if depth == 0 { 4 } else { 11 }) {
            0 | 1 if self.cycle.is_some() && self.below(4) > 0 => self.recursive_call(),
            0 if self.callable > 0 => {
                let callee = self.below(self.callable);
                self.line(format!("%a, %b = call f{callee}({a}, {b}, %c)"));
            }
            0 | 1 => {
                let op = self.pick(&["add", "sub", "xor", "mul", "div", "shl", "max"]);
                let result = self.define("u32", format!("{op} {a}, {b}"));
                self.fixed.push(result);
            }
            2 => {
                let copy = self.define("u32", format!("copy {a}"));
                self.line(format!("{to} = add {to}, {b}"));
                self.fixed.push(copy);
            }
            3 => {
                let (first, second) = (self.small(1), self.small(1));
                self.line(format!(
                    "store @scratch[{first} * 2 + 1] {a}, {b}\n{to} = load @scratch[{second} * 2 + 1]"
                ));
            }
            4..7 => {
                let bit = self.small(1);
                let condition = self.define("bool", format!("eq {bit}, 0"));
                self.body(format!("if {condition} {{"), depth - 1);
                if self.below(2) == 0 {
                    self.body("} else {".to_owned(), depth - 1);
                }
                self.line("}");
            }
            7 => {
                let selector = self.small(3);
                self.line(format!("switch {selector} {{"));
                for head in ["case 0, 3 {", "case 1 {", "default {"] {
                    self.body(head.to_owned(), depth - 1);
                    self.line("}");
                }
                self.line("}");
            }
            kind => {
                // No pass can prove a bound that is a uniform.
                let bound = if self.cycle.is_some() { self.pick(&["2", "$0", "$0"]) } else { "3" };
                self.line(format!("%n{label}:u32 = copy 0"));
                let counted = format!(
                    "loop '{label} {{\n%n{label} = add %n{label}, 1\n\
                     %end{label}:bool = lt {bound}, %n{label}\nif %end{label} {{\nbreak '{label}\n}}"
                );
                self.labels.push((label, kind == 8));
                self.body(if kind == 8 { counted } else { format!("block '{label} {{") }, depth - 1);
                self.labels.pop();
                self.line("}");
            }
        }
    }
}

pub fn generate(seed: u64) -> String {
    let mut generator = Generator::new(seed, "memory @out own 2\nmemory @scratch private 5\n");
    for (function, depth) in [2, 5].into_iter().enumerate() {
        (generator.callable, generator.fixed) = (function, vec!["%p".to_owned()]);
        let head = format!("fn f{function}(%p:u32, %b:u32, %c:u32) -> u32, u32 {{\n%a:u32 = mul %p, 5");
        generator.body(head, depth);
        generator.line("%a = xor %a, %b\nreturn %a, %c\n}");
    }
    generator.text
        + "entry fn main(%i:u32) {\nstore @scratch[0] 1, 2, 3, 4, 5\n%h:u32 = mul %i, 0x9e3779b9\n%k:u32 = shr %h, 9\n\
           %x:u32, %y:u32 = call f1(%i, %k, %h)\nstore @out[%i * 2] %x, %y\n}"
}

/// The programs to try: the first `usual`, unless `RAYWARP_FIRST_PROGRAM` or `RAYWARP_PROGRAMS` says otherwise.
pub fn seeds(usual: u64) -> std::ops::Range<u64> {
    let number = |name, usual| std::env::var(name).map_or(usual, |text| text.parse().unwrap());
    let first = number("RAYWARP_FIRST_PROGRAM", 0);
    first..first + number("RAYWARP_PROGRAMS", usual)
}

fn results(device: &Device, program: &raywarp_runtime::Program) -> Vec<Vec<u32>> {
    run(device, THREADS, program, &[], &[vec![0; 2 * THREADS as usize]])
        .unwrap_or_else(|error| panic!("{error}\n{}", program.module()))
}

#[test]
fn the_passes_keep_the_result() {
    let interpreter = Device::interpreter();
    for seed in seeds(400) {
        let before = program(&generate(seed));
        let expected = results(&interpreter, &before);
        for after in after_passes(before.module()) {
            assert_eq!(results(&interpreter, &after), expected, "seed {seed}:\n{}", after.module());
            let text = after.module().to_string();
            assert_eq!(parse(&text).to_string(), text);
        }
    }
}

#[test]
fn the_gpu_agrees_with_the_interpreter() {
    let Some(gpu) = raywarp_testing::gpu() else { return };
    for seed in seeds(40) {
        let program = program(&generate(seed));
        assert_eq!(results(&gpu, &program), results(&Device::interpreter(), &program), "seed {seed}");
    }
}

#[test]
fn simd_lanes_agree_with_the_interpreter() {
    let devices = raywarp_testing::every_lanes();
    for seed in seeds(400) {
        let program = program(&generate(seed));
        let expected = results(&Device::interpreter(), &program);
        for device in &devices {
            assert_eq!(results(device, &program), expected, "seed {seed} on {}", device.name());
        }
    }
}
