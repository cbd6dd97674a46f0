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

/// The most placements, since a placement's custom data has 24 bits.
const MAX_PLACEMENTS: u32 = 1 << 24;

/// However small a mesh is, building it is taken to cost as much as this many triangles.
const LEAST_COST: usize = 1 << 10;

const _: () = assert!(Accelerator::PIECE == GEOMETRY_TRIANGLES as usize);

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
    let pieces_of = |mesh: usize| accelerator.meshes()[mesh].len().div_ceil(Accelerator::PIECE);
    let instances: usize = placements.iter().map(|placement| pieces_of(placement.mesh as usize)).sum();
    let most_pieces = (0..accelerator.meshes().len()).map(pieces_of).max().unwrap_or(0);
    if most_pieces > limits.max_blas_geometry_count as usize
        || instances > limits.max_tlas_instance_count as usize
        || placements.len() > MAX_PLACEMENTS as usize
    {
        return Err(Error::TooLarge { device: context.info.name.clone() });
    }
    let meshes = build_meshes(context, accelerator.meshes())?;
    let descriptor = wgpu::CreateTlasDescriptor {
        label: Some("placements"),
        max_instances: instances.max(1) as u32,
        flags: FLAGS,
        update_mode: AccelerationStructureUpdateMode::Build,
    };
    let mut top = context.guard(|| context.device.create_tlas(&descriptor))?;
    let mut next = 0;
    for (index, &Placement { mesh, to_world }) in placements.iter().enumerate() {
        let rows = Mat4::from(to_world).transpose().to_cols_array();
        for piece in &meshes[mesh as usize] {
            let mut instance =
                wgpu::TlasInstance::from_blas_transformed(piece, std::array::from_fn(|at| rows[at]));
            instance.custom_data = index as u32;
            top[next] = Some(instance);
            next += 1;
        }
    }
    context.wait(context.submit(|encoder| encoder.build_acceleration_structures([], [&top]))?)?;
    Ok(top)
}

/// Builds the bottom-level structures of each mesh, one for each piece. A submission builds at most one piece's worth
/// of triangles, and is waited for. So it stays clear of the watchdog, and only its own vertices and scratch memory
/// exist at a time.
fn build_meshes(context: &Context, meshes: &[Vec<[Vec3; 3]>]) -> Result<Vec<Vec<wgpu::Blas>>, Error> {
    let (mut built, mut batch, mut load) = (vec![Vec::new(); meshes.len()], Vec::new(), 0);
    for (mesh, pieces) in meshes.iter().zip(&mut built) {
        for (number, triangles) in mesh.chunks(Accelerator::PIECE).enumerate() {
            let cost = triangles.len().max(LEAST_COST);
            if load + cost > Accelerator::PIECE {
                submit(context, &std::mem::take(&mut batch))?;
                load = 0;
            }
            let piece = context.guard(|| Piece::new(context, number, triangles))?;
            pieces.push(piece.blas.clone());
            batch.push(piece);
            load += cost;
        }
    }
    submit(context, &batch)?;
    Ok(built)
}

fn submit(context: &Context, batch: &[Piece]) -> Result<(), Error> {
    let entries = Vec::from_iter(batch.iter().map(Piece::entry));
    context.wait(context.submit(|encoder| encoder.build_acceleration_structures(&entries, []))?)?;
    Ok(())
}

/// A piece of a mesh that is ready to be built.
///
/// A shader takes a triangle's position in its mesh from the number of its geometry. So piece `n` has `n` geometries of
/// one triangle without area before its own.
struct Piece {
    blas: wgpu::Blas,
    sizes: Vec<wgpu::BlasTriangleGeometrySizeDescriptor>,
    /// The triangle without area, and then the piece's.
    vertices: wgpu::Buffer,
}

impl Piece {
    fn new(context: &Context, number: usize, triangles: &[[Vec3; 3]]) -> Self {
        let size = |triangles: usize| wgpu::BlasTriangleGeometrySizeDescriptor {
            vertex_format: wgpu::VertexFormat::Float32x3,
            vertex_count: 3 * triangles as u32,
            index_format: None,
            index_count: None,
            flags: wgpu::AccelerationStructureGeometryFlags::OPAQUE,
        };
        let sizes = Vec::from_iter(std::iter::repeat_n(1, number).chain([triangles.len()]).map(size));
        let point = [triangles[0][0]; 3];
        let corners = Vec::from_iter(point.iter().chain(triangles.as_flattened()).map(Vec3::to_array));
        let usage = BufferUsages::BLAS_INPUT | BufferUsages::COPY_DST;
        let vertices = context.buffer("vertices", size_of_val(&corners[..]) as u64, usage);
        context.queue.write_buffer(&vertices, 0, bytemuck::cast_slice(&corners));
        let descriptor = wgpu::CreateBlasDescriptor {
            label: Some("mesh"),
            flags: FLAGS,
            update_mode: AccelerationStructureUpdateMode::Build,
        };
        let all_sizes = wgpu::BlasGeometrySizeDescriptors::Triangles { descriptors: sizes.clone() };
        Self { blas: context.device.create_blas(&descriptor, all_sizes), sizes, vertices }
    }

    fn entry(&self) -> wgpu::BlasBuildEntry<'_> {
        let geometries = self.sizes.iter().enumerate().map(|(number, size)| wgpu::BlasTriangleGeometry {
            size,
            vertex_buffer: &self.vertices,
            first_vertex: if number + 1 == self.sizes.len() { 3 } else { 0 },
            vertex_stride: size_of::<Vec3>() as u64,
            index_buffer: None,
            first_index: None,
            transform_buffer: None,
            transform_buffer_offset: None,
        });
        let geometry = wgpu::BlasGeometries::TriangleGeometries(geometries.collect());
        wgpu::BlasBuildEntry { blas: &self.blas, geometry }
    }
}
