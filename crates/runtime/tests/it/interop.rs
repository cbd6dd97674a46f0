//! Kernels on a wgpu device, with buffers and textures, that belong to someone else.

use raywarp_kernel::glam::{UVec2, Vec3, Vec4};
use raywarp_kernel::{Buffer, StorageTexture, Texture, Texture3d, kernel, kernels};
use raywarp_runtime::wgpu::util::DeviceExt;
use raywarp_runtime::wgpu::{self, BufferUsages, TextureUsages};
use raywarp_runtime::{Device, Error};

kernels!();

/// A device with no optional feature, and with WebGPU's least limits.
fn own_device() -> Option<(wgpu::Device, wgpu::Queue)> {
    let Ok(adapter) = pollster::block_on(wgpu::Instance::default().request_adapter(&Default::default()))
    else {
        raywarp_testing::skip("a GPU");
        return None;
    };
    Some(pollster::block_on(adapter.request_device(&Default::default())).unwrap())
}

/// Reads a buffer with wgpu alone.
fn floats(own: &wgpu::Device, buffer: &wgpu::Buffer) -> Vec<f32> {
    let usage = BufferUsages::MAP_READ | BufferUsages::COPY_DST;
    let staging = own.create_buffer(&wgpu::BufferDescriptor {
        label: None,
        size: buffer.size(),
        usage,
        mapped_at_creation: false,
    });
    let mut encoder = own.create_command_encoder(&Default::default());
    encoder.copy_buffer_to_buffer(buffer, 0, &staging, 0, None);
    encoder.map_buffer_on_submit(&staging, wgpu::MapMode::Read, .., Result::unwrap);
    own.queue().submit([encoder.finish()]);
    own.poll(wgpu::PollType::wait_indefinitely()).unwrap();
    bytemuck::cast_slice(&staging.get_mapped_range(..).unwrap()).to_vec()
}

fn buffer(own: &wgpu::Device, values: &[f32], usage: BufferUsages) -> wgpu::Buffer {
    own.create_buffer_init(&wgpu::util::BufferInitDescriptor {
        label: None,
        contents: bytemuck::cast_slice(values),
        usage,
    })
}

#[kernel]
fn lift(i: u32, heights: &[f32], point: &mut Vec3) {
    point.z += heights[i as usize];
}

#[test]
fn kernels_work_in_the_owners_buffers() {
    let Some((own, queue)) = own_device() else { return };
    let device = Device::from_wgpu(&own, &queue);
    // Neither buffer is whole vectors, and the second has a number past its last point.
    let heights = buffer(&own, &[10.0, 20.0], BufferUsages::STORAGE);
    let points =
        buffer(&own, &[1.0, 2.0, 3.0, 4.0, 5.0, 6.0, 7.0], BufferUsages::STORAGE | BufferUsages::COPY_SRC);
    let (input, mut output) =
        (device.wrap_buffer(&heights, 2).unwrap(), device.wrap_buffer(&points, 2).unwrap());
    let before = device.statistics().peak_device_bytes;
    device.launch(2, lift::call(&input, &mut output)).unwrap();
    assert_eq!(floats(&own, &points), [1.0, 2.0, 13.0, 4.0, 5.0, 26.0, 7.0]);
    assert_eq!(output.read().unwrap()[1], Vec3::new(4.0, 5.0, 26.0));
    assert_eq!(device.statistics().peak_device_bytes, before);

    let mut ours = Buffer::from(vec![Vec3::ONE; 2]);
    device.launch(2, lift::call(&input, &mut ours)).unwrap();
    assert_eq!(floats(&own, &device.wgpu_buffer(&ours).unwrap())[..6], [1.0, 1.0, 11.0, 1.0, 1.0, 21.0]);

    let reason = |outcome: Result<Buffer<Vec3>, Error>| outcome.unwrap_err().to_string();
    assert!(
        reason(device.wrap_buffer(&points, 3)).ends_with("3 elements take 36 bytes, but the buffer has 28")
    );
    assert!(
        reason(device.wrap_buffer(&buffer(&own, &[0.0; 3], BufferUsages::VERTEX), 1))
            .ends_with("lacks the usage STORAGE")
    );
    assert!(reason(Device::cpu().wrap_buffer(&points, 1)).ends_with("cpu is no GPU"));

    // Whatever becomes of raywarp's side, the owner's device goes on.
    device.simulate_loss();
    assert!(matches!(device.reopen(), Err(Error::Lost { .. })));
    drop((device, input, output, ours));
    assert_eq!(floats(&own, &points)[6], 7.0);
}

#[kernel]
fn invert(i: u32, source: &Texture, target: &StorageTexture) {
    let at = UVec2::new(i % 2, i / 2);
    target.store(at, Vec4::ONE - source.load(at));
}

#[test]
fn kernels_work_in_the_owners_textures() {
    let Some((own, queue)) = own_device() else { return };
    let texture = |usage, bytes: &[u8]| {
        let descriptor = wgpu::TextureDescriptor {
            label: None,
            size: wgpu::Extent3d { width: 2, height: 2, depth_or_array_layers: 1 },
            mip_level_count: 1,
            sample_count: 1,
            dimension: wgpu::TextureDimension::D2,
            format: wgpu::TextureFormat::Rgba8Unorm,
            usage,
            view_formats: &[],
            texture_binding_view_dimension: None,
        };
        own.create_texture_with_data(&queue, &descriptor, Default::default(), bytes)
    };
    let (device, bytes) = (Device::from_wgpu(&own, &queue), Vec::from_iter(0..16));
    let (read, written) = (
        texture(TextureUsages::TEXTURE_BINDING, &bytes),
        texture(TextureUsages::STORAGE_BINDING | TextureUsages::COPY_SRC, &[0; 16]),
    );
    let (source, mut target): (Texture, Texture) =
        (device.wrap_texture(&read).unwrap(), device.wrap_texture(&written).unwrap());
    device.launch(4, invert::call(&source, &mut target)).unwrap();
    assert_eq!(device.wgpu_texture(&target).unwrap(), written);
    let again: Texture = device.wrap_texture(&written).unwrap();
    assert!(again.read_bytes().unwrap().into_iter().eq(bytes.iter().map(|byte| 255 - byte)));

    assert!(device.wrap_texture::<Texture3d>(&read).is_err());
    let message = device.launch(4, invert::call(&again, &mut target)).unwrap_err().to_string();
    assert!(message.contains("lacks the usage") && message.contains("TEXTURE_BINDING"), "{message}");
}
