//! Runs each file of `tests/ir`. Its comments give its arguments and results, as `docs/ir.md` describes.

use std::path::Path;

use raywarp_compiler::ir::{MemoryKind, Module};
use raywarp_compiler::shader::Shader;
use raywarp_runtime::{Device, Launch, Program, Schedule};

use crate::harness::{TIGHT, after_passes, parse, run};

struct Case {
    name: String,
    text: String,
    module: Module,
}

impl Case {
    fn all() -> Vec<Self> {
        let folder = Path::new(env!("CARGO_MANIFEST_DIR")).join("tests/ir");
        let cases = Vec::from_iter(folder.read_dir().unwrap().map(|entry| {
            let entry = entry.unwrap();
            let (name, text) =
                (entry.file_name().into_string().unwrap(), std::fs::read_to_string(entry.path()).unwrap());
            Self { module: Module::parse(&name, &text).unwrap_or_else(|error| panic!("{error}")), name, text }
        }));
        assert!(!cases.is_empty());
        cases
    }

    /// What follows `;; key:` on each line that has it.
    fn directives(&self, key: &str) -> Vec<&str> {
        let prefix = format!(";; {key}:");
        self.text.lines().filter_map(|line| Some(line.strip_prefix(&prefix)?.trim())).collect()
    }

    fn words(&self, key: &str) -> Option<Vec<u32>> {
        let values = Some(self.directives(key)).filter(|lines| !lines.is_empty())?.join(" ");
        let module = parse(&format!("memory @words constant {values}\nentry fn main() {{\n}}"));
        let MemoryKind::Constant(words) = &module.memories[0].kind else { unreachable!() };
        Some(words.clone())
    }

    fn check(&self, device: &Device, program: &Program) {
        let buffers =
            self.module.memories.iter().filter(|memory| matches!(memory.kind, MemoryKind::Buffer { .. }));
        let (given, expected): (Vec<_>, Vec<_>) = buffers
            .map(|memory| {
                let [given, expected] =
                    ["given", "expect"].map(|key| self.words(&format!("{key} {}", memory.name)));
                let given = given.unwrap_or_else(|| vec![0; expected.as_ref().map_or(0, Vec::len)]);
                (given.clone(), expected.unwrap_or(given))
            })
            .unzip();
        let (threads, uniforms) =
            (self.words("threads").unwrap()[0], self.words("uniforms").unwrap_or_default());

        let own_error =
            self.directives(if device.name() == "interpreter" { "interpreter error" } else { "gpu error" });
        let expected = match [own_error, self.directives("error")].concat().first() {
            Some(&"unspecified") => return,
            Some(message) => Err(message.to_string()),
            None => Ok(expected),
        };
        let others = Schedule::CHOICES.into_iter().filter(|_| self.name.starts_with("regroup"));
        let schedules = [Schedule::Auto].into_iter().chain(others).map(|schedule| (schedule, None));
        let fuels = self.words("fuels").into_iter().flatten().map(|fuel| (Schedule::Auto, Some(fuel)));
        for (schedule, fuel) in schedules.chain(fuels) {
            let launch = fuel.into_iter().fold(Launch::new(threads).schedule(schedule), Launch::fuel);
            let result = run(device, launch, program, &uniforms, &given).map_err(|error| error.to_string());
            assert_eq!(
                result,
                expected,
                "{} on {}, {schedule}, fuel {fuel:?}\n{}",
                self.name,
                device.name(),
                program.module()
            );
        }
    }
}

#[test]
fn in_the_interpreter_before_and_after_the_passes() {
    for case in Case::all() {
        case.check(&Device::interpreter(), &Program::new(case.module.clone()).unwrap());
        after_passes(&case.module).iter().for_each(|program| case.check(&Device::interpreter(), program));
    }
}

#[test]
fn at_any_size_of_subgroup() {
    for case in Case::all().iter().filter(|case| case.name.starts_with("subgroup")) {
        for size in [1, 4, 128] {
            case.check(
                &Device::interpreter_with_subgroups(size),
                &Program::new(case.module.clone()).unwrap(),
            );
        }
    }
}

#[test]
fn on_the_gpu() {
    for device in [raywarp_testing::gpu(), raywarp_testing::limited_gpu(TIGHT)].iter().flatten() {
        for case in Case::all() {
            case.check(device, &Program::new(case.module.clone()).unwrap());
        }
    }
}

#[test]
fn in_simd_lanes() {
    for (lanes, case) in raywarp_testing::every_lanes()
        .iter()
        .flat_map(|lanes| Case::all().into_iter().map(move |case| (lanes.clone(), case)))
    {
        case.check(&lanes, &Program::new(case.module.clone()).unwrap());
    }
}

#[test]
fn the_passes_leave_out_what_they_should() {
    for case in Case::all() {
        for word in case.directives("gone").iter().flat_map(|line| line.split(", ")) {
            let lowered = Shader::new(case.module.clone()).unwrap().module().to_string();
            assert!(!lowered.contains(word), "{} still has `{word}`:\n{lowered}", case.name);
        }
    }
}

#[test]
fn the_text_form_survives_a_round_trip() {
    for case in Case::all() {
        assert_eq!(parse(&case.module.to_string()), case.module, "{}", case.name);
        let saved_on_windows = format!("\u{feff}{}", case.text.replace('\n', "\r\n"));
        assert_eq!(Module::parse(&case.name, &saved_on_windows).unwrap(), case.module);
    }
}

#[test]
fn damaged_text_never_panics() {
    for case in Case::all() {
        let lines = Vec::from_iter(case.text.lines());
        for cut in 0..lines.len() {
            let half = &lines[cut][..lines[cut].len() / 2];
            for replacement in ["", half] {
                let text = [&lines[..cut], &[replacement], &lines[cut + 1..]].concat().join("\n");
                if let Ok(module) = Module::parse("damaged.ir", &text)
                    && module.verify().is_ok()
                {
                    after_passes(&module);
                }
            }
        }
    }
}

#[test]
fn mistakes_are_named() {
    let deep = "if true {\n".repeat(100_000);
    for (body, expected) in [
        ("%x = copy 1", "test.ir:5: the first mention of `%x` needs a type"),
        ("%x:u32 = frob 1", "test.ir:5: `frob` is not a statement that assigns 1 registers"),
        ("call g()", "test.ir:5: there is no `fn g`"),
        (&deep, "statements nest more than 256 deep"),
        ("%x:u32 = add 1, 1.0", "invalid IR in `main`: the types do not fit the operation"),
        ("%x:f32 = add 1.0", "the number of operands is wrong"),
        ("%x:u32 = copy $1", "a uniform does not exist"),
        ("store @in[0] 1", "the memory takes no stores"),
        ("barrier", "a barrier needs a group size"),
        ("%x:u32 = atomic add @in[0] 1", "the memory is not atomic"),
        ("break 'nowhere", "nothing around has the label"),
        ("block 'b {\ncontinue 'b\n}", "no loop around has the label"),
        ("block 'b {\n}\nblock 'b {\n}", "a label is defined twice"),
        ("switch %i {\ncase 1, 1 {\n}\ndefault {\n}\n}", "a switch lists a selector twice"),
        ("if %i {\n}", "a condition must be a bool"),
        ("call main(1.0)", "the arguments do not fit the function"),
        ("return 1", "the values do not fit the results"),
        ("}\nfn f() -> u32 {", "invalid IR in `f`: it has results, but can run past its end"),
    ] {
        let text = format!(
            "uniforms 1\nmemory @in read 1\nmemory @cells atomic 1\nentry fn main(%i:u32) {{\n{body}\n}}"
        );
        let message = match Module::parse("test.ir", &text) {
            Ok(module) => module.verify().unwrap_err().to_string(),
            Err(error) => error.to_string(),
        };
        assert!(message.contains(expected), "{message}");
    }
}
