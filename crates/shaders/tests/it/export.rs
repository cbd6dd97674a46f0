//! Exported Rust kernels, run by a host that knows only wgpu and their descriptions.

use std::sync::atomic::AtomicU32;
use std::sync::atomic::Ordering::Relaxed;

use raywarp_kernel::glam::Vec3;
use raywarp_kernel::{Buffer, Data, Spec, SyncCell, Workgroup, kernel, kernels, unbounded};
use raywarp_runtime::Device;
use raywarp_runtime::wgpu::util::DeviceExt;
use raywarp_runtime::wgpu::{self, BufferUsages};
use raywarp_shaders::Format;
use raywarp_shaders::export::{self, Exported, Options};
use serde_json::Value;

kernels!();

#[derive(Clone, Copy, Data)]
struct Settings {
    shift: Vec3,
    depth: u32,
}

const PRIMES: [u32; 18] = [2, 3, 5, 7, 11, 13, 17, 19, 23, 29, 31, 37, 41, 43, 47, 53, 59, 61];

#[unbounded]
fn ackermann(m: u32, n: u32) -> u32 {
    match (m, n) {
        (0, _) => n + 1,
        (_, 0) => ackermann(m - 1, 1),
        _ => ackermann(m - 1, ackermann(m, n - 1)),
    }
}

#[kernel]
fn mix(i: u32, settings: Settings, doubles: Spec<bool>, points: &[Vec3], result: &mut u32) {
    let length = (points[i as usize % points.len()] + settings.shift).element_sum() as u32;
    *result =
        ackermann(2, i % settings.depth) + PRIMES[i as usize % 18] * length * if doubles.0 { 2 } else { 1 };
}

#[kernel]
fn count_odd(i: u32, group: &Workgroup<32>, result: &[SyncCell<u32>]) {
    let (count, lanes) = (group.shared::<AtomicU32>(), group.subgroup());
    let odd = lanes.count(lanes.ballot(i % 3 == 1));
    if lanes.is_first() {
        count.fetch_add(odd, Relaxed);
    }
    group.barrier();
    result[i as usize].set(count.load(Relaxed));
}

/// Runs a shader from its JSON. Returns the buffer `result`, and the failure if there was one.
fn run(
    gpu: &Device,
    exported: &Exported,
    values: &[(&str, u32)],
    points: &[u32],
) -> (Vec<u32>, Option<String>) {
    let ((device, queue), json) =
        (gpu.wgpu().unwrap(), serde_json::from_str::<Value>(&exported.description()).unwrap());
    let words = |list: &Value| {
        Vec::from_iter(list.as_array().unwrap().iter().map(|word| word.as_u64().unwrap() as u32))
    };
    let mut uniforms = words(&json["uniforms"]);
    for &(name, value) in values {
        let parameter =
            json["parameters"].as_array().unwrap().iter().find(|parameter| parameter["name"] == name);
        uniforms[parameter.unwrap()["offset"].as_u64().unwrap() as usize / 4] = value;
    }
    let buffers = Vec::from_iter(json["bindings"].as_array().unwrap().iter().map(|binding| {
        let name = binding["name"].as_str().unwrap();
        let contents = match name {
            "uniforms" => uniforms.clone(),
            "constant" => words(&binding["words"]),
            "points" => points.to_vec(),
            _ => vec![0; 128],
        };
        let usage = BufferUsages::COPY_SRC
            | if binding["kind"] == "uniform" { BufferUsages::UNIFORM } else { BufferUsages::STORAGE };
        let descriptor = wgpu::util::BufferInitDescriptor {
            label: None,
            contents: bytemuck::cast_slice(&contents),
            usage,
        };
        (name, binding["binding"].as_u64().unwrap() as u32, device.create_buffer_init(&descriptor))
    }));
    let source = wgpu::ShaderSource::Wgsl(std::str::from_utf8(&exported.code).unwrap().into());
    let pipeline = device.create_compute_pipeline(&wgpu::ComputePipelineDescriptor {
        label: None,
        layout: None,
        module: &device.create_shader_module(wgpu::ShaderModuleDescriptor { label: None, source }),
        entry_point: Some("main"),
        compilation_options: Default::default(),
        cache: None,
    });
    let entries = Vec::from_iter(buffers.iter().map(|(_, binding, buffer)| wgpu::BindGroupEntry {
        binding: *binding,
        resource: buffer.as_entire_binding(),
    }));
    let group = device.create_bind_group(&wgpu::BindGroupDescriptor {
        label: None,
        layout: &pipeline.get_bind_group_layout(0),
        entries: &entries,
    });
    let mut encoder = device.create_command_encoder(&Default::default());
    let mut pass = encoder.begin_compute_pass(&Default::default());
    pass.set_pipeline(&pipeline);
    pass.set_bind_group(0, &group, &[]);
    pass.dispatch_workgroups(2, 128 / 2 / json["workgroup_size"].as_u64().unwrap() as u32, 1);
    drop(pass);
    queue.submit([encoder.finish()]);
    let read = |wanted| {
        let (.., buffer) = buffers.iter().find(|(name, ..)| *name == wanted).unwrap();
        gpu.wrap_buffer::<u32>(buffer, 128).unwrap().into_vec().unwrap()
    };
    let failure = read("status")[0]
        .checked_sub(1)
        .map(|site| json["failures"][site as usize].as_str().unwrap().to_owned());
    (read("result"), failure)
}

#[test]
fn a_recursive_kernel_runs_from_its_description() {
    let (points, settings) = (Buffer::from(vec![Vec3::X, Vec3::ONE]), Settings { shift: Vec3::Y, depth: 9 });
    let mut expected = Buffer::zeroed(128);
    Device::cpu().launch(100, mix::call(settings, Spec(true), &points, &mut expected)).unwrap();
    let words = [1.0, 0.0, 0.0, 1.0, 1.0, 1.0, 0.0, 0.0].map(f32::to_bits);
    let exports = [Format::Wgsl, Format::SpirV].map(|format| {
        // The host sets what these arguments leave out.
        let (points, mut result) = (Buffer::zeroed(0), Buffer::zeroed(0));
        let call = mix::call(Settings { depth: 0, ..settings }, Spec(true), &points, &mut result);
        export::kernel(call, format, &Options { workgroup_size: 16, ..Options::default() }).unwrap()
    });
    let names = Vec::from_iter(
        exports[0].parameters.iter().map(|parameter| format!("{}: {}", parameter.name, parameter.ty)),
    );
    assert_eq!(
        names,
        ["threads: u32", "settings.shift: Vec3", "settings.depth: u32", "points.len: u32", "result.len: u32"]
    );
    crate::spirv::validate(&exports[1].code, "vulkan1.1");
    let Some(gpu) = raywarp_testing::gpu() else { return };
    let run = |depth| {
        run(&gpu, &exports[0], &[("threads", 100), ("settings.depth", depth), ("points.len", 2)], &words)
    };
    assert_eq!(run(9), (expected.read().unwrap().to_vec(), None));
    assert!(run(100).1.unwrap().ends_with("calling `ackermann` overflowed the stack"));
}

#[test]
fn a_workgroup_runs_with_and_without_subgroups() {
    let Some(gpu) = raywarp_testing::gpu() else { return };
    let sizes = gpu.subgroup_sizes();
    for subgroups in [None, Some([*sizes.start(), *sizes.end()]).filter(|_| *sizes.end() > 1)] {
        let options =
            Options { features: export::Features { subgroups, ..Default::default() }, ..Options::default() };
        let exported =
            export::kernel(count_odd::call(&mut Buffer::zeroed(96)), Format::Wgsl, &options).unwrap();
        let expected = [11, 10, 11, 0].map(|count| [count; 32]).concat();
        assert_eq!(run(&gpu, &exported, &[("threads", 96)], &[]), (expected, None));
    }
    let error = export::kernel(count_odd::call(&mut Buffer::zeroed(0)), Format::Msl, &Options::default())
        .unwrap_err();
    assert_eq!(error.to_string(), "`count_odd` cannot be exported: the formats are SPIR-V and WGSL");
}
