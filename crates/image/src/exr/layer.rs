//! Finds the main colour image, or beauty pass, among the parts, layers and channels of an OpenEXR file.

use std::collections::{BTreeMap, HashMap};

use exr::meta::header::Header;
use raywarp_files::{ErrorKind, Location, Result, quoted};

/// The names that compositors and renderers give the beauty pass, in order of preference.
const PICTURE_NAMES: [&str; 11] =
    ["composite", "combined", "rgba", "rgb", "beauty", "finalimage", "image", "color", "colour", "ci", "c"];

/// The channels of one part that make a picture.
pub struct Layer {
    pub part: usize,
    /// Indices into the part's list of channels: one for grey, three for a colour, or four with alpha.
    pub channels: Vec<usize>,
    /// Whether the colour is CIE XYZ.
    pub is_xyz: bool,
}

/// How likely a layer is to be the beauty pass. The likeliest comes first.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
enum Rank {
    /// A colour with no name at all.
    Unnamed,
    /// A colour with the name at this position in [`PICTURE_NAMES`].
    Named(usize),
    /// A colour whose channels have no prefix, or luminance. Other programs take the first part's.
    Unprefixed,
    OtherColor,
    OtherGrey,
}

impl Layer {
    /// Chooses the beauty pass. It is an error if several layers are equally likely to be it.
    pub fn choose(headers: &[Header], with_alpha: bool, file: &Location) -> Result<Self> {
        let mut found = Vec::new();
        for (part, header) in headers.iter().enumerate().filter(|(_, header)| !header.deep) {
            let part_name = header.own_attributes.layer_name.as_ref().map(|name| name.to_string());
            for (prefix, channels) in group(header) {
                let name = Vec::from_iter(part_name.as_deref().into_iter().chain([&*prefix])).join(".");
                let name = name.trim_matches('.').to_owned();
                let layer = Self::of(part, &channels, with_alpha);
                found.extend(
                    layer.and_then(|it| Some((it.rank(&name, &prefix, &channels, header)?, name, it))),
                );
            }
        }
        found.sort_by_key(|&(rank, ..)| rank);
        if let [(rank, first, _), (rival, second, _), ..] = &found[..]
            && rank == rival
            && *rank >= Rank::OtherColor
        {
            let problem = format!(
                "the image has layers such as {} and {}, and none is named as its picture; save that one alone",
                quoted(first),
                quoted(second)
            );
            return Err(file.error(ErrorKind::Unsupported, problem));
        }
        let none = || file.unsupported("an EXR image without flat RGB, XYZ or grey channels");
        found.into_iter().next().map(|(.., layer)| layer).ok_or_else(none)
    }

    /// The colour or grey layer that the `named` channels make, if they make one.
    fn of(part: usize, named: &HashMap<String, usize>, with_alpha: bool) -> Option<Self> {
        let all = |names: &[&str]| -> Option<Vec<_>> {
            names.iter().map(|&name| named.get(name).copied()).collect()
        };
        let rgb = all(&["r", "g", "b"]).or_else(|| all(&["red", "green", "blue"]));
        let xyz = all(&["x", "y", "z"]).filter(|_| rgb.is_none());
        let is_xyz = xyz.is_some();
        let luminance = all(&["y"]).filter(|_| !named.contains_key("x") && !named.contains_key("ry"));
        let single = (named.len() == 1).then(|| named.values().copied().collect());
        let mut channels = rgb.or(xyz).or(luminance).or(single)?;
        if let Some(&alpha) = named.get("a").or(named.get("alpha")).filter(|_| with_alpha && named.len() > 1)
        {
            channels.resize(3, channels[0]);
            channels.push(alpha);
        }
        Some(Self { part, channels, is_xyz })
    }

    /// Ranks this layer. A layer of vectors, such as normals, has no rank.
    fn rank(
        &self,
        name: &str,
        prefix: &str,
        named: &HashMap<String, usize>,
        header: &Header,
    ) -> Option<Rank> {
        let is_color = self.channels.len() > 1 && self.channels[0] != self.channels[1];
        let name = name.to_lowercase();
        let words = || name.split('.').map(|word| word.trim_end_matches("_left").trim_end_matches("_right"));
        let known = PICTURE_NAMES.iter().position(|&known| words().any(|word| word == known));
        let is_alone = named.len() == header.channels.list.len();
        Some(match known {
            _ if is_color && name.is_empty() => Rank::Unnamed,
            Some(position) if is_color => Rank::Named(position),
            _ if self.is_xyz && !is_alone => return None,
            _ if prefix.is_empty() && (is_color || named.contains_key("y")) => Rank::Unprefixed,
            _ if is_color => Rank::OtherColor,
            _ => Rank::OtherGrey,
        })
    }
}

/// Groups the indices of a part's channels by layer, which is the name up to its last dot, and then by the rest of the
/// name in lower case.
fn group(header: &Header) -> BTreeMap<String, HashMap<String, usize>> {
    let mut layers = BTreeMap::<_, HashMap<_, _>>::new();
    for (position, channel) in header.channels.list.iter().enumerate() {
        let name = channel.name.to_string();
        let (prefix, last) = name.rsplit_once('.').unwrap_or(("", &name));
        layers.entry(prefix.into()).or_default().entry(last.to_lowercase()).or_insert(position);
    }
    layers
}
