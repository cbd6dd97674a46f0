//! Trait objects: made in a kernel, or bound through `Dyn` and `DynList`.

use std::sync::Arc;

use raywarp_kernel::{Bindings, Buffer, Data, Dyn, DynList, Linkable, Spec, Stack, Table, kernel};

use super::{KERNELS, compared, devices, run};

pub trait Named {
    fn code(&self) -> u32 {
        7
    }
}

pub trait Random {
    fn next(&mut self) -> u32;
}

pub trait Shade: Named + Linkable {
    fn shade(&self, x: u32, random: &mut dyn Random) -> u32;

    fn accumulate(&self, x: &u32, sums: &mut [u32; 8]) {
        sums[*x as usize % 8] += self.code();
    }
}

impl dyn Shade + '_ {
    fn twice(&self, x: u32, random: &mut dyn Random) -> u32 {
        shade_with(self, shade_with(self, x, random), random)
    }
}

fn shade_with(item: &dyn Shade, x: u32, random: &mut dyn Random) -> u32 {
    Shade::shade(item, x, random)
}

fn code_of<T: Named + ?Sized>(item: &T) -> u32 {
    item.code()
}

pub struct Counter(pub u32);

impl Random for Counter {
    fn next(&mut self) -> u32 {
        self.0 += 1;
        self.0
    }
}

#[derive(Bindings, Linkable)]
pub struct Unit;

impl Named for Unit {}

impl Shade for Unit {
    fn shade(&self, x: u32, _: &mut dyn Random) -> u32 {
        x + 1
    }
}

#[derive(Clone, Copy, Data, Linkable)]
enum Step {
    Up(u32),
    Random,
}

impl Named for Step {}

impl Shade for Step {
    fn shade(&self, x: u32, random: &mut dyn Random) -> u32 {
        match self {
            Self::Up(step) => x + step,
            Self::Random => x + random.next(),
        }
    }
}

#[derive(Bindings, Linkable)]
struct Lookup {
    table: Table<u32>,
    is_doubled: Spec<bool>,
    offset: u32,
}

impl Named for Lookup {
    fn code(&self) -> u32 {
        self.offset
    }
}

impl Shade for Lookup {
    fn shade(&self, x: u32, _: &mut dyn Random) -> u32 {
        let value = self.table[x as usize % self.table.len()] + self.offset;
        if self.is_doubled.0 { 2 * value } else { value }
    }

    fn accumulate(&self, _: &u32, sums: &mut [u32; 8]) {
        sums.fill(self.offset);
    }
}

#[derive(Bindings, Linkable)]
struct Repeat<T, const N: u32>(T);

impl<T, const N: u32> Named for Repeat<T, N> {}

impl<T: Shade, const N: u32> Shade for Repeat<T, N> {
    fn shade(&self, x: u32, random: &mut dyn Random) -> u32 {
        (0..N).fold(x, |x, _| self.0.shade(x, random))
    }
}

/// An object that may hold others of its own type, and keeps an array across the calls to them.
#[derive(Bindings, Linkable)]
struct Sum(Dyn<dyn Shade>, DynList<dyn Shade>);

impl Named for Sum {}

impl Shade for Sum {
    fn shade(&self, x: u32, random: &mut dyn Random) -> u32 {
        let mut terms = Stack::<u32, 8>::new();
        terms.push(shade_with(self.0.get(), x, random));
        for index in 0..self.1.len() {
            self.1.with(index, |item| terms.push(shade_with(item, x, random)));
        }
        let mut sum = 0;
        while let Some(term) = terms.pop() {
            sum = 3 * sum + term;
        }
        sum
    }
}

fn items() -> Vec<Arc<dyn Shade>> {
    let lookup =
        |is_doubled| Lookup { table: vec![5, 50, 500].into(), is_doubled: Spec(is_doubled), offset: 3 };
    let sum = |first: Arc<dyn Shade>, rest: &[Arc<dyn Shade>]| -> Arc<dyn Shade> {
        Arc::new(Sum(Dyn::new(first), rest.iter().cloned().collect()))
    };
    let inner = sum(Arc::new(Step::Random), &[Arc::new(lookup(true)), Arc::new(Unit)]);
    vec![
        Arc::new(Unit),
        Arc::new(Step::Up(10)),
        Arc::new(lookup(false)),
        Arc::new(Repeat::<_, 2>(Unit)),
        Arc::new(Repeat::<_, 3>(Unit)),
        Arc::new(Repeat::<_, 2>(Repeat::<_, 2>(Step::Random))),
        sum(inner.clone(), &[inner, sum(Arc::new(Unit), &[])]),
    ]
}

fn exercise(item: &dyn Shade, i: u32) -> [u32; 4] {
    let (mut random, mut sums) = (Counter(i), [0; 8]);
    item.accumulate(&i, &mut sums);
    let named: &dyn Named = item;
    [item.twice(i, &mut random), random.0, sums[1], named.code() + code_of(item)]
}

#[kernel]
fn one(i: u32, item: &Dyn<dyn Shade>, after: u32, out: &mut ([u32; 4], u32)) {
    *out = (exercise(item.get(), i), after);
}

#[test]
fn each_concrete_type_gets_its_own_program() {
    for device in devices() {
        for item in items().into_iter().map(Dyn::new) {
            let mut out = Buffer::zeroed(3);
            device.launch(3, one::call(&item, 9, &mut out)).unwrap();
            let expected = [0, 1, 2].map(|i| (exercise(item.get(), i), 9));
            assert_eq!(out.read().unwrap(), expected, "{item:?} on {}", device.name());
        }
    }
}

#[kernel]
fn many(i: u32, list: &DynList<dyn Shade>, after: Spec<u32>, out: &mut (Option<[u32; 4]>, u32)) {
    let found = list.with(i as usize % 8, |item| exercise(item, i));
    *out = (found, if list.is_empty() { after.0 } else { list.len() as u32 });
}

#[test]
fn an_index_chooses_among_the_items_of_a_list() {
    let launch = |list: DynList<dyn Shade>| {
        compared(24, &list, |list, out| many::call(list, Spec(99), out), PartialEq::eq)
    };
    let results = launch(items().into_iter().collect());
    assert_eq!(results[1], (Some([21, 1, 7, 14]), 7));
    assert_eq!(results[7], (None, 7));
    assert_eq!(launch(DynList::default()), [(None, 99); 24]);
}

#[kernel]
fn made_in_place(i: u32, out: &mut u32) {
    let (first, second) = (Step::Up(100), Step::Random);
    let step: &dyn Shade = if i == 0 { &first } else { &second };
    let unit: Option<&dyn Shade> = if i < 2 { Some(&Unit) } else { None };
    let mut random = Counter(10);
    *out = step.shade(i, &mut random) + unit.map_or(0, |unit| unit.shade(1000, &mut random));
}

#[test]
fn a_reference_coerces_to_a_trait_object() {
    assert_eq!(run(3, made_in_place::call), [1101, 1013, 13]);
}

#[test]
fn an_object_shows_its_type() {
    let item = Dyn::<dyn Shade>::new(Arc::new(Repeat::<_, 2>(Unit)));
    assert_eq!(format!("{item:?}"), "Dyn(it::rust::objects::Repeat<it::rust::objects::Unit, 2>)");
}
