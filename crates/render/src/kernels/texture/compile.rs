//! Compiles the scene's textures to steps, on the host.

use std::cmp::Reverse;

use glam::{Affine2, UVec2, Vec2, Vec3};
use raywarp_kernel::Spec;
use raywarp_scene::{Channel, Function, ImageSampler, Interpolation, Scene, Texture, TextureId, Wrap};

use super::pack::Atlas;
use super::{
    AFFINE, BLACK, BOUND, CHECKERBOARD, CLAMP, CONTINUES, EXTINCTION, IMAGE, MIRROR, MIXED, MULTIPLY,
    NEAREST, OTHER_UVS, POWER, PREVIOUS, PROJECTED, SAVE, SAVED, SQUARE, SQUARE_ROOT, SUM, Step, THRESHOLD,
    Textures, TexturesTooLarge, VERTEX_ALPHA, VERTEX_COLOR, VOLUME, attribute, project,
};
use crate::kernels::volume::Packer;

/// The operands that leave a step's colours free for `AFFINE`.
const SCALABLE: u32 = IMAGE | VERTEX_COLOR | VERTEX_ALPHA | VOLUME | PREVIOUS | SAVED | MIXED;

impl Textures {
    /// Prepares the textures of a valid scene.
    ///
    /// # Errors
    /// If their images, or their grids, take more than 16 GiB.
    pub fn new(scene: &Scene) -> Result<Self, TexturesTooLarge> {
        let atlas = Atlas::new(scene)?;
        let (mut packer, mut grids, mut grid_numbers) = (Packer::default(), Vec::new(), Vec::new());
        for texture in &scene.textures {
            grid_numbers.push(grids.len() as u32);
            if let Texture::Volume(volume) = *texture {
                grids.push(packer.place(scene, volume).map_err(|_| TexturesTooLarge)?);
            }
        }
        let compiler = Compiler { scene, atlas: &atlas, grid_numbers: &grid_numbers, projection: None };
        let mut steps = vec![Step::default(); scene.textures.len()];
        for id in 0..scene.textures.len() {
            let program = compiler.compile(TextureId(id as u32));
            steps[id] = program.steps[0];
            let mut last = id;
            for &step in &program.steps[1..] {
                steps[last].flags |= CONTINUES;
                steps[last].next = steps.len() as u32;
                last = steps.len();
                steps.push(step);
            }
        }
        let present = Spec(steps.iter().fold(0, |all, step| all | step.flags));
        Ok(Self {
            steps: steps.into(),
            words: atlas.words.into(),
            grids: grids.into(),
            volumes: packer.finish(),
            present,
            has_attributes: Spec(attribute::is_read(scene)),
        })
    }
}

/// The steps of a texture or of a part of one. There is at least one.
struct Program {
    steps: Vec<Step>,
    /// The number of slots that the steps use, from slot 0 on.
    slots: u32,
}

impl Program {
    fn new(step: Step) -> Self {
        Self { steps: vec![step], slots: 0 }
    }

    /// A step to which the operation `flag` can be added: the last one, unless that already does this or a later operation.
    fn step_for(&mut self, flag: u32) -> &mut Step {
        if self.steps.last().is_some_and(|last| last.flags >= flag) {
            self.steps.push(Step { flags: PREVIOUS, ..Step::default() });
        }
        let last = self.steps.len() - 1;
        &mut self.steps[last]
    }

    fn affine(mut self, scale: Vec3, offset: Vec3) -> Self {
        if (scale, offset) == (Vec3::ONE, Vec3::ZERO) {
            return self;
        }
        let step = self.step_for(MULTIPLY);
        if step.flags & SCALABLE == 0 {
            step.colors = step.colors.map(|color| color * scale + offset);
        } else {
            let [inner_scale, inner_offset] =
                if step.flags & AFFINE == 0 { [Vec3::ONE, Vec3::ZERO] } else { step.colors };
            step.colors = [inner_scale * scale, inner_offset * scale + offset];
            step.flags |= AFFINE;
        }
        self
    }

    fn map(mut self, function: Function) -> Self {
        let (flag, arguments) = match function {
            Function::Affine { scale, offset } => return self.affine(scale, offset),
            Function::Dot(weights) => {
                self = self.affine(weights, Vec3::ZERO);
                self.step_for(MULTIPLY).flags |= SUM;
                return self;
            }
            Function::Clamp { min, max } => (BOUND, Vec2::new(min, max).clamp(Vec2::MIN, Vec2::MAX)),
            Function::Step(threshold) => (THRESHOLD, Vec2::splat(threshold)),
            Function::Square => (SQUARE, Vec2::ZERO),
            Function::SquareRoot => (SQUARE_ROOT, Vec2::ZERO),
            Function::Power(exponent) => (POWER, Vec2::splat(exponent)),
            Function::Extinction => (EXTINCTION, Vec2::ZERO),
        };
        let step = self.step_for(BOUND);
        step.flags |= flag;
        step.arguments = arguments;
        self
    }

    /// The program's only step, if that just reads an operand and perhaps scales it.
    fn as_operand(&self) -> Option<Step> {
        Some(self.steps[0]).filter(|step| self.steps.len() == 1 && step.flags < MULTIPLY)
    }

    fn times(mut self, mut other: Self) -> Self {
        if other.as_operand().is_none() && (self.as_operand().is_some() || other.slots > self.slots) {
            std::mem::swap(&mut self, &mut other);
        }
        let factor = other.as_operand().unwrap_or_else(|| {
            self.save(0);
            self.append(other, 1);
            Step { flags: SAVED, ..Step::default() }
        });
        self.steps.push(Step { flags: factor.flags | MULTIPLY, ..factor });
        self
    }

    /// The mix of two parts by a third. The part that needs most slots runs first, while all are free (Sethi and Ullman, 1970).
    fn mix(parts: [Self; 3]) -> Self {
        let mut parts = Vec::from_iter((0..).zip(parts));
        parts.sort_by_key(|(_, part)| Reverse(part.slots));
        let (mut whole, mut numbers) = (Self { steps: Vec::new(), slots: 0 }, 0);
        for (slot, (role, part)) in (0..).zip(parts) {
            whole.append(part, slot);
            whole.save(slot);
            numbers |= slot << (4 * role);
        }
        whole.steps.push(Step { flags: MIXED, numbers, ..Step::default() });
        whole
    }

    /// Keeps the program's value in `slot`.
    fn save(&mut self, slot: u32) {
        let step = self.step_for(SAVE);
        step.flags |= SAVE;
        step.numbers = step.numbers & !0xf000 | slot << 12;
        self.slots = self.slots.max(slot + 1);
    }

    /// Appends the steps of `other`, with its slots renumbered to start at `first`.
    fn append(&mut self, other: Self, first: u32) {
        let shifted = |step: Step| Step { numbers: step.numbers + 0x1111 * first, ..step };
        self.steps.extend(other.steps.into_iter().map(shifted));
        self.slots = self.slots.max(other.slots + first);
    }
}

#[derive(Clone, Copy)]
struct Compiler<'a> {
    scene: &'a Scene,
    atlas: &'a Atlas,
    /// For each texture that is a volume, its position among the volume textures.
    grid_numbers: &'a [u32],
    /// Inside a projected texture, the step that computes the coordinates to use in place of the first uv set.
    projection: Option<Step>,
}

impl Compiler<'_> {
    fn compile(&self, id: TextureId) -> Program {
        let constant = |id| self.scene.constant(id);
        if let Some(color) = constant(id) {
            return Program::new(Step { colors: [color; 2], ..Step::default() });
        }
        let operand = |flags| Program::new(Step { flags, ..Step::default() });
        match self.scene[id] {
            Texture::Checkerboard { color0, color1, to_uv } => self.mapped(Step {
                flags: CHECKERBOARD,
                to_uv: columns(to_uv),
                colors: [color0, color1],
                ..Step::default()
            }),
            Texture::VertexColor(channel) => match channel {
                Channel::Rgb => operand(VERTEX_COLOR),
                Channel::Red => operand(VERTEX_COLOR).map(Function::Dot(Vec3::X)),
                Channel::Green => operand(VERTEX_COLOR).map(Function::Dot(Vec3::Y)),
                Channel::Blue => operand(VERTEX_COLOR).map(Function::Dot(Vec3::Z)),
                Channel::Alpha => operand(VERTEX_ALPHA),
            },
            Texture::Attribute(number) => Program::new(attribute::step(self.atlas.attributes, number)),
            Texture::Volume(_) => {
                Program::new(Step { flags: VOLUME, start: self.grid_numbers[id.index()], ..Step::default() })
            }
            Texture::Projected { texture, to_local, mapping } => {
                Self { projection: Some(project::step(to_local, mapping)), ..*self }.compile(texture)
            }
            Texture::Map(input, function) => self.compile(input).map(function),
            Texture::Product(a, b) => match (constant(a), constant(b)) {
                (Some(factor), _) => self.compile(b).affine(factor, Vec3::ZERO),
                (_, Some(factor)) => self.compile(a).affine(factor, Vec3::ZERO),
                _ => self.compile(a).times(self.compile(b)),
            },
            Texture::Mix { weight, first, second } => match [first, second, weight].map(constant) {
                [Some(a), Some(b), _] => self.compile(weight).affine(b - a, a),
                [Some(a), _, Some(weight)] => self.compile(second).affine(weight, (1.0 - weight) * a),
                [_, Some(b), Some(weight)] => self.compile(first).affine(1.0 - weight, weight * b),
                _ => Program::mix([first, second, weight].map(|part| self.compile(part))),
            },
            other => self.mapped(self.image(other.sampler().expect("only images are left"))),
        }
    }

    /// The program of a step that reads texture coordinates.
    fn mapped(&self, step: Step) -> Program {
        let Some(projection) = self.projection.filter(|_| step.flags & OTHER_UVS == 0) else {
            return Program::new(step);
        };
        let step = Step { flags: step.flags | OTHER_UVS, numbers: PROJECTED << 16, ..step };
        Program { steps: vec![projection, step], slots: 0 }
    }

    fn image(&self, sampler: ImageSampler) -> Step {
        let Some((start, format)) = self.atlas.place(self.scene, &sampler) else {
            return Step { colors: [Vec3::ONE; 2], ..Step::default() };
        };
        let [along_u, along_v] = sampler.wrap.map(|wrap| match wrap {
            Wrap::Repeat => 0,
            Wrap::Mirror => MIRROR,
            Wrap::Clamp => CLAMP,
            Wrap::Black => CLAMP | BLACK,
        });
        let filter = if sampler.interpolation == Interpolation::Nearest { NEAREST } else { 0 };
        let image = &self.scene[sampler.image];
        Step {
            flags: format | filter | along_u | along_v << 1 | if sampler.uv_set == 0 { 0 } else { OTHER_UVS },
            start,
            size: UVec2::new(image.width, image.height),
            to_uv: columns(sampler.to_uv),
            numbers: sampler.uv_set << 16,
            ..Step::default()
        }
    }
}

fn columns(map: Affine2) -> [Vec2; 3] {
    [map.matrix2.x_axis, map.matrix2.y_axis, map.translation]
}
