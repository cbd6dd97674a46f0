//! Facts about the real `std`, `glam` and `raywarp_kernel`, of which the prelude is a flat and partial copy.

use std::collections::{HashMap, HashSet};
use std::sync::LazyLock;

/// The crates that the prelude stands for.
pub const CRATES: [&str; 6] = ["std", "core", "glam", "half", "raywarp_kernel", "raywarp"];

/// The help for a name that the prelude lacks.
pub const LISTED: &str = "docs/callable.md lists what kernels have of `std` and `glam`";

/// The module whose names are in scope everywhere.
pub const STD_PRELUDE: &str = "prelude";

/// The traits of [`STD_PRELUDE`] that have methods which the prelude lacks.
pub const TRAITS: [&str; 4] = ["Iterator", "DoubleEndedIterator", "Ord", "PartialOrd"];

/// The types that the prelude has whole, so that `members.txt` does not list them.
pub const WHOLE: [&str; 13] = [
    "Accelerator",
    "AtomicF32",
    "Dyn",
    "DynList",
    "Native",
    "Stack",
    "StorageTexture",
    "Subgroup",
    "SyncCell",
    "Texture",
    "Texture3d",
    "Union",
    "Workgroup",
];

/// Modules, and the names of the prelude that a glob import of each brings.
pub const EXPORTS: &[(&str, &str)] = &[
    (
        STD_PRELUDE,
        "AsRef Clone Copy Default DoubleEndedIterator Drop Eq Err ExactSizeIterator From Into IntoIterator Iterator \
         None Ok Option Ord PartialEq PartialOrd Result Some TryFrom TryInto drop",
    ),
    (
        "std core",
        "array clone cmp convert default f32 f64 iter marker mem num ops option prelude result sync",
    ),
    ("array", "TryFromSliceError from_fn"),
    ("atomic", "AtomicI32 AtomicI64 AtomicU32 AtomicU64 Ordering"),
    ("clone", "Clone"),
    ("cmp", "Eq Ord PartialEq PartialOrd Reverse max max_by max_by_key min min_by min_by_key"),
    ("convert", "AsRef From Into TryFrom TryInto identity"),
    ("default", "Default"),
    (
        "glam f32 f64",
        "Affine2 Affine3 Affine3A BVec2 BVec3 BVec3A BVec4 BVec4A DAffine2 DAffine3 DMat2 DMat3 DMat4 DQuat \
         DVec2 DVec3 DVec4 EulerRot FloatExt IVec2 IVec3 IVec4 Mat2 Mat3 Mat3A Mat4 Quat UVec2 UVec3 UVec4 \
         Vec2 Vec3 Vec3A Vec4 \
         bvec2 bvec3 bvec4 camera dcamera dmat2 dmat3 dmat4 dquat dvec2 dvec3 dvec4 ivec2 ivec3 ivec4 mat2 mat3 mat3a \
         mat4 quat swizzles uvec2 uvec3 uvec4 vec2 vec3 vec3a vec4",
    ),
    ("glam swizzles", "Vec2Swizzles Vec3Swizzles Vec4Swizzles"),
    ("half kernel raywarp_kernel", "f16"),
    (
        "iter",
        "Chain Copied DoubleEndedIterator Enumerate ExactSizeIterator Filter IntoIterator Iterator Peekable Product \
         Rev Skip StepBy Sum Take Zip",
    ),
    (
        "kernel raywarp_kernel",
        "Accelerator AtomicF32 Cell Cells Dyn DynList Intersection LaneBits LaneNumber Native Spec Stack StorageTexture Subgroup \
         SyncCell Table Texture Texture3d Union Workgroup add_with_carry fence glam is_native regroup",
    ),
    ("marker", "Copy PhantomData"),
    ("mem", "drop replace swap take"),
    ("num", "FpCategory TryFromIntError Wrapping"),
    (
        "ops",
        "Add AddAssign BitAnd BitAndAssign BitOr BitOrAssign BitXor BitXorAssign Deref DerefMut Div DivAssign Drop Index \
         IndexMut Mul MulAssign Neg Not Range RangeFrom RangeFull RangeInclusive RangeTo RangeToInclusive Rem RemAssign \
         Shl ShlAssign Shr ShrAssign Sub SubAssign",
    ),
    ("option", "Option"),
    ("result", "Result"),
    ("raywarp", "kernel"),
    ("sync", "atomic"),
];

fn lists(words: &str, word: &str) -> bool {
    words.split(' ').any(|listed| listed == word)
}

/// For each name in [`EXPORTS`], the modules that have it.
static HOMES: LazyLock<HashMap<&str, Vec<&str>>> = LazyLock::new(|| {
    let mut homes = HashMap::<_, Vec<_>>::new();
    for (modules, names) in EXPORTS {
        names.split(' ').for_each(|name| homes.entry(name).or_default().extend(modules.split(' ')));
    }
    homes
});

/// Whether a path may pass through a module of this name.
pub fn is_module(name: &str) -> bool {
    static MODULES: LazyLock<HashSet<&str>> = LazyLock::new(|| HOMES.values().flatten().copied().collect());
    MODULES.contains(name)
}

/// Whether `use module::*` brings `name`.
pub fn exports(module: &str, name: &str) -> bool {
    HOMES.get(name).is_some_and(|modules| modules.contains(&module))
}

/// Whether any of the modules has `name`.
pub fn is_importable(name: &str) -> bool {
    HOMES.contains_key(name)
}

/// How a member takes `self`.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Receiver {
    /// It is a constant, or a function that is no method.
    Absent,
    Value,
    Reference {
        mutable: bool,
    },
}

/// For each name, the types and traits that have such a member, and its receiver there.
static MEMBERS: LazyLock<HashMap<&str, Vec<(&str, Receiver)>>> = LazyLock::new(|| {
    let mut members = HashMap::<_, Vec<_>>::new();
    for line in include_str!("members.txt").lines() {
        let [owners, receiver, names] = Vec::from_iter(line.split(" | "))[..] else { continue };
        let receiver = match receiver {
            "path" => Receiver::Absent,
            "self" => Receiver::Value,
            borrow => Receiver::Reference { mutable: borrow == "&mut" },
        };
        names.split(' ').for_each(|name| members.entry(name).or_default().push((owners, receiver)));
    }
    members
});

/// The receiver of a stable member that a type has of its own, or that a trait declares.
pub fn member(owner: &str, name: &str) -> Option<Receiver> {
    MEMBERS.get(name)?.iter().find(|(owners, _)| lists(owners, owner)).map(|&(_, receiver)| receiver)
}

/// The types and traits whose members are listed, each as often as it has members.
pub fn owners() -> impl Iterator<Item = &'static str> {
    MEMBERS.values().flatten().flat_map(|(owners, _)| owners.split(' '))
}

/// Whether `name` is one of the methods that glam's swizzle trait has for vectors of this length.
pub fn is_swizzle(length: usize, name: &str) -> bool {
    let components = name.strip_prefix("with_").unwrap_or(name);
    (2..=4).contains(&components.len())
        && components.chars().all(|component| "xyzw"[..length].contains(component))
}

/// Whether an inherent member in the prelude is a real one, and not a helper.
pub fn has_member(owner: &str, name: &str) -> bool {
    WHOLE.contains(&owner) || member(owner, name).is_some()
}
