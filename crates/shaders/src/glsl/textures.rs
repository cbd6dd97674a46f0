//! The built-in functions on textures and images. Each lowering gives `None` for arguments that it does not take.

use naga::{
    Expression, ImageClass, ImageDimension, ImageQuery, Literal, SampleLevel, ScalarKind, ShaderStage,
    Statement, StorageFormat, SwizzleComponent,
};

use super::Lowerer;
use super::expression::Value;
use super::types::{FLOAT, INT, Image, Kind, Ty, UINT};
use crate::error::Result;
use crate::visit::{Expr, operands};

/// The format of a storage image with this layout qualifier.
pub(crate) fn storage_format(name: &str) -> Option<StorageFormat> {
    use StorageFormat as F;
    Some(match name {
        "rgba32f" => F::Rgba32Float,
        "rgba16f" => F::Rgba16Float,
        "rg32f" => F::Rg32Float,
        "rg16f" => F::Rg16Float,
        "r32f" => F::R32Float,
        "r16f" => F::R16Float,
        "r11f_g11f_b10f" => F::Rg11b10Ufloat,
        "rgba16" => F::Rgba16Unorm,
        "rgb10_a2" => F::Rgb10a2Unorm,
        "rgba8" => F::Rgba8Unorm,
        "rg8" => F::Rg8Unorm,
        "r8" => F::R8Unorm,
        "rgba8_snorm" => F::Rgba8Snorm,
        "rgba32i" => F::Rgba32Sint,
        "rgba16i" => F::Rgba16Sint,
        "rgba8i" => F::Rgba8Sint,
        "rg32i" => F::Rg32Sint,
        "r32i" => F::R32Sint,
        "rgba32ui" => F::Rgba32Uint,
        "rgba16ui" => F::Rgba16Uint,
        "rgba8ui" => F::Rgba8Uint,
        "rg32ui" => F::Rg32Uint,
        "r32ui" => F::R32Uint,
        _ => return None,
    })
}

impl Image {
    /// The components of a coordinate, leaving out the layer.
    fn axes(self) -> u32 {
        match self.dim {
            ImageDimension::D1 => 1,
            ImageDimension::D2 => 2,
            ImageDimension::D3 | ImageDimension::Cube => 3,
        }
    }

    fn texel(self) -> Ty {
        let kind = match self.class {
            ImageClass::Sampled { kind, .. } => kind,
            ImageClass::Storage { format, .. } => naga::Scalar::from(format).kind,
            ImageClass::Depth { .. } | ImageClass::External => return FLOAT,
        };
        match kind {
            ScalarKind::Sint => Ty::Vector(Kind::Int, 4),
            ScalarKind::Uint => Ty::Vector(Kind::Uint, 4),
            _ => Ty::Vector(Kind::Float, 4),
        }
    }
}

impl Ty {
    /// The type of the sampler in a combined one.
    pub fn sampler(&self) -> Option<Self> {
        let Self::Combined(image) = self else { return None };
        Some(Self::Sampler { comparison: image.class.is_depth() })
    }
}

impl Lowerer<'_> {
    pub(super) fn texture_function(
        &mut self,
        name: &str,
        texture: &Value,
        rest: &[Value],
    ) -> Result<Option<Value>> {
        let (Ty::Image(shape) | Ty::Combined(shape), image) = (texture.ty.clone(), texture.expr) else {
            return Ok(None);
        };
        Ok(Some(match (name, rest) {
            ("textureSize" | "imageSize", [] | [_]) => {
                let level = rest.first().map(|level| self.convert(level.clone(), &INT)).transpose()?;
                let axes = if shape.dim == ImageDimension::Cube { 2 } else { shape.axes() };
                let mut sizes = vec![self.emit(
                    Ty::Vector(Kind::Uint, axes),
                    Expression::ImageQuery { image, query: ImageQuery::Size { level } },
                )];
                sizes.extend(shape.arrayed.then(|| {
                    self.emit(UINT, Expression::ImageQuery { image, query: ImageQuery::NumLayers })
                }));
                self.construct(Ty::Vector(Kind::Int, axes + u32::from(shape.arrayed)), sizes)?
            }
            ("textureQueryLevels", []) => {
                let levels = self.emit(UINT, Expression::ImageQuery { image, query: ImageQuery::NumLevels });
                self.cast(levels, Kind::Int)
            }
            ("texelFetch", [position, _]) | ("imageLoad", [position]) => {
                let (coordinate, array_index) = self.texel_position(shape, position)?;
                let extra = rest.get(1).map(|extra| self.convert(extra.clone(), &INT)).transpose()?;
                let (sample, level) =
                    if shape.class.is_multisampled() { (extra, None) } else { (None, extra) };
                self.emit(
                    shape.texel(),
                    Expression::ImageLoad { image, coordinate, array_index, sample, level },
                )
            }
            ("imageStore", [position, texel]) => {
                let ((coordinate, array_index), value) =
                    (self.texel_position(shape, position)?, self.convert(texel.clone(), &shape.texel())?);
                self.body.push(Statement::ImageStore { image, coordinate, array_index, value });
                self.nothing()
            }
            _ if let Some((variant, sampler)) = name.strip_prefix("texture").zip(texture.sampler) => {
                return self.sample(variant, shape, [image, sampler], rest);
            }
            _ => return Ok(None),
        }))
    }

    /// A texel's coordinate and layer.
    fn texel_position(&mut self, shape: Image, position: &Value) -> Result<(Expr, Option<Expr>)> {
        let ty = Ty::Vector(Kind::Int, shape.axes() + u32::from(shape.arrayed));
        let position = Value::new(ty.clone(), self.convert(position.clone(), &ty)?);
        let parts = self.parts(&position)?;
        let (coordinate, layer) = parts.split_at(shape.axes() as usize);
        Ok((self.vector(coordinate)?.expr, layer.first().map(|layer| layer.expr)))
    }

    /// `texture` and its relatives. `variant` is the rest of the name, as in `ProjLodOffset`.
    fn sample(
        &mut self,
        mut variant: &str,
        shape: Image,
        [image, sampler]: [Expr; 2],
        arguments: &[Value],
    ) -> Result<Option<Value>> {
        let [is_gather, is_projective, has_level, has_gradients, has_offset] =
            ["Gather", "Proj", "Lod", "Grad", "Offset"]
                .map(|word| variant.strip_prefix(word).map(|rest| variant = rest).is_some());
        let ([position @ Value { ty: Ty::Vector(..), .. }, rest @ ..], "") = (arguments, variant) else {
            return Ok(None);
        };
        let (mut rest, axes) = (rest.iter().cloned(), shape.axes());
        let mut next =
            |this: &mut Self, ty: Ty| rest.next().map(|value| this.convert(value, &ty)).transpose();

        let position = self.cast(position.clone(), Kind::Float);
        let mut parts = self.parts(&position)?;
        if let Some(divisor) = parts.pop_if(|_| is_projective) {
            parts = parts
                .into_iter()
                .map(|part| self.binary("/", part, divisor.clone()))
                .collect::<Result<_>>()?;
        }
        let Some((coordinate, others)) = parts.split_at_checked(axes as usize + usize::from(shape.arrayed))
        else {
            return Ok(None);
        };
        let (coordinate, layer) = coordinate.split_at(axes as usize);
        let (coordinate, array_index) = (
            self.vector(coordinate)?.expr,
            layer.first().map(|layer| self.nearest_layer(layer)).transpose()?,
        );
        let depth_ref = match others.last() {
            _ if !shape.class.is_depth() => None,
            Some(reference) => Some(reference.expr),
            None => next(self, FLOAT)?,
        };

        let gradient = Ty::Vector(Kind::Float, axes);
        let mut level = match (has_level, has_gradients) {
            (true, _) => next(self, FLOAT)?.map(SampleLevel::Exact),
            (_, true) => next(self, gradient.clone())?
                .zip(next(self, gradient)?)
                .map(|(x, y)| SampleLevel::Gradient { x, y }),
            _ if is_gather || self.stage != ShaderStage::Fragment => Some(SampleLevel::Zero),
            _ => Some(SampleLevel::Auto),
        };
        let offset = if has_offset { next(self, Ty::Vector(Kind::Int, axes))? } else { None };
        // Back ends take an offset only as a plain constant.
        let offset = offset.map(|offset| self.as_literals(offset));
        let mut gather = is_gather.then_some(SwizzleComponent::X);
        match (next(self, if is_gather { INT } else { FLOAT })?, level) {
            (None, _) => {}
            (Some(bias), Some(SampleLevel::Auto)) => level = Some(SampleLevel::Bias(bias)),
            (Some(component), _)
                if let Expression::Literal(Literal::I32(component @ 0..4)) =
                    self.body.function.expressions[component] =>
            {
                gather = Some(SwizzleComponent::from_index(component as u32));
            }
            _ => return Ok(None),
        }
        let (Some(level), None, true) = (level, next(self, FLOAT)?, has_offset == offset.is_some()) else {
            return Ok(None);
        };
        let ty = if is_gather && shape.class.is_depth() { Ty::Vector(Kind::Float, 4) } else { shape.texel() };
        let sample = Expression::ImageSample {
            image,
            sampler,
            gather,
            coordinate,
            array_index,
            offset,
            level,
            depth_ref,
            clamp_to_edge: false,
        };
        Ok(Some(self.emit(ty, sample)))
    }

    /// A scalar or vector of integers in terms of literals, if its value is known.
    fn as_literals(&mut self, expr: Expr) -> Expr {
        fn copy(this: &mut Lowerer, folded: Expr) -> Expr {
            let mut expression = this.out.module.global_expressions[folded].clone();
            for operand in operands(&mut expression).unwrap_or_default() {
                *operand = copy(this, *operand);
            }
            this.body.expr(expression)
        }
        self.fold(expr, &mut Default::default()).map_or(expr, |folded| copy(self, folded))
    }

    fn nearest_layer(&mut self, layer: &Value) -> Result<Expr> {
        let half = self.literal(Literal::F32(0.5));
        let raised = self.binary("+", layer.clone(), half)?;
        Ok(self.cast(raised, Kind::Int).expr)
    }
}
