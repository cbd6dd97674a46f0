// `raywarp_kernel`, but for its cells, workgroups and textures.

fn is_native() -> bool { false }

#[intrinsic] fn regroup(key: u32) {}

#[intrinsic] fn print_value<T>(piece: u32, value: &T) {}

struct Spec<T>(T);

struct Table<T>(&[T]);

impl<T> Deref for Table<T> { fn deref(&self) -> &[T] { self.0 } }

struct Dyn<T>(&T);

impl<T> Dyn<T> { fn get(&self) -> &T { self.0 } }

/// The reference points at a tuple, which holds a reference to each item.
struct DynList<T>(&T);

#[intrinsic] fn item_count<T>(items: &T) -> u32 {}
#[intrinsic] fn visit_item<T, F, R>(items: &T, index: u32, visit: F) -> R {}

impl<T> DynList<T> {
    fn len(&self) -> usize { item_count(self.0) as usize }
    fn is_empty(&self) -> bool { item_count(self.0) == 0 }
    fn with<R>(&self, index: usize, visit: impl FnOnce(&T) -> R) -> Option<R> {
        if self.is_empty() { None } else if index < self.len() { Some(visit_item(self.0, index as u32, visit)) } else { None }
    }
}

/// Holds its position among the launch's natives.
struct Native<T>(Spec<u32>);

#[intrinsic] fn call_native<I, O>(operation: u32, input: I) -> O {}

impl<T> Native<T> { fn call<I, O>(&self, function: u32, input: I) -> O { call_native(self.0.0 << 8 | function, input) } }

struct Accelerator(Table<u32>);

struct Intersection { t: f32, u: f32, v: f32, placement: u32, triangle: u32 }

#[intrinsic] fn ray_query(accelerator: &[u32], ray: (Vec3, Vec3, f32, u32)) -> (u32, Intersection) {}

impl Accelerator {
    fn trace(&self, origin: Vec3, direction: Vec3, t_max: f32, any_hit: bool) -> Option<Intersection> {
        let (kind, found) = ray_query(self.0.0, (origin, direction, t_max, any_hit as u32));
        if kind != 0 && found.t < t_max { Some(found) } else { None }
    }
}

struct Stack<T, const N: usize> { items: [T; N], len: u32 }

impl<T, const N: usize> Stack<T, N> {
    fn new() -> Self { Self { items: uninitialised(), len: 0 } }
    fn len(&self) -> usize { self.len as usize }
    fn is_empty(&self) -> bool { self.len == 0 }
    fn clear(&mut self) { self.len = 0; }
    fn push(&mut self, value: T) {
        assert!(self.len < N as u32, "the stack is full");
        *element_unchecked(&mut self.items, self.len) = value;
        self.len += 1;
    }
    fn pop(&mut self) -> Option<T> {
        if self.len == 0 { None } else { self.len -= 1; Some(*element_unchecked(&mut self.items, self.len)) }
    }
}

impl<T, const N: usize> Default for Stack<T, N> { fn default() -> Self { Self::new() } }

fn element_unchecked<T>(slice: &mut [T], i: u32) -> &mut T { &mut subslice(slice, i, 1)[0] }

struct Union<const N: usize>([u32; N]);

#[intrinsic] fn read_union<U, T>(union: &U) -> T {}
#[intrinsic] fn write_union<U, T>(union: &mut U, offset: u32, allowed: u32, value: T) {}

impl<const N: usize> Union<N> {
    fn new<T>(value: T) -> Self { let mut union: Self = uninitialised(); union.set(value); union }
    fn get<T>(&self) -> T { read_union(self) }
    fn set<T>(&mut self, value: T) { write_union(self, 0, 1, value) }
    fn set_at<T>(&mut self, offset: u32, value: T, allowed: u32) { write_union(self, offset, allowed, value) }
}
