//! The measurements that a scene may ask for by name, with the names that pbrt-v4 gives them.

use glam::Vec3;
use raywarp_color::Spectrum;

use crate::spectral::{self, SpectralColor};

/// The spectrum of the index of refraction `metal-X-eta`, `metal-X-k` or `glass-X`.
pub fn index_of_refraction(name: &str) -> Option<Spectrum> {
    let values: &[f64] = match name.strip_prefix("glass-") {
        Some(glass) => &GLASSES.iter().find(|entry| entry.0 == glass)?.1,
        None => {
            let (metal, part) = name.strip_prefix("metal-")?.split_once('-')?;
            let (_, eta, k) = METALS.iter().find(|entry| entry.0 == metal)?;
            [("eta", eta), ("k", k)].into_iter().find(|entry| entry.0 == part)?.1
        }
    };
    // The tables run from 400 to 700 nm. Their end values continue beyond that range, where the eye sees little.
    let step = 300.0 / (values.len() - 1) as f64;
    let inside = (0..).zip(values).map(|(index, &value)| (400.0 + step * f64::from(index), value));
    let samples = [(0.0, values[0])].into_iter().chain(inside).chain([(1000.0, values[values.len() - 1])]);
    Spectrum::tabulated(samples.collect()).ok()
}

/// The colour of a standard illuminant, at a luminance of 1.
pub fn illuminant(name: &str) -> Option<SpectralColor> {
    let &(_, rgb) = ILLUMINANTS.iter().find(|entry| entry.0 == name)?;
    Some(SpectralColor {
        rgb: rgb.into(),
        spectrum: spectral::built_in(include_str!("illuminants.csv"), name),
    })
}

/// The absorption and reduced scattering coefficients of a substance, for each millimetre.
pub fn medium(name: &str) -> Option<(Vec3, Vec3)> {
    MEDIA.iter().find(|entry| entry.0 == name).map(|entry| (entry.1.into(), entry.2.into()))
}

/// η and k every 15 nm, interpolated in the measurements that come with pbrt-v4.
#[allow(clippy::approx_constant, reason = "these are measurements")]
const METALS: &[(&str, [f64; 21], [f64; 21])] = &[
    (
        "Ag",
        [
            0.173, 0.171, 0.16, 0.155, 0.143, 0.133, 0.13, 0.13, 0.13, 0.129, 0.125, 0.12, 0.12, 0.122,
            0.127, 0.133, 0.137, 0.14, 0.14, 0.14, 0.142,
        ],
        [
            1.951, 2.129, 2.283, 2.422, 2.567, 2.703, 2.83, 2.964, 3.098, 3.218, 3.34, 3.461, 3.58, 3.694,
            3.805, 3.922, 4.045, 4.17, 4.292, 4.41, 4.523,
        ],
    ),
    (
        "Al",
        [
            0.49, 0.527, 0.564, 0.604, 0.646, 0.69, 0.736, 0.785, 0.839, 0.896, 0.959, 1.027, 1.097, 1.172,
            1.248, 1.329, 1.415, 1.505, 1.599, 1.711, 1.837,
        ],
        [
            4.861, 5.042, 5.23, 5.407, 5.59, 5.777, 5.96, 6.137, 6.323, 6.504, 6.687, 6.866, 7.036, 7.201,
            7.368, 7.534, 7.693, 7.846, 8.008, 8.169, 8.312,
        ],
    ),
    (
        "Au",
        [
            1.658, 1.634, 1.61, 1.546, 1.419, 1.263, 1.02, 0.771, 0.572, 0.434, 0.35, 0.302, 0.26, 0.228,
            0.206, 0.189, 0.175, 0.165, 0.161, 0.16, 0.16,
        ],
        [
            1.956, 1.956, 1.935, 1.896, 1.843, 1.8, 1.814, 1.944, 2.184, 2.464, 2.714, 2.887, 2.948, 2.984,
            3.03, 3.063, 3.09, 3.191, 3.443, 3.728, 3.964,
        ],
    ),
    (
        "Cu",
        [
            1.175, 1.18, 1.174, 1.169, 1.16, 1.151, 1.14, 1.132, 1.111, 1.059, 0.958, 0.806, 0.603, 0.431,
            0.324, 0.259, 0.227, 0.213, 0.209, 0.212, 0.215,
        ],
        [
            2.13, 2.22, 2.301, 2.372, 2.436, 2.497, 2.547, 2.587, 2.602, 2.587, 2.577, 2.608, 2.71, 2.873,
            3.09, 3.31, 3.511, 3.697, 3.861, 4.012, 4.158,
        ],
    ),
    (
        "CuZn",
        [
            1.445, 1.377, 1.278, 1.143, 0.994, 0.858, 0.745, 0.663, 0.602, 0.561, 0.527, 0.494, 0.468, 0.455,
            0.452, 0.447, 0.444, 0.445, 0.444, 0.445, 0.446,
        ],
        [
            1.805, 1.79, 1.784, 1.813, 1.883, 2.002, 2.145, 2.304, 2.464, 2.618, 2.765, 2.909, 3.059, 3.206,
            3.345, 3.478, 3.609, 3.736, 3.86, 3.984, 4.106,
        ],
    ),
    (
        "MgO",
        [
            1.762, 1.759, 1.756, 1.753, 1.751, 1.749, 1.747, 1.745, 1.743, 1.742, 1.74, 1.739, 1.738, 1.737,
            1.736, 1.735, 1.734, 1.733, 1.733, 1.732, 1.731,
        ],
        [
            0.0, 0.0, 0.0, 0.0, 0.0, 0.0, 0.0, 0.0, 0.0, 0.0, 0.0, 0.0, 0.0, 0.0, 0.0, 0.0, 0.0, 0.0, 0.0,
            0.0, 0.0,
        ],
    ),
    (
        "TiO2",
        [
            3.399, 3.259, 3.245, 3.182, 3.13, 3.092, 3.055, 3.022, 3.0, 2.961, 2.955, 2.935, 2.92, 2.905,
            2.89, 2.877, 2.87, 2.855, 2.845, 2.838, 2.83,
        ],
        [
            0.0, 0.014, 0.0, 0.0, 0.0, 0.0, 0.0, 0.0, 0.0, 0.0, 0.0, 0.0, 0.0, 0.0, 0.0, 0.0, 0.0, 0.0, 0.0,
            0.0, 0.0,
        ],
    ),
];

/// η every 75 nm, interpolated in the data that pbrt-v4 has from refractiveindex.info.
const GLASSES: &[(&str, [f64; 5])] = &[
    ("BK7", [1.5309, 1.5232, 1.5185, 1.5154, 1.5131]),
    ("BAF10", [1.6961, 1.6816, 1.6731, 1.6675, 1.6637]),
    ("FK51A", [1.4966, 1.4911, 1.4878, 1.4855, 1.4839]),
    ("LASF9", [1.901, 1.8718, 1.8558, 1.8457, 1.8388]),
    ("F5", [1.7131, 1.6898, 1.6771, 1.6691, 1.6637]),
    ("F10", [1.7782, 1.7493, 1.7336, 1.7239, 1.7174]),
    ("F11", [1.8456, 1.8099, 1.7911, 1.7795, 1.7717]),
];

/// The colours of the standard illuminants in linear sRGB, integrated from the spectra of the CIE and of ACES that come
/// with pbrt-v4.
const ILLUMINANTS: &[(&str, [f32; 3])] = &[
    ("stdillum-A", [1.845, 0.826, 0.233]),
    ("stdillum-D50", [1.087, 1.0, 0.75]),
    ("stdillum-D65", [1.0, 1.0, 1.0]),
    ("stdillum-F1", [0.954, 1.019, 0.944]),
    ("stdillum-F2", [1.34, 0.943, 0.563]),
    ("stdillum-F3", [1.576, 0.891, 0.381]),
    ("stdillum-F4", [1.806, 0.834, 0.267]),
    ("stdillum-F5", [0.915, 1.036, 0.89]),
    ("stdillum-F6", [1.316, 0.958, 0.487]),
    ("stdillum-F7", [1.0, 1.0, 0.997]),
    ("stdillum-F8", [1.177, 0.976, 0.72]),
    ("stdillum-F9", [1.377, 0.931, 0.569]),
    ("stdillum-F10", [1.178, 0.976, 0.718]),
    ("stdillum-F11", [1.412, 0.925, 0.532]),
    ("stdillum-F12", [1.768, 0.845, 0.271]),
    ("illum-acesD60", [1.047, 0.995, 0.916]),
];

/// Absorption and scattering coefficients as pbrt-v4 lists them: the first twelve from Jensen et al. 2001, "A Practical
/// Model for Subsurface Light Transport", and the rest from Narasimhan et al. 2006, "Acquiring Scattering Properties of
/// Participating Media by Dilution".
#[allow(clippy::approx_constant, reason = "these are measurements")]
const MEDIA: &[(&str, [f32; 3], [f32; 3])] = &[
    ("Apple", [0.003, 0.0034, 0.046], [2.29, 2.39, 1.97]),
    ("Chicken1", [0.015, 0.077, 0.19], [0.15, 0.21, 0.38]),
    ("Chicken2", [0.018, 0.088, 0.2], [0.19, 0.25, 0.32]),
    ("Cream", [0.0002, 0.0028, 0.0163], [7.38, 5.47, 3.15]),
    ("Ketchup", [0.061, 0.97, 1.45], [0.18, 0.07, 0.03]),
    ("Marble", [0.0021, 0.0041, 0.0071], [2.19, 2.62, 3.0]),
    ("Potato", [0.0024, 0.009, 0.12], [0.68, 0.7, 0.55]),
    ("Skimmilk", [0.0014, 0.0025, 0.0142], [0.7, 1.22, 1.9]),
    ("Skin1", [0.032, 0.17, 0.48], [0.74, 0.88, 1.01]),
    ("Skin2", [0.013, 0.07, 0.145], [1.09, 1.59, 1.79]),
    ("Spectralon", [0.0, 0.0, 0.0], [11.6, 20.4, 14.9]),
    ("Wholemilk", [0.0011, 0.0024, 0.014], [2.55, 3.21, 3.77]),
    ("Lowfat Milk", [0.002875, 0.00575, 0.0115], [0.8919, 1.514, 2.532]),
    ("Reduced Milk", [0.002556, 0.005111, 0.01278], [2.486, 3.167, 4.521]),
    ("Regular Milk", [0.001533, 0.0046, 0.01993], [4.551, 5.829, 7.136]),
    ("Espresso", [4.798, 6.575, 8.849], [0.7238, 0.8456, 1.025]),
    ("Mint Mocha Coffee", [3.772, 5.823, 7.82], [0.316, 0.3854, 0.4813]),
    ("Lowfat Soy Milk", [0.001437, 0.007188, 0.03594], [0.3058, 0.3423, 0.6166]),
    ("Regular Soy Milk", [0.001917, 0.009583, 0.06517], [0.5922, 0.7387, 1.469]),
    ("Lowfat Chocolate Milk", [0.0115, 0.0368, 0.1564], [0.6492, 0.8392, 1.106]),
    ("Regular Chocolate Milk", [0.01006, 0.04312, 0.1437], [1.458, 2.129, 2.953]),
    ("Coke", [0.1001, 0.165, 0.2468], [8.905e-5, 8.372e-5, 0.0]),
    ("Pepsi", [0.09164, 0.1416, 0.2073], [6.17e-5, 4.256e-5, 0.0]),
    ("Sprite", [0.001886, 0.001831, 0.002002], [6.031e-6, 6.414e-6, 6.55e-6]),
    ("Gatorade", [0.02479, 0.01929, 0.008878], [0.002457, 0.003007, 0.003733]),
    ("Chardonnay", [0.01078, 0.01185, 0.024], [1.798e-5, 1.376e-5, 1.202e-5]),
    ("White Zinfandel", [0.01207, 0.01618, 0.01984], [1.75e-5, 1.907e-5, 1.288e-5]),
    ("Merlot", [0.1163, 0.2519, 0.2943], [2.113e-5, 0.0, 0.0]),
    ("Budweiser Beer", [0.01149, 0.02491, 0.05779], [2.436e-5, 2.408e-5, 1.056e-5]),
    ("Coors Light Beer", [0.006164, 0.01398, 0.03498], [5.092e-5, 4.301e-5, 0.0]),
    ("Clorox", [0.003354, 0.01489, 0.0263], [0.002403, 0.003137, 0.003991]),
    ("Apple Juice", [0.01296, 0.02374, 0.05218], [0.0001361, 0.0001584, 0.000227]),
    ("Cranberry Juice", [0.03944, 0.09422, 0.1243], [0.000104, 0.0001165, 7.814e-5]),
    ("Grape Juice", [0.104, 0.2396, 0.2933], [5.382e-5, 0.0, 0.0]),
    ("Ruby Grapefruit Juice", [0.08587, 0.1831, 0.2526], [0.011, 0.01093, 0.01104]),
    ("White Grapefruit Juice", [0.0138, 0.01883, 0.05678], [0.2283, 0.24, 0.3275]),
    ("Shampoo", [0.01411, 0.04569, 0.06172], [0.0007176, 0.0008303, 0.0009016]),
    ("Strawberry Shampoo", [0.01449, 0.05796, 0.07582], [0.0001567, 0.0001595, 1.518e-5]),
    ("Head & Shoulders Shampoo", [0.08462, 0.1569, 0.2036], [0.0238, 0.0288, 0.03431]),
    ("Lemon Tea Powder", [2.429, 4.576, 7.213], [0.04022, 0.04526, 0.05108]),
    ("Orange Powder", [0.001449, 0.003441, 0.007863], [0.0001562, 0.0001748, 0.0001762]),
    ("Pink Lemonade Powder", [0.001165, 0.002366, 0.003195], [0.000121, 0.0001307, 0.0001253]),
    ("Cappuccino Powder", [35.84, 49.55, 61.08], [1.844, 2.585, 2.166]),
    ("Salt Powder", [0.2842, 0.3257, 0.3415], [0.02733, 0.03245, 0.03198]),
    ("Sugar Powder", [0.01264, 0.03105, 0.05012], [0.0002227, 0.0002551, 0.000271]),
    ("Suisse Mocha Powder", [17.5, 27.0, 35.43], [2.798, 3.545, 4.337]),
    ("Pacific Ocean Surface Water", [0.03184, 0.03132, 0.03015], [0.0001764, 0.000321, 0.0001962]),
];
