//! Buffers and textures that raywarp shares with the program that hosts it, with no copy.

use std::sync::Arc;

use raywarp_kernel::host::{Storage, Texels, TextureLayout};
use raywarp_kernel::{Buffer, Data, Format, Sampler};

use super::Gpu;
use super::allocation::Allocation;
use super::texture::{Image, wgpu_format};
use crate::{Device, Error, mirror};

impl Device {
    /// The wgpu device and queue on which a GPU's kernels run. Work that is submitted there after a launch has returned sees
    /// that launch's results.
    pub fn wgpu(&self) -> Option<(&wgpu::Device, &wgpu::Queue)> {
        self.gpu().map(|gpu| (&gpu.context.device, &gpu.context.queue))
    }

    /// A buffer of `len` elements that *is* the start of `buffer`, which must belong to this device and have the usage
    /// `STORAGE`. [`Buffer::read`] also needs `COPY_SRC`.
    ///
    /// Wrapping costs nothing, so wrap again after other code has written `buffer`: `read` keeps what it has fetched.
    /// [`Buffer::write`], or a launch on another device that writes, leaves `buffer` behind.
    pub fn wrap_buffer<T: Data>(&self, buffer: &wgpu::Buffer, len: usize) -> Result<Buffer<T>, Error> {
        let (gpu, wrapped) = (self.shared_gpu()?, Buffer::zeroed(len));
        let (words, most) = (mirror::words(&wrapped), gpu.context.limits.binding_bytes);
        let reason = if !buffer.usage().contains(wgpu::BufferUsages::STORAGE) {
            "the buffer lacks the usage STORAGE".to_owned()
        } else if buffer.size() < 4 * words.max(1) {
            format!("{len} elements take {} bytes, but the buffer has {}", 4 * words.max(1), buffer.size())
        } else if 4 * words.next_multiple_of(4) > most {
            format!("{len} elements take {} bytes, but the device binds {most} at most", 4 * words)
        } else {
            wrapped.mirrors().add(Arc::new(Allocation::wrapping(gpu, buffer.clone(), &wrapped)));
            return Ok(wrapped);
        };
        Err(Error::Interop { reason })
    }

    /// The wgpu buffer that holds the contents of `buffer`, which are uploaded now if need be. It stays so until the host or
    /// another device writes them. Its usages are `STORAGE`, `VERTEX`, `INDEX`, `INDIRECT`, `COPY_SRC` and `COPY_DST`.
    pub fn wgpu_buffer<T: Data>(&self, buffer: &Buffer<T>) -> Result<wgpu::Buffer, Error> {
        let copy = Allocation::of(self.shared_gpu()?, buffer)?;
        copy.taint.report()?;
        match &copy.pages[..] {
            [whole] => Ok(whole.clone()),
            _ => Err(Error::Interop {
                reason: "the buffer is larger than one binding, and so lies in several".to_owned(),
            }),
        }
    }

    /// The [`Texture`](raywarp_kernel::Texture) or [`Texture3d`](raywarp_kernel::Texture3d) that *is* `texture`, which must
    /// belong to this device. Kernels need the usage `TEXTURE_BINDING` to read it and `STORAGE_BINDING` to write it, and the
    /// host needs `COPY_SRC` to read it. The rules of [`Self::wrap_buffer`] hold.
    pub fn wrap_texture<T: TryFrom<Texels>>(&self, texture: &wgpu::Texture) -> Result<T, Error> {
        let (gpu, refuse) = (self.shared_gpu()?, |reason| Error::Interop { reason });
        let format = Format::ALL.into_iter().find(|&format| wgpu_format(format) == texture.format());
        let format = format.ok_or_else(|| {
            refuse(format!("kernels take textures of {:?}, but not {:?}", Format::ALL, texture.format()))
        })?;
        let (size, is_volume) = (texture.size(), texture.dimension() == wgpu::TextureDimension::D3);
        let is_plane = texture.dimension() == wgpu::TextureDimension::D2 && size.depth_or_array_layers == 1;
        if !(is_volume || is_plane) || texture.sample_count() > 1 {
            return Err(refuse("the texture must be 2D or 3D, with one layer and one sample".to_owned()));
        }
        let size = [size.width, size.height, size.depth_or_array_layers].into();
        let layout = TextureLayout {
            size,
            is_volume,
            levels: texture.mip_level_count(),
            format,
            sampler: Sampler::default(),
        };
        let texels = Texels::zeroed(layout).map_err(|error| refuse(error.to_string()))?;
        texels.mirrors().add(Arc::new(Image::wrapping(gpu, texture.clone(), layout)));
        T::try_from(texels)
            .map_err(|_| refuse("a 2D texture is a `Texture`, and a 3D one a `Texture3d`".to_owned()))
    }

    /// The wgpu texture that holds the texels of `texture`, like [`Self::wgpu_buffer`].
    pub fn wgpu_texture(&self, texture: &impl AsRef<Texels>) -> Result<wgpu::Texture, Error> {
        let image = Image::of(self.shared_gpu()?, texture.as_ref(), texture.as_ref().layout())?;
        image.taint.report().map(|()| image.texture.clone())
    }

    fn shared_gpu(&self) -> Result<&Arc<Gpu>, Error> {
        self.gpu().ok_or_else(|| Error::Interop { reason: format!("{} is no GPU", self.name()) })
    }
}
