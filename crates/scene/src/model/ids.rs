//! Typed indices into the lists of a [`Scene`].

use std::ops::{Index, IndexMut};

use super::{Grid, Image, Material, Medium, Mesh, Scene, Texture};

macro_rules! id {
    ($id:ident, $item:ident, $list:ident, $add:ident) => {
        #[doc = concat!("An index into [`Scene::", stringify!($list), "`].")]
        #[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, serde::Serialize)]
        pub struct $id(pub u32);

        impl $id {
            /// The position in the list.
            pub fn index(self) -> usize {
                self.0 as usize
            }
        }

        impl Scene {
            #[doc = concat!("Appends to [`Scene::", stringify!($list), "`] and returns the new id.")]
            pub fn $add(&mut self, item: $item) -> $id {
                self.$list.push(item);
                $id(self.$list.len() as u32 - 1)
            }
        }

        impl Index<$id> for Scene {
            type Output = $item;

            fn index(&self, id: $id) -> &$item {
                &self.$list[id.index()]
            }
        }

        impl IndexMut<$id> for Scene {
            fn index_mut(&mut self, id: $id) -> &mut $item {
                &mut self.$list[id.index()]
            }
        }
    };
}

id!(MeshId, Mesh, meshes, add_mesh);
id!(MaterialId, Material, materials, add_material);
id!(TextureId, Texture, textures, add_texture);
id!(MediumId, Medium, media, add_medium);
id!(GridId, Grid, grids, add_grid);
id!(ImageId, Image, images, add_image);
