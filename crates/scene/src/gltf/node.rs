//! The node hierarchy, and the meshes that it places.

use std::collections::HashMap;
use std::sync::Arc;

use glam::{DAffine3, DMat4, DQuat, DVec3, DVec4, Mat4, Vec4};
use raywarp_files::Result;

use super::Reader;
use super::document::Item;
use super::json::{Int, Node, Primitive};
use super::primitive::{FAN, MeshKey, TRIANGLES};
use crate::stage::make_invertible;
use crate::{Geometry, GroupId, Instance, MeshId, Shape};

/// A mesh of the file in one pose, with the transform of each of its placements.
pub struct Group {
    shapes: Vec<Shape>,
    placements: Vec<DAffine3>,
    /// The memory that each placement takes, in bytes. Emitters are copied for each.
    cost: usize,
}

impl<'a> Reader<'a> {
    /// Computes the transform of every node. It returns the nodes of the file's scene, and then the visible ones among
    /// them.
    pub(super) fn walk_nodes(&mut self) -> Result<(Vec<usize>, Vec<usize>)> {
        let nodes = &self.root.nodes;
        let part = |index| self.document.part("nodes", index);
        let mut has_parent = vec![false; nodes.len()];
        for (index, node) in nodes.iter().enumerate() {
            for &child in &node.children {
                let (_, child) = part(index).follow("nodes", nodes, child)?;
                if std::mem::replace(&mut has_parent[child.index], true) {
                    return Err(child.invalid("it is a child twice"));
                }
            }
        }
        // Some files have nodes, but no scene to hold them.
        let mut in_scene: Vec<bool> =
            has_parent.iter().map(|&child| !child && self.root.scenes.is_empty()).collect();
        if !self.root.scenes.is_empty() {
            let (scene, part) = self.document.part("scene", 0).follow(
                "scenes",
                &self.root.scenes,
                self.root.scene.unwrap_or_default(),
            )?;
            for &node in &scene.nodes {
                in_scene[part.follow("nodes", nodes, node)?.1.index] = true;
            }
        }

        let (mut transforms, mut is_visible) = (vec![None; nodes.len()], vec![true; nodes.len()]);
        let roots = (0..nodes.len()).filter(|&index| !has_parent[index]);
        let mut pending: Vec<_> = roots.map(|index| (index, DAffine3::IDENTITY)).collect();
        while let Some((index, parent)) = pending.pop() {
            let node = &nodes[index];
            let to_world = parent * local_transform(node);
            if !to_world.as_affine3a().is_finite() {
                return Err(part(index).invalid("its transform is not finite"));
            }
            transforms[index] = Some(to_world);
            is_visible[index] &= node.extensions.visibility.visible;
            for &Int(child) in &node.children {
                in_scene[child] |= in_scene[index];
                is_visible[child] = is_visible[index];
                pending.push((child, to_world));
            }
        }
        if let Some(stray) = transforms.iter().position(Option::is_none) {
            return Err(part(stray).invalid("it or one of its ancestors contains itself"));
        }
        self.transforms = transforms.into_iter().flatten().collect();
        let all = Vec::from_iter((0..nodes.len()).filter(|&index| in_scene[index]));
        let visible = all.iter().copied().filter(|&index| is_visible[index]).collect();
        Ok((all, visible))
    }

    /// Gathers the meshes of `nodes`, and plans their decoding.
    pub(super) fn groups(&mut self, nodes: &[usize]) -> Result<Vec<Group>> {
        let (mut groups, mut known) = (Vec::<Group>::new(), HashMap::new());
        for &index in nodes {
            let (node, part) = (&self.root.nodes[index], self.document.part("nodes", index));
            let Some(mesh) = node.mesh else { continue };
            let (json, mesh_part) = part.follow("meshes", &self.root.meshes, mesh)?;
            let own_weights =
                node.weights.as_ref().map(|all| all.iter().map(|it| it.to_bits()).collect::<Vec<_>>());
            let group = *known.entry((mesh, node.skin, own_weights)).or_insert(groups.len());
            let is_skinned = |it: &Primitive| it.attributes.contains_key("JOINTS_0");
            let skin = node.skin.filter(|_| json.primitives.first().is_some_and(is_skinned));
            if group == groups.len() {
                let weights = node.weights.as_ref().unwrap_or(&json.weights);
                let joints = skin.map_or(Ok(Arc::default()), |skin| self.joints(skin, part))?;
                let mut group =
                    Group { shapes: Vec::new(), placements: Vec::new(), cost: 2 * size_of::<DAffine3>() };
                for primitive in &json.primitives {
                    self.budget.spend(
                        16 + primitive.attributes.len() + primitive.targets.len(),
                        32,
                        mesh_part,
                    )?;
                    self.add_primitive(&mut group, primitive, weights, (skin, &joints), mesh_part)?;
                }
                groups.push(group);
            }
            // A skinned mesh is placed by its joints alone.
            let to_world = if skin.is_some() { DAffine3::IDENTITY } else { self.transforms[index] };
            self.add_placements(&mut groups[group], node, to_world, part)?;
        }
        Ok(groups)
    }

    fn add_primitive(
        &mut self,
        group: &mut Group,
        primitive: &'a Primitive,
        weights: &[f32],
        (skin, joints): (Option<Int>, &Arc<[Mat4]>),
        part: Item<'a>,
    ) -> Result<()> {
        if primitive.mode > FAN {
            return Err(part.invalid(format!("{} is not a primitive's mode", primitive.mode.0)));
        }
        let position = primitive.attributes.get("POSITION");
        let Some(&position) = position.filter(|_| primitive.mode >= TRIANGLES) else {
            self.scene.notice(&part.location(), "points and lines have no area, and are left out");
            return Ok(());
        };
        let has_plain_copy =
            part.follow("accessors", &self.root.accessors, position)?.0.buffer_view.is_some();
        if primitive.extensions.contains_key("KHR_draco_mesh_compression") && !has_plain_copy {
            let mut error = part.location().unsupported("a mesh in Draco (KHR_draco_mesh_compression)");
            error.message += "; export it without compression, or with meshopt's";
            return Err(error);
        }
        let appearance =
            self.appearance(primitive.material, primitive.attributes.contains_key("COLOR_0"), part)?;
        let key = MeshKey::new(primitive, weights, skin, appearance.required);
        let mesh = match self.mesh_ids.get(&key) {
            Some(&mesh) => mesh,
            None => {
                self.plans.push(self.plan(&key, joints.clone(), part)?);
                *self.mesh_ids.entry(key).or_insert(MeshId(self.plans.len() as u32 - 1))
            }
        };
        // This undercounts the renderer's copy of the mesh on purpose, since real files use a mesh some hundred times.
        let copy = size_of::<Shape>() + self.plans[mesh.index()].corners() / 3;
        self.budget.spend(1, copy, part)?;
        // Each instance of an emitter becomes a shape of its own, which shares the mesh.
        group.cost += if appearance.shape.emission.is_some() { size_of::<Shape>() } else { 0 };
        let material = primitive.material.and_then(|Int(index)| self.root.materials.get(index));
        let hides_back =
            material.is_none_or(|it| !it.double_sided && it.extensions.volume.thickness_factor <= 0.0);
        group.shapes.push(Shape { geometry: Geometry::Mesh(mesh), hides_back, ..appearance.shape });
        Ok(())
    }

    /// The transform from the mesh's space to world space, for each joint of a skin.
    fn joints(&mut self, skin: Int, by: Item) -> Result<Arc<[Mat4]>> {
        let (skin, part) = by.follow("skins", &self.root.skins, skin)?;
        self.budget.spend(skin.joints.len(), size_of::<Mat4>(), part)?;
        let binds =
            skin.inverse_bind_matrices.map(|index| self.accessor(index, &["MAT4"], part)).transpose()?;
        if binds.as_ref().is_some_and(|binds| binds.count < skin.joints.len()) {
            return Err(part.invalid("it has more joints than inverse bind matrices"));
        }
        let joint = |(index, &node): (usize, &Int)| {
            let to_world = DMat4::from(*part.follow("nodes", &self.transforms, node)?.0).as_mat4();
            Ok(binds.as_ref().map_or(to_world, |binds| to_world * binds.matrix(index)))
        };
        skin.joints.iter().enumerate().map(joint).collect()
    }

    fn add_placements(&self, group: &mut Group, node: &Node, to_world: DAffine3, part: Item) -> Result<()> {
        let attribute = |name: &str, shape| {
            let index = node.extensions.instancing.as_ref().and_then(|it| it.attributes.get(name));
            index.map(|&index| self.accessor(index, &[shape], part)).transpose()
        };
        let arrays =
            [attribute("TRANSLATION", "VEC3")?, attribute("ROTATION", "VEC4")?, attribute("SCALE", "VEC3")?];
        let counts = || arrays.iter().flatten().map(|array| array.count);
        if counts().min() != counts().max() {
            return Err(part.invalid("the attributes of its instances differ in length"));
        }
        let count = counts().next().unwrap_or(1);
        self.budget.spend(count, group.cost, part)?;
        for instance in 0..count {
            let value = |array: usize, default: Vec4| {
                arrays[array].as_ref().map_or(default, |array| array.vector(instance)).as_dvec4()
            };
            let local =
                trs(value(0, Vec4::ZERO).truncate(), value(1, Vec4::W), value(2, Vec4::ONE).truncate());
            if !(to_world * local).as_affine3a().is_finite() {
                return Err(part.invalid(format!("the transform of its instance {instance} is not finite")));
            }
            group.placements.extend(make_invertible(to_world * local));
        }
        Ok(())
    }

    /// Sets the scene's shapes and instances, with the file's point `origin` at zero.
    pub(super) fn place(&mut self, groups: &[Group], origin: DVec3) {
        let moved = |place: &DAffine3| (DAffine3::from_translation(-origin) * *place).as_affine3a();
        let (mut shapes, mut instances) = (Vec::new(), Vec::new());
        for (index, Group { shapes: members, placements, .. }) in groups.iter().enumerate() {
            let group = GroupId(index as u32);
            match &placements[..] {
                [] => {}
                [only] => {
                    shapes.extend(members.iter().map(|&shape| Shape { to_world: moved(only), ..shape }))
                }
                _ if members.is_empty() => {}
                _ => {
                    shapes.extend(members.iter().map(|&shape| Shape { group: Some(group), ..shape }));
                    instances
                        .extend(placements.iter().map(|place| Instance { group, to_world: moved(place) }));
                }
            }
        }
        (self.scene.shapes, self.scene.instances) = (shapes, instances);
    }
}

fn trs(translation: DVec3, rotation: DVec4, scale: DVec3) -> DAffine3 {
    DAffine3::from_scale_rotation_translation(
        scale,
        DQuat::from_vec4(rotation.normalize_or(DVec4::W)),
        translation,
    )
}

fn local_transform(node: &Node) -> DAffine3 {
    match &node.matrix {
        Some(matrix) => DAffine3::from_mat4(DMat4::from_cols_array(matrix)),
        None => trs(node.translation.into(), node.rotation.into(), node.scale.into()),
    }
}
