// Textures. Each holds the buffer that stands for it, and the position of its kind among the IR's.

struct Texture { texels: Table<u32>, kind: Spec<u32>, extent: UVec2 }
struct Texture3d { texels: Table<u32>, kind: Spec<u32>, extent: UVec3 }
struct StorageTexture { texels: Table<SyncCell<u32>>, kind: Spec<u32>, extent: UVec2 }

#[each($O: load|sample|store)]
#[intrinsic] fn texture_$O<T, I, O>(texels: &[T], input: I, kind: u32) -> O {}

#[each($T $N $Whole $Part: Texture 2 .extend(0) .extend(0.5), Texture3d 3 _ _)]
impl $T {
    fn size(&self) -> UVec$N { self.extent }
    fn load(&self, at: UVec$N) -> Vec4 {
        assert!(at.cmplt(self.extent).all(), "the texel is outside the texture");
        texture_load(self.texels.0, at$Whole, self.kind.0)
    }
    fn sample(&self, point: Vec$N) -> Vec4 { self.sample_level(point, 0.0) }
    fn sample_level(&self, point: Vec$N, level: f32) -> Vec4 { texture_sample(self.texels.0, (point$Part, level), self.kind.0) }
}

impl StorageTexture {
    fn size(&self) -> UVec2 { self.extent }
    fn store(&self, at: UVec2, value: Vec4) {
        assert!(at.cmplt(self.extent).all(), "the texel is outside the texture");
        texture_store(self.texels.0, (at.extend(0), value), self.kind.0)
    }
}
