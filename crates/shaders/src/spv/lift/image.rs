//! Textures and storage images, for a run. A sampler has no state there, so a sampled image is just its image.

use naga::{
    Expression, ImageClass, ImageDimension, ImageQuery, SampleLevel, Scalar, ScalarKind, Statement,
    StorageAccess, StorageFormat, SwizzleComponent, TypeInner,
};
use rspirv::dr::{Instruction, Operand};
use spirv::{Dim, ImageOperands, Op, Word};

use super::{Item, Lifter};
use crate::error::Result;
use crate::glsl::storage_format;
use crate::spv::index::{Parts, Type};
use crate::visit::Expr;

impl Lifter<'_> {
    /// The type of an image or a sampler.
    pub(super) fn handle_type(&self, id: Word) -> Option<TypeInner> {
        let own = self.index.definition(id);
        let [_, Operand::Dim(dim), _, _, _, _, Operand::ImageFormat(format), ..] = own.operands[..] else {
            return match own.op() {
                Op::TypeSampler => Some(TypeInner::Sampler { comparison: false }),
                Op::TypeSampledImage => self.handle_type(own.id(0)),
                _ => None,
            };
        };
        let dim = match dim {
            Dim::Dim1D | Dim::DimBuffer => ImageDimension::D1,
            Dim::Dim2D => ImageDimension::D2,
            Dim::Dim3D => ImageDimension::D3,
            _ => return None,
        };
        let Type::Scalar(Scalar { kind, width: 4 }) = self.index.ty(own.id(0)) else { return None };
        let widest = match kind {
            ScalarKind::Sint => StorageFormat::Rgba32Sint,
            ScalarKind::Uint => StorageFormat::Rgba32Uint,
            _ => StorageFormat::Rgba32Float,
        };
        let named = storage_format(&format!("{format:?}").to_lowercase().replace("snorm", "_snorm"));
        let format = named.filter(|&named| Scalar::from(named).kind == kind).unwrap_or(widest);
        let class = match own.literal(5) {
            2 if own.literal(4) == 0 => {
                ImageClass::Storage { format, access: StorageAccess::LOAD | StorageAccess::STORE }
            }
            _ => ImageClass::Sampled { kind, multi: own.literal(4) != 0 },
        };
        Some(TypeInner::Image { dim, arrayed: own.literal(3) != 0, class })
    }

    /// Lifts an instruction on an image, if it is one that a run has. The inner value is its result.
    pub(super) fn image(&mut self, own: &Instruction) -> Result<Option<Option<Item>>> {
        let ty = own.result_type.unwrap_or(0);
        let Some(TypeInner::Image { dim, arrayed, class }) = self.handle_type(self.index.type_of(own.id(0)))
        else {
            return Ok(None);
        };
        let (image, axes) = (
            self.value(own.id(0))?,
            [ImageDimension::D1, ImageDimension::D2].iter().position(|&own| own == dim).unwrap_or(2) as u32
                + 1,
        );
        let (value, count) = match own.op() {
            Op::SampledImage | Op::Image
                if self.handle_type(ty) == Some(TypeInner::Image { dim, arrayed, class }) =>
            {
                return Ok(Some(Some(Item::Value(image))));
            }
            Op::ImageQueryLevels => {
                (self.expr(Expression::ImageQuery { image, query: ImageQuery::NumLevels }), 1)
            }
            Op::ImageQuerySize | Op::ImageQuerySizeLod => {
                let queries = [ImageQuery::Size { level: None }]
                    .into_iter()
                    .chain(arrayed.then_some(ImageQuery::NumLayers));
                let (components, count) = (
                    queries.map(|query| self.expr(Expression::ImageQuery { image, query })).collect(),
                    axes + u32::from(arrayed),
                );
                let ty = self.numbers(ScalarKind::Uint, count);
                (self.expr(Expression::Compose { ty, components }), count)
            }
            Op::ImageRead | Op::ImageFetch => {
                let (coordinate, array_index) = self.coordinates(own, axes, arrayed, ScalarKind::Sint)?;
                (
                    self.expr(Expression::ImageLoad {
                        image,
                        coordinate,
                        array_index,
                        sample: None,
                        level: None,
                    }),
                    4,
                )
            }
            Op::ImageWrite => {
                let ((coordinate, array_index), value) =
                    (self.coordinates(own, axes, arrayed, ScalarKind::Sint)?, self.value(own.id(2))?);
                self.frame.body.push(Statement::ImageStore { image, coordinate, array_index, value });
                return Ok(Some(None));
            }
            op @ (Op::ImageSampleExplicitLod | Op::ImageGather) => {
                let (coordinate, array_index) = self.coordinates(own, axes, arrayed, ScalarKind::Float)?;
                let component = self.fixed_number(own.id(2)).filter(|&component| component < 4).unwrap_or(0);
                let (gather, offset) = (
                    (op == Op::ImageGather).then(|| SwizzleComponent::from_index(component)),
                    self.offset(own, axes)?,
                );
                let (sampler, level, depth_ref, clamp_to_edge) = (image, SampleLevel::Zero, None, false);
                (
                    self.expr(Expression::ImageSample {
                        image,
                        sampler,
                        gather,
                        coordinate,
                        array_index,
                        offset,
                        level,
                        depth_ref,
                        clamp_to_edge,
                    }),
                    4,
                )
            }
            _ => return Ok(None),
        };
        // A read may want fewer channels than four.
        let wanted = self.index.numbers(ty).map(|(_, wanted)| wanted).filter(|&wanted| wanted <= count);
        let wanted = wanted.ok_or_else(|| self.invalid("a result has the wrong type"))?;
        let kind = self.index.numbers(ty).map_or(ScalarKind::Uint, |(scalar, _)| scalar.kind);
        let value = if wanted < count { self.leading(value, kind, wanted) } else { value };
        Ok(Some(Some(Item::Value(self.as_type(value, ty)?))))
    }

    /// The first `count` components of a vector.
    fn leading(&mut self, vector: Expr, kind: ScalarKind, count: u32) -> Expr {
        let (ty, components) =
            (self.numbers(kind, count), (0..count).map(|at| self.frame.body.member(vector, at)).collect());
        self.expr(Expression::Compose { ty, components })
    }

    /// The position within a layer, and the layer. The offset of a fetch is added to the position.
    fn coordinates(
        &mut self,
        own: &Instruction,
        axes: u32,
        is_arrayed: bool,
        kind: ScalarKind,
    ) -> Result<(Expr, Option<Expr>)> {
        let count = self.index.numbers(self.index.type_of(own.id(1))).map_or(0, |(_, count)| count);
        let all =
            self.operand(own.id(1), Some(kind), count)?.filter(|_| count >= axes + u32::from(is_arrayed));
        let all = all.ok_or_else(|| self.invalid("the coordinates do not suit the image"))?;
        let mut position = if count > axes { self.leading(all, kind, axes) } else { all };
        if let (ScalarKind::Sint, Some(right)) = (kind, self.offset(own, axes)?) {
            position = self.expr(Expression::Binary { op: naga::BinaryOperator::Add, left: position, right });
        }
        let layer = is_arrayed.then(|| {
            let mut expr = self.frame.body.member(all, axes);
            if kind == ScalarKind::Float {
                expr = self.expr(Expression::Math {
                    fun: naga::MathFunction::Round,
                    arg: expr,
                    arg1: None,
                    arg2: None,
                    arg3: None,
                });
            }
            self.expr(Expression::As { expr, target: Scalar::I32 })
        });
        Ok((position, layer))
    }

    /// The offset in texels among an instruction's optional operands.
    fn offset(&mut self, own: &Instruction, axes: u32) -> Result<Option<Expr>> {
        let flags = own.operands.iter().enumerate().find_map(|(at, operand)| {
            if let Operand::ImageOperands(flags) = operand { Some((at, *flags)) } else { None }
        });
        match flags {
            Some((_, flags)) if flags.contains(ImageOperands::CONST_OFFSETS) => {
                Err(self.unsupported("a gather with four offsets"))
            }
            Some((at, flags)) if flags.intersects(ImageOperands::CONST_OFFSET | ImageOperands::OFFSET) => {
                let earlier = usize::from(flags.contains(ImageOperands::LOD))
                    + 2 * usize::from(flags.contains(ImageOperands::GRAD));
                self.operand(own.id(at + 1 + earlier), Some(ScalarKind::Sint), axes)
            }
            _ => Ok(None),
        }
    }
}
