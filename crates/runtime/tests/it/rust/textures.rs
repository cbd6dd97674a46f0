//! Textures: the CPU's filtering and formats against a GPU's own.

use raywarp_kernel::glam::{UVec2, UVec3, Vec2, Vec3, Vec4};
use raywarp_kernel::{
    Bindings, Buffer, Filter, Format, Sampler, StorageTexture, Texture, Texture3d, Wrap, kernel,
};
use raywarp_runtime::Device;

use super::{KERNELS, close, compared, devices};

fn texel(i: u32) -> Vec4 {
    Vec4::new((i * 7 % 11) as f32, (i * 3 % 7) as f32, (i % 5) as f32, (i * i % 10) as f32) / 10.0
}

fn texels(count: u32) -> Vec<Vec4> {
    (0..count).map(texel).collect()
}

#[derive(Bindings)]
struct Maps {
    plane: Texture,
    volume: Texture3d,
}

#[kernel]
fn read(i: u32, maps: &Maps, values: &mut [f32; 16]) {
    // No point lies on the edge between two texels or two levels.
    let point = Vec3::new((i % 13) as f32, (i % 17) as f32, (i % 19) as f32) * 0.2131 - 1.3017;
    let (plane, volume) = (&maps.plane, &maps.volume);
    let found = [
        plane.load(UVec2::splat(i) % plane.size()),
        volume.load(UVec3::new(i, i / 2, i / 3) % volume.size()),
        plane.sample_level(Vec2::new(point.x, point.y), (i % 9) as f32 * 0.53 - 0.7),
        volume.sample(point),
    ];
    *values = std::array::from_fn(|at| found[at / 4][at % 4]);
}

#[test]
fn every_format_is_sampled_alike() {
    let wraps = [Wrap::Clamp, Wrap::Repeat, Wrap::Mirror].into_iter().cycle();
    let filters = [Filter::Nearest; 3].into_iter().chain([Filter::Linear; 5]);
    for (format, (wrap, filter)) in Format::ALL.into_iter().zip(wraps.zip(filters)) {
        let sampler = Sampler { filter, wrap };
        let plane =
            Texture::from_texels(UVec2::new(8, 5), format, &texels(40)).unwrap().with_mipmaps().unwrap();
        let volume = Texture3d::from_texels(UVec3::new(3, 4, 2), format, &texels(24)).unwrap();
        let maps = Maps { plane: plane.with_sampler(sampler), volume: volume.with_sampler(sampler) };
        let values = compared(300, &maps, read::call, close(0.02));
        assert!((values[3][0] - texel(3 * 8 + 3).x).abs() < 0.005, "{format:?}");
    }
}

#[test]
fn a_sample_between_texels_is_their_mean() {
    let texture =
        Texture::from_bytes(UVec2::new(2, 1), Format::Bgra8UnormSrgb, &[0, 0, 255, 255, 188, 0, 0, 0])
            .unwrap();
    assert!(texture.sample(Vec2::splat(0.5)).abs_diff_eq(Vec4::new(0.5, 0.0, 0.2514, 0.5), 1e-3));
    let coarsest = texture.with_mipmaps().unwrap().sample_level(Vec2::ZERO, 9.0);
    assert!(coarsest.abs_diff_eq(Vec4::new(0.5, 0.0, 0.2514, 0.5), 0.005), "{coarsest}");
    let error = Texture::from_bytes(UVec2::ONE, Format::Rgba16Float, &[0; 9]).unwrap_err();
    assert_eq!(error.to_string(), "the texture takes 8 bytes, but 9 were given");
    assert!(Texture::zeroed(UVec2::X, Format::R32Float).is_err());
}

#[kernel]
fn paint(i: u32, target: &StorageTexture) {
    target.store(UVec2::new(i % target.size().x, i / target.size().x), texel(i) * 1.23 - 0.02);
}

#[kernel]
fn fetch(i: u32, texture: &Texture, value: &mut Vec4) {
    *value = texture.load(UVec2::new(i % 70, i / 70));
}

#[test]
fn what_one_device_writes_another_reads() {
    let (size, values) =
        (UVec2::new(70, 3), Vec::from_iter(texels(210).into_iter().map(|texel| texel * 1.23 - 0.02)));
    for device in devices() {
        for format in [Format::R32Float, Format::Rgba16Float, Format::Rgba8Unorm] {
            let nearest = Sampler { filter: Filter::Nearest, ..Sampler::default() };
            let (mut texture, mut fetched) =
                (Texture::zeroed(size, format).unwrap().with_sampler(nearest), Buffer::zeroed(210));
            let expected = Texture::from_texels(size, format, &values).unwrap().read().unwrap();
            device.launch(210, paint::call(&mut texture)).unwrap();
            for reader in [&device, &Device::interpreter()] {
                reader.launch(210, fetch::call(&texture, &mut fetched)).unwrap();
                let agree =
                    fetched.read().unwrap().iter().zip(&expected).all(|(a, b)| a.abs_diff_eq(*b, 0.004));
                assert!(agree, "{format:?} from {} to {}", device.name(), reader.name());
            }
            let outcome = device.launch(211, paint::call(&mut texture)).and_then(|()| device.finish());
            assert!(outcome.unwrap_err().to_string().ends_with("the texel is outside the texture"));
        }
    }
}

#[test]
fn a_format_that_a_gpu_cannot_write_is_refused() {
    let Some(gpu) = raywarp_testing::gpu() else { return };
    let mut texture = Texture::zeroed(UVec2::ONE, Format::Rgba8UnormSrgb).unwrap();
    let message = gpu.launch(1, paint::call(&mut texture)).unwrap_err().to_string();
    assert!(message.contains("cannot write a texture of Rgba8UnormSrgb"), "{message}");
}
