//! In SIMD lanes, coherent rays are traced as packets. Each must get exactly the hit that it gets among
//! incoherent rays.

use super::*;

const BUNDLES: usize = 400;
const BUNDLE: usize = 16;

/// Small triangles before a wall, which has two different triangles in the same place at every point.
fn clutter(random: &mut Random) -> Scene {
    let mut triangles = Vec::from_iter((0..3000).map(|_| {
        let centre = random.point();
        [0; 3].map(|_| centre + 0.05 * random.point())
    }));
    for cell in (0..200).map(|index| index % 100) {
        let at = |x: u32, y: u32| Vec3::new((cell % 10 + x) as f32 - 5.0, (cell / 10 + y) as f32 - 5.0, -2.0);
        triangles.extend([[at(0, 0), at(1, 0), at(0, 1)], [at(1, 1), at(0, 1), at(1, 0)]]);
    }
    soup(&triangles)
}

#[test]
fn a_hit_does_not_depend_on_the_neighbouring_rays() {
    let mut random = Random::default();
    let scene = clutter(&mut random);
    let mut rays = Vec::new();
    for bundle in 0..BUNDLES {
        let (origin, target) = (random.point() + 3.0 * Vec3::Z, random.point());
        let (lens, spread) = ([0.0, 0.02][bundle % 2], [0.001, 0.03, 0.3][bundle % 3]);
        rays.extend((0..BUNDLE).map(|_| {
            let ray = aim(origin + lens * random.point(), target + spread * random.point());
            if bundle % 5 == 0 { Ray { t_max: 2.0 + 2.0 * random.number(), ..ray } } else { ray }
        }));
    }
    let scattered = |index: usize| index % BUNDLES * BUNDLE + index / BUNDLES;
    let incoherent = Vec::from_iter((0..rays.len()).map(|index| rays[scattered(index)]));

    for device in raywarp_testing::every_lanes() {
        let target = Target(device.clone(), Layout::of(&device));
        let geometry = target.build(&scene);
        let (together, apart) = (target.trace(&geometry, &rays), target.trace(&geometry, &incoherent));
        let key =
            |found: &Option<(Hit, Surface)>| found.map(|(hit, surface)| (hit.t, hit.u, hit.v, surface.face));
        for (index, found) in apart.iter().enumerate() {
            assert_eq!(key(&together[scattered(index)]), key(found), "{:?}", incoherent[index]);
        }
        let on_wall = apart.iter().flatten().filter(|(_, surface)| surface.face >= 3000).count();
        assert!(on_wall > 1000 && apart.iter().flatten().count() > on_wall + 1000);
    }
}
