//! Tests that the scene keeps the spectra of its file, and that each reduces to the RGB beside it.

use raywarp_color::{Illuminant, planck, to_rgb, to_xyz};
use raywarp_scene::glam::Vec3;
use raywarp_scene::*;

use crate::pbrt::{file, world};
use crate::support::*;

/// A ramp, which is 0.2 at 400 nm, 0.5 at 550 nm and 0.8 at 700 nm, in each format's syntax.
const MITSUBA_RAMP: &str = "350:0.1, 800:1";
const PBRT_RAMP: &str = "[350 0.1 800 1]";

fn ramp(nm: f64) -> f64 {
    (nm - 300.0) / 500.0
}

/// The value that the scene itself holds for `quantity`.
fn rgb(scene: &Scene, quantity: Quantity) -> Vec3 {
    let squares = |id: TextureId| match scene[id] {
        Texture::Checkerboard { color0, color1, .. } => [color0, color1],
        other => panic!("{other:?} is not a checkerboard"),
    };
    match quantity {
        Quantity::Constant(id) => constant(scene, id),
        Quantity::Color0(id) => squares(id)[0],
        Quantity::Color1(id) => squares(id)[1],
        Quantity::Eta(id) | Quantity::CoatAlbedo(id) => match (scene[id], quantity) {
            (Material::CoatedDiffuse { coat, .. }, Quantity::CoatAlbedo(_)) => coat.albedo,
            (
                Material::CoatedDiffuse { coat: Coat { eta, .. }, .. } | Material::Dielectric { eta, .. },
                _,
            ) => Vec3::splat(eta),
            other => panic!("{other:?}"),
        },
        Quantity::Light(index) => match scene.lights[index] {
            Light::Point { intensity: color, .. }
            | Light::Spot { intensity: color, .. }
            | Light::Distant { irradiance: color, .. }
            | Light::Constant { radiance: color }
            | Light::Portal { factor: color, .. } => color,
            other => panic!("{other:?} has no colour"),
        },
        Quantity::Extinction(id) => scene[id].extinction.color,
        Quantity::Albedo(id) => scene[id].albedo.color,
        Quantity::Emission(id) => scene[id].emission.color,
        other => panic!("{other:?} is not tested"),
    }
}

/// The spectrum of `quantity`, which must be `expected` across the visible range.
#[track_caller]
fn spectrum(scene: &Scene, quantity: Quantity, expected: impl Fn(f64) -> f64) -> &Spectrum {
    let spectrum = scene.spectra.get(quantity, rgb(scene, quantity)).expect("the spectrum is kept");
    for nm in (400..=700).step_by(25).map(f64::from) {
        let (own, expected) = (spectrum.at(nm), expected(nm));
        assert!(
            (own - expected).abs() <= 1e-5 * expected,
            "{quantity:?} is {own} at {nm} nm, not {expected}"
        );
    }
    spectrum
}

/// Checks that `quantity` has the `expected` spectrum, and that its RGB is the colour of that.
#[track_caller]
fn check(scene: &Scene, quantity: Quantity, illuminant: Illuminant, expected: impl Fn(f64) -> f64) {
    let (spectrum, rgb) = (spectrum(scene, quantity, expected), rgb(scene, quantity));
    assert_near(to_rgb(|nm| spectrum.at(nm), illuminant), rgb, 1e-3 * rgb.max_element());
}

/// `function`, scaled to a luminance of `luminance`.
fn normalised(luminance: f64, function: impl Fn(f64) -> f64) -> impl Fn(f64) -> f64 {
    let scale = luminance / to_xyz(&function, Illuminant::None).y;
    move |nm| scale * function(nm)
}

/// The material of a shape, from inside any two-sided wrapper.
fn surface(scene: &Scene, shape: usize) -> MaterialId {
    let id = scene.shapes[shape].material;
    if let Material::TwoSided { front, .. } = scene[id] { front } else { id }
}

/// The texture at `index` among those of a shape's material.
fn texture(scene: &Scene, shape: usize, index: usize) -> TextureId {
    scene[surface(scene, shape)].textures()[index]
}

fn diffuse(reflectance: &str) -> String {
    format!("<shape type='sphere'><bsdf type='diffuse'>{reflectance}</bsdf></shape>")
}

#[test]
fn mitsuba_reflectances() {
    let plugin = |kind, rest: &str| {
        format!(
            "<spectrum type='{kind}' name='reflectance'>{rest}<string name='values' value='0.1 1'/></spectrum>"
        )
    };
    let forms = [
        format!("<spectrum name='reflectance' value='{MITSUBA_RAMP}'/>"),
        "<spectrum name='reflectance' filename='ramp.spd'/>".into(),
        plugin("irregular", "<string name='wavelengths' value='350 800'/>"),
        plugin(
            "regular",
            "<float name='wavelength_min' value='350'/><float name='wavelength_max' value='800'/>",
        ),
        format!(
            "<texture type='checkerboard' name='reflectance'><spectrum name='color1' value='{MITSUBA_RAMP}'/></texture>"
        ),
    ];
    let scene = scene(&forms.map(|form| diffuse(&form)).concat()).with("ramp.spd", "350 0.1\n800 1\n").load();
    for shape in 0..4 {
        check(&scene, Quantity::Constant(texture(&scene, shape, 0)), Illuminant::D65, ramp);
    }
    check(&scene, Quantity::Color1(texture(&scene, 4, 0)), Illuminant::D65, ramp);
    assert_eq!(scene.spectra.iter().count(), 2, "equal spectra share a texture, and RGB has no spectrum");
}

#[test]
fn metamers_stay_apart() {
    // All three are black to the eye.
    let colors = ["spectrum value='900:1, 950:1'", "rgb value='0'", "spectrum value='900:2, 950:2'"];
    let scene =
        scene(&colors.map(|color| diffuse(&format!("<{color} name='reflectance'/>"))).concat()).load();
    let infrared =
        |shape| Some(scene.spectra.get(Quantity::Constant(texture(&scene, shape, 0)), Vec3::ZERO)?.at(920.0));
    assert_eq!([0, 1, 2].map(infrared), [Some(1.0), None, Some(2.0)]);
}

#[test]
fn mitsuba_lights_and_media() {
    let folder = scene(&format!(
        "<integrator type='volpath'/><emitter type='constant'><spectrum name='radiance' value='2'/></emitter>
        <emitter type='point'><spectrum name='intensity' value='{MITSUBA_RAMP}'/></emitter>
        <shape type='sphere'><emitter type='area'>
        <spectrum type='blackbody' name='radiance'><float name='temperature' value='4000'/></spectrum></emitter>
        <medium type='homogeneous' name='interior'><spectrum name='sigma_t' value='{MITSUBA_RAMP}'/>
        <float name='scale' value='3'/><spectrum name='albedo' value='{MITSUBA_RAMP}'/></medium></shape>"
    ));
    let scene = folder.load();
    check(&scene, Quantity::Light(0), Illuminant::None, |_| 2.0);
    check(&scene, Quantity::Light(1), Illuminant::None, ramp);
    check(&scene, Quantity::Constant(scene.shapes[0].emission.unwrap()), Illuminant::None, |nm| {
        planck(nm, 4000.0)
    });
    check(&scene, Quantity::Extinction(MediumId(0)), Illuminant::D65, |nm| 3.0 * ramp(nm));
    check(&scene, Quantity::Albedo(MediumId(0)), Illuminant::D65, ramp);

    let options = LoadOptions { environment: Environment::Studio, ..LoadOptions::default() };
    check(&folder.open_with("scene.xml", &options).unwrap(), Quantity::Light(0), Illuminant::None, ramp);
}

#[test]
fn mitsuba_metals() {
    let names = include_str!("../../src/mitsuba/conductors.csv")
        .split([' ', ',', '\n'])
        .filter_map(|word| word.strip_suffix(".eta"));
    let shape = |name| {
        format!(
            "<shape type='sphere'><bsdf type='conductor'><string name='material' value='{name}'/></bsdf></shape>"
        )
    };
    let names = Vec::from_iter(names);
    let scene = scene(&String::from_iter(names.iter().map(shape))).load();
    assert!(names.len() > 70);
    for (shape, name) in names.iter().enumerate() {
        for quantity in [0, 1].map(|part| Quantity::Constant(texture(&scene, shape, part))) {
            let rgb = rgb(&scene, quantity);
            let own = scene
                .spectra
                .get(quantity, rgb)
                .map_or(Vec3::ZERO, |it| to_rgb(|nm| it.at(nm), Illuminant::None));
            assert!(own.abs_diff_eq(rgb, 0.01 * rgb.max_element() + 0.002), "{name}: {own}, not {rgb}");
        }
    }
}

#[test]
fn pbrt_textures_and_coats() {
    let scene = world(&format!(
        "Texture 'half' 'spectrum' 'scale' 'spectrum tex' 'ramp.spd' 'float scale' 0.5
        Texture 'mix' 'spectrum' 'mix' 'texture tex1' 'half' 'rgb tex2' [.2 .2 .2] 'float amount' 0.25
        Texture 'squares' 'spectrum' 'checkerboard' 'spectrum tex1' {PBRT_RAMP}
        Material 'diffuse' 'texture reflectance' 'mix' Shape 'sphere'
        Material 'diffuse' 'texture reflectance' 'squares' Shape 'sphere'
        Material 'coateddiffuse' 'spectrum reflectance' {PBRT_RAMP} 'spectrum albedo' {PBRT_RAMP}
            'spectrum eta' [300 1.6 800 1.4] Shape 'sphere'"
    ))
    .with("ramp.spd", "350 0.1 800 1")
    .pbrt();
    check(&scene, Quantity::Constant(texture(&scene, 0, 0)), Illuminant::D65, |nm| 0.375 * ramp(nm) + 0.05);
    check(&scene, Quantity::Color0(texture(&scene, 1, 0)), Illuminant::D65, ramp);
    check(&scene, Quantity::CoatAlbedo(surface(&scene, 2)), Illuminant::D65, ramp);
    // The RGB under a coat is adjusted for the coat, but the spectrum is still the file's.
    spectrum(&scene, Quantity::Constant(texture(&scene, 2, 0)), ramp);
    spectrum(&scene, Quantity::Eta(surface(&scene, 2)), |nm| 1.6 - 0.2 * ramp(nm));
}

#[test]
fn pbrt_glasses_and_metals() {
    let scene = world(
        "Material 'dielectric' 'spectrum eta' 'glass-BK7' Shape 'sphere' Material 'dielectric' Shape 'sphere'
        Material 'conductor' 'spectrum eta' 'metal-Au-eta' 'spectrum k' 'metal-Au-k' Shape 'sphere'",
    )
    .pbrt();
    let kept = |quantity| scene.spectra.get(quantity, rgb(&scene, quantity));
    let glass = Quantity::Eta(surface(&scene, 0));
    // Schott gives these indices for the F, d and C lines.
    for (nm, index) in [(486.1, 1.52238), (587.6, 1.5168), (656.3, 1.51432)] {
        assert!((kept(glass).unwrap().at(nm) - index).abs() < 3e-4);
    }
    assert_eq!(kept(glass).unwrap().at(550.0) as f32, rgb(&scene, glass).x);
    assert_eq!(kept(Quantity::Eta(surface(&scene, 1))), None);

    // A metal's RGB is fitted to the colour that its spectra reflect at normal incidence.
    let [eta, k] = [0, 1].map(|part| Quantity::Constant(texture(&scene, 2, part)));
    let reflectance = |eta: f64, k: f64| ((eta - 1.0).powi(2) + k * k) / ((eta + 1.0).powi(2) + k * k);
    let spectral =
        to_rgb(|nm| reflectance(kept(eta).unwrap().at(nm), kept(k).unwrap().at(nm)), Illuminant::D65);
    let fitted = [0, 1, 2]
        .map(|channel| reflectance(rgb(&scene, eta)[channel].into(), rgb(&scene, k)[channel].into()) as f32);
    assert_near(spectral.min(Vec3::ONE), fitted, 2e-3);
}

#[test]
fn pbrt_lights_and_media() {
    let text = format!(
        "MakeNamedMedium 'fog' 'string type' 'homogeneous' 'spectrum sigma_a' {PBRT_RAMP} 'float scale' 2 'blackbody Le' 4000
        WorldBegin LightSource 'infinite' 'spectrum L' {PBRT_RAMP} LightSource 'spot' 'blackbody I' 4000 'float scale' 3
        MediumInterface 'fog' '' AreaLightSource 'diffuse' 'spectrum L' {PBRT_RAMP} 'float power' 8 Shape 'disk'"
    );
    let (scene, blackbody) =
        (file(&format!("Film 'rgb' 'float iso' 200 {text}")).pbrt(), |nm| planck(nm, 4000.0));
    check(&scene, Quantity::Light(0), Illuminant::None, normalised(6.0, blackbody));
    check(&scene, Quantity::Light(1), Illuminant::None, normalised(2.0, ramp));
    let disk = Quantity::Constant(scene.shapes[0].emission.unwrap());
    check(&scene, disk, Illuminant::None, normalised(16.0 / std::f64::consts::PI.powi(2), ramp));
    check(&scene, Quantity::Extinction(MediumId(0)), Illuminant::D65, |nm| 2.0 * (ramp(nm) + 1.0));
    check(&scene, Quantity::Emission(MediumId(0)), Illuminant::None, normalised(2.0, blackbody));
    // The albedo's RGB is a ratio of two colours, which is not the colour of a ratio.
    spectrum(&scene, Quantity::Albedo(MediumId(0)), |nm| 1.0 / (ramp(nm) + 1.0));

    let scene = file(&format!("Film 'rgb' 'float whitebalance' 5000 {text}")).pbrt();
    let sky = spectrum(&scene, Quantity::Light(1), normalised(1.0, ramp));
    let balanced = scene.spectra.white_balance.unwrap() * to_rgb(|nm| sky.at(nm), Illuminant::None);
    assert_near(balanced, rgb(&scene, Quantity::Light(1)), 1e-4);
}

#[test]
fn pbrt_standard_illuminants() {
    let names =
        ["A", "D50", "D65"].map(String::from).into_iter().chain((1..=12).map(|number| format!("F{number}")));
    for name in names.map(|name| format!("stdillum-{name}")).chain(["illum-acesD60".into()]) {
        let scene = world(&format!("LightSource 'point' 'spectrum I' '{name}'")).pbrt();
        let rgb = rgb(&scene, Quantity::Light(0));
        let spectrum = scene.spectra.get(Quantity::Light(0), rgb).unwrap();
        let own = to_rgb(|nm| spectrum.at(nm), Illuminant::None);
        assert!(own.abs_diff_eq(rgb, 5e-3), "{name}: {own}, not {rgb}");
    }
}
