//! Tests of what the crate's API promises whatever it is given. The results of kernels are compared with the
//! interpreter's, on each instruction set, by the tests of `raywarp-runtime`.

use raywarp_compiler::ir::{Module, VerifiedModule};
use raywarp_kernel::{Gang, GangFunctions};
use raywarp_simd::{Arguments, Error, InstructionSet, Kernel, Memory, Variant, Worker};

/// Looks each thread up in a table, and adds a uniform to what a native makes of the entry.
const LOOKUP: &str = "
    uniforms 1
    memory @table read 1
    memory @out own 1
    entry fn main(%i:u32) {
      %entry:u32 = load @table[%i]
      %doubled:u32 = foreign 0 %entry
      %sum:u32 = add %doubled, $0
      store @out[%i] %sum
    }";

struct Doubler;

impl GangFunctions for Doubler {
    fn call(&self, _: u32, gang: &mut Gang) {
        gang.each_lane().for_each(|lane| gang.output(lane, 2 * gang.input::<u32>(lane)));
    }
}

fn instruction_sets() -> Vec<InstructionSet> {
    let sets = Vec::from_iter(InstructionSet::available());
    if sets.is_empty() {
        raywarp_testing::skip("AVX2");
    }
    sets
}

fn verified(text: &str) -> VerifiedModule {
    Module::parse("test", text).unwrap().verified().unwrap()
}

fn memory(words: impl IntoIterator<Item = u32>) -> Memory {
    let words = Vec::from_iter(words);
    let mut memory = Memory::zeroed(words.len()).unwrap();
    memory.words_mut().copy_from_slice(&words);
    memory
}

#[test]
fn arguments_that_do_not_fit_are_refused() {
    let module = verified(LOOKUP);
    for set in instruction_sets() {
        let kernel = Kernel::new(&module, &Variant::new(set, &module, [16, 3])).unwrap();
        let (table, longer, mut out) = (memory(10..26), memory(0..17), memory([0; 3]));
        let fitting = Arguments { uniforms: &[1], buffers: &[&table, &out], natives: &[&Doubler] };
        for (arguments, message) in [
            (Arguments { uniforms: &[], ..fitting }, "the number of uniform words must be 1, not 0"),
            (Arguments { buffers: &[&table], ..fitting }, "the number of buffers must be 2, not 1"),
            (
                Arguments { buffers: &[&table, &out, &out], ..fitting },
                "the number of buffers must be 2, not 3",
            ),
            (Arguments { natives: &[], ..fitting }, "the number of natives must be 1, not 0"),
            (
                Arguments { buffers: &[&longer, &out], ..fitting },
                "buffer 0 has 17 words, but the kernel was compiled for at most 16",
            ),
        ] {
            let Err(Error::Arguments(reason)) = Worker::new(&kernel, arguments) else { panic!("{message}") };
            assert_eq!(reason, message);
        }
        Worker::new(&kernel, fitting).unwrap().run(0..3).unwrap();
        assert_eq!(out.words_mut(), [21, 23, 25]);
    }
}

#[test]
fn a_variant_for_another_module_gives_the_right_results() {
    let (module, other) = (verified(LOOKUP), verified("entry fn main(%i:u32) {\n}"));
    for set in instruction_sets() {
        let kernel = Kernel::new(&module, &Variant::new(set, &other, [])).unwrap();
        let (table, mut out) = (memory(0..1000), memory([0; 1000]));
        let arguments = Arguments { uniforms: &[0], buffers: &[&table, &out], natives: &[&Doubler] };
        Worker::new(&kernel, arguments).unwrap().run(0..1000).unwrap();
        assert!(out.words_mut().iter().copied().eq((0..2000).step_by(2)));
    }
}

/// The kernel checks none of its indices, which lie all over the 32-bit range. If one were not clamped, the
/// access would fault or change a word that is compared here.
#[test]
fn unchecked_indices_stay_within_their_memories() {
    let module = verified(
        "group 40
         memory @records read 8
         memory @words shared 1
         memory @cells atomic 1
         memory @out own 1
         memory @common workgroup 960 atomic
         memory @array private 3
         memory @guard private 1
         entry fn main(%i:u32) {
           %hash:u32 = mul %i, 0x9e3779b9
           %bits:u32 = and %hash, 0x1fffffff
           %far:u32 = or %bits, 0x1000
           %first:u32 = and %i, 0
           store @guard[%first] %i
           %a:u32, %b:u32, %c:u32, %d:u32, %e:u32 = load @records[%far * 8 + 43]
           store @words[%far * 4 + 45] %a, %b, %c, %d, %e
           %f:u32 = load @words[%far]
           store @array[%far] %f
           %g:u32 = load @array[%hash]
           store @words[%far] %g
           %h:u32 = atomic add @cells[%far * 1 + 47] 1
           %j:u32 = atomic max @cells[%far * 1 + 47] %h
           store @common[%far * 4 + 45] %a, %b, %c, %d, %e
           %low:u32, %high:u32 = atomic add @cells[%far * 2 + 46] 1, 1
           %sum:f32 = atomic add @cells[%far * 1 + 47] 1.0
           barrier
           %k:u32 = load @common[%hash]
           %l:u32 = atomic max @common[%far * 1 + 47] %k
           %kept:u32 = load @guard[%first]
           store @out[%i] %kept
         }",
    );
    for set in instruction_sets() {
        let kernel = Kernel::new(&module, &Variant::new(set, &module, [])).unwrap();
        // With their padding, the memories of 960 words end exactly where a page does.
        let [records, mut words, mut cells] = [(); 3].map(|()| memory([7; 960]));
        let mut out = memory([0; 1000]);
        let arguments = Arguments { buffers: &[&records, &words, &cells, &out], ..Arguments::default() };
        Worker::new(&kernel, arguments).unwrap().run(0..1000).unwrap();
        assert_eq!([words.words_mut(), cells.words_mut()], [[7; 960]; 2]);
        assert!(out.words_mut().iter().copied().eq(0..1000));
    }
}

#[test]
fn recursion_is_refused() {
    let module = verified("entry fn main(%i:u32) {\n check false \"stop\"\n call main(%i)\n}");
    for set in instruction_sets() {
        let outcome = Kernel::new(&module, &Variant::new(set, &module, []));
        assert!(matches!(outcome, Err(Error::Calls)), "{outcome:?}");
    }
}

#[test]
fn a_buffer_of_8_gib_is_refused() {
    let module = verified("memory @words read 1\nentry fn main(%i:u32) {\n}");
    // The pages are never touched, so they take only address space.
    let Ok(words) = Memory::zeroed(2 << 30) else { return raywarp_testing::skip("8 GiB of address space") };
    for set in instruction_sets() {
        let kernel = Kernel::new(&module, &Variant::new(set, &module, [])).unwrap();
        let error = Worker::new(&kernel, Arguments { buffers: &[&words], ..Arguments::default() }).err();
        assert_eq!(error.unwrap().to_string(), "SIMD lanes cannot run a buffer of 8 GiB or more");
    }
}
