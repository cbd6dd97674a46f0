//! Groups of shapes, and their copies in the world.

use std::collections::HashMap;

use glam::Affine3A;

use super::{InvalidScene, Scene, Shape};

/// Identifies the group of the shapes that have it as their [`Shape::group`]. Any number will do.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, serde::Serialize)]
pub struct GroupId(pub u32);

/// A copy of every shape of a group.
#[derive(Clone, Copy, Debug, PartialEq, serde::Serialize)]
pub struct Instance {
    /// The group that is copied. It may have no shapes.
    pub group: GroupId,
    /// The group's space to world space. It may mirror, stretch and shear shapes of every kind.
    pub to_world: Affine3A,
}

impl Instance {
    /// The ungrouped shape, in world space, that this instance makes of one of its group's shapes.
    pub fn place(&self, shape: &Shape) -> Shape {
        Shape { to_world: self.to_world * shape.to_world, group: None, ..*shape }
    }
}

impl Scene {
    /// The most shapes that [`Self::place_grouped_emitters`] makes.
    pub const MAX_PLACED_EMITTERS: usize = 1 << 22;

    /// The indices in [`Self::shapes`] of each group's shapes, in ascending order.
    pub fn groups(&self) -> HashMap<GroupId, Vec<usize>> {
        let mut groups = HashMap::<_, Vec<_>>::new();
        for (index, shape) in self.shapes.iter().enumerate() {
            if let Some(group) = shape.group {
                groups.entry(group).or_default().push(index);
            }
        }
        groups
    }

    /// Every shape that the world holds, in world space, with its index in [`Self::shapes`]: first the
    /// ungrouped shapes, and then the copies that each instance makes.
    pub fn placed_shapes(&self) -> impl Iterator<Item = (usize, Shape)> {
        let groups = self.groups();
        let copies = self.instances.iter().flat_map(move |instance| {
            let members = groups.get(&instance.group).cloned().unwrap_or_default();
            members.into_iter().map(|index| (index, instance.place(&self.shapes[index])))
        });
        self.shapes.iter().copied().enumerate().filter(|(_, shape)| shape.group.is_none()).chain(copies)
    }

    /// Replaces each emitting shape of a group by an ungrouped shape for each instance, since every light
    /// must be a shape of its own. Other shapes keep their indices. [`load`](crate::load) does this.
    pub fn place_grouped_emitters(&mut self) -> Result<(), InvalidScene> {
        let mut emitters = HashMap::<_, Vec<_>>::new();
        for (index, shape) in self.shapes.iter_mut().enumerate() {
            if let (Some(group), Some(_)) = (shape.group, shape.emission) {
                emitters.entry(group).or_default().push((index, *shape));
                // If the group has no instance, nothing replaces this shape, and it must not emit.
                shape.emission = None;
            }
        }
        let of = |instance: &Instance| emitters.get(&instance.group).map_or(&[][..], Vec::as_slice);
        let (count, limit) = (self.instances.iter().map(|i| of(i).len()).sum(), Self::MAX_PLACED_EMITTERS);
        if limit < count {
            let problem = format!("they hold {count} emitting shapes, and the limit is {limit}");
            return Err(InvalidScene { part: "instances".into(), problem });
        }
        for (number, instance) in self.instances.iter().enumerate() {
            for (index, emitter) in of(instance) {
                let placed = instance.place(emitter);
                let part = || format!("emitting shape {index} in instance {number}");
                placed.check(self).map_err(|problem| InvalidScene { part: part(), problem })?;
                match self.shapes[*index].group {
                    Some(_) => self.shapes[*index] = placed,
                    None => self.shapes.push(placed),
                }
            }
        }
        Ok(())
    }
}
