//! `raywarp lower` and `raywarp run`, and the recursive smallpt in GLSL.

use raywarp::compare::compare;
use raywarp::kernel::Buffer;
use raywarp::render::Renderer;
use raywarp::runtime::Device;
use raywarp::scene::{Filter, smallpt};
use raywarp::shaders::{Language, Setup, Shader, Threads, npy};

use super::Folder;

const FIBONACCI: &str = "#version 450
layout(local_size_x = 4) in;
layout(binding = 0) buffer Words { uint words[]; };
uniform uint shift;
uint fibonacci(uint n) { return n < 2u ? n : fibonacci(n - 1u) + fibonacci(n - 2u); }
void main() {
    words[gl_GlobalInvocationID.x] = fibonacci(words[gl_GlobalInvocationID.x] + shift);
}
";

fn folder() -> Folder {
    let folder = Folder::new();
    folder.write("fib.comp", FIBONACCI);
    folder
}

#[test]
fn lower_reports_each_cycle_and_what_the_host_must_bind() {
    let folder = folder();
    let outcome = folder.run("lower fib.comp -o fib.spv --max-depth 20 --status 1:0");
    assert_eq!(outcome.status, Some(0), "{}", outcome.stderr);
    for expected in [
        "fib.comp:5: `fibonacci` became a stack machine: frames of",
        "a depth of 20",
        "16 words at 1:0",
        "LooseUniforms",
    ] {
        assert!(outcome.stderr.contains(expected), "{}", outcome.stderr);
    }
    assert_eq!(folder.read("fib.spv")[..4], 0x0723_0203u32.to_le_bytes());
}

#[test]
fn run_reads_and_saves_arrays() {
    let folder = folder();
    for line in [
        "--buffer 0=zeros:3 --set shift=5 --save words=a.npy",
        "--buffer Words=a.npy --set shift=7 --save 0=b.npy",
    ] {
        let outcome = folder.run(&format!("run fib.comp --threads 2 --device cpu --stats s.json {line}"));
        assert_eq!(outcome.status, Some(0), "{}", outcome.stderr);
    }
    assert_eq!(npy::read(&folder.0.path().join("b.npy")).unwrap().1, [144, 144, 0]);
    assert!(String::from_utf8(folder.read("s.json")).unwrap().contains("render_s"));
}

#[test]
fn mistakes_get_one_message_and_leave_no_file() {
    let folder = folder();
    let run = "run fib.comp --device cpu --threads 2 --save 0=out.npy";
    for (line, status, expected) in [
        ("lower fib.comp -o out.txt".to_owned(), 1, "the name must end in .spv"),
        ("lower fib.comp -o ./fib.comp".to_owned(), 1, "would replace the shader itself"),
        ("lower fib.comp -o out.spv --status 0:0".to_owned(), 1, "which the shader uses"),
        ("lower fib.comp -o out.spv --status 3".to_owned(), 2, "such as 0:3"),
        ("lower none.wgsl -o out.spv".to_owned(), 1, "none.wgsl: "),
        (format!("{run} --set shift=1"), 1, "there is no buffer for `words`"),
        (format!("{run} --buffer 0=zeros:2"), 1, "`shift` has no value"),
        (format!("{run} --buffer 0=zeros:2 --set shift=0.5"), 1, "takes a value of type u32"),
        (format!("{run} --buffer 0=zeros:1 --set shift=1"), 1, "fib.comp:7:"),
        (format!("{run} --buffer 0=fib.comp --set shift=1"), 1, "not a .npy file"),
    ] {
        let outcome = folder.run(&line);
        assert!(
            outcome.status == Some(status) && outcome.stderr.contains(expected),
            "{line}: {}",
            outcome.stderr
        );
    }
    assert_eq!(folder.names(), ["fib.comp", "sky.xml"]);
}

#[test]
fn the_recursive_smallpt_matches_the_built_in_one() {
    const SIZE: [u32; 2] = [64, 48];
    let Some(gpu) = raywarp_testing::gpu() else { return };
    let shader =
        Shader::parse("smallpt.comp", include_str!("../../../examples/smallpt.comp"), Language::Glsl(None))
            .unwrap();
    let settings = ["size=64,48", "samples=512"].map(|setting| setting.parse().unwrap()).into();
    let setup = Setup { threads: Threads::Grid([SIZE[0], SIZE[1], 1]), entry: None, settings };
    let mut job = shader.bind(&setup, vec![("image".into(), Buffer::zeroed(3 * 64 * 48))]).unwrap();
    job.run(&gpu).unwrap();
    let folder = Folder::new();
    let (path, rgb) = (
        folder.0.path().join("shader.pfm"),
        job.buffer("image").unwrap().iter().copied().map(f32::from_bits),
    );
    raywarp::image::write(&path, SIZE[0], SIZE[1], &Vec::from_iter(rgb)).unwrap();

    let mut scene = smallpt();
    scene.film.resize(SIZE.into());
    (scene.film.filter, scene.settings.spp) = (Filter::Box, 128);
    let reference = Renderer::new(&scene, &Device::cpu()).unwrap().render().unwrap().image;
    let comparison = compare(&raywarp::image::read(path).unwrap(), &reference).unwrap();
    assert!(comparison.means_agree(), "{comparison:?}");
}

#[test]
fn lower_takes_macros_and_includes_and_says_how_to_run_a_suspended_shader() {
    let folder = folder();
    std::fs::create_dir(folder.0.path().join("lib")).unwrap();
    folder.write("lib/body.glsl", FIBONACCI.split_once('\n').unwrap().1);
    folder.write("main.comp", "#version 450\n#if ON && SIZE == 4\n#include <body.glsl>\n#endif");
    let outcome = folder.run("lower main.comp -o out.comp --suspend -DON -D SIZE=4 -I lib");
    for expected in
        ["body.glsl:4: `fibonacci` became", "bytes at 0:1 (1024, and", "until its second word is zero"]
    {
        assert!(outcome.status == Some(0) && outcome.stderr.contains(expected), "{}", outcome.stderr);
    }
    let outcome = folder.run("lower main.comp -o lib/body.glsl -DON -DSIZE=4 -Ilib");
    assert!(outcome.stderr.contains("would replace a file that the shader includes"), "{}", outcome.stderr);
}

#[test]
fn run_takes_spirv_and_pictures() {
    let folder = Folder::new();
    let source = "#version 450
        layout(binding = 0) uniform sampler2D photo;
        layout(binding = 1, rgba8) uniform image2D canvas;
        void main() {
            ivec2 at = ivec2(gl_GlobalInvocationID);
            imageStore(canvas, at, texelFetch(photo, at, 0).bgra * 0.5 + vec4(at.x, at.y, 0, 0) * 0.4);
        }";
    folder.write("swap.comp", source);
    for line in [
        "lower swap.comp -o swap.spv",
        "run swap.spv --device cpu --threads 2x2 --image photo=zeros:2x2 --image canvas=zeros:2x2 --save canvas=a.PNG",
        "run swap.spv --device cpu --threads 2x2 --buffer 0=a.PNG --buffer 1=zeros:2x2 --save 0=b.npy --save 1=c.exr",
    ] {
        let outcome = folder.run(line);
        assert_eq!(outcome.status, Some(0), "{}", outcome.stderr);
    }
    let (layout, words) = npy::read(&folder.0.path().join("b.npy")).unwrap();
    assert_eq!(
        (layout, &words[4..8]),
        (npy::Layout::floats(&[2, 2, 4]), &[0.4, 0.0, 0.0, 1.0].map(f32::to_bits)[..])
    );
    assert_eq!(raywarp::image::read(folder.0.path().join("c.exr")).unwrap().to_rgb()[9..], [0.4, 0.6, 0.2]);
}
