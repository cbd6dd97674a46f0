//! Mitsuba's media and `.vol` files.

use raywarp_scene::glam::{Affine3A, UVec3, Vec3, vec3};
use raywarp_scene::{Boundary, Medium, MediumId};

use crate::support::*;

const SMOKE: &str =
    "<integrator type='volpath'/><shape type='cube'><medium type='heterogeneous' name='interior'>
    <volume type='gridvolume' name='sigma_t'><string name='filename' value='Smoke.VOL'/>
    <boolean name='use_grid_bbox' value='true'/></volume><float name='scale' value='4'/></medium></shape>";

/// A grid of 2 x 1 x `depth` voxels in the box from (1, 1, 1) to (3, 3, 3).
pub fn vol(depth: u32, values: &[f32]) -> Vec<u8> {
    let floats = [1.0, 1.0, 1.0, 3.0, 3.0, 3.0].iter().chain(values).map(|value: &f32| value.to_bits());
    let words = [1, 2, 1, depth, 1].into_iter().chain(floats);
    b"VOL\x03".iter().copied().chain(words.flat_map(u32::to_le_bytes)).collect()
}

#[test]
fn shapes_share_a_medium_unless_the_integrator_ignores_it() {
    let body = "<medium type='homogeneous' id='fog'><rgb name='sigma_t' value='1, 2, 3'/><float name='scale' value='2'/>
        <phase type='hg'/></medium>
        <shape type='disk'><ref name='interior' id='fog'/></shape><shape type='disk'><ref name='exterior' id='fog'/></shape>";
    let foggy = scene(&format!("<integrator type='volpath'/>{body}")).load();
    let fog = Medium { anisotropy: 0.8, ..Medium::homogeneous(vec3(2.0, 4.0, 6.0), Vec3::splat(0.75)) };
    assert_eq!(foggy.media, [fog]);
    assert_eq!(foggy.shapes[0].boundary, Some(Boundary { inside: Some(MediumId(0)), outside: None }));
    assert_eq!(foggy.shapes[1].boundary, Some(Boundary { inside: None, outside: Some(MediumId(0)) }));

    let clear = scene(body).load();
    assert!(clear.media.is_empty() && clear.settings.holes_are_bounces);
    assert!(clear.notices[0].contains("ignores media"));
}

#[test]
fn a_grid_has_its_voxels_and_its_box() {
    let scene = scene(SMOKE).with("smoke.vol", vol(2, &[0.0, 1.0, 2.0, 3.0])).load();
    let extinction = scene.media[0].extinction;
    let volume = extinction.volume.unwrap();
    assert_eq!(extinction.color, Vec3::splat(4.0));
    assert_eq!(
        volume.to_world,
        Affine3A::from_translation(Vec3::ONE) * Affine3A::from_scale(Vec3::splat(2.0))
    );
    assert_eq!(
        (scene[volume.grid].size, &scene[volume.grid].values[..]),
        (UVec3::new(2, 1, 2), &[0.0, 1.0, 2.0, 3.0][..])
    );
}

#[test]
fn a_faulty_grid_is_named() {
    for (bytes, expected) in [
        (vol(1_000_000_000, &[0.0]), "it has 1 values, not 2000000000"),
        (vol(1, &[0.0, f32::NAN]), "voxel 1 is negative or not finite"),
        (b"VOL\x03".to_vec(), "this is not a volume file of version 3"),
    ] {
        let error = scene(SMOKE).with("smoke.vol", bytes).error();
        assert_eq!(error, format!("smoke.vol: {expected} (named at scene.xml:3)"));
    }
}
