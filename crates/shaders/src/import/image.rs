//! Textures and storage images in a shader that runs by itself. Each is a buffer of texels with one level, so
//! filtering has a float's precision, and is the same on every device.

use std::rc::Rc;

use naga::{Expression, ImageClass, ImageDimension, ImageQuery, ScalarKind, StorageFormat, SwizzleComponent};
use raywarp_compiler::ir::{Access, Address, MemoryId, MemoryKind, Op, Stmt, Type, Value};

use super::maths::{Maths, float, int};
use super::{Importer, Root};
use crate::error::Result;
use crate::npy::Layout;
use crate::visit::Expr;

/// What a coordinate outside a texture stands for.
#[derive(Clone, Copy)]
enum Wrap {
    Repeat,
    Mirror,
    Clamp,
}

#[derive(Clone)]
pub(crate) struct Image {
    memory: MemoryId,
    /// The texels along each axis, x first. The layers of an array are the last axis.
    sizes: Vec<u32>,
    is_arrayed: bool,
    /// The words in a texel, and their type.
    channels: u32,
    ty: Type,
    format: Option<StorageFormat>,
    is_linear: bool,
    wrap: Wrap,
}

impl Image {
    /// The image that an array of this `layout` is. `sampling` is a list such as `nearest,clamp`.
    pub fn new(
        memory: MemoryId,
        (dimension, is_arrayed, class): (ImageDimension, bool, ImageClass),
        layout: &mut Layout,
        sampling: Option<&str>,
    ) -> Result<Self, String> {
        let (kind, format) = match class {
            _ if dimension == ImageDimension::Cube => return Err("`run` has no cube maps".to_owned()),
            ImageClass::Sampled { kind, multi: false } => (kind, None),
            ImageClass::Storage { format, .. } => (naga::Scalar::from(format).kind, Some(format)),
            _ => return Err("`run` has no depth, multisampled or external textures".to_owned()),
        };
        let ty = match kind {
            ScalarKind::Sint => Type::I32,
            ScalarKind::Uint => Type::U32,
            _ => Type::F32,
        };
        if !layout.adopt(ty) {
            return Err(format!("the image's texels are made of {ty}"));
        }
        let mut axes = match dimension {
            ImageDimension::D1 => vec!["width"],
            ImageDimension::D2 => vec!["height", "width"],
            _ => vec!["depth", "height", "width"],
        };
        axes.splice(..0, is_arrayed.then_some("layers"));
        let (sizes, channels) = match layout.shape().split_at_checked(axes.len()) {
            Some((sizes, [])) if !sizes.contains(&0) => (sizes, 1),
            Some((sizes, &[channels @ 1..=4])) if !sizes.contains(&0) => (sizes, channels as u32),
            _ => {
                return Err(format!(
                    "its shape must be ({}, 1 to 4 channels), not {:?}",
                    axes.join(", "),
                    layout.shape()
                ));
            }
        };
        let sizes = sizes.iter().rev().map(|&size| size as u32).collect();
        let (mut is_linear, mut wrap) = (ty == Type::F32, Wrap::Repeat);
        for word in sampling.into_iter().flat_map(|list| list.split(',')) {
            match &*word.trim().to_ascii_lowercase() {
                "nearest" => is_linear = false,
                "linear" if ty == Type::F32 => is_linear = true,
                "repeat" => wrap = Wrap::Repeat,
                "mirror" => wrap = Wrap::Mirror,
                "clamp" => wrap = Wrap::Clamp,
                _ => {
                    return Err(format!(
                        "a texture is `nearest` or, with floats, `linear`, and `repeat`, `mirror` or `clamp`, not `{word}`"
                    ));
                }
            }
        }
        Ok(Self { memory, sizes, is_arrayed, channels, ty, format, is_linear, wrap })
    }

    /// The number of axes, leaving out the layers.
    fn axes(&self) -> usize {
        self.sizes.len() - usize::from(self.is_arrayed)
    }

    /// A channel as the image's format would hold it.
    fn quantise(&self, maths: &Maths, value: Value) -> Value {
        use StorageFormat as F;
        let (lowest, steps) = match self.format {
            Some(F::R16Float | F::Rg16Float | F::Rgba16Float) => return maths.float_of(maths.half_of(value)),
            Some(F::R8Unorm | F::Rg8Unorm | F::Rgba8Unorm | F::Bgra8Unorm) => (0.0, 255.0),
            Some(F::R8Snorm | F::Rg8Snorm | F::Rgba8Snorm) => (-1.0, 127.0),
            Some(F::R16Unorm | F::Rg16Unorm | F::Rgba16Unorm) => (0.0, 65535.0),
            Some(F::R16Snorm | F::Rg16Snorm | F::Rgba16Snorm) => (-1.0, 32767.0),
            _ => return value,
        };
        let scaled = maths.mul(maths.clamp(value, float(lowest), float(1.0)), float(steps));
        maths.div(maths.op(Op::RoundEven, &[scaled]), float(steps))
    }
}

impl Importer<'_> {
    /// A load, a sample or a query. Every level of detail is the one that there is.
    pub(super) fn read_image(&mut self, handle: Expr) -> Result<Rc<[Value]>> {
        let values = match self.frame.expressions[handle] {
            Expression::ImageQuery { image, query } => {
                let image = self.image(image)?;
                let (sizes, layers) = image.sizes.split_at(image.axes());
                let numbers = match query {
                    ImageQuery::Size { .. } => sizes,
                    ImageQuery::NumLayers => layers,
                    _ => &[1],
                };
                numbers.iter().copied().map(Value::u32).collect()
            }
            Expression::ImageLoad { image, coordinate, array_index, .. } => {
                let (image, position) = (self.image(image)?, self.position(coordinate, array_index)?);
                let (address, is_inside) = self.texel_address(&image, &position);
                let texel = self.texel(&image, address);
                texel
                    .map(|channel| self.code.op(Op::Select, &[is_inside, channel, Value::Const(image.ty, 0)]))
                    .into()
            }
            Expression::ImageSample {
                image,
                coordinate,
                array_index,
                offset,
                gather,
                depth_ref: None,
                ..
            } => {
                let (image, position) = (self.image(image)?, self.position(coordinate, array_index)?);
                let offset = offset.map(|offset| self.value(offset)).transpose()?;
                self.sample(&image, &position, &offset.unwrap_or_default(), gather)?
            }
            _ => return Err(self.unsupported("a comparison with a depth texture")),
        };
        Ok(values.into())
    }

    /// Stores a texel, unless it lies outside the image.
    pub(super) fn store_texel(
        &mut self,
        image: Expr,
        coordinate: Expr,
        layer: Option<Expr>,
        texel: Expr,
    ) -> Result<()> {
        let (image, position, texel) =
            (self.image(image)?, self.position(coordinate, layer)?, self.value(texel)?);
        let (to, condition) = self.texel_address(&image, &position);
        let maths = Maths::new(&mut self.code, false);
        let values = texel
            .iter()
            .take(image.channels as usize)
            .map(|&channel| image.quantise(&maths, channel))
            .collect();
        if let MemoryKind::Buffer { access: access @ Access::Read, .. } =
            &mut self.memories[image.memory.index()].kind
        {
            *access = Access::Shared;
        }
        self.code.block.push(Stmt::If {
            condition,
            then: vec![Stmt::Store { to, values }],
            otherwise: Vec::new(),
        });
        Ok(())
    }

    fn image(&mut self, handle: Expr) -> Result<Image> {
        let variable = self.place(handle)?.variable;
        match &self.variables[variable].root {
            Root::Image(image) => Ok(image.clone()),
            Root::Missing { message, help } => Err(self.shader.error(self.span, message, Some(help))),
            _ => Err(self.unsupported("this kind of image")),
        }
    }

    fn position(&mut self, coordinate: Expr, layer: Option<Expr>) -> Result<Vec<Value>> {
        let layer = layer.map(|layer| self.value(layer)).transpose()?.unwrap_or_default();
        Ok([self.value(coordinate)?, layer].concat())
    }

    /// The address of a texel, or of the first if it is outside the image, and whether it is inside.
    fn texel_address(&mut self, image: &Image, position: &[Value]) -> (Address, Value) {
        let (maths, mut index, mut is_inside) =
            (Maths::new(&mut self.code, false), Value::u32(0), Value::bool(true));
        for (&size, &coordinate) in image.sizes.iter().zip(position).rev() {
            let (size, coordinate) = (Value::u32(size), maths.bitcast(Type::U32, coordinate));
            index = maths.add(maths.mul(index, size), coordinate);
            is_inside = maths.and(is_inside, maths.lt(coordinate, size));
        }
        let index = maths.select(is_inside, index, Value::u32(0));
        (Address { memory: image.memory, index, stride: image.channels, offset: 0 }, is_inside)
    }

    /// The four channels of a texel. Missing colours are 0, and a missing alpha is 1.
    fn texel(&mut self, image: &Image, from: Address) -> [Value; 4] {
        let to = Vec::from_iter((0..image.channels).map(|_| self.code.function.register(image.ty)));
        self.code.block.push(Stmt::Load { to: to.clone(), from });
        let one = if image.ty == Type::F32 { 1f32.to_bits() } else { 1 };
        let missing = [0, 0, 0, one].map(|bits| Value::Const(image.ty, bits));
        std::array::from_fn(|channel| to.get(channel).map_or(missing[channel], |&reg| Value::Reg(reg)))
    }

    /// Filters as the graphics APIs do: a texel's centre is half a texel from its corner.
    fn sample(
        &mut self,
        image: &Image,
        position: &[Value],
        offset: &[Value],
        gather: Option<SwizzleComponent>,
    ) -> Result<Vec<Value>> {
        if position.len() < image.sizes.len() || gather.is_some() && image.axes() != 2 {
            return Err(self.error("the coordinates do not suit the texture"));
        }
        let (maths, takes_two) = (Maths::new(&mut self.code, false), image.is_linear || gather.is_some());
        // The positions of the texels that count, with x running fastest, and the weight of the second along each axis.
        let (mut corners, mut weights) = (vec![Vec::new()], Vec::new());
        for (axis, (&size, &coordinate)) in image.sizes.iter().zip(position).enumerate() {
            let choices = if axis == image.axes() {
                vec![maths.clamp(maths.bitcast(Type::I32, coordinate), int(0), int(size as i32 - 1))]
            } else {
                let scaled = maths
                    .sub(maths.mul(coordinate, float(size as f32)), float(if takes_two { 0.5 } else { 0.0 }));
                let floor = maths.op(Op::Floor, &[scaled]);
                let shift = offset.get(axis).map_or(int(0), |&shift| maths.bitcast(Type::I32, shift));
                let first = maths.add(maths.convert(Type::I32, floor), shift);
                weights.extend(takes_two.then(|| maths.sub(scaled, floor)));
                (0..=i32::from(takes_two))
                    .map(|step| wrap(&maths, image.wrap, maths.add(first, int(step)), size as i32))
                    .collect()
            };
            corners = choices
                .iter()
                .flat_map(|&choice| corners.iter().map(move |corner| [&corner[..], &[choice]].concat()))
                .collect();
        }
        let mut texels = Vec::from_iter(corners.iter().map(|corner| {
            let address = self.texel_address(image, corner).0;
            self.texel(image, address)
        }));
        if let Some(channel) = gather {
            return Ok([2, 3, 1, 0].map(|corner| texels[corner][channel as usize]).into());
        }
        let maths = Maths::new(&mut self.code, false);
        for weight in weights {
            let mix = |a, b| maths.add(maths.mul(a, maths.sub(float(1.0), weight)), maths.mul(b, weight));
            texels = texels
                .chunks(2)
                .map(|pair| std::array::from_fn(|at| mix(pair[0][at], pair[1][at])))
                .collect();
        }
        Ok(texels[0].into())
    }
}

/// The texel among `size` that an index stands for.
fn wrap(maths: &Maths, wrap: Wrap, index: Value, size: i32) -> Value {
    let modulo = |period: i32| {
        let rest = maths.op(Op::Rem, &[index, int(period)]);
        maths.select(maths.lt(rest, int(0)), maths.add(rest, int(period)), rest)
    };
    match wrap {
        Wrap::Clamp => maths.clamp(index, int(0), int(size - 1)),
        Wrap::Repeat => modulo(size),
        Wrap::Mirror => {
            let (period, folded) = (size.saturating_mul(2), modulo(size.saturating_mul(2)));
            maths.min(folded, maths.sub(int(period - 1), folded))
        }
    }
}
