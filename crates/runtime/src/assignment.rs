//! Which GPUs a scheduler has given this process.
//!
//! Schedulers say so in variables that only CUDA, ROCm and oneAPI read. Graphics APIs ignore them, and list GPUs in an
//! order of their own. So a variable's number counts its maker's GPUs by PCI address, and its UUID is matched.

// The makers' PCI numbers.
pub(crate) const NVIDIA: u32 = 0x10de;
pub(crate) const AMD: u32 = 0x1002;
pub(crate) const INTEL: u32 = 0x8086;

/// Each maker's variables, of which the first that is set counts. ROCm takes CUDA's as well.
const VARIABLES: [(u32, &[&str]); 3] = [
    (NVIDIA, &["CUDA_VISIBLE_DEVICES"]),
    (AMD, &["ROCR_VISIBLE_DEVICES", "HIP_VISIBLE_DEVICES", "GPU_DEVICE_ORDINAL", "CUDA_VISIBLE_DEVICES"]),
    (INTEL, &["ZE_AFFINITY_MASK"]),
];
/// Slurm's variables, which count for a maker that has none of its own set. They number all of a node's GPUs, even
/// where a cgroup hides the others.
const SLURM_VARIABLES: [&str; 2] = ["SLURM_STEP_GPUS", "SLURM_JOB_GPUS"];

/// What tells one adapter from another.
#[derive(Clone, Debug)]
pub(crate) struct Card {
    name: String,
    /// Its maker's PCI number, or `None` for a software adapter.
    maker: Option<u32>,
    /// The graphics API. A GPU is listed once for each.
    backend: wgpu::Backend,
    /// The PCI address, such as `0000:3b:00.0`. Its order as text is the order on the bus.
    address: String,
    /// The UUID by which its maker's variables know it, as hexadecimal digits in lower case.
    uuid: Option<String>,
}

impl Card {
    pub fn of(adapter: &wgpu::Adapter) -> Self {
        let wgpu::AdapterInfo { name, vendor, device_type, backend, device_pci_bus_id: address, .. } =
            adapter.get_info();
        let uuid = match vendor {
            AMD => std::fs::read_to_string(format!("/sys/bus/pci/devices/{address}/unique_id")).ok(),
            _ => vulkan_uuid(adapter),
        };
        let maker = (device_type != wgpu::DeviceType::Cpu).then_some(vendor);
        Self { name, maker, backend, address, uuid: uuid.map(|uuid| uuid.trim().to_owned()) }
    }
}

/// The UUID that Vulkan reports. NVIDIA gives Vulkan the UUID that it gives CUDA.
#[cfg(target_os = "linux")]
fn vulkan_uuid(adapter: &wgpu::Adapter) -> Option<String> {
    use ash::vk;
    // SAFETY: nothing is destroyed through the handle.
    let adapter = unsafe { adapter.as_hal::<wgpu::hal::api::Vulkan>() }?;
    let instance = adapter.shared_instance();
    let version = adapter.physical_device_capabilities().properties().api_version;
    if version.min(instance.instance_api_version()) < vk::API_VERSION_1_1 {
        return None;
    }
    let mut ids = vk::PhysicalDeviceIDProperties::default();
    let mut properties = vk::PhysicalDeviceProperties2::default().push_next(&mut ids);
    // SAFETY: the device is this instance's, and both have Vulkan 1.1, which has this call and these structures.
    unsafe {
        instance
            .raw_instance()
            .get_physical_device_properties2(adapter.raw_physical_device(), &mut properties)
    };
    Some(format!("{:032x}", u128::from_be_bytes(ids.device_uuid)))
}

#[cfg(not(target_os = "linux"))]
fn vulkan_uuid(_: &wgpu::Adapter) -> Option<String> {
    None
}

/// The cards that may be used.
#[derive(Debug, Default)]
pub(crate) struct Assignment {
    /// The positions of the cards, with each maker's in the order of its variable.
    pub cards: Vec<usize>,
    /// A message that says which variable withholds which other cards.
    pub withheld: Option<String>,
    /// A message that says why the cards may not be those that were meant.
    pub doubt: Option<String>,
}

/// Applies the environment, which `variable` reads, to `cards`.
pub(crate) fn assign(cards: &[Card], variable: impl Fn(&str) -> Option<String>) -> Assignment {
    let read = |&name: &&'static str| Some((name, variable(name)?));
    // Whoever empties one maker's list wants no GPU, not another maker's.
    let refusal =
        VARIABLES.iter().flat_map(|(_, names)| *names).filter_map(read).find(|(_, list)| is_empty(list));
    let mut assignment = Assignment::default();
    for (first, card) in cards.iter().enumerate() {
        let is_peer =
            |&index: &usize| (cards[index].maker, cards[index].backend) == (card.maker, card.backend);
        let mut peers = Vec::from_iter((0..cards.len()).filter(is_peer));
        if peers[0] != first {
            continue;
        }
        let own =
            VARIABLES.iter().filter(|(maker, _)| Some(*maker) == card.maker).flat_map(|(_, names)| *names);
        let setting =
            own.filter_map(read).chain(refusal.clone()).chain(SLURM_VARIABLES.iter().filter_map(read)).next();
        let Some((name, list)) = setting.filter(|_| card.maker.is_some()) else {
            assignment.cards.extend(peers);
            continue;
        };
        peers.sort_by_key(|&index| &cards[index].address);
        let is_confined =
            SLURM_VARIABLES.contains(&name) && !is_empty(&list) && list.split(',').count() >= peers.len();
        let chosen = if is_confined { peers.clone() } else { listed(&list, &peers, cards) };
        if let Some(&index) = peers.iter().find(|index| !chosen.contains(index)) {
            assignment.withheld.get_or_insert(format!("{name}={list:?} withholds {}", cards[index].name));
        }
        let is_mixed = peers.iter().any(|&index| cards[index].name != card.name);
        let is_by_speed =
            card.maker == Some(NVIDIA) && variable("CUDA_DEVICE_ORDER").as_deref() != Some("PCI_BUS_ID");
        if is_mixed && is_by_speed && list.starts_with(|first: char| first.is_ascii_digit()) {
            assignment.doubt = Some(format!(
                "{name} counts GPUs by PCI address here, as nvidia-smi does, while CUDA puts the fastest model \
                 first; UUIDs or CUDA_DEVICE_ORDER=PCI_BUS_ID make them agree"
            ));
        }
        assignment.cards.extend(chosen);
    }
    assignment
}

/// Whether `list` is one of the usual ways to say "none". The last is Slurm's.
fn is_empty(list: &str) -> bool {
    matches!(list.trim(), "" | "-1" | "NoDevFiles")
}

/// The `peers` that `list` names by number, or by `GPU-` and the start of a UUID. As in CUDA, it ends at an entry that
/// names none.
fn listed(list: &str, peers: &[usize], cards: &[Card]) -> Vec<usize> {
    let find = |entry: &str| {
        let entry = entry.trim().to_ascii_lowercase();
        let Some(uuid) = entry.strip_prefix("gpu-").map(|uuid| uuid.replace('-', "")) else {
            // oneAPI writes a GPU's tile after a dot.
            return peers.get(entry.split('.').next()?.parse::<usize>().ok()?).copied();
        };
        let fits = |index: &usize| cards[*index].uuid.as_ref().is_some_and(|own| own.starts_with(&uuid));
        let mut fitting = peers.iter().copied().filter(fits);
        fitting.next().filter(|_| fitting.next().is_none())
    };
    let mut chosen = Vec::new();
    for index in list.split(',').map_while(find) {
        if !chosen.contains(&index) {
            chosen.push(index);
        }
    }
    chosen
}

#[cfg(test)]
mod tests {
    use super::*;

    fn card(name: &str, maker: Option<u32>, bus: &str, uuid: &str) -> Card {
        let (address, uuid) = (format!("0000:{bus}:00.0"), Some(uuid.to_owned()));
        Card { name: name.to_owned(), maker, backend: wgpu::Backend::Vulkan, address, uuid }
    }

    /// A machine whose cards are listed in an order that is not that of the bus.
    fn machine() -> Vec<Card> {
        vec![
            card("H100", Some(NVIDIA), "c1", "77aa0001"),
            card("H100", Some(NVIDIA), "0a", "77bb0002"),
            card("H100", Some(NVIDIA), "3b", "1c2d0003"),
            card("Arc", Some(INTEL), "01", ""),
            card("lavapipe", None, "", ""),
        ]
    }

    fn assigned(cards: &[Card], environment: &str) -> Assignment {
        let value =
            |name: &str| environment.split(' ').find_map(|pair| pair.strip_prefix(name)?.strip_prefix('='));
        assign(cards, |name| value(name).map(str::to_owned))
    }

    #[test]
    fn numbers_follow_the_bus_and_uuids_are_matched() {
        for (environment, expected) in [
            ("", &[0, 1, 2, 3, 4][..]),
            ("CUDA_VISIBLE_DEVICES=0", &[1, 3, 4]),
            ("CUDA_VISIBLE_DEVICES=2,1,2", &[0, 2, 3, 4]),
            ("CUDA_VISIBLE_DEVICES=1,7,0", &[2, 3, 4]),
            ("CUDA_VISIBLE_DEVICES=GPU-1C2D-0003,GPU-77a", &[2, 0, 3, 4]),
            ("CUDA_VISIBLE_DEVICES=GPU-77", &[3, 4]),
            ("CUDA_VISIBLE_DEVICES=MIG-1c2d0003", &[3, 4]),
            ("CUDA_VISIBLE_DEVICES=", &[4]),
            ("CUDA_VISIBLE_DEVICES=NoDevFiles", &[4]),
            ("CUDA_VISIBLE_DEVICES=-1 ZE_AFFINITY_MASK=0.1", &[3, 4]),
            ("CUDA_VISIBLE_DEVICES=0 SLURM_JOB_GPUS=2", &[1, 3, 4]),
            ("SLURM_JOB_GPUS=1,2 SLURM_STEP_GPUS=2", &[0, 3, 4]),
        ] {
            assert_eq!(assigned(&machine(), environment).cards, expected, "{environment}");
        }
        let withheld = assigned(&machine(), "CUDA_VISIBLE_DEVICES=").withheld;
        assert_eq!(withheld.as_deref(), Some("CUDA_VISIBLE_DEVICES=\"\" withholds H100"));
    }

    #[test]
    fn a_cgroup_has_already_chosen() {
        assert_eq!(assigned(&machine()[..1], "SLURM_JOB_GPUS=5").cards, [0]);
    }

    #[test]
    fn variables_that_slurm_sets_together_filter_once() {
        let cards = [card("MI250", Some(AMD), "d1", "0f01"), card("MI250", Some(AMD), "c1", "0e02")];
        assert_eq!(assigned(&cards, "ROCR_VISIBLE_DEVICES=1 CUDA_VISIBLE_DEVICES=1").cards, [0]);
        assert_eq!(assigned(&cards, "ROCR_VISIBLE_DEVICES=GPU-0e02").cards, [1]);
    }

    #[test]
    fn mixed_models_are_doubtful_unless_the_order_is_stated() {
        let mut cards = machine();
        assert_eq!(assigned(&cards, "CUDA_VISIBLE_DEVICES=0").doubt, None);
        cards[1].name = "T4".into();
        assert!(assigned(&cards, "CUDA_VISIBLE_DEVICES=0").doubt.is_some());
        assert_eq!(assigned(&cards, "CUDA_VISIBLE_DEVICES=0 CUDA_DEVICE_ORDER=PCI_BUS_ID").doubt, None);
    }

    #[test]
    #[cfg(target_os = "linux")]
    fn a_real_adapter_has_a_uuid() {
        let Some(adapter) = crate::select::inventory().adapters.into_iter().flatten().next() else {
            return raywarp_testing::skip("a GPU");
        };
        assert!(vulkan_uuid(&adapter).is_some_and(|uuid| uuid.len() == 32 && uuid != "0".repeat(32)));
    }
}
