//! Textures on the device, and their transfers in pieces of bounded size.

use std::ops::Range;
use std::sync::Arc;

use raywarp_compiler::ir::TextureKind;
use raywarp_kernel::host::{Mirror, Storage, TextureLayout, TransferError};
use raywarp_kernel::{Filter, Format, Wrap};
use wgpu::{TextureFormat, TextureFormatFeatureFlags, TextureUsages};

use super::Gpu;
use super::context::{Context, Readback};
use super::failure::Taint;
use crate::{Error, mirror};

pub(crate) fn wgpu_format(format: Format) -> TextureFormat {
    match format {
        Format::R32Float => TextureFormat::R32Float,
        Format::Rg32Float => TextureFormat::Rg32Float,
        Format::Rgba32Float => TextureFormat::Rgba32Float,
        Format::Rgba16Float => TextureFormat::Rgba16Float,
        Format::Rgba8Unorm => TextureFormat::Rgba8Unorm,
        Format::Rgba8UnormSrgb => TextureFormat::Rgba8UnormSrgb,
        Format::Bgra8Unorm => TextureFormat::Bgra8Unorm,
        Format::Bgra8UnormSrgb => TextureFormat::Bgra8UnormSrgb,
    }
}

/// The types of a texture's binding, and of its sampler's if it is read.
pub(super) fn binding_types(kind: TextureKind) -> Vec<wgpu::BindingType> {
    let view_dimension =
        if kind.is_volume() { wgpu::TextureViewDimension::D3 } else { wgpu::TextureViewDimension::D2 };
    if let Some(format) =
        Format::ALL.into_iter().find(|&format| TextureKind::ALL[format.storage_kind() as usize] == kind)
    {
        let (access, format) = (wgpu::StorageTextureAccess::WriteOnly, wgpu_format(format));
        return vec![wgpu::BindingType::StorageTexture { access, format, view_dimension }];
    }
    let sample_type = wgpu::TextureSampleType::Float { filterable: kind.is_filtered() };
    let sampler = if kind.is_filtered() {
        wgpu::SamplerBindingType::Filtering
    } else {
        wgpu::SamplerBindingType::NonFiltering
    };
    vec![
        wgpu::BindingType::Texture { sample_type, view_dimension, multisampled: false },
        wgpu::BindingType::Sampler(sampler),
    ]
}

/// Rows of one slice of one mip level, which are transferred together.
struct Piece {
    level: u32,
    slice: u32,
    rows: Range<u32>,
    width: u32,
}

/// The device's copy of a texture.
#[derive(Debug)]
pub(super) struct Image {
    gpu: Arc<Gpu>,
    pub texture: wgpu::Texture,
    layout: TextureLayout,
    pub taint: Taint,
}

/// A texture as a launch binds it.
pub(super) struct BoundImage {
    pub image: Arc<Image>,
    pub view: wgpu::TextureView,
    /// The sampler of a texture that is read.
    pub sampler: Option<wgpu::Sampler>,
}

impl Image {
    /// The copy that `texture` is.
    pub fn wrapping(gpu: &Arc<Gpu>, texture: wgpu::Texture, layout: TextureLayout) -> Self {
        Self { gpu: gpu.clone(), texture, layout, taint: Taint::default() }
    }

    /// The device's copy of `storage`, which has this `layout`. It is uploaded now if need be.
    pub fn of(gpu: &Arc<Gpu>, storage: &dyn Storage, layout: TextureLayout) -> Result<Arc<Self>, Error> {
        mirror::ensure(storage, gpu.id, || {
            let (context, format) = (&gpu.context, wgpu_format(layout.format));
            let allowed = format.guaranteed_format_features(context.device.features()).allowed_usages;
            let wanted = TextureUsages::TEXTURE_BINDING
                | TextureUsages::STORAGE_BINDING
                | TextureUsages::COPY_SRC
                | TextureUsages::COPY_DST;
            let descriptor = wgpu::TextureDescriptor {
                label: Some("texture"),
                size: wgpu::Extent3d {
                    width: layout.size.x,
                    height: layout.size.y,
                    depth_or_array_layers: layout.size.z,
                },
                mip_level_count: layout.levels,
                sample_count: 1,
                dimension: if layout.is_volume {
                    wgpu::TextureDimension::D3
                } else {
                    wgpu::TextureDimension::D2
                },
                format,
                usage: allowed & wanted,
                view_formats: &[],
                texture_binding_view_dimension: None,
            };
            let image =
                Self::wrapping(gpu, context.guard(|| context.device.create_texture(&descriptor))?, layout);
            if !storage.is_zeroed() {
                image.upload(storage)?;
            }
            Ok(image)
        })
    }

    /// Prepares `storage` for a launch of `kernel`, which uses it as a texture of this `kind`.
    pub fn bind(
        gpu: &Arc<Gpu>,
        kernel: &str,
        storage: &dyn Storage,
        kind: TextureKind,
    ) -> Result<BoundImage, Error> {
        let (context, refuse) = (&gpu.context, |reason| Error::arguments(kernel, reason));
        let layout = storage
            .as_texture()
            .ok_or_else(|| refuse("it takes a texture in place of a buffer".to_owned()))?;
        let (image, format, device) = (Self::of(gpu, storage, layout)?, layout.format, &context.info.name);
        let features = image.texture.format().guaranteed_format_features(context.device.features());
        let usage =
            if kind.is_written() { TextureUsages::STORAGE_BINDING } else { TextureUsages::TEXTURE_BINDING };
        if !features.allowed_usages.contains(usage) {
            return Err(refuse(format!(
                "{device} cannot write a texture of {format:?}: take Rgba8Unorm or Rgba16Float"
            )));
        } else if !image.texture.usage().contains(usage) {
            return Err(refuse(format!("the texture that it was given lacks the usage {usage:?}")));
        } else if kind.is_filtered() && !features.flags.contains(TextureFormatFeatureFlags::FILTERABLE) {
            return Err(refuse(format!(
                "{device} cannot filter a texture of {format:?}: take Rgba16Float or `Filter::Nearest`"
            )));
        }
        let view = wgpu::TextureViewDescriptor {
            mip_level_count: kind.is_written().then_some(1),
            ..Default::default()
        };
        let (view, sampler) = context.guard(|| {
            (image.texture.create_view(&view), (!kind.is_written()).then(|| sampler(context, layout)))
        })?;
        Ok(BoundImage { image, view, sampler })
    }

    /// Every piece, in the order of the texture's words.
    fn pieces(&self) -> impl Iterator<Item = Piece> {
        (0..self.layout.levels).flat_map(move |level| {
            let size = self.layout.level_size(level);
            let count =
                (self.gpu.context.limits.transfer_bytes / u64::from(self.row_bytes(size.x))).max(1) as u32;
            let slice = move |slice| {
                let piece =
                    move |row: u32| Piece { level, slice, rows: row..size.y.min(row + count), width: size.x };
                (0..size.y).step_by(count as usize).map(piece)
            };
            (0..size.z).flat_map(slice)
        })
    }

    fn row_bytes(&self, width: u32) -> u32 {
        4 * self.layout.format.words() as u32 * width
    }

    fn place(&self, piece: &Piece) -> (wgpu::TexelCopyTextureInfo<'_>, wgpu::Extent3d) {
        let origin = wgpu::Origin3d { x: 0, y: piece.rows.start, z: piece.slice };
        let start =
            wgpu::TexelCopyTextureInfo { origin, mip_level: piece.level, ..self.texture.as_image_copy() };
        (
            start,
            wgpu::Extent3d { width: piece.width, height: piece.rows.len() as u32, depth_or_array_layers: 1 },
        )
    }

    fn upload(&self, storage: &dyn Storage) -> Result<(), Error> {
        let (context, mut first, mut copying) = (&self.gpu.context, 0, None);
        for piece in self.pieces() {
            let (row_bytes, (start, size)) = (self.row_bytes(piece.width), self.place(&piece));
            let mut words = vec![0; piece.rows.len() * row_bytes as usize / 4];
            storage.encode(first, &mut words)?;
            first += words.len();
            let rows = wgpu::TexelCopyBufferLayout { bytes_per_row: Some(row_bytes), ..Default::default() };
            let submission = context
                .submit(|_| context.queue.write_texture(start, bytemuck::cast_slice(&words), rows, size))?;
            copying.replace(submission).map_or(Ok(()), |earlier| context.wait(earlier))?;
        }
        Ok(())
    }

    fn read(&self, sink: &mut dyn FnMut(&[u32])) -> Result<(), Error> {
        let context = &self.gpu.context;
        self.gpu.wait()?;
        self.taint.report()?;
        for piece in self.pieces() {
            let (row_bytes, (start, size)) = (self.row_bytes(piece.width), self.place(&piece));
            let pitch = row_bytes.next_multiple_of(wgpu::COPY_BYTES_PER_ROW_ALIGNMENT);
            let buffer =
                &context.guard(|| Readback::buffer(context, u64::from(pitch) * u64::from(size.height)))?;
            let layout = wgpu::TexelCopyBufferLayout { bytes_per_row: Some(pitch), ..Default::default() };
            let copy = |encoder: &mut wgpu::CommandEncoder| {
                encoder.copy_texture_to_buffer(start, wgpu::TexelCopyBufferInfo { buffer, layout }, size)
            };
            Readback::submit(context, buffer, copy)?.read(context, |words| {
                words.chunks(pitch as usize / 4).for_each(|row| sink(&row[..row_bytes as usize / 4]));
            })?;
        }
        Ok(())
    }
}

fn sampler(context: &Context, layout: TextureLayout) -> wgpu::Sampler {
    let (filter, mipmap_filter) = match layout.sampler.filter {
        Filter::Nearest => (wgpu::FilterMode::Nearest, wgpu::MipmapFilterMode::Nearest),
        Filter::Linear => (wgpu::FilterMode::Linear, wgpu::MipmapFilterMode::Linear),
    };
    let mode = match layout.sampler.wrap {
        Wrap::Clamp => wgpu::AddressMode::ClampToEdge,
        Wrap::Repeat => wgpu::AddressMode::Repeat,
        Wrap::Mirror => wgpu::AddressMode::MirrorRepeat,
    };
    context.device.create_sampler(&wgpu::SamplerDescriptor {
        address_mode_u: mode,
        address_mode_v: mode,
        address_mode_w: mode,
        mag_filter: filter,
        min_filter: filter,
        mipmap_filter,
        ..Default::default()
    })
}

impl Mirror for Image {
    fn device(&self) -> u64 {
        self.gpu.id
    }

    fn download(&self, sink: &mut dyn FnMut(&[u32])) -> Result<(), TransferError> {
        Ok(self.read(sink)?)
    }
}
