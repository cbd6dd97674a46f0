//! Shapes and instances.

use std::collections::{HashMap, HashSet};
use std::mem::take;
use std::path::PathBuf;
use std::rc::Rc;

use glam::{Affine3A, DAffine3, Vec3};
use raywarp_files as files;
use raywarp_files::{Location, Result};

use super::Builder;
use super::directives::ShapeState;
use super::displacement::Displacement;
use super::geometry::quadric;
use super::parameters::{Parameter, Statement, Type};
use super::surfaces::curve::{self, Curve};
use super::surfaces::{self, Quadric, patch, subdivision};
use super::texture::Role;
use crate::assets::MeshRequest;
use crate::mesh::{self, Format};
use crate::stage::make_invertible;
use crate::{
    Boundary, Geometry, GroupId, ImageId, Instance, Material, MaterialId, Mesh, MeshId, Shape, TextureId,
};

/// A shape as its directive declares it. The names that it uses have not been looked up yet.
pub struct DeclaredShape {
    surface: Surface,
    to_world: DAffine3,
    shape_state: Rc<ShapeState>,
    alpha: Option<Rc<Parameter>>,
    at: Location,
}

enum Surface {
    Triangles(Mesh),
    /// A mesh, and the number of bilinear patches that it stands for.
    Patches(Mesh, usize),
    /// Curves that follow one another share a mesh.
    Curves(Vec<Curve>),
    File {
        path: PathBuf,
        named_at: Location,
        /// The displacement texture, and the length to which edges are refined.
        displacement: Option<(Rc<Parameter>, f32)>,
    },
    Quadric(Quadric, Affine3A),
}

/// The primitives that pbrt makes of a shape.
pub enum Faces {
    Triangles,
    /// This many patches, each of as many triangles as the others.
    Patches(usize),
    /// The triangles and quads of a PLY file.
    File(PathBuf),
    /// One quadric, with this area in its own space.
    Quadric(f32),
}

impl Faces {
    /// The number of triangles in each face of a mesh, in order. A PLY file is read again for this, since few shapes
    /// need it.
    pub fn sizes(&self, triangles: usize) -> Result<Vec<usize>> {
        Ok(match *self {
            Self::Triangles => vec![1; triangles],
            Self::Patches(count) => vec![triangles / count.max(1); count],
            Self::Quadric(_) => vec![triangles],
            Self::File(ref path) => {
                let file = Location::file(path);
                let sizes = mesh::ply_face_sizes(&files::read_unpacked(&file)?, &file)?;
                if sizes.iter().sum::<usize>() == triangles { sizes } else { vec![1; triangles] }
            }
        })
    }
}

/// The work that remains for a shape once the files are loaded.
pub struct PendingShape {
    at: Location,
    emitter: Option<Emitter>,
    displacement: Option<Displacement>,
    faces: Faces,
}

/// The area light of a shape.
pub struct Emitter {
    pub light: Rc<Statement>,
    pub image: Option<ImageId>,
    /// The share of the surface that emits.
    pub opacity: Option<TextureId>,
}

impl Builder {
    pub(super) fn declare_shape(&mut self, shape: &Statement, shape_state: &Rc<ShapeState>) -> Result<()> {
        self.read(shape, |this, shape| {
            let alpha = shape.find("alpha", Role::Float.types()).cloned();
            let Some(surface) = this.shape_surface(shape)? else { return Ok(()) };
            let Some(to_world) = this.invertible(shape.to_world, &shape.at) else { return Ok(()) };
            let mut declared = DeclaredShape {
                surface,
                to_world,
                shape_state: shape_state.clone(),
                alpha,
                at: shape.at.clone(),
            };
            if !this.declared.shapes.last_mut().is_some_and(|last| last.merge(&mut declared)) {
                this.declared.shapes.push(declared);
            }
            Ok(())
        })
    }

    /// Makes a transform invertible, since pbrt accepts one that flattens a shape. There is no result for one that
    /// leaves the shape no area.
    fn invertible(&mut self, to_world: DAffine3, at: &Location) -> Option<DAffine3> {
        if !to_world.as_affine3a().is_finite() {
            // The shape's own check will report this.
            return Some(to_world);
        }
        let thickened = make_invertible(to_world);
        if thickened.is_none() {
            self.scene.notice(at, "what a transform leaves no area is left out");
        }
        thickened
    }

    /// Reads the geometry of a shape. There is none if the shape has no surface.
    fn shape_surface(&mut self, shape: &Statement) -> Result<Option<Surface>> {
        let spend = |this: &mut Self, triangles: u64| this.sources.spend(triangles, &shape.at);
        Ok(Some(match shape.kind.as_str() {
            "trianglemesh" => {
                // Face indices are for Ptex.
                shape.ignore(&["faceIndices"]);
                let (mut mesh, triangles) = self.vertices_and_faces::<3>(shape)?;
                spend(self, (mesh.positions.len() + triangles.len()) as u64)?;
                mesh.triangles = triangles;
                let tangents = self.attribute::<Vec3, 3>(shape, "S", Type::Vector3, mesh.positions.len())?;
                mesh.tangents = tangents.map(|all| all.iter().map(|tangent| tangent.extend(1.0)).collect());
                Surface::Triangles(mesh)
            }
            "bilinearmesh" => {
                shape.ignore(&["faceIndices", "emissionfilename"]);
                let (mesh, patches) = self.vertices_and_faces::<4>(shape)?;
                spend(self, mesh.positions.len() as u64)?;
                Surface::Patches(
                    patch::tessellate(&mesh, &patches, |count| spend(self, count))?,
                    patches.len(),
                )
            }
            "loopsubdiv" => {
                shape.ignore(&["scheme"]);
                let (mesh, triangles) = self.vertices_and_faces::<3>(shape)?;
                let levels = shape.count("levels", 3)?;
                let size = (mesh.positions.len() + triangles.len()).max(1) as u64;
                spend(self, size.saturating_mul(4u64.saturating_pow(levels)))?;
                Surface::Triangles(subdivision::limit_surface(mesh.positions, triangles, levels))
            }
            "curve" => {
                let is_ribbon =
                    shape.choice("type", &[("flat", false), ("cylinder", false), ("ribbon", true)]);
                let curve = Curve::new(shape, self.tolerate(is_ribbon, "it is a cylinder") == Some(true))?;
                spend(self, curve.triangles(f32::INFINITY))?;
                self.scene.notice(&shape.at, "curves are drawn as tubes and strips of triangles");
                Surface::Curves(vec![curve])
            }
            "plymesh" => {
                let edge_length = shape.float("edgelength", 1.0)?;
                let filename = shape.require("filename", Type::String)?;
                let displacement =
                    shape.find("displacement", &[Type::Texture]).map(|it| (it.clone(), edge_length));
                Surface::File {
                    path: self.sources.named_by(filename)?,
                    named_at: filename.at.clone(),
                    displacement,
                }
            }
            "sphere" | "disk" | "cylinder" => {
                return Ok(quadric(shape)?.map(|(it, frame)| Surface::Quadric(it, frame)));
            }
            _ => {
                self.substitute(shape, "it is left out");
                return Ok(None);
            }
        }))
    }

    /// Adds the instances and the shapes to the scene, and asks for their files.
    pub(super) fn shapes(&mut self) -> Result<Vec<PendingShape>> {
        for (object, to_world) in take(&mut self.declared.instances) {
            let group = self.declared.objects.get(&object.name, &object.at)?;
            if let Some(to_world) = self.invertible(to_world, &object.at) {
                self.add_instance(Instance { group, to_world: to_world.as_affine3a() }, &object.at)?;
            }
        }
        let used: HashSet<GroupId> = self.scene.instances.iter().map(|instance| instance.group).collect();
        let mut shared = Tessellations::new();
        let mut shapes = take(&mut self.declared.shapes);
        shapes.retain(|declared| declared.shape_state.group.is_none_or(|group| used.contains(&group)));
        let tolerance = curve::tolerance(&Vec::from_iter(shapes.iter().flat_map(DeclaredShape::curves)));
        shapes.into_iter().map(|declared| self.place(declared, tolerance, &mut shared)).collect()
    }

    fn add_instance(&mut self, instance: Instance, at: &Location) -> Result<()> {
        self.scene.instances.push(instance);
        instance.check().map_err(|problem| at.invalid(problem))
    }

    /// Adds a shape to the scene. `tolerance` comes from [`curve::tolerance`].
    fn place(
        &mut self,
        DeclaredShape { surface, to_world, shape_state, alpha, at }: DeclaredShape,
        tolerance: f32,
        shared: &mut Tessellations,
    ) -> Result<PendingShape> {
        let material = self.current_material(&shape_state.material)?;
        let light = shape_state.light.clone().filter(|_| {
            let emits = shape_state.group.is_none() && self.scene[material] != Material::Null;
            if !emits {
                self.scene.notice(&at, "an object or an \"interface\" material does not emit, as in pbrt");
            }
            emits
        });
        let (inside, outside) =
            (self.medium(shape_state.inside.as_ref())?, self.medium(shape_state.outside.as_ref())?);
        let mut shape = Shape {
            flip_normals: shape_state.reversed,
            group: shape_state.group,
            boundary: (inside != outside).then_some(Boundary { inside, outside }),
            ..Shape::new(Geometry::Mesh(MeshId(u32::MAX)), to_world.as_affine3a(), material)
        };
        let opacity = alpha.map(|alpha| self.texture_of(&alpha, Role::Float)).transpose()?;
        let mut displacement = None;
        if let Surface::File { displacement: Some((texture, edge_length)), .. } = &surface {
            let (height, edge_length) =
                (self.texture_of(texture, Role::Float)?, edge_length * self.declared.edge_scale);
            if self.scene.follows_uv(height) {
                displacement = Some(Displacement { height, edge_length });
            } else {
                let cause = texture.at.unsupported("moving vertices by a texture that is not mapped by uv");
                self.scene.approximate(cause, "the mesh gets a bump map");
                shape.material = self.bumped(shape.material, height, &at)?;
            }
        }
        if let Some(opacity) = opacity {
            shape.material = self.masked(shape.material, opacity, &at)?;
        }

        let faces = match surface {
            Surface::Patches(_, count) => Faces::Patches(count),
            Surface::File { ref path, .. } if displacement.is_none() => Faces::File(path.clone()),
            Surface::Quadric(quadric, frame) => Faces::Quadric(quadric.area(frame)),
            _ => Faces::Triangles,
        };
        let emitter = light.map(|light| Ok(Emitter { image: self.light_image(&light)?, light, opacity }));
        let emitter = emitter.transpose()?;
        match surface {
            Surface::Triangles(mesh) | Surface::Patches(mesh, _) => {
                shape.geometry = self.add_mesh(mesh, &at)?
            }
            Surface::Curves(curves) => {
                shape.geometry = self.add_mesh(curve::tessellate(&curves, tolerance), &at)?
            }
            Surface::File { path, named_at, .. } => self.assets.mesh(MeshRequest {
                shape: self.scene.shapes.len(),
                path,
                format: Format::Ply,
                part: 0,
                flip_v: false,
                flat: false,
                smooth: false,
                mirror_inverts: false,
                named_at,
            }),
            Surface::Quadric(quadric, frame) => {
                // In pbrt a mirroring transform turns a quadric inside out, but does not change the side that emits.
                shape.flip_normals ^= emitter.is_none() && to_world.matrix3.determinant() < 0.0;
                shape.to_world *= frame;
                self.place_quadric(&mut shape, quadric, emitter.as_ref(), shared, &at)?;
            }
        }
        self.scene.shapes.push(shape);
        Ok(PendingShape { at, emitter, displacement, faces })
    }

    pub(super) fn add_mesh(&mut self, mesh: Mesh, at: &Location) -> Result<Geometry> {
        mesh.check().map_err(|problem| at.invalid(problem))?;
        Ok(Geometry::Mesh(self.scene.add_mesh(mesh)))
    }

    /// Gives a shape the exact geometry of a quadric if the model has it, and otherwise triangles.
    fn place_quadric(
        &mut self,
        shape: &mut Shape,
        quadric: Quadric,
        emitter: Option<&Emitter>,
        shared: &mut Tessellations,
        at: &Location,
    ) -> Result<()> {
        // The scene model's disk has other texture coordinates than pbrt's.
        let exact =
            quadric.whole().filter(|&it| it != Geometry::Disk || !self.reads_uv(shape.material, emitter));
        let is_stretched = !quadric.keeps_form(shape.to_world);
        match exact {
            Some(geometry) if !is_stretched || emitter.is_none() && shape.group.is_none() => {
                shape.geometry = geometry;
                if geometry == Geometry::Sphere {
                    // pbrt's v runs from the lower pole.
                    shape.to_world *= Affine3A::from_scale(Vec3::new(1.0, 1.0, -1.0));
                }
                if is_stretched {
                    // The scene's own objects are numbered upwards from 0, so this group counts down.
                    let group = GroupId(u32::MAX - self.scene.shapes.len() as u32);
                    shape.group = Some(group);
                    self.add_instance(Instance { group, to_world: take(&mut shape.to_world) }, at)?;
                }
            }
            _ => {
                let mesh = match shared.get(&quadric.key()) {
                    Some(&mesh) => mesh,
                    None => self.scene.add_mesh(quadric.tessellate()),
                };
                self.sources.spend(self.scene[mesh].triangles.len() as u64, at)?;
                shared.insert(quadric.key(), mesh);
                shape.geometry = Geometry::Mesh(mesh);
            }
        }
        Ok(())
    }

    /// Whether `test` holds for a material or for one inside it.
    fn any_part(&self, id: MaterialId, test: &impl Fn(&Material) -> bool) -> bool {
        test(&self.scene[id]) || self.scene[id].children().into_iter().any(|child| self.any_part(child, test))
    }

    /// Whether the appearance of a shape depends on its texture coordinates, or on their derivatives.
    fn reads_uv(&self, id: MaterialId, emitter: Option<&Emitter>) -> bool {
        emitter.is_some_and(|emitter| emitter.image.is_some())
            || self.any_part(id, &|material| {
                let roughnesses = match *material {
                    Material::Conductor { roughness, .. } | Material::Dielectric { roughness, .. } => {
                        [roughness, None]
                    }
                    Material::CoatedConductor { roughness, coat, .. } => [roughness, coat.roughness],
                    Material::CoatedDiffuse { coat, .. } => [coat.roughness, None],
                    _ => [None; 2],
                };
                roughnesses.iter().flatten().any(|rough| rough.alpha_u != rough.alpha_v)
                    || material.textures().into_iter().any(|texture| self.value_of(texture).is_none())
            })
    }

    /// Completes the shapes, once their meshes and images are loaded.
    pub(super) fn finish_shapes(&mut self, placed: &[PendingShape]) -> Result<()> {
        let mut oriented = HashSet::new();
        for (index, PendingShape { at, emitter, displacement, faces }) in placed.iter().enumerate() {
            if let Some(displacement) = displacement {
                self.displace(index, displacement, at)?;
            }
            if let Some(emitter) = emitter {
                self.emit(index, emitter)?;
            }
            let shape = self.scene.shapes[index];
            shape.check(&self.scene).map_err(|problem| at.invalid(problem))?;
            if let Geometry::Mesh(mesh) = shape.geometry {
                if self.scene[mesh].uvs.is_none() && self.reads_uv(shape.material, emitter.as_ref()) {
                    let sizes = faces.sizes(self.scene[mesh].triangles.len())?;
                    surfaces::set_default_uvs(&mut self.scene[mesh], &sizes);
                }
                // For media and bump maps, the scene model takes a triangle's side from its winding, and pbrt from its
                // shading normals.
                let is_bumpy = |material: &Material| matches!(material, Material::BumpMap { .. });
                if (shape.boundary.is_some() || self.any_part(shape.material, &is_bumpy))
                    && oriented.insert(mesh)
                {
                    surfaces::wind_by_normals(&mut self.scene[mesh]);
                }
            }
            if let Some(emitter) = emitter
                && emitter.light.float("power", -1.0)? > 0.0
            {
                self.spread_power(index, faces, at)?;
            }
        }
        Ok(())
    }
}

/// The mesh of each [`Quadric::key`].
type Tessellations = HashMap<[u32; 4], MeshId>;

impl DeclaredShape {
    /// Merges `next` into this shape if both are curves and alike in all else, and says whether it did.
    fn merge(&mut self, next: &mut Self) -> bool {
        let alike = Rc::ptr_eq(&self.shape_state, &next.shape_state)
            && self.to_world == next.to_world
            && self.alpha.is_none()
            && next.alpha.is_none();
        let (Surface::Curves(curves), Surface::Curves(more), true) =
            (&mut self.surface, &mut next.surface, alike)
        else {
            return false;
        };
        curves.append(more);
        true
    }

    fn curves(&self) -> &[Curve] {
        if let Surface::Curves(curves) = &self.surface { curves } else { &[] }
    }
}
