//! What a shader computes must not change: `precise`, finite answers, conversions, constants and macros.

use raywarp_runtime::Device;
use raywarp_shaders::{Format, Lowering, Options, Setup, Shader};

use crate::cases::Case;
use crate::interface::{glsl_has, has, refused_in, spirv_has};
use crate::lower::{lower, text};

/// A compute shader in GLSL with the buffer `data`.
fn glsl(code: &str) -> Case {
    Case::new("a.comp", &format!("layout(binding = 0) buffer Data {{ float data[]; }};\n{code}"))
}

/// What one thread leaves in a buffer that starts as `given`, on each device.
fn results(shader: &Shader, given: &[f32]) -> Vec<Vec<f32>> {
    let run = |device: Device| {
        let words = given.iter().map(|number| number.to_bits()).collect();
        let mut job = shader.bind(&Setup::new(1), vec![("0".to_owned(), words)]).unwrap();
        job.run(&device).unwrap();
        job.buffer("0").unwrap().iter().copied().map(f32::from_bits).collect()
    };
    [Device::cpu()].into_iter().chain(raywarp_testing::gpu()).map(run).collect()
}

/// The shader as it is, and as it is lowered to WGSL.
fn with_lowered(case: &Case) -> [Shader; 2] {
    [case.shader(), Case::new("lowered.wgsl", &text(case, "wgsl")).shader()]
}

#[test]
fn precise_arithmetic_is_rounded_as_it_is_written() {
    // A fused multiply-add would find the rounding error of the product, and real arithmetic would give 3 back.
    let body =
        "float x = data[0]; y = x * x - data[1]; z = data[2] * 1e30 * 1e-30; data[0] = y; data[1] = z;";
    for code in [
        format!("void main() {{\nprecise float y, z; //!\n{body} }}"),
        format!("void main() {{ float y, z;\nprecise y; //!\nprecise z; {body} }}"),
        format!("float y, z; precise y, z;\nvoid main() {{ {body} }} //!"),
        format!(
            "void f(precise out float y, precise out float z) {{ {body} }} //!\nvoid main() {{ float y, z; f(y, z); }}"
        ),
    ] {
        let (case, x) = (glsl(&code), 1.0 + f32::powi(2.0, -13));
        for result in results(&case.shader(), &[x, x * x, 3e10]) {
            assert_eq!(result[..2], [0.0, f32::INFINITY], "{code}");
        }
        spirv_has(&case, &["NoContraction", "!raywarp_"]);
        glsl_has(&case, "comp", &["precise float raywarp_precise = ("]);
        has(&text(&case, "hlsl"), &["precise float raywarp_precise = ("]);
        refused_in(&case, &["wgsl", "metal"], "has no `precise`");
    }
    spirv_has(&glsl("void main() { data[0] = data[1] * data[2] + data[3]; }"), &["!NoContraction"]);
}

#[test]
fn a_precise_recursion_keeps_its_order() {
    let case = glsl(
        "precise float sum(int i) { return i == 3 ? 0.0 : data[i] + sum(i + 1); } void main() { data[0] = sum(0); }",
    );
    results(&case.shader(), &[1.0, 1e8, -1e8]).iter().for_each(|result| assert_eq!(result[0], 1.0));
    assert_eq!(lower(&case, "spv", &Options::default()).cycles[0].lowering, Lowering::Machine);
    spirv_has(&case, &["NoContraction"]);
    glsl_has(&case, "comp", &["precise float raywarp_precise"]);
}

#[test]
fn linear_recursion_keeps_finite_answers() {
    let padded =
        |terms: &[f32], zeros| Vec::from_iter(terms.iter().copied().chain(std::iter::repeat_n(0.0, zeros)));
    // Each is `f(i)` for `i` below the length, its value at the length, the buffer, and the answer.
    for (step, leaf, given, expected) in [
        ("(i < 3 ? 1.0 : 0.0) + 5000.0 * f(i + 1)", "0.0", vec![0.0; 13], 25_005_001.0),
        ("data[i] + 5000.0 * f(i + 1)", "0.0", padded(&[1.0; 3], 200), 25_005_001.0),
        ("data[i] + f(i + 1) / 2e-4", "0.0", padded(&[1.0; 3], 200), 25_005_001.0),
        ("data[i] + f(i + 1) * 1e25 * 1e25", "0.0", padded(&[2.0], 3), 2.0),
        ("data[i] + 1e10 * f(i + 1)", "1e-30", vec![0.0; 6], 1e30),
        ("data[i] * f(i + 1)", "1e-30", vec![1e30, 1e30, 1e-20, 1e20], 1e30),
        ("data[i] * f(i + 1)", "3e38", vec![1e-30, 1e-30, 0.5], 1.5e-22),
        ("data[i] * f(i + 1)", "1e-10", vec![1e-30, 1e-30, 1e30, 1e10], 1e-30),
        ("2.0 * f(i + 1) - 1.0", "1.0", vec![0.0; 300], 1.0),
    ] {
        let case = glsl(&format!(
            "float f(int i) {{ return i == data.length() ? {leaf} : {step}; }} void main() {{ data[0] = f(0); }}"
        ));
        let lowered = lower(&case, "wgsl", &Options::default());
        assert_eq!((lowered.cycles[0].lowering, lowered.status), (Lowering::Accumulated, None), "{step}");
        for result in with_lowered(&case).iter().flat_map(|shader| results(shader, &given)) {
            assert!(
                result[0] == expected || (result[0] / expected - 1.0).abs() < 1e-6,
                "{step} gave {}",
                result[0]
            );
        }
    }
}

#[test]
fn a_sum_that_is_written_for_its_rounding_is_not_reordered() {
    let case = glsl(
        "float f(int i) { return i == 2 ? 0.75 : (f(i + 1) * data[i] + 12582912.0) - 12582912.0; } void main() { data[0] = f(0); }",
    );
    results(&case.shader(), &[2.25, 3.0]).iter().for_each(|result| assert_eq!(result[0], 4.0));
}

#[test]
fn hyperbolic_functions_are_finite_where_their_values_are() {
    let case = glsl(
        "void main() { data[0] = asinh(data[0]); data[1] = acosh(data[1]); data[2] = cosh(data[2]); data[3] = sinh(data[3]); }",
    );
    let given = [-1e30f32, 3e38, 89.0, -89.0];
    let expected = [f64::asinh, f64::acosh, f64::cosh, f64::sinh]
        .into_iter()
        .zip(given)
        .map(|(exact, x)| exact(x.into()));
    for result in results(&case.shader(), &given) {
        assert!(
            expected
                .clone()
                .zip(&result)
                .all(|(exact, &found)| (f64::from(found) / exact - 1.0).abs() < 1e-4),
            "{result:?}"
        );
    }
}

#[test]
fn wgsl_has_no_constant_expression_that_a_browser_refuses() {
    let case = glsl(
        "const float INF = 1.0 / 0.0;
        void main() { data[0] = INF; data[1] = -1e39; data[2] = uintBitsToFloat(0x7f800000u); data[3] = 3.4028235e38; data[4] = 1e30 * 1e30; }",
    );
    let wgsl = text(&case, "wgsl");
    has(&wgsl, &["0x1.fffffep+127f", "!/ 0f", "!bitcast<f32>(2", "!000f * 1000"]);
    for result in with_lowered(&case).iter().flat_map(|shader| results(shader, &[0.0; 5])) {
        assert_eq!(result, [f32::INFINITY, f32::NEG_INFINITY, f32::INFINITY, f32::MAX, f32::INFINITY]);
    }
}

#[test]
fn wgsl_can_prove_uniform_what_the_source_has_so() {
    let case = glsl(
        "void wait() { for (uint i = 0u; i < gl_WorkGroupID.x; i++) barrier(); } void main() { wait(); data[0] = gl_NumWorkGroups.y; }",
    );
    has(&text(&case, "wgsl"), &["fn wait(WorkGroupID"]);
    with_lowered(&case)
        .iter()
        .flat_map(|shader| results(shader, &[0.0]))
        .for_each(|result| assert_eq!(result, [1.0]));

    const RELAXED: &str = "diagnostic(off, derivative_uniformity);";
    let case = Case::new("a.frag", "in float x; out float y; void main() { if (x > 0.0) y = dFdx(x); }");
    has(&text(&case, "wgsl"), &[RELAXED]);
    let source = "@fragment fn main(@location(0) x: f32) -> @location(0) f32 { return dpdx(x); }";
    has(&text(&Case::new("a.wgsl", &format!("{RELAXED}{source}")), "wgsl"), &[RELAXED]);
    has(&text(&Case::new("a.wgsl", source), "wgsl"), &["!diagnostic"]);
}

#[test]
fn integer_operations_stay_as_wgsl_defines_them() {
    let case = Case::compute().find(|case| case.name == "conversions.wgsl").unwrap();
    glsl_has(&case, "comp", &["clamp(", "& 31u)", "raywarp_quotient", "raywarp_remainder", "!abs(int("]);
    has(&text(&case, "metal"), &["& 31u"]);
    spirv_has(&case, &["OpBitwiseAnd"]);
}

#[test]
fn an_exchange_does_not_fail_spuriously() {
    let case = Case::new("a.comp", "shared uint lock; void main() { atomicCompSwap(lock, 0u, 1u); }");
    has(&text(&case, "wgsl"), &["loop {", ".exchanged ||"]);
    has(&text(&case, "metal"), &["while(true) {", ".exchanged ||"]);
}

#[test]
fn predefined_macros() {
    let case =
        glsl("#if VULKAN == 100\n#define N 7.0\n#else\n#define N 9.0\n#endif\nvoid main() { data[0] = N; }");
    spirv_has(&case, &["%float 7", "!%float 9"]);
    glsl_has(&case, "comp", &["9.0"]);
    assert_eq!(results(&case.shader(), &[0.0])[0], [9.0]);

    let only_vulkan = glsl("#ifndef VULKAN\n#error //!\n#endif\nvoid main() {}");
    assert!(only_vulkan.shader().lower(Format::SpirV, &Options::default()).is_ok());
    refused_in(&only_vulkan, &["comp"], "reports an error");
    assert!(only_vulkan.shader().bind(&Setup::new(1), Vec::new()).is_err());

    let case = glsl(
        "#version 310 es
        #if defined(__LINE__) && GL_ES && GL_es_profile && GL_COMPUTE_SHADER && GL_ARB_compute_shader && !defined GL_core_profile
        #line 40 3
        void main() { data[0] = float(__LINE__); data[1] = float(__FILE__); data[2] = float(__VERSION__); }
        #endif",
    );
    assert_eq!(results(&case.shader(), &[0.0; 3])[0], [40.0, 3.0, 310.0]);
}
