//! Reductions and scans over a subgroup or a workgroup, for kernel code. All its threads must call them together.

use raywarp_kernel::{Data, Subgroup, SyncCell, Workgroup};

use crate::Operator;

/// The combination of the values of the lanes up to this one, itself included. `subgroup` must be a whole one.
#[inline]
pub fn subgroup_scan<T: Data>(subgroup: Subgroup, value: T, operator: &impl Operator<T>) -> T {
    let mut value = value;
    for doublings in 0..7 {
        let distance = 1_u32 << doublings;
        if distance < subgroup.size() {
            let combined = operator.combine(subgroup.shuffle_up(value, distance), value);
            value = if subgroup.lane() >= distance { combined } else { value };
        }
    }
    value
}

/// The combination of the values of the lanes below this one, and that of all the lanes' values.
#[inline]
fn subgroup_prefix<T: Data>(subgroup: Subgroup, value: T, operator: &impl Operator<T>) -> (T, T) {
    let inclusive = subgroup_scan(subgroup, value, operator);
    let (before, total) =
        (subgroup.shuffle_up(inclusive, 1), subgroup.shuffle(inclusive, subgroup.size() - 1));
    (if subgroup.lane() == 0 { operator.identity() } else { before }, total)
}

/// The combination of the values of the threads before this one, and that of all the threads' values.
///
/// It takes workgroup memory for `N` values, and holds barriers.
#[inline]
pub fn exclusive_scan<T: Data, const N: usize>(
    group: &Workgroup<N>,
    value: T,
    operator: &impl Operator<T>,
) -> (T, T) {
    let (subgroup, local) = (group.subgroup(), group.local_index());
    let (size, (in_subgroup, own_total)) = (subgroup.size(), subgroup_prefix(subgroup, value, operator));
    if size == N as u32 {
        return (in_subgroup, own_total);
    }
    // These hold each subgroup's total, and then the combination of the totals up to its own.
    let (totals, subgroups) = (group.scratch::<[SyncCell<T>; N]>(), N as u32 / size);
    if subgroup.lane() == 0 {
        totals[(local / size) as usize].set(own_total);
    }
    group.barrier();
    if local < size {
        let mut carry = operator.identity();
        for round in 0..subgroups.div_ceil(size) {
            let cell = &totals[(round * size + local) as usize];
            let total = if round * size + local < subgroups { cell.get() } else { operator.identity() };
            let inclusive = operator.combine(carry, subgroup_scan(subgroup, total, operator));
            cell.set(inclusive);
            carry = subgroup.shuffle(inclusive, size - 1);
        }
    }
    group.barrier();
    let (earlier, total) =
        (totals[(local / size).max(1) as usize - 1].get(), totals[subgroups as usize - 1].get());
    // The next call from here writes the same memory.
    group.barrier();
    (if local < size { in_subgroup } else { operator.combine(earlier, in_subgroup) }, total)
}

/// The combination of all the threads' values, in their order. It costs what [`exclusive_scan`] does.
#[inline]
pub fn reduce<T: Data, const N: usize>(group: &Workgroup<N>, value: T, operator: &impl Operator<T>) -> T {
    exclusive_scan(group, value, operator).1
}
