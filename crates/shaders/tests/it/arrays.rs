//! Arrays with a type and a shape: as images, and against the padding of buffers.

use raywarp_runtime::Device;
use raywarp_shaders::npy::Layout;
use raywarp_shaders::{Error, Options, Setup, Shader};

use crate::cases::Case;
use crate::interface::has;
use crate::lower::lower;

/// The shader as raywarp's own front end reads it, and as SPIR-V.
fn both(source: &str) -> [Shader; 2] {
    let case = Case::new("a.comp", &format!("#version 450\n{source}"));
    [case.shader(), Shader::from_spirv("a.spv", &lower(&case, "spv", &Options::default()).code).unwrap()]
}

/// What one thread leaves in a row of blank texels, given a `picture` of 2 by 2 texels.
fn paint(shader: &Shader, device: &Device, sampling: &str) -> Result<Vec<f32>, Error> {
    let picture = [1.0, 10.0, 2.0, 20.0, 4.0, 40.0, 8.0, 80.0].map(f32::to_bits).to_vec();
    let arrays = vec![
        ("picture".to_owned(), Layout::floats(&[2, 2, 2]), picture.into()),
        ("1".to_owned(), Layout::texels(&[3, 1]), vec![0; 12].into()),
    ];
    let mut job = shader.bind_arrays(
        &Setup { settings: vec![format!("picture={sampling}").parse()?], ..Setup::new(1) },
        arrays,
    )?;
    job.run(device)?;
    assert_eq!(*job.layout("canvas")?, Layout::floats(&[1, 3, 4]));
    Ok(job.buffer("canvas")?.iter().copied().map(f32::from_bits).collect())
}

fn painter(format: &str, colours: [&str; 3]) -> [Shader; 2] {
    let stores = String::from_iter(
        colours.iter().zip(0..).map(|(colour, x)| format!("imageStore(canvas, ivec2({x}, 0), {colour});")),
    );
    both(&format!(
        "layout(binding = 0) uniform sampler2D picture; layout(binding = 1, {format}) uniform image2D canvas;
        float at(sampler2D map, float x, float y) {{ return texture(map, vec2(x, y)).x; }}
        void main() {{ {stores} imageStore(canvas, ivec2(-1, 1), vec4(9)); }}"
    ))
}

#[test]
fn textures_are_filtered_and_wrapped() {
    let samples = "vec4(at(picture, 0.5, 0.5), at(picture, 0.375, 0.25), at(picture, -0.25, 0.25), at(picture, 1.75, 0.75))";
    let shaders = painter(
        "rgba32f",
        [
            samples,
            "textureGather(picture, vec2(0.5), 1)",
            "textureLodOffset(picture, vec2(0.25), 0.0, ivec2(1, 0))",
        ],
    );
    for (sampling, expected) in [
        ("linear", [3.75, 1.25, 2.0, 8.0]),
        ("nearest,clamp", [8.0, 1.0, 1.0, 8.0]),
        ("mirror", [3.75, 1.25, 1.0, 4.0]),
    ] {
        for (shader, device) in
            shaders.iter().zip([raywarp_testing::gpu().unwrap_or_else(Device::cpu), Device::cpu()])
        {
            assert_eq!(
                paint(shader, &device, sampling).unwrap(),
                [expected, [40.0, 80.0, 20.0, 10.0], [2.0, 20.0, 0.0, 1.0]].concat(),
                "{sampling}"
            );
        }
    }
    has(&paint(&shaders[0], &Device::cpu(), "cubic").unwrap_err().to_string(), &["not `cubic`"]);
}

#[test]
fn a_storage_image_has_its_formats_precision_and_nothing_outside() {
    let colours = [
        "vec4(0.5, -1, 2, 0.2)",
        "vec4(imageSize(canvas), textureSize(picture, 0)) / 5.0",
        "imageLoad(canvas, ivec2(3, 0)) + texelFetch(picture, ivec2(0, 1), 0) / 255.0",
    ];
    for shader in painter("rgba8", colours) {
        let bytes = paint(&shader, &Device::cpu(), "nearest").unwrap();
        assert_eq!(bytes, [128, 0, 255, 51, 153, 51, 102, 102, 4, 40, 0, 1].map(|byte| byte as f32 / 255.0));
    }
}

fn bind(shader: &Shader, dtype: &str, shape: &[u64]) -> Result<(), String> {
    let layout = Layout::new(dtype, shape).unwrap();
    let words = vec![0; layout.word_count() as usize].into();
    shader
        .bind_arrays(&Setup::new(1), vec![("0".to_owned(), layout, words)])
        .map(drop)
        .map_err(|error| error.to_string())
}

#[test]
fn an_image_needs_an_array_of_its_type_and_dimensions() {
    for shader in both(
        "layout(binding = 0, r32ui) uniform uimage2DArray counts; void main() { imageStore(counts, ivec3(0), uvec4(1)); }",
    ) {
        assert_eq!(bind(&shader, "'<u4'", &[2, 3, 4]), Ok(()));
        has(&bind(&shader, "'<f4'", &[2, 3, 4]).unwrap_err(), &["made of u32"]);
        has(&bind(&shader, "'<u4'", &[24]).unwrap_err(), &["(layers, height, width, 1 to 4 channels)"]);
        has(
            &shader.bind(&Setup::new(1), Vec::new()).unwrap_err().to_string(),
            &["there is no image for `counts`"],
        );
    }
}

#[test]
fn an_array_whose_shape_shows_the_wrong_padding_is_refused() {
    const FLOAT: &str = "'<f4'";
    const PAIR: &str = "struct { float a; vec3 b; }";
    for (element, dtype, shape, problem) in [
        ("vec3", FLOAT, &[8, 3][..], "have 3 words, and the shader's have 4"),
        ("vec3", FLOAT, &[2, 4, 3], "have 3 words"),
        ("vec3", FLOAT, &[8, 4], ""),
        ("vec3", FLOAT, &[24], ""),
        ("float", FLOAT, &[8, 3], ""),
        ("mat3", FLOAT, &[4, 3, 3], "have 9 words, and the shader's have 12"),
        ("mat3", FLOAT, &[4, 3, 4], ""),
        ("mat4", FLOAT, &[8, 4], ""),
        ("struct { float x, y, z; }", FLOAT, &[6, 4], "take the padding out"),
        (PAIR, "[('a', '<f4'), ('b', '<f4', (3,))]", &[4], "have 4 words, and the shader's have 8"),
        (
            PAIR,
            "[('a', '<f4'), ('b', '<f4', (3,)), ('', '|V16')]",
            &[4],
            "at the words 0, 1, 2, 3, and the shader's at 0, 4, 5, 6",
        ),
        (PAIR, "[('a', '<f4'), ('', '|V12'), ('b', '<f4', (3,)), ('', '|V4')]", &[4], ""),
    ] {
        let (declaration, ty) = element
            .strip_prefix("struct")
            .map_or((String::new(), element), |body| (format!("struct S {body};"), "S"));
        for shader in both(&format!(
            "{declaration} layout(binding = 0) buffer Data {{ {ty} data[]; }}; void main() {{ data[0] = data[1]; }}"
        )) {
            let error = bind(&shader, dtype, shape).err().unwrap_or_default();
            assert!(
                error.contains(problem) && error.is_empty() == problem.is_empty(),
                "{element} {shape:?}: {error}"
            );
        }
    }
}
