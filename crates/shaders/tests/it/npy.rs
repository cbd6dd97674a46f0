//! `.npy` files, as NumPy writes them.

use raywarp_shaders::{Error, npy};
use tempfile::NamedTempFile;

fn read(fields: &str, words: &[u32]) -> Result<(npy::Layout, Vec<u32>), Error> {
    let header = format!("{:<117}\n", format!("{{{fields}, }}"));
    let data = Vec::from_iter(words.iter().flat_map(|word| word.to_le_bytes()));
    let file = NamedTempFile::new().unwrap();
    std::fs::write(&file, [b"\x93NUMPY\x01\x00\x76\x00", header.as_bytes(), &data].concat()).unwrap();
    npy::read(file.path())
}

#[test]
fn arrays_and_records_keep_their_type_and_shape() {
    for (descr, shape) in [("'<f4'", "(2, 3"), ("[('at', '<f4', (2,)), ('id', '<u4')]", "(2")] {
        let (layout, words) = read(
            &format!("'descr': {descr}, 'fortran_order': False, 'shape': {shape},)"),
            &[1, 2, 3, 4, 5, 6],
        )
        .unwrap();
        let file = NamedTempFile::new().unwrap();
        layout.write(&words, &file).unwrap();
        let (again, words) = npy::read(file.path()).unwrap();
        assert_eq!((again, words), (layout, vec![1, 2, 3, 4, 5, 6]));
    }
}

#[test]
fn what_a_shader_would_misread_is_refused() {
    for (fields, expected) in [
        ("'descr': '<f8', 'fortran_order': False, 'shape': (2,)", "not '<f8'"),
        ("'descr': '>u4', 'fortran_order': False, 'shape': (4,)", "little-endian"),
        ("'descr': '<u4', 'fortran_order': True, 'shape': (2, 2)", "column-major"),
        ("'descr': '<u4', 'fortran_order': False, 'shape': (1000000000000,)", "promises 4000000000000 bytes"),
        ("'descr': '<u4'", "not a .npy file"),
    ] {
        let error = read(fields, &[0; 4]).unwrap_err().to_string();
        assert!(error.contains(expected), "{error}");
    }
}
