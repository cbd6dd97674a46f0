//! Descriptions and tables, clean and otherwise.

use std::fs;

use raywarp_eclipse::{Aerosol, Body, Curve, Density, Error, Screens, Shadow, Spectrum, Star};
use raywarp_runtime::Device;

use crate::{GATHER, body};

const DESCRIPTION: &str = r#"
radius_km = 2500
air_height_km = 60

[star]
distance_km = 1e8
temperature_k = 4000

[[constituent]]
name = "air"
kind = "gas"
density = 'tables\air.csv'
refractivity = 1e-4
scattering_per_km = { at_550 = 0.01, exponent = 4 }
"#;
const TABLE: &str = "height_km,density\n0,1\n30.5,0.025\n60,1.5e-3\n";

fn read(description: &str, table: &[u8]) -> Result<Body, Error> {
    let folder = tempfile::tempdir().unwrap();
    fs::create_dir(folder.path().join("tables")).unwrap();
    fs::write(folder.path().join("tables/air.csv"), table).unwrap();
    fs::write(folder.path().join("world.TOML"), description).unwrap();
    Body::read(folder.path().join("world.TOML"))
}

#[track_caller]
fn assert_names<T>(result: Result<T, Error>, words: &[&str]) {
    let message = result.err().expect("it is refused").to_string();
    assert!(words.iter().all(|word| message.contains(word)) && !message.contains('\n'), "{message}");
}

#[test]
fn tables_are_read_as_spreadsheets_save_them() {
    let utf16 = |text: &str| Vec::from_iter(text.encode_utf16().flat_map(u16::to_le_bytes));
    for table in [
        TABLE.into(),
        TABLE.replace('\n', ",checked\n").into(),
        format!("\u{feff}{}", TABLE.replace('\n', "\r\n")).into(),
        TABLE.replace('\n', "\r").into(),
        "Höhe;Dichte\n0;1\n30,5;0,025\n60;1,50E-03\n;\n".into(),
        "2026 soundings,,\n,,\n\"height, km\",density,\n\"0\",\"1\",\n\"30,5\",\"0,025\",\n60,\"0,0015\",\n"
            .into(),
        "sep=;\n# made by hand\n\n;h;n\n;0;1\n;30.5;0.025\n\n;60;.0015".into(),
        "  0   1\n 30.5  0.025\n 60   1.5E-3 \n".into(),
        utf16("\u{feff}km\tn\r\n0\t1\r\n30.5\t0.025\r\n60\t0.0015\r\n"),
    ] {
        let air = read(DESCRIPTION, &table).unwrap().atmosphere.unwrap();
        let Density::Logarithmic(curve) = &air.constituents[0].density else {
            panic!("a gas is logarithmic")
        };
        assert_eq!(
            curve.points(),
            [(0.0, 1.0), (30.5, 0.025), (60.0, 0.0015)],
            "{}",
            String::from_utf8_lossy(&table)
        );
    }
}

#[test]
fn a_bad_table_is_refused_with_its_line_and_value() {
    for (from, to, words) in [
        ("0.025", "-0.025", &["air.csv:3", "-0.025", "negative"][..]),
        ("30.5", "61", &["air.csv:4", "60 follows 61"]),
        ("0.025", "n/a", &["air.csv:3", "n/a"]),
        ("0.025", "NaN", &["air.csv:3", "NaN"]),
        ("0.025", "", &["air.csv:3", "expected 2"]),
        ("0.025", "\"1,025\"", &["air.csv:3", "1,025"]),
        ("30.5", "#DIV/0!", &["air.csv:3", "#DIV/0!"]),
        ("0,1", "NaN,1", &["air.csv:2", "NaN"]),
        ("0,1", "about 0,1", &["air.csv:2", "about 0"]),
        ("0,1", "0,", &["air.csv:2", "expected 2"]),
        ("0,1", "0,one", &["air.csv:2", "one"]),
        ("60,", "50,", &["too short", "50 km"]),
        ("30.5,0.025\n60,1.5e-3", "", &["air.csv", "two rows"]),
        ("1.5e-3", "0.5", &["5.000e-1", "raise the top"]),
    ] {
        assert_names(read(DESCRIPTION, TABLE.replace(from, to).as_bytes()), words);
    }
}

#[test]
fn a_bad_description_is_refused_with_its_value() {
    for (from, to, words) in [
        ("2500", "-2500", &["world.TOML", "radius", "-2500"][..]),
        ("1e8", "700000", &["700000", "too small"]),
        ("radius_km", "radius", &["world.TOML:2", "radius"]),
        ("air.csv", "none.csv", &["none.csv"]),
        ("0.01", "-0.01", &["scattering", "-0.01"]),
        ("air_height_km = 60", "", &["air_height_km"]),
        ("= 60", "= 60\nopaque_height_km = 70", &["70", "top"]),
        ("\"gas\"", "\"aerosol\"", &["asymmetry"]),
        ("4000", "0", &["temperature", "0"]),
    ] {
        assert_names(read(&DESCRIPTION.replace(from, to), TABLE.as_bytes()), words);
    }
}

#[test]
fn impossible_requests_name_the_value() {
    let (mut earth, device) = (body("earth"), Device::cpu());
    assert_names(Screens::profile(&earth, 6400.0), &["6400", "inside"]);
    assert_names(Screens::profile(&earth, f64::NAN), &["NaN"]);
    assert_names(Screens::grid(&earth, 100_000, 100_000, None), &["100000"]);
    assert_names(Body::named("vulcan"), &["vulcan", "mars"]);
    assert_names(earth.set_ozone(-5.0), &["-5"]);
    assert_names(body("moon").set_aerosol(Aerosol::Volcanic), &["no air"]);

    let screens = Screens::profile(&earth, 1e5).unwrap();
    let compute = |body: &Body, nm| Shadow::new(body, &device, GATHER)?.compute(&screens, &[nm]);
    assert_names(compute(&earth, 900.0), &["900", "830"]);
    earth.star.set_grey_limb(&[-0.2, 1.0]);
    assert_names(compute(&earth, 500.0), &["-0.2"]);
}

#[test]
fn the_documented_description_is_valid() {
    let page = include_str!("../../../../docs/eclipse.md");
    let example = page.split("```toml").nth(1).and_then(|rest| rest.split("```").next()).unwrap();
    let world = read(example, TABLE.replace("60,1.5e-3", "90,1e-5").as_bytes()).unwrap();
    assert_eq!(world.star.spectrum, Spectrum::BlackBody(5000.0));
    assert_eq!(world.atmosphere.unwrap().constituents.len(), 2);
}

#[test]
fn every_table_may_descend() {
    let description = format!(
        "{}absorption_per_km = 'spectrum.csv'\nphase = 'phase.csv'\n",
        DESCRIPTION.replace("temperature_k = 4000", "spectrum = 'spectrum.csv'")
    );
    let component =
        r#"{"phase": "phases.csv", "betaSca": "beta.csv", "betaAbs": "beta.csv", "density": "column.csv"}"#;
    let settings = format!(
        r#"{{"sunDistance": 1e11, "minAltitude": 6e6, "maxAltitude": 6.1e6, "ior": 1e-4,
            "molecules": {component}, "aerosols": {component}}}"#
    );
    let bodies = |descends: bool| {
        let folder = tempfile::tempdir().unwrap();
        fs::create_dir(folder.path().join("tables")).unwrap();
        for (name, mut rows) in [
            ("tables/air.csv", ["-0.5,1.1", "30,0.02", "60,0.001"]),
            ("spectrum.csv", ["400,3", "500,1", "700,2"]),
            ("phase.csv", ["0,9", "30,2", "180,1"]),
            ("phases.csv", ["4e-7,9,2,1", "5e-7,8,2,1", "7e-7,5,2,1"]),
            ("beta.csv", ["4e-7,3e-6", "5e-7,1e-6", "7e-7,2e-6"]),
        ] {
            if descends {
                rows.reverse();
            }
            fs::write(folder.path().join(name), format!("x,y\n{}\n", rows.join("\n"))).unwrap();
        }
        fs::write(folder.path().join("column.csv"), "1\n0.1\n0.001\n").unwrap();
        [("a.toml", &description), ("b.json", &settings)].map(|(name, text)| {
            fs::write(folder.path().join(name), text).unwrap();
            format!("{:?}", Body::read(folder.path().join(name)).unwrap())
        })
    };
    assert_eq!(bodies(true), bodies(false));
    assert_names(read(DESCRIPTION, b"60,0.001\n40,0.01\n45,0.1\n0,1\n"), &["air.csv:3", "45 follows 40"]);
    assert_names(read(DESCRIPTION, b"60,0.001\n40,0.01\n40,0.1\n0,1\n"), &["air.csv:3", "40 follows 40"]);
    assert_eq!(Curve::new(vec![(2.0, 5.0), (1.0, 3.0)]).unwrap().at(1.25), 3.5);
}

#[test]
fn what_is_left_out_of_a_star_is_the_suns() {
    let star = |table: &str| format!("{:?}", read(&format!("radius_km = 2500\n{table}"), b"").unwrap().star);
    let sun = body("earth").star;
    assert_eq!(star(""), format!("{sun:?}"));
    assert_eq!(star("[star]"), format!("{sun:?}"));
    assert_eq!(star("[star]\nradius_km = 1e5"), format!("{:?}", Star { radius: 1e5, ..sun.clone() }));
    assert_eq!(star("[star]\ndistance_km = 1e9"), format!("{:?}", Star { distance: 1e9, ..sun.clone() }));
    let spectrum = Spectrum::BlackBody(4000.0);
    assert_eq!(star("[star]\ntemperature_k = 4000"), format!("{:?}", Star { spectrum, ..sun }));
}

#[test]
fn what_has_no_effect_is_reported() {
    let folder = tempfile::tempdir().unwrap();
    let notices = |name: &str, text: &str| {
        fs::write(folder.path().join(name), text).unwrap();
        Body::read_with_report(folder.path().join(name)).unwrap().1.notices.join("\n")
    };
    let start = "radius_km = 2500\nair_height_km = 60\n[[constituent]]\ndensity = { scale_height_km = 8 }\n";
    let constituent = |fields: &str| notices("a.toml", &format!("{start}{fields}"));
    assert_eq!(constituent("kind = 'gas'\nrefractivity = 1e-4"), "");
    assert!(constituent("kind = 'gas'").contains("constituent 1 has no refractivity"));
    assert!(
        constituent("kind = 'aerosol'\nabsorption_per_km = 1\nasymmetry = 0.7").contains("phase function")
    );

    fs::write(folder.path().join("two.csv"), "4e-7,1e-6\n7e-7,1e-6\n").unwrap();
    fs::write(folder.path().join("three.csv"), "4e-7,1,1\n7e-7,1,1\n").unwrap();
    fs::write(folder.path().join("one.csv"), "1\n0.001\n").unwrap();
    let component =
        r#"{"phase": "three.csv", "betaSca": "two.csv", "betaAbs": "two.csv", "density": "one.csv"}"#;
    let settings = |more: &str| {
        let numbers = r#""sunDistance": 1e11, "minAltitude": 6e6, "maxAltitude": 6.1e6, "ior": 1e-4"#;
        notices(
            "b.json",
            &format!(r#"{{{numbers}, "molecules": {component}, "aerosols": {component}, {more}}}"#),
        )
    };
    assert_eq!(settings(r#""stepSizeOpticalDepth": 2000, "groundAlbedo": 0"#), "");
    assert!(settings(r#""ozon": {}"#).contains("\"ozon\" is unknown"));
    assert!(settings(r#""groundAlbedo": 0.3"#).contains("0.3 is ignored"));
}

#[test]
fn a_new_column_of_ozone_keeps_all_its_layers() {
    let layer = |height: u32, absorption: f64| {
        let density = format!("density = {{ height_km = {height}, width_km = 2 }}");
        format!("[[constituent]]\nkind = 'ozone'\n{density}\nabsorption_per_km = {absorption}\n")
    };
    let description =
        format!("radius_km = 2500\nair_height_km = 60\n{}{}", layer(15, 0.003), layer(45, 0.001));
    let mut world = read(&description, b"").unwrap();
    world.set_ozone(300.0).unwrap();
    let density = &world.atmosphere.unwrap().constituents[0].density;
    assert!((density.at(15.0) / density.at(45.0) - 3.0).abs() < 1e-3);
}
