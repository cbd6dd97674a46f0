//! Kernel code from several module trees, as separate crates would hold it.

use std::sync::Arc;

use raywarp_kernel::{Buffer, DynList};
use raywarp_runtime::Device;

pub mod maths {
    raywarp_kernel::kernels!();

    pub mod ops {
        #[derive(Clone, Copy)]
        pub struct Value(pub u32);

        pub fn square(value: Value) -> Value {
            Value(value.0 * value.0)
        }
    }
}

pub mod library {
    use raywarp_kernel::{DynList, Linkable, kernel, kernels};

    pub use super::maths::ops;

    kernels!(super::maths);

    pub trait Filter: Linkable {
        fn apply(&self, value: ops::Value) -> ops::Value;
    }

    #[kernel]
    pub fn filter(i: u32, filters: &DynList<dyn Filter>, out: &mut u32) {
        *out = filters.with(i as usize, |filter| filter.apply(ops::Value(3)).0).unwrap_or(0);
    }
}

/// A plug-in that reaches `maths` only through what `library` exports.
mod first {
    use raywarp_kernel::{Bindings, Linkable, kernels};

    use super::library::{Filter, ops};

    kernels!(super::library);

    #[derive(Bindings, Linkable)]
    pub struct Plugin;

    impl Filter for Plugin {
        fn apply(&self, value: ops::Value) -> ops::Value {
            ops::square(value)
        }
    }
}

/// A plug-in that reaches `maths` by two routes, and whose type has the same name as that of `first`.
mod second {
    use raywarp_kernel::{Bindings, Linkable, kernels};

    use crate::linking::{library, maths};

    kernels!(crate::linking::maths, crate::linking::library);

    #[derive(Bindings, Linkable)]
    pub struct Plugin(pub u32);

    impl library::Filter for Plugin {
        fn apply(&self, value: maths::ops::Value) -> library::ops::Value {
            maths::ops::Value(value.0 + self.0)
        }
    }
}

#[test]
fn other_trees_plug_their_types_into_a_librarys_kernel() {
    let devices = [Device::cpu(), Device::interpreter()].into_iter();
    for device in devices.chain(raywarp_testing::gpu()).chain(raywarp_testing::every_lanes()) {
        let (mut filters, mut out) = (DynList::<dyn library::Filter>::default(), Buffer::zeroed(3));
        let mut launch = |filters: &DynList<_>| {
            device.launch(3, library::filter::call(filters, &mut out)).unwrap();
            out.read().unwrap().to_vec()
        };
        assert_eq!(launch(&filters), [0, 0, 0]);
        filters.push(Arc::new(first::Plugin));
        assert_eq!(launch(&filters), [9, 0, 0]);
        filters.push(Arc::new(second::Plugin(10)));
        assert_eq!(launch(&filters), [9, 13, 0]);
    }
}
