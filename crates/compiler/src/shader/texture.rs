//! Declares textures and their samplers, and writes the accesses to them.

use naga::{
    AddressSpace, Expression, ImageClass, ImageDimension, SampleLevel, ScalarKind, Statement, StorageAccess,
    StorageFormat, TypeInner, VectorSize,
};

use super::builder::{Builder, Expr};
use super::globals::{Global, intern, variable};
use crate::ir::{MemoryId, TextureKind, TextureOp, Type};

/// A texture's variable, and its sampler's if it is read.
pub(super) type TextureGlobals = (Global, Option<Global>);

/// Declares a texture, and then its sampler, with the next of `bindings`.
pub(super) fn declare(
    out: &mut naga::Module,
    name: &str,
    kind: TextureKind,
    bindings: &mut impl Iterator<Item = u32>,
) -> TextureGlobals {
    let written = |format| ImageClass::Storage { format, access: StorageAccess::STORE };
    let class = match kind {
        TextureKind::R32Float => written(StorageFormat::R32Float),
        TextureKind::Rg32Float => written(StorageFormat::Rg32Float),
        TextureKind::Rgba32Float => written(StorageFormat::Rgba32Float),
        TextureKind::Rgba16Float => written(StorageFormat::Rgba16Float),
        TextureKind::Rgba8Unorm => written(StorageFormat::Rgba8Unorm),
        TextureKind::Bgra8Unorm => written(StorageFormat::Bgra8Unorm),
        _ => ImageClass::Sampled { kind: ScalarKind::Float, multi: false },
    };
    let dim = if kind.is_volume() { ImageDimension::D3 } else { ImageDimension::D2 };
    let mut handle = |name: &str, inner| {
        let ty = intern(out, inner);
        variable(out, name, ty, AddressSpace::Handle, bindings.next())
    };
    let texture = handle(name, TypeInner::Image { dim, arrayed: false, class });
    (
        texture,
        (!kind.is_written())
            .then(|| handle(&format!("{name}_sampler"), TypeInner::Sampler { comparison: false })),
    )
}

impl Builder<'_, '_> {
    /// Accesses a texture, and returns the results.
    pub(super) fn texture(
        &mut self,
        op: TextureOp,
        texture: MemoryId,
        kind: TextureKind,
        operands: &[Expr],
    ) -> Vec<Expr> {
        let (image, sampler) = self.globals.textures[&texture];
        let (image, axes) = (self.global(image), &operands[..if kind.is_volume() { 3 } else { 2 }]);
        let texel = match (op, sampler) {
            (TextureOp::Sample, Some(sampler)) => {
                let (sampler, coordinate) = (self.global(sampler), self.vector(axes, Type::F32));
                let level = SampleLevel::Exact(self.bitcast(operands[3], Type::U32, Type::F32));
                self.expr(Expression::ImageSample {
                    image,
                    sampler,
                    gather: None,
                    coordinate,
                    array_index: None,
                    offset: None,
                    level,
                    depth_ref: None,
                    clamp_to_edge: false,
                })
            }
            (TextureOp::Store, _) => {
                let (coordinate, value) =
                    (self.vector(axes, Type::I32), self.vector(&operands[3..], Type::F32));
                self.push(Statement::ImageStore { image, coordinate, array_index: None, value });
                return Vec::new();
            }
            _ => {
                let (coordinate, level) = (self.vector(axes, Type::I32), Some(self.constant(Type::I32, 0)));
                self.expr(Expression::ImageLoad { image, coordinate, array_index: None, sample: None, level })
            }
        };
        Vec::from_iter((0..4).map(|channel| {
            let value = self.member(texel, channel);
            self.bitcast(value, Type::F32, Type::U32)
        }))
    }

    /// A vector of `ty` with the bits of these words.
    pub(super) fn vector(&mut self, words: &[Expr], ty: Type) -> Expr {
        let size = [VectorSize::Bi, VectorSize::Tri, VectorSize::Quad][words.len() - 2];
        let scalar = super::globals::scalar(ty);
        let components = words.iter().map(|&word| self.bitcast(word, Type::U32, ty)).collect();
        let ty = intern(&mut self.globals.out, TypeInner::Vector { size, scalar });
        self.expr(Expression::Compose { ty, components })
    }
}
