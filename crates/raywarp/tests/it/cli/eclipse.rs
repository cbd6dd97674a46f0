//! `raywarp eclipse`.

use serde_json::Value;

use super::Folder;

const QUICK: &str = "--device cpu --scattering off";

#[test]
fn each_command_writes_its_file() {
    let folder = Folder::new();
    folder.succeed(&format!("eclipse profile -o p.csv --distance 384400 --aerosol none --ozone 300 {QUICK}"));
    assert!(folder.read("p.csv").starts_with(b"offset_km,450,550,650\n0,"));

    folder.succeed(&format!(
        "eclipse grid -o g.npy --size 6x4 --wavelengths 400:700:100 --photons 1001 --stats s.json {QUICK}"
    ));
    assert_eq!(folder.read("g.npy").len(), 128 + 4 * 3 * 6 * 4);
    let stats: Value = serde_json::from_slice(&folder.read("s.json")).unwrap();
    assert!(stats["paths"] == 1001 && stats["render_s"].as_f64() > Some(0.0), "{stats}");

    folder.succeed(&format!("eclipse map -o m.tif --size 8 --body Moon --limb-darkening 0.4,0.6 {QUICK}"));
    folder.succeed(&format!("eclipse map -o l.tif --size 4 --limb --body mars {QUICK}"));
    assert!(folder.read("m.tif").len() > 12 * 8 * 8 && folder.read("l.tif").len() > 12 * 4 * 4 * 8);

    let outcome = folder.succeed(&format!("eclipse moon -o moon.png --size 16 --offset -20000 {QUICK}"));
    assert_eq!(outcome.stdout, "B 0.00 mag\nV 0.00 mag\nR 0.00 mag\n");
}

#[test]
fn bad_requests_name_their_fault_and_leave_no_file() {
    let folder = Folder::new();
    for (line, status, word) in [
        ("profile -o p.csv --distance -5", 1, "-5"),
        ("profile -o p.csv --distance 1e5 --wavelengths 200", 1, "200"),
        ("profile -o p.csv --distance 1e5 --ozone -1", 1, "-1"),
        ("profile -o p.txt --distance 1e5", 1, ".csv"),
        ("map -o m.tif --star-distance 1000", 1, "1000"),
        ("map -o m.tif --method gather --photons 5", 1, "--photons"),
        ("map -o m.tif --atmosphere none.toml", 1, "none.toml"),
        ("map -o m.tif --atmosphere a.toml --body mars", 2, "--body"),
        ("grid -o g.nc --wavelengths 700:400:1", 2, "700:400:1"),
        ("grid -o g.nc --size 5", 2, "width"),
    ] {
        let outcome = folder.run(&format!("eclipse {line} {QUICK}"));
        assert!(
            outcome.status == Some(status) && outcome.stderr.contains(word),
            "{line}: {}",
            outcome.stderr
        );
    }
    assert_eq!(folder.names(), ["sky.xml"]);
}
