//! The driver's acceleration structures, for ray queries.

use std::sync::Arc;

use raywarp_compiler::shader::GEOMETRY_TRIANGLES;
use raywarp_kernel::glam::{Mat4, Vec3};
use raywarp_kernel::host::{Mirror, Storage, TransferError};
use raywarp_kernel::{Accelerator, Placement};
use wgpu::{AccelerationStructureFlags, AccelerationStructureUpdateMode, BufferUsages};

use super::Gpu;
use super::context::Context;
use crate::{Error, mirror};

const FLAGS: AccelerationStructureFlags = AccelerationStructureFlags::PREFER_FAST_TRACE;

/// A placement's custom data has 24 bits.
const MAX_PLACEMENTS: u32 = 1 << 24;

/// A GPU's copy of an [`Accelerator`]. The top level keeps the meshes alive.
#[derive(Debug)]
pub(super) struct Structure {
    gpu: Arc<Gpu>,
    pub top: wgpu::Tlas,
}

impl Structure {
    /// The device's copy of the argument of `kernel` that a ray query traces, built now if need be.
    pub fn of(gpu: &Arc<Gpu>, kernel: &str, storage: &dyn Storage) -> Result<Arc<Self>, Error> {
        let is_sound = |accelerator: &&Accelerator| {
            accelerator
                .placements()
                .iter()
                .all(|placement| (placement.mesh as usize) < accelerator.meshes().len())
        };
        let build = || match storage.as_accelerator().filter(is_sound) {
            Some(accelerator) => Ok(Self { gpu: gpu.clone(), top: build(&gpu.context, accelerator)? }),
            None => Err(Error::arguments(
                kernel,
                "a ray query needs an accelerator that has every mesh that it places",
            )),
        };
        mirror::ensure(storage, gpu.id, build)
    }
}

impl Mirror for Structure {
    fn device(&self) -> u64 {
        self.gpu.id
    }

    /// No kernel writes it, and it has no words.
    fn download(&self, _: &mut dyn FnMut(&[u32])) -> Result<(), TransferError> {
        Ok(())
    }
}

fn build(context: &Context, accelerator: &Accelerator) -> Result<wgpu::Tlas, Error> {
    let (limits, placements) = (context.device.limits(), accelerator.placements());
    let largest = accelerator.meshes().iter().map(Vec::len).max().unwrap_or(0);
    if largest > limits.max_blas_primitive_count as usize
        || placements.len() > limits.max_tlas_instance_count.min(MAX_PLACEMENTS) as usize
    {
        return Err(Error::TooLarge { device: context.info.name.clone() });
    }
    let build_mesh =
        |triangles: &Vec<_>| (!triangles.is_empty()).then(|| mesh(context, triangles)).transpose();
    let meshes = accelerator.meshes().iter().map(build_mesh).collect::<Result<Vec<_>, _>>()?;
    let descriptor = wgpu::CreateTlasDescriptor {
        label: Some("placements"),
        max_instances: placements.len().max(1) as u32,
        flags: FLAGS,
        update_mode: AccelerationStructureUpdateMode::Build,
    };
    let mut top = context.guard(|| context.device.create_tlas(&descriptor))?;
    for (index, &Placement { mesh, to_world }) in placements.iter().enumerate() {
        let rows = Mat4::from(to_world).transpose().to_cols_array();
        top[index] = meshes[mesh as usize].as_ref().map(|mesh| {
            let mut instance =
                wgpu::TlasInstance::from_blas_transformed(mesh, std::array::from_fn(|at| rows[at]));
            instance.custom_data = index as u32;
            instance
        });
    }
    context.wait(context.submit(|encoder| encoder.build_acceleration_structures([], [&top]))?)?;
    Ok(top)
}

/// Builds one mesh and waits for it, so that only one mesh's vertices and scratch memory exist at a time.
fn mesh(context: &Context, triangles: &[[Vec3; 3]]) -> Result<wgpu::Blas, Error> {
    let geometries = || triangles.chunks(GEOMETRY_TRIANGLES as usize);
    let sizes = Vec::from_iter(geometries().map(|triangles| wgpu::BlasTriangleGeometrySizeDescriptor {
        vertex_format: wgpu::VertexFormat::Float32x3,
        vertex_count: 3 * triangles.len() as u32,
        index_format: None,
        index_count: None,
        flags: wgpu::AccelerationStructureGeometryFlags::OPAQUE,
    }));
    let upload = |triangles: &[[Vec3; 3]]| {
        let vertices = Vec::from_iter(triangles.as_flattened().iter().map(Vec3::to_array));
        let usage = BufferUsages::BLAS_INPUT | BufferUsages::COPY_DST;
        let buffer = context.buffer("vertices", size_of_val(triangles) as u64, usage);
        context.queue.write_buffer(&buffer, 0, bytemuck::cast_slice(&vertices));
        buffer
    };
    let buffers = context.guard(|| Vec::from_iter(geometries().map(upload)))?;
    let descriptor = wgpu::CreateBlasDescriptor {
        label: Some("mesh"),
        flags: FLAGS,
        update_mode: AccelerationStructureUpdateMode::Build,
    };
    let all_sizes = wgpu::BlasGeometrySizeDescriptors::Triangles { descriptors: sizes.clone() };
    let blas = context.guard(|| context.device.create_blas(&descriptor, all_sizes))?;
    let geometries = sizes.iter().zip(&buffers).map(|(size, vertex_buffer)| wgpu::BlasTriangleGeometry {
        size,
        vertex_buffer,
        first_vertex: 0,
        vertex_stride: size_of::<Vec3>() as u64,
        index_buffer: None,
        first_index: None,
        transform_buffer: None,
        transform_buffer_offset: None,
    });
    let entry = wgpu::BlasBuildEntry {
        blas: &blas,
        geometry: wgpu::BlasGeometries::TriangleGeometries(geometries.collect()),
    };
    context.wait(context.submit(|encoder| encoder.build_acceleration_structures([&entry], []))?)?;
    Ok(blas)
}
