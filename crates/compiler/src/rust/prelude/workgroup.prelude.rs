// Workgroups and subgroups.

struct Workgroup<const N: usize> { thread: u32 }

#[intrinsic] fn workgroup_barrier() {}
#[intrinsic] fn workgroup_memory<C>(is_zeroed: bool) -> &C {}

impl<const N: usize> Workgroup<N> {
    fn index(&self) -> u32 { self.thread / N as u32 }
    fn local_index(&self) -> u32 { self.thread % N as u32 }
    fn barrier(&self) { workgroup_barrier() }
    fn shared<C>(&self) -> &C { workgroup_memory(true) }
    fn scratch<C>(&self) -> &C { workgroup_memory(false) }
    fn subgroup(&self) -> Subgroup {
        // No graphics API promises this, though every known driver does it.
        assert!(subgroup_lane() == self.local_index() % subgroup_size(), "this device does not fill subgroups in order");
        Subgroup { is_whole: true }
    }
}

struct Subgroup { is_whole: bool }

#[intrinsic] fn subgroup_size() -> u32 {}
#[intrinsic] fn subgroup_lane() -> u32 {}
#[intrinsic] fn subgroup_converge() -> bool {}
#[intrinsic] fn subgroup_ballot(vote: bool) -> UVec4 {}
#[intrinsic] fn subgroup_shuffle<T>(value: T, lane: u32) -> T {}
#[each($O: sum|prefix_sum|min|max|and|or|xor)]
#[intrinsic] fn subgroup_$O<T>(value: T) -> T {}

fn converge(subgroup: Subgroup) {
    if subgroup.is_whole { assert!(subgroup_converge(), "only some threads of the subgroup reached this exchange"); }
}

/// The bits of a set of lanes, from lane `first` on, that stand for lanes below `lane`.
fn lanes_below(lane: u32, first: u32) -> u32 {
    if lane >= first + 32 { u32::MAX } else if lane >= first { (1 << (lane - first)) - 1 } else { 0 }
}

impl Subgroup {
    fn active() -> Self { Self { is_whole: false } }
    fn size(self) -> u32 { subgroup_size() }
    fn lane(self) -> u32 { subgroup_lane() }
    fn is_first(self) -> bool { self.rank(self.ballot(true)) == 0 }
    fn any(self, vote: bool) -> bool { self.ballot(vote) != UVec4::ZERO }
    fn all(self, vote: bool) -> bool { !self.any(!vote) }
    fn ballot(self, vote: bool) -> UVec4 { converge(self); subgroup_ballot(vote) }
    fn matching(self, key: u32, bits: u32) -> UVec4 {
        let mut lanes = self.ballot(true);
        // With a constant bound, no thread is suspended in this loop.
        for bit in 0..32_u32 {
            if bit >= bits { break; }
            let is_set = key & 1 << bit != 0;
            let votes = subgroup_ballot(is_set);
            lanes = lanes & (votes ^ UVec4::splat(if is_set { 0 } else { u32::MAX }));
        }
        lanes
    }
    fn count(self, lanes: UVec4) -> u32 { lanes.x.count_ones() + lanes.y.count_ones() + lanes.z.count_ones() + lanes.w.count_ones() }
    fn rank(self, lanes: UVec4) -> u32 {
        let lane = subgroup_lane();
        self.count(lanes & UVec4::new(lanes_below(lane, 0), lanes_below(lane, 32), lanes_below(lane, 64), lanes_below(lane, 96)))
    }
    fn lowest(self, lanes: UVec4) -> u32 {
        let (mut word, mut first) = (lanes.x, 0);
        if subgroup_size() > 32 {
            if word == 0 { (word, first) = (lanes.y, 32); }
            if word == 0 { (word, first) = (lanes.z, 64); }
            if word == 0 { (word, first) = (lanes.w, 96); }
        }
        first + op_lowest_bit(word)
    }
    fn shuffle<T>(self, value: T, lane: u32) -> T { converge(self); subgroup_shuffle(value, lane & (subgroup_size() - 1)) }
    fn shuffle_xor<T>(self, value: T, mask: u32) -> T { self.shuffle(value, subgroup_lane() ^ mask) }
    fn shuffle_up<T>(self, value: T, distance: u32) -> T {
        let lane = subgroup_lane();
        self.shuffle(value, if distance <= lane { lane - distance } else { lane })
    }
    fn shuffle_down<T>(self, value: T, distance: u32) -> T {
        let lane = subgroup_lane();
        self.shuffle(value, if distance < subgroup_size() - lane { lane + distance } else { lane })
    }
    fn broadcast_first<T>(self, value: T) -> T { subgroup_shuffle(value, self.lowest(self.ballot(true))) }
    #[each($O: sum|prefix_sum|min|max|and|or|xor)]
    fn $O<T>(self, value: T) -> T { converge(self); subgroup_$O(value) }
}
