//! The shaders in `tests/compute` and `tests/graphics`.
//!
//! One for compute is a single workgroup on the buffer at binding 0. Its comments say what should happen:
//! `threads`, the words that are `given` and those to `expect`, and what each cycle `becomes`. `bounded` says that
//! no stack can overflow, and `only run` that a driver may cut it short unless raywarp runs it.

use std::path::{Path, PathBuf};

use raywarp_runtime::{Device, Launch};
use raywarp_shaders::{Error, Language, Setup, Shader};

pub struct Case {
    pub name: String,
    pub text: String,
    pub language: Language,
}

impl Case {
    pub fn all(folder: &str) -> Vec<Self> {
        let entries =
            std::fs::read_dir(Path::new(env!("CARGO_MANIFEST_DIR")).join("tests").join(folder)).unwrap();
        let mut paths: Vec<PathBuf> = entries.map(|entry| entry.unwrap().path()).collect();
        paths.sort();
        assert!(!paths.is_empty());
        let case = |path: PathBuf| {
            Self::new(path.file_name().unwrap().to_str().unwrap(), &std::fs::read_to_string(&path).unwrap())
        };
        paths.into_iter().map(case).collect()
    }

    pub fn new(name: &str, text: &str) -> Self {
        Self { name: name.to_owned(), text: text.to_owned(), language: Language::of(name.as_ref()).unwrap() }
    }

    /// A chain of 9 functions, each of which calls the next from 7 places: 5.7 million copies, if inlined.
    pub fn chain() -> Self {
        let mut text =
            "// threads: 1\n// given: 12345\n// expect: 12381\n// becomes: Outlined\n// bounded\n".to_owned();
        text += "@group(0) @binding(0) var<storage, read_write> data: array<u32>;\nfn f9(x: u32) -> u32 { return x; }\n";
        for level in 1..9 {
            let cases = (0..7).map(|case| format!("if x % 7 == {case} {{ return f{}(x + {level}) ^ (data[0] & {case}) ^ (12345 & {case}); }}", level + 1));
            text += &format!("fn f{level}(x: u32) -> u32 {{ {} return 0; }}\n", cases.collect::<String>());
        }
        Self::new("chain.wgsl", &(text + "@compute @workgroup_size(1) fn main() { data[0] = f1(data[0]); }"))
    }

    pub fn compute() -> impl Iterator<Item = Self> {
        Self::all("compute").into_iter().chain([Self::chain()])
    }

    pub fn parse(&self) -> Result<Shader, Error> {
        Shader::parse(&self.name, &self.text, self.language)
    }

    pub fn shader(&self) -> Shader {
        self.parse().unwrap_or_else(|error| panic!("{error}"))
    }

    pub fn says(&self, key: &str) -> Option<&str> {
        self.text
            .lines()
            .find_map(|line| line.strip_prefix("// ")?.strip_prefix(key))
            .map(|rest| rest.trim_start_matches(": "))
    }

    pub fn words(&self, key: &str) -> Vec<u32> {
        self.says(key).unwrap().split(", ").map(|word| word.parse().unwrap()).collect()
    }

    /// Checks what `shader`, which is this case in some form, leaves in its buffer.
    pub fn check(&self, shader: &Shader, has_status: bool, device: &Device, fuel: Option<u32>) {
        let run = || -> Result<_, Error> {
            let buffers = [("0", self.words("given")), ("1", vec![0; 16])]
                .map(|(name, words)| (name.to_owned(), words.into()));
            let buffers = buffers.into_iter().take(1 + usize::from(has_status)).collect();
            let mut job = shader.bind(&Setup::new(self.words("threads")[0]), buffers)?;
            job.run_with(device, |launch| fuel.into_iter().fold(launch, Launch::fuel))?;
            job.buffer("0").map(<[u32]>::to_vec)
        };
        let words = run().unwrap_or_else(|error| panic!("{} on {}: {error}", self.name, device.name()));
        assert_eq!(words, self.words("expect"), "{} on {}", self.name, device.name());
    }
}
